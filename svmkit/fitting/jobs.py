"""A job is one set of weighted targets, such as a fold or a column of y. Its coding splits it into problems."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from svmkit.base.arrays import Array
from svmkit.base.caching import Caching
from svmkit.base.errors import IncompatibleParts
from svmkit.base.sample import UNLABELLED, Sample
from svmkit.fitting.recipe import Recipe
from svmkit.fitting.weights import group_sizes
from svmkit.parts.multiclass import Multiclass, checked_coding


@dataclass(frozen=True, eq=False)
class Job(Caching):
    """`coding` has a row for each problem and a column for each class. The `largest` problem has so many rows."""

    sample: Sample
    classes: int
    multiclass: Multiclass | None
    largest: int

    @classmethod
    def of(cls, recipe: Recipe, sample: Sample, class_weights: Array | None) -> Self:
        """`class_weights` is None without classes."""
        if class_weights is None:
            return cls(sample, 0, None, len(sample))
        classes = len(class_weights)
        unlabelled, *sizes = sample.bare.total(group_sizes, classes)
        scheme = recipe.scheme(unlabelled > 0) if classes > 2 else None
        coding = checked_coding(scheme, classes)
        if unlabelled and coding.nnz < np.prod(coding.shape):
            raise IncompatibleParts(
                f"Under multiclass={scheme} some problems leave classes out, and a row without a label may be of "
                "one of those. Drop multiclass, or use ovr."
            )
        largest = np.add.reduceat(np.array(sizes)[coding.indices], coding.indptr[:-1]).max()
        return cls(sample, classes, scheme, int(unlabelled + largest))

    @property
    def coding(self) -> Any:
        return checked_coding(self.multiclass, self.classes)

    @property
    def problems(self) -> int:
        return self.coding.shape[0]

    def problem(self, k: int) -> Sample:
        """One problem's rows, with y = ±1 for the side of their class, and 0 where they have none."""
        if not self.classes:
            return self.sample
        own, code = slice(*self.coding.indptr[k : k + 2]), np.zeros(self.classes)
        code[self.coding.indices[own]] = self.coding.data[own]
        return (self.sample.bare if code.all() else self.sample).derive(_coded, code)

    def stacked(self, problems: Array) -> tuple[Array, Array, Array, Array]:
        """Several problems' rows end to end: how many each has, and their origin, y and weight."""
        sample, coding = self.sample, self.coding
        if not self.classes:
            return np.array([len(sample)]), sample.origin, sample.y, sample.weight
        if self.classes == 2:
            return np.array([len(sample)]), sample.origin, 2.0 * sample.y - 1, sample.weight
        order, edges = self._by_class
        counts = np.diff(coding.indptr)[problems]
        entries = _ranges(coding.indptr[problems], counts)
        own = coding.indices[entries]
        sizes = edges[own + 1] - edges[own]
        rows, code = order[_ranges(edges[own], sizes)], np.repeat(coding.data[entries], sizes)
        totals = np.add.reduceat(sizes, np.cumsum(counts) - counts)
        return totals, sample.origin[rows], np.sign(code), sample.weight[rows] * np.abs(code)

    @cached_property
    def class_sizes(self) -> Array:
        return np.bincount(self.sample.y, minlength=self.classes) if self.classes else np.array([len(self.sample)])

    @cached_property
    def sizes(self) -> Array:
        """The rows of each problem."""
        return np.add.reduceat(self.class_sizes[self.coding.indices], self.coding.indptr[:-1])

    @cached_property
    def _by_class(self) -> tuple[Array, Array]:
        return np.argsort(self.sample.y, kind="stable"), np.append(0, np.cumsum(self.class_sizes))


def _coded(block: Sample, code: Array) -> Sample:
    kept = block.take(np.flatnonzero((code[block.y] != 0) | (block.y == UNLABELLED)))
    own = np.where(kept.y == UNLABELLED, 0, code[kept.y])
    weight = kept.weight if (np.abs(code[code != 0]) == 1).all() else kept.weight * np.where(own, np.abs(own), 1)
    return replace(kept, y=np.sign(own), weight=weight, positive=int(code.argmax()))


def _ranges(starts: Array, counts: Array) -> Array:
    """The concatenation of range(start, start + count) for each."""
    ends = np.cumsum(counts)
    return np.arange(ends[-1]) + np.repeat(starts - (ends - counts), counts)
