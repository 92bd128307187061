"""What a file of image features, and a model that was fitted to one, remember of the backbone."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from svmkit.base.arrays import Array

# Devices round differently, by up to a few parts in a thousand. Other weights change everything.
_TOLERANCE = 0.02


@dataclass(frozen=True)
class Backbone:
    """The full name, any file of weights, and eight sums of the features of a test card.

    Unlike a digest of the weights, those sums survive a change of the weights' file format, and of timm's version.
    """

    name: str
    weights: str | None
    fingerprint: list[float]

    @classmethod
    def of(cls, name: str, weights: str | None, test_card: Array) -> "Backbone":
        waves = np.cos(np.outer(np.arange(1, 9), np.arange(len(test_card)) ** 2))
        return cls(name, weights, (waves @ test_card).tolist())

    @classmethod
    def from_state(cls, state: Mapping[str, Any]) -> "Backbone":
        fingerprint = np.array(state["fingerprint"], float).reshape(8).tolist()
        return cls(str(state["name"]), state["weights"] and str(state["weights"]), fingerprint)

    def __str__(self) -> str:
        return f"{self.name} with the weights {self.weights}" if self.weights else self.name

    def agrees_with(self, other: "Backbone") -> bool:
        """Whether both give the same features."""
        distance = np.linalg.norm(np.subtract(self.fingerprint, other.fingerprint))
        return bool(distance <= _TOLERANCE * np.linalg.norm(self.fingerprint))
