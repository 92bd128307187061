"""Dask's reasons for giving up, as errors that name a remedy."""

from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager

from svmkit.base.errors import ClusterFailure

KILLED_WORKERS = (
    "Each worker that took one of the tasks died, most likely from lack of memory. "
    "Give the workers a higher --memory-limit or fewer --nthreads, or use smaller partitions."
)


@contextmanager
def explaining_failures(if_lost: str) -> Iterator[None]:
    """`if_lost` is the message for work that was cancelled, or whose scheduler or client has closed."""
    from distributed import KilledWorker
    from distributed.client import ClosedClientError
    from distributed.comm import CommClosedError

    try:
        yield
    except KilledWorker:
        raise ClusterFailure(KILLED_WORKERS) from None
    except (CancelledError, CommClosedError, ClosedClientError) as error:
        raise ClusterFailure(if_lost) from error
