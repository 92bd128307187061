"""Raw frames in Python."""

import json
import pickle

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone, is_classifier
from sklearn.inspection import permutation_importance
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, TimeSeriesSplit, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_estimator

import svmkit
from image_support import run
from svmkit import InputError, TableModel, compose
from svmkit.data import Dataset, Table
from svmkit.workflows.tuning.rows import TableRows
from svmkit.workflows.tuning.splitting import split

RANDOM, ROWS = np.random.default_rng(0), 60
Y = RANDOM.choice([10, 9], ROWS)
FRAME = pd.DataFrame(
    {
        "size": np.where(np.arange(ROWS) % 7, RANDOM.normal(size=ROWS), np.nan),
        "town": RANDOM.choice(np.array(["Oslo", "Rome", None]), ROWS),
        "zone": pd.Categorical(RANDOM.choice(["n", "s"], ROWS)),
        "paid": pd.array(RANDOM.choice(np.array([True, False, None]), ROWS), "boolean"),
        "visits": pd.array(RANDOM.choice(np.array([1, 5, None]), ROWS), "Int64"),
        "when": pd.date_range("2023-01-01", periods=ROWS, freq="9D"),
        "note": [f"{'good' if y == 10 else 'bad'} {' '.join(RANDOM.choice(list('abcdefgh'), 3))}" for y in Y],
    }
)
TARGET = 500 + 100 * FRAME["size"].fillna(0).to_numpy()
SVM = compose("ls_svm", C=10)


@pytest.fixture(scope="module")
def fitted():
    return TableModel(SVM).fit(FRAME, pd.Series(Y, name="grade"))


def test_a_raw_frame_is_fitted_and_its_features_are_named(fitted):
    assert_array_equal(fitted.predict(FRAME[FRAME.columns[::-1]]), Y)
    assert (fitted.classes_.tolist(), fitted.n_features_in_, list(fitted.feature_names_in_)) == (
        [9, 10],
        7,
        list(FRAME),
    )
    weights = pd.Series(fitted.coef_[0], fitted.get_feature_names_out())
    assert (weights.idxmax(), weights.idxmin()) == ("note:good", "note:bad")
    assert {"size", "town=Oslo", "paid=True", "when:trend"} < set(weights.index)
    assert (fitted.report_.finished, hasattr(SVM, "report_"), hasattr(fitted, "predict_proba")) == (True, False, False)
    assert_allclose(fitted.decision_function(FRAME[1:2]), fitted.decision_function(FRAME)[1])


@pytest.mark.parametrize("library", ["pyarrow", "polars", "lazy"])
def test_every_library_gives_the_same_model(library, fitted):
    frame = pa.Table.from_pandas(FRAME)
    if library != "pyarrow":
        frame = pytest.importorskip("polars").from_arrow(frame)
    frame = frame.lazy() if library == "lazy" else frame
    assert_allclose(TableModel(SVM).fit(frame, Y).decision_function(frame), fitted.decision_function(FRAME))
    if library != "lazy":
        with pytest.raises(InputError, match=r"'town'.*TableModel"):
            compose().fit(frame, Y)


def test_a_bare_model_names_the_wrapper():
    for X in (FRAME, FRAME[["size"]]):
        with pytest.raises(InputError, match="TableModel"):
            svmkit.SVC().fit(X, Y)


def test_python_and_the_command_line_make_and_read_the_same_model(fitted, tmp_path):
    FRAME.assign(grade=Y).to_csv(data := tmp_path / "rows.csv", index=False)
    run("fit", data, "--variant", "ls_svm", "--set", "C=10", "-o", tmp_path / "command")
    svmkit.save(fitted, tmp_path / "python")
    for name in ("command", "python"):
        loaded = svmkit.load(tmp_path / name)
        assert (type(loaded), loaded.C, loaded.get_params()["C"]) == (TableModel, 10, 10)
        assert_allclose(loaded.decision_function(FRAME), fitted.decision_function(FRAME))
        assert json.loads(run("evaluate", tmp_path / name, data, "--json").stdout)["accuracy"] == 1
    loaded.intercept_ = loaded.intercept_ + 1
    assert_allclose(pickle.loads(pickle.dumps(loaded)).decision_function(FRAME), fitted.decision_function(FRAME) + 1)
    assert_allclose(loaded.fit(FRAME, Y).decision_function(FRAME), fitted.decision_function(FRAME))


def test_scikit_learns_tools_take_it(fitted):
    table = clone(fitted)
    assert is_classifier(table)
    assert not hasattr(table, "coef_")
    assert table.set_params(**table.get_params() | {"C": 3}).model.C == 3
    assert cross_val_score(make_pipeline(table), FRAME, Y, cv=2, scoring="roc_auc").min() > 0.8
    search = GridSearchCV(table, [{"model__C": [1e-6]}, {"C": [10], "ignore": [["when"]]}], cv=2).fit(FRAME, Y)
    assert (search.best_estimator_.model_.C, search.best_estimator_.ignore) == (10, ["when"])
    assert permutation_importance(fitted, FRAME, Y, n_repeats=1, random_state=0).importances_mean.argmax() == 6


def test_it_passes_scikit_learns_checks():
    results = check_estimator(TableModel(compose("ls_svm", n_jobs=1)), on_fail=None)
    assert [result["check_name"] for result in results if result["status"] == "failed"] == []


def test_any_task_and_any_estimator(tmp_path):
    regressor = TableModel(compose("ls_svr", C=100, interval=0.9), ignore="note").fit(FRAME, TARGET)
    lower, upper = regressor.predict_interval(FRAME).T
    assert regressor.score(FRAME, TARGET) > 0.95
    assert_allclose((lower + upper) / 2, regressor.predict(FRAME))
    assert set(TableModel(compose("one_class_svm")).fit_predict(FRAME)) == {-1, 1}
    hidden = TableModel(compose("transductive_svm", unlabeled=-1, C=10)).fit(FRAME, np.r_[[-1] * 5, Y[5:]])
    assert_array_equal(hidden.transduction_, Y)
    assert TableModel(LogisticRegression(C=100)).fit(FRAME, Y == 9).predict_proba(FRAME)[Y == 9, 1].min() > 0.5
    svmkit.save(drop_in := TableModel(svmkit.SVC(), scale=False).fit(FRAME, Y), tmp_path / "m")
    loaded = svmkit.load(tmp_path / "m")
    assert repr(loaded) == repr(drop_in)
    assert_array_equal(loaded.decision_function(FRAME), drop_in.decision_function(FRAME))
    X = sparse.csr_array(np.eye(2)[Y - 9] * 50)
    assert TableModel(SVM).fit(X, Y).features(X).max() == 1


def test_several_targets_are_each_fitted_as_if_alone():
    table, targets = TableModel(compose("ls_svr", interval=0.8)), np.c_[TARGET, Y]
    both = clone(table).fit(FRAME, targets)
    assert_allclose(both.predict(FRAME)[:, 1], table.fit(FRAME, Y).predict(FRAME))
    assert_allclose(both.predict_interval(FRAME).mean(axis=2), both.predict(FRAME))
    labels = pd.DataFrame({"grade": Y, "zone": FRAME.zone.astype(str)})
    assert TableModel(SVM).fit(FRAME, labels).score(FRAME, labels) == 1


def test_doubts_and_errors_speak_python(fitted):
    numbered = FRAME.assign(id=range(ROWS))
    with pytest.warns(UserWarning, match=r"use=.*: id"):
        assert "id" not in TableModel(SVM).fit(numbered, Y).get_feature_names_out()
    assert "id" in TableModel(SVM, use=["id"]).fit(numbered, Y).get_feature_names_out()
    with pytest.warns(UserWarning, match="X has a column 'visits'"):
        TableModel(SVM).fit(FRAME, pd.Series(Y, name="visits"))
    for X, y, message in [
        (FRAME.assign(size=["oops", *range(1, ROWS)]), Y, r"'oops'.*ignore=\['size'\]"),
        (FRAME.assign(size=[[1]] * ROWS), Y, "a list or a record"),
        (FRAME[["size", "size"]], Y, "2 columns are named 'size'"),
        (FRAME["note"], Y, r"frame\[\[name\]\]"),
        (FRAME[:0], Y[:0], "no rows"),
        (FRAME, Y[1:], "inconsistent numbers"),
        (FRAME, [None, *Y[1:]], r"y\[0\] is None"),
    ]:
        with pytest.raises(InputError, match=message):
            fitted.fit(X, y)
    assert fitted.score(FRAME, Y) == 1


def test_tune_audit_and_compare_take_a_raw_frame():
    table = TableModel(compose("ls_svm"), ignore=["size"])
    tuned = svmkit.tune(table, FRAME, Y, grid={"model__C": [1e-6, 10]}, folds=TimeSeriesSplit(2), metric="accuracy")
    assert (tuned.values, list(tuned.recall), tuned.model.ignore) == ({"C": 10}, [9, 10], ["size"])
    assert_array_equal(tuned.model.predict(FRAME.drop(columns="size")), Y)
    wrong = np.r_[19 - Y[0], Y[1:]]
    found = svmkit.audit(FRAME[["note"]], wrong, folds=2)
    assert (found.rows[0], found.suggested[0]) == (0, Y[0])
    words, none = (
        svmkit.compare((FRAME, Y), TableModel(SVM, ignore=ignore), folds=2, n_jobs=1).scores[0]
        for ignore in ((), "note")
    )
    assert words.mean > none.mean + 0.15


def test_with_times_each_fold_comes_after_its_training_rows(tmp_path):
    frame = pd.DataFrame({"day": np.arange(ROWS) * 7 % 20, "who": np.arange(ROWS) // 2, "y": TARGET})
    dataset = Dataset.from_table(Table.from_memory(frame), time="day", group="who")
    trains, tests = split(TableRows(compose("ls_svr"), dataset, True), 3, 0)
    assert len(tests) == 3
    for train, test in zip(trains, tests, strict=True):
        assert frame.day[train].max() < frame.day[test].min()
        assert not set(frame.who[train]) & set(frame.who[test])
    # A wave is easy to fill in, and hard to continue.
    wave = pd.DataFrame({"when": range(ROWS), "y": np.sin(np.arange(ROWS) / 4)}).sample(frac=1, random_state=0)
    wave.to_csv(data := tmp_path / "wave.csv", index=False)
    command = "fit", data, "--variant", "ls_svr", "--kernel", "rbf(gamma=5)", "--tune", "--grid", "C=100", "--json"
    shuffled, forward = (
        json.loads(run(*command, *more, "-o", tmp_path / "m").stdout)["tuning"]["score"]
        for more in ((), ("--time", "when"))
    )
    assert forward > 3 * shuffled
