"""scikit-learn's scorers, applied to the predictions of all folds together, so that a rare class always counts."""

import re
from collections.abc import Iterable
from typing import Any

import numpy as np
from sklearn import metrics
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin

from svmkit.base.arrays import Array
from svmkit.base.errors import InputError, suggestion
from svmkit.estimators.model import Model
from svmkit.workflows.tuning.folds import Outcome
from svmkit.workflows.tuning.rows import Targets

_ERRORS = {"rmse": "neg_root_mean_squared_error", "mae": "neg_mean_absolute_error", "mse": "neg_mean_squared_error"}
_FOR_CLASSES = ("balanced_accuracy", "accuracy", "f1", "f1_macro", "matthews_corrcoef", "roc_auc", "average_precision")
_FOR_NUMBERS = (*_ERRORS, "r2", "pinball")
_OF_COUNTS = re.compile(r"(f1|precision|recall|jaccard)(?:_(macro|micro|weighted))?")


def plain_name(name: str) -> str:
    if (level := quantile_of(name)) is not None:
        return f"pinball(q={level:g})"
    return str(name).lower().replace("-", "_").replace(" ", "_")


def quantile_of(name: str) -> float | None:
    """The level in a name such as pinball(q=0.9)."""
    match = re.fullmatch(r"pinball\((?:q=)?(\d*\.?\d+(?:e-\d+)?)\)", str(name).lower().replace(" ", ""))
    return float(match[1]) if match and 0 < float(match[1]) < 1 else None


def metric_for(name: str | None, models: Iterable[Model]) -> str | None:
    """The name, with the pinball loss as the default of models that aim at one quantile, and at that level."""
    levels = {model.checked_recipe().loss.quantile if model.task == "regression" else None for model in models}
    if name is not None:
        if plain_name(name) != "pinball":
            return name
        if len(levels := levels - {None}) != 1:
            raise InputError("The metric pinball is for regression, at one quantile. Give it, as in pinball(q=0.9).")
    return f"pinball(q={levels.pop():g})" if len(levels) == 1 and None not in levels else None


def weighs_rows_alike(name: str) -> bool:
    """Whether a metric of classes counts each row the same, so that a small class hardly matters."""
    return name in ("accuracy", "top_k_accuracy") or name.endswith(("_micro", "_weighted"))


def _scorer(name: str) -> Any:
    if (level := quantile_of(name)) is not None:
        return metrics.make_scorer(metrics.mean_pinball_loss, greater_is_better=False, alpha=level)
    if match := _OF_COUNTS.fullmatch(name):
        # A class that is never predicted scores 0, as by default, but without the warning.
        return metrics.make_scorer(getattr(metrics, f"{match[1]}_score"), average=match[2] or "binary", zero_division=0)
    name = _ERRORS.get(name, name)
    return metrics.get_scorer(name) if name in metrics.get_scorer_names() else None


class Metric:
    """A metric on some rows. A `merit` is higher for a better model; times `sign`, it is the metric's own value.

    `baseline` is the merit of always giving one answer: the commonest class, the mean, or the metric's quantile.
    """

    def __init__(self, name: str | None, rows: Targets) -> None:
        usual = _FOR_NUMBERS if rows.classes is None else _FOR_CLASSES
        self.name = usual[0] if name is None else plain_name(name)
        level = quantile_of(self.name)
        self.sign, self._classes = -1 if level or self.name in _ERRORS else 1, rows.classes
        self._y, self._weight = rows.y[rows.scored], None if rows.weight is None else rows.weight[rows.scored]
        self._scorer = _scorer(self.name)
        if self._scorer is None:
            raise InputError(f"There is no metric {name!r}. {suggestion(self.name, usual)}")
        self.class_totals: dict[Any, float] = {}
        if rows.classes is not None:
            totals = np.bincount(self._y, self._weight)
            self.class_totals = {label: n for label, n in zip(rows.classes.tolist(), totals, strict=False) if n}
            usual_answer: Any = totals.argmax()
        elif level:
            usual_answer = np.quantile(self._y, level, method="inverted_cdf", weights=self._weight)
        else:
            usual_answer = np.average(self._y, weights=self._weight)
        scores = np.zeros((len(self._y), 0 if rows.classes is None else len(rows.classes)))
        try:
            self.baseline = self.merit(Outcome(np.full(len(self._y), usual_answer), scores, True, True))
        except (AttributeError, TypeError, ValueError):
            self.baseline = np.nan
        misplaced = self.name in _FOR_CLASSES if rows.classes is None else level or self.name in _FOR_NUMBERS
        if np.isnan(self.baseline) or misplaced:
            target = "a regression target" if rows.classes is None else f"{len(rows.classes)} classes"
            many = rows.classes is not None and len(rows.classes) > 2
            others = [other for other in usual if other not in ("f1", "roc_auc", "average_precision") or not many]
            raise InputError(f"The metric {self.name} cannot score {target} here. Use one of: {', '.join(others)}.")

    def merit(self, outcome: Outcome) -> float:
        if self._classes is not None and self.name == "balanced_accuracy":
            return float(np.mean(list(self.recall(outcome).values())))
        if (undefined := self._undefined()) is not None:
            return undefined
        replay = (_Numbers if self._classes is None else _Classes)(outcome)
        weights = {} if self._weight is None else {"sample_weight": self._weight}
        return float(self._scorer(replay, self._y[:, None], self._y, **weights))

    def _undefined(self) -> float | None:
        """What scikit-learn gives on rows that the metric means nothing for, without the warning that goes with it."""
        if self._classes is None:
            return np.nan if self.name == "r2" and len(self._y) < 2 else None
        if len(self.class_totals) > 1:
            return None
        if self.name.startswith("roc_auc"):
            return np.nan
        no_positive = self.name == "average_precision" and len(self._classes) == 2 and not self._y.any()
        return 0.0 if no_positive or self.name == "matthews_corrcoef" else None

    def recall(self, outcome: Outcome) -> dict[Any, float]:
        """For each class, the share of its rows that were given it."""
        if self._classes is None:
            return {}
        hits, weight = outcome.predicted == self._y, np.ones(len(self._y)) if self._weight is None else self._weight
        rows = {label: self._y == k for k, label in enumerate(self._classes.tolist())}
        return {label: float(np.average(hits[own], weights=weight[own])) for label, own in rows.items() if own.any()}


class _Replay(BaseEstimator):
    """Stands in for a model, as a scorer takes one."""

    def __init__(self, outcome: Outcome) -> None:
        self.outcome = outcome

    def predict(self, X: Any) -> Array:
        return self.outcome.predicted


class _Numbers(RegressorMixin, _Replay):
    pass


class _Classes(ClassifierMixin, _Replay):
    @property
    def classes_(self) -> Array:
        return np.arange(self.outcome.scores.shape[1])

    def decision_function(self, X: Any) -> Array:
        scores = np.nan_to_num(self.outcome.scores)
        return scores[:, 1] if scores.shape[1] == 2 else scores
