"""Testing whether a kernel matrix is positive semidefinite, which a certificate needs."""

import numpy as np

from svmkit.base.arrays import Array
from svmkit.base.errors import IncompatibleParts
from svmkit.linalg.gram import Gram
from svmkit.linalg.interruptible import cholesky, whole_block

# The test takes cubic time. On more rows it would take longer than the fit, so only a sample of them is tested.
_MOST_ROWS_TESTED, _SAMPLED_ROWS = 400, 200
# Kernel matrices are often computed or stored in single precision, which errs by this share of an entry.
_SINGLE = 2e-7
# Two sums in different orders differ by more than one rounding.
_ASYMMETRY = 50 * _SINGLE


def definiteness(gram: Gram) -> bool | None:
    """A part of a matrix can show that it is not semidefinite, and cheaply, but never that it is."""
    size = gram.shape[0]
    rows = np.arange(size) if size <= _MOST_ROWS_TESTED else np.arange(_SAMPLED_ROWS) * size // _SAMPLED_ROWS
    return is_semidefinite(whole_block(gram, rows)) and (len(rows) == size or None)


def is_semidefinite(K: Array) -> bool:
    """Whether K is symmetric and positive semidefinite, but for rounding in single precision."""
    largest = max(K.max(), -K.min())
    strips = (slice(start, start + 256) for start in range(0, len(K), 256))
    if any(
        np.abs(K[strip, strip.start :] - K[strip.start :, strip].T).max() > _ASYMMETRY * largest for strip in strips
    ):
        raise IncompatibleParts(
            "The kernel matrix of the training rows is not symmetric. "
            "Its rows and its columns must be the same samples, in the same order."
        )
    # Each row is excused the rounding of its own length, or of the usual one: a huge row must not excuse the others.
    diagonal = K.diagonal()
    usual = np.median(diagonal[diagonal > 0]) if diagonal.max() > 0 else np.finfo(float).tiny
    K.flat[:: len(K) + 1] += _SINGLE * np.sqrt(len(K)) * np.maximum(diagonal, usual)
    return cholesky(K) is not None
