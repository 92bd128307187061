"""A Parquet table's features, targets and weights as Dask arrays, and fits on them."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from operator import attrgetter
from secrets import token_hex
from typing import Any, NamedTuple

import numpy as np

from svmkit.base.arrays import Array, dense
from svmkit.base.caching import Caching
from svmkit.dask.client.tasks import send
from svmkit.dask.tables.dataset import RemoteDataset, Roles
from svmkit.dask.tables.summary import summarise
from svmkit.data import Preprocessing
from svmkit.data.parquet_table import Span
from svmkit.data.summary import Summary
from svmkit.estimators.model import Model
from svmkit.estimators.record import FitContext
from svmkit.estimators.table import TableModel
from svmkit.estimators.table.features import features_of, fit_features, score_range, warn_if_constant
from svmkit.optim.progress import Progress

Watch = Callable[[Progress], None]


class SpanFeatures(NamedTuple):
    """A span's rows as a model takes them, or a future of each field."""

    X: Any
    y: Any
    weights: Any


@dataclass(frozen=True, eq=False)
class RemoteFeatures(Caching):
    """The `blocks` are on the workers, one for each of the `spans` that have rows to learn from."""

    dataset: RemoteDataset
    preprocessing: Preprocessing
    summary: Summary
    counts: list[Counter[str]]
    """Each span's number of rows of each class, as `summarise` gives them."""
    spans: list[int]
    blocks: list[SpanFeatures]
    scale: bool

    @classmethod
    def of(cls, dataset: RemoteDataset, scale: bool) -> "RemoteFeatures":
        summary, counts = summarise(dataset)
        preprocessing = Preprocessing.learn(dataset.tallied, scale=scale, summary=summary)
        spans = [k for k, own in enumerate(counts) if own.total()]
        return cls(dataset, preprocessing, summary, counts, spans, [], scale).encoded(preprocessing)

    def learn(self, weights: list[Any]) -> Preprocessing:
        """The preprocessing under other weights, with a future for each block. Rows of weight 0 have no say in it."""
        summary, _ = summarise(replace(self.dataset, spans=self._spans), weights)
        return Preprocessing.learn(self.dataset.tallied, scale=self.scale, summary=summary)

    def encoded(self, preprocessing: Preprocessing) -> "RemoteFeatures":
        """The same rows, read again and given this preprocessing."""
        client = self.dataset.client
        read = client.map(_block, self._spans, roles=self.dataset.roles, preprocessing=preprocessing, pure=False)
        # Only the fields are kept, or Dask would count and spill each matrix twice.
        fields = (chunks(client, name, attrgetter(name), read) for name in SpanFeatures._fields)
        return replace(self, preprocessing=preprocessing, blocks=list(map(SpanFeatures, *fields)))

    @property
    def _spans(self) -> list[Span]:
        return [self.dataset.spans[k] for k in self.spans]

    @cached_property
    def labels(self) -> Counter[str]:
        """The number of rows of each class."""
        return sum(self.counts, Counter())

    def array(self, name: str, futures: list[Any] | None = None) -> Any:
        """A field of the blocks as a Dask array; or these `chunks`, which take its place."""
        import dask.array

        futures = futures or [getattr(block, name) for block in self.blocks]
        rows = tuple(self.counts[k].total() for k in self.spans)
        sizes = (rows, (len(self.preprocessing.feature_names),)) if name == "X" else (rows,)
        dtype = _target_type(self.dataset.roles) if name == "y" else float
        return dask.array.Array({future.key: future for future in futures}, futures[0].key[0], sizes, dtype)

    def fit_weighted(self, model: Model, weights: Any, watch: Watch | None = None) -> Model:
        """Fit the model to the features, under a Dask array of weights. It then takes features, not tables."""
        X, y = self.array("X"), self.array("y")
        fit_features(model, X, y, weights, self.preprocessing, self.dataset.tallied, FitContext(watch=watch))
        return model

    def fit(self, model: Model, watch: Watch | None = None) -> TableModel:
        """As `TableModel.fit_dataset`."""
        self.fit_weighted(model, self.array("weights"), watch)
        client, some = self.dataset.client, self.blocks[:: 1 + len(self.blocks) // 20]
        sent = send(client, model)
        ends = [client.submit(score_range, sent, block.X, pure=False) for block in some]
        warn_if_constant(model, lambda: np.concatenate(client.gather(ends)))
        return TableModel.of_fitted(model, self.preprocessing, scale=self.scale)


def chunks(client: Any, name: str, function: Callable[..., Array], *arguments: list[Any], **options: Any) -> list[Any]:
    """Futures of a field, under the keys of an array's chunks. Such an array counts as persisted, and is not copied."""
    token, columns = f"{name}-{token_hex(16)}", [0] * (name == "X")
    return client.map(function, *arguments, key=[(token, k, *columns) for k in range(len(arguments[0]))], **options)


def _target_type(roles: Roles) -> Any:
    return np.array(roles.classes).dtype if roles.task.classes else float


def _block(span: Span, roles: Roles, preprocessing: Preprocessing) -> SpanFeatures:
    rows = roles.read(span)
    assert rows.weights is not None
    X, y = features_of(rows, preprocessing)
    return SpanFeatures(
        dense(X), y.astype(_target_type(roles)) if roles.task.supervised else np.zeros(len(y)), rows.weights
    )
