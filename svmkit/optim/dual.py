"""The dual's value at a solver's multipliers: a lower bound on the optimum."""

from math import inf
from typing import Any

import numpy as np

from svmkit.base.arrays import Array, dense
from svmkit.linalg.design import FeatureDesign
from svmkit.optim.equalities import ROUNDING_OF_A_SUM, meet_equalities
from svmkit.optim.problem import Problem
from svmkit.optim.sets import Ball, Bounds
from svmkit.parts.regularizer import PiecewiseRegularizer, SquaredNorm

# Realigning takes a dense copy of the design, and cubic time in its columns.
_MOST_EQUALITIES, _MOST_CELLS = 2000, 2**26
_MOST_REALIGNMENTS = 4
# The next two only steer the search for a good dual point. The bound holds at whichever point it finds.
# A w shorter than this is taken to have this length, so that a step from w = 0 has a size.
_SHORTEST = 1e-6
# A point this many times ‖w‖ away has a normal within the inverse of that of its direction.
_FAR = 1e6


def loss_bound(problem: Problem, a: Array) -> float:
    """a·t − Σ cᵢ·L*(aᵢ/cᵢ) + constant: the losses' share of the dual."""
    return problem.bare.total(_dual_terms, a) + problem.constant


def _dual_terms(block: Problem, a: Array) -> float:
    conjugates = (
        block.weight[some] @ loss.conjugate(np.clip(a[some] / block.weight[some], *loss.slopes))
        for loss, some in block.chunks()
    )
    return float(a @ block.target - sum(conjugates))


def least_loss(problem: Problem) -> float:
    """A floor under the objective that needs no multipliers: the dual's value at 0."""
    losses: list[Any] = [loss for loss, _ in problem.terms]
    if problem.costs.any() or not all(loss.slopes[0] <= 0 <= loss.slopes[1] for loss in losses):
        return problem.floor
    if not any(loss.conjugate(np.zeros(1))[0] for loss in losses):
        return problem.constant
    return problem.bare.total(lambda block: _dual_terms(block, np.zeros(block.count))) + problem.constant


def feature_bound(
    problem: Problem, a: Array, v: Array, w: Array, normals: list[Array], objective: float, tol: float
) -> tuple[float, bool]:
    """The dual's value at a, where v = Σ aᵢσᵢφᵢ; and whether that is a true bound or only an estimate."""
    R, enough = problem.regularizer, tol * abs(objective)
    # No optimum has a larger R than the objective here leaves room for.
    budget = max(objective - least_loss(problem), 0) / R.strength

    def bound(share: float, rest: Array) -> float:
        return share - R.strength * R.conjugate(rest / R.strength, budget)

    rest, support = without_sets(problem, v, w, normals)
    share = loss_bound(problem, a) - support
    proof = bound(share, rest)
    if isinstance(R, SquaredNorm) or objective - proof <= enough:
        return proof, True

    # A norm's conjugate punishes the slightest excess in v, so see whether removing that would do.
    near, slope = nearest_slope(problem, rest, w)
    at_slope = share - float(rest @ near) + R.strength * R.value(near)
    if objective - at_slope <= enough:
        # Where a kink or a bound holds a coefficient, a whole range of slopes will do.
        loose = (near == w) & (v != 0)
        for _ in range(_MOST_REALIGNMENTS):
            if (moved := realigned(problem, a, v + (slope - rest), loose)) is None:
                break
            new_v, rounding = problem.total(_with_rounding, moved)
            new_rest, new_support = without_sets(problem, new_v, w, normals)
            new_rest[np.abs(new_rest) <= rounding] = 0
            proof = max(proof, bound(loss_bound(problem, moved) - new_support, new_rest))
            # A slope at the very end of its range can drift out of it, and is then held too.
            drifted = loose & (nearest_slope(problem, new_rest, w)[0] != w)
            if objective - proof <= enough or not drifted.any():
                break
            loose &= ~drifted
    if proof > -inf:
        return proof, True
    # This holds if the optimum lies within a few times ‖w‖ of w, and is given a tenfold margin.
    estimate = at_slope - 3 * max(float(np.linalg.norm(w)), _SHORTEST) * float(np.linalg.norm(slope - rest))
    return objective - 10 * (objective - estimate), False


def vanishing(problem: Problem, a: Array, v: Array) -> Array | None:
    """Multipliers near a at which R's conjugate is 0, but for each column's own rounding. None if none are found."""
    R = problem.regularizer

    def vanishes(a: Array) -> bool:
        v, rounding = problem.total(_with_rounding, a)
        return not R.conjugate((v - np.clip(v, -rounding, rounding)) / R.strength, inf)

    if vanishes(a):
        return a
    # A kink of R at 0 takes up a range of slopes.
    kink = sum(hi for _, hi, at, q in R.table.pieces if not (q or at)) if isinstance(R, PiecewiseRegularizer) else 0
    moved = realigned(problem, a, np.clip(v, -kink * R.strength, kink * R.strength), np.zeros(len(v), bool))
    return moved if moved is not None and vanishes(moved) and not loss_bound(problem, moved) else None


def without_sets(problem: Problem, v: Array, w: Array, normals: list[Array]) -> tuple[Array, float]:
    """Take from v a normal z of each constraint set. Return the rest, and the sum of sup z·w over the sets."""
    support, R, last_ball = 0.0, problem.regularizer, None
    for project, z in zip(problem.sets, normals, strict=False):
        if isinstance(project, Ball | Bounds):
            z, reached = project.support(z)
            v, support = v - z, support + reached
            last_ball = (project, z, reached) if isinstance(project, Ball) else last_ball
        elif length := np.linalg.norm(z):
            # x − Π(x) is normal at Π(x) for any x, and a far x brings that normal close to z.
            reach = _FAR * (_SHORTEST + np.linalg.norm(w)) / length
            nearest = project(w + reach * z)
            z = (w - nearest) / reach + z
            v, support = v - z, support + float(z @ nearest)
    if problem.bounds is not None:
        assert isinstance(problem.regularizer, PiecewiseRegularizer)
        table, strength = problem.regularizer.table, problem.regularizer.strength
        # A bound takes the part of v that exceeds R's own slope there.
        ends = [np.nan_to_num(end, posinf=0, neginf=0) for end in problem.bounds]
        limits = [
            np.where(np.isfinite(end), strength * table.slope(finite), end)
            for end, finite in zip(problem.bounds, ends, strict=True)
        ]
        rest = np.clip(v, *limits)
        v, support = rest, support + float((v - rest) @ np.where(v > rest, ends[1], ends[0]))
    if last_ball and isinstance(R, PiecewiseRegularizer):
        # A ball resists in every direction, so it also takes what exceeds R's steepest slopes.
        (ball, z, reached), rest = last_ball, np.clip(v, *R.strength * np.array(R.table.slopes))
        support += ball.support(z + (v - rest))[1] - reached
        v = np.append(rest[: ball.inputs], v[ball.inputs :])
    return v, support


def nearest_slope(problem: Problem, v: Array, w: Array) -> tuple[Array, Array]:
    """A point near w, and a slope of R there that is near v. At that slope the conjugate is known exactly."""
    R = problem.regularizer
    step = max(float(np.linalg.norm(w)), _SHORTEST) / max(float(np.linalg.norm(v)), R.strength)
    near = R.prox(w + step * v, step * R.strength)
    return near, v - (near - w) / step


def realigned(problem: Problem, a: Array, wanted: Array, loose: Array) -> Array | None:
    """Multipliers near a whose Σ aᵢσᵢφᵢ is as wanted, except that the `loose` coefficients may drift."""
    held = np.flatnonzero(~loose)
    if len(held) > _MOST_EQUALITIES or len(held) * problem.count > _MOST_CELLS:
        return None
    a, left = meet_equalities(problem, a, np.append(problem.costs, wanted[held]), problem.keep(_equalities, held))
    return None if left is None else a


def _equalities(block: Problem, held: Array) -> Array:
    assert isinstance(block.design, FeatureDesign)
    return np.hstack([block.offsets, block.sign[:, None] * dense(block.design.block(block.rows)[:, held])])


def _with_rounding(block: Problem, a: Array) -> tuple[Array, Array]:
    """Σ aᵢσᵢφᵢ, and for each column what an equality that was met can leave of it."""
    assert isinstance(block.design, FeatureDesign)
    weight = block.by_design_row(np.abs(a))
    # By Cauchy and Schwarz the root is at least Σ|aᵢφᵢⱼ|. The sum is rounded once more here, hence the 2.
    return block.pull(a), 2 * ROUNDING_OF_A_SUM * np.sqrt(weight.sum() * block.design.column_squares(weight))
