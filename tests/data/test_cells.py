"""What cells and columns mean: decimal marks, units, spellings, IDs and rows of empty cells."""

import json
import unicodedata
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import svmkit
from svmkit.base.errors import InputError
from svmkit.cli import app
from svmkit.data import Dataset, Preprocessing, Table, UnseenData, read_table
from svmkit.data.encoders import OneHot

pytestmark = pytest.mark.usefixtures("scratch")
RANDOM = np.random.default_rng(0)
ROWS = np.arange(60)


def table(header=True, **columns):
    pd.DataFrame(columns).to_csv("t.csv", sep=";", index=False, header=header)
    return read_table("t.csv", header=header)


def dataset(header=True, use=(), **columns):
    rows = len(next(iter(columns.values())))
    return Dataset.from_table(table(header, **columns, y=np.resize(["a", "b"], rows)), use=use)


def learnt(**columns):
    """As a model file gives it back."""
    state = Preprocessing.learn(dataset(**columns), scale=False).to_state()
    return Preprocessing.from_state(json.loads(json.dumps(state)))


def run(command, code=0):
    result = CliRunner().invoke(app, command.split())
    assert result.exit_code == code, result.output
    return result


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["$5.50", "-$2", "($1,200.25)", "7"], [5.5, -2, -1200.25, 7]),
        (["(0.44)", "1.5", "( 1,200.25 )", "(7)"], [-0.44, 1.5, -1200.25, -7]),
        (["(0,44)", "1.200,50-", "3"], [-0.44, -1200.5, 3]),
        (["(0.44)", "(2.5)"], [-0.44, -2.5]),
        (["$5.50-", "(2)", "$3"], [-5.5, -2, 3]),
        (["$1,200", "$45,000"], [1200, 45000]),
        (["1.200 €", "950 €", "€5"], [1200, 950, 5]),
        (["R$ 1.200,50", "R$ 3,00"], [1200.5, 3]),
        (["₹1,00,000", "₹12,50,000.50"], [100000, 1250000.5]),
        (["USD 5", "USD 6.5"], [5, 6.5]),
        (["5%", "6,5 %", "−1%"], [5, 6.5, -1]),
        (["5 kg", "6Kg", "7", "1e1 kg"], [5, 6, 7, 10]),
        (["1 year", "2 years"], [1, 2]),
        (["-3.5°C", "20 °C"], [-3.5, 20]),
        (["50 m²", "1 200 m2"], [50, 1200]),
        (["90 km/h", "#DIV/0!", "#VALUE!", "100 km/h"], [90, 95, 95, 100]),
    ],
)
def test_numbers_with_one_unit(cells, values):
    found = dataset(size=cells)
    assert Preprocessing.learn(found, scale=False).transform(found.table).ravel().tolist() == values


@pytest.mark.parametrize(
    "cells",
    [
        ["1st", "2nd", "3rd"],
        ["4th", "5th"],
        ["(3,4)", "(0,5)"],
        ["512 GB", "1 TB", "256 GB"],
        ["1,2", "2", "1,2,3"],
        [f"{row}{seat}" for row in range(1, 12) for seat in "ABC"],
    ],
)
def test_codes_with_digits_stay_categories(cells):
    assert dataset(code=cells * 5).text_features == {"code"}


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ([f"{n} {'kg' if n % 3 else 'g'}" for n in range(1, 40)], r"line 4: '3 g'.* in 'g', .* in 'kg'"),
        ([*(f"{n} kg" for n in range(40)), "heavy"], "line 42: 'heavy'"),
        (["5 kg", "6 kg", "heavy", "7 kg", "8 kg"], "line 4: 'heavy'"),
        (["12k", "15k", "950"], "line 4: '950'.* another scale"),
    ],
)
def test_a_stray_unit_is_named(cells, message):
    with pytest.raises(InputError, match=message):
        dataset(size=cells)


def test_a_model_keeps_its_units():
    model = learnt(size=["5 kg", "6 kg"], share=["5%", "60%"], n=[1, 2])
    assert model.transform(table(size=["7kg", "8"], share=["1%", "50"], n=[3, 4])).tolist() == [[7, 1, 3], [8, 50, 4]]
    for size, share, n, fault in [("7 lb", "1%", 3, "'lb'"), ("7 kg", 0.05, 3, "scale"), (7, "1%", "$3", "no unit")]:
        with pytest.raises(InputError, match=fault):
            model.transform(table(size=[size], share=[share], n=[n]))
    with pytest.raises(InputError, match="another scale"):
        model.transform(pd.DataFrame({"size": [7], "share": [0.05], "n": [1]}))


EUROPEAN = {"rent": ["1.200", "2.500"], "rooms": ["1,5", "2"]}
ENGLISH = {"rent": ["1,200", "2,500"], "rooms": ["1.5", "2"]}
WHOLE = {"rent": ["1200", "2500"], "rooms": ["1", "2"]}


@pytest.mark.parametrize(
    ("training", "rent", "rooms", "values"),
    [
        (EUROPEAN, "2.800", "1", [2800, 1]),
        (EUROPEAN, "2800", "1,125", [2800, 1.125]),
        (EUROPEAN, "2,800", "2.5", [2800, 2.5]),
        (ENGLISH, "2,800", "1.125", [2800, 1.125]),
        (ENGLISH, "2.800", "2,5", [2800, 2.5]),
        (WHOLE, "2.800", "2,5", [2800, 2.5]),
        (WHOLE, "2,800", "2.5", [2800, 2.5]),
        ({"rent": ["1.200.000", "900"], "rooms": ["1.5", "2"]}, "2.800", "2.5", [2800, 2.5]),
    ],
)
def test_a_model_keeps_its_decimal_mark_unless_the_file_proves_another(training, rent, rooms, values):
    assert learnt(**training).transform(table(rent=[rent], rooms=[rooms])).tolist() == [values]


@pytest.mark.parametrize(("training", "more"), [(WHOLE, {}), (ENGLISH, {"area": ["55,5"]})])
def test_a_mark_in_doubt_is_refused(training, more):
    with pytest.raises(InputError, match=r"'2\.800' in column 'rent' could have a decimal mark"):
        learnt(**training).transform(table(rent=["2.800"], rooms=["1"], **more))


def test_stored_numbers_have_no_decimal_mark_to_mistake():
    model, frame = learnt(**EUROPEAN), pd.DataFrame({"rent": [1.234], "rooms": [1.125]})
    frame.to_excel("t.xlsx", index=False)
    Path("t.arff").write_text("@relation r\n@attribute rent real\n@attribute rooms real\n@data\n1.234,1.125\n")
    for data in (frame, frame.astype(object), read_table("t.xlsx"), read_table("t.arff")):
        assert model.transform(data).tolist() == [[1.234, 1.125]]


def test_a_target_is_read_as_in_training():
    model = Preprocessing.learn(Dataset.from_table(table(x=[1, 2], price=["1.200,50 €", "900 €"])))
    assert model.truth(table(x=[1], price=["2.800 €"]), None).tolist() == [2800]
    with pytest.raises(InputError, match="in '€'"):
        model.truth(table(x=[1], price=["$2"]), None)


@pytest.mark.parametrize("other", [["1,2", "2", "1,2,3"], ["1,2", "2", "1,3"], ["a, b", "3,5", "floor 2,1"]])
def test_commas_that_are_no_decimals_decide_nothing(other):
    assert table(other=other, x=["1.078", "2.345", "3.001"]).column("x").values.tolist() == [1.078, 2.345, 3.001]


def test_a_column_goes_by_its_own_proof():
    assert table(a=["1,5", "1,125"], b=["0.5", "1.125"]).matrix(2).tolist() == [[1.5, 0.5], [1.125, 1.125]]


def test_spellings_merge_under_the_commonest():
    towns = ["ZÜRICH", unicodedata.normalize("NFD", "Zürich"), "Zürich", "Zürich", "a", "A"]
    found = Dataset.from_table(table(town=towns, y=["Yes", "yes", "yes", "NO", "ｎｏ", "NO"]))
    assert found.y.tolist() == ["yes"] * 3 + ["NO"] * 3
    model = Preprocessing.learn(found)
    assert model.feature_names == ["town=A", "town=Zürich", "town=a"]
    new = table(town=["zürich", "a"], y=["YES", "no"])
    assert model.transform(new).tolist() == [[0, 1, 0], [0, 0, 1]]
    assert model.truth(new, ["NO", "yes"]).tolist() == ["yes", "NO"]


def test_a_model_that_knows_two_spellings_keeps_them_apart():
    model = replace(learnt(town=["Oslo", "Rome"]), encoders=[OneHot("town", ["Oslo", "oslo"])])
    with pytest.warns(UnseenData, match="OSLO"):
        assert model.transform(table(town=["oslo", "Oslo", "OSLO"])).tolist() == [[0, 1], [1, 0], [0, 0]]


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("", RANDOM.permutation(200)[:60]),
        ("", ROWS % 25),
        ("Unnamed: 0", ROWS),
        ("PassengerId", RANDOM.permutation(ROWS)),
        ("customerid", RANDOM.integers(10**6, size=60)),
        ("Case No.", 900 - 7 * ROWS),
        ("tweet_id", 10**18 + ROWS),
        ("#", ROWS + 1),
        ("X", ROWS + 1),
        ("Lfd", ROWS + 1),
        ("Lfd", ROWS + 1001),
        ("Lfd", 60 - ROWS),
        ("claim", 70_000 + 31 * ROWS),
    ],
)
def test_numbered_ids_are_left_out_unless_used(name, cells):
    columns = {name: cells, "x": RANDOM.random(60)}
    found = dataset(**columns)
    assert found.features == ["x"]
    assert "(row numbers or IDs)" in found.notes[-1]
    assert len(dataset(use=["1"], **columns).features) == 2


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("year", 1960 + ROWS),
        ("Jahr", 1960 + ROWS),
        ("claim", 200 + ROWS**3),
        ("age", ROWS),
        ("dose (g)", ROWS),
        ("thickness", 5 * ROWS),
        ("population", np.sort(RANDOM.integers(10**5, 10**7, 60))),
        ("uric_acid", RANDOM.permutation(ROWS)),
        ("heat_index", RANDOM.permutation(ROWS) + 50),
        ("store_id", ROWS % 6),
    ],
)
def test_measurements_stay(name, cells):
    assert dataset(**{name: cells, "x": RANDOM.random(60)}).features == [name, "x"]


def test_a_first_column_without_a_header():
    x, incomes = RANDOM.random(60), RANDOM.integers(10**5, 10**7, 60)
    widths = [len(dataset(False, a=first, x=x).features) for first in (ROWS + 1, incomes, np.sort(incomes))]
    assert widths == [1, 2, 2]


def test_use_on_the_command_line():
    table(id=ROWS, name=[f"p{row}" for row in ROWS], x=RANDOM.random(60), y=ROWS // 30)
    assert json.loads(run("fit t.csv -o m --json --use id --use name").stdout)["columns"] == 3
    assert "another role" in run("fit t.csv -o m --use id --ignore id", code=2).output
    assert "looks like IDs" not in run("audit t.csv --use id --keep id").stderr


@pytest.fixture
def model():
    table(a=ROWS % 7, b=ROWS % 10, town=np.resize(["Oslo", "Rome"], 60), y=np.where(ROWS % 10 < 5, "lo", "hi"))
    run("fit t.csv -o m --probability")
    return svmkit.load("m")


def test_rows_of_empty_cells_keep_their_lines(model):
    Path("n.csv").write_text("a,b,town,y\n,,,\n1,1,Oslo,lo\n\n,,,\nNA,?,,\n2,9,Rome,hi\n,,,\n")
    rows = json.loads(run("predict m n.csv --keep a --json").stdout)
    expected = [("", None), ("1", "lo"), ("", None), ("NA", None), ("2", "hi")]
    assert [(row["a"], row["prediction"]) for row in rows] == expected
    assert run("predict m n.csv").stdout.splitlines()[1] == ",,"
    assert json.loads(run("evaluate m n.csv --json").stdout)["rows"] == 2


def test_a_blank_line_is_a_row_of_a_single_column():
    svmkit.save(svmkit.compose().fit([[0], [1], [8], [9]], ["lo", "lo", "hi", "hi"]), "m")
    Path("n.csv").write_text("x\n1\n\nNA\n9\n\n")
    assert run("predict m n.csv").stdout.splitlines() == ["prediction", "lo", '""', '""', "hi"]


def test_a_row_of_empty_cells_is_no_inlier():
    Path("t.csv").write_text("a,b\n1,2\nNA,NA\n,\n2,1\n3,3\n")
    assert json.loads(run("fit t.csv -o m --task outliers --no-target --json").stdout)["rows"] == 3
    assert json.loads(run("evaluate m t.csv --json").stdout)["rows"] == 3


def test_a_frame_has_durations_as_parquet_has_them():
    import pyarrow

    frame = pd.DataFrame({"wait": pd.to_timedelta([2, None], unit="s").as_unit("ms")})
    frame.to_parquet("t.parquet")
    for found in (read_table("t.parquet"), Table.from_memory(frame), Table.from_memory(pyarrow.table(frame))):
        np.testing.assert_array_equal(found.column("wait").read_with(None, "s").values, [2, np.nan])


def test_an_arrow_table_is_a_frame(model):
    import pyarrow

    columns = {"town": ["Rome", None, "oslo"], "b": [9, 1, None], "a": [1.5, None, 2.0]}
    arrow = pyarrow.table(columns | {"town": pyarrow.array(columns["town"]).dictionary_encode()})
    assert model.decision_function(arrow).tolist() == model.decision_function(pd.DataFrame(columns)).tolist()
    assert Table.from_memory(arrow).text("town") == ["Rome", "", "oslo"]
