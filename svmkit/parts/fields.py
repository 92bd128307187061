"""A part's hyperparameters are checked and normalised from their type annotations."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from math import inf, isnan
from numbers import Integral, Real
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, TypeAlias, Union, get_args, get_origin

import numpy as np

from svmkit.base.errors import InputError
from svmkit.parts import spec


@dataclass(frozen=True)
class Rule:
    """A condition on a hyperparameter, as in `Annotated[float, Rule("above 1", lambda m: m > 1)]`."""

    description: str
    holds: Callable[[Any], bool]


@dataclass(frozen=True)
class Search:
    """The values that `tune` tries for a hyperparameter, in order, as in `Annotated[float, Search([0.1, 1, 10])]`.

    With a `unit`, the values are multiples of a quantity that depends on the data:

    - "fitted": the value that the kernel's `fit` fills in.
    - "target": the spread σ of a regression target.
    - "cost": σ²/L(σ), for the loss L.
    """

    values: Sequence[Any]
    unit: Literal["fitted", "target", "cost"] | None = None

    def __post_init__(self) -> None:
        # Annotations are hashed.
        object.__setattr__(self, "values", tuple(self.values))
        if not self.values or self.unit not in (None, "fitted", "target", "cost"):
            raise InputError(f"Search takes some values, and the unit 'fitted', 'target', 'cost' or None, not {self}.")

    @classmethod
    def decades(cls, first: int, last: int, unit: Any = None) -> "Search":
        """From 10^first to 10^last, in the steps 1, 3, 10, 30."""
        return cls([float(f"{digit}e{power}") for power in range(first, last + 1) for digit in (1, 3)][:-1], unit)

    def __str__(self) -> str:
        shown = [spec.write(value) for value in self.values]
        listed = ", ".join(shown if len(shown) < 8 else [*shown[:3], "…", shown[-1]])
        return listed + (f" in {self.unit} units" if self.unit else "")


Finite: TypeAlias = Annotated[float, Rule("that is finite", lambda x: -inf < x < inf)]
Positive: TypeAlias = Annotated[float, Rule("that is positive and finite", lambda x: 0 < x < inf)]
NonNegative: TypeAlias = Annotated[float, Rule("that is finite and at least 0", lambda x: 0 <= x < inf)]
Fraction: TypeAlias = Annotated[float, Rule("from 0 to 1", lambda x: 0 <= x <= 1)]
Count: TypeAlias = Annotated[int, Rule("of at least 1", lambda n: n >= 1)]
Column: TypeAlias = int | str

_WORDS = {float: "a number", int: "a whole number", bool: "True or False", str: "a name", NoneType: "None"}


class Mismatch(Exception):
    """A value is not of the annotated type."""


def conform(value: Any, annotation: Any) -> Any:
    """The value as the annotated type: plain numbers, tuples for sequences, parts for spec strings."""
    origin, arguments = get_origin(annotation), get_args(annotation)
    if isinstance(value, np.generic | np.ndarray):
        value = value.tolist()
    if origin is Annotated:
        value = conform(value, arguments[0])
        if all(rule.holds(value) for rule in arguments[1:] if isinstance(rule, Rule)):
            return value
    elif origin in (Union, UnionType):
        # None comes first, so that a part that is optional is never built from it.
        for option in sorted(arguments, key=lambda option: option is not NoneType):
            try:
                return conform(value, option)
            except Mismatch:
                continue
    elif origin is Literal:
        if isinstance(value, str | int) and value in arguments:
            return value
    elif origin is Sequence:
        if isinstance(value, list | tuple | range):
            return tuple(conform(item, arguments[0]) for item in value)
    elif annotation in (float, int):
        number = isinstance(value, Real) and not isinstance(value, bool) and not isnan(value)
        if number and (annotation is float or isinstance(value, Integral) or float(value).is_integer()):
            return annotation(value)
    elif annotation in _WORDS:
        if isinstance(value, annotation):
            return value
    else:
        return annotation.of(value) if hasattr(annotation, "of") else value
    raise Mismatch


def search_of(annotation: Any) -> Search | None:
    """The last range that an annotation declares, if any."""
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin not in (Annotated, Union, UnionType):
        return annotation if isinstance(annotation, Search) else None
    return next(filter(None, map(search_of, reversed(arguments))), None)


def describe(annotation: Any) -> str:
    """The values that an annotation admits, in words."""
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        rules = (rule.description for rule in arguments[1:] if isinstance(rule, Rule))
        return " ".join([describe(arguments[0]), *rules])
    if origin in (Union, UnionType):
        return " or ".join(map(describe, arguments))
    if origin is Literal:
        return " or ".join(map(repr, arguments))
    if origin is Sequence:
        return f"a list (each {describe(arguments[0])})"
    return _WORDS.get(annotation) or f"a {getattr(annotation, 'kind', 'value')}"
