"""The errors and warnings that svmkit gives on purpose. Each message names the cause and the remedy."""

import sys
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from difflib import get_close_matches

_OURS = ("svmkit", "svmkit_plugins", "contextlib")
_withheld: ContextVar[tuple[tuple[type[Warning], list[Warning]], ...]] = ContextVar("svmkit_withheld", default=())


class SvmkitError(Exception):
    """The base of every svmkit error."""


class InputError(SvmkitError, ValueError):
    """Data, a file, a name or a value that svmkit cannot use."""


class IncompatibleParts(InputError):
    """Parts that cannot work together."""


class NoTarget(InputError):
    """Rows come without their right answers."""


class FitError(SvmkitError):
    """A solver failed on a problem that it had accepted."""


class ClusterFailure(FitError):
    """The cluster could not do the work. That says nothing about the values that were being tried."""


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    """Warn at the line that called svmkit, except in the trial fits of `tune`, `audit` and `compare`."""
    for silenced, withheld in _withheld.get():
        if issubclass(category, silenced):
            withheld.append(category(message))
            return
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_globals.get("__name__", "").partition(".")[0] in _OURS:
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)


@contextmanager
def quietly(category: type[Warning] = UserWarning) -> Iterator[list[Warning]]:
    """Collect what `warn` would say in this thread. Python's own filters are shared by all threads."""
    withheld: list[Warning] = []
    token = _withheld.set(((category, withheld), *_withheld.get()))
    try:
        yield withheld
    finally:
        _withheld.reset(token)


def suggestion(word: str, choices: Iterable[str], most: int = 20) -> str:
    """The sentences that follow an unknown name: the nearest choice, then the choices."""
    names = {choice.lower(): choice for choice in choices}
    nearest = get_close_matches(word.lower(), names, n=1, cutoff=0.5)
    listed = ", ".join(list(names.values())[:most]) + (", …" if len(names) > most else "")
    guess = f"Did you mean {names[nearest[0]]!r}? " if nearest else ""
    return f"{guess}Choose from: {listed}." if names else "There are none to choose from."
