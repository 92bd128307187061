"""Held-out scores for each class, by ridge regression on the classes' indicators.

Least squares is linear in its targets. So where wrong labels depend on the class alone, these scores are a fixed
mixture of those that the right labels would give, while a hinge loss can lose a whole class. They also cost little:
one eigendecomposition leaves out each row in turn, for every ridge and class (Cawley and Talbot, 2004).
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.optimize import nnls

from svmkit.base.arrays import Array, Matrix, dense, squared_norms
from svmkit.base.caching import Caching
from svmkit.base.sample import Sample
from svmkit.fitting.held_out import dealt
from svmkit.parts.kernel import Basis, Kernel

# With more columns, a sparse matrix stays sparse, and conjugate gradients cost less than an eigendecomposition.
NARROW = 256
# A regression takes no more rows than this, or than this for each feature. More would hardly change it.
_ENOUGH_ROWS, _ROWS_PER_FEATURE = 3000, 10
_ROWS_AT_ONCE = 2**14
_RIDGES = 10
# As a share of the largest eigenvalue. Smaller ones are rounding.
_LEAST_EIGENVALUE = 1e-12
_MOST_STEPS = 50
# Conjugate gradients end after so many steps in a row that explain less than this share of the held-out variance.
_PATIENCE, _LEAST_GAIN = 2, 1e-3
_TINY = 1e-300


class RidgeScores(Caching):
    """Scores the rows of a sample, each without its group, or else without the rows that equal it.

    `rows` has one of each set of equal rows, and `sets` says which is whose. The scores are those of `rows` until they
    are blended. Every choice among rows goes by their values, so neither their order nor repeats change a score.
    """

    def __init__(
        self, sample: Sample, classes: int, seed: int, groups: Array | None = None, pairwise: bool = False
    ) -> None:
        # A precomputed kernel also has columns for the rows that do not count.
        values = sample.X[:, sample.origin] if pairwise else sample.X
        _, first, self._units = np.unique(_projection(values, seed), return_index=True, return_inverse=True)
        sets = self._units
        if groups is not None:
            self._units, first = groups[sample.origin], (sets := np.arange(len(sample)))
        self._sample, self._seed, self._grouped, self._rank = sample, seed, groups is not None, np.argsort(first)
        self.rows, self.sets = sample.take(first[self._rank]), np.argsort(self._rank)[sets]
        totals = np.bincount(self.sets * classes + sample.y, sample.weight, len(first) * classes).reshape(-1, classes)
        totals = totals / totals.sum()
        self._weight, self._classes = totals.sum(axis=1), totals.argmax(axis=1)
        self._order = np.lexsort([self._rank, self._classes])
        self._targets = totals / self._weight[:, None] - totals.sum(axis=0)
        self.rows = replace(self.rows, weight=self._weight)

    @cached_property
    def evened(self) -> Sample:
        """`rows`, with the columns that vary: of equal spread, and their long tails drawn in. Wide data is bounded."""
        sizes = _sizes(X := self.rows.X)
        if len(varying := np.flatnonzero(sizes)) > NARROW:
            X, factors = X[:, varying], 1 / np.maximum(sizes[varying], 1)
            return replace(self.rows, X=X * factors if isinstance(X, np.ndarray) else X @ sparse.diags_array(factors))
        # One copy in X's own precision, which is changed in place. The spreads are those of some rows.
        X = X.take(varying, axis=1) if isinstance(X, np.ndarray) else dense(X[:, varying])
        some, weight = self._chosen(_ENOUGH_ROWS)
        X -= np.median(X[some], axis=0)
        X *= _inverse(np.where(spreads := _deviations(X[some], weight), spreads, sizes[varying]) / 2)
        part = np.arcsinh(X, out=X)[some]
        # A rare category has a small deviation, but is no farther from the others for that.
        two_valued = np.all((part.min(axis=0) == part) | (part.max(axis=0) == part), axis=0)
        X *= _inverse(np.maximum(_deviations(part, weight), two_valued * _sizes(X) / 4))
        return replace(self.rows, X=X)

    @property
    def probed(self) -> Sample | None:
        """Enough of `evened` to choose kernels by. None without columns, or with too many for a few features."""
        some, weight = self._chosen(_ENOUGH_ROWS)
        return replace(self.evened.take(some), weight=weight) if 0 < self.evened.X.shape[1] <= NARROW else None

    def linear(self) -> Array:
        """The scores from the evened columns."""
        X = self.evened.X
        if X.shape[1] > NARROW:
            return self._by_conjugate_gradients(X)
        chosen, weight = self._fitted_on(X.shape[1])
        held_out, centre, coef = self._ridge(X[chosen], chosen, weight)
        scores = X @ coef.astype(X.dtype) - centre @ coef
        scores[chosen] = held_out
        return scores

    def kernel(self, kernel: Kernel, rows: Sample, rank: int) -> Array:
        """The scores from a fitted kernel on `rows` or `evened`, projected onto `rank` of them."""
        basis = Basis.orthonormal(kernel, rows.take(self._chosen(rank)[0]))
        assert basis.mixing is not None
        chosen, weight = self._fitted_on(rank)
        scores, others = np.empty(self._targets.shape), np.delete(np.arange(len(rows)), chosen)
        scores[chosen], centre, coef = self._ridge(basis.features(rows.X[chosen]), chosen, weight)
        fitted = replace(basis, mixing=basis.mixing @ coef)
        for start in range(0, len(others), _ROWS_AT_ONCE):
            some = others[start : start + _ROWS_AT_ONCE]
            scores[some] = fitted.features(rows.X[some]) - centre @ coef
        return scores

    def error(self, scores: Array) -> float:
        """The mean squared error. Labels that are wrong at random add the same to that of any scores."""
        return float(self._weight @ squared_norms(scores - self._targets))

    def blend(self, candidates: Sequence[Array]) -> Array:
        """For each row of the sample, the combination of the candidates' scores that has the least error."""
        stacked, root = np.stack(candidates, axis=-1), np.sqrt(self._weight)[:, None]
        shares, _ = nnls((root[..., None] * stacked).reshape(-1, len(candidates)), (root * self._targets).ravel())
        return (stacked @ shares)[self.sets]

    def _chosen(self, count: int) -> tuple[Array, Array]:
        """About so many of `rows`, and the weight that each stands for. The largest classes give up rows first."""
        if count >= len(self.rows):
            return np.arange(len(self.rows)), self._weight
        order, sizes = self._order, np.bincount(self._classes)
        # Half of the places go to the classes alike, and half by their sizes.
        quotas = np.minimum(np.ceil(count / 2 * (1 / len(sizes) + sizes / sizes.sum())), sizes)
        rate = (quotas / np.maximum(sizes, 1))[self._classes]
        chosen = np.sort(order[np.diff(np.floor(np.cumsum(rate[order]) + 0.4999), prepend=0) > 0])
        return chosen, self._weight[chosen] / rate[chosen]

    def _fitted_on(self, features: int) -> tuple[Array, Array]:
        """With groups that is all rows, since one that is left out would not be held out from its group."""
        return self._chosen(len(self.rows) if self._grouped else max(_ENOUGH_ROWS, _ROWS_PER_FEATURE * features))

    def _ridge(self, features: Array, rows: Array, weight: Array) -> tuple[Array, Array, Array]:
        """Under the ridge of least held-out error: the rows' scores, the features' centre and their coefficients."""
        root, centre = np.sqrt(weight)[:, None], weight @ features / weight.sum()
        Z, Y = root * (features - centre), root * self._targets[rows]
        values, vectors = np.linalg.eigh(Z.T @ Z)
        if not (kept := values > _LEAST_EIGENVALUE * values.max(initial=0)).any():
            return np.zeros(Y.shape), centre, np.zeros((len(centre), Y.shape[1]))
        Z, values = Z @ vectors[:, kept], values[kept]
        # A ridge at the k-th largest eigenvalue leaves about k degrees of freedom, whatever the features' units.
        ridges = np.append(values[-np.unique(np.geomspace(1, len(values), _RIDGES).astype(int))], values[0] / 10)
        # The intercept is one more column, without a ridge. If it were not refitted, it would give a row's label away.
        design, squares, penalties = (
            np.c_[Z, root],
            np.append(values, weight.sum()),
            np.outer(ridges, np.r_[values > 0, 0]),
        )
        held_out = (self._without_fold if self._grouped else _without_row)(design, Y, squares, penalties)
        scores, ridge = min(zip(held_out, ridges, strict=True), key=lambda each: np.square(each[0] - Y).sum())
        return scores / root, centre, vectors[:, kept] @ (Z.T @ Y / (values[:, None] + ridge))

    @cached_property
    def _folds(self) -> list[Array]:
        """A mask of `rows` for each fold. A class that lies within one group must not keep its group out of them."""
        fold = np.empty(len(self.rows), int)
        fold[self.sets] = dealt(self._units, np.zeros(len(self._sample), int), np.ones(1), self._seed)
        return [fold == k for k in np.unique(fold)]

    def _without_fold(self, Z: Array, Y: Array, squares: Array, penalties: Array) -> Iterator[Array]:
        """As `_without_row`. Each fold's part is taken out of the normal equations."""
        systems = [(own, np.diag(squares) - Z[own].T @ Z[own], Z[~own].T @ Y[~own]) for own in self._folds]
        for penalty in penalties:
            scores = np.zeros(Y.shape)
            for own, gram, moments in systems:
                scores[own] = Z[own] @ np.linalg.solve(gram + np.diag(penalty), moments)
            yield scores

    def _by_conjugate_gradients(self, X: Matrix) -> Array:
        """Stopping early does the work of a ridge. Each column of the iterates is one class in one fold."""
        best, classes = np.zeros(self._targets.shape), self._targets.shape[1]
        held = np.repeat(np.column_stack(self._folds), classes, axis=1)
        weight = self._weight[:, None] * ~held

        def centred(values: Array) -> Array:
            return values - (weight * values).sum(axis=0) / (weight.sum(axis=0) + _TINY)

        targets, fitted = centred(np.tile(self._targets, len(self._folds))), np.zeros(held.shape)
        direction, before, least, idle, enough = 0.0, np.inf, np.inf, 0, _LEAST_GAIN * self.error(best)
        for _ in range(_MOST_STEPS):
            gradient = X.T @ (weight * (targets - fitted))
            size = np.einsum("ij,ij->j", gradient, gradient)
            direction, before = gradient + size / (before + _TINY) * direction, size
            move = centred(X @ direction)
            fitted += size / ((weight * move**2).sum(axis=0) + _TINY) * move
            error = self.error(scores := (fitted * held).reshape(len(best), -1, classes).sum(axis=1))
            idle = 0 if error < least - enough else idle + 1
            if error < least:
                best, least = scores, error
            if idle == _PATIENCE:
                break
        return best


def _without_row(Z: Array, Y: Array, squares: Array, penalties: Array) -> Iterator[Array]:
    """Under each row of penalties, each row's prediction from the others. Z's columns are orthogonal.

    With ŷ the fit on all rows and h the diagonal of its hat matrix, that is (ŷ − h·y)/(1 − h).
    """
    moments, inverses = Z.T @ Y, 1 / (squares + penalties)
    for inverse, h in zip(inverses, (inverses @ (Z**2).T)[..., None], strict=True):
        yield (Z @ (inverse[:, None] * moments) - h * Y) / np.maximum(1 - h, _LEAST_EIGENVALUE)


def _projection(X: Matrix, seed: int) -> Array:
    """A number for each row, which only equal rows share. A product by BLAS would round equal rows differently."""
    direction = _inverse(_sizes(X))
    # Columns that never vary take no draw, so they change nothing.
    direction[direction != 0] *= np.random.default_rng(seed).normal(size=np.count_nonzero(direction))
    return np.einsum("ij,j->i", X, direction) if isinstance(X, np.ndarray) else X @ direction


def _deviations(X: Array, weight: Array) -> Array:
    return np.sqrt(np.average((X - np.average(X, axis=0, weights=weight)) ** 2, axis=0, weights=weight))


def _sizes(X: Matrix) -> Array:
    """Each column's range, which no shift changes."""
    return np.ravel(dense(X.max(axis=0)) - dense(X.min(axis=0)))


def _inverse(spreads: Array) -> Array:
    return np.divide(1, spreads, out=np.zeros(len(spreads)), where=spreads > _TINY)
