"""Losses. Each sees only a residual: u = 1 − y·f(x) in classification, u = y − f(x) in regression."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from math import inf

import numpy as np

from svmkit.base.arrays import Array
from svmkit.parts.base import Part
from svmkit.parts.pieces import Piece, Piecewise, piecewise

_FAR = 1e12


class Loss(Part, ABC):
    """A function of the residual. Subclass one of the interfaces below, as solvers accept a loss by its interface."""

    kind = "loss"

    @abstractmethod
    def value(self, u: Array) -> Array:
        """L(u), element by element."""

    @property
    def domain(self) -> tuple[float, float]:
        """The residuals at which the loss is finite. A narrower range is a hard constraint."""
        return -inf, inf

    @property
    def quantile(self) -> float | None:
        """The quantile of the target that this loss fits in regression, if any. `tune` chooses its metric by it."""
        return None

    def discount(self, u: Array) -> Array:
        """The share of its weight that a row with this residual keeps, as `weights_` reports it."""
        return np.ones(len(u))


class ConvexLoss(Loss):
    """A convex loss, given by its value and either `slope` or `prox`.

    The rest is then found numerically. Override it where there is a closed form.
    """

    def slope(self, u: Array) -> Array:
        """A subgradient at u."""
        return self.multiplier(u, 1e-7 * np.maximum(1, np.abs(u)))

    def prox(self, z: Array, step: Array | float) -> Array:
        """The u that minimises step·L(u) + (u − z)²/2. `step` is one number, or one for each z."""
        return _invert(lambda u: u + step * self.slope(u), z)

    def multiplier(self, z: Array, step: Array | float) -> Array:
        """The slope at prox(z, step), which is also the prox of the conjugate L*/step at z/step."""
        return (z - self.prox(z, step)) / step

    @cached_property
    def slopes(self) -> tuple[float, float]:
        """The least and the greatest slope, between which the conjugate is finite."""
        with np.errstate(over="ignore"):
            least, greatest = self.slope(np.array([-_FAR, _FAR]))
        return float(least), float(greatest)

    @property
    def quantile(self) -> float | None:
        """It follows from the slopes of two straight ends. If they are alike, only a plain V fits the median."""
        least, greatest = self.slopes
        if not -inf < least < 0 < greatest < inf:
            return None
        level = round(greatest / (greatest - least), 6)
        u = 1e-6 if level == 0.5 else 1e6
        with np.errstate(over="ignore"):
            straight = np.allclose(self.slope(np.array([-u, u])), self.slopes, rtol=1e-3, atol=0)
        return level if straight and 0 < level < 1 else None

    def conjugate(self, a: Array) -> Array:
        """L*(a), the maximum over u of a·u − L(u), for a within `slopes`."""
        # Along a straight end every u is a maximiser, and the far ones would lose digits.
        least, greatest = self.slopes
        u = self.conjugate_slope(np.clip(a, least + 1e-9, greatest - 1e-9))
        return a * u - self.value(u)

    def conjugate_slope(self, a: Array) -> Array:
        """The residual at which the slope is a. A smooth loss that overrides this gets the fast solver for norms."""
        return _invert(self.slope, a)

    @classmethod
    def missing_members(cls) -> Iterator[str]:
        if cls.slope is ConvexLoss.slope and cls.prox is ConvexLoss.prox:
            yield "slope or prox"


class PiecewiseLoss(ConvexLoss):
    """A loss that is a sum of pieces. It works with every convex solver, at compiled speed."""

    @abstractmethod
    def pieces(self) -> Sequence[Piece]:
        """The pieces whose sum is the loss."""

    @cached_property
    def table(self) -> Piecewise:
        """The pieces in the form that solvers read."""
        return piecewise(*self.pieces())

    def value(self, u: Array) -> Array:
        return self.table.value(u)

    def slope(self, u: Array) -> Array:
        return self.table.slope(u)

    def prox(self, z: Array, step: Array | float) -> Array:
        return self.table.prox(z, step)

    def multiplier(self, z: Array, step: Array | float) -> Array:
        return self.table.multiplier(z, step)

    def conjugate(self, a: Array) -> Array:
        return self.table.conjugate(a)

    @cached_property
    def slopes(self) -> tuple[float, float]:
        return self.table.slopes

    @property
    def domain(self) -> tuple[float, float]:
        return self.table.domain


class RescaledLoss(Loss):
    """outer(base(u)), for a convex base and an increasing, concave outer function.

    The tangent of `outer` lies above it. So the base loss, weighted by `outer_slope`, is a convex surrogate: up to a
    constant, it equals this loss at the current point and is nowhere below it.
    """

    @abstractmethod
    def base(self) -> ConvexLoss:
        """The convex loss inside, such as `ConvexLoss.of("hinge")`."""

    @abstractmethod
    def outer(self, v: Array) -> Array:
        """The concave function of the base's value."""

    @abstractmethod
    def outer_slope(self, v: Array) -> Array:
        """The derivative of `outer`."""

    @property
    def quantile(self) -> float | None:
        return _off_centre(self.base().quantile)

    def value(self, u: Array) -> Array:
        return self.outer(self.base().value(u))

    def discount(self, u: Array) -> Array:
        return self.outer_slope(self.base().value(u)) / self.outer_slope(np.zeros(1))


class DifferenceLoss(Loss):
    """base(u) − excess(u), for two convex functions whose difference is never negative.

    A tangent of `excess` lies below it. So the base loss minus that tangent is a convex surrogate: it equals this loss
    at the current point and is nowhere below it.
    """

    @abstractmethod
    def base(self) -> ConvexLoss:
        """The convex part."""

    @abstractmethod
    def excess(self, u: Array) -> Array:
        """The convex part that is subtracted."""

    @abstractmethod
    def excess_slope(self, u: Array) -> Array:
        """A subgradient of `excess`."""

    @property
    def quantile(self) -> float | None:
        return _off_centre(self.base().quantile)

    def value(self, u: Array) -> Array:
        return self.base().value(u) - self.excess(u)

    def discount(self, u: Array) -> Array:
        pull = self.base().slope(u)
        return np.clip(1 - np.divide(self.excess_slope(u), pull, out=np.zeros(len(u)), where=pull != 0), 0, 1)


def _off_centre(level: float | None) -> float | None:
    """A bounded loss keeps its base's lean to one side. Without a lean, it aims at the bulk of the rows."""
    return None if level == 0.5 else level


def _invert(increasing: Callable[[Array], Array], level: Array) -> Array:
    """Where a function reaches a level. Bisecting asinh(u) gives full relative precision at any scale."""
    middle, width = np.zeros(np.shape(level)), np.arcsinh(_FAR)
    with np.errstate(over="ignore"):
        for _ in range(58):
            width /= 2
            middle += np.where(increasing(np.sinh(middle)) < level, width, -width)
    return np.sinh(middle)
