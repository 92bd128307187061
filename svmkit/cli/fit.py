"""The command that makes a model file."""

import io
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from svmkit.base.atomic import check_output, replacing
from svmkit.base.errors import InputError
from svmkit.base.tasks import Task
from svmkit.cli import kinds, options
from svmkit.cli.fit_summary import print_fit
from svmkit.cli.output import progress

if TYPE_CHECKING:
    from svmkit.data import Dataset


def fit(
    data: options.Data,
    output: Annotated[Path, Option("--output", "-o", metavar="MODEL", help="The model file to write.")],
    target: options.Target = None,
    targetless: Annotated[bool, Option("--no-target", help="For one class: every column is a feature.")] = False,
    ignore: options.Ignore = None,
    use: options.Use = None,
    weight: options.Weight = None,
    group: options.Group = None,
    time: Annotated[
        str | None, Option(metavar="COL", help="A column of dates or numbers. Validate only on rows that come later.")
    ] = None,
    checked: Annotated[
        str | None,
        Option(metavar="COL|FILE", help="The right labels of some rows: a column, or a sheet from audit --review."),
    ] = None,
    task: options.Task = None,
    sheet: options.Sheet = None,
    header: options.Header = None,
    variant: options.Variant = None,
    loss: options.Loss = None,
    regularizer: options.Regularizer = None,
    constraints: options.Constraints = None,
    kernel: options.Kernel = None,
    weighting: options.Weighting = None,
    solver: options.Solver = None,
    settings: options.Settings = None,
    tune: Annotated[
        bool, Option("--tune", help="Cross-validate the hyperparameters that have no given value.")
    ] = False,
    metric: options.Metric = None,
    grid: options.Grid = None,
    folds: Annotated[int | None, Option(min=2, metavar="N", help="The folds of --tune.  [default: 5]")] = None,
    seed: Annotated[
        int | None, Option(min=0, max=2**32 - 1, metavar="N", help="The seed of the folds and other random choices.")
    ] = None,
    probability: Annotated[
        bool, Option("--probability", help="Calibrate probabilities, for predict to print.")
    ] = False,
    recall: Annotated[
        float | None, Option(metavar="R", help="Set the threshold that finds this share of the positive class.")
    ] = None,
    positive: Annotated[
        str | None, Option(metavar="LABEL", help="The class that --recall looks for.  [default: the rarer]")
    ] = None,
    interval: Annotated[
        float | None,
        Option(metavar="P", help="Fit intervals that hold this share of new targets, for predict to print."),
    ] = None,
    scale: Annotated[bool, Option(help="Standardise the columns, and a regression target.")] = True,
    transduction: Annotated[
        Path | None, Option(metavar="FILE", help="Write a CSV file of each row's label, given or assigned.")
    ] = None,
    scheduler: options.Scheduler = None,
    json: options.Json = False,
) -> None:
    """Fit a model to a file, and save it.

    The target is the last column. Without --variant, a continuous target selects svr, and any other svm.
    With --checked, the fit learns from those rows how the other labels are wrong, and is scored on them alone.
    A row with an empty target is unlabelled: a transductive variant learns from it, and others leave it out.
    With --scheduler, Parquet is read and fitted on the workers; or, with --tune and one file, they fit its folds.
    """
    given = options.arguments(
        settings,
        loss=loss,
        regularizer=regularizer,
        constraints=constraints,
        kernel=kernel,
        weighting=weighting,
        solver=solver,
        probability=probability or None,
        recall=recall,
        positive=positive,
        interval=interval,
    )
    if seed is not None:
        given.setdefault("random_state", seed)
    search = _search(tune, given, seed, metric=metric, grid=options.grid(grid) or None, folds=folds)
    _check_outputs(data, output, transduction)
    roles: dict[str, Any] = {"target": target, "ignore": ignore or (), "use": use or (), "targetless": targetless}
    roles |= {"weight": weight, "group": group, "time": time}
    flags = {"--probability": probability, "--recall": recall, "--positive": positive, "--transduction": transduction}
    for_classes = [flag for flag, asked in (flags | {"--checked": checked}).items() if asked]
    if interval and not (task or variant):
        task = Task.REGRESSION  # also for a target of few values, such as a grade
    with progress("Reading") as show:
        from svmkit import save
        from svmkit.cli.fitting import Request, fit_file

        request = Request(
            data, header, sheet, roles, task, variant, given, search, scale, for_classes, scheduler, checked
        )
        fitted = fit_file(request, show)
        save(fitted.model, output)
        if transduction:
            _write_labels(transduction, fitted.model, fitted.dataset)
    print_fit(fitted, output, scale, json)


def _search(tune: bool, given: dict[str, Any], seed: int | None, **flags: Any) -> dict[str, Any] | None:
    """The arguments of the search that were given, or None if there is no search."""
    search = {name: value for name, value in flags.items() if value is not None}
    if search and not tune:
        raise InputError(f"--{next(iter(search))} is an option of --tune. Add --tune.")
    if twice := given.keys() & search.get("grid", {}):
        raise InputError(f"{min(twice)} has both a value and a --grid. Keep one.")
    return search | {"random_state": seed or 0} if tune else None


def _check_outputs(data: Path, output: Path, transduction: Path | None) -> None:
    check_output(output, kinds.MODEL, [data])
    if transduction:
        check_output(transduction, kinds.TRANSDUCTION, [data], "--transduction")
        if transduction.resolve() == output.resolve():
            raise InputError("-o and --transduction name the same file. Give each its own.")


def _write_labels(path: Path, model: Any, dataset: "Dataset") -> None:
    from svmkit.data import write_csv

    labels, known = dataset.y.astype(object), dataset.labelled
    if not known.all():
        labels[~known] = model.predict(dataset.table.take(~known))
    labels[dataset.table.vacant] = ""
    columns = {
        "row": range(1, len(labels) + 1),
        **{name: dataset.table.text(name) for name in dataset.table.identifiers},
        "label": labels,
        "source": ["given" if k else "assigned" for k in known],
    }
    write_csv(text := io.StringIO(), {name: list(map(str, cells)) for name, cells in columns.items()})
    with replacing(path) as file:
        file.write(text.getvalue().encode())
