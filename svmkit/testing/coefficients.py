"""The laws of the parts that act on the coefficients: regularizers and constraints."""

from dataclasses import replace
from math import inf

import numpy as np

from svmkit.base.arrays import Array
from svmkit.base.sample import Columns
from svmkit.base.tasks import Task
from svmkit.parts.constraint import BoundConstraint, LinearConstraint, ProjectionConstraint, ScoreConstraint
from svmkit.parts.regularizer import Norm, PiecewiseRegularizer, Regularizer
from svmkit.testing.cases import COLUMNS, Data, frozen, sample_of
from svmkit.testing.law import at_most, close, refusing, require

_COLUMNS = Columns(COLUMNS)


def is_convex(part: Regularizer, z: Array, other: Array) -> None:
    """the value is convex and never negative"""
    R = part.bind(_COLUMNS)
    require(0 <= R.value(z) < inf, "value(z) = {value}.", value=R.value(z))
    middle, mean = R.value((z + other) / 2), (R.value(z) + R.value(other)) / 2
    complaint = "Halfway from z to other the value is {middle}, above the mean {mean} of the ends."
    require(at_most(middle, mean), complaint, middle=middle, mean=mean)


def pieces_sum_to_value(part: PiecewiseRegularizer, z: Array) -> None:
    """the pieces sum to the value"""
    total, value = float(np.sum([piece.value(z) for piece in part.pieces()])), part.value(z)
    require(close(total, value), "The pieces sum to {total}, but value(z) = {value}.", total=total, value=value)


def prox_is_optimal(part: Regularizer, z: Array, other: Array, step: float) -> None:
    """the prox is optimal"""
    R = part.bind(_COLUMNS)
    w = frozen(R.prox(z, step))
    # At the true prox, (z − w)/step is a subgradient, so its tangent lies below R.
    for rival in (0 * w, z, other, 0.99 * w, 1.01 * w, w + 1e-3 * other, w - 1e-3 * other):
        tangent, value = R.value(w) + (z - w) @ (rival - w) / step, R.value(rival)
        complaint = "prox(z, step) = {w}, but step·R(w) + ‖w − z‖²/2 falls from there towards {rival}."
        require(at_most(tangent, value, 1e-8), complaint, w=w, rival=rival)


def conjugate_is_a_bound(part: Regularizer, z: Array, other: Array, step: float) -> None:
    """the conjugate is an upper bound, so the certificate is true"""
    R = part.bind(_COLUMNS)
    w = frozen(R.prox(z, step))
    slope = frozen((z - w) / step)
    complaint = "conjugate({v}, {budget}) = {found}, but v·w − R(w) is {reached} at w = {w}."
    for v, point in ((slope, w), (z, other), (z, z)):
        budget = R.value(point)
        found, reached = R.conjugate(v, budget), v @ point - budget
        exact = v is slope and isinstance(R, Norm | PiecewiseRegularizer)
        holds = close(found, reached, 1e-7) if exact else at_most(reached, found, 1e-7)
        require(holds, complaint, v=v, budget=budget, found=found, reached=reached, w=point)


def projection_is_nearest(part: ProjectionConstraint, z: Array, other: Array) -> None:
    """the projection is the nearest point of a convex set"""
    w, member = frozen(part.project(z)), part.project(other)
    again = part.project(w)
    require(close(again, w, 1e-11).all(), "project(z) = {w}, which is projected on to {again}.", w=w, again=again)
    complaint = "project(z) = {w}, but the way from there to {member}, which is in the set, comes nearer to z."
    require(at_most((z - w) @ (member - w), 0), complaint, w=w, member=member)


def limits_are_ordered(part: BoundConstraint | LinearConstraint | ScoreConstraint, data: Data) -> None:
    """the limits have the right shapes, and are in order"""
    X, y, weight = data.of(Task.CLASSIFICATION)
    # Every fourth row is unlabelled, for the constraints that act on those.
    labels = (2.0 * y - 1) * (np.arange(len(y)) % 4 > 0)
    sample = replace(sample_of(frozen(X), labels, weight), shares=np.array([0.5, 0.5]))
    with refusing():
        if isinstance(part, BoundConstraint):
            matrix, lower, upper = np.eye(COLUMNS), *part.bounds(_COLUMNS)
        elif isinstance(part, LinearConstraint):
            matrix, lower, upper = part.rows(_COLUMNS)
        else:
            matrix, lower, upper = part.combinations(sample)
    rows, columns = np.atleast_2d(matrix).shape
    width = len(sample) if isinstance(part, ScoreConstraint) else COLUMNS
    require(columns == width, "The matrix has {columns} columns, not {width}.", columns=columns, width=width)
    require(np.isfinite(matrix).all(), "The matrix holds NaN or infinity.")
    fit = {np.shape(lower), np.shape(upper)} <= {(), (rows,)}
    require(fit, "Each limit must be one number, or {rows} of them.", rows=rows)
    require(lower <= upper, "The lower limit {lower} is above the upper {upper}.", lower=lower, upper=upper)


LAWS = (
    is_convex,
    pieces_sum_to_value,
    prox_is_optimal,
    conjugate_is_a_bound,
    projection_is_nearest,
    limits_are_ordered,
)
