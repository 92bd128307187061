"""The folds whose held-out scores calibrate the probabilities."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from math import log2, prod

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from svmkit.base.arrays import Array, dense
from svmkit.base.errors import quietly, warn
from svmkit.base.sample import UNLABELLED, Sample
from svmkit.fitting.calibration import Sigmoids, pair_scores
from svmkit.fitting.pipeline import Trained

_FOLDS = 5
_MANY_COPIES = 10
_OUT_OF_TIME = "Time ran out after {} of the fits that calibrate the probabilities. Raise time_limit."


def calibrate(sample: Sample, refit: Callable[[Sample], Trained], seed: int, groups: Array | None) -> Sigmoids:
    """Fit and score each fold, and then the sigmoids. `groups` has the group of each of the caller's rows."""
    totals = _totals(sample)[1:]
    scores, held = [np.empty((0, len(totals) * (len(totals) - 1) // 2))], [np.empty(0, int)]
    for fitted_on, rows in folds(sample, seed, groups):
        # The fit on all rows has said what there is to say.
        with quietly():
            trained = refit(fitted_on)
        if trained.report.status == "time_limit":
            warn(_OUT_OF_TIME.format(len(held) - 1), ConvergenceWarning, stacklevel=5)
            break
        scores.append(pair_scores(trained.predictor.scores(sample.X[rows]), trained.predictor.one_vs_rest))
        held.append(rows)
    # Weights that average below 1, such as shares of 1, are not counts of rows.
    rows, unit = np.concatenate(held), min(sample.weight.mean(), 1)
    return Sigmoids.fit(np.vstack(scores), sample.y[rows], sample.weight[rows] / unit, totals)


def folds(sample: Sample, seed: int, groups: Array | None) -> Iterator[tuple[Sample, Array]]:
    """Each fold's training sample, and its held-out rows. A group, or a set of equal rows, stays together."""
    labelled, totals = np.flatnonzero(sample.y != UNLABELLED), _totals(sample)
    if groups is None:
        first, sets = sample.distinct()
        if _rows_recur(sample, first):
            yield sample, labelled
            return
    else:
        sets = groups[sample.origin]
    fold = dealt(sets[labelled], sample.y[labelled], totals[1:], seed)
    for k in np.unique(fold[fold >= 0]):
        rest = sample.take(np.delete(np.arange(len(sample)), rows := labelled[fold == k]))
        # The classes keep their exact shares, on which the intercept and the feasible values of nu depend.
        group, shares = rest.y - UNLABELLED, totals / totals.sum()
        yield replace(rest, weight=rest.weight * shares[group] * rest.weight.sum() / _totals(rest)[group]), rows


def _totals(sample: Sample) -> Array:
    """The weight of the rows without a label, and that of each class."""
    return np.bincount(sample.y - UNLABELLED, sample.weight)


def dealt(sets: Array, y: Array, totals: Array, seed: int) -> Array:
    """Each row's fold. The sets are dealt out in turn, sorted by their rarest class, and else at random."""
    distinct, sets = np.unique(sets, return_inverse=True)
    rarest = np.full(len(distinct), len(totals))
    np.minimum.at(rarest, sets, totals.argsort(kind="stable").argsort()[y])
    order = np.lexsort([np.random.default_rng(seed).random(len(distinct)), rarest])
    fold = (order.argsort() % _FOLDS)[sets]
    # Every fit needs every class, so one that lies within a single fold is never held out.
    confined = [k for k in range(len(totals)) if not np.ptp(fold[y == k])]
    return np.where(np.isin(sets, sets[np.isin(y, confined)]), -1, fold)


def _rows_recur(sample: Sample, first: Array) -> bool:
    """Whether the columns allow so few different rows that new ones are copies of these, as in a table of counts.

    Holding out all copies of a row would then test the model on a case that it will not meet.
    """
    if (total := sample.weight.sum()) < _MANY_COPIES * len(first):
        return False
    X = sample.X[first]
    varying = np.flatnonzero(dense(X.max(axis=0)) != dense(X.min(axis=0)))
    return len(varying) <= log2(total) and prod(len(np.unique(c)) for c in dense(X[:, varying]).T) <= total
