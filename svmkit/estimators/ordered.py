"""The estimators for targets that have an order but no units: grades, and rankings within groups."""

from collections.abc import Callable
from dataclasses import replace
from math import isnan
from typing import Any, Self

import numpy as np
from sklearn.base import clone
from sklearn.utils import check_consistent_length, column_or_1d

from svmkit.base.arrays import Array, Matrix
from svmkit.base.errors import InputError
from svmkit.base.sample import Sample
from svmkit.base.tasks import Task
from svmkit.estimators import validation
from svmkit.estimators.labels import group_numbers, labelled, missing_label
from svmkit.estimators.model import Model, blockwise
from svmkit.estimators.ranking_scores import pairwise_accuracy
from svmkit.estimators.record import FitContext, picked
from svmkit.estimators.targets import numeric_targets, of_some_weight
from svmkit.fitting.pipeline import Trained
from svmkit.fitting.recipe import Recipe

MOST_GRADES = 50
"""A fit's memory grows with the rows times the square of the grades."""
_ROWS_SCORED = 500


class OrdinalClassifier(Model):
    """A composed model of ordered grades. `classes_` holds them as they were typed, from the lowest."""

    task = Task.ORDINAL

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit the model. The grades are numbers, an ordered pandas Categorical, or any labels that `order` lists."""
        (model := with_order_of(self, y)).fit_with(X, y, sample_weight, FitContext())
        self.__dict__.update(model.record().state())
        return self

    @blockwise
    def decision_function(self, X: Any) -> Array:
        """One score, which rises with the grade."""
        return self.problem_scores(X)[:, 0]

    @blockwise
    def predict(self, X: Any) -> Array:
        """The grade, as it was typed."""
        indices = self._fitted_predictor().formulation.predict(self.problem_scores(X)[:, 0])
        return picked(self.classes_, np.clip(indices, 0, len(self.classes_) - 1).astype(int))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Minus the mean absolute error, so that more is better. With an `order`, the error is in steps of it."""
        positions, predicted = self._fitted_predictor().formulation.positions, self.predict(X)  # type: ignore[attr-defined]
        with validation.as_input_errors():
            check_consistent_length(predicted, y := _grades(y))
        errors = np.abs(positions(y) - positions(predicted))
        return -float(np.average(errors, weights=validation.sample_weights(sample_weight, len(errors))))

    def __sklearn_tags__(self) -> Any:
        return _needing_targets(super().__sklearn_tags__())

    def _fault(self, trained: Trained, sample: Sample) -> str | None:
        formulation, some = self._predictor.formulation, sample.X[:: 1 + len(sample) // _ROWS_SCORED]
        if np.ptp(formulation.predict(self._predictor.scores(some)[:, 0])):
            return None
        remedy = formulation.remedy or "tune the model"
        return f"The model predicts one grade for its training rows. Try another kernel, or {remedy}."

    def _checked(self, X: Any, y: Any, recipe: Recipe) -> tuple[Matrix, Array]:
        return super()._checked(X, y if y is None else _grades(y), recipe)

    def _targets(self, sample: Sample, label_order: Callable[[Any], Any] | None) -> tuple[Sample, None]:
        sample = of_some_weight(sample)
        positions = self.recipe().formulation.positions(sample.y)  # type: ignore[attr-defined]
        _, first, indices = np.unique(positions, return_index=True, return_inverse=True)
        if len(first) < 2:
            raise InputError(f"The rows have only one class, {sample.y[:1].tolist()[0]!r}. Give at least two grades.")
        if len(first) > MOST_GRADES:
            raise InputError(
                f"y has {len(first):,} different values, and the limit is {MOST_GRADES} grades. "
                "For a continuous target use svr, or round it to fewer grades."
            )
        self.classes_ = sample.y[first]
        return replace(sample, y=indices), None


def with_order_of(model: Any, y: Any) -> Any:
    """The model; or, if it lacks an order for its grades and y is an ordered Categorical, a copy with that order."""
    kind = getattr(y, "dtype", None)
    if isinstance(model, OrdinalClassifier) and getattr(kind, "ordered", False) and model.order is None:
        return clone(model).set_params(order=kind.categories.tolist())  # type: ignore[union-attr]
    return model


def _grades(y: Any) -> Array:
    labels, known = labelled(y, None)
    if known is not None:
        raise missing_label(y, int(known.argmin()))
    return column_or_1d(labels, warn=True)


class Ranker(Model):
    """A composed model of a ranking. Its predictions mean something only beside each other."""

    task = Task.RANKING

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Fit the model. A higher y is better. Rows are compared only within their group, such as a query."""
        self.fit_with(X, y, sample_weight, FitContext(groups=group_numbers(groups)))
        return self

    @blockwise
    def predict(self, X: Any) -> Array:
        """A score, by which to sort the rows of a group."""
        return self._fitted_predictor().formulation.predict(self.problem_scores(X)[:, 0])

    def score(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> float:
        """The share of the pairs in one group, with different targets, that the predictions order rightly."""
        predicted = self.predict(X)
        groups = np.zeros(len(predicted), int) if groups is None else group_numbers(groups)
        with validation.as_input_errors():
            check_consistent_length(predicted, y := column_or_1d(y, dtype=float), groups)
        if isnan(share := pairwise_accuracy(y, predicted, validation.sample_weights(sample_weight, len(y)), groups)):
            raise InputError("No group has two rows with different targets, so there is nothing to score.")
        return share

    def __sklearn_tags__(self) -> Any:
        return _needing_targets(super().__sklearn_tags__())

    def _targets(self, sample: Sample, label_order: Callable[[Any], Any] | None) -> tuple[Sample, None]:
        return of_some_weight(numeric_targets(sample)), None


def _needing_targets(tags: Any) -> Any:
    tags.target_tags.required = True
    return tags
