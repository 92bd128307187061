"""Kernels that are a formula in two rows."""

from dataclasses import dataclass, replace
from typing import Annotated, Literal, Self

import numpy as np

from svmkit import (
    Array,
    Count,
    Finite,
    Gram,
    InputKernel,
    Kernel,
    Matrix,
    Positive,
    Sample,
    Search,
    dense,
    dense_if_faster,
    squared_norms,
)

Gamma = Annotated[Positive | Literal["scale", "auto"], Search.decades(-3, 2, "fitted")]
# About how many times as fast BLAS is, for each stored number, as a product of sparse matrices.
_BLAS_SPEEDUP = 40
_LARGEST_VALUE = 1e100


class Linear(InputKernel):
    """x·z"""

    name = "linear"


class _Scaled(Kernel):
    """A kernel whose gamma is a number, "auto" for 1/columns, or "scale" for 1/(columns·variance of X)."""

    on_partitions = True
    reads_targets = False

    gamma: Gamma

    def fit(self, sample: Sample) -> Self:
        if not isinstance(self.gamma, str):
            return self
        columns, (weight, total) = sample.X.shape[1], sample.total(_total)
        mean = total / weight / columns
        variance = sample.total(_squares_about, mean) / weight / columns
        varies = self.gamma == "scale" and variance > max(1e-28 * mean**2, 1e-300)
        return replace(self, gamma=1 / (columns * (variance if varies else 1)))  # type: ignore[call-arg]

    def gram(self, X: Matrix, Z: Matrix) -> Gram:
        return super().gram(*_densified(X, Z))

    def exported(self, X: Array, Z: Matrix) -> Array:
        return self(X, Z)

    @property
    def _gamma(self) -> float:
        if isinstance(self.gamma, str):
            raise TypeError(f"gamma={self.gamma!r} depends on the data. Fit the kernel first, or give a number.")
        return self.gamma


@dataclass(frozen=True)
class Rbf(_Scaled):
    """exp(−gamma·‖x − z‖²)

    The usual choice for a curved boundary. gamma="scale" is 1/(columns·variance of X).
    """

    name = "rbf"

    gamma: Gamma = "scale"

    @property
    def definite(self) -> bool:
        return True

    def __call__(self, X: Matrix, Z: Matrix) -> Array:
        if isinstance(Z, np.ndarray) and not hasattr(X, "tocsr"):
            # Distances come from inner products, which would cancel far from the origin.
            centre = Z.mean(axis=0)
            X, Z = X - centre, Z - centre
        squares = squared_norms(X)[:, None] + squared_norms(Z) - 2 * dense(X @ Z.T)
        return np.exp(-self._gamma * np.maximum(squares, 0))

    def diagonal(self, X: Matrix) -> Array:
        return _ones(X)

    def gram(self, X: Matrix, Z: Matrix) -> Gram:
        from svmkit_plugins.kernels.gaussian import WIDEST, gaussian_gram

        return gaussian_gram(self._gamma, X, Z) if X.shape[1] <= WIDEST else super().gram(X, Z)


@dataclass(frozen=True)
class Polynomial(_Scaled):
    """(gamma·x·z + coef0)^degree

    Products of up to `degree` columns; with coef0 = 0, of exactly that many.
    """

    name = "polynomial"

    degree: Annotated[Count, Search([2, 3, 4])] = 3
    gamma: Annotated[Gamma, Search.decades(-2, 0, "fitted")] = "scale"
    coef0: Annotated[Finite, Search([0, 1])] = 0.0

    @property
    def definite(self) -> bool:
        return self.coef0 >= 0

    def __call__(self, X: Matrix, Z: Matrix) -> Array:
        return self._of_products(dense(X @ Z.T))

    def diagonal(self, X: Matrix) -> Array:
        return self._of_products(squared_norms(X))

    def _of_products(self, products: Array) -> Array:
        base = self._gamma * products + self.coef0
        # Repeated squaring is many times as fast as a general power.
        power = base
        for bit in f"{self.degree:b}"[1:]:
            power = power * power * base if bit == "1" else power * power
        return power

    def gram(self, X: Matrix, Z: Matrix) -> Gram:
        X, Z = _densified(X, Z)
        if isinstance(X, np.ndarray) and isinstance(Z, np.ndarray):
            from svmkit_plugins.kernels.powers import PolynomialGram

            reach = np.sqrt(squared_norms(X).max(initial=0)) * np.sqrt(squared_norms(Z).max(initial=0))
            # The general matrix reports an overflow.
            if self._gamma * reach + abs(self.coef0) < _LARGEST_VALUE ** (1 / self.degree):
                return PolynomialGram(X, Z, self._gamma, self.coef0, self.degree)
        return super().gram(X, Z)


@dataclass(frozen=True)
class Sigmoid(_Scaled):
    """tanh(gamma·x·z + coef0)

    Rarely positive semidefinite. Where it is not, the problem is not convex, and has no certificate.
    """

    name = "sigmoid"

    gamma: Gamma = "scale"
    coef0: Annotated[Finite, Search([-2, -1, 0])] = 0.0

    @property
    def definite(self) -> bool:
        return False

    def __call__(self, X: Matrix, Z: Matrix) -> Array:
        return np.tanh(self._gamma * dense(X @ Z.T) + self.coef0)

    def diagonal(self, X: Matrix) -> Array:
        return np.tanh(self._gamma * squared_norms(X) + self.coef0)


@dataclass(frozen=True)
class Laplacian(_Scaled):
    """exp(−gamma·‖x − z‖₁)

    Rougher than rbf, and slower to compute.
    """

    name = "laplacian"

    gamma: Gamma = "scale"

    @property
    def definite(self) -> bool:
        return True

    def diagonal(self, X: Matrix) -> Array:
        return _ones(X)

    def __call__(self, X: Matrix, Z: Matrix) -> Array:
        from scipy.spatial.distance import cdist

        if isinstance(X, np.ndarray) or isinstance(Z, np.ndarray):
            return np.exp(-self._gamma * cdist(dense(X), dense(Z), "cityblock"))
        # Only the columns that both sides use need to be compared; the others add their magnitudes.
        both = np.intersect1d(X.indices, Z.indices)
        (A, rest_a), (B, rest_b) = ((dense(M[:, both]), np.ravel(abs(M).sum(axis=1))) for M in (X, Z))
        apart = (rest_a - np.abs(A).sum(axis=1))[:, None] + (rest_b - np.abs(B).sum(axis=1))
        return np.exp(-self._gamma * (cdist(A, B, "cityblock") + apart))

    def exported(self, X: Array, Z: Matrix) -> Array:
        from scipy import sparse

        if isinstance(Z, np.ndarray):
            return np.exp(-self._gamma * np.abs(X[:, None] - Z).sum(axis=2))
        # The distance from the origin, corrected at each number that Z stores.
        cells, owners = X[:, Z.indices], sparse.csr_array((np.ones(Z.nnz), np.arange(Z.nnz), Z.indptr))
        return np.exp(-self._gamma * (np.abs(X).sum(axis=1)[:, None] + (abs(cells - Z.data) - abs(cells)) @ owners.T))


def _ones(X: Matrix) -> Array:
    """One for each row, also of an export's stand-in."""
    return X @ np.zeros(X.shape[1]) + 1


def _total(block: Sample) -> tuple[float, float]:
    return block.weight.sum(), float(block.weight @ np.ravel(block.X.sum(axis=1)))


def _squares_about(block: Sample, mean: float) -> float:
    X = block.X
    if isinstance(X, np.ndarray):
        return float(block.weight @ squared_norms(X - mean))
    stored, deviations = np.diff(X.indptr), X.copy()
    deviations.data = deviations.data - mean
    return block.weight @ (squared_norms(deviations) + (X.shape[1] - stored) * mean**2)


def _densified(X: Matrix, Z: Matrix) -> tuple[Matrix, Matrix]:
    """Both sides dense where that is faster. A matrix against itself stays one matrix."""
    left = dense_if_faster(X, _BLAS_SPEEDUP)
    return left, left if Z is X else dense_if_faster(Z, _BLAS_SPEEDUP)
