"""Fitting an estimator to the features of a table, in memory or in Dask's arrays."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from sklearn.utils import get_tags

from svmkit.base.arrays import Array, Matrix, dense
from svmkit.base.errors import InputError, quietly, warn
from svmkit.base.sample import Columns
from svmkit.data import Dataset, Preprocessing, Table, UnseenData
from svmkit.data.cells import meaning
from svmkit.estimators.model import Model
from svmkit.estimators.record import FitContext

_MOST_NAMED_COLUMNS = 10**6
_ROWS_SCORED = 500
_LEAST_SPREAD = 1e-6


class ConstantModel(UserWarning):
    """A fit came out as w = 0."""


def features_of(dataset: Dataset, preprocessing: Preprocessing) -> tuple[Matrix, Array]:
    """X and y of training rows, as the model sees them."""
    with quietly(UnseenData):  # only rows of weight 0 can be unseen here
        X, y = preprocessing.transform(dataset.table), dataset.y
    if dataset.task.units:
        return X, (y - preprocessing.target_mean) / preprocessing.target_scale
    return X, np.ma.masked_array(y, ~dataset.labelled) if not dataset.labelled.all() else y


def taken_by(model: Any, X: Matrix) -> Matrix:
    """The features in a form that the estimator accepts."""
    return X if isinstance(model, Model) or get_tags(model).input_tags.sparse else dense(X)


def fit_features(
    model: Any, X: Any, y: Any, weights: Any, preprocessing: Preprocessing, dataset: Dataset, context: FitContext
) -> None:
    """Fit the arrays, with the dataset's names for columns, and its spellings and its order for classes."""
    if dataset.task.classes and dataset.label_order:
        respell_class_weights(model, dataset)
    if dataset.checked is not None and not (isinstance(model, Model) and dataset.task.classes):
        raise InputError("checked labels are for a classifier from svmkit.compose. Write them into y instead.")
    if not isinstance(model, Model):
        y = y if dataset.task.supervised else None
        model.fit(taken_by(model, X), y, **({} if weights is None else {"sample_weight": weights}))
        return
    fit = model.fit_columns if dataset.task.classes or dataset.task.units else model.fit_with
    fit(X, y, weights, in_table(context, X, preprocessing, dataset))


def in_table(context: FitContext, X: Any, preprocessing: Preprocessing, dataset: Dataset) -> FitContext:
    """With the table's names for the columns, and its order for the classes."""
    columns, table = Columns(X.shape[1]), dataset.table
    if X.shape[1] <= _MOST_NAMED_COLUMNS:
        name_at = str if table.sparse is not None else partial(_name_at, Table.of_names(table.source, table.names))
        columns = Columns(X.shape[1], preprocessing.feature_names, name_at)
    return replace(context, columns=columns, label_order=dataset.label_order, checked=dataset.checked)


def score_range(model: Model, X: Matrix) -> Array:
    """The least and the greatest score of each problem, over some of the rows."""
    scores = model.problem_scores(X[:: 1 + X.shape[0] // _ROWS_SCORED])
    return np.array([scores.min(axis=0), scores.max(axis=0)])


def warn_if_constant(model: Any, scores: Callable[[], Array]) -> None:
    """`scores` gives those of some training rows."""
    regularized = isinstance(model, Model) and hasattr(model, "C")
    if regularized and model.report_.finished and np.ptp(scores(), axis=0).max() < _LEAST_SPREAD:
        remedy = "Raise C, or use a loss that counts errors of both signs" if model.task.units else "Raise C"
        remedy = own[0].upper() + own[1:] if (own := model.recipe().formulation.remedy) else remedy
        warn(f"The model gives every row the same score. {remedy}.", ConstantModel)


def respell_class_weights(model: Any, dataset: Dataset) -> None:
    if isinstance(given := getattr(model, "class_weight", None), Mapping):
        spellings = {meaning(label): label for label in np.unique(dataset.y).tolist()}
        model.class_weight = {spellings.get(meaning(str(k)), k): v for k, v in given.items()}


def _name_at(table: Table, position: int) -> str:
    return table.name(str(position))
