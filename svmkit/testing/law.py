"""A law, and the search for its smallest counterexample."""

import traceback
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from math import inf
from time import monotonic
from typing import Any

import numpy as np
from hypothesis import HealthCheck, Phase, Verbosity, given, settings
from hypothesis import strategies as st

from svmkit.base.arrays import Array
from svmkit.base.errors import InputError, SvmkitError
from svmkit.parts.base import Part

# A failing fit can be slow, so the search for a smaller counterexample is cut short.
_SECONDS_TO_SHRINK = 5


class BrokenLaw(SvmkitError, AssertionError):
    """A part breaks a law. The message gives the smallest counterexample that was found."""


class Refused(Exception):
    """A case is outside the law: svmkit turned it down with a reason, as it would for a user."""


@contextmanager
def refusing() -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise Refused(error) from error


@dataclass(frozen=True)
class Draws:
    """Arguments to draw for a law's function, and how many times."""

    inputs: Mapping[str, st.SearchStrategy[Any]]
    examples: int


@dataclass(frozen=True)
class Law:
    """One statement about one part. Calling it raises BrokenLaw, or returns the number of cases in which it held."""

    part: Part
    statement: str
    _holds: Callable[..., None] = field(repr=False)
    _draws: Sequence[Draws] = field(repr=False)

    def __call__(self) -> int:
        refusals: list[str] = []
        held = sum(self._search(drawn, refusals) for drawn in self._draws)
        if not held:
            raise BrokenLaw(f"Not shown: {self}.\nEvery case was refused. The first: {refusals[0]}")
        return held

    def __str__(self) -> str:
        return f"{self.part}: {self.statement}"

    def _search(self, drawn: Draws, refusals: list[str]) -> int:
        held, deadline = 0, inf
        failures: dict[str, Exception] = {}

        @settings(
            max_examples=drawn.examples,
            derandomize=True,
            database=None,
            deadline=None,
            phases=[Phase.generate, Phase.shrink],
            report_multiple_bugs=False,
            suppress_health_check=list(HealthCheck),
            verbosity=Verbosity.quiet,
        )
        @given(st.tuples(*drawn.inputs.values()))
        def attempt(values: tuple[Any, ...]) -> None:
            nonlocal held, deadline
            case = dict(zip(drawn.inputs, values, strict=True))
            shown = "\n".join(f"  {name} = {_show(value)}" for name, value in case.items())
            if shown not in failures and monotonic() < deadline:
                try:
                    self._holds(**case)
                    held += 1
                except Refused as refusal:
                    refusals.append(str(refusal))
                except Exception as error:
                    failures[shown], deadline = error, min(deadline, monotonic() + _SECONDS_TO_SHRINK)
            if shown in failures:
                # Hypothesis ends on its smallest case, which is thus the last here.
                failures[shown] = failures.pop(shown)
                raise _Failed

        with suppress(_Failed):
            attempt()
        if failures:
            shown, error = failures.popitem()
            raise BrokenLaw(f"Broken: {self}.\nSmallest counterexample:\n{shown}\n{_explain(error)}") from error
        return held


class _Failed(Exception):
    """Tells Hypothesis to go on shrinking."""


def require(holds: Any, complaint: str, **values: Any) -> None:
    """Fail unless all of `holds` is true, with the complaint filled in from the values at the first place it is not."""
    if not np.all(holds):
        at = np.unravel_index(np.argmin(holds), np.shape(holds))
        there = {name: _show(np.broadcast_to(v, np.shape(holds))[at] if at else v) for name, v in values.items()}
        raise BrokenLaw(complaint.format(**there))


def close(found: Array | float, expected: Array | float, tol: float = 1e-8) -> Array:
    return np.isclose(found, expected, rtol=tol, atol=tol)


def at_most(small: Array | float, large: Array | float, tol: float = 1e-9) -> Array:
    return np.asarray(small <= large + tol * (1 + np.minimum(np.abs(large), 1e300)))


def _show(value: Any) -> str:
    if isinstance(value, np.ndarray) and value.ndim:
        return f"[{', '.join(map(_show, value))}]"
    return f"{value + 0.0:.8g}" if isinstance(value, float) else str(value)


def _explain(error: Exception) -> str:
    if isinstance(error, BrokenLaw):
        return str(error)
    frames = traceback.extract_tb(error.__traceback__)
    last = next((frame for frame in reversed(frames) if "site-packages" not in frame.filename), frames[-1])
    return f"{type(error).__name__}: {error}\n  in {last.name}, {last.filename}, line {last.lineno}"
