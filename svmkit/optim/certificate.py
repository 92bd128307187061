"""How good a solution is, worked out by the core so that no solver grades itself.

The proof is weak duality, and holds for data within rounding of the given data. So every allowance for rounding is
relative to the row or column that it excuses: one huge column or target must not excuse the others. A point that only
a wider allowance accepts counts as solved, but not as proved.
"""

from dataclasses import dataclass
from math import inf
from typing import NamedTuple

import numpy as np

from svmkit.base.arrays import Array
from svmkit.linalg.design import FeatureDesign, KernelDesign
from svmkit.optim import dual
from svmkit.optim.equalities import meet_equalities
from svmkit.optim.problem import Problem, Solution
from svmkit.optim.scalars import best_scalars

_EPS = float(np.finfo(float).eps)
# The relative error of a residual, which is a short sum.
_ROUNDING = 16 * _EPS
# The relative error that a linear system of ordinary condition leaves in a residual, or in a constraint.
_SOLVED_EXACTLY = 1e-11
# A loss has died out at this share of its value at u = 0.
_DIED_OUT = 1e-8
# Constraints are met more closely than the objective, as users check them.
_VIOLATION_PER_TOL = 1e-2
# Scores this far below the targets are a solver's noise around w = 0.
_NO_SCORE = 1e-6
# Alternating projections end when a round moves w by this share of its length, or after so many rounds.
_PROJECTED, _MOST_PROJECTIONS = 1e-13, 20
# Where rounding in the kernel's values is worth this share of the objective, the gap is noise.
SWAMPED = 1e-3
_SAMPLED_ROWS = 32


@dataclass(frozen=True, eq=False)
class Certificate:
    """A solution made feasible, with its objective P and a lower bound D on the optimum.

    `gap` is (P − D)/min(|P|, |D|). Unless `proved`, D is only an estimate. `solved` says that the
    gap and the violation of the constraints are both within the tolerance. `explicit` is w in
    the design's explicit features, where that is known. A batch has the sum or the worst of its members' `grades`.
    """

    multipliers: Array
    coef: Array
    scalars: Array
    normals: list[Array]
    residuals: Array
    objective: float
    lower_bound: float
    gap: float
    violation: float
    proved: bool
    solved: bool
    explicit: Array | None = None
    grades: "Grades | None" = None

    def as_start(self) -> Solution:
        return Solution(self.multipliers, self.explicit, self.scalars, self.normals)


class Grades(NamedTuple):
    """What a certificate says, for each member of a batch."""

    objective: Array
    lower_bound: Array
    gap: Array
    proved: Array
    solved: Array

    def certificate(self, multipliers: Array, coef: Array, scalars: Array, residuals: Array) -> Certificate:
        figures = float(self.objective.sum()), float(self.lower_bound.sum()), float(self.gap.max()), 0.0
        proved, solved = bool(self.proved.all()), bool(self.solved.all())
        return Certificate(multipliers, coef, scalars, [], residuals, *figures, proved, solved, grades=self)


def certify(problem: Problem, solution: Solution, tol: float) -> Certificate:
    """Clean a solution of a convex problem, and bound its distance from the optimum."""
    design, normals = problem.design, list(solution.normals)
    a, imbalance = meet_equalities(problem, solution.multipliers, problem.costs)
    v = problem.total(Problem.pull, a)
    implicit = isinstance(design, KernelDesign)
    given = None if implicit else solution.coef
    w, violation = _into_sets(problem, v / problem.regularizer.strength if given is None else given)
    if imbalance is not None and (cancelling := _cancelling(problem, a, v)) is not None:
        zero = _Primal(problem, np.zeros(len(w)), None)
        # Inner products show that a sum of rows vanishes to only half their digits, and one huge column fills those.
        # Where all rows have one length, as under rbf, no column can.
        proved = not implicit or bool(np.ptp(lengths := _lengths(design.kernel, problem.rows)) <= _EPS * lengths[0])
        return Certificate(cancelling, zero.w, zero.scalars, normals, zero.u, 0.0, 0.0, 0.0, 0.0, proved, True)
    point = _Primal(problem, w, solution.scalars)

    bound, proved = -inf, bool(design.definite)
    if imbalance is not None:
        if isinstance(design, KernelDesign):
            point, bound = _kernel_bound(problem, design, a, point, tol)
        else:
            bound, proved = dual.feature_bound(problem, a, v, w, normals, point.objective, tol)
        # Beside a column far from 0 the intercept is huge, and so is the worth of what its equality misses by.
        bound -= float(np.abs(imbalance) @ np.abs(point.scalars))
    floor = dual.least_loss(problem) if design.definite is not False else -inf
    # A bound halfway up from the floor shows that the optimum is not there, however small the losses look.
    perfect = 2 * bound <= point.objective + floor and point.is_perfect(floor)
    if floor >= bound or perfect:
        bound, proved = floor, bool(design.definite)

    allowed = max(_VIOLATION_PER_TOL * tol, _SOLVED_EXACTLY)
    distance, feasible = point.objective - bound, violation <= allowed * min(1, float(np.linalg.norm(w)))
    if problem.domain is not None:
        excesses, charge = problem.bare.total(_excess, point.u, a)
        # Outside the constraints the objective can be too low, by what their multipliers charge.
        violation, distance = max(violation, *excesses), max(distance, charge)
        feasible &= max(excesses) <= allowed * min(1, point.size)
    gap = _relative(distance, point.objective, bound)
    if perfect:
        vanished, negligible = problem.total(_vanished, point.u, w)
        distance -= vanished + point.penalty * (point.penalty <= min(negligible, default=0))
    if gap > tol and distance <= point.rounding(a, _SOLVED_EXACTLY if perfect else _ROUNDING):
        gap = 0.0
    elif gap > tol and perfect:
        gap, proved = 0.0, False
    solved = gap <= tol and feasible
    if solved and proved and isinstance(design, KernelDesign):
        proved = problem.ridge * _rounding_of_norm(design, w) <= SWAMPED * abs(point.objective)
    grade = point.objective, bound, gap, violation, proved, solved
    return Certificate(a, w, point.scalars, normals, point.u, *grade, None if implicit else w)


def _cancelling(problem: Problem, a: Array, v: Array) -> Array | None:
    """Multipliers near a at which the rows cancel, in a problem without targets. Its optimum is then 0, at w = 0."""
    design, R = problem.design, problem.regularizer
    if not problem.costs.any() or not design.definite or _into_sets(problem, np.zeros(design.size))[0].any():
        return None
    if problem.bare.total(_has_targets) or dual.loss_bound(problem, a):
        return None
    # This first look is cheap, but one huge column or row can fool it.
    diagonal, size = problem.total(_sizes, a)
    square = design.squared_norm(v) if problem.ridge else 2 * R.conjugate(v / R.strength, inf) * R.strength**2
    if not square <= _EPS / 2 * max(diagonal) * size**2:
        return None
    if not isinstance(design, KernelDesign):
        return dual.vanishing(problem, a, v)
    support = np.flatnonzero(v)
    design.product.recompute(support)
    length = np.abs(v[support]) @ _lengths(design, support)
    return a if design.squared_norm(v) <= _EPS * length**2 else None


def _rounding_of_norm(design: KernelDesign, coef: Array) -> float:
    """The usual error of coefᵀ·K·coef, where each entry of K is rounded independently."""
    support = np.flatnonzero(coef)
    some = support[:: 1 + len(support) // _SAMPLED_ROWS]
    return _EPS * float(np.sum((coef[some] * _lengths(design, some)) ** 2)) * len(support) / max(len(some), 1)


def _lengths(design: KernelDesign, rows: Array) -> Array:
    return np.sqrt(np.abs(design.gram.diagonal(rows))) if len(rows) else np.empty(0)


def _has_targets(block: Problem) -> int:
    return int(block.target.any() or block.losses(block.target).any())


def _sizes(block: Problem, a: Array) -> tuple[list[float], float]:
    """Some rows' squared lengths, and the size of the multipliers."""
    some = block.rows[:: 1 + len(a) // _SAMPLED_ROWS]
    return list(block.design.kernel.gram.diagonal(some)) if len(some) else [], np.abs(a).sum()


def _excess(block: Problem, u: Array, a: Array) -> tuple[list[float], float]:
    """The largest violation of a hard constraint, and what the multipliers charge for them all."""
    if block.domain is None:
        return [], 0.0
    excess = np.abs(u - np.clip(u, *block.domain))
    return [float(excess.max(initial=0))], float(np.abs(a) @ excess)


class _Primal:
    """The objective at w, with the scalars that suit w best."""

    def __init__(self, problem: Problem, w: Array, guess: Array | None) -> None:
        self.problem, self.w, self.penalty = problem, w, problem.penalty(w)
        unshifted = problem.keep(lambda block: block.target - block.apply(w))
        self.scalars = best_scalars(problem, unshifted, guess)
        self.u, (loss, self._scores, self._targets) = problem.bare.update(_at_scalars, unshifted, self.scalars)
        self.objective = self.penalty + float(loss + problem.costs @ self.scalars) + problem.constant

    @property
    def size(self) -> float:
        """The largest score or target."""
        return float(max(*self._scores, *self._targets))

    def rounding(self, a: Array, error: float) -> float:
        """How far a relative error in each row's score and target can set P and D apart."""
        return self.problem.bare.total(_rounding, self.u, a, error) + _ROUNDING * abs(self.objective)

    def is_perfect(self, floor: float) -> bool:
        """Whether the losses have all but vanished at no cost in R. No relative gap can show an optimum of 0."""
        if floor == -inf or (self.penalty and max(self._scores) > _NO_SCORE * max(self._targets)):
            return False
        untrained = self.problem.bare.total(lambda block: block.losses(block.target).sum()) + self.problem.constant
        return bool(self.objective - floor <= _SOLVED_EXACTLY * (untrained - floor))


def _at_scalars(block: Problem, unshifted: Array, scalars: Array) -> tuple[Array, tuple[float, list, list]]:
    """The residuals; and their loss, the largest score and the largest target."""
    u = unshifted - block.offsets.dot(scalars)
    score, target = _largest(block.target - unshifted), _largest(block.target)
    return u, (block.losses(u).sum(), [score], [target])


def _largest(values: Array) -> float:
    return max(values.max(initial=0), -values.min(initial=0))


def _vanished(block: Problem, u: Array, w: Array) -> tuple[float, list[float]]:
    """The sum of the losses that are as good as 0, each by its own row's measure; and the least of those measures.

    Some only tend to 0, as the logistic does. And a score that should be 0 is left with the rounding of its terms.
    """
    losses, negligible = block.losses(u), _DIED_OUT * block.losses(np.zeros(len(u)))
    vanished = losses <= negligible
    if isinstance(design := block.design, FeatureDesign) and not design.lazy:
        vanished |= (negligible == 0) & (np.abs(u) <= _ROUNDING * (abs(design.matrix) @ np.abs(w))[block.rows])
    return float(losses @ vanished), list(np.sort(negligible[negligible > 0])[:1])


def _rounding(block: Problem, u: Array, a: Array, error: float) -> float:
    blur = error * (np.abs(block.target) + np.abs(block.target - u))
    in_losses = np.maximum(block.losses(u + blur), block.losses(u - blur)) - block.losses(u)
    return float(in_losses.sum() + np.abs(a) @ blur)


def _kernel_bound(
    problem: Problem, design: KernelDesign, a: Array, point: _Primal, tol: float
) -> tuple[_Primal, float]:
    """The dual's value, less what errors in single precision could hide; and the point, if its scores improved."""
    share = dual.loss_bound(problem, a)
    while (error := design.product.error()) is not None:
        doubt, enough = _doubt(problem, a, point, error[problem.rows]), tol * abs(point.objective)
        room = enough - (point.objective - (share - point.penalty))
        if doubt.sum() <= room / 2 or room <= 0:
            return point, share - point.penalty - float(doubt.sum())
        order = np.argsort(doubt)
        design.product.recompute(np.unique(problem.rows[order[np.cumsum(doubt[order]) > room / 4]]))
        point = _Primal(problem, point.w, point.scalars)
    return point, share - point.penalty


def appraise(problem: Problem, solution: Solution) -> Certificate:
    """The objective at a solution's own coefficients, with no bound, for solvers whose multipliers are rough."""
    assert solution.coef is not None
    design = problem.design
    w, violation = _into_sets(problem, solution.coef)
    point = _Primal(problem, design.expansion(w) if isinstance(design, KernelDesign) else w, solution.scalars)
    if problem.domain is not None:
        violation = max(violation, *_excess(problem, point.u, solution.multipliers)[0])
    grade = point.objective, -inf, inf, violation, False, False
    return Certificate(solution.multipliers, point.w, point.scalars, [], point.u, *grade, w)


def _relative(distance: float, objective: float, bound: float) -> float:
    if distance <= 0:
        return 0.0
    size = min(abs(objective), abs(bound))
    return distance / size if size > 0 and distance < inf else inf


def _into_sets(problem: Problem, w: Array) -> tuple[Array, float]:
    """w projected onto each set in turn, bounds last so that they hold exactly; and how far out it stays."""
    for _ in range(_MOST_PROJECTIONS):
        for project in problem.sets:
            w = project(w)
        if problem.bounds is not None:
            w = np.clip(w, *problem.bounds)
        violation = max((float(np.linalg.norm(project(w) - w)) for project in problem.sets), default=0.0)
        if violation <= _PROJECTED * np.linalg.norm(w):
            break
    return w, violation


def _doubt(problem: Problem, a: Array, point: _Primal, error: Array) -> Array:
    """How much each row could add to the gap, given the error in its score.

    A row's share of the gap is c·L(u) − a·u plus a constant. It is flat for most rows, so only the
    few near a kink ever need their scores in double precision.
    """
    above, below = problem.losses(point.u + error) - a * error, problem.losses(point.u - error) + a * error
    doubt = np.where(error > 0, np.maximum(np.maximum(above, below) - problem.losses(point.u), 0), 0)
    if problem.domain is not None:
        doubt[np.isfinite(problem.domain).any(axis=0) & (error > 0)] = inf
    return doubt
