"""Predictions and scores for Dask collections. Each block goes through the model's ordinary method."""

from copy import copy
from functools import reduce
from operator import add
from typing import Any

import dask
import dask.array as da
import numpy as np

from svmkit.base.arrays import Array
from svmkit.dask.partitions.arrays import as_vector, check_shape, lined_up, with_whole_rows
from svmkit.dask.partitions.intake import check_columns
from svmkit.estimators import scoring
from svmkit.estimators.model import NO_ROWS, Model
from svmkit.workflows.metrics import Residuals


def by_block(model: Any, method: str, X: Any) -> Any:
    """A lazy Dask array of a method's results."""
    like = getattr(model, method)(NO_ROWS)
    check_shape(X)
    X = with_whole_rows(X) if isinstance(X, da.Array) else X
    if isinstance(model, Model):
        check_columns(model, X, reset=False)
    # A copy, as the model may be fitted again before the result is computed. It is sent once, and not with each block.
    sent = dask.delayed(_Predictor(copy(model), method), traverse=False)
    if not isinstance(X, da.Array):
        return X.map_partitions(_predict, sent, meta=like)
    shape = {"drop_axis": 1} if like.ndim == 1 else {"chunks": (X.chunks[0], like.shape[1:])}
    return X.map_blocks(_predict, sent, meta=like, **shape)


def hits(model: Any, X: Any, y: Any, sample_weight: Any, marker: float | str | None) -> Array:
    """The weight of the labelled rows that are predicted right, and of all those."""
    blocks = zip(*(array.to_delayed() for array in _answers(model, X, y, sample_weight)), strict=True)
    sums = [dask.delayed(scoring.hits)(*block, marker) for block in blocks]
    return np.sum(dask.compute(*sums), axis=0)


def r2(model: Any, X: Any, y: Any, sample_weight: Any) -> float:
    predicted, y, weight = (array.to_delayed() for array in _answers(model, X, y, sample_weight))
    sums = reduce(add, dask.compute(*map(dask.delayed(Residuals.of), y, predicted, weight)))
    # As in scikit-learn, a constant target scores 1 if it is met, and otherwise 0.
    return sums.r2 if sums.right.deviation else float(not sums.mae)


class _Predictor:
    def __init__(self, model: Any, method: str) -> None:
        self.model, self.method = model, method


def _predict(block: Any, predictor: _Predictor) -> Array:
    return getattr(predictor.model, predictor.method)(block if block.shape[0] else NO_ROWS)


def _answers(model: Any, X: Any, y: Any, sample_weight: Any) -> list[Any]:
    given = {"y": y} if sample_weight is None else {"y": y, "sample_weight": sample_weight}
    arrays = lined_up(model.predict(X), **{name: as_vector(values, name) for name, values in given.items()})
    return [*arrays, da.ones_like(arrays[0], dtype=float)][:3]
