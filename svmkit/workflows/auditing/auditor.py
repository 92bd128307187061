"""`audit`, for arrays and for tables."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from svmkit.base.arrays import Array
from svmkit.base.errors import InputError, quietly, warn
from svmkit.base.sample import Columns, Sample
from svmkit.base.tasks import Task
from svmkit.base.threads import threads
from svmkit.data import Dataset, Preprocessing
from svmkit.data.targets import MOST_NUMBERED_CLASSES
from svmkit.estimators import validation
from svmkit.estimators.composed import compose
from svmkit.estimators.labels import labelled
from svmkit.estimators.table.frames import as_numbers
from svmkit.fitting.ridge_scores import RidgeScores
from svmkit.workflows.auditing.classes import class_chances, doubts
from svmkit.workflows.auditing.panel import predictions
from svmkit.workflows.auditing.review import worth_checking
from svmkit.workflows.tuning.rows import ArrayRows, refuse_dask

Watch = Callable[[str], None]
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
    review: int | None = None,
    folds: int = 5,
    random_state: Any = 0,
    n_jobs: int | None = None,
    watch: Watch | None = None,
) -> Audit:
    """Rank rows by how likely their label is wrong, from models that were fitted without them.

    `task` is "classification" or "regression"; by default fractions are a regression target. The columns are scaled
    here, and a frame may be raw, as for `TableModel`.
    Rows with equal `groups` share a fold, and `folds` is their number in regression. With `review`, the result has
    only so many rows: those whose right labels would teach a fit most. `watch` is given a line before each step.

    >>> found = audit(X, y)
    >>> found.rows[:10], found.suggested[:10]
    """
    refuse_dask(X, y)
    task = _task(labelled(y, None)[0]) if task is None else task
    return _Auditor(task, folds, review, random_state, n_jobs, watch).run(as_numbers(X), y, sample_weight, groups)


def audit_dataset(
    dataset: Dataset,
    *,
    review: int | None = None,
    folds: int = 5,
    random_state: Any = 0,
    n_jobs: int | None = None,
    watch: Watch | None = None,
) -> Audit:
    """`audit` on a table, with its task, weights and groups. The features owe nothing to the labels."""
    auditor, used = _Auditor(dataset.task, folds, review, random_state, n_jobs, watch), dataset.only_labelled()
    with quietly():
        X = Preprocessing.learn(used).transform(used.table)
    found = auditor.run(X, used.y, used.weights, used.groups)
    return replace(found, rows=np.flatnonzero(dataset.labelled)[found.rows])


class _Auditor:
    """An audit's options, once they are checked."""

    def __init__(
        self, task: str, folds: int, review: int | None, random_state: Any, n_jobs: int | None, watch: Watch | None
    ) -> None:
        if task not in (Task.CLASSIFICATION, Task.REGRESSION):
            raise InputError(f"An audit checks labels, so its task is classification or regression, not {task!r}.")
        if review is not None and task == Task.REGRESSION:
            raise InputError("A review is of class labels, and this task is regression. Check the list's first rows.")
        for name, value, least in (("folds", folds, 2), ("review", 1 if review is None else review, 1)):
            if not (isinstance(value, Integral) and value >= least):
                raise InputError(f"{name} must be a whole number of at least {least}, not {value!r}.")
        self.folds, self.review, self.watch = folds, review, watch or (lambda line: None)
        with validation.as_input_errors():
            self.random = check_random_state(random_state)
        self.model = compose("robust_svr" if Task(task).units else "svm", tol=1e-2, n_jobs=n_jobs)

    def run(self, X: Any, y: Any, sample_weight: Any, groups: Any) -> Audit:
        rows = ArrayRows(self.model, X, y, sample_weight, groups)
        if len(scored := rows.scored) < _FEWEST_ROWS:
            raise InputError(f"The data has {len(scored)} rows with a target. An audit needs at least {_FEWEST_ROWS}.")
        (X, y), weight = rows.numbers(), rows.weights(scored)
        # Only the weights' ratios matter: the panel's costs are for rows of weight 1.
        sample = Sample(X, y, weight / weight.mean(), scored, Columns(X.shape[1]))
        if rows.classes is None:
            return self._of_numbers(sample, rows.groups)
        present, y = np.unique(y, return_inverse=True)
        with threads(self.model.n_jobs):
            return self._of_classes(replace(sample, y=y), rows.classes[present], rows.groups)

    def _of_numbers(self, sample: Sample, groups: Array | None) -> Audit:
        y, groups = sample.y, None if groups is None else groups[sample.origin]
        suggested = predictions(self.model, sample.X, y, sample.weight, groups, self.folds, self.random, self.watch)
        errors = np.abs(y - suggested)
        scores = errors / max(1.4826 * float(np.median(errors)), 1e-9 * float(np.abs(y).max()), 1e-300)
        order = np.argsort(-scores, kind="stable")
        return Audit(sample.origin[order], y[order], suggested[order], scores[order])

    def _of_classes(self, sample: Sample, classes: Array, groups: Array | None) -> Audit:
        y, seed = sample.y, int(self.random.randint(2**31 - 1))
        if len(classes) < 2:
            raise InputError(f"The rows have only one class, {classes.tolist()[0]!r}. There must be at least two.")
        if groups is not None and not np.ptp(groups[sample.origin]):
            raise InputError("All rows are in one group, so none can be judged without it. An audit needs two groups.")
        ridge = RidgeScores(sample, len(classes), seed, groups)
        chances = class_chances(sample, ridge, self.watch)
        alone = _alone(y, sample.origin if groups is None else groups[sample.origin], classes)
        scores = doubts(sample, chances) * ~alone
        order = np.argsort(-scores, kind="stable")
        if self.review:
            self.watch(f"Choosing {self.review:,} rows to check")
            X = ridge.evened.X[ridge.sets]
            order = order[np.isin(order, worth_checking(X, y, scores, self.review, np.random.default_rng(seed)))]
        suggested = np.where(scores > 0.5, (chances * (y[:, None] != np.arange(len(classes)))).argmax(axis=1), y)
        return Audit(sample.origin[order], classes[y[order]], classes[suggested[order]], scores[order])


def _alone(y: Array, units: Array, classes: Array) -> Array:
    """Which rows have a label that no other row, or group, has."""
    lone = [k for k in range(len(classes)) if not np.ptp(units[y == k])]
    if lone:
        names = ", ".join(map(repr, classes[lone[:5]].tolist()))
        message = f"No other row or group has the label {names}, so those rows cannot be checked, and come last."
        warn(f"{message} If it is a misspelling, correct it.")
    return np.isin(y, lone)


def _task(labels: Any) -> str:
    values = np.asarray(labels)
    if values.dtype.kind not in "iuf":
        return Task.CLASSIFICATION
    if (values[np.isfinite(values)] % 1).any():
        return Task.REGRESSION
    if (count := len(np.unique(values))) > MOST_NUMBERED_CLASSES:
        raise InputError(f"y holds {count:,} different whole numbers. Say task='classification' or task='regression'.")
    return Task.CLASSIFICATION
