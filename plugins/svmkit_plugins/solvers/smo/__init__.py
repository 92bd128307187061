"""The solver for kernels."""

from collections.abc import Iterator

from svmkit import Batch, Monitor, Objection, Outline, PiecewiseLoss, Problem, Solution, Solver, SquaredNorm


class Smo(Solver):
    """Sequential minimal optimisation of the dual, a block of rows at a time.

    The fast path for kernels: any piecewise loss under l2. It holds no more of the kernel matrix than
    cache_size allows. An iteration moves one pair of multipliers, as in LIBSVM.

    Source: Platt, 1998; Fan, Chen and Lin, 2005.
    """

    name = "smo"
    default_max_iter = 200_000_000

    def objections(self, outline: Outline) -> Iterator[Objection]:
        yield from outline.require(loss=PiecewiseLoss, regularizer=SquaredNorm)

    def priority(self, outline: Outline) -> float:
        return 100 if outline.kernel else 30

    def solve(self, problem: Problem, start: Solution, monitor: Monitor) -> Solution:
        from svmkit_plugins.solvers.smo.blocks import solve

        return solve(problem, start, monitor)

    def solve_many(self, batch: Batch, start: Solution, monitor: Monitor) -> None:
        from svmkit_plugins.solvers.smo.many import solve

        monitor.certify(solution := solve(batch, start, monitor))
        monitor.solve_each(self, solution)
