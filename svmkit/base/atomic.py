"""Writing a file so that it is either whole or untouched, and never in the place of one that is still needed."""

import os
import re
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from secrets import token_hex
from typing import BinaryIO, NamedTuple

from svmkit.base.errors import InputError


class FileKind(NamedTuple):
    """A kind of file: its name in a sentence, and a regular expression for its first bytes."""

    name: str
    start: bytes


def check_output(path: Path, kind: FileKind, inputs: Iterable[Path | None] = (), flag: str = "-o") -> None:
    """Refuse a command's output if it cannot be written, or would replace an input or a file of another kind."""
    check_writable(path)
    if not path.exists():
        return
    if any(given and given.exists() and path.samefile(given) for given in inputs):
        raise InputError(f"{flag} would overwrite the data, {path}. Give it another name.")
    try:
        with path.open("rb") as file:
            head = file.read(2**16)
    except OSError as error:
        raise InputError(f"Cannot tell what {flag} would overwrite in {path}: {error.strerror}.") from None
    if head and not re.match(kind.start, head, re.DOTALL):
        raise InputError(
            f"{flag} would overwrite {path}, which is not {kind.name}. Choose another name, or delete that file first."
        )


def check_writable(path: Path) -> None:
    """Refuse a path that `replacing` would fail on, before any work goes into its content."""
    folder = path.resolve().parent
    if path.exists() and not path.is_file():
        raise InputError(f"Cannot write {path}: it is a folder or a device. Give the name of a file.")
    if not folder.is_dir():
        raise InputError(f"Cannot write {path}: the folder {folder} does not exist. Create it first.")
    if not os.access(folder, os.W_OK) or (path.exists() and not os.access(path, os.W_OK)):
        raise InputError(f"Cannot write {path}: permission denied. Choose another place.")


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A new file, which takes the path's place only once the block has ended without an error."""
    check_writable(path)
    path = path.resolve()
    draft = path.with_name(f".{token_hex(8)}.part")
    try:
        with draft.open("xb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        if path.exists():
            shutil.copymode(path, draft)
        draft.replace(path)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}. Free some space, or choose another place.") from None
    finally:
        draft.unlink(missing_ok=True)
