"""Which files of a folder hold its rows, and the cells that `key=value` folders give them."""

import os
import re
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote

from svmkit.base.errors import InputError
from svmkit.data.parquet_versions import check_iceberg, delta_files

SUFFIXES = (".parquet", ".pq", ".parq")
_NO_VALUE = "__HIVE_DEFAULT_PARTITION__"


def is_parquet(path: Path) -> bool:
    """Whether the path is named as a Parquet file, or is a folder with some."""
    return any(map(_is_part, _files(path))) if path.is_dir() else path.suffix.lower() in SUFFIXES


def find_parts(folder: Path) -> tuple[list[Path], list[str]]:
    """The Parquet files, with part.2 before part.10; and notes on the other files."""
    files = sorted(_files(folder), key=lambda file: [_natural(name) for name in file.relative_to(folder).parts])
    parts = list(filter(_is_part, files))
    if not parts:
        raise InputError(
            f"{folder} is a folder without Parquet files. Give a data file. For images, `svmkit embed` makes one."
        )
    notes = []
    if others := sorted(set(files) - set(parts)):
        first = others[0].relative_to(folder)
        notes.append(f"Files that are empty or not Parquet, left out: {len(others):,}, such as {first}.")
    check_iceberg(folder)
    if (folder / "_delta_log").is_dir():
        current = delta_files(folder)
        if lost := current.difference(parts):
            raise InputError(f"The Delta table {folder} lacks its file {min(lost)}. Copy the whole table.")
        parts = [part for part in parts if part in current]
    return parts, notes


def folder_cells(file: Path, folder: Path) -> dict[str, str]:
    """The columns that the folders above a file stand for, as Hive writes them."""
    pairs = (name.partition("=") for name in file.relative_to(folder).parts[:-1])
    return {unquote(key).strip(): unquote(cell) * (cell != _NO_VALUE) for key, equals, cell in pairs if key and equals}


def _files(folder: Path) -> list[Path]:
    """Without what writers keep beside the data, such as `_SUCCESS`, `_temporary/` and `.crc` files."""

    def unreadable(error: OSError) -> None:
        raise InputError(f"Cannot read {error.filename}: {error.strerror}.")

    found, seen = [], {folder.resolve()}
    for root, folders, files in os.walk(folder, onerror=unreadable, followlinks=True):
        found += [Path(root, name) for name in files if not name.startswith(("_", "."))]
        # A link to a folder that is already known would repeat its rows, or never end.
        places = {Path(root, name).resolve(): name for name in sorted(folders) if not _is_hidden(name)}
        folders[:] = [name for place, name in places.items() if place not in seen]
        seen |= places.keys()
    return found


def _is_hidden(folder: str) -> bool:
    return folder.startswith(".") or (folder.startswith("_") and "=" not in folder)


def _is_part(file: Path) -> bool:
    """Hive and Athena give their files no suffix, and Spark can leave some of no bytes."""
    if file.suffix.lower() in SUFFIXES:
        return not (file.is_file() and file.stat().st_size == 0)
    if file.is_file():
        with suppress(OSError), file.open("rb") as stream:
            return stream.read(4) == b"PAR1"
    return False


def _natural(name: str) -> tuple[list[int | str], str]:
    return [int(run) if k % 2 else run for k, run in enumerate(re.split(r"(\d+)", name))], name
