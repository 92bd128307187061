"""Stochastic subgradient descent comes close to the exact solvers, and claims no more."""

import gc
from itertools import product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning

import svmkit
from support import data_for, make_data, specs
from svmkit_plugins.solvers.sgd.steps import Walk

CONSTRAINTS = ["nonnegative", "norm_ball(0.7)", "fairness(0, 0.1)", "linear([1, 2, 0, 0, 3], 0.5, 0.5)"]


@settings(max_examples=30)
@given(
    st.sampled_from(specs("loss", svmkit.ConvexLoss)),
    st.sampled_from(["l2", "l2", "l1", "l2_norm", "elastic_net"]),
    st.lists(st.sampled_from(CONSTRAINTS), max_size=2, unique=True),
    st.sampled_from([40, 600]),
    st.integers(0, 1000),
)
def test_it_approaches_the_optimum_within_the_constraints(loss, regularizer, constraints, rows, seed):
    (X, y), parts = make_data(rows=rows, seed=seed), {"loss": loss, "regularizer": regularizer}
    exact, rough = (
        svmkit.compose(solver=solver, constraints=constraints, **parts).fit(X, y, 1 + np.arange(rows) % 3).report_
        for solver in ("auto", "sgd")
    )
    assert (rough.status, rough.gap) == ("converged", None)
    assert rough.violation <= 1e-6
    assert exact.objective * (1 - 2e-4) <= rough.objective <= exact.objective * 1.02 + 1e-6


@pytest.mark.parametrize(
    ("variant", "kernel"),
    [*product(["svm", "svr", "nu_svm", "nu_svr", "one_class_svm"], ["linear", "rbf"]), ("twin_svm", "linear")],
)
def test_it_fits_every_convex_formulation(variant, kernel):
    X, y = data_for(variant)
    exact, rough = (svmkit.compose(variant, kernel=kernel, solver=s).fit(X, y).report_ for s in ("auto", "sgd"))
    assert rough.objective == pytest.approx(exact.objective, rel=0.02)


def test_a_kernel_fits_attributes_give_its_objective():
    X, y = make_data()
    model = svmkit.compose(kernel="rbf", solver="sgd").fit(X, y)
    f = model.decision_function(X)
    value = model.dual_coef_[0] @ (f - model.intercept_)[model.support_] / 2 + np.maximum(1 - (2 * y - 1) * f, 0).sum()
    assert value == pytest.approx(model.report_.objective, rel=1e-8)


def test_a_tighter_tolerance_comes_closer():
    X, y = make_data(rows=500)
    optimum = svmkit.compose().fit(X, y).report_.objective
    rough, fine = (svmkit.compose(solver="sgd", tol=tol).fit(X, y).report_.objective for tol in (1e-2, 1e-6))
    assert optimum <= fine < min(rough, optimum * (1 + 1e-4))


def test_it_is_seeded_and_counts_its_steps():
    X, y = make_data(rows=500)
    first, again, other = (svmkit.compose(solver="sgd", random_state=seed).fit(X, y).coef_ for seed in (1, 1, 2))
    assert_array_equal(first, again)
    assert (first != other).any()
    with pytest.warns(ConvergenceWarning):
        assert svmkit.compose(solver="sgd", max_iter=2).fit(X, y).report_.iterations == 2


def test_sparse_rows_stay_sparse(monkeypatch):
    random = np.random.default_rng(0)
    X = sparse.random_array((300, 1000), density=0.02, format="csr", rng=random)
    y = X @ random.normal(size=1000) > 0
    optimum = svmkit.compose().fit(X, y).report_.objective
    monkeypatch.setattr(
        sparse.csr_array, "toarray", lambda X: np.zeros(X.shape) if not X.shape[0] else pytest.fail("dense")
    )
    assert_allclose(svmkit.compose(solver="sgd").fit(X, y).report_.objective, optimum, rtol=0.02)


def test_a_round_frees_its_copy_of_the_rows_without_the_garbage_collector():
    gc.collect()
    gc.disable()
    try:
        svmkit.compose(loss="ramp", solver="cccp(inner=sgd)").fit(*make_data())
        assert not any(type(thing) is Walk for thing in gc.get_objects())
    finally:
        gc.enable()
