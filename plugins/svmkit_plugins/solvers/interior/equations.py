"""An iteration's linear system in x = (w, β):  H·dx − Bᵀ·da = b,  da = push + W·du,  du = −B·dx.

B is the problem's rows, W their curvatures, and H the curvature of R and the sets, which is 0 for β. The system is
factored over the columns or over the rows, whichever is less work.
"""

from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import pairwise

import numpy as np

from svmkit import Array, FeatureDesign, Problem, dense
from svmkit_plugins.solvers.interior.cones import Curvature, Groups, Ties
from svmkit_plugins.solvers.system import inverse_of, negative_gradient

Solve = Callable[[Array, Array], tuple[Array, Array]]
"""From b and the push to dx and du."""


def work(rows: int, columns: int) -> float:
    """The operations in one iteration."""
    return min(rows, columns) ** 2 * (max(rows, columns) + min(rows, columns) / 3)


class Equations:
    def __init__(self, problem: Problem) -> None:
        self.problem, self.design = problem, problem.design.features

    def factor(self, W: Array, diagonal: Array, cones: Sequence[Curvature], ties: Ties | None = None) -> Solve:
        """H is the diagonal, plus the terms of rank one in `cones`, and any `ties` to the last scalars."""
        rows, size, live = self.design.rows, self.design.size, np.count_nonzero(W)
        by_rows = live**3 / 3 + (rows**2 * size if np.ptp(diagonal) else 0)
        # The inner products of the rows also have to be made once, and then gathered in each iteration.
        cheaper = live < 2 * size and by_rows < rows * size**2 + size**3 / 3 and not self.design.lazy
        return (
            self._over_rows(W, diagonal, cones)
            if cheaper and not ties
            else self._over_columns(W, diagonal, cones, ties)
        )

    def _over_columns(self, W: Array, diagonal: Array, cones: Sequence[Curvature], ties: Ties | None) -> Solve:
        problem, size, E = self.problem, self.design.size, self.problem.offsets
        merged, H = problem.by_design_row(problem.sign**2 * W), np.empty((size + E.shape[1],) * 2)
        rows = np.flatnonzero(merged)
        H[:size, :size] = self.design.moment(rows, merged[rows], np.empty((len(rows), 0)))
        offsets, places = self._distinct_offsets
        for offset, own in zip(offsets, places, strict=True):
            H[own] = column = negative_gradient(problem, W * offset)
            H[:, own] = column[:, None]
        H.flat[: size * (len(H) + 1) : len(H) + 1] += diagonal
        for groups, _, rank_one, direction in cones:
            outer = np.outer(groups.each(rank_one) * direction, direction)
            H[: groups.size, : groups.size] += (
                outer if groups.count == 1 else outer * (groups.labels[:, None] == groups.labels)
            )
        if ties:
            heads, tails = np.arange(len(H) - ties.groups.count, len(H)), np.arange(ties.groups.size)
            H[heads, heads] += ties.corner
            H[tails, heads[ties.groups.labels]] += ties.edge
            H[heads[ties.groups.labels], tails] += ties.edge
        inverse = inverse_of(H)

        def solve(b: Array, push: Array) -> tuple[Array, Array]:
            dx = inverse(b + negative_gradient(problem, push))
            return dx, -problem.apply(dx[:size]) - E.dot(dx[size:])

        return solve

    def _over_rows(self, W: Array, diagonal: Array, cones: Sequence[Curvature]) -> Solve:
        """(W⁻¹ + Φ·H⁻¹·Φᵀ)·da + E·dβ = push/W − Φ·H⁻¹·b, where Eᵀ·da is given."""
        problem, size, live = self.problem, self.design.size, np.flatnonzero(W)
        terms: list[Curvature] = []

        def by_inverse(v: Array) -> Array:
            x = v / diagonal
            for groups, _, rank_one, direction in terms:
                x[: groups.size] += groups.each(rank_one * groups.dot(direction, v[: groups.size])) * direction
            return x

        G = self._products(1 / diagonal) if np.ptp(diagonal) else self._plain_products / diagonal[0]
        for groups, stiffness, rank_one, direction in cones:
            # Sherman and Morrison's formula. Only the first of the cones can have several groups.
            image = by_inverse(np.pad(direction, (0, size - groups.size)))
            share = -1 / (1 / rank_one + groups.dot(direction, image[: groups.size]))
            terms.append(term := Curvature(groups if groups.count > 1 else self._all, stiffness, share, image))
            scores = self._scores_by_group(term)
            G += (scores * share) @ scores.T
        rows, sign, E, softness = problem.rows[live], problem.sign[live], problem.offsets[live], 1 / W[live]
        K = G if np.array_equal(rows, np.arange(len(G))) else G.take(rows, 0).take(rows, 1)
        K.flat[:: len(K) + 1] += softness / sign**2
        signed_inverse = inverse_of(K)
        by_scalars = signed_inverse(E / sign[:, None]) / sign[:, None]
        for_scalars = inverse_of(E.T @ by_scalars)

        def solve(b: Array, push: Array) -> tuple[Array, Array]:
            some = signed_inverse((push[live] * softness - problem.apply(by_inverse(b[:size]))[live]) / sign) / sign
            dbeta = for_scalars(some @ E + b[size:])
            da, du = np.zeros((2, len(W)))
            da[live] = some - by_scalars @ dbeta
            du[live] = (da - push)[live] * softness
            return np.append(by_inverse(b[:size] + problem.pull(da)), dbeta), du

        return solve

    def _scores_by_group(self, term: Curvature) -> Array:
        from scipy.sparse import csr_array

        if term.groups.count == 1:
            return self.design.scores(term.direction)[:, None]
        members = csr_array((term.direction, (term.groups.labels, np.arange(term.groups.size))))
        return dense(members @ self._transposed.matrix).T

    def _products(self, weights: Array) -> Array:
        """Φ·diag(weights)·Φᵀ."""
        return self._transposed.moment(np.arange(len(weights)), weights, np.empty((len(weights), 0)))

    @cached_property
    def _distinct_offsets(self) -> tuple[Array, list[slice]]:
        """E's columns, without repeats such as the heads of a 1-norm have; and the scalars that share each."""
        E, size = self.problem.offsets, self.design.size
        firsts = np.flatnonzero(np.diff(E, prepend=np.nan).any(axis=0))
        return E.T[firsts], [slice(size + k, size + end) for k, end in pairwise([*firsts, E.shape[1]])]

    @cached_property
    def _plain_products(self) -> Array:
        return self._products(np.ones(self.design.size))

    @cached_property
    def _transposed(self) -> FeatureDesign:
        matrix = self.design.matrix.T
        return FeatureDesign(matrix.tocsr() if self.design.sparse else np.ascontiguousarray(matrix))

    @cached_property
    def _all(self) -> Groups:
        return Groups(np.zeros(self.design.size, int))
