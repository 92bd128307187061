"""Finding fuzzy rules: cluster the rows, and keep the clusters that help to explain the targets.

Nothing is random, so the rules do not depend on the rows' order, and a row of weight k counts as k rows.
"""

import heapq
from typing import NamedTuple, Self

import numpy as np

from svmkit import Array, Matrix, check_time

_POWER_STEPS, _LLOYD_STEPS = 4, 3
# A variance below this share of the mean square is rounding.
_CONSTANT = 1e-13
# Scores are rounded to so many digits before they are compared, so that the order of a sum does not settle a tie.
_DIGITS = 9
# Keeps near copies of a chosen rule from looking useful, as a share of a usual rule's variance.
_RIDGE = 1e-4


class Cluster(NamedTuple):
    """Some rows, with their total weight, and the mean and variance of each column."""

    rows: Array
    weight: float
    mean: Array
    variance: Array

    @classmethod
    def of(cls, X: Matrix, weight: Array, rows: Array) -> Self:
        some, shares = X[rows], weight[rows] / weight[rows].sum()
        mean, square = shares @ some, shares @ (some * some)
        variance = square - mean**2
        return cls(rows, float(weight[rows].sum()), mean, np.where(variance > _CONSTANT * square, variance, 0))


def clusters(X: Matrix, weight: Array, labels: Array, count: int, scale: Array) -> list[Cluster]:
    """Start from a cluster for each label, and halve the most scattered one until there are `count`.

    Distances are between the rows times `scale`.
    """
    heap: list[tuple[float, int, Cluster]] = []
    pending, made = [np.flatnonzero(labels == label) for label in np.unique(labels)], 0
    while True:
        for rows in pending:
            cluster, made = Cluster.of(X, weight, rows), made + 1
            scatter = cluster.weight / weight.sum() * (cluster.variance @ scale**2)
            heapq.heappush(heap, (-round(scatter, _DIGITS), made, cluster))
        if len(heap) >= count or not heap[0][0]:
            return [cluster for _, _, cluster in sorted(heap, key=lambda entry: entry[1])]
        check_time(X.size)
        pending = _halves(X, weight, heapq.heappop(heap)[2], scale)


def _halves(X: Matrix, weight: Array, cluster: Cluster, scale: Array) -> list[Array]:
    """Cut across the principal axis, and then move the cut as in 2-means (Boley, 1998)."""
    some, own, mean = X[cluster.rows], weight[cluster.rows], cluster.mean
    direction = np.eye(1, len(scale), np.round(cluster.variance * scale**2, _DIGITS).argmax())[0] * scale
    for _ in range(_POWER_STEPS):
        direction = (own * (some @ direction - mean @ direction)) @ some * scale
        direction *= scale / np.linalg.norm(direction)
    upper = _above(some @ direction - mean @ direction)
    for _ in range(_LLOYD_STEPS):
        high, low = ((own * side) @ some / (own @ side) for side in (upper, ~upper))
        direction = (high - low) * scale**2
        upper = _above(some @ direction - (high + low) @ direction / 2)
    return [cluster.rows[upper], cluster.rows[~upper]]


def _above(heights: Array) -> Array:
    """The rows above a cut by more than rounding, or at least the highest."""
    return heights >= min(10.0**-_DIGITS * np.abs(heights).max(), heights.max())


def useful(firing: Array, targets: Array, weight: Array, least_gain: float) -> Array:
    """The rules that orthogonal least squares takes, best first (Chen, Cowan and Grant, 1991).

    It stops when the next would explain no more than `least_gain` of what is left of the targets' variance.
    """
    shares = weight[:, None] / weight.sum()
    both = np.hstack([firing, targets])
    both = (both - (shares * both).sum(axis=0)) * np.sqrt(shares)
    S, count = both.T @ both, firing.shape[1]
    taken: list[int] = []
    ridge = _RIDGE * S.diagonal()[:count].mean() + np.finfo(float).tiny
    for _ in range(count):
        variances = S.diagonal()[:count] + ridge
        gains = (S[:count, count:] ** 2).sum(axis=1) / variances / (S.diagonal()[count:].sum() + ridge)
        gains[taken] = -1
        best = int(np.round(gains, _DIGITS).argmax())
        if taken and gains[best] <= least_gain:
            break
        taken.append(best)
        S -= np.outer(S[best], S[best] / variances[best])
    return np.array(taken)
