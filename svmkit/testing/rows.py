"""The laws of the parts that read the rows: kernels and weightings."""

from itertools import product

import numpy as np
from hypothesis import strategies as st
from scipy import sparse

from svmkit.base.arrays import Array, Matrix
from svmkit.base.errors import InputError
from svmkit.base.tasks import Task
from svmkit.linalg.gram import LinearGram
from svmkit.parts.kernel import Kernel
from svmkit.parts.weighting import Weighting
from svmkit.testing.cases import COLUMNS, Data, frozen, sample_of, vectors
from svmkit.testing.law import close, require


def _scattered(rows: int, seed: int, scale: float, density: float) -> Array:
    random = np.random.default_rng(seed)
    return frozen(scale * random.normal(size=(rows, COLUMNS)).round(2) * (random.random((rows, COLUMNS)) < density))


# A few rows give a counterexample that can be read. Some kernels show that they are indefinite only on many.
matrices = st.lists(vectors, min_size=2, max_size=4).map(lambda rows: frozen(np.clip(rows, -4, 4))) | st.builds(
    _scattered, st.integers(2, 40), st.integers(0, 99), st.sampled_from([1, 0.25, 2]), st.sampled_from([1, 0.3])
)
tasks = st.sampled_from([Task.CLASSIFICATION, Task.REGRESSION, Task.OUTLIERS])


def is_symmetric(part: Kernel, X: Array) -> None:
    """the matrix is finite and symmetric"""
    _, _, K = _fitted(part, X)
    shaped = isinstance(K, np.ndarray) and K.shape == (len(X), len(X))
    require(shaped, "K(X, X) must be a NumPy array with a row and a column for each row of X.")
    require(np.isfinite(K), "K(X, X) holds {entry}.", entry=K)
    i, j = np.indices(K.shape)
    require(close(K, K.T, 1e-11), "K[{i}, {j}] = {one}, but K[{j}, {i}] = {other}.", i=i, j=j, one=K, other=K.T)


def is_semidefinite(part: Kernel, X: Array) -> None:
    """the matrix is positive semidefinite, unless `definite` is False"""
    kernel, _, K = _fitted(part, X)
    values = np.linalg.eigvalsh(K)
    complaint = "K(X, X) has the eigenvalue {least}. If the kernel is meant to be indefinite, set definite = False."
    require(kernel.definite is False or values[0] >= -1e-9 * max(values[-1], 1), complaint, least=values[0])


def is_the_same_by_any_route(part: Kernel, X: Array) -> None:
    """blocks, products and sparse rows give the same values"""
    kernel, X, K = _fitted(part, X)
    rows, vector, tol = np.arange(len(X)), np.cos(np.arange(len(X))), 1e-10 * max(np.abs(K).max(), 1)

    def same(found: Array, expected: Array, route: str) -> None:
        holds = np.shape(found) == expected.shape and np.allclose(found, expected, 0, tol)
        require(holds, "{route} differs from K(X, X) on dense rows.", route=route)

    same(kernel(X[:1], X[1:]), K[:1, 1:], "A block by itself")
    same(kernel.diagonal(X), K.diagonal(), "The method diagonal")
    for (left, A), (right, B) in product({"dense": X, "sparse": sparse.csr_array(X)}.items(), repeat=2):
        gram = kernel.gram(A, B)
        same(kernel(A, B), K, f"K({left}, {right})")
        same(gram.whole(), K, f"gram({left}, {right})")
        same(gram.dot(rows[::-3], rows, vector), K[::-3] @ vector, f"A product with gram({left}, {right})")


def weights_count_as_rows(part: Weighting, data: Data, task: Task) -> None:
    """a row of weight k counts as k rows, in any order, dense or sparse"""
    X, y, weight = data.of(task)
    y, counts = y * task.supervised, weight.astype(int)

    def factors(X: Matrix, y: Array, weight: Array) -> Array:
        return part.factors(sample_of(X, y, frozen(weight)), LinearGram(X), task)

    once = factors(frozen(X), y, weight).repeat(counts)
    repeated = factors(sparse.csr_array(X.repeat(counts, 0)[::-1]), y.repeat(counts)[::-1], np.ones(counts.sum()))[::-1]
    complaint = "Row {row} gets {once} under its weight, but {repeated} among repeated rows in reverse order."
    require(close(repeated, once, 1e-6), complaint, row=np.arange(len(y)).repeat(counts), once=once, repeated=repeated)


def _fitted(part: Kernel, X: Array) -> tuple[Kernel, Array, Array]:
    """The fitted kernel, the rows, and their matrix. A kernel of histograms refuses negative values, and gets none."""
    try:
        return (kernel := part.fit(sample_of(X))), X, kernel(X, X)
    except InputError:
        if X.min() >= 0:
            raise
        return _fitted(part, frozen(np.abs(X)))


KERNEL_LAWS = (is_symmetric, is_semidefinite, is_the_same_by_any_route)
LAWS = (*KERNEL_LAWS, weights_count_as_rows)
