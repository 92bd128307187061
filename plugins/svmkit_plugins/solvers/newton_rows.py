"""Newton's work on each row: the multiplier of a smoothed loss, and its derivative."""

import numpy as np

from svmkit import Array, ConvexLoss, Loss, PiecewiseLoss, spread
from svmkit_plugins.compiled import compiled


def smoothed_slopes(loss: Loss, z: Array, step: float) -> tuple[Array, Array]:
    """`loss.multiplier(z, step)`, and its derivative in z."""
    if not isinstance(loss, PiecewiseLoss):
        assert isinstance(loss, ConvexLoss)
        slope, nudge = loss.multiplier(z, step), 1e-6 * (step + np.abs(z))
        return slope, np.clip((loss.multiplier(z + nudge, step) - slope) / nudge, 0, 1 / step)
    slope, bend = np.zeros(len(z)), np.zeros(len(z))

    def fill(rows: slice) -> None:
        for (lo, hi, kink, q), anchor in zip(loss.table.pieces, loss.table.anchors, strict=True):
            _add_piece(z[rows], kink + step * anchor, 1 / (q + step), lo, hi, slope[rows], bend[rows])

    spread(fill, len(z), 40 * len(z))
    return slope, bend


def along_line(loss: Loss, z: Array, dz: Array, c: Array, step: float, t: float) -> Array:
    """The first two derivatives in t of the smoothed Σ c·L(z + t·dz)."""
    if not isinstance(loss, PiecewiseLoss):
        slope, bend = smoothed_slopes(loss, z + t * dz, step)
        return np.array([(c * dz) @ slope, (c * dz**2) @ bend])

    def total(rows: slice) -> Array:
        sums = np.zeros(2)
        for (lo, hi, kink, q), anchor in zip(loss.table.pieces, loss.table.anchors, strict=True):
            sums += _piece_along(z[rows], dz[rows], c[rows], t, kink + step * anchor, 1 / (q + step), lo, hi)
        return sums

    return np.sum(spread(total, len(z), 40 * len(z)), axis=0)


@compiled
def _add_piece(z: Array, kink: float, steep: float, lo: float, hi: float, slope: Array, bend: Array) -> None:
    for i in range(len(z)):
        a = (z[i] - kink) * steep
        slope[i] += lo if a < lo else hi if a > hi else a
        bend[i] += steep if (lo < a) & (a < hi) else 0.0


@compiled
def _piece_along(
    z: Array, dz: Array, c: Array, t: float, kink: float, steep: float, lo: float, hi: float
) -> tuple[float, float]:
    first = second = 0.0
    for i in range(len(z)):
        a, pull = (z[i] + t * dz[i] - kink) * steep, c[i] * dz[i]
        first += pull * (lo if a < lo else hi if a > hi else a)
        second += pull * dz[i] if (lo < a) & (a < hi) else 0.0
    return first, second * steep
