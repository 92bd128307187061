"""Each image's label and other columns, from its subfolder or from its row in a table."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from unicodedata import normalize

from svmkit.base.errors import InputError, warn
from svmkit.data import CheckTheFile, Table
from svmkit.data.column import Column
from svmkit.data.embedding import PATIENT, free_name
from svmkit.data.reading import load_table
from svmkit.images.folders import folder_class, held_back, is_image, some

_LABEL_NAMES = ("label", "labels", "class", "target", "y", "diagnosis", "finding")
_FILE_NAMES = re.compile(r"(file|image|img|picture|photo)[\W_]*(name|path|id)?|name|path", re.IGNORECASE)


@dataclass(frozen=True)
class Labelling:
    """A label for each image, which is "" for none, and each one's cells in the other columns."""

    labels: list[str]
    from_folders: bool
    columns: dict[str, list[str]] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


def label_images(names: Sequence[str], path: Path | None, target: str | None) -> Labelling:
    """The table's word counts. An image that it does not list keeps its subfolder's class, if those are classes."""
    by_folder = list(map(folder_class, names))
    if path is None:
        if target is not None:
            raise InputError("--target names a column of --labels. Give that table too.")
        return Labelling(by_folder, True)

    table, files, index = _read(path, names)
    rows, absent = index.rows(files)
    others = [column for column in table.columns if column is not files]
    answers = table.column(target) if target is not None else _label_column(others, path)
    given = [] if answers is None else _labels(answers, rows)
    source = "the subfolders" if answers is None else f"its column {answers.name!r}"
    notes = [f"{path} names the images in its column {files.name!r}. The labels are from {source}."]
    if answers is not None and not set(given) & set(by_folder) - {""}:
        by_folder = [""] * len(names)
    labels = list(by_folder)
    for image, (first, *later) in rows.items() if given else ():
        if clash := [row for row in later if given[row] != given[first]]:
            raise files.error(clash[0], f"has the label {given[first]!r} on line {files.lines[first]}. Keep one.")
        labels[image] = "" if held_back(names[image]) else given[first]

    if absent:
        warn(f"Rows of {path} that name no image in the folder: {some(absent)}.", CheckTheFile)
    if unlisted := [name for image, name in enumerate(names) if image not in rows and not held_back(name)]:
        fate = "which keep their subfolder's class" if any(by_folder) else "which are unlabelled"
        notes.append(f"Images that are not in {path}, {fate}: {some(unlisted)}.")
    columns: dict[str, list[str]] = {}
    for column in others:
        cells = [column.words[rows[image][0]] if image in rows else "" for image in range(len(names))]
        if column is not answers and any(cells):
            columns[free_name(column.name, list(columns))] = cells
    return Labelling(labels, answers is None, columns, notes)


def _labels(answers: Column, rows: dict[int, list[int]]) -> list[str]:
    """The cells, with "" for no label. A doubt is raised now, as nobody can edit a cell in the file of features."""
    if not answers.holds_numbers():
        for row, *_ in rows.values():
            if answers.empty[row] and answers.words[row] not in ("", "?"):
                remedy = "Empty the cell to leave the image unlabelled, or give the class another name."
                raise answers.error(row, f"could be a class or a missing label. {remedy}")
    return ["" if empty else word for word, empty in zip(answers.words, answers.empty, strict=True)]


class _Index:
    """Finds an image by the end of its path, or by a longer path, in any case, and with or without its extension."""

    def __init__(self, names: Sequence[str]) -> None:
        self.names, self.exact = names, {name: image for image, name in enumerate(names)}
        self.whole: dict[tuple[str, ...], list[int]] = defaultdict(list)
        self.ends: dict[tuple[str, ...], list[int]] = defaultdict(list)
        self.numbered: dict[str, list[int]] = defaultdict(list)
        for image, name in enumerate(names):
            if (stem := Path(name).stem).isdecimal():
                self.numbered[stem.lstrip("0")].append(image)
            for parts in (_parts(name), _parts(name.rpartition(".")[0])):
                self.whole[parts].append(image)
                for start in range(1, len(parts)):
                    self.ends[parts[start:]].append(image)

    def find(self, cell: str) -> list[int]:
        """A spreadsheet drops leading zeros, and a table may name the DICOM files that were exported."""
        stem = re.sub(r"\.(dcm|dicom)$", "", cell, flags=re.IGNORECASE)
        return self.as_typed(stem) or (self.numbered.get(stem.lstrip("0"), []) if stem.isdecimal() else [])

    def as_typed(self, cell: str) -> list[int]:
        if cell in self.exact:
            return [self.exact[cell]]
        parts = _parts(cell)
        shorter = (self.whole[parts[start:]] for start in range(1, len(parts)) if parts[start:] in self.whole)
        return self.whole.get(parts) or self.ends.get(parts) or next(shorter, [])

    def rows(self, files: Column) -> tuple[dict[int, list[int]], list[str]]:
        """The rows that name each image, and the cells that name none."""
        rows, absent = defaultdict(list), []
        for row, cell in enumerate(files.words):
            if len(found := self.find(cell)) > 1:
                first, second = (self.names[image] for image in found[:2])
                raise files.error(row, f"could be {first} or {second}. Give its whole path within the folder.")
            if found:
                rows[found[0]].append(row)
            elif cell:
                absent.append(cell)
        return dict(rows), absent


def _parts(name: str) -> tuple[str, ...]:
    return tuple(part for part in re.split(r"[/\\]", normalize("NFC", name).casefold()) if part not in ("", "."))


def _read(path: Path, names: Sequence[str]) -> tuple[Table, Column, _Index]:
    """The table, and its column that names the most images. Those names also tell whether it has a header."""
    index = _Index(names)

    def merit(column: Column) -> tuple[int, ...]:
        # Where images are numbered, a column of row numbers may match as many of them as their names do, or more.
        found, typed = (
            len({tuple(images) for images in map(find, column.counts) if images})
            for find in (index.find, index.as_typed)
        )
        full = any(map(is_image, column.counts))
        plain = full or bool(_FILE_NAMES.fullmatch(column.name))
        most = 2 * found > min(len(names), len(column.cells))
        return found > 0, plain and most, typed, found, full, column.name.lower() == "id"

    table_with = load_table(path)
    table = table_with(None)
    files = max(table.columns, key=merit)
    if not merit(files)[0] and not index.find(files.name):
        raise InputError(f"No column of {path} names an image in the folder, such as {names[0]}. Check both.")
    top = files.name if table.has_header else files.words[0]
    header = not (index.find(top) or is_image(top))
    header = header and (bool(table.has_header) or not top.isdecimal())
    table = table if header == table.has_header else table_with(header)
    return table, max(table.columns, key=merit), index


def _label_column(columns: Sequence[Column], path: Path) -> Column | None:
    """The one with a usual name, or else the only one that is not the patient."""
    if named := [column for name in _LABEL_NAMES for column in columns if column.name.lower() == name]:
        return named[0]
    candidates = [column for column in columns if not PATIENT.fullmatch(column.name) and not column.empty.all()]
    if len(candidates) > 1:
        listed = ", ".join(column.name for column in candidates)
        raise InputError(
            f"Which column of {path} holds the labels: {listed}? Name it with --target. "
            "If the subfolders are the classes, keep only the columns of the file and the patient."
        )
    return candidates[0] if candidates else None
