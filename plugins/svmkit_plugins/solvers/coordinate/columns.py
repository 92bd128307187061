"""Primal coordinate descent, for losses without kinks under a regularizer with one, such as l1.

The variables x are w and the scalars. It keeps r = t − kink − A·x up to date, with a row for each piece of a loss,
whose multiplier is clip(r/curvature). An iteration takes the columns that are not 0 or that the gradient would move,
sweeps over them a few times, and extrapolates from those sweeps (Bertrand and Massias, 2021).
"""

import numpy as np
from scipy import sparse

from svmkit import Array, DualVariables, Monitor, PiecewiseRegularizer, Problem, Solution, compiled

_SWEEPS = 6
# After so many iterations, and at each doubling of them, the gap must have fallen tenfold.
_REVIEW = 1000
# A step takes a column's present curvature, or this share of its greatest. If that rises by more than this factor
# along the step, it takes the greatest, which always descends.
_LEAST_CURVATURE, _MOST_RISE = 1e-3, 1.5
# The extrapolation's small system is nearly singular once the sweeps' moves are parallel.
_DAMPING = 1e-12


def solve(problem: Problem, start: Solution, monitor: Monitor) -> Solution | None:
    """Sweep to the end; or, if that would take too long, return the start for another method."""
    V, R, size = DualVariables(problem), problem.regularizer, problem.design.size
    assert isinstance(R, PiecewiseRegularizer)
    A = _columns(problem, V)
    rows, softness = (V.lo, V.hi, 1 / V.curvature), (1 / V.curvature) @ A.power(2)
    columns = A.data, A.indptr.astype(np.int64), A.indices.astype(np.uint32), softness
    pieces = np.array([(*piece, anchor) for piece, anchor in zip(R.table.pieces, R.table.anchors, strict=True)], float)
    x, costs, transposed = np.zeros(A.shape[1]), np.append(np.zeros(size), problem.costs), A.T
    x[:size], x[size:] = (0 if part is None else part for part in (start.coef, start.scalars))

    def at(x: Array, r: Array) -> tuple[float, Array]:
        a = np.minimum(np.maximum(r / V.curvature, V.lo), V.hi)
        return problem.penalty(x[:size]) + a @ (r - V.curvature * a / 2) + costs @ x + problem.constant, a

    r, goal, due, earlier, least = V.linear - A @ x, monitor.tol / 2, _REVIEW, 1.0, np.inf
    while True:
        objective, a = at(x, r)
        w, v, scale = x[:size], transposed @ a - costs, abs(objective) or 1
        conjugate = R.strength * R.conjugate(v[:size] / R.strength, scale / R.strength)
        gap = (abs(problem.penalty(w) + conjugate - v[:size] @ w) + np.abs(v[size:]) @ np.abs(x[size:])) / scale
        monitor.estimate(least := min(least, gap))
        solution = Solution(V.merge(a), w.copy(), x[size:].copy())
        if gap <= goal or not monitor.remaining():
            if monitor.certify(solution).solved or monitor.limit_reached:
                return None
            goal = gap / 4
        if monitor.iterations >= due:
            if not least < earlier / 10:
                return solution
            due, earlier = 2 * due, least
        monitor.advance(1)
        moving = np.append((w != 0) | (R.prox(v[:size], R.strength) != 0), np.ones(len(x) - size, bool))
        active, trail = np.flatnonzero(moving & (softness > 0)), []
        for _ in range(_SWEEPS):
            _sweep(columns, rows, pieces, float(R.strength), size, costs, active, x, r)
            trail.append((x[active], r.copy()))
        ahead, (values, residuals) = x.copy(), map(np.array, zip(*trail, strict=True))
        mix = _anderson(np.diff(values, axis=0) * np.sqrt(softness[active]))
        ahead[active], residuals = mix @ values[1:], mix @ residuals[1:]
        if at(ahead, residuals)[0] < at(x, r)[0]:
            x, r = ahead, V.linear - A @ ahead


def _columns(problem: Problem, V: DualVariables) -> sparse.csc_array:
    rows = sparse.csr_array(problem.design.features.block(problem.rows[V.row]))
    rows.data *= np.repeat(problem.sign[V.row], np.diff(rows.indptr))
    return sparse.hstack([rows.tocsc(), sparse.csc_array(problem.offsets[V.row])], format="csc")


def _anderson(moves: Array) -> Array:
    """The weights, of sum 1, under which the moves cancel best."""
    products = moves @ moves.T
    weights = np.linalg.solve(products + (_DAMPING * products.trace() or 1) * np.eye(len(moves)), np.ones(len(moves)))
    return weights / weights.sum()


@compiled
def _prox(z: float, step: float, pieces: Array) -> float:
    """As `Piecewise.prox`."""
    slope = 0.0
    for k in range(len(pieces)):
        lo, hi, kink, q, anchor = pieces[k, 0], pieces[k, 1], pieces[k, 2], pieces[k, 3], pieces[k, 4]
        share = (z - kink - step * anchor) / (q + step)
        if q == 0 and lo <= share <= hi:
            return kink
        slope += min(max(share, lo), hi)
    return z - step * slope


@compiled
def _sweep(
    columns: tuple, rows: tuple, pieces: Array, strength: float, size: int, costs: Array, active: Array, x: Array,
    r: Array,
) -> None:  # fmt: skip
    """A proximal Newton step in each active variable in turn."""
    (values, ends, places, greatest), (lo, hi, steep) = columns, rows
    for j in active:
        first, last = np.uint64(ends[j]), np.uint64(ends[j + 1])
        downhill, curvature, old = -costs[j], 0.0, x[j]
        for e in range(first, last):
            i = places[e]
            free = r[i] * steep[i]
            downhill += values[e] * min(max(free, lo[i]), hi[i])
            curvature += values[e] ** 2 * steep[i] * ((lo[i] < free) & (free < hi[i]))
        for h in (max(curvature, _LEAST_CURVATURE * greatest[j]), greatest[j]):
            new = _prox(old + downhill / h, strength / h, pieces) if j < size else old + downhill / h
            step, x[j], after = new - x[j], new, -costs[j]
            if step == 0:
                break
            for e in range(first, last):
                i = places[e]
                r[i] -= step * values[e]
                after += values[e] * min(max(r[i] * steep[i], lo[i]), hi[i])
            if (downhill - after) * (new - old) <= _MOST_RISE * h * (new - old) ** 2:
                break
