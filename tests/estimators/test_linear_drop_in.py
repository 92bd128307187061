"""LinearSVC and LinearSVR give what scikit-learn's do once those have converged."""

import inspect

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn import svm
from sklearn.datasets import load_breast_cancer, load_wine
from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_selection import SelectFromModel
from sklearn.utils.estimator_checks import check_estimator

import svmkit
from support import make_data
from svmkit import InputError, LinearSVC, LinearSVR

NAMES = ["LinearSVC", "LinearSVR"]


@pytest.mark.parametrize("name", NAMES)
def test_the_arguments_and_defaults_are_scikit_learns(name):
    ours, theirs = (inspect.signature(getattr(home, name)).parameters.values() for home in (svmkit, svm))
    assert [(it.name, it.kind, it.default) for it in ours] == [(it.name, it.kind, it.default) for it in theirs]


@pytest.mark.parametrize(
    ("classes", "arguments"),
    [
        (2, {}),
        (2, {"loss": "hinge", "class_weight": {0: 3}, "intercept_scaling": 5}),
        (2, {"multi_class": "crammer_singer", "class_weight": {1: 2}}),
        (3, {"fit_intercept": False, "C": 0.1}),
        (3, {"penalty": "l1", "intercept_scaling": 0.3}),
        (4, {"class_weight": {0: 3, 2: 0.2}}),
        (0, {}),
        (0, {"loss": "squared_epsilon_insensitive", "epsilon": 0.3, "fit_intercept": False}),
    ],
)
@pytest.mark.parametrize("form", [np.array, sparse.csr_matrix])
def test_the_model_is_scikit_learns(classes, arguments, form):
    X, y = make_data(rows=60, columns=4, classes=classes) if classes else make_data("regression", rows=60, columns=4)
    X, name = form(X + 0.5), "LinearSVC" if classes else "LinearSVR"
    # scikit-learn's crammer_singer ignores weights.
    weight = None if "multi_class" in arguments else 1 + np.arange(60) % 3
    ours = getattr(svmkit, name)(**arguments, tol=1e-7).fit(X, y, weight)
    theirs = getattr(svm, name)(**arguments, tol=1e-7, max_iter=10**6, random_state=0).fit(X, y, weight)
    assert {it for it in vars(theirs) if it.endswith("_")} | {"report_"} == {
        it for it in vars(ours) if it.endswith("_")
    }
    for attribute in ("coef_", "intercept_"):
        assert_allclose(getattr(ours, attribute), getattr(theirs, attribute), atol=1e-3, strict=True)
    assert_allclose(ours.predict(X), theirs.predict(X), atol=1e-3, strict=True)
    assert (ours.report_.status, type(ours.n_iter_)) == ("optimal", int)


@pytest.mark.parametrize("name", NAMES)
def test_scikit_learns_checks(name):
    results = check_estimator(getattr(svmkit, name)(), on_fail=None, on_skip=None)
    assert [result for result in results if result["status"] == "failed"] == []
    assert sum(result["status"] == "passed" for result in results) > 40


@pytest.mark.parametrize("model", [LinearSVC(loss="hinge"), LinearSVC(penalty="l1"), LinearSVR()], ids=str)
@pytest.mark.parametrize("load", [load_breast_cancer, load_wine])
def test_unscaled_columns_converge(model, load):
    assert model.fit(*load(return_X_y=True)).report_.status == "optimal"
    assert model.n_iter_ < model.max_iter


def test_max_iter_is_honoured():
    with pytest.warns(ConvergenceWarning):
        assert LinearSVC(max_iter=2, loss="hinge").fit(*load_wine(return_X_y=True)).n_iter_ == 2


def test_predictions_and_the_model_file_follow_the_attributes(tmp_path):
    X, y = make_data(rows=60, columns=4, classes=3)
    X, y = pd.DataFrame(X, columns=[*"abcd"]), np.array([*"xyz"])[y]
    model = LinearSVC(penalty="l1", C=0.05).fit(X, y)
    assert 0 < SelectFromModel(model, prefit=True).get_support().sum() == model.coef_.any(axis=0).sum()
    model.coef_[0] += 1
    model.intercept_ = np.array([1.0, 2, 3])
    expected = X.to_numpy() @ model.coef_.T + [1, 2, 3]
    assert sparse.issparse(model.sparsify().coef_)
    svmkit.save(model, tmp_path / "m")
    for copy in (svmkit.load(tmp_path / "m"), model, model.densify()):
        assert_allclose(copy.decision_function(X), expected)
        assert (type(copy), copy.get_params(), list(copy.feature_names_in_)) == (
            LinearSVC,
            model.get_params(),
            [*"abcd"],
        )


def test_a_class_of_weight_zero_is_left_out():
    X, y = make_data(rows=60, columns=4, classes=4)
    model = LinearSVC(class_weight={1: 0, 2: 3}).fit(X, y)
    assert_allclose(model.coef_, LinearSVC(class_weight={2: 3}).fit(X[y != 1], y[y != 1]).coef_)
    assert model.classes_.tolist() == [0, 2, 3]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"multi_class": "crammer_singer"}, "takes two classes here, and there are 3. Use 'ovr'"),
        ({"loss": "log"}, "loss must be 'hinge' or 'squared_hinge'"),
        ({"intercept_scaling": 0}, "intercept_scaling must be"),
    ],
)
def test_a_refusal_changes_nothing(arguments, message):
    model = LinearSVC().fit(*make_data(rows=30, columns=2))
    with pytest.raises(InputError, match=message):
        model.set_params(**arguments).fit(*make_data(rows=30, columns=3, classes=3))
    assert (model.n_features_in_, model.coef_.shape) == (2, (1, 2))
