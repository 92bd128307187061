"""Ways to fit more than two classes."""

from functools import lru_cache
from typing import Any

import numpy as np

from svmkit import Array, Matrix, Multiclass

# A pair's vote is split within this distance of its boundary, where rounding alone would decide it.
_TIE = 1e-8
# Up to so many classes, a dense product with the coding takes less time than SciPy needs to start a sparse one.
_FEW_CLASSES = 32


class OneVsOne(Multiclass):
    """A problem for each pair of classes. The class that wins most pairs is predicted.

    The default. Its problems are small, so it is the faster scheme with a kernel. A class's score is its votes, plus
    its summed scores squeezed below a third of a vote to break ties.
    """

    name = "ovo"

    def coding(self, classes: int) -> Matrix:
        return _pairs(classes).T

    def class_scores(self, scores: Array, classes: int) -> Array:
        later, pairs = np.rint(np.clip(5 + scores * (10 / _TIE), 0, 10)), _by_pair(classes)  # in tenths of a vote
        margins = scores @ pairs
        return np.arange(classes)[::-1] + later @ pairs / 10 + margins / (3 * (1 + np.abs(margins)))

    def pair_scores(self, scores: Array, classes: int) -> Array:
        return scores

    def is_decided(self, scores: Array, error: Array, classes: int) -> Array:
        sure, possible = ((scores + sign * (error + _TIE) > 0).T.astype(float) for sign in (-1, 1))
        votes, doubt = _votes((sure + possible) / 2, classes), abs(_pairs(classes)) @ (possible - sure) / 2
        return _has_one_winner((votes - doubt).T, (votes + doubt).T)


class OneVsRest(Multiclass):
    """A problem for each class, against all the others. The class of the highest score is predicted.

    It has fewer planes than ovo, so a linear model of many classes is smaller, and has a row of coef_ for each class.
    It is the default where some rows have no label, as such a row may be of neither class of a pair.
    """

    name = "ovr"

    def coding(self, classes: int) -> Matrix:
        return 2 * np.eye(classes) - 1

    def class_scores(self, scores: Array, classes: int) -> Array:
        return scores

    def is_decided(self, scores: Array, error: Array, classes: int) -> Array:
        return _has_one_winner(scores - error, scores + error)


@lru_cache(maxsize=8)
def _pairs(classes: int) -> Any:
    """A column for each pair, with −1 in the row of its earlier class and +1 in that of its later."""
    from scipy import sparse

    both = np.column_stack(np.triu_indices(classes, 1))
    entries = np.tile([-1.0, 1.0], len(both)), both.ravel(), np.arange(0, both.size + 1, 2)
    return sparse.csc_array(entries, shape=(classes, len(both)))


@lru_cache(maxsize=8)
def _by_pair(classes: int) -> Any:
    return _pairs(classes).T if classes > _FEW_CLASSES else _pairs(classes).T.toarray()


def _votes(later: Array, classes: int) -> Array:
    # Each class starts with the pairs in which it is the earlier, and a win of the later moves that vote.
    return np.arange(classes)[::-1, None] + _pairs(classes) @ later


def _has_one_winner(least: Array, most: Array) -> Array:
    return np.count_nonzero(most >= least.max(axis=1, keepdims=True), axis=1) == 1


PARTS = (OneVsOne, OneVsRest)
