"""Designs whose rows are sparse combinations D of another design's, such as the differences of pairs.

They keep the other's coefficients, and multiply by D as they go, so memory grows with D and not with D·Φ.
"""

from functools import cached_property

import numpy as np
from scipy import sparse

from svmkit.base.arrays import Array, Matrix, dense
from svmkit.linalg.design import Design, FeatureDesign, KernelDesign
from svmkit.linalg.gram import Gram
from svmkit.linalg.interruptible import in_steps
from svmkit.linalg.lazy import LazyDesign

# The side of a block of the combined kernel matrix, which needs one of at most twice that from the other.
_TILE = 512


def combined(base: Design, D: Matrix) -> Design:
    """The design with the rows D·Φ."""
    return _CombinedKernel(base, D) if isinstance(base, KernelDesign) else _CombinedFeatures(base, D)


class _CombinedFeatures(LazyDesign):
    def __init__(self, base: FeatureDesign, D: Matrix) -> None:
        super().__init__(D.shape[0], base.size, base.inputs, base.shift)
        self._base, self._D = base, D

    def block(self, rows: Array) -> Matrix:
        D, used = _compressed(self._D[rows])
        return D @ self._base.block(used)

    def take(self, rows: Array) -> FeatureDesign:
        return _CombinedFeatures(self._base, self._D[rows])

    def scores(self, coef: Array) -> Array:
        return self._D @ self._base.scores(coef)

    def combine(self, weights: Array) -> Array:
        return self._base.combine(weights @ self._D)

    def moment(self, rows: Array, weights: Array, extra: Array) -> Array:
        """Φᵀ·L·Φ, for the pairs' Laplacian L = Dᵀ·diag(weights)·D, where there are many more pairs than rows."""
        D, used = _compressed(self._D[rows])
        if extra.shape[1] or self._base.lazy or len(rows) <= 2 * len(used):
            return super().moment(rows, weights, extra)
        X, laplacian = self._base.block(used), (D.T @ D.multiply(weights[:, None])).tocsr()
        if not self.sparse and not D.sum(axis=1).any():
            # Differences do not see the mean, but rounding would.
            X -= X.mean(axis=0)
        steps = in_steps(len(used), 2.0 * self.size * (self.size + laplacian.nnz / len(used)))
        return sum((dense(X[some].T @ (laplacian[some] @ X)) for some in steps), np.zeros((self.size, self.size)))


class _CombinedKernel(KernelDesign):
    """w has a coefficient for each of the other's rows. In `kernel` it has one for each combination, as a dual does."""

    def __init__(self, base: KernelDesign, D: Matrix) -> None:
        self._base, self._D, self.rows, self.size = base, D, D.shape[0], base.size
        self.definite, self.gram, self.product = base.definite, base.gram, base.product

    def scores(self, coef: Array) -> Array:
        return self._D @ self._base.scores(coef)

    def combine(self, weights: Array) -> Array:
        return weights @ self._D

    def squared_norm(self, coef: Array) -> float:
        return self._base.squared_norm(coef)

    def expansion(self, w: Array) -> Array:
        return self._base.expansion(w)

    @cached_property
    def features(self) -> FeatureDesign:
        return _CombinedFeatures(self._base.features, self._D)

    @cached_property
    def kernel(self) -> KernelDesign:
        return KernelDesign(_CombinedGram(self.gram, self._D), self.definite)


class _CombinedGram(Gram):
    """D·K·Dᵀ."""

    def __init__(self, gram: Gram, D: Matrix) -> None:
        self._gram, self._D, self.shape, self.entry_cost = gram, D, (D.shape[0], D.shape[0]), 4 * gram.entry_cost

    def tile(self, rows: Array, columns: Array, out: Array) -> Array:
        right, across = _compressed(self._D[columns])
        for start in range(0, len(rows), _TILE):
            left, down = _compressed(self._D[rows[start : start + _TILE]])
            K = self._gram.tile(down, across, np.empty((len(down), len(across))))
            out[start : start + _TILE] = (right @ (left @ K).T).T
        return out

    def dot(self, rows: Array, columns: Array, vector: Array, single: bool = False) -> Array:
        (left, down), (right, across) = _compressed(self._D[rows]), _compressed(self._D[columns])
        return left @ self._gram.dot(down, across, right.T @ vector)


def _compressed(D: Matrix) -> tuple[Matrix, Array]:
    """D without its empty columns, and the columns that are left."""
    used = np.bincount(D.indices, minlength=D.shape[1]) > 0
    places = np.cumsum(used) - 1
    return sparse.csr_array((D.data, places[D.indices], D.indptr), (D.shape[0], places[-1] + 1)), np.flatnonzero(used)
