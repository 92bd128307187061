"""The solver for norms, balls, and problems that are nearly linear programs."""

from collections.abc import Iterator

import numpy as np

from svmkit import (
    BallConstraint,
    BoundConstraint,
    ConvexLoss,
    FeatureDesign,
    GroupNorm,
    Monitor,
    NormBounded,
    Objection,
    Outline,
    PiecewiseLoss,
    PiecewiseRegularizer,
    Problem,
    ProjectionConstraint,
    Regularizer,
    Solution,
    Solver,
    SquaredNorm,
    memory_shortage,
)

# With more rows, newton gains by leaving most of them out, unless the columns are many too. In the rounds of another
# solver it also gains by its warm starts.
_TALL, _TALL_IF_WARM, _ROWS_PER_COLUMN = 5000, 1000, 20
# Sparse data that has more rows and more columns than this has too large a dense system, but for a working set.
_LARGEST_SPARSE = 2500
# A bound on ‖w‖ takes one path, up to so many columns. With more rows than this, a few fits by newton are faster.
_MOST_TIED, _TALL_IF_TIED = 300, 10_000


class Interior(Solver):
    """A primal-dual interior-point method, which takes some 10 to 30 iterations whatever C and the columns' scales.

    The fast path for l1, elastic_net, l2_norm, group_lasso, bounds and norm_ball, under any convex loss. An iteration
    factors one dense matrix, over the rows or the columns. Where the regularizer zeroes most of many columns, it
    solves on a working set of them. It gains little from a warm start.

    Source: Mehrotra, 1992; Nesterov and Todd, 1997.
    """

    name = "interior"
    default_max_iter = 1_000

    def objections(self, outline: Outline) -> Iterator[Objection]:
        yield from outline.require(loss=ConvexLoss, factor_copies=5)
        if not isinstance(outline.regularizer, PiecewiseRegularizer | GroupNorm):
            yield Objection(outline.regularizer, "is neither piecewise quadratic nor a sum of groups' lengths")
        for constraint in outline.constraints:
            if isinstance(constraint, ProjectionConstraint) and not isinstance(constraint, BallConstraint):
                yield Objection(constraint, "is neither linear nor a ball")
        if shortage := memory_shortage(size := min(outline.rows, outline.columns), size, copies=4):
            yield Objection(self, f"factors a dense matrix: {shortage}")

    def priority(self, outline: Outline) -> float:
        R, constraints = outline.regularizer, outline.constraints
        if not all(map(_is_tractable, outline.losses)):
            return 15
        if outline.sparse and min(outline.rows, outline.columns) > _LARGEST_SPARSE and not all(kink_of(R)):
            return 15
        if outline.bounded and not outline.kernel and outline.columns <= _MOST_TIED:
            return 24 if isinstance(R, SquaredNorm) and outline.rows > _TALL_IF_TIED else 102
        if isinstance(R, SquaredNorm) and not any(isinstance(c, BoundConstraint) for c in constraints):
            return 24
        tall = _TALL_IF_WARM if outline.within else _TALL
        return 24 if outline.rows > max(tall, _ROWS_PER_COLUMN * outline.columns) else 102

    def solve(self, problem: Problem, start: Solution, monitor: Monitor) -> None:
        from svmkit_plugins.solvers.interior.working_set import solve

        solve(problem.on_features(), start, monitor)

    def solve_bounded(self, bounded: NormBounded, monitor: Monitor) -> tuple[Solution, float, float] | None:
        from svmkit_plugins.solvers.interior.bounded import solve

        design = bounded.problem.design
        return solve(bounded, monitor) if isinstance(design, FeatureDesign) and design.size <= _MOST_TIED else None


def _is_tractable(loss: object) -> bool:
    """Whether the loss's conjugate has a slope in closed form. One that is found numerically is slow, and may jump."""
    own = getattr(type(loss), "conjugate_slope", None) is not ConvexLoss.conjugate_slope
    return own or isinstance(loss, PiecewiseLoss)


def kink_of(R: Regularizer) -> tuple[float, float]:
    """How hard the gradient must push a coefficient down, or up, to move it from 0."""
    if not isinstance(R, PiecewiseRegularizer):
        return R.strength, R.strength
    down, up = R.strength * R.table.slope(np.array([-1e-300, 1e-300]))
    return (-down, up) if min(-down, up) > 1e-100 else (0, 0)
