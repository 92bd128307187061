"""The design: the rows φ(xᵢ) that a problem's terms refer to. It owns X and every kernel product.

Each design gives the other's view of itself, so any solver can run on either.
"""

from collections.abc import Iterable
from copy import copy
from dataclasses import replace
from functools import cached_property, partial, reduce
from operator import iadd
from typing import Any, Self, TypeAlias

import numpy as np

from svmkit.base.arrays import Array, Matrix, dense, dense_if_faster, squared_norms, stack
from svmkit.base.caching import Caching
from svmkit.base.errors import IncompatibleParts
from svmkit.base.sample import Sample
from svmkit.base.threads import blas_threads, spread
from svmkit.linalg.column_cache import WORTH_CACHING, CachedGram
from svmkit.linalg.definiteness import definiteness
from svmkit.linalg.gram import BorderedGram, Gram, LinearGram, ShiftedGram
from svmkit.linalg.interruptible import in_steps, pivoted_cholesky, whole_block
from svmkit.linalg.product import RunningProduct

_CHUNK_CELLS = _LARGEST_COPIED = 2**17
# With more columns, one square chunk of the rows is too long a step to interrupt.
_WIDE = 2048
# Below this share of non-zeros, a sparse product is faster than BLAS on dense rows.
_SPARSE_PRODUCT = 0.15
# A pair of non-zeros waits on memory for about so many operations.
_PAIR_COST = 30


class FeatureDesign(Caching):
    """Explicit features: a matrix Φ, with a coefficient for each column.

    The first `inputs` columns are the features less `shift`. A penalized intercept is one more. Solvers that keep to
    the methods, and leave `matrix` alone, also work in bounded memory where the design is `lazy`.
    """

    definite = True
    lazy = False

    def __init__(self, matrix: Matrix, inputs: int | None = None, shift: Array | None = None) -> None:
        self.held, self.shift = matrix, shift
        self.rows, self.size = matrix.shape
        self.inputs = self.size if inputs is None else inputs

    @classmethod
    def of(cls, features: Sample, intercept: str) -> Self:
        features = replace(features, X=dense_if_faster(features.X, speedup=3))
        return cls.shifted(features.X, intercept, centre(features) if intercept == "free" else None)

    @classmethod
    def shifted(cls, X: Matrix, intercept: str, shift: Array | None) -> Self:
        if intercept == "penalized":
            return cls(stack([X, np.ones((X.shape[0], 1))], axis=1), X.shape[1])
        return cls(X) if shift is None else cls(np.subtract(X, shift, order="C"), shift=shift)

    @property
    def matrix(self) -> Matrix:
        """All of Φ."""
        return self.held

    @property
    def sparse(self) -> bool:
        """Whether the rows come as CSR matrices."""
        return not isinstance(self.held, np.ndarray)

    def block(self, rows: Array) -> Matrix:
        """Some rows of Φ, in a new matrix."""
        return self.held[rows] if self.sparse else self.held.take(rows, 0)

    def holding(self, held: Matrix) -> Self:
        """A copy that has this in place of the large matrix that it `held`. Dask stores the two apart."""
        design = self._uncached()
        design.held = held
        return design

    def _uncached(self) -> Self:
        design = copy(self)
        for name in ("kernel", "matrix", "row_squares"):
            vars(design).pop(name, None)
        return design

    def take(self, rows: Array) -> "FeatureDesign":
        """A design of some rows alone."""
        if self.sparse:
            return FeatureDesign(self.matrix[rows])
        some = np.empty((len(rows), self.size))
        spread(lambda share: self.matrix.take(rows[share], 0, some[share], "clip"), len(rows), 60.0 * some.size)
        return FeatureDesign(some)

    def with_rows(self, rows: Array) -> "FeatureDesign":
        """The design with further rows, which have no intercept."""
        padded = np.pad(rows, ((0, 0), (0, self.size - rows.shape[1])))
        return FeatureDesign(stack([self.matrix, padded], axis=0), self.inputs, self.shift)

    def with_combinations(self, combinations: Array) -> "FeatureDesign":
        """The design with further rows, each a combination of the present ones."""
        return self.with_rows(np.array([self.combine(weights) for weights in combinations]))

    def scores(self, coef: Array) -> Array:
        """Φ·coef."""
        if self.sparse or self.matrix.size <= _CHUNK_CELLS:
            return self.matrix @ coef
        scores = np.empty(self.rows)
        spread(lambda share: np.dot(self.matrix[share], coef, out=scores[share]), self.rows, self._pass_cost)
        return scores

    def combine(self, weights: Array) -> Array:
        """Φᵀ·weights: the coefficients of a weighted sum of the rows."""
        if self.sparse or self.matrix.size <= _CHUNK_CELLS:
            return weights @ self.matrix
        if 8 * np.count_nonzero(some := weights != 0) < self.rows:
            return weights[rows := np.flatnonzero(some)] @ self.take(rows).matrix
        # Unlike @, dot lets go of the interpreter lock here.
        return _total(spread(lambda share: np.dot(weights[share], self.matrix[share]), self.rows, self._pass_cost))

    def moment(self, rows: Array, weights: Array, extra: Array) -> Array:
        """Bᵀ·diag(weights)·B, where B is the given rows of Φ beside the columns `extra`."""
        size, root = self.size + extra.shape[1], np.sqrt(weights)[:, None]
        if self.sparse and not self.lazy and self.matrix.nnz < _SPARSE_PRODUCT * self.rows * self.size:
            return _sparse_squares(
                stack([self.block(rows), extra], axis=1) if extra.size else self.block(rows), weights, size
            )
        # Adding a chunk's product to the others is a pass over size², which a thin chunk would not pay for.
        chunk = max(_CHUNK_CELLS // size, min(4 * size, _WIDE))

        def weighted(some: slice) -> Array:
            B = dense(self.block(rows[some]))
            B = np.concatenate([B, extra[some]], axis=1) if extra.size else B
            B *= root[some]
            return B

        def add_up(first: int, share: slice) -> Array:
            start, count = first + share.start, share.stop - share.start
            chunks = -(-count // chunk)
            blocks = (
                weighted(slice(start + count * k // chunks, start + count * (k + 1) // chunks)) for k in range(chunks)
            )
            return reduce(iadd, (np.dot(B.T, B) for B in blocks))

        work = size * (size + 100)
        if not len(rows):
            return np.zeros((size, size))
        if size > _WIDE:
            return _squares_in_place(map(weighted, in_steps(len(rows), work)), size, len(rows) * work)
        steps = ((some.start, some.stop - some.start) for some in in_steps(len(rows), work))
        return reduce(
            iadd, (part for first, count in steps for part in spread(partial(add_up, first), count, count * work))
        )

    def column_squares(self, weights: Array) -> Array:
        """Σᵢ weightsᵢ·Φᵢⱼ² for each column j."""
        if not self.sparse:
            return np.einsum("i,ij,ij->j", weights, self.matrix, self.matrix)
        return weights @ self.matrix.power(2)

    @cached_property
    def row_squares(self) -> Array:
        """‖φᵢ‖² for each row."""
        if self.sparse:
            return squared_norms(self.matrix)
        return np.concatenate(spread(lambda share: squared_norms(self.matrix[share]), self.rows, self._pass_cost))

    def squared_norm(self, coef: Array) -> float:
        return float(coef @ coef)

    def plane(self, coef: Array) -> tuple[Array, float]:
        """The coefficients of the caller's own features, and the intercept that they imply."""
        w = coef[: self.inputs]
        return w, float(coef[self.inputs :].sum() - (0 if self.shift is None else self.shift @ w))

    @property
    def features(self) -> "FeatureDesign":
        return self

    @cached_property
    def kernel(self) -> "KernelDesign":
        """The same rows, seen through their inner products."""
        return KernelDesign(LinearGram(self.matrix), True)

    @property
    def _pass_cost(self) -> float:
        # A matrix-vector product waits on memory, for about this many operations an entry.
        return 16.0 * self.rows * self.size


class KernelDesign(Caching):
    """Features known by their inner products: w = Σ coefᵢ·φ(xᵢ), with a coefficient for each row."""

    def __init__(
        self,
        gram: Gram,
        definite: bool | None,
        cache_bytes: float = 0,
        constant: bool = False,
        combinations: Array | None = None,
    ) -> None:
        self._uncached, self.definite, self.cache_bytes = gram, definite, cache_bytes
        self.gram = CachedGram(gram, cache_bytes) if cache_bytes and gram.entry_cost >= WORTH_CACHING else gram
        self._constant, self._combinations = constant, combinations
        self.rows = self.size = gram.shape[0]
        self.product = RunningProduct(self.gram)

    @classmethod
    def of(cls, gram: Gram, definite: bool | None, intercept: str, cache_bytes: float) -> Self:
        if not definite:
            definite = definiteness(gram)
        constant = intercept == "penalized"
        return cls(ShiftedGram(gram) if constant else gram, definite, cache_bytes, constant)

    def with_combinations(self, combinations: Array) -> "KernelDesign":
        """The design with further rows, each a combination of the present ones."""
        bordered = BorderedGram(self._uncached, combinations)
        return KernelDesign(bordered, self.definite, self.cache_bytes, self._constant, combinations)

    def scores(self, coef: Array) -> Array:
        """K·coef, which costs nothing if it was the last product."""
        return self.product.update(coef)

    def combine(self, weights: Array) -> Array:
        """The coefficients of a weighted sum of the rows: the weights themselves."""
        return weights

    def squared_norm(self, coef: Array) -> float:
        return float(coef @ self.scores(coef))

    def plane(self, coef: Array) -> tuple[Array, float]:
        """The coefficients of the training rows, and the intercept that they imply."""
        if self._combinations is not None:
            samples = self._combinations.shape[1]
            coef = coef[:samples] + coef[samples:] @ self._combinations
        return coef, float(coef.sum()) if self._constant else 0.0

    @cached_property
    def features(self) -> FeatureDesign:
        """A factor Φ of K = ΦΦᵀ."""
        return self._factor[0]

    def expansion(self, w: Array) -> Array:
        """The coefficients of the rows for a w in `features`."""
        from scipy.linalg import solve_triangular

        (features, pivots), coef = self._factor, np.zeros(self.rows)
        if len(pivots):
            coef[pivots] = solve_triangular(features.matrix[pivots], w, trans="T", lower=True)
        return coef

    @cached_property
    def _factor(self) -> tuple[FeatureDesign, Array]:
        """A pivoted Cholesky decomposition that stops at K's numerical rank, and the rows that were its pivots."""
        if self.definite is False:
            raise IncompatibleParts(
                "The kernel matrix is not positive semidefinite, so it has no features for this solver to "
                "work on. Wrap the kernel in nystroem, which drops its negative part, or use a piecewise "
                "loss and the solver smo."
            )
        factor, order = pivoted_cholesky(whole_block(self.gram, np.arange(self.rows)))
        matrix = np.zeros((self.rows, max(rank := factor.shape[1], 1)))
        matrix[order, :rank] = factor
        return FeatureDesign(matrix), order[:rank]

    @property
    def kernel(self) -> "KernelDesign":
        return self


Design: TypeAlias = FeatureDesign | KernelDesign


def _squares_in_place(blocks: Iterable[Array], size: int, work: float) -> Array:
    """Σ BᵀB, added up by BLAS in one triangle, so that thin blocks cost no more than thick ones."""
    from scipy.linalg.blas import dsyrk

    total = np.zeros((size, size), order="F")
    with blas_threads(work):
        for B in blocks:
            total = dsyrk(1.0, B.T, beta=1.0, c=total, lower=True, overwrite_c=True)
    for start in range(0, size, 256):
        strip = slice(start, start + 256)
        total[strip, start:] += np.tril(total[start:, strip], -1).T
    return total.T


def _sparse_squares(B: Matrix, weights: Array, size: int) -> Array:
    """Bᵀ·diag(weights)·B, from the pairs of non-zeros in each row."""
    from svmkit.linalg.loops import add_sparse_squares

    half, places, ends = np.zeros((size, size)), B.indices.astype(np.uint32), B.indptr.astype(np.uint64)
    lengths = np.diff(B.indptr).astype(float)
    for some in in_steps(len(weights), _PAIR_COST * (lengths @ lengths) / max(len(weights), 1)):
        add_sparse_squares(B.data, places, ends[some.start : some.stop + 1], np.ascontiguousarray(weights[some]), half)
    return half + half.T


def _total(arrays: list[Array]) -> Array:
    return sum(arrays[1:], arrays[0])


def centre(features: Sample) -> Array | None:
    """About the mean row, unless X is sparse, or is large and each column is near 0 anyway.

    A free intercept absorbs any shift, and centred columns are far better conditioned.
    """
    stride = 1 + len(features) // 1024 if len(features) * features.X.shape[1] > _LARGEST_COPIED else 1
    sparse_blocks, weight, sums, squares = features.total(_moments, stride)
    if sparse_blocks:
        return None
    mean = sums / weight
    variance = squares / weight - mean**2
    return None if stride > 1 and mean @ mean <= variance.sum() and (mean**2 <= 30 * variance).all() else mean


def _moments(block: Sample, stride: int) -> tuple[int, float, Any, Any]:
    if not (isinstance(block.X, np.ndarray) and len(block)):
        return int(len(block) > 0), 0.0, 0.0, 0.0
    X, weight = np.asarray(block.X[::stride], float), block.weight[::stride]
    # One wild row would drag the mean far from all the others.
    squares = squared_norms(X)
    weight = weight * (squares <= 1e4 * (np.partition(squares, len(X) // 2)[len(X) // 2] or np.inf))
    return 0, weight.sum(), weight @ X, weight @ X**2 if stride > 1 else 0.0
