"""What a risk may have beyond plain terms: K(x, x) in f, a bound on ‖w‖, and pairs of rows.

Each is rewritten as an ordinary problem, or a series of them, so that no solver has to know of it.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from math import inf

import numpy as np
from scipy import sparse

from svmkit.base.arrays import Array, Matrix
from svmkit.base.sample import Sample
from svmkit.fitting.posing import Assembler
from svmkit.fitting.recipe import Recipe
from svmkit.fitting.weights import PlaneRows
from svmkit.linalg.combined import combined
from svmkit.optim import monitor
from svmkit.optim.certificate import Certificate
from svmkit.optim.monitor import Budget, Result
from svmkit.optim.norm_bound.search import solve_bounded
from svmkit.optim.norm_bound.trial import NormBounded
from svmkit.optim.problem import Problem, Solution
from svmkit.optim.solver import Solver
from svmkit.parts.formulation import NormBound, Ratio, Risk, Term
from svmkit.parts.kernel import Kernel
from svmkit.parts.weighting import Weighting


def risks_of(recipe: Recipe, kernel: Kernel, sample: Sample) -> Sequence[Risk | Ratio]:
    """The formulation's risks, with the part of f that is a multiple of K(x, x) moved into the targets."""
    risks = recipe.risks(sample.y, sample.weight, sample.groups)
    if not recipe.formulation.diagonal:
        return risks
    known = recipe.formulation.diagonal * kernel.diagonal(sample.X)

    def moved(term: Term, unit: float) -> Term:
        own = known[term.pairs[0]] - known[term.pairs[1]] if term.pairs else known
        return replace(term, target=term.target - term.sign * own / unit)

    return [replace(r, terms=[moved(term, r.unit) for term in r.terms]) if isinstance(r, Risk) else r for r in risks]


class Posed:
    """A risk as a `problem`, without the scalars that follow ‖w‖. `by_name` names the values of the others."""

    def __init__(self, assembler: Assembler, risk: Risk, bound: NormBound | None) -> None:
        caps = {"t": inf, **bound.capped} if bound else {}
        free = [replace(t, scalars={k: e for k, e in t.scalars.items() if k not in caps}) for t in risk.terms]
        self.problem, self.by_name = assembler.problem(replace(risk, terms=free) if bound else risk)
        self.pairs = _pairing(self.problem, risk.terms) if any(term.pairs for term in risk.terms) else None
        if self.pairs is not None:
            self.problem = _over_pairs(self.problem, self.pairs)
        self._bounded = None
        if bound:
            slopes = np.column_stack([_by_row(self.problem, risk.terms, _slope_of(name)) for name in caps])
            costs = np.array([risk.costs.get(name, 0.0) for name in caps])
            self._bounded = NormBounded(self.problem, bound.order, np.array(list(caps.values())), slopes, costs)

    def solve(self, solver: Solver, budget: Budget, start: Solution | None) -> Result:
        if self._bounded:
            return solve_bounded(self._bounded, solver, budget, start)
        return monitor.solve(self.problem, solver, budget, start)

    def paired_rows(self, origin: Array, point: Certificate) -> PlaneRows:
        """Each row's net multiplier, and the mean discount of its pairs."""
        problem, pairs = self.problem, self.pairs[:, : len(origin)]  # type: ignore[index]
        discounts = problem.each(lambda loss, u: loss.discount(u), point.residuals)
        lost, total = (problem.weight * (1 - discounts)) @ abs(pairs), problem.weight @ abs(pairs)
        return PlaneRows(origin, (problem.sign * point.multipliers) @ pairs, 1 - lost / np.where(total, total, 1))


def _slope_of(name: str) -> Callable[[Term], Array | float]:
    return lambda term: term.scalars.get(name, 0.0)


def _by_row(problem: Problem, terms: Sequence[Term], of: Callable[[Term], Array | float], rest: int = 0) -> Array:
    """A term's value for each of the problem's rows. The constraints' rows, which come last, get `rest`."""
    values = np.concatenate([np.broadcast_to(of(term), term.weight.shape)[term.weight > 0] for term in terms])
    return np.pad(values, (0, problem.count - len(values)), constant_values=rest)


def _pairing(problem: Problem, terms: Sequence[Term]) -> Matrix:
    """The matrix from the design's rows to the problem's, with +1 and −1 for a pair, and +1 for a single row."""
    first, second = (_by_row(problem, terms, _side(k), rest=-1) for k in (0, 1))
    columns = np.column_stack([np.where(first < 0, problem.rows, first), second])
    ends = np.append(0, np.cumsum(1 + (second >= 0)))
    entries = np.broadcast_to([1.0, -1.0], columns.shape)[columns >= 0], columns[columns >= 0], ends
    return sparse.csr_array(entries, shape=(problem.count, problem.design.rows))


def _side(k: int) -> Callable[[Term], Array | float]:
    return lambda term: term.pairs[k] if term.pairs else -1


def _over_pairs(problem: Problem, pairs: Matrix) -> Problem:
    def trust(weighting: Weighting) -> Array:
        assert problem.trust
        return np.multiply.reduceat(problem.trust(weighting)[pairs.indices], pairs.indptr[:-1])

    design, rows = combined(problem.design, pairs), np.arange(problem.count)
    return replace(problem, design=design, rows=rows, trust=problem.trust and trust)
