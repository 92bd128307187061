"""SMO's own step, on a dense block: move the two variables that gain most. The symbols are those of `variables`."""

import numpy as np

from svmkit import Array, compiled_in_place
from svmkit_plugins.compiled import prefetch

# A block has fewer variables than this mask has values.
_INDEX = 2**12 - 1
# Subtracted from the gradient of a variable at its bound, so that a maximum skips it without a branch.
_BARRED = 1e30
# A pair's curvature counts as at least this share of the largest diagonal entry: a few roundings. LIBSVM calls it τ.
_TAU_SINGLE, _TAU_DOUBLE = 1e-6, 1e-14
# A matrix with longer rows is not in the processor's cache. Asking for every so-many-th entry fetches most of a row.
_CACHED_ROW, _PREFETCH_STRIDE = 1000, 3
VECTOR = 32
"""Blocks are padded to a multiple of this, as a loop's scalar remainder would take as long as the rest."""


@compiled_in_place
def _key(value: float, index: int) -> np.int32:
    """An integer that sorts as the value does, with the index in its lowest bits.

    The maximum of such keys vectorises, where a search for the position of a maximum does not.
    """
    bits = np.float32(value).view(np.int32)
    ordered = np.int32(bits ^ np.int32(np.int32(bits >> 31) & 0x7FFFFFFF))
    return np.int32(np.int32(ordered & ~_INDEX) | np.int32(index))


@compiled_in_place
def _gather(Q: Array, i: int, diagonal: Array, source: tuple) -> None:
    K, slots, columns, scales, shift, gathered = source
    if not gathered[i]:
        row, values, gathered[i] = Q[i], K[slots[i]], True
        for k in range(0, len(row) if len(values) > _CACHED_ROW else 0, _PREFETCH_STRIDE):
            prefetch(values, columns[k])
        for k in range(len(row)):
            row[k] = scales[i] * scales[k] * values[columns[k]] - shift
        row[i] = diagonal[i]


@compiled_in_place
def move_pairs(
    Q: Array, F: Array, x: Array, lo: Array, hi: Array, starts: Array, unit: float, goal: float, steps: int,
    diagonal: Array, cannot_rise: Array, cannot_fall: Array, centres: Array, source: tuple | None,
) -> int:  # fmt: skip
    """Move pairs of variables of one group, until no group's violation is above `goal`; count the moves.

    F is in multiples of `unit`, which keeps it within single precision's range. The second variable
    of a pair is the one that gains most (Fan, Chen and Lin, 2005). The three arrays after `diagonal` are scratch space.
    With a `source`, each row of Q is gathered from there when it is first needed.
    """
    real = Q.dtype.type
    scale = real(0)
    for k in range(len(x)):
        scale = max(scale, abs(diagonal[k]))
        cannot_rise[k] = 0 if x[k] < hi[k] else _BARRED
        cannot_fall[k] = 0 if x[k] > lo[k] else _BARRED
    scale = scale if scale > 0 else real(1)
    tau = real(scale * (_TAU_SINGLE if Q.itemsize == 4 else _TAU_DOUBLE))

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

        if source is not None:
            _gather(Q, a + i, diagonal, source)
        row, d, top, own, best = Q[a + i, a:b], diagonal[a:b], f[i], diagonal[a + i], np.int32(0)
        for k in range(len(f)):
            drop, curvature = top - f[k] - no_fall[k], own + d[k] - real(2) * row[k]
            drop = drop if drop > 0 else real(0)
            gain = np.float32(scale * drop * drop / (curvature if curvature > tau else tau))
            best = max(best, np.int32(np.int32(gain.view(np.int32) & ~_INDEX) | np.int32(k)))
        i, j = a + i, a + (best & _INDEX if best > _INDEX else j)

        if source is not None:
            _gather(Q, j, diagonal, source)
        curvature = max(diagonal[i] + diagonal[j] - real(2) * Q[i, j], tau)
        room_i, room_j = hi[i] - x[i], x[j] - lo[j]
        move = min(unit * (F[i] - F[j]) / curvature, room_i, room_j)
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
