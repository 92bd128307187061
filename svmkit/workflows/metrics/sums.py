"""What the usual metrics follow from. Each adds up over sets of rows, so a cluster's workers send only these.

The formulas are scikit-learn's. Its functions check their input on each call, which takes longer than a small fit.
"""

from dataclasses import dataclass
from math import hypot, nan, sqrt
from typing import Any

import numpy as np

from svmkit.base.arrays import Array
from svmkit.data.spread import Spread
from svmkit.data.targets import label_key

# A sum with more different scores than this rounds them to so many bits, which bounds its size.
_MOST_SCORES, _ROUNDED_BITS = 2**18, 13


@dataclass(frozen=True, eq=False)
class Confusion:
    """`matrix[i, j]` is the weight of the rows of class i that were given class j."""

    labels: list[Any]
    matrix: Array

    @classmethod
    def of(cls, labels: list[Any], right: Array, predicted: Array, weights: Array) -> "Confusion":
        """From indices into the labels."""
        count = len(labels)
        return cls(labels, np.bincount(right * count + predicted, weights, count**2).reshape(count, count))

    @classmethod
    def of_labels(cls, right: Array, predicted: Array, weights: Array) -> "Confusion":
        """From labels that are text. They come out in the order of a table's classes."""
        labels, codes = np.unique(np.r_[right, predicted], return_inverse=True)
        return cls([], np.zeros((0, 0))) + cls.of(labels.tolist(), codes[: len(right)], codes[len(right) :], weights)

    def __add__(self, other: "Confusion") -> "Confusion":
        places = {label: k for k, label in enumerate(sorted({*self.labels, *other.labels}, key=label_key))}
        matrix = np.zeros((len(places), len(places)))
        for part in (self, other):
            own = [places[label] for label in part.labels]
            matrix[np.ix_(own, own)] += part.matrix
        return Confusion(list(places), matrix)

    @property
    def weight(self) -> float:
        return float(self.matrix.sum())

    @property
    def flat(self) -> bool:
        """Whether all rows got one answer."""
        return bool(np.count_nonzero(self.matrix.any(axis=0)) < 2)

    @property
    def totals(self) -> dict[Any, float]:
        """The weight of each class that has any."""
        return {label: n for label, n in zip(self.labels, self.matrix.sum(axis=1).tolist(), strict=True) if n}

    @property
    def trivial(self) -> "Confusion":
        """That of always answering the commonest class."""
        matrix, totals = np.zeros_like(self.matrix), self.matrix.sum(axis=1)
        matrix[:, totals.argmax()] = totals
        return Confusion(self.labels, matrix)

    def fractions(self, name: str) -> tuple[Array, Array]:
        """Each class's numerator and denominator of its recall, precision, f1 or jaccard."""
        hits, right, given = self.matrix.diagonal(), self.matrix.sum(axis=1), self.matrix.sum(axis=0)
        either = right + given
        return hits, {"recall": right, "precision": given, "f1": either / 2, "jaccard": either - hits}[name]

    def by_class(self, name: str) -> dict[Any, float]:
        """One of the `fractions`, for the classes where it is defined."""
        parts, wholes = (each.tolist() for each in self.fractions(name))
        return {label: part / whole for label, part, whole in zip(self.labels, parts, wholes, strict=True) if whole}

    def averaged(self, name: str, average: str | None) -> float:
        """A fraction's macro, micro or weighted average; by default that of the later of two classes. 0/0 is 0."""
        parts, wholes = self.fractions(name)
        if average == "micro":
            return float(parts.sum() / wholes.sum())
        shares, right = parts / np.where(wholes > 0, wholes, 1), self.matrix.sum(axis=1)
        if average is None:
            return float(shares[1]) if len(shares) == 2 else nan
        weights = right if average == "weighted" else right + self.matrix.sum(axis=0) > 0
        return float(shares @ weights / weights.sum())

    @property
    def accuracy(self) -> float:
        return float(self.matrix.trace()) / self.weight

    @property
    def balanced_accuracy(self) -> float:
        recalls = self.by_class("recall").values()
        return sum(recalls) / len(recalls)

    @property
    def matthews_corrcoef(self) -> float:
        if self.flat or len(self.totals) < 2:
            return 0.0
        right, given = self.matrix.sum(axis=1) / self.weight, self.matrix.sum(axis=0) / self.weight
        return float((self.accuracy - right @ given) / sqrt(right @ (1 - right) * (given @ (1 - given))))


@dataclass(frozen=True)
class Residuals:
    """The spreads of the right numbers, of the predicted ones, of right − predicted, and of its absolute value."""

    right: Spread
    predicted: Spread
    errors: Spread
    distances: Spread

    @classmethod
    def of(cls, right: Array, predicted: Array, weights: Array) -> "Residuals":
        errors = right - predicted
        return cls(*(Spread.of(values, weights) for values in (right, predicted, errors, abs(errors))))

    def __add__(self, other: "Residuals") -> "Residuals":
        return Residuals(*(own + getattr(other, name) for name, own in vars(self).items()))

    @property
    def weight(self) -> float:
        return self.right.weight

    @property
    def flat(self) -> bool:
        return not self.predicted.deviation

    @property
    def mae(self) -> float:
        return self.distances.mean

    @property
    def rmse(self) -> float:
        return hypot(self.errors.mean, self.errors.deviation)

    @property
    def mse(self) -> float:
        return self.rmse * self.rmse

    @property
    def r2(self) -> float:
        return 1 - (self.rmse / self.right.deviation) ** 2 if self.right.deviation else nan

    def pinball(self, q: float) -> float:
        """max(q·u, (q − 1)·u) is |u|/2 + (q − 1/2)·u."""
        return self.mae / 2 + (q - 0.5) * self.errors.mean


@dataclass(frozen=True, eq=False)
class RocCounts:
    """The different scores, from the highest down, with the weight of the negative and the positive rows at each."""

    scores: Array
    negatives: Array
    positives: Array

    @classmethod
    def of(cls, scores: Array, negatives: Array, positives: Array) -> "RocCounts":
        """From scores in any order, which may repeat."""
        lowered, places = np.unique(-scores, return_inverse=True)
        return cls(-lowered, np.bincount(places, negatives), np.bincount(places, positives))

    def __add__(self, other: "RocCounts") -> "RocCounts":
        scores, negatives, positives = (np.r_[own, getattr(other, name)] for name, own in vars(self).items())
        if len(scores) > _MOST_SCORES:
            mantissas, exponents = np.frexp(scores)
            scores = np.ldexp(np.round(np.ldexp(mantissas, _ROUNDED_BITS)), exponents - _ROUNDED_BITS)
        return self.of(scores, negatives, positives)

    @property
    def roc_auc(self) -> float:
        """The chance that a positive row scores above a negative one. A tie counts half."""
        pairs = self.positives.sum() * self.negatives.sum()
        return float(self.negatives @ (self.positives.cumsum() - self.positives / 2) / pairs) if pairs else nan

    @property
    def precisions(self) -> Array:
        """With the threshold just under each score."""
        return self.positives.cumsum() / (self.positives + self.negatives).cumsum()

    @property
    def average_precision(self) -> float:
        return float(self.positives @ self.precisions / (self.positives.sum() or 1))
