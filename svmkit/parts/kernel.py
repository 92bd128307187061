"""Kernels."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

from svmkit.base.arrays import Array, Matrix, dense, squared_norms
from svmkit.base.errors import InputError
from svmkit.base.sample import Sample
from svmkit.linalg.gram import Gram, LazyGram
from svmkit.parts.base import Part
from svmkit.parts.fitted import Learner


class Kernel(Learner, ABC):
    """K(x, z). Set `pairwise` if X holds kernel values already, with a column for each training row.

    A kernel that overrides `fit` can take Dask's partitions if it does so in passes, and sets `on_partitions`.
    """

    kind = "kernel"
    pairwise: ClassVar[bool] = False
    on_partitions: ClassVar[bool] = False

    @abstractmethod
    def __call__(self, X: Matrix, Z: Matrix) -> Array:
        """The dense matrix of K between the rows of X and the rows of Z. Either may be sparse."""

    @property
    def definite(self) -> bool | None:
        """True if K is positive semidefinite on any data, False if it rarely is, None to test each time.

        A plain `definite = True` in the class will do.
        """
        return None

    @property
    def reads_targets(self) -> bool:
        """Whether `fit` may look at y. If not, say `reads_targets = False`, so that folds and outputs can share it."""
        return type(self).fit is not Kernel.fit

    def fit(self, sample: Sample) -> Self:
        """This kernel with the hyperparameters that depend on the data filled in, or `keeping` what it has learnt."""
        return self

    def gram(self, X: Matrix, Z: Matrix) -> Gram:
        """The matrix K(X, Z), to be computed on demand. Override this to compute it faster."""
        return LazyGram(self, X, Z)

    def diagonal(self, X: Matrix) -> Array:
        """K(x, x) for each row. A model that needs it can be exported only if this is plain NumPy."""
        return self.gram(X, X).diagonal(np.arange(X.shape[0]))

    def exported(self, X: Array, Z: Matrix) -> Array:
        """K(X, Z) in plain NumPy, which is run on a stand-in for X to write an ONNX graph. Without it, export refuses.

        If `__call__` is such code, return `self(X, Z)`.
        """
        raise NotImplementedError

    def centres(self, sample: Sample) -> Matrix:
        """The training rows, in the form that `__call__` takes as Z."""
        return sample.origin[:, None] if self.pairwise else sample.X

    @classmethod
    def of(cls, given: Any) -> Self:
        is_function = callable(given) and not isinstance(given, Part | type)
        return super().of(FunctionKernel(given) if is_function else given)


@dataclass(frozen=True, eq=False)
class Basis:
    """The features K(x, centres)·mixing. `origin` holds the centres' indices in the caller's X."""

    kernel: Kernel
    centres: Matrix
    origin: Array
    mixing: Array | None = None

    @classmethod
    def columns(cls, kernel: Kernel, sample: Sample) -> "Basis":
        """The kernel's columns at the distinct rows of a sample."""
        distinct = sample.take(np.sort(sample.distinct()[0]))
        return cls(kernel, kernel.centres(distinct), distinct.origin)

    @classmethod
    def orthonormal(cls, kernel: Kernel, sample: Sample, centred: bool = False) -> "Basis":
        """An orthonormal basis for the span of a sample's rows, in which ‖w‖ is the kernel's own norm.

        If `centred`, it spans their differences, and leaves the constant to an intercept.
        """
        K = kernel.gram(sample.X, centres := kernel.centres(sample)).whole()
        values, vectors = np.linalg.eigh(K - K.mean(axis=0) - K.mean(axis=1)[:, None] + K.mean() if centred else K)
        if centred and not values.max() > 1e-12 * K.trace():
            return cls.orthonormal(kernel, sample)
        kept = values > 1e-12 * (K.trace() if centred else np.abs(values).max())
        vectors -= centred * vectors.mean(axis=0)
        return cls(kernel, centres, sample.origin, vectors[:, kept] / np.sqrt(values[kept]))

    def features(self, X: Matrix) -> Array:
        gram = self.kernel.gram(X, self.centres)
        if self.mixing is None:
            return gram.whole()
        return gram.dot(np.arange(gram.shape[0]), np.arange(gram.shape[1]), self.mixing)

    @property
    def width(self) -> int:
        """The number of features."""
        return self.centres.shape[0] if self.mixing is None else self.mixing.shape[1]


class ExplicitKernel(Kernel):
    """A kernel with few enough features that solvers work on those."""

    @abstractmethod
    def basis(self, sample: Sample, random: np.random.Generator) -> Basis:
        """The features, for a kernel that has been fitted. On partitions it is given only the `candidates`."""

    def candidates(self, sample: Sample, random: np.random.Generator) -> Sample:
        """The few rows that `basis` needs of a sample: by default its centres.

        On partitions this is called on each, and then on what they gave together, with equal generators.
        """
        return sample.take(np.flatnonzero(np.isin(sample.origin, self.basis(sample, random).origin)))


class FeatureMap(ExplicitKernel):
    """A kernel that is given by its own few features. The model has a coefficient for each, and keeps no rows."""

    @abstractmethod
    def features(self, X: Matrix) -> Array:
        """The dense matrix φ(X), for a kernel that has been fitted. X may be sparse.

        ONNX export runs it on a stand-in for X, which works if it is plain NumPy.
        """

    @property
    def prototypes(self) -> Array | None:
        """Some rows like the training data, if it keeps any. Without data, `inspect` judges the columns on these."""
        return None

    def __call__(self, X: Matrix, Z: Matrix) -> Array:
        return self.features(X) @ self.features(Z).T

    def diagonal(self, X: Matrix) -> Array:
        return squared_norms(self.features(X))

    @property
    def definite(self) -> bool:
        return True

    def basis(self, sample: Sample, random: np.random.Generator) -> Basis:
        numbers = np.arange(self.features(sample.X[:1]).shape[1])
        return Basis(_Features(self), numbers[:, None], numbers)


@dataclass(frozen=True)
class _Features(Kernel):
    """A map's features as a kernel's columns. Z holds their numbers."""

    name = "features"

    source: Any

    def __call__(self, X: Matrix, Z: Matrix) -> Array:
        return self.source.features(X)[:, Z[:, 0]]


class InputKernel(Kernel):
    """x·z: the features are the input columns themselves."""

    def __call__(self, X: Matrix, Z: Matrix) -> Array:
        return dense(X @ Z.T)

    def diagonal(self, X: Matrix) -> Array:
        return squared_norms(X)

    @property
    def definite(self) -> bool:
        return True


@dataclass(frozen=True)
class FunctionKernel(Kernel):
    """A function of two matrices, given in place of a kernel."""

    name = "callable"

    function: Callable[[Matrix, Matrix], Array]

    def __call__(self, X: Matrix, Z: Matrix) -> Array:
        values = self.function(X, Z)
        if np.shape(values) != (X.shape[0], Z.shape[0]):
            raise InputError(
                f"The kernel function gave the shape {np.shape(values)} for {X.shape[0]} and {Z.shape[0]} rows. "
                "It must take two matrices, and return the kernel between each pair of their rows."
            )
        return np.asarray(values.toarray() if hasattr(values, "toarray") else values, dtype=float)
