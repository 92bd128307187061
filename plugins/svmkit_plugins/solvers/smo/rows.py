"""SMO on kernel rows that it holds itself, for small problems, and for a few thousand rows with few support vectors.

There the rounds of `blocks` are so short that the interpreter would take most of their time. Here a compiled loop
does the rounds, and returns only to ask for the rows of further violators.
"""

import numpy as np

from svmkit import Array, Monitor
from svmkit_plugins.compiled import aligned, compiled
from svmkit_plugins.solvers.smo.dual import Dual, largest, measure
from svmkit_plugins.solvers.smo.pairs import move_pairs

_MOST_VARIABLES, _MOST_HELD, _FIRST_BATCH = 3000, 768, 40
_ALL_AT_ONCE = 330


def suits(dual: Dual) -> bool:
    """Whether the problem is small, starts at zero, has an equality on each variable, and one variable to a row."""
    plain = dual.starts[-2] == len(dual.x) <= min(dual.gram.shape[0], _MOST_VARIABLES)
    return plain and not dual.x.any()


def approach(dual: Dual, monitor: Monitor, aim: float, real: type) -> bool:
    """Move towards a relative gap of `aim`, and say whether that was reached before the room for rows ran out."""
    count = len(dual.x)
    room = min(_MOST_HELD, (count + 31) // 32 * 32)
    K: Array = np.empty((room, count), real)
    space = aligned(((room + 5) * room,), real, np.empty)
    slot, slope, (can_rise, can_fall) = np.full(count, -1), np.empty(count), np.empty((2, count), bool)
    variables = dual.linear.copy(), dual.x, dual.lo, dual.hi, dual.curvature, dual.reach, dual.margin
    state = variables, np.arange(count), dual.starts, slope, can_rise, can_fall
    fixed = dual.linear, dual.s, dual.problem.ridge, dual.problem.constant, aim
    scratch, held = (space, np.empty((3, room)), np.empty(room, np.int64), dual.starts[:-1].copy()), 0
    while most := min(monitor.remaining(), 40 * count):
        moves, reached = _rounds(K, slot, state, *fixed, most, *scratch)
        monitor.advance(moves)
        batch = max(_FIRST_BATCH, held // 4, count * (count <= _ALL_AT_ONCE))
        new = np.concatenate([largest(slope, can_rise, batch), largest(-slope, can_fall, batch)])
        if reached or moves >= most or not 0 < len(new) <= room - held:
            return reached
        dual.gram.block(dual.point[new], dual.point, K[held : held + len(new)])
        slot[new], held = np.arange(held, held + len(new)), held + len(new)
    return False


@compiled
def _rounds(
    K: Array, slot: Array, state: tuple, linear: Array, s: Array, ridge: float, constant: float, aim: float, most: int,
    space: Array, limits: Array, chosen: Array, edges: Array,
) -> tuple[int, bool]:  # fmt: skip
    """Solve blocks of the variables that have a `slot` in K, until one that has none is a violator.

    On return, `can_rise` and `can_fall` mark only those without a slot that are violators, or nearly so.
    """
    (F, x, lo, hi, curvature, _, _), _, starts, slope, can_rise, can_fall = state
    moves, made = 0, -1
    while True:
        violation, gap = measure(state[0], state[1], starts, slope, can_rise, can_fall)
        value, outside, size = constant, 0.0, 0
        for group in range(len(edges) - 1):
            edges[group] = size
            for v in range(starts[group], starts[group + 1]):
                value += x[v] * (linear[v] + F[v]) / 2
                need = max(slope[v] if can_rise[v] else -np.inf, -slope[v] if can_fall[v] else -np.inf)
                if slot[v] < 0:
                    outside, near = max(outside, need), need > -0.1 * violation
                    can_rise[v], can_fall[v] = near and need == slope[v], near and need != slope[v]
                elif need > -0.2 * violation:
                    chosen[size], size = v, size + 1
        if gap <= aim * abs(value) or made == 0 or size == 0 or moves >= most or (made > 0 and outside > 0):
            return moves, gap <= aim * abs(value)

        # Fixed dummies fill the block up to whole vectors.
        edges[-1] = padded = (size + 31) // 32 * 32
        table = space[: (padded + 5) * padded].reshape((padded + 5, padded))
        f, y, low, high = table[padded], limits[0, :padded], limits[1, :padded], limits[2, :padded]
        for i in range(padded):
            v, real = chosen[min(i, size - 1)], i < size
            source, row, scale = K[slot[v]], table[i], s[v] * real
            for j in range(padded):
                row[j] = scale * s[chosen[j]] * source[chosen[j]] if j < size else 0
            row[i] += ridge * curvature[v]
            f[i], y[i], table[padded + 4, i] = slope[v] / violation, x[v], 0
            low[i], high[i] = (lo[v], hi[v]) if real else (x[v], x[v])
        goal = 0.05 if outside > 0 else min(max(aim * abs(value) / gap / 3, 2e-3), 0.1)
        work = table[padded + 1], table[padded + 2], table[padded + 3], table[padded + 4]
        made = move_pairs(table[:padded], f, y, low, high, edges, ridge * violation, goal, most - moves, *work)
        moves += made
        for i in range(size):
            v = chosen[i]
            if y[i] != x[v]:
                source, step = K[slot[v]], s[v] * (y[i] - x[v]) / ridge
                for j in range(len(F)):
                    F[j] -= step * s[j] * source[j]
                F[v], x[v] = F[v] - curvature[v] * (y[i] - x[v]), y[i]
