"""The laws of fitted models, which bind every kind of part."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from copy import deepcopy
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from svmkit.base.arrays import Array
from svmkit.optim.report import Report
from svmkit.optim.solver import Auto, RatioSolver, Solver
from svmkit.parts.base import Part
from svmkit.parts.formulation import Formulation
from svmkit.parts.registry import registry
from svmkit.parts.variant import Variant
from svmkit.storage.model_file import load, save
from svmkit.testing.cases import Data
from svmkit.testing.compositions import Composition, fit
from svmkit.testing.law import at_most, close, refusing, require
from svmkit.workflows.metrics import Metric
from svmkit.workflows.tuning.rows import ArrayRows

REFERENCE = "osqp"
# How far above the optimum a rough solver may stop.
_ROUGH = 0.05


def converges(part: Part, model: Composition, data: Data) -> None:
    """fits converge, and no round raises the objective"""
    X, y, weight = model.rows(data)
    fitted = fit(model.model(), X, y, weight)
    _finished(fitted.report_, model, data)
    history = np.array(fitted.report_.history)
    complaint = "A round raised the objective from {before} to {after}."
    require(at_most(history[1:], history[:-1]), complaint, before=history[:-1], after=history[1:])
    require(np.isfinite(_scores(fitted, X)).all(), "The scores hold NaN or infinity.")


def agrees(part: Part, model: Composition, data: Data) -> None:
    """the solvers that accept it agree with the reference"""
    exact = [solver for solver in model.but(solver=None).solvers() if not solver.rough]
    solvers = sorted(exact, key=lambda solver: solver.name != REFERENCE)
    if isinstance(part, Solver):
        # Where the reference objects, the solver that `auto` would choose stands in.
        solvers = [*[solver for solver in solvers if solver.name != part.name][:1], part]
    agree(model, solvers or [model.recipe.solver], data)


def agree(model: Composition, solvers: Sequence[Solver], data: Data) -> None:
    """Each solver ends within its own gap of the lowest objective that any of them reaches."""
    reports = [fit(model.but(solver=solver).model(), *model.rows(data)).report_ for solver in solvers]
    best = min(reports, key=lambda report: (report.violation > 1e-6, report.objective))
    for solver, report in zip(solvers, reports, strict=True):
        _finished(report, model.but(solver=solver), data)
        # A violation within the tolerance can lower an objective by about as much.
        allowed = _ROUGH if solver.rough else 1e-4 if report.gap is None else report.gap + 1e-5
        excess = report.objective - best.objective
        complaint = "{solver} ended as {status} at the objective {own}, but {other} reached {lowest}."
        found = {"status": report.status, "own": report.objective, "other": best.solver, "lowest": best.objective}
        require(excess <= allowed * abs(best.objective) + 1e-8, complaint, solver=report.solver, **found)


def survives_storage(part: Part, model: Composition, data: Data) -> None:
    """models come back from the model file, and from a copy"""
    X, y, weight = model.rows(data)
    fitted = fit(model.model(tol=1e-2), X, y, weight)
    with TemporaryDirectory() as folder, _registered(type(part)):
        save(fitted, path := Path(folder, "model.svmkit"))
        copies = {"model file": load(path), "copy": deepcopy(fitted)}
        for way, copy in copies.items():
            before, after = _scores(fitted, X), _scores(copy, X)
            complaint = "The {way} turned the score {before} into {after}. Keep a part's state in its fields."
            require(before == after, complaint, way=way, before=before, after=after)
            require(copy.recipe() == fitted.recipe(), "The {way} changed the parts.", way=way)


def keeps_its_budget(part: Solver, model: Composition, data: Data) -> None:
    """max_iter is honoured, and a warm start is taken"""
    X, y, weight = model.rows(data)
    fitted = fit(model.model(max_iter=2, warm_start=True), X, y, weight)
    allowed = 2 * len(fitted.intercept_)
    require(fitted.n_iter_ <= allowed, "It took {n} iterations of {allowed}.", n=fitted.n_iter_, allowed=allowed)
    _finished(fit(fitted.set_params(max_iter=None), X, y, weight).report_, model, data)


def weights_count_as_rows(part: Formulation, model: Composition, data: Data) -> None:
    """a row of weight k counts as k rows"""
    X, y, weight = model.rows(data)
    rows = np.arange(len(y)).repeat(weight.astype(int))
    data_sets = (X, y, weight), (X[rows], y[rows], None)
    once, repeated = (fit(model.model(), *given).report_.objective for given in data_sets)
    complaint = "The objective is {once} under the weights, but {repeated} on repeated rows."
    require(close(once, repeated, 1e-3), complaint, once=once, repeated=repeated)


def learns(part: Formulation | Variant, model: Composition, data: Data) -> None:
    """predictions follow the targets of an easy task"""
    X, y, weight = model.rows(Data(2 * data.rows, data.seed))
    fitted, known = fit(model.model(tol=1e-3), X, y, weight), ~np.isnan(y)
    scores = _scores(fitted, X)[known]
    # A constraint can forbid every useful plane, so that the optimum is flat.
    if fitted.constraints and not np.ptp(scores):
        return
    follows = (scores - scores.mean()) @ (y[known] - y[known].mean()) > 0
    require(follows, "The scores do not rise with the target. Check the signs in the terms and in `decide`.")
    if fitted.task.ordered:
        predicted = fitted.predict(X)
        require(np.shape(predicted) == y.shape, "`predict` must give one value for each row.")
        require((predicted - predicted.mean()) @ y > 0, "The predictions do not rise with the target. Check `predict`.")


def names_a_metric(part: Formulation, model: Composition, data: Data) -> None:
    """its own metric can score its targets"""
    X, y, weight = model.rows(data)
    with refusing():
        metric, rows = Metric.of(None, [estimator := model.model()]), ArrayRows(estimator, X, y, weight, None)
        metric.baseline(rows.answers(rows.scored).trivial(metric.quantile))


def applies(law: Any, model: Composition) -> bool:
    """Whether a law says anything about a composition."""
    try:
        recipe, convex = model.recipe, model.convex
    except Exception:
        # The first law meets the same error, and reports it.
        return law is converges
    if law is learns:
        # A neighbouring loss may be one for another task.
        return recipe.formulation.task.supervised and "loss" not in model.choices
    if law is names_a_metric:
        return recipe.formulation.metric is not None
    if law is keeps_its_budget:
        return not isinstance(recipe.solver, RatioSolver)
    # Two fits that are not convex may rightly end in different places.
    return convex or law not in (agrees, weights_count_as_rows)


def _finished(report: Report, model: Composition, data: Data) -> None:
    finished = report.finished or _is_as_near_as_promised(report, model, data)
    gap = "no certificate" if report.gap is None else f"a gap of {report.gap:.2g}"
    complaint = "{solver} stopped after {n} iterations without converging, at the objective {objective} and {gap}."
    require(finished, complaint, solver=report.solver, n=report.iterations, objective=report.objective, gap=gap)
    require(report.violation <= 1e-6, "{solver} broke a constraint by {by}.", solver=report.solver, by=report.violation)


def _is_as_near_as_promised(report: Report, model: Composition, data: Data) -> bool:
    """A rough solver cannot tell when it is near the optimum, so it may be there and still run into a limit."""
    if not (model.recipe.solver.rough and model.convex):
        return False
    exact = fit(model.but(solver="auto").model(), *model.rows(data)).report_
    return exact.status == "optimal" and report.objective <= exact.objective + _ROUGH * abs(exact.objective)


def _scores(model: Any, X: Array) -> Array:
    return model.predict(X) if model.task.numbers else model.decision_function(X)


@contextmanager
def _registered(part: type[Part]) -> Iterator[None]:
    """A class that nobody has added yet can be checked too."""
    known = part is Auto or registry().parts(part.kind).get(part.name) is part
    if not known:
        registry().add(part)
    try:
        yield
    finally:
        if not known:
            registry().forget(part)


LAWS: Sequence[Any] = (
    converges,
    agrees,
    keeps_its_budget,
    weights_count_as_rows,
    learns,
    names_a_metric,
    survives_storage,
)
