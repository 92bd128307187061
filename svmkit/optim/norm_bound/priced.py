"""The regularizer of a trial: R, and a price on the size of w."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from svmkit.base.arrays import Array
from svmkit.parts.pieces import Piece
from svmkit.parts.regularizer import PiecewiseRegularizer, Regularizer, SquaredNorm


def priced(R: Regularizer, order: int, price: float) -> Regularizer:
    """R + price·‖w‖₁, or in the 2-norm R + price·‖w‖²/2, under the narrowest interface that it has."""
    if order == 2 and is_ridge(R):
        return _Ridge(strength=R.strength * isinstance(R, SquaredNorm) + price)
    return (_PricedPieces if isinstance(R, PiecewiseRegularizer) else _Priced)(R, order, price)


def is_ridge(R: Regularizer) -> bool:
    """Whether R is a multiple of ‖w‖², which may be 0."""
    return isinstance(R, SquaredNorm) or (isinstance(R, PiecewiseRegularizer) and R.table.slopes == (0, 0))


class _Ridge(SquaredNorm):
    name = "ridge"


@dataclass(frozen=True)
class _Priced(Regularizer):
    own: Any
    order: int
    price: float

    @property
    def name(self) -> str:  # type: ignore[override]
        return f"{self.own.name} with a bound on ‖w‖"

    def value(self, w: Array) -> float:
        size = np.abs(w).sum() if self.order == 1 else w @ w / 2
        return float(self.own.strength * self.own.value(w) + self.price * size)

    def prox(self, z: Array, step: float) -> Array:
        if self.order == 1:
            # Exact where R's prox keeps signs and zeros, as a sum of groups' lengths does. The search checks it.
            return self.own.prox(z - np.clip(z, -step * self.price, step * self.price), step * self.own.strength)
        shrink = 1 / (1 + step * self.price)
        return self.own.prox(shrink * z, shrink * step * self.own.strength)

    def conjugate(self, v: Array, budget: float) -> float:
        own = self.own.strength
        if self.order == 1:
            return own * self.own.conjugate((v - np.clip(v, -self.price, self.price)) / own, budget / own)
        w = self.own.prox(v / self.price, own / self.price)
        return float(v @ w) - self.value(w)


class _PricedPieces(PiecewiseRegularizer, _Priced):
    def pieces(self) -> Sequence[Piece]:
        k, price = self.own.strength, self.price
        added = Piece(-price, price) if self.order == 1 else Piece(-np.inf, np.inf, q=1 / price)
        return [*(Piece(k * lo, k * hi, kink, q / k) for lo, hi, kink, q in self.own.pieces()), added]
