"""Constraint sets whose shape a solver can use. Called, each projects onto itself, as any of `Problem.sets` does."""

from dataclasses import dataclass

import numpy as np

from svmkit.base.arrays import Array


@dataclass(frozen=True, eq=False)
class Ball:
    """‖w‖₂ ≤ radius, over the first `inputs` coefficients."""

    radius: float
    inputs: int

    def __call__(self, w: Array) -> Array:
        inside = w[: self.inputs]
        return np.append(inside * (self.radius / max(float(np.linalg.norm(inside)), self.radius)), w[self.inputs :])

    def support(self, z: Array) -> tuple[Array, float]:
        """The part of z that the set can resist, and the greatest product of that with a point of the set."""
        z = np.append(z[: self.inputs], np.zeros(len(z) - self.inputs))
        return z, self.radius * float(np.linalg.norm(z))


@dataclass(frozen=True, eq=False)
class Bounds:
    """lower ≤ w ≤ upper, beside a regularizer that is not piecewise."""

    lower: Array
    upper: Array

    def __call__(self, w: Array) -> Array:
        return np.clip(w, self.lower, self.upper)

    def support(self, z: Array) -> tuple[Array, float]:
        """As for `Ball`."""
        ends = np.where(z > 0, self.upper, self.lower)
        finite = np.isfinite(ends)
        return z * finite, float(z[finite] @ ends[finite])
