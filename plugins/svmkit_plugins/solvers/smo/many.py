"""SMO on a batch. Compiled loops take one member after another, on a kernel matrix that all of them share.

    repeat: solve each member as far as the kernel rows that are held allow;
            compute the rows that they ask for.

Members on which pairs crawl go on by the active-set method. Any that is still left is solved alone, by `blocks`.
"""

from collections.abc import Callable
from threading import get_ident
from typing import Any

import numpy as np

from svmkit import Array, Batch, Monitor, Solution, each
from svmkit_plugins.solvers.smo.members import Block, by_active_set, by_pairs
from svmkit_plugins.solvers.smo.state import ACTIVE_SET, PAIRS, STATE, Scratch, Shared, find_levels
from svmkit_plugins.solvers.smo.variables import Variables

# The last digits are cheap, as few variables are active by then, so aim at this share of the tolerance.
_AIM = 0.1
# At a looser tolerance than this, the caller wants speed, and the aim is most of the tolerance.
_USUAL_TOL, _LAX_AIM = 1e-4, 0.5
# So few variables are solved to this gap if that comes easily, so that row order does not show.
_FEW_VARIABLES, _ROUNDING_GAP = 2048, 1e-11
# Threads take a batch in at most so many shares, which evens out their work.
_SHARES = 8
# A member takes about this many operations for each pair of its variables, and each variable.
_WORK_PER_ENTRY, _WORK_PER_VARIABLE = 10.0, 3e4


def solve(batch: Batch, start: Solution, monitor: Monitor) -> Solution:
    V, design, count = Variables(batch, start), batch.design, batch.members
    V.meet_equalities()
    F, seen = V.linear - V.curvature * V.x - V.s * design.scores(V.coef())[V.point], V.x.copy()
    enough = monitor.tol * (_AIM if monitor.tol <= _USUAL_TOL else _LAX_AIM)
    aim = min(enough, _ROUNDING_GAP) if len(F) <= _FEW_VARIABLES and monitor.tol <= _USUAL_TOL else enough
    state = np.zeros(count, STATE)
    state["gap"], state["constant"], state["left"] = np.inf, batch.constant, monitor.remaining()
    state["value"] = -np.inf
    gram, groups = design.gram, batch.costs.shape[1] + 1
    wanted, sizes = np.zeros(len(gram.slot), bool), np.diff(V.starts[::groups])
    variables = F, V.x, V.lo, V.hi, V.curvature, V.reach, V.margin, seen, V.linear, V.s, design.points[V.point]
    shared = Shared(*variables, V.starts, groups, gram.values, gram.slot, wanted, float(batch.ridge), aim, enough)
    largest = int(sizes.max())

    def run(method: Callable[..., Any], stage: int) -> None:
        spaces: dict[int, Any] = {}

        def advance(members: Array) -> None:
            if (thread := get_ident()) not in spaces:
                spaces[thread] = Scratch.of(largest, groups, len(wanted)), Block.of(largest, groups, stage == PAIRS)
            method(members, state, shared, *spaces[thread])

        while len(members := np.flatnonzero(state["stage"] == stage)) and monitor.seconds_left:
            left, own = state["left"].copy(), sizes[members]
            step = -(-len(members) // _SHARES)
            shares = [members[first : first + step] for first in range(0, len(members), step)]
            each(advance, shares, own @ (_WORK_PER_ENTRY * own + _WORK_PER_VARIABLE))
            monitor.estimate(float(state["gap"].max()))
            monitor.advance(left - state["left"])
            if wanted.any():
                gram.hold(wanted)
                wanted[:] = False

    run(by_pairs, PAIRS)
    if design.definite is not False:
        run(by_active_set, ACTIVE_SET)
    levels = np.empty(batch.costs.shape)
    find_levels(F, V.x, V.lo, V.hi, V.starts, batch.lowest, levels)
    return V.solution(levels)
