"""Fitting a recipe to a sample: designs, problems, solutions, and the machine that they make."""

import warnings
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from time import monotonic

import numpy as np
from scipy import sparse

from svmkit import multiclass
from svmkit.arrays import Array
from svmkit.assembly import INTERCEPT, Assembler
from svmkit.design import Design, FeatureDesign, KernelDesign, is_semidefinite
from svmkit.diagnosis import kernel_trouble
from svmkit.errors import IncompatibleParts, InputError
from svmkit.machine import Machine
from svmkit.memory import memory_shortage
from svmkit.monitor import Budget, Result, solve
from svmkit.parts.formulation import Plane
from svmkit.parts.kernel import Basis, ExplicitKernel, Kernel
from svmkit.parts.solver import choose
from svmkit.recipe import Recipe, Space
from svmkit.report import Report
from svmkit.sample import Sample


@dataclass(frozen=True, eq=False)
class Trained:
    """A fit's outcome. `support` indexes the caller's X, and `weights` has an entry for each of its rows."""

    machine: Machine
    report: Report
    support: Array
    weights: Array


def train(recipe: Recipe, sample: Sample, class_weights: Array | None, rows: int, budget: Budget) -> Trained:
    """Fit every plane. `class_weights` is None in regression, and `rows` counts the caller's rows."""
    started = monotonic()
    largest = len(sample) if class_weights is None else int(np.sort(np.bincount(sample.y))[-2:].sum())
    solver = choose(recipe.solver, recipe.outline(largest, sample.X.shape[1]))
    # The kernel's scale is resolved once, before any weight but the caller's own is applied.
    kernel = recipe.kernel.fit(sample)
    if recipe.space not in (Space.INPUTS, Space.FEATURES) and (trouble := kernel_trouble(kernel, sample)):
        warnings.warn(trouble, stacklevel=4)
    shared = kernel.basis(sample, np.random.default_rng(budget.seed)) if isinstance(kernel, ExplicitKernel) else None
    weighted = _weighted(recipe, kernel, sample, class_weights)
    subsets = [weighted] if class_weights is None else multiclass.pairs(weighted, len(class_weights))

    results: list[Result] = []
    planes: list[tuple[Plane, Array]] = []
    supports, discounts = np.zeros(rows, bool), np.ones(rows)
    for subset in subsets:
        design, basis = _design(recipe, kernel, subset, shared)
        assembler = Assembler(design, subset, recipe.regularizer, recipe.constraints, recipe.intercept)
        for risk in recipe.formulation.risks(subset.y, subset.weight, recipe.loss):
            problem, origins = assembler.problem(risk)
            results.append(solve(problem, solver, budget))
            point = results[-1].point
            coef, intercept = problem.design.plane(point.coef)
            scalars = {name: float(origins[name] + value) for name, value in zip(origins, point.scalars, strict=True)}
            intercept += scalars.pop(INTERCEPT, 0.0)
            if basis is not None and basis.mixing is not None:
                coef = basis.mixing @ coef
            norm = np.sqrt(max(problem.design.squared_norm(point.coef), 0))
            plane = recipe.formulation.finish(Plane(coef, intercept, norm, scalars))
            planes.append((plane, subset.origin if basis is None else basis.origin))

            real = problem.rows < len(subset)
            origin = subset.origin[problem.rows[real]]
            supports[origin[point.multipliers[real] != 0]] = True
            np.minimum.at(discounts, origin, problem.each(lambda loss, u: loss.discount(u), point.residuals)[real])

    problems = 1 if class_weights is None else len(class_weights) * (len(class_weights) - 1) // 2
    machine, centres = _machine(recipe, shared.kernel if shared else kernel, sample, planes, problems)
    weights = np.bincount(weighted.origin, weighted.weight, rows) * discounts
    report = Report.of(results, str(solver), monotonic() - started)
    return Trained(machine, report, np.flatnonzero(supports) if centres is None else centres, weights)


def _weighted(recipe: Recipe, kernel: Kernel, sample: Sample, class_weights: Array | None) -> Sample:
    """The sample under the product of all its weights, less the rows where that is 0."""
    weight = sample.weight if class_weights is None else sample.weight * class_weights[sample.y]
    if recipe.weighting:
        weight = weight * recipe.weighting.factors(sample, kernel, recipe.formulation.task)
        left = np.bincount(sample.y, weight) if class_weights is not None else weight.sum(keepdims=True)
        if not left.all():
            raise InputError(
                f"The weighting {recipe.weighting} leaves a class, or all rows, without weight. "
                "Raise its floor, or lower prune."
            )
    return replace(sample, weight=weight).take(np.flatnonzero(weight))


def _design(recipe: Recipe, kernel: Kernel, sample: Sample, basis: Basis | None) -> tuple[Design, Basis | None]:
    """The design of one problem, and the basis of its features unless they are the inputs or implicit."""
    space = recipe.space
    if space is Space.RKHS:
        gram = kernel.gram(sample.X, kernel.centres(sample))
        return KernelDesign.of(gram, kernel.definite, recipe.intercept), None
    if space in (Space.COLUMNS, Space.SPAN):
        if shortage := memory_shortage(len(sample), len(sample), copies=4):
            raise IncompatibleParts(
                f"These parts need the whole kernel matrix: {shortage}. "
                f"Use the kernel nystroem(kernel={recipe.kernel}), or plain l2 with the solver smo."
            )
        if space is Space.SPAN and not (
            kernel.definite or is_semidefinite(kernel.gram(sample.X, kernel.centres(sample)).whole())
        ):
            raise IncompatibleParts(
                "The kernel matrix is not positive semidefinite, so there is no RKHS norm to constrain. "
                f"Use the kernel nystroem(kernel={recipe.kernel}), which drops its negative part."
            )
        basis = (Basis.columns if space is Space.COLUMNS else Basis.orthonormal)(kernel, sample)
    features = sample.X if basis is None else basis.features(sample.X)
    return FeatureDesign.of(features, sample.weight, recipe.intercept), basis


def _machine(
    recipe: Recipe, kernel: Kernel, sample: Sample, planes: Sequence[tuple[Plane, Array]], problems: int
) -> tuple[Machine, Array | None]:
    """The planes over the centres that any of them uses, and those centres' indices in the caller's X."""

    def by_problem(values: Iterable[float]) -> Array:
        return np.reshape(list(values), (problems, -1))

    intercept, norms = by_problem(p.intercept for p, _ in planes), by_problem(p.norm for p, _ in planes)
    if recipe.space is Space.INPUTS:
        coef = np.array([plane.coef for plane, _ in planes])
        return Machine(recipe.formulation, kernel, None, coef, intercept, norms), None
    origins = [origin[plane.coef != 0] for plane, origin in planes]
    used, columns = np.unique(np.concatenate(origins), return_inverse=True)
    values = np.concatenate([plane.coef[plane.coef != 0] for plane, _ in planes])
    rows = np.repeat(np.arange(len(planes)), list(map(len, origins)))
    coef = sparse.csr_array((values, (rows, columns)), shape=(len(planes), len(used)))
    centres = kernel.centres(sample)[np.searchsorted(sample.origin, used)]
    return Machine(recipe.formulation, kernel, centres, coef, intercept, norms), used
