"""Whether a problem's constraints have a point in common. Solvers may then assume that they do."""

import numpy as np

from svmkit.base.arrays import Array, dense
from svmkit.linalg.design import FeatureDesign
from svmkit.optim.problem import Problem

# The search is at rest where the gradient is this share of the distance, and a smaller distance than `_TOUCHING`
# of the point's length is rounding. A clash that these miss ends as a fit without a certificate.
_AT_REST, _TOUCHING = 1e-5, 1e-9


def is_feasible(problem: Problem) -> bool:
    """Minimise the squared distances to the constraints; they clash if that comes to rest above zero."""
    design = problem.design
    if not isinstance(design, FeatureDesign) or (problem.domain is None and not problem.sets):
        return True
    origin = np.zeros(design.size)
    inside = [*problem.sets, lambda w: np.clip(w, *problem.bounds or (0, 0))]
    if not any(project(origin).any() for project in inside) and (
        problem.domain is None or np.array_equal(np.clip(problem.target, *problem.domain), problem.target)
    ):
        return True
    from scipy.optimize import Bounds, minimize

    size = design.size
    domain = np.array(problem.domain or np.full((2, len(problem.rows)), np.inf))
    hard = np.isfinite(domain).any(axis=0)
    rows = problem.sign[hard, None] * dense(design.block(problem.rows[hard]))
    normals, target, domain = np.hstack([rows, problem.offsets[hard]]), problem.target[hard], domain[:, hard]
    limits = np.tile([[-np.inf], [np.inf]], normals.shape[1])
    if problem.bounds is not None:
        limits[:, :size] = problem.bounds
    # In units of its own, a tiny row or column would have so small a gradient that it seemed at rest.
    if not problem.sets:
        unit = np.where(normals.any(axis=0), np.linalg.norm(normals, axis=0), 1)
        normals, limits = normals / unit, limits * unit
    length = np.where(normals.any(axis=1), np.linalg.norm(normals, axis=1), 1)
    normals, target, domain = normals / length[:, None], target / length, domain / length

    def squared_distance(x: Array) -> tuple[float, Array]:
        u = target - normals @ x
        excess = u - np.clip(u, *domain)
        value, gradient = excess @ excess, -excess @ normals
        for project in problem.sets:
            outside = x[:size] - project(x[:size])
            value += outside @ outside
            gradient[:size] += outside
        return value / 2, gradient

    start = np.clip(0, *limits)
    options = {"ftol": 0, "gtol": 0, "maxiter": 1000}
    x = minimize(squared_distance, start, jac=True, method="L-BFGS-B", bounds=Bounds(*limits), options=options).x
    value, gradient = squared_distance(x)
    distance = np.sqrt(2 * value)
    at_rest = np.linalg.norm(x - np.clip(x - gradient, *limits)) <= _AT_REST * distance
    return not (at_rest and distance > _TOUCHING * (1 + np.linalg.norm(x)))
