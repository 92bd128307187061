"""What a model learns from in a table: the task, the target and the rows."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import get_tags

from svmkit.base.arrays import Array
from svmkit.base.errors import InputError
from svmkit.base.tasks import Task
from svmkit.data import Dataset, Table
from svmkit.data.cells import meaning, parse_number
from svmkit.data.limits import MAX_CLASSES
from svmkit.estimators.model import Model
from svmkit.fitting.recipe import task_of
from svmkit.parts.constraint import PoolConstraint
from svmkit.parts.formulation import Graded

DEFAULT_VARIANTS = {
    Task.CLASSIFICATION: "svm",
    Task.REGRESSION: "svr",
    Task.OUTLIERS: "one_class_svm",
    Task.ORDINAL: "ordinal_svm",
    Task.RANKING: "rank_svm",
}
_TASKS = {"classifier": Task.CLASSIFICATION, "regressor": Task.REGRESSION, "outlier_detector": Task.OUTLIERS}


def dataset_for(table: Table, variants: Sequence[str], task: str | None, **roles: Any) -> Dataset:
    """The table with its roles. The task is the given one, else the variants', else the target's own."""
    tasks = {f"the variant {variant}": task_of(variant) for variant in variants} | ({"--task": task} if task else {})
    if len(set(tasks.values())) > 1:
        claims = ", but ".join(f"{who} is for {what}" for who, what in tasks.items())
        raise InputError(f"The task is in doubt: {claims}. Keep to one task.")
    dataset = Dataset.from_table(table, task=next(iter(tasks.values()), None), **roles)
    if variants and not task and dataset.task.classes:
        numbers = np.array([parse_number(label, ".,") for label in np.unique(dataset.y[dataset.labelled])])
        if np.isfinite(numbers).all() and len(numbers) > (10 if (numbers % 1).any() else 100):
            amount = table.column(dataset.target_name).amount(len(numbers))
            raise InputError(
                f"The target {dataset.target_name!r} holds {amount} different numbers, and {variants[0]} is a "
                "classifier. Use a regression variant such as svr, or --task classification if they are classes."
            )
    if dataset.task.classes:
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


def task_of_model(model: Any) -> Task:
    """What one of svmkit's estimators, or any of scikit-learn's, is for."""
    if isinstance(own := getattr(model, "task", None), Task):
        return own
    kind = get_tags(model).estimator_type if isinstance(model, BaseEstimator) else None
    if kind not in _TASKS:
        raise InputError(
            f"Give a classifier, a regressor or an outlier detector, such as compose('svm'), not {model!r}."
        )
    return _TASKS[kind]


def is_transductive(model: Any) -> bool:
    return isinstance(model, Model) and model.recipe().formulation.transductive


def marker_of(model: Any) -> float | str | None:
    """The label by which the model knows a row that has none."""
    return model.recipe().formulation.marker if isinstance(model, Model) else None


def positions_of(model: Any) -> Callable[[Any], Array] | None:
    """What places some grades on their scale, if the model is one of grades."""
    if not isinstance(model, Model):
        return None
    formulation = (model.record().predictor if model.__sklearn_is_fitted__() else model.recipe()).formulation
    return formulation.positions if isinstance(formulation, Graded) else None


def common_task(tasks: Iterable[Task]) -> Task | None:
    """The one of these tasks that all of them serve, if there is one."""
    tasks = list(tasks)
    return next((task for task in tasks if all(other.serves(task) for other in tasks)), None)


def unlabel(dataset: Dataset, model: Any) -> Dataset:
    """The dataset without the label that the model takes to mark unlabelled rows, and with its order of grades."""
    return replace(dataset, y=unmarked(dataset.y, model), positions=dataset.positions or positions_of(model))


def rows_for(model: Any, dataset: Dataset) -> Dataset:
    """The rows that the model learns from."""
    if is_transductive(model):
        return unlabel(dataset, model).without_vacant_rows()
    return dataset.only_labelled() if dataset.task.supervised else dataset.without_vacant_rows()


def unmarked(y: Array, model: Any) -> Array:
    if (marker := marker_of(model)) is None or y.dtype.kind != "U" or np.ma.isMaskedArray(y):
        return y
    marks = [label for label in np.unique(y) if meaning(label) == meaning(str(marker))]
    return np.where(np.isin(y, marks), "", y)


def assumed_shares(model: Model, dataset: Dataset) -> dict[str, float] | None:
    """The share of the unlabelled rows that a fit on this dataset gave each class, if it assumed any."""
    pools = [part for part in model.recipe().constraints if isinstance(part, PoolConstraint)]
    if not pools or dataset.labelled.all():
        return None
    weights = np.ones(len(dataset)) if dataset.weights is None else dataset.weights
    totals = np.array([weights[dataset.y == label].sum() for label in model.classes_])
    return dict(zip(model.classes_.tolist(), pools[0].shares(totals / totals.sum()).tolist(), strict=True))
