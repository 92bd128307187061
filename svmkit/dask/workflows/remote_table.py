"""A `TrainingTable` whose rows stay on the workers."""

from collections import Counter
from collections.abc import Mapping
from functools import cached_property
from typing import Any

from svmkit.base.caching import Caching
from svmkit.base.errors import IncompatibleParts
from svmkit.dask.partitions.refusals import COLLECT
from svmkit.dask.tables.dataset import RemoteDataset
from svmkit.dask.tables.features import RemoteFeatures
from svmkit.dask.workflows.partitioned_folds import summed_metric, tune_partitions
from svmkit.estimators.model import Model
from svmkit.estimators.table import TableModel
from svmkit.parts.base import Part
from svmkit.workflows.tables.training import Watch
from svmkit.workflows.tuning.tuner import models_in, supervised


class RemoteTable(Caching):
    """The features are made when they are first needed."""

    def __init__(self, remote: RemoteDataset, model: Model, scale: bool) -> None:
        self._remote, self._model, self._scale = remote, model, scale
        self.dataset, self.rows, self.used = remote.tallied, sum(len(span.rows) for span in remote.spans), len(remote)

    def fit(self, watch: Watch) -> TableModel:
        return self._features.fit(self._model, watch)

    def tune(self, watch: Watch, **search: Any) -> Any:
        return tune_partitions(self._model, self._features, watch=watch, **search)

    def labels(self) -> Counter[str]:
        return self._features.labels

    def groups(self) -> str | None:
        column = self.dataset.table.column(name) if (name := self._remote.roles.group) else None
        return column.amount(len(column.distinct())) if column else None

    def weights(self) -> Any:
        return self._features.array("weights")

    @cached_property
    def _features(self) -> RemoteFeatures:
        features = RemoteFeatures.of(self._remote, self._scale)
        # Only now are a one-class table's rows of empty cells known.
        self.used = features.labels.total()
        return features


def parts_on_partitions(model: Model, search: Mapping[str, Any] | None) -> list[Part]:
    """The parts that a fit or a search may use. What cannot run on partitions is refused, before any row is read."""
    models = [model] if search is None else models_in(supervised(model), search.get("grid", {}))
    for each in models:
        try:
            each.check_partitioned()
        except IncompatibleParts as error:
            reason = str(error).removesuffix(COLLECT).strip()
            raise IncompatibleParts(f"{reason} Or drop --scheduler, if the rows fit in memory.") from None
    if search is not None:
        summed_metric(search.get("metric"), models)
    return [part for each in models for part in each.recipe().parts()]
