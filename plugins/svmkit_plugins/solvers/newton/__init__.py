"""The solver for explicit features."""

from collections.abc import Iterator

from svmkit import ConvexLoss, Monitor, Objection, Outline, PiecewiseRegularizer, Problem, Solution, Solver

_MOST_PAIRED_ROWS = 1500


class Newton(Solver):
    """An augmented Lagrangian, minimised by semismooth Newton steps.

    The fast path for explicit features: any convex loss, with a piecewise regularizer and linear
    constraints. It does not mind the columns' scales. An iteration is one Newton step.

    Source: Rockafellar, 1976; Li, Sun and Toh, 2018.
    """

    name = "newton"
    default_max_iter = 2_000
    on_partitions = True

    def objections(self, outline: Outline) -> Iterator[Objection]:
        yield from outline.require(loss=ConvexLoss, regularizer=PiecewiseRegularizer, factor_copies=5)

    def priority(self, outline: Outline) -> float:
        # smo has a variable for each pair, which loses to a factor of a small kernel matrix.
        if outline.paired and outline.rows <= _MOST_PAIRED_ROWS:
            return 101
        return 50 if outline.kernel else 100

    def solve(self, problem: Problem, start: Solution, monitor: Monitor) -> None:
        from svmkit_plugins.solvers.newton.rounds import solve

        solve(problem.on_features(), start, monitor)
