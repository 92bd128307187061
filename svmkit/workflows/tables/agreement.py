"""How predictions agree with the right answers, as sums that can be added up over sets of rows."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from math import hypot

import numpy as np

from svmkit.base.arrays import Array
from svmkit.data.spread import Spread


@dataclass(frozen=True)
class Confusion:
    """The weight of the rows with each pair of a right label and a predicted one."""

    pairs: dict[tuple[str, str], float]

    @classmethod
    def of(cls, right: Array, predicted: Array, weights: Array) -> "Confusion":
        (labels, rows), (guesses, columns) = (np.unique(y.astype(str), return_inverse=True) for y in (right, predicted))
        cells, codes = np.unique(rows * len(guesses) + columns, return_inverse=True)
        pairs = [(str(labels[cell // len(guesses)]), str(guesses[cell % len(guesses)])) for cell in cells]
        return cls(
            {pair: total for pair, total in zip(pairs, np.bincount(codes, weights).tolist(), strict=True) if total}
        )

    @classmethod
    def merge(cls, parts: Sequence["Confusion"]) -> "Confusion":
        return cls(dict(sum((Counter(part.pairs) for part in parts), Counter())))

    @property
    def weight(self) -> float:
        return sum(self.pairs.values())

    @property
    def flat(self) -> bool:
        """Whether all rows got one answer."""
        return len({predicted for _, predicted in self.pairs}) < 2

    @property
    def totals(self) -> dict[str, float]:
        """The weight of each right label."""
        totals: dict[str, float] = {}
        for (label, _), weight in self.pairs.items():
            totals[label] = totals.get(label, 0) + weight
        return totals

    def hits(self, label: str) -> float:
        return self.pairs.get((label, label), 0.0)


@dataclass(frozen=True)
class Residuals:
    """The spreads of the right numbers, of the predicted ones, and of the distances between them."""

    right: Spread
    predicted: Spread
    distances: Spread

    @classmethod
    def of(cls, right: Array, predicted: Array, weights: Array) -> "Residuals":
        return cls(*(Spread.of(values, weights) for values in (right, predicted, np.abs(predicted - right))))

    @classmethod
    def merge(cls, parts: Sequence["Residuals"]) -> "Residuals":
        return cls(*(Spread.merge(getattr(part, name) for part in parts) for name in vars(parts[0])))

    @property
    def weight(self) -> float:
        return self.right.weight

    @property
    def flat(self) -> bool:
        return not self.predicted.deviation

    @property
    def mae(self) -> float:
        return self.distances.mean

    @property
    def rmse(self) -> float:
        return hypot(self.distances.mean, self.distances.deviation)

    @property
    def r2(self) -> float | None:
        return 1 - (self.rmse / self.right.deviation) ** 2 if self.right.deviation else None


Agreement = Confusion | Residuals


def merge(parts: Sequence[Agreement]) -> Agreement:
    return parts[0].merge(parts)  # type: ignore[arg-type]
