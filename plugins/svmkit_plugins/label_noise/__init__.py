"""Models of label noise."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np

from svmkit import Array, LabelEvidence, LabelNoise, Rule
from svmkit_plugins.label_noise.checked import refined
from svmkit_plugins.label_noise.likelihood import transition_posterior


@dataclass(frozen=True)
class Transition(LabelNoise):
    """P(label = j | s) = Σₖ T[k, j]·softmax(a·s + b)ₖ, for a row's held-out scores s

    The transition matrix T holds how often each class is labelled as each other, and is fitted by likelihood. A share
    `misfit` of the rows may defy their scores without counting as mislabelled. Checked rows also teach it how the
    wrong labels depend on the columns.

    Source: Our own method. The transition matrix is as in Natarajan, Dhillon, Ravikumar and Tewari, 2013.
    """

    name = "transition"
    probes = ("rbf",)

    misfit: Annotated[float, Rule("from 0 to below 1", lambda x: 0 <= x < 1)] = 0.02

    def posterior(self, evidence: LabelEvidence) -> Array:
        centred = evidence.scores - np.average(evidence.scores, axis=0, weights=evidence.weight)
        scores = centred / (np.sqrt(np.average((centred**2).mean(axis=1), weights=evidence.weight)) or 1)
        chances = transition_posterior(evidence, scores, self.misfit)
        return refined(evidence, scores, chances) if (evidence.checked >= 0).any() else chances


PARTS = (Transition,)
