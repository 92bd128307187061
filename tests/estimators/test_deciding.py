"""Thresholds for a recall, and conformal intervals."""

import io
import json
import pickle
import re

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

import svmkit
from image_support import run
from svmkit import InputError, TableModel, compose
from svmkit.base.sample import Columns, Sample
from svmkit.estimators.record import FitContext
from svmkit.fitting import conformal, held_out


def rare(rows, seed=0, apart=1.5, share=0.15):
    random = np.random.default_rng(seed)
    ill = random.random(rows) < share
    return random.normal(size=(rows, 3)) + apart * ill[:, None] * [1, 0.5, 0], np.where(ill, "ill", "well")


def noisy(rows, seed=0):
    random = np.random.default_rng(seed)
    X = random.normal(size=(rows, 2))
    return X, X @ [1, -1] + 0.3 * random.standard_t(3, rows)


def test_the_bound_has_the_conformal_rank_and_weights_count_as_rows():
    values = np.arange(19.0, 0, -1)
    assert [conformal.bound(values, np.ones(19), share) for share in (0.5, 0.9, 0.91, 0.99)] == [10, 18, 19, 19]
    counts = np.arange(19) % 3 + 1
    assert conformal.bound(values, counts, 0.7) == conformal.bound(values.repeat(counts), np.ones(counts.sum()), 0.7)
    assert [conformal.rows_needed(share) for share in (0.5, 0.9, 0.95, 1)] == [1, 9, 19, 1]


@pytest.mark.parametrize(("variant", "positive"), [("svm", None), ("svm", "well"), ("twin_svm", None)])
def test_new_rows_meet_the_recall_and_only_the_threshold_moves(variant, positive):
    (X, y), (new, truth) = rare(1500), rare(20_000, seed=1)
    model = compose(variant, recall=0.9, positive=positive, probability=True).fit(X, y)
    label = positive or "ill"
    flagged, column = model.predict(new) == label, list(model.classes_).index(label)
    assert model.positive_ == label
    assert flagged[truth == label].mean() == pytest.approx(0.9, abs=0.04)
    assert (truth[flagged] == label).mean() == pytest.approx(model.tradeoff_["precision"], abs=0.05)
    assert np.array_equal(model.decision_function(new) > 0, model.predict(new) == "well")
    assert np.array_equal(flagged, model.predict_proba(new)[:, column] >= model.threshold_)
    plain = compose(variant, probability=True).fit(X, y)
    assert model.predict_proba(new) == pytest.approx(plain.predict_proba(new))
    assert (plain.predict(new)[truth == label] == label).mean() == pytest.approx(
        model.tradeoff_["recall_before"], abs=0.06
    )


def test_a_threshold_is_stored_assigned_and_forgotten_by_the_next_fit(tmp_path):
    X, y = rare(300)
    model = compose(recall=0.8).fit(X, y)
    assert not hasattr(model, "predict_proba")
    assert model.decision_function(X) == pytest.approx(X @ model.coef_[0] + model.intercept_)
    svmkit.save(model, tmp_path / "m")
    for copy in (svmkit.load(tmp_path / "m"), pickle.loads(pickle.dumps(model)), clone(model).fit(X, y)):
        assert (copy.threshold_, copy.tradeoff_, copy.positive_) == (model.threshold_, model.tradeoff_, "ill")
    for threshold, flagged in [(0, {"ill"}), (1, {"well"}), (0.3, {"ill", "well"})]:
        model.threshold_ = threshold
        assert (set(model.predict(X)), model.threshold_) == (flagged, pytest.approx(threshold))
    assert not hasattr(model, "tradeoff_")
    model.set_params(recall=None).fit(X, y)
    assert not hasattr(model, "threshold_")
    assert np.array_equal(model.predict(X), compose().fit(X, y).predict(X))


def test_a_model_that_knows_nothing_still_finds_the_class_and_says_what_that_costs():
    X, y = rare(400, apart=0)
    with pytest.warns(UserWarning, match="about that of a guess.*class_weight"):
        model = compose(recall=0.9).fit(X, y)
    assert (model.predict(rare(2000, seed=1, apart=0)[0]) == "ill").mean() > 0.8
    with pytest.warns(UserWarning, match="needs 99 held-out rows"):
        compose(recall=0.99).fit(*rare(200, apart=4))


def test_intervals_cover_new_rows_although_the_model_overfits():
    (X, y), (new, truth) = noisy(600), noisy(5000, seed=1)
    model = compose("ls_svr", kernel="rbf", gamma=20, C=100, interval=0.8).fit(X, y)
    lower, upper = model.predict_interval(new).T
    assert ((lower <= truth) & (truth <= upper)).mean() == pytest.approx(0.8, abs=0.03)
    assert (lower + upper) / 2 == pytest.approx(model.predict(new))
    assert not hasattr(compose("svr"), "predict_interval")


def test_a_tables_interval_is_in_the_targets_units_also_with_only_categories(tmp_path):
    random = np.random.default_rng(0)
    town = random.integers(30, size=1600)
    frame, y = pd.DataFrame({"town": [f"t{k}" for k in town]}), 1000.0 * town + 500 * random.normal(size=1600)
    svmkit.save(TableModel(compose("ls_svr", C=100, interval=0.9)).fit(frame[:800], y[:800]), tmp_path / "m")
    lower, upper = svmkit.load(tmp_path / "m").predict_interval(frame[800:]).T
    assert ((lower <= y[800:]) & (y[800:] <= upper)).mean() == pytest.approx(0.9, abs=0.03)


def test_folds_keep_groups_together_and_look_only_forward():
    X, y = noisy(120)
    sample, shuffled = Sample(X, y, np.ones(120), np.arange(120), Columns(2)), np.random.default_rng(0).permutation(120)
    groups, times = shuffled // 5, shuffled // 3
    for given in [(groups, None), (None, times), (groups, times)]:
        folds = list(held_out.folds(sample, 0, *given))
        assert len(folds) == 5
        for training, rows in folds:
            assert given[0] is None or not set(groups[training]) & set(groups[rows])
            assert given[1] is None or times[training].max() < times[rows].min()


def test_an_interval_in_time_order_is_as_wide_as_forecasts_need():
    time = np.arange(200)
    X, y, model = time[:, None] / 10, np.sin(time / 10), compose("ls_svr", kernel="rbf", gamma=1, C=100, interval=0.9)
    shuffled = model.fit(X, y).half_width_
    model.fit_with(X, y, None, FitContext(times=time))
    assert model.half_width_ > 10 * shuffled


@pytest.mark.parametrize(
    ("arguments", "y", "message"),
    [
        ({"recall": 90}, None, "above 0 and at most 1, such as 0.9"),
        ({"interval": 0.9}, None, "interval is for regression"),
        ({"variant": "svr", "recall": 0.9}, None, "recall is for classification"),
        ({"variant": "svr", "interval": 1}, None, "between 0 and 1"),
        ({"variant": "svr", "interval": 0.99}, np.arange(30), "needs 99 held-out rows, and there are 30"),
        ({"recall": 0.9}, np.arange(30) % 3, "recall needs two classes, and there are 3"),
        ({"recall": 0.9}, np.arange(30) == 0, "No row of the positive class could be held out"),
        ({"positive": "il"}, rare(30)[1], "not a class. Did you mean \"'ill'\""),
    ],
)
def test_refusals(arguments, y, message):
    with pytest.raises(InputError, match=message):
        compose(**arguments).fit(rare(30)[0], y)


def test_a_threshold_gives_up_no_recall_for_nothing():
    X, y = rare(300, apart=10)
    assert compose(recall=0.6).fit(X, y).tradeoff_["recall"] == 1


def printed(*arguments):
    return pd.read_csv(io.StringIO(run(*arguments).stdout))


def test_the_commands_set_and_override_a_threshold(tmp_path):
    (X, y), data, model = rare(300), tmp_path / "rows.csv", tmp_path / "m"
    pd.DataFrame(X, columns=[*"abc"]).assign(y=y).to_csv(data, index=False)
    told = run("fit", data, "-o", model, "--recall", "0.9", "--positive", "Ill", "--probability").stdout
    assert re.search(r"predicts ill from a probability of 0\.\d+.*recall 0\.9\d+, precision 0\.\d+", told, re.DOTALL)
    stored = svmkit.load(model).threshold_
    for options, label, threshold in [("", "ill", stored), ("0.6", "ill", 0.6), ("0.7 --positive well", "well", 0.7)]:
        rows = printed("predict", model, data, *(options and f"--threshold {options}").split())
        assert ((rows.prediction == label) == (rows[f"probability_{label}"] >= threshold)).all()
    svmkit.save(svc := svmkit.SVC(probability=True).fit(X, y), model)
    pd.DataFrame(X, columns=[*"abc"]).to_csv(data, index=False)
    flagged = printed("predict", model, data, "--threshold", "0.2").prediction == "ill"
    assert np.array_equal(flagged, svc.predict_proba(X)[:, 0] >= 0.2)
    svmkit.save(compose().fit(X, y), model)
    assert "Fit it with --probability or --recall" in run("predict", model, data, "--threshold", "0.2", code=2).stderr


def test_the_commands_give_intervals_also_for_a_target_of_few_values(tmp_path):
    (X, y), data, model = noisy(200), tmp_path / "rows.csv", tmp_path / "m"
    pd.DataFrame(X, columns=[*"ab"]).assign(y=(y := 10 * y.round().clip(-2, 2).astype(int))).to_csv(data, index=False)
    (width,) = json.loads(run("fit", data, "-o", model, "--interval", "0.9", "--json").stdout)["half_width"]
    rows = printed("predict", model, data)
    assert list(rows) == ["prediction", "lower", "upper"]
    assert np.allclose(rows.upper - rows.prediction, width)
    assert ((rows.lower <= y) & (y <= rows.upper)).mean() == pytest.approx(0.9, abs=0.03)


def test_predict_prints_every_column_of_a_model_of_several(tmp_path):
    (X, y), data, path = noisy(40), tmp_path / "rows.csv", tmp_path / "m"
    (frame := pd.DataFrame(X, columns=[*"ab"])).to_csv(data, index=False)
    svmkit.save(model := TableModel(compose("ls_svr", interval=0.8)).fit(frame, np.c_[y, -9 * y]), path)
    rows = printed("predict", path, data)
    assert np.allclose(rows[["lower_1", "upper_1"]], model.predict_interval(frame)[:, 1])
    svmkit.save(model := compose("ls_svm", probability=True).fit(frame, X > 0), path)
    rows = printed("predict", path, data)
    assert np.array_equal(rows[["prediction_0", "prediction_1"]], model.predict(frame))
    assert np.allclose(rows.probability_1_True, model.predict_proba(frame)[1][:, 1])
    assert "chooses between two classes" in run("predict", path, data, "--threshold", "0.2", code=2).stderr
