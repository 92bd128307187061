"""What a model learns from in a table: the task, the target and the rows."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from svmkit.base.arrays import Array
from svmkit.base.errors import InputError
from svmkit.data import Dataset, Table
from svmkit.data.cells import meaning, parse_number
from svmkit.data.limits import MAX_CLASSES
from svmkit.estimators.model import Model
from svmkit.fitting.recipe import task_of
from svmkit.parts.formulation import SemiSupervised

DEFAULT_VARIANTS = {"classification": "svm", "regression": "svr", "outliers": "one_class_svm"}


def dataset_for(table: Table, variants: Sequence[str], task: str | None, **roles: Any) -> Dataset:
    """The table with its roles. The task is the given one, else the variants', else the target's own."""
    tasks = {f"the variant {variant}": task_of(variant) for variant in variants} | ({"--task": task} if task else {})
    if len(set(tasks.values())) > 1:
        claims = ", but ".join(f"{who} is for {what}" for who, what in tasks.items())
        raise InputError(f"The task is in doubt: {claims}. Keep to one task.")
    dataset = Dataset.from_table(table, task=next(iter(tasks.values()), None), **roles)
    if variants and not task and dataset.task == "classification":
        numbers = np.array([parse_number(label, ".,") for label in np.unique(dataset.y[dataset.labelled])])
        if np.isfinite(numbers).all() and len(numbers) > (10 if (numbers % 1).any() else 100):
            amount = table.column(dataset.target_name).amount(len(numbers))
            raise InputError(
                f"The target {dataset.target_name!r} holds {amount} different numbers, and {variants[0]} is a "
                "classifier. Use a regression variant such as svr, or --task classification if they are classes."
            )
    if dataset.task == "classification":
        _check_classes(dataset)
    return dataset


def _check_classes(dataset: Dataset) -> None:
    labels, column = dataset.y[dataset.labelled], dataset.table.column(dataset.target_name)
    count, rows = len(np.unique(labels)), column.filled_count
    if count > min(MAX_CLASSES, max(50, rows / 2), max(20, 0.9 * rows)):
        cause = f"the limit is {MAX_CLASSES:,} classes" if 2 * count <= rows else "most would be a class of one row"
        raise InputError(
            f"The target {column.name!r} has {column.amount(count)} different values, such as "
            f"{str(labels[0])[:40]!r}, and {cause}. Name the column to predict with --target."
        )


def unlabel(dataset: Dataset, model: Model) -> Dataset:
    """The dataset without the label that the model takes to mark unlabelled rows."""
    return replace(dataset, y=unmarked(dataset.y, model))


def rows_for(model: Model, dataset: Dataset) -> Dataset:
    """The rows that the model learns from."""
    if isinstance(model._recipe().formulation, SemiSupervised):
        return unlabel(dataset, model).without_vacant_rows()
    return dataset.without_vacant_rows() if dataset.task == "outliers" else dataset.only_labelled()


def unmarked(y: Array, model: Any) -> Array:
    if (marker := getattr(model, "unlabeled", None)) is None:
        return y
    marks = [label for label in np.unique(y) if meaning(label) == meaning(str(marker))]
    return np.where(np.isin(y, marks), "", y)


def label_key(label: str) -> tuple[float, str]:
    """Sorts numbers by value, before words; spellings of one number are equal."""
    number = parse_number(label, ".,")
    return (number, "") if np.isfinite(number) else (np.inf, label)
