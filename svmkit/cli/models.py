"""The commands that make and use a model file: fit, predict and evaluate."""

import sys
from collections import Counter
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from svmkit.atomic import check_writable
from svmkit.cli import options
from svmkit.cli.output import inert, print_json, print_table, progress, say
from svmkit.errors import InputError

if TYPE_CHECKING:
    from svmkit.data import Table


def fit(
    data: options.Data,
    output: Annotated[Path, Option("--output", "-o", metavar="MODEL", help="The model file to write.")],
    target: options.Target = None,
    targetless: Annotated[bool, Option("--no-target", help="For one class: every column is a feature.")] = False,
    ignore: options.Ignore = None,
    weight: options.Weight = None,
    task: options.Task = None,
    header: options.Header = None,
    variant: options.Variant = None,
    loss: options.Loss = None,
    regularizer: options.Regularizer = None,
    constraints: options.Constraints = None,
    kernel: options.Kernel = None,
    weighting: options.Weighting = None,
    solver: options.Solver = None,
    settings: options.Settings = None,
    scale: Annotated[bool, Option(help="Standardise the columns, and a regression target.")] = True,
    json: options.Json = False,
) -> None:
    """Fit a model to a file, and save it.

    The target is the last column. Without --variant, a continuous target selects svr, and any other svm.
    """
    given = options.arguments(
        settings,
        loss=loss,
        regularizer=regularizer,
        constraints=constraints,
        kernel=kernel,
        weighting=weighting,
        solver=solver,
    )
    check_writable(output)
    if output.exists() and data.exists() and output.samefile(data):
        raise InputError(f"The model would overwrite the data, {data}. Give -o another name.")
    with progress("Reading") as show:
        from svmkit import compose, save
        from svmkit.data import read_table
        from svmkit.table_models import DEFAULT_VARIANTS, dataset_for, fit_dataset

        table = read_table(data, header=header)
        dataset = dataset_for(
            table,
            [variant] if variant else [],
            task,
            target=target,
            ignore=ignore or (),
            weight=weight,
            targetless=targetless,
        )
        model = compose(variant or DEFAULT_VARIANTS[dataset.task], **given)
        for note in dataset.notes:
            say("Note", note)
        show("Preparing (the first fit after installing also compiles)")
        fit_dataset(model, dataset, scale, show)
        save(model, output)

    report, recipe = model.report_, model._recipe()
    summary: dict[str, Any] = {"rows": len(dataset), "columns": len(dataset.features), "task": dataset.task}
    summary |= {"target": dataset.target_name or None, "variant": recipe.variant.name}
    if dataset.task == "classification":
        counts = Counter(dataset.y.tolist())
        summary["classes"] = {label: counts[label] for label in model.classes_.tolist()}
    summary |= {**asdict(report), "support_vectors": len(model.support_), "model": str(output)}
    if json:
        return print_json(summary)

    about = ", ".join(f"{label} ({count:,})" for label, count in summary.get("classes", {}).items())
    if model._preprocessing.target_scale != 1:
        about = f"fitted in units of its standard deviation, {model._preprocessing.target_scale:.4g}"
    parts = [recipe.loss, recipe.regularizer, *recipe.constraints, recipe.kernel, recipe.weighting]
    values = [f"{name}={value:g}" for name, value in recipe.formulation.arguments().items() if isinstance(value, float)]
    gap = "" if report.gap is None else f", gap {report.gap:.1e}"
    print_table(
        [
            (
                "data",
                f"{len(dataset):,} rows, {len(dataset.features):,} columns{', scaled' if scale else ''}",
            ),
            ("target", f"{dataset.target_name or 'none'}: {dataset.task}{about and '; '}{about}"),
            (
                "model",
                f"{recipe.variant.name}: {', '.join([*(str(part) for part in parts if part), *values])}",
            ),
            ("solver", f"{report.solver}, {report.iterations:,} iterations, {report.seconds:.2f} s"),
            ("result", f"{report.status}, objective {report.objective:.7g}{gap}"),
            ("support", f"{len(model.support_):,} rows"),
            ("saved", output),
        ]
    )


def predict(
    model_file: options.ModelFile,
    data: options.Data,
    keep: Annotated[list[str] | None, Option(metavar="COL", help="A column to copy to the output; repeatable.")] = None,
    header: options.Header = None,
    json: options.Json = False,
) -> None:
    """Print CSV with a column `prediction`, one line for each row of the file.

    A one-class model gives 1 for an inlier and -1 for an outlier.
    """
    from svmkit.data import write_csv
    from svmkit.table_models import predict_table

    model, table = _open(model_file, data, header)
    columns: dict[str, list[Any]] = {table.name(column): table.text(column) for column in keep or ()}
    if "prediction" in columns:
        raise InputError("The kept column 'prediction' would clash with the output's own. Rename it.")
    columns["prediction"] = predict_table(model, table).tolist()
    if json:
        return print_json([dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)])
    text = inert if sys.stdout.isatty() else str
    write_csv(sys.stdout, {text(name): list(map(text, cells)) for name, cells in columns.items()})


def evaluate(
    model_file: options.ModelFile,
    data: options.Data,
    target: options.Target = None,
    header: options.Header = None,
    json: options.Json = False,
) -> None:
    """Score a model on a file that has the right answers."""
    from svmkit.table_models import evaluate_table

    scores = evaluate_table(*_open(model_file, data, header), target)
    if json:
        return print_json(scores)
    rows, recalls = [("rows", f"{scores.pop('rows'):,}")], scores.pop("recall", {})
    rows += [
        (name.replace("_", " "), value if isinstance(value, str) else f"{value:.4g}")
        for name, value in scores.items()
        if value is not None
    ]
    print_table(rows + [(f"recall of {label}", f"{value:.4g}") for label, value in recalls.items()])


def _open(model_file: Path, data: Path, header: bool | None) -> tuple[Any, "Table"]:
    from svmkit import load
    from svmkit.data import read_table

    model = load(model_file)
    if header is None and model._preprocessing:
        header = model._preprocessing.header
    return model, read_table(data, header=header)
