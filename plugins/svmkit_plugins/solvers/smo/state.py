"""Where each member of a batch stands, and the arrays that the compiled loops work in."""

from typing import Any, NamedTuple, Self

import numpy as np

from svmkit import Array, add_rows, compiled_in_place
from svmkit_plugins.solvers.smo.variables import measure, middle

PAIRS, ACTIVE_SET, ENDED = range(3)
# `left` counts iterations, and `idle` the rounds since the least `gap` last halved. `moves` and `work` are those of
# pairs. A member has `waited` if it asked for kernel rows in its last round.
STATE = np.dtype(
    [(name, np.int64) for name in ("stage", "left", "idle", "moves", "waited")]
    + [(name, np.float64) for name in ("gap", "value", "constant", "work")]
)
BINS = 64
# Rounds without progress before giving up; and the same once the gap is small enough, or blocks are solved exactly.
_PATIENCE, _SHORT_PATIENCE = 12, 2
# A variable within this share of the largest from its bound is there but for rounding.
_AT_BOUND = 1e-9


class Shared(NamedTuple):
    """All members' variables, with the symbols of `variables`. F is the gradient at `seen`.

    Each member has `groups` of the `starts`. A variable's kernel row is `K[slot[point]]`, unless its slot is −1 and it
    has to be `wanted` first. The relative gap is to reach `aim`, but is small `enough` sooner.
    """

    F: Array
    x: Array
    lo: Array
    hi: Array
    curvature: Array
    reach: Array
    margin: Array
    seen: Array
    linear: Array
    s: Array
    point: Array
    starts: Array
    groups: int
    K: Array
    slot: Array
    wanted: Array
    ridge: float
    aim: float
    enough: float


class Scratch(NamedTuple):
    """One thread's space for one member. `ends` divides its variables into groups, and `edges` the `chosen` ones."""

    everyone: Array
    slope: Array
    change: Array
    weights: Array
    can_rise: Array
    can_fall: Array
    inside: Array
    rows: Array
    chosen: Array
    cell: Array
    ends: Array
    edges: Array
    counts: Array
    row: Array

    @classmethod
    def of(cls, variables: int, groups: int, points: int) -> Self:
        def several(count: int, size: int, kind: Any) -> Any:
            return np.zeros((count, size + 1), kind)

        vectors = *several(3, variables, float), *several(3, variables, bool), *several(3, variables, np.int64)
        bins = several(4 * groups, BINS, np.int64)
        return cls._make((np.arange(variables), *vectors, *several(2, groups, np.int64), bins, np.empty(points)))


@compiled_in_place
def look(own: Any, member: int, shared: Shared, scratch: Scratch) -> tuple[float, float]:
    """Bring a member's F up to date, and measure it. Return the violation, and the factor that the gap has to fall by.

    The violation is 0 if the member is to stop here: it waits for kernel rows, or its stage has ended.
    """
    starts = shared.starts[member * shared.groups : (member + 1) * shared.groups + 1]
    some = slice(starts[0], starts[-1])
    F, x, seen, s, point = shared.F[some], shared.x[some], shared.seen[some], shared.s[some], shared.point[some]
    curvature, linear, change = shared.curvature[some], shared.linear[some], scratch.change
    moved, waiting = 0, False
    for v in range(len(x)):
        change[v] = 0
        if x[v] != seen[v]:
            scratch.rows[moved], scratch.weights[moved] = shared.slot[point[v]], s[v] * (x[v] - seen[v]) / shared.ridge
            moved += 1
            if shared.slot[point[v]] < 0:
                shared.wanted[point[v]] = waiting = True
    if waiting:
        return 0.0, 0.0
    add_rows(shared.K, scratch.rows, scratch.weights, moved, point, change, scratch.row)
    value = own.constant
    for v in range(len(x)):
        F[v], seen[v] = F[v] - s[v] * change[v] - curvature[v] * (x[v] - seen[v]), x[v]
        value += x[v] * (linear[v] + F[v]) / 2
    for group in range(len(starts)):
        scratch.ends[group] = starts[group] - starts[0]
    variables = F, x, shared.lo[some], shared.hi[some], curvature, shared.reach[some], shared.margin[some]
    violation, gap = measure(
        variables, scratch.everyone, scratch.ends, scratch.slope, scratch.can_rise, scratch.can_fall
    )
    gap = gap / abs(value) if value else np.inf

    # Far from the end the gap jumps about, and it is the dual's relative rise that shows progress.
    rising = gap > shared.enough and value - own.value > max(1e-4 * min(gap, 1) ** 2, 1e-14) * abs(value)
    if gap < own.gap / 2 or rising:
        own.gap, own.idle = min(gap, own.gap), 0
    # Around an optimum of 0 the value is noise, whose rises are no progress.
    own.value = max(value, own.value)
    stalled = own.idle > (_SHORT_PATIENCE if gap <= shared.enough or own.stage == ACTIVE_SET else _PATIENCE)
    if gap <= shared.aim or not violation > 0 or not own.left or (stalled and gap <= shared.enough):
        own.stage, own.gap = ENDED, gap
    elif stalled:
        own.stage, own.idle = own.stage + 1, 0
    else:
        return violation, shared.aim / gap
    return 0.0, 0.0


@compiled_in_place
def find_levels(F: Array, x: Array, lo: Array, hi: Array, starts: Array, lowest: bool, levels: Array) -> None:
    """Each member's scalars. Where a whole interval is optimal, that is its middle or its `lowest` value."""
    members, scalars = levels.shape
    for member in range(members):
        for k in range(scalars):
            first, last = starts[member * (scalars + 1) + k], starts[member * (scalars + 1) + k + 1]
            near, top, bottom, free_sum, free = 0.0, -np.inf, np.inf, 0.0, 0
            for v in range(first, last):
                near = max(near, _AT_BOUND * abs(x[v]))
            for v in range(first, last):
                close = min(near, _AT_BOUND * (hi[v] - lo[v]))
                rises, falls = x[v] < hi[v] - close, x[v] > lo[v] + close
                top, bottom = max(top, F[v] if rises else -np.inf), min(bottom, F[v] if falls else np.inf)
                free_sum, free = free_sum + F[v] * (rises & falls), free + (rises & falls)
            levels[member, k] = free_sum / free if free else top if lowest and top > -np.inf else middle(top, bottom)
