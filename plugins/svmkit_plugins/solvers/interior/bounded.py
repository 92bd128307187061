"""A problem with a variable t ≥ ‖w‖ as one cone program, in place of a search over t.

In the 2-norm, t is the head of one cone. In the 1-norm, each coefficient has a cone tⱼ ≥ |wⱼ|, and t is their sum.
A capped scalar s is only held to s ≤ t and s ≤ cap. The core's certificate shows whether that was enough.
"""

from dataclasses import replace
from math import inf

import numpy as np

from svmkit import Monitor, NormBounded, Piece, PiecewiseLoss, Problem, Solution
from svmkit_plugins.solvers.interior.cones import Groups
from svmkit_plugins.solvers.interior.path import CentralPath

# The path ends once its gap, and what is left of the start's infeasibility, are this share of tol.
_AIM, _LONGEST_PATH = 1e-2, 100
# With so few rows it goes on to this gap, so that their order does not show.
_TINY, _ROUNDING = 100, 1e-11


class _NotPositive(PiecewiseLoss):
    name = "constraint"

    def pieces(self) -> list[Piece]:
        return [Piece(0, inf)]


def solve(bounded: NormBounded, monitor: Monitor) -> tuple[Solution, float, float] | None:
    """The solution, its t, and the price of the bound; or None if rounding or a limit ends the path early."""
    problem, size = bounded.problem, bounded.problem.design.size
    groups = Groups(np.arange(size) if bounded.order == 1 else np.zeros(size, int))
    path = CentralPath(_with_scalars(bounded, groups.count), np.arange(size), tied=groups)
    aim, answer = _AIM * monitor.tol, None
    with np.errstate(all="ignore"):
        for steps, _ in enumerate(monitor):
            path.predict()
            if steps == _LONGEST_PATH or not np.isfinite([*path.predicted.x, path.predicted.overshoot]).all():
                break
            if path.infeasible <= aim and (gap := path.gap / (abs(path.objective()) or 1)) <= aim:
                found, price = path.limit(), float(path.cones[-1].z.head.mean())
                assert found.scalars is not None
                own, t = found.scalars[: len(problem.costs)], float(found.scalars[-groups.count :].sum())
                answer = replace(found, multipliers=found.multipliers[: problem.count], scalars=own), t, price
                if problem.count > _TINY or gap <= _ROUNDING:
                    break
            path.correct()
    return answer


def _with_scalars(bounded: NormBounded, heads: int) -> Problem:
    """The problem with the capped scalars and then the heads as free scalars, and two more rows for each cap."""
    problem, capped = bounded.problem, bounded.caps < inf
    count, rows = int(capped.sum()), problem.count
    # From the new scalars to those that follow t.
    to_own = np.hstack([np.eye(len(capped))[:, capped], np.outer(~capped, np.ones(heads))])
    limits = np.block([[-np.eye(count), np.ones((count, heads))], [-np.eye(count), np.zeros((count, heads))]])
    offsets = np.block(
        [[problem.offsets, -bounded.slopes @ to_own], [np.zeros((2 * count, len(problem.costs))), limits]]
    )
    return replace(
        problem,
        terms=[*problem.terms, *[(_NotPositive(), slice(rows, rows + 2 * count))] * bool(count)],
        rows=np.pad(problem.rows, (0, 2 * count)),
        weight=np.append(problem.weight, np.full(2 * count, problem.weight.sum())),
        target=np.concatenate([problem.target, np.zeros(count), -bounded.caps[capped]]),
        sign=np.pad(problem.sign, (0, 2 * count)),
        offsets=offsets,
        costs=np.append(problem.costs, bounded.costs @ to_own),
    )
