"""Why a composition cannot run on partitions. No row is read to find out."""

from collections.abc import Iterator
from dataclasses import replace
from math import inf

from svmkit.base.errors import IncompatibleParts
from svmkit.base.memory import low_rank
from svmkit.fitting.recipe import Recipe, Space
from svmkit.optim.solver import choose
from svmkit.parts.base import Objection
from svmkit.parts.constraint import ScoreConstraint
from svmkit.parts.kernel import Kernel
from svmkit.parts.weighting import Weighting

COLLECT = "Or collect the rows with .compute(), if they fit in memory."


def check_recipe(recipe: Recipe) -> None:
    if objections := "; ".join(map(str, _objections(recipe))):
        raise IncompatibleParts(f"This model cannot be fitted on partitions: {objections}. {COLLECT}")
    choose(recipe.solver, replace(recipe.outline(), partitioned=True))


def _objections(recipe: Recipe) -> Iterator[Objection]:
    if recipe.kernel.pairwise:
        yield Objection(recipe.kernel, "has a column for every row", "give the features, and use nystroem")
    elif recipe.space not in (Space.INPUTS, Space.FEATURES):
        yield Objection(recipe.kernel, "compares every row with every other", f"use {low_rank(recipe.kernel)}")
    formulation = recipe.formulation
    # A subclass inherits `on_partitions`, but partitions pose only plain terms.
    if not formulation.on_partitions or formulation.diagonal or formulation.norm_bound or recipe.outline().paired:
        yield Objection(formulation, "needs all the rows in one process", "use another variant")
    screen = [Weighting.of(recipe.variant.screen)] if recipe.variant.screen else []
    for part in (*recipe.parts(), *screen):
        if isinstance(part, Kernel) and not (part.on_partitions or type(part).fit is Kernel.fit):
            yield Objection(part, "is fitted to all the rows in one process", "use another kernel")
        elif isinstance(part, ScoreConstraint):
            yield Objection(part, "needs all the rows in one process", "drop it")
        elif isinstance(part, Weighting) and not part.on_partitions:
            yield Objection(part, "compares rows with each other", "give sample_weight, or use a robust variant")
        elif isinstance(part, Weighting) and part.prune:
            yield Objection(part, "ranks all the rows in order to prune them", "set prune=0")
    for loss in recipe.outline().losses:
        if loss.domain != (-inf, inf):
            yield Objection(loss, "is a hard constraint on every row", "use a finite loss")
