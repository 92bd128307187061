"""Other libraries set and delete fitted attributes, mostly on a copy."""

import pickle
from copy import copy

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import svmkit
from support import make_data

X, Y = make_data()
FRAME = pd.DataFrame(X).add_prefix("x")
DROP_INS = [svmkit.SVC(), svmkit.NuSVC(), svmkit.SVR(), svmkit.NuSVR(), svmkit.OneClassSVM()]
COMPOSED = [svmkit.compose(name, kernel="rbf") for name in ("svm", "svr", "one_class_svm")]
every_estimator = pytest.mark.parametrize("model", DROP_INS + COMPOSED, ids=lambda model: type(model).__name__)


@every_estimator
@pytest.mark.filterwarnings("error")
def test_a_copy_can_lose_its_names_and_width(model, tmp_path):
    expected, cleared, bare = model.fit(FRAME, Y).predict(FRAME), copy(model), copy(model)
    cleared.feature_names_in_ = None
    del bare.feature_names_in_, bare.n_features_in_
    svmkit.save(cleared, tmp_path / "m")
    for twin in (cleared, bare, svmkit.load(tmp_path / "m")):
        assert_array_equal(twin.predict(X), expected)
    assert not hasattr(bare, "feature_names_in_")
    assert list(model.feature_names_in_) == list(FRAME)
    with pytest.raises(svmkit.InputError, match="columns"):
        bare.predict(X[:, :2])


@every_estimator
def test_what_describes_a_fit_can_be_changed_until_the_next(model):
    twin = copy(model.fit(X, Y))
    twin.n_iter_ = "set"
    del twin.support_
    twin = pickle.loads(pickle.dumps(twin))
    assert (twin.n_iter_, hasattr(twin, "support_"), hasattr(model, "support_")) == ("set", False, True)
    assert_array_equal(twin.fit(X, Y).support_, model.support_)


@every_estimator
def test_an_assigned_intercept_moves_the_scores(model):
    twin, method = copy(model.fit(X, Y)), "decision_function" if hasattr(model, "decision_function") else "predict"
    twin.intercept_ = model.intercept_ + 1
    assert_allclose(getattr(twin, method)(X), getattr(model, method)(X) + 1, atol=1e-12)
    with pytest.raises(svmkit.InputError, match="shape"):
        twin.intercept_ = [1, 2]


@pytest.mark.parametrize("model", [svmkit.SVC(), svmkit.compose()], ids=str)
def test_assigned_classes_are_predicted(model):
    before = model.fit(X, Y).predict(X)
    model.classes_ = ["no", "yes"]
    assert_array_equal(model.predict(X), np.array(["no", "yes"])[before])


def test_assigned_coefficients_are_used():
    linear, kernel = svmkit.compose().fit(X, Y), svmkit.compose(kernel="rbf").fit(X, Y)
    linear.coef_, kernel.dual_coef_ = np.ones(X.shape[1]), 0 * kernel.dual_coef_
    assert_allclose(linear.decision_function(X), X.sum(axis=1) + linear.intercept_)
    assert_allclose(kernel.decision_function(X), kernel.intercept_[0])
