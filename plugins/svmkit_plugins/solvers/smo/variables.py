"""The dual as SMO sees it:

    maximise  linear·x − xᵀQx/2,   lo ≤ x ≤ hi,   Σ x = cost within each group,

where Q = s·K·s/λ + diag(curvature). A group holds the variables of one free scalar, each scaled by
its coefficient there. With F the gradient, x is optimal when each group has a level β that no F
exceeds where x can rise, and that none is below where x can fall. That level is the scalar.
"""

import numpy as np

from svmkit import Array, Batch, DualVariables, IncompatibleParts, Problem, Solution, compiled_in_place

# A sum that misses its cost by this share of its terms is right but for rounding.
_ROUNDING = 1e-13


class Variables:
    """The variables in the order of their groups, which begin at `starts`. `point` is each one's row of the design.

    A problem's last group has no equality. In a batch, the members' groups follow each other.
    """

    def __init__(self, problem: Problem, start: Solution) -> None:
        self.problem, self._unsorted = problem, DualVariables(problem)
        V, offsets, scalars = self._unsorted, problem.offsets, problem.offsets.shape[1]
        group, factor = np.full(problem.count, scalars), problem.sign
        for k, own in enumerate(offsets.T):
            if k and (own[group < scalars] != 0).any():
                raise IncompatibleParts("The solver smo cannot fit rows with two free scalars. Use the solver newton.")
            group[own != 0], factor = k, own if own.all() else np.where(own != 0, own, factor)
        group = (group + problem.owner * (scalars + 1) if isinstance(problem, Batch) else group)[V.row]
        self._order = order = slice(None) if (group[:-1] <= group[1:]).all() else np.argsort(group, kind="stable")
        self.starts = group[order].searchsorted(np.arange(problem.members * (scalars + 1) + 1))
        row = V.row[order]
        self._factor = e = factor[row]
        self.point, self.s = problem.rows[row], problem.sign[row] / e
        ends = V.lo[order] * e, V.hi[order] * e
        self.lo, self.hi = np.minimum(*ends), np.maximum(*ends)
        self.linear, self.curvature = V.linear[order] / e, V.curvature[order] / e**2
        self.x = V.split(start.multipliers)[order] * e
        # A hard constraint's variable has no bound, and no curvature to say how far it would go.
        self.reach, self.margin = np.full(len(row), np.inf), np.zeros(len(row))
        if problem.domain is not None:
            hard = (self.curvature == 0) & np.isinf(self.hi - self.lo)
            self.reach[hard] = (2 * problem.weight[row] * np.abs(e))[hard]

    def meet_equalities(self) -> None:
        _meet_equalities(self.x, self.lo, self.hi, self.starts, np.atleast_2d(self.problem.costs))

    def coef(self) -> Array:
        """The coefficient of each row of the design."""
        return np.bincount(self.point, self.s * self.x, self.problem.design.rows) / self.problem.ridge

    def solution(self, scalars: Array | None = None) -> Solution:
        a = np.empty(len(self.x))
        a[self._order] = self.x / self._factor
        return Solution(self._unsorted.merge(a), scalars=scalars)


@compiled_in_place
def _meet_equalities(x: Array, lo: Array, hi: Array, starts: Array, costs: Array) -> None:
    """Fill variables one by one: free ones, then the other support vectors, then any. So few leave their bounds."""
    members, scalars = costs.shape
    for member in range(members):
        for k in range(scalars):
            group, missing, size = member * (scalars + 1) + k, costs[member, k], 0.0
            for v in range(starts[group], starts[group + 1]):
                missing, size = missing - x[v], size + abs(x[v])
            for freedom in range(3 if abs(missing) > _ROUNDING * size else 0):
                for v in range(starts[group], starts[group + 1]):
                    if missing and (lo[v] < x[v] < hi[v] or (freedom and x[v]) or freedom == 2):
                        moved = min(max(x[v] + missing, lo[v]), hi[v])
                        missing, x[v] = 0.0 if lo[v] < moved < hi[v] else missing - (moved - x[v]), moved


@compiled_in_place
def measure(
    variables: tuple[Array, ...], active: Array, starts: Array, slope: Array, can_rise: Array, can_fall: Array
) -> tuple[float, float]:
    """How far the active variables are from the KKT conditions: the worst violation, and their share of the gap.

    It fills in the last three arrays, where `slope` is F − β. `starts` divides `active` into one problem's groups.
    """
    F, x, lo, hi, curvature, reach, margin = variables
    violation = gap = 0.0
    for group in range(len(starts) - 1):
        top, bottom, free_sum, free = -np.inf, np.inf, 0.0, 0
        for k in range(np.uint64(starts[group]), np.uint64(starts[group + 1])):
            v = np.uint64(active[k])
            rises, falls = x[v] < hi[v], x[v] > lo[v]
            can_rise[k], can_fall[k] = rises, falls
            top, bottom = max(top, F[v] if rises else -np.inf), min(bottom, F[v] if falls else np.inf)
            free_sum, free = free_sum + F[v] * (rises & falls), free + (rises & falls)
        if group == len(starts) - 2:
            level, top, bottom = 0.0, max(top, 0.0), min(bottom, 0.0)
        else:
            level = free_sum / free if free else middle(top, bottom)
        violation = max(violation, top - bottom)
        # A variable's share of the duality gap is what it would gain alone, with w and β held still.
        for k in range(np.uint64(starts[group]), np.uint64(starts[group + 1])):
            v = np.uint64(active[k])
            slope[k] = F[v] - level
            rise = slope[k] - margin[v]
            up, down = hi[v] - x[v], x[v] - lo[v]
            move = min(up if rise > 0 else down, reach[v])
            if curvature[v] > 0:
                move = min(move, abs(rise) / curvature[v])
            gap += move * (abs(rise) - curvature[v] * move / 2)
    return violation, gap


@compiled_in_place
def middle(top: float, bottom: float) -> float:
    """The level where no variable is free: between the ends that there are."""
    if top > -np.inf and bottom < np.inf:
        return (top + bottom) / 2
    return top if top > -np.inf else bottom if bottom < np.inf else 0.0
