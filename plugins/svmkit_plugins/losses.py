"""Convex losses of the residual u, which is 1 − y·f(x) in classification and y − f(x) in regression."""

from dataclasses import dataclass
from math import inf
from typing import Annotated

import numpy as np

from svmkit import (
    Array,
    ConvexLoss,
    Fraction,
    NonNegative,
    Piece,
    PiecewiseLoss,
    Positive,
    Rule,
    Search,
)

Epsilon = Annotated[NonNegative, Search([0.01, 0.03, 0.1, 0.2, 0.4, 0.8], "target")]
Tau = Annotated[Fraction, Search([0, 0.1, 0.2, 0.5, 0.8])]


class Hinge(PiecewiseLoss):
    """max(0, u)

    The loss of the classical SVM. Rows beyond the margin cost nothing, so few are support vectors.
    """

    name = "hinge"

    def pieces(self) -> list[Piece]:
        return [Piece(0, 1)]


class SquaredHinge(PiecewiseLoss):
    """max(0, u)²

    Scaled as in LIBLINEAR. Smooth, and it punishes large errors more than the hinge.
    """

    name = "squared_hinge"

    def pieces(self) -> list[Piece]:
        return [Piece(0, inf, q=1 / 2)]


class Squared(PiecewiseLoss):
    """u²/2

    Scaled as in the least-squares SVM. Every row is a support vector.
    """

    name = "squared"

    def pieces(self) -> list[Piece]:
        return [Piece(-inf, inf, q=1)]


class Absolute(PiecewiseLoss):
    """|u|

    In regression it fits the median.
    """

    name = "absolute"

    def pieces(self) -> list[Piece]:
        return [Piece(-1, 1)]


@dataclass(frozen=True)
class EpsilonInsensitive(PiecewiseLoss):
    """max(0, |u| − epsilon)

    The loss of support vector regression. Errors within epsilon, in the target's units, are free.
    """

    name = "epsilon_insensitive"

    epsilon: Epsilon = 0.1

    def pieces(self) -> list[Piece]:
        return [Piece(0, 1, kink=self.epsilon), Piece(-1, 0, kink=-self.epsilon)]


class SquaredEpsilonInsensitive(EpsilonInsensitive):
    """max(0, |u| − epsilon)²

    Scaled as in LIBLINEAR. Smooth, and it punishes large errors more than epsilon_insensitive.
    """

    name = "squared_epsilon_insensitive"

    def pieces(self) -> list[Piece]:
        return [Piece(0, inf, kink=self.epsilon, q=1 / 2), Piece(-inf, 0, kink=-self.epsilon, q=1 / 2)]


@dataclass(frozen=True)
class Huber(PiecewiseLoss):
    """u²/2 up to |u| = delta, then delta·(|u| − delta/2)

    The square for small errors. A large error has only a bounded influence.
    """

    name = "huber"

    delta: Annotated[Positive, Search([0.1, 0.25, 0.5, 1, 2], "target")] = 1.0

    def pieces(self) -> list[Piece]:
        return [Piece(-self.delta, self.delta, q=1)]


@dataclass(frozen=True)
class Pinball(PiecewiseLoss):
    """max(u, −tau·u)

    Rows beyond the margin count too, which steadies the boundary against noise in the features.
    tau = 0 is the hinge.
    """

    name = "pinball"

    tau: Tau = 0.5

    def pieces(self) -> list[Piece]:
        return [Piece(-self.tau, 1)]


@dataclass(frozen=True)
class Quantile(PiecewiseLoss):
    """max(q·u, (q − 1)·u)

    In regression it fits the q-th quantile of the target.
    """

    name = "quantile"

    q: Annotated[float, Rule("between 0 and 1", lambda q: 0 < q < 1)] = 0.5

    def pieces(self) -> list[Piece]:
        return [Piece(self.q - 1, self.q)]


class Logistic(ConvexLoss):
    """log(1 + exp(u − 1))

    The loss of logistic regression: convex and smooth, but not piecewise quadratic.
    """

    name = "logistic"

    def value(self, u: Array) -> Array:
        return np.logaddexp(0, u - 1)

    def slope(self, u: Array) -> Array:
        from scipy.special import expit

        return expit(u - 1)

    def conjugate(self, a: Array) -> Array:
        from scipy.special import entr

        return a - entr(a) - entr(1 - a)

    def conjugate_slope(self, a: Array) -> Array:
        return 1 + np.log(a / (1 - a))

    def multiplier(self, z: Array, step: Array | float) -> Array:
        return self.slope(self.prox(z, step))

    def prox(self, z: Array, step: Array | float) -> Array:
        # u + step·slope(u) is convex below u = 1 and concave above, so Newton's method is
        # monotone from any start between 1 and the root.
        u = np.clip(1.0, z - step, z)
        for _ in range(100):
            a = self.slope(u)
            change = (u + step * a - z) / (1 + step * a * (1 - a))
            u = u - change
            if (np.abs(change) <= 1e-9 * (1 + np.abs(u))).all():
                break
        return u


PARTS = (
    Hinge,
    SquaredHinge,
    Squared,
    Absolute,
    EpsilonInsensitive,
    SquaredEpsilonInsensitive,
    Huber,
    Pinball,
    Quantile,
    Logistic,
)
