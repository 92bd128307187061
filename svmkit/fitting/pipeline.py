"""Fitting a recipe to a sample, or to several parts of one: the weights, the problems, and the predictor."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from time import monotonic
from typing import Any

import numpy as np
from scipy import sparse

from svmkit.base.arrays import Array
from svmkit.base.backend import backend
from svmkit.base.caching import Caching
from svmkit.base.errors import warn
from svmkit.base.sample import Sample
from svmkit.fitting import weights
from svmkit.fitting.batching import Batches
from svmkit.fitting.designs import occurring_columns
from svmkit.fitting.diagnosis import kernel_trouble, slow_kernel
from svmkit.fitting.jobs import Job
from svmkit.fitting.planes import FittedPlane, Planes
from svmkit.fitting.predictor import Predictor
from svmkit.fitting.recipe import Recipe, Space
from svmkit.fitting.solving import fit_planes
from svmkit.fitting.transduction import transduce
from svmkit.fitting.warm_start import WarmStart
from svmkit.linalg.interruptible import until
from svmkit.optim.monitor import Budget
from svmkit.optim.progress import among_problems
from svmkit.optim.report import Report
from svmkit.optim.solver import Solver, choose
from svmkit.parts.kernel import Basis, ExplicitKernel, Kernel


@dataclass(frozen=True, eq=False)
class Trained(Caching):
    """A fit's outcome. With a kernel, its `planes` have a coefficient for each row of `landmarks`.

    `support` indexes the caller's X, and `weights` has an entry for each of its `rows`.
    """

    recipe: Recipe
    kernel: Kernel
    landmarks: Sample
    job: Job
    planes: Planes
    report: Report
    rows: int

    @cached_property
    def predictor(self) -> Predictor:
        """The planes over the centres that any of them uses."""
        if self._centres is None:
            return self.bare_predictor
        coef, centres = self.planes.coef, self._centres
        columns = np.cumsum(np.bincount(centres, minlength=coef.shape[1]))[coef.indices] - 1
        coef = sparse.csr_array((coef.data, columns, coef.indptr), shape=(coef.shape[0], len(centres)), copy=True)
        coef.sort_indices()
        return replace(self.bare_predictor, centres=self.kernel.centres(self.landmarks)[centres], coef=coef)

    @property
    def support(self) -> Any:
        return self._on_rows[1] if self._centres is None else self.landmarks.origin[self._centres]

    @property
    def weights(self) -> Any:
        return self._on_rows[0]

    def scores(self, sample: Sample, rows: Array) -> Array:
        """The predictor's scores of some rows of the sample that `train_each` was given, such as held-out ones."""
        planes = self.planes
        if planes.products is None or self.landmarks is not sample:
            return self.predictor.scores(sample.X[rows])
        return self.bare_predictor.decide(planes.products(planes.coef, rows).T + planes.intercept.ravel())

    @property
    def bare_predictor(self) -> Predictor:
        """The predictor without its centres, which is enough to read scores."""
        planes, job = self.planes, self.job
        fitted = planes.coef, planes.intercept, planes.norms
        values = {name: each[0] if len(each) == 1 else each for name, each in planes.fitted.items()}
        formulation = self.recipe.formulation.keeping(**values) if values else self.recipe.formulation
        return Predictor(formulation, self.kernel, None, *fitted, job.multiclass, job.classes)

    @cached_property
    def _centres(self) -> Array | None:
        coef = self.planes.coef
        return np.flatnonzero(np.bincount(coef.indices)) if self.recipe.has_centres else None

    @cached_property
    def _on_rows(self) -> tuple[Any, Any]:
        if self.job.sample.partitioned:
            return backend().weights_and_support(self.job.sample, self.planes.on_rows)
        return weights.final(self.job.sample, 0, self.rows, *self.planes.on_rows)


def train(
    recipe: Recipe,
    sample: Sample,
    class_weights: Array | None,
    rows: int,
    budget: Budget,
    warm_start: WarmStart | None = None,
    kernel: Kernel | None = None,
) -> Trained:
    """Fit every plane. `class_weights` is None without classes, and `rows` counts the caller's rows.

    With a `warm_start` from these rows, the fit starts from that, and adds to it.
    """
    return train_each(recipe, sample, [(sample, class_weights)], rows, budget, warm_start, [kernel])[0]


def train_each(
    recipe: Recipe,
    sample: Sample,
    parts: Sequence[tuple[Sample, Array | None]],
    rows: int,
    budget: Budget,
    warm_start: WarmStart | None = None,
    fitted: Sequence[Kernel | None] | None = None,
) -> list[Trained]:
    """As `train`, for each of some parts of a sample and its class weights. Those of one kernel share its matrix.

    A part has some of the sample's rows, and its own y and weights. It may have a `fitted` kernel already.
    """
    started, kept = monotonic(), warm_start or WarmStart()
    jobs = [Job.of(recipe, part, class_weights) for part, class_weights in parts]
    columns = sample.X.shape[1] if (occurring := occurring_columns(recipe, sample)) is None else len(occurring)
    outline = recipe.outline(max(job.largest for job in jobs), columns, sparse.issparse(sample.X))
    solver = choose(recipe.solver, replace(outline, partitioned=sample.partitioned))
    with until(budget.deadline):
        kernels = [(fitted and fitted[k]) or weights.fitted_kernel(recipe, part) for k, (part, _) in enumerate(parts)]
    if recipe.space not in (Space.INPUTS, Space.FEATURES) and (trouble := kernel_trouble(kernels[0], sample)):
        warn(trouble)
    if slow := slow_kernel(recipe, outline, sample):
        warn(slow)

    def outcome(kernel: Kernel, landmarks: Sample, job: Job, planes: Planes, solver: Solver) -> Trained:
        report = Report.total(planes.reports, str(solver), monotonic() - started)
        return Trained(recipe, kernel, landmarks, job, planes, report, rows)

    def weighted(k: int, basis: Basis | None = None, part: Sample | None = None) -> Job:
        part = jobs[k].sample if part is None else part
        return replace(jobs[k], sample=weights.weighted(recipe, kernels[k], basis, part, parts[k][1]))

    def together(chosen: Sequence[int], shared: Sample, budget: Budget, own: WarmStart | None) -> list[Trained]:
        kernel, landmarks, basis, part = kernels[chosen[0]], shared, None, None
        with until(budget.deadline):
            if isinstance(kernel, ExplicitKernel) and shared.partitioned:
                basis, landmarks, part = backend().shared_basis(kernel, shared, budget.seed, budget.cache_bytes)
            elif isinstance(kernel, ExplicitKernel):
                build = partial(kernel.basis, shared, np.random.default_rng(budget.seed))
                basis = (own or WarmStart()).reuse((kernel, budget.seed, shared.weight.tobytes()), build)
            ready = [weighted(k, basis, part) for k in chosen]
        batches = Batches.plan(recipe, kernel, solver, outline, shared, ready, budget.cache_bytes, own is not None)
        if batches and (planes := batches.fit(budget, own)):
            return [outcome(kernel, shared, *pair, batches.solver) for pair in zip(ready, planes, strict=True)]
        share = replace(budget, cache_bytes=budget.cache_bytes / len(chosen)) if own else budget
        fit = partial(_one_at_a_time, recipe, kernel, basis, solver, landmarks, share)
        each = [fit(job, own and own.within(("job", k))) for k, job in enumerate(ready)]
        kernel = basis.kernel if basis and recipe.has_centres else kernel
        return [outcome(kernel, landmarks, *pair, solver) for pair in zip(ready, each, strict=True)]

    # An explicit kernel draws its centres from the rows, which must be the part's own.
    if len(parts) == 1 or (all(each == kernels[0] for each in kernels) and not isinstance(kernels[0], ExplicitKernel)):
        return together(range(len(parts)), parts[0][0] if len(parts) == 1 else sample, budget, warm_start)
    share = replace(budget, cache_bytes=budget.cache_bytes / len(parts)) if warm_start else budget
    owns = [warm_start and kept.within(("part", k)) for k in range(len(parts))]
    return [together([k], part, share, own)[0] for k, ((part, _), own) in enumerate(zip(parts, owns, strict=True))]


def _one_at_a_time(
    recipe: Recipe, kernel: Kernel, basis: Basis | None, solver: Solver, landmarks: Sample, budget: Budget, job: Job,
    warm_start: WarmStart | None,
) -> Planes:  # fmt: skip
    """A job's planes, where each problem has a design of its own."""
    # The designs that are kept share the cache. Each also has its own copies of its rows, in both precisions.
    copies = 32 * job.problems * job.largest * job.sample.X.size / len(job.sample) if warm_start else 0
    keep_designs = warm_start is not None and (job.problems == 1 or copies < budget.cache_bytes)
    share, problems = replace(budget, cache_bytes=budget.cache_bytes / job.problems) if keep_designs else budget, []

    def fit(recipe: Recipe, sample: Sample, own: WarmStart) -> list[FittedPlane]:
        return fit_planes(recipe, kernel, basis, solver, sample, share, own)

    started = monotonic()
    for index in range(job.problems):
        if budget.watch and job.problems > 1:
            share = replace(share, watch=among_problems(budget.watch, index, job.problems, monotonic() - started))
        subset = job.problem(index)
        own = warm_start.within(index, subset.origin) if warm_start else WarmStart()
        problems.append(transduce(fit, basis.kernel if basis else kernel, landmarks, recipe, subset, own))
        if not keep_designs:
            own.forget_built()
    return Planes.of(problems, landmarks, linear=not recipe.has_centres)
