"""Which rows each fold trains on, and which it is scored on."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from sklearn.model_selection import GroupKFold, KFold, StratifiedGroupKFold, StratifiedKFold, check_cv

from svmkit.base.arrays import Array
from svmkit.base.errors import InputError
from svmkit.estimators import validation
from svmkit.fitting.forward import forward_folds
from svmkit.parts.fields import Count, Mismatch, conform
from svmkit.workflows.tuning.rows import TrainingRows


def split(rows: TrainingRows, folds: Any, random_state: Any) -> tuple[list[Array], list[Array]]:
    """Each fold's training rows, and the positions of its test rows among the scored rows.

    `folds` is their number, a scikit-learn splitter, or pairs of training and test indices. With a number, a row
    without a label is in every training set but that of its own group's fold.
    """
    if not isinstance(folds, str) and (hasattr(folds, "split") or isinstance(folds, Iterable)):
        return _as_given(rows, folds)
    if rows.times is not None:
        return _as_given(rows, _forward(rows, rows.times, folds))
    tests = _held_out(rows, folds, random_state)
    return [_others(rows, rows.scored[test]) for test in tests], tests


def _as_given(rows: TrainingRows, splitter: Any) -> tuple[list[Array], list[Array]]:
    everyone, scored, trains, tests = np.arange(len(rows.y)), rows.scored, [], []
    y = rows.y if rows.classes is None else np.where(rows.known, rows.y, -1)
    try:
        for train, test in check_cv(splitter).split(rows.for_splitter, y, rows.groups):
            if len(own := np.flatnonzero(np.isin(scored, everyone[test]))):
                trains.append(everyone[train])
                tests.append(own)
    except (IndexError, TypeError, ValueError) as error:
        raise InputError(f"The splitter in folds cannot split these {len(y):,} rows: {error}") from None
    if not tests or not all(np.isin(train, scored).any() for train in trains):
        raise InputError("The splitter in folds leaves no row with a target to train on, or none to score.")
    return trains, tests


def _forward(rows: TrainingRows, times: Array, count: Any) -> list[tuple[Array, Array]]:
    scored = rows.scored
    folds = [(train, test) for train, test in forward_folds(times, rows.groups, count) if np.isin(train, scored).any()]
    if folds:
        return folds
    if rows.groups is not None and np.ptp(times):
        raise InputError("Every group also has later rows, so none are left to fit first. Drop --time or --group.")
    raise InputError("Nearly all rows with a target have one time, so none are left to fit first. Drop --time.")


def _held_out(rows: TrainingRows, count: Any, random_state: Any) -> list[Array]:
    """Positions among the scored rows. There are fewer folds than asked where the rows allow no more."""
    try:
        count = 1 + conform(conform(count, int) - 1, Count)
    except Mismatch:
        raise InputError(f"folds must be a whole number of at least 2, or a splitter, not {count!r}.") from None
    y, groups = rows.y[rows.scored], None if rows.groups is None else rows.groups[rows.scored]
    units = len(y) if groups is None else len(np.unique(groups))
    if units < 2:
        unit = "rows" if groups is None else "groups"
        raise InputError(f"Cross-validation needs at least two {unit} with a target, and the data has {units}.")
    if rows.classes is not None and not np.ptp(y):
        raise InputError(f"The rows have only one class, {rows.classes.tolist()[y[0]]!r}. There must be at least two.")
    largest = 0 if rows.classes is None else np.bincount(y).max()
    splitters = (StratifiedKFold, StratifiedGroupKFold) if largest > 1 else (KFold, GroupKFold)
    count = min(count, units, largest if largest > 1 else count)
    # scikit-learn warns of a class with fewer rows than folds, which scoring all folds together makes harmless. So
    # such a class is filled up with copies of a row, which are then dropped.
    dealt = np.arange(len(y))
    if largest > 1:
        _, first, sizes = np.unique(y, return_index=True, return_counts=True)
        dealt = np.append(dealt, np.repeat(first, np.maximum(count - sizes, 0)))
    with validation.as_input_errors():
        splitter = splitters[groups is not None](count, shuffle=True, random_state=random_state)
        splits = splitter.split(dealt, y[dealt], None if groups is None else groups[dealt])
        tests = [own for _, test in splits if len(own := test[test < len(y)])]
        if len(tests) < 2:
            return [test for _, test in GroupKFold(count).split(y, y, groups)]
    return tests


def _others(rows: TrainingRows, test: Array) -> Array:
    units = np.arange(len(rows.y)) if rows.groups is None else rows.groups
    return np.flatnonzero(~np.isin(units, units[test]))
