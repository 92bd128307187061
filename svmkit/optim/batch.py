"""Many problems of one form on one kernel matrix, which are solved and certified together."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np

from svmkit.base.arrays import Array
from svmkit.linalg.stored import BatchDesign
from svmkit.optim.certificate import SWAMPED, Certificate, Grades
from svmkit.optim.equalities import ROUNDING_OF_A_SUM
from svmkit.optim.problem import Problem, Solution, spans

_EPS = float(np.finfo(float).eps)


@dataclass(frozen=True, eq=False)
class Batch(Problem):
    """The sum of independent problems, its members, under `SquaredNorm` and without constraints.

    The vectors hold the rows of all members, and `owner` says whose each row is. Every member has scalars of its own,
    so `costs` and a solution's `scalars` have a row for each member, and `constant` and `floor` an entry.
    """

    design: BatchDesign  # type: ignore[assignment]

    @property
    def members(self) -> int:
        return len(self.design.sizes)

    @cached_property
    def owner(self) -> Array:
        return self.design.owner if self._all_rows else self.design.owner[self.rows]

    def inner(self, a: Array, b: Array, rows: slice = slice(None)) -> Any:
        if self._all_rows and rows == slice(None):
            return np.add.reduceat(a * b, self.design.starts[:-1])
        return np.bincount(self.owner[rows], a[rows] * b[rows], self.members)

    def offset(self, scalars: Array) -> Any:
        return sum(offsets * own[self.owner] for offsets, own in zip(self.offsets.T, scalars.T, strict=True))

    def objective(self, coef: Array, scalars: Array, u: Array | None = None) -> float:
        u = self.residuals(coef, scalars) if u is None else u
        return float(np.sum(self._risks(scalars, u) + self.ridge / 2 * self.design.squared_norms(coef)))

    def rows_of(self, k: int) -> Array:
        """The places of one member's rows."""
        order, starts = self._by_owner
        return order[starts[k] : starts[k + 1]]

    def member(self, k: int) -> tuple[Problem, Array]:
        """One member as an ordinary problem, and the places of its rows among the batch's."""
        rows, own = self.rows_of(k), slice(*self.design.starts[k : k + 2])
        counts = np.diff(rows.searchsorted([0, *(span.stop for _, span in self.terms)]))
        kept = np.flatnonzero(counts).tolist() if len(rows) else [0]
        trust = self.trust
        problem = Problem(
            self.design.member(k),
            self.regularizer,
            terms=[(self.terms[j][0], span) for j, span in zip(kept, spans(counts[kept].tolist()), strict=True)],
            rows=self.rows[rows] - own.start,
            costs=self.costs[k],
            constant=float(np.broadcast_to(self.constant, self.members)[k]),
            floor=float(np.broadcast_to(self.floor, self.members)[k]),
            lowest=self.lowest,
            stages=[[stage[j] for j in kept] for stage in self.stages],
            trust=trust and (lambda how: trust(how)[own]),
            **{name: getattr(self, name)[rows] for name in ("weight", "target", "sign", "offsets")},
        )
        return problem, rows

    def certify(self, solution: Solution, tol: float) -> Certificate:
        """Bound each member's distance from its optimum, by weak duality at the solver's own scalars.

        This is the plain case of `certificate.certify`. A member that needs more is left unsolved, for that to grade.
        """
        a = np.minimum(np.maximum(solution.multipliers, self.box[0]), self.box[1])
        scalars = np.zeros(self.costs.shape) if solution.scalars is None else solution.scalars
        coef = self.pull(a) / self.ridge
        u, penalty = self.residuals(coef, scalars), self.ridge / 2 * self.design.squared_norms(coef)
        objective = penalty + self._risks(scalars, u)
        conjugates = self.each(lambda loss, a: loss.conjugate(np.clip(a, *loss.slopes)), a / self.weight)
        bound = self.inner(a, self.target) - self.inner(self.weight, conjugates) + self.constant - penalty
        for offsets, cost, own in zip(self.offsets.T, self.costs.T, scalars.T, strict=True):
            missed = np.abs(cost - self.inner(a, offsets))
            met = missed <= ROUNDING_OF_A_SUM * self.inner(np.abs(a), np.abs(offsets))
            bound = np.where(met, bound - missed * np.abs(own), -np.inf)
        distance, size = objective - bound, np.minimum(np.abs(objective), np.abs(bound))
        gap = np.divide(distance, size, out=np.where(distance <= 0, 0, np.inf), where=(distance > 0) & (size > 0))
        rounding = _EPS * self._longest * np.add.reduceat(coef**2, self.design.starts[:-1])
        solved = (gap <= tol) & (self.ridge * rounding <= SWAMPED * np.abs(objective))
        grades = Grades(objective, bound, gap, np.full(self.members, bool(self.design.definite)), solved)
        return grades.certificate(a, coef, scalars, u)

    def joined(self, whole: Certificate | None, parts: Sequence[tuple[int, Array, Certificate]]) -> Certificate:
        """The batch's point, with some members' replaced. Each part is a member, its rows and its own point."""
        if whole is None or whole.grades is None:
            (a, u), coef, scalars = np.zeros((2, self.count)), np.zeros(self.design.size), np.zeros(self.costs.shape)
            grades = Grades(*np.zeros((3, self.members)), *np.zeros((2, self.members), bool))
        else:
            a, u, coef, scalars = (x.copy() for x in (whole.multipliers, whole.residuals, whole.coef, whole.scalars))
            grades = Grades(*(each.copy() for each in whole.grades))
        own = list(pairwise(self.design.starts))
        for k, rows, point in parts:
            a[rows], u[rows], coef[slice(*own[k])], scalars[k] = (
                point.multipliers,
                point.residuals,
                point.coef,
                point.scalars,
            )
            for name, values in grades._asdict().items():
                values[k] = getattr(point, name)
        return replace(grades.certificate(a, coef, scalars, u), violation=max(point.violation for *_, point in parts))

    def _risks(self, scalars: Array, u: Array) -> Array:
        losses = self.inner(self.weight, self.each(lambda loss, u: loss.value(u), u))
        return losses + (self.costs * scalars).sum(axis=1) + self.constant

    @property
    def _longest(self) -> float:
        """The largest K(x, x) among the rows that are held, as all support vectors' are."""
        gram = self.design.gram
        held = np.flatnonzero(gram.slot >= 0)
        return float(np.abs(gram.values[gram.slot[held], held]).max(initial=0))

    @cached_property
    def _by_owner(self) -> tuple[Array, Array]:
        order = np.argsort(self.owner, kind="stable")
        return order, self.owner[order].searchsorted(np.arange(self.members + 1))
