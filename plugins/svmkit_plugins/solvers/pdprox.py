"""PDProx, the primal-dual prox method, on the saddle problem

    min over x, max over y of   R(w) + costs·β + a·t − y·(A·x) − Σ c·L*(a/c) − Σ support(−z).

x = (w, β) is the primal player. y = (a, z) is the dual one: a multiplier for each row, and a vector
for each constraint set, since the prox of a sum is not the composition of its parts' proxes.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np

from svmkit import Array, FeatureDesign, Monitor, Objection, Outline, Problem, Solution, Solver
from svmkit_plugins.solvers.objections import convex_losses, kernel_factor

import os
T = lambda k, d: float(os.environ.get(k, d))
DEBUG = T("DEBUG", 0)
_BETWEEN_CHECKS = int(T("CHECK", 64))


@dataclass(frozen=True)
class Pdprox(Solver):
    """A primal-dual prox method for any convex loss, regularizer and constraint set.

    The `variant` names the player that keeps a second sequence. With restarts=False this is the plain
    method, whose averaged iterates close the gap as 1/T. The default adds restarts, and scales and
    balances the steps, as PDLP does. It wants columns of similar scale.

    Source: Yang, Mahdavi, Jin and Zhu, 2015; Applegate et al., 2021.
    """

    name = "pdprox"
    default_max_iter = 200_000
    examples = ("pdprox(variant=primal)",)

    variant: Literal["dual", "primal"] = "dual"
    restarts: bool = True

    def objections(self, outline: Outline) -> Iterator[Objection]:
        yield from convex_losses(outline)
        yield from kernel_factor(outline, copies=3)

    def priority(self, outline: Outline) -> float:
        return 20

    def solve(self, problem: Problem, start: Solution, monitor: Monitor) -> None:
        game = _Game(problem.on_features(), scaled=self.restarts)
        anchor = x, y = game.point(start)
        x_sum, y_sum, count = np.zeros(len(x)), np.zeros(len(y)), 0
        rounds = self._rounds(game, x, y)
        anchor_error = last_error = np.inf
        while steps := min(_BETWEEN_CHECKS, monitor.remaining()):
            for _ in range(steps):
                x, y = next(rounds)
                x_sum += x
                y_sum += y
            count += steps
            monitor.advance(steps)
            average = x_sum / count, y_sum / count
            if not self.restarts:
                monitor.best = None
                if monitor.certify(game.solution(*average)).solved:
                    return
                continue
            # One step measures how far a point is from a fixed point, and restores its exact zeros.
            error, (x, y) = min((game.probe(*point) for point in ((x, y), average)), key=lambda probe: probe[0])
            point = monitor.certify(game.solution(x, y))
            if point.solved:
                return
            stalled = last_error < error <= 0.8 * anchor_error
            last_error = error
            if error <= 0.2 * anchor_error or stalled or count >= 0.36 * monitor.iterations:
                game.rebalance(x - anchor[0], y - anchor[1])
                if DEBUG: print(monitor.iterations, f"{error:.2e} gap {point.gap:.2e} viol {point.violation:.1e} balance {game.balance:.3g}")
                anchor, anchor_error, last_error = (x, y), game.probe(x, y)[0], np.inf
                x_sum, y_sum, count = np.zeros(len(x)), np.zeros(len(y)), 0
                rounds = self._rounds(game, x, y)

    def _rounds(self, game: "_Game", x: Array, y: Array) -> Iterator[tuple[Array, Array]]:
        """The iterates. One player looks ahead from a second sequence p, and the other steps once."""
        dual = self.variant == "dual"
        lead, follow = (game.ascend, game.descend) if dual else (game.descend, game.ascend)
        lead_slope, follow_slope = (game.dual_slope, game.primal_slope) if dual else (game.primal_slope, game.dual_slope)
        p, other = (y, x) if dual else (x, y)
        slope = lead_slope(other)
        while True:
            ahead = lead(p, slope)
            other = follow(other, follow_slope(ahead))
            slope = lead_slope(other)
            p = lead(p, slope)
            yield (other, ahead) if dual else (ahead, other)


class _Game:
    """The saddle problem's slopes and proximal steps. Each variable's step is γ times its own scale."""

    def __init__(self, problem: Problem, scaled: bool) -> None:
        assert isinstance(problem.design, FeatureDesign)
        self.problem, design = problem, problem.design
        self.size, self.rows, self.sets = design.size, len(problem.rows), len(problem.sets)
        self.x_scale = np.ones(self.size + len(problem.costs))
        self.y_scale = np.ones(self.rows + self.sets * self.size)
        self.balance = 1.0
        if scaled:
            self._scale(design)
        self.gamma = 1 / (np.sqrt(2) * self._coupling_norm())
        self._set_steps()

    def _scale(self, design: FeatureDesign) -> None:
        """Even out the rows and columns of A. Only a separable R allows each coefficient its own step."""
        problem = self.problem
        soft = np.ones(self.rows) if problem.domain is None else ~np.isfinite(problem.domain).any(axis=0)
        lengths = design.row_squares[problem.rows] + (problem.offsets**2).sum(axis=1)
        typical = np.median(lengths[lengths > 0]) if lengths.any() else 1.0
        rows = problem.weight / np.maximum(lengths / typical, 1) ** T("RP", 1)
        columns = design.column_squares(problem.by_design_row(rows * soft))
        if not problem.separable:
            columns = np.full(self.size, columns.mean())
        columns = np.where(columns > 0, columns, columns.max() or 1)
        offsets = (rows * soft) @ problem.offsets**2
        self.x_scale = 1 / np.append(columns, np.where(offsets > 0, offsets, 1))
        for i in np.flatnonzero(soft == 0):
            row = np.append(design.combine(np.eye(1, design.rows, problem.rows[i])[0]), problem.offsets[i])
            rows[i] = 1 / ((row**2 @ self.x_scale) or 1) / np.sqrt(np.count_nonzero(soft == 0))
        self.y_scale = np.append(rows, np.full(self.sets * self.size, columns.min()))

    def _coupling_norm(self) -> float:
        """‖A‖₂ in the scaled variables by power iteration, which approaches it from below."""
        root = np.sqrt(self.x_scale)
        x, norm = np.random.default_rng(0).normal(size=len(root)), 0.0
        for _ in range(200):
            x = root * self._transpose(self.y_scale * self._couple(root * x / np.linalg.norm(x)))
            previous, norm = norm, float(np.sqrt(np.linalg.norm(x)))
            if norm - previous <= 1e-4 * norm:
                break
        return 1.01 * norm or 1.0

    def _couple(self, x: Array) -> Array:
        w = x[: self.size]
        rows = self.problem.apply(w) + self.problem.offsets @ x[self.size :]
        return np.concatenate([rows, *[w] * self.sets]) if self.sets else rows

    def _transpose(self, y: Array) -> Array:
        a = y[: self.rows]
        pull = self.problem.pull(a)
        if self.sets:
            pull = pull + y[self.rows :].reshape(self.sets, -1).sum(axis=0)
        return np.concatenate([pull, a @ self.problem.offsets])

    def _set_steps(self) -> None:
        self.x_step, self.y_step = self.gamma / self.balance * self.x_scale, self.gamma * self.balance * self.y_scale
        self._w_step = self.x_step[: self.size] if self.problem.separable else self.x_step[0]
        self._width = self.problem.weight / self.y_step[: self.rows]

    def rebalance(self, dx: Array, dy: Array) -> None:
        """Give the longer steps to the player that had farther to go."""
        primal, dual = np.sqrt(dx**2 @ (1 / self.x_scale)), np.sqrt(dy**2 @ (1 / self.y_scale))
        if primal > 0 and dual > 0:
            self.balance *= float(np.clip(dual / primal / self.balance, 1e-2, 1e2)) ** T("SM", .5)
            self._set_steps()

    def dual_slope(self, x: Array) -> Array:
        slope = -self._couple(x)
        slope[: self.rows] += self.problem.target
        return slope

    def primal_slope(self, y: Array) -> Array:
        slope = -self._transpose(y)
        slope[self.size :] += self.problem.costs
        return slope

    def descend(self, x: Array, slope: Array) -> Array:
        x = x - self.x_step * slope
        x[: self.size] = self.problem.prox(x[: self.size], self._w_step)
        return x

    def ascend(self, y: Array, slope: Array) -> Array:
        problem, z = self.problem, y / self.y_step + slope
        a = problem.weight * problem.each(lambda loss, z, s: loss.multiplier(z, s), z[: self.rows], self._width)
        if not self.sets:
            return a
        points = -z[self.rows :].reshape(self.sets, -1)
        pushes = [self.y_step[-1] * (project(p) - p) for project, p in zip(problem.sets, points, strict=True)]
        return np.concatenate([a, *pushes])

    def probe(self, x: Array, y: Array) -> tuple[float, tuple[Array, Array]]:
        """The length of one step from a point, in the steps' own metric, and where it leads."""
        new_y = self.ascend(y, self.dual_slope(x))
        new_x = self.descend(x, self.primal_slope(new_y))
        length = (new_x - x) ** 2 @ (1 / self.x_step) + (new_y - y) ** 2 @ (1 / self.y_step)
        return float(np.sqrt(length)), (new_x, new_y)

    def point(self, start: Solution) -> tuple[Array, Array]:
        problem = self.problem
        w = problem.pull(start.multipliers) / problem.regularizer.strength if start.coef is None else start.coef
        x = np.append(w, np.zeros(len(problem.costs)) if start.scalars is None else start.scalars)
        pushes = [-z for z in start.normals] or [np.zeros(self.sets * self.size)]
        return x, np.concatenate([start.multipliers, *pushes])

    def solution(self, x: Array, y: Array) -> Solution:
        normals = list(-y[self.rows :].reshape(self.sets, self.size))
        return Solution(y[: self.rows], x[: self.size], x[self.size :], normals)
