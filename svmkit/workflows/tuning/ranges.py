"""What there is to search: the fields that declare a range and that the user left alone, in the data's units."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np

from svmkit.base.arrays import Array, Matrix
from svmkit.base.sample import Columns, Sample
from svmkit.estimators.model import Model
from svmkit.fitting.recipe import CHOICES, SLOTS, Recipe, split_variant
from svmkit.parts import spec
from svmkit.parts.base import Part
from svmkit.parts.fields import Search, search_of
from svmkit.parts.formulation import Risk


@dataclass(frozen=True)
class Axis:
    """One hyperparameter's values, and the place among them at which the search starts."""

    name: str
    values: tuple[Any, ...]
    start: int
    of_kernel: bool


def axes_of(model: Model, X: Matrix, y: Array, weight: Array) -> list[Axis]:
    """The formulation's fields come first, then the kernel's, as they matter most."""
    recipe = model.checked_recipe()
    fixed = set(_fixed(model, recipe))
    searches = {path: search for path, search in _searches(recipe) if path not in fixed}
    if not searches:
        return []
    sample = Sample(X, y, weight, np.arange(len(y)), Columns(X.shape[1]))
    current = replace(recipe, kernel=recipe.kernel.fit(sample)).hyperparameters
    spread = _spread(recipe, y, weight)
    # The loss is measured at the values that the search starts from.
    scaled = {path: current[path] * spread for path, search in searches.items() if search.unit == "target"}
    own = {path[6:]: value for path, value in scaled.items() if path.startswith("loss__") and "__" not in path[6:]}
    pull = float(replace(recipe.loss, **own).value(np.array([spread]))[0]) or spread
    cost = 10.0 ** round(np.log10(spread**2 / (1.5 * pull))) if model.task.units else 1.0

    axes = []
    for path, search in searches.items():
        values, start = tuple(search.values), current[path]
        if search.unit:
            unit = {"fitted": start if _is_number(start) else 1.0, "target": spread, "cost": cost}[search.unit]
            values = tuple(dict.fromkeys(float(f"{value * unit:.3g}") for value in values))
            start = start * unit if search.unit != "fitted" and _is_number(start) else start
        axes.append(Axis(_shortest(recipe, path), values, _nearest(values, start), path.startswith("kernel__")))
    return [*axes[:1], *sorted(axes[1:], key=lambda axis: not axis.of_kernel)]


def _searches(recipe: Recipe) -> Iterator[tuple[str, Search]]:
    offered = {path: search for part in reversed(recipe.parts()) for path, search in part.searches.items()}

    def within(prefix: str, part: Part) -> Iterator[tuple[str, Search]]:
        for name, value in part.arguments().items():
            path = f"{prefix}__{name}"
            if search := search_of(part.annotations()[name]) or offered.get(path):
                yield path, search
            # A part of another kind, such as the weighting that a solver starts from, has a job that its ranges
            # were not made for.
            elif isinstance(value, Part) and value.kind == part.kind:
                yield from within(path, value)

    for slot, part in recipe.slots():
        yield from within(slot, part)


def _fixed(model: Model, recipe: Recipe) -> Iterator[str]:
    """The paths that the user gave a value, by name or inside a part."""
    given = split_variant(model.variant)[1] | model.settings()
    given |= {name: choice for name in CHOICES if (choice := getattr(model, name)) is not None}
    fields, options = recipe.hyperparameters, model.get_params(deep=False).keys() - model.settings().keys()

    def inside(path: str, value: Any, part: Any) -> Iterator[str]:
        yield path
        named: dict[str, Any] = {}
        if isinstance(value, str) and isinstance(part, Part):
            _, positional, named = spec.parse(value)
            named = dict(zip(part.annotations(), positional, strict=False)) | named
        elif isinstance(value, Part):
            # An instance does not know which of its values were typed.
            defaults = value.defaults()
            named = {name: own for name, own in value.arguments().items() if own != defaults.get(name, ...)}
        for name, own in named.items():
            yield from inside(f"{path}__{name}", own, fields.get(f"{path}__{name}"))

    for name, value in given.items():
        if name == "constraints":
            added = value if isinstance(value, list | tuple) else [value]
            for k, constraint in enumerate(added, len(recipe.constraints) - len(added)):
                yield from inside(f"constraints__{k}", constraint, recipe.constraints[k])
        elif name in SLOTS:
            yield from inside(name, value, getattr(recipe, name))
        elif name not in CHOICES and name not in recipe.switches and name not in options:
            yield from inside(path := recipe.path(name), value, fields[path])


def _spread(recipe: Recipe, y: Array, weight: Array) -> float:
    """The standard deviation of a regression target, as the loss sees it. A margin has no units."""
    if not recipe.formulation.task.units:
        return 1.0
    risk = recipe.formulation.risks(y, weight, recipe.loss)[0]
    # A formulation with a unit of its own has already taken the target's out.
    if isinstance(risk, Risk) and risk.unit != 1:
        return 1.0
    return float(np.sqrt(np.average((y - np.average(y, weights=weight)) ** 2, weights=weight))) or 1.0


def _shortest(recipe: Recipe, path: str) -> str:
    name = path.rpartition("__")[2]
    alone = sum(other.endswith(f"__{name}") for other in recipe.hyperparameters) == 1
    return name if (alone or path == f"formulation__{name}") and name not in CHOICES else path


def _nearest(values: tuple[Any, ...], value: Any) -> int:
    if _is_number(value) and all(map(_is_number, values)):
        return int(np.argmin(np.abs(np.array(values) - np.clip(value, min(values), max(values)))))
    return values.index(value) if value in values else len(values) // 2


def _is_number(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool)
