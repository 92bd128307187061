"""The target column: its task, and its values as classes or numbers."""

from collections.abc import Sequence

import numpy as np

from svmkit.base.arrays import Array
from svmkit.base.tasks import Task
from svmkit.data.cells import parse_number
from svmkit.data.column import Column
from svmkit.data.table import Table

MOST_NUMBERED_CLASSES = 20

TARGET_NAMES = {"target", "label", "class", "y", "outlier", "anomaly"}
_IF_CLASSES = "Correct the cell, or pass --task classification if the column holds classes."


def infer_task(column: Column) -> Task:
    """Regression for fractions, and for whole numbers that are too varied to be classes."""
    if not _filled(column).holds_numbers():
        return Task.CLASSIFICATION
    values = np.unique(column.numbers(_IF_CLASSES)[~column.empty])
    varied = len(values) > min(MOST_NUMBERED_CLASSES, max(5, column.filled_count / 2))
    return Task.REGRESSION if varied or (values % 1).any() else Task.CLASSIFICATION


def holds_labels(column: Column) -> bool:
    """Whether a one-class table's last column is a target: by its name, or by having two values at most."""
    return column.name.lower() in TARGET_NAMES or len(column.distinct()) <= 2


def target_values(column: Column, classes: Sequence[str] | None, may_lack: bool = False) -> Array:
    """Numbers when there are no classes; else labels, in the spelling of `classes` where they match.

    An empty cell is NaN, or the label "". Only a part of a table `may_lack` targets altogether.
    """
    column = column if may_lack else _filled(column)
    if classes is None:
        return column.numbers("A regression target is a number.")
    return np.where(column.empty, "", np.array(column.spelt_as(classes), dtype=str))


def has_target(y: Array) -> Array:
    """Which of the `target_values` are there."""
    if np.ma.isMaskedArray(y) or y.dtype.kind not in "Uf":
        return ~np.ma.getmaskarray(y)
    return y != "" if y.dtype.kind == "U" else ~np.isnan(y)


def label_key(label: str) -> tuple[float, str]:
    """Sorts numbers by value, before words; spellings of one number are equal."""
    number = parse_number(label, ".,")
    return (number, "") if np.isfinite(number) else (np.inf, label)


def truth(table: Table, classes: Sequence[str] | None, target: str | None = None, may_lack: bool = False) -> Array:
    """The right answers in a table, to compare with a model's. The target defaults to the last column."""
    return target_values(table.column(target), None if classes is None else list(map(str, classes)), may_lack)


def _filled(column: Column) -> Column:
    if column.empty.all():
        raise column.error(0, "is empty, as are all below it. Fill in some targets, or choose another --target.")
    return column
