"""The solver for ratios of quadratic forms."""

import numpy as np

from svmkit import Array, RatioSolver, blas_threads


class Eigen(RatioSolver):
    """The smallest eigenpair of a symmetric pencil, by LAPACK. It takes cubic time in the features."""

    name = "eigen"

    def minimise(self, above: Array, below: Array) -> Array:
        from scipy.linalg import eigh
        from scipy.linalg.lapack import dpstrf

        # `below` may be singular. Against above + c·below the eigenvectors and their order are the same.
        # A definite `below` needs no such help, and `above` may then be indefinite.
        with blas_threads(len(above) ** 3):
            for metric in (below, below + above * (np.trace(below) / (np.trace(above) or 1))):
                scale = np.sqrt(np.where(metric.diagonal() > 0, metric.diagonal(), 1))
                unit = np.outer(scale, scale)
                if dpstrf(metric / unit, tol=1e-8 if metric is below else 1e-12)[2] == len(metric):
                    return (
                        eigh(above / unit, metric / unit, subset_by_index=[0, 0], check_finite=False)[1][:, 0] / scale
                    )
            # Both sides vanish in some directions, which say nothing about the ratio.
            values, vectors = eigh(metric / unit, check_finite=False)
            kept = values > len(values) * np.finfo(float).eps * values[-1]
            whitening = vectors[:, kept] / np.sqrt(values[kept]) / scale[:, None]
            if not kept.any():
                return np.zeros(len(above))
            return whitening @ eigh(whitening.T @ above @ whitening, subset_by_index=[0, 0])[1][:, 0]
