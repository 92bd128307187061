"""SMO over blocks, on the dual

    maximise  linear·x − xᵀQx/2,   lo ≤ x ≤ hi,   Σ x = cost within each group,

where Q = s·K·s/λ + diag(curvature). A group holds the variables of one free scalar, each scaled by
its coefficient there. With F the gradient, x is optimal when each group has a level β that no F
exceeds where x can rise, and that none is below where x can fall. That level is the scalar.

Each round takes the worst violators, solves their block roughly, and updates F by one matrix product.
Variables that sit safely at a bound are set aside, and their F is brought up to date only at the end.
"""

from dataclasses import dataclass

import numpy as np

from svmkit import Array, IncompatibleParts, Monitor, Problem, Solution
from svmkit_plugins.solvers.smo_steps import solve_block
from svmkit_plugins.solvers.variables import Variables

import os
T = lambda k, d: float(os.environ.get(k, d))
_BLOCK = int(T("BLOCK", 512))
_WHOLE = int(T("WHOLE", 1024))
_REDUCTION = T("RED", 0.1)
_AIM = T("AIM", 0.1)
_MARGIN = T("MARGIN", 0.5)
_KEEP = T("KEEP", 0.5)
_DROP = T("DROP", 0.8)
_RECALL = T("RECALL", 0.0)
_STEPS = T("STEPS", 40)
DEBUG = T("DEBUG", 0)


@dataclass(eq=False)
class _Standing:
    """The active variables' distance from optimality. `pull` is F − β, and `need` is how far each violates."""

    pull: Array
    can_rise: Array
    can_fall: Array
    starts: Array
    violation: float
    gap: float


class _Dual:
    """The dual's variables in the order of their groups. The last group has no equality."""

    def __init__(self, problem: Problem, start: Solution) -> None:
        self.problem, self.variables = problem, Variables(problem)
        self.product, self.gram = problem.design.kernel.product, problem.design.kernel.gram
        V, scalars = self.variables, len(problem.costs)
        touched = problem.offsets != 0
        if scalars > 1 and touched.sum(axis=1).max() > 1:
            raise IncompatibleParts("The solver smo cannot fit rows that have two free scalars. Use the solver newton.")
        group = np.where(touched.any(axis=1), touched @ np.arange(scalars), scalars)[V.row]
        self.order = np.argsort(group, kind="stable")
        self.starts = np.searchsorted(group[self.order], np.arange(scalars + 2))
        row = V.row[self.order]
        self.factor = e = np.where(touched.any(axis=1), problem.offsets.sum(axis=1), problem.sign)[row]
        self.point, self.s = problem.rows[row], problem.sign[row] / e
        ends = V.lo[self.order] * e, V.hi[self.order] * e
        self.lo, self.hi = np.minimum(*ends), np.maximum(*ends)
        self.linear, self.curvature = V.linear[self.order] / e, V.curvature[self.order] / e**2
        self.x = V.split(start.multipliers)[self.order] * e
        # A hard constraint's variable has no bound, and no curvature to say how far it would go.
        self.reach = np.where(self.curvature > 0, np.inf, 2 * problem.weight[row] * np.abs(e))
        self.reach = np.where(np.isfinite(self.hi - self.lo), np.inf, self.reach)
        self.F = np.zeros(len(row))
        self._meet_equalities()
        self.value = 0.0

    def _meet_equalities(self) -> None:
        """Fill variables one by one, free ones first, so that few leave their bounds."""
        for cost, a, b in zip(self.problem.costs, self.starts, self.starts[1:], strict=False):
            x, lo, hi = self.x[a:b], self.lo[a:b], self.hi[a:b]
            missing = cost - x.sum()
            if abs(missing) > 1e-13 * np.abs(x).sum():
                order = np.lexsort((x == 0, (x == lo) | (x == hi)))
                room = np.minimum((hi - x if missing > 0 else x - lo)[order], abs(missing))
                x[order] += np.sign(missing) * np.clip(abs(missing) - (np.cumsum(room) - room), 0, room)
                np.clip(x, lo, hi, out=x)

    def solution(self) -> Solution:
        a = np.empty(len(self.x))
        a[self.order] = self.x / self.factor
        return Solution(self.variables.merge(a))

    def refresh(self, active: Array, single: bool) -> None:
        """Bring F up to date on the active variables."""
        coef = np.bincount(self.point, self.s * self.x, self.gram.shape[0]) / self.problem.ridge
        points, wanted = self.point[active], None
        if len(active) < len(self.x):
            wanted = np.zeros(len(coef), bool)
            wanted[points] = True
        scores = self.product.update(coef, wanted, single)[points]
        self.F[active] = self.linear[active] - self.s[active] * scores - self.curvature[active] * self.x[active]
        if wanted is None:
            self.value = float(self.x @ (self.linear + self.F)) / 2 + self.problem.constant

    def standing(self, active: Array) -> _Standing:
        x, pull = self.x[active], self.F[active]
        headroom, footroom = self.hi[active] - x, x - self.lo[active]
        can_rise, can_fall = headroom > 0, footroom > 0
        starts, violation = np.searchsorted(active, self.starts), 0.0
        for group, (a, b) in enumerate(zip(starts, starts[1:], strict=False)):
            if a == b:
                continue
            F, free = pull[a:b], can_rise[a:b] & can_fall[a:b]
            top, bottom = F[can_rise[a:b]].max(initial=-np.inf), F[can_fall[a:b]].min(initial=np.inf)
            if group == len(self.problem.costs):
                top, bottom = max(top, 0), min(bottom, 0)
            elif free.any():
                F -= F[free].mean()
            else:
                F -= (top + bottom) / 2 if np.isfinite(top - bottom) else top if np.isfinite(top) else bottom
            violation = max(violation, top - bottom)
        # A variable's share of the duality gap is what it would gain alone, with w and β held still.
        size, curvature = np.abs(pull), self.curvature[active]
        move = np.minimum(np.where(pull > 0, headroom, footroom), self.reach[active])
        if curvature.any():
            move = np.minimum(move, np.divide(size, curvature, out=move.copy(), where=curvature > 0))
        return _Standing(pull, can_rise, can_fall, starts, violation, float(move @ (size - curvature * move / 2)))

    def improve(self, chosen: Array, pull: Array, violation: float, goal: float, single: bool) -> int:
        """Solve the block of the chosen variables until its violation falls by the factor `goal`."""
        points, s, ridge = self.point[chosen], self.s[chosen], self.problem.ridge
        Q = self.gram.block(points, points, single)
        if (s != 1).any():
            Q *= np.outer(s, s)
        Q.flat[:: len(Q) + 1] += ridge * self.curvature[chosen]
        F, x, lo, hi = (pull / violation).astype(Q.dtype), self.x[chosen], self.lo[chosen], self.hi[chosen]
        starts = np.searchsorted(chosen, self.starts)
        if starts[-2] < starts[-1]:
            # A slack variable, free and without effect, gives the last group an equality like the others.
            Q, F, x = np.pad(Q, (0, 1)), np.pad(F, (0, 1)), np.pad(x, (0, 1))
            lo, hi, starts[-1] = np.append(lo, -np.inf), np.append(hi, np.inf), len(x)
        work = np.zeros((4, len(x)), Q.dtype)
        steps = solve_block(Q, F, x, lo, hi, np.unique(starts), ridge * violation, goal, int(_STEPS * len(x)) + 5000, work)
        n = len(chosen)
        self.value += float((x[:n] - self.x[chosen]) @ (pull + violation * F[:n])) / 2
        self.x[chosen] = x[:n]
        return steps


def _working_set(now: _Standing, kept: Array) -> Array:
    """The free variables of the last block, and from each group the worst violators on either side."""
    if len(now.pull) <= _WHOLE:
        return np.arange(len(now.pull))
    chosen = np.zeros(len(now.pull), bool)
    chosen[kept] = True
    groups = [slice(a, b) for a, b in zip(now.starts, now.starts[1:], strict=False) if a < b]
    quota = (_BLOCK - len(kept)) // (2 * len(groups))
    for group in groups:
        for movable, need in ((now.can_rise[group], now.pull[group]), (now.can_fall[group], -now.pull[group])):
            candidates = np.flatnonzero(movable & ~chosen[group])
            if len(candidates) > quota:
                candidates = candidates[np.argpartition(need[candidates], -quota)[-quota:]]
            chosen[group][candidates] = True
    return np.flatnonzero(chosen)


def solve(problem: Problem, start: Solution, monitor: Monitor) -> Solution:
    dual = _Dual(problem, start)
    everyone = active = np.arange(len(dual.x))
    single = dual.gram.rounding is not None and len(everyone) > _WHOLE and monitor.tol >= 1e-6
    aim = _AIM * monitor.tol
    last = np.zeros(len(everyone), bool)
    recall = 0.0
    import time; t0 = time.perf_counter()
    while True:
        dual.refresh(active, single)
        now = dual.standing(active)
        gap = now.gap / max(abs(dual.value), 1e-300)
        monitor.estimate(gap)
        if gap <= aim or now.violation <= 0 or now.violation < recall:
            if len(active) < len(everyone):
                active, recall = everyone, 0
                continue
            solution = dual.solution()
            if monitor.certify(solution).solved or now.violation <= 0:
                return solution
            aim /= 2
            if DEBUG: print("failed", monitor.best.gap)
        if not monitor.remaining():
            return dual.solution()
        monitor.advance(1)

        safety = _MARGIN * now.violation
        needed = (now.can_rise & (now.pull > -safety)) | (now.can_fall & (now.pull < safety))
        if len(active) > _BLOCK and np.count_nonzero(needed) < _DROP * len(active):
            if len(active) == len(everyone):
                recall = _RECALL * now.violation
            active = active[needed]
            now = dual.standing(active)
        kept = np.flatnonzero(last[active] & now.can_rise & now.can_fall)
        if len(kept) > (most := int(_KEEP * _BLOCK)):
            kept = kept[np.argpartition(np.abs(now.pull[kept]), -most)[-most:]]
        chosen = _working_set(now, kept)
        last[:] = False
        last[active[chosen]] = True
        before = dual.x.copy()
        t1 = time.perf_counter()
        goal = _REDUCTION if len(chosen) < len(active) else 0.01
        steps = dual.improve(active[chosen], now.pull[chosen], now.violation, goal, single)
        if DEBUG: print(f"{monitor.iterations} t={1e3*(t1-t0):.1f} inner={1e3*(time.perf_counter()-t1):.1f} active={len(active)} viol={now.violation:.2g} gap={gap:.2g} steps={steps} kept={len(kept)} changed={(before!=dual.x).sum()} free={(now.can_rise&now.can_fall).sum()}")
