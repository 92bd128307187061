"""Newton's active set: the rows that may yet reach a kink. The others keep their multipliers, or are squares."""

from typing import NamedTuple

import numpy as np

from svmkit import Array, Problem, Solution
from svmkit_plugins.solvers.newton import passes
from svmkit_plugins.solvers.newton.passes import Iterate, Linearised
from svmkit_plugins.solvers.newton.rows import SmoothedLosses
from svmkit_plugins.solvers.newton.steps import Lagrangian
from svmkit_plugins.solvers.squares import square_curvature
from svmkit_plugins.solvers.system import negative_gradient

# A row stays active if it is within so many drifts of a kink. Before any drift is known, a fixed share does.
_DRIFTS, _FIRST_SHARE = 2.5, 0.2
# A round moves the residuals by a few widths at most, however far the last one had to go.
_WIDTHS = 3
_FEWEST_ROWS, _SAMPLED_ROWS = 500, 2000
# Each time that all rows have to come back, the margin doubles. After so many, shrinking stops.
_MOST_MISTAKES = 4
# Copying the active rows pays only if they are at most this share, of this many times the fewest.
_LARGEST_SHARE, _WORTH_SHRINKING = 0.6, 4
# Once the residuals have moved by this share of the margin, on average, some have crossed it. Half is safe.
_UNSAFE_MOVE, _SAFE_MOVE = 0.6, 0.5
# A pass over fewer is all scheduling, so shrinking would cost more passes and save nothing.
_FEWEST_CELLS_IN_PARTITIONS = 10**7


class _Inactive(NamedTuple):
    """The slopes of all rows, and which of them are active."""

    slopes: Array
    rows: Array


class _Clearance(NamedTuple):
    """Each row's distance from a kink, its trial slope, and their loss."""

    distance: Array
    trial: Array
    loss: float


class ActiveRows:
    """The `state` on the active rows, which starts as the `whole`."""

    def __init__(self, whole: Lagrangian) -> None:
        self.whole = self.state = whole
        self.inactive: _Inactive | None = None
        self.mistakes, self.margin = 0, np.inf

    def shrink(self, drift: float | None) -> None:
        """Drop the rows that are clear by several times the last round's drift; or, without one, most rows."""
        state, problem = self.state, self.state.problem
        # The Hessian needs more curved rows than there are columns.
        least = max(_FEWEST_ROWS, 2 * state.size)
        if problem.count < _WORTH_SHRINKING * least or self.mistakes >= _MOST_MISTAKES or not state.piecewise:
            return
        if problem.partitioned and problem.count * state.size < _FEWEST_CELLS_IN_PARTITIONS:
            return
        stride = 1 + problem.count // _SAMPLED_ROWS
        clearance, sampled = problem.bare.update(_clearance, state.point, state.width, stride, state.can_drop_squares)
        some, share = np.sort(np.concatenate(sampled)), max(least / problem.count, _FIRST_SHARE if drift is None else 0)
        drift = min(drift or 0, _WIDTHS * state.width)
        margin = max(some[int(share * len(some))], _DRIFTS * 2**self.mistakes * drift)
        if np.mean(some <= margin) > _LARGEST_SHARE:
            return
        self.inactive, (downhill, loss) = problem.update(_deactivate, self.inactive, clearance, margin)
        near = problem.derive(_near, clearance, margin)
        point, kept = near.bare.update(_point_near, state.point, clearance, margin, state.width)
        self.state, self.margin, self.safe = state.restricted(near, point, downhill, loss - kept), margin, state.x

    def is_outdated(self) -> bool:
        """Whether the model has moved so far that inactive rows will have crossed a kink."""
        return self.state is not self.whole and self._displacement() > _UNSAFE_MOVE * self.margin

    def solution(self) -> Solution:
        problem, state = self.whole.problem, self.state
        a = problem.bare.keep(_multipliers, self.inactive, state.rows)
        if state.origin is not None:
            a = problem.keep(_with_squares, a, *np.split(state.x, [state.size]))
        return state.solution(a)

    def unshrink(self) -> None:
        """Take all rows back, and as much of the move as was unsafe."""
        whole, state = self.whole, self.state
        whole.x = self.safe + (state.x - self.safe) * min(1, _SAFE_MOVE * self.margin / (self._displacement() or 1))
        whole.point = whole.problem.keep(_whole_point, self.inactive, state.rows, *np.split(whole.x, [whole.size]))
        whole.subgradient, whole.width = state.subgradient, state.width
        self.state, self.inactive, self.mistakes = whole, None, self.mistakes + 1

    def _displacement(self) -> float:
        return float(np.sqrt(self.state.sums.moved / self.state.problem.count))


def _clearance(
    block: Problem, point: Iterate, width: float, stride: int, drop_squares: bool
) -> tuple[_Clearance, list[Array]]:
    losses = SmoothedLosses(block, width)
    now = losses.at(point.u, point.slopes)
    distance = losses.clearance(now.z)
    for loss, span in block.terms if drop_squares else ():
        if square_curvature(loss):
            distance[span] = np.inf
    return _Clearance(distance, now.trial, now.loss), [distance[::stride]]


def _deactivate(
    block: Problem, inactive: _Inactive | None, clearance: _Clearance, margin: float
) -> tuple[_Inactive, tuple[Array, float]]:
    """Also the negative gradient of the rows that go, and the loss of all."""
    kept = clearance.distance <= margin
    rows = np.flatnonzero(kept) if inactive is None else inactive.rows[kept]
    downhill = negative_gradient(block, np.where(kept, 0, block.weight * clearance.trial))
    return _Inactive(_all_slopes(inactive, clearance.trial), rows), (downhill, clearance.loss)


def _near(block: Problem, clearance: _Clearance, margin: float) -> Problem:
    return passes.compact(block, block.weight * (clearance.distance <= margin))


def _point_near(
    near: Problem, point: Iterate, clearance: _Clearance, margin: float, width: float
) -> tuple[Iterate, float]:
    rows = np.flatnonzero(clearance.distance <= margin)
    u, slopes = point.u[rows], point.slopes[rows]
    return Iterate(u, slopes, u), SmoothedLosses(near, width).at(u, slopes).loss


def _multipliers(block: Problem, inactive: _Inactive | None, state: Linearised) -> Array:
    return block.weight * _all_slopes(inactive, state.now.trial)


def _with_squares(block: Problem, a: Array, w: Array, beta: Array) -> Array:
    """The multipliers, with those of the squares brought up to date."""
    u = block.residuals(w, beta)
    return block.each(lambda loss, a, c, u: c * loss.slope(u) if square_curvature(loss) else a, a, block.weight, u)


def _whole_point(block: Problem, inactive: _Inactive, state: Linearised, w: Array, beta: Array) -> Iterate:
    return Iterate(block.residuals(w, beta), _all_slopes(inactive, state.point.slopes))


def _all_slopes(inactive: _Inactive | None, active: Array) -> Array:
    if inactive is None:
        return active
    slopes = inactive.slopes.copy()
    slopes[inactive.rows] = active
    return slopes
