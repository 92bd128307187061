"""Mehrotra's predictor and corrector, from an infeasible start, along the path s∘z = μ of `boxes` and `cones`."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from svmkit import Array, Ball, Bounds, FeatureDesign, GroupNorm, Problem, Solution
from svmkit_plugins.solvers.interior.boxes import Boxes
from svmkit_plugins.solvers.interior.cones import Cones, Groups, TiedCones
from svmkit_plugins.solvers.interior.equations import Equations, Solve
from svmkit_plugins.solvers.system import negative_gradient

# A step goes this share of the way to the boundary.
_NEARLY = 0.99
# A coefficient that has no curvature of its own gets this share of what the rows give it at the start.
_DAMPING = 1e-12


class _Step(NamedTuple):
    """dx, the steps of the boxes and of the cones, and the inverse of the longest length that stays inside."""

    x: Array
    parts: list[Any]
    overshoot: float


def bounds_of(problem: Problem) -> tuple[Array, Array]:
    sets = [(each.lower, each.upper) for each in problem.sets if isinstance(each, Bounds)]
    unbounded = np.full(problem.design.size, np.inf)
    return problem.bounds or (sets[0] if sets else (-unbounded, unbounded))


class CentralPath:
    """The iterate, where only the coefficients of `columns` may differ from 0.

    The last scalars are at least the lengths of w in the groups that are `tied` to them.
    """

    def __init__(self, whole: Problem, columns: Array, tied: Groups | None = None) -> None:
        self.whole, self.columns, self.size = whole, columns, len(columns)
        problem, R = whole, whole.regularizer
        if self.size < whole.design.size:
            matrix = whole.design.features.matrix
            some = matrix[:, columns] if whole.design.features.sparse else matrix.take(columns, axis=1)
            problem = replace(whole, design=FeatureDesign(some))
        self.problem, self.equations, self.x = problem, Equations(problem), np.zeros(self.size + len(problem.costs))
        self.boxes = Boxes(problem, *(end[columns] for end in bounds_of(whole)))
        self.mu, self.cones = self._begin(), []
        if isinstance(R, GroupNorm):
            labels = np.unique(R.labels(whole.design.size)[columns], return_inverse=True)[1]
            self.cones.append(Cones(Groups(labels), self.mu, cost=R.strength))
        for ball in (each for each in whole.sets if isinstance(each, Ball)):
            inputs = Groups(np.zeros(np.count_nonzero(columns < ball.inputs), int))
            self.cones.append(Cones(inputs, self.mu, radius=ball.radius))
        self.tied = TiedCones(tied, self.mu, radius=1 / tied.count) if tied else None
        if self.tied:
            self.cones.append(self.tied)
            self._heads: Any = slice(-self.tied.groups.count, None) if self.tied.groups.count > 1 else -1
            self.x[self._heads] = self.tied.s.head
        self.parts: list[Any] = [self.boxes, *self.cones]
        self.pairs = len(self.boxes.s) + sum(cones.groups.count for cones in self.cones)
        # The share of the start's infeasibility that is left.
        self.infeasible = 1.0

    def _begin(self) -> float:
        """Place the boxes' variables by the sizes that residuals and multipliers are likely to have. Return μ."""
        problem, boxes = self.problem, self.boxes
        soft: Any = np.ones(problem.count, bool) if problem.domain is None else ~np.isfinite(problem.domain).any(axis=0)
        c = problem.weight * soft
        squares = problem.design.features.column_squares(problem.by_design_row(c**2))
        squares = np.where(squares > 0, squares, squares.max() or 1)
        # Without targets, the scores' size is what the rows add to their own. A huge column must not set it.
        own = np.sort(squares)[(self.size - 1) // 2] * self.size / problem.regularizer.strength
        scale = (c @ np.abs(problem.target) or own) / c.sum()
        reach = np.where(boxes.q > 0, scale / np.where(boxes.q > 0, boxes.q, 1), boxes.weight)
        self.usual_reach = float(reach[boxes.of_rows][soft[boxes.row[boxes.of_rows]]].mean())
        per_weight = self.usual_reach / c[soft].mean()
        force = per_weight * np.sqrt(squares)
        reach[boxes.of_bounds] = force[boxes.row[boxes.of_bounds] - problem.count]
        reach[boxes.of_rows] *= np.where(soft, 1, per_weight)[boxes.row[boxes.of_rows]]
        boxes.begin(reach)
        boxes.centre(np.append(problem.target, np.zeros(self.size)), mu := scale * self.usual_reach)
        self.damping = _DAMPING * force**2 / mu
        return mu

    def predict(self) -> None:
        """Factor the system here, and find the step to μ = 0."""
        problem, boxes, w, count = self.problem, self.boxes, self.x[: self.size], self.problem.count
        self.u, self.a = problem.residuals(w, self.x[self.size :]), boxes.by_row(boxes.a)
        self.gap = sum(part.gap() for part in self.parts)
        self.mu = self.gap / self.pairs if self.pairs else self.mu * (1 - _NEARLY)
        stiffness = boxes.linearise(np.append(self.u, w), self.mu, self.usual_reach)
        curvatures, diagonal = [cones.linearise() for cones in self.cones], stiffness[count:]
        self.downhill = negative_gradient(problem, self.a[:count]) - np.append(self.a[count:], problem.costs)
        for cones, (groups, own, _, _) in zip(self.cones, curvatures, strict=True):
            diagonal[: groups.size] += groups.each(own)
            self.downhill[: groups.size] += cones.z.tail
        diagonal = np.where(diagonal > 0, diagonal, self.damping)
        self.solve: Solve = self.equations.factor(
            stiffness[:count], diagonal, curvatures, self.tied.ties() if self.tied else None
        )
        if self.tied:
            self.downhill[self._heads] += self.tied.z.head
        self.predicted = self._step(0, [None] * len(self.parts))

    def correct(self) -> None:
        """Move towards a lower μ, the more boldly the farther the predicted step got."""
        predicted, t = self.predicted, 1 / max(self.predicted.overshoot, 1)
        left = sum(part.gap(own, t) for part, own in zip(self.parts, predicted.parts, strict=True))
        step = self._step(self.mu * min(left / self.gap, 1) ** 3, predicted.parts) if self.pairs else predicted
        t = _NEARLY / max(step.overshoot, _NEARLY)
        self.x, self.infeasible = self.x + t * step.x, self.infeasible * (1 - t)
        for part, own in zip(self.parts, step.parts, strict=True):
            part.move(own, t)

    def _step(self, mu: float, predicted: list[Any]) -> _Step:
        push, count, b = self.boxes.aim(mu, predicted[0]), self.problem.count, self.downhill.copy()
        b[: self.size] -= push[count:]
        for cones, own in zip(self.cones, predicted[1:], strict=True):
            b[: cones.groups.size] += cones.aim(mu, own)
        if self.tied:
            b[self._heads] += self.tied.aimed_heads
        dx, du = self.solve(b, push[:count])
        steps = [self.boxes.step(np.append(du, dw := dx[: self.size])), *(cones.step(dw) for cones in self.cones)]
        if self.tied:
            steps[-1] = self.tied.step_with(dw, dx[self._heads])
        return _Step(dx, steps, max(part.overshoot(own) for part, own in zip(self.parts, steps, strict=True)))

    def objective(self) -> float:
        return self.whole.objective(self._on_all(self.x[: self.size]), self.x[self.size :], self.u)

    def here(self) -> Callable[[], Solution]:
        """Gives the present iterate, which lies on no bound and no kink."""
        return partial(self._solution, self.x, self.boxes.a, [cones.z.tail for cones in self.cones])

    def limit(self) -> Solution:
        """Where the path is heading, with exact zeros in w and in the multipliers."""
        boxes, (box_step, *cone_steps), x = self.boxes, self.predicted.parts, self.x + self.predicted.x
        a, at_kink = boxes.limit(box_step)
        at_kink[boxes.of_rows] = False
        x[boxes.row[at_kink] - self.problem.count] = boxes.kink[at_kink]
        for cones, own in zip(self.cones, cone_steps, strict=True):
            x[cones.vanishing(own)] = 0
        return self._solution(
            x, a, [cones.z.tail + own.z.tail for cones, own in zip(self.cones, cone_steps, strict=True)]
        )

    def _solution(self, x: Array, a: Array, tails: list[Array]) -> Solution:
        boxes, count, normals = self.boxes, self.problem.count, []
        multipliers, of_balls = boxes.by_row(a)[:count], iter(tails[isinstance(self.whole.regularizer, GroupNorm) :])
        for each in self.whole.sets:
            if isinstance(each, Ball):
                normals.append(self._on_all(-next(of_balls)))
                continue
            # A bound takes all the gradient that pushes a coefficient outside the working set against it.
            v = self.whole.pull(multipliers)
            normal = v * (each(v) == 0)
            normal[self.columns] = np.bincount(boxes.row[boxes.of_bounds] - count, a[boxes.of_bounds], self.size)
            normals.append(normal)
        return Solution(multipliers, self._on_all(x[: self.size]), x[self.size :], normals)

    def _on_all(self, values: Array) -> Array:
        padded = np.zeros(self.whole.design.size)
        padded[self.columns[: len(values)]] = values
        return padded
