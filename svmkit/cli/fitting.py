"""How `fit` gets from the data to a model."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from svmkit.base.backend import backend
from svmkit.base.errors import IncompatibleParts, InputError
from svmkit.base.tasks import Task
from svmkit.cli.fit_summary import FitSummary
from svmkit.cli.output import say
from svmkit.cli.scheduler import check_parquet, cluster
from svmkit.data import Dataset, Table, read_table
from svmkit.data.checked import checked_source, with_checked
from svmkit.data.column import Column
from svmkit.estimators.composed import compose
from svmkit.estimators.table import TableModel
from svmkit.estimators.table.roles import DEFAULT_VARIANTS, assumed_shares, dataset_for
from svmkit.parts.base import Part
from svmkit.workflows.tables.training import LocalTable, TrainingTable

Show = Callable[[object], None]


@dataclass(frozen=True)
class Request:
    """What the options ask for. `arguments` are for `compose`, and `search` for tuning, or None without it."""

    data: Path
    header: bool | None
    sheet: str | None
    roles: dict[str, Any]
    task: str | None
    variant: str | None
    arguments: dict[str, Any]
    search: dict[str, Any] | None
    scale: bool
    for_classes: list[str]
    """The given flags that only a classifier takes."""
    scheduler: str | None
    checked: str | None

    @property
    def variants(self) -> list[str]:
        return [self.variant] if self.variant else []

    @property
    def is_partitioned(self) -> bool:
        """One file that is tuned is read here, so that it can have any kernel, and the folds that it has locally."""
        return self.scheduler is not None and (self.search is None or self.data.is_dir())

    def model_for(self, task: Task) -> Any:
        if self.for_classes and not task.classes:
            raise InputError(
                f"{self.for_classes[0]} is for classes, and this task is {task}. Drop it, or check --target."
            )
        return compose(self.variant or DEFAULT_VARIANTS[task], **self.arguments)


def fit_file(request: Request, show: Show) -> FitSummary:
    """Read the data, and fit or tune the model."""
    with cluster(request.scheduler, _parts_on_partitions(request) if request.is_partitioned else ()) as client:
        table = _opened(request, client)
        dataset, notes = table.dataset, _announce(table, show)
        tuning = None if request.search is None else table.tune(show, **request.search)
        model, classes = tuning.model if tuning else table.fit(show), dataset.task.labels
        return FitSummary(
            model,
            dataset,
            tuning,
            notes,
            rows=table.used,
            labels=table.labels() if classes else Counter(),
            groups=table.groups(),
            assumed_shares=assumed_shares(model.model_, dataset) if classes else None,
            support=len(model.support_),
            given_up=_given_up(model, table.weights()),
            checked=table.checked_rows(model, show) if isinstance(table, LocalTable) else None,
        )


def _opened(request: Request, client: Any) -> TrainingTable:
    if not request.is_partitioned:
        table = read_table(request.data, header=request.header, sheet=request.sheet)
        dataset = _dataset(request, table)
        return LocalTable(dataset, request.model_for(dataset.task), request.scale, client)
    from svmkit.data.parquet_table import ParquetTable

    stored = ParquetTable.open(request.data)
    remote = backend().RemoteDataset.of(client, stored, request.variants, request.task, **request.roles)
    backend().parts_on_partitions(model := request.model_for(remote.roles.task), request.search)
    return backend().RemoteTable(remote, model, request.scale)


def _dataset(request: Request, table: Table) -> Dataset:
    roles, source = request.roles, None if request.checked is None else checked_source(table, request.checked)
    if isinstance(source, Column):
        roles = roles | {"ignore": [*roles["ignore"], source.name]}
        # A column that was added for the checks is often the last.
        if roles["target"] is None and table.column(None) is source and len(table.columns) > 1:
            roles["target"] = table.columns[-2].name
        if table.column(roles["target"]) is source:
            raise InputError(f"Column {source.name!r} cannot be both the target and --checked. Name another --target.")
    dataset = dataset_for(table, request.variants, request.task, **roles)
    return dataset if source is None else with_checked(dataset, source)


def _parts_on_partitions(request: Request) -> list[Part]:
    """The parts that the fit may use. What cannot run, whatever the target turns out to be, is refused here."""
    check_parquet(
        request.data, str(request.scheduler), request.sheet, "Add --tune to spread its folds, drop --scheduler"
    )
    if "--transduction" in request.for_classes:
        raise InputError("--transduction needs all rows on this machine. Drop --scheduler, or use predict with --keep.")
    for flag, given in (("--time", request.roles["time"]), ("--checked", request.checked)):
        if given is not None:
            raise InputError(
                f"{flag} needs all rows on this machine. Drop --scheduler, or tune one file, not a folder."
            )
    parts, refusals = [], []
    for task in [Task(request.task)] if request.task else [Task.CLASSIFICATION, Task.REGRESSION]:
        try:
            parts += backend().parts_on_partitions(request.model_for(task), request.search)
        except InputError as error:
            refusals.append(error)
    if not parts:
        raise max(refusals, key=lambda error: isinstance(error, IncompatibleParts))
    return parts


def _announce(table: TrainingTable, show: Show) -> list[str]:
    """Say the notes on the data before the long wait, and return them."""
    dataset, rows, used = table.dataset, table.rows, table.used
    notes = list(dataset.notes)
    if used < rows:
        advice = " transductive_svm would learn from them." * dataset.task.classes
        lack = "a target" if dataset.task.supervised else "any value"
        notes.append(f"Rows without {lack}, left out: {rows - used:,}.{advice}")
    for note in notes:
        say("Note", note)
    show(f"Fitting {used:,} rows")
    return notes


def _given_up(model: TableModel, weights: Any) -> int:
    """The rows whose label a robust loss, or a model of label noise, has left with next to none of its weight."""
    robust = model.report_.status == "stationary" or hasattr(model, "noise_")
    return int((model.weights_ < 1e-3 * weights).sum()) if robust else 0
