"""A Parquet table whose columns have roles, and whose rows only the workers read."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from svmkit.base.tasks import Task
from svmkit.dask.tables.survey import Notations, notations_of, read_span, spans_of, survey
from svmkit.data import Dataset, Table
from svmkit.data.cycles import PERIODS
from svmkit.data.dataset import check_groups, weights_in
from svmkit.data.parquet_table import ParquetTable, Span
from svmkit.data.targets import target_values
from svmkit.estimators.table.roles import dataset_for


@dataclass(frozen=True)
class Roles:
    """What a worker needs to turn a span into rows to learn from. `classes` is None in regression."""

    features: list[str]
    text_features: frozenset[str]
    task: Task
    target: str
    classes: list[str] | None
    weight: str | None
    group: str | None
    notations: Notations
    dates: Mapping[str, str]

    def read(self, span: Span) -> Dataset:
        """The span's rows that a model learns from, which may be none."""
        names = dict.fromkeys([*self.features, *filter(None, [self.target, self.weight, self.group])])
        table = read_span(span, list(names), self.notations)
        if self.group:
            check_groups(table.column(self.group))
        weights = weights_in(table.column(self.weight)) if self.weight else np.ones(len(table))
        y = np.zeros(len(table))
        if self.target:
            y = target_values(table.column(self.target), self.classes, may_lack=True)
        rows = Dataset(
            table, self.features, self.text_features, self.target, self.task, y, weights, [], dates=self.dates
        )
        if not self.task.supervised:
            return rows.without_vacant_rows()
        return rows if rows.labelled.all() else rows.take(rows.labelled)


@dataclass(frozen=True, eq=False)
class RemoteDataset:
    """`tallied` is the `Dataset` of the columns' tallies: it has the roles and the notes, but no real rows."""

    client: Any
    tallied: Dataset
    roles: Roles
    spans: list[Span]

    @classmethod
    def of(
        cls, client: Any, stored: ParquetTable, variants: Sequence[str], task: str | None, **given: Any
    ) -> "RemoteDataset":
        """As `dataset_for`, by the same rules."""
        columns = Table.of_names(stored.source, stored.names)
        # A misspelt name is refused before any pass.
        columns.column(given.get("target"))
        weight, group = (name and columns.name(name) for name in (given.get("weight"), given.get("group")))
        aside = {weight, group, *map(columns.name, given.get("ignore", ()))}
        table = survey(client, stored, stored.names, stored.text - aside)
        tallied = dataset_for(table, variants, task, **given, takes_text=False)
        if tallied.task.supervised:
            tallied.check_missing_labels()
        features, target = list(map(str, tallied.features)), tallied.target_name
        classes = table.column(target).distinct() if target and not tallied.task.numbers else None
        roles = Roles(
            features,
            tallied.text_features,
            tallied.task,
            target,
            classes,
            weight,
            group,
            notations_of(table),
            tallied.dates,
        )
        return cls(client, tallied, roles, spans_of(stored, _width(table, roles)))

    def __len__(self) -> int:
        """The rows that a model learns from."""
        if not self.roles.task.supervised:
            return sum(len(span.rows) for span in self.spans)
        return self.tallied.table.column(self.roles.target).filled_count


def _width(table: Table, roles: Roles) -> int:
    categories = sum(len(table.column(name).counts) - 1 for name in roles.text_features.difference(roles.dates))
    return len(roles.features) + categories + 2 * len(PERIODS) * len(roles.dates)
