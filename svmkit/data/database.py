"""DuckDB, kept from the network and from the user's paths, which it would take for globs or URLs."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

_OFFLINE: dict[str, Any] = {"autoinstall_known_extensions": False, "autoload_known_extensions": False}


@contextmanager
def scratch_database(threads: int | None = None) -> Iterator[tuple[Any, Path]]:
    """A connection, and the place for the copy that it is to read."""
    import duckdb

    config = _OFFLINE | ({"threads": threads} if threads else {})
    with TemporaryDirectory() as folder, duckdb.connect(config=config) as database:
        # Times are written as text, which the machine's zone and calendar must not change.
        database.execute("SET enable_progress_bar = false; SET TimeZone = 'UTC'; SET Calendar = 'gregorian'")
        yield database, Path(folder, "table")
