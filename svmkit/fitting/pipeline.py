"""Fitting a recipe to a sample: the weights, each pair of classes, and the predictor that their planes make."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from time import monotonic

import numpy as np
from scipy import sparse

from svmkit.base.arrays import Array
from svmkit.base.backend import backend
from svmkit.base.errors import warn
from svmkit.base.sample import Sample
from svmkit.fitting import multiclass, weights
from svmkit.fitting.diagnosis import kernel_trouble
from svmkit.fitting.predictor import Predictor
from svmkit.fitting.recipe import Recipe, Space
from svmkit.fitting.solving import FittedPlane, fit_planes
from svmkit.fitting.warm_start import WarmStart
from svmkit.optim.monitor import Budget
from svmkit.optim.report import Report
from svmkit.optim.solver import choose
from svmkit.parts.kernel import ExplicitKernel, Kernel


@dataclass(frozen=True, eq=False)
class Trained:
    """A fit's outcome. `support` indexes the caller's X, and `weights` has an entry for each of its rows."""

    predictor: Predictor
    report: Report
    support: Array
    weights: Array
    planes: Sequence[FittedPlane]


def train(
    recipe: Recipe,
    sample: Sample,
    class_weights: Array | None,
    rows: int,
    budget: Budget,
    warm_start: WarmStart | None = None,
) -> Trained:
    """Fit every plane. `class_weights` is None without classes, and `rows` counts the caller's rows.

    With a `warm_start` from these rows, the fit starts from that, and adds to it.
    """
    started = monotonic()
    sizes = np.array([0, len(sample)])
    if class_weights is not None:
        sizes = sample.bare.total(weights.group_sizes, len(class_weights))
    pooled = bool(sizes[0])
    largest = len(sample) if pooled else int(np.sort(sizes)[-2:].sum())
    outline = recipe.outline(largest, sample.X.shape[1], sparse.issparse(sample.X))
    solver = choose(recipe.solver, replace(outline, partitioned=sample.partitioned))
    kernel = weights.fitted_kernel(recipe, sample)
    if recipe.space not in (Space.INPUTS, Space.FEATURES) and (trouble := kernel_trouble(kernel, sample)):
        warn(trouble, stacklevel=4)
    shared, landmarks = None, sample
    if isinstance(kernel, ExplicitKernel) and sample.partitioned:
        shared, landmarks, sample = backend().shared_basis(kernel, sample, budget.seed)
    elif isinstance(kernel, ExplicitKernel):
        build = partial(kernel.basis, sample, np.random.default_rng(budget.seed))
        shared = (warm_start or WarmStart()).reuse((kernel, budget.seed, sample.weight.tobytes()), build)
    weighted = weights.weighted(recipe, kernel, shared, sample, class_weights)
    split = multiclass.against_the_rest if pooled else multiclass.pairs
    subsets = [lambda: weighted] if class_weights is None else split(weighted, len(class_weights))
    # The designs that are kept share the cache. Each also has its own copies of its rows, in both precisions.
    copies = 32 * len(subsets) * largest * sample.X.size / len(sample)
    keep_designs = warm_start is not None and (len(subsets) == 1 or copies < budget.cache_bytes)
    share, problems = replace(budget, cache_bytes=budget.cache_bytes / len(subsets)) if keep_designs else budget, []
    for index, make in enumerate(subsets):
        subset = make()
        own = warm_start.problem(index, subset) if warm_start else WarmStart()
        problems.append(list(fit_planes(recipe, kernel, shared, solver, subset, share, own)))
        if not keep_designs:
            own.forget_built()

    planes = [plane for planes in problems for plane in planes]
    predictor, used = _predictor(recipe, shared.kernel if shared else kernel, landmarks, planes, len(problems))
    predictor = replace(predictor, one_vs_rest=pooled and len(problems) > 1)
    if sample.partitioned:
        final, support = backend().weights_and_support(weighted, [plane.on_rows for plane in planes])
    else:
        final, support = weights.final(weighted, 0, rows, *(plane.on_rows for plane in planes))
    report = Report.of([plane.result for plane in planes], str(solver), monotonic() - started)
    return Trained(predictor, report, support if used is None else used, final, planes)


def _predictor(
    recipe: Recipe, kernel: Kernel, sample: Sample, fits: Sequence[FittedPlane], problems: int
) -> tuple[Predictor, Array | None]:
    """The planes over the centres that any of them uses, and those centres' rows, if there are any."""
    intercept = np.reshape([fit.plane.intercept for fit in fits], (problems, -1))
    norms = np.reshape([fit.plane.norm for fit in fits], (problems, -1))
    if recipe.space is Space.INPUTS:
        coef = np.array([fit.plane.coef for fit in fits])
        return Predictor(recipe.formulation, kernel, None, coef, intercept, norms), None
    origins = [fit.centres[fit.plane.coef != 0] for fit in fits]
    used, columns = np.unique(np.concatenate(origins), return_inverse=True)
    values = np.concatenate([fit.plane.coef[fit.plane.coef != 0] for fit in fits])
    rows = np.repeat(np.arange(len(fits)), list(map(len, origins)))
    coef = sparse.csr_array((values, (rows, columns)), shape=(len(fits), len(used)))
    centres = kernel.centres(sample)[np.searchsorted(sample.origin, used)]
    return Predictor(recipe.formulation, kernel, centres, coef, intercept, norms), used
