"""Any number of classes, as a two-class problem for each pair of them."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations

import numpy as np

from svmkit.arrays import Array
from svmkit.sample import Sample


def pairs(sample: Sample, classes: int) -> Iterator[Sample]:
    """The rows of each pair of classes, with y = +1 for the later class."""
    for first, second in combinations(range(classes), 2):
        pair = sample.take(np.flatnonzero((sample.y == first) | (sample.y == second)))
        yield replace(pair, y=np.where(pair.y == second, 1.0, -1.0))


def class_scores(scores: Array, classes: int) -> Array:
    """Each class's votes, plus its summed scores squeezed below a third of a vote to break ties.

    Two classes have just their one score.
    """
    if classes == 2:
        return scores[:, 0]
    votes, margins = np.zeros((2, len(scores), classes))
    for score, (first, second) in zip(scores.T, combinations(range(classes), 2), strict=True):
        # A pair's vote is split on its boundary, where rounding alone would decide it.
        vote = np.clip(0.5 + 1e8 * score, 0, 1).round(1)
        votes[:, first] += 1 - vote
        votes[:, second] += vote
        margins[:, first] -= score
        margins[:, second] += score
    return votes + margins / (3 * (1 + np.abs(margins)))
