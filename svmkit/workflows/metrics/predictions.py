"""Some rows' right answers, beside a model's."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from svmkit.base.arrays import Array
from svmkit.workflows.metrics.sums import Confusion, Residuals, RocCounts


@dataclass(frozen=True, eq=False)
class Predictions:
    """`right` and `predicted` are indices into `classes`, or numbers if that is None. The weights are positive.

    `scores` has a column for each class, with NaN for a class that the model was not trained on. `score` is
    what a scorer gave the model, if the metric has one.
    """

    classes: list[Any] | None
    right: Array
    weights: Array
    predicted: Array
    scores: Array
    groups: Array | None = None
    score: float = np.nan

    @cached_property
    def sums(self) -> Confusion | Residuals:
        if self.classes is None:
            return Residuals.of(self.right, self.predicted, self.weights)
        return Confusion.of(self.classes, self.right, self.predicted, self.weights)

    def trivial(self, quantile: float | None = None) -> "Predictions":
        """Those of one answer for all rows: the commonest class, the mean, or a quantile."""
        if self.classes is not None:
            answer: Any = np.bincount(self.right, self.weights).argmax()
        elif quantile:
            answer = np.quantile(self.right, quantile, method="inverted_cdf", weights=self.weights)
        else:
            answer = np.average(self.right, weights=self.weights)
        return replace(self, predicted=np.full(len(self.right), answer), scores=np.zeros_like(self.scores))

    def roc(self, positive: int) -> RocCounts:
        """Of one class against the others."""
        own = self.weights * (self.right == positive)
        return RocCounts.of(np.nan_to_num(self.scores[:, positive]), self.weights - own, own)
