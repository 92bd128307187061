"""`compare` takes any estimator, has baselines, and can put noise on the test rows."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.svm import SVC

from support import make_data
from svmkit import Comparison, InputError, TableModel, compare, compose
from svmkit.workflows.comparison.baselines import baseline_for

X, y = make_data(rows=90)
QUICK = {"folds": 2, "n_jobs": 1}


def test_an_estimator_gets_the_folds_and_features_of_a_composed_model(tmp_path):
    models = ["svm(tol=1e-8)", SVC(kernel="linear", tol=1e-8), KNeighborsClassifier(3)]
    result = compare((X, y), models, "flip=0.1", metric="roc_auc", baseline="logistic", **QUICK)
    assert result.variants[2:] == ["KNeighborsClassifier(n_neighbors=3)", "logistic"]
    ours, theirs, neighbours, _ = result.scores
    assert (theirs.mean, theirs.support_vectors) == pytest.approx((ours.mean, ours.support_vectors))
    assert neighbours.support_vectors is None
    assert "nan" not in f"{result}{result.to_latex()}{result.to_csv()}"
    (tmp_path / "r.json").write_text(result.to_json())
    assert Comparison.read(tmp_path / "r.json") == result


def test_an_estimator_is_tuned_on_its_share_of_the_grid():
    grid = {"n_neighbors": [21, 3], "C": [1]}
    rings = X[:, :2], (X[:, :2] ** 2).sum(axis=1) > 1.4
    fits = compare(rings, ["ls_svm", KNeighborsClassifier()], baseline="logistic", tune=True, grid=grid, **QUICK).fits
    assert [fit.chosen for fit in fits[2:4]] == [{"n_neighbors": 3}] * 2
    assert fits[4].chosen.keys() == {"C", "class_weight"}


def test_the_cache_tells_estimators_apart_and_never_trusts_a_lambda(tmp_path):
    def done(model):
        counts = []
        compare((X, y), {"m": model}, cache=tmp_path, watch=lambda n, _: counts.append(n), **QUICK)
        return counts[0]

    assert [done(LogisticRegression(C=C)) for C in (1, 2, 1)] == [0, 0, 2]
    assert [done(make_pipeline(FunctionTransformer(lambda X: X), SVC())) for _ in range(2)] == [0, 0]


def test_an_estimators_failures_and_limits_are_counted():
    models = {"stopped": LogisticRegression(max_iter=1), "failed": LogisticRegression(C=-1)}
    with pytest.warns(UserWarning, match="failed in 2"):
        stopped, failed = compare((X, y), models, **QUICK).scores
    assert (stopped.unconverged, failed.failed) == (2, 2)


def test_boosting_takes_the_commonest_columns_of_wide_sparse_features(monkeypatch):
    monkeypatch.setattr("svmkit.workflows.comparison.baselines._MOST_SPARSE_COLUMNS", 8)
    wide = sparse.hstack([sparse.csr_array((90, 5000)), X], format="csr")
    model = baseline_for("boosting", "classification").make().set_params(max_iter=1, learning_rate=1).fit(wide, y)
    assert model.n_features_in_ == 8
    assert model.score(wide, y) > 0.7


def test_a_table_model_brings_its_columns():
    frame, model = pd.DataFrame(X).add_prefix("x").assign(leak=y), compose("ls_svm")
    blind = compare((frame, y), TableModel(model, ignore=["leak"]), **QUICK).scores[0]
    assert blind.mean == compare((X, y), model, **QUICK).scores[0].mean < 1


def test_with_times_no_fold_learns_from_later_rows(tmp_path):
    def from_the_past(model, X, y):
        return np.mean(model.predict(X) < y.min())

    days = np.random.default_rng(0).permutation(90) + 0.5
    pd.DataFrame({"day": days, "y": days}).to_csv(path := tmp_path / "t.csv", index=False)
    # The nearest training row's target is its day.
    fits = compare(path, KNeighborsRegressor(1), time="day", metric=from_the_past, **QUICK).fits
    assert [fit.score for fit in fits] == [1, 1]


def test_noise_on_the_test_rows_leaves_the_training_rows_alone():
    result = compare((X, y), "svm", "test_features=0,5", **QUICK)
    clean, noisy = result.scores
    assert clean.support_vectors == noisy.support_vectors
    assert clean.mean == compare((X, y), "svm", **QUICK).scores[0].mean > noisy.mean + 0.1
    assert "clean" not in str(result)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"noises": "test_flip=0.1"}, "test_features"),
        ({"baseline": "ridge"}, "logistic, boosting"),
        ({"variants": SVC(), "tune": True, "grid": {"depth": [1]}}, "No variant has"),
        ({"variants": {"a": TableModel(SVC(), ignore=["1"]), "b": TableModel(SVC())}}, "same columns"),
    ],
)
def test_bad_input_is_named(options, message):
    with pytest.raises(InputError, match=message):
        compare((X, np.asarray(y)), **options)
