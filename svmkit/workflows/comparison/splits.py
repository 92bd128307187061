"""The folds that all variants share, and the score of a model on the clean rows of one."""

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass
from typing import Any

import numpy as np

from svmkit.base.arrays import Array
from svmkit.base.errors import FitError, InputError, warn
from svmkit.data import Dataset
from svmkit.estimators.model import Model
from svmkit.workflows.comparison.corruption import Noise, derived_seed
from svmkit.workflows.tuning.folds import Folds, Outcome
from svmkit.workflows.tuning.metrics import Metric
from svmkit.workflows.tuning.rows import TableRows, TrainingRows

_MEAN_OF_RECALLS = "balanced_accuracy"


@dataclass(frozen=True, eq=False)
class Split:
    """One fold of a data set. `seed` decides its noise and its inner folds."""

    dataset: Dataset
    train: Array
    test: Array
    seed: int
    metric: Metric
    classes: list[str] | None

    def training(self, noise: Noise) -> Dataset:
        return noise.apply(self.dataset.take(self.train), self.seed)

    def terms(self, model: Any, inputs: Any) -> list[float]:
        """What a fitted model's score is the mean of: each class's recall, NaN if it has no row here; or the metric."""
        scores = np.full((len(self.test), len(self.classes or ())), np.nan)
        if self.classes is None:
            predicted = model.predict(inputs)
        else:
            own, codes = model.decision_function(inputs), np.array(list(map(self.classes.index, model.classes_)))
            scores[:, codes] = np.column_stack([-own, own]) if own.ndim == 1 else own
            predicted = codes[scores[:, codes].argmax(axis=1)]
        outcome = Outcome(predicted, scores, True, False)
        if self.metric.name == _MEAN_OF_RECALLS:
            recall = self.metric.recall(outcome)
            return [recall.get(label, np.nan) for label in self.classes or ()]
        if not np.isfinite(merit := self.metric.merit(outcome)):
            raise FitError(f"The metric {self.metric.name} has no value on this fold. Choose another.")
        return [self.metric.sign * merit]


def scores_of(terms: Sequence[Sequence[float]]) -> list[float]:
    """One model's score on each fold, from its `Split.terms`. A fold takes a term that it lacks from the others.

    Else a model that never names a rare class would be perfect on each fold without it.
    """
    known = np.ma.masked_invalid(terms)
    return np.ma.where(np.ma.getmaskarray(known), known.mean(axis=0), known).mean(axis=1).tolist()


def check_whole(name: str, value: object, least: int) -> None:
    if not isinstance(value, int | np.integer) or value < least:
        raise InputError(f"{name} must be a whole number of at least {least}, not {value!r}.")


def splits_of(dataset: Dataset, model: Model, metric: str | None, folds: int, repeats: int, seed: int) -> list[Split]:
    """Stratified folds of the rows with a target. The others are in every training set but that of their own group."""
    check_whole("folds", folds, 2)
    check_whole("repeats", repeats, 1)
    check_whole("random_state", seed, 0)
    if dataset.task == "outliers":
        raise InputError("This takes classifiers or regressors. Score a one-class model with evaluate.")
    source, known = dataset.table.source, np.flatnonzero(dataset.labelled)
    rows = TableRows(model, dataset.take(known), True)
    # A metric that suits no fold is refused in its own words.
    Metric(metric, rows)
    units = np.arange(len(dataset)) if dataset.groups is None else dataset.groups
    classes, splits, lacking = None if rows.classes is None else rows.classes.tolist(), [], set[str]()
    for repeat in range(repeats):
        tests = Folds(rows, folds, derived_seed(seed, repeat)).tests
        if len(tests) < folds:
            what = "rows" if dataset.groups is None else "groups"
            raise InputError(f"{source} has too few {what} for {folds} folds. Use --folds {len(tests)}.")
        for fold, positions in enumerate(tests):
            test = known[scored := rows.scored[positions]]
            train = np.flatnonzero(~np.isin(units, units[test]))
            own = _metric_on(metric, rows, scored, source)
            splits.append(Split(dataset, train, test, derived_seed(seed, repeat, fold + 1), own, classes))
            lacking |= set(dataset.y[known[rows.scored]].tolist()) - set(dataset.y[test].tolist()) if classes else set()
    if lacking and (name := splits[0].metric.name) not in (_MEAN_OF_RECALLS, "accuracy"):
        warn(
            f"Some test folds of {source} have no row of the class {min(lacking)!r}, which distorts {name}. "
            f"Use fewer --folds, or the metric {_MEAN_OF_RECALLS}.",
            stacklevel=3,
        )
    return splits


def _metric_on(name: str | None, rows: TrainingRows, scored: Array, source: str) -> Metric:
    fold = copy(rows)
    fold.known = np.isin(np.arange(len(rows.y)), scored)
    try:
        return Metric(name, fold)
    except InputError:
        raise InputError(f"A fold of {source} is too small for {name}. Use fewer --folds, or another metric.") from None
