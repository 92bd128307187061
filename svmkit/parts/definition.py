"""Finds mistakes in a part's class, before they can cause a wrong fit or an obscure traceback."""

import inspect
from collections.abc import Iterator
from dataclasses import fields
from keyword import iskeyword
from typing import Any, ClassVar, get_origin, get_type_hints
from weakref import WeakSet

from svmkit.base.errors import InputError
from svmkit.parts import spec
from svmkit.parts.base import KINDS, Part

_sound: WeakSet[type[Part]] = WeakSet()


def check_definition(part: type[Part]) -> None:
    """For a part that is given as it is, and so has not been through the registry."""
    if part not in _sound:
        if fault := fault_in(part):
            raise InputError(fault)
        _sound.add(part)


def fault_in(part: Any) -> str | None:
    """The first thing that keeps a class from serving as a part."""
    if isinstance(part, Part):
        return f"Add the class {type(part).__name__}, not an instance. An instance can go to compose as it is."
    if not (isinstance(part, type) and issubclass(part, Part) and getattr(part, "kind", None) in KINDS):
        return f"{part!r} is not a part. Add a subclass of one of svmkit's interfaces, such as PiecewiseLoss."
    if not is_name(getattr(part, "name", None)):
        return f"{part.__name__} needs a `name` of letters, digits and underscores, which is not a reserved word."
    return next((f"The {part.kind} {part.name} {fault}." for fault in _faults(part)), None)


def is_name(name: Any) -> bool:
    """Whether a spec string can hold the name, also as another part's argument."""
    return isinstance(name, str) and name.isidentifier() and not iskeyword(name) and spec.write(name) == name


def _faults(part: type[Part]) -> Iterator[str]:
    if missing := [*sorted(getattr(part, "__abstractmethods__", ())), *part.missing_members()]:
        yield f"must define: {', '.join(missing)}"
    declared = {field.name for field in fields(part)}
    if "name" in declared:
        yield 'has made `name` a hyperparameter. Write name = "...", without a type'
    try:
        hints = get_type_hints(part)
    except Exception as error:
        yield f"has an annotation that cannot be read ({error}). Import its type when the module runs"
        return
    for name, hint in hints.items():
        settable = ClassVar not in (hint, get_origin(hint)) and not name.startswith("_") and name != "name"
        if settable and name not in declared and not hasattr(Part, name) and _is_own(part, name):
            yield f"declares the field {name}, so it needs @dataclass(frozen=True)"
    if undeclared := set(inspect.signature(part).parameters) - declared:
        yield f"takes {min(undeclared)} in a constructor of its own. Make it a field, under @dataclass(frozen=True)"
    if isinstance(part.examples, str):
        yield "must give its examples as a list of spec strings"
    # `auto` builds every solver at its defaults, for every fit.
    if part.kind == "solver" and len(part.defaults()) == len(part.annotations()):
        try:
            part()
        except Exception as error:
            yield f"cannot be built at its defaults ({error})"


def _is_own(part: type[Part], name: str) -> bool:
    """Whether the name is new, and not an interface's attribute that was given a type again."""
    interfaces = (base for base in part.__mro__ if base.__module__.startswith("svmkit.parts."))
    return not any(hasattr(base, name) or name in inspect.get_annotations(base) for base in interfaces)
