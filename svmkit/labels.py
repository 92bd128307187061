"""Class labels: from whatever the caller gave to sorted classes, and their weights."""

from collections.abc import Callable, Mapping
from math import inf
from numbers import Real
from typing import Any

import numpy as np
from sklearn.utils.multiclass import check_classification_targets

from svmkit.arrays import Array
from svmkit.errors import InputError, suggestion
from svmkit.parts.fields import Mismatch, NonNegative, conform
from svmkit.validation import as_input_errors


def plain_labels(y: Any) -> Any:
    """Labels that are Python objects, checked one by one. NumPy would make NaN the text "nan", and booleans floats."""
    kind = getattr(y, "dtype", None)
    if not (isinstance(y, list | tuple) or (kind is not None and (not isinstance(kind, np.dtype) or kind.kind == "O"))):
        return y
    labels = np.asarray(y, dtype=object)
    if labels.ndim != 1:
        return y
    for row, label in enumerate(labels):
        if not isinstance(label, str | Real | np.bool_) or label != label:
            raise InputError(
                f"y[{row}] is {label!r}, which is missing (NaN or None) or not a number or text. "
                "Give every row a label, or drop those rows."
            )
    words = sum(isinstance(label, str) for label in labels)
    if 0 < words < len(labels):
        raise InputError("The labels in y mix text and numbers. Give all of them as one or the other.")
    return labels if words and kind is not None else np.array(labels.tolist())


def classes_of(y: Array, order: Callable[[Any], Any] | None) -> tuple[Array, Array]:
    """The distinct labels, sorted by `order` or else by value, and each row's index among them."""
    labels, codes = np.unique(y, return_inverse=True)
    if y.dtype.kind not in "biU" or 2 * len(labels) > len(y):
        with as_input_errors():
            check_classification_targets(y)
    ranks = sorted(range(len(labels)), key=lambda k: order(labels[k]) if order else k)
    return labels[ranks], np.argsort(ranks)[codes]


def class_weights(given: Any, classes: Array, totals: Array) -> Array:
    """A factor for each class, from its total sample weight. A class of total 0 does not count."""
    if given is None:
        return np.ones(len(classes))
    if isinstance(given, str) and given == "balanced":
        return totals.sum() / np.count_nonzero(totals) / np.where(totals > 0, totals, inf)
    if not isinstance(given, Mapping):
        raise InputError(f"class_weight must be 'balanced' or a dict from labels to weights, not {given!r}.")
    labels = classes.tolist()
    # A fold may lack a class, so an unknown label is a mistake only while some class goes unnamed.
    if (unknown := [label for label in given if label not in labels]) and not set(labels) <= given.keys():
        advice = suggestion(repr(unknown[0]), map(repr, labels))
        raise InputError(f"class_weight names {unknown[0]!r}, which is not a class. {advice}")
    try:
        return np.array([conform(given.get(label, 1), NonNegative) for label in labels])
    except Mismatch:
        raise InputError(
            f"Each class weight must be a finite number of at least 0, but class_weight is {given}."
        ) from None
