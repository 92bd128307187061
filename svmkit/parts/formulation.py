"""Formulations: from targets to the terms of an objective, and from planes to a decision."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from math import inf
from typing import ClassVar, Literal

import numpy as np

from svmkit.base.arrays import Array
from svmkit.base.sample import Sample
from svmkit.parts.base import Objection, Part
from svmkit.parts.fields import Search
from svmkit.parts.loss import Loss
from svmkit.parts.regularizer import Regularizer


@dataclass(frozen=True, eq=False)
class Term:
    """Σᵢ weightᵢ·loss(targetᵢ − signᵢ·f(xᵢ) + Σₖ scalars[k]ᵢ·βₖ), over the rows of positive weight.

    Each vector has an entry for every row of the sample, or is one number. `scalars` names the
    free scalars β other than the intercept, which is part of f. A fit that is not convex first takes
    the term under each factor of `phase_in` in turn, and so chooses its local minimum.
    """

    loss: Loss
    weight: Array
    target: Array | float
    sign: Array | float = 1.0
    scalars: Mapping[str, Array | float] = field(default_factory=dict)
    phase_in: Sequence[float] = ()


@dataclass(frozen=True, eq=False)
class Risk:
    """What one plane minimises besides its regularizer: terms, a cost for each scalar, and a constant.

    Where a range of a scalar is optimal, the fit takes its midpoint, or its `lowest` value. With costs, a known
    `floor` under the risk lets norm regularizers have a certificate. The terms and the regularizer see f in
    multiples of `unit`; constraints and the fitted plane do not.
    """

    terms: Sequence[Term]
    costs: Mapping[str, float] = field(default_factory=dict)
    constant: float = 0.0
    lowest: bool = False
    floor: float = -inf
    unit: float = 1.0


@dataclass(frozen=True, eq=False)
class Form:
    """Σᵢ weightᵢ·f(xᵢ)² + identity·‖θ‖², with θ = (w, b); and strength·‖θ‖² more if `regularized` under l2.

    `smoothing` is a further weight for each row. With a kernel, only the diagonal of its matrix is added.
    """

    weight: Array | float = 0.0
    smoothing: Array | float = 0.0
    identity: float = 0.0
    regularized: bool = False


@dataclass(frozen=True, eq=False)
class Ratio:
    """What one plane of an eigenvalue model minimises. `below` is never negative."""

    above: Form
    below: Form


@dataclass(frozen=True, eq=False)
class Plane:
    """A fitted f(x) = coef·φ(x) + intercept, with ‖w‖ and the values of the free scalars.

    `slack` is how far inexactness may have put a row on the wrong side of a boundary that it lies on.
    """

    coef: Array
    intercept: float
    norm: float
    scalars: Mapping[str, float]
    slack: float


class Formulation(Part, ABC):
    """A way to pose a task. It never sees X, so it serves any kind of data, and any number of classes.

    `formula` is the objective as `svmkit explain` prints it. With `kernel_columns`, a kernel's columns are the
    features under any regularizer. `weighs_classes` is False where a factor on a class would change nothing.
    A field `C` is taken for the cost of an error, and is tuned as one. Set `on_partitions` if a row's terms depend on
    the other rows only through `stand_ins`. Set `row_wise`, beside `risks`, if they do not depend on those at all, and
    there is no cost or constant: many problems are then posed in one call. A `transductive` formulation also takes
    rows without a label.
    """

    kind = "formulation"
    task: ClassVar[Literal["classification", "regression", "outliers"]]
    formula: ClassVar[str]
    intercepts: ClassVar[Sequence[str]] = ("free", "penalized", "none")
    kernel_columns: ClassVar[bool] = False
    weighs_classes: ClassVar[bool] = True
    on_partitions: ClassVar[bool] = False
    row_wise: ClassVar[bool] = False
    transductive: ClassVar[bool] = False
    searches: ClassVar[Mapping[str, Search]] = {"formulation__C": Search.decades(-4, 5, "cost")}

    @property
    def marker(self) -> float | str | None:
        """The label that stands for none, besides NaN and None."""
        return None

    def __init_subclass__(cls) -> None:
        if "risks" in vars(cls) and "row_wise" not in vars(cls):
            cls.row_wise = False

    def objections(self, loss: Loss, regularizer: Regularizer) -> Iterable[Objection]:
        """Why this formulation makes no sense with these parts."""
        return ()

    @abstractmethod
    def risks(self, y: Array, weight: Array, loss: Loss) -> Sequence[Risk | Ratio]:
        """One risk for each plane. In classification y is ±1, and for outliers it is 0."""

    def stand_ins(self, sample: Sample) -> tuple[Array, Array]:
        """The y and weight of a few rows that stand for all partitions: each class's total, or the mean target."""
        if self.task == "classification":
            sides = np.array([-1.0, 1.0])
            return sides, sample.bare.total(lambda block: block.weight @ (block.y[:, None] == sides))
        weight, moment = sample.bare.total(lambda block: (block.weight.sum(), block.weight @ block.y))
        return np.array([moment / weight]), np.array([weight])

    def finish(self, plane: Plane) -> Plane:
        """The plane as the model keeps it."""
        return plane

    def decide(self, scores: Array, norms: Array) -> Array:
        """One score for each row, from a column of scores and a ‖w‖ for each plane."""
        return scores[:, 0]

    @classmethod
    def _lacks(cls) -> Iterator[str]:
        if getattr(cls, "task", None) not in ("classification", "regression", "outliers"):
            yield "task (classification, regression or outliers)"
        if not hasattr(cls, "formula"):
            yield "formula"


@dataclass(frozen=True)
class SemiSupervised(Formulation):
    """A classifier that also learns from rows whose label is NaN, None or `unlabeled`. Their y is 0."""

    task = "classification"
    transductive = True

    unlabeled: float | str | None = field(default=None, kw_only=True)

    @property
    def marker(self) -> float | str | None:
        return self.unlabeled
