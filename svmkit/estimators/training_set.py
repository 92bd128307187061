"""The rows that a model learns from, once they are checked and their classes coded."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from svmkit.base.arrays import Array
from svmkit.base.sample import Sample
from svmkit.estimators import label_noise
from svmkit.estimators.labels import class_weights
from svmkit.estimators.record import FitContext
from svmkit.fitting import weights
from svmkit.fitting.pipeline import Trained, train_each
from svmkit.fitting.recipe import Recipe
from svmkit.fitting.relabelling import Relabelling
from svmkit.fitting.warm_start import WarmStart
from svmkit.optim.monitor import Budget
from svmkit.parts.kernel import Kernel
from svmkit.parts.label_noise import LabelNoise


@dataclass(frozen=True, eq=False)
class TrainingSet:
    """`whole` has all the caller's rows, and `sample` those that count. `draft` is the model that the fit goes into.

    `factors` are the class weights. `relabelling` is what the `noise` part makes of the labels, once it has run.
    """

    draft: Any
    whole: Sample
    sample: Sample
    factors: Array | None
    context: FitContext
    noise: LabelNoise | None
    checked: Array
    relabelling: Relabelling | None = None

    def relabelled(self, recipe: Recipe, seed: int, warm_start: WarmStart | None) -> tuple[Self, WarmStart | None]:
        """With the label noise estimated, if the model does that; and the warm start of the fits to it."""
        if not self.noise:
            return self, warm_start
        known = self.draft.classes_, self.checked, seed, self.context.groups
        found, warm_start = label_noise.relabelling(self.noise, recipe, self.sample, *known, warm_start)
        return replace(self, relabelling=found), warm_start

    @property
    def plausible(self) -> Sample:
        """The sample under the labels that a fit is to be judged by."""
        return self.relabelling.plausible(self.sample) if self.relabelling else self.sample

    def part(self, rows: Sample | None = None) -> tuple[Sample, Array | None]:
        """The sample or some of its rows, as they are to be fitted, and their class weights."""
        rows = self.sample if rows is None else rows
        if not self.relabelling:
            return rows, self.factors
        # The corrected labels are also the ones that "balanced" class weights balance.
        corrected, given = self.relabelling.corrected(rows), self.draft.class_weight
        assert corrected.shares is not None
        classes = np.arange(len(corrected.shares))
        return corrected, class_weights(given, classes, corrected.shares) if isinstance(given, str) else self.factors

    def kernel(self, recipe: Recipe) -> Kernel | None:
        """If labels are corrected, the kernel that is fitted to the rows as they were given."""
        return weights.fitted_kernel(recipe, self.sample) if self.relabelling else None

    def final_weights(self, trained: Trained) -> Any:
        """Each row's weight in the fit. It is 0 where the row was fitted under another label."""
        if self.relabelling:
            fitted, given = trained.job.sample, self.sample
            trained.weights[fitted.origin[fitted.y != given.y[given.origin.searchsorted(fitted.origin)]]] = 0
        return trained.weights

    def refit(self, recipe: Recipe, budget: Budget, sample: Sample, parts: Sequence[Sample]) -> list[Trained]:
        """Fits to some parts of a sample. They share its kernel, unless that would show them the targets."""
        shared = None if recipe.kernel.reads_targets else [weights.fitted_kernel(recipe, sample)] * len(parts)
        return train_each(recipe, sample, list(map(self.part, parts)), len(self.whole), budget, fitted=shared)
