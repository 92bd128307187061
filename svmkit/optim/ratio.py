"""The second type of problem: the least ratio of two quadratic forms, which is an eigenvalue."""

from math import inf

import numpy as np

from svmkit.base.arrays import Array, dense
from svmkit.base.errors import FitError, IncompatibleParts
from svmkit.base.memory import memory_shortage
from svmkit.linalg.design import FeatureDesign
from svmkit.linalg.interruptible import OutOfTime, cholesky
from svmkit.optim.certificate import Certificate
from svmkit.optim.monitor import Result
from svmkit.optim.solver import RatioSolver
from svmkit.parts.formulation import Form, Ratio

# A column whose mean is this many times its spread loses too many digits in a matrix of products.
_FAR_FROM_ZERO = 100
# Singular values this far below the largest, with columns of length 1, are rounding.
_NULL = 1e-14
# The gap that is tried first, which is about all that the test for definiteness resolves.
_FINEST_GAP = 1e-9


def solve_ratio(
    ratio: Ratio, design: FeatureDesign, ridge: float, on_inputs: bool, solver: RatioSolver, tol: float
) -> Result:
    """Minimise θᵀAθ/θᵀBθ. θ has length 1, and its largest entry is positive."""
    if shortage := memory_shortage(design.size, design.size, copies=8):
        raise IncompatibleParts(
            f"An eigenvalue model needs a matrix over all its features: {shortage}. "
            "Use the kernel nystroem, or fewer columns."
        )
    forms = ratio.above, ratio.below
    axes = _whitening(forms, design, ridge) if on_inputs else None
    A, B = (_matrix(form, design, ridge, on_inputs, axes) for form in forms)
    theta = solver.minimise(A, B)
    if not (np.isfinite(theta).all() and theta @ B @ theta > 0):
        raise FitError("The ratio has no minimum, as the other class's rows are all zero. Use a penalized intercept.")
    objective = float(theta @ A @ theta / (theta @ B @ theta))
    try:
        gap, proved = _gap(A, B, theta, objective, tol, bool(ratio.below.identity))
        status = "iteration_limit" if gap > tol else "optimal" if proved else "converged"
    except OutOfTime:
        gap, proved, status = inf, True, "time_limit"
    theta = theta if axes is None else axes @ theta
    theta = theta / np.linalg.norm(theta) * np.sign(theta[np.argmax(np.abs(theta))])
    everyone, none = np.ones(design.rows), np.empty(0)
    point = Certificate(everyone, theta, none, [], none, objective, -inf, gap, 0.0, proved, gap <= tol)
    return Result(point, status, np.ones(1, int), [objective])


def _gap(A: Array, B: Array, theta: Array, objective: float, tol: float, has_units: bool) -> tuple[float, bool]:
    """How far, relatively, the least ratio can lie below the objective; and whether that is proved."""
    for gap in (min(_FINEST_GAP, tol), tol):
        if _bounds_below(A, B, objective - gap * abs(objective) / (1 + gap)):
            return gap, True
    # Without a ridge a plane can pass through all of its class, and no gap is small relative to that minimum of 0.
    vanishes = bool(theta @ A @ theta <= _rounding(A) * theta**2 @ A.diagonal())
    # A ratio can also be tiny because the other class is far away, and that proves nothing.
    negligible = objective <= _rounding(A) and not has_units
    return (0.0, vanishes) if (vanishes or negligible) and _bounds_below(A, B, 0) else (inf, True)


def _whitening(forms: tuple[Form, Form], design: FeatureDesign, ridge: float) -> Array | None:
    """If a column is far from 0, axes along which the rows are uncorrelated. Their products alone lose those."""
    share = np.full(design.rows, 1 / design.rows)
    mean, squares = design.combine(share)[: design.inputs], design.column_squares(share)[: design.inputs]
    far = np.flatnonzero(mean**2 > _FAR_FROM_ZERO**2 * (squares - mean**2))
    if not np.ptp(dense(design.matrix[:, far]), axis=0).any():
        return None
    identity = sum(form.identity + form.regularized * ridge for form in forms)
    rows = np.vstack([dense(design.matrix), np.sqrt(identity) * np.eye(design.size)])
    lengths = np.where(rows.any(axis=0), np.linalg.norm(rows, axis=0), 1)
    _, values, axes = np.linalg.svd(rows / lengths, full_matrices=False)
    kept = values > _NULL * values[0]
    return axes[kept].T / values[kept] / lengths[:, None]


def _matrix(form: Form, design: FeatureDesign, ridge: float, on_inputs: bool, axes: Array | None) -> Array:
    weight = np.zeros(design.rows) + form.weight + (form.smoothing if on_inputs else 0)
    if axes is not None:
        rows = design.matrix @ axes
        return (rows.T * weight) @ rows + (form.identity + form.regularized * ridge) * axes.T @ axes
    matrix = np.zeros((design.size, design.size))
    for sign in (1, -1):
        if len(rows := np.flatnonzero(sign * weight > 0)):
            matrix += sign * design.moment(rows, sign * weight[rows], np.empty((len(rows), 0)))
    smoothing = 0 if on_inputs else design.column_squares(np.zeros(design.rows) + form.smoothing)
    matrix.flat[:: design.size + 1] += form.identity + form.regularized * ridge + smoothing
    return matrix


def _bounds_below(A: Array, B: Array, level: float) -> bool:
    """No ratio is below the level if A − level·B is positive semidefinite, but for rounding."""
    difference, size = A - level * B, np.abs(A).diagonal() + abs(level) * B.diagonal()
    difference.flat[:: len(A) + 1] += _rounding(A) * np.where(size > 0, size, 1)
    return cholesky(difference) is not None


def _rounding(matrix: Array) -> float:
    """The relative error of a quadratic form or a factorisation."""
    return 4 * len(matrix) * float(np.finfo(float).eps)
