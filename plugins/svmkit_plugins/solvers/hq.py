"""Half-quadratic minimisation, which is majorise-minimise for rescaled losses."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from svmkit import (
    Array,
    Auto,
    Certificate,
    ConvexLoss,
    FeatureDesign,
    Loss,
    Monitor,
    Objection,
    Outline,
    Problem,
    RescaledLoss,
    Solution,
    Solver,
    objections_of,
)

# Lighter rows change the objective by less than rounding does, and would only spoil the conditioning.
_LIGHTEST = 1e-12


@dataclass(frozen=True)
class HalfQuadratic(Solver):
    """Half-quadratic rounds for a rescaled loss: fit its convex base, reweight the rows, and repeat.

    Each round is a convex problem for the `inner` solver, started from the last. No round raises the
    objective, and they end when the weights settle. An iteration is one round.
    """

    name = "hq"
    default_max_iter = 500
    examples = ("hq(inner=osqp)",)

    inner: Solver = Auto()  # noqa: RUF009 (parts are frozen)

    def objections(self, outline: Outline) -> Iterator[Objection]:
        others = [loss for loss in outline.losses if not isinstance(loss, ConvexLoss | RescaledLoss)]
        for loss in others:
            yield Objection(loss, "is neither convex nor a concave function of a convex loss")
        if not others:
            yield from objections_of(self.inner, _convex(outline))

    def priority(self, outline: Outline) -> float:
        return 1

    def resolve(self, outline: Outline) -> Solver:
        return replace(self, inner=self.inner.resolve(_convex(outline)))

    def solve(self, problem: Problem, start: Solution, monitor: Monitor) -> None:
        bases = [_base(loss) for loss, _ in problem.terms]
        settled = np.sqrt(monitor.tol) / 10
        factors, slopes = np.ones(len(problem.rows)), start.multipliers / problem.weight
        # Early rounds need little accuracy, as their weights are about to change.
        tol = monitor.tol if problem.convex else max(monitor.tol, min(100 * monitor.tol, 1e-2))
        for _ in monitor:
            weight = problem.weight * np.where(factors > _LIGHTEST * factors.max(), factors, 0)
            kept = weight > 0
            start = replace(start, multipliers=(weight * slopes)[kept])
            result = monitor.solve(problem.reweighted(bases, weight), self.inner, start, tol)
            point = result.point
            slopes[kept] = point.multipliers / weight[kept]
            start = _restart(problem, point)
            accepted = monitor.descend(replace(point, multipliers=weight * slopes))
            if result.status.endswith("_limit"):
                monitor.limit_reached = result.status
                return
            if problem.convex:
                return
            assert monitor.best is not None
            previous, factors = factors, problem.each(_factor, monitor.best.residuals)
            change = np.abs(factors - previous).max() / factors.max()
            if change <= settled and tol <= monitor.tol:
                return
            tol = max(monitor.tol, min(tol, change**2 / 10) if accepted else tol / 10)


def _base(loss: Loss) -> Loss:
    return loss.base() if isinstance(loss, RescaledLoss) else loss


def _factor(loss: Loss, u: Array) -> Array:
    """The weight under which the base loss is a surrogate that touches the loss at u."""
    return loss.outer_slope(loss.base().value(u)) if isinstance(loss, RescaledLoss) else np.ones(len(u))


def _convex(outline: Outline) -> Outline:
    return replace(
        outline, losses=[_base(loss) for loss in outline.losses], within=(*outline.within, HalfQuadratic.name)
    )


def _restart(problem: Problem, point: Certificate) -> Solution:
    coef = point.coef if isinstance(problem.design, FeatureDesign) else None
    return Solution(point.multipliers, coef, point.scalars, point.normals)
