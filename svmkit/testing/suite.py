"""Which laws bind a part, and the cases that each is tried on."""

import inspect
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import islice
from typing import Any, get_type_hints
from zlib import crc32

from hypothesis import strategies as st

from svmkit.base.errors import InputError
from svmkit.fitting.catalogue import named
from svmkit.parts import spec
from svmkit.parts.base import Part
from svmkit.parts.definition import fault_in
from svmkit.parts.fields import search_of
from svmkit.parts.loss import DifferenceLoss, RescaledLoss
from svmkit.parts.registry import registry
from svmkit.testing import cases, coefficients, fits, losses, rows, schemes
from svmkit.testing.compositions import hosts
from svmkit.testing.law import BrokenLaw, Draws, Law, require

# A law's arguments are drawn by their names.
_INPUTS = {
    "step": cases.steps,
    "z": cases.vectors,
    "other": cases.vectors,
    "X": rows.matrices,
    "task": rows.tasks,
    "classes": schemes.classes,
    "data": cases.data_sets,
}


def check(part: Any, *, quick: bool = False) -> None:
    """Run all the `laws` of a part. If any is broken, raise BrokenLaw with the smallest counterexample of each."""
    broken = []
    for law in laws(part, quick=quick):
        try:
            law()
        except BrokenLaw as error:
            broken.append(error)
    if broken:
        raise BrokenLaw("\n\n".join(map(str, broken))) from broken[0].__cause__


def laws(part: Any, *, quick: bool = False) -> list[Law]:
    """The laws of a part, given as a class, an instance, a name or a spec string.

    A class or a bare name is tried at its defaults and in each of its `examples`. Its fits are tried in every
    formulation, with and without a kernel, and beside each type of part; or with `quick`, in one of those for each
    law. The cases are the same on every run.
    """
    return [law for instance in instances(part) for law in (*_own_laws(instance, quick), *_fit_laws(instance, quick))]


def instances(given: Any) -> list[Part]:
    """The parts that something stands for. Parts of different kinds can share a name."""
    if isinstance(given, str):
        name, positional, keywords = spec.parse(given)
        if "(" in given:
            return [part.build(*positional, **keywords) for part in named(name)]
        return [instance for part in named(name) for instance in instances(part)]
    if fault := fault_in(type(given) if isinstance(given, Part) else given):
        raise InputError(fault)
    if isinstance(given, Part):
        return [given]
    # A subclass inherits examples that are not of itself.
    examples = [example for example in map(spec.parse, given.examples) if example.name == given.name]
    found = [given.build(*example.positional, **example.named) for example in examples]
    if len(given.defaults()) == len(given.annotations()):
        found.insert(0, given.build())
    if not found:
        raise InputError(
            f"The {given.kind} {given.name} has an argument without a default. Show the checks how to build it, "
            f'for {cases.COLUMNS} columns: examples = ("{given.name}(...)",).'
        )
    return found


def is_rebuilt(part: Part) -> None:
    """its spec string rebuilds it, and its ranges hold valid values"""
    _, positional, keywords = spec.parse(str(part))
    require(type(part).build(*positional, **keywords) == part, "{text} builds another part.", text=str(part))
    for name, annotation in part.annotations().items():
        if (search := search_of(annotation)) and not search.unit:
            for value in search.values:
                try:
                    replace(part, **{name: value})
                except InputError as error:
                    # `check` may refuse a value only beside the other fields' present ones.
                    require(not str(error).startswith(f"{name} of the"), "{error}", error=error)


def _own_laws(part: Part, quick: bool) -> Iterator[Law]:
    varied, count = cases.varied(part), 12 if quick else 100
    functions: list[Any] = [is_rebuilt, *losses.LAWS, *coefficients.LAWS, *rows.LAWS, *schemes.LAWS]
    if getattr(part, "pairwise", False):
        functions = [function for function in functions if function not in rows.KERNEL_LAWS]
    for function in functions:
        if _binds(function, part):
            own = st.just(part) if function is is_rebuilt else varied
            yield Law(part, str(function.__doc__), function, [Draws({"part": own} | _inputs(function), count)])
    # A built-in base is checked by itself.
    if isinstance(part, RescaledLoss | DifferenceLoss) and registry().package(type(part.base())) != "svmkit":
        bases = varied.map(lambda loss: loss.base())  # type: ignore[attr-defined]
        for function in losses.LAWS:
            if _binds(function, part.base()):
                drawn = Draws({"part": bases} | _inputs(function), count)
                yield Law(part, f"in its base, {function.__doc__}", function, [drawn])


def _fit_laws(part: Part, quick: bool) -> Iterator[Law]:
    for function in fits.LAWS:
        if not _binds(function, part):
            continue
        # In a quick check each law takes another composition, so that many parts together still cover them all.
        start = crc32(f"{part}{function.__name__}".encode()) if quick else 0
        models = islice((host for host in hosts(part, start) if fits.applies(function, host)), 1 if quick else None)
        inputs = [{"part": st.just(part), "model": st.just(model)} | _inputs(function) for model in models]
        if draws := [Draws(each, 2 if function is fits.converges and not quick else 1) for each in inputs]:
            yield Law(part, str(function.__doc__), function, draws)


def _binds(function: Callable[..., None], part: Part) -> bool:
    return isinstance(part, get_type_hints(function)["part"])


def _inputs(function: Callable[..., None]) -> dict[str, Any]:
    return {name: _INPUTS[name] for name in inspect.signature(function).parameters if name in _INPUTS}
