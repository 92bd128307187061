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

    The features are explicit, so time and memory grow only linearly with the rows. The rows are drawn
    by `random_state`, in proportion to their weights.
    """

    name = "nystroem"
    examples = ("nystroem(kernel=rbf(gamma=0.1), rank=20)",)

    kernel: Kernel = Rbf()  # noqa: RUF009 (parts are frozen)
    rank: Count = 500

    @property
    def pairwise(self) -> bool:  # type: ignore[override]
        return self.kernel.pairwise

    def __call__(self, X: Matrix, Z: Matrix) -> Array:
        return self.kernel(X, Z)

    def fit(self, sample: Sample) -> Self:
        return replace(self, kernel=self.kernel.fit(sample))

    def basis(self, sample: Sample, random: np.random.Generator) -> Basis:
        if shortage := memory_shortage(len(sample), min(self.rank, len(sample)), copies=3):
            raise IncompatibleParts(f"The rank of nystroem is too high: {shortage}. Lower it.")
        # Drawing among distinct rows makes the result independent of row order and of repeats.
        first, sets = sample.distinct()
        waits = random.exponential(size=len(first)) / np.bincount(sets, sample.weight)
        return Basis.orthonormal(self.kernel, sample.take(np.sort(first[np.argsort(waits)[: self.rank]])))
