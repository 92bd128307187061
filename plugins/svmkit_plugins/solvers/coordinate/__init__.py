"""The solver for wide, sparse data."""

from collections.abc import Iterator

import numpy as np

from svmkit import (
    Monitor,
    Objection,
    Outline,
    PiecewiseLoss,
    PiecewiseRegularizer,
    Problem,
    Solution,
    Solver,
    SquaredNorm,
)

_WIDE = 1000
# Where a sweep over the columns has left at most so many, a dense system over those finishes the fit.
_FEW_COEFFICIENTS = 3000


class Coordinate(Solver):
    """Coordinate descent, which touches only the non-zeros of one row or column at a time.

    The fast path for wide, sparse data. Under l2 it takes any piecewise loss, and sweeps over the rows of the dual.
    Under l1 or elastic_net it takes a loss without kinks, such as squared_hinge, and sweeps over the columns. It slows
    as C times the rows' squared length grows, and where it crawls, Newton steps finish the fit. An iteration is a sweep
    over the active rows, six over the active columns, or a step.

    Source: Hsieh, Chang, Lin, Keerthi and Sundararajan, 2008.
    """

    name = "coordinate"
    default_max_iter = 1_000_000

    def objections(self, outline: Outline) -> Iterator[Objection]:
        interface = PiecewiseRegularizer if _suits_columns(outline) else SquaredNorm
        yield from outline.require(loss=PiecewiseLoss, regularizer=interface, factor_copies=3)

    def priority(self, outline: Outline) -> float:
        return 105 if outline.sparse and outline.columns > _WIDE else 25 if not _suits_columns(outline) else 22

    def solve(self, problem: Problem, start: Solution, monitor: Monitor) -> None:
        from svmkit_plugins.solvers.coordinate import columns, sweeps
        from svmkit_plugins.solvers.interior import working_set
        from svmkit_plugins.solvers.newton import rounds

        if handed_over := (sweeps if problem.ridge else columns).solve(problem.on_features(), start, monitor):
            few = not problem.ridge and np.count_nonzero(handed_over.coef) <= _FEW_COEFFICIENTS
            (working_set if few else rounds).solve(problem.on_features(), handed_over, monitor)


def _suits_columns(outline: Outline) -> bool:
    """Whether the regularizer has a kink and the losses have none, without constraints."""
    R, losses = outline.regularizer, outline.losses
    kinked = isinstance(R, PiecewiseRegularizer) and any(lo < hi and not q for lo, hi, _, q in R.table.pieces)
    smooth = all(isinstance(loss, PiecewiseLoss) and all(piece.q for piece in loss.table.pieces) for loss in losses)
    return kinked and smooth and not (outline.constraints or outline.bounded)
