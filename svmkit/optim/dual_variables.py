"""The dual of a piecewise problem has one variable for each row and piece."""

import numpy as np

from svmkit.base.arrays import Array
from svmkit.optim.problem import Problem
from svmkit.parts.loss import PiecewiseLoss


class DualVariables:
    """`DualVariables(problem)` has a variable a for each row and piece, where every loss is piecewise.

    The losses add `linear`·a − `curvature`·a²/2 to the dual, for `lo` ≤ a ≤ `hi`, and `row` is each variable's row of
    the problem. Under SquaredNorm the rest of the dual is −‖pull(m)‖²/(2·ridge), with m·offsets = costs, where m is
    `merge(a)`.
    """

    def __init__(self, problem: Problem) -> None:
        self._problem = problem
        self._tables = [(loss.table, span) for loss, span in problem.terms if isinstance(loss, PiecewiseLoss)]
        pieces = [(piece, span) for table, span in self._tables for piece in table.pieces]
        self.row = np.concatenate([np.arange(span.start, span.stop) for _, span in pieces])
        counts = [span.stop - span.start for _, span in pieces]
        lo, hi, kink, q = np.repeat(np.transpose([piece for piece, _ in pieces]), counts, axis=1)
        c = problem.weight[self.row]
        self.lo, self.hi, self.linear, self.curvature = c * lo, c * hi, problem.target[self.row] - kink, q / c

    def split(self, multipliers: Array) -> Array:
        """The variables that add up to each row's multiplier."""
        c = self._problem.weight
        shares = [share for table, span in self._tables for share in table.split(multipliers[span] / c[span])]
        return np.concatenate(shares) * c[self.row]

    def merge(self, variables: Array) -> Array:
        """Each row's multiplier: the sum of its variables."""
        return np.bincount(self.row, variables, len(self._problem.rows))
