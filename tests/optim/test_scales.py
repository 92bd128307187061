"""`optimal` is a proof, whatever the scales of the columns and the targets."""

import numpy as np
import pytest
from scipy.linalg import eigvalsh

import svmkit
from support import data_for, make_data
from svmkit.linalg.definiteness import is_semidefinite

NOISE = np.random.default_rng(1).uniform(-1, 1, 120)


@pytest.mark.parametrize("scale", [1e8, 1e9])
@pytest.mark.parametrize(
    ("variant", "parts"),
    [
        ("nu_svm", {}),
        ("nu_svm", {"regularizer": "elastic_net"}),
        ("nu_svm", {"intercept": "penalized"}),
        ("one_class_svm", {"kernel": "linear"}),
        ("nu_svr", {}),
        ("twin_svm", {}),
        ("gepsvm", {}),
        ("improved_gepsvm", {}),
    ],
    ids=str,
)
def test_a_huge_column_is_as_a_large_one(variant, parts, scale):
    """Either has a coefficient too small for the regularizer to notice."""
    X, y = data_for(variant, rows=120)
    large, huge = (svmkit.compose(variant, **parts).fit(np.c_[X, s * NOISE], y).report_ for s in (1e3, scale))
    assert huge.status == "optimal"
    assert huge.objective == pytest.approx(large.objective, rel=2e-4)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("solver", ["smo", "coordinate", "pdprox", "osqp"])
@pytest.mark.parametrize("precomputed", [False, True])
def test_a_solver_that_a_huge_column_defeats_claims_nothing(solver, precomputed):
    X, y = make_data(rows=120)
    optimum, X = svmkit.compose("nu_svm").fit(np.c_[X, 1e3 * NOISE], y).report_.objective, np.c_[X, 1e10 * NOISE]
    model = svmkit.compose("nu_svm", solver=solver, max_iter=2000, kernel="precomputed" if precomputed else "linear")
    report = model.fit(X @ X.T if precomputed else X, y).report_
    assert report.status != "optimal" or report.objective == pytest.approx(optimum, rel=2e-4)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("solver", ["newton", "pdprox", "osqp"])
def test_a_loss_that_is_small_beside_huge_targets_is_not_taken_for_zero(solver):
    X, _ = make_data(rows=120)
    model = svmkit.compose("ls_svr", regularizer="none", solver=solver, max_iter=2000)
    report = model.fit(X, 1e7 * X[:, 0] + NOISE).report_
    optimum = np.linalg.lstsq(np.c_[X, np.ones(120)], NOISE)[1][0] / 2
    assert report.status != "optimal" or report.objective == pytest.approx(optimum, rel=2e-4)
    assert report.status != "optimal" or report.gap > 0 or report.objective == pytest.approx(optimum, rel=1e-6)


@pytest.mark.parametrize("unit", [1e-12, 1e-7, 1e9])
@pytest.mark.parametrize("constraint", ["fairness(5, {})", "linear([0, 0, 0, 0, 0, 1], upper=0)"])
def test_a_constraint_holds_in_any_units_of_its_column(constraint, unit):
    X, y = make_data(rows=120)
    z, usual = 2 * y - 1 + 2 * NOISE, 1e3 if unit > 1 else 1e-3
    expected, found = (
        svmkit.compose(constraints=constraint.format(0.05 * s)).fit(np.c_[X, s * z], y).report_ for s in (usual, unit)
    )
    assert found.status == "optimal"
    assert found.objective == pytest.approx(expected.objective, rel=2e-4)


def test_columns_far_from_zero_do_not_hide_the_least_ratio():
    """Without a ridge the ratio does not depend on the origin."""
    X, y = make_data(rows=120)
    S, T = (B.T @ B for B in (np.c_[X, np.ones(120)][y == k] for k in (0, 1)))
    report = svmkit.compose("gepsvm", regularizer="none").fit(X + 1e8, y).report_
    assert report.status == "optimal"
    assert report.objective == pytest.approx(eigvalsh(S, T)[0] + eigvalsh(T, S)[0], rel=1e-6)


def test_a_huge_row_does_not_hide_that_a_kernel_is_indefinite():
    assert not is_semidefinite(np.array([[1e9, 0, 0], [0, 1, 2], [0, 2, 1]]))
    X = make_data()[0] * np.logspace(0, 5, 60)[:, None]
    assert is_semidefinite((X @ X.T).astype(np.float32).astype(float))
