"""A Parquet file, or a folder of them, as one table that can be read whole or a span of rows at a time."""

from bisect import bisect_right
from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path

import numpy as np

from svmkit.base.arrays import Array
from svmkit.base.errors import InputError
from svmkit.data import limits, parquet
from svmkit.data.column import Column, joined
from svmkit.data.durations import UNIT, Durations
from svmkit.data.notation import decimal_marks_of
from svmkit.data.parquet_folder import find_parts, folder_cells
from svmkit.data.table import Table


@dataclass(frozen=True)
class Span:
    """Consecutive rows of one file, which has `total`. In the whole table, `before` rows precede that file."""

    path: Path
    rows: range
    total: int
    before: int
    folder_cells: Mapping[str, str]
    units: Mapping[str, str]
    """Those in which the file stores its durations."""

    def cells(self, reader: parquet.Reader, names: Sequence[str]) -> list[Array]:
        stored = [name for name in names if name not in self.folder_cells]
        rows = None if len(self.rows) == self.total else self.rows
        found = dict(zip(stored, reader.cells(self.path, stored, rows), strict=True))
        return [found[n] if n in found else np.full(len(self.rows), self.folder_cells[n], object) for n in names]

    def column(self, name: str, cells: Array, lines: Array, place: str) -> Column:
        if name in self.units and cells.dtype != object:
            return Durations(name, cells, lines, place, stored_unit=self.units[name])
        return Column(name, cells, lines, place)

    def table(self, names: Sequence[str]) -> Table:
        """These columns, read on one thread."""
        with parquet.reader(threads=1) as reader:
            cells = self.cells(reader, names)
        lines, place = 1 + np.arange(self.rows.start, self.rows.stop), f"{self.path}, row"
        columns = [self.column(name, own, lines, place) for name, own in zip(names, cells, strict=True)]
        return Table(str(self.path), columns, has_header=True)


@dataclass(frozen=True, eq=False)
class ParquetTable:
    """What the files' footers tell. `text` are the columns that some file does not store as numbers."""

    source: str
    names: list[str]
    text: frozenset[str]
    files: list[Span]
    notes: list[str]
    nested: frozenset[str]

    @classmethod
    def open(cls, path: Path) -> "ParquetTable":
        paths, notes = find_parts(path) if path.is_dir() else ([path], [])
        with parquet.reader() as reader:
            footers = {file: footer for file in paths if (footer := reader.footer(file)).rows}
        files, names, text, before = list[Span](), list[str](), set[str](), 0
        for file, footer in footers.items():
            keys = folder_cells(file, path) if path.is_dir() else {}
            given = {name: cell for name, cell in keys.items() if name not in footer.names}
            own = [*footer.names, *given]
            if not files:
                names = _with_keys_ahead(footer.order if sorted(footer.order) == sorted(own) else own, keys)
                notes += [f"Columns from the names of folders: {', '.join(given)}."] if given else []
            else:
                _check_columns({files[0].path: names, file: own})
            files.append(Span(file, range(footer.rows), footer.rows, before, given, footer.units))
            text, before = text | footer.text | given.keys(), before + footer.rows
        if not names:
            raise InputError(f"{path} has no rows, or no columns.")
        nested = frozenset(name for footer in footers.values() for name in footer.nested)
        return cls(str(path), names, frozenset(text), files, notes, nested)

    def __len__(self) -> int:
        return self.files[-1].before + self.files[-1].total

    def read(self) -> Table:
        limits.check_memory(self.source, 8 * len(self) * len(self.names))
        with parquet.reader() as reader:
            parts = [file.cells(reader, self.names) for file in self.files]
        cells, lines = list(map(joined, zip(*parts, strict=True))), 1 + np.arange(len(self))
        pairs = zip(self.names, cells, strict=True)
        return self.table_of([self.files[0].column(name, own, lines, "") for name, own in pairs])

    def table_of(self, columns: Sequence[Column]) -> Table:
        """From columns whose lines count the rows of all files."""
        marks = decimal_marks_of([column.cells for column in columns if column.cells.dtype == object])
        units = dict.fromkeys(self.files[0].units, UNIT)  # a tally does not know that it is of durations
        columns = [replace(it, place=self.locate, decimal_marks=marks, given_unit=units.get(it.name)) for it in columns]
        return Table(self.source, columns, has_header=True, notes=self.notes, nested=self.nested)

    def locate(self, line: int) -> str:
        file = self.files[bisect_right(self.files, line - 1, key=lambda file: file.before) - 1]
        return f"{file.path}, row {line - file.before}"

    def spans(self, most_rows: int) -> list[Span]:
        """All rows in order, by paths that hold in any working folder."""
        spans = []
        for file in self.files:
            count = -(-file.total // most_rows)
            ends = pairwise(file.total * k // count for k in range(count + 1))
            spans += [replace(file, path=file.path.absolute(), rows=range(*pair)) for pair in ends]
        return spans


def read(path: Path) -> Table:
    return ParquetTable.open(path).read()


def _with_keys_ahead(names: list[str], keys: Container[str]) -> list[str]:
    """The last column is the default target, which a partition key must not be."""
    last = [name for name in names if name not in keys][-1:]
    return [name for name in names if name not in last] + last


def _check_columns(names: Mapping[Path, Sequence[str]]) -> None:
    for has, lacks in (list(names), list(names)[::-1]):
        if missing := sorted(set(names[has]) - set(names[lacks])):
            raise InputError(
                f"{lacks} lacks the column {missing[0]!r}, which {has} has. "
                "Give all files the same columns, or move one of these two out of the folder."
            )
