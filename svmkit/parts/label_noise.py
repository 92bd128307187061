"""Models of label noise: from the labels that rows were given to the classes that they are likely to have."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from svmkit.base.arrays import Array
from svmkit.base.errors import InputError
from svmkit.base.sample import UNLABELLED, Sample
from svmkit.linalg.gram import Gram
from svmkit.parts.base import Part
from svmkit.parts.kernel import Kernel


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

    def transitions(self, chances: Array) -> Array:
        """At [k, j], the share of true class k that is labelled j, if each row has these chances of each class."""
        joint = np.array([np.bincount(self.labels, self.weight * column, len(chances.T)) for column in chances.T])
        joint += np.diag(joint.sum(axis=1) == 0)
        return joint / joint.sum(axis=1, keepdims=True)


class LabelNoise(Part, ABC):
    """A model of how labels go wrong. A row is fitted as its likeliest class, and counts less if in doubt."""

    kind = "label_noise"

    def probes(self, evened: Sample) -> Sequence[Kernel]:
        """Fitted kernels for the held-out scores to try, on these rows, whose columns have been given equal spreads.

        The scores also try the linear kernel, and the model's own.
        """
        return ()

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
