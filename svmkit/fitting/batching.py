"""Fitting the problems of several jobs as batches on one kernel matrix.

    pose all problems ─▶ solve them as a batch ─▶ certify them as a batch ─▶ collect

If the matrix of all rows is too large or too little used, the problems go in tiles. A tile has those among a few
classes, and the matrix of those classes' rows.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from math import hypot
from queue import SimpleQueue
from time import monotonic
from typing import Any, NamedTuple

import numpy as np

from svmkit.base.arrays import Array, Matrix, dense_if_faster
from svmkit.base.memory import memory_shortage
from svmkit.base.sample import UNLABELLED, Sample
from svmkit.base.threads import each, thread_count
from svmkit.fitting.jobs import Job
from svmkit.fitting.planes import Planes
from svmkit.fitting.recipe import Recipe, Space
from svmkit.fitting.stacking import Mismatched, Stack, fit_stack
from svmkit.fitting.warm_start import WarmStart
from svmkit.linalg.definiteness import definiteness
from svmkit.linalg.gram import Gram, LinearGram, ShiftedGram, SubGram
from svmkit.linalg.interruptible import until
from svmkit.linalg.stored import BatchDesign, StoredGram
from svmkit.optim.monitor import Budget
from svmkit.optim.solver import Outline, Solver, objections_of
from svmkit.parts.formulation import Formulation
from svmkit.parts.kernel import Kernel
from svmkit.parts.regularizer import SquaredNorm

# Alone, a larger problem is faster in single precision, without stored rows. And a larger linear one in its features.
_MOST_ROWS, _MOST_LINEAR_ROWS = 3000, 1000
# Inner products have half the digits of the features, so the columns' spreads must be within this factor of each other,
# and of the margin.
_WIDEST_SCALES = 300.0
# A tile joins two runs of classes of about so many rows each.
_TILE_ROWS = 1300
# With so many columns, kernel values cost more than their memory. So many problems on the same rows pay for theirs.
_WIDE, _MANY = 100, 8
# In problems this small, most rows are support vectors of some problem. The whole matrix is then computed at once.
_SMALL = 600
# A batch's vectors have at most about so many entries, which keeps them in the processor's cache.
_BATCH_ROWS = 2**16
# About how many times as fast BLAS is, for each stored number, as a product of sparse matrices.
_DENSE_SPEEDUP = 40
# The operations that a row of a problem takes, for deciding on threads.
_WORK_PER_ROW = 2e4


class _Shared(NamedTuple):
    """What a tile's batches share. `place` is each row of the sample's row of `gram`."""

    gram: StoredGram
    definite: bool | None
    rows: Array
    place: Array


@dataclass(frozen=True, eq=False)
class Batches:
    """A plan for the jobs, whose rows are among those of `sample`. A tile lists some problems of each job."""

    recipe: Recipe
    kernel: Kernel
    solver: Solver
    sample: Sample
    jobs: Sequence[Job]
    tiles: Sequence[Sequence[Array]]
    whole: bool

    @classmethod
    def plan(
        cls, recipe: Recipe, kernel: Kernel, solver: Solver, outline: Outline, sample: Sample, jobs: Sequence[Job],
        cache_bytes: float, again: bool,
    ) -> "Batches | None":  # fmt: skip
        """None where the problems are better fitted one at a time. `again` says that more fits on these rows follow."""
        linear, problems = recipe.space is Space.INPUTS, sum(job.problems for job in jobs)
        if sample.partitioned or not _is_plain(recipe, outline, jobs):
            return None
        if linear:
            # A small linear problem is posed by its inner products, as under any other kernel.
            outline = replace(outline, kernel=kernel, sparse=False)
            if problems == 1 or not _suits_inner_products(recipe, outline, sample.X):
                return None
            solver = recipe.solver.resolve(outline)
        if not solver.takes_batches and (linear or problems == 1):
            return None
        shared = len(jobs) > 1 or (problems > 1 and jobs[0].sizes.min() == len(sample))
        dear, fits = sample.X.shape[1] >= _WIDE and not kernel.pairwise, _fits(len(sample), cache_bytes)
        if outline.rows > _MOST_ROWS and not (fits and (again or (shared and (dear or problems >= _MANY)))):
            return None
        tiles = [[np.arange(job.problems) for job in jobs]]
        if not (fits and (again or shared or dear or len(sample) <= 2 * _TILE_ROWS)):
            if len({job.coding.shape for job in jobs}) > 1:
                return None
            sizes = jobs[0].class_sizes * len(sample) / len(jobs[0].sample)
            run = min(_TILE_ROWS, np.sqrt(cache_bytes / 8) / 4)
            tiles = [[own] * len(jobs) for own in _tiles(jobs[0].coding, sizes, run)]
        whole = outline.rows <= _SMALL or (problems > 1 and (dear or (again and len(tiles) == 1)))
        return cls(recipe, kernel, solver, sample, jobs, tiles, whole)

    def fit(self, budget: Budget, warm_start: WarmStart | None) -> list[Planes] | None:
        """Each job's planes, or None if a tile's matrix is too large or the problems differ in form."""
        rows = [self._rows_of(tile) for tile in self.tiles]
        if not _fits(largest := max(map(len, rows)), budget.cache_bytes):
            return None
        keep = warm_start is not None and _fits(hypot(*map(len, rows)), budget.cache_bytes)
        (X, shift), spare = self._inputs(), SimpleQueue[Array]()

        def fit_tile(index: int) -> tuple[_Shared, list[tuple[Array, Planes]]]:
            own, tile = (warm_start or WarmStart()).within(("tile", index), rows[index]), self.tiles[index]
            # New memory is slow at its first use, so a tile that is kept uses its own again, and others hand it on.
            new = partial(np.empty, len(rows[index]) ** 2)
            space = own.within("space").reuse(None, new) if keep else spare.get()
            try:
                build = partial(self._shared, X, rows[index], space)
                shared = own.reuse((self.kernel, self.recipe.intercept), build) if keep else build()
                if self.whole and monotonic() < budget.deadline:
                    shared.gram.hold()
                stacks = list(enumerate(self._stacks(tile)))
                work = self._work(tile) * shared.gram.is_whole
                return shared, each(partial(self._fit_stack, shared, budget, own, keep), stacks, work)
            finally:
                spare.put(space)

        most = min(len(rows), int(budget.cache_bytes / 8 / largest**2), thread_count())
        for _ in range(0 if keep else most):
            spare.put(np.empty(largest**2))
        try:
            with until(budget.deadline):
                fitted = each(fit_tile, range(len(rows)), sum(map(self._work, self.tiles)), most)
        except Mismatched:
            return None
        places, stacks = zip(*(pair for _, tile in fitted for pair in tile), strict=True)
        planes = Planes.joined(stacks).take(np.argsort(np.concatenate(places)))
        if X is not None and planes.fitted:
            # These were taken from planes over the rows of a shifted X.
            return None
        if X is not None:
            # Where inner products had too few digits, the features may have enough.
            if budget.max_iter is None and {"converged", "iteration_limit"} & {own.status for own in planes.reports}:
                return None
            coef = planes.coef @ X
            planes = replace(planes, coef=coef, intercept=planes.intercept - (coef @ shift).reshape(planes.norms.shape))
        elif len(self.tiles) == 1 and len(rows[0]) == len(self.sample):
            planes = replace(planes, products=partial(_products, fitted[0][0], self.recipe.intercept == "penalized"))
        return [planes.take(slice(*ends)) for ends in pairwise(self._firsts)]

    @property
    def _firsts(self) -> Array:
        """The number of each job's first problem, among those of all jobs."""
        return np.cumsum([0, *(job.problems for job in self.jobs)])

    def _work(self, tile: Sequence[Array]) -> float:
        return _WORK_PER_ROW * sum(job.sizes[own].sum() for job, own in zip(self.jobs, tile, strict=True))

    def _inputs(self) -> tuple[Array | None, Array]:
        """A linear model's X, less the shift that a free intercept absorbs."""
        if self.recipe.space is not Space.INPUTS:
            return None, np.empty(0)
        X = np.asarray(dense_if_faster(self.sample.X, _DENSE_SPEEDUP), float)
        shift = np.median(X[:: 1 + len(X) // 100], axis=0) * (self.recipe.intercept == "free")
        return X - shift, shift

    def _rows_of(self, tile: Sequence[Array]) -> Array:
        """The sample's rows that a tile's problems have, with those of a class together."""
        first = self.jobs[0]
        if len(self.tiles) > 1:
            used = np.zeros(self.sample.origin[-1] + 1, bool)
            for job, problems in zip(self.jobs, tile, strict=True):
                wanted = np.bincount(job.coding[problems].indices, minlength=job.classes) > 0
                used[job.sample.origin[wanted[job.sample.y]]] = True
            rows = np.flatnonzero(used[self.sample.origin])
        else:
            rows = np.arange(len(self.sample))
        return (
            rows[np.argsort(self.sample.y[rows], kind="stable")]
            if first.classes > 2 and self.sample.y.ndim == 1
            else rows
        )

    def _shared(self, X: Matrix | None, rows: Array, space: Array) -> _Shared:
        gram: Gram
        if X is not None:
            gram = LinearGram(X[rows])
        elif self.kernel.pairwise or (np.diff(rows) == 1).sum() == len(self.sample) - 1:
            gram = SubGram(self.kernel.gram(self.sample.X, self.kernel.centres(self.sample)), rows)
        else:
            own = replace(self.sample, X=self.sample.X[rows], origin=self.sample.origin[rows])
            gram = self.kernel.gram(own.X, self.kernel.centres(own))
        definite = self.kernel.definite or definiteness(gram)
        place = np.empty(len(self.sample), int)
        place[rows] = np.arange(len(rows))
        shifted = ShiftedGram(gram) if self.recipe.intercept == "penalized" else gram
        return _Shared(StoredGram(shifted, space), definite, rows, place)

    def _stacks(self, tile: Sequence[Array]) -> list[list[Array]]:
        """A tile's problems in batches of about equal size. Each lists some problems of each job."""
        sizes = np.concatenate([job.sizes[own] for job, own in zip(self.jobs, tile, strict=True)])
        if (count := -(-sizes.sum() // _BATCH_ROWS)) == 1:
            return [list(tile)]
        batch = (np.cumsum(sizes) - sizes) * count // sizes.sum()
        by_job = np.split(batch, np.cumsum(list(map(len, tile)))[:-1])
        return [[own[k == which] for own, which in zip(tile, by_job, strict=True)] for k in np.unique(batch)]

    def _fit_stack(
        self, shared: _Shared, budget: Budget, tile: WarmStart, keep: bool, numbered: tuple[int, list[Array]]
    ) -> tuple[Array, Planes]:
        """The numbers of some problems, and their planes."""
        index, chosen = numbered
        parts = [job.stacked(own) for job, own in zip(self.jobs, chosen, strict=True) if len(own)]
        sizes, origin, y, weight = (np.concatenate(field) for field in zip(*parts, strict=True))
        gapless = self.sample.origin[-1] == len(self.sample) - 1
        rows = origin if gapless else self.sample.origin.searchsorted(origin)
        stack = Stack(self.sample, np.append(0, np.cumsum(sizes)), rows, y, weight, self.jobs[0].classes > 0)
        own = tile.within(index, rows, sizes)

        def design_of(plane: int) -> BatchDesign:
            build = partial(BatchDesign, shared.gram, shared.definite, stack.starts, shared.place[rows])
            return own.within(plane).reuse(shared.gram, build) if keep else build()

        planes = fit_stack(self.recipe, self.kernel, self.solver, stack, design_of, budget, own)
        return np.concatenate([first + own for first, own in zip(self._firsts, chosen, strict=False)]), planes


def _products(shared: _Shared, shifted: bool, coef: Any, rows: Array) -> Array:
    """coef·K(sample, rows), from the stored matrix."""
    products = shared.gram.times(coef, shared.place, shared.place[rows])
    return products - coef.sum(axis=1)[:, None] if shifted else products


def _fits(rows: float, cache_bytes: float) -> bool:
    """Whether the matrix of so many rows may be stored. Whatever the limit, it leaves half of the free memory."""
    return 8 * rows**2 <= cache_bytes and not memory_shortage(int(rows), int(rows), copies=2)


def _is_plain(recipe: Recipe, outline: Outline, jobs: Sequence[Job]) -> bool:
    """Whether the problems are sums of finite losses over labelled rows, under the kernel's squared norm alone."""
    formulation = recipe.formulation
    extended = outline.ratio or outline.paired or outline.bounded or formulation.diagonal or formulation.task.grouped
    hard = recipe.constraints or any(np.isfinite(loss.domain).any() for loss in outline.losses)
    unlabelled = any(job.classes and job.sample.y.min() == UNLABELLED for job in jobs)
    squared = isinstance(recipe.regularizer, SquaredNorm) and recipe.space in (Space.INPUTS, Space.RKHS)
    return squared and not (extended or hard or unlabelled)


def _suits_inner_products(recipe: Recipe, outline: Outline, X: Matrix) -> bool:
    # A formulation that finishes its planes is owed their w, which a batch finds only at its end. One that decides by
    # ‖w‖ needs more of its digits than inner products give.
    kind = type(recipe.formulation)
    own_rules = kind.finish is not Formulation.finish or kind.decide is not Formulation.decide
    if own_rules or outline.rows > _MOST_LINEAR_ROWS or objections_of(recipe.solver, outline):
        return False
    if not isinstance(X := dense_if_faster(X, _DENSE_SPEEDUP), np.ndarray):
        return False
    reach = np.ptp(X, axis=0)
    widest = reach.max() if recipe.intercept == "free" else np.abs(X).max()
    return bool(reach.any() and widest <= _WIDEST_SCALES * min(np.quantile(reach[reach > 0], 0.1), 1))


def _tiles(coding: Any, class_sizes: Array, run_rows: float) -> list[Array]:
    """The problems, grouped by the runs of classes in which their first and their last class are."""
    run = np.unique((np.cumsum(class_sizes) - class_sizes / 2) // run_rows, return_inverse=True)[1]
    first, last = run[coding.indices[coding.indptr[:-1]]], run[coding.indices[coding.indptr[1:] - 1]]
    # The problems within one run join those between it and the next, whose matrix has their rows.
    first, last = np.minimum(first, max(run[-1] - 1, 0)), np.maximum(last, np.minimum(first + 1, run[-1]))
    order = np.argsort(key := first * len(run) + last, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(key[order])) + 1)
