"""Formulations with one plane."""

from dataclasses import dataclass

from svmkit import Array, Formulation, Loss, Positive, Risk, Term


@dataclass(frozen=True)
class Margin(Formulation):
    """One plane that puts each class a margin of 1 away, on its own side."""

    name = "margin"
    task = "classification"
    formula = "strength·R(w) + C·Σ sᵢ·L(uᵢ),  uᵢ = 1 − yᵢ·f(xᵢ)"

    C: Positive = 1.0

    def risks(self, y: Array, weight: Array, loss: Loss) -> list[Risk]:
        return [Risk([Term(loss, self.C * weight, target=1, sign=y)])]


@dataclass(frozen=True)
class Residual(Formulation):
    """One plane that passes near the targets."""

    name = "residual"
    task = "regression"
    formula = "strength·R(w) + C·Σ sᵢ·L(uᵢ),  uᵢ = yᵢ − f(xᵢ)"

    C: Positive = 1.0

    def risks(self, y: Array, weight: Array, loss: Loss) -> list[Risk]:
        return [Risk([Term(loss, self.C * weight, target=y)])]


class Proximal(Margin):
    """The margin formulation, with a kernel's columns as the features even under l2."""

    name = "proximal"
    kernel_columns = True
