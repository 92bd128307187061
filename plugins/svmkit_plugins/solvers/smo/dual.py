"""One problem's dual and its gradient F, on a kernel matrix that is never held. The symbols are in `variables`."""

from typing import NamedTuple

import numpy as np

from svmkit import Array, Monitor, Problem, Solution
from svmkit_plugins.compiled import aligned
from svmkit_plugins.solvers.smo.active_set import ActiveSet
from svmkit_plugins.solvers.smo.pairs import VECTOR, move_pairs
from svmkit_plugins.solvers.smo.variables import Variables, measure

# Single precision is too coarse once the bound on a step's error is this many times the violation that the step set
# out to mend. The bound is about twenty times the usual error.
_COARSE = 2.0
# The active-set method seldom needs more steps for each variable. If rounding makes it cycle, this ends it.
_STEPS_EACH = 20


class Kkt(NamedTuple):
    """How far some variables are from the KKT conditions: `slope` is F − β, and `gap` their share of the gap."""

    slope: Array
    can_rise: Array
    can_fall: Array
    starts: Array
    violation: float
    gap: float


class Dual(Variables):
    def __init__(self, problem: Problem, start: Solution) -> None:
        super().__init__(problem, start)
        self.product, self.gram = problem.design.kernel.product, problem.design.kernel.gram
        self.scaled, self.curved = (self.s != 1).any(), self.curvature.any()
        self.F, self.value = np.zeros(len(self.x)), 0.0
        self._rounding = 0 if self.gram.rounding is None else self.gram.rounding.mean() * np.abs(self.s).max()
        self.meet_equalities()

    def refresh(self, active: Array, single: bool) -> None:
        """Bring F up to date on the active variables."""
        coef = self.coef()
        points, wanted = self.point[active], None
        if len(active) < len(self.x):
            wanted = np.zeros(len(coef), bool)
            wanted[points] = True
        scores = self.product.update(coef, wanted, single)[points]
        some = slice(None) if wanted is None else active
        self.F[some] = self.linear[some] + self.margin[some] - self.s[some] * scores
        if self.curved:
            self.F[some] -= self.curvature[some] * self.x[some]
        if wanted is None:
            self.value = float(self.x @ (self.linear + self.F - self.margin)) / 2 + self.problem.constant

    def error(self, step: Array) -> float:
        """A bound on the error that single precision adds to F, when x changes by a step."""
        return float(self._rounding * np.linalg.norm(step) / self.problem.ridge)

    def widen_margin(self, by: float) -> None:
        """Aim to put the free rows so far inside the flat side of their kinks, and not on them.

        On the steep side an error costs C, and on the flat side only the row's multiplier. Where C is far above the
        multipliers, as with separable classes, that spares digits which rounding may not allow.
        """
        self.margin = by * (self.curvature == 0) * ((self.lo == 0).astype(float) - (self.hi == 0))

    def kkt(self, active: Array) -> Kkt:
        slope, (can_rise, can_fall) = np.empty(len(active)), np.empty((2, len(active)), bool)
        starts = active.searchsorted(self.starts)
        variables = self.F, self.x, self.lo, self.hi, self.curvature, self.reach, self.margin
        violation, gap = measure(variables, active, starts, slope, can_rise, can_fall)
        return Kkt(slope, can_rise, can_fall, starts, violation, gap)

    def move_pairs(
        self, chosen: Array, slope: Array, violation: float, goal: float, most: int, single: bool
    ) -> tuple[int, bool]:
        """Cut the chosen variables' violation by the factor `goal`, in at most `most` moves.

        Count the moves, and say whether they were kept. They are not if single precision was too coarse for them.
        """
        starts, n = chosen.searchsorted(self.starts), len(chosen)
        # Fixed dummies fill the block up to whole vectors. If a group has no equality, the first
        # dummy is its slack: free and without effect, it gives that group one like the others.
        size, slack = (n // VECTOR + 1) * VECTOR, starts[-2] < starts[-1]
        starts[starts == n] = size
        padded = chosen.take(np.arange(size), mode="clip")
        Q = self._hessian(padded, np.float32 if single else np.float64)
        (F, diagonal, *work), x, lo, hi = aligned((5, size), Q.dtype), self.x[padded], self.lo[padded], self.hi[padded]
        F[:n] = slope / violation
        x[n:] = lo[n:] = hi[n:] = 0
        if slack:
            Q[n] = Q[:, n] = 0
            lo[n], hi[n] = -np.inf, np.inf
        unit, diagonal[:] = self.problem.ridge * violation, Q.diagonal()
        moves = move_pairs(
            Q, F, x, lo, hi, np.array(sorted(set(starts))), unit, goal, most, diagonal, work[0], work[1], work[2], None
        )
        if single and self.error(x[:n] - self.x[chosen]) > _COARSE * violation:
            return moves, False
        self._accept(chosen, x[:n], slope, violation * F[:n])
        return moves, True

    def solve_exactly(self, chosen: Array, slope: Array, goal: float, monitor: Monitor) -> None:
        """Bring the chosen variables' violation down to `goal` by the active-set method."""
        ridge, x = self.problem.ridge, self.x[chosen]
        F, group = ridge * slope, self.starts.searchsorted(chosen, side="right") - 1
        Q = self._hessian(chosen, np.float64)
        method = ActiveSet(Q, F, x, self.lo[chosen], self.hi[chosen], group, len(self.starts) - 2)
        left, done = _STEPS_EACH * len(chosen), False
        while not done and (most := min(monitor.remaining(), left)):
            steps, done = method.advance(ridge * goal, most)
            monitor.advance(steps)
            left -= steps
        self._accept(chosen, x, slope, F / ridge)

    def _hessian(self, chosen: Array, real: type) -> Array:
        """λ·Q on some variables."""
        points, s = self.point[chosen], self.s[chosen]
        Q = self.gram.block(points, points, aligned((len(chosen), len(chosen)), real, np.empty))
        if self.scaled:
            Q *= np.outer(s, s)
        if self.curved:
            Q.flat[:: len(Q) + 1] += self.problem.ridge * self.curvature[chosen]
        return Q

    def _accept(self, chosen: Array, x: Array, slope_before: Array, slope_after: Array) -> None:
        self.value += float((x - self.x[chosen]) @ (slope_before + slope_after)) / 2
        self.x[chosen] = x


def largest(values: Array, among: Array, count: int) -> Array:
    """The places of the largest values within a mask."""
    places = np.flatnonzero(among)
    return places[np.argpartition(values[places], -count)[-count:]] if len(places) > count else places
