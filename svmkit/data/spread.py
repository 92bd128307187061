"""The mean and deviation of some rows, in a form that adds up over sets of rows."""

from dataclasses import dataclass
from math import frexp, hypot, ldexp, sqrt

import numpy as np

from svmkit.base.arrays import Array


@dataclass(frozen=True)
class Spread:
    """The `deviation` is the population's, and exactly 0 for a constant."""

    weight: float = 0.0
    mean: float = 0.0
    deviation: float = 0.0

    @classmethod
    def of(cls, values: Array, weights: Array) -> "Spread":
        if not weights.all():
            values, weights = values[weights > 0], weights[weights > 0]
        if not (total := float(weights.sum())):
            return cls()
        if (low := float(values.min())) == (high := float(values.max())):
            return cls(total, low)  # a computed mean would round, and leave a deviation of pure noise
        # Dividing by a power of two is exact, and keeps the squares from overflowing or vanishing.
        exponent = frexp(max(-low, high))[1]
        unit = np.ldexp(values, -exponent)
        mean = (unit * weights).sum() / total
        return cls(total, ldexp(mean, exponent), ldexp(sqrt(((unit - mean) ** 2 * weights).sum() / total), exponent))

    def __add__(self, other: "Spread") -> "Spread":
        """With the shares a and b of the weight, the variance is a·σ₁² + b·σ₂² + a·b·(μ₁ − μ₂)²."""
        if not (self.weight and other.weight):
            return self if self.weight else other
        a, b = self.weight / (total := self.weight + other.weight), other.weight / total
        half = other.mean / 2 - self.mean / 2  # halves cannot overflow
        deviation = hypot(sqrt(a) * self.deviation, sqrt(b) * other.deviation, 2 * sqrt(a * b) * half)
        return Spread(total, a * self.mean + b * other.mean if half else self.mean, deviation)

    @property
    def scaling(self) -> tuple[float, float]:
        """What to subtract, and what to divide by."""
        return self.mean, self.deviation or 1.0
