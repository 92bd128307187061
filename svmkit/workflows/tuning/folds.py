"""Out-of-fold predictions, from one warm-started model for each fold."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone
from sklearn.model_selection import GroupKFold, KFold, StratifiedGroupKFold, StratifiedKFold
from sklearn.utils import check_random_state

from svmkit.base.arrays import Array, Matrix
from svmkit.base.errors import InputError, SvmkitError, quietly
from svmkit.data.targets import label_key
from svmkit.estimators import validation
from svmkit.estimators.deciding import WITHOUT_FOLDS
from svmkit.estimators.model import Model
from svmkit.estimators.record import FitContext
from svmkit.fitting.warm_start import WarmStart
from svmkit.parts.fields import Count, Mismatch, conform
from svmkit.workflows.tuning.rows import TrainingRows

ClassScores = Callable[[Any, Any], Array]


def name_each_class(model: Model, classes: Sequence[Any] | None) -> None:
    """Complete the model's class weights, so that a fit does not take a class that its fold lacks for a misspelling."""
    if classes and isinstance(given := model.class_weight, Mapping):
        keys, named = {label_key(str(c)): c for c in classes}, {label_key(str(c)) for c in given}
        if named <= keys.keys():
            model.class_weight = {label: 1 for key, label in keys.items() if key not in named} | dict(given)


@dataclass(frozen=True, eq=False)
class Outcome:
    """For each scored row, what a model that never saw it gives: a prediction, and a score for each class.

    A class that the row's fold was not trained on has a score of NaN. `flat` says that no fold told its rows apart.
    """

    predicted: Array
    scores: Array
    finished: bool
    flat: bool
    iterations: int = 0


def _decisions(model: Any, X: Any) -> Array:
    scores = model.decision_function(X)
    return np.c_[-scores, scores] if scores.ndim == 1 else scores


def for_trial(model: Model, values: Mapping[str, Any], classes: Array | None) -> Model:
    """A copy of the model under these values, without what only the final fit needs."""
    template = clone(model).set_params(**{**values, **WITHOUT_FOLDS, "verbose": False})
    name_each_class(template, None if classes is None else classes.tolist())
    return template


class FoldOutcome(NamedTuple):
    """An `Outcome` for one fold's rows, with the scores of only the classes `codes`."""

    predicted: Array
    codes: Array
    scores: Array
    finished: bool = True
    flat: bool = True
    iterations: int = 0


class Fold:
    """The fits on one training set, each of which starts from the last."""

    def __init__(self, rows: TrainingRows, train: Array, test: Array) -> None:
        self._rows, self._count = rows, len(test)
        self._seen = np.unique(rows.y[np.intersect1d(train, rows.scored, assume_unique=True)])
        self._fit, self._inputs = rows.fitter(train), rows.inputs(rows.scored[test], train)
        self._context = FitContext(warm_start=WarmStart())

    def attempt(self, template: Model, class_scores: ClassScores) -> FoldOutcome | SvmkitError:
        try:
            with quietly():
                return self._outcome(clone(template), class_scores)
        except SvmkitError as error:
            return error.with_traceback(None)

    def _outcome(self, model: Any, class_scores: ClassScores) -> FoldOutcome:
        if self._rows.classes is not None and len(self._seen) == 1:
            return FoldOutcome(np.full(self._count, self._seen[0]), self._seen, np.zeros((self._count, 1)))
        model = self._fit(model, self._context)
        if self._rows.classes is None:
            predicted, codes, scores = model.predict(self._inputs), np.zeros(0, int), np.zeros((self._count, 0))
        else:
            codes, scores = self._rows.codes(model.classes_), class_scores(model, self._inputs)
            predicted = codes[scores.argmax(axis=1)]
        report = model.report_
        return FoldOutcome(predicted, codes, scores, report.finished, not np.ptp(predicted), report.iterations)


class Folds:
    """A split of the scored rows. A row without a label is in every training set but that of its own group's fold."""

    def __init__(self, rows: TrainingRows, count: int, random_state: Any, most_rows: int | None = None) -> None:
        self.rows, self.tests = rows, _held_out(rows, count, random_state)
        self.trains = [_others(rows, rows.scored[test]) for test in self.tests]
        if most_rows:
            self.trains = [rows.sample(train, most_rows, check_random_state(random_state)) for train in self.trains]

    def __len__(self) -> int:
        return len(self.tests)

    def close(self) -> None:
        """Let go of the kernel caches."""
        vars(self).pop("_folds", None)

    def numbers(self) -> tuple[Matrix, Array, Array]:
        """The features, targets and weights from which the ranges to search take their units."""
        return *self.rows.numbers(), self.rows.weights(self.rows.scored)

    def predict(self, model: Model, values: Mapping[str, Any], class_scores: ClassScores = _decisions) -> Outcome:
        """Cross-validate the model under these values."""
        rows, count = self.rows, len(self.rows.scored)
        template = for_trial(model, values, rows.classes)
        # Each fold keeps its cache between trials, so they share the one budget.
        template.cache_size = validation.budget_of(vars(template)).cache_bytes / 2**20 / len(self)
        predicted = np.zeros(count, rows.y.dtype)
        scores = np.full((count, 0 if rows.classes is None else len(rows.classes)), np.nan)
        finished, flat, iterations = True, count > len(self), 0
        for test, own in zip(self.tests, self._fit_each(template, class_scores), strict=True):
            if isinstance(own, SvmkitError):
                raise own
            predicted[test], scores[np.ix_(test, own.codes)] = own.predicted, own.scores
            finished, flat, iterations = finished and own.finished, flat and own.flat, iterations + own.iterations
        return Outcome(predicted, scores, finished, flat, iterations)

    def _fit_each(self, template: Model, class_scores: ClassScores) -> list[FoldOutcome | SvmkitError]:
        """A fold is fitted even if another failed, so that its warm starts are the same on a cluster."""
        return [fold.attempt(template, class_scores) for fold in self._folds]

    @cached_property
    def _folds(self) -> list[Fold]:
        return [Fold(self.rows, train, test) for train, test in zip(self.trains, self.tests, strict=True)]


def _held_out(rows: TrainingRows, count: int, random_state: Any) -> list[Array]:
    """Positions among the scored rows. There are fewer folds than asked where the rows allow no more."""
    try:
        count = 1 + conform(conform(count, int) - 1, Count)
    except Mismatch:
        raise InputError(f"The number of folds must be a whole number of at least 2, not {count!r}.") from None
    y, groups = rows.y[rows.scored], None if rows.groups is None else rows.groups[rows.scored]
    units = len(y) if groups is None else len(np.unique(groups))
    if units < 2:
        unit = "rows" if groups is None else "groups"
        raise InputError(f"Cross-validation needs at least two {unit} with a target, and the data has {units}.")
    if rows.classes is not None and not np.ptp(y):
        raise InputError(f"The rows have only one class, {rows.classes.tolist()[y[0]]!r}. There must be at least two.")
    largest = 0 if rows.classes is None else np.bincount(y).max()
    splitters = (StratifiedKFold, StratifiedGroupKFold) if largest > 1 else (KFold, GroupKFold)
    count = min(count, units, largest if largest > 1 else count)
    # scikit-learn warns of a class with fewer rows than folds, which scoring all folds together makes harmless. So
    # such a class is filled up with copies of a row, which are then dropped.
    dealt = np.arange(len(y))
    if largest > 1:
        _, first, sizes = np.unique(y, return_index=True, return_counts=True)
        dealt = np.append(dealt, np.repeat(first, np.maximum(count - sizes, 0)))
    with validation.as_input_errors():
        splitter = splitters[groups is not None](count, shuffle=True, random_state=random_state)
        splits = splitter.split(dealt, y[dealt], None if groups is None else groups[dealt])
        tests = [own for _, test in splits if len(own := test[test < len(y)])]
        if len(tests) < 2:
            return [test for _, test in GroupKFold(count).split(y, y, groups)]
    return tests


def _others(rows: TrainingRows, test: Array) -> Array:
    units = np.arange(len(rows.y)) if rows.groups is None else rows.groups
    return np.flatnonzero(~np.isin(units, units[test]))
