"""Convex problems that touch a non-convex one at given residuals, and lie above it everywhere."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from svmkit import Array, ConvexLoss, DifferenceLoss, Loss, Piece, PiecewiseLoss, Problem, RescaledLoss

# Lighter rows change the objective by less than rounding does, and would only spoil the conditioning.
_LIGHTEST = 1e-12
# A residual can sit exactly on a cap, as a margin row's twin with the other label does. Rounding must not decide.
_INWARD = 1 - 1e-7
# Half a margin each way. Widths from 0.35 to 0.7 end at much the same objective.
_SHIFTS = np.linspace(-0.5, 0.5, 12)


@dataclass(frozen=True)
class Line(PiecewiseLoss):
    """rise·u"""

    name = "tangent"

    rise: float

    def pieces(self) -> list[Piece]:
        return [Piece(self.rise, self.rise)]


_LINES = (Line(1), Line(-1))


@dataclass(frozen=True)
class Smoothed(DifferenceLoss):
    """A difference loss whose subtracted part is averaged over nearby residuals.

    Under two ramps, an unlabelled row near the boundary lies on a flat stretch, and no tangent ever moves it off.
    Smoothed, the stretch is a hill, and the row leans to its nearer side.
    """

    name = "smoothed"

    loss: DifferenceLoss

    def base(self) -> ConvexLoss:
        return self.loss.base()

    def excess(self, u: Array) -> Array:
        return np.mean([self.loss.excess(u + shift) for shift in _SHIFTS], axis=0)

    def excess_slope(self, u: Array) -> Array:
        return np.mean([self.loss.excess_slope(u + shift) for shift in _SHIFTS], axis=0)


def base_of(loss: Loss) -> Loss:
    return loss.base() if isinstance(loss, RescaledLoss | DifferenceLoss) else loss


@dataclass(frozen=True, eq=False)
class Surrogate:
    """Each row's loss replaced by factor·base(u) + tilt·u + lift. A convex loss is its own surrogate."""

    factor: Array
    tilt: Array
    lift: Array

    @classmethod
    def of_bases(cls, factor: Array) -> Self:
        """The convex bases alone, which is where a descent starts."""
        return cls(factor, *np.zeros((2, len(factor))))

    @classmethod
    def at(cls, problem: Problem, u: Array, by_tangents: bool) -> Self:
        """The surrogate that touches at u. `by_tangents` decides for a loss that has both forms."""
        factor, (tilt, lift), u = np.ones(len(u)), np.zeros((2, len(u))), _INWARD * u
        for loss, rows in problem.terms:
            if isinstance(loss, DifferenceLoss) and (by_tangents or not isinstance(loss, RescaledLoss)):
                tilt[rows] = -loss.excess_slope(u[rows])
                lift[rows] = -loss.excess(u[rows]) - tilt[rows] * u[rows]
            elif isinstance(loss, RescaledLoss):
                v = loss.base().value(u[rows])
                slope = loss.outer_slope(v)
                factor[rows] = slope * (slope > _LIGHTEST * loss.outer_slope(np.zeros(1)))
                lift[rows] = loss.outer(v) - factor[rows] * v
        return cls(factor, tilt, lift)

    def convex(self, problem: Problem) -> Problem:
        """The problem to solve. Its rows are those with a weight and a factor, and then the tangents."""
        weight, scaled, terms = problem.weight, problem.weight * self.factor, []
        for loss, span in problem.terms:
            rows = span.start + np.flatnonzero(scaled[span])
            terms.append((base_of(loss), rows, scaled[rows]))
        for line in _LINES:
            size = line.rise * weight * self.tilt
            rows = np.flatnonzero(size > 0)
            terms.append((line, rows, size[rows]))
        # A surrogate lies above a loss that is never negative, though its tangents alone have no floor.
        floor = problem.floor if problem.costs.any() else problem.constant
        return replace(
            problem.with_terms(terms), constant=problem.constant + problem.inner(weight, self.lift), floor=floor
        )

    def multipliers(self, weight: Array, slopes: Array) -> Array:
        """The multipliers of the convex problem at which the bases have these slopes."""
        scaled, tangents = weight * self.factor, weight * self.tilt
        return np.concatenate([(scaled * slopes)[scaled > 0], *(tangents[k.rise * tangents > 0] for k in _LINES)])

    def slopes(self, weight: Array, multipliers: Array, otherwise: Array) -> Array:
        """The inverse of `multipliers`, with slopes from `otherwise` for the rows that were left out."""
        scaled, slopes = weight * self.factor, otherwise.copy()
        slopes[scaled > 0] = multipliers[: np.count_nonzero(scaled)] / scaled[scaled > 0]
        return slopes

    def distance(self, other: "Surrogate", problem: Problem) -> Array:
        """For each term, the squared change in the rows' factors and tilts, and the factors' own squares."""
        change = (self.factor - other.factor) ** 2 + (self.tilt - other.tilt) ** 2
        size = np.maximum(self.factor, other.factor) ** 2
        # Hard constraints come last and never change, and only one of the blocks has them.
        terms = [(loss, rows) for loss, rows in problem.terms if not np.isfinite(loss.domain).any()]
        return np.array([[problem.inner(problem.weight, x, rows) for x in (change, size)] for _, rows in terms])
