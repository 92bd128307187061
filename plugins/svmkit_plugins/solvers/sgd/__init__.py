"""Stochastic subgradient descent, in stages.

A stage takes projected mini-batch steps of one size from the best point so far, and averages the later half of them.
If the objective rose, the next stage's steps are shorter. If the path wandered, they are shorter and more. If it ran
straight, they are longer.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from math import inf

from svmkit import ConvexLoss, Count, Monitor, Objection, Outline, Problem, Solution, Solver
from svmkit_plugins.solvers.sgd.steps import Walk

# Steps in the first stage. Fewer would not average the noise out.
_FIRST_STAGE = 50


@dataclass(frozen=True)
class Sgd(Solver):
    """Mini-batch stochastic subgradient steps, averaged, and projected onto the constraints.

    A rough answer for any convex composition, in steps whose cost does not grow with the rows. It has no
    certificate, and ends as `converged` once shorter and more steps gain under 10·tol, twice running. An iteration
    is one step, on `batch` rows that random_state draws. In a very flat valley, as of a twin model with a kernel, it
    can still be creeping when its steps run out.

    Source: The restarts from the average are from Yang and Lin, 2018.
    """

    name = "sgd"
    default_max_iter = 200_000
    rough = True

    batch: Count = 256

    def objections(self, outline: Outline) -> Iterator[Objection]:
        yield from outline.require(loss=ConvexLoss, factor_copies=3)

    def priority(self, outline: Outline) -> float:
        return 5

    def solve(self, problem: Problem, start: Solution, monitor: Monitor) -> None:
        walk = Walk(problem.on_features(), self.batch, monitor.seed)
        best, slopes = walk.point(start), start.multipliers / problem.weight
        lowest = walk.objective(best)
        step, too_long, length, idle = walk.first_step(best), inf, _FIRST_STAGE, 0
        while idle < 2 and monitor.remaining():
            average, its_slopes = walk.stage(best, slopes, step, length, monitor)
            objective = walk.objective(average)
            gain, enough = lowest - objective, 10 * monitor.tol * abs(lowest)
            if gain > 0:
                best, lowest, slopes = average, objective, its_slopes
            idle = idle + 1 if abs(gain) <= enough else 0
            if not gain >= -enough:
                step, too_long = step / 3, step
            elif idle or walk.straightness < 0.5:
                step, length = step / 2, length * 3 // 2
            # The path still leads somewhere, so go farther.
            elif 2 * step < 0.6 * too_long:
                step *= 2
            else:
                length *= 2
        # The batches refer back to the walk, whose copy of X would else outlive many rounds of cccp.
        walk.batches.close()
        monitor.settle(walk.solution(best, slopes))
