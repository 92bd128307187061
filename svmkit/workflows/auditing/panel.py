"""Each row's target, as predicted by a panel of robust regressors that never saw it."""

from collections.abc import Callable
from itertools import product
from typing import Any

import numpy as np
from scipy.special import softmax
from sklearn.preprocessing import maxabs_scale

from svmkit.base.arrays import Array, Matrix, dense, squared_norms
from svmkit.estimators.model import Model
from svmkit.fitting.ridge_scores import NARROW
from svmkit.workflows.tuning.folds import Folds
from svmkit.workflows.tuning.rows import ArrayRows

# Each kernel's gammas, in multiples of 1/(the columns' total variance), and the values of C.
_WIDTHS, _COSTS = {"rbf": (0.01, 0.1, 0.5, 2.5), "laplacian": (0.3,)}, (3.0, 50.0)
_TRIAL_ROWS, _TRAINING_ROWS, _SEATS = 1500, 8000, 3
# A member whose merit is lower by this much has 1/e of the say.
_TEMPERATURE = 0.04
# Errors above this quantile count as that, so that wrong targets do not choose the model.
_TRIMMED = 0.7


def predictions(
    model: Model,
    X: Matrix,
    y: Array,
    weight: Array,
    groups: Array | None,
    folds: int,
    random: np.random.RandomState,
    watch: Callable[[str], None],
) -> Array:
    """Candidates are tried on a sample of the rows, and the best of them then predict all rows, on fresh folds."""
    rows = ArrayRows(model, X := _evened(X), y, weight, groups)
    few = rows.sample(np.arange(len(y)), _TRIAL_ROWS, random)
    trial_rows = ArrayRows(model, X[few], y[few], weight[few], None if groups is None else groups[few])
    trial, candidates, tried = Folds(trial_rows, folds, random), _candidates(X), []
    for k, values in enumerate(candidates, 1):
        watch(f"Trying model {k} of {len(candidates)}")
        tried.append(trial.predict(model, values).predicted)
    merits = np.array([_merit(np.abs(predicted - y[few])) for predicted in tried])
    says = softmax(merits / _TEMPERATURE)

    votes = [(say, predicted) for say, predicted in zip(says, tried, strict=True) if len(few) == len(y)]
    seats = np.argsort(-merits, kind="stable")[:_SEATS]
    for k, member in enumerate(seats, 1):
        watch(f"Judging all rows with model {k} of {len(seats)}")
        # Small data needs every row that it can get.
        fresh = Folds(rows, folds * (2 if len(few) == len(y) else 1), random, most_rows=_TRAINING_ROWS)
        votes.append((says[member] / says[seats].sum(), fresh.predict(model, candidates[member]).predicted))
    shares, predicted = zip(*votes, strict=True)
    return np.average(predicted, axis=0, weights=shares)


def _merit(errors: Array) -> float:
    return -float(np.log(np.minimum(errors, np.quantile(errors, _TRIMMED)).mean() + 1e-300))


def _evened(X: Matrix) -> Matrix:
    """Columns of equal spread. Drawing in their tails, as for classes, would bend a regression's straight lines."""
    if not isinstance(X, np.ndarray) and X.shape[1] > NARROW:
        return maxabs_scale(X)
    X = dense(X)
    X = X - np.median(X, axis=0)
    # A rare category has a small deviation, but is no farther from the others for that.
    low, high = X.min(axis=0), X.max(axis=0)
    two_valued = np.all((low == X) | (high == X), axis=0)
    return X / np.maximum(np.maximum(X.std(axis=0), two_valued * (high - low) / 4), 1e-150)


def _candidates(X: Matrix) -> list[dict[str, Any]]:
    variance = float(squared_norms(X).mean() - (np.ravel(dense(X.mean(axis=0))) ** 2).sum())
    unit = 1 / variance if variance > 1e-12 else 1.0
    # On wide data the laplacian kernel is too slow.
    kernels = [name for name in _WIDTHS if name == "rbf" or X.shape[1] <= NARROW]
    return [
        {"kernel": kernel, "gamma": width * unit, "C": C}
        for kernel in kernels
        for width, C in product(_WIDTHS[kernel], _COSTS)
    ]
