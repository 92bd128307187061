"""The one optimisation problem that every model becomes."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from svmkit.base.arrays import Array
from svmkit.base.passes import Rows
from svmkit.linalg.design import Design, KernelDesign
from svmkit.parts.loss import ConvexLoss, Loss
from svmkit.parts.regularizer import PiecewiseRegularizer, Regularizer, SquaredNorm
from svmkit.parts.weighting import Weighting

_CHUNK = 16_384


@dataclass(frozen=True, eq=False)
class Solution:
    """A solver's answer: a multiplier for each of the problem's rows, and whatever else it knows.

    A multiplier is cᵢ times a slope of the loss. `coef` holds w in `design.features`; under
    `SquaredNorm` it may be left out. `normals` holds a multiplier vector for each of `sets`.
    """

    multipliers: Array
    coef: Array | None = None
    scalars: Array | None = None
    normals: Sequence[Array] = ()


@dataclass(frozen=True, eq=False)
class Problem(Rows):
    """Minimise R(w) + Σ cᵢ·Lᵢ(uᵢ) + costs·β + constant, with u = t − σ·Φ[rows]·w − E·β.

    - c, t, σ and E are `weight`, `target`, `sign` and `offsets`. Every weight is positive.
    - β holds the free scalars, such as the intercept. `lowest` and `floor` are as in `Risk`.
    - `terms` gives the loss of each stretch of rows. A linear constraint is a row whose loss is 0 or infinite.
    - w lies within `bounds`, which only a piecewise regularizer has. It also lies in each of `sets`, which are given by
      their projections, and may be a `Ball` or `Bounds`.
    - `stages` and `trust` choose the start of a fit that is not convex. Each stage has a factor for every term. `trust`
      gives a weighting's factor for each row of the design.
    """

    design: Design
    regularizer: Regularizer
    terms: Sequence[tuple[Loss, slice]]
    rows: Array
    weight: Array
    target: Array
    sign: Array
    offsets: Array
    costs: Array
    constant: float = 0.0
    bounds: tuple[Array, Array] | None = None
    sets: Sequence[Callable[[Array], Array]] = ()
    lowest: bool = False
    floor: float = -np.inf
    stages: Sequence[Sequence[float]] = ()
    trust: Callable[[Weighting], Array] | None = None

    @property
    def count(self) -> int:
        """The number of rows, over all partitions."""
        return len(self.rows)

    @property
    def members(self) -> int:
        """The number of independent problems that this is the sum of. Only a `Batch` has several."""
        return 1

    def inner(self, a: Array, b: Array, rows: slice = slice(None)) -> Any:
        """a·b over some of the rows. A `Batch` gives one for each member."""
        return a[rows] @ b[rows]

    @cached_property
    def convex(self) -> bool:
        """Whether every loss is."""
        return all(isinstance(loss, ConvexLoss) for loss, _ in self.terms)

    @property
    def ridge(self) -> float:
        """λ where w is unconstrained and R(w) = λ‖w‖²/2, and otherwise 0."""
        plain = isinstance(self.regularizer, SquaredNorm) and self.bounds is None and not self.sets
        return self.regularizer.strength if plain else 0.0

    @cached_property
    def box(self) -> tuple[Array, Array]:
        """The least and greatest multiplier of each row of a convex problem."""
        least, greatest = self._per_row(lambda loss: loss.slopes)
        return self.weight * least, self.weight * greatest

    @cached_property
    def domain(self) -> tuple[Array, Array] | None:
        """The least and greatest residual of each row, or None if no row is a hard constraint."""
        hard = any(np.isfinite(loss.domain).any() for loss, _ in self.terms)
        return self._per_row(lambda loss: loss.domain) if hard else None

    def each(self, method: Callable[..., Array], *arrays: Array) -> Array:
        """`method(loss, *stretches of the arrays)` for every term, joined into one array."""
        if len(self.terms) == 1:
            return method(self.terms[0][0], *arrays)
        return np.concatenate([method(loss, *(array[span] for array in arrays)) for loss, span in self.terms])

    def chunks(self) -> Iterator[tuple[Any, slice]]:
        """Each loss with its rows, so few at a time that temporary vectors take next to no memory."""
        for loss, span in self.terms:
            for start in range(span.start, span.stop, _CHUNK):
                yield loss, slice(start, min(start + _CHUNK, span.stop))

    def losses(self, u: Array) -> Array:
        """cᵢ·Lᵢ(uᵢ). A hard constraint counts as met, since its violation is reported apart."""
        inside = u if self.domain is None else np.clip(u, *self.domain)
        losses = np.empty(len(u))
        for loss, some in self.chunks():
            np.multiply(self.weight[some], loss.value(inside[some]), out=losses[some])
        return losses

    def penalty(self, coef: Array) -> float:
        """R(w), strength included."""
        if isinstance(self.design, KernelDesign):
            return self.ridge * self.design.squared_norm(coef) / 2
        return self.regularizer.strength * self.regularizer.value(coef)

    def prox(self, z: Array, step: Any) -> Array:
        """The prox of R within `bounds`. A piecewise R takes a step for each coefficient."""
        w = self.regularizer.prox(z, step * self.regularizer.strength)
        # In one dimension, clipping the prox gives the prox of the sum.
        return w if self.bounds is None else np.clip(w, *self.bounds)

    @property
    def separable(self) -> bool:
        """Whether R acts on each coefficient alone."""
        return isinstance(self.regularizer, PiecewiseRegularizer)

    def apply(self, coef: Array) -> Array:
        """σ·Φ[rows]·w."""
        scores = self.design.scores(coef)
        return self.sign * (scores if self._all_rows else scores[self.rows])

    def pull(self, multipliers: Array) -> Array:
        """Σ aᵢ·σᵢ·φ(xᵢ), the transpose of `apply`."""
        return self.design.combine(self.by_design_row(self.sign * multipliers))

    def by_design_row(self, values: Array) -> Array:
        """The sum of the values that refer to each row of the design."""
        return values if self._all_rows else np.bincount(self.rows, values, self.design.rows)

    def residuals(self, coef: Array, scalars: Array) -> Array:
        return self.target - self.apply(coef) - self.offset(scalars)

    def offset(self, scalars: Array) -> Array:
        """E·β."""
        return self.offsets.dot(scalars)

    def objective(self, coef: Array, scalars: Array, u: Array | None = None) -> float:
        """The objective at a point, whose residuals may be known."""
        u = self.keep(Problem.residuals, coef, scalars) if u is None else u
        loss = self.bare.total(lambda block, u: block.losses(u).sum(), u)
        return self.penalty(coef) + float(loss + self.costs @ scalars) + self.constant

    def on_features(self) -> Self:
        """The same problem over explicit features."""
        return self if self.design.features is self.design else replace(self, design=self.design.features)

    def with_terms(self, terms: Iterable[tuple[Loss, Array, Array]]) -> Self:
        """The problem with other terms, each a loss, some of the present rows, and their positive weights."""
        terms = list(terms)
        losses, rows, weights = zip(*([term for term in terms if len(term[1])] or terms[:1]), strict=True)
        chosen = np.concatenate(rows)
        return replace(
            self,
            terms=list(zip(losses, spans(list(map(len, rows))), strict=True)),
            weight=np.concatenate(weights),
            stages=(),
            **{name: getattr(self, name).take(chosen, axis=0) for name in ("rows", "target", "sign", "offsets")},
        )

    def reweighted(self, weight: Array) -> Self:
        """The problem under other weights, less the rows whose weight is now 0."""
        kept = [span.start + np.flatnonzero(weight[span] > 0) for _, span in self.terms]
        return self.with_terms((loss, rows, weight[rows]) for (loss, _), rows in zip(self.terms, kept, strict=True))

    @cached_property
    def _all_rows(self) -> bool:
        return np.array_equal(self.rows, np.arange(self.design.rows))

    def _per_row(self, pair: Callable[[Any], tuple[float, float]]) -> tuple[Array, Array]:
        counts = [span.stop - span.start for _, span in self.terms]
        if len(self.terms) == 1:
            first, second = (np.broadcast_to(float(end), counts) for end in pair(self.terms[0][0]))
        else:
            first, second = np.repeat(np.transpose([pair(loss) for loss, _ in self.terms]), counts, axis=1)
        return first, second


def spans(counts: Sequence[int]) -> Iterator[slice]:
    """Consecutive stretches of the given lengths."""
    start = 0
    for count in counts:
        yield slice(start, start := start + count)
