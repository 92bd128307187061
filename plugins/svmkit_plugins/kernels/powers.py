"""The polynomial kernel's matrix on dense rows: one BLAS product for each tile, then the power in one pass."""

import numpy as np

from svmkit import Array, Gram
from svmkit_plugins.compiled import compiled


class PolynomialGram(Gram):
    def __init__(self, X: Array, Z: Array, gamma: float, coef0: float, degree: int) -> None:
        self.X, self.Z, self._constants = X, Z, (float(gamma), float(coef0), int(degree))
        self.shape, self.entry_cost = (len(X), len(Z)), 30 + 4 * X.shape[1]

    def tile(self, rows: Array, columns: Array, out: Array) -> Array:
        _raise(np.matmul(self.X[rows], self.Z[columns].T, out=out), *self._constants)
        return out


@compiled
def _raise(tile: Array, gamma: float, coef0: float, degree: int) -> None:
    """By repeated squaring, a row at a time so that the loops vectorise."""
    base = np.empty(tile.shape[1])
    for row in tile:
        for j in range(len(base)):
            base[j], row[j] = gamma * row[j] + coef0, 1
        left = degree
        while left:
            odd, left = left % 2, left // 2
            for j in range(len(base)):
                row[j], base[j] = row[j] * (base[j] if odd else 1), base[j] * base[j]
