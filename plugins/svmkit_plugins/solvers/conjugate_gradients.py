"""Square losses with a kernel, without the matrix: (Q + diag(q/c))·a + E·β = t − kink, with Eᵀa = costs.

Conjugate gradients, whose preconditioner has Nyström's approximation for Q (Frangella, Tropp and Udell, 2023), and
solves for β too, so that every iterate meets the equalities.
"""

from collections.abc import Callable, Iterator

import numpy as np

from svmkit import Array, DualVariables, FeatureDesign, KernelDesign, Monitor, Problem, Solution, blas_threads, in_steps
from svmkit_plugins.solvers.system import inverse_of

_LEAST_RANK, _HIGHEST_RANK = 50, 2000
# Eigenvalues of the centres' matrix that are this share of the largest are rounding.
_NEGLIGIBLE = 1e-12
# Rounding in single precision may be this share of a direction's curvature.
_ROUNDING = 1e-2


def solve(problem: Problem, start: Solution, monitor: Monitor) -> None:
    V, precondition = DualVariables(problem), _preconditioner(problem, monitor.seed)
    a, single, goal = start.multipliers, True, monitor.tol / 2
    while True:
        a = a + precondition(np.zeros(len(a)), problem.costs - a @ problem.offsets)[0]
        residual = V.linear - V.curvature * a - problem.apply(problem.pull(a)) / problem.ridge
        steps = _steps(problem, V, precondition, a, residual, single)
        for _, step in zip(monitor, steps, strict=False):
            a, gap = step
            monitor.estimate(gap)
            if gap <= goal:
                break
        least = monitor.best.gap if monitor.best else np.inf
        point = monitor.certify(Solution(a))
        if point.solved or monitor.limit_reached or not (single or point.gap < least):
            return
        single, goal = False, goal / 2


def _steps(
    problem: Problem, V: DualVariables, precondition: Callable, a: Array, residual: Array, single: bool
) -> Iterator[tuple[Array, float]]:
    """The iterates, each with its relative gap. They end where the matrix shows no positive curvature."""
    assert isinstance(problem.design, KernelDesign)
    gram, direction, before = problem.design.gram, np.zeros(len(a)), np.inf
    everyone, none = np.arange(gram.shape[0]), np.zeros(len(problem.costs))
    z, beta = precondition(residual, none)
    while size := z @ (residual - problem.offsets @ beta):
        direction, before = z + size / before * direction, size
        coef, softness = problem.pull(direction) / problem.ridge, V.curvature * direction
        # The error of single precision, as it would add to the direction's curvature.
        error = np.inf if gram.rounding is None else gram.rounding.mean() * (coef @ coef) * problem.ridge
        rough = bool(single and error <= _ROUNDING * (softness @ direction))
        steps = in_steps(len(everyone), len(everyone) * gram.entry_cost)
        scores = np.concatenate([gram.dot(everyone[some], everyone, coef, rough) for some in steps])
        image = softness + problem.sign * scores[problem.rows]
        if not (curvature := direction @ image) > 0:
            return
        a, residual = a + size / curvature * direction, residual - size / curvature * image
        z, beta = precondition(residual, none)
        dual = a @ (V.linear + residual) / 2 + problem.constant
        yield a, float((residual - problem.offsets @ beta) ** 2 @ (0.5 / V.curvature) / (abs(dual) or 1))


def _preconditioner(problem: Problem, seed: int) -> Callable[[Array, Array], tuple[Array, Array]]:
    """From the two right-hand sides to the a and β of the approximate system, by Woodbury's identity."""
    design, E, W = problem.design, problem.offsets, 1 / DualVariables(problem).curvature
    assert isinstance(design, KernelDesign)
    gram, rows = design.gram, design.rows
    # Building this costs as much as a few products with the kernel matrix.
    rank = int(min(np.sqrt(rows * gram.entry_cost / 4), design.cache_bytes / (8 * rows), _HIGHEST_RANK))
    centres = np.sort(np.random.default_rng(seed).permutation(rows)[: max(rank, _LEAST_RANK)])
    values, vectors = np.linalg.eigh(gram.block(centres, centres))
    kept, everyone = values > _NEGLIGIBLE * np.abs(values).max(), np.arange(rows)
    mixing, F = vectors[:, kept] / np.sqrt(values[kept]), np.empty((rows, np.count_nonzero(kept)))
    for some in in_steps(rows, 2 * mixing.size):
        with blas_threads((some.stop - some.start) * mixing.size):
            np.matmul(gram.block(everyone[some], centres), mixing, out=F[some])
    features = FeatureDesign(F)
    inner = features.moment(everyone, problem.by_design_row(problem.sign**2 * W), np.empty((rows, 0)))
    inner.flat[:: len(inner) + 1] += problem.ridge
    by_inner = inverse_of(inner)

    def inverse(r: Array) -> Array:
        scores = features.scores(by_inner(features.combine(problem.pull(W * r))))
        return W * (r - problem.sign * scores[problem.rows])

    by_scalars = np.array([inverse(offset) for offset in E.T]).reshape(-1, len(E)).T

    def precondition(r: Array, costs: Array) -> tuple[Array, Array]:
        beta = np.linalg.lstsq(E.T @ by_scalars, r @ by_scalars - costs)[0]
        return inverse(r - E @ beta), beta

    return precondition
