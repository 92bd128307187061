"""Long computations, cut into steps between which the time limit and Ctrl-C are heard.

BLAS and LAPACK hear neither until they return. Work that takes only a moment stays one call.
"""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from math import inf
from time import monotonic

import numpy as np

from svmkit.base.arrays import Array
from svmkit.base.errors import FitError
from svmkit.base.threads import blas_threads
from svmkit.linalg.gram import Gram

# The operations in one step: a fraction of a second on one core.
_STEP = 1e10
# So little work is done even when the time is up, so that a small fit always gives a model.
_A_MOMENT = 1e9
# The columns in a panel of a factorisation: enough for BLAS to reach its full speed.
_PANEL = 384
# A pivot is at least this share of the largest that is left, which keeps the factor's entries bounded.
_WEAKEST_PIVOT = 0.01

_deadline = ContextVar("svmkit_deadline", default=inf)
_show = ContextVar[Callable[[float], None] | None]("svmkit_show", default=None)


class OutOfTime(FitError):
    """The time limit passed during a long computation. A solver may catch this to certify what it has so far."""


@contextmanager
def until(deadline: float, show: Callable[[float], None] | None = None) -> Iterator[None]:
    """Set this thread's time limit, on the monotonic clock. `show` is told the seconds left in a long computation."""
    token, shown = _deadline.set(deadline), _show.set(show)
    try:
        yield
    finally:
        _deadline.reset(token)
        _show.reset(shown)


def time_share(share: float) -> AbstractContextManager[None]:
    """A context in which the time limit comes after this share of the time left. It is for work that can be skipped."""
    return until((now := monotonic()) + share * (_deadline.get() - now), _show.get())


def check_time(work: float) -> None:
    """Raise OutOfTime if the time limit has passed, unless the whole task takes so few operations that it is quick."""
    if work > _A_MOMENT and monotonic() > _deadline.get():
        raise OutOfTime(
            "time_limit ran out before the fit had a first model. Raise time_limit, or use fewer rows or columns. "
            "With a kernel, nystroem with a low rank is far quicker."
        )


def in_steps(count: int, work_each: float) -> Iterator[slice]:
    """Consecutive slices of range(count), each a fraction of a second's work, with `check_time` before each."""
    size, started = max(1, int(_STEP / max(work_each, 1))), monotonic()
    for start in range(0, count, size):
        check_time(count * work_each)
        if start and (show := _show.get()):
            show((monotonic() - started) * (count - start) / start)
        yield slice(start, min(start + size, count))


def whole_block(gram: Gram, rows: Array) -> Array:
    """The kernel matrix of some rows with themselves."""
    K = np.empty((len(rows), len(rows)))
    for some in in_steps(len(rows), len(rows) * gram.entry_cost):
        gram.block(rows[some], rows, K[some])
    return K


def cholesky(A: Array) -> Array | None:
    """The lower factor L of a symmetric A = LLᵀ, or None if A is not positive definite.

    It overwrites A, and what lies above L's diagonal is left over from that.
    """
    from scipy.linalg.blas import dtrsm
    from scipy.linalg.lapack import dpotrf

    L, size = A if A.flags.f_contiguous else A.T, len(A)
    check_time(work := size**3 / 3)
    with blas_threads(3 * work) if size > _PANEL else nullcontext():
        if work <= _STEP:
            L, failed = dpotrf(L, lower=True, clean=False, overwrite_a=True)
            return None if failed else L
        for start in range(0, size, _PANEL):
            check_time(work)
            panel, width = L[start:, start : start + _PANEL], min(_PANEL, size - start)
            for some in in_steps(len(panel), 2 * start * width):
                panel[some] -= _row_products(L[start:, :start][some], L[start : start + width, :start])
            panel[:width], failed = dpotrf(panel[:width], lower=True)
            if failed:
                return None
            if width < len(panel):
                panel[width:] = dtrsm(1.0, panel[:width], panel[width:], side=1, lower=True, trans_a=1)
    return L


def pivoted_cholesky(K: Array) -> tuple[Array, Array]:
    """A lower trapezoidal L with K[order][:, order] = LLᵀ to K's numerical rank, and that order. It may overwrite K."""
    from scipy.linalg.blas import dtrsm
    from scipy.linalg.lapack import dpstrf

    size, rank = len(K), 0
    check_time(work := size**3 / 3)
    if work <= _STEP:
        L, order, rank, _ = dpstrf(K.T, lower=True, overwrite_a=True)
        return np.tril(L[:, :rank]), order - 1
    L, order, left = np.zeros((size, size)), np.arange(size), K.diagonal().copy()
    # LAPACK's own threshold for the rank.
    rounding = size * np.finfo(float).epsneg * left.max()
    with blas_threads(3 * work):
        while rank < size and (largest := left[rank:].max()) > rounding:
            check_time(work)
            # The rows with most left are the candidates, and LAPACK chooses among those.
            some = rank + np.argsort(-left[rank:])[:_PANEL]
            known = L[some, :rank]
            block = K[np.ix_(order[some], order[some])] - _row_products(known, known)
            top, chosen, count, _ = dpstrf(block, tol=max(_WEAKEST_PIVOT * largest, rounding), lower=True)
            if not count:
                break
            pivots, end = some[chosen[:count] - 1], rank + count
            places = np.arange(rank, end)
            old = np.append(pivots, np.setdiff1d(places, pivots))
            new = np.append(places, np.setdiff1d(pivots, places))
            L[new, :rank], order[new], left[new] = L[old, :rank], order[old], left[old]
            L[rank:end, rank:end] = top = np.tril(top[:count, :count])
            for rows in in_steps(size - end, 2 * end * count):
                rest = K[np.ix_(order[rank:end], order[end:][rows])]
                rest -= _row_products(L[rank:end, :rank], L[end:, :rank][rows])
                L[end:, rank:end][rows] = dtrsm(1.0, top, rest.T, side=1, lower=True, trans_a=1)
            left[end:] -= np.einsum("ij,ij->i", L[end:, rank:end], L[end:, rank:end])
            rank = end
    return L[:, :rank], order


def _row_products(A: Array, B: Array) -> Array:
    """A·Bᵀ by SciPy's BLAS. NumPy has its own, whose idle threads would spin on the cores that LAPACK's need next."""
    from scipy.linalg.blas import dgemm

    return dgemm(1.0, A, B, trans_b=True) if A.shape[1] else np.zeros((len(A), len(B)))
