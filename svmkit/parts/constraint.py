"""Constraint sets: convex sets of coefficients, or of scores."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from svmkit.base.arrays import Array
from svmkit.base.sample import Columns, Sample
from svmkit.parts.base import Part


class Constraint(Part, ABC):
    """A convex set that the model must lie in. It never constrains the intercept itself.

    Subclass one of the interfaces below, because solvers accept or refuse a constraint by its interface. `per_column`
    says that the set refers to particular input columns, so that it needs the linear kernel.
    """

    kind = "constraint"
    per_column: ClassVar[bool] = True

    @classmethod
    def missing_members(cls) -> Iterator[str]:
        # Any other constraint would be ignored.
        if not issubclass(cls, BoundConstraint | LinearConstraint | ScoreConstraint | ProjectionConstraint):
            yield "its set, as a BoundConstraint, LinearConstraint, ScoreConstraint or ProjectionConstraint"


class BoundConstraint(Constraint):
    """lower ≤ w ≤ upper."""

    @abstractmethod
    def bounds(self, columns: Columns) -> tuple[Array | float, Array | float]:
        """The lower and upper bounds: one for all columns, or one for each."""


class LinearConstraint(Constraint):
    """lower ≤ A·w ≤ upper."""

    @abstractmethod
    def rows(self, columns: Columns) -> tuple[Array, Array | float, Array | float]:
        """A, with a column for each input column, and the lower and upper bounds of its rows."""


class ScoreConstraint(Constraint):
    """lower ≤ M·f ≤ upper, where f holds the scores of the training rows. It works with kernels."""

    per_column = False

    @abstractmethod
    def combinations(self, sample: Sample) -> tuple[Array, Array | float, Array | float]:
        """M, with a column for each row of the sample, and the lower and upper bounds of its rows."""


class PoolConstraint(ScoreConstraint):
    """A constraint on the scores of the unlabelled rows. It assumes a share of those rows for each class."""

    @abstractmethod
    def shares(self, labelled: Array) -> Array:
        """The share that it assumes for each class, given those among the labelled rows."""


class ProjectionConstraint(Constraint):
    """Any closed convex set, given by its projection.

    If rotating w never takes it out of the set, as with a ball, set `per_column` to False. Kernels then work too.
    """

    @abstractmethod
    def project(self, w: Array) -> Array:
        """The nearest point of the set."""


class BallConstraint(ProjectionConstraint):
    """‖w‖₂ ≤ radius, where `radius` is a field or a property."""

    per_column = False
    if TYPE_CHECKING:

        @property
        def radius(self) -> float: ...

    def project(self, w: Array) -> Array:
        return w * (self.radius / max(float(np.linalg.norm(w)), self.radius))
