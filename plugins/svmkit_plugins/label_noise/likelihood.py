"""The transition matrix of greatest likelihood, under three ever wider hypotheses.

Row k of T is proportional to 1 for the label k, and to floor·shareⱼ + η/(classes − 1) + t[k, j] for another label j.
Clean labels have η = t = 0, and symmetric noise has t = 0. Classes that merely overlap can look like noise, so the
hypotheses are averaged by their likelihoods, and a wider one has to earn its say.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from svmkit import Array, LabelEvidence


class Hypothesis(NamedTuple):
    """Upper bounds on η and t."""

    symmetric: float
    lopsided: float


# Classes could swap names unless the right label stays the commonest, so t is at most 1.
_HYPOTHESES = (Hypothesis(0, 0), Hypothesis(0.8, 0), Hypothesis(0.8, 1))
# Each entry of t has a half-normal prior. Where classes overlap, the likelihood alone would run to t's bound.
_LEAN_DEVIATION = 0.4
# The caution against t grows by so much times D's greatest prior deviation: each can then stand in for the other.
_PER_LOOSENESS = 3.0
# Of many classes' entries, some fit a few odd rows by chance. One counts from so many rows times log(classes − 1).
_FEWEST_ROWS = 2
# No label is certain. Stray ones follow the labels' shares, so that a rare class is not blamed for being rare.
_FLOOR = 0.005
# A normal prior on log a, which keeps it finite where the scores separate the labels.
_SLOPE_MEAN, _SLOPE_DEVIATION, _SLOPE_LIMIT = 0.5, 1.25, 5
# Splitting any cloud makes clusters, so only this share of their slope is expected.
_OF_DISCRIMINANT = 0.6
# The prior deviation of D's diagonal is so much times the share of missed rows beyond a few; that of another
# entry is its class's part of those misses times as much, but at least the last figure.
_LOOSENESS, _FEW_MISSED, _UNRELATED = 4.0, 0.2, 0.125
# The unit of b, which makes the likelihood about as curved in it as in the other variables.
_OFFSET_UNIT = 3
# Scores that call for so steep a link are tight clusters. b then has a normal prior, or on few rows the link could
# squeeze in between a wrong row and its true class.
_TIGHT, _OFFSET_DEVIATION = np.log(15), 3.0
_STEEPER, _FIRST_NOISE = 2, 0.05
_MOST_ROWS_A_LABEL = 750
_LEAST_CHANCE = 1e-30
_STOPPING = {"ftol": 1e-7, "gtol": 1e-7, "maxiter": 200, "maxcor": 20}


def transition_posterior(evidence: LabelEvidence, scores: Array, misfit: float, flips: float, caution: float) -> Array:
    """For each row the chance of each true class, given its label and its standardised scores."""
    from scipy.optimize import Bounds, minimize
    from scipy.special import softmax

    labels, classes = evidence.labels, scores.shape[1]
    shares = np.bincount(labels, evidence.weight, classes) / evidence.weight.sum()
    (rows, weight), link = _thinned(evidence, scores), _Link.of(evidence, scores, misfit)
    some = _Model(np.ascontiguousarray(scores[rows].T), labels[rows], weight, evidence.checked[rows], shares, link)
    everyone = _Model(scores.T, labels, evidence.weight, np.full(len(labels), -1), shares, link)
    x = np.r_[0, np.log(shares + _LEAST_CHANCE) / _OFFSET_UNIT, np.zeros(link.free.sum())]
    free, posteriors, merits = np.r_[_SLOPE_LIMIT, np.full(len(x) - 1, np.inf)], [], []
    caution += _PER_LOOSENESS * link.deviations.max(initial=0)
    for symmetric, lopsided in _HYPOTHESES:
        upper = np.r_[free, symmetric, lopsided * (1 - np.eye(classes)).ravel() if lopsided else []]
        lower, x = (np.pad(v, (0, len(upper) - len(v))) for v in (-free, x))
        if symmetric:
            # A gentle link without noise can be a local optimum, so start from a steeper one with some.
            x[0], x[len(free)] = min(x[0] + np.log(_STEEPER), _SLOPE_LIMIT), max(x[len(free)], _FIRST_NOISE)
            x[1 : classes + 1] *= _STEEPER
            if link.log_slope > _TIGHT:
                x[: classes + 1] = np.r_[link.log_slope, np.log(shares + _LEAST_CHANCE) / _OFFSET_UNIT]
        expected = flips if symmetric and not lopsided else 0
        found = minimize(some.cost, x, (expected,), "L-BFGS-B", True, bounds=Bounds(lower, upper), options=_STOPPING)
        x = found.x
        t = x[len(free) + 1 :].reshape(classes, -1)
        t[t * weight.sum() * shares[:, None] < _FEWEST_ROWS * np.log(classes - 1)] = 0
        joint = everyone.at(x).joint
        posteriors.append(joint / joint.sum(axis=0))
        merits.append(-found.fun * weight.sum() - caution * bool(lopsided))
    return np.tensordot(softmax(merits), posteriors, 1).T


class _Link(NamedTuple):
    """From scores s to true classes: softmax(a·(I + D)·s + b), with a share `misfit` spread over all classes.

    log a has a normal prior around `log_slope`. The `free` entries of D have one with these `deviations`, and
    are fitted in these `units`.
    """

    misfit: float
    log_slope: float
    free: Array
    deviations: Array
    units: Array

    @classmethod
    def of(cls, evidence: LabelEvidence, scores: Array, misfit: float) -> "_Link":
        """A class that lies between others, or on top of one, never gets a high chance, which would look like noise.

        So the more of its rows the scores miss, the more its line of D may vary. Two classes need no D.
        """
        classes, labels, weight = scores.shape[1], evidence.labels, evidence.weight
        counts = np.bincount(labels * classes + scores.argmax(axis=1), weight, classes**2).reshape(classes, -1)
        confused = counts / (counts.sum(axis=1, keepdims=True) + _LEAST_CHANCE)
        missed = np.maximum(1 - confused.diagonal(), _FEW_MISSED)[:, None]
        rivals = np.where(np.eye(classes), 1, np.maximum(confused / missed, _UNRELATED))
        deviations = _LOOSENESS * (missed - _FEW_MISSED) * rivals * (classes > 2)
        own = deviations[deviations > 0]
        return cls(
            misfit, _log_slope(scores, weight), deviations > 0, own, (1 / classes + 1 / (own**2 * weight.sum())) ** -0.5
        )


def are_tight(scores: Array, weight: Array) -> bool:
    return _log_slope(scores, weight) > _TIGHT


def _log_slope(scores: Array, weight: Array) -> float:
    """Scores in tight clusters call for a steep link, which the labels alone cannot tell from a gentle one.

    For normal clusters of variance v, discriminant analysis has the slope 1/v.
    """
    members = np.eye(scores.shape[1])[scores.argmax(axis=1)]
    centres = (members.T * weight) @ scores / (weight @ members + _LEAST_CHANCE)[:, None]
    variance = np.average(((scores - members @ centres) ** 2).mean(axis=1), weights=weight)
    return float(np.clip(np.log(_OF_DISCRIMINANT / (variance + _LEAST_CHANCE)), _SLOPE_MEAN, _SLOPE_LIMIT))


class _Estimate(NamedTuple):
    """a·(I + D), the softmax p, that with the misfit, T before its rows are normalised, and P(true class, label)."""

    slopes: Array
    p: Array
    blurred: Array
    odds: Array
    joint: Array


@dataclass(frozen=True, eq=False)
class _Model:
    """The variables are x = (log a, b, D, η), and then any t. Arrays of rows have a line for each class."""

    scores: Array
    labels: Array
    weight: Array
    checked: Array
    shares: Array
    link: _Link

    def at(self, x: Array) -> _Estimate:
        classes, link, end = len(self.shares), self.link, len(self.shares) + 1 + len(self.link.units)
        slopes, eta, t = np.eye(classes), x[end], x[end + 1 :]
        slopes[link.free] += link.units * x[classes + 1 : end]
        logits = (slopes := np.exp(x[0]) * slopes) @ self.scores + _OFFSET_UNIT * x[1 : classes + 1, None]
        p = np.exp(logits - logits.max(axis=0)) + _LEAST_CHANCE
        p /= p.sum(axis=0)
        blurred = (1 - link.misfit) * p + link.misfit / classes
        stray = _FLOOR * self.shares + _LEAST_CHANCE + eta / (classes - 1) + (t.reshape(classes, -1) if len(t) else 0)
        odds = np.where(np.eye(classes), 1, stray)
        T = odds / odds.sum(axis=1, keepdims=True)
        return _Estimate(slopes, p, blurred, odds, blurred * T.take(self.labels, axis=1) * self._possible)

    def cost(self, x: Array, flips: float) -> tuple[float, Array]:
        """Minus the mean log-likelihood with the priors, and its gradient. Given `flips`, η has a gamma prior there."""
        (slopes, p, blurred, odds, joint), classes, link = self.at(x), len(self.shares), self.link
        seen = joint.sum(axis=0)
        posterior = joint * (self.weight / seen)
        explained = posterior * (1 - link.misfit) * p / blurred
        by_logits, counts = explained - p * explained.sum(axis=0), posterior @ self._indicators
        by_slopes = by_logits @ self.scores.T
        by_stray = (counts / odds - (counts.sum(axis=1) / odds.sum(axis=1))[:, None]) * (1 - np.eye(classes))
        # log a, b and D, in standard deviations of their priors.
        aside = _OFFSET_UNIT * x[1 : classes + 1] - np.log(self.shares + _LEAST_CHANCE)
        aside *= (link.log_slope > _TIGHT) / _OFFSET_DEVIATION
        steep = (x[0] - link.log_slope) / _SLOPE_DEVIATION
        loose = x[classes + 1 :][: len(link.units)] * link.units / link.deviations
        eta, t = x[end := classes + 1 + len(loose)] + _FLOOR, x[end + 1 :]
        lean, (unusual, by_eta) = t / _LEAN_DEVIATION, _gamma_prior(eta, flips) if flips else (0, 0)
        gradient = [
            [np.vdot(by_slopes, slopes) - steep / _SLOPE_DEVIATION],
            _OFFSET_UNIT * (by_logits.sum(axis=1) - aside / _OFFSET_DEVIATION),
            link.units * (np.exp(x[0]) * by_slopes[link.free] - loose / link.deviations),
            [by_stray.sum() / (classes - 1) - by_eta],
            by_stray.ravel()[: len(t)] - lean / _LEAN_DEVIATION,
        ]
        value = self.weight @ np.log(seen) - (steep**2 + aside @ aside + loose @ loose + lean @ lean) / 2 - unusual
        return -value / self.weight.sum(), -np.concatenate(gradient) / self.weight.sum()

    @cached_property
    def _possible(self) -> Array:
        return 1.0 * ((self.checked < 0) | (self.checked == np.arange(len(self.shares))[:, None]))

    @cached_property
    def _indicators(self) -> Array:
        return np.eye(len(self.shares))[self.labels]


def _gamma_prior(eta: float, mode: float) -> tuple[float, float]:
    """Minus the log-density of shape 3/2, over that at the mode; and its derivative."""
    return (eta / mode - np.log(eta / mode) - 1) / 2, (1 / mode - 1 / eta) / 2


def _thinned(evidence: LabelEvidence, scores: Array) -> tuple[Array, Array]:
    """The checked rows, and of the others with each label a few, evenly spaced by their scores; and their weights."""
    rows = [np.flatnonzero(evidence.checked >= 0)]
    weights = [evidence.weight[rows[0]]]
    for label, column in enumerate(scores.T):
        own = np.flatnonzero((evidence.labels == label) & (evidence.checked < 0))
        weight = evidence.weight[own]
        if len(own) > (most := _MOST_ROWS_A_LABEL):
            own, step = own[np.argsort(column[own])], weight.sum() / most
            own = own[np.cumsum(evidence.weight[own]).searchsorted(step * (np.arange(most) + 0.5))]
            weight = np.full(most, step)
        rows.append(own)
        weights.append(weight)
    return np.concatenate(rows), np.concatenate(weights)
