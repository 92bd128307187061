"""Newton's outer loop: the method of multipliers (see `steps`) on an active set of the rows.

1. Get a rough model, from coordinate descent or from a random sample of the rows.
2. Shrink the active set: a row that is far from every kink of its loss keeps its multiplier.
3. Minimise the augmented Lagrangian over the active rows. If the model moves too far for that, take all rows back.
4. If the gap is small or has stalled, certify on all rows, and stop if that succeeds.
5. Take the new multipliers, narrow the smoothing, and go to 2.
"""

from typing import NamedTuple

import numpy as np

from svmkit import Array, FeatureDesign, Monitor, PiecewiseLoss, Problem, Solution, squared_norms
from svmkit_plugins.solvers.coordinate.sweeps import Sweeps
from svmkit_plugins.solvers.newton import passes
from svmkit_plugins.solvers.newton.active_set import ActiveRows
from svmkit_plugins.solvers.newton.steps import Lagrangian

_FEW_ROWS = 1000
# A round makes progress if it leaves at most this share of the least gap so far.
_PROGRESS = 0.9
# The rounds without progress after which to take all rows back, to certify (again and again), and to give up.
_IDLE_TO_UNSHRINK, _IDLE_TO_CERTIFY, _IDLE_TO_STOP = 3, 8, 41
# The width falls by this factor in a round, unless `_narrowing` finds a reason for another.
_NARROWING = 4
# The sample is this share of the rows, but has enough of them for each column. A larger one would save too little.
_SAMPLE, _ROWS_PER_COLUMN, _LARGEST_SAMPLE, _SAMPLE_ROUNDS = 1 / 12, 25, 0.3, 3
# With many columns a Hessian costs far more than a pass, so the sample's is summed over only so many rows for each.
_MANY_COLUMNS, _CURVED_PER_COLUMN = 400, 4
_MOST_ROWS_SWEPT = _MOST_CELLS_IF_TINY = 50_000
# Sweeps slow down as a row's influence on its own score, c·‖x‖²/λ, grows. So many rows tell its mean.
_MOST_INFLUENCE, _SAMPLED_ROWS = 5, 200


class _SweepPlan(NamedTuple):
    """Batches of sweeps towards the gap `goal`. They are dropped unless each batch ends below the gap `useful`."""

    batches: tuple[int, ...]
    goal: float
    useful: float


# On a tiny problem, hundreds of sweeps cost less than the interpreter's share of a few Newton steps.
_ROUGH, _TINY = _SweepPlan((10,), 1e-4, 0.3), _SweepPlan((100, 400), 1e-12, 1)


def solve(problem: Problem, start: Solution, monitor: Monitor) -> None:
    active, small = _first_active_set(problem, start, monitor), problem.count <= _FEW_ROWS
    aim, least, idle = _aim(problem.count, monitor.tol), np.inf, 0
    while True:
        state = active.state
        steps = state.minimise(monitor, active.is_outdated)
        if active.is_outdated() and not monitor.limit_reached:
            active.unshrink()
            continue
        gap, point = state.gap(), None
        if gap is None or gap <= aim or _has_stalled(gap, least, idle, monitor.tol) or monitor.limit_reached:
            point = monitor.certify(active.solution())
            gap = point.gap if gap is None else gap
        monitor.estimate(gap)
        least, idle = min(least, gap), 0 if gap < _PROGRESS * least else idle + 1
        solved = monitor.best is not None and monitor.best.solved
        if (solved and (gap <= aim or idle or not small)) or monitor.limit_reached or (point and idle >= _IDLE_TO_STOP):
            return
        if state is not active.whole and point and (gap <= aim or idle >= _IDLE_TO_UNSHRINK):
            active.unshrink()
            least, idle = np.inf, 0
        else:
            active.shrink(state.next_round(_narrowing(steps, polishing=small and least <= monitor.tol)))


def _aim(rows: int, tol: float) -> float:
    """The active rows' gap at which to certify.

    A small problem is solved to rounding, if that comes easily, so that row order does not show. On a medium one a
    further digit is still cheap. A large one only leaves room for what this gap does not count.
    """
    to_rounding, medium, large = min(tol, 1e-11), tol / 20, tol / 2
    return to_rounding if rows <= _FEW_ROWS else medium if rows <= 10 * _FEW_ROWS else large


def _has_stalled(gap: float, least: float, idle: int, tol: float) -> bool:
    """Whether a round without progress calls for a certificate: at once within tol, and else only now and then."""
    return not gap < _PROGRESS * least and (least <= tol or (idle + 1) % _IDLE_TO_CERTIFY == 0)


def _narrowing(steps: int, polishing: bool) -> float:
    """The factor by which the width falls. A narrower width makes rounds gain more, but take more steps.

    Within tol the rows on a kink are known, so it can fall boldly. After a long round it falls cautiously.
    """
    boldly, cautiously, long_round = 30, 1.5, 12
    return boldly if polishing else cautiously if steps >= long_round else _NARROWING


def _first_active_set(problem: Problem, start: Solution, monitor: Monitor) -> ActiveRows:
    """The active set around a rough model, or all rows if there is none."""
    # Sweeps are not counted as iterations, so a caller who allows few gets none.
    if monitor.remaining() > sum(_TINY.batches) and not problem.partitioned:
        start = _swept(problem, start)
    warm, load, loaded = problem.bare.total(_load, start.multipliers)
    if sketch := None if warm else _sketch(problem, load / loaded, monitor):
        whole = Lagrangian(problem, sketch.solution(start.multipliers), centred=True)
        whole.width = sketch.width
    else:
        whole = Lagrangian(problem, start)
    active = ActiveRows(whole)
    if warm or sketch:
        active.shrink(None)
    return active


def _swept(problem: Problem, given: Solution) -> Solution:
    """A start from coordinate descent where its sweeps are cheap beside Newton's steps, and if they get near."""
    assert isinstance(problem.design, FeatureDesign)
    count, cells = len(problem.rows), len(problem.rows) * problem.design.size
    piecewise = all(isinstance(loss, PiecewiseLoss) for loss, _ in problem.terms)
    if problem.design.lazy or not (
        problem.ridge and piecewise and problem.domain is None and count <= _MOST_ROWS_SWEPT
    ):
        return given
    some = slice(0, count, 1 + count // _SAMPLED_ROWS)
    influence = np.mean(problem.weight[some] * squared_norms(problem.design.block(problem.rows[some]))) / problem.ridge
    tiny = count <= _FEW_ROWS and cells <= _MOST_CELLS_IF_TINY
    if not tiny and (influence > _MOST_INFLUENCE or given.multipliers.any()):
        return given
    dual, plan = Sweeps(problem, given), _TINY if tiny else _ROUGH
    for left in plan.batches:
        while left and dual.gap > plan.goal:
            left -= dual.run(plan.goal, left)
        if not dual.gap < plan.useful:
            return given
    return dual.solution()


def _load(block: Problem, multipliers: Array) -> tuple[int, float, int]:
    """Whether there are multipliers to start from; the rows' weight; and how many rows of the design bear it."""
    return int(multipliers.any()), block.weight.sum(), int(np.count_nonzero(block.by_design_row(block.weight)))


def _sketch(problem: Problem, usual_load: float, monitor: Monitor) -> Lagrangian | None:
    """The state after a few rounds on a random sample of the rows, if there are enough for that to pay."""
    share = max(_SAMPLE, _ROWS_PER_COLUMN * problem.design.size / problem.count, _FEW_ROWS / problem.count)
    if share > _LARGEST_SAMPLE or problem.costs.any():
        return None
    some = problem.derive(_drawn, share / usual_load)
    if not some.count:
        # Very many tiny partitions can all miss.
        return None
    state = Lagrangian(some, Solution(some.bare.keep(lambda block: np.zeros(block.count))))
    if some.design.size >= _MANY_COLUMNS and some.domain is None:
        state.most_curved = _CURVED_PER_COLUMN * some.design.size
    for _ in range(_SAMPLE_ROUNDS):
        state.minimise(monitor)
        state.next_round(_NARROWING)
    return state


def _drawn(block: Problem, chance_per_load: float) -> Problem:
    # Heavy rows are always drawn, and a tangent is drawn with its own row.
    load = block.by_design_row(block.weight)
    chance = np.clip(chance_per_load * load, 1e-300, 1)[block.rows]
    drawn = np.random.default_rng(0).random(len(load))[block.rows] < chance
    return passes.compact(block, drawn * block.weight / chance)
