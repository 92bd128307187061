"""Fitting one model at a series of values of a hyperparameter."""

from collections.abc import Iterable
from typing import Any

from sklearn.base import clone

from svmkit.base.errors import InputError
from svmkit.estimators.model import Model
from svmkit.estimators.record import FitContext
from svmkit.fitting.warm_start import WarmStart


def path(
    model: Any, X: Any, y: Any, values: Iterable[Any], parameter: str = "C", sample_weight: Any = None
) -> list[Any]:
    """A fitted copy of a composed model for each value. Each fit starts from the one before, on one kernel cache.

    Values of C are fastest in rising order. `model` itself is left as it is.

    >>> models = path(compose(kernel="rbf"), X, y, [0.1, 1, 10])
    """
    if not isinstance(model, Model):
        raise InputError(f"path takes a model from svmkit.compose, not a {type(model).__name__}.")
    if isinstance(values, str) or not isinstance(values, Iterable):
        raise InputError(f"values must be a list of values of {parameter}, such as [0.1, 1, 10], not {values!r}.")
    models = [clone(model).set_params(**{parameter: value}) for value in values]
    # A bad value is refused before any time goes into the others.
    for each in models:
        each.checked_recipe()
    context = FitContext(warm_start=WarmStart())
    for each in models:
        each.fit_with(X, y, sample_weight, context)
    return models
