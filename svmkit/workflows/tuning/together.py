"""A trial's folds as one batch. Their rows are checked, encoded and coded once, for all trials."""

from collections.abc import Sequence
from copy import copy
from dataclasses import replace
from typing import Any, Self

import numpy as np

from svmkit.base.arrays import Array
from svmkit.base.errors import quietly
from svmkit.base.threads import each, threads
from svmkit.estimators.model import Model
from svmkit.estimators.record import FitContext, FitRecord, Scored
from svmkit.estimators.training_set import TrainingSet
from svmkit.fitting.pipeline import train_each
from svmkit.fitting.recipe import Recipe
from svmkit.fitting.warm_start import WarmStart
from svmkit.optim.monitor import Budget
from svmkit.workflows.tuning.rows import TrainingRows

# With fewer rows, the interpreter takes most of a fold's time, and threads would wait for each other.
_WORTH_THREADS = 700


class Together:
    """The folds of arrays share X and its kernel matrix. Those of a table have their own, and a thread each."""

    def __init__(self, rows: TrainingRows, splits: Sequence[tuple[Array, Array]]) -> None:
        self._rows, self._arrays = rows, [rows.arrays(train, test) for train, test in splits]
        shared = all(own.X is self._arrays[0].X for own in self._arrays)
        self._batches = [list(range(len(splits)))] if shared else [[k] for k in range(len(splits))]
        self._sets: dict[Any, TrainingSet] = {}
        self._start_cold()

    def afresh(self) -> Self:
        """The same folds, with warm starts and kernel matrices of their own."""
        (other := copy(self))._start_cold()
        return other

    def most_at_once(self, cache_bytes: float) -> int:
        """How many copies have room for their kernel matrices, where threads pay at all."""
        rows = len(self._rows.y)
        return int(cache_bytes / (8 * rows**2 * len(self._batches))) if rows >= _WORTH_THREADS else 1

    def _start_cold(self) -> None:
        self._warm_starts = [WarmStart() for _ in self._batches]
        self._estimates = [WarmStart() for _ in self._arrays]

    def fit(self, model: Model) -> list[tuple[Any, Scored]]:
        """For each fold, a model that can only read scores, and the scores of the fold's test rows."""
        recipe, budget = model.checked_recipe(), model.budget(FitContext())
        budget = replace(budget, cache_bytes=budget.cache_bytes / max(len(self._batches), 1))
        work = np.inf if len(self._rows.y) >= _WORTH_THREADS else 0
        with threads(model.n_jobs), quietly():
            fits = each(lambda index: self._fit_batch(index, model, recipe, budget), range(len(self._batches)), work)
        return [fold for batch in fits for fold in batch]

    def _fit_batch(self, index: int, model: Model, recipe: Recipe, budget: Budget) -> list[tuple[Any, Scored]]:
        folds = self._batches[index]
        sets = [self._set(k, model, recipe).relabelled(recipe, budget.seed, self._estimates[k])[0] for k in folds]
        whole, arrays = sets[0].whole, [self._arrays[k] for k in folds]
        # The classes only order the shared matrix.
        sample = replace(whole, y=self._rows.y) if arrays[0].test_X is None else sets[0].sample
        try:
            parts, kernels = [given.part() for given in sets], [given.kernel(recipe) for given in sets]
            fits = train_each(recipe, sample, parts, len(whole), budget, self._warm_starts[index], kernels)
        except BaseException:
            self._warm_starts[index] = WarmStart()
            raise
        fitted = []
        for given, trained, own in zip(sets, fits, arrays, strict=True):
            scores = trained.scores(sample, own.test) if own.test_X is None else trained.predictor.scores(own.test_X)
            record = FitRecord(trained.bare_predictor, report_=trained.report)
            fitted.append((own.wrap(given.draft.with_record(record)), Scored(scores)))
        return fitted

    def _set(self, k: int, model: Model, recipe: Recipe) -> TrainingSet:
        formulation = recipe.formulation
        key = k, repr(model.class_weight), type(formulation), formulation.marker, recipe.label_noise, model.label_noise
        if key not in self._sets:
            self._sets[key] = self._arrays[k].training_set(model, recipe)
        return self._sets[key]
