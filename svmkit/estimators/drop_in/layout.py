"""LIBSVM's layout of the support vectors and their coefficients.

The vectors are grouped by class. One of class c has a coefficient against each other class o: in row o − 1
if o > c, and in row o otherwise. A pair's score is positive for its earlier class, which is the opposite of
a Predictor's. Without classes there is one group and one row, and the sign is a Predictor's.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

from svmkit.base.arrays import Array, Matrix


@dataclass(frozen=True, eq=False)
class Layout:
    """`columns` gives each support vector's column in the planes, and `counts` the size of each group."""

    columns: Array
    counts: Array
    coefficients: Array

    @classmethod
    def of(cls, planes: Matrix, classes: int) -> Self:
        """From a row of coefficients for each plane, signed as in a Predictor. `classes` is 0 if there are none."""
        entries = sparse.coo_array(planes)
        (pair, column), values, width = entries.coords, entries.data, planes.shape[1]
        if not classes:
            order = np.argsort(column)
            return cls(column[order], np.array([len(column)]), values[order][None])
        first, second = (side[pair] for side in np.triu_indices(classes, 1))
        # Under the hinge the sign tells a vector's class. Under other losses it is the class that its pairs share.
        cells = np.stack([first, second]) * width + column
        uses = np.bincount(cells.ravel())[cells]
        is_first = np.where(uses[0] == uses[1], values < 0, uses[0] > uses[1])
        vectors, place = np.unique(np.where(is_first, *cells), return_inverse=True)
        coefficients = np.zeros((classes - 1, len(vectors)))
        coefficients[np.where(is_first, second - 1, first), place] = -values
        owners, columns = np.divmod(vectors, max(width, 1))
        return cls(columns, np.bincount(owners, minlength=classes), coefficients)

    def planes(self, classes: int) -> Matrix:
        """The inverse of `of`, with a column for each support vector in turn."""
        if not classes:
            return sparse.csr_array(self.coefficients)
        row, vector = np.nonzero(self.coefficients)
        owner = np.repeat(np.arange(classes), self.counts)[vector]
        pair = _pair_numbers(classes)[owner, row + (row >= owner)]
        shape = classes * (classes - 1) // 2, len(self.columns)
        return sparse.csr_array((-self.coefficients[row, vector], (pair, vector)), shape=shape)


def pairs_in_order(order: Array) -> tuple[Array, Array]:
    """With the classes taken in this order: the former number of each pair, and −1 if it is turned round, else 1."""
    first, second = (order[side] for side in np.triu_indices(len(order), 1))
    return _pair_numbers(len(order))[first, second], np.where(first < second, 1.0, -1.0)


def _pair_numbers(classes: int) -> Array:
    numbers = np.zeros((classes, classes), int)
    numbers[np.triu_indices(classes, 1)] = np.arange(classes * (classes - 1) // 2)
    return numbers + numbers.T
