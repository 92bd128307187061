"""The method of multipliers, with Newton steps inside.

For multipliers a and a width s, the augmented Lagrangian replaces each loss by its Moreau envelope at
z = u + s·a/c. That is differentiable, with slope `loss.multiplier(z, s)`, and curved only at the few
rows within s of a kink. A round minimises it, takes those slopes as the new multipliers, and narrows s.
A regularizer with kinks or bounds is treated the same way, coefficient by coefficient.
"""

from collections.abc import Callable

import numpy as np

from svmkit import Array, FeatureDesign, Monitor, PiecewiseLoss, Problem, Solution
from svmkit_plugins.solvers.newton_rows import along_line, smoothed_slopes
from svmkit_plugins.solvers.newton_system import is_narrow, solve_system
from svmkit_plugins.solvers.variables import square_curvature

_NARROWING = 4
# Coefficients are smoothed over this many times the width that would match the rows' curvature.
_COEFFICIENT_WIDTH = 20


class _Lagrangian:
    """The iterate (w, β) as one vector x, with the multipliers: `slopes` for rows, `forces` for coefficients."""

    def __init__(self, problem: Problem, start: Solution) -> None:
        assert isinstance(problem.design, FeatureDesign)
        self.problem, self.design, self.size = problem, problem.design, problem.design.size
        c, warm = problem.weight, start.multipliers.any()
        self.slopes = start.multipliers / c
        pulled = problem.pull(start.multipliers) if warm else np.zeros(self.size)
        w = start.coef if start.coef is not None else pulled / problem.regularizer.strength
        squares = c @ problem.offsets**2
        centred = (c * problem.target) @ problem.offsets / np.where(squares > 0, squares, 1)
        self.x = np.concatenate([w, centred if start.scalars is None else start.scalars])
        self.forces = pulled
        self.u = problem.residuals(self.x[: self.size], self.x[self.size :])
        # Each variable's curvature if every row had a curvature of 1.
        stiffness = np.append(self.design.column_squares(problem.by_design_row(c)), squares)
        self.stiffness = np.where(stiffness > 0, stiffness, stiffness.max() or 1)
        self.scale = float(c @ np.abs(self.u) / c.sum()) or 1.0
        self.width = self.scale * (0.1 if warm else 3)
        # Squares have the same curvature at every step, so their share of the Hessian is worked out once.
        bends = problem.each(lambda loss, c: c * square_curvature(loss), c)
        self.steady, self.known = np.zeros(len(c), bool), None
        if bends.any() and is_narrow(self.design, int(np.count_nonzero(bends))):
            self.steady, rows = bends > 0, np.flatnonzero(bends)
            self.known = self.design.moment(*self._curvature(rows, bends[rows]))

    def _curvature(self, rows: Array, weights: Array) -> tuple[Array, Array, Array]:
        """Rows of the design, their weights in the Hessian, and their columns for the scalars."""
        sign = self.problem.sign[rows]
        return self.problem.rows[rows], weights * sign**2, self.problem.offsets[rows] / sign[:, None]

    def widths(self) -> list[float]:
        """A loss without kinks needs no smoothing."""
        smooth = (isinstance(L, PiecewiseLoss) and all(p.q for p in L.table.pieces) for L, _ in self.problem.terms)
        return [min(1e-8, self.width) if flag else self.width for flag in smooth]

    def regularizer(self, w: Array) -> tuple[Array, Array, Array]:
        """The smoothed regularizer's gradient and curvature at w, and the point that has that gradient."""
        if ridge := self.problem.ridge:
            return ridge * w, np.full(self.size, ridge), w
        step = _COEFFICIENT_WIDTH * self.width / self.stiffness[: self.size]
        z = w + step * self.forces
        near, nudge = self.problem.prox(z, step), 1e-7 * np.abs(z) + 1e-100
        follows = np.clip((self.problem.prox(z + nudge, step) - near) / nudge, 0, 1)
        return (z - near) / step, (1 - follows) / step, near

    def linearise(self) -> None:
        """Work out the multipliers that x implies, and the gradient."""
        problem, c = self.problem, self.problem.weight
        self.z, self.trial, self.bends = np.empty((3, len(c)))
        for (loss, rows), width in zip(problem.terms, self.widths(), strict=True):
            self.z[rows] = self.u[rows] + width * self.slopes[rows]
            self.trial[rows], self.bends[rows] = smoothed_slopes(loss, self.z[rows], width)
        self.trial_forces, self.diagonal, self.coef = self.regularizer(self.x[: self.size])
        a = c * self.trial
        self.gradient = np.append(self.trial_forces - problem.pull(a), problem.costs - a @ problem.offsets)

    def direction(self) -> Array:
        problem, curved = self.problem, np.flatnonzero((self.bends > 0) & ~self.steady)
        diagonal = np.append(self.diagonal, np.zeros(len(problem.costs)))
        # Damping stands in for curvature where a variable has none.
        damping = 1e-4 * self.stiffness / (len(problem.rows) * self.width)
        diagonal = np.where(diagonal > 0, diagonal, damping) if problem.ridge else diagonal + damping
        rows, weights, extra = self._curvature(curved, problem.weight[curved] * self.bends[curved])
        return solve_system(self.design, rows, extra, weights, diagonal, -self.gradient, known=self.known)

    def step(self, dx: Array) -> None:
        """Move to the minimum along dx."""
        problem, dw, dbeta = self.problem, dx[: self.size], dx[self.size :]
        du = -problem.apply(dw) - problem.offsets @ dbeta
        terms = list(zip(problem.terms, self.widths(), strict=True))

        def derivatives(t: float) -> Array:
            gradient, curvature, _ = self.regularizer(self.x[: self.size] + t * dw)
            total = np.array([gradient @ dw + problem.costs @ dbeta, curvature @ dw**2])
            for (loss, rows), width in terms:
                total += along_line(loss, self.z[rows], du[rows], problem.weight[rows], width, t)
            return total

        descent = float(self.gradient @ dx)
        t = _line_minimum(derivatives, descent)
        self.x += t * dx
        self.u += t * du

    def dual_step(self) -> float:
        """How much the multipliers would gain by moving to those that x implies."""
        c, step = self.problem.weight, _COEFFICIENT_WIDTH * self.width / self.stiffness[: self.size]
        gain = self.width * c @ (self.trial - self.slopes) ** 2
        return float(gain if self.problem.ridge else gain + step @ (self.trial_forces - self.forces) ** 2) / 2

    def solution(self) -> Solution:
        return Solution(self.problem.weight * self.trial, self.coef.copy(), self.x[self.size :].copy())

    def next_round(self, narrowing: float) -> None:
        self.slopes, self.forces = self.trial, self.trial_forces
        self.width = max(self.width / narrowing, 1e-7 * self.scale)


def _line_minimum(derivatives: Callable[[float], Array], descent: float) -> float:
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
        t = t - slope / curvature if curvature > 0 else np.inf
        if high == np.inf:
            t = min(t, 100 * low)
        elif not low < t < high:
            secant = low + (high - low) * low_slope / (low_slope - high_slope)
            t = np.clip(secant, low + 1e-3 * (high - low), (low + high) / 2) if low == 0 else np.sqrt(low * high)
    return low


def solve(problem: Problem, start: Solution, monitor: Monitor) -> None:
    state = _Lagrangian(problem, start)
    rounding = 1e-22 * state.scale * problem.weight.sum()
    steps = rounds_without_gain = 0
    state.linearise()
    for _ in monitor:
        dx = state.direction()
        if (decrease := -float(state.gradient @ dx) / 2) > 0:
            state.step(dx)
            state.linearise()
        steps += 1
        # A round ends when its own error is small beside what new multipliers would gain.
        if decrease > max(0.03 * state.dual_step(), rounding) and steps < 50:
            continue
        best, point = monitor.best, monitor.certify(state.solution())
        rounds_without_gain = 0 if best is None or point.gap < 0.9 * best.gap else rounds_without_gain + 1
        # A small problem is solved to rounding, if that comes easily, so that row order does not show.
        if (point.solved or (best and best.solved)) and (
            len(problem.rows) > 1000 or point.gap < 1e-11 or rounds_without_gain
        ):
            return
        if rounds_without_gain > 40:
            return
        state.next_round(30 if point.solved else _NARROWING if steps < 12 else 1.5)
        state.linearise()
        steps = 0
    monitor.certify(state.solution())
