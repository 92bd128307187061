"""The features of images, and their `.npz` file. docs/images.md has the format."""

import json
import os
import re
import zipfile
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

import numpy as np

from svmkit.base.arrays import Array
from svmkit.base.atomic import replacing
from svmkit.base.errors import InputError
from svmkit.data.backbone import Backbone
from svmkit.data.column import Column
from svmkit.data.table import Table

FORMAT = 1
DOCUMENT = "svmkit_images"
FILE = "file"
_TAKEN = re.compile(rf"X|y|{FILE}|{DOCUMENT}|feature\d+")
# The whole name counts, as a patient's age or status tells nobody apart.
PATIENT = re.compile(
    r"(.*[\W_])?(patient|subject|person|participant)[\W_]*(u?id|identifier|no|nr|num|number|code|name)?\W*|pid",
    re.IGNORECASE,
)


@dataclass(frozen=True, eq=False)
class Embedding:
    """A row of `X` for each image in `files`. Its label in `y` is text, and "" if it has none.

    `columns` are the other columns of a table of labels, such as the patient. Labels from subfolders are
    `categorical` even if they are numbers. `skipped` says why each unreadable image has no row, and `notes` what
    else was found; those two are not saved.
    """

    X: Array
    y: Array
    files: Array
    columns: Mapping[str, Array]
    backbone: Backbone
    categorical: bool
    skipped: Mapping[str, str] = field(default_factory=dict)
    notes: Sequence[str] = ()

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the file that `fit`, `compare` and `audit` take. An existing one is replaced once this one is whole."""
        document = json.dumps(
            {
                "format": FORMAT,
                "backbone": asdict(self.backbone),
                "columns": list(self.columns),
                "categorical": self.categorical,
            }
        )
        arrays = {DOCUMENT: np.array(document), "X": self.X, "y": self.y, FILE: self.files, **self.columns}
        # numpy.savez would take "file" for its own argument.
        with replacing(Path(path)) as file, zipfile.ZipFile(file, "w") as archive:
            for name, array in arrays.items():
                with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                    np.lib.format.write_array(member, array, allow_pickle=False)


def free_name(name: str, others: Sequence[str]) -> str:
    """A column's name, fit for a member of the archive, and unlike the format's own and these others."""
    name = re.sub(r"[/\\\0]|\.(?=npy$)", "_", name)
    while _TAKEN.fullmatch(name) or name in others:
        name += "_"
    return name


def from_arrays(arrays: Mapping[str, Array], source: str) -> Embedding:
    """The content of a file that has the document."""
    try:
        document = json.loads(arrays[DOCUMENT].item())
        if document["format"] > FORMAT:
            raise InputError(
                f"{source} has format {document['format']}, from a newer svmkit; this one reads up to format {FORMAT}. "
                "Upgrade svmkit."
            )
        X, y, files = arrays["X"], arrays["y"], arrays[FILE]
        columns = {name: arrays[name] for name in document["columns"]}
        if X.ndim != 2 or not X.size or X.dtype.kind != "f":
            raise ValueError("X is not a matrix of features")
        if any(vector.shape != (len(X),) for vector in (y, files, *columns.values())):
            raise ValueError("its arrays differ in length")
        return Embedding(X, y, files, columns, Backbone.from_state(document["backbone"]), bool(document["categorical"]))
    except InputError:
        raise
    except (LookupError, TypeError, ValueError) as error:
        raise InputError(f"{source} is damaged ({error!r}). Write it again with `svmkit embed`.") from None


def as_table(embedding: Embedding, source: str) -> Table:
    """The file names and the other columns, which are no inputs; then the features; then the target y."""
    lines, place = 1 + np.arange(len(embedding.X)), f"{source}, row"

    def text(name: str, cells: Array) -> Column:
        return Column(name, cells.astype(str).astype(object), lines, place)

    beside = [text(name, cells) for name, cells in {FILE: embedding.files, **embedding.columns}.items()]
    features = [Column(f"feature{j}", cells, lines, place) for j, cells in enumerate(embedding.X.T, 1)]
    aside = frozenset([FILE, *embedding.columns, "y"])
    columns = [*beside, *features, replace(text("y", embedding.y), categorical=embedding.categorical)]
    return Table(source, columns, None, target="y", aside=aside, backbone=embedding.backbone)
