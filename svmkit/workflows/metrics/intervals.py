"""95% confidence intervals for metrics, from their sums. The rows are taken to be independent, and of weight 1."""

from collections.abc import Sequence
from math import exp, hypot, isfinite, log, nan, sqrt
from statistics import stdev
from typing import NamedTuple

from scipy.special import gammaincinv, ndtri, stdtrit

from svmkit.data.spread import Spread
from svmkit.workflows.metrics.sums import Confusion, Residuals, RocCounts

_UPPER_TAIL = 0.975
_Z = float(ndtri(_UPPER_TAIL))
# Up to this count of hits or misses, Wilson's interval is too short on the side of fewer.
_FEW = 3
# A gamma distribution's tail falls by a factor e in each step of variance ÷ mean. A large loss is so many steps out.
_TAIL = 3
# The probability that a plain mistake gives to the right class.
_MISTAKEN = 0.2


class Estimate(NamedTuple):
    """A metric's value and its interval. What is not defined is NaN."""

    value: float = nan
    low: float = nan
    high: float = nan


def proportion(share: float, rows: float) -> Estimate:
    """Wilson's interval, with Poisson's limit for a count near 0 (Brown, Cai and DasGupta, 2001)."""
    pull = _Z**2 / rows
    centre, half = (share + pull / 2) / (1 + pull), sqrt(pull * share * (1 - share) + pull**2 / 4) / (1 + pull)
    low, spare = (
        min(end, _gamma_quantile(count, sqrt(count), 1 - _UPPER_TAIL) / rows) if round(count) <= _FEW else end
        for count, end in [(share * rows, centre - half), (max(0.0, 1 - share) * rows, 1 - centre - half)]
    )
    return Estimate(share, max(0.0, low), min(1.0, 1 - spare))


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


def mean_loss(losses: Spread, mistake: float = 0.0) -> Estimate:
    """Fay and Feuer's (1997) interval: the total loss is taken to follow a gamma distribution.

    A few large losses decide the mean, and a small sample often has none. So for the upper end, one row's loss becomes
    as large as the sample's tail suggests, and at least that of a `mistake`.
    """
    rows, mean = losses.weight, losses.mean
    if rows < 2:
        return Estimate(mean)
    deviation = losses.deviation * rows / sqrt(rows - 1)
    rise = max(_TAIL * losses.deviation * (losses.deviation / (mean or 1)), mistake - mean)
    low = _gamma_quantile(rows * mean, deviation, 1 - _UPPER_TAIL)
    high = _gamma_quantile(rows * mean + rise, hypot(deviation, rise), _UPPER_TAIL)
    return Estimate(mean, low / rows, high / rows)


def log_loss(losses: Spread) -> Estimate:
    return mean_loss(losses, -log(_MISTAKEN))


def brier(losses: Spread, scale: float = 0.5) -> Estimate:
    """`losses` are `scale` times the sums of squares over the classes."""
    return mean_loss(losses, 2 * scale * (1 - _MISTAKEN) ** 2)


def rmse(residuals: Residuals, squares: Spread) -> Estimate:
    """`squares` is the spread of the squared errors, in any unit."""
    below, above = _log_distances(squares)
    return Estimate(residuals.rmse, residuals.rmse * exp(-below / 2), residuals.rmse * exp(above / 2))


def r2(residuals: Residuals, squares: Spread) -> Estimate:
    """1 − R² is a ratio of two mean squares, whose errors cancel as far as residual and target are correlated.

    The target's is taken to be as uncertain as the residuals', and at least as if the target were normal.
    """
    if not isfinite(residuals.r2):
        return Estimate()
    errors, predicted = (each.deviation / residuals.right.deviation for each in (residuals.errors, residuals.predicted))
    apart = sqrt(max(0.0, 1 - ((1 + errors**2 - predicted**2) / 2) ** 2 / (1 - residuals.r2 or 1)))
    own, normal = _log_distances(squares), _log_distances(Spread(squares.weight, 1, sqrt(2)))
    target_below, target_above = map(max, own, normal)
    below, above = apart * hypot(own[0], target_above), apart * hypot(own[1], target_below)
    return Estimate(residuals.r2, 1 - (1 - residuals.r2) * exp(above), 1 - (1 - residuals.r2) * exp(-below))


def _log_distances(losses: Spread) -> tuple[float, float]:
    """How far the interval of the mean reaches below and above it, in units of log."""
    mean, low, high = mean_loss(losses)
    return (log(mean / low), log(high / mean)) if mean else (low, high)


def _gamma_quantile(mean: float, deviation: float, share: float) -> float:
    if not deviation:
        return mean
    shape = (mean / deviation) ** 2
    return mean * float(gammaincinv(shape, share)) / shape
