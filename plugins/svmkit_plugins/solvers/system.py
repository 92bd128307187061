"""The linear system of newton and direct: (diag(d) + BᵀWB)·x = b, where B holds only the rows that have curvature."""

from collections.abc import Callable
from typing import NamedTuple, Self

import numpy as np

from svmkit import Array, FeatureDesign, Problem, check_time, cholesky, dense
from svmkit_plugins.solvers.squares import square_curvature

# Beyond this size, conjugate gradients on a sparse design beat a dense factorisation.
_LARGEST_SPARSE = 400
_MOST_CG_STEPS = 500
# A step passes twice over the sparse entries, and waits on memory for about this many operations each.
_WORK_PER_ENTRY = 100
_DAMPINGS = (0, *np.logspace(-14, 0, 8))


class CurvedRows(NamedTuple):
    """B is the design's `rows` beside the columns `extra`, and W has the `weights`."""

    rows: Array
    weights: Array
    extra: Array

    @classmethod
    def of(cls, block: Problem, rows: Array, curvatures: Array) -> Self:
        """From some of a problem's rows, and the second derivative of each one's weighted loss."""
        sign = block.sign[rows]
        return cls(block.rows[rows], curvatures * sign**2, block.offsets[rows] / sign[:, None])

    def thinned(self, most: int) -> "CurvedRows":
        """Evenly spaced rows that stand for all, under higher weights."""
        stride = 1 + len(self.rows) // most
        return CurvedRows(self.rows[::stride], stride * self.weights[::stride], self.extra[::stride])

    def hessian(self, block: Problem) -> Array:
        """BᵀWB, which is a sum over partitions."""
        assert isinstance(block.design, FeatureDesign)
        return block.design.moment(*self)


def square_rows(block: Problem) -> CurvedRows:
    """The rows whose loss is a square."""
    curvatures = block.each(lambda loss, c: c * square_curvature(loss), block.weight)
    return CurvedRows.of(block, rows := np.flatnonzero(curvatures), curvatures[rows])


def negative_gradient(block: Problem, a: Array) -> Array:
    """Σ aᵢ·(σᵢφᵢ, Eᵢ): minus the losses' gradient in w and the scalars."""
    return np.concatenate([block.pull(a), a @ block.offsets])


def is_narrow(problem: Problem, rows: int) -> bool:
    """Whether a system with so many rows is best factored on the side of the columns. Partitions have no other."""
    design = problem.design
    assert isinstance(design, FeatureDesign)
    return problem.partitioned or (
        design.size <= max(3 * rows, 100) and (design.size <= _LARGEST_SPARSE or not design.sparse)
    )


def solve_narrow(hessian: Array, diagonal: Array, b: Array) -> Array:
    """By the Hessian, which this overwrites."""
    hessian.flat[:: len(b) + 1] += diagonal
    return inverse_of(hessian)(b)


def solve_wide(problem: Problem, curved: CurvedRows, diagonal: Array, b: Array, accuracy: float = 1e-3) -> Array:
    """By a factor on the side of the rows; or, where both sides are large, by conjugate gradients."""
    from scipy import sparse
    from scipy.sparse.linalg import LinearOperator, cg

    design, size, (rows, weights, extra) = problem.design, len(b), curved
    assert isinstance(design, FeatureDesign)
    root, is_sparse = np.sqrt(weights)[:, None], design.sparse
    if is_sparse:
        B = sparse.hstack([design.block(rows), sparse.csr_array(extra)], format="csr").multiply(root).tocsr()
    else:
        B = np.hstack([design.block(rows), extra]) * root
    if len(rows) <= _LARGEST_SPARSE or not is_sparse:
        # Woodbury's identity.
        scaled = B.multiply(1 / np.sqrt(diagonal)).tocsr() if is_sparse else B / np.sqrt(diagonal)
        inner = dense(scaled @ scaled.T) if len(rows) <= _LARGEST_SPARSE else _inner_products(scaled)
        inner.flat[:: len(rows) + 1] += 1
        return (b - inverse_of(inner)(B @ (b / diagonal)) @ B) / diagonal
    jacobi, transposed = diagonal + (B * B).sum(axis=0), B.T
    H = LinearOperator((size, size), lambda x: diagonal * x + transposed @ (B @ x), dtype=float)
    M = LinearOperator((size, size), lambda x: x / jacobi, dtype=float)
    work = _MOST_CG_STEPS * _WORK_PER_ENTRY * B.nnz
    return cg(H, b, rtol=accuracy, maxiter=_MOST_CG_STEPS, M=M, callback=lambda _: check_time(work))[0]


def _inner_products(B: Array) -> Array:
    """BBᵀ, in steps that can be interrupted."""
    columns = B.shape[1]
    return FeatureDesign(B.T).moment(np.arange(columns), np.ones(columns), np.empty((columns, 0)))


def inverse_of(H: Array) -> Callable[[Array], Array]:
    """Solutions by Cholesky, with the least damping that rounding makes necessary. It may change H."""
    from scipy.linalg.lapack import dpotrs

    for damping in _DAMPINGS if len(H) else ():
        if damping:
            H.flat[:: len(H) + 1] *= 1 + damping
        if (factor := cholesky(H.copy())) is not None:
            return lambda b: dpotrs(factor, b, lower=True)[0] if b.size else b
    return lambda b: (b.T / H.diagonal()).T
