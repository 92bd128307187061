"""A kernel matrix that the caller supplies."""

import numpy as np

from svmkit import Array, Gram, Kernel, Matrix, dense


class Precomputed(Kernel):
    """X is the kernel matrix itself: train × train at fit, and test × train at predict."""

    name = "precomputed"
    pairwise = True

    def __call__(self, X: Matrix, Z: Matrix) -> Array:
        return dense(X[:, Z[:, 0]])

    def exported(self, X: Array, Z: Matrix) -> Array:
        return self(X, Z)

    def gram(self, X: Matrix, Z: Matrix) -> Gram:
        return _StoredGram(X, Z[:, 0])


class _StoredGram(Gram):
    """Some of the columns of a matrix, read in place."""

    def __init__(self, matrix: Matrix, columns: Array) -> None:
        self.matrix, self.columns, self.shape = matrix, columns, (matrix.shape[0], len(columns))

    def tile(self, rows: Array, columns: Array, out: Array) -> Array:
        out[:] = dense(self.matrix[np.ix_(rows, self.columns[columns])])
        return out
