"""`audit`, for arrays and for tables."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import expit

from svmkit.base.arrays import Array
from svmkit.base.errors import InputError, quietly, warn
from svmkit.base.tasks import Task
from svmkit.data import Dataset, Preprocessing
from svmkit.data.targets import MOST_NUMBERED_CLASSES
from svmkit.estimators.labels import labelled
from svmkit.estimators.table.frames import as_numbers
from svmkit.workflows.auditing.panel import Panel
from svmkit.workflows.auditing.suspicion import suspicion
from svmkit.workflows.tuning.rows import ArrayRows, refuse_dask

_FEWEST_ROWS = 10


@dataclass(frozen=True, eq=False)
class Audit:
    """The `rows` that have a label and a weight, as indices from 0, with the likeliest to be wrong first.

    `labels`, `suggested` and `scores` are in that order too. For classes, a score estimates the chance that the
    label is wrong, and above 0.5 another is suggested. In regression it is the distance from the suggested value,
    in robust standard deviations.
    """

    rows: Array
    labels: Array
    suggested: Array
    scores: Array


def audit(
    X: Any,
    y: Any,
    sample_weight: Any = None,
    *,
    groups: Any = None,
    task: str | None = None,
    folds: int = 5,
    random_state: Any = 0,
    n_jobs: int | None = None,
    watch: Callable[[str], None] | None = None,
) -> Audit:
    """Rank rows by how likely their label is wrong, from robust models that were fitted without them.

    `task` is "classification" or "regression"; by default fractions are a regression target. The columns are scaled
    here, and a frame may be raw, as for `TableModel`.
    Rows with equal `groups` share a fold. `watch` is given a line before each step.

    >>> found = audit(X, y)
    >>> found.rows[:10], found.suggested[:10]
    """
    refuse_dask(X, y)
    panel = Panel(_task(labelled(y, None)[0]) if task is None else task, folds, random_state, n_jobs, watch)
    return _audit(panel, ArrayRows(panel.model, as_numbers(X), y, sample_weight, groups))


def audit_dataset(
    dataset: Dataset,
    *,
    folds: int = 5,
    random_state: Any = 0,
    n_jobs: int | None = None,
    watch: Callable[[str], None] | None = None,
) -> Audit:
    """`audit` on a table, with its task, weights and groups. The features owe nothing to the labels."""
    panel, used = Panel(dataset.task, folds, random_state, n_jobs, watch), dataset.only_labelled()
    with quietly():
        X = Preprocessing.learn(used).transform(used.table)
    found = _audit(panel, ArrayRows(panel.model, X, used.y, used.weights, used.groups))
    return replace(found, rows=np.flatnonzero(dataset.labelled)[found.rows])


def _audit(panel: Panel, rows: ArrayRows) -> Audit:
    if len(scored := rows.scored) < _FEWEST_ROWS:
        raise InputError(f"The data has {len(scored)} rows with a target. An audit needs at least {_FEWEST_ROWS}.")
    (X, y), weight = rows.numbers(), rows.weights(scored)
    groups = None if rows.groups is None else rows.groups[scored]
    # Only the weights' ratios matter: the panel's costs are for rows of weight 1.
    weight = weight / weight.mean()
    if rows.classes is None:
        labels, suggested = y, panel.verdicts(X, y, weight, groups)
        errors = np.abs(y - suggested)
        scores = key = errors / max(1.4826 * float(np.median(errors)), 1e-9 * float(np.abs(y).max()), 1e-300)
    else:
        present, y = np.unique(y, return_inverse=True)
        classes = rows.classes[present]
        key, rivals = _odds(panel.verdicts(X, classes[y], weight, groups), y, weight, classes)
        labels, suggested, scores = classes[y], classes[np.where(key > 0, rivals, y)], expit(key)
    order = np.argsort(-key, kind="stable")
    return Audit(scored[order], labels[order], suggested[order], scores[order])


def _odds(verdicts: Array, y: Array, weight: Array, classes: Array) -> tuple[Array, Array]:
    odds, rivals = suspicion(np.nan_to_num(verdicts, nan=np.nanmin(verdicts)), y, weight)
    if (alone := np.isnan(verdicts[np.arange(len(y)), y])).any():
        names = ", ".join(map(repr, classes[np.unique(y[alone])][:5].tolist()))
        message = f"No row outside its own fold has the label {names}, so those rows cannot be checked, and come last."
        warn(f"{message} If it is a misspelling, correct it.", stacklevel=4)
    return np.where(alone, -np.inf, odds), rivals


def _task(labels: Any) -> str:
    values = np.asarray(labels)
    if values.dtype.kind not in "iuf":
        return Task.CLASSIFICATION
    if (values[np.isfinite(values)] % 1).any():
        return Task.REGRESSION
    if (count := len(np.unique(values))) > MOST_NUMBERED_CLASSES:
        raise InputError(f"y holds {count:,} different whole numbers. Say task='classification' or task='regression'.")
    return Task.CLASSIFICATION
