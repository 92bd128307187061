"""The design of one problem: which features it has, and how they are held."""

from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
from scipy import sparse

from svmkit.base.arrays import Array, Matrix
from svmkit.base.caching import Caching
from svmkit.base.errors import IncompatibleParts
from svmkit.base.memory import low_rank, memory_shortage
from svmkit.base.sample import Sample
from svmkit.fitting.recipe import Recipe, Space
from svmkit.linalg.definiteness import is_semidefinite
from svmkit.linalg.design import Design, FeatureDesign, KernelDesign, centre
from svmkit.linalg.gram import Gram
from svmkit.linalg.interruptible import in_steps, pivoted_cholesky, whole_block
from svmkit.linalg.lazy import KernelRows, MixedDesign, SingleRows
from svmkit.parts.kernel import Basis, Kernel
from svmkit.parts.regularizer import GroupNorm, PiecewiseRegularizer

# The eigenvectors of a kernel matrix this large take about a second.
_MOST_ROWS_IN_ONE_STEP = 1500
# The operations that a kernel value takes beside its inner product.
_KERNEL_VALUE = 200
# Stored features are copied once, to centre them.
_COPIES = 2
_LARGE = 2**20
# Empty columns are left out of so many, if at most this share occurs.
_MANY_COLUMNS, _OCCURRING = 2**14, 0.5


def design_of(
    recipe: Recipe, kernel: Kernel, sample: Sample, basis: Basis | None, cache_bytes: float
) -> tuple[Design, Basis | None]:
    """The design of one problem, and the basis of its features unless they are the inputs or implicit."""
    space = recipe.space
    if space is Space.RKHS:
        gram = kernel.gram(sample.X, kernel.centres(sample))
        return KernelDesign.of(gram, kernel.definite, recipe.intercept, cache_bytes), None
    if space in (Space.INPUTS, Space.FEATURES):
        return explicit_design(sample, basis, recipe.intercept, cache_bytes), basis
    if shortage := memory_shortage(len(sample), len(sample), copies=9):
        raise IncompatibleParts(
            f"These parts need the whole kernel matrix: {shortage}. "
            f"Use the kernel {low_rank(recipe.kernel, len(sample))}."
        )
    if space is Space.SPAN and not (
        kernel.definite
        or is_semidefinite(whole_block(kernel.gram(sample.X, kernel.centres(sample)), np.arange(len(sample))))
    ):
        raise IncompatibleParts(
            "The kernel matrix is not positive semidefinite, so there is no RKHS norm to constrain. "
            f"Use the kernel {low_rank(recipe.kernel, len(sample))}, which drops its negative part."
        )
    # Smooth kernels span the constant all but exactly, which would make them collinear with a free intercept.
    centred = recipe.intercept == "free"
    basis = Basis.columns(kernel, sample) if space is Space.COLUMNS else _orthonormal(kernel, sample, centred)
    return FeatureDesign.of(with_features(sample, basis), recipe.intercept), basis


def explicit_design(sample: Sample, basis: Basis | None, intercept: str, cache_bytes: float) -> FeatureDesign:
    """The design of the inputs, or of a basis's features."""
    if basis and is_lazy(len(sample), basis, cache_bytes):
        return LazyFeatures(basis, intercept, cache_bytes / _COPIES).of(sample.X)
    if basis or sample.X.dtype != np.float32:
        return FeatureDesign.of(with_features(sample, basis) if basis else sample, intercept)
    if not stays_single(sample.X):
        return FeatureDesign.of(replace(sample, X=sample.X.astype(float)), intercept)
    return SingleRows(sample.X, intercept, centre(sample) if intercept == "free" else None)


def takes_single(recipe: Recipe) -> bool:
    """Whether only the design computes with X, so that its precision cannot change the fit."""
    return recipe.space is Space.INPUTS and not (recipe.weighting or recipe.constraints or recipe.formulation.diagonal)


def stays_single(X: Matrix) -> bool:
    """Whether a linear fit is to work on X as it is: in single precision, too large to copy, and tall."""
    return isinstance(X, np.ndarray) and X.dtype == np.float32 and X.size >= _LARGE and len(X) >= 2 * X.shape[1]


def is_lazy(rows: int, basis: Basis, cache_bytes: float) -> bool:
    """Whether the features of so many rows exceed the cache, or the free memory."""
    width = basis.centres.shape[0]
    return 8 * _COPIES * rows * width > cache_bytes or bool(memory_shortage(rows, width, _COPIES + 1))


@dataclass(frozen=True, eq=False)
class LazyFeatures(Caching):
    """Makes the lazy design of a basis, for all rows or for each partition."""

    basis: Basis
    intercept: str
    cache_bytes: float

    def of(self, X: Matrix) -> FeatureDesign:
        basis = self.basis
        gram_of = partial(_gram, basis.kernel, basis.centres)
        rows = KernelRows(X, gram_of, basis.centres.shape[0], self.intercept, self.cache_bytes)
        return rows if basis.mixing is None else MixedDesign(rows, self._mixing, basis.width)

    @cached_property
    def _mixing(self) -> Matrix:
        from scipy.linalg import block_diag

        return block_diag(self.basis.mixing, 1) if self.intercept == "penalized" else self.basis.mixing


def with_features(sample: Sample, basis: Basis) -> Sample:
    """The sample with the basis's features as its X."""
    if not len(sample):
        return replace(sample, X=np.empty((0, basis.width)))
    mixing = 2 * basis.width * (basis.mixing is not None)
    work = basis.centres.shape[0] * (_KERNEL_VALUE + 2 * sample.X.size / len(sample) + mixing)
    if next(in_steps(len(sample), work)).stop == len(sample):
        return replace(sample, X=basis.features(sample.X))
    X = np.empty((len(sample), basis.width))
    for some in in_steps(len(sample), work):
        X[some] = basis.features(sample.X[some])
    return replace(sample, X=X)


def occurring_columns(recipe: Recipe, sample: Sample) -> Array | None:
    """The columns that are not empty, if they are few and the parts give every other one the coefficient 0."""
    X, R = sample.X, recipe.regularizer
    if recipe.space is not Space.INPUTS or sample.partitioned or not sparse.issparse(X) or X.shape[1] < _MANY_COLUMNS:
        return None
    if R.per_column or any(constraint.per_column for constraint in recipe.constraints) or recipe.outline().ratio:
        return None
    radial = isinstance(R, GroupNorm) and not R.labels(X.shape[1]).any()
    if not (radial or (isinstance(R, PiecewiseRegularizer) and not R.value(np.zeros(1)))):
        return None
    occurs = np.zeros(X.shape[1], bool)
    occurs[X.indices] = True
    return columns if 0 < len(columns := np.flatnonzero(occurs)) <= _OCCURRING * X.shape[1] else None


def on_columns(sample: Sample, columns: Array) -> Sample:
    """A sparse sample with only these columns, which include all that are not empty."""
    X = sample.X
    place = np.empty(X.shape[1], X.indices.dtype)
    place[columns] = np.arange(len(columns))
    return replace(sample, X=sparse.csr_array((X.data, place[X.indices], X.indptr), shape=(len(sample), len(columns))))


def _gram(kernel: Kernel, centres: Matrix, X: Matrix) -> Gram:
    return kernel.gram(X, centres)


def _orthonormal(kernel: Kernel, sample: Sample, centred: bool) -> Basis:
    """A basis in which ‖w‖ is the kernel's own norm. Eigenvectors cannot be found in steps, but a factor can."""
    from scipy.linalg import solve_triangular

    if len(sample) <= _MOST_ROWS_IN_ONE_STEP:
        return Basis.orthonormal(kernel, sample, centred)
    centres = kernel.centres(sample)
    factor, order = pivoted_cholesky(whole_block(kernel.gram(sample.X, centres), np.arange(len(sample))))
    rank = factor.shape[1]
    top, mixing = np.asfortranarray(factor[:rank]), np.zeros((len(sample), rank))
    for some in in_steps(rank, rank**2):
        identity = np.eye(rank, some.stop - some.start, -some.start)
        mixing[order[:rank], some] = solve_triangular(top, identity, trans="T", lower=True, check_finite=False)
    return Basis(kernel, centres, sample.origin, mixing)
