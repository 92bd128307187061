"""Majorise-minimise: solve a convex surrogate that touches the objective at the present point, and repeat.

The surrogate lies above the objective, so what lowers it lowers the objective too. To save rounds, it is built a little
ahead of the point while the descent goes well, and solved roughly while it is still changing. Either can make a step
fail, and a step that would raise the objective is not taken.
"""

from dataclasses import replace

import numpy as np

from svmkit import Array, Certificate, DifferenceLoss, Monitor, Problem, Solution, Solver, Weighting
from svmkit_plugins.solvers.surrogates import Smoothed, Surrogate

_ROUGH = 1e-2
# A round gains about the squared change in its surrogate, and all later rounds a few times that.
_SETTLED = 0.05
# A solver's gap overstates its error by far, so a round may end at a gap of many times its gain.
_SLACK = 100
_FEW_ROWS = 1000


class Descent:
    """One run from one start. `slopes` are those of the base losses, and carry over from round to round."""

    def __init__(self, problem: Problem, start: Solution, monitor: Monitor, inner: Solver, by_tangents: bool) -> None:
        self.problem, self.monitor, self.inner, self.by_tangents = problem, monitor, inner, by_tangents
        self.start, self.slopes = start, problem.bare.keep(lambda block, a: a / block.weight, start.multipliers)
        # A rough round can put a row on the other side of a cap for good. Where exact rounds are cheap, that
        # should not depend on the inner solver.
        few = problem.design.rows <= _FEW_ROWS * problem.members
        exact = few and any(isinstance(loss, DifferenceLoss) for loss, _ in problem.terms)
        self.tol = monitor.tol if exact or problem.convex else max(monitor.tol, min(100 * monitor.tol, _ROUGH))

    def run(self, weighting: Weighting | None) -> None:
        """Fit the convex bases, descend through the problem's stages, and give the monitor the end."""
        # Even with no time left, a first start must give the monitor a point.
        if not self._next_round() and self.monitor.best:
            return
        problem = self.problem
        stages = [problem.bare.derive(_eased, k) for k in range(0 if problem.convex else len(problem.stages))]
        trust = problem.trust(weighting) if weighting and problem.trust and not problem.convex else None
        self.point = self._solve(problem.bare.keep(_bases, trust), stages[0] if stages else problem)
        for stage in stages[1:]:
            self._descend(stage, max(self.monitor.tol, _ROUGH))
        history = self._descend(problem, self.monitor.tol)
        self.monitor.conclude(self.point, history)

    def _descend(self, problem: Problem, tol: float) -> list[float]:
        """Go on until the surrogate settles. Return the objective after each round."""
        u, objective = _measure(problem, self.point)
        history, before, streak = [objective], u, 0
        while not problem.convex:
            touching, (terms, weighted) = problem.bare.update(_touching, u, self.by_tangents, self.surrogate)
            # The mean squared change in the surrogate, in the term and the member where that is largest.
            change = np.max(terms[:, 0] / np.where(terms[:, 1], terms[:, 1], 1)) if problem is self.stage else np.inf
            settled = change <= _SETTLED * tol
            if (settled and self.tol <= tol) or not weighted or not self._next_round():
                break
            self.tol = min(self.tol, max(tol, _SLACK * change))
            ahead = 0 if settled else max(streak - 1, 0) / (streak + 2)
            surrogate = problem.bare.keep(_ahead, u, before, ahead, self.by_tangents) if ahead else touching
            point = self._solve(surrogate, problem)
            moved, lower = _measure(problem, point)
            # Without a certificate, a small gain may be only the inner solver's noise.
            noise = 10 * self.tol * abs(objective) if point.gap == np.inf else 0
            failed = not lower < objective - noise
            if lower <= objective:
                self.point, before, u, objective = point, u, moved, lower
                history.append(objective)
            streak = 0 if failed else streak + 1
            if failed and not ahead:
                if self.tol <= tol:
                    break
                self.tol = max(tol, self.tol / 10)
        return history

    def _solve(self, surrogate: Surrogate, stage: Problem) -> Certificate:
        """The surrogate's minimum, with a multiplier for each row of the problem itself."""
        self.surrogate, self.stage, rows = surrogate, stage, stage.bare
        convex = rows.derive(lambda block, surrogate: surrogate.convex(block), surrogate)
        start = replace(self.start, multipliers=rows.keep(_inner_multipliers, surrogate, self.slopes))
        result = self.monitor.solve(convex, self.inner, start, self.tol)
        if result.status.endswith("_limit"):
            self.monitor.limit_reached = result.status
        self.start = result.point.as_start()
        self.slopes = rows.keep(_slopes, surrogate, result.point.multipliers, self.slopes)
        return replace(result.point, multipliers=rows.keep(_net_multipliers, surrogate, self.slopes))

    def _next_round(self) -> bool:
        if left := self.monitor.remaining():
            self.monitor.advance(1)
        return bool(left)


def _measure(problem: Problem, point: Certificate) -> tuple[Array, float]:
    u = problem.keep(Problem.residuals, point.coef, point.scalars)
    return u, problem.objective(point.coef, point.scalars, u)


def _eased(block: Problem, stage: int) -> Problem:
    """A stage on the way to the problem, in which the terms that are still being phased in are smoothed too."""
    factors = block.stages[stage]
    terms = [
        (Smoothed(loss) if isinstance(loss, DifferenceLoss) and factor < 1 else loss, rows)
        for (loss, rows), factor in zip(block.terms, factors, strict=True)
    ]
    counts = [rows.stop - rows.start for _, rows in terms]
    return replace(block, weight=block.weight * np.repeat(factors, counts), terms=terms)


def _bases(block: Problem, trust: Array | None) -> Surrogate:
    return Surrogate.of_bases(np.ones(block.count) if trust is None else trust[block.rows])


def _touching(block: Problem, u: Array, by_tangents: bool, last: Surrogate) -> tuple[Surrogate, tuple[Array, int]]:
    """Also its distance from the last one, and whether any row still has weight."""
    touching = Surrogate.at(block, u, by_tangents)
    return touching, (touching.distance(last, block), int(touching.factor.any()))


def _ahead(block: Problem, u: Array, before: Array, ahead: float, by_tangents: bool) -> Surrogate:
    return Surrogate.at(block, u + ahead * (u - before), by_tangents)


def _inner_multipliers(block: Problem, surrogate: Surrogate, slopes: Array) -> Array:
    return surrogate.multipliers(block.weight, slopes)


def _slopes(block: Problem, surrogate: Surrogate, multipliers: Array, otherwise: Array) -> Array:
    return surrogate.slopes(block.weight, multipliers, otherwise)


def _net_multipliers(block: Problem, surrogate: Surrogate, slopes: Array) -> Array:
    net = surrogate.factor * slopes + surrogate.tilt
    return block.weight * net * (np.abs(net) > 1e-12 * np.abs(surrogate.tilt))
