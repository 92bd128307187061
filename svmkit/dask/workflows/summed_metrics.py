"""The metrics that follow from sums over partitions: all of predicted classes, and the usual ones of numbers."""

from collections.abc import Callable
from math import sqrt
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import minimize_scalar

from svmkit.base.errors import InputError, suggestion
from svmkit.data.targets import label_key
from svmkit.workflows.tables.agreement import Agreement, Confusion, Residuals
from svmkit.workflows.tuning.folds import Outcome
from svmkit.workflows.tuning.metrics import Metric, plain_name, quantile_of
from svmkit.workflows.tuning.rows import Targets

_OF_NUMBERS = {
    "rmse": lambda errors: -errors.rmse,
    "mae": lambda errors: -errors.mae,
    "mse": lambda errors: -(errors.rmse**2),
    "r2": lambda errors: np.nan if errors.r2 is None else errors.r2,
}
_OF_CLASSES = ["balanced_accuracy", "accuracy", "matthews_corrcoef"] + [
    f"{name}{average}"
    for name in ("f1", "precision", "recall", "jaccard")
    for average in ("", "_macro", "_micro", "_weighted")
]


class SummedOutcome(NamedTuple):
    """As an `Outcome`, with the rows' predictions summed up."""

    agreement: Agreement
    finished: bool
    flat: bool
    iterations: int


def checked_name(name: str | None, task: str | None = None) -> str:
    """The metric's name, if sums give it for the task, or for any."""
    names = [*(_OF_CLASSES if task != "regression" else ()), *(_OF_NUMBERS if task != "classification" else ())]
    names += ["pinball"] * (task != "classification")
    name = names[0] if name is None else plain_name(name)
    if ("pinball" if quantile_of(name) else name) not in names:
        raise InputError(
            f"On a cluster, a folder is tuned by a metric that is a sum over its files, and {name} is not one"
            f"{f' for {task}' if task else ''}. {suggestion(name, names, most=30)} Or drop --scheduler."
        )
    return name


def _pinball(errors: Agreement, q: float) -> float:
    """max(q·u, (q − 1)·u) is |u|/2 + (q − 1/2)·u."""
    assert isinstance(errors, Residuals)
    return errors.mae / 2 + (q - 0.5) * (errors.right.mean - errors.predicted.mean)


class SummedMetric:
    """As a `Metric`. `always` gives the agreement of one answer for all rows: by default the commonest, or the mean."""

    def __init__(self, name: str | None, always: Callable[..., Agreement]) -> None:
        usual = always()
        self.name = checked_name(name, "regression" if isinstance(usual, Residuals) else "classification")
        self._level = quantile_of(self.name)
        self.sign = -1 if self._level or self.name in ("rmse", "mae", "mse") else 1
        self.class_totals = usual.totals if isinstance(usual, Confusion) else {}
        self.baseline = self.merit(SummedOutcome(usual, True, True, 0))
        if (q := self._level) and isinstance(usual, Residuals) and (deviation := usual.right.deviation):
            # The quantile is the constant of least pinball loss, and Cantelli's inequality says where to look.
            bounds = usual.right.mean + deviation * np.array([-sqrt((1 - q) / q), sqrt(q / (1 - q))])
            least = minimize_scalar(lambda c: _pinball(always(c), q), bounds=bounds, options={"xatol": deviation / 1e3})
            self.baseline = -float(least.fun)

    def merit(self, outcome: SummedOutcome) -> float:
        if self._level:
            return -_pinball(outcome.agreement, self._level)
        if isinstance(outcome.agreement, Residuals):
            return float(_OF_NUMBERS[self.name](outcome.agreement))
        metric, cells = self._on_cells(outcome.agreement)
        return metric.merit(cells)

    def recall(self, outcome: SummedOutcome) -> dict[Any, float]:
        if isinstance(outcome.agreement, Residuals):
            return {}
        metric, cells = self._on_cells(outcome.agreement)
        return metric.recall(cells)

    def _on_cells(self, confusion: Confusion) -> tuple[Metric, Outcome]:
        """Each cell of the confusion matrix is scored as one row with the weight of all in it."""
        right, predicted = np.array(list(confusion.pairs)).T
        weights = np.array(list(confusion.pairs.values()))
        targets = Targets("classification", right, np.ones(len(right), bool), weights, None, label_key)
        scores = np.zeros((len(right), len(confusion.totals)))
        return Metric(self.name, targets), Outcome(targets.codes(predicted), scores, True, False)
