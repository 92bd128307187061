"""From the frame and the targets that a Python program gives, to a dataset."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.utils import check_array, check_consistent_length, column_or_1d

from svmkit.base.arrays import Array
from svmkit.base.errors import InputError
from svmkit.data import Dataset, Table
from svmkit.data.column import Column
from svmkit.estimators import validation
from svmkit.estimators.labels import labelled, missing_label
from svmkit.estimators.table.roles import is_transductive, marker_of, task_of_model


def dataset_of(model: Any, X: Any, y: Any, sample_weight: Any, use: Sequence[str], ignore: Sequence[str]) -> Dataset:
    """The columns get their roles as on the command line. The labels stay the caller's own values."""
    table, task = Table.from_memory(X), task_of_model(model)
    dataset = Dataset.from_table(table, use=use, ignore=ignore, task="outliers", targetless=True)
    weights = None if sample_weight is None else validation.sample_weights(sample_weight, len(table))
    dataset = replace(dataset, task=task, weights=weights, label_order=None)
    if task == "outliers":
        return dataset
    if y is None:
        raise InputError(f"A {task} model requires y to be passed, but the target y is None.")
    name = str(getattr(y, "name", None) or "target")
    name += "_" * (name in table.names)
    with validation.as_input_errors():
        y = _labels(y, model) if task == "classification" else _numbers(y)
        check_consistent_length(dataset.y, y)
    # The model remembers the target's name and place, for `svmkit evaluate`.
    target = Column(name, np.zeros(len(y)), table.columns[0].lines, "Row")
    return replace(dataset, table=replace(table, columns=[*table.columns, target]), target_name=name, y=y)


def _labels(y: Any, model: Any) -> Array:
    labels, known = labelled(y, marker_of(model))
    if known is None:
        return column_or_1d(labels, warn=True)
    if not (is_transductive(model) and known.any()):
        raise missing_label(y, int(known.argmin()))
    return np.ma.masked_array(labels[np.cumsum(known) - 1], ~known)


def _numbers(y: Any) -> Array:
    return column_or_1d(check_array(y, ensure_2d=False, dtype=np.float64, input_name="y"), warn=True)
