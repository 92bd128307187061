"""The `svmkit` command. Each command imports what is heavy only when it runs."""

import atexit
import gc
import io
import sys
from collections.abc import Callable
from typing import Annotated

import typer

from svmkit.cli import audit, compare, embed, export, fit, parts, plot, plugins, predict
from svmkit.cli.output import reporting

_OBJECTS_BETWEEN_COLLECTIONS = 100_000

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)

_COMMANDS: dict[str, Callable[..., None]] = {
    "fit": fit.fit,
    "predict": predict.predict,
    "evaluate": predict.evaluate,
    "inspect": predict.inspect,
    "export": export.export,
    "audit": audit.audit,
    "compare": compare.compare,
    "plot": plot.plot,
    "embed": embed.embed,
    "explain": parts.explain,
    "list": parts.list_parts,
    "show": parts.show,
    "plugins": plugins.plugins,
    "new-plugin": plugins.new_plugin,
    "check-plugin": plugins.check_plugin,
}
for name, command in _COMMANDS.items():
    app.command(name)(reporting(command))


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"svmkit {version('svmkit')}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    """Compose, fit and compare support vector machines.

    Results go to standard output, and progress and warnings to standard error. The exit code is 1
    for a failed fit, 2 for bad input or incompatible parts, and 130 for Ctrl-C.
    """


def main() -> None:
    # The libraries' imports make many objects and no garbage. Searching those would take a quarter of a short command.
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)
    for stream in (sys.stdout, sys.stderr):
        # Formulas and users' labels must survive a pipe, whatever the system's default encoding.
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    app(prog_name="svmkit")
