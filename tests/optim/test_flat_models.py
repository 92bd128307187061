"""A model that scores all rows alike predicts the class with most weight."""

import numpy as np
import pytest

import svmkit
from support import variants

pytestmark = pytest.mark.filterwarnings("ignore:At nu=.* the classes overlap", "ignore:.*(predicts|no unlabelled)")
NOISE = np.random.default_rng(0).normal(size=(120, 2))


def labels(classes, commonest):
    return np.append(np.arange(90) % classes, np.full(30, commonest))


@pytest.mark.parametrize(("classes", "commonest"), [(2, 0), (2, 1), (3, 0), (3, 1), (3, 2)])
@pytest.mark.parametrize(
    "model",
    [
        svmkit.NuSVC(kernel="linear", nu=0.3),
        svmkit.compose("nu_svm", nu=0.3),
        svmkit.compose("nu_svm", nu=0.3, intercept="none"),
        svmkit.compose(regularizer="l1(strength=1e3)"),
        svmkit.compose(regularizer="l1(strength=1e3)", intercept="penalized"),
        svmkit.compose("twin_svm", regularizer="l1(strength=1e4)"),
    ],
    ids=str,
)
def test_a_zero_plane_predicts_the_heaviest_class(model, classes, commonest):
    y, other = labels(classes, commonest), (commonest + 1) % classes
    assert set(model.fit(NOISE, y).predict(NOISE)) == {commonest}
    assert not model.coef_.any()
    assert set(model.fit(NOISE, y, np.where(y == other, 3, 1)).predict(NOISE)) == {other}


@pytest.mark.parametrize(
    "variant", [name for name in variants("classification") if "tsvm" not in name and "transd" not in name]
)
@pytest.mark.parametrize(("kernel", "value"), [("linear", 0.0), ("linear", 3.0), ("rbf", 3.0)])
def test_rows_that_are_all_alike_get_the_commoner_class(variant, kernel, value):
    X = np.full((120, 2), value)
    for commonest in (0, 1):
        assert set(svmkit.compose(variant, kernel=kernel).fit(X, labels(2, commonest)).predict(X)) == {commonest}
