"""One kernel matrix in memory, and the design of the many problems that share it."""

from collections.abc import Callable
from itertools import pairwise
from typing import Any, ClassVar

import numpy as np

from svmkit.base.arrays import Array
from svmkit.base.threads import each, spread
from svmkit.linalg.design import KernelDesign
from svmkit.linalg.gram import Gram, SubGram
from svmkit.linalg.interruptible import check_time

# Rows are computed in strips of about so many entries, which stay in the processor's cache. The strips do not depend
# on the number of threads, so neither does their rounding.
_STRIP = 2**17
# Each strip prepares all the columns anew, so it must not be lower than this.
_LEAST_HEIGHT = 128
# Reading an entry from memory takes as long as this many operations.
READ_COST = 20.0


class StoredGram(Gram):
    """A symmetric matrix that keeps, in double precision, each row that it is asked to `hold`.

    Row i is `values[slot[i]]`, and its slot is −1 until then. `space` is memory to reuse, of at least size² numbers.
    """

    def __init__(self, gram: Gram, space: Array | None = None) -> None:
        self.gram, self.shape, size = gram, gram.shape, gram.shape[0]
        self.values = (np.empty(size**2) if space is None else space[: size**2]).reshape(size, size)
        self.slot, self._held = np.full(size, -1), 0

    @property
    def is_whole(self) -> bool:
        return self._held == len(self.slot)

    def hold(self, wanted: Array | None = None) -> None:
        """Compute the rows that are missing among those in a mask, or among all."""
        from svmkit.linalg.loops import mirror

        if self.is_whole:
            return
        rows, everyone = np.flatnonzero(self.slot < 0 if wanted is None else wanted & (self.slot < 0)), self._everyone
        block, cost = self.values[self._held : self._held + len(rows)], self.gram.entry_cost
        height = max(_STRIP // len(everyone), _LEAST_HEIGHT)
        mirrored, work = len(rows) == len(everyone) > 2 * height, block.size * cost

        def fill(start: int) -> None:
            check_time(work)
            some = slice(start, start + height)
            if mirrored:
                strip = np.empty((len(rows[some]), len(rows) - start))
                mirror(self.gram.tile(rows[some], everyone[start:], strip), start, block)
            else:
                self.gram.tile(rows[some], everyone, block[some])

        each(fill, range(0, len(rows), height), work)
        self.slot[rows] = np.arange(self._held, self._held + len(rows))
        self._held += len(rows)

    def tile(self, rows: Array, columns: Array, out: Array) -> Array:
        if (slots := self.slot[rows]).min(initial=0) < 0:
            return self.gram.tile(rows, columns, out)
        out[:] = self.values[slots[:, None], columns]
        return out

    def tile_dot(self, rows: Array, columns: Array, vector: Array, single: bool) -> Array:
        from svmkit.linalg.loops import add_rows

        if vector.ndim > 1 or (slots := self.slot[columns]).min(initial=0) < 0:
            return self.gram.tile_dot(rows, columns, vector, False)
        out, space = np.zeros(len(rows)), np.empty(len(self.slot))
        add_rows(self.values, slots, vector.astype(float), len(slots), rows.astype(np.uint32), out, space)
        return out

    def times(self, coef: Any, rows: Array, columns: Array) -> Array:
        """coef·K[rows][:, columns], for a CSR matrix."""
        from svmkit.linalg.loops import multiply

        out, places = np.empty((coef.shape[0], len(columns))), rows[coef.indices]
        if self.is_whole:
            # By symmetry, a few columns are a few rows, and those are far less memory to read.
            entries = coef.indptr.astype(np.int64), places.astype(np.uint32), coef.data
            multiply(self.values, *entries, self.slot[columns], out)
            return out
        self.hold(np.bincount(places, minlength=len(self.slot)) > 0)
        for k, ends in enumerate(pairwise(coef.indptr)):
            out[k] = self.tile_dot(columns, places[slice(*ends)], coef.data[slice(*ends)], False)
        return out

    @property
    def _everyone(self) -> Array:
        return np.arange(len(self.slot))


class BatchDesign:
    """The designs of many problems, end to end: a block-diagonal kernel matrix, each block of which is a view of one.

    Problem k has the design's rows from `starts[k]` to `starts[k + 1]`, and row j is row `points[j]` of `gram`.
    `owner` is each row's problem.
    """

    combine: ClassVar[Callable[..., Array]] = KernelDesign.combine

    def __init__(self, gram: StoredGram, definite: bool | None, starts: Array, points: Array) -> None:
        self.gram, self.definite, self.starts, self.points = gram, definite, starts, points.astype(np.uint32)
        self.rows = self.size = len(points)
        self.sizes = np.diff(starts)
        self.owner = np.repeat(np.arange(len(self.sizes)), self.sizes)
        self._seen, self._scores = np.zeros((2, self.rows))

    def scores(self, coef: Array) -> Array:
        """Each problem's K·coef, updated from the coefficients that differ from the last ones."""
        from svmkit.linalg.loops import update_scores

        if not (changed := np.count_nonzero(coef != self._seen)):
            return self._scores
        if not self.gram.is_whole:
            self.gram.hold(np.bincount(self.points[coef != 0], minlength=len(self.gram.slot)) > 0)
        held, largest = (self.gram.values, self.gram.slot), self.sizes.max()

        def update(some: slice) -> None:
            scratch = np.empty(largest + 1, np.int64), np.empty(largest + 1), np.empty(len(self.gram.slot))
            starts = self.starts[some.start : some.stop + 1]
            update_scores(*held, starts, self.points, coef, self._seen, self._scores, *scratch)

        spread(update, len(self.sizes), READ_COST * changed * largest)
        return self._scores

    def rescale(self, factors: Array) -> None:
        """Multiply each problem's last coefficients by a factor, which takes no kernel value."""
        self._seen *= factors[self.owner]
        self._scores *= factors[self.owner]

    def squared_norms(self, coef: Array) -> Array:
        """Each problem's ‖w‖²."""
        return np.add.reduceat(coef * self.scores(coef), self.starts[:-1])

    def member(self, k: int) -> KernelDesign:
        """The design of one problem."""
        points = self.points[self.starts[k] : self.starts[k + 1]].astype(np.int64)
        gram = SubGram(self.gram if self.gram.is_whole else self.gram.gram, points)
        return KernelDesign(gram, self.definite, self.gram.values.nbytes)
