"""The RBF kernel's compiled loops. The symbols are those of `gaussian`; k is h for the rows of Z."""

from math import factorial, log
from typing import Any

import numpy as np
from numba import float32
from numba.extending import overload
from numpy.polynomial import chebyshev

from svmkit import Array
from svmkit_plugins.compiled import compiled


def _exp2(t: Any) -> Any:
    """2^min(t, 0), as a power of two times a polynomial, which vectorises where the library's exp does not."""


@overload(_exp2, jit_options={"error_model": "numpy", "fastmath": {"contract", "nnan", "nsz"}})
def _exp2_for(t: Any) -> Any:
    real: Any
    integer: Any
    real, integer, bias, mantissa, degree = (
        (np.float32, np.int32, 127, 23, 5) if t == float32 else (np.float64, np.int64, 1023, 52, 11)
    )
    # Cutting off the Chebyshev series comes within a bit of the best polynomial of this degree.
    taylor = [(log(2) / 2) ** n / factorial(n) for n in range(20)]
    series = chebyshev.cheb2poly(chebyshev.poly2cheb(taylor)[: degree + 1]) * 2.0 ** np.arange(degree + 1)
    # Taking two terms at a time halves the chain of operations that wait for each other.
    highest, *others = ((real(even), real(odd)) for even, odd in series.reshape(-1, 2)[::-1])
    pairs = tuple(others)
    # Adding this rounds t to a whole number, and leaves that plus the exponent's bias in the low bits.
    shifter, least, zero = real(1.5 * 2**mantissa + bias), real(-0.75 * bias), real(0)

    def exp2(t: Any) -> Any:
        t = t if t > least else least
        t = t if t < zero else zero
        shifted = t + shifter
        f = t - (shifted - shifter)
        p, square = highest[1] * f + highest[0], f * f
        for even, odd in pairs:
            p = p * square + (odd * f + even)
        return p * integer(real(shifted).view(integer) << mantissa).view(real)

    return exp2


@compiled
def exponentiate(tile: Array, h: Array, k: Array) -> None:
    for i in range(len(h)):
        row, own = tile[i], h[i]
        for j in range(len(k)):
            row[j] = _exp2(row[j] - own - k[j])


@compiled
def dense_dot(
    X: Array,
    h: Array,
    rows: Array,
    Z: Array,
    k: Array,
    weights: Array,
    gathered: Array,
    space: Array,
    out: Array,
) -> None:
    """Add K(X[rows], Z)·weights to `out`."""
    for start in range(0, len(rows), len(gathered)):
        count = min(len(gathered), len(rows) - start)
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


@compiled
def sparse_sweep(
    X: Any, rows: Array, Z: Any, columns: Array, weights: Array, transposed: Array, block: Array, product: Array
) -> None:
    """For CSR matrices, fill `block` with K(X[rows], Z[columns]) or, if it is empty, add K·weights to `product`.

    `transposed` is zero on entry and on return. Its last three rows are scratch space.
    """
    (values, h, ends, places), (z_values, k, z_ends, z_places) = X, Z
    real = values.dtype.type
    sums, tile_k, tile_weights, longest = transposed[-1], transposed[-2], transposed[-3], transposed.shape[1]
    for start in range(0, len(columns), longest):
        count = min(longest, len(columns) - start)
        # Whole vectors only: a scalar remainder would take as long as the rest.
        padded = min(longest, (count + 31) // 32 * 32)
        for j in range(padded):
            tile_weights[j] = weights[start + j] if j < count else 0
        for j in range(count):
            z = columns[start + j]
            tile_k[j] = k[z]
            for e in range(z_ends[z], z_ends[z + 1]):
                transposed[z_places[e], j] = z_values[e]
        for i in range(len(rows)):
            own, last = h[rows[i]], ends[rows[i] + 1] - 1
            for e in range(ends[rows[i]], last + 1, 4):
                e1, e2, e3 = min(e + 1, last), min(e + 2, last), min(e + 3, last)
                a, b, c, d = (
                    values[e],
                    values[e1] * real(e1 > e),
                    values[e2] * real(e2 > e1),
                    values[e3] * real(e3 > e2),
                )
                A, B, C, D = (
                    transposed[places[e]],
                    transposed[places[e1]],
                    transposed[places[e2]],
                    transposed[places[e3]],
                )
                for j in range(padded):
                    sums[j] += a * A[j] + b * B[j] + c * C[j] + d * D[j]
            if len(block):
                out = block[i, start : start + count]
                for j in range(count):
                    out[j], sums[j] = _exp2(sums[j] - own - tile_k[j]), 0
            else:
                total = real(0)
                for j in range(padded):
                    total += tile_weights[j] * _exp2(sums[j] - own - tile_k[j])
                    sums[j] = 0
                product[i] += total
        for j in range(count):
            z = columns[start + j]
            for e in range(z_ends[z], z_ends[z + 1]):
                transposed[z_places[e], j] = 0
