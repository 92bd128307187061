"""What the commands print: results on standard output; errors, warnings and progress on standard error."""

import json
import math
import os
import re
import sys
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, redirect_stdout
from functools import wraps
from time import monotonic
from typing import TYPE_CHECKING, Any

import typer

from svmkit.base.errors import InputError, SvmkitError
from svmkit.parts.registry import registry

if TYPE_CHECKING:
    from rich.console import Console

_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_SECONDS_BETWEEN_LINES = 3


def inert(text: object) -> str:
    """The text with its control characters spelt out, so that a terminal shows them and obeys none."""
    return _CONTROLS.sub(lambda match: repr(match[0])[1:-1], str(text))


def console(stderr: bool = False) -> "Console":
    """A console that takes text as text."""
    from rich.console import Console

    return Console(stderr=stderr, markup=False, emoji=False, highlight=False)


def say(label: str, message: object) -> None:
    """One message on standard error."""
    colour = {"Error": "red", "Warning": "yellow"}.get(label)
    typer.echo(typer.style(f"{label}:", fg=colour, bold=True) + f" {inert(message)}", err=True)


def print_json(value: Any) -> None:
    print(as_json(value))


def as_json(value: Any) -> str:
    """Strict JSON, in which a number that is not finite is null."""

    def strict(item: Any) -> Any:
        if isinstance(item, Mapping):
            return {key: strict(inner) for key, inner in item.items()}
        if isinstance(item, list):
            return list(map(strict, item))
        return None if isinstance(item, float) and not math.isfinite(item) else item

    return json.dumps(strict(value), indent=2)


def print_table(rows: Iterable[Sequence[object]], header: Sequence[str] = (), title: str = "") -> None:
    """Aligned columns: styled and wrapped on a terminal, and plain in a pipe, so that lines can be searched."""
    names, cells = list(map(inert, header)), [list(map(inert, row)) for row in rows]
    if not sys.stdout.isatty():
        lines = [names, *cells] if names else cells
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        aligned = ("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)
        return print(*([inert(title)] if title else []), *aligned, sep="\n")

    from rich.table import Table

    table = Table(box=None, show_header=bool(names), pad_edge=False, header_style="underline")
    for k, name in enumerate(names or [""] * len(cells[0])):
        table.add_column(name, style="" if k else "bold", overflow="fold")
    for row in cells:
        table.add_row(*row)
    if title:
        console().print(inert(title), style="bold cyan")
    console().print(table)


@contextmanager
def progress(first: str, compiles: bool = True) -> Iterator[Callable[[object], None]]:
    """A function that shows the latest state: beside a spinner, or in a log as an occasional line.

    If the block may need compiled loops, a wait for the compiler is announced.
    """
    with _state_line(first) as show, announcing_compilation() if compiles else nullcontext():
        yield show


def announcing_compilation() -> AbstractContextManager[Any]:
    """A block that says so if it has to wait for the compiler."""
    from svmkit.cli.compiling import announced

    return announced(lambda: say("Note", "Compiling loops for this machine. That takes some seconds, the first time."))


@contextmanager
def _state_line(first: str) -> Iterator[Callable[[object], None]]:
    if sys.stderr.isatty():
        from rich.progress import Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

        columns = SpinnerColumn(), TimeElapsedColumn(), TextColumn("{task.description}", markup=False)
        with Progress(*columns, console=console(stderr=True), transient=True, redirect_stdout=False) as display:
            task = display.add_task(first)
            yield lambda state: display.update(task, description=inert(state))
        return
    started = last = monotonic()

    def log(state: object) -> None:
        nonlocal last
        if monotonic() - last >= _SECONDS_BETWEEN_LINES:
            last = monotonic()
            say(f"{last - started:.0f} s", state)

    yield log


def reporting(command: Callable[..., None]) -> Callable[..., None]:
    """The command, with each warning as one line, and each error as a message and an exit code."""

    @wraps(command)
    def run(*arguments: Any, **options: Any) -> None:
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("default", UserWarning)
                warnings.showwarning = lambda message, *_, **__: say("Warning", message)
                # What a plugin prints as it loads must not end up among the results.
                with redirect_stdout(sys.stderr):
                    registry()
                command(*arguments, **options)
            sys.stdout.flush()
        except KeyboardInterrupt as interruption:
            say("Interrupted", str(interruption) or "nothing was written.")
            raise typer.Exit(130) from None
        except BrokenPipeError:
            # The reader, such as `head`, has what it wanted. Python would complain again at exit.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        except Exception as error:
            if os.environ.get("SVMKIT_DEBUG"):
                raise
            say("Error", _message(error))
            raise typer.Exit(2 if isinstance(error, InputError) else 1) from None

    return run


def _message(error: Exception) -> str:
    if isinstance(error, SvmkitError | OSError):
        return str(error)
    if isinstance(error, MemoryError):
        return "Out of memory. Use fewer rows or columns, or the kernel nystroem with a lower rank."
    return f"{type(error).__name__}: {error}. This is a fault in svmkit or a plugin; SVMKIT_DEBUG=1 shows where."
