"""l2_norm and norm_ball by way of l2.

At the optimum, v = Σ aᵢσᵢφᵢ equals ν·w for some ν, so w is also the optimum under the ridge ν‖w‖²/2. As ν rises, ‖v‖
rises and ‖w‖ falls. A secant search finds the least ν that meets the ball and at which ‖v‖ reaches R's slope. By
convexity, a mixture of two fits on either side of that is nearer to the optimum than either.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from svmkit import (
    Array,
    Auto,
    Ball,
    BallConstraint,
    BoundConstraint,
    Certificate,
    ConvexLoss,
    IncompatibleParts,
    Monitor,
    Objection,
    Outline,
    Problem,
    Solution,
    Solver,
    SquaredNorm,
    objections_of,
)
from svmkit_plugins.regularizers import L2, L2Norm
from svmkit_plugins.solvers.interior import Interior
from svmkit_plugins.solvers.pdprox import Pdprox

# A fit's share of tol, which falls by this factor again for every so many fits.
_INNER, _FITS_PER_TIGHTENING = 0.25, 6
# From one fit to the next, log ν moves by at most this; and within a bracket, it stays this share from either end.
_REACH, _INSIDE = np.log(30), 0.02
# With at least so many rows, or sparse columns, a few l2 fits take less time than the interior-point method.
_TALL, _WIDE = 30_000, 1000


class _Fit(NamedTuple):
    """The l2 optimum at ν = exp(place). `misfit` rises with ν, and is 0 at the optimum."""

    place: float
    misfit: float
    point: Certificate
    v: Array


@dataclass(frozen=True)
class RidgeSearch(Solver):
    """A search over the strength of l2, for the one whose optimum is also that under l2_norm or norm_ball.

    The fast path for those on very many rows, on wide sparse data, and on Dask. An iteration is one fit by the `inner`
    solver, started from the last.
    """

    name = "ridge_search"
    default_max_iter = 60
    on_partitions = True

    inner: Solver = Auto()  # noqa: RUF009 (parts are frozen)

    def objections(self, outline: Outline) -> Iterator[Objection]:
        R, balls = outline.regularizer, [each for each in outline.constraints if isinstance(each, BallConstraint)]
        if not (isinstance(R, L2Norm) or (isinstance(R, SquaredNorm) and balls)):
            yield Objection(R, "is neither l2_norm nor l2 within a ball")
        elif bounds := [each for each in outline.constraints if isinstance(each, BoundConstraint)]:
            yield Objection(bounds[0], "bounds single coefficients")
        elif not_convex := list(outline.require(loss=ConvexLoss)):
            yield from not_convex
        else:
            yield from objections_of(self.inner, self._under_l2(outline))

    def priority(self, outline: Outline) -> float:
        return 103 if outline.rows >= _TALL or (outline.sparse and outline.columns >= _WIDE) else 21

    def resolve(self, outline: Outline) -> Solver:
        return replace(self, inner=self.inner.resolve(self._under_l2(outline)))

    def solve(self, problem: Problem, start: Solution, monitor: Monitor) -> Solution | None:
        balls = [each for each in problem.sets if isinstance(each, Ball)]
        if any(ball.inputs < problem.design.size for ball in balls):
            # A penalized intercept is within R and outside the ball, so no single ridge stands for both.
            if problem.partitioned:
                raise IncompatibleParts("On partitions, norm_ball cannot have intercept=penalized. Use intercept=free.")
            return (Pdprox() if problem.design.features.sparse else Interior()).solve(problem, start, monitor)
        R, radius, fits = problem.regularizer, min((ball.radius for ball in balls), default=np.inf), list[_Fit]()
        length = 0.0 if start.coef is None or isinstance(R, SquaredNorm) else np.linalg.norm(start.coef)
        place = np.log(R.strength / (length or 1))
        for done, _ in enumerate(monitor):
            l2 = problem.bare.derive(_with_ridge, float(np.exp(place)))
            result = monitor.solve(l2, self.inner, start, monitor.tol * _INNER ** (1 + done // _FITS_PER_TIGHTENING))
            v, start = problem.total(Problem.pull, result.point.multipliers), result.point.as_start()
            fits.append(_Fit(place, _misfit(problem, radius, place, result.point.coef, v), result.point, v))
            below, above = ([fit for fit in fits if (fit.misfit > 0) == side][-1:] for side in (False, True))
            if any(monitor.certify(each).solved for each in _candidates(problem, radius, fits[-1], below, above)):
                return None
            place = _next_place(fits, below, above)
        return None

    def _under_l2(self, outline: Outline) -> Outline:
        others = [each for each in outline.constraints if not isinstance(each, BallConstraint)]
        return replace(outline, regularizer=L2(), constraints=others, within=(*outline.within, self.name))


def _with_ridge(block: Problem, ridge: float) -> Problem:
    return replace(block, regularizer=L2(strength=ridge), sets=())


def _misfit(problem: Problem, radius: float, place: float, w: Array, v: Array) -> float:
    R = problem.regularizer
    with np.errstate(divide="ignore"):
        of_R = (place if isinstance(R, SquaredNorm) else np.log(np.linalg.norm(v))) - np.log(R.strength)
        return float(np.clip(min(of_R, np.log(radius) - np.log(np.linalg.norm(w))), -_REACH, _REACH))


def _candidates(
    problem: Problem, radius: float, last: _Fit, below: list[_Fit], above: list[_Fit]
) -> Iterator[Solution]:
    """The mixture of the nearest fits on the two sides. With one side alone, the last fit; and if ν may be ∞, w = 0."""
    low, high = (below[0], above[0]) if below and above else (last, last)
    share = 0.0 if low is high else float(np.expm1(low.misfit) / (np.exp(low.misfit) - np.exp(high.misfit)))

    def mixed(first: Array, second: Array) -> Array:
        return first + share * (second - first)

    a = problem.bare.keep(lambda _, *pair: mixed(*pair), low.point.multipliers, high.point.multipliers)
    w, v, R = mixed(low.point.coef, high.point.coef), mixed(low.v, high.v), problem.regularizer
    slope = R.strength * (min(float(np.linalg.norm(w)), radius) if isinstance(R, SquaredNorm) else 1)
    # The smallest ball takes what exceeds R's slope.
    radii = [ball.radius for ball in problem.sets if isinstance(ball, Ball)]
    excess = v * (1 - slope / max(float(np.linalg.norm(v)), slope) if slope else 1)
    normals = [excess * (k == radii.index(radius)) for k in range(len(radii))]
    for coef in [0 * w, w] if not above and not isinstance(R, SquaredNorm) else [w]:
        yield Solution(a, coef, mixed(low.point.scalars, high.point.scalars), normals)


def _next_place(fits: list[_Fit], below: list[_Fit], above: list[_Fit]) -> float:
    """By the secant through the last two fits, or by halving the bracket where that would leave it."""
    last, before = fits[-1], fits[max(len(fits) - 2, 0)]
    move = last.place - before.place
    slope = (last.misfit - before.misfit) / move if move else 1.0
    step = -last.misfit / slope if slope > 0 else -np.sign(last.misfit) * 2 * abs(move)
    place = last.place + float(np.clip(step, -_REACH, _REACH))
    if not (below and above):
        return place
    low, high = sorted([below[0].place, above[0].place])
    inside = _INSIDE * (high - low)
    return float(np.clip(place, low + inside, high - inside)) if low < place < high else (low + high) / 2
