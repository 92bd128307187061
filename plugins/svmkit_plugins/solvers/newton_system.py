"""Newton's linear system (diag(d) + BᵀWB)·x = b, where B holds only the rows that have curvature."""

import numpy as np
from scipy import sparse
from scipy.linalg.lapack import dposv
from scipy.sparse.linalg import LinearOperator, cg

from svmkit import Array, FeatureDesign, dense

_LARGEST_FACTORED = 2500


def solve_system(design: FeatureDesign, rows: Array, extra: Array, weights: Array, diagonal: Array, b: Array) -> Array:
    """B is the design's `rows` beside the columns `extra`. Factor the smaller side, unless both are large."""
    size = len(diagonal)
    is_sparse = sparse.issparse(design.matrix)
    if size <= max(len(rows), 100) and size <= (400 if is_sparse else _LARGEST_FACTORED):
        H = design.moment(rows, weights, extra)
        H.flat[:: size + 1] += diagonal
        return _solve_definite(H, b)
    root = np.sqrt(weights)[:, None]
    if is_sparse:
        B = sparse.hstack([design.matrix[rows], sparse.csr_array(extra)], format="csr").multiply(root).tocsr()
    else:
        B = np.hstack([design.matrix[rows], extra]) * root
    if len(rows) <= (400 if is_sparse else _LARGEST_FACTORED):
        # Woodbury's identity.
        scaled = B.multiply(1 / np.sqrt(diagonal)).tocsr() if is_sparse else B / np.sqrt(diagonal)
        inner = dense(scaled @ scaled.T) + np.eye(len(rows))
        return (b - _solve_definite(inner, B @ (b / diagonal)) @ B) / diagonal
    jacobi, transposed = diagonal + (B * B).sum(axis=0), B.T
    H = LinearOperator((size, size), lambda x: diagonal * x + transposed @ (B @ x), dtype=float)
    M = LinearOperator((size, size), lambda x: x / jacobi, dtype=float)
    return cg(H, b, rtol=1e-3, maxiter=500, M=M)[0]


def _solve_definite(H: Array, b: Array) -> Array:
    """By Cholesky, with the least damping that rounding makes necessary."""
    if not len(b):
        return b
    for damping in (0, *np.logspace(-14, 0, 8)):
        H.flat[:: len(H) + 1] *= 1 + damping
        _, x, failed = dposv(H.T, b)
        if not failed:
            return x
    return b / H.diagonal()
