"""The labels that someone has checked: a column of the data, or a review sheet that names its rows."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from svmkit.base.arrays import Array
from svmkit.base.errors import InputError, suggestion
from svmkit.data.cells import meaning
from svmkit.data.column import Column
from svmkit.data.dataset import Dataset
from svmkit.data.reading import read_table
from svmkit.data.table import Table

SHEET_COLUMNS = ("row", "label", "suggested", "score", "checked")
# A spreadsheet saves a number with the digits that it shows.
_SAME_NUMBER = 1e-5
_MOST_SHOWN = 50


def shown_inputs(dataset: Dataset) -> list[Column]:
    """The columns by which a sheet shows its rows to whoever checks them, and by which it is matched to the data."""
    names = [] if dataset.table.sparse is not None or dataset.table.backbone else list(map(str, dataset.features))
    return dataset.table.named([name for name in names if name not in SHEET_COLUMNS][:_MOST_SHOWN])


def checked_source(table: Table, given: str) -> Column | Table:
    """The column of this name, or else the sheet in this file."""
    if given not in table.names and Path(given).is_file():
        return read_table(Path(given), header=True)
    if given not in table.names and not given.isdecimal():
        raise InputError(
            f"--checked {given!r} is neither a file nor a column of {table.source}. {suggestion(given, table.names)}"
        )
    return table.column(given)


def with_checked(dataset: Dataset, source: Column | Table) -> Dataset:
    """The dataset with its checked labels. A row without a label of its own takes the checked one."""
    if not dataset.task.classes:
        raise InputError(f"--checked is for classes, and this task is {dataset.task}. Drop it, or check --target.")
    classes = np.unique(dataset.y[dataset.labelled]).tolist()
    if isinstance(source, Column):
        checked = _labels(source, classes)
    else:
        if missing := [name for name in ("row", "checked") if name not in source.names]:
            remedy = "Give a sheet from `svmkit audit --review N`, with its header."
            raise InputError(f"The sheet {source.source} has no column {missing[0]!r}. {remedy}")
        sheet = source.take(~source.vacant)
        labels, rows = _labels(sheet.column("checked"), classes), _rows(sheet.column("row"), dataset.table)
        _check_match(sheet, dataset, rows, labels, classes)
        checked = np.zeros(len(dataset), labels.dtype)
        checked[rows] = labels
    return replace(dataset, y=np.where(dataset.labelled, dataset.y, checked), checked=checked)


def _labels(column: Column, classes: list[str]) -> Array:
    """The cells as the data spells its classes, and "" where they are empty."""
    labels = _spelt(column, classes)
    if (unknown := ~np.isin(labels, ["", *classes])).any():
        advice = suggestion(column.words[unknown.argmax()], classes)
        raise column.error(int(unknown.argmax()), f"is none of the data's labels. {advice}")
    if (labels == "").all():
        raise column.error(0, "is empty, as are all below it. Fill in the right label of each row that you checked.")
    return labels


def _spelt(column: Column, classes: list[str]) -> Array:
    # `write_csv` puts an apostrophe before a label that a spreadsheet would run.
    known = {f"'{label}": label for label in classes} | {label: label for label in classes}
    words = column.spelt_as(classes)
    return np.array([known.get(word, "" if empty else word) for word, empty in zip(words, column.empty, strict=True)])


def _rows(column: Column, data: Table) -> Array:
    """The data's rows that a sheet names, from 0."""
    numbers = column.numbers("It is the number of a data row.")
    if not (valid := (numbers >= 1) & (numbers <= len(data)) & (numbers % 1 == 0)).all():
        remedy = f"Use the sheet that was made from {data.source}."
        raise column.error(int(valid.argmin()), f"is no row of the data, which has 1 to {len(data):,}. {remedy}")
    if len(first := np.unique(numbers, return_index=True)[1]) < len(numbers):
        again = np.setdiff1d(np.arange(len(numbers)), first)[0]
        raise column.error(int(again), "names a row for the second time. Keep one line for each row.")
    return numbers.astype(int) - 1


def _check_match(sheet: Table, dataset: Dataset, rows: Array, checked: Array, classes: list[str]) -> None:
    """Refuse the first line that does not describe its row. The data may already have the checked label."""
    data, faults = dataset.table, []
    if "label" in sheet.names:
        given, column = dataset.y[rows], sheet.column("label")
        differs = (_spelt(column, classes) != given) & (checked != given)
        faults.append((differs, column, data.column(dataset.target_name)))
    for name in sheet.names:
        # A spreadsheet rewrites dates.
        if name in data.names and name not in (*SHEET_COLUMNS, *dataset.dates, dataset.target_name):
            faults.append((~_same(sheet.column(name), data.column(name), rows), sheet.column(name), data.column(name)))
    if faults := [fault for fault in faults if fault[0].any()]:
        differs, ours, theirs = min(faults, key=lambda fault: fault[0].argmax())
        row = rows[line := int(differs.argmax())]
        raise ours.error(
            line,
            f"does not match row {row + 1} of {data.source}, which has {theirs.words[row][:40]!r}. Use the file that "
            "the sheet was made from, with its rows in the same order. If only a spreadsheet changed this cell, "
            "delete its column from the sheet.",
        )


def _same(ours: Column, theirs: Column, rows: Array) -> Array:
    """Whether each cell means what the data's does, though a spreadsheet may have respelt it."""

    def same(one: str, other: str) -> bool:
        if one.lstrip("'").split() == other.lstrip("'").split():
            return True
        a, b = meaning(one, ours.marks or ".,"), meaning(other, theirs.marks or ".,")
        return abs(a - b) <= _SAME_NUMBER * abs(b) if isinstance(a, float) and isinstance(b, float) else a == b

    words = theirs.words
    alike = np.array([same(word, words[row]) for word, row in zip(ours.words, rows, strict=True)])
    return alike | (ours.empty & theirs.empty[rows])
