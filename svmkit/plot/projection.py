"""A data set on as few columns as a picture has room for."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy import sparse
from sklearn.decomposition import PCA

from svmkit.base.arrays import Array, dense
from svmkit.base.errors import InputError, suggestion
from svmkit.data import Dataset, Preprocessing, Table


def flattened(dataset: Dataset, axes: Sequence[str]) -> Dataset:
    """On the named columns; else on its own, if there are just enough; else on its first principal components."""
    count, table = 1 if dataset.task.numbers else 2, dataset.table
    axes = [axes] if isinstance(axes, str) else list(map(str, axes))
    if not axes and len(dataset.features) == count and not dataset.text_features:
        axes = list(map(str, dataset.features))
    columns = dict(_column(dataset, axis) for axis in axes) if axes else _components(dataset, count)
    if len(columns) != count:
        wanted = "one column in regression" if count == 1 else "two different columns"
        raise InputError(f"A boundary is drawn on {wanted}, and {table.source} gives {len(columns)}. See --axis.")
    drawn = Table.from_memory(np.column_stack(list(columns.values()))).columns
    named = [replace(column, name=name) for column, name in zip(drawn, columns, strict=True)]
    targets = table.named([dataset.target_name] if dataset.target_name else [])
    flat = Table(table.source, [*named, *targets], has_header=True)
    return replace(dataset, table=flat, features=list(columns), text_features=frozenset())


def _column(dataset: Dataset, axis: str) -> tuple[str, Array]:
    table = dataset.table
    if isinstance(dataset.features, range):
        if not (axis.isdecimal() and int(axis) in dataset.features):
            raise InputError(f"{table.source} has no index {axis}. Its indices go up to {dataset.features[-1]}.")
        return f"index {axis}", dense(table.sparse_features(range(int(axis), int(axis) + 1))).ravel()
    column = table.column(axis)
    numeric = [name for name in dataset.features if name not in dataset.text_features]
    if column.name not in numeric or column.empty.all():
        raise InputError(
            f"Column {column.name!r} is not a numeric input, so it cannot be an axis. {suggestion('', numeric)}"
        )
    return column.name, column.values


def _components(dataset: Dataset, count: int) -> dict[str, Array]:
    X = Preprocessing.learn(dataset).transform(dataset.table)
    X = dense(X) if min(X.shape) <= count else X
    count = min(count, *X.shape)
    with np.errstate(invalid="ignore"):
        analysis = PCA(count, svd_solver="arpack" if sparse.issparse(X) else "auto", random_state=0)
        components = analysis.fit_transform(X).T
    shares = np.nan_to_num(analysis.explained_variance_ratio_)
    return {f"component {k + 1} ({shares[k]:.0%} of the variance)": components[k] for k in range(count)}
