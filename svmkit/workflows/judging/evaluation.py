"""`evaluate`: a fitted model's metrics on new rows, with their intervals, beside those of a trivial answer."""

from collections.abc import Callable
from math import isfinite
from typing import Any, NamedTuple

import numpy as np
from scipy.special import entr

from svmkit.base.arrays import Array
from svmkit.base.errors import InputError, warn
from svmkit.data.limits import MAX_CLASSES
from svmkit.data.spread import Spread
from svmkit.estimators.table.roles import positions_of
from svmkit.workflows.judging.cases import OUTLIERS, Cases, by_output, fitted
from svmkit.workflows.metrics import Confusion, Metric, Predictions, Residuals, RocCounts, intervals
from svmkit.workflows.metrics.intervals import Estimate

# As in scikit-learn's log loss.
_LEAST_PROBABILITY = np.finfo(float).eps
_LABELS_SHOWN = 10
# A ranking's intervals come from the spread between so many parts of the rows.
_BATCHES = 20


def evaluate(model: Any, X: Any, y: Any = None, groups: Any = None) -> dict[str, Any]:
    """Score a fitted model on rows that it has not seen. The result is what `svmkit evaluate --json` prints.

    `model` is any fitted estimator, or a model file. X is rows or a file. y is their right answers, or the name of
    the column that has them, by default the model's own target. Each metric that applies has its value, its 95%
    interval under "intervals", and under "baseline" what one answer for all rows would score. A ranking is scored
    within `groups`, which are given like y, and default to the column that it was trained with.

    >>> scores = evaluate(model, X_test, y_test)
    >>> scores["accuracy"], scores["intervals"]["accuracy"], scores["baseline"]["accuracy"]
    """
    if (each := by_output(model := fitted(model), y)) and y is not None:
        return {"outputs": [evaluate(own, X, column, groups) for own, column in each]}
    cases = Cases.of(model, X, y, groups)
    if cases.groups is not None:
        return _of_ranking(cases.labelled())
    if not cases.is_detector:
        return report(Evidence.of(cases), cases.classes, cases.source, positions_of(cases.estimator))
    found = {"rows": len(cases), "outlier_share": float(np.mean(cases.predicted() == OUTLIERS))}
    if cases.right is None:
        return found
    scores = report(Evidence.of(cases), cases.classes, cases.source)
    return found | {"inlier_label": cases.inlier_label} | scores | found


class Evidence(NamedTuple):
    """All that the metrics follow from, for the rows with a right answer. Its fields add up over sets of rows.

    `rocs` has the later of two classes, or else each. The others are of a value for each row, where it applies.
    """

    sums: Confusion | Residuals
    rocs: tuple[RocCounts, ...] | None = None
    log_loss: Spread | None = None
    brier: Spread | None = None
    squares: Spread | None = None
    covered: Spread | None = None
    widths: Spread | None = None

    @classmethod
    def of(cls, cases: Cases) -> "Evidence | None":
        """None without any such row."""
        if not len(cases := cases.labelled()):
            return None
        assert cases.right is not None
        right, predicted, ones = cases.right, cases.predicted(), np.ones(len(cases))
        if cases.classes is None:
            unit = cases.preprocessing.target_scale if cases.preprocessing else 1.0
            found = cls(
                Residuals.of(right, predicted, ones), squares=Spread.of(((right - predicted) / unit) ** 2, ones)
            )
            if (bounds := cases.intervals()) is None:
                return found
            low, high = bounds.T
            covered = Spread.of(1.0 * (low <= right) * (right <= high), ones)
            return found._replace(covered=covered, widths=Spread.of(high - low, ones))
        if len(strangers := np.setdiff1d(right, cases.classes)) > MAX_CLASSES:
            raise InputError(
                f"{_mismatch(cases.classes, strangers.tolist(), cases.source)} Check the file, and --target."
            )
        found, is_class = cls(Confusion.of_labels(right, predicted, ones)), right[:, None] == np.array(cases.classes)
        if (scores := cases.scores()) is not None:
            found = found._replace(rocs=tuple(rocs(scores, is_class).values()))
        if (probabilities := cases.probabilities()) is not None:
            own = np.maximum((probabilities * is_class).sum(axis=1), _LEAST_PROBABILITY)
            squares = ((probabilities - is_class) ** 2).sum(axis=1) + ~is_class.any(axis=1)
            brier = Spread.of(_brier_scale(cases.classes) * squares, ones)
            found = found._replace(log_loss=Spread.of(-np.log(own), ones), brier=brier)
        return found


def rocs(scores: Array, is_class: Array) -> dict[int, RocCounts]:
    """For the later of two classes, or else for each class against the rest."""
    classes = range(scores.shape[1]) if scores.shape[1] > 2 else [1]
    return {k: RocCounts.of(scores[:, k], ~is_class[:, k], is_class[:, k]) for k in classes}


def report(
    evidence: Evidence | None, classes: list[str] | None, source: str, positions: Callable[[Any], Array] | None = None
) -> dict[str, Any]:
    """What `evaluate` returns. Grades have `positions`."""
    if evidence is None:
        raise InputError(f"No row of {source} has a label, so there is nothing to score.")
    estimates, others = _of_numbers(evidence) if classes is None else _of_classes(evidence, classes, source)
    if positions:
        estimates, others = _of_grades(estimates, others, positions(others["classes"]))
    return _result(round(evidence.sums.weight), estimates, others)


def _result(rows: int, estimates: dict[str, Any], others: dict[str, Any]) -> dict[str, Any]:
    """A value that is not defined is None."""

    def mapped(function: Any, item: Any) -> Any:
        if isinstance(item, dict):
            return {key: mapped(function, inner) for key, inner in item.items()}
        return function(item) if all(map(isfinite, np.ravel(function(item)))) else None

    values, ends = mapped(lambda it: it.value, estimates), mapped(lambda it: [it.low, it.high], estimates)
    return {"rows": rows, **values, "intervals": ends, **others}


def _of_ranking(cases: Cases) -> dict[str, Any]:
    assert cases.right is not None
    assert cases.groups is not None
    if not len(cases):
        raise InputError(f"No row of {cases.source} has a label, so there is nothing to score.")
    y, scores, ones, groups = cases.right, cases.predicted(), np.ones(len(cases)), cases.groups
    found = Predictions(None, y, ones, scores, np.empty((len(y), 0)), groups)
    metrics = {name: Metric.of(name, [cases.estimator]) for name in ("pairwise_accuracy", "ndcg", "ndcg@10")}
    metrics["pairwise_accuracy"].baseline(found.trivial())
    # Groups are independent, and so are the rows of a lone group.
    count = len(np.unique(groups))
    batch = (np.unique(groups, return_inverse=True)[1] if count > 1 else np.arange(len(y))) % min(_BATCHES, len(y) // 2)
    parts = [
        Predictions(None, y[k], ones[k], scores[k], found.scores[k], groups[k])
        for k in batch == np.unique(batch)[:, None]
    ]
    estimates = {
        name: intervals.of_batches(metric.merit(found), list(map(metric.merit, parts if count > 1 or not k else ())))
        for k, (name, metric) in enumerate(metrics.items())
    }
    baseline = {name: value for name, metric in metrics.items() if isfinite(value := metric.merit(found.trivial()))}
    return _result(len(y), estimates, {"groups": count, "baseline": {"answer": "the same", **baseline}})


def _of_grades(estimates: dict[str, Any], others: dict[str, Any], positions: Array) -> tuple[dict, dict]:
    """With the mean absolute error first, the grades in their order, and the median as the baseline's answer."""
    order = np.argsort(positions)
    labels, counts = [others["classes"][k] for k in order], np.array(others["confusion"])[np.ix_(order, order)]
    distances, totals = np.abs(positions[order, None] - positions[order]), counts.sum(axis=1)
    median = int((totals @ distances).argmin())
    step = float(np.diff(positions[order]).min())
    mae = intervals.mean_loss(Spread.of(distances[counts > 0], counts[counts > 0].astype(float)), step)
    recall = {label: estimates["recall"][label] for label in labels if label in estimates["recall"]}
    kept = {name: estimates[name] for name in ("accuracy", "balanced_accuracy")}
    baseline = {"answer": labels[median], "mae": float(totals @ distances[median] / totals.sum())}
    baseline |= {"accuracy": float(totals[median] / totals.sum()), "balanced_accuracy": 1 / len(recall)}
    return {"mae": mae, **kept, "recall": recall}, {
        "baseline": baseline,
        "classes": labels,
        "confusion": counts.tolist(),
    }


def _of_numbers(evidence: Evidence) -> tuple[dict[str, Any], dict[str, Any]]:
    residuals, squares = evidence.sums, evidence.squares
    assert isinstance(residuals, Residuals)
    assert squares
    estimates = {
        "rmse": intervals.rmse(residuals, squares),
        "mae": intervals.mean_loss(residuals.distances),
        "r2": intervals.r2(residuals, squares),
    }
    if evidence.covered and evidence.widths:
        estimates["coverage"] = intervals.proportion(evidence.covered.mean, evidence.covered.weight)
        estimates["interval_width"] = Estimate(evidence.widths.mean)
    return estimates, {"baseline": {"answer": residuals.right.mean, "rmse": residuals.right.deviation, "r2": 0.0}}


def _of_classes(evidence: Evidence, classes: list[str], source: str) -> tuple[dict[str, Any], dict[str, Any]]:
    confusion = evidence.sums
    assert isinstance(confusion, Confusion)
    labels, totals, trivial = confusion.labels, confusion.totals, confusion.trivial
    if strangers := [label for label in totals if label not in classes]:
        if len(strangers) == len(totals):
            raise InputError(f"{_mismatch(classes, strangers, source)} Check the file, and --target.")
        warn(f"{_mismatch(classes, strangers, source)} Those rows count as errors.")
    each = {name: intervals.by_class(confusion, name) for name in ("recall", "precision", "f1")}
    estimates: dict[str, Any] = {
        "accuracy": intervals.proportion(confusion.accuracy, confusion.weight),
        "balanced_accuracy": intervals.mean_of(each["recall"]),
        "f1_macro": intervals.mean_of(each["f1"], shares_errors=True),
    }
    baseline = {"answer": max(totals, key=totals.__getitem__), "accuracy": trivial.accuracy}
    baseline |= {"balanced_accuracy": trivial.balanced_accuracy, "f1_macro": trivial.averaged("f1", "macro")}
    if evidence.rocs:
        estimates["auc"] = intervals.mean_of(list(map(intervals.auc, evidence.rocs)), len(evidence.rocs) > 1)
        baseline["auc"] = 0.5
    if evidence.log_loss and evidence.brier:
        estimates["log_loss"] = intervals.log_loss(evidence.log_loss)
        estimates["brier"] = intervals.brier(evidence.brier, _brier_scale(classes))
        # The trivial probabilities are the classes' shares.
        shares = np.array(list(totals.values())) / confusion.weight
        baseline |= {"log_loss": float(entr(shares).sum()), "brier": _brier_scale(classes) * float(1 - shares @ shares)}
    estimates |= {name: dict(zip(labels, own, strict=True)) for name, own in each.items()}
    estimates["recall"] = {label: estimates["recall"][label] for label in totals}
    return estimates, {"baseline": baseline, "classes": labels, "confusion": confusion.matrix.astype(int).tolist()}


def _brier_scale(classes: list[str]) -> float:
    """By custom, the score of two classes counts only one of them."""
    return 0.5 if len(classes) == 2 else 1.0


def _mismatch(classes: list[str], strangers: list[str], source: str) -> str:
    return (
        f"The model's classes are {classes[:_LABELS_SHOWN]}, but {source} has the labels {strangers[:_LABELS_SHOWN]}."
    )
