"""Splits text into rows and cells, as RFC 4180 has it, but for any separator and with spaces around quotes.

The csv module would do this, but only a setting of the whole process lets it read a cell of over 128 kB.
"""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from svmkit.base.arrays import Array
from svmkit.base.caching import Caching
from svmkit.base.errors import InputError
from svmkit.data import limits

_STAND_IN = "\0"
"""Takes the place of a quoted cell. Text that holds this character is refused as binary."""
_BLOCK_CELLS = 2**16


@dataclass(frozen=True, eq=False)
class TextRows(Caching):
    """Each row's text, its number of cells and its first line. `quoted` has the quoted cells of the rows with any."""

    texts: list[str]
    quoted: dict[int, list[str]]
    separator: str
    lengths: Array
    lines: Array

    @classmethod
    def of(cls, text: str, separator: str, source: str) -> "TextRows":
        limits.check_memory(source, text.count("\n") * limits.BYTES_PER_ROW)
        outline, cells = _without_quoted(text, separator, source) if '"' in text else (text, [])
        texts = outline.split("\n")
        quoted, spans, used = {}, np.ones(len(texts), int), 0
        for row, own in enumerate(texts if cells else ()):
            if count := own.count(_STAND_IN):
                quoted[row], used = cells[used : used + count], used + count
                spans[row] += "".join(quoted[row]).count("\n")
        lengths = np.array([1 + own.count(separator) for own in texts])
        limits.check_memory(source, len(texts) * lengths.max() * limits.BYTES_PER_CELL)
        return cls(texts, quoted, separator, lengths, 1 + np.cumsum(spans) - spans)

    def cells(self, row: int) -> list[str]:
        cells = self.texts[row].split(self.separator)
        if row not in self.quoted:
            return cells
        quoted = iter(self.quoted[row])
        return [next(quoted) if cell == _STAND_IN else cell for cell in cells]

    def unquoted_column(self, position: int, lines: Array) -> list[str]:
        """One column's cells in the rows that start on these lines, without splitting those rows again."""
        rows = np.searchsorted(self.lines, lines).tolist()
        return [self.texts[row][self._starts[row][position] : self._starts[row][position + 1] - 1] for row in rows]

    @cached_property
    def _starts(self) -> list[Array]:
        """Where each row's cells start, and where one more would."""
        framed = (f"{self.separator}{text}{self.separator}".encode("utf-32-le") for text in self.texts)
        return [np.flatnonzero(np.frombuffer(row, "<u4") == ord(self.separator)).astype(np.uint32) for row in framed]

    def grid(self, columns: Array | None = None) -> Array:
        """All rows, padded with empty cells to the longest; or only these columns of them."""
        width = int(self.lengths.max())
        grid = np.empty((len(self.texts), width if columns is None else len(columns)), object)
        step = 1 + _BLOCK_CELLS // width
        for start in range(0, len(grid), step):
            cells: list[str] = []
            for row in range(start, min(start + step, len(grid))):
                cells += self.cells(row)
                cells += [""] * (-len(cells) % width)
            if columns is not None:
                cells = [cells[at + j] for at in range(0, len(cells), width) for j in columns.tolist()]
            # Equal cells of a block become one string, which saves most of a table's memory.
            shared = map(dict[str, str]().setdefault, cells, cells)
            grid[start : start + step] = np.fromiter(shared, object, len(cells)).reshape(-1, grid.shape[1])
        return grid


def steadiest(rows: Sequence[str], separators: str) -> str:
    """The separator that gives most rows the same number of cells; among equals, the one that gives most cells."""

    def merit(separator: str) -> tuple[int, int]:
        counts = Counter(row.count(separator) for row in rows)
        return max(((times, count) for count, times in counts.items() if count), default=(0, 0))

    return max(separators, key=merit)


def _without_quoted(text: str, separator: str, source: str) -> tuple[str, list[str]]:
    """The text with a stand-in for each quoted cell, and those cells."""
    inside = rf"[^{separator}\n]"
    parts = re.split(rf'(?<!{inside}) *+"((?:[^"]++|"")*+)(" *+(?!{inside}))?', text)
    if None in (closings := parts[2::3]):
        line = 1 + "".join(parts[: 3 * closings.index(None) + 1]).count("\n")
        raise InputError(
            f"{source}, line {line}: cannot split the text into cells. "
            'Look for a quote (") that is not closed, or that does not enclose its whole cell.'
        )
    return _STAND_IN.join(parts[::3]), [cell.replace('""', '"') for cell in parts[1::3]]
