"""Ways to hand tasks to a Dask client, such that a worker's death only makes some of them run again."""

import pickle
from collections import deque
from collections.abc import Callable, Generator, Iterable
from itertools import cycle, islice
from typing import Any, TypeVar

from svmkit.base.errors import ClusterFailure

T = TypeVar("T")
# Dask warns of a task above 10 MB.
_PIECE_BYTES = 2**23


def send(client: Any, value: Any) -> Any:
    """A future of the value, for many tasks to share.

    What `Client.scatter` sends is lost with its workers. This stays on the scheduler too, as bytes that it never opens.
    """
    import cloudpickle  # type: ignore[import-untyped]

    content = cloudpickle.dumps(value)
    first, *others = (content[start : start + _PIECE_BYTES] for start in range(0, len(content), _PIECE_BYTES))
    return client.submit(unpickled, first, *(client.submit(bytes, piece, pure=False) for piece in others), pure=False)


def unpickled(*pieces: bytes) -> Any:
    try:
        return pickle.loads(b"".join(pieces))
    except ModuleNotFoundError as error:
        raise ClusterFailure(
            f"A worker cannot import {error.name}, which the model or the data need. Install it on the workers."
        ) from None


def as_they_end(
    client: Any, function: Callable[..., T], calls: Iterable[tuple[Any, ...]], at_once: int | None = None
) -> Generator[T]:
    """The function's result for each tuple of arguments, in any order. Closing this cancels the rest."""
    from distributed import as_completed

    futures = (client.submit(function, *arguments, pure=False) for arguments in calls)
    running = list(islice(futures, at_once))
    ending = as_completed(running, loop=client.loop)
    try:
        for future in ending:
            result = future.result()
            # A result that is still held would be computed again when its worker dies.
            future.release()
            for following in islice(futures, 1):
                running.append(following)
                ending.add(following)
            yield result
    finally:
        release(running)


def in_order(client: Any, function: Callable[..., T], calls: Iterable[tuple[Any, ...]]) -> Generator[T]:
    """Each call's result in turn. The workers run only a little ahead, so that results never pile up anywhere."""
    # Left to itself, Dask would queue so few tasks on the one worker that has their shared input.
    threads = sorted((k, worker) for worker, count in client.nthreads().items() for k in range(count))
    places = cycle([[worker] for _, worker in threads] or [[]])
    futures = (
        client.submit(function, *arguments, workers=next(places), allow_other_workers=True, pure=False)
        for arguments in calls
    )
    ahead = deque(islice(futures, 2 * max(1, len(threads))))
    try:
        while ahead:
            yield ahead[0].result()
            ahead.popleft()
            ahead.extend(islice(futures, 1))
    finally:
        release(ahead)


def release(futures: Iterable[Any]) -> None:
    """Cancel the tasks now. A traceback could keep their futures, and so the work, alive for long."""
    for future in futures:
        future.release()
