"""The `score` of a classifier and of a regressor, on rows in memory or in Dask's collections."""

from typing import Any

import numpy as np
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils.validation import check_consistent_length

from svmkit.base.arrays import Array
from svmkit.base.backend import backend, is_dask
from svmkit.base.errors import InputError
from svmkit.estimators.labels import labelled
from svmkit.estimators.outputs import columns_of
from svmkit.estimators.validation import as_input_errors


def accuracy(model: Any, X: Any, y: Any, sample_weight: Any, marker: float | str | None) -> float:
    """On the labelled rows. `marker` is a label that stands for none."""
    if is_dask(X):
        right, total = backend().hits(model, X, y, sample_weight, marker)
    else:
        right, total = hits(model.predict(X), y, sample_weight, marker)
    if not total:
        raise InputError("No row of y has a label and a weight, so there is nothing to score.")
    return float(right / total)


def hits(predicted: Array, y: Any, sample_weight: Any, marker: float | str | None) -> tuple[float, float]:
    """The weight of the labelled rows that are predicted right, and of all those."""
    if predicted.ndim > 1:
        # With several columns, a row is right if all its labels are.
        if len(columns := columns_of(y) or []) != predicted.shape[1] or len(columns[0]) != len(predicted):
            raise InputError(f"The model predicts {predicted.shape[1]} labels for each row, so y must have as many.")
        right = np.all([own == np.asarray(given) for own, given in zip(predicted.T, columns, strict=True)], axis=0)
        predicted, y, marker = right, np.ones(len(right), bool), None
    labels, known = labelled(y, marker)
    if known is not None:
        with as_input_errors():
            check_consistent_length(predicted, known, sample_weight)
        predicted = predicted[known]
        sample_weight = None if sample_weight is None else np.asarray(sample_weight)[known]
    if not (total := len(predicted) if sample_weight is None else np.sum(sample_weight)):
        return 0.0, 0.0
    return accuracy_score(labels, predicted, sample_weight=sample_weight, normalize=False), total


def r2(model: Any, X: Any, y: Any, sample_weight: Any) -> float:
    if is_dask(X):
        return backend().r2(model, X, y, sample_weight)
    return r2_score(y, model.predict(X), sample_weight=sample_weight)
