"""The command that compares variants under noise."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from svmkit.base.atomic import check_output, replacing
from svmkit.base.errors import FitError, InputError, suggestion
from svmkit.base.tasks import Task
from svmkit.cli import kinds, options
from svmkit.cli.output import console, progress, say
from svmkit.cli.scheduler import cluster

if TYPE_CHECKING:
    from svmkit.data import Dataset
    from svmkit.estimators.model import Model
    from svmkit.workflows.comparison import Comparison

_NOISES = {
    Task.CLASSIFICATION: ["flip_one=0,0.2,0.4", "far=0.15"],
    Task.REGRESSION: ["outliers=0,0.1,0.2"],
}
_FORMATS = ("table", "json", "csv", "latex")
_SUFFIXES = dict(zip((".txt", ".json", ".csv", ".tex"), _FORMATS, strict=True))
_NOISE_HELP = (
    "A share of the training rows for flip, flip_one, flip_near, far, leverage, outliers or hide; standard deviations "
    "for features, gaussian or uniform. As in flip=0,0.2 or hide=0.9+flip=0.1, or clean. test_features and "
    "test_leverage change the test rows. Repeatable."
)

Variants = Annotated[
    list[str] | None,
    Option("--variant", metavar="[NAME=]SPEC", help='A variant, such as "svm(kernel=rbf, C=10)"; repeatable.'),
]


def compare(
    data: Annotated[list[Path] | None, Argument(metavar="[DATA]...", help="Data files.")] = None,
    target: options.Target = None,
    ignore: options.Ignore = None,
    use: options.Use = None,
    weight: options.Weight = None,
    group: options.Group = None,
    time: Annotated[
        str | None, Option(metavar="COL", help="A column of dates or numbers. Each fold is tested on later rows only.")
    ] = None,
    task: options.Task = None,
    sheet: options.Sheet = None,
    header: options.Header = None,
    variants: Variants = None,
    baselines: Annotated[
        list[str] | None,
        Option(
            "--baseline", metavar="NAME", help="Add a model that is no SVM: logistic, ridge or boosting; repeatable."
        ),
    ] = None,
    kernel: Annotated[str | None, Option(metavar="SPEC", help="The kernel for variants that do not name one.")] = None,
    settings: options.Settings = None,
    noises: Annotated[list[str] | None, Option("--noise", metavar="KIND=LEVEL", help=_NOISE_HELP)] = None,
    tune: Annotated[bool, Option("--tune", help="Tune each fit on inner folds of its training rows.")] = False,
    grid: Annotated[
        list[str] | None, Option(metavar="KEY=V,V", help="Values to try, in the variants that have KEY; repeatable.")
    ] = None,
    metric: Annotated[
        str | None, Option(metavar="NAME", help="What to score and tune by.  [default: balanced_accuracy, or rmse]")
    ] = None,
    folds: Annotated[int, Option(min=2, help="The number of folds, outer and inner.")] = 5,
    repeats: Annotated[int, Option(min=1, help="How often to cross-validate, on new folds and new noise.")] = 1,
    seed: Annotated[int, Option(min=0, help="The seed of the folds and the noise.")] = 0,
    scale: Annotated[bool, Option(help="Standardise the columns, and a regression target.")] = True,
    jobs: Annotated[int, Option(metavar="N", help="The cores to use, here or on the cluster; -1 is all.")] = -1,
    cache: Annotated[Path, Option(metavar="FOLDER", help="Where finished fits are kept.")] = Path(".svmkit_cache"),
    no_cache: Annotated[bool, Option("--no-cache", help="Run every fit again, without the cache.")] = False,
    style: Annotated[str | None, Option("--format", metavar="FORMAT", help="table, json, csv or latex.")] = None,
    outputs: Annotated[
        list[Path] | None,
        Option("--output", "-o", metavar="FILE", help="Also write a .json, .csv, .tex or .txt file; repeatable."),
    ] = None,
    scheduler: options.Scheduler = None,
    json: options.Json = False,
) -> None:
    """Compare variants on data sets, as the training rows get noisier.

    Every variant sees the same folds and the same corruptions, and is scored on the same test rows.
    Run an interrupted command again, and it resumes. With no file, this tries some noise on
    scikit-learn's breast cancer data, or its diabetes data in regression.
    """
    style = _style(style, json)
    for path in outputs or ():
        check_output(path, kinds.by_suffix(path, kinds.COMPARISONS), data or ())
    shared = options.arguments(settings, kernel=kernel)
    table = {
        "target": target,
        "ignore": ignore or (),
        "use": use or (),
        "weight": weight,
        "group": group,
        "time": time,
        "header": header,
        "sheet": sheet,
    }
    with cluster(scheduler) as client:
        datasets, models = _inputs(data, variants, shared, task, table)
        with _bar(resumable=not no_cache) as watch:
            from svmkit.workflows import comparison

            result = comparison.compare(
                datasets,
                models,
                noises or ([] if data else _NOISES.get(next(iter(datasets.values())).task, [])),
                baseline=baselines or (),
                tune=tune,
                grid=options.grid(grid),
                metric=metric,
                folds=folds,
                repeats=repeats,
                random_state=seed,
                scale=scale,
                n_jobs=jobs,
                cache=None if no_cache else cache,
                watch=watch,
                scheduler=client,
            )
    _report(result, style, outputs or ())


def _inputs(
    data: list[Path] | None, variants: list[str] | None, shared: dict[str, Any], task: str | None, table: dict[str, Any]
) -> tuple[dict[str, "Dataset"], dict[str, "Model"]]:
    """The data sets and the models by name, after the notes on each file."""
    with progress("Reading", compiles=False):
        from svmkit.workflows.comparison.experiment import USUAL_VARIANTS
        from svmkit.workflows.comparison.inputs import datasets_of, models_of

        models = models_of(variants or (), **shared)
        datasets = datasets_of(data or None, models, task, **table)
        found = next(iter(datasets.values())).task
    for name, dataset in datasets.items() if data else ():
        classes = f", with {len(set(dataset.y[dataset.labelled]))} classes" if found.classes else ""
        say("Note", f"{name}: {len(dataset):,} rows. The target is {dataset.target_name!r}{classes}.")
        for note in dataset.notes:
            say("Note", f"{name}: {note}")
    return datasets, models or models_of(USUAL_VARIANTS[found], **shared)


def _report(result: "Comparison", style: str, outputs: Sequence[Path]) -> None:
    for path in outputs:
        with replacing(path) as file:
            file.write(_text(result, _SUFFIXES[path.suffix.lower()]).encode())
    if style == "table" and sys.stdout.isatty():
        _print_tables(result)
    else:
        sys.stdout.write(_text(result, style))
    if failed := sum(score.failed for score in result.scores):
        raise FitError(f"{failed} of {len(result.fits)} fits failed. The warnings above say why.")


def _style(style: str | None, json: bool) -> str:
    style = (style or ("json" if json else "table")).lower()
    if style not in _FORMATS:
        raise InputError(f"There is no format {style!r}. {suggestion(style, _FORMATS)}")
    if json and style != "json":
        raise InputError(f"--json and --format {style} exclude each other. Write the second to a file with -o.")
    return style


def _text(result: "Comparison", style: str) -> str:
    return f"{result}\n" if style == "table" else getattr(result, f"to_{style}")()


def _print_tables(result: "Comparison") -> None:
    from rich import box
    from rich.table import Column, Table
    from rich.text import Text

    from svmkit.workflows.comparison.formats import blocks

    screen = console()
    for block in blocks(result):
        first, *others = block.header
        columns = [Column(first, overflow="fold"), *(Column(n, justify="right", overflow="fold") for n in others)]
        table = Table(*columns, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 0, 0, 1))
        for r, row in enumerate(block.rows):
            cells = [Text(cell, "bold green" if (r, c) in block.best else "") for c, cell in enumerate(row)]
            table.add_row(*cells, end_section=r + 1 == len(result.variants))
        screen.print(block.title, style="bold cyan")
        screen.print(table)
        screen.print(*block.notes, "", sep="\n", style="dim")


@contextmanager
def _bar(resumable: bool) -> Iterator[Callable[[int, int], None]]:
    """A function that shows how many fits are done: as a bar, or in a log as an occasional line."""
    counts: list[int] = []
    try:
        with _display() as show:

            def watch(done: int, total: int) -> None:
                if done and not counts:
                    say("Note", f"{done:,} of {total:,} fits come from the cache.")
                counts[:] = done, total
                show(done, total)

            yield watch
    except KeyboardInterrupt:
        if not (resumable and counts):
            raise
        say("Interrupted", f"{counts[0]:,} of {counts[1]:,} fits are done. Run the same command to resume.")
        raise SystemExit(130) from None


@contextmanager
def _display() -> Iterator[Callable[[int, int], None]]:
    if not sys.stderr.isatty():
        with progress("") as log:
            yield lambda done, total: log(f"{done:,} of {total:,} fits")
        return
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn, TimeRemainingColumn

    columns = "Fits", BarColumn(), MofNCompleteColumn(), TimeElapsedColumn(), "left", TimeRemainingColumn()
    # The estimate looks far back, as the variants take turns and differ in speed.
    with Progress(
        *columns, console=console(stderr=True), transient=True, redirect_stdout=False, speed_estimate_period=3600
    ) as display:
        task = display.add_task("", total=None)
        yield lambda done, total: display.update(task, completed=done, total=total)
