"""Kernel matrices that are never held whole, only computed block by block."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import partial
from itertools import combinations_with_replacement

import numpy as np

from svmkit.base.arrays import Array, Matrix, dense
from svmkit.base.caching import Caching
from svmkit.base.errors import InputError
from svmkit.base.threads import spread

_TILE = 512
# Operations between two returns to the interpreter, which is when Ctrl-C is heard.
_BATCH = 1e10


class Gram(Caching, ABC):
    """A matrix that gives its blocks, and their products with vectors. Indices are arrays.

    A matrix that can also work in single precision sets `rounding`: for each row, a bound on
    the error of a single-precision `dot` with a vector of length 1. `entry_cost` is the number of
    operations that one entry takes.
    """

    shape: tuple[int, int]
    rounding: Array | None = None
    entry_cost: float = 100

    @abstractmethod
    def tile(self, rows: Array, columns: Array, out: Array) -> Array:
        """A block, on the calling thread, written to `out` in its precision. Returns `out`."""

    def tile_dot(self, rows: Array, columns: Array, vector: Array, single: bool) -> Array:
        """A block times a vector or a matrix, on the calling thread."""
        product = np.zeros((len(rows), *vector.shape[1:]))
        vector = vector.astype(np.float32 if single else np.float64, copy=False)
        for r in _tiles(len(rows), _TILE):
            for c in _tiles(len(columns), _TILE):
                space = np.empty((len(rows[r]), len(columns[c])), vector.dtype)
                product[r] += np.dot(self.tile(rows[r], columns[c], space), vector[c])
        return product

    def block(self, rows: Array, columns: Array, out: Array | None = None) -> Array:
        """A block, on all threads."""
        block = np.empty((len(rows), len(columns))) if out is None else out

        def fill(share: slice) -> None:
            self.tile(rows[share], columns, block[share])

        self._over_rows(fill, len(rows), len(columns))
        return block

    def dot(self, rows: Array, columns: Array, vector: Array, single: bool = False) -> Array:
        """A block times a vector or a matrix, on all threads."""
        product = np.zeros((len(rows), *vector.shape[1:]))

        def fill(share: slice) -> None:
            product[share] = self.tile_dot(rows[share], columns, vector, single)

        self._over_rows(fill, len(rows), len(columns))
        return product

    def dot_within(self, rows: Array, vector: Array) -> Array:
        """The block of some rows of a symmetric matrix with themselves, times a vector, from half its entries."""
        product, tiles = np.zeros(len(rows)), list(combinations_with_replacement(_tiles(len(rows), _TILE), 2))

        def add(batch: list[tuple[slice, slice]], share: slice) -> Array:
            total = np.zeros(len(rows))
            for r, c in batch[share]:
                K = self.tile(rows[r], rows[c], np.empty((len(rows[r]), len(rows[c]))))
                total[r] += np.dot(K, vector[c])
                total[c] += np.dot(vector[r], K) if r != c else 0
            return total

        cost = _TILE**2 * self.entry_cost
        for batch in (tiles[some] for some in _tiles(len(tiles), max(64, int(_BATCH / cost)))):
            product += np.sum(spread(partial(add, batch), len(batch), len(batch) * cost), axis=0)
        return product

    def diagonal(self, rows: Array) -> Array:
        """K(xᵢ, xᵢ) for the given rows of a square matrix."""
        return np.concatenate([self.block(rows[r], rows[r]).diagonal() for r in _tiles(len(rows), 64)])

    def whole(self) -> Array:
        return self.block(np.arange(self.shape[0]), np.arange(self.shape[1]))

    def _over_rows(self, fill: Callable[[slice], None], rows: int, columns: int) -> None:
        row_cost = columns * self.entry_cost
        for batch in _tiles(rows if columns else 0, max(64, int(_BATCH / (row_cost + 1)))):

            def shifted(share: slice, first: int = batch.start) -> None:
                fill(slice(first + share.start, first + share.stop))

            spread(shifted, batch.stop - batch.start, (batch.stop - batch.start) * row_cost)


class LazyGram(Gram):
    """K(X, Z) for any function K of two matrices."""

    def __init__(self, kernel: Callable[[Matrix, Matrix], Array], X: Matrix, Z: Matrix) -> None:
        self.kernel, self.X, self.Z = kernel, X, Z
        self.shape = (X.shape[0], Z.shape[0])
        self.entry_cost = 200 + 4 * (Z.shape[1] if isinstance(Z, np.ndarray) else Z.nnz / max(Z.shape[0], 1))

    def tile(self, rows: Array, columns: Array, out: Array) -> Array:
        with np.errstate(over="ignore", invalid="ignore"):
            X = self.X[rows]
            for c in _tiles(len(columns), max(64, _TILE**2 // max(len(rows), 1))):
                out[:, c] = self.kernel(X, self.Z[columns[c]])
        if not -1e150 < out.min(initial=0) <= out.max(initial=0) < 1e150:
            raise InputError(
                f"The kernel {self.kernel} overflows or gives NaN on this data. "
                "Scale the columns, or lower the kernel's own scale."
            )
        return out


class LinearGram(Gram):
    """X·Xᵀ, whose products need no entry of it."""

    def __init__(self, X: Matrix) -> None:
        self.X, self.shape = X, (X.shape[0], X.shape[0])

    def tile(self, rows: Array, columns: Array, out: Array) -> Array:
        out[:] = dense(self.X[rows] @ self.X[columns].T)
        return out

    def dot(self, rows: Array, columns: Array, vector: Array, single: bool = False) -> Array:
        return (self.X @ (self.X[columns].T @ vector))[rows]


class ShiftedGram(Gram):
    """K + 1: the kernel with one more feature, a constant."""

    def __init__(self, gram: Gram) -> None:
        self.gram, self.shape, self.rounding, self.entry_cost = (
            gram,
            gram.shape,
            gram.rounding,
            gram.entry_cost,
        )

    def tile(self, rows: Array, columns: Array, out: Array) -> Array:
        return np.add(self.gram.tile(rows, columns, out), 1, out=out)

    def tile_dot(self, rows: Array, columns: Array, vector: Array, single: bool) -> Array:
        return self.gram.tile_dot(rows, columns, vector, single) + vector.sum(axis=0)


class SubGram(Gram):
    """Some rows of a square matrix, and the same columns."""

    def __init__(self, gram: Gram, chosen: Array) -> None:
        self.gram, self.chosen, self.shape, self.entry_cost = gram, chosen, (len(chosen), len(chosen)), gram.entry_cost
        self.rounding = None if gram.rounding is None else gram.rounding[chosen]

    def tile(self, rows: Array, columns: Array, out: Array) -> Array:
        return self.gram.tile(self.chosen[rows], self.chosen[columns], out)

    def tile_dot(self, rows: Array, columns: Array, vector: Array, single: bool) -> Array:
        return self.gram.tile_dot(self.chosen[rows], self.chosen[columns], vector, single)


class BorderedGram(Gram):
    """A square K, with a further row and column for each given combination of its rows."""

    def __init__(self, gram: Gram, combinations: Array) -> None:
        self.gram, self.size, self.entry_cost = gram, gram.shape[0], gram.entry_cost
        everyone = np.arange(self.size)
        cross = np.column_stack([gram.dot(everyone, everyone, weights) for weights in combinations])
        self.border = np.vstack([cross, combinations @ cross])
        self.shape = (len(self.border), len(self.border))
        if gram.rounding is not None:
            self.rounding = np.append(gram.rounding, np.zeros(len(combinations)))

    def tile(self, rows: Array, columns: Array, out: Array) -> Array:
        r, c = rows < self.size, columns < self.size
        if r.any() and c.any():
            out[np.ix_(r, c)] = self.gram.tile(rows[r], columns[c], np.empty((r.sum(), c.sum()), out.dtype))
        out[:, ~c] = self.border[np.ix_(rows, columns[~c] - self.size)]
        out[~r] = self.border[np.ix_(columns, rows[~r] - self.size)].T
        return out

    def tile_dot(self, rows: Array, columns: Array, vector: Array, single: bool) -> Array:
        r, c = rows < self.size, columns < self.size
        product = self.border[np.ix_(rows, columns[~c] - self.size)] @ vector[~c]
        product[r] += self.gram.tile_dot(rows[r], columns[c], vector[c], single)
        product[~r] += self.border[np.ix_(columns[c], rows[~r] - self.size)].T @ vector[c]
        return product


def _tiles(count: int, size: int) -> list[slice]:
    return [slice(start, min(start + size, count)) for start in range(0, count, size)]
