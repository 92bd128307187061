"""Running a solver within a budget, and saying how it ended."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from math import inf, isfinite
from time import monotonic
from typing import TYPE_CHECKING

import numpy as np

from svmkit.base.arrays import Array
from svmkit.base.errors import FitError
from svmkit.base.threads import check_abandoned
from svmkit.linalg.interruptible import OutOfTime, until
from svmkit.optim.batch import Batch
from svmkit.optim.certificate import Certificate, appraise, certify
from svmkit.optim.problem import Problem, Solution
from svmkit.optim.progress import Forecast, Progress

if TYPE_CHECKING:
    from svmkit.optim.solver import Solver


@dataclass(frozen=True)
class Budget:
    """What a solver is asked for. `deadline` is a time on the monotonic clock."""

    tol: float = 1e-4
    max_iter: int | None = None
    deadline: float = inf
    seed: int = 0
    watch: Callable[[Progress], None] | None = None
    cache_bytes: float = 0


@dataclass(frozen=True, eq=False)
class Result:
    """The best point that a solver reached, with its status as in `report_`, and each member's iterations.

    `assumed` says that the gap holds if the kernel matrix is positive semidefinite, which was not shown.
    """

    point: Certificate
    status: str
    spent: Array
    history: list[float]
    assumed: bool = False

    @property
    def iterations(self) -> int:
        return int(self.spent.sum())


class Monitor:
    """A solver's link to the core. It counts iterations, keeps the time, and certifies solutions.

    Loop with `for _ in monitor`, or with `remaining` and `advance` to take many iterations at once. In a batch, each
    member has the whole limit on iterations, and `iterations` is the most that any has spent.
    """

    def __init__(self, problem: Problem, solver: "Solver", budget: Budget) -> None:
        self.problem, self.tol, self.seed = problem, budget.tol, budget.seed
        self.iterations, self._spent = 0, np.zeros(problem.members, np.int64)
        self.history: list[float] = []
        self.best: Certificate | None = None
        self.limit_reached: str | None = None
        self._name, self._budget = solver.name, budget
        self._max_iter = solver.default_max_iter if budget.max_iter is None else budget.max_iter
        self._gap: float | None = None
        self._forecast = Forecast(budget.tol)
        self.settled = False
        self._last: tuple[Solution, Certificate] | None = None

    def __iter__(self) -> Iterator[int]:
        while self.remaining():
            self.advance(1)
            yield self.iterations

    def remaining(self) -> int:
        """The iterations that are left, or 0 once the time is up. Read it only if the solver wants to continue."""
        check_abandoned()
        if monotonic() > self._budget.deadline:
            self.limit_reached = "time_limit"
        elif self.iterations >= self._max_iter:
            self.limit_reached = "iteration_limit"
        return 0 if self.limit_reached else self._max_iter - self.iterations

    @property
    def seconds_left(self) -> float:
        """The time to allow a library that runs by itself. It is infinite without a limit."""
        return max(self._budget.deadline - monotonic(), 0.0)

    def advance(self, iterations: int | Array) -> None:
        """Count iterations as done: for every member of a batch alike, or in an array for each."""
        self._spent += iterations
        self.iterations = int(self._spent.max())
        self._show()

    def _show(self, step_left: float | None = None) -> None:
        if self._budget.watch:
            left = max(filter(None, [self._forecast.left(self._gap), step_left]), default=None)
            self._budget.watch(Progress(self._name, self.iterations, self._gap, left and min(left, self.seconds_left)))

    def estimate(self, gap: float) -> None:
        """Give the progress display a gap that the solver worked out for itself."""
        self._gap = gap

    def certify(self, solution: Solution) -> Certificate:
        """Grade a solution of a convex problem. The best one graded is the fit's result."""
        if self._last and self._last[0] is solution:
            return self._last[1]
        grade = Batch.certify if isinstance(self.problem, Batch) else certify
        point = grade(self.problem, self._finite(solution), self.tol)  # type: ignore[arg-type]
        self._last, self._gap = (solution, point), point.gap
        if self.best is None or point.grades or _rank(point) <= _rank(self.best):
            self.best = point
        return point

    def settle(self, solution: Solution) -> None:
        """End a convex problem at this solution, without a certificate. Only its `coef` is used."""
        self.best, self.settled = appraise(self.problem, self._finite(solution)), True

    def solve(
        self, problem: Problem, solver: "Solver", start: Solution | None, tol: float, max_iter: int | None = None
    ) -> Result:
        """Run another solver on a subproblem that this solver has built, within the same time limit."""
        budget = self._budget

        def watch(inner: Progress) -> None:
            if budget.watch:
                name = f"{self._name}, round {self.iterations}: {inner.solver}"
                budget.watch(inner._replace(solver=name, of="this round"))

        return solve(problem, solver, replace(budget, tol=tol, max_iter=max_iter, watch=watch), start)

    def solve_each(self, solver: "Solver", start: Solution) -> None:
        """Give a batch's members to the solver's `solve`, one at a time. It skips those that are solved."""
        batch, parts, results = self.problem, [], []
        assert isinstance(batch, Batch)
        left = self.best.grades.solved == 0 if self.best and self.best.grades else np.ones(batch.members, bool)
        limits = set()
        for k in np.flatnonzero(left).tolist():
            if not self.seconds_left and batch.convex and not self.best:
                self.certify(start)
            # Past a limit, a member that has a point already keeps it.
            if self.best and (not self.seconds_left or self._spent[k] >= self._max_iter):
                limits.add("iteration_limit" if self.seconds_left else "time_limit")
                continue
            member, rows = batch.member(k)
            own = Solution(start.multipliers[rows], None, None if start.scalars is None else start.scalars[k])
            budget = replace(self._budget, max_iter=self._max_iter - int(self._spent[k]))
            results.append(solve(member, solver, budget, own if own.multipliers.any() or self._spent[k] else None))
            parts.append((k, rows, results[-1].point))
            self._spent[k] += results[-1].iterations
        statuses = limits | {result.status for result in results}
        self.limit_reached = next((limit for limit in ("time_limit", "iteration_limit") if limit in statuses), None)
        if parts:
            self.best, self.iterations = batch.joined(self.best, parts), int(self._spent.max())
            self.settled = "converged" in statuses
            self.history = summed([result.history for result in results]) if len(parts) == batch.members else []

    def conclude(self, point: Certificate, history: Sequence[float]) -> None:
        """Report where a descent through subproblems ended, and its objectives on the way. The lowest end is kept."""
        if self.history and not history[-1] < self.history[-1]:
            return
        self.history, self.settled = list(history), not point.proved
        residuals = self.problem.keep(Problem.residuals, point.coef, point.scalars)
        self.best = replace(point, objective=history[-1], residuals=residuals)
        if not self.problem.convex:
            self.best = replace(self.best, proved=False, solved=False, gap=inf, lower_bound=-inf)

    def _finite(self, solution: Solution) -> Solution:
        at_hand = [solution.coef] if self.problem.partitioned else [solution.coef, solution.multipliers]
        if not all(x is None or np.isfinite(x).all() for x in at_hand):
            raise FitError(f"The solver {self._name} diverged. Scale the columns, or choose another solver.")
        return solution


def solve(problem: Problem, solver: "Solver", budget: Budget, start: Solution | None = None) -> Result:
    """Solve from a start, by default zero, and name the outcome."""
    monitor, cold = Monitor(problem, solver, budget), start is None
    if start is None:
        start = Solution(problem.bare.keep(lambda block: np.zeros(block.count)))
    try:
        with until(budget.deadline, budget.watch and monitor._show):
            if isinstance(problem, Batch):
                solution = solver.solve_many(problem, start, monitor)
            else:
                solution = solver.solve(problem, start, monitor)
    except OutOfTime:
        if cold and monitor.best is None:
            raise
        solution, monitor.limit_reached = None, "time_limit"
    if solution is not None:
        monitor.certify(solution)
    point = monitor.best or monitor.certify(start)
    if not isfinite(point.objective):
        raise FitError(f"The objective overflowed under the solver {solver.name}. Scale the data, or lower C.")
    convex = problem.convex and problem.design.definite is not False
    if point.solved:
        status = "optimal" if point.proved else "converged" if convex else "stationary"
    else:
        # A solver that gives up on a convex problem has run out of useful iterations.
        rested = "stationary" if not problem.convex else "converged" if monitor.settled else "iteration_limit"
        status = monitor.limit_reached or rested
    assumed = problem.design.definite is None and isfinite(point.gap)
    # A solver may have set its count directly.
    spent = monitor._spent if problem.members > 1 else np.array([monitor.iterations])
    return Result(point, status, spent, monitor.history or [point.objective], assumed)


def summed(histories: Sequence[list[float]]) -> list[float]:
    """The sum of the objectives after each round. A problem that has ended keeps its last."""
    return [sum(own[min(k, len(own) - 1)] for own in histories) for k in range(max(map(len, histories)))]


def _rank(point: Certificate) -> tuple[bool, bool, float, float]:
    return (
        not point.solved,
        not (point.solved and point.proved),
        min(max(point.gap, point.violation), 1),
        point.objective,
    )
