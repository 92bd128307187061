"""From a formulation's risk, a design and the constraints to a Problem."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import zip_longest
from math import inf
from typing import Any

import numpy as np

from svmkit.base.arrays import Array
from svmkit.base.errors import IncompatibleParts
from svmkit.base.sample import Sample
from svmkit.linalg.design import Design, FeatureDesign
from svmkit.linalg.stored import BatchDesign
from svmkit.optim.batch import Batch
from svmkit.optim.equalities import ROUNDING_OF_A_SUM
from svmkit.optim.feasibility import is_feasible
from svmkit.optim.problem import Problem, spans
from svmkit.optim.sets import Ball, Bounds
from svmkit.parts.constraint import (
    BallConstraint,
    BoundConstraint,
    Constraint,
    LinearConstraint,
    ProjectionConstraint,
    ScoreConstraint,
)
from svmkit.parts.formulation import Risk, Term
from svmkit.parts.loss import Loss, PiecewiseLoss
from svmkit.parts.pieces import Piece
from svmkit.parts.regularizer import PiecewiseRegularizer, Regularizer
from svmkit.parts.weighting import Weighting

INTERCEPT = "intercept"


@dataclass(frozen=True)
class HardConstraint(PiecewiseLoss):
    """The hard constraint u ≤ 0, or u = 0."""

    name = "constraint"

    equality: bool

    def pieces(self) -> Sequence[Piece]:
        return [Piece(-inf if self.equality else 0, inf)]


@dataclass(frozen=True, eq=False)
class _Stretch:
    """A term's rows, with the coefficient of each named scalar in the residual's subtrahend."""

    loss: Loss
    rows: Array
    weight: Array
    target: Array
    sign: Array
    offsets: dict[str, Array]
    phase_in: Sequence[float] = ()


class Assembler:
    """What the planes of one model share: the design, the regularizer and the constraints.

    Linear constraints become further rows of the design, so no solver needs to know of them.
    """

    def __init__(
        self,
        design: Design | BatchDesign,
        sample: Sample,
        regularizer: Regularizer,
        constraints: Sequence[Constraint],
        intercept: str,
        trust: Callable[[Weighting], Array] | None = None,
    ) -> None:
        self.design: Any = design
        self.constraints = constraints
        self._count, self._free = len(sample), intercept == "free"
        self._regularizer = regularizer.bind(sample.columns)
        self._hard = self._add_rows(sample)
        # A closure over self would keep the kernel's cache alive until the next garbage collection.
        added = self.design.rows - len(sample)
        self._trust = trust and (lambda how: np.append(trust(how), np.ones(added)))
        self._bounds: tuple[Array, Array] | None = None
        self._sets: list[Callable[[Array], Array]] = []
        if isinstance(design, FeatureDesign):
            self._add_sets(design, sample)

    def problem(self, risk: Risk, whole: Risk | None = None) -> tuple[Problem, Callable[[Array], dict[str, float]]]:
        """The problem of one plane, and a function from its scalars to the risk's own, by name.

        A partition's problem takes its scales from a risk that stands for the `whole`, and has all its terms.
        """
        stretches = list(map(self._stretch, risk.terms))
        everyone = stretches if whole is None else list(map(self._stretch, whole.terms))
        # A free intercept absorbs any shift of the targets. Centred ones keep their digits, and their scale.
        levels = np.concatenate([stretch.sign * stretch.target for stretch in everyone])
        quartiles = [len(levels) // 4, 3 * len(levels) // 4]
        level = float(np.partition(levels, quartiles)[quartiles].mean()) if self._free else 0.0
        # A hard constraint's weight only sets the scale of its multiplier, which must balance all the losses.
        total = sum(stretch.weight.sum() for stretch in everyone)
        stretches = [stretch for stretch in stretches if len(stretch.rows) or whole]
        stretches += [
            replace(w, weight=total * w.weight, target=w.target / risk.unit) for w in self._hard if len(w.rows)
        ]

        names = sorted({name for s in stretches for name in s.offsets if name != INTERCEPT or self._free})
        where = list(spans([len(stretch.rows) for stretch in stretches]))
        all_offsets = np.zeros((where[-1].stop, len(names)))
        for stretch, span in zip(stretches, where, strict=True):
            for k, name in enumerate(names):
                all_offsets[span, k] = stretch.offsets.get(name, 0)
        origin = np.array([level * (name == INTERCEPT) for name in names])
        vectors = {f: np.concatenate([getattr(s, f) for s in stretches]) for f in ("rows", "target", "sign")}
        # A lone term's weights are shared, which saves a vector over the rows.
        weights = [stretch.weight for stretch in stretches]
        vectors["weight"] = np.concatenate(weights) if len(weights) > 1 else np.require(weights[0], float, ["C", "W"])
        vectors["target"] -= all_offsets.dot(origin)
        all_offsets, to_named = (all_offsets, np.eye(len(names))) if whole else _untangled(all_offsets, vectors["sign"])
        # A batch has a row of costs for each member.
        kind, members = (Batch, self.design.sizes.shape) if isinstance(self.design, BatchDesign) else (Problem, ())
        costs = np.zeros((*members, len(names)))
        for k, name in enumerate(names):
            costs[..., k] = risk.costs.get(name, 0.0)
        problem = kind(
            self.design,
            self._regularizer,
            terms=[(stretch.loss, span) for stretch, span in zip(stretches, where, strict=True)],
            offsets=all_offsets,
            costs=costs @ to_named,
            constant=risk.constant,
            lowest=risk.lowest,
            floor=risk.floor,
            bounds=self._bounds and (self._bounds[0] / risk.unit, self._bounds[1] / risk.unit),
            sets=[_in_units(project, risk.unit) for project in self._sets],
            stages=list(zip_longest(*(stretch.phase_in for stretch in stretches), fillvalue=1.0)),
            trust=self._trust,
            **vectors,
        )
        if not is_feasible(problem):
            raise self._infeasible()

        def by_name(scalars: Array) -> dict[str, Any]:
            values = origin + scalars @ to_named.T
            return dict(zip(names, values.T if members else values.tolist(), strict=True))

        return problem, by_name

    def _stretch(self, term: Term) -> _Stretch:
        rows = np.flatnonzero(term.weight > 0)
        target, sign = self._at(rows, term.target), self._at(rows, term.sign)
        offsets = {name: -self._at(rows, e) for name, e in term.scalars.items()} | {INTERCEPT: sign}
        weight = term.weight if len(rows) == len(term.weight) else term.weight[rows]
        return _Stretch(term.loss, rows, weight, target, sign, offsets, term.phase_in)

    def _at(self, rows: Array, values: Array | float) -> Array:
        return np.asarray(values, dtype=float)[rows] if np.ndim(values) else np.full(len(rows), float(values))

    def _add_rows(self, sample: Sample) -> list[_Stretch]:
        """Extend the design by each linear constraint's rows, and return the hard constraints on those."""
        limits = []
        on_scores = [c.combinations(sample) for c in self.constraints if isinstance(c, ScoreConstraint)]
        if any(len(system[0]) for system in on_scores):
            M, lower, upper = _stacked(on_scores)
            # Each row becomes a mean of scores, so that a violation is in their units, whatever a column's are.
            length = np.where(M.any(axis=1), np.abs(M).sum(axis=1), 1)
            self.design = self.design.with_combinations(M / length[:, None])
            share = M.sum(axis=1) / length
            limits.append((lower / length, upper / length, np.where(np.abs(share) > ROUNDING_OF_A_SUM, share, 0)))
        on_coefficients = [c.rows(sample.columns) for c in self.constraints if isinstance(c, LinearConstraint)]
        if on_coefficients:
            assert isinstance(self.design, FeatureDesign)
            A, lower, upper = _stacked(on_coefficients)
            # Rows of length 1 make a violation a distance. The coefficient of a huge column is tiny, so it is
            # measured by what it adds to the scores.
            weight = np.pad(sample.weight / sample.weight.sum(), (0, self.design.rows - len(sample)))
            sizes = np.sqrt(np.maximum(self.design.column_squares(weight)[: A.shape[1]], 1))
            length = np.where(A.any(axis=1), np.linalg.norm(A / sizes, axis=1), 1)
            self.design = self.design.with_rows(A / length[:, None])
            limits.append((lower / length, upper / length, np.zeros(len(A))))
        if not limits:
            return []
        lower, upper, share = np.concatenate(limits, axis=1)
        if (lower > upper).any():
            raise self._infeasible()
        hard = []
        equal = lower == upper
        for limit, sign, chosen in ((lower, 1.0, equal), (lower, 1.0, ~equal), (upper, -1.0, ~equal)):
            k = np.flatnonzero(chosen & np.isfinite(limit))
            ones, offsets = np.ones(len(k)), {INTERCEPT: sign * share[k]}
            hard.append(
                _Stretch(HardConstraint(chosen is equal), self._count + k, ones, sign * limit[k], sign * ones, offsets)
            )
        return hard

    def _add_sets(self, design: FeatureDesign, sample: Sample) -> None:
        inputs = design.inputs
        lower, upper = np.full(design.size, -inf), np.full(design.size, inf)
        for constraint in self.constraints:
            if isinstance(constraint, BallConstraint):
                self._sets.append(Ball(constraint.radius, inputs))
            elif isinstance(constraint, ProjectionConstraint):
                self._sets.append(partial(_project_inputs, constraint, inputs))
            elif isinstance(constraint, BoundConstraint):
                low, high = constraint.bounds(sample.columns)
                lower[:inputs], upper[:inputs] = (
                    np.maximum(lower[:inputs], low),
                    np.minimum(upper[:inputs], high),
                )
        if ((lower > upper) | (lower == inf) | (upper == -inf)).any():
            raise self._infeasible()
        if np.isfinite([lower, upper]).any():
            if isinstance(self._regularizer, PiecewiseRegularizer):
                self._bounds = lower, upper
            else:
                self._sets.append(Bounds(lower, upper))

    def _infeasible(self) -> IncompatibleParts:
        names = ", ".join(constraint.name for constraint in self.constraints)
        return IncompatibleParts(f"The constraints are infeasible: no model meets all of {names}. Loosen or drop one.")


def _untangled(offsets: Array, sign: Array) -> tuple[Array, Array]:
    """Offsets over new scalars of which each row has at most one, if there are such; and the matrix back to the old.

    b and ρ become b − ρ and b + ρ, an intercept for each class, which can be minimised over one at a time.
    """
    count = offsets.shape[1]
    patterns, untangled, left = np.eye(count), np.zeros(offsets.shape), offsets.any(axis=1)
    for k in range(count if count > 1 else 0):
        first = np.argmax(left)
        patterns[k] = offsets[first] / sign[first]
        alike = left & (offsets == np.outer(sign, patterns[k])).all(axis=1)
        untangled[alike, k], left = sign[alike], left & ~alike
    if count < 2 or left.any() or np.linalg.matrix_rank(patterns) < count:
        return offsets, np.eye(count)
    return untangled, np.linalg.inv(patterns)


def _in_units(project: Callable[[Array], Array], unit: float) -> Callable[[Array], Array]:
    if isinstance(project, Ball):
        return replace(project, radius=project.radius / unit)
    if isinstance(project, Bounds):
        return Bounds(project.lower / unit, project.upper / unit)
    return partial(_project_in_units, project, unit)


def _project_in_units(project: Callable[[Array], Array], unit: float, w: Array) -> Array:
    return project(unit * w) / unit


def _project_inputs(constraint: ProjectionConstraint, inputs: int, w: Array) -> Array:
    return np.concatenate([constraint.project(w[:inputs]), w[inputs:]])


def _stacked(systems: Sequence[tuple[Array, Array | float, Array | float]]) -> tuple[Array, Array, Array]:
    rows = [np.atleast_2d(system[0]) for system in systems]
    lower, upper = (
        np.concatenate([np.broadcast_to(system[k], len(A)) for system, A in zip(systems, rows, strict=True)])
        for k in (1, 2)
    )
    return np.vstack(rows).astype(float), lower.astype(float), upper.astype(float)
