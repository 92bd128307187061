"""The dual as SMO sees it:

    maximise  linear·x − xᵀQx/2,   lo ≤ x ≤ hi,   Σ x = cost within each group,

where Q = s·K·s/λ + diag(curvature). A group holds the variables of one free scalar, each scaled by
its coefficient there. With F the gradient, x is optimal when each group has a level β that no F
exceeds where x can rise, and that none is below where x can fall. That level is the scalar.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from svmkit import Array, IncompatibleParts, Problem, Solution
from svmkit_plugins.compiled import aligned_zeros
from svmkit_plugins.solvers.smo_steps import MOST_VARIABLES, move_free, move_pairs
from svmkit_plugins.solvers.variables import Variables


class Standing(NamedTuple):
    """How far some variables are from optimal: `pull` is F − β, and `gap` their share of the duality gap."""

    pull: Array
    can_rise: Array
    can_fall: Array
    starts: Array
    violation: float
    gap: float


class Dual:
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
        self.space = aligned_zeros((min(len(row) + 32, MOST_VARIABLES) ** 2,), np.float64)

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

    def standing(self, active: Array) -> Standing:
        x, pull = self.x[active], self.F[active]
        headroom, footroom = self.hi[active] - x, x - self.lo[active]
        can_rise, can_fall = headroom > 0, footroom > 0
        starts, violation = np.searchsorted(active, self.starts), 0.0
        for group, (a, b) in enumerate(pairwise(starts)):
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
        return Standing(pull, can_rise, can_fall, starts, violation, float(move @ (size - curvature * move / 2)))

    def improve(self, chosen: Array, pull: Array, violation: float, goal: float, most: int, single: bool) -> int:
        """Cut the chosen variables' violation by the factor `goal`, in at most `most` moves. Count the moves."""
        starts, n = np.searchsorted(chosen, self.starts), len(chosen)
        # Fixed dummies fill the block up to whole vectors. If a group has no equality, the first
        # dummy is its slack: free and without effect, it gives that group one like the others.
        size, slack = (n + 32) // 32 * 32, starts[-2] < starts[-1]
        starts[starts == n] = size
        padded, ridge = np.pad(chosen, (0, size - n), mode="edge"), self.problem.ridge
        points, s = self.point[padded], self.s[padded]
        Q: Array = self.space.view(np.float32 if single else np.float64)[: size**2].reshape(size, size)
        self.gram.block(points, points, Q)
        if (s != 1).any():
            Q *= np.outer(s, s)
        Q.flat[:: size + 1] += ridge * self.curvature[padded]
        (F, *work), x, lo, hi = (
            aligned_zeros((5, size), Q.dtype),
            self.x[padded],
            self.lo[padded],
            self.hi[padded],
        )
        F[:n] = pull / violation
        Q[n:] = Q[:, n:] = x[n:] = lo[n:] = hi[n:] = 0
        if slack:
            lo[n], hi[n] = -np.inf, np.inf
        block = (Q, F, x, lo, hi, np.unique(starts), ridge * violation)
        moves, patience = 0, 40 * size + 200
        while moves < most:
            allowed = min(patience, most - moves)
            moves += (made := move_pairs(*block, goal, allowed, *work))
            if made < allowed:
                break
            if moves < most:
                move_free(*block)
                moves += 1
        self.value += float((x[:n] - self.x[chosen]) @ (pull + violation * F[:n])) / 2
        self.x[chosen] = x[:n]
        return moves
