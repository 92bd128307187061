"""The solver for problems that are all squares, whose optimality conditions are one linear system.

Factor it by Cholesky: in the multipliers with a kernel, and else in w. Solve, certify, and if rounding has left a gap,
solve again for the residual (iterative refinement). A kernel matrix that exceeds the cache gets `conjugate_gradients`.
"""

from collections.abc import Iterator

import numpy as np

from svmkit import (
    Array,
    Batch,
    DualVariables,
    FitError,
    IncompatibleParts,
    KernelDesign,
    Monitor,
    Objection,
    Outline,
    Problem,
    Solution,
    Solver,
    SquaredNorm,
    cholesky,
    each,
    in_steps,
    low_rank,
    memory_shortage,
)
from svmkit_plugins.solvers.squares import square_curvature
from svmkit_plugins.solvers.system import is_narrow, negative_gradient, solve_narrow, solve_wide, square_rows

# A matrix of so many rows is small beside the interpreter's own memory, whatever the cache.
_ALWAYS_HELD = 2000
# With more rows, conjugate gradients would take from many minutes to hours.
_MOST_ROWS = 100_000
_MOST_REFINEMENTS, _COPIES = 30, 1.5


class Direct(Solver):
    """One linear system, for square losses under l2.

    It is exact, by Cholesky, unless a kernel's matrix would exceed cache_size. An iteration is then one solve, and any
    after the first removes rounding error. A larger kernel matrix is never held: an iteration is a step of
    preconditioned conjugate gradients, which takes quadratic time in the rows. Over 100,000 rows are refused.
    """

    name = "direct"
    default_max_iter = 2_000
    on_partitions = True

    def objections(self, outline: Outline) -> Iterator[Objection]:
        for loss in outline.losses:
            if not square_curvature(loss):
                yield Objection(loss, "is not a square")
        if not isinstance(outline.regularizer, SquaredNorm):
            yield Objection(outline.regularizer, "is not the plain squared norm")
        yield from (Objection(constraint, "has no place in a linear system") for constraint in outline.constraints)
        indefinite = (kernel := outline.kernel) and kernel.definite is False
        if kernel and indefinite and (shortage := memory_shortage(outline.rows, outline.rows, _COPIES)):
            yield Objection(kernel, f"would be held whole: {shortage}", f"use {low_rank(kernel, outline.rows)}")
        elif kernel and outline.rows > _MOST_ROWS:
            reason = f"has a {outline.rows:,} × {outline.rows:,} matrix, which each step would compute anew"
            yield Objection(kernel, reason, f"above {_MOST_ROWS:,} rows, use {low_rank(kernel, outline.rows)}")

    def priority(self, outline: Outline) -> float:
        return 110

    def solve(self, problem: Problem, start: Solution, monitor: Monitor) -> None:
        design, rows = problem.design, problem.count
        if isinstance(design, KernelDesign) and rows > _ALWAYS_HELD:
            shortage = memory_shortage(rows, rows, _COPIES)
            if shortage and design.definite is False:
                raise IncompatibleParts(
                    f"The kernel is not positive semidefinite, so its matrix would be held whole: {shortage}. "
                    f"Use the kernel {low_rank('...', rows)}."
                )
            if design.definite is not False and (shortage or 8 * rows**2 > design.cache_bytes):
                from svmkit_plugins.solvers import conjugate_gradients

                return conjugate_gradients.solve(problem, start, monitor)
        steps = (_dual_steps if isinstance(design, KernelDesign) else _primal_steps)(problem)
        for _, _, solution in zip(range(_MOST_REFINEMENTS), monitor, steps, strict=False):
            if monitor.certify(solution).solved:
                return

    def solve_many(self, batch: Batch, start: Solution, monitor: Monitor) -> None:
        if batch.design.definite is not False and monitor.remaining():
            monitor.advance(1)
            monitor.certify(start := _shared_systems(batch))
        monitor.solve_each(self, start)

    @property
    def takes_batches(self) -> bool:
        """A linear model's own system is smaller than that of its inner products."""
        return False


def _shared_systems(batch: Batch) -> Solution:
    """The system of `_dual_steps` for each member. Those with the same rows and weights are right-hand sides of one."""
    from scipy.linalg.lapack import dpotrs

    V, ridge, gram = DualVariables(batch), batch.ridge, batch.design.gram
    points, diagonal = batch.design.points[batch.rows].astype(int), ridge * V.curvature / batch.sign**2
    systems: dict[bytes, list[Array]] = {}
    for own in map(batch.rows_of, range(batch.members)):
        own = own[np.argsort(points[own], kind="stable")]
        systems.setdefault(points[own].tobytes() + diagonal[own].tobytes(), []).append(own)
    sides = np.column_stack([V.linear, batch.offsets]) / batch.sign[:, None]
    solved = np.zeros(sides.shape)

    def solve(members: list[Array]) -> None:
        rows = np.transpose(members)
        K = gram.block(points[members[0]], points[members[0]])
        K.flat[:: len(K) + 1] += diagonal[members[0]]
        if len(K) and (factor := cholesky(K)) is not None:
            solved[rows] = dpotrs(factor, sides[rows].reshape(len(K), -1), lower=True)[0].reshape(*rows.shape, -1)

    gram.hold()
    sizes = np.array([len(members[0]) for members in systems.values()], float)
    each(solve, list(systems.values()), (sizes**3).sum() * (sizes.max() <= _ALWAYS_HELD))
    solved *= ridge / batch.sign[:, None]
    reached = np.array([[batch.inner(offsets, column) for column in solved.T] for offsets in batch.offsets.T])
    reached = reached.reshape(-1, solved.shape[1], batch.members).transpose(2, 0, 1)
    beta = np.einsum("kij,kj->ki", np.linalg.pinv(reached[..., 1:]), reached[..., 0] - batch.costs)
    return Solution(solved[:, 0] - (solved[:, 1:] * beta[batch.owner]).sum(axis=1), scalars=beta)


def _dual_steps(problem: Problem) -> Iterator[Solution]:
    """(Q + diag(q/c))·a + E·β = t − kink, with Eᵀa = costs."""
    from scipy.linalg import LinAlgError, cho_solve, solve

    assert isinstance(problem.design, KernelDesign)
    V = DualVariables(problem)
    gram, sign, E, ridge = problem.design.gram, problem.sign[:, None], problem.offsets, problem.ridge

    def matrix() -> np.ndarray:
        # In terms of σ·a/λ, which leaves K itself unscaled.
        K = np.empty((problem.count, problem.count))
        for some in in_steps(len(K), len(K) * gram.entry_cost):
            gram.block(problem.rows[some], problem.rows, K[some])
        K.flat[:: len(K) + 1] += ridge * V.curvature / problem.sign**2
        return K.T

    factor = cholesky(matrix())

    def inverse(B: np.ndarray) -> np.ndarray:
        if factor is not None:
            return ridge * cho_solve((factor, True), B / sign, check_finite=False) / sign
        try:
            return ridge * solve(matrix(), B / sign, assume_a="sym") / sign
        except LinAlgError:
            raise FitError(
                "The linear system is singular to working precision. Scale the columns, or lower C."
            ) from None

    a, residual = np.zeros(len(E)), V.linear
    while True:
        solved = inverse(np.column_stack([residual, E]))
        beta = np.linalg.lstsq(E.T @ solved[:, 1:], (a + solved[:, 0]) @ E - problem.costs)[0]
        a = a + solved[:, 0] - solved[:, 1:] @ beta
        yield Solution(a)
        residual = V.linear - V.curvature * a - problem.apply(problem.pull(a) / ridge)


def _primal_steps(problem: Problem) -> Iterator[Solution]:
    """The normal equations in w and β."""
    size, narrow = problem.design.size, is_narrow(problem, problem.count)
    hessian, downhill, squares = problem.total(_normal_equations, narrow)
    diagonal = np.append(np.full(size, problem.ridge), 1e-9 * squares / problem.count)
    x, bias = np.zeros(len(diagonal)), np.append(np.zeros(size), problem.costs)
    while True:
        b = downhill - bias - np.append(problem.ridge * x[:size], np.zeros(len(problem.costs)))
        if hessian is None:
            x = x + solve_wide(problem, square_rows(problem), diagonal, b, accuracy=1e-10)
        else:
            x = x + solve_narrow(hessian.copy(), diagonal, b)
        a = problem.keep(lambda block, w, beta: _multipliers(block, block.residuals(w, beta)), x[:size], x[size:])
        yield Solution(a, x[:size], x[size:])
        downhill = problem.total(negative_gradient, a)


def _normal_equations(block: Problem, narrow: bool) -> tuple[Array | None, Array, Array]:
    """The Hessian if it is wanted, the negative gradient at zero, and the scalars' curvature."""
    hessian = square_rows(block).hessian(block) if narrow else None
    curvatures = block.each(lambda loss, c: c * square_curvature(loss), block.weight)
    return hessian, negative_gradient(block, _multipliers(block, block.target)), curvatures @ block.offsets**2


def _multipliers(block: Problem, u: Array) -> Array:
    return block.weight * block.each(lambda loss, u: loss.slope(u), u)
