"""Class labels: from whatever the caller gave to sorted classes, and their weights."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from math import inf
from numbers import Real
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils import column_or_1d
from sklearn.utils.multiclass import check_classification_targets

from svmkit.base.arrays import Array
from svmkit.base.errors import InputError, suggestion
from svmkit.base.sample import UNLABELLED, Sample
from svmkit.estimators.validation import as_input_errors
from svmkit.parts.fields import Mismatch, NonNegative, conform


def labelled(y: Any, marker: float | str | None) -> tuple[Any, Array | None]:
    """The labels that are there, and a mask of their rows unless that is all. NaN, None and `marker` are none."""
    if y is None or sparse.issparse(y):
        return y, None
    kind = getattr(y, "dtype", None)
    # NumPy would make NaN among words the text "nan".
    typed = isinstance(kind, np.dtype) and kind.kind != "O"
    labels = np.asarray(y, dtype=None if typed else object)
    if not (labels.ndim == 1 or labels.shape[1:] == (1,)):
        return y, None
    marks = () if marker is None else (marker, marker if isinstance(marker, str) else f"{marker:.15g}")
    if typed:
        known = (labels == labels).ravel() & np.all([labels.ravel() != mark for mark in marks], axis=0)
    else:
        # pandas' NA is neither equal nor unequal to itself.
        known = np.array([_is_value(label) and label not in marks for label in labels.ravel()], bool)
    if np.ma.isMaskedArray(y):
        known &= ~np.ma.getmaskarray(y).ravel()
    if known.all():
        return _plain(y, labels), None
    return _plain(labels[known], labels[known]), known


def _is_value(label: Any) -> bool:
    if type(label) is str:  # the usual case, and twenty times as fast
        return True
    return label is not None and isinstance(same := label == label, bool | np.bool_ | np.ndarray) and bool(np.all(same))


def _plain(y: Any, labels: Array) -> Any:
    """Labels that are Python objects, checked one by one and given the type that they share."""
    if labels.dtype != object or labels.ndim != 1:
        return y
    examples = dict(zip(map(type, labels), labels, strict=True)).values()
    for label in examples:
        if not isinstance(label, str | Real | np.bool_):
            raise InputError(f"y holds {label!r}, which is not a number or text. Give labels of one of those kinds.")
    words = sum(isinstance(label, str) for label in examples)
    if 0 < words < len(examples):
        raise InputError(
            "The labels in y mix text and numbers. Give all of them as one or the other. "
            "If a number marks rows without a label, name it with unlabeled= in a transductive model."
        )
    return labels if words and hasattr(y, "dtype") else np.array(labels.tolist())


def classes_of(y: Array, order: Callable[[Any], Any] | None = None) -> tuple[Array, Array]:
    """The distinct labels, sorted by `order` or else by value, and each row's index among them."""
    # Sorting a few rows mostly finds all the labels, and the others then only have to be looked up.
    labels = np.unique(y[:: 1 + len(y) // 1000])
    codes = (y == labels[-1]).astype(int) if len(labels) == 2 else labels.searchsorted(y)
    if (labels.take(codes, mode="clip") != y).any():
        labels, codes = np.unique(y, return_inverse=True)
    words = y.dtype == object and all(isinstance(label, str) for label in labels)
    whole = words or y.dtype.kind in "biU" or (y.dtype.kind == "f" and not (labels % 1).any())
    if not whole or 2 * len(labels) > len(y):
        with as_input_errors():
            check_classification_targets(y)
    ranks = _ranks(labels, order)
    return labels[ranks], np.argsort(ranks)[codes] if order else codes


def _ranks(labels: Array, order: Callable[[Any], Any] | None) -> list[int]:
    return sorted(range(len(labels)), key=lambda k: order(labels[k]) if order else k)


def census(block: Sample, unchecked: bool) -> tuple[tuple[Array, Array], tuple[list[Array], list[Array], int]]:
    """A block's labels and each row's place among them; and the sums: each label's weight, and the weightless rows."""
    y = _partition_labels(block.y, int(block.origin[0])) if unchecked else np.asarray(block.y)
    labels, places = classes_of(y)
    totals = np.bincount(places, block.weight * ~np.ma.getmaskarray(block.y))
    return (labels, places), ([labels], [totals], len(block) - int(np.count_nonzero(block.weight)))


def coded(block: Sample, found: tuple[Array, Array], classes: Array, shares: Array) -> Sample:
    """The rows that count, with y as an index into the classes."""
    codes = {label: code for code, label in enumerate(classes.tolist())}
    y = np.array([codes.get(label, UNLABELLED) for label in found[0].tolist()])[found[1]]
    unlabelled = np.ma.getmaskarray(block.y)
    counted = np.flatnonzero(((y != UNLABELLED) | unlabelled) & (block.weight > 0))
    y[unlabelled] = UNLABELLED
    return replace(block, y=y, shares=shares).take(counted)


def merged(labels: list[Array], totals: list[Array], order: Callable[[Any], Any] | None) -> tuple[Array, Array]:
    """The blocks' labels, sorted by `order` or else by value, and the total weight of each."""
    distinct, total = labels[0], totals[0]
    if len(labels) > 1:
        _plain(None, np.array([some[0] for some in labels], object))
        distinct, places = np.unique(np.concatenate(labels), return_inverse=True)
        total = np.bincount(places, np.concatenate(totals))
    ranks = _ranks(distinct, order)
    return distinct[ranks], total[ranks]


def missing_label(y: Any, row: int, first: int = 0) -> InputError:
    return InputError(
        f"y[{first + row}] is {np.ravel(np.asarray(y, dtype=object))[row]!r}, so that row has no label (NaN or None). "
        "Label or drop such rows, or learn from them with transductive_svm."
    )


def _partition_labels(y: Array, first: int) -> Array:
    labels, known = labelled(y, None)
    if known is not None:
        raise missing_label(y, int(known.argmin()), first)
    return np.asarray(labels)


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


def group_numbers(given: Any) -> Array | None:
    """Each row's group as a number from 0."""
    if given is None:
        return None
    names, known = labelled(given, None)
    if known is not None:
        raise InputError(f"groups[{known.argmin()}] is empty. Give every row a group, even one of its own.")
    with as_input_errors():
        return np.unique(column_or_1d(names), return_inverse=True)[1]
