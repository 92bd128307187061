"""The threads that a fit or a prediction runs on.

Work is split over plain Python threads, around calls that release the interpreter lock. Unlike
OpenMP, they survive a fork and can be entered from several threads at once. BLAS is held to one
thread meanwhile, since its idle threads spin and would take the cores from ours.
"""

# scikit-learn needs this module, which cannot be imported once the main thread has returned.
import concurrent.futures.process  # noqa: F401
import os
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from functools import cache, partial
from typing import Any, TypeVar

T = TypeVar("T")
S = TypeVar("S")

# Below this many arithmetic operations, waking a thread costs more than it saves.
_WORTH_A_THREAD = 4e6
_LIMITS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "BLIS_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")

_threads = ContextVar("svmkit_threads", default=1)
_available = ContextVar("svmkit_available", default=0)
_abandoned: ContextVar[threading.Event | None] = ContextVar("svmkit_abandoned", default=None)


class _Process:
    """What the fits that run at once in one process share."""

    def __init__(self) -> None:
        import scipy.linalg  # noqa: F401 (SciPy brings a BLAS of its own, which must be loaded to be seen)
        from threadpoolctl import ThreadpoolController

        self.controller = ThreadpoolController()
        blas = self.controller.select(user_api="blas").lib_controllers
        self.openmp = self.controller.select(user_api="openmp").lib_controllers
        self.thread_blas = [library for library in blas if _limits_one_thread(library)]
        self.blas = [library for library in blas if library not in self.thread_blas]
        self.lock = threading.Lock()
        self.pool = ThreadPoolExecutor(os.cpu_count(), thread_name_prefix="svmkit")
        self.users = 0
        self.blas_threads: list[int] = []
        self.blas_is_held = False

    def set_blas(self, counts: list[int]) -> bool:
        """Set the threads, and say whether that took. It does not while another thread holds a limit of its own."""
        # threadpoolctl reserves the setting for the thread that last changed it, until that leaves a `with` block.
        # Fits end in any order, so each change has a block of its own, over no library, which undoes nothing.
        with self.controller.select(filepath=[]).limit():
            for library, count in zip(self.blas, counts, strict=True):
                library.set_num_threads(count)
        return [library.num_threads for library in self.blas] == counts


def _limits_one_thread(library: Any) -> bool:
    """Whether a BLAS's limit holds only for the thread that sets it."""
    on_openmp = (library.internal_api, getattr(library, "threading_layer", None)) == ("openblas", "openmp")
    return on_openmp or "MKL_Set_Num_Threads_Local" in getattr(library, "check_symbols", ())


_processes: dict[int, _Process] = {}


def _process() -> _Process:
    """Keyed by process, as a forked child has none of its parent's threads."""
    return _processes.get(pid := os.getpid()) or _processes.setdefault(pid, _Process())


@contextmanager
def _limited(libraries: Sequence[Any], count: int) -> Iterator[list[int]]:
    """This thread's own limits, changed for a block that is given the old ones."""
    before = [library.num_threads for library in libraries]
    try:
        for library in libraries:
            library.set_num_threads(count)
        yield before
    finally:
        for library, old in zip(libraries, before, strict=True):
            library.set_num_threads(old)


def _cores() -> int:
    return _cores_within(len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else 0)


@cache
def _cores_within(affinity: int) -> int:
    """The cores that a container's quota leaves. Reading that is slow, so only a new affinity does it again."""
    from joblib import cpu_count

    return cpu_count()


def _limit_without_blas() -> int:
    """What a BLAS would have been told: joblib and Dask set these variables, and threadpoolctl limits OpenMP too."""
    given = [os.environ.get(name, "").partition(",")[0].strip() for name in _LIMITS]
    limits = [int(text) for text in given if text.isdecimal()] + [each.num_threads for each in _process().openmp]
    return min(filter(None, limits), default=_cores())


@contextmanager
def threads(n_jobs: int | None) -> Iterator[None]:
    """Let `spread` use n_jobs threads; None or -1 is as many as BLAS may use, -2 is one fewer.

    BLAS's own limit is the default because joblib, Dask and users all lower it to share the cores.
    """
    shared, cores = _process(), _cores()
    with _holding_blas(shared), _limited(shared.thread_blas, 1) as own:
        available = _available.get() or min(max(shared.blas_threads + own, default=0) or _limit_without_blas(), cores)
        wanted = n_jobs if n_jobs and n_jobs > 0 else available + 1 + (n_jobs or -1)
        # Within an item of `each`, the other threads have items of their own.
        alone = not shared.blas_is_held or _abandoned.get()
        tokens = _available.set(available), _threads.set(1 if alone else max(1, min(wanted, cores)))
        try:
            yield
        finally:
            for token in tokens:
                token.var.reset(token)


@contextmanager
def _holding_blas(shared: _Process) -> Iterator[None]:
    """The first fit to start takes BLAS's threads away, and the last to end gives them back."""
    with shared.lock:
        if not shared.users:
            shared.blas_threads = [library.num_threads for library in shared.blas]
            shared.blas_is_held = shared.set_blas([1] * len(shared.blas))
        shared.users += 1
    try:
        yield
    finally:
        with shared.lock:
            shared.users -= 1
            if not shared.users and shared.blas_is_held:
                shared.set_blas(shared.blas_threads)


def spread(function: Callable[[slice], T], count: int, work: float) -> list[T]:
    """Call `function` on consecutive slices of range(count), at once if `work` operations pay for it."""
    if work < 2 * _WORTH_A_THREAD or (shares := int(min(_threads.get(), count, work / _WORTH_A_THREAD))) < 2:
        return [function(slice(0, count))]
    first, *others = (slice(count * k // shares, count * (k + 1) // shares) for k in range(shares))
    pending = [_started(partial(function, share)) for share in others]
    return [function(first), *(result() for result in pending)]


def each(function: Callable[[S], T], items: Sequence[S], work: float, most: int = sys.maxsize) -> list[T]:
    """The function's result for each item. If `work` pays for it, up to `most` threads take the next item in turn."""
    results: list[Any] = [None] * len(items)
    if (count := int(min(_threads.get(), len(items), most, work / _WORTH_A_THREAD))) < 2:
        for k, item in enumerate(items):
            check_abandoned()
            results[k] = function(item)
        return results
    failures: dict[int, Exception] = {}
    queue, abandoned = iter(range(len(items))), threading.Event()

    def drain() -> None:
        _threads.set(1)
        _abandoned.set(abandoned)
        while not (failures or abandoned.is_set()) and (k := next(queue, None)) is not None:
            try:
                results[k] = function(items[k])
            except Exception as error:
                failures[k] = error

    try:
        pending = [_started(drain) for _ in range(count - 1)]
        copy_context().run(drain)
        for result in pending:
            result()
    finally:
        abandoned.set()
    # The first item that fails is always tried, so the error does not depend on the threads.
    if failures:
        raise failures[min(failures)]
    return results


def thread_count() -> int:
    """The threads that `spread` and `each` may use here."""
    return _threads.get()


def check_abandoned() -> None:
    """Only the main thread hears Ctrl-C. End this thread's item of `each` if nobody waits for it any more."""
    if (abandoned := _abandoned.get()) and abandoned.is_set():
        raise KeyboardInterrupt


def _started(job: Callable[[], T]) -> Callable[[], T]:
    """A function that gives the job's result. The job sees the caller's context, but has one thread."""
    shared = _process()

    def alone() -> T:
        _threads.set(1)
        with _limited(shared.thread_blas, 1):
            return job()

    try:
        return shared.pool.submit(copy_context().run, alone).result
    except RuntimeError as error:
        # Python closes every pool when the main thread returns, though other threads may go on for long.
        if "shutdown" not in str(error):
            raise
        return job


@contextmanager
def blas_threads(work: float) -> Iterator[None]:
    """Lend this fit's threads to BLAS, for one factorisation of `work` operations that `spread` cannot split."""
    if (count := _threads.get()) < 2 or work <= 100 * _WORTH_A_THREAD:
        yield
        return
    shared = _process()
    with shared.lock:
        # BLAS has one setting for the whole process, so a fit that is not alone leaves it be.
        lent = shared.users == 1 and shared.set_blas([count] * len(shared.blas))
    try:
        with _limited(shared.thread_blas, count):
            yield
    finally:
        if lent:
            with shared.lock:
                shared.set_blas([1] * len(shared.blas))
