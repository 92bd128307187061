"""Moving multipliers onto the dual's equalities, within their box."""

from typing import NamedTuple

import numpy as np

from svmkit.base.arrays import Array
from svmkit.linalg.interruptible import pivoted_cholesky
from svmkit.optim.problem import Problem

_FREE, _SUPPORT, _ALL = range(3)
# An equality holds if it misses by this share of its own terms, which is the rounding of a long sum.
ROUNDING_OF_A_SUM = 1e-12
# Directions this weak, after each equality is scaled to length 1, repeat other equalities.
_DEPENDENT = 1e-13
# Each correction that the box cuts short is followed by one without the multipliers that it stopped.
_MOST_CORRECTIONS = 12
_FEW_EQUALITIES = 200


class _Movable(NamedTuple):
    """The multipliers that may move, and how readily each does."""

    rows: Array
    room: Array


def meet_equalities(problem: Problem, a: Array, wanted: Array, E: Array | None = None) -> tuple[Array, Array | None]:
    """Multipliers near a, within their box, at which Eᵀa = wanted; and what rounding left over, or None on failure.

    E defaults to the offsets. Multipliers at 0 or at a bound move only if the others cannot make up the difference,
    so that the support vectors stay as they are.
    """
    rows = problem.bare

    def is_met(reached: Array, size: Array) -> bool:
        return not (np.abs(wanted - reached) > ROUNDING_OF_A_SUM * size).any()

    a, (reached, size) = rows.update(_boxed, a, E)
    if is_met(reached, size):
        return a, wanted - reached
    for freedom in (_FREE, _SUPPORT, _ALL):
        movable, normal = rows.update(_freed, a, E, freedom)
        for _ in range(_MOST_CORRECTIONS):
            scale = np.sqrt(np.where(normal.diagonal() > 0, normal.diagonal(), 1))
            shift = _solution(normal / np.outer(scale, scale), (wanted - reached) / scale)
            a, ((reached, size), clipped) = rows.update(_shifted, a, E, movable, shift / scale)
            if is_met(reached, size):
                return a, wanted - reached
            if not clipped:
                break
            movable, normal = rows.update(_unclipped, a, E, movable)
    return a, None


def _solution(normal: Array, b: Array) -> Array:
    """Of equations that may repeat each other. Many are mostly of low rank, which a pivoted factor is quick to find."""
    if len(b) <= _FEW_EQUALITIES or not normal.any():
        return np.linalg.lstsq(normal, b, rcond=_DEPENDENT)[0]
    from scipy.linalg import cho_solve

    (factor, order), x = pivoted_cholesky(normal), np.zeros(len(b))
    pivots = order[: factor.shape[1]]
    x[pivots] = cho_solve((factor[: len(pivots)], True), b[pivots], check_finite=False)
    return x


def _boxed(block: Problem, a: Array, E: Array | None) -> tuple[Array, tuple[Array, Array]]:
    a = np.minimum(np.maximum(a, block.box[0]), block.box[1])
    return a, _reached(block, a, E)


def _freed(block: Problem, a: Array, E: Array | None, freedom: int) -> tuple[_Movable, Array]:
    least, greatest = block.box
    if freedom == _FREE:
        rows = np.flatnonzero((least < a) & (a < greatest) & (a != 0))
        room = np.minimum(np.abs(a[rows]), np.minimum(a[rows] - least[rows], greatest[rows] - a[rows]))
    elif freedom == _SUPPORT:
        room = np.abs(a[rows := np.flatnonzero(a != 0)])
    else:
        rows, room = np.arange(len(a)), block.weight
    return _with_normal(block, E, _Movable(rows, room))


def _shifted(
    block: Problem, a: Array, E: Array | None, movable: _Movable, shift: Array
) -> tuple[Array, tuple[tuple[Array, Array], int]]:
    (least, greatest), (rows, room), a = block.box, movable, a.copy()
    moved = a[rows] + room * _matrix(block, E)[rows].dot(shift)
    a[rows] = np.clip(moved, least[rows], greatest[rows])
    return a, (_reached(block, a, E), int(np.count_nonzero(a[rows] != moved)))


def _unclipped(block: Problem, a: Array, E: Array | None, movable: _Movable) -> tuple[_Movable, Array]:
    (least, greatest), (rows, room) = block.box, movable
    inside = (least[rows] < a[rows]) & (a[rows] < greatest[rows])
    return _with_normal(block, E, _Movable(rows[inside], room[inside]))


def _with_normal(block: Problem, E: Array | None, movable: _Movable) -> tuple[_Movable, Array]:
    some = _matrix(block, E)[movable.rows]
    return movable, (some.T * movable.room) @ some


def _reached(block: Problem, a: Array, E: Array | None) -> tuple[Array, Array]:
    """Eᵀa, and the size of its terms."""
    return a @ _matrix(block, E), np.abs(a) @ np.abs(_matrix(block, E))


def _matrix(block: Problem, E: Array | None) -> Array:
    return block.offsets if E is None else E
