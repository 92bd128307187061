"""Dual coordinate descent. It keeps w = Σ aᵢσᵢφᵢ/λ up to date, so a variable's gradient is one inner product.

One variable alone cannot move within an equality Eᵀa = costs. So each equality is a penalty around an estimate of its
scalar β, which acts as one more feature, and the estimate follows after every sweep: the method of multipliers.

A sweep visits the active variables in random order, and maximises the dual over each within its box. A variable that
its gradient holds firmly at a bound leaves the active set (shrinking), until a certificate on all rows recalls it.

Each sweep starts ahead of where the last one ended, by Nesterov's momentum. That is restarted when a sweep moves
against it (O'Donoghue and Candès, 2015). Without it, near copies of a row with other labels make a large C crawl.
"""

import numpy as np

from svmkit import Array, DualVariables, FeatureDesign, Monitor, Problem, Solution, compiled_in_place
from svmkit_plugins.compiled import prefetch

# A variable is one row of a table, so that all its numbers share a cache line.
_VALUE, _LO, _HI, _LINEAR, _CURVATURE, _DIAGONAL, _SIGN, _POINT = range(8)
# Stored numbers to visit between two returns to the interpreter, which is when Ctrl-C is heard.
_BATCH = 2e7
# The equalities' penalty, as a share of a typical variable's own curvature.
_PENALTY = 0.05
# After so many sweeps, and at each doubling of them, the gap must have fallen tenfold.
_REVIEW = 1000
# So many first sweeps have no momentum, which then grows as k/(k + this).
_PLAIN = 4
# Momentum passes over all of w, which pays only up to so many columns for each number that a sweep visits.
_COLUMNS_PER_ENTRY = 4


class Sweeps:
    """The dual's variables, and the w and β that they imply. The first `count` of `order` are active."""

    def __init__(self, problem: Problem, start: Solution) -> None:
        assert isinstance(problem.design, FeatureDesign)
        self.problem, self.variables = problem, (V := DualVariables(problem))
        matrix, a = problem.design.matrix, V.split(start.multipliers)
        if isinstance(matrix, np.ndarray):
            self.rows = matrix.ravel(), np.arange(len(matrix) + 1) * matrix.shape[1], np.empty(0, np.uint32)
        else:
            self.rows = (
                matrix.data,
                matrix.indptr.astype(np.int64),
                matrix.indices.astype(np.int32, copy=False).view(np.uint32),
            )
        sign, point, self.offsets = problem.sign[V.row], problem.rows[V.row], problem.offsets[V.row]
        own = sign**2 * problem.design.row_squares[point] / problem.ridge + V.curvature
        self.penalty = _PENALTY * float(np.median(own[:: 1 + len(own) // 1000]) or own.max() or 1)
        diagonal = own + self.penalty * (self.offsets**2).sum(axis=1) + 1e-12 * self.penalty
        self.table = np.column_stack([a, V.lo, V.hi, V.linear, V.curvature, diagonal, sign, point])
        self.w = problem.pull(V.merge(a)) / problem.ridge if a.any() else np.zeros(problem.design.size)
        self.beta = np.zeros(len(problem.costs)) if start.scalars is None else start.scalars.copy()
        self.excess = a @ self.offsets - problem.costs
        self.order = np.flatnonzero(V.lo < V.hi)
        self.count, self.reach, self.gap = len(self.order), np.inf, np.inf
        self.seed = np.array([1], np.uint64)
        # a, w and the excess where the last sweep but one ended; and the sweeps since the momentum was restarted.
        self.past, self.streak = (a.copy(), self.w.copy(), self.excess.copy()), 0

    def run(self, goal: float, sweeps: int) -> int:
        """Sweep until the active variables' share of the relative gap is within `goal`. Count the sweeps."""
        a, linear, curvature = (self.table[:, k] for k in (_VALUE, _LINEAR, _CURVATURE))
        value = a @ (linear - curvature * a / 2) - self.problem.ridge * self.w @ self.w / 2 + self.problem.constant
        state = self.table, self.offsets, self.w, self.beta, self.excess, self.order, self.seed
        course = self.count, self.reach, self.streak
        done, self.count, self.reach, self.streak, self.gap = _sweep(
            self.rows, state, self.past, 1 / self.problem.ridge, self.penalty, *course, value, goal, sweeps
        )
        return done

    def recall(self, u: Array) -> None:
        """Make active all variables that these residuals do not hold firmly at a bound."""
        a, lo, hi, linear, curvature = self.table[:, :_DIAGONAL].T
        gradient = linear - curvature * a + (u - self.problem.target)[self.variables.row]
        violation = np.abs(gradient[((a < hi) & (gradient > 0)) | ((a > lo) & (gradient < 0))]).max(initial=0)
        self.order = np.flatnonzero(
            ((a < hi) & (gradient >= -2 * violation)) | ((a > lo) & (gradient <= 2 * violation))
        )
        self.count, self.reach, self.streak = len(self.order), np.inf, min(self.streak, _PLAIN)

    def solution(self) -> Solution:
        return Solution(self.variables.merge(self.table[:, _VALUE]), self.w.copy(), self.beta.copy())


def solve(problem: Problem, start: Solution, monitor: Monitor) -> Solution | None:
    """Sweep to the end; or, if that would take too long, return the start for another method."""
    dual, goal, patience = Sweeps(problem, start), monitor.tol / 2, 200
    due, earlier = monitor.iterations + _REVIEW, 1.0
    while left := monitor.remaining():
        monitor.advance(done := dual.run(goal, min(left, patience)))
        monitor.estimate(dual.gap)
        if dual.gap <= goal or done == patience or monitor.iterations >= due:
            point = monitor.certify(dual.solution())
            if point.solved:
                return None
            if monitor.iterations >= due:
                if not point.gap < earlier / 10:
                    return point.as_start() if point.gap < 0.3 else start
                due, earlier = 2 * monitor.iterations, point.gap
            goal, patience = (goal / 2, patience) if dual.gap <= goal else (goal, min(2 * patience, 5000))
            dual.recall(point.residuals)
    monitor.certify(dual.solution())
    return None


@compiled_in_place
def _sweep(
    rows: tuple[Array, ...], state: tuple[Array, ...], past: tuple[Array, ...], inverse_ridge: float, penalty: float,
    count: int, reach: float, streak: int, value: float, goal: float, sweeps: int
) -> tuple[int, int, float, int, float]:  # fmt: skip
    """Visit the active variables in random order. One leaves when more than `reach` holds it at a bound."""
    (values, ends, places), (table, offsets, w, beta, excess, order, seed) = rows, state
    before, last_w, last_excess = past
    done, gap, work, is_dense = 0, np.inf, 0, len(places) == 0

    def add(j: int, step: float) -> None:
        """What a step in one variable does to w and to the equalities."""
        point = np.int64(table[j, _POINT])
        first, length = np.uint64(ends[point]), np.uint64(ends[point + 1] - ends[point])
        for s in range(len(beta)):
            excess[s] += step * offsets[j, s]
        step *= table[j, _SIGN] * inverse_ridge
        if is_dense:
            for e in range(length):
                w[e] += step * values[first + e]
        else:
            for e in range(first, first + length):
                w[places[e]] += step * values[e]

    while done < sweeps and gap > goal and work < _BATCH:
        if streak >= _PLAIN:
            momentum = (streak - _PLAIN) / streak
            for now, last in ((w, last_w), (excess, last_excess)):
                for e in range(len(now)):
                    now[e], last[e] = now[e] + momentum * (now[e] - last[e]), now[e]
            for k in range(count):
                j = order[k]
                a = table[j, _VALUE]
                ahead, before[j] = a + momentum * (a - before[j]), a
                table[j, _VALUE] = min(max(ahead, table[j, _LO]), table[j, _HI])
                if table[j, _VALUE] != ahead:
                    add(j, table[j, _VALUE] - ahead)
        for k in range(count - 1, 0, -1):
            seed[0] = seed[0] * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
            other = np.int64(seed[0] >> np.uint64(33)) * (k + 1) >> 31
            order[k], order[other] = order[other], order[k]
        kept, worst, gap, agreement, began = 0, 0.0, 0.0, 0.0, work
        for k in range(count):
            if k + 8 < count:
                prefetch(table, 8 * order[k + 8])
                prefetch(ends, np.int64(table[order[k + 4], _POINT]))
                soon = np.int64(table[order[k + 2], _POINT])
                for e in range(ends[soon], min(ends[soon + 1], ends[soon] + 128), 8):
                    prefetch(values, e)
                    prefetch(places, 0 if is_dense else e)
            j = order[k]
            a, lo, hi, point = table[j, _VALUE], table[j, _LO], table[j, _HI], np.int64(table[j, _POINT])
            first, length, score = np.uint64(ends[point]), np.uint64(ends[point + 1] - ends[point]), 0.0
            if is_dense:
                for e in range(length):
                    score += values[first + e] * w[e]
            else:
                for e in range(first, first + length):
                    score += values[e] * w[places[e]]
            work += int(ends[point + 1] - ends[point]) + 20
            gradient = table[j, _LINEAR] - table[j, _CURVATURE] * a - table[j, _SIGN] * score
            for s in range(len(beta)):
                gradient -= offsets[j, s] * (beta[s] + penalty * excess[s])
            room = hi - a if gradient > 0 else a - lo
            if room == 0 and abs(gradient) > reach and (streak < _PLAIN or before[j] == a):
                continue
            order[kept], kept = j, kept + 1
            if room == 0:
                continue
            # A variable's share of the duality gap is what it would gain alone, with w and β held still.
            curvature, step = table[j, _CURVATURE], gradient / table[j, _DIAGONAL]
            far = (
                min(room, abs(gradient) / curvature) if curvature > 0 else room if room < np.inf else abs(a) + abs(step)
            )
            gap, worst = gap + far * (abs(gradient) - curvature * far / 2), max(worst, abs(gradient))
            new = min(max(a + step, lo), hi)
            value += (new - a) * (gradient - table[j, _DIAGONAL] * (new - a) / 2)
            agreement += (new - a) * (new - before[j]) * table[j, _DIAGONAL] if streak > _PLAIN else 0.0
            table[j, _VALUE] = new
            add(j, new - a)
        for s in range(len(beta)):
            beta[s] += penalty * excess[s]
        streak = 0 if len(w) > _COLUMNS_PER_ENTRY * (work - began) else streak + 1 if agreement >= 0 else _PLAIN
        done, count, reach, gap = done + 1, kept, worst / 2, gap / max(abs(value), 1e-300)
    return done, count, reach, streak, gap
