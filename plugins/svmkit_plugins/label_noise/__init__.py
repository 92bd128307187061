"""Models of label noise."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np

from svmkit import Array, Fraction, Kernel, LabelEvidence, LabelNoise, NonNegative, Rule, Sample
from svmkit_plugins.kernels.classical import Rbf
from svmkit_plugins.label_noise.checked import refined
from svmkit_plugins.label_noise.likelihood import are_tight, transition_posterior

# Over the columns' total variance. A wide kernel loses little by being projected onto a few rows.
_PROBE_GAMMA = 0.4
_STRETCH, _NEARLY_CLEAN = 0.5, 0.97
# Of T, as a share of the largest. Undoing a stronger mixture would only magnify the scores' errors.
_LEAST_SINGULAR_VALUE = 0.05


@dataclass(frozen=True)
class Transition(LabelNoise):
    """P(label = j | s) = Σₖ T[k, j]·softmax(A·s + b)ₖ, for a row's held-out scores s

    The transition matrix T holds how often each class is labelled as each other, and is fitted by likelihood. A share
    `misfit` of the rows may defy their scores without counting as mislabelled. Checked rows also teach it how the
    wrong labels depend on the columns.

    Classes that overlap can look like noise that leans one way, so the prior odds against that are exp(caution).
    `flips` is the share of labels that you expect to be flipped at random, if any are; 0 expects no particular share.

    Source: Our own method. The transition matrix is as in Natarajan, Dhillon, Ravikumar and Tewari, 2013.
    """

    name = "transition"

    misfit: Annotated[float, Rule("from 0 to below 1", lambda x: 0 <= x < 1)] = 0.02
    caution: NonNegative = 1.5
    flips: Fraction = 0.0

    def probes(self, evened: Sample) -> list[Kernel]:
        variance = np.trace(np.atleast_2d(np.cov(evened.X.T, aweights=evened.weight, bias=True)))
        return [Rbf(gamma=_PROBE_GAMMA / variance)] if variance else []

    def posterior(self, evidence: LabelEvidence) -> Array:
        scores = _standardised(evidence.scores, evidence.weight)
        priors = self.misfit, self.flips, self.caution
        chances = transition_posterior(evidence, _stretched(scores, evidence), *priors)
        if scores.shape[1] > 2 and (T := evidence.transitions(chances)).diagonal().min() < _NEARLY_CLEAN:
            # The scores are T's mixture of the true classes' own. Of two classes, that only changes their scale.
            unmixed = scores @ np.linalg.pinv(T, rcond=_LEAST_SINGULAR_VALUE)
            unmixed = _stretched(_standardised(unmixed, evidence.weight), evidence)
            chances = transition_posterior(evidence, unmixed, *priors)
        return refined(evidence, scores, chances) if (evidence.checked >= 0).any() else chances


def _standardised(scores: Array, weight: Array) -> Array:
    centred = scores - np.average(scores, axis=0, weights=weight)
    return centred / (np.sqrt(np.average((centred**2).mean(axis=1), weights=weight)) or 1)


def _stretched(scores: Array, evidence: LabelEvidence) -> Array:
    """Each column, moved toward the normal quantiles of its ranks. Of many classes, only the smaller ones' move.

    Least squares crowds the rows that are clearly not of a rare class, and only those show how many labels stray.
    """
    from scipy.special import ndtri

    # Ranks would close the gap between tight clusters.
    if are_tight(scores, evidence.weight):
        return scores
    normal, weight, classes = np.empty(scores.shape), evidence.weight, scores.shape[1]
    sizes = classes * np.bincount(evidence.labels, weight, classes) / weight.sum()
    for k, column in enumerate(scores.T):
        level = np.unique(column, return_inverse=True)[1]
        share = np.bincount(level, weight) / weight.sum()
        ranks = np.clip(np.cumsum(share) - share / 2, edge := 0.5 / max(weight.sum(), 1), 1 - edge)
        normal[:, k] = ndtri(ranks)[level] * np.sqrt(np.average(column**2, weights=weight))
    return scores + _STRETCH * (1 if classes == 2 else np.maximum(1 - sizes, 0)) * (normal - scores)


PARTS = (Transition,)
