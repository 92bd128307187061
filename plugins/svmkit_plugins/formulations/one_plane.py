"""Formulations with one plane."""

from dataclasses import dataclass

import numpy as np

from svmkit import Array, Columns, Formulation, Loss, Positive, Risk, Sample, Task, Term
from svmkit_plugins.medians import usual_size

# In median distances from the median target. For normal data that is three standard deviations.
_NEAR = 4.5


@dataclass(frozen=True)
class Margin(Formulation):
    """One plane that puts each class a margin of 1 away, on its own side."""

    name = "margin"
    task = Task.CLASSIFICATION
    formula = "strength·R(w) + C·Σ sᵢ·L(uᵢ),  uᵢ = 1 − yᵢ·f(xᵢ)"
    on_partitions = row_wise = True

    C: Positive = 1.0

    def risks(self, y: Array, weight: Array, loss: Loss) -> list[Risk]:
        return [Risk([Term(loss, self.C * weight, target=1, sign=y)])]


@dataclass(frozen=True)
class Residual(Formulation):
    """One plane that passes near the targets."""

    name = "residual"
    task = Task.REGRESSION
    formula = "strength·R(w) + C·Σ sᵢ·L(uᵢ),  uᵢ = yᵢ − f(xᵢ)"
    on_partitions = row_wise = True

    C: Positive = 1.0

    def risks(self, y: Array, weight: Array, loss: Loss) -> list[Risk]:
        return [Risk([Term(loss, self.C * weight, target=y)])]


class ScaledResidual(Residual):
    """One plane that passes near the targets, in units of their own spread σ, so that the units of y do not matter.

    σ is the root mean square distance from the median of y, without the targets that are over 4.5 median distances off,
    and at least that median distance. For normal data it is about the standard deviation, but wrong targets hardly move
    it. The arguments of the loss are in multiples of σ. A bounded loss starts from a fit at C ≤ 1, which is too smooth
    to have learnt the wrong targets by heart.
    """

    name = "scaled_residual"
    formula = "strength·R(w/σ) + C·Σ sᵢ·L(uᵢ),  uᵢ = (yᵢ − f(xᵢ))/σ"

    def risks(self, y: Array, weight: Array, loss: Loss) -> list[Risk]:
        centre, spread = _centre_and_spread(Sample(None, y, weight, np.arange(len(y)), Columns(0)))
        sigma = spread or abs(centre) or 1.0
        phase_in = [1 / self.C] if self.C > 1 else []
        return [Risk([Term(loss, self.C * weight, target=y / sigma, phase_in=phase_in)], unit=sigma)]

    def stand_ins(self, sample: Sample) -> tuple[Array, Array]:
        centre, spread = _centre_and_spread(sample)
        # The outer two have the median distance.
        return centre + spread * np.array([-1, 0, 1]), super().stand_ins(sample)[1] * [0.3, 0.4, 0.3]


class Proximal(Margin):
    """The margin formulation, with a kernel's columns as the features even under l2."""

    name = "proximal"
    kernel_columns = True


def _centre_and_spread(sample: Sample) -> tuple[float, float]:
    """The median target, and σ. The median distance alone grows by half under ties, or errors on one side."""
    (centre,) = sample.bare.medians(lambda block: (block.y[:, None], block.weight))
    usual = usual_size(sample, distances := sample.bare.keep(lambda block: abs(block.y - centre)))
    squares, weight = sample.bare.total(_near_squares, distances, usual or 1)
    return float(centre), usual * max(float(np.sqrt(squares / weight)), 1)


def _near_squares(block: Sample, distances: Array, unit: float) -> tuple[float, float]:
    near = distances <= _NEAR * unit
    return float(block.weight[near] @ (distances[near] / unit) ** 2), block.weight[near].sum()
