"""The method of multipliers, with Newton steps inside.

For multipliers a and a width s, the augmented Lagrangian replaces each loss by its Moreau envelope at
z = u + s·a/c. That is differentiable, with slope `loss.multiplier(z, s)`, and curved only at the few
rows within s of a kink. A round minimises it, takes those slopes as the new multipliers, and narrows s.
A regularizer with kinks or bounds is treated the same way, coefficient by coefficient.
"""

from collections.abc import Callable
from copy import copy
from typing import Self

import numpy as np

from svmkit import Array, Monitor, OutOfTime, PiecewiseLoss, Problem, Solution
from svmkit_plugins.solvers.newton import passes
from svmkit_plugins.solvers.newton.folded import FoldedSystem
from svmkit_plugins.solvers.squares import square_curvature
from svmkit_plugins.solvers.system import is_narrow, solve_narrow, solve_wide, square_rows

# Coefficients are smoothed over this many times the width that would match the rows' curvature.
_COEFFICIENT_WIDTH = 20
_LONGEST_ROUND = 50
_HUGE_COLUMN = 1e3
# One large column makes a row's own share overstate the scores, so the last widths must be free to fall far below it.
_OWN_WIDTH, _OWN_SCALE = 1e-3, 1e-8


class Lagrangian:
    """The iterate (w, β) as one vector x, with the multipliers: the `point`'s for rows, `forces` for coefficients.

    Rows that were set aside, and the scalars' costs, add the linear function `bias`·x + `level`.
    """

    pulled: Array

    def __init__(self, problem: Problem, start: Solution, centred: bool = False) -> None:
        """If `centred`, the rows' multipliers start in the middle of their range."""
        self.size, self.ridge = problem.design.size, problem.ridge
        sums = (problem.bare if self.ridge else problem).total(passes.survey, start.multipliers, not self.ridge)
        needed = sums.warm and (start.coef is None or not self.ridge)
        self.forces = problem.total(Problem.pull, start.multipliers) if needed else np.zeros(self.size)
        w = start.coef if start.coef is not None else self.forces / problem.regularizer.strength
        beta = sums.targets / np.where(sums.offsets > 0, sums.offsets, 1) if start.scalars is None else start.scalars
        self.x = np.concatenate([w, beta])
        self.point, sizes = problem.update(passes.begin, w, beta, None if centred else start.multipliers)
        self.bias, self.level = np.append(np.zeros(self.size), problem.costs), problem.constant
        # Each variable's curvature if every row had a curvature of 1. A ridge needs it for the scalars alone.
        stiffness = np.append(sums.columns, sums.offsets)
        self.stiffness = np.where(stiffness > 0, stiffness, stiffness.max() or 1)
        # A start can have every row on a kink, as wide data does at its optimum, and then only the scores have a size.
        seen = max(sizes.residuals, 0.03 * sizes.scores) / sums.weight
        # Without targets the scores can be 0 too, or mere rounding. What a row adds to its own score then stands in.
        own = 0.0 if sizes.targets or not problem.costs.any() else _own_score(problem) / sums.weight
        self.scale = float(max(seen, _OWN_SCALE * own)) or 1.0
        self.width = max(self.scale, _OWN_WIDTH * own) * (0.1 if sums.warm else 3)
        self.damping = 1e-4 * self.stiffness / problem.count
        self.rounding = 1e-22 * self.scale * sums.weight
        self.piecewise = all(isinstance(loss, PiecewiseLoss) for loss, _ in problem.terms)
        self._take(problem)

    def _take(self, problem: Problem) -> None:
        self.problem, self.known, self.folded = problem, None, None
        # Squares have the same curvature at every step, so their share of the Hessian is worked out once.
        if not (spans := [span for loss, span in problem.terms if square_curvature(loss)]):
            return
        squares = sum(span.stop - span.start for span in spans)
        folding, narrow = FoldedSystem.pays(problem, squares), is_narrow(problem, squares)
        if folding or narrow:
            moment = problem.total(lambda block: square_rows(block).moment(block))
            self.known = moment if narrow else None
            self.folded = FoldedSystem.of(problem, moment, squares) if folding else None

    def restricted(self, problem: Problem, point: passes.Point, pull: Array, loss: float) -> Self:
        """The state on some rows. The others have no curvature, and keep their `pull` and their present `loss`."""
        part = copy(self)
        part.point, part.bias, part.level = point, self.bias - pull, self.level + loss + float(pull @ self.x)
        part._take(problem)
        return part

    def minimise(self, monitor: Monitor, astray: Callable[[], bool] = bool) -> int:
        """Take Newton steps until their error is small beside what new multipliers would gain. Count them."""
        self.pulled, steps = np.zeros(len(self.x)), 0
        self._linearise(passes.linearise, self.point, self.width)
        for _ in monitor:
            try:
                dx, steps = self._direction(), steps + 1
            except OutOfTime:
                if monitor.iterations == 1:
                    raise
                # The monitor ends the loop, and the steps so far are kept.
                continue
            if (descent := float(self.gradient @ dx)) < 0:
                self._step(dx, descent)
            if -descent / 2 <= max(0.03 * self._dual_gain(), self.rounding) or steps == _LONGEST_ROUND or astray():
                break
        return steps

    def gap(self) -> float | None:
        """The relative duality gap, but for the scalars' equalities, where that comes cheaply."""
        if not (self.ridge and self.piecewise):
            return None
        w, slope = self.x[: self.size], self.gradient[: self.size]
        objective = self.ridge * (w @ w) / 2 + self.sums.loss + self.bias @ self.x + self.level
        return float((self.sums.gap + slope @ slope / (2 * self.ridge)) / (abs(objective) or 1))

    def solution(self, multipliers: Array) -> Solution:
        return Solution(multipliers, self.coef.copy(), self.x[self.size :].copy())

    def next_round(self, narrowing: float) -> float:
        """Take the new multipliers, and narrow the width. Return how far the residuals moved in the last round."""
        self.forces, self.width = self.trial_forces, max(self.width / narrowing, 1e-7 * self.scale)
        self.point, moved = self.problem.bare.update(passes.accept, self.rows, self.point)
        return float(np.sqrt(moved / self.problem.count))

    def _regularizer(self, w: Array) -> tuple[Array, Array | float, Array]:
        """The smoothed regularizer's gradient and curvature at w, and the point that has that gradient."""
        if self.ridge:
            return self.ridge * w, self.ridge, w
        step = _COEFFICIENT_WIDTH * self.width / self.stiffness[: self.size]
        z = w + step * self.forces
        near, nudge = self.problem.prox(z, step), 1e-7 * np.abs(z) + 1e-100
        follows = np.clip((self.problem.prox(z + nudge, step) - near) / nudge, 0, 1)
        return (z - near) / step, (1 - follows) / step, near

    def _linearise(self, function: Callable[..., tuple[passes.Linearised, passes.Sums]], *arguments: object) -> None:
        """Work out the multipliers that x implies, and the gradient."""
        # On partitions the moment comes along unasked, since a pass of its own would cost more than a wasted one.
        self.rows, self.sums = self.problem.update(function, *arguments, self.problem.partitioned)
        self.trial_forces, self.diagonal, self.coef = self._regularizer(self.x[: self.size])
        self.pulled = self.pulled + self.sums.pull
        self.gradient = self.bias - self.pulled
        self.gradient[: self.size] += self.trial_forces

    def _direction(self) -> Array:
        if self.folded:
            rows, bends = passes.curved_rows(self.problem, self.rows, with_squares=False)
            if (dx := self.folded.solve(rows, bends, -self.gradient)) is not None:
                return dx
        if (moment := self.sums.moment) is None:
            curvature = passes.curvature(self.problem, self.rows, with_squares=self.known is None)
            if self.known is None and not is_narrow(self.problem, len(curvature.rows)):
                return solve_wide(self.problem, curvature, self._diagonal(curvature.extra.any(axis=0)), -self.gradient)
            moment = curvature.moment(self.problem)
        diagonal = self._diagonal(moment.diagonal()[self.size :] > 0)
        return solve_narrow(moment + (0 if self.known is None else self.known), diagonal, -self.gradient)

    def _diagonal(self, curved_scalars: Array | np.bool_) -> Array:
        # Damping stands in for curvature where a variable has none.
        diagonal = self.damping / self.width
        diagonal[: self.size] = self.diagonal + (0 if self.ridge else diagonal[: self.size])
        if self.ridge:
            # Beside a column far from 0, a scalar has little curvature left, and damping would hold it back.
            diagonal[self.size :] *= np.where(curved_scalars, 1e-8, 1)
        return diagonal

    def _step(self, dx: Array, descent: float) -> None:
        """Move to the minimum along dx."""
        w, dw = self.x[: self.size], dx[: self.size]
        du, at_full_step = self.problem.update(passes.aim, self.rows, dw, dx[self.size :])
        steady, stiff = float(self.bias @ dx + self.ridge * (w @ dw)), self.ridge * float(dw @ dw)

        def derivatives(t: float) -> tuple[float, float]:
            slope, curvature = at_full_step if t == 1 else self.problem.bare.total(passes.along, self.rows, du, t)
            if self.ridge:
                return slope + steady + t * stiff, curvature + stiff
            gradient, diagonal, _ = self._regularizer(w + t * dw)
            return slope + steady + gradient @ dw, curvature + float((diagonal * dw) @ dw)

        t = _line_minimum(derivatives, descent)
        self.x = self.x + t * dx
        self._linearise(passes.move, self.rows, du, t)

    def _dual_gain(self) -> float:
        if self.ridge:
            return self.sums.gain
        step = _COEFFICIENT_WIDTH * self.width / self.stiffness[: self.size]
        return self.sums.gain + float(step @ (self.trial_forces - self.forces) ** 2) / 2


def _own_score(problem: Problem) -> float:
    """What the rows can add to their own scores. A huge column gets a tiny coefficient, so it counts as a large one."""
    columns = problem.total(passes.own_scores)
    usual = np.quantile(columns[columns > 0], 0.25, method="lower") if columns.any() else 0
    return float(np.minimum(columns, _HUGE_COLUMN**2 * usual).sum())


def _line_minimum(derivatives: Callable[[float], tuple[float, float]], descent: float) -> float:
    """A near-root of a convex function's slope, which is `descent` < 0 at 0: Newton within a bracket."""
    low, high, low_slope, high_slope, t = 0.0, np.inf, descent, np.inf, 1.0
    for _ in range(60):
        slope, curvature = derivatives(t)
        if abs(slope) <= -1e-3 * descent:
            return t
        if slope < 0:
            low, low_slope = t, slope
        else:
            high, high_slope = t, slope
        tried, t = t, t - slope / curvature if curvature > 0 else np.inf
        # A small correction from near the root needs no further pass to confirm it.
        if abs(slope) <= -0.1 * descent and abs(t - tried) <= 0.1 * tried and low < t < high:
            return t
        if high == np.inf:
            t = min(t, 100 * low)
        elif not low < t < high:
            secant = low + (high - low) * low_slope / (low_slope - high_slope)
            t = min(max(secant, 1e-3 * high), high / 2) if low == 0 else (low * high) ** 0.5
    return low
