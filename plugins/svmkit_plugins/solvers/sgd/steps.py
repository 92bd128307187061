"""The steps of stochastic subgradient descent, on x = (w, β)."""

from collections.abc import Generator
from dataclasses import replace

import numpy as np

from svmkit import Array, FeatureDesign, Monitor, Problem, Solution, dense

_MOST_ROTATED = 2000


class Walk:
    """Draws rows of the design with all their terms, so that a tangent cancels its own row's gradient without noise.

    Each variable's step is divided by its `metric`, the weighted squares of its column. Hard constraints are not
    drawn, but projected onto.
    """

    def __init__(self, problem: Problem, batch: int, seed: int) -> None:
        assert isinstance(problem.design, FeatureDesign)
        self.random, self.straightness = np.random.default_rng(seed), 0.0
        low, high = problem.domain or np.outer([-np.inf, np.inf], np.ones(len(problem.rows)))
        hard = np.isfinite(low) | np.isfinite(high)
        c = problem.weight * ~hard

        design, self.axes, self.original = problem.design, None, problem
        if problem.ridge and design.size <= _MOST_ROTATED and isinstance(design.matrix, np.ndarray):
            # A ridge is the same along any axes, and along the design's own the metric undoes all correlation.
            self.axes = np.linalg.eigh(design.moment(problem.rows, c, problem.offsets[:, :0]))[1]
            design = FeatureDesign(design.matrix @ self.axes)
        self.problem = problem = replace(problem, design=design)
        self.matrix, self.size = design.matrix, design.size

        squares = design.column_squares(problem.by_design_row(c * problem.sign**2)) + problem.ridge
        if not problem.separable or problem.sets:
            squares = np.full(self.size, squares.mean())
        squares = np.append(squares, c @ problem.offsets**2)
        # A rare column would take huge steps on the few rows that have it.
        self.metric = np.maximum(squares, np.median(squares[squares > 0]) / 10 if squares.any() else 1)

        # A heavy row is drawn several times a pass, at a share of its weight each time.
        load = problem.by_design_row(c)
        copies = np.ceil(load / (2 * load[load > 0].mean())).astype(int)
        self.deck = np.repeat(np.arange(len(load)), copies)
        self.batch = min(batch, len(self.deck))
        self.scale = c * len(self.deck) / self.batch / np.maximum(copies, 1)[problem.rows]
        self.order = np.argsort(problem.rows, kind="stable")
        self.starts = np.searchsorted(problem.rows[self.order], np.arange(len(load) + 1))
        self.ends = [span.stop for _, span in problem.terms]
        self.batches = self._batches()

        normals = np.hstack([problem.sign[hard, None] * dense(self.matrix[problem.rows[hard]]), problem.offsets[hard]])
        limits = zip(normals, (problem.target - high)[hard], (problem.target - low)[hard], strict=True)
        self.hard_constraints = [
            (n, n / self.metric / (n**2 @ (1 / self.metric)), a, b) for n, a, b in limits if n.any()
        ]

    def point(self, start: Solution) -> Array:
        problem = self.original
        w = problem.pull(start.multipliers) / problem.regularizer.strength if start.coef is None else start.coef
        w = w if self.axes is None else w @ self.axes
        return self._feasible(np.append(w, np.zeros(len(problem.costs)) if start.scalars is None else start.scalars))

    def solution(self, x: Array, slopes: Array) -> Solution:
        w = x[: self.size] if self.axes is None else self.axes @ x[: self.size]
        return Solution(self.problem.weight * slopes, w, x[self.size :])

    def objective(self, x: Array) -> float:
        return self.problem.objective(x[: self.size], x[self.size :])

    def first_step(self, x: Array) -> float:
        """A step that moves the residuals by a fraction of their size."""
        problem = self.problem
        u = problem.residuals(x[: self.size], x[self.size :])
        move = self._gradient(x, next(self.batches), np.zeros(len(u)))[0] / self.metric
        effect = np.abs(problem.apply(move[: self.size]) + problem.offsets @ move[self.size :])
        return float(0.2 * (self.scale @ np.abs(u) or self.scale.sum()) / (self.scale @ effect or 1))

    def stage(self, x: Array, slopes: Array, step: float, length: int, monitor: Monitor) -> tuple[Array, Array]:
        """Take steps of one size. Return the average of their later half, and each row's average slope.

        The gradient of all rows at their earlier `slopes` is summed once, so only the departures from those are noisy.
        """
        problem, size, steps, start = self.problem, self.size, step / self.metric, x
        w_step = steps[:size] if problem.separable else steps[0]
        halves, counts = np.zeros((2, len(x))), np.zeros(2)
        seen, visits = np.zeros((2, len(slopes)))
        usual = problem.weight * slopes * (self.scale > 0)
        steady = np.append(-problem.pull(usual), problem.costs - usual @ problem.offsets)
        with np.errstate(over="ignore", invalid="ignore"):
            for k, _ in zip(range(length), monitor, strict=False):
                gradient, rows, slope = self._gradient(x, next(self.batches), slopes)
                x = x - steps * (steady + gradient)
                x[:size] = problem.prox(x[:size], w_step)
                self._project(x)
                half = int(2 * k >= length)
                halves[half] += x
                counts[half] += 1
                seen[rows] += slope
                visits[rows] += 1
            early, late = (halves / np.maximum(counts, 1)[:, None]) - start
            late = late if counts[1] else early
            # On a straight path, the later half is three times as far along as the earlier one.
            self.straightness = float((late - early) @ (self.metric * early) / (2 * early**2 @ self.metric or 1))
        if not np.abs(late).max(initial=0) < 1e50:
            late = np.full(len(x), 1e50)
        return self._feasible(start + late), np.where(visits > 0, seen / np.maximum(visits, 1), slopes)

    def _batches(self) -> Generator[tuple, None, None]:
        """Endless batches, each with its rows of the design and of the problem, and what a step needs of them."""
        problem, whole = self.problem, self.batch == len(self.deck)
        while True:
            deck = self.random.permutation(self.deck)
            for drawn in deck[: len(deck) // self.batch * self.batch].reshape(-1, self.batch):
                counts = self.starts[drawn + 1] - self.starts[drawn]
                owner = np.repeat(np.arange(len(drawn)), counts)
                rows = self.order[(self.starts[drawn + 1] - np.cumsum(counts))[owner] + np.arange(len(owner))]
                by_term = np.argsort(rows)
                rows, owner = rows[by_term], owner[by_term]
                cuts = [0, *np.searchsorted(rows, self.ends)]
                terms = [(L, slice(a, b)) for (L, _), a, b in zip(problem.terms, cuts, cuts[1:], strict=False) if a < b]
                vectors = (v[rows] for v in (problem.target, problem.sign, problem.offsets, self.scale))
                batch = (self.matrix[drawn], rows, owner, terms, *vectors)
                yield batch
                while whole:
                    yield batch

    def _gradient(self, x: Array, batch: tuple, slopes: Array) -> tuple[Array, Array, Array]:
        """An unbiased estimate of the losses' subgradient less that at `slopes`; and the batch's rows and slopes."""
        X, rows, owner, terms, target, sign, offsets, scale = batch
        u = target - sign * (X @ x[: self.size])[owner] - offsets @ x[self.size :]
        slope = np.concatenate([loss.slope(u[span]) for loss, span in terms])
        a = scale * (slope - slopes[rows])
        downhill = np.bincount(owner, sign * a, X.shape[0]) @ X
        return np.concatenate([-downhill, -a @ offsets]), rows, slope

    def _project(self, x: Array) -> float:
        """Project onto each constraint in turn, in place. Return the longest move."""
        problem, w, worst = self.problem, x[: self.size], 0.0
        for normal, direction, low, high in self.hard_constraints:
            level = normal @ x
            if miss := min(max(level, low), high) - level:
                x += miss * direction
                worst = max(worst, abs(miss))
        for project in problem.sets:
            w[:] = project(w)
        if problem.bounds is not None:
            np.clip(w, *problem.bounds, out=w)
        return worst

    def _feasible(self, x: Array) -> Array:
        for _ in range(1000):
            if self._project(x) < 1e-12:
                break
        return x
