"""The solver for ratios of quadratic forms."""

from functools import partial

import numpy as np

from svmkit import Array, RatioSolver, blas_threads, check_time, cholesky

# LAPACK's eigenvectors cannot be interrupted, and at this size they take about half a second.
_LARGEST_DENSE = 1200
# They are accurate relative to the largest eigenvalue, so a wider range of scales hides the smallest.
_WIDEST_RANGE = 1e8
# A pivot this far below its diagonal entry is rounding, and the matrix is singular.
_WEAKEST_PIVOT = 1e-13
# Shifts start far below the smallest scale and grow, so the first that works is near the eigenvalue.
_SHIFTS = 1e-6 * 8.0 ** np.arange(60)
_LANCZOS_VECTORS, _MOST_RESTARTS, _ACCURACY = 40, 30, 1e-10


class Eigen(RatioSolver):
    """The smallest eigenpair of a symmetric pencil. It takes cubic time in the features.

    LAPACK finds it where the pencil is small. A large or badly scaled one is factored by Cholesky, and Lanczos's method
    finds the largest eigenpair of its inverse.
    """

    name = "eigen"

    def minimise(self, above: Array, below: Array) -> Array:
        both = (above.diagonal() != 0) & (below.diagonal() > 0)
        scales = np.abs(above.diagonal()[both]) / below.diagonal()[both]
        if len(scales) > _LARGEST_DENSE or (len(scales) > 1 and scales.max() > _WIDEST_RANGE * scales.min()):
            # Only over a diagonal `below` do the formulations pose an indefinite `above`.
            shifts = scales.min() * _SHIFTS if np.count_nonzero(below) == len(below) else []
            if (theta := _by_lanczos(above, below, [0, *shifts])) is not None:
                return theta
        check_time(len(above) ** 3 / 2)
        return _by_lapack(above, below)


def _by_lanczos(above: Array, below: Array, shifts: list[float]) -> Array | None:
    """With above + shift·below = LLᵀ, the top eigenvector of L⁻¹·below·L⁻ᵀ is Lᵀθ. None if there is no such L."""
    from scipy.linalg import solve_triangular
    from scipy.sparse.linalg import ArpackError, LinearOperator, eigsh

    size = len(above)
    for shift in shifts:
        diagonal = above.diagonal() + shift * below.diagonal()
        L = cholesky(above + shift * below) if diagonal.min() > 0 else None
        if L is not None and (L.diagonal() ** 2 > _WEAKEST_PIVOT * diagonal).all():
            break
    else:
        return None
    divide = partial(solve_triangular, L, lower=True, check_finite=False)

    def product(x: Array) -> Array:
        check_time(size**3 / 2)
        return divide(below @ divide(x, trans="T"))

    operator, start = LinearOperator(above.shape, product, dtype=float), np.random.default_rng(0).normal(size=size)
    options = {"ncv": min(size, _LANCZOS_VECTORS), "maxiter": _MOST_RESTARTS, "tol": _ACCURACY}
    try:
        return divide(eigsh(operator, 1, which="LA", v0=start, **options)[1][:, 0], trans="T")
    except ArpackError:
        return None


def _by_lapack(above: Array, below: Array) -> Array:
    from scipy.linalg import eigh
    from scipy.linalg.lapack import dpstrf

    # `below` may be singular. Against above + c·below the eigenvectors and their order are the same.
    # A definite `below` needs no such help, and `above` may then be indefinite.
    with blas_threads(len(above) ** 3):
        for metric in (below, below + above * (np.trace(below) / (np.trace(above) or 1))):
            scale = np.sqrt(np.where(metric.diagonal() > 0, metric.diagonal(), 1))
            unit = np.outer(scale, scale)
            if dpstrf(metric / unit, tol=1e-8 if metric is below else 1e-12)[2] == len(metric):
                return eigh(above / unit, metric / unit, subset_by_index=[0, 0], check_finite=False)[1][:, 0] / scale
        # Both sides vanish in some directions, which say nothing about the ratio.
        values, vectors = eigh(metric / unit, check_finite=False)
        kept = values > len(values) * np.finfo(float).eps * values[-1]
        whitening = vectors[:, kept] / np.sqrt(values[kept]) / scale[:, None]
        if not kept.any():
            return np.zeros(len(above))
        return whitening @ eigh(whitening.T @ above @ whitening, subset_by_index=[0, 0])[1][:, 0]
