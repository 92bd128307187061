"""Excel and OpenDocument workbooks, through calamine. A sheet becomes the cells that its CSV file would have."""

import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import ParseError

import numpy as np

from svmkit.base.errors import InputError, suggestion, warn
from svmkit.data import limits
from svmkit.data.cells import decimal_marks
from svmkit.data.layout import table_from_grid
from svmkit.data.merged import merged_ranges
from svmkit.data.table import CheckTheFile, Table


def load(path: Path, sheet: str | None) -> Callable[[bool | None], Table]:
    """A function from `header` to the sheet's table."""
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        limits.check_archive(path)
        with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
            chosen = _first_table(book, path) if sheet is None else _named(book, sheet, path)
        merged = chosen.merged_cell_ranges
        merged = merged_ranges(path, book.sheet_names.index(chosen.name)) if merged is None else merged
    except (CalamineError, zipfile.BadZipFile, ParseError) as error:
        if "limit exceeded" in str(error):
            raise InputError(f"{path} has too large a sheet: {error}. Delete any cell far from the table.") from None
        raise InputError(
            f"{path} is damaged, locked by a password, or not a workbook ({error}). Open it and save it again."
        ) from None
    source = f"{path}, sheet {chosen.name!r}" if len(book.sheet_names) > 1 else str(path)
    limits.check_memory(source, chosen.height * chosen.width * limits.BYTES_PER_CELL)
    if not (rows := chosen.to_python()):
        raise InputError(f"{source} is empty.")
    top, left = chosen.start
    # A cell that is merged downwards shows its value for each of its rows.
    for (first, column), (last, _) in merged:
        if 0 <= column - left < chosen.width and first >= top:
            for row in rows[first - top + 1 : last - top + 1]:
                row[column - left] = rows[first - top][column - left]

    # Numbers are written with the mark of any that were typed in as text, so that both read alike.
    typed = {cell for row in rows for cell in row if isinstance(cell, str)}
    marks = decimal_marks(typed) if any("," in cell for cell in typed) else "."
    grid = np.array([[_text(cell, "," if marks == "," else ".") for cell in row] for row in rows], dtype=object)
    lengths, lines = np.full(len(grid), chosen.width), top + 1 + np.arange(len(grid))
    return lambda header: table_from_grid(grid, lengths, lines, source, header, unit="row")


def _named(book: Any, sheet: str, path: Path) -> Any:
    if sheet in book.sheet_names:
        return book.get_sheet_by_name(sheet)
    if sheet.isdecimal() and 1 <= int(sheet) <= len(book.sheet_names):
        return book.get_sheet_by_index(int(sheet) - 1)
    raise InputError(f"{path} has no sheet {sheet!r}. {suggestion(sheet, book.sheet_names)}")


def _first_table(book: Any, path: Path) -> Any:
    """The first visible sheet that has rows and columns, as a cover page does not."""
    from python_calamine import SheetVisibleEnum

    visible = [about.name for about in book.sheets_metadata if about.visible == SheetVisibleEnum.Visible]
    filled = [sheet for sheet in map(book.get_sheet_by_name, visible) if sheet.height]
    if not filled:
        raise InputError(f"{path} has no visible sheet with cells in it. --sheet reads a hidden one.")
    chosen = next((sheet for sheet in filled if min(sheet.height, sheet.width) > 1), filled[0])
    if others := ", ".join(repr(sheet.name) for sheet in filled if sheet is not chosen):
        message = f"{path} has several sheets. Reading {chosen.name!r}, and not {others}: --sheet chooses."
        warn(message, CheckTheFile)
    return chosen


def _text(cell: object, mark: str) -> str:
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0").replace(".", mark)
    return str(cell).upper() if isinstance(cell, bool) else str(cell)
