"""What every reader returns: named columns, and for sparse formats a matrix beside them."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from svmkit.base.arrays import Array, Matrix
from svmkit.base.caching import Caching
from svmkit.base.errors import InputError, suggestion, warn
from svmkit.data.backbone import Backbone
from svmkit.data.cells import is_empty
from svmkit.data.column import Column
from svmkit.data.durations import UNIT, Durations
from svmkit.data.notation import decimal_marks_of

_IN_MEMORY = "The data"
_NESTED = {list, tuple, dict, set, np.ndarray}


class CheckTheFile(UserWarning):
    """A file could be read in more than one way, and the likeliest was taken."""


@dataclass(frozen=True, eq=False)
class Table(Caching):
    """The rows of a file, before any column has a role."""

    source: str
    columns: Sequence[Column]
    has_header: bool | None = False
    """None for a format of bare matrices."""
    sparse: Matrix | None = None
    """The features of a sparse format, with index j in column j. The named columns are then no inputs."""
    notes: Sequence[str] = ()
    target: str | None = None
    """The column that the file itself marks as the target."""
    aside: frozenset[str] = frozenset()
    """Columns that come with the rows but are never inputs, such as the labels and IDs beside a matrix."""
    backbone: Backbone | None = None
    """What made the features, if the rows are images. The column `file` then names them."""
    nested: frozenset[str] = frozenset()
    """Columns whose cells are lists or records, here written out as text."""
    blank_rows: Sequence[int] = ()
    """For each row of blank cells inside the file, which is no row of the table, how many rows precede it."""

    @classmethod
    def from_memory(cls, data: Any) -> "Table":
        """A data frame of pandas, Arrow or Polars, or a two-dimensional array, as a table."""
        if named := hasattr(type(data), "columns"):
            arrays, declared = _frame_columns(data)
        else:
            grid, declared = data.toarray() if hasattr(data, "toarray") else np.asarray(data), set()
            if grid.ndim != 2:
                raise InputError(
                    f"The data must have rows and columns, but its shape is {grid.shape}. Reshape your data, or for "
                    "one column of a frame write frame[[name]]."
                )
            arrays = [(default_name(position), cells) for position, cells in enumerate(grid.T)]
        # Only text that was typed can have another decimal mark.
        typed = {j: cells for j, (_, array) in enumerate(arrays) if (cells := _typed(array)) is not None}
        marks, lines = decimal_marks_of(typed.values()), np.arange(len(arrays[0][1]) if arrays else 0)
        columns = [
            Column(name, typed[j], lines, "Row", marks) if j in typed else _column(name, cells, lines)
            for j, (name, cells) in enumerate(arrays)
        ]
        columns = [replace(column, categorical=True) if column.name in declared else column for column in columns]
        nested = (name for name, cells in arrays if cells.dtype == object and _NESTED & set(map(type, cells)))
        return cls(_IN_MEMORY, columns, has_header=named, nested=frozenset(nested))

    @classmethod
    def of_names(cls, source: str, names: Sequence[str]) -> "Table":
        """A table without rows, which is enough to resolve names and positions."""
        nothing = np.zeros(0)
        return cls(source, [Column(name, nothing, nothing, source) for name in names], has_header=True)

    def __len__(self) -> int:
        return len(self.columns[0].cells)

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    @cached_property
    def _places(self) -> dict[str, int]:
        return {name: place for place, name in reversed(list(enumerate(self.names)))}

    @property
    def vacant(self) -> Array:
        """Which rows have only empty cells."""
        vacant = np.full(len(self), self.sparse is None)
        for column in self.columns:
            if not vacant.any():
                break
            vacant[vacant] = column.empty[vacant]
        return vacant

    @property
    def identifiers(self) -> list[str]:
        """The columns that go with any output about the rows, unasked."""
        return ["file"] if self.backbone else []

    @property
    def indices(self) -> range:
        """The indices of the sparse features: from 1, unless the file has an index 0."""
        assert self.sparse is not None
        return range(0 if (self.sparse.indices == 0).any() else 1, self.sparse.shape[1])

    def take(self, rows: ArrayLike) -> "Table":
        """The rows at these positions, or under this mask."""
        rows = row_index(rows)
        sparse = None if self.sparse is None else self.sparse[rows]
        return replace(self, columns=[column.take(rows) for column in self.columns], sparse=sparse, blank_rows=())

    def column(self, column: str | None) -> Column:
        """The column of this name, else at this position from 1. None is the file's target, or else its last column."""
        if column is None:
            return self.columns[-1] if self.target is None else self.column(self.target)
        if column in self._places:
            return self.columns[self._places[column]]
        if column.isdecimal() and 1 <= int(column) <= len(self.columns):
            return self.columns[int(column) - 1]
        raise InputError(
            f"{self.source} has no column {column!r}. {suggestion(column, self.names)} "
            f"A position from 1 to {len(self.columns)} also works."
        )

    def name(self, column: str) -> str:
        """The name of a column that is given by name or position."""
        return self.column(column).name

    def text(self, column: str) -> list[str]:
        """A column's cells, exactly as typed."""
        return self.column(column).text()

    def named(self, names: Sequence[str]) -> list[Column]:
        """The columns that a model needs. Positions do not count here: a name may be a number."""
        by_name = dict(zip(self.names, self.columns, strict=True))
        missing = [name for name in names if name not in by_name]
        if not missing:
            return [by_name[name] for name in names]
        listed = ", ".join(map(repr, missing[:5])) + (", …" if len(missing) > 5 else "")
        unused = sorted(by_name.keys() - set(names))
        advice = suggestion(missing[0], unused) if unused else ""
        if len(missing) == len(names) > 1 and self.source != _IN_MEMORY:
            advice = "If the file has no header, pass --no-header to match its columns by position."
        raise InputError(f"{self.source} lacks the model's column {listed}. {advice}".strip())

    def sparse_features(self, indices: range) -> Matrix:
        """The features with these indices. Those past the file's last index are zero."""
        assert self.sparse is not None
        features = self.sparse.copy()
        features.resize(len(self), indices.stop)
        return features[:, indices.start :]

    def matrix(self, width: int, names: Sequence[str] | None = None) -> Matrix:
        """The numbers as they stand, for a model that has no preprocessing, and so no index base."""
        if self.sparse is not None:
            first = self._first_index(width)
            return self.sparse_features(range(first, first + width))
        inputs = [column for column in self.columns if column.name not in self.aside]
        if names is None and len(inputs) not in (width, width + (not self.aside)):
            raise InputError(
                f"{self.source} has {len(inputs)} columns, but the model needs {width}, which a target may follow."
            )
        columns = inputs[:width] if names is None else self.named(names)
        for column in columns:
            if column.empty.any():
                raise column.error(int(column.empty.argmax()), "is empty, and this model cannot fill empty cells.")
        # Such a model cannot know whether its 5 was 5 kg or 5 g.
        return np.column_stack([column.read_with(None, "").numbers("Correct the cell.") for column in columns])

    def _first_index(self, width: int) -> int:
        """Where the indices of a model with this many columns start. An index 0 or `width` proves it."""
        first, last = self.indices.start, self.indices.stop - 1
        if (first == 0) == (last >= width):
            doubt = "both an index 0 and one past the last column" if first == 0 else f"no index 0 or {width}"
            message = f"The model does not record its first index, and {self.source} has {doubt}."
            warn(f"{message} Its indices are taken to count from {first}.", CheckTheFile)
        return first


def check_names(names: Sequence[str], place: str, remedy: str = "Rename them.") -> None:
    """Refuse a header in which a name recurs."""
    [(name, count)] = Counter(names).most_common(1)
    if count > 1:
        raise InputError(f"{place}: {count} columns are named {name!r}. {remedy}")


def default_name(position: int) -> str:
    """The name of a column that has none."""
    return f"column{position + 1}"


def row_index(rows: ArrayLike) -> Array:
    """Positions or a mask as an array of positions."""
    rows = np.asarray(rows)
    return np.flatnonzero(rows) if rows.dtype == bool else rows.astype(np.intp)


def _frame_columns(native: Any) -> tuple[list[tuple[str, Array]], set[str]]:
    """Each column's name and cells; and the names of those whose type says that they are categories."""
    import narwhals as nw

    if hasattr(native, "items"):
        check_names([str(name).strip() for name in native.columns] or [""], _IN_MEMORY)
    frame = nw.from_native(native, pass_through=True)
    frame = frame.collect() if isinstance(frame, nw.LazyFrame) else frame
    frame = frame if isinstance(frame, nw.DataFrame) else nw.from_arrow(native, backend="pyarrow")
    arrays, declared = [], set()
    for column in frame.iter_columns():
        name, kind = str(column.name).strip(), column.dtype
        numbers = (kind.is_numeric() and kind != nw.Decimal) or kind == nw.Duration
        numbers = numbers or (kind == nw.Boolean and not column.null_count())
        arrays.append((name, column.to_numpy() if numbers else np.fromiter(column.to_list(), object)))
        if kind in (nw.Categorical, nw.Enum, nw.Boolean):
            declared.add(name)
    return arrays, declared


def _typed(array: Array) -> Array | None:
    """The cells, if all that are filled are text."""
    if array.dtype == object and set(map(type, array)) == {str}:
        return array
    if array.dtype.kind not in "OU" or not all(isinstance(cell, str) or is_empty(_cell(cell)) for cell in array):
        return None
    return _cells(array)


def _column(name: str, array: Array, lines: Array) -> Column:
    if array.dtype.kind == "m":
        return Durations(
            name, array / np.timedelta64(1, UNIT), lines, "Row", stored_unit=np.datetime_data(array.dtype)[0]
        )
    return Column(name, _cells(array), lines, "Row")


def _cell(value: object) -> str:
    return "" if value is None else str(value)


def _cells(array: Array) -> Array:
    if array.dtype.kind in "biuf":
        return array
    return np.array(list(map(_cell, array)), dtype=object)
