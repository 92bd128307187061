"""Newton's passes over a block of the rows. Each leaves what is row-sized with the rows, and gives back sums."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from svmkit import Array, ConvexLoss, FeatureDesign, Loss, Problem
from svmkit_plugins.solvers.newton.rows import Slopes, SmoothedLosses
from svmkit_plugins.solvers.squares import square_curvature
from svmkit_plugins.solvers.system import CurvedRows, negative_gradient


class Iterate(NamedTuple):
    """The residuals and the multipliers' slopes; and the residuals as they were when the active set was chosen."""

    u: Array
    slopes: Array
    anchor: Array | None = None


class Linearised(NamedTuple):
    """A point, with the multipliers `a` that it implies."""

    point: Iterate
    losses: SmoothedLosses
    now: Slopes
    a: Array


class RowSums(NamedTuple):
    """`downhill` is the change in Σ aᵢ·(σᵢφᵢ, Eᵢ), and `moved` the squared distance from the anchor."""

    gain: float
    loss: float
    gap: float
    downhill: Array
    moved: float
    hessian: Array | None


class Survey(NamedTuple):
    """RowSums under the weights c. Only a regularizer with kinks needs the `columns`' squares."""

    weight: float
    targets: Array
    offsets: Array
    columns: Array
    warm: int


class Sizes(NamedTuple):
    """RowSums of absolute values under the weights c."""

    residuals: float
    scores: float
    targets: float


def survey(block: Problem, multipliers: Array, columns: bool) -> Survey:
    c, design = block.weight, block.design
    assert isinstance(design, FeatureDesign)
    squares = design.column_squares(block.by_design_row(c)) if columns else np.zeros(design.size)
    return Survey(c.sum(), (c * block.target) @ block.offsets, c @ block.offsets**2, squares, int(multipliers.any()))


def begin(block: Problem, w: Array, beta: Array, multipliers: Array | None) -> tuple[Iterate, Sizes]:
    """The first point, and its sizes. Without multipliers, each is its loss's middle."""
    assert isinstance(block.design, FeatureDesign)
    u = block.residuals(w, beta)
    slopes = block.each(_middle_slope, u) if multipliers is None else multipliers / block.weight
    scores = block.target - u - block.offsets.dot(beta)
    return Iterate(u, slopes), Sizes(*(float(block.weight @ np.abs(part)) for part in (u, scores, block.target)))


def own_scores(block: Problem) -> Array:
    """By column, the most that each row can add to its own score, summed under the weights c."""
    assert isinstance(block.design, FeatureDesign)
    return block.design.column_squares(block.by_design_row(block.weight**2)) / block.regularizer.strength


def curved(block: Problem, state: Linearised, with_squares: bool) -> CurvedRows:
    return CurvedRows.of(block, *curved_rows(block, state, with_squares))


def curved_rows(block: Problem, state: Linearised, with_squares: bool) -> tuple[Array, Array]:
    """The rows at which the weighted loss has a second derivative, and that derivative."""
    has_curvature = state.now.curvature > 0
    for loss, span in () if with_squares else block.terms:
        if square_curvature(loss):
            has_curvature[span] = False
    (rows,) = has_curvature.nonzero()
    return rows, block.weight[rows] * state.now.curvature[rows]


def linearise(block: Problem, point: Iterate, width: float, with_hessian: bool) -> tuple[Linearised, RowSums]:
    return _linearise(block, point, SmoothedLosses(block, width), None, with_hessian)


def move(block: Problem, state: Linearised, du: Array, t: float, with_hessian: bool) -> tuple[Linearised, RowSums]:
    return _linearise(block, state.point._replace(u=state.point.u + t * du), state.losses, state.a, with_hessian)


def aim(block: Problem, state: Linearised, dw: Array, dbeta: Array) -> tuple[Array, tuple[float, float]]:
    """The residuals' change along a direction, and the losses' derivatives at a full step."""
    du = -block.apply(dw) - block.offsets.dot(dbeta)
    return du, along(block, state, du, 1.0)


def along(block: Problem, state: Linearised, du: Array, t: float) -> tuple[float, float]:
    return state.losses.along(state.now.z, du, t)


def accept(block: Problem, state: Linearised, before: Iterate) -> tuple[Iterate, float]:
    """The point with its trial slopes, and its squared distance from an earlier one."""
    change = state.point.u - before.u
    return state.point._replace(slopes=state.now.trial), change @ change


def compact(block: Problem, weight: Array) -> Problem:
    """The rows of positive weight, on a design of their own."""
    assert isinstance(block.design, FeatureDesign)
    some = block.reweighted(weight)
    return replace(some, design=block.design.take(some.rows), rows=np.arange(some.count))


def _linearise(
    block: Problem, point: Iterate, losses: SmoothedLosses, before: Array | None, with_hessian: bool
) -> tuple[Linearised, RowSums]:
    now = losses.at(point.u, point.slopes)
    state = Linearised(point, losses, now, block.weight * now.trial)
    # Few multipliers change in a step, and the design is quick with a sum of few rows.
    downhill = negative_gradient(block, state.a if before is None else state.a - before)
    moved = 0.0 if point.anchor is None else (change := point.u - point.anchor) @ change
    hessian = curved(block, state, with_squares=False).hessian(block) if with_hessian else None
    return state, RowSums(now.gain, now.loss, now.gap, downhill, moved, hessian)


def _middle_slope(loss: Loss, u: Array) -> Array:
    """The multiplier that centres a loss's smoothing on its kink."""
    assert isinstance(loss, ConvexLoss)
    return np.full(len(u), np.nan_to_num(sum(loss.slopes) / 2, posinf=0, neginf=0))
