"""The weighted median."""

import numpy as np

from svmkit.base.arrays import Array, Matrix, dense

_CHUNK_CELLS = 2**17


def median(values: Array, weight: Array, axis: int = 0) -> Array:
    """The median along an axis, where a value of weight k counts as k values."""
    if weight.min() == weight.max():
        return np.median(values, axis)
    values, weight = np.moveaxis(values, axis, -1), np.moveaxis(weight, axis, -1) if weight.ndim > 1 else weight
    order = np.argsort(values)
    totals = np.take_along_axis(np.broadcast_to(weight, values.shape), order, -1).cumsum(axis=-1)
    half = totals[..., -1:] / 2
    middle = np.stack([(totals >= half).argmax(axis=-1), (totals > half).argmax(axis=-1)], axis=-1)
    return np.take_along_axis(values, np.take_along_axis(order, middle, -1), -1).mean(axis=-1)


def column_medians(values: Matrix, weight: Array) -> Array:
    """The median of each column, a few at a time so that memory stays small. It is 0 without rows."""
    medians = np.zeros(values.shape[1])
    if len(weight):
        width = 1 + _CHUNK_CELLS // len(weight)
        for start in range(0, len(medians), width):
            medians[start : start + width] = median(dense(values[:, start : start + width]), weight)
    return medians
