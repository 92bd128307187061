"""Probabilities from scores: Platt's sigmoid for each pair of classes, then pairwise coupling.

docs/probabilities.md has the method. Scores have a column for each pair, positive for its later class. Both kinds of
`probabilities` are plain NumPy, with nothing written in place, so that they can be exported.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import expit, log_expit

from svmkit.base.arrays import Array
from svmkit.fitting.predictor import Predictor

# In log-odds for each standard deviation of the scores. It keeps the rows in their order where the scores say nothing.
_LEAST_SLOPE = 1e-3
# As in LIBSVM, no pair is certain in the coupling, whose linear system could otherwise be singular.
_LEAST_CHANCE = 1e-7
# Only log-odds beyond these are stretched. Held-out rows hold no unseen class, so they cannot vouch for doubtful ones.
_LIKELY = np.log(9)
_MOST_STRETCH = 4.0
_NEWTON_STEPS = 50
_TILE = 2**20


@dataclass(frozen=True, eq=False)
class Sigmoids:
    """Within a pair, the later class has the probability 1/(1 + exp(−slope·score − offset)).

    After coupling, a likely class's log-odds grow by `stretch` times their excess over `_LIKELY`.
    """

    slope: Array
    offset: Array
    stretch: float = 0.0

    @classmethod
    def fit(cls, scores: Array, y: Array, weight: Array, totals: Array) -> Self:
        """From held-out rows, whose weights are counts. `totals` is each class's weight among all training rows."""
        classes = len(totals)
        members, held = [np.flatnonzero(y == k) for k in range(classes)], np.bincount(y, weight, classes)
        first, second = np.triu_indices(classes, 1)
        # A pair with no held-out row of one of its classes gets their shares.
        slope, offset = np.full(len(first), _LEAST_SLOPE), np.log(totals[second] / totals[first])
        for pair in np.flatnonzero(held[first] * held[second]):
            i, j = first[pair], second[pair]
            rows = np.concatenate([members[i], members[j]])
            slope[pair], fitted = platt(scores[rows, pair], y[rows] == j, weight[rows])
            offset[pair] += fitted - np.log(held[j] / held[i])
        if classes == 2 or not len(y):
            return cls(slope, offset)
        chances = [cls(slope, offset).of_pairs(tile, classes) for tile in _tiles(scores, classes)]
        return cls(slope, offset, _best_stretch(np.vstack(chances), y, weight))

    def probabilities(self, scores: Array, predictor: Predictor) -> Array:
        classes = max(predictor.classes, 2)
        tiles = [scores] if classes == 2 else _tiles(scores, classes)
        chances = [self.of_pairs(predictor.pair_scores(tile), classes) for tile in tiles]
        return chances[0] if len(chances) == 1 else np.vstack(chances)

    def of_pairs(self, scores: Array, classes: int) -> Array:
        if classes == 2:
            return expit((self.slope * scores + self.offset) * [-1, 1])
        chances = coupled(expit(self.slope * scores + self.offset), classes)
        return _softmax(np.log(chances) + self.stretch * _excess(chances))

    def sigmoid(self) -> "Sigmoids":
        """The same calibration of two classes, as a sigmoid."""
        return self

    def shifted(self, amount: float) -> Self:
        """For scores that are all higher by this amount."""
        return replace(self, offset=self.offset - self.slope * amount)

    def check(self, classes: int) -> None:
        if not self.slope.shape == self.offset.shape == (classes * (classes - 1) // 2,) or self.stretch < 0:
            raise ValueError("its calibration does not fit its classes")


@dataclass(frozen=True, eq=False)
class Softmax:
    """The calibration of model files of format 1: a softmax of the classes' scores times `sharpness`."""

    sharpness: float

    def probabilities(self, scores: Array, predictor: Predictor) -> Array:
        logits = predictor.class_scores(scores) if predictor.multiclass else scores * [0, 1]
        return _softmax(self.sharpness * logits)

    def sigmoid(self) -> Sigmoids:
        """The same calibration of two classes, as a sigmoid."""
        return Sigmoids(np.array([self.sharpness]), np.zeros(1))

    def check(self, classes: int) -> None:
        if not self.sharpness > 0:
            raise ValueError("its calibration is not positive")


def _tiles(scores: Array, classes: int) -> list[Array]:
    """Coupling takes a matrix for each row. An export has no rows to split."""
    step = 1 + _TILE // classes**2
    return np.split(scores, range(step, len(scores), step)) if isinstance(scores, np.ndarray) else [scores]


def platt(scores: Array, positive: Array, weight: Array) -> tuple[float, float]:
    """The rising sigmoid of least cross-entropy (Platt 1999), as its slope and offset.

    The targets are (N₊ + 1)/(N₊ + 2) and 1/(N₋ + 2), which keeps the slope finite when no row is wrong.
    """
    target = np.where(positive, 1 - 1 / (weight @ positive + 2), 1 / (weight @ ~positive + 2))
    share = weight / weight.sum()
    centre, mean = share @ scores, share @ target
    spread = np.sqrt(share @ (scores - centre) ** 2)
    # Scores that differ only by rounding say nothing.
    spread = spread if spread > 1e-9 * abs(centre) else 1.0
    design = np.column_stack([(scores - centre) / spread, np.ones(len(scores))])

    def loss(theta: Array) -> float:
        logits = design @ theta
        return -share @ (log_expit(-logits) + target * logits)

    theta = flat = np.array([_LEAST_SLOPE, np.log(mean / (1 - mean))])
    for _ in range(_NEWTON_STEPS):
        p, before = expit(design @ theta), loss(theta)
        gradient, hessian = design.T @ (share * (p - target)), (design.T * (share * p * (1 - p))) @ design
        step = np.linalg.solve(hessian + 1e-12 * np.eye(2), gradient)
        if gradient @ step < 1e-14:
            break
        while loss(theta - step) > before:
            step /= 2
        theta = theta - step
    slope, offset = theta if theta[0] > _LEAST_SLOPE else flat
    return slope / spread, offset - slope * centre / spread


def coupled(later: Array, classes: int) -> Array:
    """The p of sum 1 that minimises Σᵢⱼ (rⱼᵢ·pᵢ − rᵢⱼ·pⱼ)², the second method of Wu, Lin and Weng (2004).

    rᵢⱼ is the probability of class i within its pair with j, and `later` holds it for each pair's later class.
    """
    (first, second), later = np.triu_indices(classes, 1), later.clip(_LEAST_CHANCE, 1 - _LEAST_CHANCE)
    places = np.full((classes, classes), -1)
    places[second, first], places[first, second] = np.arange(2 * len(first)).reshape(2, -1)
    r = np.hstack([later, 1 - later, 0 * later[:, :1]])[:, places]
    Q = np.eye(classes) * (r * r).sum(axis=1)[:, None] - r * r.transpose(0, 2, 1)
    # At the optimum Qp is constant. Adding 11ᵀ keeps that so, and makes Q definite where the pairs agree exactly.
    p = np.linalg.solve(Q + 1, np.ones(classes)).clip(_LEAST_CHANCE**2)
    return p / p.sum(axis=1, keepdims=True)


def _softmax(logits: Array) -> Array:
    powers = np.exp(logits - logits.max(axis=1, keepdims=True))
    return powers / powers.sum(axis=1, keepdims=True)


def _excess(chances: Array) -> Array:
    return np.maximum(np.log(chances / (1 - chances)) - _LIKELY, 0)


def _best_stretch(chances: Array, y: Array, weight: Array) -> float:
    """Platt's targets leave each pair some doubt, and coupling adds up that of all a class's pairs."""
    excess, top = _excess(chances).max(axis=1), chances.max(axis=1)
    sign, odds = np.where(chances.argmax(axis=1) == y, 1, -1), np.log(top / (1 - top))

    def loss(stretch: float) -> float:
        # With a standard normal prior, for when no held-out row is wrong.
        return stretch**2 / 2 - weight @ log_expit(sign * (odds + stretch * excess))

    return float(minimize_scalar(loss, bounds=(0, _MOST_STRETCH), method="bounded", options={"xatol": 1e-9}).x)
