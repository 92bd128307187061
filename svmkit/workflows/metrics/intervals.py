"""95% confidence intervals for metrics, from their sums. The rows are taken to be independent, and of weight 1."""

from collections.abc import Sequence
from math import exp, hypot, isfinite, nan, sqrt
from statistics import stdev
from typing import NamedTuple

from scipy.special import ndtri, stdtrit

from svmkit.data.spread import Spread
from svmkit.workflows.metrics.sums import Confusion, Residuals, RocCounts

_UPPER_TAIL = 0.975
_Z = float(ndtri(_UPPER_TAIL))
# Beyond this many units of log, an interval says nothing and its ends would overflow.
_WIDEST = 50


class Estimate(NamedTuple):
    """A metric's value and its interval. What is not defined is NaN."""

    value: float = nan
    low: float = nan
    high: float = nan


def proportion(share: float, rows: float) -> Estimate:
    """Wilson's interval, which stays honest at 0% and 100%."""
    pull = _Z**2 / rows
    centre, half = (share + pull / 2) / (1 + pull), sqrt(pull * share * (1 - share) + pull**2 / 4) / (1 + pull)
    return Estimate(share, max(0.0, min(share, centre - half)), min(1.0, max(share, centre + half)))


def by_class(confusion: Confusion, name: str) -> list[Estimate]:
    """Each class's recall, precision or f1. F1 is 2J/(1 + J), where Jaccard's J is a proportion."""
    if name == "f1":
        return [Estimate(*(2 * j / (1 + j) for j in each)) for each in by_class(confusion, "jaccard")]
    parts, wholes = (each.tolist() for each in confusion.fractions(name))
    return [proportion(part / whole, whole) if whole else Estimate() for part, whole in zip(parts, wholes, strict=True)]


def mean_of(estimates: Sequence[Estimate], shares_errors: bool = False) -> Estimate:
    """Of those that are defined. The distances to each end add in squares (Zou and Donner's MOVER).

    If each error counts against two of them, the variance of their sum is up to twice the sum of their variances.
    """
    if not (known := [each for each in estimates if isfinite(each.value)]):
        return Estimate()
    mean, factor = sum(each.value for each in known) / len(known), sqrt(1 + shares_errors) / len(known)
    below, above = (factor * hypot(*(each[end] - each.value for each in known)) for end in (1, 2))
    return Estimate(mean, max(0.0, mean - below), min(1.0, mean + above))


def auc(counts: RocCounts) -> Estimate:
    """Wilson's interval, for as many rows as give a proportion the variance of DeLong's formula.

    That variance is too low when few pairs are in the wrong order. So the rows are at most the 3mn/(m + n) that
    random scores give, for m positive and n negative rows.
    """
    if not isfinite(area := counts.roc_auc):
        return Estimate()
    m, n = float(counts.positives.sum()), float(counts.negatives.sum())
    beaten = 1 - (counts.negatives.cumsum() - counts.negatives / 2) / n
    beating = (counts.positives.cumsum() - counts.positives / 2) / m
    variance = float(counts.positives @ (beaten - area) ** 2 / m**2 + counts.negatives @ (beating - area) ** 2 / n**2)
    most = 3 * m * n / (m + n)
    return proportion(area, min(most, area * (1 - area) / variance) if variance else most)


def of_batches(share: float, batches: Sequence[float]) -> Estimate:
    """Student's interval for a share, from its values on independent batches of the rows."""
    if len(known := list(filter(isfinite, batches))) < 2:
        return Estimate(share)
    half = float(stdtrit(len(known) - 1, _UPPER_TAIL)) * stdev(known) / sqrt(len(known))
    return Estimate(share, max(0.0, share - half), min(1.0, share + half))


def mean_loss(losses: Spread) -> Estimate:
    """Student's interval on the log scale, as losses are positive and skewed."""
    if losses.weight < 2:
        return Estimate(losses.mean)
    return _within_factor(losses.mean, _relative_error(losses), losses.weight)


def rmse(residuals: Residuals, squares: Spread) -> Estimate:
    """`squares` is the spread of the squared errors, in any unit."""
    if squares.weight < 2:
        return Estimate(residuals.rmse)
    return _within_factor(residuals.rmse, _relative_error(squares) / 2, squares.weight)


def r2(residuals: Residuals, squares: Spread) -> Estimate:
    """1 − R² is a ratio of two mean squares, whose errors cancel as far as residual and target are correlated.

    The target's own has a relative error of √(2/n), as if it were normal.
    """
    if not isfinite(residuals.r2):
        return Estimate()
    errors, predicted = (each.deviation / residuals.right.deviation for each in (residuals.errors, residuals.predicted))
    shared = ((1 + errors**2 - predicted**2) / 2) ** 2 / (1 - residuals.r2 or 1)
    error = hypot(_relative_error(squares), sqrt(2 / squares.weight)) * sqrt(max(0.0, 1 - shared))
    _, low, high = _within_factor(1 - residuals.r2, error, squares.weight)
    return Estimate(residuals.r2, 1 - high, 1 - low)


def _relative_error(losses: Spread) -> float:
    return losses.deviation / (losses.mean or 1) / sqrt(losses.weight - 1)


def _within_factor(value: float, relative_error: float, rows: float) -> Estimate:
    factor = exp(min(float(stdtrit(rows - 1, _UPPER_TAIL)) * relative_error, _WIDEST))
    return Estimate(value, value / factor, value * factor)
