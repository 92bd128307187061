"""The folds that all variants share, and the score of a model on the test rows of one."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from svmkit.base.arrays import Array
from svmkit.base.errors import FitError, InputError, warn
from svmkit.data import Dataset, Table
from svmkit.estimators.composed import compose
from svmkit.estimators.table.roles import DEFAULT_VARIANTS, task_of_model
from svmkit.workflows.comparison.corruption import Noise, derived_seed
from svmkit.workflows.metrics import Confusion, Metric, Predictions
from svmkit.workflows.tables.predicting import by_class
from svmkit.workflows.tuning.rows import TableRows
from svmkit.workflows.tuning.splitting import split

_MEAN_OF_RECALLS = "balanced_accuracy"


@dataclass(frozen=True, eq=False)
class Split:
    """One fold of a data set. `seed` decides its noise and its inner folds."""

    dataset: Dataset
    train: Array
    test: Array
    seed: int
    metric: Metric
    answers: Predictions

    @property
    def classes(self) -> list[Any] | None:
        return self.answers.classes

    def training(self, noise: Noise) -> Dataset:
        return noise.apply(self.dataset.take(self.train), self.seed)

    def testing(self, noise: Noise) -> Table:
        """The test rows. Their noise is in units of all rows' spread, so that a small fold does not change it."""
        return noise.apply(self.dataset, self.seed, on_test=True).table.take(self.test)

    def terms(self, model: Any, inputs: Any) -> list[float]:
        """What a fitted model's score is the mean of: each class's recall, NaN if it has no row here; or the metric."""
        metric, answers = self.metric, self.answers
        if metric.scorer:
            found = replace(answers, score=metric.score(model, inputs, self.dataset.y[self.test], answers.weights))
        elif self.classes is None:
            found = replace(answers, predicted=model.predict(inputs))
        elif answers.positions is not None:
            found = replace(answers, predicted=answers.grades(model.predict(inputs), task_of_model(model).numbers))
        else:
            labels, places = np.unique(model.predict(inputs), return_inverse=True)
            found = replace(answers, predicted=np.array(list(map(self.classes.index, labels)))[places])
            if not metric.is_summed:
                found = replace(found, scores=answers.scores.copy())
                found.scores[:, list(map(self.classes.index, model.classes_))] = _class_scores(model, inputs)
        if isinstance(found.sums, Confusion) and metric == Metric(_MEAN_OF_RECALLS):
            recall = found.sums.by_class("recall")
            return [recall.get(label, np.nan) for label in found.sums.labels]
        if not np.isfinite(merit := metric.merit(found)):
            raise FitError(f"The metric {self.metric.name} has no value on this fold. Choose another.")
        return [self.metric.sign * merit]


def _class_scores(table: Any, inputs: Any) -> Array:
    model = by_class(table.model_)
    if not (method := getattr(model, "decision_function", None) or getattr(model, "predict_proba", None)):
        raise FitError("This metric ranks rows, and the model gives no scores. Choose another.")
    return np.c_[-scores, scores] if (scores := method(table.features(inputs))).ndim == 1 else scores


def scores_of(terms: Sequence[Sequence[float]]) -> list[float]:
    """One model's score on each fold, from its `Split.terms`. A fold takes a term that it lacks from the others.

    Else a model that never names a rare class would be perfect on each fold without it.
    """
    known = np.ma.masked_invalid(terms)
    return np.ma.where(np.ma.getmaskarray(known), known.mean(axis=0), known).mean(axis=1).tolist()


def check_whole(name: str, value: object, least: int) -> None:
    if not isinstance(value, int | np.integer) or value < least:
        raise InputError(f"{name} must be a whole number of at least {least}, not {value!r}.")


def splits_of(dataset: Dataset, metric: Metric, folds: int, repeats: int, seed: int) -> list[Split]:
    """Stratified folds of the rows with a target. The others are in every training set but that of their own group.

    If the rows have times, the folds are stretches of time, each after its training rows.
    """
    check_whole("folds", folds, 2)
    check_whole("repeats", repeats, 1)
    check_whole("random_state", seed, 0)
    if not dataset.task.supervised:
        raise InputError("A comparison takes classifiers or regressors. Score a one-class model with evaluate.")
    source, known = dataset.table.source, np.flatnonzero(dataset.labelled)
    rows = TableRows(compose(DEFAULT_VARIANTS[dataset.task]), dataset.take(known), True)
    # A metric that suits no fold is refused in its own words.
    metric.baseline(rows.answers(rows.scored).trivial(metric.quantile))
    units = np.arange(len(dataset)) if dataset.groups is None else dataset.groups
    classes, splits, lacking = None if rows.classes is None else rows.classes.tolist(), [], set[str]()
    for repeat in range(repeats):
        tests = split(rows, folds, derived_seed(seed, repeat))[1]
        if len(tests) < folds:
            what = "different times" if dataset.times is not None else "rows" if dataset.groups is None else "groups"
            raise InputError(f"{source} has too few {what} for {folds} folds. Use --folds {len(tests)}.")
        for fold, positions in enumerate(tests):
            test = known[scored := rows.scored[positions]]
            earlier = True if dataset.times is None else dataset.times < dataset.times[test].min()
            train = np.flatnonzero(~np.isin(units, units[test]) & earlier)
            answers = rows.answers(scored)
            if not metric.scorer and np.isnan(metric.merit(answers.trivial(metric.quantile))):
                raise InputError(
                    f"A fold of {source} is too small for {metric.name}. Use fewer --folds, or another metric."
                )
            splits.append(Split(dataset, train, test, derived_seed(seed, repeat, fold + 1), metric, answers))
            lacking |= set(dataset.y[known[rows.scored]].tolist()) - set(dataset.y[test].tolist()) if classes else set()
    if lacking and (name := splits[0].metric.name) not in (_MEAN_OF_RECALLS, "accuracy"):
        warn(
            f"Some test folds of {source} have no row of the class {min(lacking)!r}, which distorts {name}. "
            f"Use fewer --folds, or the metric {_MEAN_OF_RECALLS}."
        )
    return splits
