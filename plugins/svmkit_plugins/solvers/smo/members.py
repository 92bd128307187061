"""The compiled loops that solve a batch's members. The symbols are those of `variables`.

    repeat: bring the gradient F up to date, in double precision, from the kernel rows of the variables that moved;
            take the variables that violate the KKT conditions, or nearly do, as a block;
            improve the block by pairs in single precision, or by the active-set method.

A member stops when it needs a kernel row that is not held, marks that as `wanted`, and goes on at the next call.
"""

import numpy as np

from svmkit import Array, add_rows, compiled, compiled_in_place
from svmkit_plugins.compiled import aligned
from svmkit_plugins.solvers.smo.active_set import cost, factor_free, take_steps
from svmkit_plugins.solvers.smo.pairs import VECTOR, move_pairs
from svmkit_plugins.solvers.smo.variables import measure, middle

PAIRS, ACTIVE_SET, ENDED = range(3)
# `left` counts iterations, `idle` the rounds since the least `gap` last halved, and `moves` and `work` those of pairs.
STATE = np.dtype(
    [(name, np.int64) for name in ("stage", "left", "idle", "moves", "waited")]
    + [(name, np.float64) for name in ("gap", "value", "constant", "work")]
)

# A block of pairs stays in the second-level cache. The active-set method holds two matrices of its block's size.
_BLOCK, _EXACT_BLOCK = 704, 1500
# A variable is left out of the block if its bound holds it by this share of the violation.
_SAFELY = 0.2
# A block, with the rows that it has gathered, is kept while this share of it is still needed.
_WORTH_KEEPING = 0.6
# On each side, a round asks for the kernel rows of so many violators, or of this share of those that it has.
_FEWEST_NEW, _GROWTH = 32, 0.25
_BINS = 64
# A block that leaves violators out is not worth solving well. Single precision cannot cut a violation by much more.
_ROUGH, _FINEST = 0.1, 1e-4
_MOVES_EACH = 10
# A well-conditioned problem takes a few moves for each variable of its block. Pairs crawl at this many.
_CRAWL = 12
# A move takes as long, for each variable of its block, as reading this many entries in `active_set.cost`.
_MOVE_COST = 2
# Pairs always get about a millisecond, so that an easy fit never waits for the active-set method to be compiled.
_LEAST_WORK = 5e6
# Rounds without progress before giving up; and the same once the gap is small enough, or blocks are solved exactly.
_PATIENCE, _SHORT_PATIENCE = 12, 2
# Entries read between two returns to the interpreter, which is when Ctrl-C and the time limit are heard.
_WORK_PER_CALL = 3e8
# A variable within this share of the largest from its bound is there but for rounding.
_AT_BOUND = 1e-9


def scratch(variables: int, groups: int, pairs: bool) -> tuple[tuple[Array, ...], ...]:
    """Working space for members of up to so many variables: for the gradient, for choosing a block, and for that."""
    size = (min(variables, _BLOCK) // VECTOR + 1) * VECTOR if pairs else min(variables, _EXACT_BLOCK)
    real, whole, flags = (
        np.empty((3, variables + 1)),
        np.empty((3, variables + 1), np.int64),
        np.empty((3, variables), bool),
    )
    return (
        (np.arange(variables), real[0], flags[0], flags[1], whole[0], real[1], real[2], np.empty(groups + 1, np.int64)),
        (whole[1], np.empty(groups + 1, np.int64), np.empty((4 * groups, _BINS + 1), np.int64), whole[2], flags[2]),
        (
            aligned(((size + 6) * size if pairs else 0,), np.float32, np.empty),
            *np.empty((4, size)),
            np.empty(size, np.int64),
            np.empty(size, np.uint32),
            np.empty(size, bool),
            np.empty(groups + 1, np.int64),
        ),
    )


@compiled_in_place
def by_pairs(
    members: Array, state: Array, starts: Array, groups: int, variables: tuple, fixed: tuple, kernel: tuple,
    ridge: float, aim: float, enough: float, space: tuple,
) -> None:  # fmt: skip
    (_, x, lo, hi, curvature, _, _), (_, _, s, point), (K, slot, _) = variables, fixed, kernel
    slope, (chosen, edges, _, _, _) = space[0][1], space[1]
    table, y, low, high, scales, slots, columns, gathered, parts = space[2]
    budget = _WORK_PER_CALL
    for member in members:
        own, first, size = state[member], starts[member * groups], 0
        count = starts[(member + 1) * groups] - first
        while budget > 0:
            violation, needed = _look(own, member, starts, groups, variables, fixed, kernel, ridge, aim, enough, space)
            if violation <= 0:
                break
            kept, (block, whole) = (
                size,
                _choose(own, first, groups, violation, _BLOCK, size, False, fixed, kernel, space),
            )
            if not block:
                break
            size = abs(block)
            padded, slack = (size // VECTOR + 1) * VECTOR, edges[groups - 1] < size
            Q = table[: padded * padded].reshape((padded, padded))
            vectors = table[padded * padded : (padded + 6) * padded].reshape((6, padded))
            f, diagonal, largest, free = vectors[0], vectors[1], 0.0, 0
            for i in range(size):
                v = first + chosen[i]
                f[i], y[i], low[i], high[i] = slope[chosen[i]] / violation, x[v], lo[v], hi[v]
                slots[i], columns[i], free = slot[point[v]], point[v], free + (lo[v] < x[v] < hi[v])
                largest = max(largest, abs(s[v] ** 2 * K[slots[i], point[v]] + ridge * curvature[v]))
            largest = largest if largest > 0 else 1.0
            # Under one equality a constant can be taken from Q, and with it the digits that all its entries share.
            level = groups == 2 and not slack
            for i in range(size):
                scales[i], level = s[first + chosen[i]] / np.sqrt(largest), level and s[first + chosen[i]] == 1
            shift = K[slots[0], columns[size - 1]] / largest if level else 0.0
            for i in range(size):
                own_entry = scales[i] ** 2 * K[slots[i], columns[i]] - shift
                diagonal[i] = own_entry + ridge * curvature[first + chosen[i]] / largest
            # Fixed dummies fill the block up to whole vectors. If a group has no equality, the first dummy is its
            # slack: free and without effect, it gives that group one like the others.
            for i in range(size, padded):
                f[i] = diagonal[i] = y[i] = low[i] = high[i] = scales[i] = 0
                slots[i], columns[i] = slots[0], columns[0]
            if slack:
                low[size], high[size] = -np.inf, np.inf
            stretches = 0
            for group in range(groups):
                if edges[group] < edges[group + 1]:
                    parts[stretches], stretches = edges[group], stretches + 1
            parts[stretches] = padded
            for i in range(padded):
                vectors[4, i], gathered[i] = 0, gathered[i] and block < 0 < kept
            goal = min(max(needed / 3, _FINEST), _ROUGH) if whole else _ROUGH
            moves = move_pairs(
                Q, f, y[:padded], low, high, parts[: stretches + 1], ridge * violation / largest, goal,
                min(_MOVES_EACH * size, own.left), diagonal, vectors[2], vectors[3], vectors[4],
                (K, slots, columns, scales, shift, gathered),
            )  # fmt: skip
            for i in range(size):
                x[first + chosen[i]] = y[i]
            own.left, own.moves, own.work = own.left - moves, own.moves + moves, own.work + _MOVE_COST * moves * padded
            budget -= (_MOVE_COST * moves + count) * size
            own.idle += 1
            if own.moves > _CRAWL * size and own.work > _LEAST_WORK + cost(free, size) and own.gap > enough:
                own.stage, own.idle = ACTIVE_SET, 0
                break


@compiled
def by_active_set(
    members: Array, state: Array, starts: Array, groups: int, variables: tuple, fixed: tuple, kernel: tuple,
    ridge: float, aim: float, enough: float, space: tuple,
) -> None:  # fmt: skip
    (_, x, lo, hi, curvature, _, _), (_, _, s, point), (K, slot, _) = variables, fixed, kernel
    slope, (chosen, edges, _, _, _) = space[0][1], space[1]
    _, y, low, high, f, group, columns, _, _ = space[2]
    budget = _WORK_PER_CALL
    for member in members:
        own, first = state[member], starts[member * groups]
        while budget > 0:
            violation, needed = _look(own, member, starts, groups, variables, fixed, kernel, ridge, aim, enough, space)
            if violation <= 0:
                break
            size, whole = _choose(own, first, groups, violation, _EXACT_BLOCK, 0, True, fixed, kernel, space)
            if not size:
                break
            Q, scales, free = np.empty((size, size)), np.empty(size), 0
            for k in range(groups):
                for i in range(edges[k], edges[k + 1]):
                    v = first + chosen[i]
                    f[i], y[i], low[i], high[i], group[i] = ridge * slope[chosen[i]], x[v], lo[v], hi[v], k
                    columns[i], scales[i], free = point[v], s[v], free + (lo[v] < x[v] < hi[v])
            if 3 * free > 2 * _EXACT_BLOCK:
                own.stage = ENDED
                break
            for i in range(size):
                source, row = K[slot[columns[i]]], Q[i]
                for j in range(size):
                    row[j] = scales[i] * scales[j] * source[columns[j]]
                row[i] += ridge * curvature[first + chosen[i]]
            R, order, solved, damping = (
                np.empty((size, size)),
                np.empty(size, np.int64),
                np.empty((groups, size)),
                np.empty(size),
            )
            rho, rank = factor_free(Q, y[:size], low, high, group, groups - 1, damping, R, order)
            goal = ridge * violation * (min(needed / 10, _ROUGH) if whole else _ROUGH)
            most = min(own.left, size + int(_WORK_PER_CALL / ((rank + 8) * size)))
            _, steps = take_steps(
                Q, f[:size], y[:size], low, high, group, rho, damping, R, order, rank, solved, goal, most
            )
            for i in range(size):
                x[first + chosen[i]] = y[i]
            own.left, budget = own.left - steps, budget - (steps * (rank + 8) + size + rank**2) * size
            own.idle += 1


@compiled_in_place
def _look(
    own: Array, member: int, starts: Array, groups: int, variables: tuple, fixed: tuple, kernel: tuple, ridge: float,
    aim: float, enough: float, space: tuple,
) -> tuple[float, float]:  # fmt: skip
    """Bring a member's F up to date, and measure it. Return the violation, and the factor that the gap has to fall by.

    The violation is 0 if the member is to stop here: it waits for kernel rows, or its stage has ended.
    """
    first, last = starts[member * groups], starts[(member + 1) * groups]
    F, x, curvature = variables[0][first:last], variables[1][first:last], variables[4][first:last]
    seen, linear, s, point = fixed[0][first:last], fixed[1][first:last], fixed[2][first:last], fixed[3][first:last]
    (K, slot, wanted), (everyone, slope, can_rise, can_fall, rows, weights, change, ends) = kernel, space[0]
    moved, waiting = 0, False
    for v in range(len(x)):
        if x[v] != seen[v]:
            rows[moved], weights[moved], moved = slot[point[v]], s[v] * (x[v] - seen[v]) / ridge, moved + 1
            if slot[point[v]] < 0:
                wanted[point[v]] = waiting = True
    if waiting:
        return 0.0, 0.0
    for v in range(len(x)):
        change[v] = 0
    add_rows(K, rows, weights, moved, point, change)
    value = own.constant
    for v in range(len(x)):
        F[v], seen[v] = F[v] - s[v] * change[v] - curvature[v] * (x[v] - seen[v]), x[v]
        value += x[v] * (linear[v] + F[v]) / 2
    for group in range(groups + 1):
        ends[group] = starts[member * groups + group] - first
    lo, hi, reach, margin = (
        variables[2][first:last],
        variables[3][first:last],
        variables[5][first:last],
        variables[6][first:last],
    )
    violation, gap = measure((F, x, lo, hi, curvature, reach, margin), everyone, ends, slope, can_rise, can_fall)
    gap = gap / abs(value) if value else np.inf
    # Far from the end the gap jumps about, and it is the dual's relative rise that shows progress.
    rising = gap > enough and value - own.value > max(1e-4 * min(gap, 1) ** 2, 1e-14) * abs(value)
    if gap < own.gap / 2 or rising:
        own.gap, own.idle = min(gap, own.gap), 0
    own.value = value
    stalled = own.idle > (_SHORT_PATIENCE if gap <= enough or own.stage == ACTIVE_SET else _PATIENCE)
    if gap <= aim or not violation > 0 or not own.left or (stalled and gap <= enough):
        own.stage, own.gap = ENDED, gap
    elif stalled:
        own.stage, own.idle = own.stage + 1, 0
    else:
        return violation, aim / gap
    return 0.0, 0.0


@compiled_in_place
def _choose(
    own: Array, first: int, groups: int, violation: float, most: int, kept: int, all_free: bool, fixed: tuple,
    kernel: tuple, space: tuple,
) -> tuple[int, bool]:  # fmt: skip
    """Choose a block of at most so many variables. Return its size, and whether it has all the violators.

    The size is negative if the last block, of size `kept`, will do; and 0 if the member has to wait for kernel rows.
    Variables compete within their group and side, and those without a kernel row apart from the others.
    """
    (_, slope, can_rise, can_fall, _, _, _, ends), (chosen, edges, counts, cell, inside) = space[0], space[1]
    point, (_, slot, wanted), count = fixed[3][first:], kernel, ends[groups]
    held = new = outside = 0
    for group in range(groups):
        for v in range(np.uint64(ends[group]), np.uint64(ends[group + 1])):
            up, down = slope[v] if can_rise[v] else -np.inf, -slope[v] if can_fall[v] else -np.inf
            need = 1.0 if all_free and can_rise[v] and can_fall[v] else max(up, down) / violation
            missing = slot[point[v]] < 0
            needed = need > (0 if missing else -_SAFELY)
            rank = int((1 - min(max(need, -_SAFELY), 1.0)) * ((_BINS - 1) / (1 + _SAFELY)))
            cell[v] = (4 * group + 2 * missing + (down > up)) * _BINS + rank if needed else -1
            held, new, outside = (
                held + (needed & ~missing),
                new + (needed & missing),
                outside + (need > 0 and not inside[v]),
            )
    if kept and not outside and held + new >= _WORTH_KEEPING * kept:
        own.waited = False
        return -kept, True
    # The rows that were asked for last get their turn before any more are.
    quota_new = 0 if own.waited else max(_FEWEST_NEW, int(_GROWTH * held))
    limited = held + new > most or new > quota_new
    if limited:
        _share_out(counts, cell[:count], most, quota_new)
    size, whole, waiting = 0, True, False
    for group in range(groups):
        edges[group] = size
        for v in range(np.uint64(ends[group]), np.uint64(ends[group + 1])):
            inside[v] = cell[v] >= 0
            if limited and inside[v]:
                kind, rank = cell[v] // _BINS, cell[v] % _BINS
                counts[kind, rank] -= 1
                inside[v] = counts[kind, rank] >= 0
                whole &= inside[v] or not ((can_rise[v] and slope[v] > 0) or (can_fall[v] and slope[v] < 0))
            chosen[size], size = v, size + inside[v]
    edges[groups] = size
    for i in range(size if new else 0):
        if slot[point[chosen[i]]] < 0:
            wanted[point[chosen[i]]] = waiting = True
    own.waited = waiting
    return (0 if waiting else size), whole


@compiled_in_place
def _share_out(counts: Array, cells: Array, most: int, quota_new: int) -> None:
    """Set `counts` to how many variables to take from each cell: of each kind in turn, the worst violators first."""
    for kind in range(len(counts)):
        for rank in range(_BINS + 1):
            counts[kind, rank] = 0
    for cell in cells:
        if cell >= 0:
            counts[cell // _BINS, cell % _BINS] += 1
    totals, kinds = counts[:, _BINS], 0
    for kind in range(len(counts)):
        for rank in range(_BINS):
            counts[kind, rank] *= quota_new > 0 or not kind & 2
            totals[kind] += counts[kind, rank]
        totals[kind] = min(totals[kind], quota_new if kind & 2 else most)
        kinds += totals[kind] > 0
    # The smallest kinds go first, and what they leave of their equal share goes to the others.
    while kinds:
        kind = -1
        for other in range(len(counts)):
            if totals[other] > 0 and (kind < 0 or totals[other] < totals[kind]):
                kind = other
        share = min(totals[kind], most // kinds)
        most, kinds, totals[kind] = most - share, kinds - 1, 0
        for rank in range(_BINS):
            counts[kind, rank] = min(counts[kind, rank], share)
            share -= counts[kind, rank]


@compiled_in_place
def find_levels(F: Array, x: Array, lo: Array, hi: Array, starts: Array, lowest: bool, levels: Array) -> None:
    """Each member's scalars. Where a whole interval is optimal, that is its middle or its `lowest` value."""
    members, scalars = levels.shape
    for member in range(members):
        for k in range(scalars):
            first, last = starts[member * (scalars + 1) + k], starts[member * (scalars + 1) + k + 1]
            near, top, bottom, free_sum, free = 0.0, -np.inf, np.inf, 0.0, 0
            for v in range(first, last):
                near = max(near, _AT_BOUND * abs(x[v]))
            for v in range(first, last):
                close = min(near, _AT_BOUND * (hi[v] - lo[v]))
                rises, falls = x[v] < hi[v] - close, x[v] > lo[v] + close
                top, bottom = max(top, F[v] if rises else -np.inf), min(bottom, F[v] if falls else np.inf)
                free_sum, free = free_sum + F[v] * (rises & falls), free + (rises & falls)
            levels[member, k] = free_sum / free if free else top if lowest and top > -np.inf else middle(top, bottom)
