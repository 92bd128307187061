"""Splits text into rows and cells, as RFC 4180 has it, but for any separator and with spaces around quotes.

The csv module would do this, but only a setting of the whole process lets it read a cell of over 128 kB.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from svmkit.arrays import Array
from svmkit.data import limits
from svmkit.errors import InputError

_STAND_IN = "\0"
"""Takes the place of a quoted cell. Text that holds this character is refused as binary."""
_BLOCK_CELLS = 2**16


@dataclass(frozen=True, eq=False)
class Rows:
    """Each row's text, its number of cells and its first line. `quoted` has the quoted cells of the rows with any."""

    texts: list[str]
    quoted: dict[int, list[str]]
    separator: str
    lengths: Array
    lines: Array

    @classmethod
    def of(cls, text: str, separator: str, source: str) -> "Rows":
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

    def blocks(self) -> Iterator[tuple[slice, Array]]:
        """A few rows at a time, padded with empty cells to the longest row of all."""
        width = int(self.lengths.max())
        step = 1 + _BLOCK_CELLS // width
        for start in range(0, len(self.texts), step):
            cells: list[str] = []
            for row in range(start, min(start + step, len(self.texts))):
                cells += self.cells(row)
                cells += [""] * (-len(cells) % width)
            yield slice(start, start + step), np.fromiter(cells, object, len(cells)).reshape(-1, width)

    def grid(self, columns: Array | slice = slice(None)) -> Array:
        """These columns of all rows. Equal cells of a block are one string, which saves most of a table's memory."""
        grid = np.empty((len(self.texts), len(np.arange(self.lengths.max())[columns])), object)
        for rows, block in self.blocks():
            cells, first = block[:, columns].ravel().tolist(), dict[str, str]()
            grid[rows] = np.fromiter(map(first.setdefault, cells, cells), object).reshape(len(block), -1)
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
