"""From the frame and the targets that a Python program gives, to a dataset."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils import check_array, check_consistent_length, column_or_1d

from svmkit.base.arrays import Array
from svmkit.base.backend import is_dask
from svmkit.base.errors import InputError, warn
from svmkit.base.tasks import Task
from svmkit.data import Dataset, Preprocessing, Table
from svmkit.data.column import Column
from svmkit.data.remarks import DOUBTS
from svmkit.data.spread import Spread
from svmkit.data.table import check_names
from svmkit.estimators import validation
from svmkit.estimators.labels import group_numbers, labelled, missing_label
from svmkit.estimators.table.roles import is_transductive, marker_of, task_of_model


class CheckTheColumns(UserWarning):
    """A column was left out, or could be read in two ways."""


def dataset_of(
    model: Any, X: Any, y: Any, sample_weight: Any, groups: Any, use: Sequence[str], ignore: Sequence[str]
) -> Dataset:
    """The columns get their roles as on the command line. The labels stay the caller's own values."""
    task, dataset = task_of_model(model), _inputs(X, str(getattr(y, "name", None) or "target"), use, ignore)
    weights = None if sample_weight is None else validation.sample_weights(sample_weight, len(dataset))
    dataset = replace(dataset, task=task, weights=weights, groups=group_numbers(groups), label_order=None)
    if not task.supervised:
        return dataset
    if y is None:
        raise InputError(f"A {task} model requires y to be passed, but the target y is None.")
    with validation.as_input_errors():
        y = _labels(y, model) if task.labels else _numbers(y)
        check_consistent_length(dataset.y, y, dataset.groups)
    return replace(dataset, y=y)


def with_several_targets(y: Any, dataset: Dataset, learnt: Preprocessing, scale: bool) -> tuple[Any, Preprocessing]:
    """A y of several columns as the model takes it, and the preprocessing with each target's own mean and scale."""
    if not (dataset.task.units and scale):
        return y, learnt
    with validation.as_input_errors():
        y = check_array(y, dtype=np.float64, input_name="y")
    weights = validation.sample_weights(dataset.weights, len(y))
    means, scales = np.transpose([Spread.of(column, weights).scaling for column in y.T])
    return (y - means) / scales, replace(learnt, target_mean=means, target_scale=scales)


def as_numbers(X: Any) -> Any:
    """A frame with its columns imputed and encoded, but not scaled. Anything else stays as it is."""
    if not hasattr(type(X), "columns"):
        return X
    dataset = _inputs(X, "target", (), ())
    return Preprocessing.learn(dataset, scale=False).transform(dataset.table)


def _inputs(X: Any, target: str, use: Sequence[str], ignore: Sequence[str]) -> Dataset:
    """A dataset whose targets are all 0."""
    use, ignore = _names(use), _names(ignore)
    try:
        dataset = Dataset.from_table(_table_of(X, target, ignore), use=use, ignore=ignore, task=Task.REGRESSION)
    except InputError as error:
        raise InputError(_without_options(str(error))) from None
    for note in dataset.notes:
        if note.startswith(DOUBTS):
            warn(_without_options(note), CheckTheColumns)
    return dataset


def _table_of(X: Any, target: str, ignore: Sequence[str]) -> Table:
    """With a last column that stands for the target, whose name the model remembers for `svmkit evaluate`."""
    if is_dask(X):
        raise InputError(
            "TableModel learns from rows in memory. Call compute() on them if they fit. If not, write them as Parquet, "
            "for `svmkit fit FOLDER --scheduler ADDRESS`."
        )
    if sparse.issparse(X):
        # As in an svmlight file, indices count from 1.
        rows = X.shape[0]
        table = Table("The data", [], None, sparse.hstack([sparse.csr_array((rows, 1)), X], "csr", float))
    else:
        if isinstance(X, np.ndarray) and X.ndim == 2:
            with validation.as_input_errors():
                check_array(X, dtype=None, ensure_all_finite=False)
        table = Table.from_memory(X)
        if not (rows := len(table) if table.columns else 0):
            raise InputError("The data has no rows or no columns. Give at least one of each.")
        check_names(table.names, table.source)
    if target in table.names and target not in ignore:
        warn(f"X has a column {target!r}. If that is what y holds, drop it from X.", CheckTheColumns)
    while target in table.names:
        target += "_"
    return replace(table, columns=[*table.columns, Column(target, np.zeros(rows), np.arange(rows), "Row")])


def _names(columns: Any) -> list[str]:
    return [columns] if isinstance(columns, str) else [str(name).strip() for name in columns]


def _labels(y: Any, model: Any) -> Array:
    labels, known = labelled(y, marker_of(model))
    if known is None:
        return column_or_1d(labels, warn=True)
    if not (is_transductive(model) and known.any()):
        raise missing_label(y, int(known.argmin()))
    return np.ma.masked_array(labels[np.cumsum(known) - 1], ~known)


def _numbers(y: Any) -> Array:
    return column_or_1d(check_array(y, ensure_2d=False, dtype=np.float64, input_name="y"), warn=True)


def _without_options(message: str) -> str:
    """A message with `TableModel`'s arguments in place of the command line's options."""
    message = re.sub(r"--(use|ignore) ('.*?')", r"\1=[\2]", message)
    return re.sub(r"--(use|ignore)", r"\1=", message.replace("--use them", "name them in use=[...]"))
