"""Parts and compositions described as plain data, for the command line to print."""

import inspect
from typing import Any

from svmkit.base.errors import IncompatibleParts, InputError, suggestion
from svmkit.fitting.recipe import Recipe
from svmkit.optim.solver import Auto, choose, verdicts
from svmkit.parts import spec
from svmkit.parts.base import KINDS, Part
from svmkit.parts.fields import Search, describe, search_of
from svmkit.parts.registry import Plugin, registry
from svmkit.parts.variant import Variant

_INTERCEPTS = {
    "free": "f(x) = w·φ(x) + b, with b free",
    "penalized": "f(x) = w·φ(x) + b, with b joining w inside R",
    "none": "f(x) = w·φ(x)",
}


def named(name: str) -> list[type[Part]]:
    """The parts of a name, of any kind."""
    parts = [part for kind in KINDS for part in registry().parts(kind).values()] + [Auto]
    if found := [part for part in parts if part.name == name]:
        return found
    advice = suggestion(name, (part.name for part in parts), 100)
    raise InputError(f"There is no part called {name!r}. {advice}{registry().mention_faults()}")


def package(plugin: Plugin) -> dict[str, Any]:
    """What `plugins` gives for a package."""
    parts = [{"name": part.name, "kind": part.kind} for part in plugin.parts]
    return {"package": plugin.package, "version": plugin.version, "parts": parts, "errors": plugin.errors}


def summary(part: type[Part]) -> str:
    """The first line of a part's docstring: for most kinds, its formula."""
    return _paragraphs(part)[0]


def entry(part: type[Part]) -> dict[str, Any]:
    """What `list` gives for a part."""
    return {
        "name": part.name,
        "kind": part.kind,
        "usage": part.usage(),
        "summary": summary(part),
        "package": registry().package(part),
    }


def details(part: type[Part]) -> dict[str, Any]:
    """What `show` gives for a part."""
    defaults = part.defaults()
    arguments = [
        {
            "name": name,
            "default": spec.write(defaults[name]) if name in defaults else None,
            "takes": describe(kind) + (f"; tuned over {search}" if (search := _search(part, name)) else ""),
        }
        for name, kind in part.annotations().items()
    ]
    return (
        entry(part)
        | {
            "description": _paragraphs(part)[1:],
            "arguments": arguments,
            "parts": {slot: spec.write(value).strip("'") for slot, value in getattr(part, "parts", {}).items()},
            "examples": list(part.examples),
        }
        | (_as_variant(part) if issubclass(part, Variant) else {})
    )


def _search(part: type[Part], name: str) -> Search | None:
    return search_of(part.annotations()[name]) or part.searches.get(f"{part.kind}__{name}")


def _as_variant(variant: type[Variant]) -> dict[str, Any]:
    command = f"svmkit fit data.csv --variant {variant.name} -o model.svmkit"
    return {"objective": Recipe.of(variant, {}).formulation.formula, "examples": [command]}


def explanation(recipe: Recipe) -> dict[str, Any]:
    """The objective in words, and each solver's verdict. `error` says why the chosen solver cannot run."""

    def defined(part: Part) -> str:
        values = ", ".join(f"{name} = {spec.write(value)}" for name, value in part.arguments().items())
        return f"{part.name}: {summary(type(part))}" + (values and f"  ({values})")

    outline, formulation = recipe.outline(), recipe.formulation
    try:
        solver, error = str(choose(recipe.solver, outline)), None
    except IncompatibleParts as refusal:
        solver, error = None, str(refusal)
    weights = "sample weight × class weight" if formulation.task.classes else "sample weight"
    return {
        "variant": recipe.variant.name,
        "task": formulation.task,
        "objective": formulation.formula,
        "formulation": defined(formulation),
        "loss": defined(recipe.loss),
        "regularizer": defined(recipe.regularizer),
        "constraints": list(map(defined, recipe.constraints)),
        "weights": f"{weights} × {defined(recipe.weighting)}" if recipe.weighting else weights,
        **({"labels": defined(recipe.label_noise)} if recipe.label_noise else {}),
        "kernel": defined(recipe.kernel),
        "features": f"{_INTERCEPTS[recipe.intercept]}; {recipe.space.value}",
        "solvers": [
            {"name": candidate.name, "accepts": not objections, "objections": list(map(str, objections))}
            for candidate, objections in verdicts(outline).items()
        ],
        "solver": solver,
        "error": error,
    }


def _paragraphs(part: type[Part]) -> list[str]:
    # A dataclass without a docstring is given its signature as one.
    text = part.__doc__ if part.__doc__ and not part.__doc__.startswith(f"{part.__name__}(") else ""
    return [" ".join(paragraph.split()) for paragraph in inspect.cleandoc(text).split("\n\n")]
