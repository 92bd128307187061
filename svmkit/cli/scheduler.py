"""What --scheduler does around a command: connect, keep Dask's logs out of the output, and tell of lost workers."""

import logging
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from threading import Event, Thread
from typing import TYPE_CHECKING, Any

from svmkit.base.errors import InputError
from svmkit.cli.output import say

if TYPE_CHECKING:
    from svmkit.parts.base import Part

_SECONDS_BETWEEN_LOOKS = 5


@contextmanager
def cluster(address: str | None, parts: Iterable["Part"] = ()) -> Iterator[Any]:
    """A client for the address, or None without one."""
    if address is None:
        yield None
        return
    from svmkit.dask.cluster.connecting import connected

    with _without_logs(), connected(address, parts) as client, _watching_workers(client):
        yield client


def check_parquet(data: Path, address: str, sheet: str | None, remedy: str = "Drop --scheduler") -> None:
    """Refuse data that the workers cannot read."""
    from svmkit.data.parquet_folder import is_parquet

    if not data.exists():
        raise InputError(f"Cannot read {data}: No such file or directory.")
    if not is_parquet(data):
        raise InputError(
            f"The workers at {address} read only Parquet, and {data} is no Parquet file or folder of them. "
            f"{remedy}, or save the data as Parquet."
        )
    if sheet is not None:
        raise InputError(f"{data} is not a workbook, so it has no sheets. Drop --sheet.")


@contextmanager
def _without_logs() -> Iterator[None]:
    """Dask logs tracebacks for what it recovers from, and for errors that it raises anyway."""
    before = logging.root.manager.disable
    logging.disable(before if os.environ.get("SVMKIT_DEBUG") else logging.CRITICAL)
    try:
        yield
    finally:
        logging.disable(before)


@contextmanager
def _watching_workers(client: Any) -> Iterator[None]:
    """Dask waits in silence for as long as there is no worker."""
    over, address = Event(), client.scheduler.address

    def watch() -> None:
        had_workers = True
        while not over.wait(_SECONDS_BETWEEN_LOOKS):
            with suppress(Exception):  # the command itself reports a lost scheduler
                if not (has_workers := bool(client.nthreads())) and had_workers and not over.is_set():
                    say("Note", f"No worker is left. This goes on as soon as one joins: dask worker {address}")
                had_workers = has_workers

    Thread(target=watch, daemon=True).start()
    try:
        yield
    finally:
        over.set()
