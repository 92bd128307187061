"""Sending a pass to Dask. Every task is a pure function of earlier ones, so Dask can redo whatever a worker loses."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NoReturn

import cloudpickle  # type: ignore[import-untyped]
from distributed import Client

from svmkit.dask.client.sums import submit
from svmkit.dask.partitions import blocks
from svmkit.dask.partitions.blocks import Mode, Slot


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
        kept, sums = submit(self.client, name, tasks, with_sums=mode is not Mode.KEEP, keeps=mode is not Mode.TOTAL)
        return Kept(kept), sums

    def under(self, layer: Kept, matrices: int) -> "Blocks":
        """Derived blocks, of which so many have a matrix of their own."""
        lower = [] if matrices == self.count else self.layers if self.last_has_matrices else self.layers[:-1]
        return Blocks(self.client, [*lower, layer], self.count, matrices > 0)
