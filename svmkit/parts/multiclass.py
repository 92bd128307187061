"""Multiclass schemes: from any number of classes to two-class problems, and from their scores back to the classes."""

from abc import ABC, abstractmethod
from functools import lru_cache
from typing import Any

import numpy as np

from svmkit.base.arrays import Array, Matrix
from svmkit.base.errors import InputError
from svmkit.parts.base import Part


class Multiclass(Part, ABC):
    """An output code. It is used for three classes or more; two are always one problem.

    `scores` have a row for each row of X, and a column for each problem.
    """

    kind = "multiclass"

    @abstractmethod
    def coding(self, classes: int) -> Matrix:
        """A row for each problem, with the side of each class: +1, −1, or 0 to leave the class out. It may be sparse.

        The size of an entry multiplies the weights of that class's rows.
        """

    def class_scores(self, scores: Array, classes: int) -> Array:
        """A column for each class, of which the highest wins. By default, the sum of the scores on the class's side."""
        return scores @ checked_coding(self, classes).sign()

    def pair_scores(self, scores: Array, classes: int) -> Array:
        """For probabilities: a column for each pair of classes, in the order of `triu_indices`, high for the later."""
        own, (first, second) = self.class_scores(scores, classes), np.triu_indices(classes, 1)
        return own[:, second] - own[:, first]

    def is_decided(self, scores: Array, error: Array, classes: int) -> Array:
        """Whether each row has one winner, whatever its scores are within their errors.

        A scheme that can tell lets `predict` work in single precision.
        """
        return np.zeros(len(scores), bool)


@lru_cache(maxsize=16)
def checked_coding(scheme: Multiclass | None, classes: int) -> Any:
    """A scheme's coding as a CSR matrix. Two classes need no scheme, and without classes all rows are one problem."""
    from scipy import sparse

    if scheme is None or classes < 3:
        return sparse.csr_array([[-1.0, 1.0]] if classes else [[1.0]])
    coding = sparse.csr_array(scheme.coding(classes), dtype=float, copy=True)
    coding.eliminate_zeros()
    coding.sum_duplicates()
    sides = [np.diff(side.indptr).all() for side in (coding > 0, coding < 0)]
    if coding.shape[1:] != (classes,) or not (all(sides) and np.bincount(coding.indices, minlength=classes).all()):
        raise InputError(
            f"The coding of the multiclass scheme {scheme.name} must have a column for each of the {classes} classes. "
            "Each row needs a class on either side, and each class a side in some row."
        )
    return coding
