"""The accuracy that a model has on the rows whose labels were checked, each predicted by a fit without it."""

from contextlib import closing
from typing import Any, NamedTuple

import numpy as np
from scipy.stats import beta

from svmkit.data import Dataset
from svmkit.estimators.model import Model
from svmkit.workflows.tuning.checked import FEWEST_CHECKED
from svmkit.workflows.tuning.folds import Folds
from svmkit.workflows.tuning.rows import TableRows

_FOLDS = 5


class CheckedRows(NamedTuple):
    """Of so many `rows`, so many had a `wrong` label. The `interval` is Jeffreys' for 95%."""

    rows: int
    wrong: int
    accuracy: float | None = None
    interval: list[float] | None = None


def checked_rows(model: Model, dataset: Dataset, scale: bool, seed: Any) -> CheckedRows:
    """There is no accuracy with too few checked rows, or if they all have one class or one group."""
    assert dataset.checked is not None
    known = (dataset.checked != "") & (True if dataset.weights is None else dataset.weights > 0)
    counts = CheckedRows(int(known.sum()), int((dataset.checked != dataset.y)[known].sum()))
    kinds = [len(np.unique(each[known])) for each in (dataset.checked, dataset.groups) if each is not None]
    if counts.rows < FEWEST_CHECKED or min(kinds) < 2:
        return counts
    with closing(Folds(TableRows(model, dataset, scale), _FOLDS, seed)) as folds:
        outcome = folds.predict(model, {})
    accuracy = float(np.average(outcome.predicted == outcome.right, weights=outcome.weights))
    size = outcome.weights.sum() ** 2 / (outcome.weights**2).sum()
    low, high = beta.ppf([0.025, 0.975], size * accuracy + 0.5, size * (1 - accuracy) + 0.5)
    return counts._replace(accuracy=accuracy, interval=[min(float(low), accuracy), max(float(high), accuracy)])
