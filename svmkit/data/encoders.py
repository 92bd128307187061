"""How one input becomes numbers. The fields of these classes are stored in model files.

An encoder learns in two steps. `summarise` turns some rows of a column into a value that adds up over sets of rows,
and `learn` takes the total. On a cluster, the column that `learn` is given has only its name and notation.
"""

from collections import Counter
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np

from svmkit.base.arrays import Array, Matrix
from svmkit.base.errors import warn
from svmkit.base.medians import median
from svmkit.data.column import Column
from svmkit.data.cycles import Date
from svmkit.data.spread import Spread
from svmkit.data.words import Text


class UnseenData(UserWarning):
    """New rows hold something that the training rows did not, which the model cannot use."""


class Unseen(NamedTuple):
    """How many `cells` of a column are in no training category, and the first of them."""

    name: str
    cells: int
    first: str

    @classmethod
    def among(cls, column: Column, codes: Array) -> "Unseen | None":
        unseen = (codes < 0) & ~column.empty
        return cls(column.name, int(unseen.sum()), column.words[int(unseen.argmax())][:40]) if unseen.any() else None

    def warn(self) -> None:
        message = f"Column {self.name!r} has {self.cells:,} cells, such as {self.first!r}, in no training category."
        warn(f"{message} They count as empty.", UnseenData)


@dataclass(frozen=True)
class NumericSummary:
    """The spread of a column's filled cells, the weight of its empty ones, and its median."""

    filled: Spread
    gaps: float
    median: float = np.nan

    def __add__(self, other: "NumericSummary") -> "NumericSummary":
        """Medians do not add up. That of the whole takes further passes."""
        return NumericSummary(self.filled + other.filled, self.gaps + other.gaps)


@dataclass(frozen=True)
class Numeric:
    """(x − mean) / scale, where x is `fill` for an empty cell."""

    holds: ClassVar[str] = "numbers"

    name: str
    fill: float
    mean: float
    scale: float

    @staticmethod
    def summarise(column: Column, weights: Array) -> NumericSummary:
        values, own = column.numbers()[~column.empty], weights[~column.empty]
        # Halves cannot overflow.
        middle = 2 * float(median(values / 2, own)) if len(own) else np.nan
        return NumericSummary(Spread.of(values, own), float(weights @ column.empty), middle)

    @classmethod
    def learn(cls, column: Column, summary: NumericSummary, scale: bool) -> "Numeric":
        if not summary.filled.weight:
            return cls.unused(column.name)
        imputed = summary.filled + Spread(summary.gaps, summary.median)
        return cls(column.name, summary.median, *(imputed.scaling if scale else (0.0, 1.0)))

    @classmethod
    def unused(cls, name: str) -> "Numeric":
        """For a column without a value in training. Nothing is learnt from it, so later values must not count."""
        return cls(name, 0.0, 0.0, np.inf)

    @property
    def width(self) -> int:
        return 1

    @property
    def feature_names(self) -> list[str]:
        return [self.name]

    def encode(self, column: Column) -> Array:
        values = np.where(column.empty, self.fill, column.numbers("Write it as in the training file, or empty it."))
        with np.errstate(over="ignore"):
            encoded = (values / 2 - self.mean / 2) / self.scale * 2
        if np.isinf(encoded).any():
            raise column.error(int(np.isinf(encoded).argmax()), "is too far from the training data to scale.")
        return encoded[:, None]


@dataclass(frozen=True)
class OneHot:
    """A 0/1 column for each category. Empty cells and unseen categories are all zeros."""

    holds: ClassVar[str] = "categories"

    name: str
    categories: list[str]

    @staticmethod
    def summarise(column: Column, weights: Array) -> Counter[str]:
        return Counter(column.counts)

    @classmethod
    def learn(cls, column: Column, summary: Counter[str], scale: bool) -> "OneHot":
        return cls(column.name, sorted(column.distinct(summary)))

    @property
    def width(self) -> int:
        return len(self.categories)

    @property
    def feature_names(self) -> list[str]:
        return [f"{self.name}={category}" for category in self.categories]

    def encode(self, column: Column) -> Matrix:
        """The 0/1 columns, as a sparse matrix."""
        from scipy import sparse

        codes = column.places_in(self.categories)
        if unseen := Unseen.among(column, codes):
            unseen.warn()
        known = codes >= 0
        ends = np.concatenate([[0], np.cumsum(known)], dtype=np.int32)
        return sparse.csr_array((np.ones(ends[-1]), codes[known], ends), shape=(len(codes), len(self.categories)))


@dataclass(frozen=True, eq=False)
class SparseScaling:
    """Divides each svmlight column by its largest absolute value, which keeps the zeros."""

    first_index: int
    divisors: Array

    @classmethod
    def learn(cls, features: Matrix, first_index: int, scale: bool) -> "SparseScaling":
        largest = np.zeros(features.shape[1])
        if scale:
            np.maximum.at(largest, features.indices, abs(features.data))
        largest[largest == 0] = 1
        return cls(first_index, largest)

    @property
    def indices(self) -> range:
        return range(self.first_index, self.first_index + len(self.divisors))

    def encode(self, features: Matrix) -> Matrix:
        from scipy import sparse

        scaled = sparse.csr_array(features, dtype=float, copy=True)
        scaled.data /= self.divisors[scaled.indices]
        return scaled


Encoder = Numeric | OneHot | Text | Date
