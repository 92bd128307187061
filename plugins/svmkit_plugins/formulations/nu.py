"""Formulations in which a margin ρ or a tube's width ε is a variable, and ν sets the share of rows beyond it."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from math import inf
from typing import Annotated

import numpy as np

from svmkit import (
    Array,
    ConvexLoss,
    Formulation,
    InputError,
    Loss,
    Objection,
    PiecewiseRegularizer,
    Plane,
    Positive,
    Regularizer,
    Risk,
    Rule,
    Search,
    Task,
    Term,
    warn,
)

# The largest feasible nu is a ratio of sums of weights, so it is allowed their rounding.
_ROUNDING = 1e-12
_AROUND_THE_ORIGIN = (
    "The rows surround the origin, as centred columns do, so no plane separates them from it and every row is an "
    "inlier. Use the rbf kernel, or columns that are not centred."
)

Nu = Annotated[float, Rule("above 0 and at most 1", lambda nu: 0 < nu <= 1)]
TunedNu = Annotated[Nu, Search([0.001, 0.003, 0.01, 0.03, 0.06, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9])]


@dataclass(frozen=True)
class OneClass(Formulation):
    """A plane that keeps all but a share nu of the rows away from the origin. The score is w·φ(x) − ρ."""

    name = "one_class"
    task = Task.OUTLIERS
    formula = "strength·R(w) + Σ sᵢ·L(uᵢ)/(nu·Σs) − ρ,  uᵢ = ρ − w·φ(xᵢ)"
    intercepts = ("none",)
    on_partitions = True

    nu: Nu = 0.5

    def objections(self, loss: Loss, regularizer: Regularizer) -> Iterator[Objection]:
        yield from balances(loss, self.nu, "nu")
        yield from _outgrows_margin(regularizer)

    def risks(self, y: Array, weight: Array, loss: Loss) -> list[Risk]:
        term = Term(loss, weight / (self.nu * weight.sum()), target=0, scalars={"rho": 1})
        return [Risk([term], costs={"rho": -1}, lowest=True)]

    def finish(self, plane: Plane) -> Plane:
        if not plane.norm:
            warn(_AROUND_THE_ORIGIN)
            return replace(plane, intercept=max(plane.slack, _ROUNDING))
        # Rows on the boundary are inliers, whichever way rounding takes them.
        return replace(plane, intercept=plane.slack - plane.scalars["rho"])


@dataclass(frozen=True)
class NuMargin(Formulation):
    """One plane whose margin ρ leaves at most a share nu of the rows inside it. The score is f/ρ."""

    name = "nu_margin"
    task = Task.CLASSIFICATION
    formula = "strength·R(w) + Σ sᵢ·(L(uᵢ) − nu·ρ),  uᵢ = ρ − yᵢ·f(xᵢ)"
    on_partitions = True

    nu: TunedNu = 0.5

    def objections(self, loss: Loss, regularizer: Regularizer) -> Iterator[Objection]:
        yield from balances(loss, self.nu, "nu")
        yield from _outgrows_margin(regularizer)

    def risks(self, y: Array, weight: Array, loss: Loss) -> list[Risk]:
        assert isinstance(loss, ConvexLoss)
        # Each class has to supply half of the multipliers' total.
        share = min(weight[y > 0].sum(), weight[y < 0].sum()) / weight.sum()
        least, most = 2 * loss.slopes[0] * (1 - share), 2 * loss.slopes[1] * share
        if not least <= self.nu <= most * (1 + _ROUNDING):
            raise InputError(
                f"nu={self.nu:g} is infeasible: the smaller class has {share:.1%} of the weight, which allows "
                f"at most nu={most:.4g}. Lower nu, or use class_weight='balanced'."
            )
        term = Term(loss, weight, target=0, sign=y, scalars={"rho": 1})
        return [Risk([term], costs={"rho": -self.nu * weight.sum()})]

    def finish(self, plane: Plane) -> Plane:
        # Under a kernel that is not semidefinite ρ can be negative, and f then points the wrong way.
        if abs(rho := plane.scalars["rho"]) > plane.slack and plane.norm:
            return replace(plane, coef=plane.coef / rho, intercept=plane.intercept / rho, norm=plane.norm / abs(rho))
        warn(f"At nu={self.nu:g} the classes overlap too much to leave a margin. Raise nu.")
        return plane


@dataclass(frozen=True)
class NuResidual(Formulation):
    """One plane in a tube whose width ε leaves at most a share nu of the rows outside it."""

    name = "nu_residual"
    task = Task.REGRESSION
    formula = "strength·R(w) + C·Σ sᵢ·(L(uᵢ − ε) + L(−uᵢ − ε) + nu·ε),  uᵢ = yᵢ − f(xᵢ)"
    on_partitions = True

    C: Positive = 1.0
    nu: Annotated[Nu, Search([0.1, 0.3, 0.5, 0.7, 0.9])] = 0.5

    def objections(self, loss: Loss, regularizer: Regularizer) -> Iterator[Objection]:
        return balances(loss, self.nu / 2, "nu/2")

    def risks(self, y: Array, weight: Array, loss: Loss) -> list[Risk]:
        assert isinstance(loss, ConvexLoss)
        c = self.C * weight
        sides = [Term(loss, c, target=k * y, sign=k, scalars={"epsilon": -1}) for k in (1, -1)]
        # The dual's value where every multiplier is c·ν/2.
        floor = -2 * c.sum() * loss.conjugate(np.array([self.nu / 2]))[0]
        return [Risk(sides, costs={"epsilon": self.nu * c.sum()}, floor=floor)]


def balances(loss: Loss, slope: float, symbol: str) -> Iterator[Objection]:
    """The scalar's cost is linear, so it runs off unless the loss can answer with the same slope."""
    if not (isinstance(loss, ConvexLoss) and loss.slopes[0] <= slope <= loss.slopes[1]):
        reason = f"does not keep a slope of at least {symbol}, so the objective has no minimum"
        yield Objection(loss, reason, "use the hinge, with a weighting to discount bad rows")


def _outgrows_margin(regularizer: Regularizer) -> Iterator[Objection]:
    if not (isinstance(regularizer, PiecewiseRegularizer) and regularizer.table.slopes == (-inf, inf)):
        reason = "grows no faster than the margin's reward, so the optimum is w = 0 or does not exist"
        yield Objection(regularizer, reason, "use l2 or elastic_net")
