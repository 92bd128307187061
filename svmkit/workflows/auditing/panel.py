"""Each row's verdict from a panel of robust models that never saw it."""

from collections.abc import Callable
from itertools import combinations, product
from typing import Any

import numpy as np
from scipy.special import softmax
from sklearn.preprocessing import maxabs_scale
from sklearn.utils import check_random_state

from svmkit.base.arrays import Array, Matrix, dense, squared_norms
from svmkit.base.errors import InputError
from svmkit.base.tasks import Task
from svmkit.estimators import validation
from svmkit.estimators.composed import compose
from svmkit.estimators.model import Model
from svmkit.workflows.tuning.folds import Folds
from svmkit.workflows.tuning.rows import ArrayRows

# Each kernel's gammas, in multiples of 1/(the columns' total variance), and the values of C.
_CANDIDATES = {
    Task.CLASSIFICATION: ({"rbf": (0.1, 0.5, 2.5), "laplacian": (0.3, 1.0)}, (0.5, 3.0)),
    Task.REGRESSION: ({"rbf": (0.01, 0.1, 0.5, 2.5), "laplacian": (0.3,)}, (3.0, 50.0)),
}
# Beyond so many columns, sparse data stays sparse and the laplacian kernel is too slow.
_NARROW = 256
_TRIAL_ROWS, _TRAINING_ROWS, _SEATS = 1500, 8000, 3
# A member whose merit is lower by this much has 1/e of the say.
_TEMPERATURE = 0.04


class Panel:
    """Candidates are tried on a sample of the rows, and the best of them then judge all rows, on fresh folds."""

    def __init__(
        self, task: str, folds: int, random_state: Any, n_jobs: int | None, watch: Callable[[str], None] | None
    ) -> None:
        if task not in _CANDIDATES:
            raise InputError(f"An audit checks labels, so its task is classification or regression, not {task!r}.")
        self.task, self.folds, self.watch = Task(task), folds, watch or (lambda line: None)
        with validation.as_input_errors():
            self.random = check_random_state(random_state)
        variant = "robust_svr" if self.task.units else "robust_svm(class_weight=balanced)"
        self.model: Model = compose(variant, tol=1e-2, n_jobs=n_jobs)

    def verdicts(self, X: Matrix, y: Array, weight: Array, groups: Array | None) -> Array:
        """A prediction for each row, or a score for each class: NaN if its fold had no row of that class."""
        X = _evened(X, self.task)
        rows = ArrayRows(self.model, X, y, weight, groups)
        few = rows.sample(np.arange(len(y)), _TRIAL_ROWS, self.random)
        trial_rows = ArrayRows(self.model, X[few], y[few], weight[few], None if groups is None else groups[few])
        trial, candidates, tried = Folds(trial_rows, self.folds, self.random), _candidates(X, self.task), []
        for k, values in enumerate(candidates, 1):
            self.watch(f"Trying model {k} of {len(candidates)}")
            tried.append(self._verdict(trial, values))
        merits = np.array([self._merit(verdict, trial_rows) for verdict in tried])
        says = softmax(merits / _TEMPERATURE)

        votes = [(say, verdict) for say, verdict in zip(says, tried, strict=True) if len(few) == len(y)]
        seats = np.argsort(-merits, kind="stable")[:_SEATS]
        for k, member in enumerate(seats, 1):
            self.watch(f"Judging all rows with model {k} of {len(seats)}")
            # Small data needs every row that it can get.
            count = self.folds * (2 if len(few) == len(y) else 1)
            folds = Folds(rows, count, self.random, most_rows=_TRAINING_ROWS)
            votes.append((says[member] / says[seats].sum(), self._verdict(folds, candidates[member])))
        shares, verdicts = zip(*votes, strict=True)
        return np.ma.filled(np.ma.average(np.ma.masked_invalid(verdicts), axis=0, weights=shares), np.nan)

    def _verdict(self, folds: Folds, values: dict[str, Any]) -> Array:
        outcome = folds.predict(self.model, values, _narrowest_wins)
        if self.task.units:
            return outcome.predicted
        return outcome.scores / (np.nanstd(outcome.scores) or 1)

    def _merit(self, verdict: Array, rows: ArrayRows) -> float:
        """Neither measure lets a wrong label, or a large class, count for much."""
        if rows.classes is None:
            errors = np.abs(verdict - rows.y)
            return -float(np.log(np.minimum(errors, np.quantile(errors, 0.7)).mean() + 1e-300))
        own = np.eye(len(rows.classes), dtype=bool)[rows.y]
        known = np.nan_to_num(verdict, nan=np.nanmin(verdict))
        leads = known[own] - np.where(own, -np.inf, known).max(axis=1)
        sizes = np.bincount(rows.y)[rows.y]
        # A class of a few rows says little about a model.
        return float(np.average(leads / (np.sqrt(np.mean(leads**2)) or 1), weights=1 / np.maximum(sizes, 20)))


def _evened(X: Matrix, task: Task) -> Matrix:
    """Columns of equal spread, so that no few cells decide the distances."""
    if not isinstance(X, np.ndarray) and X.shape[1] > _NARROW:
        return maxabs_scale(X)
    X = dense(X)
    X = X - np.median(X, axis=0)
    # Drawing in long tails keeps a boundary, but would bend a regression's straight lines.
    if task.classes:
        X = np.arcsinh(2 * X / np.maximum(X.std(axis=0), 1e-150))
    # A rare category has a small deviation, but is no farther from the others for that.
    low, high = X.min(axis=0), X.max(axis=0)
    two_valued = np.all((low == X) | (high == X), axis=0)
    return X / np.maximum(np.maximum(X.std(axis=0), two_valued * (high - low) / 4), 1e-150)


def _candidates(X: Matrix, task: Task) -> list[dict[str, Any]]:
    variance = float(squared_norms(X).mean() - (np.ravel(dense(X.mean(axis=0))) ** 2).sum())
    unit = 1 / variance if variance > 1e-12 else 1.0
    widths, costs = _CANDIDATES[task]
    kernels = [name for name in widths if name == "rbf" or X.shape[1] <= _NARROW]
    return [
        {"kernel": kernel, "gamma": width * unit, "C": C}
        for kernel in kernels
        for width, C in product(widths[kernel], costs)
    ]


def _narrowest_wins(model: Any, X: Matrix) -> Array:
    """Each class's score against its closest rival. Votes would hide how clear a win is."""
    scores, count = model.problem_scores(X), len(model.classes_)
    least = np.full((len(scores), count), np.inf)
    for score, (first, second) in zip(scores.T, combinations(range(count), 2), strict=True):
        least[:, first], least[:, second] = np.minimum(least[:, first], -score), np.minimum(least[:, second], score)
    return least
