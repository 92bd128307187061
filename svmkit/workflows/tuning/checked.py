"""Scoring a model against checked labels, which need not be a fair sample of the rows."""

import numpy as np

from svmkit.base.arrays import Array, Matrix
from svmkit.base.sample import Columns, Sample
from svmkit.fitting.ridge_scores import RidgeScores

FEWEST_CHECKED = 10
_CHECKED_A_STRATUM, _MOST_STRATA = 20, 8


def stratum_factors(X: Matrix, given: Array, weight: Array, checked: Array) -> Array:
    """A factor on each row's weight, under which the rows of the mask `checked` stand for all.

    A review takes more of the rows whose label is in doubt, and those are harder to predict. So the rows are
    stratified by how well their held-out scores back their `given` label, and each stratum gets its true share.
    """
    given = np.unique(given, return_inverse=True)[1]
    ridge = RidgeScores(Sample(X, given, weight, np.arange(len(given)), Columns(X.shape[1])), given.max() + 1, 0)
    backing = ridge.blend([ridge.linear()])[np.arange(len(given)), given]
    count = min(int(checked.sum()) // _CHECKED_A_STRATUM + 1, _MOST_STRATA)
    # Each stratum starts at a checked row, so that none is empty.
    starts = np.unique(np.quantile(backing[checked], np.arange(count) / count, method="lower"))
    stratum = starts[1:].searchsorted(backing, "right")
    factors = np.bincount(stratum, weight) / np.bincount(stratum, weight * checked)
    return factors[stratum] * weight[checked].sum() / weight.sum()
