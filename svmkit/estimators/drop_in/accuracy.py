"""LIBSVM's `tol`: a bound on how far the optimality (KKT) conditions are violated.

No one duality gap implies it. The gap is relative and a sum over the rows, whereas the violation is
absolute and that of the worst pair. So the violation is measured, and the gap narrowed until it holds.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from math import inf
from typing import Any

import numpy as np

from svmkit.base.arrays import Array
from svmkit.linalg.design import FeatureDesign
from svmkit.optim.batch import Batch
from svmkit.optim.certificate import Certificate
from svmkit.optim.monitor import Monitor
from svmkit.optim.problem import Problem, Solution
from svmkit.optim.solver import Auto, Outline, Solver
from svmkit.parts.base import Objection
from svmkit.parts.loss import Loss, PiecewiseLoss

_FINEST_GAP = 1e-13
_AT_BOUND = 1e-9


def stopping_arguments(tol: float, score_scale: float) -> dict[str, Any]:
    """What `compose` needs to meet LIBSVM's `tol`, where LIBSVM's scores are `score_scale` times its own."""
    # The first gap mostly suffices, and at the default it allows single precision. At equal violations either
    # solution can be the closer one, hence the half.
    return {"tol": min(max(tol / 100, _FINEST_GAP), 1e-3), "solver": WithinViolation(tol / 2 / score_scale)}


@dataclass(frozen=True)
class WithinViolation(Solver):
    """The automatic choice of solver, resumed until the violation is within `allowed`."""

    name = Auto.name

    allowed: float
    inner: Solver = Auto()  # noqa: RUF009 (parts are frozen)

    @property
    def default_max_iter(self) -> int:  # type: ignore[override]
        return self.inner.default_max_iter

    def objections(self, outline: Outline) -> Iterable[Objection]:
        return ()

    def resolve(self, outline: Outline) -> Solver:
        return replace(self, inner=self.inner.resolve(outline))

    def solve(self, problem: Problem, start: Solution, monitor: Monitor) -> None:
        gap, patience, certified = monitor.tol, 100 * problem.count // problem.members + 10_000, None
        while most := min(patience, monitor.remaining()):
            result = monitor.solve(problem, self.inner, start, gap, most)
            monitor.advance(result.spent)
            point, found = result.point, violation(problem, result.point)
            # A point that missed a narrower gap may still be within the first.
            solved = point.solved or (certified is not None and point.gap <= certified.gap)
            monitor.best, start = point, point.as_start()
            if found <= self.allowed:
                # Where the optimum is nearly 0, as under too low a nu, no relative gap is in reach. LIBSVM needs none.
                monitor.best = replace(point, solved=True, proved=point.proved and solved)
                return
            if point.solved and gap > _FINEST_GAP:
                # Near the optimum the gap falls at most as the square of the violation.
                gap, certified = max(gap * min((self.allowed / found) ** 2, 0.1), _FINEST_GAP), point
                monitor.best = replace(point, solved=False)
            elif point.solved or result.spent.max() < most:
                # The solver can do no better. Once a gap is certified, that is rounding and no failure.
                monitor.best = replace(point, solved=True) if solved else certified or point
                return
            else:
                patience *= 2

    def solve_many(self, batch: Batch, start: Solution, monitor: Monitor) -> None:
        self.solve(batch, start, monitor)

    @property
    def takes_batches(self) -> bool:
        return self.inner.takes_batches

    def __str__(self) -> str:
        return str(self.inner)


def violation(problem: Problem, point: Certificate) -> float:
    """The widest conflict between two rows, each of whose multipliers admits a range of their shared scalar."""
    residuals = [point.residuals]
    if isinstance(problem.design, FeatureDesign):
        # A primal solver's w is not quite the one that its multipliers imply, and both are reported.
        residuals.append(problem.residuals(problem.pull(point.multipliers) / problem.ridge, point.scalars))
    least, greatest = problem.each(_admitted_residuals, point.multipliers / problem.weight).T
    offset, worst = problem.offsets.sum(axis=1), 0.0
    owner = problem.owner if isinstance(problem, Batch) else np.zeros(problem.count, int)
    for u in residuals:
        ends = (u - least) / offset, (u - greatest) / offset
        low, high = np.minimum(*ends), np.maximum(*ends)
        for rows in problem.offsets.T != 0:
            highest, lowest = np.full((2, problem.members), -inf)
            np.maximum.at(highest, owner[rows], low[rows])
            np.maximum.at(lowest, owner[rows], -high[rows])
            worst = max(worst, (highest + lowest).max())
    return worst


def _admitted_residuals(loss: Loss, slopes: Array) -> Array:
    """For each slope of a piecewise linear loss, the least and the greatest residual that has it."""
    assert isinstance(loss, PiecewiseLoss)
    pieces = sorted(loss.table.pieces, key=lambda piece: piece.kink)
    kinks = np.array([-inf, *(piece.kink for piece in pieces), inf])
    between_kinks = np.cumsum([loss.slopes[0], *(piece.hi - piece.lo for piece in pieces)])
    # Multipliers under a large C are tiny beside their bound, so nearness to a bound is relative to that bound.
    near = _AT_BOUND * np.abs(between_kinks)
    first, last = (between_kinks + near).searchsorted(slopes), (between_kinks - near).searchsorted(slopes, "right")
    return np.column_stack([kinks[first], kinks[last]])
