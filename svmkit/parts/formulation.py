"""Formulations: from targets to the terms of an objective, and from planes to a decision."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import ClassVar, Literal

from svmkit.arrays import Array
from svmkit.parts.base import Part
from svmkit.parts.loss import Loss


@dataclass(frozen=True, eq=False)
class Term:
    """Σᵢ weightᵢ·loss(targetᵢ − signᵢ·f(xᵢ) + Σₖ scalars[k]ᵢ·βₖ), over the rows of positive weight.

    Each vector has an entry for every row of the sample, or is one number. `scalars` names the
    free scalars β other than the intercept, which is part of f.
    """

    loss: Loss
    weight: Array
    target: Array | float
    sign: Array | float = 1.0
    scalars: Mapping[str, Array | float] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Risk:
    """What one plane minimises besides its regularizer: terms, a cost for each scalar, and a constant."""

    terms: Sequence[Term]
    costs: Mapping[str, float] = field(default_factory=dict)
    constant: float = 0.0


@dataclass(frozen=True, eq=False)
class Plane:
    """A fitted f(x) = coef·φ(x) + intercept, with ‖w‖ and the values of the free scalars."""

    coef: Array
    intercept: float
    norm: float
    scalars: Mapping[str, float]


class Formulation(Part, ABC):
    """A way to pose a task. It never sees X, so it serves any kind of data, and any number of classes.

    `formula` is the risk as `svmkit explain` prints it.
    """

    kind = "formulation"
    task: ClassVar[Literal["classification", "regression"]]
    formula: ClassVar[str]

    @abstractmethod
    def risks(self, y: Array, weight: Array, loss: Loss) -> Sequence[Risk]:
        """One risk for each plane. In classification y is ±1."""

    def finish(self, plane: Plane) -> Plane:
        """The plane as the model keeps it."""
        return plane

    def decide(self, scores: Array, norms: Array) -> Array:
        """One score for each row, from a column of scores and a ‖w‖ for each plane."""
        return scores[:, 0]
