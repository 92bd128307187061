"""Compiled products with the rows of a stored kernel matrix, or of a sparse one. Importing this imports numba."""

import numpy as np

from svmkit.base.arrays import Array
from svmkit.base.compiled import compiled_in_place

# After a change of scale, equal coefficients differ in their last bit.
_LAST_BIT = 5e-16
# So many rows are transposed at a time, which keeps the lines being written in the first-level cache.
_LINE = 64
# Whole stretches are summed for at least so many rows and columns, if they are at most so many times the columns.
_FEWEST_ROWS, _FEWEST_COLUMNS, _SPARSEST = 4, 32, 4


@compiled_in_place
def add_rows(K: Array, rows: Array, weights: Array, count: int, columns: Array, out: Array, space: Array) -> None:
    """Add weights[:count]·K[rows[:count]][:, columns] to `out`. `space` is scratch space, as long as a row of K.

    The columns are unsigned, which spares a test. They are those of a pair of classes, or of a fold, and so mostly fill
    one or two stretches. Whole stretches vectorise, and are summed first.
    """
    if count >= _FEWEST_ROWS and len(columns) >= _FEWEST_COLUMNS:
        first, last = len(space), 0
        for at in columns:
            first, last = min(first, at), max(last, at)
        middle, below, above = (first + last) // 2, first, last + 1
        for at in columns:
            below, above = max(below, at if at <= middle else first), min(above, at if at > middle else last + 1)
        if below - first + last - above < _SPARSEST * len(columns):
            for start, stop in ((first, below + 1), (above, last + 1)):
                _sum_stretch(K, rows, weights, count, start, space[start:stop])
            for j in range(len(columns)):
                out[j] += space[columns[j]]
            return
    for k in range(count):
        row, weight = K[rows[k]], weights[k]
        for j in range(len(columns)):
            out[j] += weight * row[columns[j]]


@compiled_in_place
def _sum_stretch(K: Array, rows: Array, weights: Array, count: int, start: int, total: Array) -> None:
    for j in range(len(total)):
        total[j] = 0
    whole = count - count % 4
    for k in range(0, whole, 4):
        A, B, C, D = K[rows[k], start:], K[rows[k + 1], start:], K[rows[k + 2], start:], K[rows[k + 3], start:]
        a, b, c, d = weights[k], weights[k + 1], weights[k + 2], weights[k + 3]
        for j in range(len(total)):
            total[j] += (a * A[j] + b * B[j]) + (c * C[j] + d * D[j])
    for k in range(whole, count):
        A, a = K[rows[k], start:], weights[k]
        for j in range(len(total)):
            total[j] += a * A[j]


@compiled_in_place
def update_scores(
    K: Array, slot: Array, starts: Array, points: Array, coef: Array, seen: Array, scores: Array, rows: Array,
    weights: Array, space: Array,
) -> None:  # fmt: skip
    """Turn each problem's scores at `seen` into those at `coef`. The last three arrays are scratch space."""
    for problem in range(len(starts) - 1):
        first, last = starts[problem], starts[problem + 1]
        new, old, own, out = coef[first:last], seen[first:last], points[first:last], scores[first:last]
        changed = support = 0
        for j in range(len(new)):
            changed += abs(new[j] - old[j]) > _LAST_BIT * abs(new[j])
            support += new[j] != 0
        # Starting afresh then costs little more, and forgets the rounding errors so far.
        afresh, count = changed > 0 and 2 * changed >= support, 0
        for j in range(len(new) if changed else 0):
            step = new[j] if afresh else new[j] - old[j]
            rows[count], weights[count] = slot[own[j]], step
            count += abs(step) > _LAST_BIT * abs(new[j])
            out[j], old[j] = 0 if afresh else out[j], new[j]
        add_rows(K, rows, weights, count, own, out, space)


@compiled_in_place
def mirror(strip: Array, start: int, K: Array) -> None:
    """Copy some rows of a symmetric matrix, from the diagonal on, into those rows and columns of K."""
    height, width = strip.shape
    for i in range(height):
        source, row = strip[i], K[start + i, start:]
        for j in range(width):
            row[j] = source[j]
    for j in range(height, width):
        row = K[start + j, start : start + height]
        for i in range(height):
            row[i] = strip[i, j]


@compiled_in_place
def multiply(K: Array, ends: Array, places: Array, weights: Array, rows: Array, out: Array) -> None:
    """Set `out` to the product of a CSR matrix with K[rows]ᵀ. Four rows at a time come from memory twice as fast."""
    last = len(rows) - 1
    for i in range(0, len(rows), 4):
        j, m, n = min(i + 1, last), min(i + 2, last), min(i + 3, last)
        A, B, C, D = K[rows[i]], K[rows[j]], K[rows[m]], K[rows[n]]
        for k in range(len(out)):
            a = b = c = d = 0.0
            for e in range(np.uint64(ends[k]), np.uint64(ends[k + 1])):
                at, weight = places[e], weights[e]
                a, b, c, d = a + weight * A[at], b + weight * B[at], c + weight * C[at], d + weight * D[at]
            out[k, i], out[k, j], out[k, m], out[k, n] = a, b, c, d


@compiled_in_place
def gather(store: Array, slots: Array, columns: Array, out: Array) -> None:
    """Set `out` to store[slots][:, columns], in the rows whose slot is not −1."""
    for k in range(len(slots)):
        source, row = store[slots[k]], out[k]
        for j in range(len(columns) if slots[k] >= 0 else 0):
            row[j] = source[columns[j]]


@compiled_in_place
def complete(
    store: Array, slots: Array, new: Array, held: Array, held_slots: Array, others: Array, block: Array, first: int
) -> None:
    """Fill the slots of new columns, from the held ones and from `block[:, first:]`, which is K[others][:, new]."""
    for start in range(0, len(new), _LINE):
        stop = min(start + _LINE, len(new))
        for j in range(len(others)):
            for k in range(start, stop):
                store[slots[k], others[j]] = block[j, first + k]
        for j in range(len(held)):
            for k in range(start, stop):
                store[slots[k], held[j]] = store[held_slots[j], new[k]]


@compiled_in_place
def add_sparse_squares(values: Array, places: Array, ends: Array, weights: Array, out: Array) -> None:
    """Add a half H of Bᵀ·diag(weights)·B = H + Hᵀ to `out`, for B in CSR form. The indices are unsigned."""
    for i in range(len(weights)):
        own, at = values[ends[i] : ends[i + 1]], places[ends[i] : ends[i + 1]]
        for k in range(len(own)):
            line, factor = out[at[k]], weights[i] * own[k]
            for j in range(k):
                line[at[j]] += factor * own[j]
            line[at[k]] += factor * own[k] / 2
