"""Nyström's approximation of any kernel by a few explicit features (Williams and Seeger, 2001)."""

from copy import deepcopy
from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np

from svmkit import (
    Array,
    Basis,
    Count,
    ExplicitKernel,
    Gram,
    IncompatibleParts,
    Kernel,
    Matrix,
    Sample,
    low_rank,
    memory_shortage,
)
from svmkit_plugins.kernels.classical import Rbf

# For each centre, so many rows are candidates, and so many judge them. More measured little better.
_CANDIDATES, _ROWS = 5, 20
# Tukey's fence for gross targets, in interquartile ranges.
_FENCE = 1.5
# The matrices of rank × rank that a fit holds at once.
_COPIES = 10


@dataclass(frozen=True)
class Nystroem(ExplicitKernel):
    """Another kernel, projected onto `rank` of the training rows.

    Time grows only linearly with the rows, and features that exceed cache_size are made as they are needed.
    The centres are those of some random rows that best explain the targets, or with centres_by=chance just random ones.
    `random_state` draws among the distinct rows, and takes the same ones however they are ordered or partitioned.
    """

    name = "nystroem"
    on_partitions = True
    examples = ("nystroem(kernel=rbf(gamma=0.1), rank=20)",)

    kernel: Kernel = Rbf()  # noqa: RUF009 (parts are frozen)
    rank: Count = 500
    centres_by: Literal["targets", "chance"] = "targets"

    @property
    def pairwise(self) -> bool:  # type: ignore[override]
        return self.kernel.pairwise

    def __call__(self, X: Matrix, Z: Matrix) -> Array:
        return self.kernel(X, Z)

    @property
    def reads_targets(self) -> bool:
        return self.kernel.reads_targets

    def gram(self, X: Matrix, Z: Matrix) -> Gram:
        return self.kernel.gram(X, Z)

    def fit(self, sample: Sample) -> Self:
        return replace(self, kernel=self.kernel.fit(sample))

    def candidates(self, sample: Sample, random: np.random.Generator) -> Sample:
        """The rows with the lowest lots. Equal rows of one class become one, with their total weight and mean y."""
        count, lots = self.rank * (_ROWS if self.centres_by == "targets" else 1), _lots(sample.X, random)
        drawn = np.flatnonzero(lots <= np.unique(lots)[:count][-1])
        some = sample.take(drawn)
        first, sets = some.distinct()
        kept = np.isin(sets, np.lexsort([first, lots[drawn[first]]])[:count])
        some, classes = some.take(np.flatnonzero(kept)), sample.y.dtype.kind != "f"
        keys = np.column_stack([sets[kept], some.y * classes])
        _, first, alike = np.unique(keys, axis=0, return_index=True, return_inverse=True)
        weight = np.bincount(alike := alike.ravel(), some.weight)
        y = some.y if classes else (np.bincount(alike, some.weight * some.y) / weight)[alike]
        return replace(some, y=y, weight=weight[alike]).take(np.sort(first))

    def basis(self, sample: Sample, random: np.random.Generator) -> Basis:
        if shortage := memory_shortage(rank := min(self.rank, len(sample)), rank, copies=_COPIES):
            raise IncompatibleParts(f"The rank of nystroem is too high: {shortage}. Use {low_rank(self.kernel)}.")
        pool = self.candidates(sample, deepcopy(random))
        first, sets = pool.distinct()
        order = np.lexsort([first, _lots(pool.X[first], random)])
        rows, chosen = first[order], np.arange(min(self.rank, len(first)))
        if len(rows) > self.rank:
            from svmkit_plugins.kernels.greedy_centres import greedy_centres

            weight, X = np.bincount(sets, pool.weight), pool.X[rows]
            gram = self.kernel.gram(X, self.kernel.centres(replace(pool, X=X, origin=pool.origin[rows])))
            if np.ptp(targets := _targets(pool, sets, weight)[order], axis=0).any():
                chosen = greedy_centres(
                    gram, targets, weight[order], min(_CANDIDATES * self.rank, len(rows)), self.rank
                )
        return Basis.orthonormal(self.kernel, pool.take(np.sort(rows[chosen])))


def _targets(pool: Sample, sets: Array, weight: Array) -> Array:
    """For each set of equal rows: its share of each class, or its target with any gross error cut back."""
    if pool.y.dtype.kind == "f":
        y = np.bincount(sets, pool.weight * pool.y) / weight
        low, high = np.quantile(y, [0.25, 0.75])
        return (np.clip(y, low - _FENCE * (high - low), high + _FENCE * (high - low)) if low < high else y)[:, None]
    # Rows without a label are −1, which picks a last column that is then dropped.
    shares = np.zeros((len(weight), pool.y.max() + 2))
    np.add.at(shares, (sets, pool.y), pool.weight / weight[sets])
    shares = shares[:, :-1] + shares[:, -1:] * shares[:, :-1].mean(axis=0) / (shares[:, :-1].sum(axis=1).mean() or 1)
    return shares[:, :1] if shares.shape[1] == 2 else shares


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
