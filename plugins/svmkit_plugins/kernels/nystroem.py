"""Nyström's approximation of any kernel by a few explicit features (Williams and Seeger, 2001)."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from svmkit import (
    Array,
    Basis,
    Count,
    ExplicitKernel,
    IncompatibleParts,
    Kernel,
    Matrix,
    Sample,
    memory_shortage,
)
from svmkit_plugins.kernels.classical import Rbf


@dataclass(frozen=True)
class Nystroem(ExplicitKernel):
    """Another kernel, projected onto `rank` of the training rows.

    The features are explicit, so time and memory grow only linearly with the rows. `random_state` draws
    among the distinct rows, and takes the same ones however they are ordered or partitioned.
    """

    name = "nystroem"
    on_partitions = True
    examples = ("nystroem(kernel=rbf(gamma=0.1), rank=20)",)

    kernel: Kernel = Rbf()  # noqa: RUF009 (parts are frozen)
    rank: Count = 500

    @property
    def pairwise(self) -> bool:  # type: ignore[override]
        return self.kernel.pairwise

    def __call__(self, X: Matrix, Z: Matrix) -> Array:
        return self.kernel(X, Z)

    @property
    def reads_targets(self) -> bool:
        return self.kernel.reads_targets

    def fit(self, sample: Sample) -> Self:
        return replace(self, kernel=self.kernel.fit(sample))

    def basis(self, sample: Sample, random: np.random.Generator) -> Basis:
        if shortage := memory_shortage(rank := min(self.rank, len(sample)), rank, copies=5):
            raise IncompatibleParts(f"The rank of nystroem is too high: {shortage}. Lower it.")
        lots = _lots(sample.X, random)
        drawn = np.flatnonzero(lots <= np.unique(lots)[: self.rank][-1])
        first = drawn[sample.take(drawn).distinct()[0]]
        first = first[np.argsort(lots[first], kind="stable")[: self.rank]]
        return Basis.orthonormal(self.kernel, sample.take(np.sort(first)))


def _lots(X: Matrix, random: np.random.Generator) -> Array:
    """A random number for each row that depends on its values alone, and not on order, repeats or partitions."""
    salts = 2 * random.integers(2**63, size=X.shape[1], dtype=np.uint64) + 1
    if isinstance(X, np.ndarray):
        step = 1 + 2**16 // X.shape[1]
        return np.concatenate([_hashed(X[k : k + step], salts).sum(axis=1) for k in range(0, len(X), step)])
    return np.diff(np.append(np.uint64(0), _hashed(X.data, salts[X.indices]).cumsum())[X.indptr])


def _hashed(values: Array, salts: Array) -> Array:
    """Zero gives zero, so sparse rows match dense ones. The last digits are ignored, as rounding sets those."""
    bits = ((values + 0.0).view(np.uint64) + 2**23) >> 24
    for _ in range(2):
        bits *= salts
        bits ^= bits >> 32
    return bits
