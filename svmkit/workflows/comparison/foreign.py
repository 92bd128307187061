"""Fitting and tuning an estimator that is not a composed model, such as any of scikit-learn's."""

import warnings
from collections.abc import Mapping, Sequence
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import ParameterGrid

from svmkit.base.errors import FitError, SvmkitError
from svmkit.data import Dataset, Preprocessing
from svmkit.estimators.record import FitContext
from svmkit.estimators.table import TableModel
from svmkit.estimators.table.features import features_of, fit_features
from svmkit.workflows.comparison.corruption import Noise
from svmkit.workflows.comparison.splits import Split, scores_of


class ForeignFit(NamedTuple):
    """As for a composed model, `seconds` leaves out the preprocessing."""

    model: TableModel
    seconds: float
    converged: bool


def fit(estimator: Any, dataset: Dataset, scale: bool, seed: int) -> ForeignFit:
    """On the features that a composed model would get. Where it has no seed of its own, it gets this one."""
    unseeded = [
        name for name, value in estimator.get_params().items() if name.endswith("random_state") and value is None
    ]
    estimator, dataset = clone(estimator).set_params(**dict.fromkeys(unseeded, seed)), dataset.only_labelled()
    preprocessing = Preprocessing.learn(dataset, scale=scale)
    X, y = features_of(dataset, preprocessing)
    with warnings.catch_warnings(record=True, action="always") as caught:
        started = perf_counter()
        try:
            fit_features(estimator, X, y, dataset.weights, preprocessing, dataset, FitContext())
        except SvmkitError:
            raise
        except Exception as error:  # another library's estimator can raise any
            raise FitError(f"{type(error).__name__}: {error}") from None
        seconds = perf_counter() - started
    converged = not any(issubclass(each.category, ConvergenceWarning) for each in caught or ())
    return ForeignFit(TableModel.of_fitted(estimator, preprocessing, scale=scale), seconds, converged)


def best_values(
    estimator: Any, grid: Mapping[str, Sequence[Any]], splits: Sequence[Split], scale: bool
) -> dict[str, Any]:
    """The point of the grid with the best mean score on these folds."""

    def merit(values: dict[str, Any]) -> float:
        trial, terms = clone(estimator).set_params(**values), []
        for split in splits:
            fitted = fit(trial, split.training(Noise()), scale, split.seed).model
            terms.append(split.terms(fitted, split.testing(Noise())))
        return splits[0].metric.sign * float(np.mean(scores_of(terms)))

    return max(ParameterGrid(dict(grid)), key=merit)
