"""The weight that each row is fitted under."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from svmkit.base.arrays import Array
from svmkit.base.errors import InputError
from svmkit.base.sample import UNLABELLED, Sample
from svmkit.base.tasks import Task
from svmkit.fitting.designs import explicit_design
from svmkit.fitting.recipe import Recipe, Space
from svmkit.parts.kernel import Basis, Kernel
from svmkit.parts.weighting import Weighting

# A row whose factor is below this is screened out.
_NEGLIGIBLE = 1 / 16
# The bytes of features that are stored for a weighting, which reads them only a few times.
_STORED_FEATURES = 2**28


class PlaneRows(NamedTuple):
    """The `rows` of the caller's X that a plane was fitted to. A row recurs for each term that has it.

    `duals` are the multipliers, signed so that they weigh the rows in w.
    """

    rows: Array
    duals: Array
    discounts: Array

    @property
    def support(self) -> Array:
        return self.rows[self.duals != 0]


def fitted_kernel(recipe: Recipe, sample: Sample) -> Kernel:
    """The kernel with its scale resolved, under no weight but the caller's own, on the rows that pass the screen."""
    kernel = recipe.kernel.fit(sample)
    if kernel is recipe.kernel or not recipe.variant.screen:
        return kernel
    factors = trust_in(recipe, kernel, None, sample, Weighting.of(recipe.variant.screen), UNLABELLED)
    least = _NEGLIGIBLE * max(sample.bare.total(lambda _, factors: [factors.max(initial=0)], factors))
    return recipe.kernel.fit(sample.derive(lambda block, own: block.take(np.flatnonzero(own >= least)), factors))


def weighted(
    recipe: Recipe, kernel: Kernel, basis: Basis | None, sample: Sample, class_weights: Array | None
) -> Sample:
    """The sample under the product of all its weights, less the rows where that is 0."""
    if not recipe.weighting:
        plain = class_weights is None or (class_weights == 1).all()
        return sample if plain else sample.bare.derive(_reweighted, class_weights, 1.0)
    factors = trust_in(recipe, kernel, basis, sample, recipe.weighting, UNLABELLED)
    kept = sample.derive(_reweighted, class_weights, factors)
    groups = 0 if class_weights is None else len(class_weights)
    if (kept.bare.total(group_sizes, groups) == 0)[sample.bare.total(group_sizes, groups) > 0].any():
        raise InputError(
            f"The weighting {recipe.weighting} leaves a class, or all rows, without weight. "
            "Raise its floor, or lower prune."
        )
    return kept


def final(block: Sample, start: int, stop: int, *planes: PlaneRows) -> tuple[Array, Array]:
    """Of the caller's rows from start to stop: each one's weight after any discount, and those in the support."""
    discounts, supports = np.ones(stop - start), np.zeros(stop - start, bool)
    for plane in planes:
        np.minimum.at(discounts, plane.rows - start, plane.discounts)
        supports[plane.support - start] = True
    if block.shares is not None:
        # An unlabelled row always gives up the side that it is not on, which says nothing against it.
        discounts[block.origin[block.y == UNLABELLED] - start] = 1
    return np.bincount(block.origin - start, block.weight, stop - start) * discounts, start + np.flatnonzero(supports)


def _reweighted(block: Sample, class_weights: Array | None, factors: Array | float) -> Sample:
    # An unlabelled row's −1 picks the last.
    weight = block.weight * (1 if class_weights is None else np.append(class_weights, 1)[block.y]) * factors
    return replace(block, weight=weight).take(np.flatnonzero(weight))


def group_sizes(block: Sample, classes: int) -> Array:
    """The rows without a label, and those of each class."""
    return np.bincount(block.y - UNLABELLED, minlength=classes + 1) if classes else np.array([len(block)])


def trust_in(
    recipe: Recipe, kernel: Kernel, basis: Basis | None, sample: Sample, weighting: Weighting, unlabelled: int = 0
) -> Array:
    """A weighting's factor for each row. It does not see the rows whose class is `unlabelled`, which get 1."""
    # To a weighting, any ordered target is a number.
    task = Task.REGRESSION if recipe.formulation.task.ordered else recipe.formulation.task
    if sample.partitioned:
        membership = weighting.membership(sample, None, task)  # type: ignore[arg-type]
        return sample.bare.keep(lambda _, own: np.maximum(own, weighting.floor), membership)
    factors = np.ones(len(sample))
    rows = np.flatnonzero((sample.y != unlabelled) | (not task.classes))
    sample = sample.take(rows)
    gram: Any
    if weighting.on_partitions:
        # It can do without a kernel matrix, whose features would take a pass to make.
        gram = None
        # A precomputed kernel also has columns for the rows that do not count.
        sample = replace(sample, X=sample.X[:, sample.origin]) if kernel.pairwise else sample
    elif recipe.space in (Space.INPUTS, Space.FEATURES):
        gram = explicit_design(sample, basis, recipe.intercept, _STORED_FEATURES).kernel.gram
    else:
        gram = kernel.gram(sample.X, kernel.centres(sample))
    factors[rows] = weighting.factors(sample, gram, task)
    return factors
