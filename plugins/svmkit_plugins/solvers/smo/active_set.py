"""An active-set method on a dense block, for duals on which pairs crawl (Scheinberg, 2006).

    repeat: take the Newton step on the free variables, as far as their bounds allow;
            if one met its bound, fix it there, and else free the worst violators.

The Cholesky factor R of the free variables' Hessian is updated, so a step costs their number squared, however
ill-conditioned Q is. Along a flat direction the step simply runs to a bound. The symbols are those of `variables`.
"""

import numpy as np
from scipy.linalg.lapack import dpstrf

from svmkit import Array, blas_threads
from svmkit_plugins.compiled import compiled

# Q's diagonal is raised by this share, a little more than rounding, so that R exists. That makes a solve one proximal
# step, whose fixed point is the optimum.
_DAMPING = 1e-14
# A variable whose pivot is below this share of its diagonal depends on the others, and at first waits outside R.
_DEPENDENT = 1e-11
# Entries read between two returns to the interpreter, which is when Ctrl-C and the time limit are heard.
_WORK_PER_CALL = 3e8
# Finding violators costs a pass over the block for each free variable, so several are freed at once.
_MOST_FREED = 8


@compiled
def cost(free: int, size: int) -> float:
    """About how many entries the method reads, if it takes a step for every fourth free variable."""
    return free / 4 * (free**2 + free * size / _MOST_FREED)


class ActiveSet:
    """Improves x and its gradient F in place, and overwrites Q. Each `group` below `equalities` keeps its sum."""

    def __init__(self, Q: Array, F: Array, x: Array, lo: Array, hi: Array, group: Array, equalities: int) -> None:
        size = len(x)
        # Adding ρ within each group changes no feasible step, and makes the Hessian definite if it is so along those.
        rho = float(np.median(Q.diagonal())) or float(Q.diagonal().max()) or 1.0
        Q.flat[:: size + 1] += (damping := _DAMPING * (np.abs(Q.diagonal()) + rho))
        self._block = Q, F, x, lo, hi, group, rho, damping
        self._R, self._free, self._count = np.empty((size, size)), np.empty(size, np.int64), 0
        self._solved = np.empty((equalities + 1, size))
        if len(inside := np.flatnonzero((lo < x) & (x < hi))):
            H, unit = np.zeros((len(inside), len(inside))), np.empty(len(inside))
            _scaled_hessian(Q, inside, group, equalities, rho, H, unit)
            with blas_threads(len(H) ** 3 / 3):
                factor, order, rank, _ = dpstrf(H.T, _DEPENDENT, lower=True, overwrite_a=True)
            order, self._count = order[:rank] - 1, rank
            np.multiply(factor.T[:rank, :rank], unit[order], out=self._R[:rank, :rank])
            self._free[:rank] = inside[order]

    def advance(self, goal: float, most: int) -> tuple[int, bool]:
        """Take at most so many steps. Count them, and say whether no violation is above `goal` or above rounding."""
        most = min(most, 1 + int(_WORK_PER_CALL / ((self._count + _MOST_FREED) * len(self._free))))
        self._count, steps = take_steps(*self._block, self._R, self._free, self._count, self._solved, goal, most)
        return steps, steps < most


@compiled
def _scaled_hessian(Q: Array, free: Array, group: Array, equalities: int, rho: float, H: Array, unit: Array) -> None:
    """Fill the upper triangle of the free variables' Hessian, scaled by `unit` to a diagonal of 1."""
    for i in range(len(free) - 1, -1, -1):
        row, own = Q[free[i]], group[free[i]] if group[free[i]] < equalities else -1
        unit[i] = np.sqrt(abs(row[free[i]] + rho * (own >= 0)))
        for j in range(i, len(free)):
            H[i, j] = (row[free[j]] + rho * (group[free[j]] == own)) / (unit[i] * unit[j])


@compiled
def factor_free(
    Q: Array, x: Array, lo: Array, hi: Array, group: Array, equalities: int, damping: Array, R: Array, free: Array
) -> tuple[float, int]:
    """Begin as `ActiveSet` does, but a variable at a time, which suits few. Return ρ, and the number of those in R."""
    rho, m, column, nothing = 0.0, 0, np.empty(len(x)), np.empty((0, len(x)))
    for j in range(len(x)):
        rho += abs(Q[j, j]) / len(x)
    rho = rho if rho > 0 else 1.0
    for j in range(len(x)):
        damping[j] = _DAMPING * (abs(Q[j, j]) + rho)
        Q[j, j] += damping[j]
        if lo[j] < x[j] < hi[j]:
            free[m] = j
            for i in range(m + 1):
                column[i] = Q[j, free[i]] + rho * (group[j] == group[free[i]] and group[j] < equalities)
            _append(R, m, column, damping[j], nothing)
            m += R[m, m] ** 2 > _DEPENDENT * column[m]
    return rho, m


@compiled
def take_steps(
    Q: Array, F: Array, x: Array, lo: Array, hi: Array, group: Array, rho: float, damping: Array,
    R: Array, free: Array, m: int, solved: Array, goal: float, most: int,
) -> tuple[int, int]:  # fmt: skip
    """`free[:m]` are the variables of R. `solved` holds R⁻ᵀ times each group's indicator, and last R⁻ᵀF."""
    size, equalities = len(x), len(solved) - 1
    z, d, basis = solved[-1], np.empty(size), np.empty(solved.shape)
    seen, level, need = x.copy(), np.zeros(equalities + 1), np.empty(size)
    steps, idle, stationary = 0, 0, False
    while steps < most and idle <= _MOST_FREED:
        noise = _violations(F, x, lo, hi, group, free[:m], level, need)
        for i in range(m):
            z[i] = F[free[i]] - level[group[free[i]]]
            for k in range(equalities):
                solved[k, i] = group[free[i]] == k
        _forward(R, m, solved)
        if stationary:
            # The free variables' gradients are all at their level but for rounding, which tells how large that is.
            before, least = m, max(goal / 2, 2 * noise)
            # Alone, a variable would gain its violation squared over its diagonal, which `damping` follows.
            for j in range(size):
                need[j] = need[j] ** 2 / damping[j] if need[j] > least else 0
            for _ in range(1 if idle else min(_MOST_FREED, 2 + size // (m + 1))):
                j = int(np.argmax(need))
                if need[j] > 0:
                    for i in range(m):
                        d[i] = Q[j, free[i]] + rho * (group[j] == group[free[i]] and group[j] < equalities)
                    for k in range(equalities):
                        solved[k, m] = group[j] == k
                    z[m], d[m] = F[j] - level[group[j]], Q[j, j] + rho * (group[j] < equalities)
                    _append(R, m, d, damping[j], solved)
                    free[m], need[j], m = j, 0, m + 1
            if m == before:
                break

        stationary, gain = False, 0.0
        while steps < most and not stationary:
            steps += 1
            _newton_direction(R, m, solved, basis, group, free, d)
            t, blocking = 1.0, -1
            for i in range(m):
                room = ((hi[free[i]] if d[i] > 0 else lo[free[i]]) - x[free[i]]) / d[i] if d[i] else np.inf
                if room < t:
                    t, blocking = room, i
            for i in range(m):
                x[free[i]] = min(max(x[free[i]] + t * d[i], lo[free[i]]), hi[free[i]])
                z[i] -= t * basis[-1, i]
                gain += t * basis[-1, i] ** 2
            stationary = blocking < 0
            if not stationary:
                x[free[blocking]] = hi[free[blocking]] if d[blocking] > 0 else lo[free[blocking]]
                _delete(R, m, blocking, solved, free)
                m -= 1
        idle = 0 if gain > 0 else idle + 1
        for j in range(size):
            if x[j] != seen[j]:
                change, seen[j], row = x[j] - seen[j], x[j], Q[j]
                for i in range(size):
                    F[i] -= change * row[i]
    return m, steps


@compiled
def _violations(
    F: Array, x: Array, lo: Array, hi: Array, group: Array, free: Array, level: Array, need: Array
) -> float:
    """Fill in each group's level, and how far each fixed variable violates it. Return the same for the free ones."""
    for k in range(len(level) - 1):
        total, members, top, bottom = 0.0, 0, -np.inf, np.inf
        for j in free:
            total, members = total + F[j] * (group[j] == k), members + (group[j] == k)
        for j in range(0 if members else len(x)):
            if group[j] == k:
                top, bottom = max(top, F[j] if x[j] < hi[j] else top), min(bottom, F[j] if x[j] > lo[j] else bottom)
        level[k] = total / members if members else bottom if bottom < np.inf else top
    for j in range(len(x)):
        slope = F[j] - level[group[j]]
        need[j] = max(slope if x[j] < hi[j] else -np.inf, -slope if x[j] > lo[j] else -np.inf)
    noise = 0.0
    for j in free:
        noise, need[j] = max(noise, abs(F[j] - level[group[j]])), -np.inf
    return noise


@compiled
def _forward(R: Array, m: int, vectors: Array) -> None:
    """Multiply each vector by R⁻ᵀ."""
    for i in range(m):
        row = R[i, i + 1 : m]
        for k in range(len(vectors)):
            vectors[k, i] /= R[i, i]
            rest, own = vectors[k, i + 1 : m], vectors[k, i]
            for j in range(len(row)):
                rest[j] -= own * row[j]


@compiled
def _newton_direction(R: Array, m: int, solved: Array, basis: Array, group: Array, free: Array, d: Array) -> None:
    """d = R⁻¹·r, where r, the last row of `basis`, is R⁻ᵀF less its projection on the groups' R⁻ᵀ·indicator."""
    for k in range(len(solved)):
        v = basis[k]
        for i in range(m):
            v[i] = solved[k, i]
        for earlier in range(k):
            u, inner, square = basis[earlier], 0.0, 0.0
            for i in range(m):
                inner, square = inner + u[i] * v[i], square + u[i] * u[i]
            for i in range(m if square > 0 else 0):
                v[i] -= inner / square * u[i]
    for i in range(m - 1, -1, -1):
        row, known, total = R[i, i + 1 : m], d[i + 1 : m], basis[-1, i]
        for j in range(len(row)):
            total -= row[j] * known[j]
        d[i] = total / R[i, i]
    # Each sum must hold to the last bit, or a group's only variable would be pushed against its bound.
    for k in range(len(solved) - 1):
        total, size = 0.0, 0.0
        for i in range(m):
            if group[free[i]] == k:
                total, size = total + d[i], size + abs(d[i])
        for i in range(m if total else 0):
            if group[free[i]] == k:
                d[i] = 0 if abs(total) == size else d[i] - total / size * abs(d[i])


@compiled
def _append(R: Array, m: int, column: Array, least: float, solved: Array) -> None:
    """Give R one more variable, whose column of the Hessian is given, and extend `solved` by its entries at m."""
    _forward(R, m, column.reshape((1, len(column))))
    square = column[m]
    for i in range(m):
        R[i, m], square = column[i], square - column[i] ** 2
    R[m, m] = np.sqrt(max(square, least))
    for vector in solved:
        total = vector[m]
        for i in range(m):
            total -= column[i] * vector[i]
        vector[m] = total / R[m, m]


@compiled
def _delete(R: Array, m: int, place: int, solved: Array, free: Array) -> None:
    """Take a column out of R, and make it triangular again by Givens rotations."""
    for i in range(place + 1):
        row = R[i, place:m]
        for j in range(len(row) - 1):
            row[j] = row[j + 1]
    for i in range(place, m - 1):
        upper, lower = R[i, i : m - 1], R[i + 1, i:m]
        length = np.sqrt(upper[0] ** 2 + lower[1] ** 2)
        c, s = upper[0] / length, lower[1] / length
        for j in range(len(upper)):
            upper[j], lower[j] = c * upper[j] + s * lower[j + 1], c * lower[j + 1] - s * upper[j]
        for v in solved:
            v[i], v[i + 1] = c * v[i] + s * v[i + 1], c * v[i + 1] - s * v[i]
        free[i] = free[i + 1]
