"""Formulations that prepare for the worst: rows that are off by a little, or a distribution that has shifted."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from math import inf
from types import MappingProxyType
from typing import Annotated, ClassVar

import numpy as np

from svmkit import (
    Array,
    ConvexLoss,
    Formulation,
    Loss,
    NonNegative,
    NormBound,
    Objection,
    Positive,
    Regularizer,
    Risk,
    Rule,
    Search,
    Task,
    Term,
)
from svmkit_plugins.losses import Hinge

_RESIDUALS = np.linspace(-8, 8, 65)


@dataclass(frozen=True)
class Uncertain(Formulation):
    """One plane whose margin holds even if each row moves by `radius`: within a ball, or with norm=inf a box.

    The worst move costs radius·‖w‖*, where ‖w‖* is ‖w‖₂ for a ball and ‖w‖₁ for a box. The radius is in the units of
    X. With a kernel, the ball lies in its feature space.
    """

    name = "uncertain"
    task = Task.CLASSIFICATION
    formula = "strength·R(w) + C·Σ sᵢ·L(uᵢ),  uᵢ = 1 − yᵢ·f(xᵢ) + radius·‖w‖*"
    intercepts = ("free", "none")
    remedy = "lower the radius"
    examples = ("uncertain(norm=inf)",)

    C: Positive = 1.0
    radius: Annotated[NonNegative, Search([0.003, 0.01, 0.03, 0.1, 0.3, 1])] = 0.1
    norm: Annotated[float, Rule("that is 2 or inf", lambda norm: norm in (2, inf))] = 2.0

    def objections(self, loss: Loss, regularizer: Regularizer) -> Iterator[Objection]:
        if not (isinstance(loss, ConvexLoss) and loss.slopes[0] >= 0):
            reason = "is not convex, or it falls somewhere, so the worst move is not the one towards the boundary"
            yield Objection(loss, reason, "use hinge, squared_hinge or logistic")

    def risks(self, y: Array, weight: Array, loss: Loss) -> list[Risk]:
        return [Risk([Term(loss, self.C * weight, 1, sign=y, scalars={"t": self.radius} if self.radius else {})])]

    @property
    def norm_bound(self) -> NormBound | None:
        return NormBound(order=2 if self.norm == 2 else 1) if self.radius else None


@dataclass(frozen=True)
class Wasserstein(Formulation):
    """One plane for the worst distribution within `radius` of the rows, where flipping a label costs `kappa`.

    Moving a row costs its distance, in the units of X or in a kernel's feature space, and the radius limits the mean
    cost. It takes the place of C: a larger radius gives a smoother model.
    """

    name = "wasserstein"
    task = Task.CLASSIFICATION
    formula = "strength·R(w) + radius·t + Σ sᵢ·max(L(1 − yᵢ·f(xᵢ)), L(1 + yᵢ·f(xᵢ)) − kappa·t)/Σs,  ‖w‖₂ ≤ t"
    intercepts = ("free", "none")
    remedy = "lower the radius"
    searches: ClassVar[Mapping[str, Search]] = MappingProxyType({})

    radius: Annotated[Positive, Search.decades(-4, 0)] = 0.01
    kappa: Annotated[Positive, Search([0.3, 1, 3, 10, 100])] = 1.0

    def objections(self, loss: Loss, regularizer: Regularizer) -> Iterator[Objection]:
        if not (isinstance(loss, ConvexLoss) and np.allclose(loss.slopes, (0, 1))):
            reason = "is not convex with slopes from 0 to 1, so t does not bound what moving a row can cost"
            yield Objection(loss, reason, "use hinge or logistic")
        elif not (isinstance(loss, Hinge) or np.allclose(_cost_of_a_flip(loss, _RESIDUALS), _RESIDUALS)):
            yield Objection(loss, "has no worst case over a flipped label that is a sum", "use hinge or logistic")

    def risks(self, y: Array, weight: Array, loss: Loss) -> list[Risk]:
        s, half = weight / weight.sum(), self.kappa / 2
        if not isinstance(loss, Hinge):
            # A flip adds z = y·f to the loss, so the maximum is L(1 − z) + [z − κt]₊.
            terms = [Term(loss, s, 1, sign=y), Term(Hinge(), s, 0, sign=-y, scalars={"t": -self.kappa})]
            return [Risk(terms, costs={"t": self.radius})]
        # With m = min(t, 2/κ), the maximum is [κm/2 − z]₊ + [z − κt + κm/2]₊ + 1 − κm/2.
        kept = Term(loss, s, 0, sign=y, scalars={"m": half})
        flipped = Term(loss, s, 0, sign=-y, scalars={"m": half, "t": -self.kappa})
        return [Risk([kept, flipped], costs={"t": self.radius, "m": -half}, constant=1)]

    @property
    def norm_bound(self) -> NormBound:
        return NormBound(order=2, capped={"m": 2 / self.kappa})


def _cost_of_a_flip(loss: Loss, z: Array) -> Array:
    return loss.value(1 + z) - loss.value(1 - z)
