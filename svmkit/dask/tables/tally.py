"""A column boiled down to its different cells, so that a table too large to hold can still be judged as one."""

from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from svmkit.base.arrays import Array
from svmkit.data.cells import EMPTY, is_empty
from svmkit.data.column import Column, joined


@dataclass(frozen=True, eq=False, kw_only=True)
class Tally(Column):
    """Each different cell at the line where it first occurs, and how many `times` it does.

    Only the first `most` are kept. If that many are there, `times` may be too low. The counts of rows are exact.
    """

    times: Array
    most: int
    rows: int
    empties: int

    @classmethod
    def of(cls, column: Column, most: int) -> "Tally":
        cells, rows = column.cells, len(column.cells)
        # A column of measurements has enough different cells in its first rows, and need not be sorted whole.
        first, times = _first_places(cells[: 4 * most], None, most)
        if len(first) < most < rows / 4:
            first, times = _first_places(cells, None, most)
        if cells.dtype != object:
            empties = column.empty_count
        elif len(first) < most:
            empties = sum(count for cell, count in zip(cells[first], times.tolist(), strict=True) if is_empty(cell))
        else:
            empties = sum(map(is_empty, cells))
        kept = column.name, cells[first], column.lines[first], column.place, column.decimal_marks
        return cls(*kept, given_marks=column.given_marks, times=times, most=most, rows=rows, empties=empties)

    def __add__(self, later: "Tally") -> "Tally":
        cells, lines = joined([self.cells, later.cells]), np.r_[self.lines, later.lines]
        first, times = _first_places(cells, np.r_[self.times, later.times], self.most)
        rows, empties = self.rows + later.rows, self.empties + later.empties
        return replace(self, cells=cells[first], lines=lines[first], times=times, rows=rows, empties=empties)

    @property
    def partial(self) -> bool:
        return len(self.cells) >= self.most

    @property
    def empty_count(self) -> int:
        return self.empties

    @property
    def filled_count(self) -> int:
        return self.rows - self.empties

    def first_values(self, rows: int) -> tuple[Array, int]:
        """The `lines` count rows from 1. The empty cells are taken to be spread evenly."""
        filled = round(min(rows, self.rows) * self.filled_count / self.rows)
        return self.values[(self.lines <= rows) & ~self.empty], filled

    @cached_property
    def counts(self) -> dict[str, int]:
        counts = Counter[str]()
        for word, times in zip(self.words, self.times.tolist(), strict=True):
            counts[word] += times
        return {word: times for word, times in counts.items() if word not in EMPTY}


def _first_places(cells: Array, times: Array | None, most: int) -> tuple[Array, Array]:
    """Where each of the first so many different cells first is, and its total of `times`."""
    if cells.dtype == object:
        places: dict[str, int] = {}
        # Sorting text is slow.
        cells = np.fromiter(map(places.setdefault, cells, range(len(cells))), int, len(cells))
    _, first, codes = np.unique(cells, return_index=True, return_inverse=True)
    kept = np.argsort(first)[:most]
    return first[kept], np.bincount(codes, times).astype(int)[kept]
