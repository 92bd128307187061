"""From the caller's Dask collections to a checked sample. Their rows stay where they are."""

from collections.abc import Sequence
from contextlib import nullcontext
from math import inf
from typing import Any

import dask
import numpy as np
from dask.base import get_scheduler
from dask.core import flatten
from distributed import Client, futures_of, wait
from scipy import sparse
from sklearn.utils.validation import validate_data

from svmkit.base.arrays import Matrix
from svmkit.base.errors import IncompatibleParts, InputError
from svmkit.base.memory import memory_shortage
from svmkit.base.sample import Columns, Sample
from svmkit.dask.client.failures import explaining_failures
from svmkit.dask.client.sums import LOST_ROWS
from svmkit.dask.partitions import layout
from svmkit.dask.partitions.arrays import as_matrix, as_vector, lined_up
from svmkit.dask.partitions.blocks import Mode
from svmkit.dask.partitions.dispatch import Blocks, Kept
from svmkit.dask.partitions.sample import PartitionedSample, RowRange
from svmkit.estimators import validation
from svmkit.fitting.recipe import Space


def partitioned_sample(model: Any, X: Any, y: Any, sample_weight: Any, columns: Columns | None) -> PartitionedSample:
    """The rows as a sample, with the columns' count and names set on the model."""
    if y is None and model.task.supervised:
        raise InputError(f"A {model.task} model requires y to be passed, but the target y is None.")
    matrix, uniform = as_matrix(X), np.isscalar(sample_weight)
    check_columns(model, X, reset=True)
    columns = columns or validation.columns_of(model)
    _check_width(model, columns.count)
    given = {"y": y if model.task.supervised else None, "sample_weight": None if uniform else sample_weight}
    vectors = {name: as_vector(values, name) for name, values in given.items() if values is not None}

    client = _client_of(X)
    with explaining_failures(LOST_ROWS), client.as_current() if client else nullcontext():
        arrays = lined_up(matrix, **vectors)
        lengths, (matrices, *others) = arrays[0].chunks[0], [_blocks(client, array) for array in arrays]
        homes = _homes(client, matrices)
    ends, batches = np.cumsum([0, *lengths]).tolist(), layout.batches(lengths, homes, columns.count)

    def batched(values: Sequence[Any]) -> Kept:
        return Kept([[values[block] for block in batch] for batch in batches])

    spans, shares = (
        batched(list(map(RowRange, ends[:-1], ends[1:]))),
        dict(zip(vectors, map(batched, others), strict=True)),
    )
    raw = Blocks(client, [batched(matrices)], sum(map(len, batches)))
    arguments = shares.get("y"), shares.get("sample_weight", sample_weight), spans, columns
    layer, census = raw.run(Mode.DERIVE, _checked, arguments)
    sample = PartitionedSample(
        np.empty((0, columns.count)),
        np.empty(0),
        np.empty(0),
        np.empty(0, int),
        columns,
        blocks=raw.under(layer, census.matrices),
        rows=census.rows,
        spans=list(spans.batches),
        homes=[homes[batch[0]] for batch in batches],
    )
    if sample_weight is not None:
        validation.check_some_weight(sample.bare.total(lambda block: block.weight.sum()))
    return sample


def check_columns(model: Any, X: Any, reset: bool) -> None:
    """scikit-learn's check of the columns' count and names, which needs no row."""
    like = X._meta if hasattr(X, "columns") else np.empty((0, X.shape[1]))
    if not like.shape[1]:
        raise InputError("X has no columns.")
    with validation.as_input_errors():
        validate_data(model, like, reset=reset, skip_check_array=True)


def _check_width(model: Any, columns: int) -> None:
    if model.recipe().space is Space.INPUTS and (shortage := memory_shortage(columns, columns, copies=6)):
        raise IncompatibleParts(
            f"On partitions, a step sums a matrix of columns × columns: {shortage}. Use fewer columns, or nystroem."
        )


def _client_of(X: Any) -> Client | None:
    """The client that Dask would compute X on, or else one that has some of its data."""
    owner = getattr(get_scheduler(collections=[X]), "__self__", None)
    return owner if isinstance(owner, Client) else next((future.client for future in futures_of(X)), None)


def _blocks(client: Client | None, array: Any) -> list[Any]:
    """The blocks of a persisted array, or their futures."""
    if client is None:
        return list(dask.compute(*array.to_delayed().ravel()))
    futures = {future.key: future for future in futures_of(array)}
    return [futures[key] for key in flatten(array.__dask_keys__())]


def _homes(client: Client | None, futures: list[Any]) -> list[layout.Home]:
    if client is None:
        return [layout.Home()] * len(futures)
    wait(futures)
    places, workers = client.who_has(futures), client.scheduler_info(n_workers=-1)["workers"]
    homes = {at: layout.Home(at, each["nthreads"], each["memory_limit"] or inf) for at, each in workers.items()}
    # A block whose worker has just died has no home, until Dask has read it again.
    return [homes.get(min(places.get(future.key) or [""]), layout.Home(str(future.key))) for future in futures]


def _checked(X: Matrix, y: Any, weight: Any, span: RowRange, columns: Columns) -> Sample:
    rows = span.stop - span.start
    if X.shape != (rows, columns.count) or any(np.ndim(v) and len(v) != rows for v in (y, weight)):
        raise InputError(
            f"The partition from row {span.start:,} on lacks the shape that Dask was told, {(rows, columns.count)}. "
            "Correct the arrays' chunks."
        )
    if np.ma.is_masked(X):
        raise InputError("X has masked cells. Impute or drop those rows.")
    X = validation.canonical(X if sparse.issparse(X) else np.asarray(X)).astype(np.float64, copy=False)
    validation.check_values(X)
    weight = validation.row_weights(weight, rows, span.start)
    return Sample(X, np.zeros(rows) if y is None else y, weight, np.arange(*span), columns)
