"""Models of label noise: from the labels that rows were given to the classes that they are likely to have."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from svmkit.base.arrays import Array
from svmkit.base.errors import InputError
from svmkit.base.sample import UNLABELLED
from svmkit.linalg.gram import Gram
from svmkit.parts.base import Part


@dataclass(frozen=True, eq=False)
class LabelEvidence:
    """What is known of each labelled row. A class is an index from 0.

    `scores` has a column for each class, from a least-squares fit that did not see the row: the estimated chance of
    that label, less its share of all labels. `checked` is the right class, or −1 where nobody has checked it.
    `weight` is in rows' worth of evidence. `gram` is the rows' matrix under the model's kernel.
    """

    labels: Array
    scores: Array
    weight: Array
    checked: Array
    gram: Gram


class LabelNoise(Part, ABC):
    """A model of how labels go wrong. Each row is fitted as its likeliest class, and counts less if that is in doubt.

    `probes` may name kernels that the held-out scores should try, besides the linear one and the model's own.
    """

    kind = "label_noise"
    probes: ClassVar[Sequence[str]] = ()

    @abstractmethod
    def posterior(self, evidence: LabelEvidence) -> Array:
        """For each row, the chance of each true class."""

    def chances(self, evidence: LabelEvidence) -> Array:
        """The posterior, in which a checked row is certain."""
        chances, rows = np.array(self.posterior(evidence), dtype=float), np.flatnonzero(evidence.checked != UNLABELLED)
        if chances.shape != evidence.scores.shape or not ((chances >= 0).all() and np.allclose(chances.sum(axis=1), 1)):
            raise InputError(f"The label_noise {self.name} must give each row a chance for each class, of sum 1.")
        chances[rows] = np.eye(chances.shape[1])[evidence.checked[rows]]
        return chances
