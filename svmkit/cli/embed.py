"""The command that turns a folder of images into features."""

import sys
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from svmkit.base.atomic import check_output
from svmkit.base.errors import InputError
from svmkit.cli import kinds, options
from svmkit.cli.output import console, print_json, print_table, progress, say
from svmkit.images.defaults import BACKBONE, BATCH_SIZE

if TYPE_CHECKING:
    from svmkit.images import Embedding

_SPLITS = {"train", "training", "test", "testing", "val", "valid", "validation"}


def embed(
    folder: Annotated[Path, Argument(metavar="FOLDER", help="JPEG, PNG or TIFF images, in any subfolders.")],
    output: Annotated[Path, Option("--output", "-o", metavar="FILE.npz", help="The file of features to write.")],
    backbone: Annotated[
        str, Option(metavar="NAME", help="A network of timm, such as vgg19; or pixels, for thumbnails.")
    ] = BACKBONE,
    weights: options.Weights = None,
    labels: options.Labels = None,
    target: Annotated[str | None, Option(metavar="COL", help="The column of --labels that holds the labels.")] = None,
    device: options.Device = "auto",
    batch_size: options.BatchSize = BATCH_SIZE,
    json: options.Json = False,
) -> None:
    """Turn a folder of images into features, for fit, compare and audit.

    Each subfolder is a class, unless --labels says otherwise. Images with no class, or under unlabeled/, are
    unlabelled rows. An unreadable image is named and left out.
    """
    if output.suffix.lower() != ".npz":
        raise InputError(f"The other commands recognise features by the extension. End the name {output} with .npz.")
    check_output(output, kinds.FEATURES, [labels, weights])
    from svmkit import images

    with counting_images() as watch:
        found = images.embed(
            folder,
            backbone,
            weights=weights,
            labels=labels,
            target=target,
            device=device,
            batch_size=batch_size,
            watch=watch,
        )
    found.save(output)
    _report(found, output, json)


def _report(found: "Embedding", output: Path, json: bool) -> None:
    from svmkit.data.cells import EMPTY
    from svmkit.data.embedding import PATIENT

    notes = list(found.notes)
    if found.categorical and (splits := sorted(name for name in set(found.y) if name.lower() in _SPLITS)):
        notes.append(f"The subfolders {', '.join(splits)} count as classes. If they are not, embed each separately.")
    if doubtful := sorted(EMPTY.intersection(found.y.tolist()) - {""}):
        notes.append(f"Other commands read {', '.join(doubtful)} as no label. Rename that subfolder, and embed again.")
    if patient := next(filter(PATIENT.fullmatch, found.columns), None):
        notes.append(f"Cross-validation will keep the images of each {patient!r} in one fold.")
    for note in notes:
        say("Note", note)
    classes, (rows, width) = dict(sorted(Counter(found.y.tolist()).items())), found.X.shape
    unlabelled = classes.pop("", 0)
    if json:
        summary = {"rows": rows, "columns": width, "backbone": found.backbone.name, "classes": classes}
        summary |= {"unlabeled": unlabelled, "carried": list(found.columns), "skipped": found.skipped}
        return print_json(summary | {"notes": notes, "output": str(output)})
    counts = [f"{label} ({count:,})" for label, count in classes.items()]
    counts[20:] = [f"{len(counts) - 20:,} more"] * (len(counts) > 20)
    lines = {
        "images": f"{rows:,}" + f"; {len(found.skipped):,} left out" * bool(found.skipped),
        "labels": ", ".join(counts + [f"{unlabelled:,} unlabelled"] * bool(unlabelled)),
        "features": f"{width:,} from {found.backbone}",
        "carried": ", ".join(["file", *found.columns]),
        "saved": output,
    }
    print_table(lines.items())


@contextmanager
def counting_images() -> Iterator[Callable[[int, int], None]]:
    """A function that shows how many images are done: as a bar, or in a log as an occasional line."""
    if not sys.stderr.isatty():
        with progress("", compiles=False) as log:
            yield lambda done, total: log(f"{done:,} of {total:,} images")
        return
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeRemainingColumn

    columns = "{task.description}", BarColumn(), MofNCompleteColumn(), TimeRemainingColumn()
    with Progress(*columns, console=console(stderr=True), transient=True, redirect_stdout=False) as display:
        task = display.add_task("Loading the backbone", total=None)
        yield lambda done, total: display.update(task, description="Images", completed=done, total=total)
