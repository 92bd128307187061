"""How one input becomes numbers. The fields of these classes are stored in model files."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from svmkit.base.arrays import Array, Matrix
from svmkit.base.errors import warn
from svmkit.base.medians import median
from svmkit.data.column import Column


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
        warn(f"{message} They count as empty.", UnseenData, stacklevel=3)


@dataclass(frozen=True)
class Numeric:
    """(x − mean) / scale, where x is `fill` for an empty cell."""

    name: str
    fill: float
    mean: float
    scale: float

    @classmethod
    def learn(cls, column: Column, weights: Array, scale: bool) -> "Numeric":
        if column.empty.all():
            return cls.unused(column.name)
        # Halves cannot overflow.
        fill = 2 * float(median(column.numbers()[~column.empty] / 2, weights[~column.empty]))
        mean, deviation = moments(np.where(column.empty, fill, column.values), weights) if scale else (0.0, 1.0)
        return cls(column.name, fill, mean, deviation)

    @classmethod
    def unused(cls, name: str) -> "Numeric":
        """For a column without a value in training. Nothing is learnt from it, so later values must not count."""
        return cls(name, 0.0, 0.0, np.inf)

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

    name: str
    categories: list[str]

    @classmethod
    def learn(cls, column: Column) -> "OneHot":
        return cls(column.name, sorted(column.distinct()))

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


def moments(values: Array, weights: Array) -> tuple[float, float]:
    """The mean and the population standard deviation, which is 1 for a constant."""
    if values.min() == values.max():
        return float(values[0]), 1.0  # a computed mean would round, and leave a deviation of pure noise
    # Dividing by a power of two is exact, and keeps the squares from overflowing or vanishing.
    exponent = np.frexp(abs(values).max())[1]
    unit = np.ldexp(values, -exponent)
    # np.average gives the same, at several times the cost for each column of a wide table.
    mean = (unit * weights).sum() / (total := weights.sum())
    deviation = np.sqrt(((unit - mean) ** 2 * weights).sum() / total)
    return float(np.ldexp(mean, exponent)), float(np.ldexp(deviation, exponent)) or 1.0
