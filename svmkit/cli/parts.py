"""The commands that describe parts: list, show and explain."""

from typing import Annotated

from typer import Argument

from svmkit.base.errors import IncompatibleParts
from svmkit.cli import options
from svmkit.cli.output import print_json, print_table
from svmkit.fitting import catalogue
from svmkit.fitting.recipe import OPTIONS, Recipe, split_variant
from svmkit.parts.base import KINDS
from svmkit.parts.registry import registry


def list_parts(
    kind: Annotated[str | None, Argument(metavar="[KIND]", help=f"One of: {', '.join(KINDS)}.")] = None,
    json: options.Json = False,
) -> None:
    """List the installed parts."""
    singular = {f"{name}es" if name.endswith("s") else f"{name}s": name for name in KINDS}
    kinds = [singular.get(kind, kind)] if kind else KINDS
    entries = {name: [catalogue.entry(part) for part in registry().parts(name).values()] for name in kinds}
    if json:
        return print_json([entry for group in entries.values() for entry in group])
    for name, group in entries.items():
        print_table([(entry["name"], entry["summary"]) for entry in group] or [("none installed", "")], title=name)
        print()


def show(name: Annotated[str, Argument(help="A name that `list` shows.")], json: options.Json = False) -> None:
    """Describe a part and its arguments."""
    found = list(map(catalogue.details, catalogue.named(name.partition("(")[0].strip())))
    if json:
        return print_json(found)
    for part in found:
        rows = [("", text) for text in (part["summary"], *part["description"])]
        rows += [("minimise", part["objective"])] if "objective" in part else []
        rows += part["parts"].items()
        for argument in part["arguments"]:
            default = "required" if argument["default"] is None else f"default {argument['default']}"
            rows.append((argument["name"], f"{argument['takes']}; {default}"))
        rows += [("example", example) for example in part["examples"]]
        print_table(rows, title=f"{part['usage']}: a {part['kind']} from {part['package'] or 'svmkit'}")
        print()


def explain(
    variant: options.Variant = None,
    loss: options.Loss = None,
    regularizer: options.Regularizer = None,
    constraints: options.Constraints = None,
    kernel: options.Kernel = None,
    weighting: options.Weighting = None,
    solver: options.Solver = None,
    settings: options.Settings = None,
    json: options.Json = False,
) -> None:
    """Print a composition's objective, and which solvers can fit it and why not."""
    name, given = split_variant(variant or "svm")
    given |= options.arguments(
        settings,
        loss=loss,
        regularizer=regularizer,
        constraints=constraints,
        kernel=kernel,
        weighting=weighting,
        solver=solver,
    )
    others = (*OPTIONS, "class_weight", "probability", "recall", "positive", "interval")
    choices = {key: value for key, value in given.items() if key not in others}
    told = catalogue.explanation(Recipe.of(name, choices))
    if json:
        print_json(told)
    else:
        rows = [("minimise", told["objective"]), *(("subject to", text) for text in told["constraints"])]
        symbols = {
            "L(u)": "loss",
            "R(w)": "regularizer",
            "sᵢ": "weights",
            "yᵢ": "labels",
            "K(x, z)": "kernel",
            "f": "features",
        }
        rows += [(symbol, told[key]) for symbol, key in symbols.items() if key in told]
        rows.append(("form", told["formulation"]))
        print_table(rows, title=f"{told['variant']}, for {told['task']}")
        print()
        verdicts = [(s["name"], "yes" if s["accepts"] else "no", "; ".join(s["objections"])) for s in told["solvers"]]
        print_table(verdicts, header=("solver", "can", "why not"))
        if told["solver"]:
            print(f"\nA fit would use {told['solver']}.")
    if told["error"]:
        raise IncompatibleParts(told["error"])
