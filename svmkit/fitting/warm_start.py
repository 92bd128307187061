"""What a fit leaves for the next one on the same rows: its solutions, and its kernel caches."""

import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

import numpy as np

from svmkit.base.arrays import Array, Matrix
from svmkit.base.sample import Sample
from svmkit.linalg.design import KernelDesign
from svmkit.optim.batch import Batch
from svmkit.optim.certificate import Certificate
from svmkit.optim.problem import Problem, Solution

T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class _Ending:
    """Where a problem's solver ended, and what tells whether another problem has the same variables."""

    point: Certificate
    rows: Array
    weight: Array


@dataclass(eq=False)
class WarmStart:
    """What is kept of a fit, or of one of its two-class problems, for as long as the rows stay the same."""

    _rows: tuple[Array, ...] = ()
    _matrices: list[weakref.ref[Matrix]] = field(default_factory=list)
    _built: tuple[Any, Any] | None = None
    _endings: dict[int, _Ending] = field(default_factory=dict)
    _parts: dict[Any, "WarmStart"] = field(default_factory=dict)

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle or a copy starts afresh, as caches are large."""
        return WarmStart, ()

    @contextmanager
    def on(self, sample: Sample) -> Iterator["WarmStart"]:
        """For a fit on these rows. What is kept from other rows is forgotten."""
        rows = (probe := _probe(sample.X)), sample.y, sample.origin
        # A design may refer to the X of any earlier fit, which the caller may have changed since.
        alive = [X for reference in self._matrices if (X := reference()) is not None and X is not sample.X]
        if self._if_same(*rows) is not self or not all(np.array_equal(_probe(X), probe) for X in alive):
            vars(self).update(vars(WarmStart(rows)))
            alive = []
        self._matrices = [weakref.ref(X) for X in (*alive, sample.X)]
        try:
            yield self
        except BaseException:
            # A fit that breaks off can leave its caches half written, so the next one starts cold.
            vars(self).update(vars(WarmStart()))
            raise

    def within(self, key: Any, *rows: Array) -> "WarmStart":
        """What is kept of one part of the fit, if that had the same rows."""
        self._parts[key] = (self._parts.get(key) or WarmStart())._if_same(*rows)
        return self._parts[key]

    def reuse(self, key: Any, build: Callable[[], T]) -> T:
        """What was last built, if that was under an equal key."""
        if self._built is None or self._built[0] != key:
            # The old cache goes before the new one comes.
            self._built = None
            self._built = key, build()
        return self._built[1]

    def forget_built(self) -> None:
        self._built = None

    def start(self, plane: int, problem: Problem) -> Solution | None:
        """The last solution, with each row at the same slope of its loss under its new weight."""
        last = self._endings.get(plane)
        if last is None or not (problem.convex and _fits(last, problem)):
            return None
        growth = problem.weight / last.weight
        if isinstance(problem, Batch):
            return _batch_start(problem, last.point, growth)
        start = replace(last.point.as_start(), multipliers=np.clip(last.point.multipliers * growth, *problem.box))
        if not isinstance(problem.design, KernelDesign):
            return start
        problem.design.product.rescale(float(growth[0]))
        # Explicit coefficients are those of a factor of the last kernel matrix.
        return replace(start, coef=None)

    def record(self, plane: int, problem: Problem, point: Certificate) -> None:
        self._endings[plane] = _Ending(point, problem.rows, problem.weight)

    def _if_same(self, *rows: Array) -> "WarmStart":
        same = len(rows) == len(self._rows) and all(map(np.array_equal, rows, self._rows))
        return self if same else WarmStart(rows)


def _batch_start(batch: Batch, last: Certificate, growth: Array) -> Solution:
    """A member's multipliers grow with the weights only if its losses hold them back, as where many are at a bound."""
    assert last.grades is not None
    own = np.ones(batch.members)
    own[batch.owner] = growth
    # Without bounds, the dual would be highest at this multiple of the multipliers.
    squared = batch.ridge * batch.design.squared_norms(last.coef)
    grows = last.grades.objective + squared / 2 >= np.sqrt(np.maximum(own, 1 / own)) * squared
    batch.design.rescale(np.where(grows, own, 1))
    multipliers = np.clip(last.multipliers * np.where(grows[batch.owner], growth, 1), *batch.box)
    return Solution(multipliers, scalars=last.scalars)


def _probe(X: Matrix) -> Array:
    """A random projection, which tells sets of rows apart without a copy of them."""
    return X @ np.random.default_rng(0).standard_normal(X.shape[1])


def _fits(last: _Ending, problem: Problem) -> bool:
    point = last.point
    sizes = len(point.coef), len(point.scalars), len(point.normals)
    alike = sizes in ((problem.design.size, len(problem.costs), count) for count in (0, len(problem.sets)))
    return alike and np.array_equal(last.rows, problem.rows)
