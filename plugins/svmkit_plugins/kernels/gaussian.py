"""The RBF kernel matrix, as K = 2^(x·z − h(x) − h(z)) with h = ‖·‖²/2, on rows scaled by √(2γ/ln 2).

Distances survive any shift, so each column is moved to its median. That keeps the exponent from
cancelling, and it restores the zeros of one-hot and count columns, even standardised ones.
"""

from functools import cached_property
from math import log

import numpy as np
from scipy import sparse

from svmkit import Array, Gram, Matrix, dense, squared_norms
from svmkit_plugins.compiled import aligned_zeros
from svmkit_plugins.kernels import gaussian_loops as loops

# Above this share of non-zeros, BLAS on dense rows is faster than skipping the zeros.
_DENSEST = 0.35
# The sparse loop holds a dense tile of at least 64 rows of Z.
WIDEST = 2**16


def gaussian_gram(gamma: float, X: Matrix, Z: Matrix) -> Gram:
    some = dense(Z[:: 1 + Z.shape[0] * Z.shape[1] // min(64 * Z.shape[1], 2**20)])
    centre = np.sort(some, axis=0)[len(some) // 2]
    mostly_zero = np.count_nonzero(some != centre) <= _DENSEST * some.size and Z.shape[1] >= 16
    return (_SparseGram if mostly_zero else _DenseGram)(np.sqrt(2 * gamma / log(2)), centre, X, Z)


class _GaussianGram(Gram):
    def __init__(self, scale: float, centre: Array, X: Matrix, Z: Matrix) -> None:
        self.shape = (X.shape[0], Z.shape[0])
        left = self._shifted(X, centre)
        right = left if Z is X else self._shifted(Z, centre)
        for rows in [left] if Z is X else [left, right]:
            rows *= scale
        h = squared_norms(left) / 2
        self._double = (left, h, right, h if Z is X else squared_norms(right) / 2)
        terms = left.size / len(h)
        self.entry_cost = 60 + (4 if sparse.issparse(left) else 2) * terms
        # The exponent is a difference of sums of size h, each of so many terms. Where K is not
        # negligible, both rows have about the same h.
        self.rounding = np.finfo(np.float32).eps * (12 + (4 + np.sqrt(terms) / 2) * h)

    def _shifted(self, rows: Matrix, centre: Array) -> Matrix:
        raise NotImplementedError

    def _operands(self, single: bool) -> tuple[Matrix, ...]:
        return self._single if single else self._double

    @cached_property
    def _single(self) -> tuple[Matrix, ...]:
        X, h, Z, k = self._double
        left = X.astype(np.float32), h.astype(np.float32)
        return (*left, *(left if Z is X else (Z.astype(np.float32), k.astype(np.float32))))


class _DenseGram(_GaussianGram):
    """One BLAS product for each tile, then the exponential and the sum in one pass."""

    def _shifted(self, rows: Matrix, centre: Array) -> Array:
        return np.subtract(dense(rows), centre, order="C")

    def tile(self, rows: Array, columns: Array, out: Array) -> Array:
        X, h, Z, k = self._operands(out.dtype == np.float32)
        everyone = len(columns) == len(Z) and np.array_equal(columns, np.arange(len(Z)))
        loops.exponentiate(np.matmul(X[rows], (Z if everyone else Z[columns]).T, out=out), h[rows], k[columns])
        return out

    def tile_dot(self, rows: Array, columns: Array, vector: Array, single: bool) -> Array:
        if vector.ndim > 1:
            return super().tile_dot(rows, columns, vector, single)
        X, h, Z, k = self._operands(single)
        product, weights = np.zeros(len(rows)), vector.astype(X.dtype)
        # A tile of products stays in the second-level cache between BLAS and the exponential.
        gathered, space = np.empty((128, X.shape[1]), X.dtype), aligned_zeros((128 * 512,), X.dtype)
        for start in range(0, len(columns), 512):
            some = slice(start, start + 512)
            loops.dense_dot(X, h, rows, Z[columns[some]], k[columns[some]], weights[some], gathered, space, product)
        return product


class _SparseGram(_GaussianGram):
    """Each non-zero of a row of X adds one row of a dense tile of Zᵀ."""

    def _shifted(self, rows: Matrix, centre: Array) -> Matrix:
        if sparse.issparse(rows):
            return sparse.csr_array(rows - sparse.csr_array(np.ones((rows.shape[0], 1))) @ sparse.csr_array([centre]))
        cells = np.flatnonzero(rows != centre)
        columns, ends = cells % len(centre), np.searchsorted(cells, len(centre) * np.arange(len(rows) + 1))
        return sparse.csr_array((rows.ravel()[cells] - centre[columns], columns, ends), shape=rows.shape)

    def tile(self, rows: Array, columns: Array, out: Array) -> Array:
        self._sweep(rows, columns, np.zeros(len(columns), out.dtype), out, np.empty(0))
        return out

    def tile_dot(self, rows: Array, columns: Array, vector: Array, single: bool) -> Array:
        if vector.ndim > 1:
            return super().tile_dot(rows, columns, vector, single)
        product, weights = np.zeros(len(rows)), vector.astype(np.float32 if single else np.float64)
        self._sweep(rows, columns, weights, np.empty((0, 0), weights.dtype), product)
        return product

    def _sweep(self, rows: Array, columns: Array, weights: Array, block: Array, product: Array) -> None:
        X, h, Z, k = self._operands(weights.dtype == np.float32)
        width = X.shape[1]
        longest = 32 * min(max(2**18 // (32 * width * weights.itemsize), 2), 16)
        transposed = aligned_zeros((width + 3, longest), weights.dtype)
        # One index type, so that the loop is compiled once.
        left, right = self._indices
        loops.sparse_sweep(*left, X.data, h, rows, *right, Z.data, k, columns, weights, transposed, block, product)

    @cached_property
    def _indices(self) -> list[tuple[Array, Array]]:
        return [(M.indptr.astype(np.int64), M.indices.astype(np.int32)) for M in self._double[::2]]
