"""SMO's outer loop: which variables to work on, by which method and in which precision, and when to stop.

    repeat: take the worst violators of the KKT conditions as a block, and solve it roughly by pairs;
            update the gradient by one kernel product.

That product is the cost, so it covers only the active variables. They start as a random sample that doubles until all
are in, and those that sit safely at a bound leave again (shrinking). The rest of the gradient is brought up to date,
and checked, only when the active ones are done. Where pairs crawl, `active_set` solves the blocks instead.
"""

from itertools import pairwise

import numpy as np

from svmkit import Array, Monitor, Problem, Solution
from svmkit_plugins.solvers.smo import active_set
from svmkit_plugins.solvers.smo.dual import Dual, Kkt, largest

# A block of this size stays in the second-level cache. The largest still fits the index of `pairs`, when stretched.
_BLOCK, _LARGEST_BLOCK = 1024, 2900
# A block stretches by this factor if it can then take in all the active variables.
_STRETCH = 1.4
_WHOLE = _STRETCH * _BLOCK
# The active-set method holds two matrices of a block's size.
_LARGEST_EXACT = 5500
# The last digits are cheap, as few variables are active by then, so aim at this share of the tolerance.
_AIM = 0.05
# They are dear where pairs crawl and more than a few variables are free. The aim is then this share.
_LAX_AIM, _FEW_FREE = 0.9, 400
# A problem of one block is solved to this gap if that comes easily, so that row order does not show.
_ROUNDING_GAP = 1e-11
_FINEST_IN_SINGLE = 1e-6
# Single precision is given up once the bound on its error in the gradient is this share of the first violation.
_COARSEST = 0.1
# Within this many times the aim, steps are small, and so are their errors in single precision.
_ENDGAME = 500
# The gap is this many times what it would be if all errors were on the flat side of their kinks.
_LOPSIDED = 10
# The safety margin that then helps may cost this share of the aim.
_MARGIN = 0.7
# Rounds without progress before giving up; and the same once the gap is small enough, or blocks are solved exactly.
_PATIENCE, _SHORT_PATIENCE = 50, 2
# A block that leaves violators out is not worth solving well: cut its violation by this factor, in so many moves each.
_ROUGH, _ROUGH_MOVES = 0.05, 20
_WHOLE_MOVES = 40
# A variable is shrunk if its bound holds it by this share of the violation, but only when enough of them are.
_SAFELY, _WORTH_SHRINKING = 0.2, 0.8
# Before each further factor of this in the gap, check that the right variables were active.
_RECALL = 30
# A well-conditioned problem takes a few moves for each variable. Pairs crawl at this many.
_CRAWL = 8
# A move takes as long, for each variable of its block, as reading this many entries in `active_set.cost`.
_MOVE_COST_SINGLE, _MOVE_COST_DOUBLE = 2, 6


def solve(problem: Problem, start: Solution, monitor: Monitor) -> Solution:
    dual = Dual(problem, start)
    count, enough = len(dual.x), _AIM * monitor.tol
    aim = min(enough, _ROUNDING_GAP) if count <= _BLOCK else enough
    # The certificate accounts for the errors of single precision, which pays only on large problems.
    may_round = dual.gram.rounding is not None and monitor.tol >= _FINEST_IN_SINGLE
    rounds = _Rounds(dual, monitor, single=may_round and count > _WHOLE)
    if not dual.x.any():
        for sample in _samples(dual):
            rounds.sketch(sample)
    ceiling = monitor.tol
    while True:
        reached = rounds.converge(aim, enough, ceiling)
        solution = dual.solution()
        if monitor.certify(solution).solved or monitor.limit_reached:
            return solution
        if reached:
            aim = ceiling = rounds.gap / 2
        elif rounds.single:
            rounds.use_double()
        else:
            return solution


class _Progress:
    """Notices when rounds stop helping."""

    def __init__(self, enough: float) -> None:
        self.enough, self.best, self.idle, self.restarted = enough, np.inf, 0, False

    def record(self, gap: float, rise: float) -> None:
        # Far from the end the gap jumps about, and it is the dual's relative rise that shows progress.
        rising = gap > self.enough and rise > max(1e-4 * min(gap, 1) ** 2, 1e-14)
        self.best, self.idle = (min(self.best, gap), 0) if gap < self.best / 2 or rising else (self.best, self.idle + 1)

    def stalled(self, exact: bool) -> bool:
        return self.idle > (_SHORT_PATIENCE if self.best <= self.enough else _PATIENCE // (5 if exact else 1))

    def restart_once(self, exact: bool) -> None:
        """If progress stalls, undo shrinking once before giving up."""
        if self.stalled(exact) and not self.restarted:
            self.idle, self.restarted = 0, True


class _Rounds:
    def __init__(self, dual: Dual, monitor: Monitor, single: bool) -> None:
        self.dual, self.monitor, self.single, self.exact = dual, monitor, single, False
        self.last_step = np.zeros(len(dual.x))
        self.block, self.first_violation, self.gap = _BLOCK, 0.0, np.inf
        self.moves, self.work = 0, 0.0

    def sketch(self, active: Array) -> None:
        """Work on a sample until it is violated no more than the zero solution was."""
        now = self._look(active)
        for _ in range(_PATIENCE):
            if now.violation <= 0 or not self.monitor.remaining():
                return
            active = self._round(active, now, _ROUGH)
            now = self._look(active)
            if now.violation < self.first_violation:
                return

    def converge(self, aim: float, enough: float, ceiling: float) -> bool:
        """Work until the relative gap is within `aim`, and say so; or until progress or the budget ends.

        Where the last digits prove dear, the aim is raised, but not above the `ceiling`.
        """
        dual, progress = self.dual, _Progress(enough)
        active = everyone = np.arange(len(dual.x))
        recomputed, recall_at, highest = False, 0.0, -np.inf
        while True:
            now = self._look(active)
            self.gap = gap = now.gap / abs(dual.value) if dual.value else np.inf
            self.monitor.estimate(gap)
            dear = np.count_nonzero(now.can_rise & now.can_fall) > _FEW_FREE
            lax = _LAX_AIM * self.monitor.tol if dear else enough
            if not dual.margin.any() and gap > aim and (margin := _safety_margin(dual, now, lax, gap)):
                dual.widen_margin(margin)
                # A loss without a flat side, such as the pinball, gets no margin.
                if dual.margin.any():
                    continue
            if dual.margin.any() or (dear and self.crawling):
                aim = max(aim, min(lax, ceiling))
            # The shrunk variables will add a little to the gap.
            close = gap <= (aim if active is everyone or aim == lax else aim / 3)
            done, endgame = close or now.violation <= 0 or progress.stalled(self.exact), gap < _ENDGAME * enough
            if endgame and self.single and not recomputed:
                # Clear the errors of the earlier, larger steps where they decide the gap: near a kink.
                near = active[(np.abs(now.slope) <= now.violation) & (dual.curvature[active] == 0)]
                dual.product.recompute(np.unique(dual.point[near]))
                recomputed = True
            elif active is not everyone and (done or gap < recall_at):
                active = everyone
                progress.restart_once(self.exact)
            elif done or not self.monitor.remaining():
                return 0 < gap <= aim
            else:
                if active is everyone:
                    recall_at = min(gap, 1) / _RECALL
                # Around an optimum of 0 the value is noise, so only a rise above all earlier ones counts.
                highest = max(highest, dual.value)
                goal = _block_goal(aim / gap, len(everyone), endgame)
                goal = max(goal, min(np.abs(dual.margin).max() / now.violation, 0.5))
                active = self._round(active, now, goal)
                progress.record(gap, (dual.value - highest) / (abs(dual.value) or 1))
                highest = max(highest, dual.value)

    @property
    def crawling(self) -> bool:
        return self.moves > _CRAWL * len(self.dual.x)

    def use_double(self) -> None:
        if self.single:
            self.single = False
            self.dual.product.restart()

    def count_moves(self, moves: int, size: int) -> None:
        """Change to the active-set method once pairs crawl, and have cost about what that would."""
        self.moves += moves
        self.work += (_MOVE_COST_SINGLE if self.single else _MOVE_COST_DOUBLE) * moves * size
        dual = self.dual
        free = int(np.count_nonzero((dual.lo < dual.x) & (dual.x < dual.hi)))
        worth = self.crawling and self.work > active_set.cost(free, size)
        if worth and free < _WORTH_SHRINKING * _LARGEST_EXACT and dual.problem.design.definite is not False:
            self.exact = True
            self.use_double()

    def _look(self, active: Array) -> Kkt:
        self.dual.refresh(active, self.single)
        now = self.dual.kkt(active)
        self.first_violation = self.first_violation or now.violation
        return now

    def _round(self, active: Array, now: Kkt, goal: float) -> Array:
        """Shrink, then improve one block. Return the variables that are still active."""
        margin = _SAFELY * now.violation
        needed = (now.can_rise & (now.slope > -margin)) | (now.can_fall & (now.slope < margin))
        if len(active) > _BLOCK and np.count_nonzero(needed) < _WORTH_SHRINKING * len(active):
            active = active[needed]
            now = self.dual.kkt(active)
        free = now.can_rise & now.can_fall
        if self.exact:
            size = min(max(self.block, 2 * int(np.count_nonzero(free))), int(_LARGEST_EXACT / _STRETCH))
            chosen = _working_set(now, largest(np.abs(now.slope), free, size - _BLOCK // 4), size)
            goal = goal if len(chosen) == len(active) else _ROUGH
            self.dual.solve_exactly(active[chosen], now.slope[chosen], goal * now.violation, self.monitor)
            return active
        # Keeping the free variables that moved most in the last block stops zigzagging.
        moved, before = self.last_step[active], self.dual.x.copy()
        chosen = _working_set(now, largest(moved, free & (moved > 0), self.block // 2), self.block)
        whole = len(chosen) == len(active)
        goal, each = (goal, _WHOLE_MOVES) if whole else (_ROUGH, _ROUGH_MOVES)
        most = min(each * len(chosen), self.monitor.remaining())
        moves, kept = self.dual.move_pairs(active[chosen], now.slope[chosen], now.violation, goal, most, self.single)
        self.monitor.advance(moves)
        self.last_step = np.abs(self.dual.x - before)
        if not kept or self.dual.error(self.dual.x) > _COARSEST * self.first_violation:
            self.use_double()
        self.count_moves(moves, len(chosen))
        # Many moves for each variable show a strong coupling, which small blocks keep undoing.
        if not whole and moves > _CRAWL * len(chosen) and np.count_nonzero(free) > self.block / _STRETCH:
            self.block = min(int(_STRETCH * self.block), _LARGEST_BLOCK)
        return active


def _safety_margin(dual: Dual, now: Kkt, aim: float, gap: float) -> float:
    """A margin that costs a share of the aim, once the end is near and errors on the steep side make the gap."""
    cost = float(np.abs(dual.x).sum() / (abs(dual.value) or np.inf))
    flat_gap = now.violation * cost
    due = 0 < flat_gap < _ENDGAME * aim and gap > max(_LOPSIDED * flat_gap, aim)
    return _MARGIN * aim / cost if due else 0.0


def _block_goal(needed: float, variables: int, endgame: bool) -> float:
    """The factor by which to cut the violation of a block that holds all the active variables.

    That is a tenth of what the gap still needs. But a large problem's shrunk variables will undo fine work.
    """
    finest = 1e-4 if variables <= 2 * _BLOCK else 2e-3 if endgame else 1e-2
    return min(max(needed / 10, finest), 0.1)


def _samples(dual: Dual) -> list[Array]:
    """The variables of nested random samples of the rows, doubling from one block to half of all."""
    turn = np.random.default_rng(0).random(dual.gram.shape[0])[dual.point]
    halvings = int(np.ceil(np.log2(len(turn) / _WHOLE)))
    return [np.flatnonzero(turn < 0.5**k) for k in range(halvings, 0, -1)]


def _working_set(now: Kkt, kept: Array, size: int) -> Array:
    """The places `kept`, and then each group's worst violators on either side."""
    if len(now.slope) <= _STRETCH * size:
        return np.arange(len(now.slope))
    chosen = np.zeros(len(now.slope), bool)
    chosen[kept] = True
    groups = [slice(a, b) for a, b in pairwise(now.starts) if a < b]
    quota = (size - int(np.count_nonzero(chosen))) // (2 * len(groups))
    for group in groups:
        for movable, need in ((now.can_rise[group], now.slope[group]), (now.can_fall[group], -now.slope[group])):
            chosen[group][largest(need, movable & ~chosen[group], quota)] = True
    return np.flatnonzero(chosen)
