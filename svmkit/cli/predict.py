"""The commands that use a model file: predict, evaluate and inspect."""

import sys
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple

from typer import Argument, Option

from svmkit.base.errors import InputError
from svmkit.cli import options
from svmkit.cli.embed import counting_images
from svmkit.cli.judgement_text import print_evaluation, print_inspection
from svmkit.cli.output import print_json, progress, say
from svmkit.cli.prediction_text import PredictionText
from svmkit.cli.scheduler import check_parquet, cluster
from svmkit.images.defaults import BATCH_SIZE

if TYPE_CHECKING:
    from svmkit.data import Table
    from svmkit.data.parquet_table import ParquetTable


def predict(
    model_file: options.ModelFile,
    data: options.DataOrImages,
    keep: options.Keep = None,
    threshold: Annotated[
        float | None, Option(metavar="P", help="Predict the positive class from this probability on.")
    ] = None,
    positive: Annotated[
        str | None, Option(metavar="LABEL", help="The class that --threshold is for.  [default: that of the fit]")
    ] = None,
    sheet: options.Sheet = None,
    header: options.Header = None,
    labels: options.Labels = None,
    weights: options.Weights = None,
    device: options.Device = "auto",
    batch_size: options.BatchSize = BATCH_SIZE,
    scheduler: options.Scheduler = None,
    json: options.Json = False,
) -> None:
    """Print CSV with a column `prediction`, one line for each row of the file.

    A model from `fit --probability` adds a column `probability_LABEL` for each class, and one from
    `fit --interval` the columns `lower` and `upper`. A one-class model gives 1 for an inlier and -1 for an outlier.
    A model of images takes a folder, and puts the column `file` first.
    With --scheduler, the workers read and predict Parquet, and the lines are printed as they come.
    """
    from svmkit import load
    from svmkit.workflows.tables import with_threshold

    model, images = load(model_file), _Images(labels, None, weights, device, batch_size)
    if threshold is not None:
        model = with_threshold(model, threshold, positive)
    elif positive is not None:
        raise InputError("--positive is an option of --threshold. Add --threshold.")
    text = PredictionText(keep or (), json, sys.stdout.isatty())
    if scheduler is None:
        with opened(model, data, header, sheet, images) as table:
            stretch = text.stretch(model, table)
        return text.print([stretch])
    from svmkit.dask.tables.predicting import for_each_span

    # A spinner would write over the lines on a terminal.
    with (
        _on_cluster(model, data, sheet, images, scheduler, shows=not text.terminal) as (client, stored, show),
        closing(for_each_span(client, model, stored, text.stretch, show)) as stretches,
    ):
        text.print(stretches)


def evaluate(
    model_file: options.ModelFile,
    data: options.DataOrImages,
    target: options.Target = None,
    group: Annotated[str | None, Option(metavar="COLUMN", help="A ranking's groups.  [default: as in fit]")] = None,
    sheet: options.Sheet = None,
    header: options.Header = None,
    labels: options.Labels = None,
    weights: options.Weights = None,
    device: options.Device = "auto",
    batch_size: options.BatchSize = BATCH_SIZE,
    scheduler: options.Scheduler = None,
    json: options.Json = False,
) -> None:
    """Score a model on a file, or a folder of images, that has the right answers.

    Each metric comes with its 95% interval, and with what one answer for all rows would score.
    """
    from svmkit import load
    from svmkit.workflows.judging import evaluate

    model, images = load(model_file), _Images(labels, target if labels else None, weights, device, batch_size)
    if scheduler is None:
        with opened(model, data, header, sheet, images) as table:
            scores = evaluate(model, table, None if labels else target, group)
    else:
        from svmkit.dask.tables import predicting

        predicting.check_scorable(model)
        with _on_cluster(model, data, sheet, images, scheduler) as (client, stored, show):
            scores = predicting.evaluate(client, model, stored, target, show)
    if json:
        return print_json(scores)
    print_evaluation(scores)


def inspect(
    model_file: options.ModelFile,
    data: Annotated[
        Path | None, Argument(metavar="[DATA]", help="Rows that the model has not seen, to measure importance on.")
    ] = None,
    target: options.Target = None,
    sheet: options.Sheet = None,
    header: options.Header = None,
    json: options.Json = False,
) -> None:
    """Say what a model is, and which columns or words matter to it.

    With DATA, a column's importance is how much worse the model gets when that column is shuffled.
    """
    from svmkit import load
    from svmkit.workflows.judging import inspect

    if data is None and (target, sheet, header) != (None, None, None):
        raise InputError("--target, --sheet and --header are about DATA, and there is none. Name the file.")
    model = load(model_file)
    with progress("Inspecting") if data is None else opened(model, data, header, sheet) as table:
        found = inspect(model, None if data is None else table, target)
    if json:
        return print_json(found)
    print_inspection(found, has_data=data is not None)


class _Images(NamedTuple):
    """The options for a folder."""

    labels: Path | None
    target: str | None
    weights: Path | None
    device: str
    batch_size: int

    def check_unused(self, data: Path) -> None:
        if self.labels or self.weights:
            raise InputError(f"--labels and --weights are for a folder of images, and {data} is not one. Drop them.")


@contextmanager
def opened(
    model: Any, data: Path, header: bool | None, sheet: str | None, images: _Images | None = None
) -> Iterator["Table"]:
    """The rows for a model, from a file or a folder of images. The block shows its progress."""
    from svmkit.data import read_table
    from svmkit.estimators.table import preprocessing_of

    preprocessing = preprocessing_of(model)
    lone = preprocessing.lone_input if preprocessing else None
    if header is None and preprocessing:
        header = preprocessing.header
    images = images or _Images(None, None, None, "auto", BATCH_SIZE)
    embedded = _embedded(model, data, images) if _is_of_images(model, data) else None
    if embedded is None:
        images.check_unused(data)
    # A linear model scores without compiled loops.
    with progress("Reading", compiles=not hasattr(model, "coef_")) as show:
        table = embedded or read_table(data, header=header, sheet=sheet, lone=lone)
        for note in table.notes:
            say("Note", note)
        show(f"Predicting {len(table):,} rows")
        yield table


@contextmanager
def _on_cluster(
    model: Any, data: Path, sheet: str | None, images: _Images, address: str, shows: bool = True
) -> Iterator[tuple[Any, "ParquetTable", Callable[[object], None]]]:
    """The client, the table that its workers are to read, and a function that shows the progress."""
    from svmkit.data.parquet_table import ParquetTable
    from svmkit.estimators.drop_in import DropIn
    from svmkit.estimators.table import unwrapped

    check_parquet(data, address, sheet)
    images.check_unused(data)
    inner = unwrapped(model)
    recipe = (inner.composed() if isinstance(inner, DropIn) else inner).recipe()
    with (
        cluster(address, recipe.parts()) as client,
        progress("Reading", compiles=False) if shows else nullcontext(lambda _: None) as show,
    ):
        stored = ParquetTable.open(data)
        for note in stored.notes:
            say("Note", note)
        yield client, stored, show


def _is_of_images(model: Any, data: Path) -> bool:
    """A folder with both images and Parquet files is what the model was fitted to."""
    from svmkit.data.parquet_folder import is_parquet
    from svmkit.images.folders import is_image

    if not data.is_dir():
        return is_image(data.name)
    return bool(_backbone(model)) or not is_parquet(data)


def _backbone(model: Any) -> Any:
    from svmkit.estimators.table import preprocessing_of

    preprocessing = preprocessing_of(model)
    return preprocessing and preprocessing.backbone


def _embedded(model: Any, folder: Path, images: _Images) -> "Table":
    from svmkit.data.embedding import as_table
    from svmkit.images.embedder import embed_as

    if not (backbone := _backbone(model)):
        raise InputError(
            f"{folder} is {'a folder' if folder.is_dir() else 'an image'}, but the model was not fitted to images. "
            "Give a data file or a folder of Parquet files, or fit a model to the output of `svmkit embed`."
        )
    with counting_images() as watch:
        found = embed_as(backbone, folder, **images._asdict(), watch=watch)
    return replace(as_table(found, str(folder)), notes=found.notes)
