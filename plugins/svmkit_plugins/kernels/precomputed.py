"""A kernel matrix that the caller supplies."""

import numpy as np

from svmkit import Array, Gram, Kernel, Matrix, dense

_TILE = 2**16
# If one column in so many is wanted, every cache line of a row is read anyway.
_SPARSEST = 8


class Precomputed(Kernel):
    """X is the kernel matrix itself: train × train at fit, and test × train at predict."""

    name = "precomputed"
    pairwise = True

    def __call__(self, X: Matrix, Z: Matrix) -> Array:
        return dense(X[:, Z[:, 0]])

    def exported(self, X: Array, Z: Matrix) -> Array:
        return self(X, Z)

    def gram(self, X: Matrix, Z: Matrix) -> Gram:
        return _GivenGram(X, Z[:, 0])


class _GivenGram(Gram):
    """Some of the columns of a matrix, read in place."""

    def __init__(self, matrix: Matrix, columns: Array) -> None:
        self.matrix, self.columns, self.shape = matrix, columns, (matrix.shape[0], len(columns))

    def tile(self, rows: Array, columns: Array, out: Array) -> Array:
        columns = self.columns[columns]
        if not isinstance(self.matrix, np.ndarray):
            out[:] = dense(self.matrix[rows][:, columns])
        elif len(columns) and (np.diff(columns) == 1).all():
            out[:] = self.matrix[rows, columns[0] : columns[-1] + 1]
        elif _SPARSEST * len(columns) < self.matrix.shape[1]:
            out[:] = self.matrix[rows[:, None], columns]
        else:
            # Whole rows and then their columns are several times as fast as single entries.
            for start in range(0, len(rows), step := 1 + _TILE // self.matrix.shape[1]):
                out[start : start + step] = self.matrix[rows[start : start + step]].take(columns, axis=1)
        return out

    def tile_dot(self, rows: Array, columns: Array, vector: Array, single: bool) -> Array:
        matrix, width = self.matrix, self.matrix.shape[1]
        if not isinstance(matrix, np.ndarray) or vector.ndim > 1 or _SPARSEST**2 * len(columns) < width:
            return super().tile_dot(rows, columns, vector, single)
        # Whole rows are multiplied where they lie, by a vector that is 0 for the other columns.
        padded = np.bincount(self.columns[columns], vector, width)
        if len(rows) and 2 * len(rows) > np.ptp(rows):
            return (matrix[rows.min() : rows.max() + 1] @ padded)[rows - rows.min()]
        return np.array([matrix[row] @ padded for row in rows.tolist()])
