"""The free scalars that minimise a convex problem's objective, for given coefficients.

The objective is evaluated afresh at the result, so no threshold here can make a certificate false.
"""

from bisect import bisect_left

import numpy as np

from svmkit.base.arrays import Array
from svmkit.optim.problem import Problem
from svmkit.parts.loss import PiecewiseLoss

# Stands for the infinite steepness of a jump, without the NaN of 0·∞.
_JUMP = 1e150
_MANY_ROWS = 3000
# A slope is 0 if it is this share of its terms, which is the rounding of a long sum.
_FLAT = 1e-12
# A slope has a clear sign if it is this share of one row's, far above that rounding.
_CLEAR = 1e-9
# The search for the ends of an interval starts and ends at these distances. An end past `_UNBOUNDED` is none.
_NEAREST, _FARTHEST, _UNBOUNDED = 1e-3, 1e12, 1e11


def best_scalars(problem: Problem, residuals: Array, guess: Array | None) -> Array:
    """Minimise over each scalar in turn, which is exact where no row has two of them.

    `residuals` are those at β = 0. Where a whole interval is optimal, this is its midpoint, or its
    lower end if the problem asks for the lowest. Partitions cannot sort their breakpoints together, so there
    the solver's guess stands, unless it lies in such an interval.
    """
    scalars = np.zeros(len(problem.costs)) if guess is None else guess.copy()
    if problem.partitioned:
        for k in range(len(scalars)):
            scalars[k] += _across_flat(problem, residuals, scalars, k)
        return scalars
    tables = [loss.table for loss, _ in problem.terms if isinstance(loss, PiecewiseLoss)]
    # On many rows, the root of a slope without jumps takes far less time and memory than its breakpoints.
    smooth = problem.count > _MANY_ROWS and all(piece.q for table in tables for piece in table.pieces)
    piecewise = len(tables) == len(problem.terms) and (problem.lowest or not smooth)
    for k, cost in enumerate(problem.costs):
        start, scalars[k] = scalars[k], 0
        r, e = residuals - problem.offsets.dot(scalars) if scalars.any() else residuals, problem.offsets[:, k]
        best = _piecewise_minimum(problem, r, e, cost, start) if piecewise else _minimum(problem, r, e, cost, start)
        scalars[k] = best if problem.domain is None else _within(problem.domain, r, e, best)
    return scalars


def _across_flat(problem: Problem, residuals: Array, scalars: Array, k: int) -> float:
    """How far a scalar is from the middle, or the lower end, of a wide interval around it in which it is optimal."""

    def is_flat(steps: Array) -> Array:
        slopes, sizes = problem.bare.total(_slope_sums, residuals, scalars, k, steps)
        return np.abs(problem.costs[k] - slopes) <= _FLAT * (sizes + abs(problem.costs[k]))

    sides = np.array([-_NEAREST, _NEAREST])
    if not (flat := is_flat(sides)).any():
        return 0.0
    inside, outside = sides[flat][[0, -1]], _FARTHEST * np.sign(sides)
    # Bisecting asinh gives relative precision at any scale.
    for _ in range(32):
        flat = is_flat(middle := np.sinh((np.arcsinh(inside) + np.arcsinh(outside)) / 2))
        inside, outside = np.where(flat, middle, inside), np.where(flat, outside, middle)
    ends = inside[np.abs(inside) < _UNBOUNDED]
    return 0.0 if not len(ends) else float(ends[0] if problem.lowest else ends.mean())


def _slope_sums(block: Problem, residuals: Array, scalars: Array, k: int, steps: Array) -> tuple[Array, Array]:
    """How fast the losses fall with a scalar at each of some steps, and the size of its terms."""
    u, e = residuals - block.offsets.dot(scalars), block.offsets[:, k]
    rate, sums = block.weight * e, np.empty((2, len(steps)))
    for j, step in enumerate(steps):
        moved = u - step * e if block.domain is None else np.clip(u - step * e, *block.domain)
        slopes = block.each(lambda loss, u: loss.slope(u), moved)
        sums[:, j] = rate @ slopes, np.abs(rate) @ np.abs(slopes)
    return sums[0], sums[1]


def _piecewise_minimum(problem: Problem, r: Array, e: Array, cost: float, start: float) -> float:
    if len(r) > _MANY_ROWS and (near := _near_rows(problem, r, e, cost, start)):
        rows, cost, reach = near
        some = problem.reweighted(problem.weight * rows)
        return float(np.clip(_by_breakpoints(some, r[rows], e[rows], cost), start - reach, start + reach))
    return _by_breakpoints(problem, r, e, cost)


def _near_rows(problem: Problem, r: Array, e: Array, cost: float, start: float) -> tuple[Array, float, float] | None:
    """If the minimum is within a short reach of `start`: the rows whose slopes change there, and the others' cost."""
    size = float(np.abs(r[:: 1 + len(r) // 200] - start * e[:: 1 + len(r) // 200]).mean())
    for reach in (3e-3 * size, 0.1 * size) if problem.domain is None else ():
        rows, sums = np.empty(len(r), bool), np.zeros(3)
        for loss, some in problem.chunks():
            left, right = (loss.slope(r[some] - beta * e[some]) for beta in (start - reach, start + reach))
            rows[some] = left != right
            sums += np.array([left, right, left * ~rows[some]]) @ (problem.weight[some] * e[some])
        (at_left, at_right, of_others), rounding = cost - sums, _CLEAR * (abs(cost) + problem.weight[0])
        if at_left < -rounding and at_right > rounding:
            return rows, of_others, reach
    return None


def _by_breakpoints(problem: Problem, r: Array, e: Array, cost: float) -> float:
    """The objective's slope in β is cost + Σ clip(steep·(β − middle), low, high): search its breakpoints."""
    ramps = []
    for loss, span in problem.terms:
        assert isinstance(loss, PiecewiseLoss)
        moved = slice(None) if e[span].all() else e[span] != 0
        residual, offset = r[span][moved], e[span][moved]
        rate = -problem.weight[span][moved] * offset
        for lo, hi, kink, q in loss.table.pieces:
            if q or np.isfinite(hi - lo):
                steep = -rate * offset / q if q else np.full(len(rate), _JUMP)
                ends = rate * lo, rate * hi
                ramps.append([steep, (residual - kink) / offset, np.minimum(*ends), np.maximum(*ends)])
    if not ramps:
        return 0.0
    steep, middle, low, high = np.concatenate(ramps, axis=1)
    if not len(steep):
        return 0.0
    if not (smooth := steep < _JUMP).any():
        return _by_jumps(middle, low, high, cost, problem.lowest)
    corners = [middle[smooth] + end[smooth] / steep[smooth] for end in (low, high)]
    breaks = np.unique(np.concatenate([middle[~smooth], *corners]))
    breaks = breaks[np.isfinite(breaks)]
    if not len(breaks):
        return float((steep @ middle - cost) / steep.sum())
    reach = np.abs(breaks).max() or 1
    probes = np.concatenate([[breaks[0] - reach], (breaks[:-1] + breaks[1:]) / 2, [breaks[-1] + reach]])

    def slopes(beta: float) -> Array:
        return np.minimum(np.maximum(steep * (beta - middle), low), high)

    def line(j: int) -> tuple[float, float, bool]:
        """The slope at the j-th probe, its derivative, and whether both vanish."""
        each = slopes(probes[j])
        slope, curvature = cost + each.sum(), steep @ (smooth & (low < each) & (each < high))
        return slope, curvature, not curvature and abs(slope) <= _FLAT * np.abs(each).sum()

    rising = bisect_left(probes, 0, key=lambda beta: cost + slopes(beta).sum())
    corner = breaks[min(max(rising - 1, 0), len(breaks) - 1)]
    for j in range(max(rising - 1, 0), min(rising + 1, len(probes))):
        slope, curvature, flat = line(j)
        if flat:
            return float(breaks[max(j - 1, 0)] if problem.lowest else np.clip(probes[j], breaks[0], breaks[-1]))
        if curvature:
            root = probes[j] - slope / curvature
            if (j == 0 or breaks[j - 1] <= root) and (j == len(breaks) or root <= breaks[j]):
                return float(root)
    return float(corner)


def _by_jumps(places: Array, low: Array, high: Array, cost: float, lowest: bool) -> float:
    """Where a slope that only jumps crosses 0: a weighted quantile of the places."""
    order = places.argsort()
    rises = (high - low)[order].cumsum()
    needed, rounding = -cost - low.sum(), _FLAT * (rises[-1] + abs(cost))
    first, last = places[order.take(rises.searchsorted([needed - rounding, needed + rounding]), mode="clip")]
    return float(first if lowest else (first + last) / 2)


def _minimum(problem: Problem, r: Array, e: Array, cost: float, start: float) -> float:
    """The root of the objective's slope in β, bracketed outwards from `start`."""
    from scipy.optimize import brentq

    def slope(beta: float) -> float:
        u = r - beta * e if problem.domain is None else np.clip(r - beta * e, *problem.domain)
        return cost - float((problem.weight * e) @ problem.each(lambda loss, u: loss.slope(u), u))

    direction = -np.sign(slope(start))
    for reach in _NEAREST * 8.0 ** np.arange(20) if direction else ():
        end = start + direction * reach
        if direction * slope(end) >= 0:
            return float(brentq(slope, start, end, xtol=1e-14, disp=False))
    return float(start)


def _within(domain: tuple[Array, Array], r: Array, e: Array, beta: float) -> float:
    """The nearest β at which the hard constraints that it moves hold."""
    moved = e != 0
    ends = [(r[moved] - limit[moved]) / e[moved] for limit in domain]
    return float(min(max(beta, np.minimum(*ends).max(initial=-np.inf)), np.maximum(*ends).min(initial=np.inf)))
