"""Tables in text with thousands of columns. Those of plain numbers are held as floats, in an eighth of the memory.

`layout` sees only the first columns and those with other cells. Where that could change its answer, this gives way.
"""

from contextlib import suppress
from dataclasses import dataclass, field, replace

import numpy as np

from svmkit.base.arrays import Array
from svmkit.base.errors import InputError
from svmkit.data.cells import EMPTY
from svmkit.data.column import Column
from svmkit.data.layout import table_from_grid
from svmkit.data.notation import proved_marks
from svmkit.data.splitting import TextRows
from svmkit.data.table import Table, default_name

_FEWEST_COLUMNS = 1000
_TEXT_COLUMNS = 100
_AS_NAN = dict.fromkeys(EMPTY, "nan")


@dataclass(frozen=True, eq=False, kw_only=True)
class _Parsed(Column):
    """Numbers whose text is looked up only when it is asked for."""

    rows: TextRows = field(repr=False)
    position: int

    def text(self) -> list[str]:
        return self.rows.unquoted_column(self.position, self.lines)


def read(rows: TextRows, source: str, header: bool | None) -> Table | None:
    """The table, or None if it is not wide, not mostly plain numbers, or not plainly laid out."""
    width = rows.lengths.max()
    top, *body = np.flatnonzero(rows.lengths == width).tolist()
    if width < _FEWEST_COLUMNS or not body:
        return None
    values, plain = np.empty((1 + len(body), width)), np.arange(_TEXT_COLUMNS, width)
    for own, row in zip(values[1:], body, strict=True):
        plain = _parse(rows, row, plain, own)
    plain = plain[[not np.isnan(values[1:, j]).all() for j in plain]]
    if 2 * len(plain) < width:
        return None
    kept = np.setdiff1d(np.arange(width), plain)
    try:
        table = table_from_grid(rows.grid(kept), np.searchsorted(kept, rows.lengths), rows.lines, source, header)
    except InputError:  # its counts of cells would be those of the narrow table
        return None

    first, data = table.columns[0], body if table.has_header else [top, *body]
    names = [cell.strip() for cell in rows.cells(top)] if table.has_header else list(map(default_name, range(width)))
    filled = np.array([bool(rows.texts[row].strip(f"{rows.separator} ")) for row in data])
    # Only separators at the end of each line may have cost the narrow table a column.
    dropped = kept[len(table.columns) :]
    names = [first.name, *names[1 : width - len(dropped)]]
    same_rows = np.array_equal(first.lines, rows.lines[data][filled])
    if not same_rows or (dropped < plain[-1]).any() or first.cells[0] != rows.cells(data[filled.argmax()])[0]:
        return None
    if len(set(names) - {""}) < len(names) or not _has_decimal_points(rows, data, plain, first.decimal_marks):
        return None
    if not table.has_header:
        if len(_parse(rows, top, plain, values[0])) < len(plain):
            return None
        table = replace(table, notes=[note.replace(table.names[-1], names[-1]) for note in table.notes])

    values = values[-len(data) :] if filled.all() else values[-len(data) :][filled]
    columns = {j: replace(column, name=names[j]) for j, column in zip(kept.tolist(), table.columns, strict=False)}
    for j in plain.tolist():
        columns[j] = _Parsed(names[j], values[:, j], first.lines, first.place, given_marks=".", rows=rows, position=j)
    return replace(table, columns=[columns[j] for j in sorted(columns)])


def _parse(rows: TextRows, row: int, columns: Array, values: Array) -> Array:
    """Write the row's numbers into `values`, and return those of the columns that have one or are empty."""
    cells = np.array(rows.texts[row].split(rows.separator), object)[columns].tolist()
    if "_" in rows.texts[row] and "_" in "".join(cells):  # float() would read the code 1_2 as twelve
        cells = [cell.replace("_", "?") for cell in cells]
    try:
        values[columns] = np.array(list(map(_AS_NAN.get, cells, cells)), float)
    except ValueError:
        values[columns] = list(map(_number, cells))
    # A float would round a long ID.
    return columns[~(abs(values[columns]) >= 2**53)]


def _number(cell: str) -> float:
    """Infinity for a cell that is no plain number."""
    with suppress(ValueError):
        return float(_AS_NAN.get(cell.strip(), cell))
    return np.inf


def _has_decimal_points(rows: TextRows, data: list[int], plain: Array, others: str | None) -> bool:
    """Whether no point in the plain columns can group thousands, given the marks that the `others` prove."""
    if others == ".":
        return True
    for row in (row for row in data if "." in rows.texts[row]):
        if "." in (text := "\n".join(np.array(rows.cells(row), object)[plain])):
            return not others and proved_marks(text) == "."
    return True
