"""Dask's arrays and frames, as arrays whose blocks are rows and line up."""

from collections.abc import Sequence
from typing import Any

import dask
import dask.array as da
import numpy as np

from svmkit.base.arrays import Array
from svmkit.base.backend import is_dask
from svmkit.base.errors import InputError
from svmkit.estimators import validation


def check_shape(X: Any) -> None:
    if getattr(X, "ndim", None) != 2:
        raise InputError("X must be a Dask frame, or a Dask array with rows and columns. For one, use X[:, None].")


def as_matrix(X: Any) -> Any:
    """X as a Dask array in double precision, with all the columns in each block."""
    check_shape(X)
    if not isinstance(X, da.Array):
        if complaint := validation.non_numeric_columns(X):
            raise InputError(complaint)
        return X.map_partitions(_numbers)
    if X.dtype.kind not in "biuf":
        raise InputError(f"X holds {X.dtype}, and not real numbers. Encode it, or convert it with X.astype(float).")
    return with_whole_rows(X).astype(np.float64)


def with_whole_rows(X: Any) -> Any:
    if np.isnan(X.shape[1]):
        X = X.compute_chunk_sizes()
    return X.rechunk({1: -1}) if X.numblocks[1] > 1 else X


def as_vector(values: Any, name: str) -> Any:
    """One value for each row, as a Dask array."""
    if not is_dask(values):
        with validation.as_input_errors():
            values = da.from_array(_labels(values), chunks=-1, name=False)
    elif not isinstance(values, da.Array):
        values = values.map_partitions(_labels)
    if values.ndim == 2 and values.shape[1] == 1:
        return values[:, 0]
    if values.ndim != 1:
        raise InputError(f"{name} has the shape {values.shape}. Give one value for each row.")
    return values


def lined_up(first: Any, **others: Any) -> list[Any]:
    """Arrays in the workers' memory, with their rows in the blocks of the first."""
    arrays = list(dask.persist(first, *others.values()))
    unknown = [k for k, array in enumerate(arrays) if np.isnan(array.shape[0])]
    shapes = [[block.shape for block in arrays[k].to_delayed(optimize_graph=False).ravel()] for k in unknown]
    for k, found in zip(unknown, dask.compute(*shapes), strict=True):
        array, lengths = arrays[k], tuple(shape[0] for shape in found)
        arrays[k] = da.Array(array.dask, array.name, (lengths, *array.chunks[1:]), meta=array)
    for name, array in zip(others, arrays[1:], strict=True):
        if len(array) != len(arrays[0]):
            raise InputError(
                f"X has {len(arrays[0]):,} rows, but {name} has {len(array):,}. Give one value for each row."
            )
    if not len(arrays[0]):
        raise InputError("X has no rows.")
    if all(array.chunks[0] == arrays[0].chunks[0] for array in arrays):
        return arrays
    return list(dask.persist(arrays[0], *(array.rechunk(arrays[0].chunks[:1]) for array in arrays[1:])))


def _numbers(frame: Any) -> Array:
    return np.ascontiguousarray(frame.to_numpy(np.float64, na_value=np.nan))


def _labels(values: Sequence[Any]) -> Array:
    # NumPy would make NaN among words the text "nan".
    array = np.asarray(values)
    return np.asarray(values, dtype=object) if array.dtype.kind == "U" and not hasattr(values, "dtype") else array
