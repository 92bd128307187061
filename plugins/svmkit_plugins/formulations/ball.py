"""The formulation of support vector data description."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from math import sqrt

import numpy as np

from svmkit import Array, ConvexLoss, Formulation, Loss, Objection, Plane, Regularizer, Risk, SquaredNorm, Task, Term
from svmkit_plugins.formulations.nu import Nu, balances


@dataclass(frozen=True)
class SmallestBall(Formulation):
    """The smallest ball, of centre a and radius r, around all but a share nu of the rows.

    The score is r² − ‖φ(x) − a‖², which is w·φ(x) − K(x, x) − ρ for w = 2a and ρ = ‖a‖² − r². The model keeps r as
    `radius_`.
    """

    name = "ball"
    task = Task.OUTLIERS
    formula = "r² + Σ sᵢ·L(uᵢ)/(nu·Σs),  uᵢ = ‖φ(xᵢ) − a‖² − r²"
    intercepts = ("none",)
    diagonal = -1.0

    nu: Nu = 0.5

    def objections(self, loss: Loss, regularizer: Regularizer) -> Iterator[Objection]:
        yield from balances(loss, self.nu, "nu")
        if not (isinstance(regularizer, SquaredNorm) and regularizer.strength == 1):
            reason = "would replace ‖a‖², which is part of the distance to the ball's centre"
            yield Objection(regularizer, reason, "use l2 at strength 1, or one_class_svm")

    def risks(self, y: Array, weight: Array, loss: Loss) -> list[Risk]:
        # r² is ‖a‖² − ρ. In units of √2, l2 is ‖w‖²/4 = ‖a‖².
        term = Term(loss, weight / (self.nu * weight.sum()), target=0, sign=sqrt(2), scalars={"rho": 1})
        # The dual's value at equal multipliers, if all rows were one.
        assert isinstance(loss, ConvexLoss)
        floor = -loss.conjugate(np.array([self.nu]))[0] / self.nu
        return [Risk([term], costs={"rho": -1}, lowest=True, floor=floor, unit=sqrt(2))]

    def finish(self, plane: Plane) -> Plane:
        # Rows on the boundary are inliers, whichever way rounding takes them.
        rho = plane.scalars["rho"] - plane.slack
        return replace(plane, intercept=-rho, fitted={"radius": sqrt(max(plane.norm**2 / 4 - rho, 0))})
