"""Solvers agree with each other, and with references that share none of their code."""

import json

import cvxpy as cp
import numpy as np
import pytest
from hypothesis import HealthCheck, assume, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.svm import SVC, SVR

import svmkit
from support import accepting, data_for, make_data, scores, specs, standardised, task_of
from svmkit.testing import Data
from svmkit.testing.compositions import Composition
from svmkit.testing.fits import agree
from svmkit.testing.law import Refused


@st.composite
def compositions(draw):
    kernel = draw(st.sampled_from(["linear", "linear", "rbf", "laplacian", "nystroem(rank=8)"]))
    # Unregularized kernel columns interpolate, at an optimum of 0 that only rounding limits.
    regularizers = [spec for spec in specs("regularizer") if kernel == "linear" or spec != "none"]
    return {
        "loss": draw(st.sampled_from(specs("loss", svmkit.ConvexLoss))),
        "regularizer": draw(st.sampled_from(["l2", *regularizers])),
        "constraints": draw(st.lists(st.sampled_from(specs("constraint")), max_size=2)),
        "kernel": kernel,
        "intercept": draw(st.sampled_from(["free", "penalized", "none"])),
        "C": draw(st.sampled_from([0.1, 1, 5])),
    }


# One variant for each formulation that sums losses.
CONVEX = ["svm", "svr", "proximal_svm", "nu_svm", "nu_svr", "one_class_svm", "twin_svm", "twin_svr"]


@settings(max_examples=50)
@given(st.sampled_from(CONVEX), compositions(), st.integers(0, 100))
def test_all_solvers_that_accept_a_composition_reach_one_objective(variant, parts, seed):
    assert_agreement(variant, parts, seed)


# These take few of the losses, regularizers and intercepts, so each draws among its own.
MONOTONE, ANY = ["hinge", "squared_hinge", "logistic"], specs("regularizer")
SPECIAL = {
    "uncertain_svm": (MONOTONE, ANY),
    "uncertain_svm(norm=inf)": (MONOTONE, ANY),
    "wasserstein_svm": (["hinge", "logistic"], ANY),
    "fuzzy_neural_svm": (MONOTONE, ["l2", "l1"]),
    "ordinal_svm": (specs("loss", svmkit.ConvexLoss), ANY),
    "rank_svm": (specs("loss", svmkit.ConvexLoss), ANY),
    "svdd": (["hinge", "squared_hinge", "huber", "logistic"], ["l2"]),
}


@pytest.mark.parametrize("variant", SPECIAL)
@settings(max_examples=2, suppress_health_check=list(HealthCheck))
@given(st.data(), compositions(), st.integers(0, 100))
def test_they_also_agree_on_uncertain_inputs_rules_grades_rankings_and_balls(variant, data, parts, seed):
    loss, regularizer = (data.draw(st.sampled_from(choices)) for choices in SPECIAL[variant])
    assume(parts["kernel"] == "linear" or regularizer != "none")
    parts |= {"loss": loss, "regularizer": regularizer, "intercept": None}
    assert_agreement(variant, parts | ({"kernel": "fuzzy_rules(6)"} if "fuzzy" in variant else {}), seed)


def assert_agreement(variant, parts, seed):
    if not hasattr(svmkit.compose(variant), "C"):
        del parts["C"]
    # If the rows can be separated, this pair has no optimum to agree on.
    assume((parts["loss"], parts["regularizer"]) != ("logistic", "none"))
    solvers = list(map(svmkit.Solver.of, accepting(variant, **parts)))
    assume(solvers)
    try:
        agree(Composition(variant, parts), solvers, Data(30, seed))
    except Refused as error:
        assume("infeasible" not in str(error))
        raise


LOSSES = {
    "hinge": cp.pos,
    "squared_hinge": lambda u: cp.square(cp.pos(u)),
    "epsilon_insensitive(0.3)": lambda u: cp.pos(cp.abs(u) - 0.3),
    "huber(0.5)": lambda u: cp.huber(u, 0.5) / 2,
    "quantile(0.8)": lambda u: cp.maximum(0.8 * u, -0.2 * u),
    "logistic": lambda u: cp.logistic(u - 1),
}
REGULARIZERS = {
    "l2(strength=3)": lambda w: 1.5 * cp.sum_squares(w),
    "l1(strength=2)": lambda w: 2 * cp.norm1(w),
    "l2_norm(strength=2)": lambda w: 2 * cp.norm2(w),
    "elastic_net(0.3)": lambda w: 0.3 * cp.norm1(w) + 0.35 * cp.sum_squares(w),
    "group_lasso([[0, 1], [2, 3]], strength=4)": lambda w: 4 * (cp.norm2(w[:2]) + cp.norm2(w[2:4]) + cp.norm1(w[4:])),
    "none": lambda w: 0,
}
CONSTRAINTS = {
    "nonnegative": lambda w, f, z: [w >= 0],
    "box(-0.2, [1, 0.1, 1, 1, 1])": lambda w, f, z: [w >= -0.2, w <= np.array([1, 0.1, 1, 1, 1])],
    "monotone(increasing=4, decreasing=[1])": lambda w, f, z: [w[4] >= 0, w[1] <= 0],
    "linear([1, 2, 0, 0, 3], 0.5, 0.5)": lambda w, f, z: [w[0] + 2 * w[1] + 3 * w[4] == 0.5],
    "norm_ball(0.7)": lambda w, f, z: [cp.norm2(w) <= 0.7],
    "fairness(0, 0.1)": lambda w, f, z: [cp.abs(z @ f) <= 0.1],
}


@settings(max_examples=50)
@given(
    st.sampled_from(list(LOSSES)),
    st.sampled_from(list(REGULARIZERS)),
    st.lists(st.sampled_from(list(CONSTRAINTS)), max_size=3, unique=True),
    st.sampled_from(["free", "penalized", "none"]),
)
def test_a_linear_model_is_cvxpys_and_its_attributes_give_its_objective(loss, regularizer, constraints, intercept):
    X, y = make_data(rows=50)
    X, s = X + 0.3, np.linspace(0.5, 2, 50)
    w, b = cp.Variable(5), cp.Variable(1)
    f, centred = X @ w + b, s * (X[:, 0] - np.average(X[:, 0], weights=s)) / s.sum()
    penalty = REGULARIZERS[regularizer](cp.hstack([w, b]) if intercept == "penalized" else w)
    objective = penalty + 2 * s @ LOSSES[loss](1 - cp.multiply(2 * y - 1, f))
    limits = [limit for name in constraints for limit in CONSTRAINTS[name](w, f, centred)]
    optimum = cp.Problem(cp.Minimize(objective), limits + [b == 0] * (intercept == "none")).solve(cp.CLARABEL)

    model = svmkit.compose(loss=loss, regularizer=regularizer, constraints=constraints, intercept=intercept, C=2)
    report = model.fit(X, y, s).report_
    w.value, b.value = model.coef_[0], model.intercept_
    assert report.objective == pytest.approx(optimum, rel=1e-4)
    assert report.objective == pytest.approx(objective.value, rel=1e-9)
    assert report.gap is None or report.objective - optimum <= (report.gap + 1e-7) * optimum
    assert all(np.max(limit.violation()) <= 1e-5 for limit in limits)


@settings(max_examples=40)
@given(
    st.sampled_from(["svm", "svr", "nu_svm", "one_class_svm"]),
    st.lists(st.sampled_from([1e-8, 1e-3, 1e4, 1e7, 1e9]), min_size=1, max_size=2),
    st.sampled_from([0, 1e4, 1e8]),
    st.booleans(),
    st.integers(0, 100),
)
def test_badly_scaled_columns_leave_the_optimum_cvxpys(variant, scales, offset, is_sparse, seed):
    """CVXPY gets the plain columns, and the scales in its regularizer. A free intercept absorbs the offset."""
    X, y = data_for(variant, rows=50, seed=seed)
    noise = np.random.default_rng(seed).normal(size=(50, len(scales)))
    X, scales = np.hstack([X, noise - noise.mean(axis=0)]), np.append(np.ones(5), scales)
    units = np.maximum(scales, 1)
    w, b, rho = cp.Variable(len(scales)), cp.Variable(), cp.Variable()
    f = (X * scales / units) @ w
    risk = {
        "svm": cp.sum(cp.pos(1 - cp.multiply(2 * y - 1, f + b))),
        "svr": cp.sum(cp.pos(cp.abs(y - f - b) - 0.1)),
        "nu_svm": cp.sum(cp.pos(rho - cp.multiply(2 * y - 1, f + b))) - 0.6 * 50 * rho,
        "one_class_svm": cp.sum(cp.pos(rho - f)) / (0.6 * 50) - rho,
    }[variant]
    optimum = cp.Problem(cp.Minimize(cp.sum_squares(w / units) / 2 + risk)).solve(cp.CLARABEL)

    X = X * scales + offset * (variant != "one_class_svm") * np.eye(len(scales))[0]
    model = svmkit.compose(variant, kernel="linear", **{"nu": 0.6} if "_svm" in variant else {})
    report = model.fit(sparse.csr_array(X) if is_sparse else X, y).report_
    assert report.status == "optimal"
    assert report.objective == pytest.approx(optimum, rel=1.1e-4, abs=1e-7)


@pytest.mark.parametrize("constraint", ["fairness(0, 0.1)", "norm_ball(0.7)"])
@pytest.mark.parametrize("intercept", ["free", "penalized", "none"])
def test_a_constrained_kernel_model_is_cvxpys(constraint, intercept):
    X, y = make_data(rows=40)
    factor = np.linalg.cholesky(rbf_kernel(X, gamma=0.2))
    w, b = cp.Variable(40), cp.Variable()
    f = factor @ w + b
    objective = (cp.sum_squares(w) + b**2 * (intercept == "penalized")) / 2 + cp.sum(
        cp.pos(1 - cp.multiply(2 * y - 1, f))
    )
    limits = CONSTRAINTS[constraint](w, f, (X[:, 0] - X[:, 0].mean()) / 40) + [b == 0] * (intercept == "none")
    optimum = cp.Problem(cp.Minimize(objective), limits).solve(cp.CLARABEL)
    for model in accepting("svm", kernel="rbf(0.2)", constraints=constraint, intercept=intercept, tol=1e-6).values():
        assert model.fit(X, y).report_.objective == pytest.approx(optimum, rel=2e-6)
        assert_allclose(model.decision_function(X), f.value, atol=1e-2)


@pytest.mark.parametrize(("variant", "peer"), [("svm", SVC), ("svr", SVR)])
@pytest.mark.parametrize(("ours", "theirs"), [("linear", "linear"), ("rbf", "rbf"), ("polynomial", "poly")])
@pytest.mark.parametrize("rows", [80, 1600])
def test_the_objective_and_the_scores_are_libsvms(variant, peer, ours, theirs, rows):
    X, y = make_data(task_of(variant), rows=rows)
    libsvm = peer(kernel=theirs, C=0.5, tol=1e-5).fit(X, y)
    f, a = scores(libsvm, X), libsvm.dual_coef_[0]
    losses = np.maximum(0, 1 - (2 * y - 1) * f if variant == "svm" else np.abs(y - f) - 0.1)
    objective = a @ (f - libsvm.intercept_)[libsvm.support_] / 2 + 0.5 * losses.sum()

    model = svmkit.compose(variant, kernel=ours, C=0.5).fit(X, y)
    assert model.report_.solver == ("newton" if ours == "linear" else "smo")
    assert model.report_.objective == pytest.approx(objective, rel=1e-4)
    assert_allclose(scores(model, X), f, atol=0.05)


@pytest.mark.parametrize("half", [0, 1])
def test_every_reference_optimum_by_every_solver_that_accepts_it(data_dir, half):
    rows = json.loads((data_dir.parent / "optima.json").read_text())
    assert len(rows) >= 37
    for row in rows[half::2]:
        X, y = standardised(data_dir, row["data"], regression=task_of(row["variant"]) == "regression")
        models = {"auto": svmkit.compose(row["variant"], **row["params"])} | accepting(row["variant"], **row["params"])
        for solver, model in models.items():
            if "(" not in solver:
                report = model.fit(X, y).report_
                assert report.status == "optimal", (row, solver)
                assert report.objective == pytest.approx(row["objective"], rel=1e-4), (row, solver)
