"""Whether a problem's constraints have a point in common. Solvers may then assume that they do."""

import numpy as np

from svmkit.arrays import Array, dense
from svmkit.design import FeatureDesign
from svmkit.problem import Problem


def is_feasible(problem: Problem) -> bool:
    """Minimise the squared distances to the constraints; they clash if that comes to rest above zero."""
    design = problem.design
    if not isinstance(design, FeatureDesign) or (problem.domain is None and not problem.sets):
        return True
    from scipy.optimize import Bounds, minimize

    size = design.size
    domain = np.array(problem.domain or np.full((2, len(problem.rows)), np.inf))
    hard = np.isfinite(domain).any(axis=0)
    rows = problem.sign[hard, None] * dense(design.matrix[problem.rows[hard]])
    walls, target, domain = np.hstack([rows, problem.offsets[hard]]), problem.target[hard], domain[:, hard]
    limits = np.tile([[-np.inf], [np.inf]], walls.shape[1])
    if problem.bounds is not None:
        limits[:, :size] = problem.bounds

    def squared_distance(x: Array) -> tuple[float, Array]:
        u = target - walls @ x
        excess = u - np.clip(u, *domain)
        value, gradient = excess @ excess, -excess @ walls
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
    at_rest = np.linalg.norm(x - np.clip(x - gradient, *limits)) <= 1e-5 * distance
    return not (at_rest and distance > 1e-9 * (1 + np.linalg.norm(x)))
