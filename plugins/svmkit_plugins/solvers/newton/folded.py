"""Newton's system where a ridge and square losses make most of it constant, as in a twin model with a kernel.

The constant part is factored once, as LLᵀ. In the coordinates Lᵀx it is the identity, and a row bᵢ of another loss
becomes zᵢ = L⁻¹bᵢ. By Woodbury's identity a step then factors only the inner products of the zᵢ that are curved.
"""

from typing import Self

import numpy as np

from svmkit import Array, FeatureDesign, Problem, blas_threads, cholesky, in_steps, memory_shortage
from svmkit_plugins.solvers.system import solve_narrow

# With fewer columns, a whole factorisation costs less than this bookkeeping.
_FEWEST_COLUMNS = 150
# A direction this accurate is as good as an exact one to the line search.
_ACCURACY = 1e-4
_COPIES = 7


class FoldedSystem:
    """The factor L, and the zᵢ of the rows that have been curved so far, with their inner products."""

    def __init__(self, problem: Problem, factor: Array, others: int) -> None:
        self.problem, self.factor, self.filled = problem, factor, 0
        self.places = np.full(problem.count, -1)
        self.Z, self.products = np.empty((others, len(factor))), np.empty((others, others))

    @staticmethod
    def pays(problem: Problem, squares: int) -> bool:
        """Whether the columns are many, and neither far more nor far fewer than the rows; and memory allows."""
        # The row of a hard constraint is so stiff that Woodbury's identity would lose the digits that meet it.
        if problem.partitioned or not problem.ridge or problem.domain is not None:
            return False
        size, others = problem.design.size, problem.count - squares
        return (
            not problem.design.features.sparse
            and max(_FEWEST_COLUMNS, others / 2) <= size <= 2 * problem.count
            and not memory_shortage(max(size, others), max(size, others), _COPIES)
        )

    @classmethod
    def of(cls, problem: Problem, hessian: Array, squares: int) -> Self | None:
        """From the Hessian of so many square rows. None if that is singular, even with the ridge."""
        constant, coefficients = hessian.copy(), np.arange(problem.design.size)
        constant[coefficients, coefficients] += problem.ridge
        factor = cholesky(constant)
        return None if factor is None else cls(problem, factor, problem.count - squares)

    def solve(self, rows: Array, curvatures: Array, b: Array) -> Array | None:
        """The solution where these rows are curved, with these second derivatives. None if rounding has spoilt it."""
        new = rows[self.places[rows] < 0]
        for some in in_steps(len(new), len(self.factor) * (len(self.factor) + 2 * len(self.Z))):
            self._add(new[some])
        places, Z, whitened = self.places[rows], self.Z[: self.filled], self._by_factor(b)
        shares = np.zeros(self.filled)
        shares[places] = solve_narrow(self.products[np.ix_(places, places)], 1 / curvatures, (Z @ whitened)[places])
        x = whitened - shares @ Z
        # That difference cancels where the rows are far stiffer than the constant part. Hx = b implies xᵀHx = xᵀb.
        energy, work = x @ x + curvatures @ (Z @ x)[places] ** 2, x @ whitened
        return self._by_factor(x, transposed=True) if abs(energy - work) <= _ACCURACY * work else None

    def _add(self, rows: Array) -> None:
        problem, start, stop = self.problem, self.filled, self.filled + len(rows)
        assert isinstance(problem.design, FeatureDesign)
        B = np.hstack([problem.sign[rows, None] * problem.design.block(problem.rows[rows]), problem.offsets[rows]])
        with blas_threads(len(rows) * len(self.factor) ** 2):
            self.Z[start:stop] = new = self._by_factor(B.T).T
            self.products[start:stop, start:stop] = new @ new.T
            self.products[start:stop, :start] = new @ self.Z[:start].T
        self.products[:start, start:stop] = self.products[start:stop, :start].T
        self.places[rows], self.filled = np.arange(start, stop), stop

    def _by_factor(self, b: Array, transposed: bool = False) -> Array:
        from scipy.linalg import solve_triangular

        return solve_triangular(self.factor, b, trans=int(transposed), lower=True, check_finite=False)
