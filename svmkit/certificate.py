"""How good a solution is, worked out by the core so that no solver grades itself."""

from dataclasses import dataclass
from math import inf

import numpy as np

from svmkit import dual
from svmkit.arrays import Array
from svmkit.design import KernelDesign
from svmkit.problem import Problem, Solution
from svmkit.scalars import best_scalars

_ROUNDING = 16 * np.finfo(float).eps


@dataclass(frozen=True, eq=False)
class Certificate:
    """A solution made feasible, with its objective P and a lower bound D on the optimum.

    `gap` is (P − D)/min(|P|, |D|). Unless `proved`, D is only an estimate. `solved` says that the
    gap and the violation of the constraints are both within the tolerance.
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


def certify(problem: Problem, solution: Solution, tol: float) -> Certificate:
    """Clean a solution of a convex problem, and bound its distance from the optimum."""
    design = problem.design
    a, balanced = dual.meet_equalities(problem, solution.multipliers, problem.offsets, problem.costs)
    v = problem.pull(a)
    if solution.coef is None or isinstance(design, KernelDesign):
        w = v / problem.regularizer.strength
    else:
        w = solution.coef
    w, violation = _into_sets(problem, w)
    normals = list(solution.normals)

    while True:
        at_zero = problem.target - problem.apply(w)
        scalars = best_scalars(problem, at_zero, solution.scalars)
        u = at_zero - problem.offsets @ scalars
        losses, penalty = problem.losses(u), problem.penalty(w)
        objective = penalty + float(losses.sum() + problem.costs @ scalars) + problem.constant
        if not isinstance(design, KernelDesign):
            bound, proved = (
                dual.feature_bound(problem, a, v, w, normals, objective, tol) if balanced else (-inf, True)
            )
            break
        bound, proved = dual.loss_bound(problem, a) - penalty if balanced else -inf, bool(design.definite)
        doubt = _doubt(problem, design, a, u, losses)
        if doubt is None:
            break
        allowed = 0.05 * tol * abs(objective)
        if doubt.sum() <= allowed or objective - bound > tol * abs(objective):
            bound -= float(doubt.sum())
            break
        order = np.argsort(doubt)
        design.product.sharpen(np.unique(problem.rows[order[np.cumsum(doubt[order]) > allowed / 2]]))

    floor = dual.least_loss(problem)
    if design.definite is not False and floor >= bound:
        bound, proved = floor, bool(design.definite)
    distance = objective - bound
    if problem.domain is not None:
        excess = np.abs(u - np.clip(u, *problem.domain))
        violation = max(violation, float(excess.max()))
        # Outside the constraints the objective can be too low, by what their multipliers charge.
        distance = max(distance, float(np.abs(a) @ excess))
    gap = _relative(distance, objective, bound)
    if gap > tol and distance <= _noise(problem, a, u, losses, objective):
        gap = 0.0
    solved = gap <= tol and violation <= max(tol / 100, 1e-11)
    return Certificate(a, w, scalars, normals, u, objective, bound, gap, violation, proved, solved)


def evaluate(problem: Problem, point: Certificate) -> float:
    """The objective of any problem, convex or not, at a point."""
    u = problem.residuals(point.coef, point.scalars)
    linear = float(problem.costs @ point.scalars) + problem.constant
    return problem.penalty(point.coef) + float(problem.losses(u).sum()) + linear


def _relative(distance: float, objective: float, bound: float) -> float:
    if distance <= 0:
        return 0.0
    size = min(abs(objective), abs(bound))
    return distance / size if size > 0 and distance < inf else inf


def _into_sets(problem: Problem, w: Array) -> tuple[Array, float]:
    """w projected onto each set in turn, bounds last so that they hold exactly; and how far out it stays."""
    for _ in range(20):
        for project in problem.sets:
            w = project(w)
        if problem.bounds is not None:
            w = np.clip(w, *problem.bounds)
        violation = max((float(np.linalg.norm(project(w) - w)) for project in problem.sets), default=0.0)
        if violation <= 1e-13:
            break
    return w, violation


def _doubt(problem: Problem, design: KernelDesign, a: Array, u: Array, losses: Array) -> Array | None:
    """How much each row could add to the gap, given the error in single-precision scores.

    A row's share of the gap is c·L(u) − a·u plus a constant. It is flat for most rows, so only the
    few near a kink ever need their scores in double precision.
    """
    if (error := design.product.error()) is None:
        return None
    error = error[problem.rows]
    above, below = problem.losses(u + error) - a * error, problem.losses(u - error) + a * error
    doubt = np.where(error > 0, np.maximum(np.maximum(above, below) - losses, 0), 0)
    if problem.domain is not None:
        doubt[np.isfinite(problem.domain).any(axis=0) & (error > 0)] = inf
    return doubt


def _noise(problem: Problem, a: Array, u: Array, losses: Array, objective: float) -> float:
    """How far rounding alone can set P and D apart."""
    blur = _ROUNDING * (np.abs(problem.target) + np.abs(problem.target - u))
    in_losses = np.maximum(problem.losses(u + blur), problem.losses(u - blur)) - losses
    return float(in_losses.sum() + np.abs(a) @ blur + _ROUNDING * abs(objective))
