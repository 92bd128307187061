"""Seeded corruptions of training rows. Score on rows that were left clean."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from math import inf
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn.linear_model import RidgeClassifier
from sklearn.preprocessing import StandardScaler
from sklearn.utils import check_array, check_consistent_length, check_random_state

from svmkit.base.arrays import Array, Matrix
from svmkit.base.errors import InputError, suggestion
from svmkit.base.tasks import Task
from svmkit.estimators.labels import labelled
from svmkit.estimators.validation import as_input_errors

_FAR = (5, 10)


class Noisy(NamedTuple):
    """Corrupted copies of X and y, and a mask of the rows that were changed."""

    X: Matrix
    y: Array
    changed: Array


@dataclass
class _Draw:
    """Data to corrupt in place. Draws are made for all rows, so a higher level changes the same rows and more."""

    X: Matrix
    y: Array
    level: float
    random: np.random.RandomState
    label: Any

    def first(self, order: Array) -> Array:
        return order[: round(self.level * len(order))]

    def some_rows(self) -> Array:
        return self.first(self.random.permutation(len(self.y)))

    def relabel(self, rows: Array) -> Array:
        labels, codes = np.unique(self.y, return_inverse=True)
        if len(labels) < 2:
            raise InputError("Labels cannot be flipped where there is only one class.")
        self.y[rows] = labels[(codes + self.random.randint(1, len(labels), len(codes))) % len(labels)][rows]
        return rows

    def shift_targets(self, shifts: Array) -> Array:
        self.y += self.y.std() * shifts
        return np.flatnonzero(shifts)

    def move_out(self, rows: Array) -> Array:
        factors = np.ones(len(self.y))
        factors[rows] = self.random.uniform(*_FAR, len(factors))[rows]
        if sparse.issparse(self.X):
            self.X.data *= np.repeat(factors, np.diff(self.X.indptr))
        else:
            centre = _columns(self.X).mean_
            self.X[rows] = centre + factors[rows, None] * (self.X[rows] - centre)
        return rows


def _flip(draw: _Draw) -> Array:
    return draw.relabel(draw.some_rows())


def _flip_one(draw: _Draw) -> Array:
    labels, counts = np.unique(draw.y, return_counts=True)
    label = labels[counts.argmin()] if draw.label is None else draw.label
    if label not in labels.tolist():
        raise InputError(f"There is no class {label!r}. {suggestion(repr(label), map(repr, labels.tolist()))}")
    return draw.relabel(draw.first(draw.random.permutation(np.flatnonzero(draw.y == label))))


def _flip_near(draw: _Draw) -> Array:
    (labels, codes), everyone = np.unique(draw.y, return_inverse=True), np.arange(len(draw.y))
    if len(labels) < 2:
        return draw.relabel(everyone)
    with as_input_errors():
        X = StandardScaler(with_mean=not sparse.issparse(draw.X)).fit_transform(draw.X)
        scores = RidgeClassifier().fit(X, codes).decision_function(X)
    scores = np.column_stack([-scores, scores]) if scores.ndim == 1 else scores
    own, scores[everyone, codes] = scores[everyone, codes], -inf
    rows = draw.first(np.lexsort((draw.random.rand(len(own)), np.abs(own - scores.max(axis=1)))))
    draw.y[rows] = labels[scores[rows].argmax(axis=1)]
    return rows


def _far(draw: _Draw) -> Array:
    return draw.relabel(draw.move_out(draw.some_rows()))


def _leverage(draw: _Draw) -> Array:
    return draw.move_out(draw.some_rows())


def _features(draw: _Draw) -> Array:
    X, deviations = draw.X, draw.level * np.sqrt(np.nan_to_num(_columns(draw.X).var_))
    if sparse.issparse(X):
        X.data += deviations[X.indices] * draw.random.normal(size=X.nnz)
    else:
        X += deviations * draw.random.normal(size=X.shape)
    return np.arange(len(draw.y) if draw.level else 0)


def _gaussian(draw: _Draw) -> Array:
    return draw.shift_targets(draw.level * draw.random.normal(size=len(draw.y)))


def _uniform(draw: _Draw) -> Array:
    return draw.shift_targets(draw.level * np.sqrt(3) * draw.random.uniform(-1, 1, len(draw.y)))


def _outliers(draw: _Draw) -> Array:
    hit = np.isin(np.arange(len(draw.y)), draw.some_rows())
    return draw.shift_targets(hit * draw.random.uniform(*_FAR, len(hit)))


def _columns(X: Matrix) -> StandardScaler:
    """The columns' means and variances, which pass over empty cells."""
    with np.errstate(invalid="ignore"):
        return StandardScaler(with_mean=False).fit(X)


class Kind(NamedTuple):
    """`task` is None where any will do. The level is a share of the rows, or else a number of standard deviations."""

    corrupt: Callable[[_Draw], Array]
    task: Task | None
    is_share: bool = True
    moves_rows: bool = False


KINDS: Mapping[str, Kind] = {
    "flip": Kind(_flip, Task.CLASSIFICATION),
    "flip_one": Kind(_flip_one, Task.CLASSIFICATION),
    "flip_near": Kind(_flip_near, Task.CLASSIFICATION),
    "far": Kind(_far, Task.CLASSIFICATION, moves_rows=True),
    "leverage": Kind(_leverage, None, moves_rows=True),
    "features": Kind(_features, None, is_share=False, moves_rows=True),
    "gaussian": Kind(_gaussian, Task.REGRESSION, is_share=False),
    "uniform": Kind(_uniform, Task.REGRESSION, is_share=False),
    "outliers": Kind(_outliers, Task.REGRESSION),
}


def check_level(kind: str, level: Any) -> None:
    if not (isinstance(level, Real) and 0 <= float(level) <= (1 if KINDS[kind].is_share else 1e6)):
        wanted = "a share from 0 to 1" if KINDS[kind].is_share else "a number of standard deviations, 0 or more"
        raise InputError(f"The level of the noise {kind} must be {wanted}, as in {kind}=0.2, not {level!r}.")


def add_noise(X: Any, y: Any, kind: str, level: float, *, label: Any = None, random_state: Any = 0) -> Noisy:
    """Copies of training rows under one kind of noise, as (X, y, changed). Rows without a label stay as they are.

    `level` is the share of the rows that are hit, for these kinds:

    - flip: the label becomes another class.
    - flip_one: the same, within the class `label` only; by default the smallest.
    - flip_near: the rows nearest to a least-squares boundary get the label from across it.
    - far: the label is flipped, and the row moves 5 to 10 times as far from the mean.
    - leverage: the row moves as for far, and keeps its label or target.
    - outliers: the target rises by 5 to 10 standard deviations.

    It is the noise's standard deviation, in those of the column or the target, for these:

    - features: Gaussian noise on every cell.
    - gaussian, uniform: noise on every target.

    A sparse X stays sparse: its rows move away from the origin, and only its stored cells get noise.
    """
    if kind not in KINDS:
        raise InputError(f"There is no noise {kind!r}. {suggestion(str(kind), KINDS)}")
    check_level(kind, level)
    if label is not None and KINDS[kind].corrupt is not _flip_one:
        raise InputError(f"label applies to the noise flip_one, not to {kind}.")
    labels, known = labelled(y, None)
    with as_input_errors(X):
        X = check_array(X, accept_sparse="csr", dtype=np.float64, ensure_all_finite="allow-nan", copy=True)
        kept = float if KINDS[kind].task is Task.REGRESSION else None
        labels = check_array(labels, ensure_2d=False, dtype=kept, copy=True, input_name="y").ravel()
        y = labels if known is None else np.array(y, dtype=None if hasattr(y, "dtype") else object).ravel()
        check_consistent_length(X, y)
        rows = np.arange(len(y)) if known is None else np.flatnonzero(known)
        # A split under the same seed would shuffle alike, and take all the corrupted rows into its first part.
        random = np.random.RandomState(check_random_state(random_state).randint(2**31 - 1))
        draw = _Draw(X[rows], labels, level, random, label)
    changed = np.zeros(len(y), bool)
    changed[rows[KINDS[kind].corrupt(draw)]] = True
    y[rows] = draw.y
    if sparse.issparse(X):
        X.data[np.repeat(np.isin(np.arange(len(y)), rows), np.diff(X.indptr))] = draw.X.data
    else:
        X[rows] = draw.X
    return Noisy(X, y, changed)
