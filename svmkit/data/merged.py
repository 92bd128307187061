"""The merged cells of OpenDocument and binary Excel workbooks, which calamine does not report."""

import io
import struct
import zipfile
from collections.abc import Iterator
from pathlib import Path
from xml.etree import ElementTree

Range = tuple[tuple[int, int], tuple[int, int]]
"""The first and the last cell, each as its row and column from 0."""

_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
# Types of record in Microsoft's specification MS-XLSB.
_BRT_BUNDLE_SH, _BRT_MERGE_CELL = 156, 176


def merged_ranges(path: Path, sheet: int) -> list[Range]:
    """Those of the sheet at this position from 0."""
    with zipfile.ZipFile(path) as book:
        return list((_in_ods if "content.xml" in book.namelist() else _in_xlsb)(book, sheet))


def _in_ods(book: zipfile.ZipFile, sheet: int) -> Iterator[Range]:
    if b"number-rows-spanned" not in (content := book.read("content.xml")):
        return
    current, row = 0, 0
    for _, element in ElementTree.iterparse(io.BytesIO(content)):
        if element.tag == f"{_TABLE}table":
            current, row = current + 1, 0
        elif element.tag == f"{_TABLE}table-row":
            column = 0
            for cell in element if current == sheet else ():
                repeats, (down, across) = _count(cell, "columns-repeated"), _spans(cell)
                for left in range(column, column + repeats) if down > 1 else ():
                    yield (row, left), (row + down - 1, left + across - 1)
                column += repeats
            row += _count(element, "rows-repeated")
            element.clear()


def _spans(cell: ElementTree.Element) -> tuple[int, int]:
    return _count(cell, "rows-spanned"), _count(cell, "columns-spanned")


def _count(element: ElementTree.Element, what: str) -> int:
    number = element.get(f"{_TABLE}number-{what}", "")
    return int(number) if number.isdecimal() else 1


def _in_xlsb(book: zipfile.ZipFile, sheet: int) -> Iterator[Range]:
    about = list(_records(book.read("xl/workbook.bin"), _BRT_BUNDLE_SH))[sheet]
    relation = about[12 : 12 + 2 * int.from_bytes(about[8:12], "little")].decode("utf-16-le")
    links = ElementTree.fromstring(book.read("xl/_rels/workbook.bin.rels"))
    part = next(link.attrib["Target"] for link in links if link.get("Id") == relation)
    for record in _records(book.read(part[1:] if part.startswith("/") else f"xl/{part}"), _BRT_MERGE_CELL):
        top, bottom, left, right = struct.unpack_from("<4I", record)
        yield (top, left), (bottom, right)


def _records(content: bytes, wanted: int) -> Iterator[bytes]:
    """The records of one type. Each starts with its type and its size, in seven bits to a byte."""
    stream = io.BytesIO(content)

    def number() -> int:
        byte = int.from_bytes(stream.read(1))
        return byte if byte < 128 else byte - 128 + (number() << 7)

    while stream.tell() < len(content):
        kind, record = number(), stream.read(number())
        if kind == wanted:
            yield record
