"""The saddle problem that PDProx solves:

    min over x, max over y of   R(w) + costs·β + a·t − y·(A·x) − Σ c·L*(a/c) − Σ support(−z).

x = (w, β) is the primal player. y = (a, z) is the dual one: a multiplier for each row, and a vector
for each constraint set, since the prox of a sum is not the composition of its parts' proxes.
"""

from copy import copy
from dataclasses import replace
from typing import Self

import numpy as np

from svmkit import Array, FeatureDesign, Problem, Solution, check_time
from svmkit_plugins.solvers.pdprox.restarts import rebalanced

Point = tuple[Array, Array]
_MOST_ROTATED, _WORST_CONDITION = 2000, 1e4
_MOST_POWER_STEPS = 200


class Game:
    """The saddle problem's slopes and proximal steps. Each variable's step is γ times its own scale."""

    def __init__(self, problem: Problem, scaled: bool) -> None:
        assert isinstance(problem.design, FeatureDesign)
        self._axes, self._original, design = None, problem, problem.design
        if scaled and design.size <= _MOST_ROTATED and isinstance(design.matrix, np.ndarray):
            # Along the design's own axes, scaling the steps undoes all correlation between the columns.
            values, axes = np.linalg.eigh(design.moment(problem.rows, problem.weight, problem.offsets[:, :0]))
            if problem.ridge or values[-1] > _WORST_CONDITION * values[0]:
                self._axes, design = axes, FeatureDesign(design.matrix @ axes)
        # A ridge is the same along any axes. Another R has to join the constraint sets, on the dual side.
        self._dual_R = self._axes is not None and not problem.ridge
        self.problem = problem = replace(problem, design=design)
        self.size, self.rows, self.sets = design.size, len(problem.rows), len(problem.sets) + self._dual_R
        self.x_scale = np.ones(self.size + len(problem.costs))
        self.y_scale = np.ones(self.rows + self.sets * self.size)
        self.balance, self._costs = 1.0, np.append(np.zeros(self.size), problem.costs)
        if scaled:
            self._scale(design)
        self._set_steps(self._longest_step())

    def _scale(self, design: FeatureDesign) -> None:
        """Even out the rows and columns of A. Only a separable R allows each coefficient its own step."""
        problem = self.problem
        soft = np.ones(self.rows) if problem.domain is None else ~np.isfinite(problem.domain).any(axis=0)
        lengths = design.row_squares[problem.rows] + (problem.offsets**2).sum(axis=1)
        typical = np.median(lengths[lengths > 0]) if lengths.any() else 1.0
        rows = problem.weight / np.maximum(lengths / typical, 1)
        columns = design.column_squares(problem.by_design_row(rows * soft))
        if not problem.separable and self._axes is None:
            columns = np.full(self.size, columns.mean())
        columns += 0 if self._axes is None else problem.regularizer.strength
        columns = np.where(columns > 0, columns, columns.max() or 1)
        offsets = (rows * soft) @ problem.offsets**2
        self.x_scale = 1 / np.append(columns, np.where(offsets > 0, offsets, 1))
        for i in np.flatnonzero(soft == 0):
            row = np.append(design.combine(np.eye(1, design.rows, problem.rows[i])[0]), problem.offsets[i])
            rows[i] = 1 / ((row**2 @ self.x_scale) or 1) / np.sqrt(np.count_nonzero(soft == 0))
        self.y_scale = np.append(rows, np.full(self.sets * self.size, columns.min()))

    def _longest_step(self) -> float:
        """γ = 1/(√2·‖A‖₂) in the scaled variables. Power iteration approaches the norm from below."""
        root = np.sqrt(self.x_scale)
        x, norm = np.random.default_rng(0).normal(size=len(root)), 0.0
        for _ in range(_MOST_POWER_STEPS):
            check_time(_MOST_POWER_STEPS * self.rows * self.size)
            x = root * self._transpose(self.y_scale * self._couple(root * x / np.linalg.norm(x)))
            previous, norm = norm, float(np.sqrt(np.linalg.norm(x)))
            if norm - previous <= 1e-4 * norm:
                break
        return 1 / (np.sqrt(2) * (1.01 * norm or 1.0))

    def _rotated(self, w: Array) -> Array:
        return w if self._axes is None else w @ self._axes

    def _unrotated(self, w: Array) -> Array:
        return w if self._axes is None else self._axes @ w

    def _couple(self, x: Array) -> Array:
        w = x[: self.size]
        rows = self.problem.apply(w) + self.problem.offsets.dot(x[self.size :])
        return np.concatenate([rows, *[self._unrotated(w)] * self.sets]) if self.sets else rows

    def _transpose(self, y: Array) -> Array:
        a = y[: self.rows]
        combined = self.problem.pull(a)
        if self.sets:
            combined = combined + self._rotated(y[self.rows :].reshape(self.sets, -1).sum(axis=0))
        return np.concatenate([combined, a @ self.problem.offsets])

    def _set_steps(self, gamma: float) -> None:
        self.gamma = gamma
        self.x_step, self.y_step = (
            self.gamma / self.balance * self.x_scale,
            self.gamma * self.balance * self.y_scale,
        )
        self._w_step = self.x_step[: self.size] if self.problem.separable else self.x_step[0]
        self._width = self.problem.weight / self.y_step[: self.rows]

    def rebalance(self, dx: Array, dy: Array, trust: float) -> None:
        """Give the longer steps to the player that had farther to go."""
        primal, dual = np.sqrt(dx**2 @ (1 / self.x_scale)), np.sqrt(dy**2 @ (1 / self.y_scale))
        self.balance = rebalanced(self.balance, primal, dual, trust)
        self._set_steps(self.gamma)

    def active_set(self, earlier_x: Array, x: Array, y: Array) -> Array:
        """The entries of y that would move if the residuals drifted again as they have since `earlier_x`."""
        problem, n = self.problem, self.rows
        u, slopes = self.dual_slope(x)[:n], y[:n] / problem.weight
        drift = np.abs(u - self.dual_slope(earlier_x)[:n])
        reach = drift + np.median(drift)
        # The prox's argument has to leave the slope where it is on both sides.
        moves = [np.abs(self._slopes(u + self._width * slopes + side * reach) - slopes) > 1e-12 for side in (1, -1)]
        return np.append(moves[0] | moves[1], np.ones(len(y) - n, bool))

    def restricted(self, active: Array, y: Array) -> Self:
        """The game in which only some entries of y move. With fewer rows, its steps are cheaper and longer."""
        if active.all():
            return self
        problem = self.problem.reweighted(self.problem.weight * active[: self.rows])
        assert isinstance(problem.design, FeatureDesign)
        game = copy(self)
        game.rows, game.y_scale, game._costs = (
            len(problem.rows),
            self.y_scale[active],
            self.primal_slope(y * ~active),
        )
        game.problem = replace(
            problem, design=FeatureDesign(problem.design.matrix[problem.rows]), rows=np.arange(game.rows)
        )
        game._set_steps(min(game._longest_step(), 100 * self.gamma))
        return game

    def _slopes(self, z: Array) -> Array:
        return self.problem.each(lambda loss, z, width: loss.multiplier(z, width), z, self._width)

    def dual_slope(self, x: Array) -> Array:
        slope = -self._couple(x)
        slope[: self.rows] += self.problem.target
        return slope

    def primal_slope(self, y: Array) -> Array:
        return self._costs - self._transpose(y)

    def descend(self, x: Array, slope: Array) -> Array:
        x = x - self.x_step * slope
        if not self._dual_R:
            x[: self.size] = self.problem.prox(x[: self.size], self._w_step)
        return x

    def ascend(self, y: Array, slope: Array) -> Array:
        problem, z = self.problem, y / self.y_step + slope
        a = problem.weight * self._slopes(z[: self.rows])
        if not self.sets:
            return a
        points = -z[self.rows :].reshape(self.sets, -1)
        proxes = [*problem.sets, *[self._prox_of_R] * self._dual_R]
        pushes = [self.y_step[-1] * (prox(p) - p) for prox, p in zip(proxes, points, strict=True)]
        return np.concatenate([a, *pushes])

    def _prox_of_R(self, w: Array) -> Array:
        return self.problem.prox(w, 1 / self.y_step[-1])

    def probe(self, x: Array, y: Array) -> tuple[float, Point]:
        """The length of one step from a point, in the steps' own metric, and where it leads."""
        new_y = self.ascend(y, self.dual_slope(x))
        new_x = self.descend(x, self.primal_slope(new_y))
        length = (new_x - x) ** 2 @ (1 / self.x_step) + (new_y - y) ** 2 @ (1 / self.y_step)
        return float(np.sqrt(length)), (new_x, new_y)

    def point(self, start: Solution) -> Point:
        problem, combined = self._original, self._original.pull(start.multipliers)
        w = combined / problem.regularizer.strength if start.coef is None else start.coef
        x = np.append(self._rotated(w), np.zeros(len(problem.costs)) if start.scalars is None else start.scalars)
        normals = list(start.normals) or [np.zeros(self.size)] * len(problem.sets)
        if self._dual_R:
            normals.append(combined - sum(normals))
        return x, np.concatenate([start.multipliers, *(-z for z in normals)])

    def solution(self, x: Array, y: Array) -> Solution:
        normals, w = list(-y[self.rows :].reshape(self.sets, self.size)), self._unrotated(x[: self.size])
        if self._dual_R:
            w = self._prox_of_R(w + normals.pop() / self.y_step[-1])
        return Solution(y[: self.rows], w, x[self.size :], normals)
