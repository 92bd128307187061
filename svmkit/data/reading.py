"""Opens a file and hands it to the reader of its format."""

from collections.abc import Callable
from functools import partial
from os import PathLike
from pathlib import Path

from svmkit.base.errors import InputError
from svmkit.data import arff, delimited, json_lines, matrices, parquet_folder, parquet_table, svmlight, text, workbook
from svmkit.data.table import Table

_WORKBOOKS = {".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"}
_TYPED = {".npz": matrices.read_npz, ".mat": matrices.read_mat} | dict.fromkeys(
    parquet_folder.SUFFIXES, parquet_table.read
)
_UNREAD = {
    **dict.fromkeys([".zip", ".zst", ".7z", ".tar", ".tgz"], "is compressed, or an archive. Unpack it first."),
    ".npy": "holds one array. Save the data with numpy.savez(file, X=X, y=y).",
}


def read_table(
    path: str | PathLike[str], *, header: bool | None = None, sheet: str | None = None, lone: str | None = None
) -> Table:
    """Read a data file: text, a workbook, Parquet, `.npz` or `.mat`; or a folder of Parquet files, as one table.

    Text may be compressed with gzip, bzip2 or xz, and the path `-` reads it from standard input.
    `header` says whether the first row of text or of a sheet names the columns; None tells from its cells.
    `sheet` is a workbook's sheet, by name or position from 1.
    `lone` names a column that may be the only one. Below a first line with just that name, each line is one cell.
    """
    return load_table(Path(path), sheet, lone)(header)


def load_table(path: Path, sheet: str | None = None, lone: str | None = None) -> Callable[[bool | None], Table]:
    """Read the file once, and return a function from `header` to its table."""
    piped = path == text.STANDARD_INPUT
    source = "standard input" if piped else str(path)
    packed = path.suffix.lower() in (".gz", ".bz2", ".xz")
    try:
        if not piped:
            path.stat()
        suffix = ".parquet" if not piped and path.is_dir() else Path(path.stem if packed else path).suffix.lower()
        if packed and suffix in {*_WORKBOOKS, *_TYPED}:
            raise InputError(f"{path} is compressed, and is not text. Unpack it first.")
        if suffix in _UNREAD:
            raise InputError(f"{path} {_UNREAD[suffix]}")
        if suffix in _WORKBOOKS:
            return workbook.load(path, sheet)
        if sheet is not None:
            raise InputError(f"{source} is not a workbook, so it has no sheets. Drop --sheet.")
        if suffix in _TYPED:
            table = _TYPED[suffix](path)
            return lambda _: table
        content = text.read(path, source)
    except OSError as error:
        raise InputError(f"Cannot read {source}: {error.strerror or error}.") from None
    if content.partition("\n")[0].strip().strip('"') == lone:
        return partial(delimited.read_lines, content, source)
    if suffix in json_lines.SUFFIXES or json_lines.recognises(content):
        return lambda _: json_lines.read(content, source)
    if arff.recognises(content):
        return lambda _: arff.read(content, source)
    if svmlight.recognises(content):
        return lambda _: svmlight.read(content, source)
    return partial(delimited.read, content, source)
