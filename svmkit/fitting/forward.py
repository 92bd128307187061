"""Folds in time order, each of which is fitted only to earlier rows."""

from collections.abc import Iterator

import numpy as np

from svmkit.base.arrays import Array

# The first rows are never held out: a fit on fewer would say little of the fit on all.
_EARLY_SHARE = 0.5


def forward_folds(times: Array, groups: Array | None, count: int) -> Iterator[tuple[Array, Array]]:
    """For up to `count` stretches of the later rows: the earlier rows of other groups, and the stretch.

    Rows of equal time stay together.
    """
    shares = np.linspace(_EARLY_SHARE, 1, count, endpoint=False)
    stretch = np.unique(np.quantile(times, shares, method="higher")).searchsorted(times, "right")
    for k in range(1, stretch.max() + 1):
        rows, earlier = np.flatnonzero(stretch == k), stretch < k
        yield np.flatnonzero(earlier if groups is None else earlier & ~np.isin(groups, groups[rows])), rows
