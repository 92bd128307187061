"""The command that lists the rows whose labels are likeliest to be wrong."""

import sys
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from svmkit.base.errors import InputError
from svmkit.cli import options
from svmkit.cli.output import inert, print_json, progress, say

if TYPE_CHECKING:
    from svmkit.data import Dataset
    from svmkit.workflows.auditing import Audit

_OWN_COLUMNS = ("row", "label", "suggested", "score")


def audit(
    data: options.Data,
    target: options.Target = None,
    ignore: options.Ignore = None,
    use: options.Use = None,
    weight: options.Weight = None,
    group: options.Group = None,
    task: Annotated[str | None, Option("--task", metavar="TASK", help="classification or regression.")] = None,
    sheet: options.Sheet = None,
    header: options.Header = None,
    keep: options.Keep = None,
    review: Annotated[
        int | None, Option(min=1, metavar="N", help="Print a sheet of the N rows that are most worth checking.")
    ] = None,
    seed: Annotated[int, Option(min=0, max=2**32 - 1, metavar="N", help="Decides the folds.")] = 0,
    json: options.Json = False,
) -> None:
    """Print CSV of the rows, with the likeliest wrong label first.

    `row` counts the data rows from 1. For classes, `score` estimates the chance that the label is wrong, and above
    0.5 `suggested` is another class. In regression it is the distance from `suggested`, in robust standard deviations.

    With --review, write the right label of each row into the column `checked`, and give the sheet to `fit --checked`.
    """
    with progress("Reading") as show:
        from svmkit.data import read_table, write_csv
        from svmkit.data.checked import SHEET_COLUMNS, shown_inputs
        from svmkit.data.remarks import resemblance
        from svmkit.estimators.table.roles import dataset_for
        from svmkit.workflows.auditing import audit_dataset

        table = read_table(data, header=header, sheet=sheet)
        answers, kept = table.column(target), list(map(table.column, (*table.identifiers, *(keep or ()))))
        kept = [column for column in kept if not (column is answers and column.name == "label")]
        if clashes := [column.name for column in kept if column.name in (SHEET_COLUMNS if review else _OWN_COLUMNS)]:
            raise InputError(f"The kept column {clashes[0]!r} has the same name as a column of the output. Rename it.")
        # Whoever keeps a column of IDs wants to find the rows by it, and not to learn from it.
        others = [answers, *map(table.column, use or ())]
        inputs = [column for column in kept if column not in others and column.name not in table.aside]
        names = [c.name for c in inputs if resemblance(c, not c.holds_numbers()) == "IDs"]
        dataset = dataset_for(
            table, [], task, target=target, ignore=[*(ignore or ()), *names], use=use or (), weight=weight, group=group
        )
        for note in [
            *dataset.notes,
            *(f"{name!r} looks like IDs, so it is copied to the output and not used as an input." for name in names),
        ]:
            say("Note", note)
        found = audit_dataset(dataset, review=review, random_state=seed, watch=show)
    say("Note", _how_to_review(found) if review else _summary(found, dataset))

    def in_order(cells: list[str]) -> list[str]:
        return [cells[row] for row in found.rows]

    suggested = found.suggested.tolist() if dataset.task.classes else _rounded(found.suggested, 8)
    own = [(found.rows + 1).tolist(), found.labels.tolist(), suggested, _rounded(found.scores, 6)]
    columns = dict(zip(_OWN_COLUMNS, own, strict=True)) | {column.name: in_order(column.text()) for column in kept}
    if review:
        columns |= {column.name: in_order(column.text()) for column in shown_inputs(dataset)}
        columns["checked"] = [""] * len(found.rows)
    if json:
        return print_json([dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)])
    if dataset.task.units:
        columns["label"] = in_order(answers.words)
    text = inert if sys.stdout.isatty() else str
    write_csv(sys.stdout, {text(name): list(map(text, cells)) for name, cells in columns.items()})


def _rounded(values: Any, digits: int) -> list[float]:
    return [float(f"{value:.{digits}g}") for value in values]


def _how_to_review(found: "Audit") -> str:
    return (
        f"Write the right label of these {len(found.rows):,} rows into the column 'checked', also where it is the "
        "given one. Then pass the sheet to `svmkit fit --checked`."
    )


def _summary(found: "Audit", dataset: "Dataset") -> str:
    rows, left_out = len(found.rows), len(dataset) - len(found.rows)
    if dataset.task.units:
        verdict = f"the prediction is over 3 robust standard deviations away for {(found.scores > 3).sum():,}"
    else:
        verdict = f"another label is suggested for {(found.suggested != found.labels).sum():,}"
    skipped = f" Rows without a target or a weight, left out: {left_out:,}." if left_out else ""
    return f"Checked {dataset.target_name!r} ({dataset.task}) in {rows:,} rows: {verdict}.{skipped}"
