"""The certificate never overstates, and the iterative methods keep their guarantees."""

from dataclasses import dataclass

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.exceptions import ConvergenceWarning

import svmkit
from support import build, make_data, specs


@dataclass(frozen=True)
class Guess(svmkit.Solver):
    """Answers at random, and records what the core made of it."""

    name = "guess"
    seed: int
    seen: object

    def objections(self, outline):
        return []

    def solve(self, problem, start, monitor):
        random, size = np.random.default_rng(self.seed), problem.design.features.size
        normals = [random.normal(size=size) for _ in problem.sets]
        guess = svmkit.Solution(random.normal(size=len(problem.rows)), random.normal(size=size), None, normals)
        self.seen.append(monitor.certify(guess))


@settings(max_examples=60)
@given(
    st.sampled_from(specs("loss", svmkit.ConvexLoss)),
    st.sampled_from(specs("regularizer")),
    st.lists(st.sampled_from(["nonnegative", "box(-0.2, 0.3)", "norm_ball(0.5)", "fairness(0, 0.1)"]), max_size=2),
    st.integers(0, 1000),
)
def test_weak_duality_holds_for_any_multipliers(loss, regularizer, constraints, seed):
    X, y = make_data(rows=30)
    parts, seen = {"loss": loss, "regularizer": regularizer, "constraints": constraints}, []
    optimum = svmkit.compose(**parts).fit(X, y).report_.objective
    with pytest.warns(ConvergenceWarning):
        report = svmkit.compose(**parts, solver=Guess(seed, seen)).fit(X, y).report_
    assert report.status == "iteration_limit"
    assert not seen[0].proved or seen[0].lower_bound <= optimum * (1 + 1e-6)
    assert seen[0].violation > 0 or seen[0].objective >= optimum * (1 - 1e-4)


@pytest.mark.parametrize("variant", ["dual", "primal"])
@pytest.mark.parametrize("iterations", [10, 100, 1000, 4000])
def test_plain_pdprox_closes_the_averaged_gap_within_its_bound(variant, iterations):
    """From zero, the saddle gap of the averages is at most (‖w‖² + ‖a‖²)/(2γT), at the best replies w and a."""
    X, y = make_data(rows=40)
    A, seen = (2 * y - 1)[:, None] * X, []

    @dataclass(frozen=True)
    class Watched(type(build("solver", "pdprox"))):
        def solve(self, problem, start, monitor):
            certify = monitor.certify
            monitor.certify = lambda solution: seen.append(solution) or certify(solution)
            super().solve(problem, start, monitor)

    model = svmkit.compose(solver=Watched(variant, restarts=False), intercept="none", max_iter=iterations, tol=1e-14)
    with pytest.warns(ConvergenceWarning):
        model.fit(X, y)
    w, a = seen[-1].coef, seen[-1].multipliers
    gap = w @ w / 2 + np.maximum(0, 1 - A @ w).sum() - (a.sum() - np.sum((a @ A) ** 2) / 2)
    gamma = 1 / (np.sqrt(2) * np.linalg.norm(A, 2))
    assert model.report_.iterations == iterations
    assert 0 < gap <= (np.sum((a @ A) ** 2) + np.count_nonzero(A @ w < 1)) / (2 * gamma * iterations)


class ValueAndProx(svmkit.Regularizer):
    name = "value_and_prox"

    def value(self, w):
        return np.abs(w).sum()

    def prox(self, z, step):
        return z - np.clip(z, -step, step)


def test_a_fit_without_a_certificate_converges_and_claims_no_gap():
    X, y = make_data()
    report = svmkit.compose(regularizer=ValueAndProx()).fit(X, y).report_
    assert (report.status, report.gap, report.solver) == ("converged", None, "pdprox")
    assert report.objective == pytest.approx(svmkit.compose(regularizer="l1").fit(X, y).report_.objective, rel=1e-4)


@pytest.mark.parametrize("solver", ["smo", "newton", "osqp", "pdprox"])
def test_a_tight_tolerance_is_reached(solver):
    report = svmkit.compose(solver=solver, tol=1e-10).fit(*make_data()).report_
    assert report.status == "optimal"
    assert report.gap <= 1e-10


def test_the_intercept_is_the_midpoint_of_a_flat_interval():
    model = svmkit.compose("svr", epsilon=2).fit(np.zeros((3, 1)), [0, 0.5, 3])
    assert model.intercept_ == pytest.approx([1.5])


@pytest.mark.parametrize("loss", ["squared", "absolute"])
def test_kernel_columns_without_a_regularizer_are_certified_though_nearly_dependent(loss):
    random = np.random.default_rng(0)
    X = random.normal(size=(80, 2))
    y = np.sin(X[:, 0]) + 0.1 * random.normal(size=80)
    model = svmkit.compose("svr", loss=loss, regularizer="none", kernel="rbf(0.1)").fit(X, y)
    errors = y - model.predict(X)
    assert model.report_.status == "optimal"
    assert model.report_.objective == pytest.approx(svmkit.Loss.of(loss).value(errors).sum(), rel=1e-4)


@pytest.mark.parametrize(("variant", "loss"), [("svm", "logistic"), ("twin_svm", "logistic"), ("twin_svm", "hinge")])
def test_an_optimum_of_zero_is_certified_once_each_rows_loss_has_vanished(variant, loss):
    X = np.random.default_rng(0).normal(size=(20, 40))
    report = svmkit.compose(variant, loss=loss, regularizer="none").fit(X, np.arange(20) % 2).report_
    assert (report.status, report.objective) == ("optimal", pytest.approx(0, abs=1e-9))
