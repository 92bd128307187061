"""The formulation for ordered grades."""

from dataclasses import dataclass, replace

import numpy as np

from svmkit import Array, Graded, Loss, Plane, Positive, Risk, Term


@dataclass(frozen=True)
class Ordinal(Graded):
    """One plane, with a threshold θₖ above each grade but the last. Every row is to be on its own side of each.

    σᵢₖ is +1 if row i is above grade k, and otherwise −1. The prediction is the grade between the `thresholds_` that
    enclose the score. Words need an `order`, from the lowest to the highest.
    """

    name = "ordinal"
    formula = "strength·R(w) + C·Σᵢ Σₖ sᵢ·L(uᵢₖ),  uᵢₖ = 1 − σᵢₖ·(w·φ(xᵢ) − θₖ)"
    intercepts = ("free",)
    remedy = "raise C, and keep loss=squared_hinge, which has a slope however much the grades overlap"

    C: Positive = 1.0

    def risks(self, y: Array, weight: Array, loss: Loss) -> list[Risk]:
        sides = [np.where(y > k, 1.0, -1.0) for k in range(y.max())]
        # The intercept stands for −θ₀, and the other thresholds are measured from there.
        terms = [Term(loss, self.C * weight, 1, s, {f"theta{k}": s} if k else {}) for k, s in enumerate(sides)]
        return [Risk(terms)]

    def finish(self, plane: Plane) -> Plane:
        thresholds = np.sort([0, *plane.scalars.values()]) - plane.intercept
        return replace(plane, intercept=0.0, fitted={"thresholds": thresholds})

    def predict(self, scores: Array) -> Array:
        return (scores[:, None] > self.fitted["thresholds"]).sum(axis=1)
