"""Fitting one model at a series of values of a hyperparameter."""

from collections.abc import Iterable
from copy import copy
from typing import Any

from sklearn.base import clone

from svmkit.base.errors import InputError
from svmkit.estimators.model import Model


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
    running, values = clone(model).set_params(warm_start=True), list(values)
    # A bad value is refused before any time goes into the others.
    for value in values:
        clone(model).set_params(**{parameter: value})._checked_recipe()
    fitted = []
    for value in values:
        fitted.append(copy(running.set_params(**{parameter: value}).fit(X, y, sample_weight)))
        fitted[-1].__dict__.update(warm_start=model.warm_start, _warm_start=None)
    return fitted
