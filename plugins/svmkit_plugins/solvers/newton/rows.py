"""Newton's work on each row: the multiplier of a smoothed loss, and its derivative."""

from typing import NamedTuple

import numpy as np

from svmkit import Array, ConvexLoss, PiecewiseLoss, Problem
from svmkit_plugins.compiled import compiled

# A width that stands for none, and keeps the formulas finite.
_NO_WIDTH = 1e-8
# The relative step of a finite difference: well above the error of a loss's numerical prox.
_DIFFERENCE = 1e-6


class Slopes(NamedTuple):
    """At z = u + width·slope, each row's `trial` slope and its derivative in z, which is the row's `curvature`.

    `gain` is what the dual would gain by taking the trial slopes. For piecewise losses, `loss` is Σ c·L(u) and
    `gap` is the rows' share of the duality gap, without hard constraints.
    """

    z: Array
    trial: Array
    curvature: Array
    gain: float
    loss: float
    gap: float


class SmoothedLosses:
    """The Moreau envelopes of a problem's losses at one width. Piecewise ones become a table for compiled loops."""

    def __init__(self, problem: Problem, width: float) -> None:
        self.weight, self.others, self.constant = problem.weight, [], 0.0
        spans, pieces = [], []
        for loss, rows in problem.terms:
            if not isinstance(loss, PiecewiseLoss):
                assert isinstance(loss, ConvexLoss)
                self.others.append((loss, rows, width))
                continue
            # A loss without kinks needs no smoothing.
            own = min(_NO_WIDTH, width) if all(piece.q for piece in loss.table.pieces) else width
            self.constant += loss.table.constant and loss.table.constant * problem.weight[rows].sum()
            for k, (piece, anchor) in enumerate(zip(loss.table.pieces, loss.table.anchors, strict=True)):
                spans.append((rows.start, rows.stop, k == len(loss.table.pieces) - 1))
                pieces.append((*piece, piece.kink + own * anchor, own))
        self.table = np.array(spans, np.int64).reshape(-1, 3), np.array(pieces, float).reshape(-1, 6)

    def at(self, u: Array, slopes: Array) -> Slopes:
        # Apart, so that the slopes can outlive the other two.
        c, (z, trial, curvature) = self.weight, (np.zeros(len(u)) for _ in range(3))
        gain, loss, gap = _at(*self.table, c, u, slopes, z, trial, curvature)
        for other, rows, width in self.others:
            z[rows] = u[rows] + width * slopes[rows]
            trial[rows], curvature[rows] = _numerically(other, z[rows], width)
            gain += float(width * c[rows] @ (trial[rows] - slopes[rows]) ** 2 / 2)
        return Slopes(z, trial, curvature, gain, loss + self.constant, gap)

    def along(self, z: Array, dz: Array, t: float) -> tuple[float, float]:
        """The first two derivatives in t of the smoothed Σ c·L(z + t·dz)."""
        first, second = _along(*self.table, self.weight, z, dz, t)
        for other, rows, width in self.others:
            slope, curvature = _numerically(other, z[rows] + t * dz[rows], width)
            rate = self.weight[rows] * dz[rows]
            first, second = first + rate @ slope, second + (rate * dz[rows]) @ curvature
        return first, second

    def clearance(self, z: Array) -> Array:
        """How far each z is from where its loss is curved. A hard constraint never counts as clear."""
        distance = np.full(len(z), np.inf)
        for (start, stop, _), (lo, hi, _, q, centre, width) in zip(*self.table, strict=True):
            if not q and hi - lo == np.inf:
                distance[start:stop] = 0
            elif lo < hi:
                own = np.clip(z[start:stop], centre + lo * (q + width), centre + hi * (q + width))
                own -= z[start:stop]
                np.minimum(distance[start:stop], np.abs(own, out=own), out=distance[start:stop])
        for _, rows, _ in self.others:
            distance[rows] = 0
        return distance


def _numerically(loss: ConvexLoss, z: Array, width: float) -> tuple[Array, Array]:
    slope, nudge = loss.multiplier(z, width), _DIFFERENCE * (width + np.abs(z))
    return slope, np.clip((loss.multiplier(z + nudge, width) - slope) / nudge, 0, 1 / width)


@compiled
def _at(
    spans: Array,
    pieces: Array,
    weight: Array,
    residuals: Array,
    slopes: Array,
    zs: Array,
    trials: Array,
    curvatures: Array,
) -> tuple[float, float, float]:
    gain = loss = gap = 0.0
    for k in range(len(spans)):
        rows, last = slice(spans[k, 0], spans[k, 1]), spans[k, 2]
        c, u, old, z, trial, curvature = (
            weight[rows],
            residuals[rows],
            slopes[rows],
            zs[rows],
            trials[rows],
            curvatures[rows],
        )
        lo, hi, kink, q = pieces[k, 0], pieces[k, 1], pieces[k, 2], pieces[k, 3]
        centre, width = pieces[k, 4], pieces[k, 5]
        steep, exactly, soft = 1 / (q + width), 1 / max(q, 1e-100), q > 0 or hi - lo < np.inf
        for i in range(len(c)):
            z[i] = u[i] + width * old[i]
            free, r = (z[i] - centre) * steep, u[i] - kink
            a, best = min(max(free, lo), hi), min(max(r * exactly, lo), hi) if soft else 0.0
            trial[i] += a
            curvature[i] += steep if (lo < free) & (free < hi) else 0.0
            value = best * (r - q * best / 2)
            loss += c[i] * value
            gap += c[i] * abs(value - a * (r - q * a / 2))
            gain += last * width * c[i] * (trial[i] - old[i]) ** 2 / 2
    return gain, loss, gap


@compiled
def _along(spans: Array, pieces: Array, weight: Array, zs: Array, dzs: Array, t: float) -> tuple[float, float]:
    first = second = 0.0
    for k in range(len(spans)):
        rows = slice(spans[k, 0], spans[k, 1])
        c, z, dz = weight[rows], zs[rows], dzs[rows]
        lo, hi, centre, steep = pieces[k, 0], pieces[k, 1], pieces[k, 4], 1 / (pieces[k, 3] + pieces[k, 5])
        for i in range(len(c)):
            a, rate = (z[i] + t * dz[i] - centre) * steep, c[i] * dz[i]
            first += rate * (lo if a < lo else hi if a > hi else a)
            second += rate * dz[i] * steep if (lo < a) & (a < hi) else 0.0
    return first, second
