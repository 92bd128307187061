"""The models in which a part is tried: every formulation, with and without a kernel, and beside each type of part."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from svmkit.base.arrays import Array
from svmkit.base.errors import InputError, quietly
from svmkit.estimators.composed import compose
from svmkit.fitting.recipe import Recipe, Space, task_of
from svmkit.optim.solver import Solver, choose, verdicts
from svmkit.parts import spec
from svmkit.parts.base import Objection, Part
from svmkit.parts.formulation import Formulation
from svmkit.parts.loss import ConvexLoss
from svmkit.parts.registry import registry
from svmkit.testing.cases import Data
from svmkit.testing.law import refusing

# It ends the check of a solver that would never stop, but lets a slow machine compile its loops in a first fit.
_SECONDS_FOR_A_FIT = 90
_NEIGHBOURS: list[dict[str, Any]] = [
    {"intercept": "none"},
    {"intercept": "penalized", "C": 5},
    {"loss": "squared"},
    {"loss": "huber", "C": 0.1},
    {"loss": "logistic"},
    {"loss": "rescaled_hinge"},
    {"loss": "ramp"},
    {"regularizer": "l1"},
    {"regularizer": "elastic_net", "constraints": ["nonnegative"]},
    {"regularizer": "l2_norm"},
    {"constraints": ["fairness(0, 0.1)"]},
    {"constraints": ["norm_ball(0.7)"]},
    {"kernel": "nystroem(rank=8)"},
]


@dataclass(frozen=True)
class Composition:
    """The arguments of `compose`."""

    variant: Any
    choices: Mapping[str, Any]

    @property
    def recipe(self) -> Recipe:
        return Recipe.of(self.variant, self.choices)

    @property
    def convex(self) -> bool:
        recipe = self.recipe
        return recipe.kernel.definite is not False and all(isinstance(L, ConvexLoss) for L in recipe.outline().losses)

    def but(self, **choices: Any) -> "Composition":
        return Composition(self.variant, {**self.choices, **choices})

    def solvers(self) -> list[Solver]:
        """The installed solvers that accept it."""
        return [solver for solver, objections in verdicts(self.recipe.outline()).items() if not objections]

    def rows(self, data: Data) -> tuple[Array, Array, Array]:
        """X, y and weights, in the form that these parts take."""
        recipe = self.recipe
        X, y, weight = data.of(recipe.formulation.task)
        if recipe.formulation.transductive:
            y = np.where(np.arange(len(y)) % 4, y, np.nan)
        return X @ X.T if recipe.kernel.pairwise else X, y, weight

    def model(self, **options: Any) -> Any:
        with refusing():
            return compose(self.variant, **self.choices, time_limit=_SECONDS_FOR_A_FIT, random_state=0, **options)

    def __str__(self) -> str:
        def written(value: Any) -> Any:
            if isinstance(value, list):
                return list(map(written, value))
            return str(value) if isinstance(value, Part) else value

        arguments = [repr(written(self.variant)), *(f"{name}={written(v)!r}" for name, v in self.choices.items())]
        return f"compose({', '.join(arguments)})"


def fit(model: Any, X: Array, y: Array, weight: Array | None) -> Any:
    """The fitted model. The laws read its report, so its warnings add nothing."""
    # The groups follow from X, so that a repeated row stays in its own.
    groups = {"groups": X[:, 0] > 0} if model.task.grouped else {}
    with refusing(), quietly():
        return model.fit(X, y, weight, **groups)


def hosts(part: Part, start: int = 0) -> Iterator[Composition]:
    """The compositions that hold the part and that some solver accepts, or if none does, the first.

    The simplest comes first, unless the round begins at another `start`.
    """
    candidates = list({str(host): host for host in _candidates(part)}.values())
    start %= len(candidates)
    accepted = filter(_is_accepted, candidates[start:] + candidates[:start])
    yield next(accepted, candidates[0])
    yield from accepted


def opinions(part: Part) -> dict[str, list[str]]:
    """Each solver's objections to the part: none if it accepts any composition that holds it."""
    outlines = []
    for host in hosts(part):
        # The laws report what goes wrong.
        with suppress(Exception):
            outlines.append(host.recipe.outline())
    found: dict[str, list[list[Objection]]] = {}
    for outline in outlines:
        for solver, objections in verdicts(outline).items():
            found.setdefault(solver.name, []).append(objections)
    return {name: [str(why) for why in min(lists, key=lambda some: len(some))] for name, lists in found.items()}


def _candidates(part: Part) -> Iterator[Composition]:
    variants: list[Any] = [part] if part.kind == "variant" else list(_one_variant_each())
    if isinstance(part, Formulation):
        # The parts of the first variant of its task that suit it.
        variants = [variant for variant in variants if _task_of(variant) == part.task]
        variants = [next((v for v in variants if _is_accepted(_placed(part, Composition(v, {})))), variants[0])]
    for kernel in ("linear", "rbf"):
        yield from (_placed(part, Composition(variant, {"kernel": kernel})) for variant in variants)
    if part.kind == "variant":
        yield Composition(part, {})
    else:
        yield from (_placed(part, Composition(variants[0], choices)) for choices in _NEIGHBOURS)


def _placed(part: Part, host: Composition) -> Composition:
    if isinstance(part, Formulation):
        own = host.choices.get("intercept", Recipe.of(host.variant, {}).intercept)
        host = host if own in part.intercepts else host.but(intercept=part.intercepts[0])
    if part.kind == "constraint":
        return host.but(constraints=[part])
    return host if part.kind == "variant" else host.but(**{part.kind: part})


_task_of = cache(task_of)


@cache
def _one_variant_each() -> list[str]:
    """The first of svmkit's own variants for each formulation."""
    first: dict[str, str] = {}
    for name, variant in registry().parts("variant").items():
        if registry().package(variant) == "svmkit":
            first.setdefault(spec.parse(variant.parts["formulation"]).name, name)
    return list(first.values())


def _is_accepted(host: Composition) -> bool:
    try:
        recipe = host.recipe
        choose(recipe.solver, recipe.outline())
    except InputError:
        return False
    except Exception:
        # A law will meet the same error, and report it.
        return True
    # Unregularized kernel columns interpolate, at an optimum of 0 that only rounding limits.
    flat = getattr(getattr(recipe.regularizer, "table", None), "slopes", None) == (0, 0)
    return not (flat and recipe.space in (Space.COLUMNS, Space.SPAN))
