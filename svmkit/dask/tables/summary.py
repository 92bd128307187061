"""Learning a table's preprocessing from sums over its spans."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from operator import itemgetter

import numpy as np

from svmkit.base.arrays import Array
from svmkit.dask.client.tasks import merged
from svmkit.dask.partitions.selection import Bins, Brackets, medians
from svmkit.dask.tables.dataset import RemoteDataset, Roles
from svmkit.dask.tables.survey import MOST_WORDS, merge_tallies
from svmkit.dask.tables.tally import Tally
from svmkit.data import Preprocessing
from svmkit.data.encoders import Numeric, OneHot
from svmkit.data.parquet_table import Span
from svmkit.data.spread import Spread
from svmkit.estimators.validation import check_some_weight


@dataclass(frozen=True, eq=False)
class Sums:
    """`rows` has an entry for each span, and `labels` likewise counts the rows of each class.

    The rest are of the rows with a weight. A numeric column has the spread of its filled cells, and the weight
    of its empty ones.
    """

    rows: list[int]
    labels: list[Counter[str]]
    weighted_labels: Counter[str]
    target: Spread
    words: list[Tally]
    spreads: list[Spread]
    gaps: Array


def learn(dataset: RemoteDataset, scale: bool) -> tuple[Preprocessing, Sums]:
    """What `Preprocessing.learn` would give on all the rows, to rounding."""
    client, roles = dataset.client, dataset.roles
    read = client.map(_summed, dataset.spans, roles=roles, pure=False)
    parts, numbers = (client.map(itemgetter(k), read, pure=False) for k in (0, 1))
    del read
    sums = merged(client, _merge, parts)
    check_some_weight(sums.target.weight)
    fills = medians(
        lambda brackets: merged(client, _add, client.map(_binned, numbers, within=brackets, pure=False))
    ).tolist()

    encoders: dict[str, Numeric | OneHot] = {tally.name: OneHot.learn(tally) for tally in sums.words}
    for k, name in enumerate(_numeric(roles)):
        if not np.isnan(fills[k]):
            filled = Spread.merge([sums.spreads[k], Spread(sums.gaps[k], fills[k])])
            encoders[name] = Numeric(name, fills[k], *(filled.scaling if scale else (0.0, 1.0)))
        else:
            encoders[name] = Numeric.unused(name)
    mean, deviation = sums.target.scaling if scale and roles.task == "regression" else (0.0, 1.0)
    usual = sums.weighted_labels.most_common(1)[0][0] if roles.task == "outliers" and sums.weighted_labels else None
    in_order = [encoders[name] for name in roles.features]
    learnt = Preprocessing(dataset.tallied.table.names, True, in_order, None, roles.target, mean, deviation, usual)
    return learnt.remembering(dataset.tallied), sums


def _numeric(roles: Roles) -> list[str]:
    return [name for name in roles.features if name not in roles.text_features]


def _summed(span: Span, roles: Roles) -> tuple[Sums, tuple[list[Array], Array]]:
    """The span's sums; and its numeric columns with their weights, which the medians go over several times."""
    rows = roles.read(span)
    assert rows.weights is not None
    counted = rows if rows.weights.all() else rows.take(rows.weights > 0)
    weights = rows.weights[rows.weights > 0]
    columns = [column.numbers() for column in counted.table.named(_numeric(roles))]
    empty = list(map(np.isnan, columns))
    labels, weighted = (Counter(own.y[own.labelled].tolist() if roles.classes else ()) for own in (rows, counted))
    sums = Sums(
        rows=[len(rows)],
        labels=[labels],
        weighted_labels=weighted,
        target=Spread.of(counted.y if roles.task == "regression" else np.zeros(len(weights)), weights),
        words=[Tally.of(column, MOST_WORDS) for column in counted.table.named(sorted(roles.text_features))],
        spreads=[Spread.of(values, weights * ~gaps) for values, gaps in zip(columns, empty, strict=True)],
        gaps=np.array([weights @ gaps for gaps in empty]),
    )
    return sums, (columns, weights)


def _binned(numbers: tuple[list[Array], Array], within: Brackets | None) -> Bins:
    return Bins.of(*numbers, within)


def _add(parts: Sequence[Bins]) -> Bins:
    return sum(parts[1:], parts[0])


def _merge(parts: Sequence[Sums]) -> Sums:
    return Sums(
        rows=[count for part in parts for count in part.rows],
        labels=[counts for part in parts for counts in part.labels],
        weighted_labels=sum((part.weighted_labels for part in parts), Counter()),
        target=Spread.merge(part.target for part in parts),
        words=merge_tallies([part.words for part in parts]),
        spreads=list(map(Spread.merge, zip(*(part.spreads for part in parts), strict=True))),
        gaps=np.sum([part.gaps for part in parts], axis=0),
    )
