"""Weightings discount what they should, and compose with every variant."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.metrics.pairwise import rbf_kernel

import svmkit
from support import build, data_for, make_data, scores, specs, variants

every_weighting = pytest.mark.parametrize("weighting", specs("weighting"))


@every_weighting
@pytest.mark.parametrize("variant", ["svm", "svr", "one_class_svm"])
@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_a_weighting_treats_weights_as_repeats_in_any_order_and_layout(weighting, variant, kernel):
    X, y = data_for(variant, rows=30, classes=3)
    X, counts = X + 2, np.arange(30) % 3 + 1
    model = svmkit.compose(variant, weighting=weighting, kernel=kernel, tol=1e-2)
    factors = model.fit(X, y, counts).weights_ / counts
    assert 0 <= factors.min() < factors.max() <= 1
    repeated = model.fit(sparse.csr_array(X.repeat(counts, axis=0)[::-1]), y.repeat(counts)[::-1]).weights_
    assert_allclose(repeated[::-1], factors.repeat(counts), atol=1e-6)


@pytest.mark.parametrize("variant", variants())
def test_any_weighting_composes_with_any_variant(variant):
    X, y = data_for(variant, rows=30)
    for weighting in svmkit.registry().parts("weighting"):
        model = svmkit.compose(variant, weighting=weighting, floor=0.3, tol=1e-2).fit(X, y)
        assert model.report_.finished
        assert model.weights_.min() < 1


@every_weighting
def test_a_far_wrong_row_is_the_lightest_and_is_pruned_first(weighting):
    X, y = make_data(rows=80)
    X[0], y[0] = 10 * np.linspace(1, -0.5, 5), 0
    part = build("weighting", weighting)
    weights = svmkit.compose(weighting=part, floor=0.2).fit(X, y).weights_
    assert weights[0] == weights.min() == pytest.approx(0.2)
    pruned = svmkit.compose(weighting=part, floor=0.2, prune=0.15).fit(X, y)
    assert pruned.weights_[0] == 0
    assert 0 < np.count_nonzero(pruned.weights_ == 0) <= 12
    assert_allclose(scores(pruned, X), scores(svmkit.compose().fit(X, y, pruned.weights_), X), atol=1e-6)


@every_weighting
@pytest.mark.parametrize("variant", ["svm", "svr"])
def test_zero_radii_and_lone_rows_keep_their_weight(weighting, variant):
    X, y = np.array([[1.0, 2]] * 5), [0, 0, 0, 0, 1] if variant == "svm" else [3] * 5
    assert_array_equal(svmkit.compose(variant, weighting=weighting).fit(X, y).weights_, 1)


def test_leverage_is_its_formula():
    X, y = make_data()
    r = np.linalg.norm(X - np.median(X, axis=0), axis=1)
    assert_allclose(svmkit.compose(weighting="leverage").fit(X, y).weights_, np.minimum(1, np.median(r) / r) ** 2)


def test_confident_trashy_is_its_formula():
    X, y = make_data(rows=42)
    h = (2 * y - 1) * (rbf_kernel(X, gamma=0.2) @ (2 * y - 1))
    model = svmkit.compose(kernel="rbf(0.2)", weighting="confident_trashy(0.5, 0.1, power=2, floor=0.1)").fit(X, y)
    for rows in (y == 0, y == 1):
        low, high = np.sort(h[rows])[[2, 10]]
        assert_allclose(model.weights_[rows], 0.1 + 0.9 * np.clip((h[rows] - low) / (high - low), 0, 1) ** 2, atol=1e-8)


def test_fuzzy_svr_discounts_a_wrong_target_and_not_a_steep_trend():
    X = np.linspace(-1, 1, 100)[:, None]
    y = 10 * X[:, 0]
    y[40] += 30
    weights = svmkit.compose("fuzzy_svr").fit(X, y).weights_
    assert weights[40] < 0.01
    assert np.delete(weights, 40).min() > 0.9
