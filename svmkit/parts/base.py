"""What every part has: a kind, a name, hyperparameters and a spec string."""

import inspect
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import MISSING, dataclass, fields
from functools import cache, lru_cache
from types import MappingProxyType
from typing import Any, ClassVar, NamedTuple, Self, get_type_hints

from svmkit.base.caching import Caching
from svmkit.base.errors import InputError, suggestion
from svmkit.parts import spec
from svmkit.parts.fields import Mismatch, Search, conform, describe
from svmkit.parts.legend import Legend

KINDS = (
    "variant",
    "loss",
    "regularizer",
    "constraint",
    "kernel",
    "weighting",
    "label_noise",
    "multiclass",
    "formulation",
    "solver",
)


@dataclass(frozen=True)
class Part(Caching):
    """A frozen dataclass. Its fields are its hyperparameters, and its docstring is what `svmkit show` prints.

    `examples` are spec strings. `svmkit show` prints them, and the checks try them on data with five columns.
    `searches` gives `tune` a range for any of the model's fields that declares none itself. Its keys are the fields'
    paths.
    """

    kind: ClassVar[str]
    name: ClassVar[str]
    examples: ClassVar[Sequence[str]] = ()
    searches: ClassVar[Mapping[str, Search]] = MappingProxyType({})

    def __post_init__(self) -> None:
        for name, annotation in self.annotations().items():
            value = getattr(self, name)
            try:
                object.__setattr__(self, name, conform(value, annotation))
            except Mismatch:
                raise InputError(
                    f"{name} of the {self.kind} {self.name} must be {describe(annotation)}, not {value!r}."
                ) from None
        self.check()

    def check(self) -> None:
        """Raise InputError if the hyperparameters are each valid, but not together."""

    @classmethod
    def annotations(cls) -> Mapping[str, Any]:
        """The type of each hyperparameter, in the constructor's order."""
        return _annotations(cls)

    @classmethod
    def of(cls, given: Any) -> Self:
        """The part of this kind that a spec string, a class or an instance stands for."""
        from svmkit.parts.definition import check_definition
        from svmkit.parts.registry import registry

        if isinstance(given, str):
            name, positional, named = spec.parse(given)
            part = registry().find(cls.kind, name)
            given = part.build(*positional, **named) if positional or named else _at_defaults(part)
        elif isinstance(given, type) and issubclass(given, Part):
            check_definition(given)
            given = given.build()
        elif isinstance(given, Part):
            check_definition(type(given))
        if not isinstance(given, cls):
            raise InputError(f"{given!r} is not a {cls.kind}. Give a name that `svmkit list {cls.kind}` shows.")
        return given

    @classmethod
    def build(cls, /, *positional: Any, **named: Any) -> Self:
        """The constructor, with errors that name the part and its arguments."""
        for name in named:
            if name not in cls.annotations():
                advice = suggestion(name, cls.annotations())
                raise InputError(f"The {cls.kind} {cls.name} has no argument {name!r}. {advice}")
        try:
            _signature(cls).bind(*positional, **named)
        except TypeError as error:
            usage = cls.examples[0] if cls.examples else cls.usage()
            raise InputError(f"The {cls.kind} {cls.name}: {error}. Write it as in {usage}.") from None
        return cls(*positional, **named)

    @classmethod
    def defaults(cls) -> dict[str, Any]:
        """The hyperparameters that have a default."""
        own = [f for f in fields(cls) if not f.metadata.get("fitted")]
        given = {f.name: f.default_factory() if callable(f.default_factory) else f.default for f in own}
        # A class that was sent to a worker by value has a copy of MISSING.
        return {name: value for name, value in given.items() if not isinstance(value, type(MISSING))}

    @classmethod
    def usage(cls) -> str:
        """The name, with every argument and its default."""
        defaults = cls.defaults()
        arguments = [f"{n}={spec.write(defaults[n])}" if n in defaults else n for n in cls.annotations()]
        return f"{cls.name}({', '.join(arguments)})" if arguments else cls.name

    def arguments(self) -> dict[str, Any]:
        """The hyperparameters' values."""
        return {name: getattr(self, name) for name in self.annotations()}

    def in_words(self, legend: Legend) -> Iterable[str]:
        """Sentences on what a fitted kernel or formulation has learnt, which `inspect` prints."""
        return ()

    @classmethod
    def missing_members(cls) -> Iterator[str]:
        """What the class has yet to define, besides any abstract methods."""
        yield from ()

    def __str__(self) -> str:
        """The shortest spec string that builds this part."""
        defaults = {name: spec.write(value) for name, value in self.defaults().items()}
        written = {name: spec.write(value) for name, value in self.arguments().items()}
        changed = [f"{name}={text}" for name, text in written.items() if text != defaults.get(name)]
        return f"{self.name}({', '.join(changed)})" if changed else self.name


class Objection(NamedTuple):
    """A part that cannot be used, the reason, and any remedy other than changing the solver."""

    part: Part
    reason: str
    remedy: str = ""

    def __str__(self) -> str:
        return f"the {self.part.kind} {self.part.name} {self.reason}" + (self.remedy and f" ({self.remedy})")


@lru_cache(maxsize=256)
def _at_defaults(part: type[Part]) -> Part:
    """Parts are frozen, so the many fits of a search can share them."""
    return part.build()


def _read_annotations(part: type) -> Mapping[str, Any]:
    hints = get_type_hints(part, include_extras=True)
    fitted = {field.name for field in fields(part) if field.metadata.get("fitted")}
    return {name: hints[name] for name in _signature(part).parameters if name not in fitted}


_signature: Callable[[type], inspect.Signature] = cache(inspect.signature)
_annotations: Callable[[type], Mapping[str, Any]] = cache(_read_annotations)
