"""Piecewise linear-quadratic functions as data, and what follows from the data."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from math import inf, isfinite
from typing import NamedTuple

import numpy as np

from svmkit.base.arrays import Array
from svmkit.base.errors import InputError


class Piece(NamedTuple):
    """The maximum over lo ≤ a ≤ hi of a·(u − kink) − q·a²/2.

    The hinge is Piece(0, 1), and the square is Piece(-inf, inf, q=1).
    An infinite end with q = 0 is a hard constraint on u.
    """

    lo: float
    hi: float
    kink: float = 0.0
    q: float = 0.0

    def slope(self, u: Array) -> Array:
        """The maximising a; at a kink, the one nearest to zero."""
        if self.q:
            return np.clip((u - self.kink) / self.q, self.lo, self.hi)
        # Indexing does not branch, where a choice by `where` would be mispredicted.
        ends = np.array([self.lo, min(max(0.0, self.lo), self.hi), self.hi], float)
        return ends.take(np.add(u >= self.kink, u > self.kink, dtype=np.int8))

    def value(self, u: Array) -> Array:
        r = u - self.kink
        if not self.q and isfinite(self.hi - self.lo):
            return np.maximum(self.lo * r, self.hi * r)
        a = self.slope(u)
        return a * (r - self.q / 2 * a)


class Piecewise:
    """A sum of pieces, rewritten so that their slopes stack without overlap.

    Piece k then supplies the part of the slope a that lies between `anchors[k] + lo` and
    `anchors[k] + hi`. So a multiplier splits over the pieces in exactly one way, and the prox
    and the conjugate of the sum are sums over the pieces, which is false for pieces in general.
    """

    def __init__(self, pieces: Sequence[Piece]) -> None:
        for piece in pieces:
            if not (piece.lo <= piece.hi and 0 <= piece.q < inf and isfinite(piece.kink)):
                raise InputError(f"{piece} is not convex. A piece needs lo ≤ hi, a finite kink and q ≥ 0.")
        self.slopes = (float(sum(p.lo for p in pieces)), float(sum(p.hi for p in pieces)))
        self.domain = (
            max((p.kink for p in pieces if p.lo == -inf and not p.q), default=-inf),
            min((p.kink for p in pieces if p.hi == inf and not p.q), default=inf),
        )
        segments = list(_segments(pieces)) or [Piece(*self.slopes)]
        home = next((s for s in segments if s.hi >= 0), segments[-1])
        self.anchors = [0.0 if s is home else float(min(max(0.0, s.lo), s.hi)) for s in segments]
        self.pieces = [
            Piece(float(s.lo - anchor), float(s.hi - anchor), float(s.kink + s.q * anchor), float(s.q))
            for s, anchor in zip(segments, self.anchors, strict=True)
        ]
        inside = np.clip(0.0, *self.domain)
        self.constant = float(sum(p.value(inside) for p in pieces) - sum(p.value(inside) for p in self.pieces))

    def value(self, u: Array) -> Array:
        return _total([piece.value(u) for piece in self.pieces], self.constant)

    def slope(self, u: Array) -> Array:
        return _total([piece.slope(u) for piece in self.pieces])

    def multiplier(self, z: Array, step: Array | float) -> Array:
        """The slope a of the function at z − step·a."""
        total = np.zeros(())
        for (lo, hi, kink, q), anchor in zip(self.pieces, self.anchors, strict=True):
            total = total + np.minimum(np.maximum((z - (kink + step * anchor)) / (q + step), lo), hi)
        return total

    def prox(self, z: Array, step: Array | float) -> Array:
        """The minimiser of step·f(u) + (u − z)²/2, which lands exactly on a kink that holds it."""
        u = z - step * self.multiplier(z, step)
        for (lo, hi, kink, q), anchor in zip(self.pieces, self.anchors, strict=True):
            if not q:
                share = (z - kink) / step - anchor
                u = np.where((lo <= share) & (share <= hi), kink, u)
        return u

    def split(self, a: Array) -> list[Array]:
        """Each piece's share of the slope a."""
        return [np.clip(a - anchor, p.lo, p.hi) for p, anchor in zip(self.pieces, self.anchors, strict=True)]

    def conjugate(self, a: Array) -> Array:
        """The maximum over u of a·u − f(u), for a within `slopes`."""
        shares = zip(self.pieces, self.split(a), strict=True)
        return _total([share * (p.kink + p.q / 2 * share if p.q else p.kink) for p, share in shares], -self.constant)


@lru_cache(maxsize=256)
def piecewise(*pieces: Piece) -> Piecewise:
    """The sum of the pieces, worked out once for the many fits that share it."""
    return Piecewise(pieces)


def _total(arrays: list[Array], constant: float = 0.0) -> Array:
    return sum(arrays[1:], arrays[0] + constant if constant else arrays[0])


def _segments(pieces: Sequence[Piece]) -> Iterator[Piece]:
    """The graph of the sum's slope from left to right: on each segment, u = kink + q·a for lo ≤ a ≤ hi."""
    spans = [(p.kink + p.q * p.lo, p.kink + p.q * p.hi) if p.q else (p.kink, p.kink) for p in pieces]

    def slope(u: float, from_right: bool) -> float:
        return sum(
            (p.hi if from_right else p.lo)
            if start == u == end
            else (p.lo if u <= start else p.hi if u >= end else (u - p.kink) / p.q)
            for p, (start, end) in zip(pieces, spans, strict=True)
        )

    left = -inf
    for right in [*sorted({u for span in spans for u in span if isfinite(u)}), inf]:
        curved = [p for p, (start, end) in zip(pieces, spans, strict=True) if start <= left and right <= end]
        lo, hi = slope(left, True), slope(right, False)
        if curved and lo < hi:
            q = 1 / sum(1 / p.q for p in curved)
            u = min(max(0.0, left), right)
            yield Piece(lo, hi, u - q * slope(u, u == left), q)
        if isfinite(right) and hi < slope(right, True):
            yield Piece(hi, slope(right, True), right)
        left = right
