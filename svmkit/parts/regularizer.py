"""Regularizers: convex, non-negative functions of the coefficients."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from math import inf
from typing import ClassVar, Self

import numpy as np

from svmkit.base.arrays import Array
from svmkit.base.sample import Columns
from svmkit.parts.base import Part
from svmkit.parts.fields import Positive
from svmkit.parts.pieces import Piece, Piecewise, piecewise


@dataclass(frozen=True)
class Regularizer(Part, ABC):
    """strength·R(w). The methods describe R alone; svmkit applies the strength.

    Set `per_column` if R refers to particular input columns, which a kernel would replace.
    """

    kind = "regularizer"
    per_column: ClassVar[bool] = False

    strength: Positive = field(default=1.0, kw_only=True)

    @abstractmethod
    def value(self, w: Array) -> float:
        """R(w)."""

    @abstractmethod
    def prox(self, z: Array, step: float) -> Array:
        """The w that minimises step·R(w) + ‖w − z‖²/2."""

    def conjugate(self, v: Array, budget: float) -> float:
        """An upper bound on v·w − R(w) over R(w) ≤ budget. Without one, fits have no certificate."""
        return inf

    def bind(self, columns: Columns) -> Self:
        """This regularizer with the columns that it names replaced by their indices."""
        return self


class Norm(Regularizer):
    """A norm, whose dual norm gives the certificate."""

    @abstractmethod
    def dual_norm(self, v: Array) -> float:
        """The maximum of v·w over R(w) ≤ 1."""

    def conjugate(self, v: Array, budget: float) -> float:
        excess = self.dual_norm(v) - 1
        return budget * excess if excess > 0 else 0.0


class GroupNorm(Norm):
    """Σ ‖w_g‖₂ over groups g of the coefficients. Value, prox and dual norm follow from the groups."""

    @abstractmethod
    def labels(self, size: int) -> Array:
        """The group of each of so many coefficients, as a whole number from 0 up."""

    def value(self, w: Array) -> float:
        return float(self._lengths(w).sum())

    def prox(self, z: Array, step: float) -> Array:
        return z * (1 - step / np.maximum(self._lengths(z), step))[self.labels(len(z))]

    def dual_norm(self, v: Array) -> float:
        return float(self._lengths(v).max())

    def _lengths(self, w: Array) -> Array:
        return np.sqrt(np.bincount(self.labels(len(w)), w * w))


class PiecewiseRegularizer(Regularizer):
    """Σⱼ r(wⱼ), where r is a sum of pieces. Value, prox and conjugate follow from them."""

    @abstractmethod
    def pieces(self) -> Sequence[Piece]:
        """The pieces whose sum is r."""

    @cached_property
    def table(self) -> Piecewise:
        """The pieces in the form that solvers read."""
        return piecewise(*self.pieces())

    def value(self, w: Array) -> float:
        return float(self.table.value(w).sum())

    def prox(self, z: Array, step: Array | float) -> Array:
        return self.table.prox(z, step)

    def conjugate(self, v: Array, budget: float) -> float:
        # For θ ≥ 1, v·w − R(w) = θ(v·w/θ − R(w)) + (θ − 1)R(w); take the θ that makes R*(v/θ) finite.
        ends = zip((np.min(v, initial=0), np.max(v, initial=0)), self.table.slopes, strict=True)
        theta = max([1.0, *(float(reach / end) if end else inf for reach, end in ends if reach)])
        if theta == inf:
            return inf
        return theta * float(self.table.conjugate(v / theta).sum()) + (budget * (theta - 1) if theta > 1 else 0)


class SquaredNorm(PiecewiseRegularizer):
    """‖w‖²/2. Only under this regularizer is w a sum of training rows, so that a kernel has its usual meaning."""

    def pieces(self) -> Sequence[Piece]:
        return [Piece(-inf, inf, q=1)]
