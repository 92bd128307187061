"""A member's next block: the worst violators of the KKT conditions, found by a histogram."""

from typing import Any

import numpy as np

from svmkit import Array, compiled_in_place
from svmkit_plugins.solvers.smo.state import BINS, Scratch, Shared

# A variable is left out of the block if its bound holds it by this share of the violation.
_SAFELY = 0.2
# A block, with the rows that it has gathered, is kept while this share of it is still needed.
_WORTH_KEEPING = 0.6
# On each side, a round asks for the kernel rows of so many violators, or of this share of those that it has.
_FEWEST_NEW, _GROWTH = 32, 0.25
# Variables compete within their kind: their group, their side, and whether their kernel row is missing.
_KINDS, _MISSING = 4, 2


@compiled_in_place
def choose(
    own: Any, first: int, violation: float, most: int, kept: int, all_free: bool, shared: Shared, scratch: Scratch
) -> tuple[int, bool]:
    """Choose a block of at most so many variables. Return its size, and whether it has all the violators.

    The size is negative if the last block, of size `kept`, will do; and 0 if the member has to wait for kernel rows.
    """
    slope, can_rise, can_fall, ends = scratch.slope, scratch.can_rise, scratch.can_fall, scratch.ends
    chosen, cell, inside, counts = scratch.chosen, scratch.cell, scratch.inside, scratch.counts
    point, slot, groups = shared.point[first:], shared.slot, shared.groups
    held = new = outside = 0
    for group in range(groups):
        for v in range(np.uint64(ends[group]), np.uint64(ends[group + 1])):
            up, down = slope[v] if can_rise[v] else -np.inf, -slope[v] if can_fall[v] else -np.inf
            need = 1.0 if all_free and can_rise[v] and can_fall[v] else max(up, down) / violation
            missing = slot[point[v]] < 0
            needed = need > (0 if missing else -_SAFELY)
            rank = int((1 - min(max(need, -_SAFELY), 1.0)) * ((BINS - 1) / (1 + _SAFELY)))
            cell[v] = (_KINDS * group + _MISSING * missing + (down > up)) * BINS + rank if needed else -1
            held, new = held + (needed & ~missing), new + (needed & missing)
            outside += need > 0 and not inside[v]
    if kept and not outside and held + new >= _WORTH_KEEPING * kept:
        own.waited = False
        return -kept, True

    # The rows that were asked for last get their turn before any more are.
    most_new = 0 if own.waited else max(_FEWEST_NEW, int(_GROWTH * held))
    if limited := held + new > most or new > most_new:
        _share_out(counts, cell[: ends[groups]], most, most_new)
    size, whole, own.waited = 0, True, False
    for group in range(groups):
        scratch.edges[group] = size
        for v in range(np.uint64(ends[group]), np.uint64(ends[group + 1])):
            inside[v] = cell[v] >= 0
            if limited and inside[v]:
                kind, rank = divmod(cell[v], BINS)
                counts[kind, rank] -= 1
                inside[v] = counts[kind, rank] >= 0
                whole &= inside[v] or not ((can_rise[v] and slope[v] > 0) or (can_fall[v] and slope[v] < 0))
            chosen[size], size = v, size + inside[v]
    scratch.edges[groups] = size
    for i in range(size if new else 0):
        if slot[point[chosen[i]]] < 0:
            shared.wanted[point[chosen[i]]] = own.waited = True
    return (0 if own.waited else size), whole


@compiled_in_place
def _share_out(counts: Array, cells: Array, most: int, most_new: int) -> None:
    """Set `counts` to how many variables to take from each cell: of each kind in turn, the worst violators first."""
    for kind in range(len(counts)):
        for rank in range(BINS + 1):
            counts[kind, rank] = 0
    for cell in cells:
        if cell >= 0 and (most_new or not (cell // BINS) & _MISSING):
            counts[cell // BINS, cell % BINS] += 1
    totals, kinds = counts[:, BINS], 0
    for kind in range(len(counts)):
        for rank in range(BINS):
            totals[kind] += counts[kind, rank]
        totals[kind] = min(totals[kind], most_new if kind & _MISSING else most)
        kinds += totals[kind] > 0
    # The smallest kinds go first, and what they leave of their equal share goes to the others.
    while kinds:
        kind = -1
        for other in range(len(counts)):
            if totals[other] > 0 and (kind < 0 or totals[other] < totals[kind]):
                kind = other
        share = min(totals[kind], most // kinds)
        most, kinds, totals[kind] = most - share, kinds - 1, 0
        for rank in range(BINS):
            counts[kind, rank] = min(counts[kind, rank], share)
            share -= counts[kind, rank]
