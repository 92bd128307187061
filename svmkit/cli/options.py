"""The options that several commands share."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from svmkit.base.errors import InputError
from svmkit.parts import spec


def _part(kind: str, example: str) -> Any:
    return Option(f"--{kind}", metavar="SPEC", help=f"The {kind}, such as {example}.")


Variant = Annotated[str | None, _part("variant", 'rsvm_pdprox or "svm(loss=huber)"')]
Loss = Annotated[str | None, _part("loss", '"pinball(tau=0.3)"')]
Regularizer = Annotated[str | None, _part("regularizer", "l1")]
Constraints = Annotated[list[str] | None, _part("constraint", "nonnegative; repeatable")]
Kernel = Annotated[str | None, _part("kernel", '"rbf(gamma=0.1)"')]
Weighting = Annotated[str | None, _part("weighting", "one from `svmkit list weighting`")]
Solver = Annotated[str | None, _part("solver", '"hq(inner=osqp)"')]
Settings = Annotated[
    list[str] | None,
    Option("--set", metavar="KEY=VALUE", help="Any argument of compose, such as C=10 or tol=1e-6; repeatable."),
]

Data = Annotated[
    Path,
    Argument(
        metavar="DATA",
        help="A table in text, a workbook, an ARFF, svmlight, .npz or .mat file, or a Parquet file or folder.",
    ),
]
ModelFile = Annotated[Path, Argument(metavar="MODEL", help="A model file.")]
Target = Annotated[str | None, Option(metavar="COL", help="The column to predict, by name or position from 1.")]
Ignore = Annotated[list[str] | None, Option(metavar="COL", help="A column to leave out; repeatable.")]
Use = Annotated[
    list[str] | None, Option(metavar="COL", help="A column to learn from, though it looks like IDs; repeatable.")
]
Weight = Annotated[str | None, Option(metavar="COL", help="A column of sample weights.")]
Group = Annotated[
    str | None, Option(metavar="COL", help="A column, such as a patient's ID, whose rows stay together in a fold.")
]
Sheet = Annotated[str | None, Option(metavar="NAME", help="A workbook's sheet, by name or position from 1.")]
Task = Annotated[
    str | None, Option("--task", metavar="TASK", help="classification, regression, outliers, ordinal or ranking.")
]
Header = Annotated[bool | None, Option("--header/--no-header", help="Whether the first row names the columns.")]
Keep = Annotated[list[str] | None, Option(metavar="COL", help="A column to copy to the output; repeatable.")]
Json = Annotated[bool, Option("--json", help="Print JSON.")]
Scheduler = Annotated[
    str | None,
    Option(metavar="ADDRESS", help="Run on the workers of this Dask scheduler, such as tcp://10.0.0.1:8786."),
]

Grid = Annotated[
    list[str] | None, Option(metavar="KEY=V,V", help="With --tune, the values to try, such as C=1,10,100; repeatable.")
]
Metric = Annotated[
    str | None, Option(metavar="NAME", help="The metric that --tune optimises.  [default: balanced_accuracy, or rmse]")
]

DataOrImages = Annotated[
    Path, Argument(metavar="DATA", help="Data as for fit; or, for a model of images, their folder or one of them.")
]
Weights = Annotated[
    Path | None, Option(metavar="FILE", help="The network's weights, as .safetensors or .pth, instead of a download.")
]
Labels = Annotated[
    Path | None, Option(metavar="CSV", help="A table of file names and labels, and any other columns to carry along.")
]
Device = Annotated[str, Option(metavar="NAME", help="Where the network runs: cpu, cuda, cuda:1 or mps.")]
BatchSize = Annotated[int, Option(min=1, metavar="N", help="How many images the network takes at once.")]


def arguments(settings: list[str] | None, **parts: Any) -> dict[str, Any]:
    """The arguments of `compose` that the options give."""
    given = {name: part for name, part in parts.items() if part is not None}
    for setting in settings or ():
        key, equals, value = (piece.strip() for piece in setting.partition("="))
        if not (key and equals and value):
            raise InputError(f"Cannot read --set {setting!r}. Write KEY=VALUE, as in --set C=10.")
        if key in given or key == "variant":
            raise InputError(f"{key} is given twice, or has an option of its own. Keep one.")
        try:
            given[key] = spec.parse_value(value)
        except InputError:
            raise InputError(
                f"Cannot read the value in --set {setting!r}. Give a number, a word, a [list] or a part."
            ) from None
    return given


def grid(texts: Sequence[str] | None) -> dict[str, Any]:
    """The values of each --grid KEY=V,V."""
    values: dict[str, Any] = {}
    for text in texts or ():
        key, _, listed = (piece.strip() for piece in text.partition("="))
        if key in values:
            raise InputError(f"--grid has {key} twice. List all its values in one, as in --grid C=1,10,100.")
        try:
            values[key] = spec.parse_value(f"[{listed}]") if key else []
        except InputError:
            values[key] = []
        if not values[key]:
            raise InputError(f"Cannot read --grid {text!r}. Write KEY=V,V, as in --grid C=1,10,100.")
    return values
