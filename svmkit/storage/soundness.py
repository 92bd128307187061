"""What holds of every fitted model. A stored one that breaks it is damaged, and would predict nonsense."""

from collections.abc import Mapping
from dataclasses import fields, is_dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from svmkit.data import Preprocessing
from svmkit.data.cycles import PERIODS, Date
from svmkit.data.dates import ORDERS
from svmkit.data.encoders import Encoder, Numeric
from svmkit.data.words import Text
from svmkit.estimators import outputs
from svmkit.estimators.drop_in import DropIn
from svmkit.estimators.table import preprocessing_of, unwrapped
from svmkit.optim.report import Report
from svmkit.parts.base import Part

_STATUSES = ("optimal", "converged", "stationary", "iteration_limit", "time_limit")


def check(stored: Any) -> None:
    """Raise ValueError at a value that no fit gives."""
    estimator = unwrapped(stored)
    model = estimator.composed() if isinstance(estimator, DropIn) else estimator
    record = model.record()
    predictor, state = record.predictor, vars(record)
    if predictor.outputs:
        parts = outputs.split(record)
        _require(parts[-1][0].stop * predictor.norms.shape[1] == predictor.coef.shape[0], "its outputs lack planes")
        for _, own in parts:
            check(model.with_record(own))
        return
    classes = len(model.classes_) if model.task.classes else 2
    _finite(predictor, "machine")
    predictor.check(model.n_features_in_, classes)
    numbers = predictor.coef, predictor.intercept, predictor.norms, predictor.centres
    _require(all(a is None or a.dtype.kind in "iuf" for a in numbers), "its planes are not numbers")
    if predictor.centres is not None and predictor.centres.shape[0] and not predictor.kernel.pairwise:
        # This fails for a kernel whose scale was never resolved.
        _finite(predictor.kernel(predictor.centres[:1], predictor.centres[:1]), "its kernel")
    _require(predictor.formulation.task == model.task, "its formulation is for another task")
    _require((predictor.norms >= 0).all(), "a norm is negative")
    for name in state.keys() - {"predictor", "report_", "transduction_"}:
        _finite(state.get(name), name.strip("_"))
    for name in ("support_", "weights_", "n_iter_"):
        if isinstance(value := state.get(name), np.ndarray | int):
            _require(np.all(value >= 0), f"{name} has a negative value")
    for name, values in predictor.fitted.items():
        _require(not np.isnan(values).any(), f"{name} has a value that is not a number")
    if model.task.labels:
        _require(
            len(set(model.classes_)) == len(model.classes_) >= 2, "its classes are not two or more different labels"
        )
    if (names := record.feature_names_in_) is not None:
        _require(len(names) == model.n_features_in_, "its columns and their names differ in number")
    if calibration := record.calibration:
        calibration.check(classes)
    if record.positive_ is not None:
        _require(classes == 2 and record.positive_ in list(model.classes_), "its positive class is not one of two")
    if (widths := record.half_width_) is not None:
        _require(widths.shape == (len(predictor.intercept),) and widths.min() >= 0, "its interval has no width")
    if report := record.report_:
        _check_report(report)
    if preprocessing := preprocessing_of(stored):
        _check_preprocessing(preprocessing, model.n_features_in_)
    if isinstance(estimator, DropIn):
        _check_drop_in(estimator, classes)


def _check_report(report: Report) -> None:
    _require(report.status in _STATUSES, "its report has an unknown status")
    # A fit that stopped at a limit may have no finite objective or gap yet.
    figures = [report.objective, report.gap or 0, report.violation]
    _require(not (report.finished and np.isnan(figures).any()), "its report has a value that is not a number")


def _check_preprocessing(preprocessing: Preprocessing, columns: int) -> None:
    used = [encoder for encoder in preprocessing.encoders if not _is_unused(encoder)]
    _finite(replace(preprocessing, encoders=used), "preprocessing")
    scales = [np.min(preprocessing.target_scale), *(getattr(encoder, "scale", 1) for encoder in preprocessing.encoders)]
    divisors = preprocessing.sparse.divisors if preprocessing.sparse else np.ones(0)
    _require(min(scales) > 0 and (divisors > 0).all(), "its preprocessing has a scale that is not positive")
    for encoder in preprocessing.encoders:
        if isinstance(encoder, Text):
            _require(encoder.idf.shape == (len(set(encoder.words)),), "its words and their weights differ in number")
        elif isinstance(encoder, Date):
            _require(
                encoder.order in ("", *ORDERS) and {*encoder.cycles} <= {*PERIODS}, "its dates are of no known kind"
            )
    width = len(divisors) if preprocessing.sparse else sum(encoder.width for encoder in preprocessing.encoders)
    _require(width == columns, "its preprocessing does not fit its planes")


def _is_unused(encoder: Encoder) -> bool:
    """A column that was empty in training, or had one date, has an infinite scale, so that it never counts."""
    if isinstance(encoder, Date):
        return encoder.scale == np.inf and bool(np.isfinite(encoder.mean))
    return encoder == Numeric.unused(encoder.name)


def _check_drop_in(estimator: DropIn, classes: int) -> None:
    fitted, predictor = estimator.fitted(), estimator.composed().record().predictor
    _finite(fitted, "drop_in")
    _require(estimator.task == estimator.composed().task, "its type is for another task")
    if fitted.class_order is not None:
        _require(sorted(fitted.class_order) == list(range(classes)), "its order of classes does not fit its classes")
    if fitted.duals is not None and fitted.vectors is not None:
        shape = len(predictor.intercept), fitted.vectors.shape[0]
        _require(fitted.duals.shape == shape, "its support vectors do not fit its planes")


def _finite(value: Any, place: str) -> None:
    """Refuse NaN and infinity anywhere in a value. Parts check their own fields, and some allow infinity."""
    if sparse.issparse(value):
        _finite(value.data, place)
    elif isinstance(value, float) or (isinstance(value, np.ndarray) and value.dtype.kind == "f"):
        _require(np.isfinite(value).all(), f"{place} has a value that is not finite")
    elif isinstance(value, list | tuple | Mapping):
        for item in value.values() if isinstance(value, Mapping) else value:
            if not isinstance(item, str):
                _finite(item, place)
    elif is_dataclass(value) and not isinstance(value, Part):
        for field in fields(value):
            _finite(getattr(value, field.name), f"{place}.{field.name}")


def _require(fact: Any, otherwise: str) -> None:
    if not fact:
        raise ValueError(otherwise)
