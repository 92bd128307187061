"""SMO's compiled loops. The problem and its symbols are those of `smo_blocks`."""

import numpy as np

from svmkit import Array
from svmkit_plugins.compiled import compiled

MOST_VARIABLES = 2048
_INDEX = MOST_VARIABLES - 1
_BARRED = 1e30


@compiled
def _key(value: float, index: int) -> int:
    """An integer that sorts as the value does, with the index in its lowest bits.

    The maximum of such keys vectorises, where a search for the position of a maximum does not.
    """
    bits = np.float32(value).view(np.int32)
    ordered = np.int32(bits ^ np.int32(np.int32(bits >> 31) & 0x7FFFFFFF))
    return np.int32(np.int32(ordered & ~_INDEX) | np.int32(index))  # type: ignore[return-value]


@compiled
def solve_block(
    Q: Array, F: Array, x: Array, lo: Array, hi: Array, starts: Array, unit: float, goal: float, steps: int, work: Array
) -> int:
    """Move pairs of variables of one group, until no group's violation is above `goal`; count the moves.

    F is in multiples of `unit`, which keeps it within single precision's range. The second variable
    of a pair is the one that gains most (Fan, Chen and Lin, 2005).
    """
    real = Q.dtype.type
    diagonal, cannot_rise, cannot_fall, centres = work[0], work[1], work[2], work[3]
    scale = real(0)
    for k in range(len(x)):
        diagonal[k] = Q[k, k]
        scale = max(scale, abs(Q[k, k]))
        cannot_rise[k] = 0 if x[k] < hi[k] else _BARRED
        cannot_fall[k] = 0 if x[k] > lo[k] else _BARRED
    scale = scale if scale > 0 else real(1)
    flattest = real(scale * (1e-6 if Q.itemsize == 4 else 1e-14))

    group, settled, taken = 0, 0, 0
    while taken < steps and settled < len(starts) - 1:
        group = (group + 1) % (len(starts) - 1)
        a, b = starts[group], starts[group + 1]
        f, no_rise, no_fall, centre = F[a:b], cannot_rise[a:b], cannot_fall[a:b], centres[group]
        highest = lowest = np.int32(-(2**31))
        for k in range(len(f)):
            highest = max(highest, _key((f[k] - centre) - no_rise[k], k))
            lowest = max(lowest, _key((centre - f[k]) - no_fall[k], k))
        i, j = highest & _INDEX, lowest & _INDEX
        if no_rise[i] or no_fall[j] or not f[i] - f[j] > goal:
            settled += 1
            continue
        centres[group] = (f[i] + f[j]) / 2

        row, d, top, own, best = Q[a + i, a:b], diagonal[a:b], f[i], diagonal[a + i], np.int32(0)
        for k in range(len(f)):
            drop, bend = top - f[k] - no_fall[k], own + d[k] - real(2) * row[k]
            drop = drop if drop > 0 else real(0)
            gain = np.float32(scale * drop * drop / (bend if bend > flattest else flattest))
            best = max(best, np.int32(np.int32(gain.view(np.int32) & ~_INDEX) | np.int32(k)))
        i, j = a + i, a + (best & _INDEX if best > _INDEX else j)

        bend = max(diagonal[i] + diagonal[j] - real(2) * Q[i, j], flattest)
        room_i, room_j = hi[i] - x[i], x[j] - lo[j]
        move = min(unit * (F[i] - F[j]) / bend, room_i, room_j)
        x[i] = hi[i] if move == room_i else x[i] + move
        x[j] = lo[j] if move == room_j else x[j] - move
        for k in (i, j):
            cannot_rise[k] = 0 if x[k] < hi[k] else _BARRED
            cannot_fall[k] = 0 if x[k] > lo[k] else _BARRED
        rising, falling, change = Q[i], Q[j], real(move / unit)
        for k in range(len(F)):
            F[k] -= change * (rising[k] - falling[k])
        taken, settled = taken + 1, 0
    return taken
