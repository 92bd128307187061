"""Constraint sets. A column is a name, or an index: from 0 in Python, from 1 on the command line."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import inf

import numpy as np

from svmkit import (
    Array,
    BallConstraint,
    BoundConstraint,
    Column,
    Columns,
    Finite,
    Fraction,
    InputError,
    LinearConstraint,
    NonNegative,
    PoolConstraint,
    Positive,
    Sample,
    ScoreConstraint,
)

Limits = float | Sequence[float]
# With fewer labelled rows, the pilot's mean is mostly chance.
_FEWEST_FOR_A_PILOT = 10


class Nonnegative(BoundConstraint):
    """w ≥ 0"""

    name = "nonnegative"

    def bounds(self, columns: Columns) -> tuple[float, float]:
        return 0, inf


@dataclass(frozen=True)
class Box(BoundConstraint):
    """lower ≤ w ≤ upper

    Each bound is one number, or a list with one for each column.
    """

    name = "box"
    examples = ("box(lower=-0.2, upper=0.3)", "box(lower=[0.1, -1, -inf, 0, 0], upper=2)")

    lower: Limits = -inf
    upper: Limits = inf

    def bounds(self, columns: Columns) -> tuple[Array, Array]:
        return _one_each(self, columns.count, "columns")


@dataclass(frozen=True)
class Monotone(BoundConstraint):
    """wⱼ ≥ 0 for the increasing columns j, and wⱼ ≤ 0 for the decreasing ones

    The score then never falls, or never rises, with those columns.
    """

    name = "monotone"
    examples = ("monotone(increasing=[1, 2], decreasing=[3])",)

    increasing: Sequence[Column] | Column = ()
    decreasing: Sequence[Column] | Column = ()

    def bounds(self, columns: Columns) -> tuple[Array, Array]:
        lower, upper = np.full(columns.count, -inf), np.full(columns.count, inf)
        for limit, named in ((lower, self.increasing), (upper, self.decreasing)):
            limit[[columns.index(column) for column in ([named] if isinstance(named, int | str) else named)]] = 0
        return lower, upper


@dataclass(frozen=True)
class LinearBounds(LinearConstraint):
    """lower ≤ A·w ≤ upper

    A is a list of rows, or one row. Each bound is one number, or a list with one for each row.
    """

    name = "linear"
    examples = ("linear(A=[[1, 1, 1, 1, 1], [1, -1, 0, 0, 0]], lower=[1, -inf], upper=[1, 0])",)

    A: Sequence[Sequence[Finite]] | Sequence[Finite]
    lower: Limits = -inf
    upper: Limits = inf

    def rows(self, columns: Columns) -> tuple[Array, Array, Array]:
        rows = self.A if self.A and isinstance(self.A[0], tuple) else [self.A]
        if any(np.size(row) != columns.count for row in rows):
            raise InputError(
                f"Each row of A in the constraint linear needs {columns.count} numbers, one for each column."
            )
        return np.array(rows), *_one_each(self, len(rows), "rows of A")


@dataclass(frozen=True)
class NormBall(BallConstraint):
    """‖w‖₂ ≤ radius

    With a kernel and l2, this is the RKHS norm.
    """

    name = "norm_ball"
    examples = ("norm_ball(radius=0.8)",)

    radius: Positive = 1.0


@dataclass(frozen=True)
class Fairness(ScoreConstraint):
    """|covariance of f with the column| ≤ limit

    The covariance is over the training rows, under their weights. It works with kernels.
    """

    name = "fairness"
    examples = ("fairness(column=1, limit=0.05)",)

    column: Column
    limit: NonNegative = 0.0

    def combinations(self, sample: Sample) -> tuple[Array, float, float]:
        share, z = sample.weight / sample.weight.sum(), sample.column(self.column)
        z = z - share @ z if np.ptp(z) else np.zeros(len(z))
        # In units of the column's spread, so that the tolerance on violations does not depend on them.
        spread = float(np.sqrt(share @ z**2)) or 1.0
        return (share * z / spread)[None], -self.limit / spread, self.limit / spread


@dataclass(frozen=True)
class Balance(PoolConstraint):
    """the mean of f over the unlabelled rows is between the mean label and the mean under a pilot fit

    Without it, all the unlabelled rows can fall on one side. The mean label suits scores near ±1. The pilot, which is
    fitted to the labelled rows alone, knows how far beyond those they go, if it has ten rows or more. Its scores
    within ±1 move the mean by at most the mean label's standard error.

    If the unlabelled rows have other class shares, give positive_fraction: the later class's share, or a list with
    each class's. The mean is then 2·positive_fraction − 1 or, if it is farther from 0, that of the pilot after a shift
    that makes it predict this share.

    Source: After Chapelle and Zien, 2005, who fix the mean at the mean label.
    """

    name = "balance"

    positive_fraction: Fraction | Sequence[Fraction] | None = None

    def check(self) -> None:
        if isinstance(self.positive_fraction, tuple) and abs(sum(self.positive_fraction) - 1) > 0.02:
            raise InputError(f"The shares in positive_fraction sum to {sum(self.positive_fraction):g}. Make that 1.")

    def shares(self, labelled: Array) -> Array:
        if (given := self.positive_fraction) is None:
            return labelled
        shares = np.array([1 - given, given] if isinstance(given, float) else given)
        if len(shares) != len(labelled):
            raise InputError(
                f"positive_fraction gives {len(shares)} shares, but there are {len(labelled)} classes. "
                "Give a list with one share for each class, in the order of classes_."
            )
        return shares / shares.sum()

    def combinations(self, sample: Sample) -> tuple[Array, float, float]:
        pool = sample.weight * (sample.y == 0)
        if not pool.any():
            return np.empty((0, len(sample))), 0, 0
        assert sample.shares is not None
        share = float(self.shares(sample.shares)[sample.positive])
        means, labels = [2 * share - 1], sample.weight[sample.y != 0].sum() / min(sample.weight.mean(), 1)
        if sample.pilot is not None and labels >= _FEWEST_FOR_A_PILOT:
            whole, within = (float(np.average(f, weights=pool)) for f in (sample.pilot, sample.pilot.clip(-1, 1)))
            if self.positive_fraction is None:
                # A weak pilot leans to the larger class, so within ±1 it may stray only as far as the mean label could.
                error = 2 * np.sqrt(share * (1 - share) / labels)
                end = whole - within + np.clip(within, means[0] - error, means[0] + error)
                means.append(float(np.median([means[0], end, whole])))
            else:
                shift = np.quantile(sample.pilot[pool > 0], 1 - share, weights=pool[pool > 0], method="inverted_cdf")
                means = [max(whole - float(shift), means[0], key=abs)]
        return (pool / pool.sum())[None], min(means), max(means)


def _one_each(part: Box | LinearBounds, count: int, things: str) -> tuple[Array, Array]:
    for name in ("lower", "upper"):
        if np.ndim(limit := getattr(part, name)) and len(limit) != count:
            raise InputError(
                f"{name} of the constraint {part.name} has {len(limit)} numbers for {count} {things}. "
                "Give one for each, or a single number."
            )
    return np.broadcast_to(part.lower, count), np.broadcast_to(part.upper, count)


PARTS = (Nonnegative, Box, Monotone, LinearBounds, NormBall, Fairness, Balance)
