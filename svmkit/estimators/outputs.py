"""A y of several columns: an ordinary model for each, all on one kernel matrix and in one predictor."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from svmkit.base.arrays import Array, dense, stack
from svmkit.base.backend import is_dask
from svmkit.base.errors import IncompatibleParts, InputError
from svmkit.estimators.record import FitRecord, Scored
from svmkit.fitting.recipe import Recipe

# The fields of a record that have an entry for each column of y.
_OWN = ("classes_", "calibration", "noise_")


def columns_of(y: Any) -> list[Any] | None:
    """Each column of y in its own type, if there are several."""
    if isinstance(y, list | tuple):
        widths = {len(row) if isinstance(row, list | tuple) or np.ndim(row) == 1 else 0 for row in y[:1]}
        several = widths - {0, 1} and all(hasattr(row, "__len__") and len(row) in widths for row in y)
        return list(map(list, zip(*y, strict=True))) if several else None
    shape = np.shape(y) if hasattr(y, "shape") else np.asarray(y).shape
    if is_dask(y) or len(shape) != 2 or shape[1] < 2:
        return None
    if hasattr(y, "columns"):
        import narwhals

        return [column.to_numpy() for column in narwhals.from_native(y, eager_only=True).iter_columns()]
    return list((dense(y) if sparse.issparse(y) else np.asanyarray(y)).T)


def check(model: Any, recipe: Recipe, checked: Any) -> None:
    """Raise an error if this model cannot have several outputs."""
    remedy = "Fit a model to each column, as scikit-learn's MultiOutputClassifier and MultiOutputRegressor do."
    given = {"recall": model.recall, "positive": model.positive, "checked": checked}
    for option in (name for name, value in given.items() if value is not None):
        raise InputError(f"{option} is for one column of labels, and y has several. {remedy}")
    if recipe.formulation.transductive or recipe.kernel.reads_targets:
        raise IncompatibleParts(f"The parts of {recipe.variant.name} are fitted to one column of y. {remedy}")


def joined(records: Sequence[FitRecord]) -> FitRecord:
    """One record from that of each column."""
    first, predictors = records[0], [record.predictor for record in records]
    support, picked = np.unique(np.concatenate([record.support_ for record in records]), return_index=True)
    if first.predictor.centres is None:
        centres, coef = None, _stacked([own.coef for own in predictors])
    else:
        centres, blocks = _stacked([own.centres for own in predictors])[picked], []
        for own, record in zip(predictors, records, strict=True):
            entries = own.coef.data, support.searchsorted(record.support_)[own.coef.indices], own.coef.indptr
            blocks.append(sparse.csr_array(entries, shape=(own.coef.shape[0], len(support))))
        coef = _stacked(blocks)
    predictor = replace(
        first.predictor,
        centres=centres,
        coef=coef,
        intercept=np.vstack([own.intercept for own in predictors]),
        norms=np.vstack([own.norms for own in predictors]),
        multiclass=next((own.multiclass for own in predictors if own.multiclass), None),
        outputs=[own.classes for own in predictors],
    )
    each: Any = {name: [getattr(own, name) for own in records] for name in _OWN if getattr(first, name) is not None}
    if first.half_width_ is not None:
        each["half_width_"] = np.concatenate([record.half_width_ for record in records])
    weights = np.min([record.weights_ for record in records], axis=0)
    return replace(first, predictor=predictor, support_=support, weights_=weights, positive_=None, **each)


def split(record: FitRecord) -> list[tuple[slice, FitRecord]]:
    """For each column of y, its problems among the predictor's, and its own record."""
    parts = []
    for k, (problems, predictor) in enumerate(record.predictor.by_output):
        own: Any = {name: values[k] for name in _OWN if (values := getattr(record, name)) is not None}
        width = None if record.half_width_ is None else record.half_width_[k : k + 1]
        parts.append((problems, replace(record, predictor=predictor, half_width_=width, **own)))
    return parts


def of_each(model: Any, method: Callable[[Any, Any], Array], X: Any) -> Any:
    """A method's results for all columns of y, side by side. Class scores and probabilities come as a list."""
    scores, record = model.problem_scores(X), model.record()
    results = [method(model.with_record(own), Scored(scores[:, problems])) for problems, own in split(record)]
    if record.classes_ is not None and any(result.ndim > 1 for result in results):
        return results
    kinds = {result.dtype.kind in "OUS" for result in results if isinstance(result, np.ndarray)}
    return np.stack([result.astype(object) for result in results] if len(kinds) > 1 else results, axis=1)


def _stacked(matrices: Sequence[Any]) -> Any:
    return stack(list(matrices), axis=0)
