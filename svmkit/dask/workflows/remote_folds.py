"""Folds whose fits run on a Dask cluster, and give what they would have given here."""

import pickle
from collections.abc import Callable
from contextlib import suppress
from itertools import count
from time import sleep
from typing import Any

from svmkit.base.arrays import Array
from svmkit.base.errors import ClusterFailure, SvmkitError
from svmkit.dask.client.failures import KILLED_WORKERS
from svmkit.dask.client.tasks import release, send, unpickled
from svmkit.workflows.tuning.folds import FoldFits, FoldOutcome, Folds
from svmkit.workflows.tuning.rows import TrainingRows

_MOST_DEATHS = 3
_SECONDS_BETWEEN_LOOKS = 1.0


class RemoteFolds(Folds):
    """Each fold stays on one worker, since its warm starts and kernel cache cannot travel.

    A fit depends on the one that it starts from. So each task names all the trials so far, and a worker that takes
    over from a dead one first repeats those.
    """

    in_one_process = False

    def __init__(self, rows: TrainingRows, folds: Any, random_state: Any, client: Any) -> None:
        super().__init__(rows, folds, random_state)
        self._client, self._rows = client, send(client, rows)
        self._trials: list[bytes] = []
        self._homes: dict[int, str] = {}
        self._residents: dict[int, Any] = {}

    def close(self) -> None:
        release([*self._residents.values(), self._rows])

    def _fit_each(self, *trial: Any) -> list[FoldOutcome | SvmkitError]:
        import cloudpickle  # type: ignore[import-untyped]
        from distributed import wait

        self._trials.append(cloudpickle.dumps(trial))
        running: dict[int, Any] = {}
        ended: dict[int, FoldOutcome | SvmkitError] = {}
        starts = [count() for _ in self.tests]
        try:
            while len(ended) < len(self):
                if not (threads := self._client.nthreads()):
                    sleep(_SECONDS_BETWEEN_LOOKS)
                    continue
                for k in sorted(set(range(len(self))) - ended.keys()):
                    if k not in running or self._homes[k] not in threads:
                        if next(starts[k]) > _MOST_DEATHS:
                            raise ClusterFailure(KILLED_WORKERS)
                        release([running[k]] if k in running else [])
                        running[k] = self._start(k, threads)
                with suppress(TimeoutError), self._client.as_current():
                    wait(list(running.values()), timeout=_SECONDS_BETWEEN_LOOKS)
                for k, future in running.items():
                    # A worker can die between finishing and handing over, and its task can then run nowhere.
                    with suppress(TimeoutError):
                        if k not in ended and future.done():
                            ended[k] = future.result(timeout=_SECONDS_BETWEEN_LOOKS)
        finally:
            release(running.values())
        return [ended[k] for k in range(len(self))]

    def _start(self, k: int, threads: dict[str, int]) -> Any:
        """Submit the latest trial on a fold. One without a home moves to the least busy worker."""
        if self._homes.get(k) not in threads:
            taken = list(self._homes.values())
            self._homes[k] = min(sorted(threads), key=lambda worker: (taken.count(worker) + 1) / threads[worker])
            self._residents[k] = self._submit(k, _Resident, self._rows, self.trains[k], self.tests[k])
        return self._submit(k, _Resident.catch_up, self._residents[k], pickle.dumps(self._trials))

    def _submit(self, k: int, function: Callable[..., Any], *arguments: Any) -> Any:
        return self._client.submit(function, *arguments, workers=[self._homes[k]], pure=False)


class _Resident:
    """A fold on its worker, and how many of the trials it has been through."""

    def __init__(self, rows: TrainingRows, train: Array, test: Array) -> None:
        self._split = rows, train, test
        self._fold, self._done = FoldFits(rows, train, test), 0

    def __reduce__(self) -> tuple[Any, ...]:
        """A worker that spills this to disk loses the warm starts, and so has to begin again."""
        return _Resident, self._split

    def catch_up(self, trials: bytes) -> FoldOutcome | SvmkitError:
        for trial in pickle.loads(trials)[self._done :]:
            self._latest = self._fold.attempt(*unpickled(trial))
            self._done += 1
        return self._latest
