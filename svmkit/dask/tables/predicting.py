"""A model's predictions and metrics for a Parquet table, worked out span by span on the workers."""

from collections.abc import Callable, Generator
from contextlib import closing
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any, TypeVar

from svmkit.base.errors import InputError
from svmkit.dask.client.sums import add
from svmkit.dask.client.tasks import in_order, send
from svmkit.dask.tables.survey import Notations, notations_of, read_span, spans_of, survey
from svmkit.data import Table
from svmkit.data.encoders import Unseen
from svmkit.data.parquet_table import ParquetTable, Span
from svmkit.estimators.table import preprocessing_of, unwrapped
from svmkit.workflows.judging.cases import Cases, labels_of
from svmkit.workflows.judging.evaluation import Evidence, report

T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class _Errand:
    """What each span's task needs, sent once."""

    model: Any
    function: Callable[[Any, Table], Any]
    names: list[str]
    source: str
    notations: Notations

    def run(self, span: Span) -> tuple[Any, list[Unseen]]:
        table = Table(self.source, read_span(span, self.names, self.notations).columns, has_header=True)
        preprocessing = preprocessing_of(self.model)
        return self.function(self.model, table), preprocessing.unseen(table) if preprocessing else []


def for_each_span(
    client: Any, model: Any, stored: ParquetTable, function: Callable[[Any, Table], T], watch: Callable[[str], None]
) -> Generator[T, None, None]:
    """The function's result for the model and each span's table, in order. Unseen categories are warned of last."""
    text = survey(client, stored, sorted(stored.text & set(stored.names)))
    notations = dict(notations_of(text))
    if preprocessing := preprocessing_of(model):
        marks = preprocessing.marks_for({column.name: column for column in text.columns})
        notations = {name: (marks.get(name, own), unit) for name, (own, unit) in notations.items()}
    sent = send(client, _Errand(model, function, stored.names, stored.source, notations))
    spans, unseen, done = spans_of(stored, unwrapped(model).n_features_in_), dict[str, Unseen](), 0
    with closing(in_order(client, _Errand.run, ((sent, span) for span in spans))) as results:
        for span, (result, own) in zip(spans, results, strict=True):
            for new in own:
                old = unseen.get(new.name, new._replace(cells=0))
                unseen[new.name] = old._replace(cells=old.cells + new.cells)
            watch(f"{(done := done + len(span.rows)):,} of {len(stored):,} rows")
            yield result
    for column in unseen.values():
        column.warn()


def check_scorable(model: Any) -> None:
    if model.task.grouped:
        raise InputError("A ranking is scored group by group, in one process. Drop --scheduler.")
    if not model.task.supervised:
        raise InputError(
            "A one-class model is scored by ranking all rows, which takes one machine. "
            "Drop --scheduler, or use predict with --keep."
        )


def evaluate(
    client: Any, model: Any, stored: ParquetTable, target: str | None, watch: Callable[[str], None]
) -> dict[str, Any]:
    """As `svmkit.evaluate`, for a model that `check_scorable` accepts."""
    evidence = reduce(add, filter(None, for_each_span(client, model, stored, partial(_evidence, target), watch)), None)
    return report(evidence, labels_of(unwrapped(model)), stored.source)


def _evidence(target: str | None, model: Any, table: Table) -> Evidence | None:
    return Evidence.of(Cases.of(model, table, target, is_part=True))
