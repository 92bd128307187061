"""Products in double precision with rows that are stored in single. Importing this imports numba."""

from svmkit.base.arrays import Array
from svmkit.base.compiled import compiled_in_place


@compiled_in_place
def scores(X: Array, rows: Array, shift: Array, w: Array, out: Array) -> None:
    """(X[rows] − shift)·w."""
    for k in range(len(rows)):
        row, total = X[rows[k]], 0.0
        for j in range(len(w)):
            total += (row[j] - shift[j]) * w[j]
        out[k] = total


@compiled_in_place
def combine(X: Array, rows: Array, shift: Array, weights: Array, out: Array) -> None:
    """Add weights·(X[rows] − shift) to `out`."""
    for k in range(len(rows)):
        row, weight = X[rows[k]], weights[k]
        for j in range(len(shift) if weight else 0):
            out[j] += weight * (row[j] - shift[j])
