"""Formulations with two planes, each from a convex problem of its own."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Annotated, ClassVar, Literal

import numpy as np

from svmkit import Array, Formulation, Loss, NonNegative, Positive, Risk, Search, Task, Term
from svmkit_plugins.losses import Squared

# With a second term in the objective, or no C at all, the regularizer's strength is a choice of its own.
RIDGE = {"regularizer__strength": Search([1e-5, 1e-4, 1e-3, 0.01, 0.1, 1, 10, 100, 1000])}


@dataclass(frozen=True)
class NearerPlane(Formulation):
    """A plane for each class, first for y = +1. A row goes to the nearer one, by |f|/‖w‖ or by |f|."""

    task = Task.CLASSIFICATION
    kernel_columns = True
    searches: ClassVar[Mapping[str, Search]] = RIDGE

    distance: Literal["geometric", "functional"] = field(default="geometric", kw_only=True)

    def decide(self, scores: Array, norms: Array) -> Array:
        # A plane with w = 0 is at no distance that means anything.
        geometric = self.distance == "geometric" and norms.min() > 1e-100
        distances = np.abs(scores) / (norms if geometric else 1)
        return distances[:, 1] - distances[:, 0]


@dataclass(frozen=True)
class Twin(NearerPlane):
    """Two planes, each near its own class under fit_loss and a margin of 1 from the other.

    C2 serves the second plane, and defaults to C. A row goes to the nearer plane: by |f|/‖w‖ if distance is
    geometric, and by |f| if it is functional.
    """

    name = "twin"
    formula = "strength·R(w) + Σ_own sᵢ·fit_loss(f(xᵢ)) + C·Σ_other sᵢ·L(uᵢ),  uᵢ = 1 + k·f(xᵢ), for each class k = ±1"
    on_partitions = True

    C: Annotated[Positive, Search.decades(-3, 2)] = 1.0
    C2: Positive | None = None
    fit_loss: Loss = Squared()  # noqa: RUF009 (parts are frozen)

    def risks(self, y: Array, weight: Array, loss: Loss) -> list[Risk]:
        return [
            Risk([Term(self.fit_loss, weight * (y == k), 0, sign=-1), Term(loss, C * weight * (y != k), 1, sign=-k)])
            for k, C in ((1, self.C), (-1, self.C2 or self.C))
        ]


@dataclass(frozen=True)
class TwinBounds(Formulation):
    """A lower and an upper bound on the target, whose mean is the prediction.

    C2 and epsilon2 serve the second bound, and default to C and epsilon. An epsilon that both share cancels
    in the mean, so do not tune it.
    """

    name = "twin_bounds"
    task = Task.REGRESSION
    formula = "strength·R(w) + Σ sᵢ·fit_loss(uᵢ) + C·Σ sᵢ·L(uᵢ),  uᵢ = k·(yᵢ − f(xᵢ)) + epsilon, for k = ±1"
    kernel_columns = True
    on_partitions = True
    searches = RIDGE

    C: Annotated[Positive, Search.decades(-3, 2, "cost")] = 1.0
    C2: Positive | None = None
    epsilon: NonNegative = 0.1
    epsilon2: NonNegative | None = None
    fit_loss: Loss = Squared()  # noqa: RUF009 (parts are frozen)

    def risks(self, y: Array, weight: Array, loss: Loss) -> list[Risk]:
        second = (-1, self.C2 or self.C, self.epsilon if self.epsilon2 is None else self.epsilon2)
        return [
            Risk([Term(self.fit_loss, weight, k * y + epsilon, k), Term(loss, C * weight, k * y + epsilon, k)])
            for k, C, epsilon in ((1, self.C, self.epsilon), second)
        ]

    def decide(self, scores: Array, norms: Array) -> Array:
        return scores.mean(axis=1)
