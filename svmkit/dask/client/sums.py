"""Running tasks on a cluster and adding up their results there, in a tree, so that only a few sums travel."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any
from uuid import uuid4

import numpy as np

from svmkit.base.errors import SvmkitError
from svmkit.dask.client.failures import explaining_failures

# The sums of more batches than this are added on the workers first.
_FAN_IN = 16
LOST_ROWS = (
    "The cluster has closed, or has lost rows that it cannot read again. Check that it runs. "
    "Scattered data dies with its worker, so let Dask read the data from files."
)


@dataclass(frozen=True, eq=False)
class TaskResult:
    """A task's result: what is kept for each of its blocks, and their sums or the error that one of them raised."""

    kept: list[Any]
    sums: Any = None

    def __iter__(self) -> Any:
        if isinstance(self.sums, SvmkitError):
            raise self.sums
        return iter(self.kept)

    def __sizeof__(self) -> int:
        """Dask goes by this to decide what to spill."""
        return 1000 + _bytes([self.kept, self.sums], set())


def total(client: Any, function: Callable[..., Any], calls: Iterable[Sequence[Any]]) -> Any:
    """The sum, in order, of the function's result for each tuple of arguments. Those may be futures."""
    tasks = [(_summand, function, *arguments) for arguments in calls]
    return submit(client, "total", tasks, with_sums=True, keeps=False)[1]


def submit(
    client: Any, name: str, tasks: Sequence[tuple[Any, ...]], with_sums: bool, keeps: bool = True
) -> tuple[list[Any], Any]:
    """Run tasks, each a function and then its arguments. Gives their `TaskResult`s, and the total of those."""
    from dask.task_spec import Task, TaskRef

    if client is None:
        batches = results = [function(*arguments) for function, *arguments in tasks]
    else:
        name, graph = f"svmkit_{name}", {}

        def stage(prefix: str, calls: Sequence[tuple[Any, ...]]) -> list[TaskRef]:
            token = uuid4().hex
            keys = [(f"{prefix}-{token}", k) for k in range(len(calls))]
            graph.update({key: Task(key, f, *map(_nested, rest)) for key, (f, *rest) in zip(keys, calls, strict=True)})
            return list(map(TaskRef, keys))

        kept = sums = stage(name, tasks)
        if with_sums and keeps:
            sums = stage("svmkit_sums", [(_summed, batch) for batch in kept])
        while with_sums and len(sums) > _FAN_IN:
            sums = stage("svmkit_sums", [(_summed, *sums[k : k + _FAN_IN]) for k in range(0, len(sums), _FAN_IN)])
        kept, sums = kept * keeps, sums * with_sums
        with explaining_failures(LOST_ROWS):
            futures = client.get(graph, [each.key for each in (*kept, *sums)], sync=False)
            batches, results = futures[: len(kept)], client.gather(futures[len(kept) :]) if sums else []
    total = reduce(add, (result.sums for result in results), None)
    if isinstance(total, SvmkitError):
        raise total
    return batches, total


def _nested(argument: Any) -> Any:
    """Dask looks for futures only inside its own lists."""
    from dask.task_spec import List, TaskRef
    from distributed import Future

    if isinstance(argument, Future):
        return TaskRef(argument.key)
    return List(*map(_nested, argument)) if isinstance(argument, list) else argument


def add(first: Any, second: Any) -> Any:
    """Tuples add field by field, None is nothing, and the first error stands for the whole."""
    if first is None or isinstance(second, SvmkitError):
        return second
    if isinstance(first, SvmkitError):
        return first
    if isinstance(first, tuple):
        return getattr(first, "_make", tuple)(map(add, first, second))
    return first + second


def _summed(*batches: TaskResult) -> TaskResult:
    return TaskResult([], reduce(add, (batch.sums for batch in batches)))


def _summand(function: Callable[..., Any], *arguments: Any) -> TaskResult:
    try:
        return TaskResult([], function(*arguments))
    except SvmkitError as error:
        return TaskResult([], error.with_traceback(None))


def _bytes(value: Any, seen: set[int]) -> int:
    if id(value) in seen or callable(value):
        return 0
    seen.add(id(value))
    if isinstance(value, np.ndarray):
        return value.nbytes
    inner = value if isinstance(value, list | tuple) else getattr(value, "__dict__", {}).values()
    return sum(_bytes(each, seen) for each in inner)
