"""From scores to decisions: the options `probability`, `recall`, `positive` and `interval`.

A threshold is folded into the predictor, so a score's sign still gives the class, whoever reads it.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated, Any

import numpy as np
from scipy.special import expit, logit

from svmkit.base.arrays import Array
from svmkit.base.errors import InputError, suggestion, warn
from svmkit.base.sample import Sample
from svmkit.base.tasks import Task
from svmkit.data.cells import meaning
from svmkit.estimators.record import FitRecord
from svmkit.fitting import conformal, held_out
from svmkit.parts.fields import Fraction, Mismatch, Rule, conform, describe

WITHOUT_FOLDS = {"probability": False, "recall": None, "interval": None}
"""The options that need held-out scores, each with the value that turns it off."""

_ADMITTED: dict[str, tuple[str, Any]] = {
    "recall": (Task.CLASSIFICATION, Annotated[float, Rule("above 0 and at most 1, such as 0.9", lambda x: 0 < x <= 1)]),
    "positive": (Task.CLASSIFICATION, str | bool | float),
    "interval": (Task.REGRESSION, Annotated[float, Rule("between 0 and 1, such as 0.9", lambda x: 0 < x < 1)]),
}
# A precision below this multiple of the class's share is hardly that of a guess.
_USEFUL_LIFT = 1.05
# Stands for a probability of 0 or 1, whose log-odds are infinite.
_MOST_LOG_ODDS = 1e3


def check_options(model: Any) -> None:
    if not isinstance(model.probability, bool | np.bool_) or (model.probability and not model.task.classes):
        raise InputError(f"probability must be False, or True for a classifier, not {model.probability!r}.")
    for name, (task, admitted) in _ADMITTED.items():
        if (value := getattr(model, name)) is None:
            continue
        if model.task != task:
            raise InputError(f"{name} is for {task}, and this model is for {model.task}. Drop it.")
        _conformed(name, value, admitted)


def positive_class(classes: Array, shares: Array, positive: Any, recall: float | None) -> Any:
    """Of two classes the one that is named, or else the rarer, or else the later. Of more classes, None."""
    if len(classes) == 2:
        return classes[int(shares[1] <= shares[0]) if positive is None else _place(positive, classes)]
    if recall is not None or positive is not None:
        raise InputError(
            f"{'positive' if recall is None else 'recall'} needs two classes, and there are {len(classes)}. "
            "Label the rows as the class that you look for, or not."
        )
    return None


def at_recall(record: FitRecord, sample: Sample, folds: Sequence[held_out.Fold], recall: float) -> FitRecord:
    """The fit, with its threshold where this share of the positive class's new rows is found."""
    place = _place(record.positive_, record.classes_)
    cut, tradeoff = conformal.cut_for_recall(sample, folds, record.predictor, place, recall)
    if tradeoff["precision"] < _USEFUL_LIFT * tradeoff["share"] and tradeoff["share"] < 1 / _USEFUL_LIFT:
        warn(
            f"At this recall the precision is {tradeoff['precision']:.2f}, about that of a guess. "
            "Set class_weight='balanced', try another kernel, or lower recall.",
        )
    return replace(_cut_at(record, cut), tradeoff_=tradeoff)


def threshold_of(record: FitRecord) -> float:
    """The probability of the positive class at a score of 0."""
    if record.calibration is None or record.positive_ is None:
        raise AttributeError("Only a model of two classes that was fitted with probability or recall has threshold_.")
    return float(expit(_side(record) * record.calibration.sigmoid().offset[0]))


def at_threshold(record: FitRecord, threshold: float, positive: Any = None) -> FitRecord:
    """The fit, changed to predict the positive class from this probability on."""
    threshold = _conformed("The threshold", threshold, Fraction)
    if record.classes_ is None or len(record.classes_) != 2 or record.predictor.outputs:
        raise InputError("A threshold chooses between two classes, and this model does not. Drop it.")
    if (calibration := record.calibration) is None:
        raise InputError(
            "A threshold is a probability, and this model has none. "
            "Fit it with --probability or --recall (probability=True or recall=)."
        )
    if positive is not None:
        record = replace(record, positive_=record.classes_[_place(positive, record.classes_)])
    if record.positive_ is None:
        raise InputError("This model does not record its positive class. Name it with --positive, or set positive_.")
    sigmoid, log_odds = calibration.sigmoid(), np.clip(logit(threshold), -_MOST_LOG_ODDS, _MOST_LOG_ODDS)
    if not sigmoid.slope[0] > 0:
        raise InputError("This model's probabilities do not rise with its scores, so no threshold applies. Refit it.")
    cut = (_side(record) * log_odds - sigmoid.offset[0]) / sigmoid.slope[0]
    return replace(_cut_at(record, float(cut)), tradeoff_=None)


def _cut_at(record: FitRecord, score: float) -> FitRecord:
    """With that score as the new 0, and the same probabilities."""
    assert record.calibration is not None
    calibration = record.calibration.sigmoid().shifted(-score)
    return replace(record, predictor=record.predictor.shifted(-score), calibration=calibration)


def _side(record: FitRecord) -> int:
    return 2 * _place(record.positive_, record.classes_) - 1


def _place(label: Any, classes: Any) -> int:
    """A label's place among the classes. As in a table's cells, `1` also names `1.0`, and `yes` names `Yes`."""
    labels = np.asarray(classes).tolist()
    meanings = [meaning(str(known)) for known in labels]
    if label in labels or meaning(str(label)) in meanings:
        return labels.index(label) if label in labels else meanings.index(meaning(str(label)))
    raise InputError(f"positive is {label!r}, which is not a class. {suggestion(repr(label), map(repr, labels))}")


def _conformed(name: str, value: Any, admitted: Any) -> Any:
    try:
        return conform(value, admitted)
    except Mismatch:
        raise InputError(f"{name} must be {describe(admitted)}, not {value!r}.") from None
