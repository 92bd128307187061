"""Thresholds and intervals that hold on new rows, from held-out scores. docs/deciding.md has the method."""

from collections.abc import Sequence
from math import ceil

import numpy as np

from svmkit.base.arrays import Array
from svmkit.base.errors import InputError, warn
from svmkit.base.sample import Sample
from svmkit.fitting.held_out import Fold, held_rows
from svmkit.fitting.predictor import Predictor

# So many training rows show the centre and the spread of a model's scores.
_ROWS_COMPARED = 2000
# Relative to a score or a weight: more than rounding, and less than any difference that counts.
_MARGIN = 1e-9
_MORE_ROWS = "Give more rows or groups"


def bound(values: Array, counts: Array, share: float) -> float:
    """The value of rank ⌈(n + 1)·share⌉ among n, which a new one exceeds with a probability of at most 1 − share.

    With too few values for that rank, it is the greatest.
    """
    order = values.argsort()
    rank = np.cumsum(counts[order]).searchsorted((counts.sum() + 1) * share * (1 - _MARGIN))
    return float(values[order[min(rank, len(values) - 1)]])


def rows_needed(share: float) -> int:
    """The least n for which `bound` has its rank."""
    return ceil(share / (1 - share) * (1 - _MARGIN)) if share < 1 else 1


def half_width(sample: Sample, folds: Sequence[Fold], coverage: float) -> Array:
    """For each target, the distance from the prediction within which this share of new rows lies."""
    y, counts = held_rows(sample, folds)
    if counts.sum() < (needed := rows_needed(coverage)):
        raise InputError(
            f"interval={coverage:g} needs {needed:,} held-out rows, and there are {counts.sum():,.0f}. "
            f"{_MORE_ROWS}, or lower it."
        )
    predicted = [np.column_stack(list(map(fold.predictor.formulation.predict, fold.scores.T))) for fold in folds]
    errors = np.abs(y.reshape(len(y), -1) - np.vstack(predicted))
    return np.array([bound(column, counts, coverage) for column in errors.T])


def interval(predicted: Array, half_widths: Array) -> Array:
    """The predictions with one more axis, of the lower and the upper bound."""
    return np.stack([predicted - half_widths, predicted + half_widths], axis=-1)


def cut_for_recall(
    sample: Sample, folds: Sequence[Fold], predictor: Predictor, positive: int, recall: float
) -> tuple[float, dict[str, float]]:
    """The score beyond which this share of the class `positive` lies; and held-out figures with and without it."""
    (y, counts), side = held_rows(sample, folds), 2 * positive - 1
    wanted = y == positive
    if not wanted.any():
        raise InputError(f"No row of the positive class could be held out, so recall cannot be set. {_MORE_ROWS}.")
    if (found := counts @ wanted) < (needed := rows_needed(recall)):
        warn(
            f"recall={recall:g} needs {needed:,} held-out rows of the positive class, and there are {found:,.0f}. "
            f"Expect a recall of about {found / (found + 1):.2f}.",
        )
    scores = side * np.concatenate([_on_scale_of(predictor, fold, sample) for fold in folds])
    cut = -bound(-scores[wanted], counts[wanted], recall)
    # Where many rows share a score, the folds' cut can lie just above that of the model itself.
    own = sample.take(np.flatnonzero(sample.y == positive))
    cut = min(
        cut, np.quantile(side * predictor.scores(own.X)[:, 0], 1 - recall, weights=own.weight, method="inverted_cdf")
    )
    cut -= _MARGIN * (1 + abs(cut))
    before = side * np.concatenate([fold.scores[:, 0] for fold in folds]) > 0
    flagged = scores > cut
    if cut > 0 and counts @ (before & ~wanted) <= counts @ (flagged & ~wanted) and counts @ before >= counts @ flagged:
        cut, flagged = 0.0, before  # a higher cut would lose recall, and gain no precision

    def figures(chosen: Array, suffix: str = "") -> dict[str, float]:
        hits = counts @ (chosen & wanted)
        return {f"recall{suffix}": float(hits / found), f"precision{suffix}": float(hits / (counts @ chosen or 1))}

    tradeoff = figures(flagged) | figures(before, "_before") | {"share": float(found / counts.sum())}
    return float(side * cut), tradeoff


def _on_scale_of(predictor: Predictor, fold: Fold, sample: Sample) -> Array:
    """A fold's held-out scores, moved so that its training rows' scores have the mean and spread of another model's.

    With a rare class, w can differ many times in length from one fold to the next.
    """
    some = sample.take(fold.training[:: 1 + len(fold.training) // _ROWS_COMPARED])
    scores = np.hstack([fold.predictor.scores(some.X), predictor.scores(some.X)])
    means = np.average(scores, axis=0, weights=some.weight)
    own, other = np.sqrt(np.average((scores - means) ** 2, axis=0, weights=some.weight))
    return (fold.scores[:, 0] - means[0]) * (other / own if own > _MARGIN * abs(means[0]) else 0) + means[1]
