"""How well scores put the rows of each group in the order of their targets."""

from math import nan

import numpy as np

from svmkit.base.arrays import Array


def pairwise_accuracy(y: Array, scores: Array, weights: Array, groups: Array) -> float:
    """The share of the pairs in one group, with different targets, that the scores order rightly. A tie counts half.

    No pair is formed. Two ranks first differ in one bit, so for each bit this counts as for the area under a ROC curve.
    """
    ranks = np.unique(y, return_inverse=True)[1]
    right = total = 0.0
    for bit in range(int(ranks.max()).bit_length()):
        order = np.lexsort((scores, prefix := ranks >> (bit + 1), groups))
        better, own = (ranks[order] >> bit & 1).astype(bool), weights[order]
        block, tie = _runs(groups[order], prefix[order]), _runs(groups[order], prefix[order], scores[order])
        worse = np.bincount(tie, own * ~better)
        before = worse.cumsum() - worse
        below = before[tie] - before[tie[block.searchsorted(block)]] + worse[tie] / 2
        right += (own * better) @ below
        total += (own * better) @ np.bincount(block, own * ~better)[block]
    return float(right / total) if total else nan


def ndcg(y: Array, scores: Array, weights: Array, groups: Array, top: int | None = None) -> float:
    """The mean over the groups of Σ y/log₂(1 + place) for the `top` places, as a share of the most that it could be.

    Tied rows share their gains, as in scikit-learn. A group counts by its rows' mean weight, and only if it has a gain.
    """
    groups = np.unique(groups, return_inverse=True)[1]

    def gains(by: Array) -> Array:
        order = np.lexsort((-by, groups))
        own, tie = groups[order], _runs(groups[order], by[order])
        place = 1 + np.arange(len(y)) - own.searchsorted(own)
        shared = (np.bincount(tie, y[order]) / np.bincount(tie))[tie]
        return np.bincount(own, shared * (place <= (top or len(y))) / np.log2(1 + place))

    if y.min() < 0 or not (some := (best := gains(y)) > 0).any():
        return nan
    counts = np.bincount(groups, weights) / np.bincount(groups)
    return float(np.average(gains(scores)[some] / best[some], weights=counts[some]))


def _runs(*keys: Array) -> Array:
    """Numbers the runs of rows that are equal in all keys."""
    return np.append(0, np.any([key[1:] != key[:-1] for key in keys], axis=0).cumsum())
