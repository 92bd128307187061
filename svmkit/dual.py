"""The dual's value at a solver's multipliers: a lower bound on the optimum."""

from math import inf

import numpy as np

from svmkit.arrays import Array, dense
from svmkit.design import FeatureDesign
from svmkit.parts.regularizer import PiecewiseRegularizer
from svmkit.problem import Problem

# Without a regularizer each coefficient adds an equality, and meeting them takes cubic time.
_MOST_EQUALITIES = 2000


def meet_equalities(problem: Problem, a: Array, E: Array, wanted: Array) -> tuple[Array, bool]:
    """Multipliers near a, within their box, at which Eᵀa = wanted; and whether there were any.

    Multipliers at 0 or at a bound move only if the others cannot make up the difference, so that
    the support vectors stay as they are.
    """
    least, greatest = problem.box
    a = np.minimum(np.maximum(a, least), greatest)
    magnitudes = np.abs(E)

    def shortfall() -> Array | None:
        missing = wanted - a @ E
        return missing if (np.abs(missing) > 1e-12 * (np.abs(a) @ magnitudes)).any() else None

    if (missing := shortfall()) is None:
        return a, True
    for freedom in (np.minimum(np.abs(a), np.minimum(a - least, greatest - a)), np.abs(a), problem.weight):
        for _ in range(12):
            movable = np.flatnonzero(freedom)
            rows, room = E[movable], freedom[movable]
            normal = (rows.T * room) @ rows
            scale = np.sqrt(np.where(normal.diagonal() > 0, normal.diagonal(), 1))
            shift = np.linalg.lstsq(normal / np.outer(scale, scale), missing / scale, rcond=1e-13)[0] / scale
            moved = a[movable] + room * (rows @ shift)
            a[movable] = np.clip(moved, least[movable], greatest[movable])
            if (missing := shortfall()) is None:
                return a, True
            stopped = movable[a[movable] != moved]
            if not len(stopped):
                break
            freedom = freedom.copy()
            freedom[stopped] = 0
    return a, False


def loss_bound(problem: Problem, a: Array) -> float:
    """a·t − Σ cᵢ·L*(aᵢ/cᵢ) + constant: the losses' share of the dual."""
    conjugates = problem.each(lambda loss, a: loss.conjugate(np.clip(a, *loss.slopes)), a / problem.weight)
    return float(a @ problem.target - problem.weight @ conjugates) + problem.constant


def least_loss(problem: Problem) -> float:
    """A floor under the objective that needs no multipliers: the dual's value at 0."""
    floor = problem.constant
    for loss, span in problem.terms:
        least, greatest = loss.slopes  # type: ignore[attr-defined]
        if problem.costs.any() or not least <= 0 <= greatest:
            return -inf
        floor -= float(loss.conjugate(np.zeros(1))[0] * problem.weight[span].sum())  # type: ignore[attr-defined]
    return floor


def without_sets(problem: Problem, v: Array, w: Array, normals: list[Array]) -> tuple[Array, float]:
    """Take from v a normal z of each constraint set. Return the rest, and the sum of sup z·w over the sets."""
    support = 0.0
    for project, z in zip(problem.sets, normals, strict=False):
        if length := np.linalg.norm(z):
            # x − Π(x) is normal at Π(x) for any x, and a far x brings that normal close to z.
            reach = 1e6 * (1e-6 + np.linalg.norm(w)) / length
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
    return v, support


def local_conjugate(problem: Problem, v: Array, w: Array) -> float:
    """An estimate of R*(v), which holds if the optimum lies within a few times ‖w‖ of w."""
    R, length = problem.regularizer, max(float(np.linalg.norm(w)), 1e-6)
    step = length / max(float(np.linalg.norm(v)), 1e-300)
    near = R.prox(w + step * v, step * R.strength)
    # v − (near − w)/step is a slope of R at `near`, where the conjugate is known exactly.
    return float(v @ near - R.strength * R.value(near) + 3 * length * np.linalg.norm(near - w) / step)


def unregularized_bound(problem: Problem, a: Array, w: Array, normals: list[Array]) -> float:
    """The dual where R = 0, which needs Σ aᵢσᵢφᵢ to vanish exactly in every unconstrained direction."""
    design, R = problem.design, problem.regularizer
    flat = isinstance(R, PiecewiseRegularizer) and R.table.slopes == (0, 0)
    if not (flat and isinstance(design, FeatureDesign) and design.size <= _MOST_EQUALITIES):
        return -inf
    v = problem.pull(a)
    rest, _ = without_sets(problem, v, w, normals)
    held = np.zeros(len(w), bool)
    if problem.bounds is not None:
        held = np.isclose(w, problem.bounds, rtol=1e-6, atol=1e-6).any(axis=0) & (rest == 0)
    free = np.flatnonzero(~held)
    wanted = v - without_sets(problem, v, w, normals)[0] if problem.sets else np.zeros(len(w))
    E = np.hstack([problem.offsets, problem.sign[:, None] * dense(design.matrix[problem.rows][:, free])])
    a, met = meet_equalities(problem, a, E, np.append(problem.costs, wanted[free]))
    v = problem.pull(a)
    v[free] = wanted[free]
    rest, support = without_sets(problem, v, w, normals)
    exact = met and np.abs(rest).max() <= 1e-12 * np.abs(v).max()
    return loss_bound(problem, a) - support if exact else -inf
