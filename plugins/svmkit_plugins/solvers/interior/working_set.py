"""The interior-point method's outer loop, on a working set of the columns.

1. Take the columns whose gradient pushes hardest against the regularizer's kink at 0.
2. Follow the central path on those. If others come to exceed the kink, go to 1 with a larger set.
3. Near the path's end, certify its limit on all columns.
"""

from collections.abc import Callable

import numpy as np

from svmkit import Array, GroupNorm, Monitor, OutOfTime, Problem, Solution
from svmkit_plugins.solvers.interior import kink_of
from svmkit_plugins.solvers.interior.equations import work
from svmkit_plugins.solvers.interior.path import CentralPath, bounds_of

# An iteration with so many operations costs about as much as the interpreter's share of one.
_CHEAP = 3e7
# A working set starts with at least so many columns, and pays only while it takes at most this share of the work.
_FEWEST_COLUMNS, _LARGEST_SHARE = 100, 0.2
# A new set is larger than the last by the first factor, and than the support by the second.
_GROWTH, _ROOM = 1.7, 2
# Where an iteration would then be dear, it grows less, to hold the support and so many for each missing column.
_DEAR, _LEAST_GROWTH, _PER_MISSING = 1e9, 1.1, 3
# From this gap on, the multipliers tell which columns are missing, and a column this near its kink is in the support.
_TELLING, _NEAR_KINK = 1e-2, 0.98
# The limit is certified once the gap is this share of tol, where the zeros are clear.
_AIM = 1e-3
# At this share of its first value, the gap is rounding; so is the step after it.
_ROUNDING = 1e-13
# The iterations after which to give up, once certificates have begun; and on one path.
_MOST_CERTIFICATES, _LONGEST_PATH = 8, 200


def solve(problem: Problem, start: Solution, monitor: Monitor) -> None:
    columns: Array | None = _first_columns(problem, start)
    reached: list[Callable[[], Solution]] = []
    try:
        while columns is not None and monitor.remaining():
            # Rounding ends a path by overflow or by the root of a negative number, which `_follow` then sees.
            with np.errstate(all="ignore"):
                columns = _follow(CentralPath(problem, columns), monitor, reached)
    except OutOfTime:
        if not reached:
            raise
        monitor.remaining()
    # Short of a certificate, the end of an earlier path can be better than the start of the last.
    for solution in () if monitor.best and monitor.best.solved else reached[-2:]:
        monitor.certify(solution())


def _follow(path: CentralPath, monitor: Monitor, reached: list[Callable[[], Solution]]) -> Array | None:
    """Follow a path to its end; or return a better working set. Its last point is added to those `reached`."""
    problem, first, size, certificates, place = path.whole, None, np.inf, 0, len(reached)
    for steps, _ in enumerate(monitor):
        path.predict()
        if not (np.isfinite(path.predicted.x).all() and np.isfinite(path.predicted.overshoot)):
            break
        first, reached[place:] = first or path.gap, [path.here()]
        size = size if path.gap > _TELLING * size else abs(path.objective()) or 1
        monitor.estimate(gap := path.gap / size)
        if path.size < problem.design.size and max(gap, path.infeasible) <= _TELLING:
            pressure = _pressure(problem, path.a[: problem.count])
            if missing := np.count_nonzero(np.delete(pressure, path.columns) > 1):
                support = path.columns[pressure[path.columns] >= _NEAR_KINK]
                pressure[support] = np.inf
                most = max(_GROWTH * path.size, _ROOM * len(support))
                enough = np.clip(len(support) + _PER_MISSING * missing, _LEAST_GROWTH * path.size, most)
                return _columns(
                    problem, pressure, int(most if work(problem.design.rows, int(most)) < _DEAR else enough)
                )
        if gap <= _AIM * monitor.tol or path.gap <= _ROUNDING * first:
            certificates += 1
            # At an optimum of 0, a proof can take a few more steps.
            if (point := monitor.certify(path.limit())).solved and point.proved:
                break
        if certificates == _MOST_CERTIFICATES or steps == _LONGEST_PATH:
            break
        path.correct()
    return None


def _first_columns(problem: Problem, start: Solution) -> Array:
    design, everyone = problem.design.features, np.arange(problem.design.size)
    # w = 0 has to meet the hard constraints, or a working set might not be able to.
    feasible = problem.domain is None or (np.clip(problem.target, *problem.domain) == problem.target).all()
    count = max(_FEWEST_COLUMNS, int(max(np.sqrt(_CHEAP / design.rows), _CHEAP / design.rows**2)))
    if design.lazy or not (feasible and all(kink_of(problem.regularizer)) and _pays(problem, count)):
        return everyone
    a = start.multipliers
    if not a.any():
        a = problem.weight * problem.each(lambda loss, u: loss.multiplier(u, 1.0), problem.target)
        a = a if a.any() else np.clip(problem.weight, *problem.box)
        a = a - problem.offsets @ np.linalg.lstsq(problem.offsets, a)[0] * (not problem.costs.any())
    pressure = _pressure(problem, a)
    if start.coef is not None:
        pressure[start.coef != 0], count = np.inf, max(count, _ROOM * int(np.count_nonzero(start.coef)))
    return _columns(problem, pressure, count)


def _columns(problem: Problem, pressure: Array, count: int) -> Array:
    """So many columns under the highest pressure, with any that tie, as those of one group do."""
    if not _pays(problem, count):
        return np.arange(len(pressure))
    return np.flatnonzero(pressure >= np.partition(pressure, -count)[-count])


def _pays(problem: Problem, count: int) -> bool:
    return work(problem.design.rows, count) <= _LARGEST_SHARE * work(problem.design.rows, problem.design.size)


def _pressure(problem: Problem, a: Array) -> Array:
    """Each column's gradient as a share of the kink. Above 1 it leaves 0; infinite, where its bounds exclude 0."""
    v, (lower, upper), (down, up) = problem.pull(a), bounds_of(problem), kink_of(problem.regularizer)
    pressure = np.maximum(v / up * (upper > 0), -v / down * (lower < 0))
    pressure[(lower > 0) | (upper < 0)] = np.inf
    if isinstance(problem.regularizer, GroupNorm):
        labels = problem.regularizer.labels(len(v))
        return np.sqrt(np.bincount(labels, pressure**2))[labels]
    return pressure
