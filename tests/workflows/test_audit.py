"""`audit` puts wrong labels first, whatever the size of their class."""

import csv
import io
import json

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from typer.testing import CliRunner

from svmkit import InputError, audit
from svmkit.cli import app

WRONG = [3, 20, 41]


def clusters(sizes=(30, 30), apart=7, columns=3):
    y = np.repeat(np.arange(len(sizes)), sizes)
    return np.random.default_rng(0).normal(size=(len(y), columns)) + apart * np.eye(columns)[y], y


def spoilt(y):
    return np.where(np.isin(np.arange(len(y)), WRONG), (y + 1) % (y.max() + 1), y)


def command(frame, folder, *options, code=0, **saving):
    frame.to_csv(folder / "data.csv", index=False, **saving)
    result = CliRunner().invoke(app, ["audit", str(folder / "data.csv"), *options])
    assert result.exit_code == code, result.output
    return result


@pytest.mark.parametrize("sizes", [(30, 30), (20, 20, 20)])
def test_wrong_labels_come_first_with_the_right_suggestion(sizes):
    (X, y), names = clusters(sizes), np.array(["z", "a", "m"])
    found = audit(X * [1, 1e6, 1e-6] + 1e3, names[spoilt(y)], folds=3)
    assert sorted(found.rows[:3]) == WRONG
    assert sorted(found.rows) == list(range(60))
    assert (found.labels == names[spoilt(y)][found.rows]).all()
    assert (found.suggested == names[y][found.rows]).all()
    assert (np.diff(found.scores) <= 0).all()
    assert found.scores[2] > 0.5 > found.scores[3]


@pytest.mark.parametrize(("sizes", "apart"), [((270, 30), 1.2), ((144, 16), 1.5)])
def test_a_small_class_is_not_favoured(sizes, apart):
    X, y = clusters(sizes, apart)
    assert y[audit(X, y, folds=3).rows[: sizes[1]]].mean() <= 0.25


def test_the_score_is_the_chance_that_a_label_is_wrong():
    (X, truth), random = clusters((400, 400), apart=2.5), np.random.default_rng(1)
    y = np.where(random.random(800) < 0.3 * truth, 0, truth)
    odds = 0.3 * np.exp(2.5 * (X[:, 1] - X[:, 0]))
    found = audit(X, y)
    assert np.abs(found.scores - ((y == 0) * odds / (1 + odds))[found.rows]).mean() < 0.03


def test_a_review_covers_every_kind_of_row_and_leans_to_the_doubtful():
    X, y = clusters((100, 100, 10))
    labels = np.where(np.arange(210) < 15, 1, y)
    found = audit(X, labels, review=12)
    assert len(set(found.rows)) == 12
    assert (np.diff(found.scores) <= 0).all()
    assert set(zip(y[found.rows], found.labels, strict=True)) == {(0, 0), (0, 1), (1, 1), (2, 2)}
    assert len(audit(X[::5], labels[::5], review=99).rows) == 42


def test_rows_without_a_label_or_a_weight_are_left_out_and_a_lone_label_comes_last():
    X, y = clusters()
    labels = np.where(np.arange(60) == 0, np.nan, np.where(np.arange(60) == 1, 7, spoilt(y)))
    with pytest.warns(UserWarning, match="label 7.0.*cannot be checked"):
        found = audit(X, labels, 1e-6 * (np.arange(60) != 20), folds=3)
    assert sorted(found.rows[:2]) == [3, 41]
    assert {0, 20}.isdisjoint(found.rows)
    assert (found.rows[-1], found.scores[-1], found.suggested[-1]) == (1, 0, 7)


def test_a_groups_rows_do_not_vouch_for_each_other():
    X, y = clusters()
    rows = np.r_[np.arange(60), np.full(10, 3)]
    found = audit(X[rows], spoilt(y)[rows], groups=rows, folds=3)
    assert set(rows[found.rows[:13]]) == set(WRONG)


def test_wide_sparse_data():
    X, y = clusters((100, 20))
    found = audit(sparse.csr_array(np.c_[X, np.zeros((120, 300))]), spoilt(y), folds=3)
    assert sorted(found.rows[:3]) == WRONG


def test_regression_ranks_by_the_residual_in_any_units():
    X = np.random.default_rng(0).uniform(-3, 3, (80, 1))
    truth = np.sin(X[:, 0])
    y = truth + 0.05 * np.random.default_rng(1).normal(size=80)
    y[WRONG] += [1, -1000, -1]
    found = audit(X, 1e6 * y + 1e9, folds=3)
    assert found.rows[0] == 20
    assert sorted(found.rows[:3]) == WRONG
    assert (found.suggested[:3] - 1e9) / 1e6 == pytest.approx(truth[found.rows[:3]], abs=0.15)
    assert np.median(found.scores) == pytest.approx(0.6745, abs=1e-3)


@pytest.mark.parametrize(
    ("y", "options", "message"),
    [
        (np.zeros(60), {}, "only one class"),
        (np.arange(60), {}, "task='classification' or task='regression'"),
        (np.arange(60) % 2, {"task": "outliers"}, "classification or regression"),
        (np.arange(59) % 2, {}, "inconsistent"),
        (np.where(np.arange(60) < 4, np.arange(60) % 2, np.nan), {}, "at least 10"),
        (np.arange(60) % 2, {"folds": 1}, "at least 2"),
        (np.arange(60) % 2, {"review": 0}, "at least 1"),
        (np.arange(60) / 7, {"review": 5}, "of class labels"),
        (np.arange(60) % 2, {"groups": np.zeros(60)}, "two groups"),
        (None, {}, "targets y"),
    ],
)
def test_bad_input_is_named(y, options, message):
    with pytest.raises(InputError, match=message):
        audit(clusters()[0], y, **options)


def test_the_command_counts_rows_from_one_and_keeps_text_as_text(tmp_path):
    X, y = clusters()
    labels = np.where(np.arange(60) == 1, "", np.array(["=no", "sí"])[spoilt(y)])
    frame = pd.DataFrame(
        {"id": 100 + np.arange(60), "a": X[:, 0], "b": X[:, 1], "kind": ["x", ""] * 30, "label": labels}
    )
    result = command(frame, tmp_path, "--keep", "id", "--keep", "label", sep=";", decimal=",", encoding="utf-8-sig")
    header, *lines = csv.reader(io.StringIO(result.stdout))
    assert header == ["row", "label", "suggested", "score", "id"]
    expected = [["21", "sí", "'=no", "120"], ["4", "sí", "'=no", "103"], ["42", "'=no", "sí", "141"]]
    assert sorted(line[:3] + line[4:] for line in lines[:3]) == expected
    assert len(lines) == 59
    assert all(text in result.stderr for text in ("'id' looks like IDs", "suggested for 3", "left out: 1"))


def test_the_command_gives_json_for_regression_and_refuses_a_clash(tmp_path):
    frame = pd.DataFrame({"score": np.arange(30) / 7, "y": np.where(np.arange(30) == 9, 50, np.arange(30) / 10)})
    first = json.loads(command(frame, tmp_path, "--json").stdout)[0]
    assert (first["row"], first["label"], first["suggested"]) == (10, 50, pytest.approx(0.9, abs=0.15))
    assert "same name" in command(frame, tmp_path, "--keep", "score", code=2).stderr
