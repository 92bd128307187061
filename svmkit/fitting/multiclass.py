"""Any number of classes, as a two-class problem for each pair of them, or for each against the rest."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import combinations

import numpy as np

from svmkit.base.arrays import Array
from svmkit.base.sample import UNLABELLED, Sample


def pairs(sample: Sample, classes: int) -> list[Callable[[], Sample]]:
    """For each pair of classes, what makes its rows, with y = +1 for the later class."""

    def pair(first: int, second: int) -> Sample:
        return (sample if classes > 2 else sample.bare).derive(_pair, first, second)

    return [partial(pair, *two) for two in combinations(range(classes), 2)]


def _pair(block: Sample, first: int, second: int) -> Sample:
    both = block.take(np.flatnonzero((block.y == first) | (block.y == second)))
    return replace(both, y=np.where(both.y == second, 1.0, -1.0))


def against_the_rest(sample: Sample, classes: int) -> list[Callable[[], Sample]]:
    """Likewise all rows, with y = +1 for each class in turn. An unlabelled row may be of neither class of a pair."""

    def against(positive: int) -> Sample:
        y = np.where(sample.y == positive, 1.0, -1.0) * (sample.y != UNLABELLED)
        return replace(sample, y=y, positive=positive)

    return [partial(against, positive) for positive in (range(classes) if classes > 2 else [1])]


def sides(problems: int) -> Array:
    """A row for each pair of classes, with −1 in the column of its first class and +1 in that of its second."""
    identity = np.eye(round((1 + (1 + 8 * problems) ** 0.5) / 2))
    first, second = np.triu_indices(len(identity), 1)
    return identity[second] - identity[first]


def is_decided(scores: Array, error: Array, one_vs_rest: bool) -> Array:
    """Whether each row has one winner, whatever its scores are within their errors."""
    if scores.shape[1] == 1:
        return np.abs(scores[:, 0]) > error[:, 0] + 1e-8
    least, most = scores - error, scores + error
    if not one_vs_rest:
        later, earlier = (sides(scores.shape[1]) == side for side in (1, -1))
        wins, losses = (least > 1e-8).astype(np.float32), (most < -1e-8).astype(np.float32)
        least, most = wins @ later + losses @ earlier, later.shape[1] - 1 - losses @ later - wins @ earlier
    return np.count_nonzero(most >= least.max(axis=1, keepdims=True), axis=1) == 1


def class_scores(scores: Array, classes: int, one_vs_rest: bool = False) -> Array:
    """Each class's votes, plus its summed scores squeezed below a third of a vote to break ties.

    Two classes have just their one score, and classes against the rest have their own.
    """
    if classes == 2:
        return scores[:, 0]
    if one_vs_rest:
        return scores
    votes, margins = np.zeros((2, len(scores), classes))
    for score, (first, second) in zip(scores.T, combinations(range(classes), 2), strict=True):
        # A pair's vote is split on its boundary, where rounding alone would decide it.
        vote = np.clip(0.5 + 1e8 * score, 0, 1).round(1)
        votes[:, first] += 1 - vote
        votes[:, second] += vote
        margins[:, first] -= score
        margins[:, second] += score
    return votes + margins / (3 * (1 + np.abs(margins)))


def winners(scores: Array) -> Array:
    """Each row's class, from `class_scores`."""
    return (scores > 0).astype(int) if scores.ndim == 1 else scores.argmax(axis=1)
