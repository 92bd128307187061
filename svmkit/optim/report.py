"""How a fit ended."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from svmkit.optim.monitor import Result

_BEST_TO_WORST = ("optimal", "converged", "stationary", "iteration_limit", "time_limit")


@dataclass(frozen=True)
class Report:
    """A fitted model's `report_`. Over several problems, objectives and iterations are summed.

    `status` is the worst of: `optimal` (certified), `converged` (no certificate exists, and `gap` is
    None), `stationary` (not convex), `iteration_limit` and `time_limit`. `gap` is the largest relative
    duality gap, `violation` the largest distance from a constraint, and `history` the objective
    after each outer round.
    """

    status: str
    objective: float
    gap: float | None
    violation: float
    history: list[float]
    solver: str
    iterations: int
    seconds: float

    @classmethod
    def of(cls, results: Sequence[Result], solver: str, seconds: float) -> Self:
        points = [result.point for result in results]
        rounds = max(len(result.history) for result in results)
        return cls(
            status=max((result.status for result in results), key=_BEST_TO_WORST.index),
            objective=sum(point.objective for point in points),
            gap=float(max(point.gap for point in points)) if all(point.proved for point in points) else None,
            violation=max(point.violation for point in points),
            history=[sum(r.history[min(k, len(r.history) - 1)] for r in results) for k in range(rounds)],
            solver=solver,
            iterations=sum(result.iterations for result in results),
            seconds=seconds,
        )

    @property
    def finished(self) -> bool:
        """Whether the solver stopped of its own accord, and not at a limit."""
        return not self.status.endswith("_limit")
