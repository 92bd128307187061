"""Each row's nearest neighbours in a kernel's feature space."""

from collections.abc import Iterator

import numpy as np

from svmkit import Array, Gram, Matrix, check_time, spread

_TREES, _LEAF = 8, 256


def nearest(X: Matrix, gram: Gram, count: int) -> Array:
    """So many rows for each row, itself and then the nearest first.

    Where comparing all pairs would cost more, rows are compared within the leaves of random trees (Dasgupta and
    Freund, 2008). That takes about linear time, and puts some rows that are only nearly as near among the nearest.
    """
    size, leaf = gram.shape[0], max(_LEAF, 8 * count)
    everyone, exact = np.arange(size), size <= _TREES * leaf
    diagonal, work = gram.diagonal(everyone), size * min(size, _TREES * leaf) * gram.entry_cost
    if exact:
        return _among(gram, diagonal, everyone, count)[0]
    # An order that follows the rows' values makes the trees the same however the rows are ordered.
    order = np.argsort(X @ np.sin(np.arange(1, X.shape[1] + 1)), kind="stable")
    near, distances = np.empty((size, _TREES * count), int), np.empty((size, _TREES * count))

    def search(trees: slice) -> None:
        for tree in range(_TREES)[trees]:
            own = slice(tree * count, (tree + 1) * count)
            for rows in _leaves(gram, order, leaf, np.random.default_rng(tree)):
                check_time(work)
                near[rows, own], distances[rows, own] = _among(gram, diagonal, rows, count)

    spread(search, _TREES, work)
    for rows in np.array_split(everyone, 1 + size // leaf**2):
        # A neighbour that several trees found counts once.
        found, apart = _sorted_by(near[rows], near[rows], distances[rows])
        apart[:, 1:][found[:, 1:] == found[:, :-1]] = np.inf
        near[rows, :count] = _sorted_by(apart, found)[0][:, :count]
    return near[:, :count].copy()


def _leaves(gram: Gram, rows: Array, leaf: int, random: np.random.Generator) -> Iterator[Array]:
    """Halve the rows by which of two random ones they are nearer to, until few are left."""
    if len(rows) <= leaf:
        yield rows
        return
    pair = rows[random.choice(len(rows), 2, replace=False)]
    rows = rows[np.argsort(gram.tile(rows, pair, np.empty((len(rows), 2))) @ [1, -1], kind="stable")]
    for half in np.array_split(rows, 2):
        yield from _leaves(gram, half, leaf, random)


def _among(gram: Gram, diagonal: Array, rows: Array, count: int) -> tuple[Array, Array]:
    """Each of these rows' nearest among them, and half their squared distances but for a constant in each row."""
    D = gram.block(rows, rows)
    np.subtract(diagonal[rows] / 2, D, out=D)
    np.fill_diagonal(D, -np.inf)
    some = np.argpartition(D, count - 1, axis=1)[:, :count]
    distances = np.take_along_axis(D, some, 1)
    some, distances = _sorted_by(distances, some, distances)
    return rows[some], distances


def _sorted_by(keys: Array, *arrays: Array) -> list[Array]:
    order = np.argsort(keys, axis=1)
    return [np.take_along_axis(array, order, 1) for array in arrays]
