"""Weightings. Distances are in the kernel's feature space, except for `leverage`."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated, Literal

import numpy as np

from svmkit import (
    Array,
    Count,
    Fraction,
    Gram,
    InputError,
    Matrix,
    Positive,
    Rule,
    Sample,
    Search,
    Weighting,
    dense,
    in_steps,
    median,
    squared_norms,
)
from svmkit_plugins.medians import usual_size
from svmkit_plugins.neighbours import nearest

# The share of two squared lengths that rounding leaves in the squared distance between them.
_ROUNDING = 1e-13


@dataclass(frozen=True)
class ClassCenter(Weighting):
    """1 − dᵢ/(1.001·r), for the distance dᵢ to the mean of the row's class, and the class's largest r

    In regression, dᵢ is the distance of y from the median of its neighbours' targets. That is svmkit's interpretation.

    Source: Lin and Wang, 2002.
    """

    name = "class_center"

    neighbours: Count = 10

    def membership(self, sample: Sample, gram: Gram, task: str) -> Array:
        membership = np.ones(len(sample))
        for rows in _classes(sample, task):
            if task == "regression":
                distance = _surprise(sample, gram, self.neighbours)
            else:
                distance = np.sqrt(_squared_distances(gram, rows, gram.diagonal(rows), sample.weight[rows]))
            membership[rows] = 1 - distance / (1.001 * distance.max() or 1)
        return membership


@dataclass(frozen=True)
class ConfidentTrashy(Weighting):
    """1 above the confident threshold of a score hᵢ, floor below the trashy one, and a power curve between

    The score is Σⱼ yᵢ·yⱼ·K(xᵢ, xⱼ), or with classes the share of the nearest neighbours that agree; in regression,
    the nearness of y to its neighbours' median. The thresholds are quantiles of the score within each class.
    That is svmkit's interpretation.

    Source: Lin and Wang, 2004.
    """

    name = "confident_trashy"
    examples = ("confident_trashy(score=neighbours, floor=0.1, power=2)",)

    confident: Fraction = 0.5
    trashy: Annotated[Fraction, Search([0.02, 0.05, 0.1, 0.2, 0.3])] = 0.05
    power: Positive = 1.0
    score: Literal["kernel", "neighbours"] = "kernel"
    neighbours: Count = 10

    def check(self) -> None:
        if self.trashy > self.confident:
            raise InputError("trashy must not exceed confident: they are the lower and upper quantile of the score.")

    def membership(self, sample: Sample, gram: Gram, task: str) -> Array:
        everyone, membership = np.arange(len(sample)), np.ones(len(sample))
        if task == "regression":
            h = -_surprise(sample, gram, self.neighbours)
        elif self.score == "neighbours" and task == "classification":
            near, votes = _neighbours(sample, gram, self.neighbours)
            h = (votes * (sample.y[near] == sample.y[:, None])).sum(axis=1)
        else:
            h = -_dot(gram, everyone, sample.weight)
            for rows in _classes(sample, task):
                h[rows] += 2 * _dot(gram, rows, sample.weight[rows])
        for rows in _classes(sample, task):
            shares = [self.trashy, self.confident]
            low, high = np.quantile(h[rows], shares, weights=sample.weight[rows], method="inverted_cdf")
            rounding = 1e-10 * np.abs(h[rows]).max()
            rise = np.clip((h[rows] - low - rounding) / (high - low or 1), 0, 1) ** self.power
            membership[rows] = np.where(h[rows] >= high - rounding, 1, self.floor + (1 - self.floor) * rise)
        return membership


@dataclass(frozen=True)
class Kpcm(Weighting):
    """1/(1 + (Dᵢ/ρ)^(1/(m − 1))), for the squared distance Dᵢ to a centre that the memberships themselves weigh

    Kernel possibilistic c-means, with one cluster for each class. ρ is the mean of D at the start.

    Source: Yang, Song and Wang, 2007.
    """

    name = "kpcm"

    m: Annotated[float, Rule("above 1, up to 100", lambda m: 1 < m <= 100), Search([1.25, 1.5, 2, 3, 5])] = 2.0

    def membership(self, sample: Sample, gram: Gram, task: str) -> Array:
        membership = np.ones(len(sample))
        for rows in _classes(sample, task):
            weight, diagonal = sample.weight[rows], gram.diagonal(rows)
            D = _squared_distances(gram, rows, diagonal, weight)
            rho = weight @ D / weight.sum()
            for _ in range(200 if rho else 0):
                with np.errstate(over="ignore"):
                    v = 1 / (1 + (D / rho) ** (1 / (self.m - 1)))
                change, membership[rows] = np.abs(v - membership[rows]).max(), v
                if change < 1e-8:
                    break
                D = _squared_distances(gram, rows, diagonal, weight * (v / v.max()) ** self.m)
        return membership


class Leverage(Weighting):
    """min(1, median(r)/rᵢ)², for the distance rᵢ to the columns' medians

    It discounts far-out rows whatever their labels. This weighting is svmkit's own.
    """

    name = "leverage"
    on_partitions = True

    def membership(self, sample: Sample, gram: Gram, task: str) -> Array:
        filled, weight = sample.total(_filled)
        # A sparse column that is mostly zero has the median 0.
        full = 2 * filled >= 0.99 * weight
        centre = sample.medians(lambda block: (_columns(block.X, full), block.weight))
        r = sample.keep(_distances, full, centre)
        usual = usual_size(sample, r) or 1
        return sample.bare.keep(lambda _, r: (usual / np.maximum(r, usual)) ** 2, r)


def _filled(block: Sample) -> tuple[Array, float]:
    """The weight of each column's stored cells, and that of the rows."""
    X, total = block.X, block.weight.sum()
    if isinstance(X, np.ndarray):
        return np.full(X.shape[1], total), total
    return np.bincount(X.indices, np.repeat(block.weight, np.diff(X.indptr)), X.shape[1]), total


def _columns(X: Matrix, chosen: Array) -> Matrix:
    return X if chosen.all() else X[:, chosen]


def _distances(block: Sample, full: Array, centre: Array) -> Array:
    X, squares, step = (
        _columns(block.X, full),
        squared_norms(block.X[:, ~full].astype(float)),
        1 + 2**17 // (1 + len(centre)),
    )
    for start in range(0, len(block), step):
        squares[start : start + step] += squared_norms(dense(X[start : start + step]) - centre)
    return np.sqrt(squares)


def _classes(sample: Sample, task: str) -> Iterator[Array]:
    labels = sample.y if task == "classification" else np.zeros(len(sample))
    return (np.flatnonzero(labels == label) for label in np.unique(labels))


def _dot(gram: Gram, rows: Array, vector: Array) -> Array:
    """The kernel matrix of some rows with themselves, times a vector, within the time limit."""
    if type(gram).dot is not Gram.dot:
        # It has a product that needs no entries, and is quick.
        return gram.dot(rows, rows, vector)
    steps = in_steps(len(rows), len(rows) * gram.entry_cost)
    return np.concatenate([gram.dot(rows[some], rows, vector) for some in steps])


def _squared_distances(gram: Gram, rows: Array, diagonal: Array, weight: Array) -> Array:
    """From each row to the weighted mean of them all. What is only rounding counts as zero."""
    p = weight / weight.sum()
    with_mean = _dot(gram, rows, p)
    D = diagonal - 2 * with_mean + p @ with_mean
    return np.where(_ROUNDING * (np.abs(diagonal) + p @ np.abs(diagonal)) < D, D, 0)


def _neighbours(sample: Sample, gram: Gram, count: int) -> tuple[Array, Array]:
    """Each row's nearest others, and the votes that each has of `count`. A row of weight k is k rows."""
    everyone, copies = np.arange(len(sample)), sample.weight / min(sample.weight.min(), 1)
    near = nearest(sample.X, gram, min(count + 1, len(sample)))
    available = copies[near] - (near == everyone[:, None])
    return near, np.clip(count - (np.cumsum(available, axis=1) - available), 0, available)


def _surprise(sample: Sample, gram: Gram, count: int) -> Array:
    """The distance of each target from the median of its neighbours'."""
    if len(sample) == 1:
        return np.zeros(1)
    near, votes = _neighbours(sample, gram, count)
    return np.abs(sample.y - median(sample.y[near], votes, axis=1))


PARTS = (ClassCenter, ConfidentTrashy, Kpcm, Leverage)
