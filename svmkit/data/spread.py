"""The mean and deviation of some rows, in a form from which those of many sets of rows follow."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from svmkit.base.arrays import Array
from svmkit.data.encoders import moments


class Spread(NamedTuple):
    """The `deviation` is exactly 0 for a constant."""

    weight: float = 0.0
    mean: float = 0.0
    deviation: float = 0.0

    @classmethod
    def of(cls, values: Array, weights: Array) -> "Spread":
        if not (counted := weights > 0).any():
            return cls()
        values, weights = values[counted], weights[counted]
        mean, deviation = moments(values, weights)
        return cls(float(weights.sum()), mean, deviation if values.min() < values.max() else 0.0)

    @classmethod
    def merge(cls, spreads: Iterable["Spread"]) -> "Spread":
        """Each set counts as two values, at its mean ± its deviation, which have just its moments."""
        weights, means, deviations = np.array(list(spreads)).T
        return cls.of(np.r_[means - deviations, means + deviations], np.r_[weights, weights] / 2)

    @property
    def scaling(self) -> tuple[float, float]:
        """What `moments` gives for the same rows."""
        return self.mean, self.deviation or 1.0
