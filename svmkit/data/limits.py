"""How large a table may be. A file past a limit is refused before the work that it would cause."""

import zipfile
from pathlib import Path

from svmkit.base.errors import InputError
from svmkit.base.memory import memory_shortage

MAX_CATEGORIES = 100_000
MAX_CLASSES = 1000
"""Classes are fitted in pairs, and these make half a million."""

# Low estimates of what reading takes, so that a refused file really would not fit.
BYTES_PER_CHARACTER = 6
BYTES_PER_CELL = 24
BYTES_PER_ROW = 64

MAX_UNPACKING_RATIO = 500
"""Tables shrink by far less. A file that was made to fill the memory shrinks by 1,000 or more."""
_HARMLESS_BYTES = 2**26


def check_memory(source: object, needed: float) -> None:
    """Refuse a file that takes this many bytes to read, if they are not free."""
    if memory_shortage(int(needed) // 8, 1):
        raise InputError(
            f"{source} takes at least {needed / 1e9:,.1f} GB to read, which is more than the free memory. "
            "Keep fewer rows or columns, or use a larger machine."
        )


def check_text(source: str, size: float) -> None:
    """Refuse text of this many bytes, if reading it would not fit in the free memory."""
    check_memory(source, size * BYTES_PER_CHARACTER)


def check_unpacking(source: str, unpacked: int, used: int, packed: int) -> None:
    """Refuse a compressed file as soon as the first `used` of its `packed` bytes show that it is too large."""
    check_text(source, unpacked if unpacked < _HARMLESS_BYTES else unpacked * packed / used)
    if unpacked > max(_HARMLESS_BYTES, MAX_UNPACKING_RATIO * used):
        raise InputError(
            f"{source} unpacks to over {MAX_UNPACKING_RATIO} times its size, and could fill the free memory. "
            "If it is a table, unpack it first."
        )


def check_archive(path: Path) -> None:
    """Refuse a zip archive that unpacks to more than the free memory."""
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            check_memory(path, sum(member.file_size for member in archive.infolist()))
