"""Loss curves, and how solvers approach the optimum."""

from collections.abc import Iterable
from functools import partial
from itertools import pairwise
from time import monotonic
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, MaxNLocator, NullFormatter
from sklearn.base import clone

from svmkit.base.errors import InputError, quietly
from svmkit.data import Dataset
from svmkit.estimators.model import Model
from svmkit.estimators.record import FitContext
from svmkit.estimators.table import TableModel
from svmkit.parts.loss import Loss
from svmkit.plot.canvas import INK, legend, line, panels, text
from svmkit.plot.subjects import subjects
from svmkit.workflows.comparison.splits import check_whole
from svmkit.workflows.comparison.workers import settled

USUAL_LOSSES = ("hinge", "pinball", "rescaled_hinge", "ramp")
_LEAST_GAP = 1e-12


def loss(losses: str | Loss | Iterable[str | Loss] = USUAL_LOSSES, limit: float = 4.0) -> Figure:
    """Each loss for residuals within ±limit, and its slope, which is such a row's influence on the model."""
    parts = [Loss.of(each) for each in ([losses] if isinstance(losses, str | Loss) else losses)]
    if not (parts and 0 < limit < np.inf):
        raise InputError(f"Give at least one loss, and a positive limit, not {limit}.")
    figure, (values, slopes) = panels(2, 4.2, 3.2)
    u, entries = np.linspace(-limit, limit, 1601), []
    for k, part in enumerate(parts):
        value = np.where(np.isfinite(value := part.value(u)), value, np.nan)
        # Losses often coincide, so each line is thinner than the one under it.
        style = line(k, marked=False) | {"linewidth": np.interp(k, [0, max(len(parts) - 1, 1)], [2.8, 1.5])}
        entries.append((values.plot(u, value, **style)[0], str(part)))
        slopes.plot((u[1:] + u[:-1]) / 2, np.diff(value) / np.diff(u), **style)
    for axes, title, label in (
        (values, "What a row costs", "L(u)"),
        (slopes, "Its influence on the model", "slope of L(u)"),
    ):
        axes.set(xlabel="u = 1 − y·f(x), or y − f(x) in regression", ylabel=label, xlim=(-limit, limit))
        axes.set_title(title, fontsize=11)
    legend(figure, entries)
    return figure


def convergence(
    data: Any, variants: Any = (), noise: str = "clean", *, random_state: int = 0, scale: bool = True
) -> Figure:
    """The duality gap against time for each fit that has one, and the objective after each round for the others.

    `data`, `variants` and `noise` are as for `compare`, with one data set and one level.
    """
    heading, dataset, models, level = subjects(data, variants, noise)
    check_whole("random_state", random_state, 0)
    dataset, gaps, descents = level.apply(dataset, random_state), {}, {}
    for k, (label, model) in enumerate(models.items()):
        trace: list[tuple[float, float | None]] = []
        with quietly():
            report = settled(partial(_traced, model, dataset, scale, trace)).report_
        label = f"{label}: {report.status.replace('_', ' ')}"
        if report.gap is None or len(report.history) > 1:
            descents[k, label] = report.history
        else:
            gaps[k, label] = np.array(trace, float)

    figure, grid = panels(bool(gaps) + bool(descents), 5.2, 3.5)
    entries = []
    for (k, label), points in gaps.items():
        seconds, gap = points[np.isfinite(points[:, 1])].T
        entries.append((grid[0].loglog(seconds, np.maximum(gap, _LEAST_GAP), markevery=[-1], **line(k))[0], label))
    if gaps:
        for tol in {model.tol for model in models.values()}:
            goal = grid[0].axhline(tol, color=INK, linewidth=0.7)
        grid[0].set(xlabel="seconds", ylabel="relative duality gap")
        first, last = grid[0].get_xlim()
        grid[0].xaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if last < 300 * first else (1,)))
        grid[0].xaxis.set(major_formatter="{x:g}", minor_formatter=NullFormatter())
        entries.append((goal, "tol"))
    for (k, label), history in descents.items():
        marks = {"markevery": 1 + len(history) // 25}
        entries.append((grid[-1].plot(range(1, len(history) + 1), history, **line(k), **marks)[0], label))
        grid[-1].set(xlabel="round", ylabel="objective")
        grid[-1].xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    figure.suptitle(text(heading, 60), fontsize=11)
    legend(figure, entries)
    return figure


def _traced(model: Model, dataset: Dataset, scale: bool, trace: list[tuple[float, float | None]]) -> TableModel:
    """Fit, and fill the trace with seconds and gaps."""
    events, started = list[tuple[float, float | None]](), monotonic()
    # On several threads, the reports of the pairs of classes would mix.
    model = clone(model).set_params(n_jobs=1)
    context = FitContext(watch=lambda now: events.append((monotonic() - started, now.gap)))
    fitted = TableModel(model, scale=scale).fit_dataset(dataset, context)
    # A solver reports after a batch of steps, with the gap that it knew before them.
    trace[:] = [(seconds, gap) for (seconds, before), (_, gap) in pairwise(events) if gap != before]
    trace.append((monotonic() - started, fitted.report_.gap))
    return fitted
