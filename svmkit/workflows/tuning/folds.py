"""Out-of-fold predictions, from one warm-started model for each fold."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property
from math import inf, nan
from typing import Any, ClassVar, NamedTuple

import numpy as np
from sklearn.base import clone
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.utils import check_random_state

from svmkit.base.arrays import Array, Matrix
from svmkit.base.caching import Caching
from svmkit.base.errors import InputError, SvmkitError, quietly
from svmkit.base.threads import each, thread_count, threads
from svmkit.data.targets import label_key
from svmkit.estimators import validation
from svmkit.estimators.deciding import WITHOUT_FOLDS
from svmkit.estimators.model import Model
from svmkit.estimators.record import FitContext
from svmkit.fitting.warm_start import WarmStart
from svmkit.workflows.metrics import Metric, Predictions
from svmkit.workflows.tuning.rows import TrainingRows
from svmkit.workflows.tuning.splitting import split
from svmkit.workflows.tuning.together import Together

ClassScores = Callable[[Any, Any], Array]


def name_each_class(model: Model, classes: Sequence[Any] | None) -> None:
    """Complete the model's class weights, so that a fit does not take a class that its fold lacks for a misspelling."""
    if classes and isinstance(given := model.class_weight, Mapping):
        keys, named = {label_key(str(c)): c for c in classes}, {label_key(str(c)) for c in given}
        if named <= keys.keys():
            model.class_weight = {label: 1 for key, label in keys.items() if key not in named} | dict(given)


@dataclass(frozen=True, eq=False, kw_only=True)
class Outcome(Predictions):
    """For each test row, in order, what a model that never saw it gives.

    A row is there once for each fold that tests it. `flat` says that no fold told its rows apart.
    """

    finished: bool
    flat: bool
    iterations: int


def _decisions(model: Any, X: Any) -> Array:
    scores = model.decision_function(X)
    return np.c_[-scores, scores] if scores.ndim == 1 else scores


def for_trial(model: Model, values: Mapping[str, Any], classes: Array | None, whole: bool = False) -> Model:
    """A copy of the model under these values. Unless it is to be `whole`, it lacks what only the final fit needs."""
    template = clone(model).set_params(**{**values, **({} if whole else WITHOUT_FOLDS), "verbose": False})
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
    score: float = nan


class FoldFits:
    """The fits on one training set, each of which starts from the last."""

    def __init__(self, rows: TrainingRows, train: Array, test: Array) -> None:
        self._rows, self._train, self._test = rows, train[np.isin(train, rows.counted)], rows.scored[test]
        self._seen = np.unique(rows.y[self._train])
        self._fit, self._inputs = rows.fitter(train), rows.inputs(self._test, train)
        self._context = FitContext(warm_start=WarmStart())

    def attempt(self, template: Model, class_scores: ClassScores, metric: Metric | None) -> FoldOutcome | SvmkitError:
        try:
            with quietly():
                return self._outcome(clone(template), class_scores, metric)
        except SvmkitError as error:
            return error.with_traceback(None)

    @property
    def is_trivial(self) -> bool:
        """Whether the training rows have only one class."""
        return self._rows.classes is not None and len(self._seen) == 1

    def trivial_score(self, metric: Metric | None) -> float:
        """What the metric's scorer gives a model that learns only the training rows' mean, or the classes' shares."""
        rows, dummy = self._rows, DummyRegressor() if self._rows.classes is None else DummyClassifier()
        with suppress(InputError):  # the scorer may need more of a model than a dummy has
            return self._score(dummy.fit(self._train, rows.labels(self._train), rows.weights(self._train)), metric)
        return nan

    def _outcome(self, model: Any, class_scores: ClassScores, metric: Metric | None) -> FoldOutcome:
        if self.is_trivial:
            count, score = len(self._test), self.trivial_score(metric)
            return FoldOutcome(np.full(count, self._seen[0]), self._seen, np.zeros((count, 1)), score=score)
        return self.outcome_of(self._fit(model, self._context), self._inputs, class_scores, metric)

    def outcome_of(self, model: Any, inputs: Any, class_scores: ClassScores, metric: Metric | None) -> FoldOutcome:
        """What a fitted model makes of the test rows, in the form in which it takes them."""
        count = len(self._test)
        if self._rows.classes is None:
            predicted, codes, scores = model.predict(inputs), np.zeros(0, int), np.zeros((count, 0))
        elif self._rows.positions is not None:
            predicted = self._rows.answers(self._test).grades(model.predict(inputs), model.task.numbers)
            codes, scores = np.zeros(0, int), np.zeros((count, 0))
        else:
            codes, scores = self._rows.codes(model.classes_), class_scores(model, inputs)
            predicted = codes[scores.argmax(axis=1)]
        report, score = model.report_, self._score(model, metric)
        return FoldOutcome(predicted, codes, scores, report.finished, not np.ptp(predicted), report.iterations, score)

    def _score(self, model: Any, metric: Metric | None) -> float:
        if not (metric and metric.scorer):
            return nan
        return metric.score(model, self._inputs, self._rows.labels(self._test), self._rows.score_weights(self._test))


class Folds(Caching):
    """The folds of `split`: `trains` are rows, and `tests` are positions among the scored rows."""

    in_one_process: ClassVar[bool] = True

    def __init__(self, rows: TrainingRows, folds: Any, random_state: Any, most_rows: int | None = None) -> None:
        self.rows, (self.trains, self.tests) = rows, split(rows, folds, random_state)
        if most_rows:
            self.trains = [rows.sample(train, most_rows, check_random_state(random_state)) for train in self.trains]
        tested = np.concatenate(self.tests)
        order = np.argsort(tested, kind="stable")
        self.answers = rows.answers(rows.scored[tested[order]])
        if rows.task.grouped:
            # Two folds' models have scales of their own, so their rows are not compared.
            fold = np.repeat(np.arange(len(self)), list(map(len, self.tests)))[order]
            groups = 0 if self.answers.groups is None else self.answers.groups
            self.answers = replace(self.answers, groups=groups * len(self) + fold)
        # Where each fold's test rows are among the answers.
        self._places = np.split(np.argsort(order), np.cumsum([len(test) for test in self.tests[:-1]], dtype=int))

    def __len__(self) -> int:
        return len(self.tests)

    def close(self) -> None:
        """Let go of the kernel caches."""
        vars(self).pop("_folds", None)
        vars(self).pop("_together", None)

    def numbers(self) -> tuple[Matrix, Array, Array]:
        """The features, targets and weights from which the ranges to search take their units."""
        return *self.rows.numbers(), self.rows.weights(self.rows.counted)

    def trivial(self, metric: Metric) -> Predictions:
        """The predictions that a model has to beat in this metric."""
        score = np.mean([fold.trivial_score(metric) for fold in self._folds]) if metric.scorer else nan
        return replace(self.answers.trivial(metric.quantile), score=float(score))

    def predict(
        self,
        model: Model,
        values: Mapping[str, Any],
        class_scores: ClassScores = _decisions,
        metric: Metric | None = None,
    ) -> Outcome:
        """Cross-validate the model under these values. If the metric has a scorer, each fold's model is scored too."""
        template = for_trial(model, values, self.rows.classes, whole=bool(metric and metric.scorer))
        if self._go_together(metric):
            fits = zip(self._folds, self._together.fit(template), strict=True)
            return self.joined([fold.outcome_of(*fitted, class_scores, metric) for fold, fitted in fits])
        # Each fold keeps its cache between trials, so they share the one budget.
        template.cache_size = validation.budget_of(vars(template)).cache_bytes / 2**20 / len(self)
        return self.joined(self._fit_each(template, class_scores, metric))

    def explore(self, searches: Sequence[Callable[[Any], None]], model: Model, metric: Metric) -> None:
        """Call each search with folds to try its values on, several at once if threads and `cache_size` allow.

        Each starts cold, so that its fits do not depend on which thread ran what before.
        """
        if len(searches) == 1 or not self._go_together(metric):
            for search in searches:
                search(self)
            return

        def afresh(search: Callable[[Any], None]) -> None:
            (folds := copy(self))._together = together.afresh()
            search(folds)

        together, cache_bytes = self._together, model.budget(FitContext()).cache_bytes
        with threads(model.n_jobs):
            most = min(together.most_at_once(cache_bytes), len(searches))
            # A search that runs beside others has one thread, so a few would leave most of a large machine idle.
            each(afresh, searches, inf, most if 2 * most >= thread_count() else 1)

    def _go_together(self, metric: Metric | None) -> bool:
        return self.in_one_process and not (metric and metric.scorer) and not any(own.is_trivial for own in self._folds)

    def joined(self, outcomes: Sequence[FoldOutcome | SvmkitError]) -> Outcome:
        """From each fold's outcome. The first error among them is raised."""
        answers, folds = self.answers, []
        predicted, scores = np.empty_like(answers.predicted), answers.scores.copy()
        for places, own in zip(self._places, outcomes, strict=True):
            if isinstance(own, SvmkitError):
                raise own
            predicted[places], scores[places[:, None], own.codes] = own.predicted, own.scores
            folds.append(own)
        return Outcome(
            *(answers.classes, answers.right, answers.weights, predicted, scores, answers.groups),
            positions=answers.positions,
            score=sum(own.score for own in folds) / len(folds),
            finished=all(own.finished for own in folds),
            flat=len(predicted) > len(folds) and all(own.flat for own in folds),
            iterations=sum(own.iterations for own in folds),
        )

    def _fit_each(self, *trial: Any) -> list[FoldOutcome | SvmkitError]:
        """A fold is fitted even if another failed, so that its warm starts are the same on a cluster."""
        return [fold.attempt(*trial) for fold in self._folds]

    @cached_property
    def _together(self) -> Together:
        return Together(
            self.rows, [(train, self.rows.scored[test]) for train, test in zip(self.trains, self.tests, strict=True)]
        )

    @cached_property
    def _folds(self) -> list[FoldFits]:
        return [FoldFits(self.rows, train, test) for train, test in zip(self.trains, self.tests, strict=True)]
