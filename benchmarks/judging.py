"""How often the intervals of `evaluate` hold the true value, and what a metric costs beside scikit-learn's."""

from collections.abc import Callable, Iterator
from functools import partial
from timeit import timeit

import numpy as np
from common import heading, row
from scipy.special import expit, logit
from sklearn import metrics

from svmkit.data.spread import Spread
from svmkit.workflows.metrics import Confusion, Metric, Predictions, Residuals, RocCounts, intervals

DRAWS, POPULATION = 1000, 2_000_000
RANDOM = np.random.default_rng(1)
Estimates = dict[str, intervals.Estimate]


def classified(share: float, distance: float, rows: int) -> Estimates:
    """Each class's scores are normal, at this distance from 0."""
    right, ones = RANDOM.random(rows) < share, np.ones(rows)
    scores = distance * (2 * right - 1) + RANDOM.normal(size=rows)
    chances = expit(2 * distance * scores + logit(share))
    confusion = Confusion.of([0, 1], 1 * right, 1 * (scores > 0), ones)
    return {
        "accuracy": intervals.proportion(confusion.accuracy, rows),
        "balanced accuracy": intervals.mean_of(intervals.by_class(confusion, "recall")),
        "a class's F1": intervals.by_class(confusion, "f1")[1],
        "macro F1": intervals.mean_of(intervals.by_class(confusion, "f1"), shares_errors=True),
        "AUC": intervals.auc(RocCounts.of(scores, ~right, right)),
        "log loss": intervals.log_loss(Spread.of(-np.log(np.where(right, chances, 1 - chances)), ones)),
        "Brier score": intervals.brier(Spread.of((chances - right) ** 2, ones)),
    }


def regressed(freedom: float, signal: float, rows: int) -> Estimates:
    """Predictions and errors follow Student's t."""
    errors, predicted, ones = RANDOM.standard_t(freedom, rows), signal * RANDOM.standard_t(freedom, rows), np.ones(rows)
    residuals, squares = Residuals.of(predicted + errors, predicted, ones), Spread.of(errors**2, ones)
    mae = intervals.mean_loss(residuals.distances)
    return {"RMSE": intervals.rmse(residuals, squares), "MAE": mae, "R²": intervals.r2(residuals, squares)}


def interval_coverage() -> Iterator[str]:
    problems: list[Callable[[int], Estimates]] = [
        *(partial(classified, *case) for case in [(0.5, 0.5), (0.1, 1.2), (0.3, 1.6)]),
        *(partial(regressed, *case) for case in [(1000, 0.4), (1000, 4), (6, 1.5)]),
    ]
    shares: dict[str, dict[int, list[float]]] = {}
    for problem in problems:
        truths = problem(POPULATION)
        for rows in (50, 500):
            draws = [problem(rows) for _ in range(DRAWS)]
            for name, truth in truths.items():
                held = [own.low <= truth.value <= own.high for draw in draws if np.isfinite((own := draw[name]).low)]
                shares.setdefault(name, {}).setdefault(rows, []).append(float(np.mean(held)))
    yield from heading("holds the true value", "50 rows", "500 rows")
    for name, by_rows in shares.items():
        yield row(name, *(f"{min(own):.0%} to {max(own):.0%}" for own in by_rows.values()))


def metric_cost() -> Iterator[str]:
    right, scores, ones = RANDOM.integers(2, size=500), RANDOM.normal(size=(500, 2)), np.ones(500)
    predicted = scores.argmax(axis=1)
    peers = {
        "balanced_accuracy": partial(metrics.balanced_accuracy_score, right, predicted),
        "f1": partial(metrics.f1_score, right, predicted),
        "roc_auc": partial(metrics.roc_auc_score, right, scores[:, 1]),
    }
    yield from heading("500 rows", "scikit-learn's time ÷ ours")
    for name, peer in peers.items():
        merit = Metric(name).merit
        ours = timeit(lambda: merit(Predictions([0, 1], right, ones, predicted, scores)), number=200)  # noqa: B023
        yield row(name, f"{timeit(peer, number=200) / ours:.0f}")
