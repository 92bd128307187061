"""The kinds of target. Code asks a task what its targets are like, and does not go by its name."""

from enum import StrEnum
from typing import Any, NoReturn

from svmkit.base.errors import InputError, suggestion


class Task(StrEnum):
    """What a formulation's targets are: classes, numbers, none, ordered grades, or numbers within groups.

    A task equals its name, and `Task("ordinal")` finds it.
    """

    CLASSIFICATION = "classification"
    REGRESSION = "regression"
    OUTLIERS = "outliers"
    ORDINAL = "ordinal"
    RANKING = "ranking"

    @property
    def supervised(self) -> bool:
        """Whether a fit has targets."""
        return self is not Task.OUTLIERS

    @property
    def labels(self) -> bool:
        """Whether the targets are a few labels, which are predicted as they were typed. Parts see their indices."""
        return self in (Task.CLASSIFICATION, Task.ORDINAL)

    @property
    def classes(self) -> bool:
        """Whether they are labels without an order, and so are fitted as two-class problems."""
        return self is Task.CLASSIFICATION

    @property
    def numbers(self) -> bool:
        """Whether the targets are numbers."""
        return self in (Task.REGRESSION, Task.RANKING)

    @property
    def ordered(self) -> bool:
        """Whether one target can be above another."""
        return self.supervised and not self.classes

    @property
    def units(self) -> bool:
        """Whether scores are in the target's own units."""
        return self is Task.REGRESSION

    @property
    def grouped(self) -> bool:
        """Whether a target has a meaning only beside the others of its group."""
        return self is Task.RANKING

    def serves(self, other: "Task") -> bool:
        """Whether a model for this task can stand in for one of the other: as a regressor can, for a ranking."""
        plain = self.classes or self.units
        return self is other or (plain and other.ordered and not other.units and (self.units or other.labels))

    @classmethod
    def _missing_(cls, value: Any) -> NoReturn:
        raise InputError(f"There is no task {value!r}. {suggestion(str(value), list(map(str, cls)))}")

    def __repr__(self) -> str:
        return repr(self.value)
