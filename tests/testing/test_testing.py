"""The kit can fail: each planted fault is caught by the law that is about it, with a small counterexample."""

import json
from contextlib import nullcontext
from dataclasses import dataclass

import numpy as np
import pytest
from typer.testing import CliRunner

import svmkit
from svmkit import Piece
from svmkit.cli import app
from svmkit.parts.registry import registry
from svmkit.testing import BrokenLaw, Data, check, laws
from svmkit.testing.compositions import Composition
from svmkit.testing.fits import converges


class WrongProx(svmkit.ConvexLoss):
    name = "wrong_prox"

    def value(self, u):
        return np.maximum(u, 0)

    def prox(self, z, step):
        return z - np.clip(z, 0, 1)


@dataclass(frozen=True)
class WrongPieces(svmkit.PiecewiseLoss):
    name = "my_loss"
    extra: svmkit.NonNegative = 1.0

    def pieces(self):
        return [Piece(0, 1), Piece(0, self.extra, kink=1)]

    def value(self, u):
        return np.maximum(u, 0)


class WrongConjugate(type(svmkit.Loss.of("logistic"))):
    name = "wrong_conjugate"

    def conjugate(self, a):
        return super().conjugate(a) - a


class Overwrites(WrongProx):
    name = "overwrites"

    def value(self, u):
        return np.maximum(u, 0, out=u)


class ConvexOutside(svmkit.RescaledLoss):
    name = "convex_outside"

    def base(self):
        return svmkit.ConvexLoss.of("hinge")

    def outer(self, v):
        return v + v**2

    def outer_slope(self, v):
        return 1 + 2 * v


class WrongBase(type(svmkit.Loss.of("welsch"))):
    name = "wrong_base"

    def base(self):
        return WrongPieces()


class WrongTangent(type(svmkit.Loss.of("truncated_pinball"))):
    name = "wrong_tangent"

    def excess_slope(self, u):
        return 2 * super().excess_slope(u)


class HardThreshold(svmkit.Regularizer):
    name = "hard_threshold"

    def value(self, w):
        return np.abs(w).sum()

    def prox(self, z, step):
        return z * (np.abs(z) > step)


class WrongDualNorm(type(svmkit.Regularizer.of("l2_norm"))):
    name = "wrong_dual_norm"

    def dual_norm(self, v):
        return np.abs(v).max()


class Shrinks(svmkit.ProjectionConstraint):
    name = "shrinks"

    def project(self, w):
        return w / max(np.abs(w).sum(), 1)


class Indefinite(svmkit.Kernel):
    name = "indefinite"

    def __call__(self, X, Z):
        return np.tanh(svmkit.dense(X @ Z.T))


class ClaimsDefinite(Indefinite):
    name = "claims_definite"
    definite = True


class ByBatch(svmkit.Kernel):
    name = "by_batch"

    def __call__(self, X, Z):
        return svmkit.dense(X @ Z.T) / X.shape[0]


class IgnoresWeights(svmkit.Weighting):
    name = "ignores_weights"

    def membership(self, sample, gram, task):
        x = sample.column(0)
        return np.exp(-np.abs(x - x.mean()))


class Backwards(type(svmkit.Formulation.of("margin"))):
    name = "backwards"

    def decide(self, scores, norms):
        return -scores[:, 0]


class StopsEarly(svmkit.Solver):
    name = "stops_early"

    def objections(self, outline):
        return outline.require(loss=svmkit.ConvexLoss)

    def solve(self, problem, start, monitor):
        return svmkit.Solution(problem.weight / 2)


class SettlesEarly(StopsEarly):
    name = "settles_early"

    def solve(self, problem, start, monitor):
        monitor.settle(svmkit.Solution(start.multipliers, np.zeros(problem.design.features.size)))


class Overruns(type(svmkit.Solver.of("osqp"))):
    name = "overruns"

    def solve(self, problem, start, monitor):
        super().solve(problem, start, monitor)
        monitor.advance(5)


@pytest.fixture(autouse=True)
def _fresh_registry():
    yield
    registry.cache_clear()


@pytest.mark.parametrize(
    ("part", "statement", "evidence"),
    [
        (WrongProx, "prox is optimal", r"step = 2\nprox\(1.25, step\) = 0.25"),
        (WrongPieces, "pieces sum", "part = my_loss\nAt u = 1.25 the pieces sum to 1.5, but the value is 1.25"),
        (WrongConjugate, "conjugate is tight", "the maximum of"),
        (Overwrites, "element by element", "read-only\n  in value, .*test_testing.py"),
        (ConvexOutside, "dominates", "built at u = 0 is 0.25 at u = 0.25, below the loss's 0.3125"),
        (WrongBase, "in its base, the pieces", "At u = 1.25"),
        (WrongTangent, "dominates", "below the loss"),
        (HardThreshold, "prox is optimal", r"z = \[(0, )*[12](, 0)*\]"),
        (WrongDualNorm, "conjugate is an upper bound", r"conjugate\("),
        (Shrinks, "nearest point", "comes nearer"),
        (Indefinite, "semidefinite", r"X = \[\[[^]]*\], \[[^]]*\]\]\nK\(X, X\) has the eigenvalue -"),
        (ClaimsDefinite, "semidefinite", "eigenvalue -"),
        (ByBatch, "same values", "A block by itself"),
        (IgnoresWeights, "counts as k rows", "among repeated rows"),
        (Backwards, "easy task", "do not rise"),
        (StopsEarly, "fits converge", r"Data\(24, 0\).*\nstops_early stopped after 0 iterations"),
        (SettlesEarly, "agree with the reference", "settles_early ended as converged .* but osqp reached"),
        (Overruns, "max_iter", "7 iterations of 2"),
    ],
    ids=lambda value: getattr(value, "name", ""),
)
def test_a_fault_is_caught(part, statement, evidence):
    (law,) = (law for law in laws(part) if statement in law.statement)
    with pytest.raises(BrokenLaw, match=evidence):
        law()


def test_a_class_that_was_never_added_is_checked_and_stays_out_of_the_registry():
    class Admitted(Indefinite):
        name = "admitted"
        definite = False

    check(Admitted, quick=True)
    assert "admitted" not in registry().parts("kernel")
    with pytest.raises(AssertionError, match="semidefinite"):
        check(Indefinite(), quick=True)


def test_a_part_that_fits_nowhere_does_not_pass():
    class Unwilling(StopsEarly):
        def objections(self, outline):
            yield svmkit.Objection(outline.regularizer, "is not to its taste")

    with pytest.raises(BrokenLaw, match=r"Every case was refused.*not to its taste"):
        check(Unwilling, quick=True)


def test_the_command_prints_the_laws_the_solvers_and_the_counterexample():
    good = CliRunner().invoke(app, ["check-plugin", "logistic", "--quick", "--json"])
    (told,) = json.loads(good.stdout)
    assert good.exit_code == 0
    assert all(law["holds"] and law["cases"] for law in told["laws"])
    assert {s["name"]: s["accepts"] for s in told["solvers"]}.items() >= {"newton": True, "smo": False}.items()

    registry().add(WrongPieces)
    bad = CliRunner().invoke(app, ["check-plugin", "my_loss", "--quick"])
    assert bad.exit_code == 1
    assert all(text in bad.stdout for text in ("BROKEN", "holds", "smo", "Smallest counterexample", "At u = 1.25"))
    assert CliRunner().invoke(app, ["check-plugin", "no_such_part"]).exit_code == 2


@pytest.mark.parametrize(("rough", "steps", "holds"), [(True, 400, True), (True, 1, False), (False, 400, False)])
def test_only_a_rough_solver_that_is_near_the_optimum_may_stop_at_a_limit(rough, steps, holds):
    sgd = svmkit.registry().find("solver", "sgd")
    solver = type("Hasty", (sgd,), {"name": "hasty", "rough": rough, "default_max_iter": steps})()
    with nullcontext() if holds else pytest.raises(BrokenLaw, match="without converging"):
        converges(solver, Composition("svm", {"solver": solver}), Data(24, 0))
