"""Which blocks share a task. Dask spends milliseconds on each task, which can be more than a pass over a block."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from math import ceil, inf

import numpy as np

# The vectors that a fit has for each row at one time.
_VECTORS = 24
# A worker whose rows take less than this share of its memory never spills. Otherwise a task gets the second share.
_RESIDENT, _SPILLED = 1 / 4, 1 / 10


@dataclass(frozen=True)
class Home:
    """The worker that holds a block."""

    address: str = ""
    threads: int = 1
    memory: float = inf

    def rows_in_a_task(self, width: int) -> float:
        """The most rows that a task should take, once the worker has to spill."""
        return max(1, _SPILLED * self.memory / self.threads / _row_bytes(width))


def batches(lengths: Sequence[int], homes: Sequence[Home], width: int) -> list[list[int]]:
    """The blocks of each task. They are on one worker, so no row has to move. Empty ones are left out."""
    by_home = defaultdict(list)
    for block in np.flatnonzero(lengths).tolist():
        by_home[homes[block]].append(block)
    found: list[list[int]] = []
    for home, own in by_home.items():
        sizes = np.array([lengths[block] for block in own])
        rows, resident = sizes.sum(), sizes.sum() * _row_bytes(width) <= _RESIDENT * home.memory
        count = home.threads if resident else ceil(rows / home.rows_in_a_task(width))
        # Each block goes to the batch that its middle row falls in.
        places = (count * (np.cumsum(sizes) - sizes / 2) / rows).astype(int)
        found += [np.compress(places == place, own).tolist() for place in np.unique(places)]
    return sorted(found)


def _row_bytes(width: int) -> int:
    return 8 * (width + _VECTORS)
