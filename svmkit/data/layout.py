"""Finds the table in a grid of text cells: its width, a title above it, and its header."""

import re
from collections import Counter
from dataclasses import replace
from itertools import filterfalse, islice

import numpy as np

from svmkit.base.arrays import Array
from svmkit.base.errors import InputError
from svmkit.data.cells import decimal_marks, is_empty, is_number, resembles_number
from svmkit.data.column import Column
from svmkit.data.notation import decimal_marks_of
from svmkit.data.table import Table, check_names, default_name

_SAMPLE_ROWS = 200
_WORDS_OF_PROSE = 4
_TOTAL = re.compile(r"(grand )?totals?:?|sum:?", re.IGNORECASE)
_STATISTIC = re.compile(r"(average|avg\.?|mean|median):?", re.IGNORECASE)


def table_from_grid(
    grid: Array, lengths: Array, lines: Array, source: str, header: bool | None, unit: str = "line"
) -> Table:
    """The table in `grid`, whose row i starts on `lines[i]` and is padding past `lengths[i]` cells."""
    extents = np.array([_extent(row.tolist()) for row in grid])
    blank_lines, blank_lengths = lines[extents == 0], lengths[extents == 0]
    if len(blank_lines):
        grid, lengths, lines, extents = (array[extents > 0] for array in (grid, lengths, lines, extents))
    if not len(grid):
        raise InputError(f"{source} has only empty cells.")
    place, usual = f"{source}, {unit}", np.bincount(lengths)
    # Separators at the end of every line add no column.
    width = min(np.flatnonzero(usual == usual.max())[-1], extents.max())

    margin = next(j for j in range(grid.shape[1]) if any(map(str.strip, grid[:, j])))
    margin = min(margin, width - 1)

    start = _title_rows(grid[:, margin:width], lengths - margin, extents - margin, lines, header)
    notes = [f"Skipped the title above {unit} {lines[start]}."] if start else []
    grid, lengths, lines, extents = grid[start:, :width], lengths[start:], lines[start:], extents[start:]
    ragged = np.flatnonzero((lengths < width) | (extents > width))
    if len(ragged):
        remedy = "Remove the row or write ? for its missing cells, and quote any cell that holds a separator."
        if ragged[0] == 0 and lengths[0] == width - 1:
            remedy += " A header needs a name for each column, also for row names."
        raise InputError(
            f"{place} {lines[ragged[0]]}: expected {width} cells, as in the other rows, but found "
            f"{lengths[ragged[0]]}. {remedy}"
        )

    if header is None and _has_two_headers(grid):
        raise InputError(
            f"{place}s {lines[0]} and {lines[1]} both look like a header. "
            "Remove the one that is not, or pass --header if the second is a row of data."
        )
    if header is None and (header := _starts_with_header(grid)) is None:
        raise InputError(
            f"{place} {lines[0]}: cannot tell whether this is a header or a row of data. Pass --header or --no-header."
        )
    top = lines[0] if header or start else 0
    # Without a header, blank columns on the left may be inputs that are matched by position.
    grid = grid[:, margin:] if header else grid
    names = [default_name(position) for position in range(grid.shape[1])]
    if header:
        unnamed = [name for name, cell in zip(names, grid[0], strict=True) if not cell.strip()]
        notes += [f"The header has no name for {', '.join(unnamed)}."] if unnamed else []
        names = [cell.strip() or name for name, cell in zip(names, grid[0], strict=True)]
        check_names(names, f"{place} {lines[0]}", "Rename them, or pass --no-header if this is a row of data.")
        grid, lines = grid[1:], lines[1:]
        if not len(grid):
            raise InputError(f"{source} has a header but no rows. If that line is data, pass --no-header.")
    else:
        notes.append(f"There is no header, so the columns are named {names[0]} to {names[-1]}.")

    if _ends_with_summary(grid[:, 0]):
        raise InputError(f"{place} {lines[-1]}: this row looks like totals or averages, not data. Remove it.")
    marks = decimal_marks_of(grid.T)
    columns = [Column(name, grid[:, j], lines, place, marks) for j, name in enumerate(names)]
    columns = _with_a_sheets_mark(columns) if unit == "row" else columns
    # A line without separators is a row only in a table of one column.
    inside = (blank_lines > top) & (blank_lines < lines[-1]) & ((blank_lengths > 1) | (width == 1))
    blank_rows = np.searchsorted(lines, blank_lines[inside]).tolist()
    return Table(source, columns, has_header=header, notes=notes, blank_rows=blank_rows)


def _with_a_sheets_mark(columns: list[Column]) -> list[Column]:
    """A sheet's reader has written out its numbers with one mark, which is therefore in no doubt."""
    texts = ["\n".join(column.cells) for column in columns]
    commas = any("," in text for text in texts) and decimal_marks({c for it in columns for c in it.cells}) == ","
    mark = "," if commas else "."
    return [
        replace(column, given_marks=mark) if mark in text and column.proved_marks in mark else column
        for column, text in zip(columns, texts, strict=True)
    ]


def _extent(row: list[str]) -> int:
    """How many cells there are up to the last one that is not blank."""
    while row and not row[-1].strip():
        row.pop()
    return len(row)


def _title_rows(grid: Array, lengths: Array, extents: Array, lines: Array, header: bool | None) -> int:
    """How many rows at the top are a title. A row that could be data never counts."""
    width = grid.shape[1]
    # Above a full row of words over numbers, a title is whatever does not fill the width or is set off by a gap.
    full = np.flatnonzero(extents[:_SAMPLE_ROWS] == width)
    for row in full[1::-1] if header is not False else ():
        set_off = row == full[0] or (lines[row] > lines[row - 1] + 1 and not is_number(grid[full[0], -1]))
        if row and set_off and _names_numbers(grid[row:]):
            return int(row)
    count = 0
    while count < len(grid) - 1 and not is_number(grid[count, 0]):
        # A row just one cell short is more likely a faulty header.
        if not (extents[count] == 1 < width or lengths[count] < width - 1):
            break
        count += 1
    if count and (lengths[:count] > 1).any() and (header is False or not _starts_with_header(grid[count:])):
        return 0
    return count


def _names_numbers(grid: Array) -> bool:
    """Whether the first row has a word above each column of numbers, of which there is one at least."""
    tops = [top for top, cells in zip(grid[0], grid[1:].T, strict=True) if _mostly_numbers(cells)]
    return bool(tops) and not any(is_empty(top) or resembles_number(top) for top in tops)


def _has_two_headers(grid: Array) -> bool:
    """Whether the second row is words that never recur, above a table that repeats a few in several columns."""
    if len(grid) < 6 or any(is_empty(cell) or resembles_number(cell) for cell in grid[1]):
        return False
    if any(cell in cells for cell, cells in zip(grid[1], grid[2:].T, strict=True)):
        return False
    sample = grid[2:_SAMPLE_ROWS]
    counts = [Counter(cells).values() for cells in sample.T]
    repeating = sum(5 * len(count) <= len(sample) or min(count) > 1 for count in counts)
    return repeating > 1 and bool(_starts_with_header(grid))


def _ends_with_summary(names: Array) -> bool:
    """Whether the first column names its last row a summary. `average` is also a category, but not among IDs."""
    last, others = names[-1].strip(), names[:-1]
    if _TOTAL.fullmatch(last):
        return len(others) > 1 and names[-1] not in others
    return bool(_STATISTIC.fullmatch(last)) and 10 <= len(set(names)) == len(names)


def _mostly_numbers(cells: Array) -> bool | None:
    """Judged by the first cells; None if those are empty."""
    sample = list(islice(filterfalse(is_empty, cells[:_SAMPLE_ROWS]), 25))
    return 2 * sum(map(resembles_number, sample)) > len(sample) if sample else None


def _starts_with_header(grid: Array) -> bool | None:
    """Whether the first row names the columns; None where the cells speak both ways."""
    first = [cell.strip() for cell in grid[0]]
    if len(grid) == 1:
        return not any(map(resembles_number, first))
    over_numbers, over_text = [], []
    for top, cells in zip(first, grid[1:].T, strict=True):
        if is_empty(top) or (numeric := _mostly_numbers(cells)) is None:
            continue
        if numeric:
            over_numbers.append(top)
        else:
            over_text.append((top, cells))

    numbers = [top for top in over_numbers if resembles_number(top)]
    if over_numbers and not numbers:
        return True
    counts = [(top, Counter(map(str.strip, cells))) for top, cells in over_text]
    recurring = sum(top in count for top, count in counts)
    if not over_numbers:
        if not recurring:
            return not any(map(resembles_number, first))
        # Free text would not recur in any case.
        prose = sum(len(top.split()) >= _WORDS_OF_PROSE and top not in count for top, count in counts)
        return False if 2 * recurring > len(counts) - prose else None
    # Names can be numbers too: years, wavelengths, or a data frame's 0, 1, 2.
    numbered = len(numbers) >= 3 and numbers == [str(position) for position in range(len(numbers))]
    if numbered and not first[0]:
        return True  # above a data frame's index
    named = not recurring and any(min(count.values()) >= 3 for _, count in counts)
    return None if numbered or named or len(numbers) < len(over_numbers) else False
