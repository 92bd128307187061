"""scikit-learn's usual models for tables, to compare with. They show when an SVM is the wrong tool."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.linear_model import LogisticRegression, Ridge

from svmkit.base.arrays import Array, Matrix, dense
from svmkit.base.errors import InputError, suggestion
from svmkit.base.tasks import Task
from svmkit.workflows.metrics import Metric

# Trees take dense columns, and a text's words would fill the memory.
_MOST_SPARSE_COLUMNS = 1000
_STRENGTHS = [0.01, 0.1, 1.0, 10.0, 100.0]
_TREES: dict[str, list[Any]] = {"max_leaf_nodes": [4, 31], "learning_rate": [0.03, 0.1]}


class _OnCommonColumns:
    """Lets boosting take sparse features, of which it uses those that are filled most often."""

    def fit(self, X: Matrix, y: Array, sample_weight: Array | None = None) -> Any:
        filled = np.ravel((X != 0).sum(axis=0))
        self.columns_ = np.sort(
            np.argsort(-filled, kind="stable")[: _MOST_SPARSE_COLUMNS if sparse.issparse(X) else None]
        )
        return super().fit(self._narrowed(X), y, sample_weight)  # type: ignore[misc]

    def predict(self, X: Matrix) -> Array:
        return super().predict(self._narrowed(X))  # type: ignore[misc]

    def _narrowed(self, X: Matrix) -> Array:
        return dense(X if X.shape[1] == len(self.columns_) else X[:, self.columns_])

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()  # type: ignore[misc]
        tags.input_tags.sparse = True
        return tags


class _BoostedClassifier(_OnCommonColumns, HistGradientBoostingClassifier):
    def decision_function(self, X: Matrix) -> Array:
        return super().decision_function(self._narrowed(X))

    def predict_proba(self, X: Matrix) -> Array:
        return super().predict_proba(self._narrowed(X))


class _BoostedRegressor(_OnCommonColumns, HistGradientBoostingRegressor):
    pass


class Baseline(NamedTuple):
    """What makes the estimator, and the values that tuning tries."""

    make: Callable[[], Any]
    grid: Mapping[str, list[Any]]

    def grid_for(self, metric: Metric) -> dict[str, list[Any]]:
        """With balanced class weights where `tune` tries those too, so that the contest is fair."""
        weighs = hasattr(self.make(), "class_weight") and not metric.weighs_rows_alike
        return dict(self.grid) | ({"class_weight": [None, "balanced"]} if weighs else {})


_FOR_LABELS = {
    "logistic": Baseline(lambda: LogisticRegression(max_iter=1000), {"C": _STRENGTHS}),
    "boosting": Baseline(_BoostedClassifier, _TREES),
}
_FOR_NUMBERS = {"ridge": Baseline(Ridge, {"alpha": _STRENGTHS}), "boosting": Baseline(_BoostedRegressor, _TREES)}


def baseline_for(name: str, task: str) -> Baseline:
    choices = _FOR_LABELS if Task(task).labels else _FOR_NUMBERS
    if name not in choices:
        raise InputError(f"There is no baseline {name!r} for {task}. {suggestion(str(name), choices)}")
    return choices[name]
