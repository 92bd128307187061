"""A y of several columns gives what a model for each column gives."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import svmkit
from support import make_data
from svmkit.linalg.stored import StoredGram

X, THREE = make_data(rows=90, classes=3)
TARGETS = np.column_stack([X[:, 0] + X[:, 1], np.sin(X[:, 2]), 50 + X[:, 3]])
LABELS = (np.median(TARGETS, axis=0) < TARGETS).astype(int)


def reloaded(model, folder):
    svmkit.save(model, folder / "model.svmkit")
    return svmkit.load(folder / "model.svmkit")


@pytest.mark.parametrize(
    "spec", ["svr", "svr(kernel=rbf)", "ls_svr(kernel=rbf)", "nu_svr(kernel=rbf)", "twin_svr(kernel=nystroem(rbf, 20))"]
)
def test_several_targets(spec, tmp_path):
    weight, options = np.arange(90) % 4, {"random_state": 0, "tol": 1e-8}
    model = reloaded(svmkit.compose(spec, **options).fit(X, TARGETS, weight), tmp_path)
    each = [svmkit.compose(spec, **options).fit(X, column, weight) for column in TARGETS.T]
    assert_allclose(model.predict(X).T, [own.predict(X) for own in each], atol=1e-3)
    assert model.report_.objective == pytest.approx(sum(own.report_.objective for own in each), rel=1e-6)
    assert model.score(X, TARGETS) > 0.3


def test_the_columns_share_one_kernel_matrix(monkeypatch):
    computed, start = [], StoredGram.__init__
    monkeypatch.setattr(StoredGram, "__init__", lambda self, *given: (start(self, *given), computed.append(1))[0])
    model = svmkit.compose("svr", kernel="rbf", interval=0.8).fit(X, TARGETS)
    assert model.predict_interval(X).shape == (90, 3, 2)
    computed.clear()
    model.set_params(interval=None).fit(X, TARGETS)
    assert (len(computed), model.dual_coef_.shape) == (1, (3, len(model.support_)))


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array, np.ndarray.tolist, pd.DataFrame])
def test_several_labels(form):
    model = svmkit.compose(kernel="rbf").fit(X, form(LABELS))
    each = [svmkit.compose(kernel="rbf").fit(X, column) for column in LABELS.T]
    assert_allclose(model.decision_function(X).T, [own.decision_function(X) for own in each], atol=1e-3)
    assert model.score(X, form(LABELS)) == (model.predict(X) == LABELS).all(axis=1).mean() > 0.7


def test_columns_with_classes_of_their_own(tmp_path):
    y = pd.DataFrame({"kind": np.array(["a", "b", "c"])[np.unique(THREE, return_inverse=True)[1]], "big": LABELS[:, 0]})
    model = reloaded(svmkit.compose(kernel="rbf", probability=True, random_state=0).fit(X, y), tmp_path)
    for k, name in enumerate(y):
        own = svmkit.compose(kernel="rbf", probability=True, random_state=0).fit(X, y[name])
        assert_array_equal(model.classes_[k], own.classes_)
        assert_array_equal(model.predict(X)[:, k], own.predict(X))
        assert_allclose(model.predict_proba(X)[k], own.predict_proba(X), atol=1e-3)


def test_what_needs_one_column_says_so(tmp_path):
    for model in (svmkit.compose(recall=0.9), svmkit.compose("transductive_svm")):
        with pytest.raises(svmkit.InputError, match="a model to each column"):
            model.fit(X, LABELS)
    with pytest.raises(ValueError, match="1d array"):
        svmkit.SVC().fit(X, LABELS)
    with pytest.raises(svmkit.InputError, match="several columns"):
        svmkit.save(svmkit.compose().fit(X, LABELS), tmp_path / "model", format="libsvm")
