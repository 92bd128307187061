"""Tuning on rows that stay on a cluster. Each fold is a fit on all partitions, in which its own rows weigh 0."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from hashlib import blake2b
from math import sqrt
from operator import add
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import minimize_scalar

from svmkit.base.arrays import Array, Matrix
from svmkit.base.errors import InputError, quietly
from svmkit.dask.client.sums import total
from svmkit.dask.client.tasks import send
from svmkit.dask.tables.dataset import Roles
from svmkit.dask.tables.features import RemoteFeatures, chunks
from svmkit.data import Preprocessing
from svmkit.data.parquet_table import Span
from svmkit.data.spread import Spread
from svmkit.data.targets import label_key
from svmkit.estimators.model import Model
from svmkit.workflows.metrics import Confusion, Metric, Residuals
from svmkit.workflows.tuning.folds import for_trial
from svmkit.workflows.tuning.tuner import Grid, Tuner, Tuning, Watch, listed, models_in, supervised

# The quantile that the baseline answers is found to this share of the target's standard deviation.
_QUANTILE_TOLERANCE = 1e-3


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
    """As `tune_dataset`. Each fold learns its own preprocessing, from its training rows."""
    model, grid = supervised(model), listed(grid or {})
    split = PartitionedFolds(features, folds, random_state)
    tuner = Tuner(model, split, summed_metric(metric, models_in(model, grid)), watch)
    tuner.search(grid)
    return tuner.conclude(features.fit)


def summed_metric(name: str | None, models: Sequence[Model]) -> Metric:
    """The metric, if the workers' sums are enough for it."""
    if not (metric := Metric.of(name, models)).is_summed:
        raise InputError(
            f"On a cluster, a folder is tuned by a metric that is a sum over its files, and {metric.name} is not one. "
            "Use a metric of the predicted classes, or rmse, mae, r2 or pinball. Or drop --scheduler."
        )
    return metric


class SummedOutcome(NamedTuple):
    """As an `Outcome`, with only the sums of the rows' predictions."""

    sums: Confusion | Residuals
    finished: bool = True
    flat: bool = True
    iterations: int = 0


class PartitionedFolds:
    """The rows of each class, or else the groups, are dealt out to the folds in a random order."""

    def __init__(self, features: RemoteFeatures, count: int, seed: int) -> None:
        self._features, self._client, dataset = features, features.dataset.client, features.dataset
        roles, labels = dataset.roles, features.labels
        self._classes = np.array(sorted(features.summary.labels, key=label_key)) if roles.classes else None
        if roles.group:
            groups = dataset.tallied.table.column(roles.group)
            units, known = len(groups.distinct()), None if groups.partial else groups.distinct()
        else:
            units = len(dataset)
        if units < 2:
            unit = "groups" if roles.group else "rows"
            raise InputError(f"Cross-validation needs at least two {unit} with a target, and the data has {units}.")
        self._learnt: dict[int, Preprocessing] = {}
        self._count, submit = min(count, units), self._client.submit
        if roles.group:
            dealer = _GroupDealer(roles, known, self._count, seed)
            self._folds = self._client.map(dealer.deal, [dataset.spans[k] for k in features.spans], pure=False)
            return
        # Each span goes on dealing where the one before left off, and each class where the class before will.
        self._folds, dealt = [], Counter(dict(zip(labels, np.cumsum([0, *labels.values()]).tolist(), strict=False)))
        for k, block in zip(features.spans, features.blocks, strict=True):
            own = features.counts[k]
            starts = {label: dealt[label] for label in own}
            self._folds.append(submit(_deal_rows, block.y, starts, self._count, [seed, k], pure=False))
            dealt.update(own)

    def __len__(self) -> int:
        return self._count

    def numbers(self) -> tuple[Matrix, Array, Array]:
        """Two rows that stand in for all, as they have each column's mean and deviation, and the target's."""
        spreads = total(self._client, _spreads, self._features.blocks)
        means, deviations = np.array([(spread.mean, spread.deviation) for spread in spreads]).T
        rows = np.array([means - deviations, means + deviations])
        return rows[:, :-1].copy(), rows[:, -1], np.ones(2)

    def trivial(self, metric: Metric) -> SummedOutcome:
        """The sums of always answering the commonest class, the mean, or the metric's quantile."""
        features = self._features
        if self._classes is not None:
            return SummedOutcome(self._always(self._classes[0]).trivial)
        answer, deviation = features.summary.target.mean, features.summary.target.deviation
        if (q := metric.quantile) and deviation:
            # The quantile is the constant of least pinball loss, and Cantelli's inequality says where to look.
            bounds = deviation * np.array([-sqrt((1 - q) / q), sqrt(q / (1 - q))])
            options = {"xatol": _QUANTILE_TOLERANCE * deviation}
            answer += minimize_scalar(lambda c: self._always(answer + c).pinball(q), bounds=bounds, options=options).x
        return SummedOutcome(self._always(answer))

    def predict(self, model: Model, values: Mapping[str, Any], *, metric: Metric) -> SummedOutcome:
        folds = [self._fit(for_trial(model, values, self._classes), k) for k in range(len(self))]
        sums, finished, flat, iterations = zip(*folds, strict=True)
        return SummedOutcome(reduce(add, sums), all(finished), all(flat), sum(iterations))

    def explore(self, searches: Sequence[Callable[[Any], None]], model: Model, metric: Metric) -> None:
        """One search after another, as each fit has all the workers."""
        for search in searches:
            search(self)

    def _fit(self, model: Model, k: int) -> SummedOutcome:
        """One fold's outcome. Its features are made anew, so that the workers never hold those of all folds."""
        client, own = self._client, [block.weights for block in self._features.blocks]
        weights = chunks(client, "weights", _training_weights, own, self._folds, k=k)
        if k not in self._learnt:
            self._learnt[k] = self._features.learn(weights)
        features = self._features.encoded(self._learnt[k])
        with quietly():
            features.fit_weighted(model, features.array("weights", weights))
        sent, unit = send(client, model), _Unit.of(features.preprocessing)
        calls = [(sent, *block, folds, k, unit) for block, folds in zip(features.blocks, self._folds, strict=True)]
        sums = total(client, _held_out, calls)
        return SummedOutcome(sums, model.report_.finished, sums.flat, model.report_.iterations)

    def _always(self, answer: str | float) -> Any:
        unit = _Unit.of(self._features.preprocessing)
        return total(self._client, _always, [(it.y, it.weights, answer, unit) for it in self._features.blocks])


class _Unit(NamedTuple):
    """Called on standardised targets, it gives the file's own, in which the folds' sums add up."""

    mean: float
    scale: float

    @classmethod
    def of(cls, preprocessing: Preprocessing) -> "_Unit":
        return cls(preprocessing.target_mean, preprocessing.target_scale)

    def __call__(self, y: Array) -> Array:
        return y if y.dtype.kind == "U" else self.mean + self.scale * y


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


def _held_out(
    model: Any, X: Array, y: Array, weights: Array, folds: Array, k: int, unit: _Unit
) -> Confusion | Residuals:
    rows = (folds == k) & (weights > 0)
    predicted = model.predict(X[rows]) if rows.any() else y[rows]
    return _sums(unit(y[rows]), unit(predicted), weights[rows])


def _always(y: Array, weights: Array, answer: str | float, unit: _Unit) -> Confusion | Residuals:
    return _sums(unit(y[weights > 0]), np.full(np.count_nonzero(weights), answer), weights[weights > 0])


def _sums(right: Array, predicted: Array, weights: Array) -> Confusion | Residuals:
    if right.dtype.kind == "U":
        return Confusion.of_labels(right, predicted, weights)
    return Residuals.of(right, predicted, weights)


def _spreads(X: Array, y: Array, weights: Array) -> tuple[Spread, ...]:
    y = np.zeros(len(y)) if y.dtype.kind == "U" else y
    return tuple(Spread.of(values, weights) for values in (*X.T, y))
