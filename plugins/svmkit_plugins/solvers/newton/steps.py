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
# A round ends once a step gains under this share of what new multipliers would, or after so many steps.
_INEXACTNESS, _LONGEST_ROUND = 0.03, 50
# In units of the residuals: the width below which the Hessian is too stiff to solve, and a gain that is only rounding.
_NARROWEST, _NO_GAIN = 1e-7, 1e-22
# Damping, as a share of one row's curvature; and the share of that for a scalar which has curvature of its own.
_DAMPING, _IF_CURVED = 1e-4, 1e-8
# The relative step of the finite difference for a prox's derivative, and its least size.
_DIFFERENCE, _TINY = 1e-7, 1e-100
# A line search ends at this share of the first slope; or at `_NEAR` of it, if the next correction is as small.
_LEVEL, _NEAR, _MOST_TRIALS = 1e-3, 0.1, 60
# From one trial to the next, a step grows and shrinks by at most these factors.
_MOST_GROWTH, _MOST_CUT = 100, 1e-3
# A column counts as at most this many times the size of a usual one.
_HUGE_COLUMN = 1e3


class Lagrangian:
    """The iterate (w, β) as one vector x, with the multipliers: the `point`'s for rows, R's `subgradient` for w.

    Inactive rows, and the scalars' costs, add the linear function `bias`·x + `level`. Inactive squares also
    add their curvature, which is `known`, around the point `origin`.
    """

    downhill: Array
    # If set, a rough Hessian is summed over at most so many rows.
    most_curved = 0
    origin: Array | None = None

    def __init__(self, problem: Problem, start: Solution, centred: bool = False) -> None:
        """If `centred`, the rows' multipliers start in the middle of their range."""
        self.size, self.ridge = problem.design.size, problem.ridge
        sums = (problem.bare if self.ridge else problem).total(passes.survey, start.multipliers, not self.ridge)
        needed = sums.warm and (start.coef is None or not self.ridge)
        self.subgradient = problem.total(Problem.pull, start.multipliers) if needed else np.zeros(self.size)
        w = start.coef if start.coef is not None else self.subgradient / problem.regularizer.strength
        beta = sums.targets / np.where(sums.offsets > 0, sums.offsets, 1) if start.scalars is None else start.scalars
        self.x = np.concatenate([w, beta])
        self.point, sizes = problem.update(passes.begin, w, beta, None if centred else start.multipliers)
        self.bias, self.level = np.append(np.zeros(self.size), problem.costs), problem.constant
        # Each variable's curvature if every row had a curvature of 1. A ridge needs it for the scalars alone.
        unit_curvature = np.append(sums.columns, sums.offsets)
        self.unit_curvature = np.where(unit_curvature > 0, unit_curvature, unit_curvature.max() or 1)
        own = 0.0 if sizes.targets or not problem.costs.any() else _own_score(problem) / sums.weight
        self.scale, self.width = _scale_and_width(sizes, sums, own)
        self.damping = _DAMPING * self.unit_curvature / problem.count
        self.rounding = _NO_GAIN * self.scale * sums.weight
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
            hessian = problem.total(lambda block: square_rows(block).hessian(block))
            self.known = hessian if narrow else None
            self.folded = FoldedSystem.of(problem, hessian, squares) if folding else None

    @property
    def can_drop_squares(self) -> bool:
        """Whether the rows with a square loss are needed no more, since their Hessian tells all about them."""
        return self.known is not None and self.folded is None

    def restricted(self, problem: Problem, point: passes.Iterate, downhill: Array, loss: float) -> Self:
        """The state on some rows. The others keep their `loss` and its gradient, −`downhill`, and any known Hessian."""
        part = copy(self)
        part.point, part.bias, part.level = point, self.bias - downhill, self.level + loss + float(downhill @ self.x)
        if self.can_drop_squares:
            part.problem, part.origin = problem, self.x if self.origin is None else self.origin
        else:
            part._take(problem)
        return part

    def _of_inactive_squares(self, dx: Array) -> Array:
        """How a move changes their gradient."""
        return 0 * dx if self.origin is None else self.known @ dx

    def minimise(self, monitor: Monitor, is_outdated: Callable[[], bool] = bool) -> int:
        """Take Newton steps until their error is small beside what new multipliers would gain. Count them."""
        self.downhill, steps = np.zeros(len(self.x)), 0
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
            enough = max(_INEXACTNESS * self._dual_gain(), self.rounding)
            if -descent / 2 <= enough or steps == _LONGEST_ROUND or is_outdated():
                break
        return steps

    def gap(self) -> float | None:
        """The relative duality gap, but for the scalars' equalities, where that comes cheaply."""
        if not (self.ridge and self.piecewise):
            return None
        w, slope = self.x[: self.size], self.gradient[: self.size]
        objective = self.ridge * (w @ w) / 2 + self.sums.loss + self.bias @ self.x + self.level
        objective += self.shift @ self.of_shift / 2
        return float((self.sums.gap + slope @ slope / (2 * self.ridge)) / (abs(objective) or 1))

    def solution(self, multipliers: Array) -> Solution:
        return Solution(multipliers, self.coef.copy(), self.x[self.size :].copy())

    def next_round(self, narrowing: float) -> float:
        """Take the new multipliers, and narrow the width. Return how far the residuals moved in the last round."""
        self.subgradient, self.width = self.trial_subgradient, max(self.width / narrowing, _NARROWEST * self.scale)
        self.point, moved = self.problem.bare.update(passes.accept, self.rows, self.point)
        return float(np.sqrt(moved / self.problem.count))

    def _regularizer(self, w: Array) -> tuple[Array, Array | float, Array]:
        """The smoothed regularizer's gradient and curvature at w, and the point that has that gradient."""
        if self.ridge:
            return self.ridge * w, self.ridge, w
        step = _COEFFICIENT_WIDTH * self.width / self.unit_curvature[: self.size]
        z = w + step * self.subgradient
        near, nudge = self.problem.prox(z, step), _DIFFERENCE * np.abs(z) + _TINY
        follows = np.clip((self.problem.prox(z + nudge, step) - near) / nudge, 0, 1)
        return (z - near) / step, (1 - follows) / step, near

    def _linearise(self, function: Callable[..., tuple[passes.Linearised, passes.RowSums]], *arguments: object) -> None:
        """Work out the multipliers that x implies, and the gradient."""
        # On partitions the Hessian comes along unasked, since a pass of its own would cost more than a wasted one.
        self.rows, self.sums = self.problem.update(function, *arguments, self.problem.partitioned)
        self.trial_subgradient, self.diagonal, self.coef = self._regularizer(self.x[: self.size])
        self.downhill = self.downhill + self.sums.downhill
        self.shift = 0 * self.x if self.origin is None else self.x - self.origin
        self.of_shift = self._of_inactive_squares(self.shift)
        self.gradient = self.bias + self.of_shift - self.downhill
        self.gradient[: self.size] += self.trial_subgradient

    def _direction(self) -> Array:
        if self.folded:
            rows, curvatures = passes.curved_rows(self.problem, self.rows, with_squares=False)
            if (dx := self.folded.solve(rows, curvatures, -self.gradient)) is not None:
                return dx
        if (hessian := self.sums.hessian) is None:
            curved = passes.curved(self.problem, self.rows, with_squares=self.known is None)
            if self.known is None and not is_narrow(self.problem, len(curved.rows)):
                return solve_wide(self.problem, curved, self._diagonal(curved.extra.any(axis=0)), -self.gradient)
            hessian = (curved.thinned(self.most_curved) if self.most_curved else curved).hessian(self.problem)
        diagonal = self._diagonal(hessian.diagonal()[self.size :] > 0)
        return solve_narrow(hessian + (0 if self.known is None else self.known), diagonal, -self.gradient)

    def _diagonal(self, curved_scalars: Array | np.bool_) -> Array:
        # Damping stands in for curvature where a variable has none.
        diagonal = self.damping / self.width
        diagonal[: self.size] = self.diagonal + (0 if self.ridge else diagonal[: self.size])
        if self.ridge:
            # Beside a column far from 0, a scalar has little curvature left, and damping would hold it back.
            diagonal[self.size :] *= np.where(curved_scalars, _IF_CURVED, 1)
        return diagonal

    def _step(self, dx: Array, descent: float) -> None:
        """Move to the minimum along dx."""
        w, dw = self.x[: self.size], dx[: self.size]
        du, at_full_step = self.problem.update(passes.aim, self.rows, dw, dx[self.size :])
        steady = float((self.bias + self.of_shift) @ dx + self.ridge * (w @ dw))
        stiff = float(self.ridge * (dw @ dw) + dx @ self._of_inactive_squares(dx))

        def derivatives(t: float) -> tuple[float, float]:
            slope, curvature = at_full_step if t == 1 else self.problem.bare.total(passes.along, self.rows, du, t)
            if self.ridge:
                return slope + steady + t * stiff, curvature + stiff
            gradient, diagonal, _ = self._regularizer(w + t * dw)
            return slope + steady + t * stiff + gradient @ dw, curvature + stiff + float((diagonal * dw) @ dw)

        t = _line_minimum(derivatives, descent)
        self.x = self.x + t * dx
        self._linearise(passes.move, self.rows, du, t)

    def _dual_gain(self) -> float:
        if self.ridge:
            return self.sums.gain
        step = _COEFFICIENT_WIDTH * self.width / self.unit_curvature[: self.size]
        return self.sums.gain + float(step @ (self.trial_subgradient - self.subgradient) ** 2) / 2


def _scale_and_width(sizes: passes.Sizes, sums: passes.Survey, own: float) -> tuple[float, float]:
    """The usual size of a residual, and the first width: wide enough to curve most rows, or narrow from a warm start.

    A start can have every row on a kink, as wide data does at its optimum, and then only the scores have a size.
    Without targets the scores can be 0 too, and what a row adds to its `own` score stands in. A large column makes that
    too high, so the scale, which limits the last widths, takes far less of it than the first width does.
    """
    of_scores, own_in_scale, own_in_width, warm, cold = 0.03, 1e-8, 1e-3, 0.1, 3
    seen = max(sizes.residuals, of_scores * sizes.scores) / sums.weight
    scale = float(max(seen, own_in_scale * own)) or 1.0
    return scale, max(scale, own_in_width * own) * (warm if sums.warm else cold)


def _own_score(problem: Problem) -> float:
    """What the rows can add to their own scores. A huge column gets a tiny coefficient, so it counts as a large one."""
    columns = problem.total(passes.own_scores)
    usual = np.quantile(columns[columns > 0], 0.25, method="lower") if columns.any() else 0
    return float(np.minimum(columns, _HUGE_COLUMN**2 * usual).sum())


def _line_minimum(derivatives: Callable[[float], tuple[float, float]], descent: float) -> float:
    """A near-root of a convex function's slope, which is `descent` < 0 at 0: Newton within a bracket."""
    low, high, low_slope, high_slope, t = 0.0, np.inf, descent, np.inf, 1.0
    for _ in range(_MOST_TRIALS):
        slope, curvature = derivatives(t)
        if abs(slope) <= -_LEVEL * descent:
            return t
        if slope < 0:
            low, low_slope = t, slope
        else:
            high, high_slope = t, slope
        tried, t = t, t - slope / curvature if curvature > 0 else np.inf
        # A small correction from near the root needs no further pass to confirm it.
        if abs(slope) <= -_NEAR * descent and abs(t - tried) <= _NEAR * tried and low < t < high:
            return t
        if high == np.inf:
            t = min(t, _MOST_GROWTH * low)
        elif not low < t < high:
            secant = low + (high - low) * low_slope / (low_slope - high_slope)
            t = min(max(secant, _MOST_CUT * high), high / 2) if low == 0 else (low * high) ** 0.5
    return low
