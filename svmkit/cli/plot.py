"""The command that draws pictures. Each picture is a function of `svmkit.plot`."""

from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Context, Option

from svmkit.base.atomic import check_output, replacing
from svmkit.base.errors import InputError, suggestion
from svmkit.cli import kinds, options
from svmkit.cli.compare import Variants
from svmkit.cli.output import inert, progress
from svmkit.cli.predict import opened

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_OF_MODEL = ("roc", "precision-recall", "calibration", "importance")
_TABLE = ("target", "ignore", "use", "weight", "group", "task", "sheet", "header")
_PARTS = ("loss", "regularizer", "constraints", "kernel", "weighting")
_FITTING = (*_TABLE, *_PARTS, "variants", "solvers", "settings", "noise", "seed", "scale")
# The options that each picture takes.
_PICTURES = {
    **dict.fromkeys(_OF_MODEL, ("target", "sheet", "header")),
    "loss": ("loss", "limit"),
    "boundary": (*_FITTING, "axes"),
    "convergence": _FITTING,
    "path": (*_FITTING, "grid", "metric", "folds"),
    "noise": (),
    "ranks": ("noise",),
}


def plot(
    context: Context,
    picture: Annotated[str, Argument(metavar="PICTURE", help="One of those above.")],
    inputs: Annotated[list[str] | None, Argument(metavar="[INPUT]...", help="The picture's files or specs.")] = None,
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="FILE", help="A .png, .pdf or .svg file.  [default: PICTURE.png]")
    ] = None,
    target: options.Target = None,
    ignore: options.Ignore = None,
    use: options.Use = None,
    weight: options.Weight = None,
    group: options.Group = None,
    task: options.Task = None,
    sheet: options.Sheet = None,
    header: options.Header = None,
    variants: Variants = None,
    loss: options.Loss = None,
    regularizer: options.Regularizer = None,
    constraints: options.Constraints = None,
    kernel: options.Kernel = None,
    weighting: options.Weighting = None,
    solvers: Annotated[list[str] | None, Option("--solver", metavar="SPEC", help="A solver; repeatable.")] = None,
    settings: options.Settings = None,
    noise: Annotated[
        str | None, Option(metavar="KIND=LEVEL", help="Noise for the training rows; for ranks, the level to show.")
    ] = None,
    seed: Annotated[int | None, Option(min=0, help="The seed of the noise and the folds.  [default: 0]")] = None,
    scale: Annotated[bool | None, Option("--scale/--no-scale", help="Standardise the columns, as by default.")] = None,
    axes: Annotated[list[str] | None, Option("--axis", metavar="COL", help="boundary: a column; repeatable.")] = None,
    grid: Annotated[list[str] | None, Option(metavar="KEY=V,V", help="path: the values.  [default: C]")] = None,
    metric: Annotated[str | None, Option(metavar="NAME", help="path: what to score by.")] = None,
    folds: Annotated[int | None, Option(min=2, help="path: the number of folds.  [default: 5]")] = None,
    limit: Annotated[float | None, Option(help="loss: the largest residual.  [default: 4]")] = None,
) -> None:
    """Draw a picture, and print the name of its file.

    \b
    roc MODEL DATA               Recall against false alarms, at every threshold.
    precision-recall MODEL DATA  Precision against recall, likewise.
    calibration MODEL DATA       Whether the probabilities come true.
    importance MODEL [DATA]      The columns and words that matter.

    \b
    loss [SPEC]...               Each loss, and its slope.
    boundary [DATA]              Each variant's boundary and discounted rows.
    convergence [DATA]           Each solver's gap by time, or objective by round.
    path [DATA]                  Each variant's score against C, or another value.
    noise RESULTS                Scores against noise, from `compare -o RESULTS.json`.
    ranks RESULTS                The critical-difference diagram, from the same file.

    In the second group, DATA defaults to that of compare. This needs matplotlib: pip install "svmkit[plot]".
    """
    if (picture := picture.replace("_", "-")) not in _PICTURES:
        raise InputError(f"There is no picture {picture!r}. {suggestion(picture, _PICTURES)}")
    inputs, output = inputs or [], output or Path(f"{picture}.png")
    flags = {
        each.name: each.opts[0] for each in context.command.params if each.name not in ("picture", "inputs", "output")
    }
    given = {name: value for name, value in context.params.items() if name in flags and value not in (None, (), [])}
    if unused := [flags[name] for name in given if name not in _PICTURES[picture]]:
        raise InputError(f"{unused[0]} does not apply to the picture {picture}. Drop it.")
    if picture in _OF_MODEL and len(inputs) not in ((1, 2) if picture == "importance" else (2,)):
        raise InputError(f"The picture {picture} takes a model and rows to try it on: svmkit plot {picture} MODEL DATA")
    if picture not in ("loss", *_OF_MODEL) and len(inputs) > 1:
        raise InputError(f"The picture {picture} is drawn from one file, not {len(inputs)}.")
    if picture in ("noise", "ranks") and not inputs:
        raise InputError(f"The picture {picture} needs results. Write them with `svmkit compare -o results.json`.")
    check_output(output, kinds.by_suffix(output, kinds.PICTURES), [] if picture == "loss" else map(Path, inputs))
    # Opening a model's data shows its own progress.
    with nullcontext() if picture in _OF_MODEL else progress("Drawing"):
        figure = _draw(picture, inputs, given)
    with replacing(output) as file:
        figure.savefig(file, format=output.suffix[1:].lower())
    print(inert(output))


def _draw(picture: str, inputs: list[str], given: dict[str, Any]) -> "Figure":
    from svmkit import plot as pictures
    from svmkit.estimators.table.roles import DEFAULT_VARIANTS
    from svmkit.workflows.comparison.inputs import datasets_of, models_of

    draw = getattr(pictures, picture.replace("-", "_"))
    if picture in _OF_MODEL:
        from svmkit import load

        if len(inputs) == 1:
            return draw(inputs[0])
        with opened(model := load(inputs[0]), Path(inputs[1]), given.get("header"), given.get("sheet")) as table:
            return draw(model, table, given.get("target"))
    if picture == "loss":
        losses = [*inputs, *filter(None, [given.pop("loss", None)])]
        return draw(losses, **given) if losses else draw(**given)
    if picture in ("noise", "ranks"):
        return draw(inputs[0], **given)

    variants, solvers = given.pop("variants", ()), given.pop("solvers", [None])
    shared = options.arguments(given.pop("settings", None), **{part: given.pop(part, None) for part in _PARTS})
    roles = {role: given.pop(role) for role in _TABLE if role in given}
    datasets = datasets_of(inputs or None, models_of(variants, **shared), **roles)
    variants = variants or [DEFAULT_VARIANTS[next(iter(datasets.values())).task]]
    models = {
        name if solver is None else f"{name}, {solver}": model
        for solver in solvers
        for name, model in models_of(variants, **shared | ({"solver": solver} if solver else {})).items()
    }
    if "seed" in given:
        given["random_state"] = given.pop("seed")
    if grid := options.grid(given.pop("grid", None)):
        if len(grid) > 1:
            raise InputError("A path follows one hyperparameter. Give one --grid, and fix the others with --set.")
        ((given["parameter"], given["values"]),) = grid.items()
    return draw(datasets, models, **given)
