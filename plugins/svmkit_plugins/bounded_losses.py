"""Losses that level off, so that a row far from the fit has no influence. None is convex."""

from dataclasses import dataclass
from math import expm1, inf
from typing import Annotated

import numpy as np

from svmkit import Array, ConvexLoss, DifferenceLoss, NonNegative, Positive, RescaledLoss, Rule, Search
from svmkit_plugins.losses import Epsilon, EpsilonInsensitive, Hinge, Pinball, Squared, Tau

Cap = Annotated[float, Rule("above 0", lambda cap: cap > 0)]


@dataclass(frozen=True)
class RescaledHinge(RescaledLoss):
    """(1 − exp(−eta·max(0, u)))/(1 − exp(−eta))

    Bounded, so a row far on the wrong side loses its influence. It tends to the hinge as eta → 0.
    """

    name = "rescaled_hinge"

    eta: Annotated[Positive, Search([0.1, 0.2, 0.5, 1, 2, 3])] = 0.5

    def base(self) -> ConvexLoss:
        return Hinge()

    def outer(self, v: Array) -> Array:
        return np.expm1(-self.eta * v) / expm1(-self.eta)

    def outer_slope(self, v: Array) -> Array:
        return -self.eta * np.exp(-self.eta * v) / expm1(-self.eta)


@dataclass(frozen=True)
class Welsch(RescaledLoss):
    """scale²·(1 − exp(−u²/(2·scale²)))

    A square for small errors. Errors beyond about three times the scale have almost no influence.
    """

    name = "welsch"

    scale: Annotated[Positive, Search([0.25, 0.5, 1, 2, 4], "target")] = 1.0

    def base(self) -> ConvexLoss:
        return Squared()

    def outer(self, v: Array) -> Array:
        return -(self.scale**2) * np.expm1(-v / self.scale**2)

    def outer_slope(self, v: Array) -> Array:
        return np.exp(-v / self.scale**2)


class _Capped(RescaledLoss, DifferenceLoss):
    """min(base(u), cap). Beyond the cap, `hq` drops a row, and `cccp` cancels its pull with a tangent."""

    cap: float

    def outer(self, v: Array) -> Array:
        return np.minimum(v, self.cap)

    def outer_slope(self, v: Array) -> Array:
        return 1.0 * (v <= self.cap)

    def excess(self, u: Array) -> Array:
        return np.maximum(self.base().value(u) - self.cap, 0)

    def excess_slope(self, u: Array) -> Array:
        return self.base().slope(u) * (self.base().value(u) > self.cap)


@dataclass(frozen=True)
class Ramp(_Capped):
    """min(max(0, u), cap)

    The hinge, until a row is so far on the wrong side that it is given up.

    Source: Collobert, Sinz, Weston and Bottou, 2006.
    """

    name = "ramp"

    cap: Annotated[Cap, Search([1.2, 1.5, 2, 3, 5])] = 2.0

    def base(self) -> ConvexLoss:
        return Hinge()


@dataclass(frozen=True)
class EpsilonRamp(_Capped):
    """min(max(0, |u| − epsilon), cap)

    The ramp for regression: a target that is more than cap outside the tube is given up.
    """

    name = "epsilon_ramp"

    epsilon: Epsilon = 0.1
    cap: Annotated[Cap, Search([0.5, 1, 2, 4], "target")] = 2.0

    def base(self) -> ConvexLoss:
        return EpsilonInsensitive(self.epsilon)


@dataclass(frozen=True)
class TruncatedPinball(DifferenceLoss):
    """min(max(u, −tau·u), tau·s) for u < 0, and min(u, cap) for u ≥ 0

    The pinball loss, flat below −s so that rows far beyond the margin are not support vectors. The cap, which bounds
    the wrong side too, is our own addition.
    """

    name = "truncated_pinball"
    examples = ("truncated_pinball(cap=1.5)",)

    tau: Tau = 0.5
    s: NonNegative = 0.25
    cap: Cap = inf

    def value(self, u: Array) -> Array:
        return self.base().value(np.clip(u, -self.s, self.cap))

    def base(self) -> ConvexLoss:
        return Pinball(self.tau)

    def excess(self, u: Array) -> Array:
        return self.tau * np.maximum(-self.s - u, 0) + np.maximum(u - self.cap, 0)

    def excess_slope(self, u: Array) -> Array:
        return 1.0 * (u > self.cap) - self.tau * (u < -self.s)

    def discount(self, u: Array) -> Array:
        # A row far on the right side is not pulling, but no more suspect for that than under the hinge.
        return 1.0 * (u <= self.cap)


PARTS = (RescaledHinge, Welsch, Ramp, EpsilonRamp, TruncatedPinball)
