"""Fitted attributes that are not stored on a drop-in, and that other libraries may still set or delete."""

from collections.abc import Callable
from copy import copy
from typing import Any

_DELETED = Ellipsis  # It survives a pickle as itself.


class derived:
    """A property that only describes the fit. A value that is assigned, or a deletion, holds until the next fit."""

    def __init__(self, read: Callable[[Any], Any]) -> None:
        self.read, self.name, self.__doc__ = read, read.__name__, read.__doc__

    def __get__(self, estimator: Any, owner: type | None = None) -> Any:
        if estimator is None:
            return self
        assigned = vars(estimator).get("_assigned", {})
        if (value := assigned[self.name] if self.name in assigned else self.read(estimator)) is _DELETED:
            raise AttributeError(f"{self.name} was deleted from this model.")
        return value

    def __set__(self, estimator: Any, value: Any) -> None:
        # A new dict, as a shallow copy of the estimator shares the old one.
        estimator._assigned = vars(estimator).get("_assigned", {}) | {self.name: value}

    def __delete__(self, estimator: Any) -> None:
        self.__get__(estimator)
        self.__set__(estimator, _DELETED)


class delegated(derived):
    """A property that predictions use, so that a change has to reach the composed model."""

    def __set__(self, estimator: Any, value: Any) -> None:
        setattr(model := copy(estimator.composed()), self.name, value)
        estimator._model = model

    def __delete__(self, estimator: Any) -> None:
        delattr(model := copy(estimator.composed()), self.name)
        estimator._model = model
