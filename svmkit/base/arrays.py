"""Names for the array types, and the few operations that dense and sparse matrices spell differently."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Matrix: TypeAlias = Any
"""A two-dimensional NumPy array, or a SciPy CSR array."""


def dense(matrix: Matrix) -> Array:
    """The matrix as a NumPy array."""
    return matrix if isinstance(matrix, np.ndarray) else matrix.toarray()


def squared_norms(matrix: Matrix) -> Array:
    """The squared length of each row."""
    if isinstance(matrix, np.ndarray):
        return np.vecdot(matrix, matrix) if matrix.shape[1] > 20 else np.einsum("ij,ij->i", matrix, matrix)
    if not hasattr(matrix, "tocsr"):  # a stand-in, whose arithmetic is being exported
        return (matrix * matrix).sum(axis=1)
    matrix = matrix.tocsr()
    squares, filled = np.zeros(matrix.shape[0]), matrix.indptr[:-1] < matrix.indptr[1:]
    squares[filled] = np.add.reduceat(matrix.data[: matrix.indptr[-1]] ** 2, matrix.indptr[:-1][filled])
    return squares


def dense_if_faster(matrix: Matrix, speedup: float) -> Matrix:
    """A dense copy of a sparse matrix that is small, or that a dense routine `speedup` times as fast wins on."""
    if isinstance(matrix, np.ndarray):
        return matrix
    cells = matrix.shape[0] * matrix.shape[1]
    return matrix.toarray() if cells <= max(2**18, min(speedup * matrix.nnz, 2**26)) else matrix


def stack(blocks: list[Matrix], axis: int) -> Matrix:
    """Blocks joined along an axis; sparse if any of them is."""
    if all(isinstance(block, np.ndarray) for block in blocks):
        return np.concatenate(blocks, axis=axis)
    from scipy import sparse

    join = sparse.hstack if axis else sparse.vstack
    return join([sparse.csr_array(block) for block in blocks], format="csr")
