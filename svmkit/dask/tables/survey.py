"""A first pass over a Parquet table on the workers, which tallies its columns."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

from svmkit.base.errors import InputError
from svmkit.dask.client.sums import total
from svmkit.dask.tables.tally import Tally
from svmkit.data import Table
from svmkit.data.cells import EMPTY
from svmkit.data.limits import MAX_CATEGORIES, MAX_CLASSES
from svmkit.data.parquet_table import ParquetTable, Span

_CELLS_IN_A_SPAN = 4_000_000
_CELLS_OF_TEXT = 8
"""A cell of text takes about as much memory as so many numbers."""
# One too many shows that a limit is passed, even if the others include every way to write an empty cell.
_MOST_WORDS, _MOST_NUMBERS = MAX_CATEGORIES + 2 * len(EMPTY), MAX_CLASSES + 2 * len(EMPTY)


def spans_of(stored: ParquetTable, features: int = 0) -> list[Span]:
    """Spans that take a few dozen megabytes each, both as cells and as so many features."""
    width = max(features, len(stored.names) + (_CELLS_OF_TEXT - 1) * len(stored.text & set(stored.names)))
    return stored.spans(max(1, _CELLS_IN_A_SPAN // width))


def survey(client: Any, stored: ParquetTable, names: Sequence[str], categorical: Collection[str] = ()) -> Table:
    """A table of these columns' tallies. Only those that may be `categorical` have all their words."""
    _check_shared(client, stored)
    limits = {name: _MOST_WORDS if name in categorical else _MOST_NUMBERS for name in names}
    if not limits:
        return stored.table_of([])
    return stored.table_of(list(total(client, _tallies, ((span, limits) for span in spans_of(stored)))))


Notations = Mapping[str, tuple[str, str]]
"""The decimal mark and the unit of each column of text, as the whole table shows them."""


def notations_of(table: Table) -> Notations:
    return {column.name: (column.marks, column.unit) for column in table.columns if column.cells.dtype == object}


def read_span(span: Span, names: Sequence[str], notations: Notations) -> Table:
    """These columns, read as in the whole table, whatever the span's own cells suggest."""
    table, columns = span.table(names), []
    for column in table.columns:
        marks, unit = notations.get(column.name, (None, None))
        columns.append(replace(column, given_marks=marks, given_unit=unit))
    return replace(table, columns=columns)


def _tallies(span: Span, limits: Mapping[str, int]) -> tuple[Tally, ...]:
    tallies = (Tally.of(column, limits[column.name]) for column in span.table(list(limits)).columns)
    return tuple(replace(tally, lines=span.before + tally.lines) for tally in tallies)


def _check_shared(client: Any, stored: ParquetTable) -> None:
    path = stored.files[0].path.absolute()
    for worker, found in client.run(path.exists, on_error="ignore").items():
        if not found:
            raise InputError(
                f"The worker at {worker} cannot see {path}. The workers read the files themselves, so put them on a "
                "drive that every machine has under the same path."
            )
