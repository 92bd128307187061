"""Some rows' right answers, beside a model's."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from svmkit.base.arrays import Array
from svmkit.base.caching import Caching
from svmkit.workflows.metrics.sums import Confusion, Residuals, RocCounts


@dataclass(frozen=True, eq=False)
class Predictions(Caching):
    """`right` and `predicted` are indices into `classes`, or numbers if that is None. The weights are positive.

    `scores` has a column for each class, with NaN for a class that the model was not trained on. `score` is
    what a scorer gave the model, if the metric has one. Grades are classes that have `positions` on a scale.
    """

    classes: list[Any] | None
    right: Array
    weights: Array
    predicted: Array
    scores: Array
    groups: Array | None = None
    score: float = np.nan
    positions: Array | None = None

    @cached_property
    def sums(self) -> Confusion | Residuals:
        if self.classes is None:
            return Residuals.of(self.right, self.predicted, self.weights)
        return Confusion.of(self.classes, self.right, self.predicted, self.weights)

    @property
    def distances(self) -> Residuals:
        """The errors of grades, on their scale."""
        assert self.positions is not None
        return Residuals.of(self.positions[self.right], self.positions[self.predicted], self.weights)

    def grades(self, predicted: Array, numbers: bool) -> Array:
        """The index of each predicted grade; or, of a regressor's `numbers`, that of the nearest grade."""
        assert self.classes is not None
        if numbers:
            return np.abs(predicted[:, None] - np.array(self.classes, float)).argmin(axis=1)
        labels, places = np.unique(predicted, return_inverse=True)
        return np.array(list(map(self.classes.index, labels)))[places]

    def trivial(self, quantile: float | None = None) -> "Predictions":
        """Those of one answer for all rows: the commonest class, the median grade, the mean, or a quantile."""
        answer: Any
        if self.positions is not None:
            answer = np.quantile(self.right, quantile or 0.5, method="inverted_cdf", weights=self.weights)
        elif self.classes is not None:
            answer = np.bincount(self.right, self.weights).argmax()
        elif quantile:
            answer = np.quantile(self.right, quantile, method="inverted_cdf", weights=self.weights)
        else:
            answer = np.average(self.right, weights=self.weights)
        return replace(self, predicted=np.full(len(self.right), answer), scores=np.zeros_like(self.scores))

    def roc(self, positive: int) -> RocCounts:
        """Of one class against the others."""
        own = self.weights * (self.right == positive)
        return RocCounts.of(np.nan_to_num(self.scores[:, positive]), self.weights - own, own)
