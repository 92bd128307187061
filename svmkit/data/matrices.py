"""NumPy's `.npz` and MATLAB's `.mat`: named arrays, of which one is the matrix of features and one the target."""

import zipfile
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import replace
from math import prod
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from svmkit.base.arrays import Array
from svmkit.base.errors import InputError
from svmkit.data import embedding, limits
from svmkit.data.column import Column
from svmkit.data.svmlight import MAX_INDEX
from svmkit.data.table import Table, default_name

_MATRIX_NAMES = ("x", "features", "data", "fea")
_TARGET_NAMES = ("y", "target", "targets", "label", "labels", "class", "gnd")
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, ValueError, TypeError, IndexError, OSError, MemoryError)


def read_npz(path: Path) -> Table:
    from scipy import sparse

    with path.open("rb") as file:
        try:
            limits.check_archive(path)
            with np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
                is_sparse = {"format", "shape", "data"} <= archive.keys()
                arrays = {"X": sparse.load_npz(path)} if is_sparse else dict(archive)
        except InputError:
            raise
        except _DAMAGE as error:
            if "allow_pickle" in str(error):
                raise InputError(
                    f"{path} holds Python objects, which could run code when they are read. "
                    "Save numbers with .astype(float), and text with .astype(str)."
                ) from None
            raise InputError(f"{path} is damaged, or not from numpy.savez ({error}). Write it again.") from None
    if embedding.DOCUMENT in arrays:
        return embedding.as_table(embedding.from_arrays(arrays, str(path)), str(path))
    return _table({name: array for name, array in arrays.items() if hasattr(array, "shape")}, str(path))


def read_mat(path: Path) -> Table:
    from scipy.io import matlab

    with path.open("rb") as file:
        try:
            variables, objects = _variables(file, path)
        except InputError:
            raise
        except NotImplementedError:
            raise InputError(f"{path} is in MATLAB's format 7.3. Save it again with save(..., '-v7').") from None
        except (*_DAMAGE, matlab.MatReadError) as error:
            raise InputError(f"{path} is damaged, or not a MATLAB file ({error}). Save it with '-v7'.") from None
    arrays = {name: _unboxed(array) for name, array in variables.items() if not name.startswith("__")}
    # An object may be the target, which no column must then stand in for.
    if objects and not _named(arrays, _TARGET_NAMES):
        usual = _named(dict.fromkeys(objects), _TARGET_NAMES + _MATRIX_NAMES)
        if usual or not _named(arrays, _MATRIX_NAMES[:1]):
            raise InputError(
                f"{path} holds {usual or objects[0]} as a string, categorical or table, which only MATLAB can read. "
                "Convert it with cellstr or table2array, or save only a matrix X and a vector y."
            )
    table = _table(arrays, str(path))
    notes = [f"Skipped, as only MATLAB can read them: {', '.join(objects)}."] if objects else []
    return replace(table, notes=[*table.notes, *notes])


def _variables(file: BinaryIO, path: Path) -> tuple[dict[str, Any], list[str]]:
    """The arrays, and the names of MATLAB's objects. SciPy calls each object None, so it reads them one by one."""
    from scipy.io import loadmat, matlab, whosmat

    variables, objects, size = dict[str, Any](), list[str](), 0
    for name, part in matlab.varmats_from_mat(file) if matlab.matfile_version(file)[0] == 1 else [("", file)]:
        if name == "None":
            [opaque] = (
                value for value in loadmat(part, spmatrix=False).values() if isinstance(value, matlab.MatlabOpaque)
            )
            objects.append(opaque[0][0].decode("latin-1"))
        else:
            size += sum(8 * prod(shape) for _, shape, kind in whosmat(part) if kind == "double")
            limits.check_memory(path, size)
            variables |= loadmat(part, spmatrix=False)
    return variables, objects


def _unboxed(array: Any) -> Any:
    """A cell array as text. SciPy gives each cell as an array of its own."""
    if array.dtype != object:
        return array
    return np.array([" ".join(map(str, np.ravel(cell))) for cell in array.flat], dtype=str).reshape(array.shape)


def _table(arrays: Mapping[str, Any], source: str) -> Table:
    """Columns for the matrix, for other vectors of its length, which are no inputs, and for the target."""
    from scipy import sparse

    listed = ", ".join(f"{name} ({' × '.join(map(str, array.shape))})" for name, array in arrays.items()) or "nothing"
    unclear = InputError(f"{source} holds {listed}. Save a matrix X, with a row for each sample, and a vector y.")
    plain = {name: array for name, array in arrays.items() if array.dtype.kind in "biufUS" and 0 not in array.shape}
    matrices = [name for name, array in plain.items() if array.ndim == 2 and min(array.shape) > 1]
    named = _named(plain, _MATRIX_NAMES)
    if not named and len(matrices) != 1:
        raise unclear
    X = plain.pop(named or matrices[0])
    vectors = {
        name: np.ravel(array.toarray() if sparse.issparse(array) else array)
        for name, array in plain.items()
        if array.ndim and prod(array.shape) == max(array.shape)
    }
    if X.ndim > 2 or not X.ndim:
        raise unclear
    X, target, notes = X.reshape(-1, 1) if X.ndim == 1 else X, _named(arrays, _TARGET_NAMES), []
    if target in vectors and X.shape[0] != len(vectors[target]) == X.shape[1]:
        X, notes = X.T, [f"The matrix has a column for each value of {target}, so it is transposed."]
    vectors = {name: vector for name, vector in vectors.items() if len(vector) == X.shape[0]}
    if target is None and len(vectors) == 1:
        [target] = vectors
    if target is not None and target not in vectors:
        raise unclear

    lines = 1 + np.arange(X.shape[0])
    cells = {} if sparse.issparse(X) else {default_name(j): values for j, values in enumerate(X.T)}
    # A lone matrix is a whole table, unless its name says that it holds only the features.
    if target is None and (vectors or sparse.issparse(X) or named in ("X", "x")):
        target = "y"
        vectors[target] = np.full(len(lines), np.nan)
    cells |= {name: vectors[name] for name in sorted(vectors, key=lambda name: name == target)}
    columns = [Column(name, _cells(values), lines, f"{source}, row") for name, values in cells.items()]
    features = _indexed_from_1(X, source) if sparse.issparse(X) else None
    return Table(source, columns, None, features, notes, target, frozenset(vectors))


def _named(arrays: Mapping[str, Any], usual: Sequence[str]) -> str | None:
    return next((name for wanted in usual for name in arrays if name.lower() == wanted), None)


def _cells(values: Array) -> Array:
    if values.dtype.kind == "S":
        values = np.char.decode(values, errors="replace")
    return values.astype(object) if values.dtype.kind == "U" else values


def _indexed_from_1(X: Any, source: str) -> Any:
    from scipy import sparse

    if X.shape[1] > MAX_INDEX:
        raise InputError(f"{source} has {X.shape[1]:,} columns, past the limit of {MAX_INDEX:,}. Drop the unused ones.")
    X = sparse.csr_array(X, dtype=float)
    if not np.isfinite(X.data).all():
        raise InputError(f"{source}: the sparse matrix holds NaN or infinity. Replace those entries.")
    return sparse.csr_array((X.data, X.indices + 1, X.indptr), shape=(X.shape[0], X.shape[1] + 1))
