"""What a table's preprocessing is learnt from. The summaries of a table's parts add up to that of the whole."""

from collections import Counter
from typing import Any, NamedTuple

import numpy as np

from svmkit.data.cycles import DateLearner
from svmkit.data.dataset import Dataset
from svmkit.data.encoders import Numeric, OneHot
from svmkit.data.spread import Spread
from svmkit.data.words import Text


class Summary(NamedTuple):
    """Of the rows with a weight: how many have each label, the target's spread, and a summary of each input column."""

    labels: Counter[str]
    target: Spread
    columns: tuple[Any, ...]

    @classmethod
    def of(cls, rows: Dataset) -> "Summary":
        rows = counted(rows)
        weights = np.ones(len(rows)) if rows.weights is None else rows.weights
        labels = Counter(rows.y[rows.labelled].tolist() if rows.y.dtype.kind == "U" else ())
        target = Spread.of(rows.y, weights) if rows.task.units else Spread(float(weights.sum()))
        columns = () if isinstance(rows.features, range) else rows.table.named(rows.features)
        return cls(labels, target, tuple(encoder_of(rows, it.name).summarise(it, weights) for it in columns))


def encoder_of(dataset: Dataset, name: str) -> Any:
    """What can `summarise` an input column, and `learn` its encoder."""
    if name in dataset.dates:
        return DateLearner(dataset.dates[name])
    if name in dataset.free_text:
        return Text
    return OneHot if name in dataset.text_features else Numeric


def counted(dataset: Dataset) -> Dataset:
    """Without the rows of weight 0."""
    return dataset if dataset.weights is None or dataset.weights.all() else dataset.take(dataset.weights > 0)
