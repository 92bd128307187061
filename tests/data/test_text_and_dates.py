"""Free text as TF-IDF, and dates as a trend and cycles."""

from unicodedata import normalize

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.feature_extraction.text import TfidfVectorizer

from image_support import run
from svmkit import InputError
from svmkit.data import Dataset, Preprocessing, Table

RANDOM = np.random.default_rng(0)
WORDS = ["Red", "wine,", "café", "(not)", "so", "good!", "a", "U.S.", "42", "it's", "bad", "very"]
TEXTS = [" ".join(RANDOM.choice(WORDS, 6)) for _ in range(40)]
DAYS = pd.date_range("2023-01-05 14:30", periods=40, freq="13D")


def table(**columns):
    return Table.from_memory(pd.DataFrame(columns))


def dataset(weight=None, use=(), time=None, **columns):
    rows = len(next(iter(columns.values())))
    given = table(
        **columns, w=np.ones(rows) if weight is None else weight, x=np.sqrt(range(rows)), y=np.arange(rows) % 2
    )
    return Dataset.from_table(given, weight="w", use=use, time=time)


def encoder(cells, **options):
    return Preprocessing.learn(dataset(c=cells, **options)).encoders[0]


def encoded(learnt, cells):
    return learnt.encode(table(c=cells).columns[0])


def test_text_is_scikit_learns_tf_idf_and_a_fold_learns_only_its_own_words():
    whole = dataset(c=[*TEXTS, "a rare word in one row"])
    preprocessing = Preprocessing.learn(whole.take(np.arange(40)))
    peer = TfidfVectorizer(token_pattern=r"\w+", sublinear_tf=True, smooth_idf=False).fit(TEXTS)
    X = preprocessing.transform(whole.table)
    assert sparse.issparse(X)
    assert preprocessing.feature_names == [*(f"c:{word}" for word in peer.get_feature_names_out()), "x"]
    assert_allclose(X[:, :-1].toarray(), peer.transform(whole.table.text("c")).toarray())


def test_weights_of_text_count_as_repeats():
    weight = np.arange(40) % 3
    assert_allclose(encoder(TEXTS, weight=weight).idf, encoder(np.repeat(TEXTS, weight)).idf)
    assert_allclose(encoder(TEXTS, weight=weight).idf, encoder(TEXTS, weight=weight / 1000).idf)


def test_words_in_any_spelling_and_script():
    learnt = encoder([*TEXTS, "हिन्दी 很好 ok👍 null"])
    assert {"हिन्दी", "很", "好", "👍", "ok"} <= set(learnt.words)
    X = encoded(learnt, ["café", normalize("NFD", " “CAFÉ”\n"), None, "null", "unknown"]).toarray()
    assert_array_equal(X[0], X[1])
    assert X.sum(axis=1).tolist() == [1, 1, 0, 0, 0]


@pytest.mark.parametrize(
    ("cells", "kind"),
    [
        (TEXTS, "text"),
        (["".join(RANDOM.choice(list("我们很好不是天气"), 9)) for _ in range(40)], "text"),
        ([f"{row:04x}-ab-cd-{row}ef" for row in range(40)], None),
        ([f"Customer {row}" for row in range(40)], None),
        ([f"user{row}@mail.example" for row in range(40)], None),
        ([f"A{'b' * row} Smith" for row in range(40)], None),
        (TEXTS[:12] * 10, "categories"),
        ([f"1.{row % 4 + 1}.{row % 3 + 10}" for row in range(40)], "categories"),
    ],
)
def test_free_text_is_told_from_ids_and_categories(cells, kind):
    found = dataset(c=cells)
    assert ("c" in found.features, "c" in found.free_text, found.dates) == (bool(kind), kind == "text", {})


def test_files_of_text_as_they_are_typed(tmp_path):
    lines = [f"{'yes' if 'good' in text else 'no'}\t{text}\n" for text in TEXTS]
    (data := tmp_path / "bare.tsv").write_text("".join(lines), encoding="utf-8")
    run("fit", data, "--target", "1", "--variant", "ls_svm", "--set", "C=100", "-o", tmp_path / "m")
    for cells in ("so very good\nred wine bad\n", 'very good, so good\n"bad, red wine"\n'):
        data.write_text(f"column2\n{cells}", encoding="utf-8")
        assert run("predict", tmp_path / "m", data, "--header").stdout.split() == ["prediction", "yes", "no"]


def test_a_wanted_column_of_short_phrases_is_text():
    assert dataset(c=[f"{WORDS[row % 5]} w{row}" for row in range(40)], use=["c"]).free_text == {"c"}


@pytest.mark.parametrize(
    "cells",
    [
        *(
            DAYS.strftime(form)
            for form in (
                *("%Y-%m-%dT%H:%M:%SZ", "%Y/%m/%d %H:%M", "%d/%m/%Y %H:%M", "%m/%d/%y %I:%M %p", "%d.%m.%Y, %H:%M:%S"),
                *("%d-%b-%y %H:%M", "%B %d, %Y %H:%M", "%a, %d %b %Y %H:%M:%S +0000"),
            )
        ),
        DAYS.tz_localize("UTC").tz_convert("Asia/Kolkata"),
        (DAYS - pd.Timedelta(hours=5)).strftime("%d %b %Y %H:%M -05:00"),
    ],
)
def test_a_date_is_the_same_in_any_notation(cells):
    assert_allclose(encoded(encoder(cells), cells), encoded(encoder(DAYS), DAYS), atol=1e-9)


def test_a_date_has_its_trend_and_the_cycles_that_it_covers():
    learnt, days = encoder(DAYS), (DAYS - pd.Timestamp(0)).total_seconds().to_numpy() / 86400
    assert learnt.feature_names == ["c:trend", "c:week_sin", "c:week_cos", "c:year_sin", "c:year_cos"]
    X = encoded(learnt, DAYS)
    assert_allclose(X[:, 0], (days - days.mean()) / days.std())
    assert_allclose(X[:, 2], np.cos(2 * np.pi * days / 7), atol=1e-9)
    assert not encoded(learnt, [None]).any()
    assert encoder(pd.date_range("2024-01-01", periods=40, freq="h")).cycles == ["day"]
    assert encoder(pd.date_range("2024-01-01", periods=40, freq="7D")).cycles == ["year"]
    assert not encoded(encoder(["2024-01-01"] * 9), ["2030-05-05"]).any()
    assert encoder(DAYS.strftime("%Y%m%d").astype(int)) == encoder(DAYS.normalize())


def test_the_order_of_day_and_month_is_proved_or_pointed_out_and_then_remembered():
    american = encoder(DAYS.strftime("%m/%d/%Y"))
    assert_array_equal(encoded(american, ["03/04/2024"]), encoded(american, ["2024-03-04"]))
    with pytest.raises(InputError, match=r"'13/04/2024'.*does not have the month first"):
        encoded(american, ["13/04/2024"])
    with pytest.raises(InputError, match="could have the day or the month first"):
        encoded(encoder(DAYS), ["03/04/2024"])
    doubtful = ["03/04/2024", "05/11/2024", "12/01/2023", "07/07/2022"]
    assert "c (day first, so 03/04/2024 is 2024-04-03)" in dataset(c=doubtful).notes[-1]
    found = dataset(c=doubtful, d=["01/31/2024"] * 4)
    assert (found.dates["c"], len(found.notes)) == ("month first", 1)
    assert encoder(pd.date_range("2020-01-01", periods=30, freq="MS").strftime("%m/%d/%Y")).order == "month first"


@pytest.mark.parametrize(
    ("cell", "message"),
    [("soon", "is not a date.*--ignore 'c'"), ("30/02/2024", "not a date"), ("01/31/2024", "month first")],
)
def test_a_stray_cell_among_dates_is_named(cell, message):
    with pytest.raises(InputError, match=f"Row 40: '{cell}'.*{message}"):
        dataset(c=[*DAYS.strftime("%d/%m/%Y"), cell])


def test_times_rank_the_rows():
    found = dataset(c=["13/01/2024", "02/03/2023", "13/01/2024", "01/02/2024"], time="c")
    assert (found.times.tolist(), found.take([3, 1]).times.tolist()) == ([1, 0, 1, 2], [2, 0])
    assert dataset(c=[10, 9, 100], time="c").times.tolist() == [1, 0, 2]
    for cells, message in ((["a", "b", "c"], "dates, or numbers"), ([1, None, 2], "gives no time")):
        with pytest.raises(InputError, match=message):
            dataset(c=cells, time="c")
