"""What --scheduler does around a command: connect, keep Dask's logs out of the output, and tell of lost workers."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from svmkit.base.errors import InputError
from svmkit.cli.output import say

if TYPE_CHECKING:
    from svmkit.parts.base import Part


@contextmanager
def cluster(address: str | None, parts: Iterable["Part"] = ()) -> Iterator[Any]:
    """A client for the address, or None without one."""
    if address is None:
        yield None
        return
    from svmkit.dask.client.connecting import connected
    from svmkit.dask.client.watching import watching_workers, without_logs

    with without_logs(), connected(address, parts) as client, watching_workers(client, partial(say, "Note")):
        yield client


def check_parquet(data: Path, address: str, sheet: str | None, remedy: str = "Drop --scheduler") -> None:
    """Refuse data that the workers cannot read."""
    from svmkit.data.parquet_folder import is_parquet

    if not data.exists():
        raise InputError(f"Cannot read {data}: No such file or directory.")
    if not is_parquet(data):
        raise InputError(
            f"The workers at {address} read only Parquet, and {data} is not a Parquet file or folder of them. "
            f"{remedy}, or save the data as Parquet."
        )
    if sheet is not None:
        raise InputError(f"{data} is not a workbook, so it has no sheets. Drop --sheet.")
