"""The rows that are most worth checking.

The likeliest wrong labels teach a fit little, since it would correct those anyway. It learns most from rows that
resemble many others with the same label, and more so where those are in doubt.
"""

import heapq

import numpy as np

from svmkit.base.arrays import Array, Matrix, dense

# The rows that are compared with each other at once. A longer review is chosen from several such pools.
_POOL, _MOST_FROM_A_POOL = 3000, 750
# A row with no doubt counts for this much, since the scores cannot see a mistake that they have learnt.
_UNDOUBTED = 0.4


def worth_checking(X: Matrix, y: Array, doubt: Array, count: int, random: np.random.Generator) -> Array:
    """So many rows, or all if there are fewer. `doubt` is the chance that a row's label is wrong."""
    if count >= len(y):
        return np.arange(len(y))
    worth, pools = _UNDOUBTED + np.sqrt(doubt), -(count // -_MOST_FROM_A_POOL)
    rows, chosen = random.permutation(len(y))[: pools * _POOL], []
    for pool, places in zip(np.array_split(rows, pools), np.array_split(np.arange(count), pools), strict=True):
        likeness = _likeness(X[pool]) * (y[pool, None] == y[pool])
        chosen.append(pool[_covering(likeness, worth[pool].astype(np.float32), len(places))])
    return np.concatenate(chosen)


def _likeness(X: Matrix) -> Array:
    """1 for equal rows, falling to 0 at the mean squared distance."""
    products = dense(X @ X.T).astype(np.float32)
    distances = products.diagonal() + products.diagonal()[:, None] - 2 * products
    return np.maximum(1 - distances / (distances.mean() or 1), 0)


def _covering(likeness: Array, worth: Array, count: int) -> list[int]:
    """Greedily maximise Σⱼ worthⱼ·(row j's likeness to the nearest chosen row), the problem of facility location.

    A row's gain only falls as others are chosen, so only that of the leading row has to be brought up to date.
    """
    queue = sorted((-float(gain), row) for row, gain in enumerate(likeness @ worth))
    covered, chosen = np.zeros_like(worth), list[int]()
    while len(chosen) < count:
        _, row = heapq.heappop(queue)
        gain = float(np.maximum(likeness[row] - covered, 0) @ worth)
        if queue and gain < -queue[0][0]:
            heapq.heappush(queue, (-gain, row))
        else:
            chosen.append(row)
            covered = np.maximum(covered, likeness[row])
    return chosen
