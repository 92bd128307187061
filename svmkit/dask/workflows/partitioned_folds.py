"""Tuning on rows that stay on a cluster. Each fold is a fit on all partitions, in which its own rows weigh 0."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from hashlib import blake2b
from typing import Any

import numpy as np

from svmkit.base.arrays import Array, Matrix
from svmkit.base.errors import InputError, quietly
from svmkit.dask.client.tasks import merged, send
from svmkit.dask.tables.dataset import Roles
from svmkit.dask.tables.features import RemoteFeatures, chunks
from svmkit.dask.workflows.summed_metrics import SummedMetric, SummedOutcome
from svmkit.data.parquet_table import Span
from svmkit.data.spread import Spread
from svmkit.data.targets import label_key
from svmkit.estimators.model import Model
from svmkit.workflows.tables import agreement
from svmkit.workflows.tables.agreement import Agreement, Confusion, Residuals
from svmkit.workflows.tuning.folds import for_trial
from svmkit.workflows.tuning.metrics import metric_for
from svmkit.workflows.tuning.tuner import Grid, Tuner, Tuning, Watch, listed, models_in, supervised


def tune_partitions(
    model: Model,
    features: RemoteFeatures,
    *,
    metric: str | None = None,
    grid: Grid | None = None,
    folds: int = 5,
    random_state: int = 0,
    watch: Watch | None = None,
) -> Tuning:
    """As `tune_dataset`, but all folds share the preprocessing that was learnt from the whole table."""
    model, grid = supervised(model), listed(grid or {})
    split = PartitionedFolds(features, folds, random_state)
    metric = metric_for(metric, models_in(model, grid))
    tuner = Tuner(model, split, SummedMetric(metric, split.always), watch)
    tuner.search(grid)
    return tuner.conclude(features.fit)


class PartitionedFolds:
    """The rows of each class, or else the groups, are dealt out to the folds in a random order."""

    def __init__(self, features: RemoteFeatures, count: int, seed: int) -> None:
        self._features, self._client, dataset = features, features.dataset.client, features.dataset
        roles, labels = dataset.roles, features.labels
        self._classes = np.array(sorted(features.sums.weighted_labels, key=label_key)) if roles.classes else None
        if roles.group:
            groups = dataset.tallied.table.column(roles.group)
            units, known = len(groups.distinct()), None if groups.partial else groups.distinct()
        else:
            units = len(dataset)
        if units < 2:
            unit = "groups" if roles.group else "rows"
            raise InputError(f"Cross-validation needs at least two {unit} with a target, and the data has {units}.")
        self._count, submit = min(count, units), self._client.submit
        if roles.group:
            dealer = _GroupDealer(roles, known, self._count, seed)
            self._folds = self._client.map(dealer.deal, [dataset.spans[k] for k in features.spans], pure=False)
            return
        # Each span goes on dealing where the one before left off, and each class where the class before will.
        self._folds, dealt = [], Counter(dict(zip(labels, np.cumsum([0, *labels.values()]).tolist(), strict=False)))
        for k, block in zip(features.spans, features.blocks, strict=True):
            own = features.sums.labels[k] or Counter({"": features.sums.rows[k]})
            starts = {label: dealt[label] for label in own}
            self._folds.append(submit(_deal_rows, block.y, starts, self._count, [seed, k], pure=False))
            dealt.update(own)

    def __len__(self) -> int:
        return self._count

    def numbers(self) -> tuple[Matrix, Array, Array]:
        """Two rows that stand in for all, as they have each column's mean and deviation, and the target's."""
        client, blocks = self._client, self._features.blocks
        spreads = merged(client, _merge_spreads, [client.submit(_spreads, *block, pure=False) for block in blocks])
        _, means, deviations = np.array(spreads).T
        rows = np.array([means - deviations, means + deviations])
        return rows[:, :-1].copy(), rows[:, -1], np.ones(2)

    def always(self, number: float | None = None) -> Agreement:
        """The agreement of always answering the commonest class; or a number, on its own scale, by default the mean."""
        features = self._features
        mean = features.sums.target.mean - features.preprocessing.target_mean
        answer: str | float = (mean if number is None else number) / self._unit
        if self._classes is not None:
            totals = self._agreement("").totals  # type: ignore[union-attr]
            answer = max(self._classes.tolist(), key=totals.__getitem__)
        return self._agreement(answer)

    def predict(self, model: Model, values: Mapping[str, Any]) -> SummedOutcome:
        parts, finished, iterations = [], True, 0
        client, features = self._client, self._features
        pairs = list(zip(features.blocks, self._folds, strict=True))
        for k in range(len(self)):
            weights = chunks(
                client, "weights", _training_weights, [block.weights for block in features.blocks], self._folds, k=k
            )
            with quietly():
                fitted = features.fit_weighted(
                    for_trial(model, values, self._classes), features.array("weights", weights)
                )
            sent = send(client, fitted)
            scored = [
                client.submit(_held_out, sent, *block, folds, k, self._unit, pure=False) for block, folds in pairs
            ]
            parts.append(merged(client, agreement.merge, scored))
            finished, iterations = finished and fitted.report_.finished, iterations + fitted.report_.iterations
        return SummedOutcome(agreement.merge(parts), finished, all(part.flat for part in parts), iterations)

    @property
    def _unit(self) -> float:
        return self._features.preprocessing.target_scale

    def _agreement(self, answer: str | float) -> Agreement:
        client, blocks = self._client, self._features.blocks
        parts = [client.submit(_always, block.y, block.weights, answer, self._unit, pure=False) for block in blocks]
        return merged(client, agreement.merge, parts)


@dataclass(frozen=True)
class _GroupDealer:
    """Groups that are too many to be `known` go by a hash, which with so many is about as even."""

    roles: Roles
    known: list[str] | None
    count: int
    seed: int

    def deal(self, span: Span) -> Array:
        groups = self.roles.read(span).table.column(self.roles.group)
        if self.known is None:
            return groups.meanings(self._hashed, int)
        return np.random.default_rng(self.seed).permutation(len(self.known))[groups.places_in(self.known)] % self.count

    def _hashed(self, group: float | str) -> int:
        return int.from_bytes(blake2b(repr((group, self.seed)).encode(), digest_size=8).digest()) % self.count


def _deal_rows(y: Array, starts: Mapping[str, int], count: int, seed: Sequence[int]) -> Array:
    """The label "" stands for all rows."""
    folds, random = np.zeros(len(y), np.int32), np.random.default_rng(seed)
    for label, start in starts.items():
        rows = np.flatnonzero(y == label) if label else np.arange(len(folds))
        folds[rows] = (start + random.permutation(len(rows))) % count
    return folds


def _training_weights(weights: Array, folds: Array, k: int) -> Array:
    return weights * (folds != k)


def _held_out(model: Any, X: Array, y: Array, weights: Array, folds: Array, k: int, unit: float) -> Agreement:
    rows = (folds == k) & (weights > 0)
    predicted = model.predict(X[rows]) if rows.any() else y[rows]
    return _agreement(y[rows], predicted, weights[rows], unit)


def _always(y: Array, weights: Array, answer: str | float, unit: float) -> Agreement:
    return _agreement(y, np.full(len(y), answer), weights, unit)


def _agreement(right: Array, predicted: Array, weights: Array, unit: float) -> Agreement:
    if right.dtype.kind == "U":
        return Confusion.of(right, predicted, weights)
    return Residuals.of(unit * right, unit * predicted, weights)


def _spreads(X: Array, y: Array, weights: Array) -> list[Spread]:
    y = np.zeros(len(y)) if y.dtype.kind == "U" else y
    return [Spread.of(values, weights) for values in (*X.T, y)]


def _merge_spreads(parts: Sequence[Sequence[Spread]]) -> list[Spread]:
    return list(map(Spread.merge, zip(*parts, strict=True)))
