"""Nyström centres that suit the targets: forward selection, as in kernel matching pursuit (Vincent and Bengio, 2002).

Start with some random centres. Fit kernel ridge regression on them, and add the candidates along whose own part,
outside the span of the centres, its objective falls fastest. Refit, and repeat.
"""

import numpy as np

from svmkit import Array, FeatureDesign, Gram, OutOfTime, check_time, in_steps, time_share, warn
from svmkit_plugins.solvers.system import inverse_of

# The shares of the centres that are chosen before each fit. More fits measured no better.
_STAGES = 0.25, 0.5, 0.75
_RIDGE = 0.1
# Centres are added so many at a time, from a short list of so many times as many.
_BLOCK, _SHORT_LIST = 32, 4
# A candidate that has only this share of its squared length outside the span adds nothing but rounding.
_DEPENDENT = 1e-8
_CHUNK = 2048
# Most of a time limit is left to the fit itself.
_SHARE_OF_TIME = 0.25


def greedy_centres(gram: Gram, targets: Array, weight: Array, candidates: int, count: int) -> Array:
    """So many of the first `candidates` rows, which are in random order. `targets` has a column for each target."""
    span = _Span(gram, candidates, count)
    try:
        with time_share(_SHARE_OF_TIME):
            _choose(span, targets, weight / weight.mean(), count)
    except OutOfTime:
        warn("time_limit cut short the choice of nystroem's centres, so some are random. Raise it, or lower the rank.")
    # Where no candidate helps or the time is up, the first ones fill the rank.
    return np.append(span.chosen, np.delete(np.arange(candidates), span.chosen))[:count].astype(int)


class _Span:
    """A pivoted Cholesky factor of the candidates' matrix, and the squared length that each has `left` outside it."""

    def __init__(self, gram: Gram, candidates: int, count: int) -> None:
        self.gram, self.candidates, self.factor = gram, np.arange(candidates), np.empty((count, candidates))
        self.left = gram.diagonal(self.candidates)
        self.least = _DEPENDENT * np.abs(self.left)
        self.chosen: list[int] = []

    def gains(self, slopes: Array, some: Array | slice, left: Array | None = None) -> Array:
        left = self.left if left is None else left
        return np.vecdot(slopes, slopes) / np.where(left > self.least[some], left, np.inf)

    def extend(self, short: Array, count: int, slopes: Array | None) -> None:
        """Add the best of a short list, or without `slopes` its first. The slopes lose their part along those."""
        from scipy.linalg import solve_triangular

        known, picks = self.factor[: len(self.chosen)], []
        K, left = self.gram.block(short, short) - known[:, short].T @ known[:, short], self.left[short]
        own, rows = None if slopes is None else slopes[short], np.zeros((count, len(short)))
        for k in range(count):
            gains = left > self.least[short] if own is None else self.gains(own, short, left)
            if not gains[j := int(gains.argmax())] > 0:
                break
            rows[k] = (K[j] - rows[:k, j] @ rows[:k]) / np.sqrt(left[j])
            if own is not None:
                own -= np.outer(rows[k], own[j] / np.sqrt(left[j]))
            rows[k, j] = np.sqrt(left[j])
            left, left[j] = left - rows[k] ** 2, 0
            picks.append(j)
        if not picks:
            return
        new, top = short[picks], rows[: len(picks), picks].T
        rest = self.gram.block(new, self.candidates) - known[:, new].T @ known
        self.factor[len(known) : len(known) + len(new)] = added = solve_triangular(top, rest, lower=True)
        if slopes is not None:
            slopes -= added.T @ solve_triangular(top, slopes[new], lower=True)
        self.left -= np.einsum("ij,ij->j", added, added)
        self.left[new] = 0
        self.chosen += list(new)


def _choose(span: _Span, targets: Array, weight: Array, count: int) -> None:
    ends, candidates = [int(share * count) or 1 for share in _STAGES], len(span.candidates)
    check_time(work := len(weight) * (count**2 + candidates * span.gram.entry_cost))
    span.extend(np.arange(ends[0]), ends[0], None)
    for end in (*ends[1:], count):
        slopes = _slopes(span.gram, targets, weight, np.array(span.chosen, int), candidates, work)
        while len(span.chosen) < end and (gains := span.gains(slopes, slice(None))).any():
            check_time(work)
            span.extend(np.argsort(-gains)[: _SHORT_LIST * _BLOCK], min(_BLOCK, end - len(span.chosen)), slopes)


def _slopes(gram: Gram, targets: Array, weight: Array, centres: Array, candidates: int, work: float) -> Array:
    """The slope of the ridge objective along each candidate, at its minimum over the centres and an intercept."""
    everyone, size, extra = np.arange(len(weight)), len(centres) + 1, np.column_stack([np.ones(len(weight)), targets])
    moment = np.zeros((size + targets.shape[1],) * 2)
    for rows in np.array_split(everyone, 1 + len(everyone) // _CHUNK):
        check_time(work)
        moment += FeatureDesign(gram.block(rows, centres)).moment(rows - rows[0], weight[rows], extra[rows])
    moment[: size - 1, : size - 1] += _RIDGE * gram.block(centres, centres)
    coef = inverse_of(moment[:size, :size])(moment[:size, size:])
    pulls = weight[:, None] * (targets - _times(gram, everyone, centres, coef[:-1]) - coef[-1])
    pulls[centres] -= _RIDGE * coef[:-1]
    return _times(gram, everyone[:candidates], everyone, pulls)


def _times(gram: Gram, rows: Array, columns: Array, matrix: Array) -> Array:
    # A product with a vector has a faster loop.
    factor = matrix[:, 0] if matrix.shape[1] == 1 else matrix
    steps = in_steps(len(rows), len(columns) * gram.entry_cost)
    return np.concatenate([gram.dot(rows[some], columns, factor) for some in steps]).reshape(len(rows), -1)
