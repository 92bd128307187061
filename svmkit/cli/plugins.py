"""The commands for plugins and their authors: plugins, new-plugin and check-plugin."""

import shlex
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from svmkit import scaffold
from svmkit.base.errors import InputError, SvmkitError
from svmkit.cli import options
from svmkit.cli.output import inert, print_json, print_table, progress
from svmkit.fitting import catalogue
from svmkit.parts.base import KINDS, Part
from svmkit.parts.registry import registry, same_package

if TYPE_CHECKING:
    from svmkit.testing import Law


def plugins(json: options.Json = False) -> None:
    """List the packages that supply parts, and what went wrong with any."""
    if json:
        return print_json([catalogue.package(plugin) for plugin in registry().plugins])
    for plugin in registry().plugins:
        names = {kind: ", ".join(part.name for part in plugin.parts if part.kind == kind) for kind in KINDS}
        rows = [(kind, text) for kind, text in names.items() if text] + [("error", error) for error in plugin.errors]
        print_table(rows or [("no parts", "")], title=f"{plugin.package} {plugin.version}")
        print()


def new_plugin(
    name: Annotated[Path, Argument(metavar="NAME", help="The new folder, and the name of the part in it.")],
    kind: Annotated[str, Option("--kind", metavar="KIND", help=f"One of: {', '.join(KINDS)}.")] = "loss",
) -> None:
    """Write an installable package with a working part, a test and a README."""
    part = scaffold.create(name, kind)
    print(inert(f"Wrote the {kind} {part} to {name}. Install it and check it, then make it your own:\n"))
    print(inert(f"  pip install -e {shlex.quote(f'{Path() / name}/[test]')}\n  svmkit check-plugin {part}"))


def check_plugin(
    name: Annotated[str, Argument(help="A part's name or spec string, or a package, for all of its parts.")],
    quick: Annotated[bool, Option("--quick", help="Try each law on a few cases only.")] = False,
    json: options.Json = False,
) -> None:
    """Test a part's laws, and show which solvers accept it. The exit code is 1 if a law is broken."""
    from svmkit.testing.compositions import opinions
    from svmkit.testing.suite import laws

    parts, faults = _subjects(name)
    found: list[dict[str, Any]] = []
    with progress(f"Checking {name}") as show:
        for part in parts:
            outcomes = [_outcome(law, show) for law in laws(part, quick=quick)]
            solvers = [{"name": s, "accepts": not why, "objections": why} for s, why in opinions(part).items()]
            found.append({"part": str(part), "kind": part.kind, "laws": outcomes, "solvers": solvers})
    if json:
        print_json(found)
    else:
        for told in found:
            _print(told)
    if broken := sum(not law["holds"] for told in found for law in told["laws"]):
        faults.append(f"{name} breaks {broken} of the laws.")
    if faults:
        raise SvmkitError(" ".join(faults))


def _subjects(name: str) -> tuple[list[Part], list[str]]:
    """The parts that a name stands for; and for a package, what kept others from loading."""
    from svmkit.testing.suite import instances

    try:
        return instances(name), []
    except InputError:
        known = any(name.partition("(")[0] in registry().parts(kind) for kind in KINDS)
        # `new-plugin` names the entry point after the part, so this also finds a part that failed to load.
        meant = [p for p in registry().plugins if same_package(name, p.package) or same_package(name, p.entry.name)]
        if known or not meant:
            raise
    faults = [f"{plugin.package} did not load whole: {error}" for plugin in meant for error in plugin.errors]
    return [instance for plugin in meant for part in plugin.parts for instance in instances(part)], faults


def _outcome(law: "Law", show: Callable[[object], None]) -> dict[str, Any]:
    from svmkit.testing import BrokenLaw

    show(law)
    try:
        return {"law": law.statement, "holds": True, "cases": law(), "counterexample": None}
    except BrokenLaw as error:
        return {"law": law.statement, "holds": False, "cases": None, "counterexample": str(error)}


def _print(told: dict[str, Any]) -> None:
    rows = [(law["law"], "holds" if law["holds"] else "BROKEN", law["cases"] or "") for law in told["laws"]]
    print_table(rows, header=("law", "result", "cases"), title=f"The {told['kind']} {told['part']}")
    if rows := [(s["name"], "yes" if s["accepts"] else "no", "; ".join(s["objections"])) for s in told["solvers"]]:
        print()
        print_table(rows, header=("solver", "accepts", "why not"))
    print()
    for law in told["laws"]:
        if not law["holds"]:
            print(inert(law["counterexample"]), end="\n\n")
