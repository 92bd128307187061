"""The folds whose held-out scores calibrate probabilities, thresholds and intervals."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from math import log2, prod
from typing import NamedTuple

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from svmkit.base.arrays import Array, dense
from svmkit.base.errors import quietly, warn
from svmkit.base.sample import UNLABELLED, Sample
from svmkit.fitting.calibration import Sigmoids
from svmkit.fitting.forward import forward_folds
from svmkit.fitting.pipeline import Trained
from svmkit.fitting.predictor import Predictor

_FOLDS = 5
_MANY_COPIES = 10
_OUT_OF_TIME = "Time ran out after {} of the fits that give held-out scores. Raise time_limit."


class Fold(NamedTuple):
    """A `predictor` that was fitted to a sample's `training` rows, and its `scores` of other `rows`."""

    training: Array
    predictor: Predictor
    rows: Array
    scores: Array


def out_of_fold(
    sample: Sample,
    refit: Callable[[list[Sample]], list[Trained]],
    seed: int,
    groups: Array | None,
    times: Array | None = None,
) -> list[Fold]:
    """Fit and score each fold. `groups` and `times` have an entry for each of the caller's rows."""
    if not (splits := list(folds(sample, seed, groups, times))):
        return []
    # The fit on all rows has said what there is to say.
    with quietly():
        fits = refit([_with_all_shares(sample, training) for training, _ in splits])
    done = [
        Fold(training, trained.predictor, rows, trained.scores(sample, rows))
        for (training, rows), trained in zip(splits, fits, strict=True)
        if trained.report.status != "time_limit"
    ]
    if len(done) < len(splits):
        warn(_OUT_OF_TIME.format(len(done)), ConvergenceWarning)
    return done


def held_rows(sample: Sample, done: Sequence[Fold]) -> tuple[Array, Array]:
    """The y of the folds' held-out rows, and their weights as counts of rows."""
    rows = np.concatenate([np.empty(0, int), *(fold.rows for fold in done)])
    # Weights that average below 1, such as shares of 1, are not counts.
    return sample.y[rows], sample.weight[rows] / min(sample.weight.mean(), 1)


def sigmoids(sample: Sample, done: Sequence[Fold]) -> Sigmoids:
    totals = _totals(sample)[1:]
    none = np.empty((0, len(totals) * (len(totals) - 1) // 2))
    scores = np.vstack([none, *(fold.predictor.pair_scores(fold.scores) for fold in done)])
    return Sigmoids.fit(scores, *held_rows(sample, done), totals)


def folds(sample: Sample, seed: int, groups: Array | None, times: Array | None = None) -> Iterator[tuple[Array, Array]]:
    """Each fold's training rows and held-out rows. A group, or a set of equal rows, stays together."""
    y, everyone = _strata(sample), np.arange(len(sample))
    labelled = np.flatnonzero(y != UNLABELLED)
    if times is not None:
        for training, rows in forward_folds(
            times[sample.origin], groups if groups is None else groups[sample.origin], _FOLDS
        ):
            # Every fit needs every class.
            if len(rows := rows[y[rows] != UNLABELLED]) and np.isin(np.arange(y.max() + 1), y[training]).all():
                yield training, rows
        return
    if groups is None:
        first, sets = sample.distinct()
        if _rows_recur(sample, first):
            yield everyone, labelled
            return
        if sample.shares is None:
            # Rows with different targets are different observations.
            sets = np.unique(np.column_stack([sets, sample.y]), axis=0, return_inverse=True)[1].ravel()
    else:
        sets = groups[sample.origin]
    fold = dealt(sets[labelled], y[labelled], _totals(sample)[1:], seed)
    for k in np.unique(fold[fold >= 0]):
        yield np.delete(everyone, rows := labelled[fold == k]), rows


def _with_all_shares(sample: Sample, training: Array) -> Sample:
    """Some rows, whose classes keep their exact shares. The intercept and the feasible values of nu depend on those."""
    rest, totals = sample.take(training), _totals(sample)
    if rest is sample:
        return sample
    group = _strata(rest) - UNLABELLED
    return replace(rest, weight=rest.weight * (totals / totals.sum())[group] * rest.weight.sum() / _totals(rest)[group])


def _strata(sample: Sample) -> Array:
    """Each row's class. Without classes, all rows have one."""
    return np.zeros(len(sample), int) if sample.shares is None else sample.y


def _totals(sample: Sample) -> Array:
    """The weight of the rows without a label, and that of each class."""
    return np.bincount(_strata(sample) - UNLABELLED, sample.weight)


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
