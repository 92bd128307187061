"""Fitting a model to a table, through the preprocessing that it then keeps."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np

from svmkit.base.arrays import Array, Matrix
from svmkit.base.errors import quietly, warn
from svmkit.base.sample import Columns
from svmkit.data import Dataset, Preprocessing, Table, UnseenData
from svmkit.data.cells import meaning
from svmkit.estimators.model import Model
from svmkit.optim.monitor import Progress
from svmkit.parts.constraint import PoolConstraint
from svmkit.workflows.tables.roles import label_key, rows_for

_MOST_NAMED_COLUMNS = 10**6


class ConstantModel(UserWarning):
    """A fit came out as w = 0."""


def fit_dataset(
    model: Model, dataset: Dataset, scale: bool = True, watch: Callable[[Progress], None] | None = None
) -> Model:
    """Learn the preprocessing, and fit the model on its output."""
    dataset = rows_for(model, dataset)
    # A precomputed kernel matrix has to stay as it is.
    preprocessing = Preprocessing.learn(dataset, scale=scale and not model._recipe().kernel.pairwise)
    X, y = features_of(dataset, preprocessing)
    if dataset.task == "classification" and not dataset.labelled.all():
        y = np.ma.masked_array(y, ~dataset.labelled)
    fit_features(model, X, y, dataset.weights, preprocessing, dataset, watch, dataset.groups)
    warn_if_constant(model, lambda: model._scores(X[:: 1 + len(y) // 500]))
    model._preprocessing = preprocessing
    return model


def features_of(dataset: Dataset, preprocessing: Preprocessing) -> tuple[Matrix, Array]:
    """X and y of training rows, as the model sees them."""
    with quietly(UnseenData):  # only rows of weight 0 can be unseen here
        X, y = preprocessing.transform(dataset.table), dataset.y
    return X, (y - preprocessing.target_mean) / preprocessing.target_scale if dataset.task == "regression" else y


def fit_features(
    model: Model,
    X: Any,
    y: Any,
    weights: Any,
    preprocessing: Preprocessing,
    dataset: Dataset,
    watch: Callable[[Progress], None] | None,
    groups: Array | None = None,
) -> None:
    """Fit arrays, in memory or Dask's, with the dataset's names for columns and its spellings for classes."""
    columns, table = Columns(X.shape[1]), dataset.table
    if X.shape[1] <= _MOST_NAMED_COLUMNS:
        name_at = str if table.sparse is not None else partial(_name_at, Table.of_names(table.source, table.names))
        columns = Columns(X.shape[1], preprocessing.feature_names, name_at)
    if dataset.task == "classification" and isinstance(model.class_weight, Mapping):
        spellings = {meaning(label): label for label in np.unique(dataset.y).tolist()}
        model.class_weight = {spellings.get(meaning(str(k)), k): v for k, v in model.class_weight.items()}
    # Numbered classes go in numeric order, as they would in Python: +1 is the positive class, not −1.
    model._fit(X, y, weights, columns, watch, label_order=label_key, groups=groups)


def warn_if_constant(model: Model, scores: Callable[[], Array]) -> None:
    """`scores` gives those of some training rows."""
    if hasattr(model, "C") and model.report_.finished and np.ptp(scores(), axis=0).max() < 1e-6:
        remedy = "Raise C, or use a loss that counts errors of both signs" if model.task == "regression" else "Raise C"
        warn(f"The model gives every row the same score. {remedy}.", ConstantModel, stacklevel=3)


def _name_at(table: Table, position: int) -> str:
    return table.name(str(position))


def assumed_shares(model: Any, dataset: Dataset) -> dict[str, float] | None:
    """The share of the unlabelled rows that a fit on this dataset gave each class, if it assumed any."""
    pools = [part for part in model._recipe().constraints if isinstance(part, PoolConstraint)]
    if not pools or dataset.labelled.all():
        return None
    weights = np.ones(len(dataset)) if dataset.weights is None else dataset.weights
    totals = np.array([weights[dataset.y == label].sum() for label in model.classes_])
    return dict(zip(model.classes_.tolist(), pools[0].shares(totals / totals.sum()).tolist(), strict=True))
