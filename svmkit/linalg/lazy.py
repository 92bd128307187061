"""Designs whose features are made a tile of rows at a time, so that memory never holds them all."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property, partial
from typing import Self, TypeVar

import numpy as np

from svmkit.base.arrays import Array, Matrix, dense, squared_norms, stack
from svmkit.base.errors import IncompatibleParts
from svmkit.base.memory import memory_shortage
from svmkit.base.threads import spread
from svmkit.linalg.design import FeatureDesign, KernelDesign
from svmkit.linalg.gram import Gram
from svmkit.linalg.interruptible import in_steps

T = TypeVar("T")

# A tile stays in the second-level cache, but has enough rows to pay for the interpreter's share.
_TILE_CELLS, _FEWEST_ROWS = 2**16, 64
# The operations between two returns to the interpreter, which is when Ctrl-C is heard.
_BATCH = 1e10
# For so few columns of inner products, a pass for each is less work than making the rows.
_FEW_COLUMNS = 2
# Of rows in single precision, a copy in double may take this share of their memory.
_STORED_SHARE = 1 / 8


class LazyDesign(FeatureDesign, ABC):
    """Explicit features that are made on demand. A subclass gives `block`, and the products that it can do faster.

    `entry_cost` is the operations that one feature of one row takes. `take` stores up to `cache_bytes`.
    A solver that asks for `matrix` gets all the rows, if memory allows.
    """

    lazy = True
    entry_cost: float = 20
    cache_bytes: float = 2**27

    def __init__(self, rows: int, size: int, inputs: int | None = None, shift: Array | None = None) -> None:
        self.rows, self.size, self.inputs, self.shift = rows, size, size if inputs is None else inputs, shift

    @abstractmethod
    def block(self, rows: Array) -> Matrix:
        """Some rows of Φ, in a new dense or CSR matrix."""

    @cached_property
    def matrix(self) -> Matrix:
        if not self.sparse and (shortage := memory_shortage(self.rows, self.size, copies=3)):
            raise IncompatibleParts(
                f"This solver holds all the features: {shortage}. Use the solver auto, which makes them as it goes."
            )
        return self._stored(np.arange(self.rows))

    @cached_property
    def sparse(self) -> bool:
        return not isinstance(self.block(np.arange(min(self.rows, 1))), np.ndarray)

    def take(self, rows: Array) -> FeatureDesign:
        return FeatureDesign(self._stored(rows)) if self._may_store(rows) else _Subset(self, rows)

    def with_rows(self, rows: Array) -> FeatureDesign:
        return _Extended(self, np.pad(rows, ((0, 0), (0, self.size - rows.shape[1]))))

    def scores(self, coef: Array) -> Array:
        return self._joined(lambda rows: self.block(rows) @ coef)

    def combine(self, weights: Array) -> Array:
        return self._summed(lambda rows: weights[rows] @ self.block(rows), np.flatnonzero(weights))

    def column_squares(self, weights: Array) -> Array:
        return self._summed(
            lambda rows: FeatureDesign(self.block(rows)).column_squares(weights[rows]), np.flatnonzero(weights)
        )

    @cached_property
    def row_squares(self) -> Array:
        return self._joined(lambda rows: squared_norms(self.block(rows)))

    @cached_property
    def kernel(self) -> KernelDesign:
        return KernelDesign(_InnerProducts(self), True)

    def _may_store(self, rows: Array) -> bool:
        return self.sparse or 8 * len(rows) * self.size <= self.cache_bytes

    def _stored(self, rows: Array) -> Matrix:
        if self.sparse:
            return self.block(rows)
        matrix = np.empty((len(rows), self.size))

        def fill(places: Array) -> None:
            matrix[places[0] : places[-1] + 1] = self.block(rows[places])

        for some in in_steps(len(rows), self.size * self.entry_cost):
            self._over_tiles(lambda tiles: list(map(fill, tiles)), np.arange(some.start, some.stop))
        return matrix

    def _joined(self, function: Callable[[Array], Array]) -> Array:
        """A value for each row, from a function of a tile's rows."""
        shares = self._over_tiles(lambda tiles: list(map(function, tiles)), np.arange(self.rows))
        return np.concatenate([np.empty(0), *(values for share in shares for values in share)])

    def _summed(self, function: Callable[[Array], Array], rows: Array) -> Array:
        """A value for each column, summed over the tiles of these rows."""
        zeros: Array = np.zeros(self.size)
        shares: list[Array] = self._over_tiles(lambda tiles: sum(map(function, tiles), zeros), rows)
        return sum(shares, zeros)

    def _over_tiles(self, function: Callable[[list[Array]], T], rows: Array) -> list[T]:
        """The function of each thread's share of the rows' tiles, in order."""
        height = max(_FEWEST_ROWS, _TILE_CELLS // self.size)
        tiles = [rows[start : start + height] for start in range(0, len(rows), height)]
        cost, results = height * self.size * self.entry_cost, []
        for start in range(0, len(tiles), count := max(_FEWEST_ROWS, int(_BATCH / cost))):
            batch = tiles[start : start + count]
            results += spread(
                partial(lambda batch, share: function(batch[share]), batch), len(batch), len(batch) * cost
            )
        return results


class MappedRows(LazyDesign):
    """A function of each row of X, less `shift`. A penalized intercept is one more column."""

    def __init__(self, X: Matrix, inputs: int, intercept: str, shift: Array | None = None) -> None:
        super().__init__(X.shape[0], inputs + (intercept == "penalized"), inputs, shift)
        self.held = X
        self._chosen: Array | None = None

    def take(self, rows: Array) -> FeatureDesign:
        if self._may_store(rows):
            return FeatureDesign(self._stored(rows))
        some = self._uncached()
        some.rows, some._chosen = len(rows), self._of_held(rows)
        return some

    def _of_held(self, rows: Array) -> Array:
        return rows if self._chosen is None else self._chosen[rows]

    @abstractmethod
    def _fill(self, rows: Array, out: Array) -> None: ...

    def block(self, rows: Array) -> Array:
        block = np.empty((len(rows), self.inputs))
        if len(rows):
            self._fill(rows, block)
        return block if self.size == self.inputs else np.column_stack([block, np.ones(len(rows))])


class SingleRows(MappedRows):
    """Rows in single precision. All arithmetic is in double, so the fit is that on a converted copy."""

    def __init__(self, X: Array, intercept: str, shift: Array | None) -> None:
        super().__init__(X, X.shape[1], intercept, shift)
        self.cache_bytes, self._origin = _STORED_SHARE * X.nbytes, np.zeros(X.shape[1]) if shift is None else shift

    def _fill(self, rows: Array, out: Array) -> None:
        np.subtract(self.held.take(self._of_held(rows), 0), self._origin, out=out)

    def scores(self, coef: Array) -> Array:
        from svmkit.linalg.single_loops import scores

        rows, w, out = self._of_held(np.arange(self.rows)), coef[: self.inputs].copy(), np.empty(self.rows)
        spread(lambda share: scores(self.held, rows[share], self._origin, w, out[share]), self.rows, self._pass_cost)
        return out + coef[self.inputs :].sum()

    def combine(self, weights: Array) -> Array:
        from svmkit.linalg.single_loops import combine

        rows, weights = self._of_held(np.arange(self.rows)), np.ascontiguousarray(weights, float)

        def add_up(share: slice) -> Array:
            total = np.append(np.zeros(self.inputs), [weights[share].sum()] * (self.size - self.inputs))
            combine(self.held, rows[share], self._origin, weights[share], total)
            return total

        return np.sum(spread(add_up, self.rows, self._pass_cost), axis=0)


class KernelRows(MappedRows):
    """K(X, centres), where `gram_of(X)` gives that matrix on demand."""

    def __init__(
        self, X: Matrix, gram_of: Callable[[Matrix], Gram], centres: int, intercept: str, cache_bytes: float
    ) -> None:
        super().__init__(X, centres, intercept)
        self._gram_of, self._centres, self.cache_bytes = gram_of, np.arange(centres), cache_bytes

    @cached_property
    def _gram(self) -> Gram:
        return self._gram_of(self.held)

    @property
    def entry_cost(self) -> float:  # type: ignore[override]
        return self._gram.entry_cost if self.rows else 1

    def _fill(self, rows: Array, out: Array) -> None:
        self._gram.tile(self._of_held(rows), self._centres, out)

    def scores(self, coef: Array) -> Array:
        if not (self.rows and coef[: self.inputs].any()):
            return np.full(self.rows, coef[self.inputs :].sum())
        rows = self._of_held(np.arange(self.rows))
        return self._gram.dot(rows, self._centres, coef[: self.inputs]) + coef[self.inputs :].sum()

    def holding(self, held: Matrix) -> Self:
        design = super().holding(held)
        vars(design).pop("_gram", None)
        return design


class MixedDesign(LazyDesign):
    """Another design times a matrix, as in Nyström's features. Products apply the matrix to a vector, not to rows."""

    # Mixing a Hessian that is already summed loses as many digits as the fourth power of the mixing's condition has.
    _WORST_CONDITION = 1e3

    def __init__(self, base: FeatureDesign, mixing: Array, inputs: int) -> None:
        super().__init__(base.rows, mixing.shape[1], inputs)
        self._base, self._mixing, self.entry_cost = base, mixing, 2.0 * base.size
        lengths = squared_norms(mixing[:, :inputs].T)
        self._stable = lengths.max(initial=0) <= self._WORST_CONDITION**2 * lengths.min(initial=np.inf)

    @property
    def held(self) -> Matrix:
        return self._base.held

    def holding(self, held: Matrix) -> Self:
        return self._on(self._base.holding(held))

    def block(self, rows: Array) -> Array:
        return self._base.block(rows) @ self._mixing

    def take(self, rows: Array) -> FeatureDesign:
        some = self._on(self._base.take(rows))
        some.rows = len(rows)
        # Rows that each Hessian would mix again are better mixed once.
        return some if self._stable or some._base.lazy else FeatureDesign(some._stored(np.arange(len(rows))))

    def scores(self, coef: Array) -> Array:
        return self._base.scores(self._mixing @ coef)

    def combine(self, weights: Array) -> Array:
        return self._base.combine(weights) @ self._mixing

    def moment(self, rows: Array, weights: Array, extra: Array) -> Array:
        if not self._stable or len(rows) < 2 * self.size:
            return super().moment(rows, weights, extra)
        moment, width = self._base.moment(rows, weights, extra), self._base.size
        for _ in range(2):
            moment = np.vstack([self._mixed(moment[:width]), moment[width:]]).T
        return moment.T

    def _mixed(self, matrix: Array) -> Array:
        """mixingᵀ·matrix, on all threads."""
        work = 2.0 * self.size * matrix.size
        return np.vstack(spread(lambda share: np.dot(self._mixing[:, share].T, matrix), self.size, work))

    def _on(self, base: FeatureDesign) -> Self:
        design = self._uncached()
        design._base = base
        return design


class _Subset(LazyDesign):
    def __init__(self, base: LazyDesign, rows: Array) -> None:
        super().__init__(len(rows), base.size)
        self._base, self._rows, self.entry_cost, self.cache_bytes = base, rows, base.entry_cost, base.cache_bytes

    def block(self, rows: Array) -> Matrix:
        return self._base.block(self._rows[rows])

    def take(self, rows: Array) -> FeatureDesign:
        return self._base.take(self._rows[rows])


class _Extended(LazyDesign):
    """A design, and below it a few stored rows."""

    def __init__(self, base: LazyDesign, below: Array) -> None:
        super().__init__(base.rows + len(below), base.size, base.inputs, base.shift)
        self._base, self._below, self.entry_cost, self.cache_bytes = base, below, base.entry_cost, base.cache_bytes

    def block(self, rows: Array) -> Matrix:
        if (upper := rows < self._base.rows).all():
            return self._base.block(rows)
        both = stack([self._base.block(rows[upper]), self._below[rows[~upper] - self._base.rows]], axis=0)
        return both[np.argsort(np.argsort(~upper, kind="stable"))]

    def take(self, rows: Array) -> FeatureDesign:
        upper = rows < self._base.rows
        if not upper[: upper.sum()].all():
            return super().take(rows)
        return self._base.take(rows[upper]).with_rows(self._below[rows[~upper] - self._base.rows])

    def scores(self, coef: Array) -> Array:
        return np.append(self._base.scores(coef), self._below @ coef)

    def combine(self, weights: Array) -> Array:
        return self._base.combine(weights[: self._base.rows]) + weights[self._base.rows :] @ self._below

    def moment(self, rows: Array, weights: Array, extra: Array) -> Array:
        upper = rows < self._base.rows
        lower = FeatureDesign(self._below).moment(rows[~upper] - self._base.rows, weights[~upper], extra[~upper])
        return lower + self._base.moment(rows[upper], weights[upper], extra[upper])


class _InnerProducts(Gram):
    """Φ·Φᵀ of a lazy design."""

    def __init__(self, design: LazyDesign) -> None:
        self._design, self.shape = design, (design.rows, design.rows)

    def tile(self, rows: Array, columns: Array, out: Array) -> Array:
        if len(columns) <= _FEW_COLUMNS and len(rows) >= _FEWEST_ROWS:
            some = self._design.take(rows)
            out.T[:] = [some.scores(coef) for coef in dense(self._design.block(columns))]
            return out
        left, width = self._design.block(rows), max(_FEWEST_ROWS, len(rows))
        for start in range(0, len(columns), width):
            out[:, start : start + width] = dense(left @ self._design.block(columns[start : start + width]).T)
        return out

    def diagonal(self, rows: Array) -> Array:
        return self._design.take(rows).row_squares

    def dot(self, rows: Array, columns: Array, vector: Array, single: bool = False) -> Array:
        if vector.ndim > 1:
            return np.column_stack([self.dot(rows, columns, each) for each in vector.T])
        return self._design.scores(self._design.combine(np.bincount(columns, vector, self._design.rows)))[rows]
