"""Fitting the planes of one two-class, regression or one-class problem."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial, singledispatch
from typing import Any, NamedTuple

import numpy as np

from svmkit.base.arrays import Array
from svmkit.base.backend import backend
from svmkit.base.sample import Sample
from svmkit.fitting.designs import design_of, occurring_columns, on_columns
from svmkit.fitting.extensions import Posed, risks_of
from svmkit.fitting.planes import FittedPlane
from svmkit.fitting.posing import INTERCEPT, Assembler
from svmkit.fitting.recipe import Recipe, Space
from svmkit.fitting.warm_start import WarmStart
from svmkit.fitting.weights import PlaneRows, trust_in
from svmkit.linalg.design import Design, KernelDesign
from svmkit.linalg.interruptible import until
from svmkit.optim.monitor import Budget, Result
from svmkit.optim.problem import Problem
from svmkit.optim.ratio import solve_ratio
from svmkit.optim.solver import Solver
from svmkit.parts.formulation import Formulation, Plane, Ratio
from svmkit.parts.kernel import Basis, Kernel
from svmkit.parts.regularizer import SquaredNorm

# Scores or weights that differ by this share of their terms are equal but for rounding.
ALIKE = 1e-12
# The score that settles a tie: enough for a whole vote among several classes, and too little to show in an objective.
TIE_BREAK = 1e-7
# A multiplier within this share of its bound is at it.
_AT_BOUND = 1e-9
# As shares of the largest score: what rounding can add to a residual, and the most that a solver's error can.
_ROUNDING, _INEXACT = 1e-10, 1e-3


def fit_planes(
    recipe: Recipe,
    kernel: Kernel,
    basis: Basis | None,
    solver: Solver,
    sample: Sample,
    budget: Budget,
    warm_start: WarmStart,
) -> list[FittedPlane]:
    """The formulation's planes, on one shared design. `basis` is that of an explicit kernel."""
    with until(budget.deadline):
        fits, levels = zip(*_fits(recipe, kernel, basis, solver, sample, budget, warm_start), strict=True)
    if not recipe.formulation.task.classes or None in levels:
        return list(fits)
    planes = for_the_heavier_class(recipe.formulation, [fit.plane for fit in fits], np.array(levels), sample)
    return [replace(fit, plane=plane) for fit, plane in zip(fits, planes, strict=True)]


def for_the_heavier_class(formulation: Formulation, planes: list[Plane], levels: Array, sample: Sample) -> list[Plane]:
    """Planes that score all rows alike, at these levels, shifted if need be so that the heavier class wins."""
    lead, weight, unlabelled = sample.bare.total(
        lambda block: (block.weight @ block.y, block.weight.sum(), int((block.y == 0).sum()))
    )

    def margin(levels: Array, norms: Array) -> float:
        return float(np.sign(lead) * formulation.decide(levels[None], norms)[0])

    norms = np.array([plane.norm for plane in planes])
    if unlabelled or abs(lead) <= ALIKE * weight or margin(levels, norms) >= TIE_BREAK / 2:
        return planes
    # Only the formulation knows which plane to move, and which way, so try each.
    step = TIE_BREAK + max(-margin(levels, 0 * norms), 0)
    moves = step * np.vstack([np.eye(len(planes)), -np.eye(len(planes))])
    best = max(levels + moves, key=lambda moved: margin(moved, 0 * norms))
    return [replace(p, coef=0 * p.coef, intercept=float(b), norm=0.0) for p, b in zip(planes, best, strict=True)]


def _level(design: Design, sample: Sample, coef: Array) -> float | None:
    """The score of a sample's rows, if they all have the same. Partitions are not worth a pass to tell."""
    if not coef.any():
        return 0.0
    if sample.partitioned:
        return None
    rows = len(sample)
    if isinstance(design, KernelDesign):
        scores, size = design.scores(coef)[:rows], 0.0
    else:
        # Nearly always a few rows differ already, which saves a pass.
        few = design.block(np.arange(min(rows, 8)))
        size = (abs(few) @ np.abs(coef)).max()
        scores = few @ coef if np.ptp(few @ coef) > ALIKE * size else design.scores(coef)[:rows]
    return float(scores[0]) if np.ptp(scores) <= ALIKE * max(size, abs(scores[0])) else None


def _fits(
    recipe: Recipe,
    kernel: Kernel,
    basis: Basis | None,
    solver: Solver,
    sample: Sample,
    budget: Budget,
    warm_start: WarmStart,
) -> Iterator[tuple[FittedPlane, float | None]]:
    """Each plane, and its score if that is the same for all rows."""
    trust = partial(trust_in, recipe, kernel, basis, sample)
    assembler: Any
    columns = None
    if sample.partitioned:
        assembler = backend().PartitionedAssembler(sample, basis, recipe, trust, budget.cache_bytes)
        risks = assembler.risks
    else:
        risks = risks_of(recipe, kernel, sample)
        key: tuple[Any, ...] = kernel, basis, recipe.space, recipe.intercept, budget.cache_bytes
        columns = occurring_columns(recipe, sample)
        own, key = (sample, key) if columns is None else (on_columns(sample, columns), (*key, len(columns)))
        design, basis = warm_start.reuse(key, partial(design_of, recipe, kernel, own, basis, budget.cache_bytes))
        assembler = Assembler(design, sample, recipe.regularizer, recipe.constraints, recipe.intercept, trust)
    design, centres = assembler.design, sample.origin if basis is None else basis.origin
    origin = sample.bare.keep(lambda block: block.origin)
    for index, risk in enumerate(risks):
        setting = _Setting(recipe, assembler, solver, budget, warm_start, index, origin, basis is None)
        result, scalars, error, unit, kept = _solved(risk, setting)
        solved = result.point.coef
        coef, implied = design.plane(solved)
        if isinstance(design, KernelDesign):
            squared_norm = design.squared_norm(solved) - implied**2
        elif recipe.space is Space.COLUMNS:
            squared_norm = float(coef @ (design.scores(solved)[np.searchsorted(sample.origin, centres)] - implied))
        else:
            squared_norm = float(coef @ coef)
        if basis is not None and basis.mixing is not None:
            coef = basis.mixing @ coef
        intercept, norm = implied + scalars.pop(INTERCEPT, 0.0), float(np.sqrt(abs(squared_norm)))
        plane = Plane(unit * coef, unit * intercept, unit * norm, scalars, error)
        finished, level = recipe.formulation.finish(plane), _level(design, sample, solved)
        if level is not None:
            # `finish` may have rescaled the plane.
            level = finished.intercept + (level - implied) * (finished.norm / norm if norm else 0)
        yield FittedPlane(result, finished, centres, kept, finished.norm / norm if norm else 1.0, columns), level


class _Setting(NamedTuple):
    """What a plane is fitted in. `on_inputs` says that the features are the caller's own columns."""

    recipe: Recipe
    assembler: Any
    solver: Any
    budget: Budget
    warm_start: WarmStart
    plane: int
    origin: Any
    on_inputs: bool


class _Solved(NamedTuple):
    result: Result
    scalars: dict[str, float]
    slack: float
    unit: float
    on_rows: PlaneRows


@singledispatch
def _solved(risk: Any, at: _Setting) -> _Solved:
    """What a formulation posed, solved by the method for its type."""
    posed = Posed(at.assembler, risk, at.recipe.formulation.norm_bound)
    result = posed.solve(at.solver, at.budget, at.warm_start.start(at.plane, problem := posed.problem))
    at.warm_start.record(at.plane, problem, point := result.point)
    kept, inexact = problem.bare.update(on_rows, at.origin, point.multipliers, point.residuals, problem.convex)
    kept = kept if posed.pairs is None else posed.paired_rows(at.origin, point)
    return _Solved(result, posed.by_name(point.scalars), slack(inexact, point.scalars), risk.unit, kept)


@_solved.register
def _(ratio: Ratio, at: _Setting) -> _Solved:
    ridge = at.recipe.regularizer.strength * isinstance(at.recipe.regularizer, SquaredNorm)
    result = solve_ratio(ratio, at.assembler.design, ridge, at.on_inputs, at.solver, at.budget.tol)
    return _Solved(result, {}, 0.0, 1.0, PlaneRows(at.origin, *np.ones((2, len(at.origin)))))


def on_rows(
    block: Problem, origin: Array | None, a: Array, u: Array, convex: bool
) -> tuple[PlaneRows, list[tuple[float, float]]]:
    """Also, in a convex problem, the largest score, and the largest residual whose multiplier puts it at or below 0."""
    origin = np.empty(0, int) if origin is None else origin
    real = block.rows < len(origin)
    discounts = block.each(lambda loss, u: loss.discount(u), u)
    kept = PlaneRows(origin[block.rows[real]], (block.sign * a)[real], discounts[real])
    if not convex:
        return kept, []
    error = block.design.product.error() if isinstance(block.design, KernelDesign) else None
    worst = (u if error is None else u + error[block.rows])[a < (1 - _AT_BOUND) * block.box[1]].max(initial=0)
    return kept, [(np.abs(block.target - u).max(initial=0), worst)]


def slack(inexact: list[tuple[float, float]], scalars: Array) -> float:
    """How far above 0 inexactness has left the residuals of rows whose multipliers put them at or below it."""
    if not inexact:
        return 0.0
    score, worst = map(max, zip(*inexact, strict=True))
    size = score + np.abs(scalars).sum()
    # More than this is no inexactness, but a loss whose multipliers grow with the residual.
    return float(_ROUNDING * size + worst * (worst <= _INEXACT * size))
