"""The exact weighted medians of columns whose rows stay on the workers.

Each pass sorts the values within a bracket into bins, and the bin with the middle of the weight is the next bracket.
The bins are even in the floats' bits, so seven passes always end it, and three or four mostly do.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from math import inf
from typing import Self

import numpy as np

from svmkit.base.arrays import Array

_BINS = 1024
Brackets = dict[int, tuple[float, float]]


@dataclass(frozen=True, eq=False)
class Bins:
    """A row for each column. The first bin is for all below the bracket, and the last for all above it."""

    weights: Array
    lowest: Array
    highest: Array

    @classmethod
    def of(cls, columns: Sequence[Array] | Array, weights: Array, brackets: Brackets | None) -> Self:
        """One block's, for the columns that have a bracket; at first, for all. NaN does not count."""
        brackets = brackets or dict.fromkeys(range(len(columns)), (-inf, inf))
        shape = len(brackets), _BINS + 2
        bins = cls(np.zeros(shape), np.full(shape, inf), np.full(shape, -inf))
        for k, (column, (low, high)) in enumerate(brackets.items()):
            values = columns[column]
            bins.weights[k, [0, -1]] = weights @ (values < low), weights @ (values > high)
            inside = (low <= values) & (values <= high)
            values, (first, last) = values[inside], _ranks(np.array([low, high]))
            places = 1 + ((_ranks(values) - first) // (1 + (last - first) // _BINS)).astype(int)
            bins.weights[k] += np.bincount(places, weights[inside], _BINS + 2)
            np.minimum.at(bins.lowest[k], places, values)
            np.maximum.at(bins.highest[k], places, values)
        return bins

    def __add__(self, other: Self) -> Self:
        ends = np.minimum(self.lowest, other.lowest), np.maximum(self.highest, other.highest)
        return type(self)(self.weights + other.weights, *ends)


def medians(binned: Callable[[Brackets | None], Bins]) -> Array:
    """Each column's, or NaN if it has no value. `binned` is a pass that sums the blocks' bins."""
    bins = binned(None)
    found, columns = np.full(len(bins.weights), np.nan), list(range(len(bins.weights)))
    while True:
        brackets: Brackets = {}
        for column, weights, lowest, highest in zip(columns, bins.weights, bins.lowest, bins.highest, strict=True):
            if not weights.any():
                continue
            reached = np.cumsum(weights)
            # Rounding must not lead out of the bracket that the last pass chose.
            middle = [np.searchsorted(reached, reached[-1] / 2, side) for side in ("left", "right")]
            below, above = np.clip(middle, *1 + np.flatnonzero(weights[1:-1])[[0, -1]])
            if below == above and lowest[below] < highest[below]:
                brackets[column] = float(lowest[below]), float(highest[below])
            else:
                found[column] = highest[below] / 2 + lowest[above] / 2
        if not brackets:
            return found
        bins, columns = binned(brackets), list(brackets)


def _ranks(values: Array) -> Array:
    """Whole numbers in the order of the floats."""
    bits = (values + 0.0).view(np.uint64)  # adding zero turns −0.0 into 0.0
    return np.where(values < 0, ~bits, bits | np.uint64(2**63))
