"""Posing problems as one batch, and collecting its planes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np
from scipy import sparse

from svmkit.base.arrays import Array
from svmkit.base.sample import Sample
from svmkit.fitting import solving
from svmkit.fitting.planes import Planes, stacked_values
from svmkit.fitting.posing import INTERCEPT, Assembler
from svmkit.fitting.recipe import Recipe
from svmkit.fitting.warm_start import WarmStart
from svmkit.fitting.weights import PlaneRows, trust_in
from svmkit.linalg.stored import BatchDesign
from svmkit.optim.batch import Batch
from svmkit.optim.monitor import Budget, Result, solve
from svmkit.optim.report import Report
from svmkit.optim.solver import Solver
from svmkit.parts.formulation import Formulation, Plane, Risk, Term
from svmkit.parts.kernel import Kernel
from svmkit.parts.weighting import Weighting


class Mismatched(Exception):
    """The problems differ in more than their vectors, so they make no batch."""


@dataclass(frozen=True, eq=False)
class Stack:
    """Several problems' rows of a sample, end to end. Problem k has those from `starts[k]` to `starts[k + 1]`."""

    sample: Sample
    starts: Array
    rows: Array
    y: Array
    weight: Array
    has_classes: bool

    def member(self, k: int, with_X: bool = False) -> tuple[Sample, Array]:
        """One problem's sample, and the places of its rows in the stack."""
        own = np.arange(*self.starts[k : k + 2])
        own = own[np.argsort(self.rows[own])]
        rows, whole = self.rows[own], self.sample
        X = whole.X[rows] if with_X else None
        return Sample(X, self.y[own], self.weight[own], whole.origin[rows], whole.columns, whole.shares), own


def fit_stack(
    recipe: Recipe, kernel: Kernel, solver: Solver, stack: Stack, design_of: Callable[[int], BatchDesign],
    budget: Budget, warm_start: WarmStart,
) -> Planes:  # fmt: skip
    """The formulation's planes for each problem of a stack. `design_of` gives the design for a plane's number."""

    def trust(weighting: Weighting) -> Array:
        factors = np.empty(len(stack.rows))
        for sample, own in (stack.member(k, with_X=True) for k in range(len(stack.starts) - 1)):
            factors[own] = trust_in(recipe, kernel, None, sample, weighting)
        return factors

    bare, fitted = Sample(None, stack.y, stack.weight, stack.rows, stack.sample.columns), []
    for index, risk in enumerate(_risks(recipe, stack)):
        assembler = Assembler(design_of(index), bare, recipe.regularizer, (), recipe.intercept, trust)
        batch, by_name = assembler.problem(risk)
        assert isinstance(batch, Batch)
        result = solve(batch, solver, budget, warm_start.start(index, batch))
        warm_start.record(index, batch, result.point)
        fitted.append(_Fitted(recipe, batch, result, by_name(result.point.scalars), risk.unit))
    return _collected(recipe.formulation, stack, fitted)


def _risks(recipe: Recipe, stack: Stack) -> Sequence[Risk]:
    """For each plane, the risks of all problems as one, whose numbers have an entry for each problem."""
    formulation, sizes = recipe.formulation, np.diff(stack.starts)
    spans = [slice(None)] if formulation.row_wise else [slice(*ends) for ends in pairwise(stack.starts)]
    each: list[Any] = [formulation.risks(stack.y[own], stack.weight[own], recipe.loss) for own in spans]
    forms = [list(map(_form, risks)) for risks in each]
    if any(form != forms[0] for form in forms):
        raise Mismatched
    if len(each) == 1:
        return each[0]

    def joined(values: Sequence[Any]) -> Array:
        return np.concatenate([v if np.ndim(v) else np.full(size, v) for v, size in zip(values, sizes, strict=True)])

    def term(terms: Sequence[Term]) -> Term:
        vectors: Any = {name: joined([getattr(own, name) for own in terms]) for name in ("weight", "target", "sign")}
        scalars = {name: joined([own.scalars[name] for own in terms]) for name in terms[0].scalars}
        return replace(terms[0], scalars=scalars, **vectors)

    def risk(risks: Sequence[Risk]) -> Risk:
        numbers: Any = {name: np.array([getattr(own, name) for own in risks]) for name in ("constant", "floor", "unit")}
        costs: Any = {name: np.array([own.costs[name] for own in risks]) for name in risks[0].costs}
        terms = list(map(term, zip(*(own.terms for own in risks), strict=True)))
        return replace(risks[0], terms=terms, costs=costs, **numbers)

    return list(map(risk, zip(*each, strict=True)))


def _form(risk: Risk) -> Any:
    """What the members of a batch must share."""
    return [(term.loss, list(term.scalars), list(term.phase_in)) for term in risk.terms], list(risk.costs), risk.lowest


class _Fitted:
    """One plane of each member of a batch, before the formulation finishes it."""

    def __init__(self, recipe: Recipe, batch: Batch, result: Result, scalars: dict[str, Any], unit: Any) -> None:
        design, coef = batch.design, result.point.coef
        self.batch, self.result, self.scalars = batch, result, scalars
        self.scores, firsts = design.scores(coef), design.starts[:-1]
        implied = np.add.reduceat(coef, firsts) if recipe.intercept == "penalized" else np.zeros(batch.members)
        self.level = scalars.pop(INTERCEPT, 0.0) + np.zeros(batch.members)
        self.coef = coef * (unit[design.owner] if np.ndim(unit) else unit)
        self.intercept = unit * (implied + self.level)
        self.norm = unit * np.sqrt(np.abs(design.squared_norms(coef) - implied**2))
        high, low = np.maximum.reduceat(self.scores, firsts), np.minimum.reduceat(self.scores, firsts)
        self.flat, self.flat_score = high - low <= solving.ALIKE * np.abs(high), unit * (high - implied)

    def plane(self, k: int, formulation: Formulation, origin: Array) -> tuple[Plane, float]:
        """A member's finished plane, and its score if that is the same for all rows."""
        point, (member, rows) = self.result.point, self.batch.member(k)
        _, inexact = solving.on_rows(member, origin, point.multipliers[rows], point.residuals[rows], member.convex)
        scalars = {name: float(values[k]) for name, values in self.scalars.items()}
        coef = self.coef[slice(*self.batch.design.starts[k : k + 2])]
        plane = Plane(coef, self.intercept[k], self.norm[k], scalars, solving.slack(inexact, point.scalars[k]))
        finished = formulation.finish(plane)
        return finished, finished.intercept + self.flat_score[k] * (finished.norm / plane.norm if plane.norm else 0)


def _collected(formulation: Formulation, stack: Stack, fitted: Sequence[_Fitted]) -> Planes:
    starts, count, whole = stack.starts, len(stack.starts) - 1, stack.sample
    in_time = all(own.result.status != "time_limit" for own in fitted)
    flat = np.all([own.flat for own in fitted], axis=0) & (stack.has_classes and in_time)
    plain = type(formulation).finish is Formulation.finish
    finished: list[Plane] = []
    for k in np.flatnonzero(flat | (not plain)).tolist():
        sample, _ = stack.member(k)
        planes, levels = map(list, zip(*(own.plane(k, formulation, sample.origin) for own in fitted), strict=True))
        planes = solving.for_the_heavier_class(formulation, planes, np.array(levels), sample) if flat[k] else planes
        finished += planes
        for own, plane in zip(fitted, planes, strict=True):
            own.coef[starts[k] : starts[k + 1]], own.intercept[k], own.norm[k] = plane.coef, plane.intercept, plane.norm

    discounts, supports, coefs = np.ones(len(whole)), np.zeros(len(whole)), []
    for own in fitted:
        batch, point = own.batch, own.result.point
        rows, support = stack.rows[batch.rows], np.flatnonzero(own.coef)
        if not batch.convex or not all(np.all(loss.discount(np.ones(1)) == 1) for loss, _ in batch.terms):
            np.minimum.at(discounts, rows, batch.each(lambda loss, u: loss.discount(u), point.residuals))
        supports[rows[point.multipliers != 0]] = 1
        entries = own.coef[support], stack.rows[support], support.searchsorted(starts)
        coefs.append(sparse.csr_array(entries, shape=(count, len(whole))))
    coef, lost = coefs[0], None
    if len(fitted) > 1:
        coef = sparse.vstack(coefs, format="csr")[np.arange(count * len(fitted)).reshape(-1, count).T.ravel()]
    elif plain and stack.has_classes and type(formulation).decide is Formulation.decide:
        lost, (own,) = np.zeros(len(whole), bool), fitted
        lost[stack.rows[stack.y * (own.scores + own.level[own.batch.design.owner]) <= solving.TIE_BREAK]] = True
    return Planes(
        coef,
        np.column_stack([own.intercept for own in fitted]),
        np.column_stack([own.norm for own in fitted]),
        np.column_stack([own.result.spent for own in fitted]),
        on_rows=[PlaneRows(whole.origin, supports, discounts)],
        reports=[Report.of(own.result) for own in fitted],
        duals=coef,
        lost=lost,
        fitted=stacked_values(finished),
    )
