"""The solvers for losses that are not convex. Both are majorise-minimise: see `descent`."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, Literal

from svmkit import (
    Auto,
    Batch,
    ConvexLoss,
    DifferenceLoss,
    InputError,
    Monitor,
    Objection,
    Outline,
    Problem,
    RescaledLoss,
    Solution,
    Solver,
    Weighting,
    objections_of,
)
from svmkit_plugins.solvers.descent import Descent
from svmkit_plugins.solvers.surrogates import base_of


@dataclass(frozen=True)
class _MajoriseMinimise(Solver):
    default_max_iter = 2_000
    on_partitions = True
    by_tangents: ClassVar[bool]

    inner: Solver = Auto()  # noqa: RUF009 (parts are frozen)
    start: Literal["convex"] | Sequence[Literal["convex"] | Weighting] | Weighting = "convex"

    def check(self) -> None:
        if not self.start:
            raise InputError(f"start of the solver {self.name} is empty. Give 'convex', a weighting, or a list.")

    def objections(self, outline: Outline) -> Iterator[Objection]:
        others = [loss for loss in outline.losses if not isinstance(loss, ConvexLoss | RescaledLoss | DifferenceLoss)]
        for loss in others:
            yield Objection(loss, "is not convex, a concave function of a convex loss, or a difference of two")
        if not others:
            yield from objections_of(self.inner, _convex(outline))

    def resolve(self, outline: Outline) -> Solver:
        return replace(self, inner=self.inner.resolve(_convex(outline)))

    def solve(self, problem: Problem, start: Solution, monitor: Monitor) -> None:
        starts = self.start if isinstance(self.start, tuple) else [self.start]
        for each in starts[:1] if problem.convex else starts:
            weighting = each if isinstance(each, Weighting) else None
            Descent(problem, start, monitor, self.inner, self.by_tangents).run(weighting)

    def solve_many(self, batch: Batch, start: Solution, monitor: Monitor) -> None:
        """One descent on the members' sum, so that each round is a batch. Of several starts, each keeps its best."""
        if self.takes_batches:
            self.solve(batch, start, monitor)
        else:
            monitor.solve_each(self, start)

    @property
    def takes_batches(self) -> bool:
        return self.inner.takes_batches and not (isinstance(self.start, tuple) and len(self.start) > 1)


class HalfQuadratic(_MajoriseMinimise):
    """Half-quadratic rounds for a rescaled loss: fit its convex base, reweight the rows, and repeat.

    Each round is a convex problem for the `inner` solver, started from the last. No round raises the objective, and
    they end when the weights settle. An iteration is one round. A loss that is only a difference gets cccp's tangent.

    `start` is the first fit: "convex" for the base loss, a weighting for that under its weights, or a list of these,
    of which the one that ends lowest is kept.
    """

    name = "hq"
    examples = ("hq(inner=osqp)", "hq(start=[convex, leverage])")
    by_tangents = False

    def priority(self, outline: Outline) -> float:
        return 3 if all(isinstance(loss, ConvexLoss | RescaledLoss) for loss in outline.losses) else 1


class ConcaveConvex(_MajoriseMinimise):
    """The concave-convex procedure for a difference of convex losses: replace the second by its tangent, and repeat.

    Each round is a convex problem for the `inner` solver, started from the last. No round raises the objective, and
    they end when the tangents settle. An iteration is one round. A loss that is only rescaled gets hq's weights.
    `start` is as for hq.

    Source: Yuille and Rangarajan, 2003.
    """

    name = "cccp"
    examples = ("cccp(inner=smo, start=leverage)",)
    by_tangents = True

    def priority(self, outline: Outline) -> float:
        return 4 if any(isinstance(loss, DifferenceLoss) for loss in outline.losses) else 2


def _convex(outline: Outline) -> Outline:
    within = (*outline.within, HalfQuadratic.name, ConcaveConvex.name)
    return replace(outline, losses=[base_of(loss) for loss in outline.losses], within=within)
