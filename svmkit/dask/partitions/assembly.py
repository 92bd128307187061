"""From a formulation's risk to a problem in partitions. Each block is assembled as a whole sample would be."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from svmkit.base.arrays import Array, Matrix
from svmkit.base.sample import Sample
from svmkit.dask.client.sums import add
from svmkit.dask.partitions.blocks import Mode, outcome
from svmkit.dask.partitions.problem import PartitionedProblem
from svmkit.dask.partitions.sample import PartitionedSample
from svmkit.fitting.designs import LazyFeatures, is_lazy, with_features
from svmkit.fitting.posing import Assembler
from svmkit.fitting.recipe import Recipe
from svmkit.linalg.design import FeatureDesign, centre
from svmkit.optim.problem import Problem
from svmkit.parts.formulation import Risk
from svmkit.parts.kernel import Basis
from svmkit.parts.weighting import Weighting

# A power of two, which scales weights without rounding, and so small that they vanish in a sum with others.
_VANISHING = 2.0**-200


class PartitionedAssembler:
    """An Assembler for partitions, which also builds the design. Its own `design` has only the rows of constraints.

    A formulation may look at all rows, for their total weight or the targets' spread. Each block therefore shows it
    a few rows that stand in for the whole, beside its own under vanishing weights.
    """

    def __init__(
        self, sample: Sample, basis: Basis | None, recipe: Recipe, trust: Callable[[Weighting], Any], cache_bytes: float
    ) -> None:
        assert isinstance(sample, PartitionedSample)
        head = with_features(sample.head, basis) if basis else sample.head
        self._design_of: Callable[[Matrix], FeatureDesign] = FeatureDesign
        if basis and is_lazy(len(sample), basis, cache_bytes):
            # A worker has many blocks, so none of them stores features.
            features, self._design_of = sample, LazyFeatures(basis, recipe.intercept, 0).of
            design = FeatureDesign.shifted(head.X, recipe.intercept, None)
        else:
            features = replace(sample.derive(with_features, basis), X=head.X) if basis else sample
            shift = centre(features) if recipe.intercept == "free" else None
            design = FeatureDesign.shifted(head.X, recipe.intercept, shift)
            if shift is not None or design.size > design.inputs:
                features = features.derive(_shifted, recipe.intercept, shift)
        self._features, self._recipe, self._trust = features, recipe, trust
        self._head = Assembler(design, sample.head, recipe.regularizer, recipe.constraints, recipe.intercept)
        self._stand_ins, self.design = recipe.formulation.stand_ins(features), self._head.design
        self.risks = recipe.formulation.risks(*self._stand_ins, recipe.loss)

    def problem(self, risk: Risk) -> tuple[Problem, Callable[[Array], dict[str, float]]]:
        """The problem of one of `risks`, and a function from its scalars to the risk's own."""
        head, by_name = self._head.problem(_of_rows(risk, 0), whole=risk)
        pose = partial(_block, self._recipe, self._design_of, self._stand_ins, self.risks.index(risk), risk)
        layer, census = self._features.bare.blocks.run(Mode.DERIVE, pose, ())
        blocks, walls = self._features.blocks.under(layer, census.matrices), np.ones(head.design.rows)
        census = add(outcome(Mode.DERIVE, head)[1], census)
        return PartitionedProblem.of(head, blocks, census, lambda w: replace(self._trust(w), head=walls)), by_name


def _shifted(block: Sample, intercept: str, shift: Array | None) -> Sample:
    return replace(block, X=FeatureDesign.shifted(block.X, intercept, shift).matrix)


def _block(
    recipe: Recipe,
    design_of: Callable[[Matrix], FeatureDesign],
    stand_ins: tuple[Array, Array],
    plane: int,
    whole: Risk,
    block: Sample,
) -> Problem:
    y, weight = np.append(block.y, stand_ins[0]), np.append(_VANISHING * block.weight, stand_ins[1])
    risk = recipe.formulation.risks(y, weight, recipe.loss)[plane]
    assert isinstance(risk, Risk)
    assembler = Assembler(design_of(block.X), block, recipe.regularizer, (), recipe.intercept)
    return assembler.problem(replace(_of_rows(risk, len(block)), constant=0.0), whole)[0]


def _of_rows(risk: Risk, count: int) -> Risk:
    """The risk of the first rows, under their real weights."""

    def first(values: Any) -> Any:
        return values[:count] if np.ndim(values) else values

    terms = [
        replace(
            term,
            weight=first(term.weight) / _VANISHING,
            target=first(term.target),
            sign=first(term.sign),
            scalars={name: first(values) for name, values in term.scalars.items()},
        )
        for term in risk.terms
    ]
    return replace(risk, terms=terms)
