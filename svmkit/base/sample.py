"""Training data as parts see it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np

from svmkit.base.arrays import Array, Matrix, dense
from svmkit.base.errors import InputError, suggestion
from svmkit.base.medians import column_medians
from svmkit.base.passes import Rows

UNLABELLED = -1


@dataclass(frozen=True)
class Columns:
    """The input columns. `name_at` is set where positions count a file's columns, not the matrix's."""

    count: int
    names: Sequence[str] | None = None
    name_at: Callable[[int], str] | None = None

    def index(self, column: int | str) -> int:
        """Where a column, given by name or by position, is in the matrix."""
        if isinstance(column, int) and self.name_at:
            column = self.name_at(column)
        if isinstance(column, int):
            if not 0 <= column < self.count:
                raise InputError(f"There is no column {column}. Give an index from 0 to {self.count - 1}.")
            return column
        if self.names is None:
            raise InputError(f"X has no column names, so give the index of {column!r}, or fit on a data frame.")
        if column not in self.names:
            raise InputError(f"There is no input column {column!r}. {suggestion(column, self.names)}")
        return self.names.index(column)


@dataclass(frozen=True, eq=False)
class Sample(Rows):
    """Rows of positive weight. In classification y is a class's index, and ±1 in a two-class problem.

    `origin` holds each row's index in the X that the caller gave to `fit`. If some rows are unlabelled, y is
    `UNLABELLED` there, and 0 in a two-class problem, which then says which class is its `positive` one. `shares`
    are the classes' shares of the labelled rows, under the caller's own weights. In a ranking, `groups` has a number
    for each row. A constraint on the unlabelled rows also gets each row's `pilot` score, from the labelled rows alone.
    """

    X: Matrix
    y: Array
    weight: Array
    origin: Array
    columns: Columns
    shares: Array | None = None
    positive: int = 1
    groups: Array | None = None
    pilot: Array | None = None

    def __len__(self) -> int:
        return len(self.weight)

    def take(self, rows: Array) -> "Sample":
        """The rows at increasing indices. Taking all of them copies nothing."""
        if len(rows) == len(self):
            return self
        vectors = {name: getattr(self, name) for name in ("X", "y", "weight", "origin", "groups")}
        return replace(self, **{name: values[rows] for name, values in vectors.items() if values is not None})

    def column(self, column: int | str) -> Array:
        """The values in one input column."""
        return np.ravel(dense(self.X[:, [self.columns.index(column)]]))

    def medians(self, function: Callable[..., tuple[Matrix, Array]], *arguments: Any) -> Array:
        """The exact median of each column, where a pass gives some values, and a weight for each row of those."""
        return column_medians(*function(self, *arguments))

    def distinct(self) -> tuple[Array, Array]:
        """The first of each set of equal rows of X, and each row's set; the sets' order is not the rows'."""
        if isinstance(self.X, np.ndarray):
            # Adding zero turns −0.0 into 0.0, so that equal rows have equal bytes.
            keys = [row.tobytes() for row in self.X + 0.0]
        else:
            ends, columns, values = self.X.indptr, self.X.indices, self.X.data
            keys = [columns[a:b].tobytes() + values[a:b].tobytes() for a, b in pairwise(ends)]
        _, first, sets = np.unique(np.array(keys, dtype=object), return_index=True, return_inverse=True)
        return first, sets
