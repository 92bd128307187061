"""uncertain_svm and wasserstein_svm reach CVXPY's optimum of their formulas as written."""

import cvxpy as cp
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.metrics.pairwise import rbf_kernel

import svmkit
from support import accepting, make_data

X, LABELS = make_data(rows=40)
Y, S = 2.0 * LABELS - 1, np.linspace(0.5, 2, 40)
FEATURES = {"linear": X, "rbf(0.2)": np.linalg.cholesky(rbf_kernel(X, gamma=0.2))}
LOSSES = {"hinge": cp.pos, "squared_hinge": lambda u: cp.square(cp.pos(u)), "logistic": lambda u: cp.logistic(u - 1)}
REGULARIZERS = {
    "l2": lambda w: cp.sum_squares(w) / 2,
    "l1": cp.norm1,
    "l2_norm": cp.norm2,
    "none": lambda w: 0,
    "elastic_net(0.3)": lambda w: 0.3 * cp.norm1(w) + 0.35 * cp.sum_squares(w),
}
CONSTRAINTS = {
    "box(0.1, 0.4)": lambda w: [w >= 0.1, w <= 0.4],
    "norm_ball(0.2)": lambda w: [cp.norm2(w) <= 0.2],
    "linear([1, 2, 0, 0, 3], 0.5, 0.5)": lambda w: [w[0] + 2 * w[1] + 3 * w[4] == 0.5],
}


def is_certified(report, optimum):
    return report.status == "optimal" and -1e-6 <= report.objective / optimum - 1 <= report.gap + 1e-6 <= 1.01e-4


@pytest.mark.filterwarnings("ignore:.*never predicts")
@pytest.mark.parametrize(
    ("kernel", "radius", "norm", "loss", "regularizer", "constraints"),
    [
        ("linear", 0.1, 2, "hinge", "l2", []),
        ("linear", 0.2, np.inf, "hinge", "l2", []),
        ("linear", 0.1, np.inf, "hinge", "none", []),
        ("linear", 0.1, np.inf, "squared_hinge", "l1", ["box(0.1, 0.4)"]),
        ("linear", 0.3, 2, "logistic", "elastic_net(0.3)", ["linear([1, 2, 0, 0, 3], 0.5, 0.5)"]),
        ("linear", 0.1, 2, "hinge", "l2_norm", []),
        ("linear", 0.1, 2, "hinge", "l2", ["norm_ball(0.2)"]),
        ("linear", 5, 2, "hinge", "l2", []),
        ("rbf(0.2)", 0.1, 2, "hinge", "l2", []),
        ("rbf(0.2)", 0.05, 2, "logistic", "l2", []),
    ],
)
def test_uncertain_svm_is_cvxpys(kernel, radius, norm, loss, regularizer, constraints):
    w, b = cp.Variable(FEATURES[kernel].shape[1]), cp.Variable()
    u = 1 - cp.multiply(Y, FEATURES[kernel] @ w + b) + radius * cp.norm(w, 2 if norm == 2 else 1)
    objective = REGULARIZERS[regularizer](w) + 2 * S @ LOSSES[loss](u)
    limits = [limit for name in constraints for limit in CONSTRAINTS[name](w)]
    optimum = cp.Problem(cp.Minimize(objective), limits).solve(cp.CLARABEL)

    parts = {"kernel": kernel, "loss": loss, "regularizer": regularizer, "constraints": constraints}
    model = svmkit.compose("uncertain_svm", C=2, radius=radius, norm=norm, **parts).fit(X, LABELS, S)
    assert is_certified(model.report_, optimum)
    if kernel == "linear":
        w.value, b.value = model.coef_[0], model.intercept_[0]
        assert objective.value == pytest.approx(model.report_.objective, rel=1e-4)


@pytest.mark.filterwarnings("ignore:.*never predicts")
@pytest.mark.parametrize(
    ("kernel", "radius", "kappa", "loss", "regularizer", "constraints"),
    [
        ("linear", 0.01, 1, "hinge", "none", []),
        ("linear", 0.1, 5, "hinge", "none", []),
        ("linear", 0.03, 1, "logistic", "none", []),
        # In these three the optimum has t < 2/κ, where the three lines of the maximum do not all show.
        ("linear", 0.6, 1, "hinge", "none", []),
        ("linear", 0.05, 0.5, "hinge", "l2", []),
        ("linear", 0.1, 1, "hinge", "none", ["norm_ball(0.2)"]),
        ("rbf(0.2)", 0.01, 1, "hinge", "none", []),
        ("rbf(0.2)", 0.02, 0.3, "hinge", "l2", []),
    ],
)
def test_wasserstein_svm_is_cvxpys(kernel, radius, kappa, loss, regularizer, constraints):
    w, b, t = cp.Variable(FEATURES[kernel].shape[1]), cp.Variable(), cp.Variable()
    z, L = cp.multiply(Y, FEATURES[kernel] @ w + b), LOSSES[loss]
    objective = REGULARIZERS[regularizer](w) + radius * t + S @ cp.maximum(L(1 - z), L(1 + z) - kappa * t) / S.sum()
    limits = [limit for name in constraints for limit in CONSTRAINTS[name](w)]
    optimum = cp.Problem(cp.Minimize(objective), [cp.norm2(w) <= t, *limits]).solve(cp.CLARABEL)

    parts = {"kernel": kernel, "loss": loss, "regularizer": regularizer, "constraints": constraints}
    model = svmkit.compose("wasserstein_svm", radius=radius, kappa=kappa, **parts).fit(X, LABELS, S)
    assert is_certified(model.report_, optimum)


def test_a_radius_of_zero_is_the_svm_and_sparse_rows_are_dense_ones():
    assert_allclose(svmkit.compose("uncertain_svm", radius=0).fit(X, Y).coef_, svmkit.compose().fit(X, Y).coef_)
    model = svmkit.compose("uncertain_svm", tol=1e-8)
    assert_allclose(
        model.fit(sparse.csr_array(X), Y).decision_function(X), model.fit(X, Y).decision_function(X), 0, 1e-3
    )


def test_the_trials_share_one_budget():
    with pytest.warns(UserWarning, match="max_iter|iteration"):
        report = svmkit.compose("wasserstein_svm", max_iter=3).fit(X, Y).report_
    assert (report.status, report.iterations) == ("iteration_limit", 3)


@pytest.mark.parametrize(
    ("variant", "arguments", "reason"),
    [
        ("uncertain_svm", {"loss": "squared"}, "falls somewhere"),
        ("uncertain_svm", {"loss": "ramp"}, "not convex"),
        ("uncertain_svm", {"norm": 1}, "2 or inf"),
        ("uncertain_svm", {"norm": np.inf, "kernel": "rbf"}, "has no columns"),
        ("uncertain_svm", {"regularizer": "l1", "kernel": "rbf"}, "RKHS norm"),
        ("uncertain_svm", {"kernel": "sigmoid"}, "not positive semidefinite"),
        ("uncertain_svm", {"solver": "sgd"}, "no certificate"),
        ("wasserstein_svm", {"loss": "squared_hinge"}, "slopes from 0 to 1"),
        ("wasserstein_svm", {"intercept": "penalized"}, "cannot have"),
    ],
)
def test_parts_that_make_no_sense_are_refused_with_the_reason(variant, arguments, reason):
    with pytest.raises(svmkit.InputError, match=reason):
        svmkit.compose(variant, **arguments)


def test_the_solvers_of_an_ordinary_svm_take_them():
    assert accepting("wasserstein_svm", kernel="rbf").keys() >= {"smo", "newton", "osqp"}
