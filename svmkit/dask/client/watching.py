"""What a command shows of a cluster: none of Dask's logs, but a note when no worker is left."""

import logging
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from threading import Event, Thread
from typing import Any

_SECONDS_BETWEEN_LOOKS = 5


@contextmanager
def without_logs() -> Iterator[None]:
    """Dask logs tracebacks for what it recovers from, and for errors that it raises anyway."""
    before = logging.root.manager.disable
    logging.disable(before if os.environ.get("SVMKIT_DEBUG") else logging.CRITICAL)
    try:
        yield
    finally:
        logging.disable(before)


@contextmanager
def watching_workers(client: Any, tell: Callable[[str], None]) -> Iterator[None]:
    """Dask waits in silence for as long as there is no worker."""
    over, address = Event(), client.scheduler.address

    def watch() -> None:
        had_workers = True
        while not over.wait(_SECONDS_BETWEEN_LOOKS):
            with suppress(Exception):  # the command itself reports a lost scheduler
                if not (has_workers := bool(client.nthreads())) and had_workers and not over.is_set():
                    tell(f"No worker is left. This goes on as soon as one joins: dask worker {address}")
                had_workers = has_workers

    Thread(target=watch, daemon=True).start()
    try:
        yield
    finally:
        over.set()
