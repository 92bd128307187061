"""One ordinary problem at a fixed t and a fixed price λ, and what its solution says about all others."""

from dataclasses import dataclass, replace
from math import inf

import numpy as np

from svmkit.base.arrays import Array
from svmkit.linalg.design import KernelDesign
from svmkit.optim import dual
from svmkit.optim.certificate import Certificate
from svmkit.optim.equalities import meet_equalities
from svmkit.optim.problem import Problem
from svmkit.parts.regularizer import SquaredNorm

# So long a step of the prox, in multiples of ‖w‖, finds the slope of R that is nearest to a vector.
_LONG = 1e6


@dataclass(frozen=True, eq=False)
class NormBounded:
    """`problem`, with `slopes`·s added to its residuals and `costs`·s to its objective, where s = min(t, `caps`).

    t is a further variable, at least the norm of w of this `order`.
    """

    problem: Problem
    order: int
    caps: Array
    slopes: Array
    costs: Array

    def at(self, t: float) -> Problem:
        """The problem at a fixed t, without the bound."""
        s, problem = np.minimum(t, self.caps), self.problem
        return replace(problem, target=problem.target + self.slopes @ s, constant=problem.constant + self.costs @ s)

    def norm(self, w: Array) -> float:
        return float(np.abs(w).sum() if self.order == 1 else np.sqrt(max(self.problem.design.squared_norm(w), 0)))

    def objective(self, w: Array, t: float, u: Array, scalars: Array) -> float:
        """The objective, from the residuals that the point has at t = 0."""
        s, problem, R = np.minimum(t, self.caps), self.problem, self.problem.regularizer
        implicit = isinstance(problem.design, KernelDesign)
        penalty = R.strength * (isinstance(R, SquaredNorm) * self.norm(w) ** 2 / 2 if implicit else R.value(w))
        rest = problem.costs @ scalars + self.costs @ s + problem.constant
        return penalty + float(problem.losses(u + self.slopes @ s).sum() + rest)


@dataclass(frozen=True, eq=False)
class Cut:
    """At every t the optimum is at least level + rates·min(t, caps) − price·t."""

    level: float
    rates: Array
    price: float


def cut(bounded: NormBounded, trial: Problem, point: Certificate, price: float, slack: float) -> Cut:
    """The dual's value at a trial's multipliers a, with the ball's normal z taken from v = Σ aᵢσᵢφᵢ.

    Over ‖w‖ ≤ t, R(w) − v·w is at least −R*(v − z) − ‖z‖*·t. `price` is the factor that the trial added to R, and
    rounding may cost as much as `slack`.
    """
    problem, design, R = bounded.problem, trial.design, bounded.problem.regularizer
    a, imbalance = meet_equalities(problem, point.multipliers, problem.costs)
    rates, v = bounded.costs + a @ bounded.slopes, problem.pull(a)
    if imbalance is None:
        return Cut(-inf, rates, 0.0)
    level = dual.loss_bound(problem, a) - float(np.abs(imbalance) @ np.abs(point.scalars))
    if isinstance(design, KernelDesign):
        w = v / trial.ridge
        square = design.squared_norm(w)
        if (error := design.product.error()) is not None and trial.ridge * (np.abs(w) @ error) > slack:
            design.product.recompute(np.flatnonzero(w))
            square, error = design.squared_norm(w), design.product.error()
        square = max(square, 0) + (0 if error is None else float(np.abs(w) @ error))
        return Cut(level - (trial.ridge - price) * square / 2, rates, price * np.sqrt(square))
    w = point.coef
    v, support = dual.without_sets(replace(problem, bounds=None), v, w, point.normals)
    if bounded.order == 2:
        z, step = price * w, 1 / price
    else:
        z = np.where(w != 0, price * np.sign(w), np.clip(v, -price, price))
        step = _LONG * (bounded.norm(w) or 1) / price
    # `near` has the slope g exactly, so R*(g) is known.
    near = problem.prox(w + step * (v - z), step)
    g = v - z - (near - w) / step
    conjugate = float(g @ near) - R.strength * R.value(near)
    return Cut(level - support - conjugate, rates, float(np.linalg.norm(v - g, 2 if bounded.order == 2 else inf)))
