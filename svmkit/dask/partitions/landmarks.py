"""An explicit kernel's basis for partitions. Only the candidates for its centres leave the workers."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from svmkit.base.arrays import stack
from svmkit.base.sample import Sample
from svmkit.dask.partitions.sample import PartitionedSample
from svmkit.fitting.designs import is_lazy
from svmkit.parts.kernel import Basis, ExplicitKernel

_VECTORS = ("y", "weight", "origin")


@dataclass(frozen=True, eq=False)
class _Centres:
    """The rows that a kernel chooses. Two sets add up to those that it chooses among both, so sums stay small."""

    rows: Sample
    kernel: ExplicitKernel
    seed: int

    @classmethod
    def of(cls, block: Sample, kernel: ExplicitKernel, seed: int) -> Self:
        return cls(kernel.candidates(block, np.random.default_rng(seed)) if len(block) else block, kernel, seed)

    def __add__(self, other: Self) -> Self:
        both = self.rows, other.rows
        order = np.argsort(np.concatenate([rows.origin for rows in both]))
        vectors: Any = {name: np.concatenate([getattr(rows, name) for rows in both])[order] for name in _VECTORS}
        return self.of(
            replace(self.rows, X=stack([rows.X for rows in both], 0)[order], **vectors), self.kernel, self.seed
        )


def shared_basis(kernel: ExplicitKernel, sample: Sample, seed: int, cache_bytes: float) -> tuple[Basis, Sample, Sample]:
    """The basis, rows that include its centres, and the sample in blocks that have room for its features."""
    assert isinstance(sample, PartitionedSample)
    centres = sample.total(_Centres.of, kernel, seed).rows
    basis = kernel.basis(centres, np.random.default_rng(seed))
    return basis, centres, sample if is_lazy(len(sample), basis, cache_bytes) else sample.with_room_for(basis.width)
