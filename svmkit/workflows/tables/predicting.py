"""A model's predictions for the rows of a table."""

from collections.abc import Sequence
from contextlib import suppress
from copy import copy
from typing import Any

import numpy as np

from svmkit.base.arrays import Array, Matrix
from svmkit.base.errors import InputError
from svmkit.data import Table
from svmkit.estimators.deciding import at_threshold
from svmkit.estimators.drop_in import DropIn
from svmkit.estimators.table import TableModel, unwrapped
from svmkit.storage import libsvm_file


def predict_table(model: Any, table: Table, method: str = "predict") -> Array:
    """Predictions for each row."""
    estimator, X = (model, table) if isinstance(model, TableModel) else on_matrix(model, table)
    return getattr(estimator, method)(X)


def on_matrix(model: Any, table: Table) -> tuple[Any, Matrix]:
    """The estimator that takes features, and the table's. A bare model takes the numbers as they stand."""
    if isinstance(model, TableModel):
        return model.model_, model.features(table)
    if table.sparse is not None and (X := libsvm_file.indexed_features(model, table.sparse)) is not None:
        return model, X
    names = getattr(model, "feature_names_in_", None)
    X = table.matrix(model.n_features_in_, list(names) if names is not None and table.has_header else None)
    return without_names(model), X


def without_names(model: Any) -> Any:
    """A shallow copy that takes a bare matrix without a warning. Its columns are in order already."""
    twin = copy(model)
    with suppress(AttributeError):
        del twin.feature_names_in_
    return twin


def by_class(model: Any) -> Any:
    """The model; or, for an SVC that scores pairs of classes, a shallow copy that scores each class."""
    if getattr(model, "decision_function_shape", None) == "ovo":
        (model := copy(model)).decision_function_shape = "ovr"
    return model


def with_threshold(model: Any, threshold: float, positive: Any = None) -> Any:
    """A copy of a fitted model that predicts its positive class from this probability on."""
    if isinstance(model, TableModel):
        (table := copy(model)).model_ = with_threshold(model.model_, threshold, positive)
        return table
    if isinstance(model, DropIn):
        return model.of_fitted(
            with_threshold(model.composed(), threshold, positive), model.fitted(), model.get_params()
        )
    return model.with_record(at_threshold(model.record(), threshold, positive))


def answerable(model: Any, table: Table) -> Table:
    """The table, less its rows of empty cells if the model has no preprocessing to fill them."""
    vacant = table.vacant
    return table if isinstance(model, TableModel) or vacant.all() or not vacant.any() else table.take(~vacant)


def prediction_columns(model: Any, table: Table, keep: Sequence[str] = ()) -> dict[str, list[Any]]:
    """Any file names, the kept columns as typed, `prediction`, and any probabilities or interval that the model has.

    A row of empty cells keeps its place, with None for the model's columns.
    """
    kept = {table.name(column): table.text(column) for column in (*table.identifiers, *keep)}
    filled = ~table.vacant
    rows = answerable(model, table)
    own: dict[str, Any] = {}
    for method, names in _output_names(model).items():
        answers = np.full((len(table), len(names)), None)
        if filled.any():
            found = predict_table(model, rows, method)
            answers[filled] = (np.hstack(found) if isinstance(found, list) else found.reshape(len(rows), -1))[
                ~rows.vacant
            ]
        own |= zip(names, np.insert(answers, table.blank_rows, np.array(None), axis=0).T.tolist(), strict=True)
    kept = {name: np.insert(np.array(cells, object), table.blank_rows, "").tolist() for name, cells in kept.items()}
    if clashes := kept.keys() & own.keys():
        raise InputError(f"The kept column {min(clashes)!r} has the same name as a column of the output. Rename it.")
    return kept | own


def _output_names(model: Any) -> dict[str, list[str]]:
    """The columns that each method gives. For a y of several columns, a name has the place of its own among those."""
    inner = unwrapped(model)
    several = None if isinstance(inner, DropIn) else inner.record().predictor.outputs
    places = [f"_{k}" for k in range(len(several))] if several else [""]
    methods = {"predict": [f"prediction{place}" for place in places]}
    if hasattr(model, "predict_proba"):
        classes = zip(places, model.classes_ if several else [model.classes_], strict=True)
        methods["predict_proba"] = [f"probability{place}_{label}" for place, labels in classes for label in labels]
    if hasattr(model, "predict_interval"):
        methods["predict_interval"] = [f"{end}{place}" for place in places for end in ("lower", "upper")]
    return methods
