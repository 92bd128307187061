"""A recipe: a variant's parts, with the user's choices applied, checked against each other."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from enum import Enum
from functools import cached_property
from typing import Any

import numpy as np

from svmkit.base.arrays import Array
from svmkit.base.caching import Caching
from svmkit.base.errors import IncompatibleParts, InputError, suggestion
from svmkit.base.tasks import Task
from svmkit.optim.norm_bound.priced import is_ridge, priced
from svmkit.optim.solver import Auto, Outline, Solver, objections_of
from svmkit.parts import spec
from svmkit.parts.base import Objection, Part
from svmkit.parts.constraint import Constraint, PoolConstraint, ProjectionConstraint
from svmkit.parts.formulation import Formulation, Ratio, Risk
from svmkit.parts.kernel import ExplicitKernel, FeatureMap, InputKernel, Kernel
from svmkit.parts.label_noise import LabelNoise
from svmkit.parts.loss import ConvexLoss, Loss
from svmkit.parts.multiclass import Multiclass
from svmkit.parts.registry import registry
from svmkit.parts.regularizer import Regularizer, SquaredNorm
from svmkit.parts.variant import Variant
from svmkit.parts.weighting import Weighting

SLOTS: Mapping[str, type[Part]] = {
    kind.kind: kind for kind in (Formulation, Loss, Regularizer, Kernel, Weighting, LabelNoise, Multiclass, Solver)
}
CHOICES = (*SLOTS, "constraints", "intercept")
OPTIONS = ("tol", "max_iter", "time_limit", "n_jobs", "cache_size", "warm_start", "random_state", "verbose")
# A row without a label may be of neither class of a pair.
_SCHEME, _SCHEME_WITH_POOL = "ovo", "ovr"
_INTERCEPTS = ("free", "penalized", "none")


class Space(Enum):
    """What w is a vector of."""

    INPUTS = "w holds a coefficient for each input column"
    FEATURES = "w holds a coefficient for each of the kernel's explicit features"
    RKHS = "w lies in the kernel's feature space, and ‖w‖ is the RKHS norm"
    SPAN = "w lies in the span of the training rows in the kernel's feature space, and ‖w‖ is the RKHS norm"
    COLUMNS = "the features are the columns K(x, z), one for each distinct training row z, with coefficients w"


@dataclass(frozen=True)
class Recipe(Caching):
    """Every part of a model, as instances."""

    variant: Variant
    formulation: Formulation
    loss: Loss
    regularizer: Regularizer
    kernel: Kernel
    constraints: tuple[Constraint, ...] = ()
    weighting: Weighting | None = None
    multiclass: Multiclass | None = None
    solver: Solver = Auto()  # noqa: RUF009 (parts are frozen)
    intercept: str = "free"
    label_noise: LabelNoise | None = None

    @classmethod
    def of(cls, variant: Any, choices: Mapping[str, Any]) -> "Recipe":
        """A variant with parts replaced, then with hyperparameters set by path or by bare name."""
        variant, given = split_variant(variant)
        given |= {name: value for name, value in choices.items() if value is not None or name not in CHOICES}
        variant = Variant.of(variant)
        added = _constraints(given.pop("constraints", ()))
        own = [c for c in _constraints(variant.parts.get("constraints", ())) if given.pop(c.name, True)]
        constraints = (*(c for c in own if type(c) not in map(type, added)), *added)

        named_solver, named_noise = "solver" in given, "label_noise" in given
        given = {**variant.parts, **given}
        given.pop("constraints", None)
        intercept = given.pop("intercept", "free")
        if not (isinstance(intercept, str) and intercept in _INTERCEPTS):
            raise InputError(f"There is no intercept {intercept!r}. {suggestion(str(intercept), _INTERCEPTS)}")
        if given.get("label_noise") in (False, "none"):
            del given["label_noise"]
        parts: dict[str, Any] = {slot: kind.of(given.pop(slot)) for slot, kind in SLOTS.items() if slot in given}
        if not named_noise and not parts["formulation"].task.classes:
            parts.pop("label_noise", None)
        recipe = cls(variant, constraints=constraints, intercept=intercept, **parts)
        # A part is replaced before the hyperparameters inside it are set.
        for name in sorted(given, key=lambda name: not isinstance(given[name], str | Part)):
            recipe = _set(recipe, recipe.path(name).split("__"), given[name])
        if not named_solver and recipe.solver is parts.get("solver") and recipe._outgrew_solver():
            # The variant's solver suits its own parts. For others, the choice is open again.
            return replace(recipe, solver=Auto())
        return recipe

    @cached_property
    def hyperparameters(self) -> Mapping[str, Any]:
        """Every part's fields, at any depth, by paths such as `loss__tau` and `constraints__0__radius`."""
        return {path: value for name, part in self.slots() for path, value in _fields(name, part)}

    def parts(self) -> list[Part]:
        """Every part, at any depth."""
        values = [value if isinstance(value, tuple) else [value] for value in self.hyperparameters.values()]
        nested = [each for value in values for each in value if isinstance(each, Part)]
        return [self.variant, *(part for _, part in self.slots()), *nested]

    def path(self, name: str) -> str:
        """The path that a name stands for. The formulation's own fields come before those of other parts."""
        paths = self.hyperparameters
        for path in (name, f"formulation__{name}"):
            if path in paths:
                return path
        owners = [path for path in paths if path.endswith(f"__{name}")]
        # The parts inside a solver, such as the weighting that it starts from, are not the model's own.
        owners = [path for path in owners if not path.startswith("solver__")] or owners
        if len(owners) > 1:
            raise InputError(f"{name!r} belongs to several parts. Say which: {' or '.join(owners)}.")
        if not owners:
            bare = dict.fromkeys(path.rpartition("__")[2] for path in paths)
            known = paths if "__" in name else [*bare, *CHOICES, *OPTIONS]
            parts = ", ".join(part.name for _, part in self.slots())
            others = [p for kind in SLOTS for p in registry().parts(kind).values() if name in p.annotations()]
            advice = (
                f"It belongs to a part such as the {others[0].kind} {others[0].name}({name}=...)."
                if others
                else suggestion(name, known)
            )
            raise InputError(f"No part of this model ({parts}) has an argument {name!r}. {advice}")
        return owners[0]

    @property
    def switches(self) -> set[str]:
        """The names of the variant's own constraints, each of which `name=False` drops."""
        return {constraint.name for constraint in _constraints(self.variant.parts.get("constraints", ()))}

    def scheme(self, unlabelled: bool) -> Multiclass:
        """How more than two classes are fitted. `unlabelled` says that some rows have no label."""
        return self.multiclass or Multiclass.of(_SCHEME_WITH_POOL if unlabelled else _SCHEME)

    @property
    def space(self) -> Space:
        if isinstance(self.kernel, InputKernel):
            return Space.INPUTS
        if isinstance(self.kernel, ExplicitKernel):
            return Space.FEATURES
        # A bound on ‖w‖ makes w a sum of training rows, as l2 does.
        rkhs = is_ridge(self.regularizer) if self.formulation.norm_bound else isinstance(self.regularizer, SquaredNorm)
        in_set = any(isinstance(c, ProjectionConstraint) for c in self.constraints)
        if rkhs and not self.formulation.kernel_columns:
            return Space.SPAN if in_set else Space.RKHS
        # Where nothing acts on w, any basis of the columns gives the same optimum, and an orthonormal one is stable.
        free = is_ridge(self.regularizer) and not (isinstance(self.regularizer, SquaredNorm) or in_set)
        return Space.SPAN if free and self.kernel.definite and self._example_sums() else Space.COLUMNS

    def _example_sums(self) -> list[Risk]:
        """The risks on a few rows. An eigenvalue model has none."""
        risks = self.risks(y := self.formulation.example(), np.ones(len(y)))
        return [risk for risk in risks if isinstance(risk, Risk)]

    @property
    def has_centres(self) -> bool:
        """Whether a fitted model keeps rows to score by, and not only a coefficient for each feature."""
        return not isinstance(self.kernel, InputKernel | FeatureMap)

    def objections(self) -> Iterator[Objection]:
        """Why these parts make no sense together, whatever the solver."""
        yield from self.formulation.objections(self.loss, self.regularizer)
        if self.multiclass and not self.formulation.task.classes:
            yield Objection(self.multiclass, f"is for classes, which {self.formulation.name} has none of", "drop it")
        if self.intercept not in self.formulation.intercepts:
            remedy = f"use {' or '.join(self.formulation.intercepts)}"
            yield Objection(self.formulation, f"cannot have intercept={self.intercept}", remedy)
        if self.label_noise and not self.formulation.task.classes:
            yield Objection(self.label_noise, "needs classes", "drop it; for wrong targets, use robust_svr")
        for constraint in self.constraints:
            if isinstance(constraint, PoolConstraint) and not self.formulation.transductive:
                reason = f"acts on unlabelled rows, and the formulation {self.formulation.name} takes none"
                yield Objection(constraint, reason, "use transductive_svm, or drop it")
        if self.space is not Space.INPUTS:
            for part in (self.regularizer, *self.constraints):
                if part.per_column:  # type: ignore[attr-defined]
                    reason = f"refers to the coefficients of input columns, and the kernel {self.kernel.name} has none"
                    yield Objection(part, reason, "use the linear kernel, or drop it")
        if self.space is Space.SPAN and self.kernel.definite is False:
            reason = "is not positive semidefinite, so there is no RKHS norm to constrain"
            yield Objection(self.kernel, reason, "wrap it in nystroem")
        if self.formulation.diagonal and self.kernel.pairwise:
            reason = f"does not give K(x, x) for new rows, which the formulation {self.formulation.name} needs"
            yield Objection(self.kernel, reason, "give the kernel as a function")
        if self.formulation.norm_bound:
            yield from self._objections_to_bound(self.formulation.norm_bound.order)

    def _objections_to_bound(self, order: int) -> Iterator[Objection]:
        if self.intercept == "penalized" and self.intercept in self.formulation.intercepts:
            yield Objection(self.formulation, "bounds ‖w‖ alone, so b cannot join w", "use intercept=free")
        if self.space is not Space.INPUTS and order == 1:
            yield Objection(self.kernel, "has no columns for a box around a row", "use a ball, or the linear kernel")
        elif self.space is Space.COLUMNS:
            reason = "takes the kernel's columns as features, but a ball in feature space needs the RKHS norm"
            yield Objection(self.regularizer, reason, f"use l2, or the kernel nystroem({self.kernel})")
        elif self.space is Space.RKHS and self.kernel.definite is False:
            reason = "is not positive semidefinite, so there is no RKHS norm to bound"
            yield Objection(self.kernel, reason, "wrap it in nystroem")

    def risks(self, y: Array, weight: Array, groups: Array | None = None) -> Sequence[Risk | Ratio]:
        """The formulation's risks. Rows without groups are all of one."""
        if not self.formulation.task.grouped:
            return self.formulation.risks(y, weight, self.loss)
        groups = np.zeros(len(y), int) if groups is None else groups
        return self.formulation.risks(y, weight, self.loss, groups=groups)  # type: ignore[call-arg]

    def outline(self, rows: int = 0, columns: int = 0, sparse: bool = False) -> Outline:
        """The problem as solvers judge it. Raises IncompatibleParts if the parts make none."""
        if objections := "; ".join(map(str, self.objections())):
            raise IncompatibleParts(f"These parts do not fit together: {objections}.")
        sums = self._example_sums()
        if not sums and self.constraints:
            name = self.constraints[0].name
            raise IncompatibleParts(f"An eigenvalue model takes no constraint. Drop {name}, or use twin_svm.")
        losses = list({id(term.loss): term.loss for risk in sums for term in risk.terms}.values())
        if (paired := any(term.pairs for risk in sums for term in risk.terms)) and self.intercept != "none":
            raise IncompatibleParts("An intercept cancels in a pair of rows. Use intercept=none.")
        if (bound := self.formulation.norm_bound) and not all(isinstance(loss, ConvexLoss) for loss in losses):
            raise IncompatibleParts(f"The formulation {self.formulation.name} bounds ‖w‖, so it needs convex losses.")
        regularizer = priced(self.regularizer, bound.order, 1.0) if bound else self.regularizer
        kernel = self.kernel if self.space is Space.RKHS else None
        columns = rows if self.space in (Space.COLUMNS, Space.SPAN) else columns
        parts = self.formulation, losses, regularizer, self.constraints, kernel
        sparse &= self.space is Space.INPUTS
        return Outline(*parts, rows, columns, ratio=not sums, sparse=sparse, paired=paired, bounded=bool(bound))

    def _outgrew_solver(self) -> bool:
        if isinstance(self.solver, Auto):
            return False
        try:
            return bool(objections_of(self.solver, self.outline()))
        except IncompatibleParts:
            return False

    def slots(self) -> list[tuple[str, Part]]:
        single = [(slot, part) for slot in SLOTS if (part := getattr(self, slot))]
        return single + [(f"constraints__{k}", part) for k, part in enumerate(self.constraints)]


def split_variant(variant: Any) -> tuple[Any, dict[str, Any]]:
    """A variant, and the arguments of `compose` that its spec string carries."""
    if not isinstance(variant, str):
        return variant, {}
    name, positional, named = spec.parse(variant)
    if positional:
        raise InputError(f"Name each argument of the variant, as in {name}(C=2), not {variant!r}.")
    return name, dict(named)


def task_of(variant: Any, formulation: Any = None) -> Task:
    """What a variant is for, under its own formulation or another."""
    variant, given = split_variant(variant)
    return Recipe.of(variant, {"formulation": formulation or given.get("formulation")}).formulation.task


def _constraints(given: Any) -> list[Constraint]:
    several = isinstance(given, Sequence) and not isinstance(given, str)
    return [Constraint.of(constraint) for constraint in (given if several else [given])]


def _fields(prefix: str, part: Part) -> Iterator[tuple[str, Any]]:
    for name, value in part.arguments().items():
        yield f"{prefix}__{name}", value
        if isinstance(value, Part):
            yield from _fields(f"{prefix}__{name}", value)


def _set(holder: Any, path: list[str], value: Any) -> Any:
    """A copy of a frozen holder, with the value at the end of a path replaced."""
    if not path:
        return value
    head, *rest = path
    if isinstance(holder, tuple):
        return tuple(_set(item, rest, value) if str(k) == head else item for k, item in enumerate(holder))
    return replace(holder, **{head: _set(getattr(holder, head), rest, value)})
