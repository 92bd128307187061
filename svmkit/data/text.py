"""The text of a file or of standard input, unpacked if it is compressed."""

import bz2
import gzip
import io
import lzma
import re
import sys
import zlib
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from svmkit.base.errors import InputError, warn
from svmkit.data import limits
from svmkit.data.table import CheckTheFile

STANDARD_INPUT = Path("-")
_UNPACKERS: dict[bytes, Callable[[Any], Any]] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh\d(?:1AY&SY|\x17rE8P)": bz2.open,
    rb"\xfd7zXZ\0": lzma.open,
}
_CHUNK = 2**23
# Latin-1 fits any bytes, so UnicodeDammit never asks whichever detector happens to be installed.
_ENCODINGS = ["utf-8", "windows-1252", "latin-1"]
_AS_UTF8 = 'save it again as "CSV UTF-8".'


def read(path: Path, source: str) -> str:
    """The whole text, with every line ending as a line feed."""
    return _decode(_unpacked(_content(path, source), source), source)


def _content(path: Path, source: str) -> bytes:
    if path == STANDARD_INPUT:
        if not hasattr(sys.stdin, "buffer"):
            raise InputError("There is no standard input to read. Pipe the data in, or name a file.")
        return _drain(sys.stdin.buffer, partial(limits.check_text, source))
    limits.check_text(source, path.stat().st_size)
    with path.open("rb") as file:
        return _drain(file, partial(limits.check_text, source))


def _unpacked(content: bytes, source: str) -> bytes:
    unpack = next((unpack for signature, unpack in _UNPACKERS.items() if re.match(signature, content)), None)
    if unpack is None:
        return content
    packed = io.BytesIO(content)
    try:
        with unpack(packed) as file:
            return _drain(file, lambda size: limits.check_unpacking(source, size, packed.tell(), len(content)))
    except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
        raise InputError(f"{source} is damaged or cut short ({error}). Copy or download it again.") from None


def _drain(file: Any, check: Callable[[int], None]) -> bytes:
    """All bytes of a stream, whose size shows only as it is read."""
    content = io.BytesIO()
    while content.write(file.read(_CHUNK)):
        check(content.tell())
    return content.getvalue()


def _decode(content: bytes, source: str) -> str:
    """The text, by its byte-order mark, or else as UTF-8, or else as Excel writes it in Western Europe and America."""
    from bs4.dammit import UnicodeDammit

    if not content:  # UnicodeDammit would log that it cannot decode it
        raise InputError(f"{source} is empty.")
    decoded = UnicodeDammit(content, user_encodings=_ENCODINGS)
    text = (decoded.unicode_markup or "").replace("\r\n", "\n").replace("\r", "\n")
    if "\0" in text or decoded.original_encoding == "latin-1":
        raise InputError(f"{source} is binary, or in an unknown encoding. If it is a table, {_AS_UTF8}")
    if not text or text.isspace():
        raise InputError(f"{source} is empty.")
    if decoded.original_encoding == "windows-1252":
        at = next((at for at, character in enumerate(text) if not character.isascii()), 0)
        line, example = text.count("\n", 0, at) + 1, text[max(at - 15, text.rfind("\n", 0, at) + 1) : at + 15]
        message = f"{source} is not UTF-8. Read as windows-1252, line {line} has {example.splitlines()[0]!r}."
        warn(f"{message} If that is wrong, {_AS_UTF8}", CheckTheFile)
    return text
