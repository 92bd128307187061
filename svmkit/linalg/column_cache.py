"""A bounded store of a kernel matrix's recent columns, for kernels that cost more to compute than to read."""

import numpy as np

from svmkit.base.arrays import Array
from svmkit.base.memory import memory_shortage
from svmkit.base.threads import spread
from svmkit.linalg.gram import Gram

# Reading an entry back takes about as long as this many operations, first-time page faults included.
WORTH_CACHING = 200
_FEWEST, _BATCH = 32, 512
# Copying an entry takes as long as this many operations.
_COPY_COST = 40.0


class CachedGram(Gram):
    """A symmetric matrix that keeps the columns which products use, in the precision first asked for."""

    def __init__(self, gram: Gram, limit: float) -> None:
        self.gram, self.shape, self.rounding, self.entry_cost = (
            gram,
            gram.shape,
            gram.rounding,
            gram.entry_cost,
        )
        self._limit, self._store = limit, np.empty((0, 0))
        self._slot = np.full(self.shape[0], -1)
        self._clock = 0

    def tile(self, rows: Array, columns: Array, out: Array) -> Array:
        from svmkit.linalg.loops import gather

        slots = self._slot[rows] if out.dtype == self._store.dtype else np.full(len(rows), -1)
        if len(missing := np.flatnonzero(slots < 0)) == len(rows):
            return self.gram.tile(rows, columns, out)
        if len(missing):
            out[missing] = self.gram.tile(rows[missing], columns, np.empty((len(missing), len(columns)), out.dtype))
        gather(self._store, slots, columns.astype(np.uint32), out)
        return out

    def dot(self, rows: Array, columns: Array, vector: Array, single: bool = False) -> Array:
        size, dtype = self.shape[0], np.dtype(np.float32 if single else np.float64)
        if self._limit < size * dtype.itemsize:
            return self.gram.dot(rows, columns, vector, single)
        if not self._store.size:
            room = int(min(size, self._limit / (size * dtype.itemsize)))
            # Whatever the limit, leave half of the free memory.
            while memory_shortage(room, size, copies=dtype.itemsize / 4):
                room //= 2
            self._store = np.empty((room, size), dtype)
            self._column, self._used = np.full((2, len(self._store)), -1)
        if dtype != self._store.dtype:
            return self.gram.dot(rows, columns, vector, single)
        self._clock += 1
        self._used[self._slot[columns[self._slot[columns] >= 0]]] = self._clock
        # A whole column is not worth computing for the sake of a few rows, nor a pass over all rows for a few columns.
        missing = columns[self._slot[columns] < 0]
        if 4 * len(rows) >= size and len(missing) >= min(_FEWEST, len(columns) // 4):
            self._admit(missing)
        held = self._slot[columns] >= 0
        slots, weights = self._slot[columns[held]], vector[held].astype(dtype)

        def combine(share: slice) -> Array:
            total = np.zeros(size)
            for start in range(share.start, share.stop, 16):
                some = slice(start, min(start + 16, share.stop))
                total += weights[some] @ self._store[slots[some]]
            return total

        from_store = np.sum(spread(combine, len(slots), 20.0 * len(slots) * size), axis=0)[rows]
        return from_store + self.gram.dot(rows, columns[~held], vector[~held], single)

    def _admit(self, columns: Array) -> None:
        """Compute columns into the slots that have gone unused longest, as far as those last."""
        stale = np.argsort(self._used, kind="stable")[: min(len(columns), np.count_nonzero(self._used < self._clock))]
        stale, columns = np.sort(stale), columns[: len(stale)]
        old = self._column[stale]
        self._slot[old[old >= 0]] = -1
        for start in range(0, len(stale), _BATCH):
            self._fill(stale[start : start + _BATCH], columns[start : start + _BATCH])

    def _fill(self, slots: Array, new: Array) -> None:
        from svmkit.linalg.loops import complete

        # By symmetry, the columns that are held have the new ones' other entries.
        held, others = np.flatnonzero(self._slot >= 0), np.flatnonzero(self._slot < 0)
        block = self.gram.block(others, new, np.empty((len(others), len(new)), self._store.dtype))

        def fill(some: slice) -> None:
            complete(self._store, slots[some], new[some], held, self._slot[held], others, block, some.start)

        spread(fill, len(new), _COPY_COST * len(new) * self.shape[0])
        self._slot[new], self._column[slots], self._used[slots] = slots, new, self._clock
