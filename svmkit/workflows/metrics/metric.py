"""A metric by its name, or as a scikit-learn scorer."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from math import isnan, nan
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.metrics import get_scorer, get_scorer_names

from svmkit.base.arrays import Array
from svmkit.base.errors import InputError, suggestion
from svmkit.base.tasks import Task
from svmkit.estimators.model import Model
from svmkit.estimators.ranking_scores import ndcg, pairwise_accuracy
from svmkit.estimators.table.roles import task_of_model
from svmkit.workflows.metrics.predictions import Predictions
from svmkit.workflows.metrics.sums import Confusion, Residuals

_OF_CONFUSION = ("balanced_accuracy", "accuracy", "matthews_corrcoef")
_OF_FRACTIONS = re.compile(r"(f1|precision|recall|jaccard)(?:_(macro|micro|weighted))?")
_OF_RANKS = ("roc_auc", "average_precision")
_ERRORS = ("rmse", "mae", "mse")
_OF_RESIDUALS = (*_ERRORS, "r2")
_OF_PROBABILITIES = re.compile(r"log_loss|brier|roc_auc_ov")
# What messages offer.
_FOR_CLASSES, _FOR_NUMBERS = (*_OF_CONFUSION, "f1_macro"), (*_OF_RESIDUALS, "pinball")
_FOR_TWO_CLASSES = (*_FOR_CLASSES, "f1", *_OF_RANKS)
_PAIRWISE = "pairwise_accuracy"
# The first is the default.
_USUAL = {
    Task.CLASSIFICATION: _FOR_TWO_CLASSES,
    Task.REGRESSION: _FOR_NUMBERS,
    Task.OUTLIERS: _FOR_TWO_CLASSES,
    Task.ORDINAL: ("mae", "rmse", *_FOR_CLASSES),
    Task.RANKING: (_PAIRWISE, "ndcg", "ndcg@10"),
}


@dataclass(frozen=True)
class Metric:
    """A `merit` is higher for a better model. Times `sign`, it is the metric's own value.

    Most metrics need only predictions. One with a `scorer` needs the fitted model, and goes through `score`.
    """

    name: str
    quantile: float | None = None
    scorer: Callable[..., float] | None = None
    top: int | None = None

    @classmethod
    def of(cls, given: Any, models: Iterable[Any], task: Task | None = None) -> "Metric":
        """From a name or a scorer. The default is the one that the models' formulations name, or else the task's.

        For models that aim at a quantile it is pinball.
        """
        if isinstance(given, Metric):
            return given
        if callable(given):
            return cls(getattr(given, "__name__", repr(given)), scorer=given)
        models = list(models)
        task = task or task_of_model(models[0])
        numbers, named = task.units, {it.recipe().formulation.metric for it in models if isinstance(it, Model)} - {None}
        levels = {it.checked_recipe().loss.quantile if numbers and isinstance(it, Model) else None for it in models}
        if given is None:
            aimed = None not in levels and len(levels) == 1
            given = named.pop() if len(named) == 1 else "pinball" if aimed else _USUAL[task][0]
        if match := re.fullmatch(r"ndcg(?:@([1-9]\d*))?", str(given).lower()):
            return cls(match[0], top=int(match[1]) if match[1] else None)
        if match := re.fullmatch(r"pinball(?:\((?:q=)?(\d*\.?\d+(?:e-\d+)?)\))?", str(given).lower().replace(" ", "")):
            level, *others = [float(match[1])] if match[1] else [each for each in levels if each] or [0]
            if others or not 0 < level < 1:
                raise InputError(
                    "The metric pinball is for regression, at one quantile. Give it, as in pinball(q=0.9)."
                )
            return cls(f"pinball(q={level:g})", level)
        name = re.sub("[- ]", "_", str(given).lower())
        if name not in (*_OF_RESIDUALS, _PAIRWISE, *get_scorer_names()):
            raise InputError(f"There is no metric {given!r}. {suggestion(name, _USUAL[task])}")
        if not _OF_PROBABILITIES.search(name):
            return cls(name)
        if not all(hasattr(model, "predict_proba") for model in models):
            raise InputError(f"The metric {name} cannot score a model without probabilities. Set probability=True.")
        return cls(name, scorer=get_scorer(name))

    @property
    def sign(self) -> int:
        return -1 if self.is_summed and (self.quantile or self.name in _ERRORS) else 1

    @property
    def is_summed(self) -> bool:
        """Whether the `sums` of the predictions are enough."""
        named = self.name in (*_OF_CONFUSION, *_OF_RESIDUALS) or _OF_FRACTIONS.fullmatch(self.name)
        return bool(self.quantile or named) and not self.scorer

    @property
    def weighs_rows_alike(self) -> bool:
        """Whether a metric of classes counts each row the same, so that a small class hardly matters."""
        return self.name in ("accuracy", "top_k_accuracy") or self.name.endswith(("_micro", "_weighted"))

    def merit(self, predictions: Any) -> float:
        """Of `Predictions`; or, if the metric `is_summed`, of anything with their `sums`. NaN where it has no value."""
        if self.scorer:
            return predictions.score
        if self.is_summed:
            graded = getattr(predictions, "positions", None) is not None and (
                self.quantile or self.name in _OF_RESIDUALS
            )
            return self.sign * self._of_sums(predictions.distances if graded else predictions.sums)
        if self.name.startswith((_PAIRWISE, "ndcg")):
            return self._of_order(predictions)
        count = len(predictions.classes or ())
        if self.name in _OF_RANKS and count <= 2:
            return getattr(predictions.roc(1), self.name) if count == 2 else nan
        replay = (_ReplayedClassifier if count else _ReplayedRegressor)(predictions)
        weights = {"sample_weight": predictions.weights} if np.ptp(predictions.weights) else {}
        try:
            return float(get_scorer(self.name)(replay, predictions.right[:, None], predictions.right, **weights))
        except (AttributeError, TypeError, ValueError):
            return nan

    def baseline(self, trivial: Any) -> float:
        """The merit of one answer for all rows. A metric that does not suit these rows is refused."""
        if not isnan(merit := self.merit(trivial)) or self.scorer:
            return merit
        if self.name.startswith((_PAIRWISE, "ndcg")):
            raise InputError(
                f"The metric {self.name} needs numbers as targets, and a group with two different ones. "
                "For ndcg, none may be negative."
            )
        count = len(getattr(trivial.sums, "labels", ()))
        target = f"{count} classes" if count else "a regression target"
        others = _FOR_TWO_CLASSES if count == 2 else _FOR_CLASSES if count else _FOR_NUMBERS
        raise InputError(f"The metric {self.name} cannot score {target} here. Use one of: {', '.join(others)}.")

    def score(self, model: Any, X: Any, y: Array, weights: Array) -> float:
        """The scorer's value for a fitted model, on rows with their own labels."""
        assert self.scorer
        try:
            return float(self.scorer(model, X, y, **({"sample_weight": weights} if np.ptp(weights) else {})))
        except (AttributeError, TypeError, ValueError) as error:
            raise InputError(
                f"The metric {self.name} failed on a fold: {str(error).rstrip('.')}. A scorer is called as "
                "scorer(model, X, y), and sklearn.metrics.make_scorer makes one from a metric."
            ) from error

    def _of_order(self, found: Predictions) -> float:
        if found.classes is not None:
            return nan
        groups = np.zeros(len(found.right), int) if found.groups is None else found.groups
        rows = found.right, found.predicted, found.weights, groups
        return pairwise_accuracy(*rows) if self.name == _PAIRWISE else ndcg(*rows, self.top)

    def _of_sums(self, sums: Confusion | Residuals) -> float:
        if isinstance(sums, Residuals):
            return sums.pinball(self.quantile) if self.quantile else getattr(sums, self.name, nan)
        if match := _OF_FRACTIONS.fullmatch(self.name):
            return sums.averaged(match[1], match[2])
        return getattr(sums, self.name) if self.name in _OF_CONFUSION else nan


class _Replay(BaseEstimator):
    """Stands in for a model, as a scorer takes one."""

    def __init__(self, predictions: Predictions) -> None:
        self.predictions = predictions

    def predict(self, X: Any) -> Array:
        return self.predictions.predicted


class _ReplayedRegressor(RegressorMixin, _Replay):
    pass


class _ReplayedClassifier(ClassifierMixin, _Replay):
    @property
    def classes_(self) -> Array:
        return np.arange(self.predictions.scores.shape[1])

    def decision_function(self, X: Any) -> Array:
        scores = np.nan_to_num(self.predictions.scores)
        return scores[:, 1] if scores.shape[1] == 2 else scores
