"""One Parquet file, through DuckDB. Numbers stay numbers, and every other type becomes text."""

import json
import shutil
import struct
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from svmkit.base.arrays import Array
from svmkit.base.errors import InputError
from svmkit.data.arrow_schema import duration_units
from svmkit.data.database import scratch_database
from svmkit.data.durations import NANOSECONDS
from svmkit.data.table import check_names, default_name

_UNNAMED_INDEX = "__index_level", "__null_dask_index__"
_NESTED = "list", "array", "struct", "map"


class Footer(NamedTuple):
    """What a file says of itself. `order` has the names in the frame that pandas wrote, also those left to folders."""

    rows: int
    names: list[str]
    text: frozenset[str]
    order: list[str]
    nested: frozenset[str]
    units: dict[str, str]
    """Those of the columns of durations."""


class _Stored(NamedTuple):
    """A column's position, its type in DuckDB and, for a duration, its unit."""

    position: int
    kind: Any
    unit: str | None


class _Schema(NamedTuple):
    """`ranges` has an index that pandas stored as its start and its step, and `frame` all that pandas noted."""

    rows: int
    columns: dict[str, _Stored]
    ranges: dict[str, range]
    frame: dict[str, Any]


class Reader:
    """Reads any number of files on one connection."""

    def __init__(self, database: Any, scratch: Path) -> None:
        self._database = database
        # DuckDB remembers files by their names.
        self._aliases = (scratch.with_name(f"{number}.parquet") for number in count())

    def footer(self, path: Path) -> Footer:
        with self._aliased(path) as alias:
            rows, columns, ranges, frame = self._schema(alias, path)
        index = [name.strip() for name in frame.get("index_columns", ()) if isinstance(name, str)]

        def shown(names: Iterable[str]) -> list[str]:
            # pandas stores its index last, where it would pass for the target.
            ordered = sorted(map(str.strip, names), key=lambda name: name not in index)
            return [*ranges, *(name for name in ordered if not name.startswith(_UNNAMED_INDEX))]

        text = frozenset(name for name, column in columns.items() if not _is_numeric(column.kind))
        nested = frozenset(name for name in text if columns[name].kind.id in _NESTED)
        order = shown(str(column.get("field_name")) for column in frame.get("columns", ()))
        units = {name: column.unit for name, column in columns.items() if column.unit and name not in text}
        return Footer(rows, shown(columns), text, order, nested, units)

    def cells(self, path: Path, names: Sequence[str], rows: range | None = None) -> list[Array]:
        """These columns, in all rows or in some. Row groups outside those are not read."""
        with self._aliased(path) as alias:
            schema = self._schema(alias, path)
            stored = self._database.read_parquet(alias, hive_partitioning=False, file_row_number=rows is not None)
            if rows is not None:
                stored = stored.filter(f"file_row_number >= {rows.start} AND file_row_number < {rows.stop}")
            wanted = ", ".join(_expression(schema.columns[name]) for name in names if name in schema.columns)
            found = map(_cells, stored.project(wanted).fetchnumpy().values() if wanted else ())
        span = slice(None) if rows is None else slice(rows.start, rows.stop)
        return [next(found) if name in schema.columns else np.array(schema.ranges[name][span]) for name in names]

    def _schema(self, alias: str, path: Path) -> _Schema:
        stored = self._database.read_parquet(alias, hive_partitioning=False)
        [(rows,)] = stored.count("*").fetchall()
        notes = dict(self._database.execute("SELECT key, value FROM parquet_kv_metadata(?)", [alias]).fetchall())
        # DuckDB renames a column whose name differs from another's only in case. The file's own tree does not.
        tree = self._database.execute("SELECT name, num_children FROM parquet_schema(?)", [alias]).fetchall()
        names, below = list[str](), 0
        for name, children in tree[1:]:
            names += [] if below else [name.strip() or default_name(len(names))]
            below = max(below - 1, 0) + (children or 0)
        if names:
            check_names(names, str(path))
        try:
            frame = json.loads(notes.get(b"pandas", "{}"))
            units = duration_units(notes[b"ARROW:schema"]) if b"ARROW:schema" in notes else {}
        except (ValueError, IndexError, struct.error) as error:
            raise InputError(f"{path} has a damaged description of its columns ({error}). Write it again.") from None
        pairs = enumerate(zip(names, stored.types, strict=True))
        columns = {name: _Stored(position, kind, units.get(position)) for position, (name, kind) in pairs}
        ranges = {
            str(index["name"]).strip(): range(index["start"], index["stop"], index["step"])
            for index in frame.get("index_columns", ())
            if isinstance(index, dict) and index["name"] is not None
        }
        # A part of a frame can carry the range of the whole.
        ranges = {name: own for name, own in ranges.items() if len(own) == rows and name not in columns}
        return _Schema(rows, columns, ranges, frame)

    @contextmanager
    def _aliased(self, path: Path) -> Iterator[str]:
        """The file under a plain name."""
        import duckdb

        alias = next(self._aliases)
        try:
            path.open("rb").close()
            try:
                alias.symlink_to(path.absolute())
            except OSError:  # Windows lets few users make links
                shutil.copyfile(path, alias)
            yield str(alias)
        except OSError as error:
            raise InputError(f"Cannot read {path}: {error.strerror or error}.") from None
        except duckdb.Error as error:
            cause = str(error).splitlines()[0].replace(str(alias), path.name)
            raise InputError(f"{path} is damaged, or not a Parquet file ({cause}). Write it again.") from None
        finally:
            alias.unlink(missing_ok=True)


@contextmanager
def reader(threads: int | None = None) -> Iterator[Reader]:
    with scratch_database(threads) as (database, scratch):
        yield Reader(database, scratch)


def _is_numeric(kind: Any) -> bool:
    return kind.id in ("float", "double", "decimal") or kind.id.endswith(("int", "integer"))


def _expression(column: _Stored) -> str:
    position, kind, unit = column
    cell = f"#{position + 1}"
    if unit and _is_numeric(kind):
        return f"{cell}::DOUBLE * {NANOSECONDS[unit]} AS c{position}"
    if kind.id == "boolean":
        return f"CASE WHEN {cell} THEN 'True' WHEN NOT {cell} THEN 'False' END AS c{position}"
    cast = "::DOUBLE" if kind.id == "decimal" else "" if _is_numeric(kind) else "::VARCHAR"
    return f"{cell}{cast} AS c{position}"


def _cells(array: Array) -> Array:
    if array.dtype.kind == "f":
        return np.ma.filled(array, np.nan)
    # Whole numbers with gaps become text, since a float would round a long ID.
    if array.dtype.kind != "O" and np.ma.is_masked(array):
        array = array.astype(str).astype(object)
    return np.ma.filled(array, "") if array.dtype.kind == "O" else np.asarray(array)
