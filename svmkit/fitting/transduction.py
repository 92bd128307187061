"""A two-class problem with unlabelled rows: the labelled ones give a pilot fit, and all rows then the fit itself."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from svmkit.base.arrays import Array, dense
from svmkit.base.sample import Sample
from svmkit.fitting.planes import FittedPlane
from svmkit.fitting.recipe import Recipe, Space
from svmkit.fitting.warm_start import WarmStart
from svmkit.optim.report import Report
from svmkit.parts.constraint import PoolConstraint
from svmkit.parts.formulation import SemiSupervised
from svmkit.parts.kernel import Kernel

Fit = Callable[[Recipe, Sample, WarmStart], list[FittedPlane]]


def transduce(
    fit: Fit, kernel: Kernel, landmarks: Sample, recipe: Recipe, sample: Sample, warm_start: WarmStart
) -> list[FittedPlane]:
    """The problem's planes, or those of the formulation's fallback. A kernel's centres are among the `landmarks`."""
    formulation = recipe.formulation
    if not (isinstance(formulation, SemiSupervised) and (sample.y == 0).any()):
        return fit(recipe, sample, warm_start)

    def scores(fits: list[FittedPlane]) -> Array:
        columns = [_products(recipe, kernel, landmarks, each, sample) + each.plane.intercept for each in fits]
        return formulation.decide(np.column_stack(columns), np.array([each.plane.norm for each in fits]))

    others = tuple(part for part in recipe.constraints if not isinstance(part, PoolConstraint))
    if others != recipe.constraints:
        pilot = fit(replace(recipe, constraints=others), sample.take(np.flatnonzero(sample.y)), WarmStart())
        sample = replace(sample, pilot=scores(pilot))
    fits = fit(recipe, sample, warm_start)
    finished = all(Report.of(each.result).finished for each in fits)
    fallback = formulation.fallback(scores(fits), sample.y, sample.weight) if finished else None
    return fit(replace(recipe, formulation=fallback), sample, warm_start) if fallback else fits


def _products(recipe: Recipe, kernel: Kernel, landmarks: Sample, fit: FittedPlane, sample: Sample) -> Array:
    if recipe.space is Space.INPUTS:
        return dense((sample.X if fit.columns is None else sample.X[:, fit.columns]) @ fit.plane.coef)
    used = np.flatnonzero(fit.plane.coef)
    gram = kernel.gram(sample.X, kernel.centres(landmarks))
    return gram.dot(np.arange(len(sample)), landmarks.origin.searchsorted(fit.centres[used]), fit.plane.coef[used])
