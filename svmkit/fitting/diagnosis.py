"""Advice on a fit that struggles, or that ends in a useless model. The usual cause is the scale of the data."""

import numpy as np

from svmkit.base.arrays import Array, dense, squared_norms
from svmkit.base.memory import low_rank, memory_shortage
from svmkit.base.sample import Sample
from svmkit.fitting.predictor import Predictor
from svmkit.fitting.recipe import Recipe, Space
from svmkit.optim.report import Report
from svmkit.optim.solver import Outline
from svmkit.parts.formulation import Risk
from svmkit.parts.kernel import Kernel
from svmkit.parts.loss import ConvexLoss, PiecewiseLoss
from svmkit.parts.regularizer import SquaredNorm

# Of each class, the rows that are scored at first, and the most at once.
_FIRST_ROWS, _MOST_ROWS = 4, 4096
_TARGET_ROWS = 200
# Defaults suit a target whose spread is within this factor of 1.
_FAR = 3
# Predictions are too flat if this multiple of them would fit better.
_SHRUNK = 1.5
# The operations that take some minutes; those of a kernel value; and the factorisations in a fit on a whole matrix.
_QUICK_ROWS, _SLOW, _KERNEL_VALUE, _FACTORISATIONS = 5000, 2e13, 60, 10


def kernel_trouble(kernel: Kernel, sample: Sample) -> str | None:
    """A warning if a few rows show the kernel's values to be too large or too alike for double precision."""
    some = sample.take(np.arange(0, len(sample), 1 + len(sample) // 32))
    values = kernel(some.X, kernel.centres(some))
    largest = np.abs(values).max()
    if largest > 1e12:
        fault = f"reaches {largest:.0e} on this data, so rounding errors are larger than the margin"
    elif np.ptp(values) < 1e-8 * largest and len(some.distinct()[0]) > 1:
        fault = "gives nearly one value for all rows, so it cannot tell them apart"
    else:
        return None
    return f"The kernel {kernel} {fault}. Scale the columns, or change the kernel's own scale."


def slow_kernel(recipe: Recipe, outline: Outline, sample: Sample) -> str | None:
    """A warning if an exact kernel is going to take minutes for each problem. One that cannot fit is refused."""
    rows, whole = outline.rows, recipe.space in (Space.COLUMNS, Space.SPAN)
    if recipe.space in (Space.INPUTS, Space.FEATURES) or rows < _QUICK_ROWS:
        return None
    whole |= not all(isinstance(loss, PiecewiseLoss) for loss in outline.losses if isinstance(loss, ConvexLoss))
    entry = _KERNEL_VALUE + (0 if recipe.kernel.pairwise else 2 * sample.X.size / len(sample))
    if rows**2 * (entry + _FACTORISATIONS * rows * whole) < _SLOW or (whole and memory_shortage(rows, rows, copies=9)):
        return None
    return (
        f"With the exact kernel, the time of this fit grows as the {'cube' if whole else 'square'} of its {rows:,} "
        f"rows, and may be long. The kernel {low_rank(recipe.kernel, rows)} takes linear time."
    )


def unfinished(report: Report, sample: Sample) -> str:
    """Why a fit stopped at a limit, and what to do."""
    gap = "" if report.gap is None or np.isinf(report.gap) else f", at a relative gap of {report.gap:.2g}"
    limit = "time_limit" if report.status == "time_limit" else "max_iter"
    message = f"The solver {report.solver} stopped short of tol after {report.iterations:,} iterations{gap}. "
    spreads, sizes = np.max(sample.total(_column_scales), axis=0)
    widest, usual = int(np.argmax(spreads)), np.quantile(spreads[spreads > 0], 0.25) if spreads.any() else 0
    if spreads[widest] > 1e3 * usual:
        name = repr(sample.columns.names[widest]) if sample.columns.names else widest
        advice = f"Column {name} reaches {sizes[widest]:.0e}, far beyond the scale of the others. Scale the columns."
        return message + advice
    return message + f"Scale the columns, lower C, or raise {limit} or tol."


def _column_scales(block: Sample) -> list[tuple[Array, Array]]:
    """Each column's spread and largest size."""
    if not len(block):
        return []
    X = block.X
    spreads = X.std(axis=0) if isinstance(X, np.ndarray) else np.sqrt(squared_norms(X.T) / len(block))
    return [(spreads, np.ravel(dense(abs(X).max(axis=0))))]


def missed_classes(
    recipe: Recipe, predictor: Predictor, sample: Sample, classes: Array, weighted: bool, lost: Array | None
) -> str | None:
    """A warning if some class is not predicted for any of its own rows. `weighted` is whether class_weight is set.

    A row that is not `lost` is known to be predicted right.
    """
    missed = classes[sample.total(_found, predictor, len(classes), lost) == 0].tolist()
    if not missed:
        return None
    remedies = list(filter(None, [recipe.formulation.remedy]))
    remedies += ["set class_weight='balanced'"] * (recipe.formulation.weighs_classes and not weighted)
    remedies += ["raise C"] * hasattr(recipe.formulation, "C")
    names = ", ".join(map(repr, missed[:5])) + f" and {len(missed) - 5} more" * (len(missed) > 5)
    remedy = ", or ".join([*remedies, "try another kernel", "tune the model"][:3])
    subject = f"classes {names}, even for their" if len(missed) > 1 else f"class {names}, even for its"
    return f"The model never predicts the {subject} own training rows. {remedy[0].upper()}{remedy[1:]}."


def _found(block: Sample, predictor: Predictor, classes: int, lost: Array | None) -> Array:
    """1 for each class that is predicted for some row of its own. The first few rows of each mostly settle it."""
    found, members = np.zeros(classes, int), [np.flatnonzero(block.y == k) for k in range(classes)]
    if lost is not None:
        found[block.y[~lost & (block.y >= 0)]] = 1
    start, stop = 0, _FIRST_ROWS
    while len(rows := np.concatenate([own[start : 0 if found[k] else stop] for k, own in enumerate(members)])):
        winners = predictor.scores(block.X[rows], only_winners=True, then=predictor.winners)
        found[winners[winners == block.y[rows]]] = 1
        start, stop = stop, stop + min(16 * stop, _MOST_ROWS)
    return found


def flattened_target(recipe: Recipe, predictor: Predictor, sample: Sample) -> str | None:
    """A warning if the predictions vary too little, and the target's units are a likely cause.

    A model sees those units through its loss's widths, such as epsilon, and through C unless all of it is quadratic.
    """
    y = np.concatenate(sample.bare.total(lambda block: [block.y[_some(block)]]))
    deviations = y - np.median(y)
    if not deviations.any():
        return None
    spread = 1.4826 * np.median(np.abs(deviations[deviations != 0]))
    if 1 / _FAR < spread < _FAR or not _minds_units(recipe, y, spread):
        return None
    f = np.concatenate(
        sample.total(lambda block, predictor: [predictor.scores(block.X[_some(block)])[:, 0]], predictor)
    )
    f = predictor.formulation.predict(f)
    f = f - f.mean()
    # The least-squares factor from the predictions to the targets, of which gross ones count as merely large.
    if f.std() > 1e-3 * spread and f @ deviations.clip(-3 * spread, 3 * spread) < _SHRUNK * (f @ f):
        return None
    remedy = "raise C" if spread > 1 else "lower the loss's epsilon or the regularizer's strength"
    return (
        f"The target's spread is about {spread:.2g}, and in such units the predictions come out too flat. "
        f"Scale the target, as TransformedTargetRegressor does, or {remedy}, or tune the model."
    )


def _some(block: Sample) -> slice:
    return slice(None, None, 1 + len(block) // _TARGET_ROWS)


def _minds_units(recipe: Recipe, y: Array, spread: float) -> bool:
    risk = recipe.formulation.risks(y, np.ones(len(y)), recipe.loss)[0]
    if not isinstance(risk, Risk) or risk.unit != 1:
        return False
    u = np.array([-1.0, 1.0])
    squares = (np.allclose(term.loss.value(spread * u) / spread**2, term.loss.value(u)) for term in risk.terms)
    return not (isinstance(recipe.regularizer, SquaredNorm) and all(squares))
