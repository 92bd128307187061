"""The dual's variables that lie in intervals: one for each piece of a row's loss, of R, and of the bounds on w.

A coefficient counts as one more row, whose residual is wⱼ. A variable a with the row's residual u is optimal where

    u − kink − q·a + Σ side·z = 0,   s·z = 0,   s = side·(a − end) ≥ 0,   z ≥ 0,

with a slack s and a multiplier z for each finite end. A loss that is not piecewise has L*′(a/c) for kink + q·a.
"""

from typing import NamedTuple

import numpy as np

from svmkit import Array, ConvexLoss, PiecewiseLoss, PiecewiseRegularizer, Problem

# Numerical slopes beyond this stand for infinite ones.
_STEEPEST = 1e9
# The step of a finite difference, as a share of the distance to the nearer end.
_DIFFERENCE = 1e-4
# An equality has no barrier, so it is given this share of the softness that a row at a kink has.
_EQUALITY = 1e-2


class BoxStep(NamedTuple):
    a: Array
    s: Array
    z: Array


class Boxes:
    """The variables `a`, each of its `row`; and for each finite end, the variable that it is `at`, with s and z."""

    def __init__(self, problem: Problem, lower: Array, upper: Array) -> None:
        count, R, self._smooth = problem.count, problem.regularizer, []
        self.length, parts, filled = count + len(lower), [], 0

        def add(rows: Array, c: Array, lo: float, hi: float, kink: Array | float, q: float) -> slice:
            nonlocal filled
            parts.append(np.broadcast_arrays(rows, c, c * lo, c * hi, kink, q / c))
            return slice(filled, filled := filled + len(rows))

        for loss, span in problem.terms:
            assert isinstance(loss, ConvexLoss)
            rows, c = np.arange(span.start, span.stop), problem.weight[span]
            for piece in loss.table.pieces if isinstance(loss, PiecewiseLoss) else ():
                add(rows, c, *piece)
            if not isinstance(loss, PiecewiseLoss):
                lo, hi = (slope if abs(slope) < _STEEPEST else slope * np.inf for slope in loss.slopes)
                self._smooth.append((loss, add(rows, c, lo, hi, 0, 0)))
        self.of_rows, columns = slice(0, filled), count + np.arange(len(lower))
        for piece in R.pieces() if isinstance(R, PiecewiseRegularizer) else ():
            add(columns, np.full(len(lower), R.strength), *piece)
        self.of_bounds, free = slice(filled, None), lower < upper
        for end, chosen, lo, hi in (
            (lower, free, -np.inf, 0),
            (upper, free, 0, np.inf),
            (upper, ~free, -np.inf, np.inf),
        ):
            chosen = chosen & np.isfinite(end)
            add(columns[chosen], np.ones(chosen.sum()), lo, hi, end[chosen], 0)
        self.row, self.weight, self.lo, self.hi, self.kink, self.q = map(np.concatenate, zip(*parts, strict=True))
        self.moves = self.lo < self.hi
        low, high = (np.flatnonzero(np.isfinite(end) & self.moves) for end in (self.lo, self.hi))
        self.at, self.side = np.append(low, high), np.repeat([1.0, -1.0], [len(low), len(high)])
        self.end = np.append(self.lo[low], self.hi[high])
        self._equalities = np.flatnonzero((self.lo == -np.inf) & (self.hi == np.inf) & (self.q == 0))

    def begin(self, reach: Array) -> None:
        """Start midway between two ends, and at each variable's `reach` from a single one."""
        self.reach = reach
        with np.errstate(invalid="ignore"):
            choices = [(self.lo + self.hi) / 2, self.lo + reach, self.hi - reach]
        self.a = np.select([np.isfinite(choice) for choice in choices], choices, 0.0)
        self.s = self.side * (self.a[self.at] - self.end)

    def centre(self, u: Array, mu: float) -> None:
        """Take each z at s·z = μ, and higher where that meets the first condition."""
        self.z = mu / self.s + np.maximum(-self.side * self._excess(u)[0][self.at], 0)

    def by_row(self, values: Array) -> Array:
        return np.bincount(self.row, values, self.length)

    def linearise(self, u: Array, mu: float, usual_reach: float) -> Array:
        """Eliminate s and z, which leaves da = (excess + du)/softness. Return each row's curvature."""
        self.excess, softness = self._excess(u)
        self._ratio = self.z / self.s
        softness = softness + np.bincount(self.at, self._ratio, len(self.a))
        softness[self._equalities] += _EQUALITY * mu / (self.reach[self._equalities] * usual_reach)
        self.stiffness = np.divide(1, softness, out=np.zeros(len(softness)), where=self.moves)
        return self.by_row(self.stiffness)

    def aim(self, mu: float, predicted: BoxStep | None) -> Array:
        """Aim at s·z = μ, less the second-order term of a predicted step. Return each row's da at du = 0."""
        self._wanted, self._push = 0.0, self.excess
        if predicted:
            self._wanted = (mu - predicted.s * predicted.z) / self.s
            self._push = self.excess + np.bincount(self.at, self.side * self._wanted, len(self.a))
        return self.by_row(self.stiffness * self._push)

    def step(self, du: Array) -> BoxStep:
        da = self.stiffness * (self._push + du[self.row])
        ds = self.side * da[self.at]
        return BoxStep(da, ds, self._wanted - self.z - self._ratio * ds)

    def overshoot(self, step: BoxStep) -> float:
        """The inverse of the longest step that stays inside."""
        return -min((step.s / self.s).min(initial=0), (step.z / self.z).min(initial=0))

    def gap(self, step: BoxStep | None = None, t: float = 0) -> float:
        return float((self.s + t * step.s) @ (self.z + t * step.z) if step else self.s @ self.z)

    def move(self, step: BoxStep, t: float) -> None:
        self.a, self.s, self.z = self.a + t * step.a, self.s + t * step.s, self.z + t * step.z

    def limit(self, predicted: BoxStep) -> tuple[Array, Array]:
        """The variables where the path ends, and which of them hold their row at a kink.

        Near the end a step to μ = 0 takes nearly all of either s or z, which tells whether an end holds (Tapia, 1980).
        """
        held, a = 2 * predicted.s < -self.s, np.clip(self.a + predicted.a, self.lo, self.hi)
        at_kink = self.moves & (self.q == 0)
        a[self.at[held]], at_kink[self.at[held]] = self.end[held], False
        return a, at_kink

    def _excess(self, u: Array) -> tuple[Array, Array]:
        """u − kink − q·a, and its fall with a."""
        excess, softness = u[self.row] - self.kink - self.q * self.a, self.q.copy() if self._smooth else self.q
        for loss, span in self._smooth:
            c, (lo, hi) = self.weight[span], loss.slopes
            slope = np.clip(self.a[span] / c, np.nextafter(lo, hi), np.nextafter(hi, lo))
            room = np.minimum(np.minimum(slope - lo, hi - slope), 1 + np.abs(slope))
            nudge = np.maximum(_DIFFERENCE * room, 4 * np.abs(np.spacing(slope))) * np.where(2 * slope > lo + hi, -1, 1)
            here = loss.conjugate_slope(slope)
            excess[span] -= here
            softness[span] = np.maximum((loss.conjugate_slope(slope + nudge) - here) / (nudge * c), 0)
        return excess, softness
