"""Running fits on all cores. Each has its own share of the cores, so that its time means something."""

import os
import signal
import sys
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from concurrent.futures import BrokenExecutor, CancelledError
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from multiprocessing import resource_tracker
from threading import Thread
from time import sleep
from typing import Any

import psutil
from joblib import Parallel, cpu_count, delayed, parallel_config
from joblib.externals.loky.backend import resource_tracker as loky_resource_tracker
from numba.core.event import install_recorder
from sklearn.base import BaseEstimator, clone
from threadpoolctl import threadpool_limits

from svmkit.base import threads as parallel
from svmkit.base.errors import FitError, InputError, SvmkitError, quietly
from svmkit.data import Dataset
from svmkit.estimators.model import Model
from svmkit.estimators.table import TableModel
from svmkit.parts import spec
from svmkit.workflows.comparison import foreign
from svmkit.workflows.comparison.corruption import Noise
from svmkit.workflows.comparison.splits import Split, splits_of
from svmkit.workflows.metrics import Metric
from svmkit.workflows.tuning import tune_dataset
from svmkit.workflows.tuning.folds import name_each_class

Figures = dict[str, Any]
Ends = Generator[tuple[int, Figures | SvmkitError], None, None]
# In a longer fit, loading code is a small part of the time.
_SECONDS_WORTH_REPEATING = 30
_SECONDS_BETWEEN_LOOKS = 0.25


@dataclass(frozen=True, eq=False)
class PlannedFit:
    """One variant on one fold under one noise. Without a `grid`, not even an empty one, nothing is tuned.

    `metric` is what to tune by, or None for the variant's default.
    """

    model: Any
    split: Split
    noise: Noise
    scale: bool
    grid: Mapping[str, Sequence[Any]] | None
    folds: int
    metric: Metric | None

    def run(self, threads: int) -> Figures:
        """Tuning sees only the corrupted training rows, as a user with such data would."""
        rows = self.split.training(self.noise)
        fitted, seconds, converged, chosen = (self._composed if isinstance(self.model, Model) else self._foreign)(
            rows, threads
        )
        # A selector's support_ is a mask of columns.
        support = getattr(fitted, "support_", None)
        return {
            "terms": self.split.terms(fitted, self.split.testing(self.noise)),
            "seconds": seconds,
            "support_vectors": None if support is None or support.dtype == bool else len(support),
            "converged": converged,
            "chosen": {name: _plain(value) for name, value in chosen.items()},
        }

    def _composed(self, rows: Dataset, threads: int) -> tuple[Any, float, bool, dict[str, Any]]:
        model, chosen = clone(self.model).set_params(n_jobs=threads, verbose=False), {}
        name_each_class(model, self.split.classes)
        if self.grid is None:
            fitted = settled(lambda: TableModel(model, scale=self.scale).fit_dataset(rows))
        else:
            search = {"metric": self.metric, "grid": self.grid, "folds": self.folds, "random_state": self.split.seed}
            tuned = tune_dataset(model, rows, self.scale, **search)  # type: ignore[arg-type]
            fitted, chosen = tuned.model, tuned.values
        return fitted, fitted.report_.seconds, fitted.report_.finished, chosen

    def _foreign(self, rows: Dataset, threads: int) -> tuple[Any, float, bool, dict[str, Any]]:
        seed, chosen = self.split.seed, {}
        with threadpool_limits(threads, "openmp"):
            if self.grid:
                inner = splits_of(rows, self.metric or self.split.metric, self.folds, 1, seed)
                chosen = foreign.best_values(self.model, self.grid, inner, self.scale)
            return *foreign.fit(clone(self.model).set_params(**chosen), rows, self.scale, seed), chosen


def settled(fit: Callable[[], Any]) -> Any:
    """The fit, done again if its time included importing or compiling code."""
    modules = len(sys.modules)
    with install_recorder("numba:compiler_lock") as compiling:
        fitted = fit()
    loaded = compiling.buffer or len(sys.modules) > modules
    return fit() if loaded and fitted.report_.seconds < _SECONDS_WORTH_REPEATING else fitted


def share_cores(n_jobs: int | None, fits: int) -> tuple[int, int]:
    """How many processes to start, and how many threads each may use. None or -1 is all cores, -2 one fewer."""
    cores = min(n_jobs, cpu_count()) if n_jobs and n_jobs > 0 else max(1, cpu_count() + 1 + (n_jobs or -1))
    return min(cores, fits), cores // min(cores, fits)


def check_jobs(n_jobs: int | None) -> None:
    if n_jobs is not None and (not isinstance(n_jobs, int) or n_jobs == 0):
        raise InputError(f"The number of jobs must be a whole number other than 0, or -1 for all cores, not {n_jobs}.")


def run_all(jobs: Mapping[int, PlannedFit], processes: int, threads: int) -> Ends:
    """Each job's number and outcome, as soon as it ends."""
    if min(processes, len(jobs)) < 2:
        yield from (attempt(number, job, threads) for number, job in jobs.items())
        return
    start = {"initializer": _start_worker, "initargs": (os.getpid(),)}
    with parallel_config("loky", inner_max_num_threads=threads, **start), _deferring_ctrl_c():
        pool = Parallel(min(processes, len(jobs)), return_as="generator_unordered", batch_size=1)
        outcomes = pool(delayed(attempt)(number, job, threads) for number, job in jobs.items())
    try:
        for outcome in outcomes:  # noqa: UP028 (`yield from` would close the generator)
            yield outcome
    except BrokenExecutor:
        raise FitError("A worker was killed, most likely from lack of memory. Use fewer --jobs.") from None
    finally:
        # Closing would cancel the other jobs too, but with a warning.
        with suppress(CancelledError):
            outcomes.throw(CancelledError())


def _start_worker(parent: int) -> None:
    # Ctrl-C reaches the whole process group, and is for the parent to handle. The results are the parent's to print.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    sys.stdout = sys.stderr
    Thread(target=_end_with, args=(parent,), daemon=True).start()


def _end_with(parent: int) -> None:
    """A parent that is terminated or killed has no chance to stop its workers."""
    with suppress(psutil.NoSuchProcess):
        process = psutil.Process(parent)
        while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
            sleep(_SECONDS_BETWEEN_LOOKS)
    os._exit(1)


@contextmanager
def _deferring_ctrl_c() -> Iterator[None]:
    """A process inherits this thread's mask, so it is deaf from its first import on, long before its initializer."""
    if not hasattr(signal, "pthread_sigmask"):
        yield
        return
    # These lift the mask when they start.
    resource_tracker.ensure_running()
    loky_resource_tracker.ensure_running()
    before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def attempt(number: int, job: PlannedFit, threads: int) -> tuple[int, Figures | SvmkitError]:
    try:
        # Unconverged fits are counted, and the other warnings are a matter of the fold.
        with quietly(), parallel.threads(threads):
            return number, job.run(threads)
    except SvmkitError as error:
        return number, error.with_traceback(None)


def _plain(value: Any) -> Any:
    """A hyperparameter's value as strict JSON can hold it."""
    value = value.item() if hasattr(value, "item") else value
    plain = isinstance(value, str | None) or (isinstance(value, int | float) and abs(value) < float("inf"))
    if plain:
        return value
    return repr(value) if isinstance(value, BaseEstimator) else spec.write(value)
