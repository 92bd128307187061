"""LIBLINEAR's `tol` and `max_iter`: a fit that ends within so many passes over the rows, and not in a warning."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

from svmkit.optim.monitor import Monitor
from svmkit.optim.problem import Problem, Solution
from svmkit.optim.solver import Auto, Outline, Solver
from svmkit.parts.base import Objection

# The relative duality gap for each unit of `tol`. It grows with the error at a kink, and elsewhere as its square.
_GAP_AT_KINKS, _GAP_IF_SMOOTH = 0.1, 0.01
_FINEST_GAP = 1e-13
# On hard problems, LIBLINEAR itself stops at about this many times that gap.
_WIDER = 50
# The shares of `max_iter` after which the wider gap will do, and after which dearer steps take over from sweeps.
_SETTLE, _SWITCH = 0.5, 0.85


def stopping_arguments(tol: float, max_iter: int, smooth: bool) -> dict[str, Any]:
    """What `compose` needs to meet these."""
    gap = max(tol * (_GAP_IF_SMOOTH if smooth else _GAP_AT_KINKS), _FINEST_GAP)
    return {"tol": gap, "max_iter": max(max_iter, 1), "solver": Persistent()}


@dataclass(frozen=True)
class Persistent(Solver):
    """The automatic choice of solver; and as the iterations run out, the one that it would choose for dense rows."""

    name = Auto.name

    first: Solver = Auto()  # noqa: RUF009 (parts are frozen)
    last: Solver = Auto()  # noqa: RUF009

    def objections(self, outline: Outline) -> Iterable[Objection]:
        # On inner products, an iteration would move two rows, and not be a pass.
        return [Objection(outline.kernel, "hides the features")] if outline.kernel else ()

    def resolve(self, outline: Outline) -> Solver:
        return Persistent(self.first.resolve(outline), self.last.resolve(replace(outline, sparse=False)))

    def solve(self, problem: Problem, start: Solution, monitor: Monitor) -> None:
        limit = monitor.remaining()
        for solver, factor, share in [(self.first, 1, _SETTLE), (self.first, _WIDER, _SWITCH), (self.last, _WIDER, 1)]:
            if (most := int(share * limit) - monitor.iterations) > 0:
                result = monitor.solve(problem, solver, start, factor * monitor.tol, most)
                monitor.advance(result.iterations)
                monitor.best, start = result.point, result.point.as_start()
                if result.point.solved:
                    return

    def __str__(self) -> str:
        return str(self.first)
