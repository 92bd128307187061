"""The search for t, and for the price λ of the bound ‖w‖ ≤ t.

Let F(w, t) be the objective. A trial fixes t and minimises F + λ‖w‖₁; or, in the 2-norm, F + (λ/t)·‖w‖²/2, which has
the same solutions and suits a kernel's solvers. Each trial starts from the last, and gives

- a point. A mixture of two, one on each side of the bound, meets it, and by convexity costs no more than they do;
- a cut: by weak duality, its multipliers put a floor under the optimum at every t.

The best mixture and the lowest point above all cuts make the certificate. Broyden's method chooses the next t and λ,
so that ‖w‖ = t and λ = ∂F/∂t. Where that stalls, Kelley's cutting-plane method does, which always converges.

A solver that takes the bound itself supplies the first trial, which is then the last.
"""

from dataclasses import replace
from itertools import pairwise
from math import inf
from typing import NamedTuple

import numpy as np

from svmkit.base.arrays import Array
from svmkit.base.errors import IncompatibleParts
from svmkit.linalg.design import KernelDesign
from svmkit.optim import dual
from svmkit.optim.certificate import Certificate, certify
from svmkit.optim.equalities import ROUNDING_OF_A_SUM
from svmkit.optim.monitor import Budget, Monitor, Result, solve
from svmkit.optim.norm_bound.priced import priced
from svmkit.optim.norm_bound.trial import Cut, NormBounded, cut
from svmkit.optim.problem import Problem, Solution
from svmkit.optim.scalars import best_scalars
from svmkit.optim.solver import Solver

_MOST_TRIALS = 100
# The shares of the tolerance that a trial's own gap may take, and that rounding or a price near 0 may.
_INNER, _NEGLIGIBLE = 0.3, 0.1
# From one trial to the next, t and λ change by at most these factors.
_REACH = np.log([4.0, 30.0])
# The cut in log λ that tilts a level cut upwards.
_UNDERBID = 0.1
# Broyden's method has stalled if two trials leave this share of the gap.
_STALLED = 0.5
# How the two conditions usually respond to log t and log λ.
_FIRST_JACOBIAN = ((-0.6, -0.4), (0.0, -1.0))
# An objective this share of that at w = 0 is 0 but for rounding, and no relative gap can show it.
_VANISHED = 1e-11
# The first keeps a logarithm finite, and the second a ratio of t and λ.
_TINY, _SMALLEST = 1e-300, 1e-30


class _Point(NamedTuple):
    """A solution at some t, with its objective there, and the `excess` of ‖w‖ over t."""

    solution: Certificate
    t: float
    objective: float
    excess: float


class _Lowest(NamedTuple):
    """The least of the greatest of some lines: where it is, its value, and the two lines that meet there."""

    at: float
    value: float
    falling: int
    rising: int


def solve_bounded(bounded: NormBounded, solver: Solver, budget: Budget, start: Solution | None = None) -> Result:
    """Solve by trials, which share the budget."""
    if bounded.problem.design.definite is False:
        raise IncompatibleParts(
            "The kernel matrix is not positive semidefinite, so there is no RKHS norm to bound. "
            "Wrap the kernel in nystroem, which drops its negative part."
        )
    search, status, monitor = _Search(bounded, budget.tol), "iteration_limit", Monitor(bounded.problem, solver, budget)
    found = solver.solve_bounded(bounded, monitor)
    iterations = monitor.iterations
    for _ in range(_MOST_TRIALS):
        left = None if budget.max_iter is None else budget.max_iter - iterations
        if found:
            result, found = search.adopt(*found), None
        else:
            result = search.trial(solver, replace(budget, tol=_INNER * budget.tol, max_iter=left), start)
        start, iterations = result.point.as_start(), iterations + result.iterations
        if search.gap() <= budget.tol and (point := search.certificate()).solved:
            return Result(point, "optimal" if point.proved else "converged", np.array([iterations]), [point.objective])
        if result.status == "time_limit" or (left is not None and result.iterations >= left):
            status = result.status if result.status == "time_limit" else status
            break
        search.advance()
    point = search.certificate()
    return Result(point, status, np.array([iterations]), [point.objective])


class _Search:
    """`place` is (log t, log λ)."""

    def __init__(self, bounded: NormBounded, tol: float) -> None:
        self.bounded, self.tol, problem = bounded, tol, bounded.problem
        self.points: list[_Point] = []
        self.cuts = [Cut(-inf if problem.costs.any() else dual.least_loss(problem), bounded.costs, 0.0)]
        self.gaps: list[float] = []
        self.place, self.jacobian, self.ridge = _first_place(bounded), np.array(_FIRST_JACOBIAN), 0.0
        self.last: tuple[Array, Array] | None = None
        self.untrained = abs(bounded.objective(np.zeros(problem.design.size), 0, problem.target, 0 * problem.costs))

    def trial(self, solver: Solver, budget: Budget, start: Solution | None) -> Result:
        problem, price = self._posed()
        if isinstance(problem.design, KernelDesign) and self.ridge:
            problem.design.product.rescale(self.ridge / problem.ridge)
        self.ridge, result = problem.ridge, solve(problem, solver, budget, start)
        self._learn(problem, result.point, [price])
        return result

    def adopt(self, solution: Solution, t: float, price: float) -> Result:
        """A solver's own answer as a trial. Its cut is level, so two that lean either way stand in for it."""
        self.place = np.log(np.maximum([t, price], _SMALLEST))
        problem, price = self._posed()
        point = certify(problem, solution, self.tol)
        self._learn(problem, point, [price * (1 + side * np.sqrt(self.tol) * _NEGLIGIBLE) for side in (-1, 1)])
        return Result(point, "optimal", np.zeros(1, int), [])

    def _posed(self) -> tuple[Problem, float]:
        """The problem at the present place, and the factor that it adds to R."""
        bounded, (t, price) = self.bounded, np.exp(self.place)
        price = price / t if bounded.order == 2 else price
        return replace(bounded.at(t), regularizer=priced(bounded.problem.regularizer, bounded.order, price)), price

    def _learn(self, problem: Problem, point: Certificate, prices: list[float]) -> None:
        bounded, t, norm = self.bounded, float(np.exp(self.place[0])), self.bounded.norm(point.coef)
        u = point.residuals - bounded.slopes @ np.minimum(t, bounded.caps)
        if not self.points:
            self.points += _at_zero(bounded, point)
        self.points += [
            _Point(point, s, bounded.objective(point.coef, s, u, point.scalars), norm - s) for s in (t, norm)
        ]
        slack = _NEGLIGIBLE * self.tol * abs(point.objective)
        self.cuts += [cut(bounded, problem, point, price, slack) for price in prices]
        # ∂F/∂t is a difference of two sums, whose ratio is better behaved.
        moving = t < bounded.caps
        terms = np.append(point.multipliers[:, None] * bounded.slopes[:, moving], bounded.costs[moving])
        rise, fall = terms[terms > 0].sum(), np.exp(self.place[1]) - terms[terms < 0].sum()
        self.misfit = np.clip(np.log([norm / t + _TINY, rise / fall + _TINY]), -_REACH[1], _REACH[1])
        self.upper, self.lower = self._best_mixture(), self._floor()
        self.gaps.append(-self.upper.value - self.lower.value)

    def gap(self) -> float:
        return self._relative(-self.upper.value)

    def advance(self) -> None:
        """Choose the next t and λ."""
        if self.last is not None and (step := self.place - self.last[0]).any():
            self.jacobian += np.outer(self.misfit - self.last[1] - self.jacobian @ step, step) / (step @ step)
        self.last, (J, misfit) = (self.place, self.misfit), (self.jacobian, self.misfit)
        least = np.log(_NEGLIGIBLE * self.tol * max(-self.upper.value, _VANISHED * self.untrained)) - self.place[0]
        low, high = np.maximum(-_REACH, [-inf, least - self.place[1]]), _REACH
        step = np.clip(np.linalg.lstsq(J, -misfit)[0], low, high)
        kelley = np.clip(np.log([self.lower.at + _TINY, self.upper.at + _TINY]) - self.place, low, high)
        if kelley[0] == high[0]:
            # No cut rises yet, and one does where the price is too low.
            kelley[1] = max(min(kelley[1], 0) - _UNDERBID, low[1])
        stalled = len(self.gaps) > 2 and not self.gaps[-1] < _STALLED * self.gaps[-3]
        self.place = self.place + np.where(self._ruled_out(*np.exp(self.place + step)) | stalled, kelley, step)

    def _ruled_out(self, t: float, price: float) -> Array:
        """Whether the cuts show that t is not optimal, and whether the points show it of λ."""
        s = np.minimum(t, self.bounded.caps)
        floor = max(cut.level + cut.rates @ s - cut.price * t for cut in self.cuts)
        ceiling = min(point.objective + price * point.excess for point in self.points)
        return np.array([floor > -self.upper.value, ceiling < self.lower.value])

    def certificate(self) -> Certificate:
        """The best mixture, with its objective worked out afresh."""
        bounded, problem = self.bounded, self.bounded.problem
        outside, inside = self.points[self.upper.falling], self.points[self.upper.rising]
        share = inside.excess / (inside.excess - outside.excess) if outside.excess > 0 else 0.0

        def mixed(name: str) -> Array:
            return share * getattr(outside.solution, name) + (1 - share) * getattr(inside.solution, name)

        w = mixed("coef")
        if isinstance(problem.design, KernelDesign) and problem.design.product.error() is not None:
            problem.design.product.restart()
        t = max(share * outside.t + (1 - share) * inside.t, bounded.norm(w))
        at_t, u = bounded.at(t), problem.target - problem.apply(w)
        shift = at_t.target - problem.target
        scalars = best_scalars(at_t, u + shift, mixed("scalars"))
        objective = bounded.objective(w, t, u := u - problem.offsets.dot(scalars), scalars)
        gap, ends = self._relative(objective), [inside.solution, outside.solution][: 1 + bool(share)]
        return replace(
            inside.solution,
            multipliers=mixed("multipliers"),
            coef=w,
            scalars=scalars,
            residuals=u + shift,
            objective=objective,
            lower_bound=self.lower.value,
            gap=gap,
            violation=max(end.violation for end in ends),
            proved=bool(problem.design.definite),
            solved=gap <= self.tol and all(end.solved or not end.violation for end in ends),
            explicit=None if inside.solution.explicit is None else w,
        )

    def _relative(self, objective: float) -> float:
        distance, size = objective - self.lower.value, min(abs(objective), abs(self.lower.value))
        return 0.0 if distance <= _VANISHED * self.untrained else distance / size if size else inf

    def _best_mixture(self) -> _Lowest:
        """By duality its objective is the most, over λ, of the least objective + λ·excess. The value is negated."""
        objectives, excesses = np.transpose([(point.objective, point.excess) for point in self.points])
        return _lowest(-objectives, -excesses, 0, inf)

    def _floor(self) -> _Lowest:
        """The lowest point above all cuts. They are straight between the caps."""
        caps, found = self.bounded.caps, []
        levels, rates, prices = map(np.array, zip(*((c.level, c.rates, c.price) for c in self.cuts), strict=True))
        for low, high in pairwise(sorted({0.0, *caps, inf})):
            capped = caps <= low
            slopes = rates @ ~capped - prices
            # A level cut would fall without end, if its slope were rounded down.
            slopes[np.abs(slopes) <= ROUNDING_OF_A_SUM * prices] = 0
            found.append(_lowest(levels + rates[:, capped] @ caps[capped], slopes, low, high))
        return min(found, key=lambda lowest: lowest.value)


def _lowest(levels: Array, slopes: Array, low: float, high: float) -> _Lowest:
    """Of the lines level + slope·x, for low ≤ x ≤ high."""
    known = levels > -inf
    falling, rising = np.flatnonzero(known & (slopes < 0)), np.flatnonzero(known & (slopes >= 0))
    if not len(rising):
        return _Lowest(high, float((levels + slopes * high)[falling].max(initial=-inf)), 0, 0)
    if len(falling):
        crossings = (levels[falling, None] - levels[rising]) / (slopes[rising] - slopes[falling, None])
        # The last falling line to meet a rising one.
        j = crossings[i := crossings.min(axis=1).argmax()].argmin()
        if crossings[i, j] > low:
            at = min(float(crossings[i, j]), high)
            return _Lowest(at, float((levels + slopes * at)[known].max()), falling[i], rising[j])
    best = rising[(levels + slopes * low)[rising].argmax()]
    return _Lowest(low, float(levels[best] + slopes[best] * low), best, best)


def _at_zero(bounded: NormBounded, like: Certificate) -> list[_Point]:
    """The point w = 0, t = 0, if the constraints allow it. A trial can only come near it."""
    problem, w = bounded.problem, np.zeros(len(like.coef))
    scalars = best_scalars(problem, problem.target, None)
    u = problem.target - problem.offsets.dot(scalars)
    inside = [(w, problem.bounds), (u, problem.domain)]
    if any(ends and (np.clip(x, *ends) != x).any() for x, ends in inside) or any(p(w).any() for p in problem.sets):
        return []
    zero = replace(like, multipliers=0 * like.multipliers, coef=w, scalars=scalars, violation=0.0)
    return [_Point(zero, 0.0, bounded.objective(w, 0, u, scalars), 0.0)]


def _first_place(bounded: NormBounded) -> Array:
    """A t that suits standardised columns and is past every cap; and a share of the most that t could cost."""
    usual_norm, usual_share, caps = 2 / bounded.order, 0.3, bounded.caps
    most = np.maximum(bounded.costs, 0) + bounded.problem.weight @ np.maximum(bounded.slopes, 0)
    return np.log([max([usual_norm, *2 * caps[caps < inf]]), usual_share * most[caps == inf].sum() + _TINY])
