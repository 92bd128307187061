"""The formulation for unlabelled rows."""

from dataclasses import dataclass

import numpy as np

from svmkit import (
    Array,
    Count,
    DifferenceLoss,
    Formulation,
    Loss,
    NonNegative,
    Positive,
    Risk,
    SemiSupervised,
    Term,
    median,
)
from svmkit_plugins.bounded_losses import Ramp

# In standard deviations of the scores. A narrower kernel finds gaps by chance.
_BANDWIDTH = 0.3
# There is a gap if the scores' density at 0 is below so many times that in the middle of either side, as one normal
# cloud has. Under wrong labels a true gap shows only as a flatter top, and the fit gains most there.
_GAP = 1.25
# A gap lies between the classes only if this share of the labels is on its right side.
_AGREEMENT = 0.75


@dataclass(frozen=True)
class Transductive(SemiSupervised):
    """One plane that also keeps the unlabelled rows out of its margin, each on either side.

    M is the unlabeled_loss. C_unlabeled defaults to C·labelled/unlabelled, which gives both sums the same weight.
    But if the unlabelled rows then show no gap at the boundary, or many labels contradict it, the labelled rows decide
    alone, under L's convex base.
    The fit starts from the labelled rows alone, and then doubles C_unlabeled up to its value in so many `steps`.
    Until the last step M is blurred, so that rows near the boundary lean to a side too.
    """

    name = "transductive"
    formula = "strength·R(w) + C·Σ_labelled sᵢ·L(1 − yᵢ·f(xᵢ)) + C_unlabeled·Σ_unlabelled sᵢ·(M(1 − f) + M(1 + f))"

    C: Positive = 1.0
    C_unlabeled: NonNegative | None = None
    unlabeled_loss: Loss = Ramp(cap=1.3)  # noqa: RUF009 (parts are frozen)
    steps: Count = 6

    def risks(self, y: Array, weight: Array, loss: Loss) -> list[Risk]:
        known, pool = weight * (y != 0), weight * (y == 0)
        C_pool = self.C * known.sum() / (pool.sum() or 1) if self.C_unlabeled is None else self.C_unlabeled
        phase_in = (0, *0.5 ** np.arange(self.steps - 1, 0, -1))
        sides = [Term(self.unlabeled_loss, C_pool * pool, 1, sign=k, phase_in=phase_in) for k in (1, -1)]
        return [Risk([Term(loss, self.C * known, 1, sign=y), *sides])]

    def fallback(self, scores: Array, y: Array, weight: Array) -> Formulation | None:
        agrees = weight @ (y * scores > 0) >= _AGREEMENT * weight[y != 0].sum()
        kept = self.C_unlabeled is not None or (agrees and _has_gap(scores[y == 0], weight[y == 0]))
        return None if kept else _Supervised(C=self.C)


class _Supervised(Transductive):
    """The labelled rows alone. No gap contradicts any of their labels, so none is given up."""

    def risks(self, y: Array, weight: Array, loss: Loss) -> list[Risk]:
        base = loss.base() if isinstance(loss, DifferenceLoss) else loss
        return [Risk([Term(base, self.C * weight * (y != 0), 1, sign=y)])]


def _has_gap(scores: Array, weight: Array) -> bool:
    if not scores.min() < 0 < scores.max():
        return False
    middles = [median(scores[side], weight[side]) for side in (scores < 0, scores > 0)]
    width = _BANDWIDTH * np.sqrt(np.cov(scores, aweights=weight, bias=True))
    density = weight @ np.exp(-(((scores[:, None] - np.array([0, *middles])) / width) ** 2) / 2)
    return bool(density[0] < _GAP * density[1:].min())
