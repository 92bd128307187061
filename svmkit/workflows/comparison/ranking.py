"""Ranks over data sets, and whether they differ: Friedman's test and Nemenyi's critical difference.

Source: Demšar, "Statistical comparisons of classifiers over multiple data sets", JMLR 7, 2006.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy import stats

from svmkit.base.arrays import Array

ALPHA = 0.05


@dataclass(frozen=True)
class Ranking:
    """Each variant's mean rank over the data sets at one noise level, where 1 is the best.

    The test needs two data sets and two variants; without them its three figures are None. If `friedman_p` is
    below 0.05, two variants differ where their mean ranks are at least `critical_difference` apart.
    """

    noise: str
    data_sets: int
    mean_ranks: dict[str, float]
    friedman_statistic: float | None = None
    friedman_p: float | None = None
    critical_difference: float | None = None

    @classmethod
    def of(cls, noise: str, variants: Sequence[str], losses: Array) -> "Ranking":
        """From N data sets × k variants of losses. χ² = (k − 1)·N²·Σⱼ(Rⱼ − r̄)²/Σᵢⱼ(rᵢⱼ − r̄)², which allows for ties."""
        r, (N, k) = ranks(losses), losses.shape
        R, centre = r.mean(axis=0), (k + 1) / 2
        mean_ranks = dict(zip(variants, R.tolist(), strict=True))
        if min(N, k) < 2:
            return cls(noise, N, mean_ranks)
        statistic = float((k - 1) * N**2 * ((R - centre) ** 2).sum() / (((r - centre) ** 2).sum() or 1))
        difference = float(_nemenyi_q(k) * np.sqrt(k * (k + 1) / (6 * N)))
        return cls(noise, N, mean_ranks, statistic, float(stats.chi2.sf(statistic, k - 1)), difference)

    @property
    def cliques(self) -> list[list[str]]:
        """The largest groups of variants that the tests cannot tell apart, each with the best first."""
        order = sorted(self.mean_ranks, key=self.mean_ranks.__getitem__)
        if self.friedman_p is None or self.critical_difference is None or self.friedman_p >= ALPHA:
            return [order]
        cliques: list[list[str]] = []
        for k, best in enumerate(order):
            near = [
                name for name in order[k:] if self.mean_ranks[name] - self.mean_ranks[best] < self.critical_difference
            ]
            if not cliques or near[-1] != cliques[-1][-1]:
                cliques.append(near)
        return cliques


def ranks(losses: Array) -> Array:
    """Ranks along each row, from 1 for the lowest. Ties share their ranks, and NaN comes last."""
    # Equal scores that were summed in another order differ in the last digits.
    rounded = np.vectorize(lambda loss: float(f"{loss:.12g}"))(losses)
    return stats.rankdata(np.where(np.isnan(rounded), np.inf, rounded), axis=-1)


@cache
def _nemenyi_q(variants: int) -> float:
    return stats.studentized_range.ppf(1 - ALPHA, variants, np.inf) / np.sqrt(2)
