"""The two ways in which `fit` gets from data to a model: with the rows here, or with the rows on a cluster."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from svmkit.base.errors import IncompatibleParts, InputError
from svmkit.cli.fit_summary import FitSummary
from svmkit.cli.output import say
from svmkit.cli.scheduler import check_parquet, cluster
from svmkit.dask.partitions.refusals import COLLECT
from svmkit.data import Dataset, read_table
from svmkit.estimators.composed import compose
from svmkit.estimators.model import Model
from svmkit.estimators.record import FitContext
from svmkit.estimators.table import TableModel
from svmkit.estimators.table.roles import DEFAULT_VARIANTS, assumed_shares, dataset_for, rows_for, unlabel
from svmkit.parts.base import Part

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

    @property
    def variants(self) -> list[str]:
        return [self.variant] if self.variant else []

    @property
    def is_partitioned(self) -> bool:
        """One file that is tuned is read here, so that it can have any kernel, and the folds that it has locally."""
        return self.scheduler is not None and (self.search is None or self.data.is_dir())

    def model_for(self, task: str) -> Any:
        if self.for_classes and task != "classification":
            raise InputError(
                f"{self.for_classes[0]} is for classes, and this task is {task}. Drop it, or check --target."
            )
        return compose(self.variant or DEFAULT_VARIANTS[task], **self.arguments)


def fit_in_memory(request: Request, show: Show) -> tuple[FitSummary, Dataset]:
    """The fit, and all rows of the file. A cluster only takes the folds of a search."""
    with cluster(request.scheduler) as client:
        table = read_table(request.data, header=request.header, sheet=request.sheet)
        dataset = dataset_for(table, request.variants, request.task, **request.roles)
        model = request.model_for(dataset.task)
        dataset = unlabel(dataset, model)
        used = rows_for(model, dataset)
        notes, tuning = _announce(dataset, len(dataset), len(used), show), None
        if request.search is None:
            model = TableModel(model, scale=request.scale).fit_dataset(used, FitContext(watch=show))
        else:
            from svmkit.workflows.tuning import tune_dataset

            tuning = tune_dataset(model, used, request.scale, watch=show, scheduler=client, **request.search)
            model = tuning.model
    classes = dataset.task == "classification"
    fitted = FitSummary(
        model,
        used,
        tuning,
        notes,
        rows=len(used),
        labels=Counter(used.y.tolist() if classes else ()),
        groups=None if used.groups is None else f"{len(set(used.groups.tolist())):,}",
        assumed_shares=assumed_shares(model.model_, used) if classes else None,
        support=len(model.support_),
        given_up=_given_up(model, 1 if used.weights is None else used.weights),
    )
    return fitted, dataset


def fit_on_partitions(request: Request, show: Show) -> FitSummary:
    from svmkit.dask.tables.dataset import RemoteDataset
    from svmkit.dask.tables.features import RemoteFeatures
    from svmkit.data.parquet_table import ParquetTable

    assert request.scheduler is not None
    check_parquet(request.data, request.scheduler, request.sheet, "Add --tune to spread its folds, drop --scheduler")
    with cluster(request.scheduler, _parts_on_partitions(request)) as client:
        stored = ParquetTable.open(request.data)
        dataset = RemoteDataset.of(client, stored, request.variants, request.task, **request.roles)
        roles = dataset.roles
        model = request.model_for(roles.task)
        _checked_parts(model, request)
        notes, tuning = _announce(dataset.tallied, len(stored), len(dataset), show), None
        features = RemoteFeatures.of(dataset, request.scale)
        if request.search is None:
            model = features.fit(model, show)
        else:
            from svmkit.dask.workflows.partitioned_folds import tune_partitions

            tuning = tune_partitions(model, features, watch=show, **request.search)
            model = tuning.model
        groups = dataset.tallied.table.column(roles.group) if roles.group else None
        return FitSummary(
            model,
            dataset.tallied,
            tuning,
            notes,
            rows=features.labels.total(),
            labels=features.labels,
            groups=groups.amount(len(groups.distinct())) if groups else None,
            assumed_shares=None,
            support=len(model.support_),
            given_up=_given_up(model, features.array("weights")),
        )


def _parts_on_partitions(request: Request) -> list[Part]:
    """The parts that the fit may use. What cannot run, whatever the target turns out to be, is refused here."""
    if "--transduction" in request.for_classes:
        raise InputError("--transduction needs all rows on this machine. Drop --scheduler, or use predict with --keep.")
    parts, refusals = [], []
    for task in [request.task] if request.task in DEFAULT_VARIANTS else ["classification", "regression"]:
        try:
            parts += _checked_parts(request.model_for(str(task)), request)
        except InputError as error:
            refusals.append(error)
    if not parts:
        raise max(refusals, key=lambda error: isinstance(error, IncompatibleParts))
    return parts


def _checked_parts(model: Model, request: Request) -> list[Part]:
    models = [model]
    if request.search is not None:
        from svmkit.dask.workflows.partitioned_folds import summed_metric
        from svmkit.workflows.tuning.tuner import models_in, supervised

        models = models_in(supervised(model), request.search.get("grid", {}))
    for each in models:
        try:
            each.check_partitioned()
        except IncompatibleParts as error:
            reason = str(error).removesuffix(COLLECT).strip()
            raise IncompatibleParts(f"{reason} Or drop --scheduler, if the rows fit in memory.") from None
    if request.search is not None:
        summed_metric(request.search.get("metric"), models)
    return [part for each in models for part in each.recipe().parts()]


def _announce(dataset: Dataset, rows: int, used: int, show: Show) -> list[str]:
    """Say the notes on the data before the long wait, and return them."""
    notes = list(dataset.notes)
    if used < rows:
        advice = " transductive_svm would learn from them." * (dataset.task == "classification")
        lack = "any value" if dataset.task == "outliers" else "a target"
        notes.append(f"Rows without {lack}, left out: {rows - used:,}.{advice}")
    for note in notes:
        say("Note", note)
    show(f"Fitting {used:,} rows")
    return notes


def _given_up(model: Model, weights: Any) -> int:
    """The rows that a robust loss has left with next to none of their weight."""
    return int((model.weights_ < 1e-3 * weights).sum()) if model.report_.status == "stationary" else 0
