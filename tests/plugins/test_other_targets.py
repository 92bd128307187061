"""ordinal_svm, rank_svm and svdd reach CVXPY's optimum, and take their targets as users have them."""

import tracemalloc

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.metrics.pairwise import polynomial_kernel, rbf_kernel

import svmkit
from support import make_data
from svmkit.linalg.lazy import LazyDesign

X, GRADES = make_data(rows=36, classes=4)
S, GROUPS = np.linspace(0.5, 2, 36), np.arange(36) % 3
WORDS = np.array(["poor", "fair", "good", "best"])
KERNELS = {
    "linear": X @ X.T,
    "rbf(0.2)": rbf_kernel(X, gamma=0.2),
    "polynomial(2, 0.3, 1)": polynomial_kernel(X, degree=2, gamma=0.3),
}
LOSSES = {"hinge": cp.pos, "squared_hinge": lambda u: cp.square(cp.pos(u)), "logistic": lambda u: cp.logistic(u - 1)}
REGULARIZERS = {"l2": lambda w: cp.sum_squares(w) / 2, "l1": cp.norm1}
CASES = [("linear", "hinge", "l2"), ("linear", "logistic", "l1"), ("rbf(0.2)", "hinge", "l2")]


def features(kernel):
    values, vectors = np.linalg.eigh(KERNELS[kernel])
    return X if kernel == "linear" else vectors * np.sqrt(np.maximum(values, 0))


@pytest.mark.parametrize(("kernel", "loss", "regularizer"), CASES)
def test_ordinal_svm_is_cvxpys(kernel, loss, regularizer):
    w, theta = cp.Variable(features(kernel).shape[1]), cp.Variable(3)
    f = features(kernel) @ w
    risk = sum(S @ LOSSES[loss](1 - cp.multiply(np.where(k < GRADES, 1, -1), f - theta[k])) for k in range(3))
    optimum = cp.Problem(cp.Minimize(REGULARIZERS[regularizer](w) + 2 * risk)).solve(cp.CLARABEL)

    model = svmkit.compose("ordinal_svm", kernel=kernel, loss=loss, regularizer=regularizer, C=2).fit(X, GRADES, S)
    assert (model.report_.status, model.report_.objective) == ("optimal", pytest.approx(optimum, rel=1e-4))
    assert_allclose(model.thresholds_, theta.value, atol=0.03)
    assert_array_equal(model.predict(X), model.thresholds_.searchsorted(model.decision_function(X)))


def test_grades_come_back_as_typed_in_their_own_order():
    expected = svmkit.compose("ordinal_svm").fit(X, GRADES).predict(X)
    for typed, y, order in [
        (np.array([-1.5, 2, 10, 11]), None, None),
        (np.array(["2", "9", "10", "11"]), None, None),
        (WORDS, None, ["awful", *WORDS]),
        (WORDS, pd.Series(pd.Categorical(WORDS[GRADES], WORDS, ordered=True)), None),
        (np.array([4, 3, 2, 1]), None, [4, 3, 2, 1]),
    ]:
        y = typed[GRADES] if y is None else y
        model = svmkit.compose("ordinal_svm", order=order).fit(X + 1000, y)
        assert_array_equal(model.classes_, typed)
        assert_array_equal(model.predict(X + 1000), typed[expected])
    assert model.score(X + 1000, y) == pytest.approx(-np.abs(expected - GRADES).mean())


@pytest.mark.parametrize(
    ("y", "arguments", "reason"),
    [
        (WORDS[GRADES], {}, "order="),
        (WORDS[GRADES], {"order": ["poor", "fair", "god", "best"]}, "'good'.*not in"),
        (WORDS[GRADES], {"order": ["poor", "poor"]}, "twice"),
        (np.ones(36), {}, "only one"),
        (np.where(GRADES, GRADES, np.nan), {}, "NaN"),
        (GRADES, {"probability": True}, "probability"),
    ],
)
def test_grades_without_an_order_are_refused(y, arguments, reason):
    with pytest.raises(svmkit.InputError, match=reason):
        svmkit.compose("ordinal_svm", **arguments).fit(X, y)


def test_a_continuous_target_has_too_many_grades():
    with pytest.raises(svmkit.InputError, match="svr"):
        svmkit.compose("ordinal_svm").fit(*make_data("regression", rows=200))


@pytest.mark.parametrize(("kernel", "loss", "regularizer"), CASES)
def test_rank_svm_is_cvxpys(kernel, loss, regularizer):
    i, j = np.nonzero((GRADES[:, None] > GRADES) & (GROUPS[:, None] == GROUPS))
    w = cp.Variable(features(kernel).shape[1])
    f = features(kernel) @ w
    objective = REGULARIZERS[regularizer](w) + 0.3 * (S[i] * S[j]) @ LOSSES[loss](1 - f[i] + f[j])
    optimum = cp.Problem(cp.Minimize(objective)).solve(cp.CLARABEL)

    model = svmkit.compose("rank_svm", kernel=kernel, loss=loss, regularizer=regularizer, C=0.3)
    model.fit(X, GRADES, S, groups=WORDS[GROUPS])
    assert (model.report_.status, model.report_.objective) == ("optimal", pytest.approx(optimum, rel=1e-4))
    assert_allclose(model.predict(X), f.value, atol=0.03)
    right = (S[i] * S[j]) @ (f.value[i] > f.value[j]) / (S[i] @ S[j])
    assert model.score(X, GRADES, S, groups=GROUPS) == pytest.approx(right, abs=0.02)


def test_a_ranking_never_holds_the_differences(monkeypatch):
    monkeypatch.delattr(LazyDesign, "matrix")
    monkeypatch.setattr(LazyDesign, "_stored", None)
    rows, y = make_data("regression", rows=200, columns=100)
    model = svmkit.compose("rank_svm", C=0.01)
    expected = model.fit(sparse.csr_array(rows[:30]), y[:30]).predict(rows)
    assert_allclose(model.fit(rows[:30] + 1e6, y[:30]).predict(rows), expected, atol=1e-2)
    tracemalloc.start()
    model.fit(rows, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert model.report_.status == "optimal"
    assert peak < 8 * 100 * 19_900


def test_a_ranking_refuses_too_many_pairs_or_none():
    model = svmkit.compose("rank_svm")
    with pytest.raises(svmkit.InputError, match=r"4,999,950,000 pairs.*10,000,000"):
        model.fit(np.zeros((100_000, 1)), np.arange(100_000))
    with pytest.raises(svmkit.InputError, match="no pair"):
        model.fit(X, GRADES, groups=GRADES)
    for groups in (GROUPS[1:], np.where(GROUPS, GROUPS, np.nan)):
        with pytest.raises(svmkit.InputError, match="group"):
            model.fit(X, GRADES, groups=groups)


@pytest.mark.parametrize(
    ("kernel", "loss"), [("linear", "hinge"), ("polynomial(2, 0.3, 1)", "hinge"), ("linear", "squared_hinge")]
)
def test_svdd_is_cvxpys(kernel, loss):
    F = features(kernel)
    a, r2 = cp.Variable(F.shape[1]), cp.Variable()
    distances = (F**2).sum(axis=1) - 2 * F @ a + cp.sum_squares(a)
    optimum = cp.Problem(cp.Minimize(r2 + S @ LOSSES[loss](distances - r2) / (0.3 * S.sum()))).solve(cp.CLARABEL)

    model = svmkit.compose("svdd", kernel=kernel, loss=loss, nu=0.3, tol=1e-7).fit(X, None, S)
    assert (model.report_.status, model.report_.objective) == ("optimal", pytest.approx(optimum, rel=1e-6))
    assert_allclose(model.decision_function(X), r2.value - distances.value, atol=5e-3)
    assert model.radius_**2 == pytest.approx(r2.value, rel=1e-3)
    assert S @ (model.predict(X) < 0) <= 0.3 * S.sum() or loss != "hinge"


def test_under_rbf_svdd_is_twice_the_one_class_svm():
    ball, plane = (svmkit.compose(name, nu=0.2, tol=1e-8).fit(X) for name in ("svdd", "one_class_svm"))
    assert_allclose(ball.decision_function(1.1 * X), 2 * plane.decision_function(1.1 * X), atol=1e-5)
    assert_array_equal(ball.predict(X), plane.predict(X))


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [({"regularizer": "l1"}, "centre"), ({"loss": "ramp"}, "no minimum"), ({"kernel": "precomputed"}, r"K\(x, x\)")],
)
def test_svdd_refuses_what_is_no_ball(arguments, reason):
    with pytest.raises(svmkit.IncompatibleParts, match=reason):
        svmkit.compose("svdd", **arguments)
