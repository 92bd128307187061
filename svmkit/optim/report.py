"""How a fit ended."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from svmkit.optim.monitor import Result, summed

_SEMIDEFINITE = "The kernel matrix is positive semidefinite. Only a sample of its rows was tested."
_BEST_TO_WORST = ("optimal", "converged", "stationary", "iteration_limit", "time_limit")


@dataclass(frozen=True)
class Report:
    """A fitted model's `report_`. Over several problems, objectives and iterations are summed.

    `status` is the worst of: `optimal` (certified), `converged` (no certificate exists), `stationary` (not convex),
    `iteration_limit` and `time_limit`. `gap` is the largest relative duality gap. Without a certificate it is None, or
    it rests on the `assumption`. `violation` is the largest distance from a constraint, and `history` the objective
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
    assumption: str | None = None

    @classmethod
    def of(cls, result: Result) -> Self:
        """The report of one problem or batch, which has yet to be given its solver and time by `total`."""
        point, gap = result.point, float(result.point.gap) if result.point.proved or result.assumed else None
        return cls(
            result.status,
            point.objective,
            gap,
            point.violation,
            result.history,
            "",
            result.iterations,
            0.0,
            _SEMIDEFINITE if result.assumed else None,
        )

    @classmethod
    def total(cls, reports: Sequence[Self], solver: str, seconds: float) -> Self:
        gaps = [report.gap for report in reports if report.gap is not None]
        return cls(
            status=max((report.status for report in reports), key=_BEST_TO_WORST.index),
            objective=sum(report.objective for report in reports),
            gap=max(gaps) if len(gaps) == len(reports) else None,
            violation=max(report.violation for report in reports),
            history=summed([report.history for report in reports]),
            solver=solver,
            iterations=sum(report.iterations for report in reports),
            seconds=seconds,
            assumption=next((report.assumption for report in reports if report.assumption), None),
        )

    @property
    def finished(self) -> bool:
        """Whether the solver stopped of its own accord, and not at a limit."""
        return not self.status.endswith("_limit")
