"""Correcting the labels of a sample, by a model of label noise."""

from dataclasses import dataclass, replace

import numpy as np

from svmkit.base.arrays import Array
from svmkit.base.sample import UNLABELLED, Sample
from svmkit.fitting import weights
from svmkit.fitting.recipe import Recipe, Space
from svmkit.fitting.ridge_scores import RidgeScores
from svmkit.parts.kernel import Kernel
from svmkit.parts.label_noise import LabelEvidence, LabelNoise
from svmkit.parts.weighting import Weighting

# The scores should cost about as much as the model's own fit, so a linear model gets few kernel features.
_PROBE_RANK, _PROBE_RANK_A_CLASS = 100, 25
_LEAST_RANK, _RANK_PER_ROOT, _MOST_RANK = 150, 5, 1000
# A row whose likeliest class leads the next by less than the first is left out. From the second, it counts in full.
_TOSS_UP, _SURE = 0.05, 0.9
# The screen's factor for a row that is far out, and the least that any gets.
_FAR_OUT, _LEAST_TRUST = 0.2, 1e-100
# A checked row's extra weight, while few are checked.
_CHECKED_BONUS = 4
_GOLDEN = (5**0.5 - 1) / 2


@dataclass(frozen=True, eq=False)
class Relabelling:
    """For each labelled row of a sample: its likeliest class, a factor on its weight, and a class drawn by its chance.

    With two classes, a hinge loss under each label, weighted by its chance, is within the margin that under the
    likelier label, weighted by its lead. So one copy of a row is enough. `origin` indexes the caller's X, and
    `noise[k, j]` is the share of true class k that is labelled j.
    """

    origin: Array
    likeliest: Array
    factors: Array
    draws: Array
    noise: Array

    @classmethod
    def of(
        cls, part: LabelNoise, recipe: Recipe, sample: Sample, checked: Array, seed: int, groups: Array | None
    ) -> "Relabelling":
        """`checked` and `groups` have an entry for each of the caller's rows."""
        assert sample.shares is not None
        classes, sample = len(sample.shares), sample.take(np.flatnonzero(sample.y != UNLABELLED))
        kernel, screen = weights.fitted_kernel(recipe, sample), recipe.variant.screen
        trust = weights.trust_in(recipe, kernel, None, sample, Weighting.of(screen), UNLABELLED) if screen else 1.0
        # Least squares would follow far-out rows, but every row needs a score.
        trusted = replace(sample, weight=sample.weight * np.maximum(trust, _LEAST_TRUST))
        ridge = RidgeScores(trusted, classes, seed, groups, kernel.pairwise)
        scores = ridge.blend(_candidates(ridge, part, None if recipe.space is Space.INPUTS else kernel, classes))
        evidence = evidence_from(trusted, ridge, scores, checked[sample.origin], kernel)
        chances = part.chances(evidence)
        likeliest, (second, first) = chances.argmax(axis=1), np.sort(chances, axis=1)[:, -2:].T
        lead, far = first - second, (trust < _FAR_OUT) & (evidence.checked == UNLABELLED)
        if recipe.space is Space.INPUTS and far.any():
            # A far-out row pulls hard on a plane. It needs its scores' backing, and is in doubt if its like lack that.
            backed = (sample.y == scores.argmax(axis=1))[far]
            lead[far] = np.minimum(lead[far], backed * (2 * np.average(backed, weights=sample.weight[far]) - 1))
        factors = np.clip((lead - _TOSS_UP) / (_SURE - _TOSS_UP), 0, 1)
        if (sure := evidence.checked != UNLABELLED).any():
            # The other labels were inferred from these few, and repeat each other's mistakes.
            factors = np.where(sure, 1 + _CHECKED_BONUS * np.average(~sure, weights=sample.weight), factors**2)
        # Evenly spread along the scores, and so a fairer sample than random draws.
        lots = np.unique(scores[:, 0], return_inverse=True)[1] * _GOLDEN + 0.5
        draws = (chances.cumsum(axis=1)[:, :-1] <= (lots % 1)[:, None]).sum(axis=1)
        noise = replace(evidence, weight=sample.weight).transitions(chances)
        return cls(sample.origin, likeliest, factors, draws, noise)

    def corrected(self, sample: Sample) -> Sample:
        """The sample or a part of it, to be fitted."""
        return self._applied(sample, self.likeliest, self.factors)

    def plausible(self, sample: Sample) -> Sample:
        """The sample under labels that are drawn by their chances. The likeliest would make a model look too sure."""
        return self._applied(sample, self.draws, np.ones(len(self.draws)))

    def _applied(self, sample: Sample, labels: Array, factors: Array) -> Sample:
        rows, classes = np.flatnonzero(sample.y != UNLABELLED), len(self.noise)
        places, y, weight = self.origin.searchsorted(sample.origin[rows]), sample.y.copy(), sample.weight.copy()
        y[rows], weight[rows] = labels[places], weight[rows] * factors[places]
        # A model needs every class, so one that would lose all its rows keeps them.
        while (back := np.isin(sample.y[rows], np.flatnonzero(np.bincount(y[rows], weight[rows], classes) == 0))).any():
            y[rows[back]], weight[rows[back]] = sample.y[rows[back]], sample.weight[rows[back]]
        totals = np.bincount(y[rows], weight[rows], classes)
        return replace(sample, y=y, weight=weight, shares=totals / totals.sum()).take(np.flatnonzero(weight))


def evidence_from(sample: Sample, ridge: RidgeScores, scores: Array, checked: Array, kernel: Kernel) -> LabelEvidence:
    """Copies of a row say no more about the noise than the row does, so the weights sum to the distinct rows."""
    weight = sample.weight * len(ridge.rows) / sample.weight.sum()
    return LabelEvidence(sample.y, scores, weight, checked, kernel.gram(sample.X, kernel.centres(sample)))


def _candidates(ridge: RidgeScores, part: LabelNoise, own: Kernel | None, classes: int) -> list[Array]:
    """The scores from each kind of features."""
    rank = int(np.clip(_RANK_PER_ROOT * len(ridge.rows) ** 0.5, _LEAST_RANK, _MOST_RANK))
    found = [] if own is None else [ridge.kernel(own, ridge.rows, rank)]
    if own is not None and own.pairwise:
        return found
    probes = part.probes(some) if (some := ridge.probed) else ()
    rank = int(np.clip(_PROBE_RANK_A_CLASS * classes, _PROBE_RANK, _MOST_RANK))
    return [*found, ridge.linear(), *(ridge.kernel(probe, ridge.evened, rank) for probe in probes)]
