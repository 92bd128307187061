"""The promises in public.txt, and what it takes to keep one. `python tools/regenerate.py` updates the list.

A line goes only if a new line keeps its promise, or if the changelog's newest release gives an upgrade step for it.
"""

import ast
import re
import sys
from collections.abc import Iterable
from pathlib import Path

import public_commands
import public_library

LISTING = Path(__file__).with_name("public.txt")
CHANGELOG = Path(__file__).parents[1] / "CHANGELOG.md"
# The words of a line that only say what kind of promise it is.
_WORDING = re.compile(
    r"^(svmkit(\.(images|plot|testing))?|command|json|result|\w+(?= \w+(?: has | takes |$)))"
    r"| (must define|must be given|default of|argument \d+ is|extends|has|takes|VALUE)\b"
)


def present() -> list[str]:
    """Every promise that the code keeps now."""
    return sorted({*public_library.lines(), *public_commands.lines()})


def broken(promises: Iterable[str], lines: Iterable[str], steps: Iterable[set[str]] = ()) -> list[str]:
    """The promises that no line keeps and no upgrade step names, each with what stands in its place."""
    now = {_subject(line): line for line in lines}
    return [
        f"{promise}\n    is now: {now.get(_subject(promise), 'gone')}"
        for promise in promises
        if not _keeps(now.get(_subject(promise), ""), promise) and not any(_names(promise) <= step for step in steps)
    ]


def promised() -> list[str]:
    return LISTING.read_text(encoding="utf-8").splitlines()


def upgrade_steps(changelog: str) -> list[set[str]]:
    """For each bullet under the newest release's "Upgrade steps", the names that it writes as code."""
    newest = changelog.split("\n## ")[1]
    bullets = newest.partition("### Upgrade steps")[2].partition("\n### ")[0].split("\n- ")[1:]
    return [set(re.findall(r"[\w-]+", " ".join(re.findall(r"`(.*?)`", bullet, re.DOTALL)))) for bullet in bullets]


def faults(promises: Iterable[str], lines: Iterable[str]) -> list[str]:
    return broken(promises, lines, upgrade_steps(CHANGELOG.read_text(encoding="utf-8")))


def _names(promise: str) -> set[str]:
    """What an upgrade step must name, such as `Comparison` and `to_latex`, or `fit` and `--tune`."""
    return set(re.findall(r"[\w-]+", _WORDING.sub(" ", _subject(promise)))) or {"svmkit"}


def _subject(line: str) -> str:
    return re.split(r"\(| = |: ", line)[0]


def _keeps(line: str, promise: str) -> bool:
    """Whether all that was written against the promise works with the line."""
    if line and re.search(" must (define|be given): ", promise):
        return set(line.partition(": ")[2].split()) <= {*promise.partition(": ")[2].split(), "nothing"}
    # An override would not take a further argument, so only what is never overridden can gain one.
    if line == promise or "(" not in line or not promise.endswith(")") or " = " in promise:
        return line == promise
    old, new = _parameters(promise), _parameters(line)
    added = [new[name] for name in new.keys() - old.keys()]
    return all(default for _, default in added) and all(
        name in new and place in (None, new[name][0]) and default in (None, new[name][1])
        for name, (place, default) in old.items()
    )


def _parameters(line: str) -> dict[str, tuple[int | None, str | None]]:
    """Each parameter's position and default, where it has those."""
    (function,) = ast.parse(f"def f{line[line.index('(') : line.rindex(')') + 1]}: pass").body
    given = function.args
    for k, argument in enumerate(given.posonlyargs):
        argument.arg = f"only at {k}"
    by_place = [*given.posonlyargs, *given.args]
    defaults = [*[None] * (len(by_place) - len(given.defaults)), *given.defaults, *given.kw_defaults]
    found = {
        argument.arg: (k if k < len(by_place) else None, default and ast.unparse(default))
        for k, (argument, default) in enumerate(zip([*by_place, *given.kwonlyargs], defaults, strict=True))
    }
    return found | {stars: (None, "any") for stars, rest in (("*", given.vararg), ("**", given.kwarg)) if rest}


if __name__ == "__main__":
    lines = present()
    if found := faults(promised(), lines):
        sys.exit("\n".join(["Keep these promises, or name each in an upgrade step in CHANGELOG.md:", *found]))
    LISTING.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
