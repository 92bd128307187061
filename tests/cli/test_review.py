"""From a review sheet to a fit that learns from it, and is scored on it."""

import io
import json

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import svmkit
from svmkit.cli import app
from svmkit.workflows.tuning.checked import stratum_factors

X = np.random.default_rng(0).normal(size=(200, 2)) + np.outer(np.arange(200) % 2, [4, 0])
TRUTH = np.array(["well", "=ill"])[np.arange(200) % 2]
GIVEN = np.where(np.arange(200) % 10 < 4, "well", TRUTH)
DATA = pd.DataFrame({"a": X[:, 0], "b": X[:, 1], "kind": ["-x", "", "y", "y"] * 50, "state": GIVEN})


def run(line, code=0):
    result = CliRunner().invoke(app, line.split())
    assert result.exit_code == code, result.output
    return result.stdout if code == 0 else " ".join(result.stderr.split())


@pytest.fixture(scope="module")
def review(tmp_path_factory):
    DATA.to_csv(path := tmp_path_factory.mktemp("review") / "data.csv", index=False)
    return pd.read_csv(io.StringIO(run(f"audit {path} --review 30")))


@pytest.fixture
def sheet(review, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    DATA.to_csv("data.csv", index=False)
    return review.assign(checked=TRUTH[review.row - 1])


def test_a_sheet_as_a_spreadsheet_saves_it_is_a_column_of_checks(review, sheet):
    assert review.columns.tolist() == ["row", "label", "suggested", "score", "a", "b", "kind", "checked"]
    assert review.checked.isna().sum() == 30
    saved = sheet.assign(checked=sheet.checked.replace({"well": " Well", "=ill": "'=ill"})).sort_values("a")
    saved.to_csv("sheet.csv", index=False, sep=";", decimal=",", float_format="%.7g", encoding="utf-8-sig")
    found = json.loads(run("fit data.csv --checked sheet.csv -o m --json"))
    assert found["checked"]["rows"] == 30
    assert found["checked"]["wrong"] == (GIVEN != TRUTH)[sheet.row - 1].sum()
    assert found["checked"]["interval"][0] < (svmkit.load("m").predict(DATA) == TRUTH).mean() > 0.95

    checks = np.where(np.isin(np.arange(200), sheet.row - 1), TRUTH, None)
    DATA.assign(right=checks).to_csv("with.csv", index=False)
    shown = run("fit with.csv --checked right -o n")
    assert f"about {found['noise'][0][1]:.0%} of '=ill' rows seem to be labelled 'well'" in shown
    assert found["noise"][0][1] == pytest.approx(0.4, abs=0.05)
    table = svmkit.TableModel(svmkit.compose()).fit(DATA.iloc[:, :3], GIVEN, checked=checks)
    assert svmkit.load("m").coef_ == pytest.approx(svmkit.load("n").coef_)
    assert svmkit.load("m").coef_ == pytest.approx(table.coef_)


@pytest.mark.parametrize(
    ("column", "cell", "message"),
    [
        ("row", 201, "line 4: '201' in column 'row' is no row of the data"),
        ("row", None, "line 4: the cell in column 'row' is no row"),
        ("a", 99, "line 4: '99.0' in column 'a' does not match row"),
        ("label", "other", "line 4: 'other' in column 'label' does not match row"),
        ("checked", "wel", "line 4: 'wel' in column 'checked' is none of the data's labels. Did you mean 'well'"),
    ],
)
def test_a_line_that_does_not_match_is_named(sheet, column, cell, message):
    sheet.loc[2, "checked"] = "well" if GIVEN[sheet.row[2] - 1] != "well" else "=ill"
    sheet.loc[2, column] = cell
    sheet.to_csv("sheet.csv", index=False)
    assert message in run("fit data.csv --checked sheet.csv -o m", 2)


def test_other_mistakes_are_named(review, sheet):
    for frame, message in [(review, "Fill in"), (pd.concat([sheet] * 2), "second time"), (DATA, "no column 'row'")]:
        frame.to_csv("sheet.csv", index=False)
        assert message in run("fit data.csv --checked sheet.csv -o m", 2)
    assert "neither a file nor a column" in run("fit data.csv --checked right -o m", 2)
    assert "is for classes" in run("fit data.csv --target a --checked kind -o m", 2)


def test_a_search_is_scored_on_the_checked_rows():
    checks = np.where(np.arange(200) % 7, None, TRUTH)
    for model in (svmkit.compose(C=1), svmkit.TableModel(svmkit.compose(C=1))):
        tuned = svmkit.tune(model, X, GIVEN, checked=checks, metric="accuracy", folds=2)
        assert tuned.score > 0.9 > np.mean(GIVEN == TRUTH)
        assert tuned.model.score(X, TRUTH) > 0.95
    with pytest.raises(svmkit.InputError, match="needs 10 of them, not 2"):
        svmkit.tune("svm", X, GIVEN, checked=np.where(np.arange(200) < 2, TRUTH, None))


def test_checks_that_lean_to_wrong_labels_are_weighted_back():
    wrong = GIVEN != TRUTH
    checked = wrong | (np.arange(200) % 3 == 0)
    factors = stratum_factors(X, GIVEN, np.ones(200), checked)[checked]
    assert wrong[checked].mean() > 0.4
    assert np.average(wrong[checked], weights=factors) == pytest.approx(wrong.mean(), abs=0.05)
