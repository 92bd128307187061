"""What a worker does in a pass: join each block to its matrix, call the function, and add up the sums."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from enum import Enum, auto
from pickle import loads
from typing import Any, NamedTuple

from svmkit.base.errors import SvmkitError
from svmkit.base.sample import Sample
from svmkit.dask.client.sums import TaskResult, add
from svmkit.optim.problem import Problem


class Absent(NamedTuple):
    """Stands for a matrix that an earlier layer holds, so that Dask neither counts nor spills it twice."""

    shape: tuple[int, int]


class Slot(NamedTuple):
    """Stands for an argument of which each block has its own share."""

    position: int


class Mode(Enum):
    """What becomes of a function's result. See `Rows`."""

    TOTAL = auto()
    KEEP = auto()
    UPDATE = auto()
    DERIVE = auto()


def run(mode: Mode, call: bytes, layers: Sequence[Iterable[Any]], shares: Sequence[Iterable[Any]]) -> TaskResult:
    """One pass over a batch of blocks. The last of the `layers` has the blocks, and the latest to have one a matrix."""
    function, arguments = loads(call)
    kept, sums = [], None
    try:
        for versions, *own in zip(zip(*layers, strict=True), *shares, strict=True):
            block = joined(versions)
            result = function(block, *(own[a.position] if isinstance(a, Slot) else a for a in arguments))
            value, part = outcome(mode, result)
            if mode is Mode.DERIVE and matrix_of(value) is matrix_of(block):
                value = with_matrix(value, Absent(matrix_of(block).shape))
            elif mode is Mode.DERIVE:
                part = part._replace(matrices=1)
            kept.append(value)
            sums = add(sums, part)
    except SvmkitError as error:
        # Raised, a complaint about the data would be logged on the worker as a crash.
        return TaskResult([], error.with_traceback(None))
    return TaskResult(kept, sums)


class Census(NamedTuple):
    """What derived blocks come to. `matrices` counts those with a new one."""

    rows: int
    design_rows: int = 0
    constant: float = 0.0
    losses: list[Any] | None = None
    matrices: int = 0


def outcome(mode: Mode, result: Any) -> tuple[Any, Any]:
    """What is kept of a function's result, and what is summed."""
    if mode is not Mode.DERIVE:
        return result if mode is Mode.UPDATE else (result, None) if mode is Mode.KEEP else (None, result)
    if isinstance(result, Sample):
        return result, Census(len(result))
    return result, Census(result.count, result.design.rows, result.constant, [loss for loss, _ in result.terms])


def matrix_of(block: Any) -> Any:
    return block.X if isinstance(block, Sample) else block.design.features.held if isinstance(block, Problem) else block


def with_matrix(block: Any, matrix: Any) -> Any:
    if isinstance(block, Sample):
        return replace(block, X=matrix)
    return replace(block, design=block.design.holding(matrix))


def joined(versions: Sequence[Any]) -> Any:
    block = versions[-1]
    if not isinstance(block, Sample | Problem):
        return block
    present = [matrix for matrix in map(matrix_of, versions) if not isinstance(matrix, Absent)]
    # Always a copy, so that what a function caches does not grow the stored block.
    return with_matrix(block, present[-1] if present else matrix_of(block))
