"""A kernel matrix that the caller supplies."""

import numpy as np

from svmkit import Array, Gram, Kernel, Matrix, dense

_TILE = 2**16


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
        elif 8 * len(columns) < self.matrix.shape[1]:
            out[:] = self.matrix[rows[:, None], columns]
        else:
            # Whole rows and then their columns are several times as fast as single entries.
            for start in range(0, len(rows), step := 1 + _TILE // self.matrix.shape[1]):
                out[start : start + step] = self.matrix[rows[start : start + step]].take(columns, axis=1)
        return out
