"""Sending a pass to Dask. Every task is a pure function of earlier ones, so Dask can redo whatever a worker loses."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any, NoReturn
from uuid import uuid4

import cloudpickle  # type: ignore[import-untyped]
from dask.task_spec import List, Task, TaskRef
from distributed import Client, Future

from svmkit.base.errors import SvmkitError
from svmkit.dask.client.failures import explaining_failures
from svmkit.dask.partitions import blocks
from svmkit.dask.partitions.blocks import Mode, Slot

# The sums of more batches than this are added on the workers first.
_FAN_IN = 16
LOST_ROWS = (
    "The cluster has closed, or has lost rows that it cannot read again. Check that it runs. "
    "Scattered data dies with its worker, so let Dask read the data from files."
)


@dataclass(frozen=True, eq=False)
class Kept:
    """A value for each block, which stays with it. A batch is a future of its values, or a list of them.

    `head` is the value for the rows that the client itself holds, which are those of linear constraints.
    """

    batches: Sequence[Any]
    head: Any = None

    def __reduce__(self) -> NoReturn:
        raise TypeError("What a pass has kept can only be an argument of another pass.")


@dataclass(frozen=True, eq=False)
class Blocks:
    """Blocks in batches, each batch one task. Without a `client` they are in this process.

    The last of the `layers` has the blocks. Where it lacks their matrices, an earlier one has them.
    """

    client: Client | None
    layers: Sequence[Kept]
    count: int
    last_has_matrices: bool = True
    bare: bool = False

    def run(self, mode: Mode, function: Callable[..., Any], arguments: Sequence[Any]) -> tuple[Kept, Any]:
        """What a pass keeps, and its sums. One that only keeps does not wait for the workers."""
        shares = [argument for argument in arguments if isinstance(argument, Kept)]
        slots = [Slot(shares.index(a)) if isinstance(a, Kept) else a for a in arguments]
        call, layers = cloudpickle.dumps((function, slots)), self.layers[-1:] if self.bare else self.layers
        tasks = [
            (blocks.run, mode, call, [layer.batches[k] for layer in layers], [share.batches[k] for share in shares])
            for k in range(len(layers[0].batches))
        ]
        name = getattr(function, "__name__", "pass").strip("<_>")
        return submit(self.client, name, tasks, with_sums=mode is not Mode.KEEP, keeps=mode is not Mode.TOTAL)

    def under(self, layer: Kept, matrices: int) -> "Blocks":
        """Derived blocks, of which so many have a matrix of their own."""
        lower = [] if matrices == self.count else self.layers if self.last_has_matrices else self.layers[:-1]
        return Blocks(self.client, [*lower, layer], self.count, matrices > 0)


def submit(
    client: Client | None, name: str, tasks: Sequence[tuple[Any, ...]], with_sums: bool, keeps: bool = True
) -> tuple[Kept, Any]:
    """Run tasks, each a function that gives a Batch and then its arguments."""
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
            sums = stage("svmkit_sums", [(blocks.summed, batch) for batch in kept])
        while with_sums and len(sums) > _FAN_IN:
            sums = stage("svmkit_sums", [(blocks.summed, *sums[k : k + _FAN_IN]) for k in range(0, len(sums), _FAN_IN)])
        kept, sums = kept * keeps, sums * with_sums
        with explaining_failures(LOST_ROWS):
            futures = client.get(graph, [each.key for each in (*kept, *sums)], sync=False)
            batches, results = futures[: len(kept)], client.gather(futures[len(kept) :]) if sums else []
    total = reduce(blocks.add, (result.sums for result in results), None)
    if isinstance(total, SvmkitError):
        raise total
    return Kept(batches), total


def _nested(argument: Any) -> Any:
    """Dask looks for futures only inside its own lists."""
    if isinstance(argument, Future):
        return TaskRef(argument.key)
    return List(*map(_nested, argument)) if isinstance(argument, list) else argument
