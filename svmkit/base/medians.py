"""The weighted median."""

import numpy as np

from svmkit.base.arrays import Array, Matrix, dense

_CHUNK_CELLS = 2**17


def median(values: Array, weight: Array, axis: int = 0) -> Array:
    """The median along an axis, where a value of weight k counts as k values."""
    if weight.min() == weight.max():
        return np.median(values, axis)
    below, above = (np.quantile(k * values, 0.5, axis, weights=weight, method="inverted_cdf") for k in (1, -1))
    return (below - above) / 2


def column_medians(values: Matrix, weight: Array) -> Array:
    """The median of each column, a few at a time so that memory stays small. It is 0 without rows."""
    medians = np.zeros(values.shape[1])
    if len(weight):
        width = 1 + _CHUNK_CELLS // len(weight)
        for start in range(0, len(medians), width):
            medians[start : start + width] = median(dense(values[:, start : start + width]), weight)
    return medians
