"""The summary of a table whose rows only the workers read."""

from collections import Counter
from dataclasses import replace
from operator import itemgetter
from typing import Any

from svmkit.base.arrays import Array
from svmkit.dask.client.sums import total
from svmkit.dask.partitions.selection import Bins, Brackets, medians
from svmkit.dask.tables.dataset import RemoteDataset, Roles
from svmkit.data.encoders import NumericSummary
from svmkit.data.parquet_table import Span
from svmkit.data.summary import Summary, counted
from svmkit.estimators.validation import check_some_weight


def summarise(dataset: RemoteDataset, weights: list[Any] | None = None) -> tuple[Summary, list[Counter[str]]]:
    """`Summary.of` all the rows, to rounding; and each span's count of each class. Without classes, all rows are "".

    `weights` has a future for each span, which takes the place of its own weights.
    """
    client = dataset.client
    read = client.map(_read, dataset.spans, weights or [None] * len(dataset.spans), roles=dataset.roles, pure=False)
    summary, labels = total(client, itemgetter(0), zip(read))
    check_some_weight(summary.target.weight)
    middles = iter(medians(lambda brackets: total(client, _binned, ((own, brackets) for own in read))).tolist())
    columns = (replace(it, median=next(middles)) if isinstance(it, NumericSummary) else it for it in summary.columns)
    return summary._replace(columns=tuple(columns)), labels


_Read = tuple[tuple[Summary, list[Counter[str]]], list[Array], Array]


def _read(span: Span, weights: Array | None, roles: Roles) -> _Read:
    """The span's sums; and its numeric columns with their weights, which the medians go over several times."""
    rows = roles.read(span)
    labels = Counter(rows.y.tolist() if roles.task.classes else {"": len(rows)})
    rows = counted(rows if weights is None else replace(rows, weights=weights))
    assert rows.weights is not None
    summary = Summary.of(rows)
    pairs = zip(rows.table.named(roles.features), summary.columns, strict=True)
    return (summary, [labels]), [it.values for it, own in pairs if isinstance(own, NumericSummary)], rows.weights


def _binned(read: _Read, within: Brackets | None) -> Bins:
    return Bins.of(*read[1:], within)
