"""The RBF kernel matrix at BLAS speed: one matrix product a tile, then the exponential and the sum in one pass."""

from functools import cached_property
from math import factorial, log
from typing import Any

import numpy as np
from numba import float32
from numba.extending import overload

from svmkit import Array, Gram, squared_norms
from svmkit_plugins.compiled import OPTIONS, compiled

# A tile of products stays in the second-level cache between BLAS and the exponential.
_ROWS, _COLUMNS = 128, 512


class GaussianGram(Gram):
    """K = 2^(x·z − h(x) − h(z)) with h = ‖·‖²/2, on rows that are centred and scaled by √(2γ/ln 2)."""

    def __init__(self, gamma: float, X: Array, Z: Array) -> None:
        self.shape, self.entry_cost = (len(X), len(Z)), 2 * X.shape[1] + 60
        centre, scale = Z.mean(axis=0), np.sqrt(2 * gamma / log(2))

        def lifted(rows: Array) -> tuple[Array, Array]:
            rows = np.subtract(rows, centre, order="C")
            rows *= scale
            return rows, squared_norms(rows) / 2

        left = lifted(X)
        self._double = (*left, *(left if Z is X else lifted(Z)))
        # The exponent is a difference of sums of size h, over the columns. Where K is not negligible,
        # both rows have about the same h.
        self.rounding = np.finfo(np.float32).eps * (4 + (3 + np.sqrt(X.shape[1]) / 2) * left[1])

    def tile(self, rows: Array, columns: Array, single: bool) -> Array:
        X, h, Z, k = self._single if single else self._double
        tile = X[rows] @ Z[columns].T
        _exponentiate(tile, h[rows], k[columns])
        return tile

    def tile_dot(self, rows: Array, columns: Array, vector: Array, single: bool) -> Array:
        if vector.ndim > 1:
            return super().tile_dot(rows, columns, vector, single)
        X, h, Z, k = self._single if single else self._double
        product, weights = np.zeros(len(rows)), vector.astype(X.dtype)
        buffers = np.empty((_ROWS, X.shape[1]), X.dtype), np.empty(_ROWS * _COLUMNS, X.dtype)
        for start in range(0, len(columns), _COLUMNS):
            some = slice(start, start + _COLUMNS)
            _accumulate(X, h, rows, Z[columns[some]], k[columns[some]], weights[some], *buffers, product)
        return product

    @cached_property
    def _single(self) -> tuple[Array, ...]:
        X, h, Z, k = self._double
        left = X.astype(np.float32), h.astype(np.float32)
        return (*left, *(left if Z is X else (Z.astype(np.float32), k.astype(np.float32))))


def _exp2(t: Any) -> Any:
    """2^min(t, 0), as a power of two times a polynomial, which vectorises where the library's exp does not."""


@overload(_exp2, jit_options={**OPTIONS, "fastmath": {"contract", "nnan", "nsz"}})
def _exp2_for(t: Any) -> Any:
    real, integer, bias, mantissa, degree = (
        (np.float32, np.int32, 127, 23, 5) if t == float32 else (np.float64, np.int64, 1023, 52, 11)
    )
    if t == float32:
        # Interpolating at Chebyshev points comes within a bit of the best polynomial of this degree.
        fit = np.polynomial.Chebyshev.interpolate(lambda f: np.expm1(f * log(2)) / f, degree, (-0.5, 0.5))
        series = [1, *fit.convert(kind=np.polynomial.Polynomial).coef]
    else:
        series = [log(2) ** n / factorial(n) for n in range(degree + 2)]
    highest, *others = (real(c) for c in reversed(series))
    coefficients = tuple(others)
    # Adding this rounds t to a whole number, and leaves that plus the exponent's bias in the low bits.
    shifter, least, zero = real(1.5 * 2**mantissa + bias), real(-0.75 * bias), real(0)

    def exp2(t: Any) -> Any:
        t = t if t > least else least
        t = t if t < zero else zero
        shifted = t + shifter
        f = t - (shifted - shifter)
        p = highest
        for c in coefficients:
            p = p * f + c
        return p * integer(real(shifted).view(integer) << mantissa).view(real)

    return exp2


@compiled
def _exponentiate(tile: Array, h: Array, k: Array) -> None:
    for i in range(len(h)):
        row, own = tile[i], h[i]
        for j in range(len(k)):
            row[j] = _exp2(row[j] - own - k[j])


@compiled
def _accumulate(
    X: Array, h: Array, rows: Array, Z: Array, k: Array, weights: Array, gathered: Array, space: Array, out: Array
) -> None:
    """Add K(X[rows], Z)·weights to `out`."""
    for start in range(0, len(rows), _ROWS):
        count = min(_ROWS, len(rows) - start)
        for i in range(count):
            source, copy = X[rows[start + i]], gathered[i]
            for d in range(len(copy)):
                copy[d] = source[d]
        tile = space[: count * len(k)].reshape((count, len(k)))
        np.dot(gathered[:count], Z.T, tile)
        for i in range(count):
            row, own, total = tile[i], h[rows[start + i]], X.dtype.type(0)
            for j in range(len(k)):
                total += weights[j] * _exp2(row[j] - own - k[j])
            out[start + i] += total
