"""What a model has learnt, on two axes: its boundary or its curve, its planes, and the rows that it discounts."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.colors import to_hex
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from svmkit.base.arrays import Array
from svmkit.base.errors import InputError, quietly, warn
from svmkit.data import Dataset
from svmkit.estimators.table import TableModel
from svmkit.estimators.table.roles import rows_for
from svmkit.plot.canvas import COLOURS, GREY, INK, MARKERS, legend, panels, text
from svmkit.plot.projection import flattened
from svmkit.plot.subjects import subjects
from svmkit.workflows.comparison.splits import check_whole

_STEPS = 240
_DISCOUNTED = 0.5
_MOST_CLASSES = 20

Entries = dict[str, Any]


def boundary(
    data: Any,
    variants: Any = (),
    noise: str = "clean",
    *,
    axes: Sequence[str] = (),
    random_state: int = 0,
    scale: bool = True,
) -> Figure:
    """A panel for each variant, fitted on two columns, or one in regression. Hollow rows lost half their weight.

    `axes` names the columns. Without it, wider data is reduced to its first principal components.
    `data`, `variants` and `noise` are as for `compare`, with one data set and one level.
    """
    heading, whole, models, level = subjects(data, variants, noise)
    check_whole("random_state", random_state, 0)
    dataset = level.apply(flattened(whole, axes), random_state)
    points = np.column_stack([column.values for column in dataset.table.named(list(map(str, dataset.features)))])
    points = np.column_stack([points, dataset.y]) if dataset.task.numbers else points
    low, high = np.nanmin(points, axis=0), np.nanmax(points, axis=0)
    pad = 0.05 * np.where(high > low, high - low, 10)
    ticks = np.linspace(low - pad, high + pad, _STEPS).T
    if dataset.task.labels and (count := len(np.unique(dataset.y[dataset.labelled]))) > _MOST_CLASSES:
        raise InputError(f"The data has {count} classes, and a picture can tell {_MOST_CLASSES} apart. Take fewer.")

    figure, grid = panels(len(models), 4.2 if len(models) > 1 else 5.6, 3.7 if len(models) > 1 else 4.4, sharey=True)
    rows: Entries = {}
    lines: Entries = {}
    for panel, (name, model) in zip(grid, models.items(), strict=True):
        with quietly() as caught:
            fitted = TableModel(model, scale=scale).fit_dataset(dataset)
        for warning in caught:
            warn(f"{name}: {warning}", type(warning))
        with quietly():
            lines |= (_curve if dataset.task.numbers else _regions)(panel, fitted, ticks)
        rows |= _rows(panel, fitted, dataset, points)
        panel.set(xlim=ticks[0, [0, -1]], ylim=ticks[1, [0, -1]], xlabel=text(dataset.features[0]))
        panel.set_title(text(name), fontsize=10)
        panel.grid(False)
        if panel.get_subplotspec().is_first_col():
            panel.set_ylabel(text([*dataset.features, dataset.target_name][1]))
    figure.suptitle(text(heading, 60), fontsize=11)
    legend(figure, [(artist, label) for label, artist in (rows | lines).items()])
    return figure


def _regions(panel: Any, model: Any, ticks: Array) -> Entries:
    X = np.column_stack([axis.ravel() for axis in np.meshgrid(*ticks)])
    scores = model.decision_function(X).reshape(_STEPS, _STEPS, -1)
    colours = _colours(model)
    if scores.shape[2] > 1 or model.task.ordered:
        # Votes are whole numbers, so a class's lead says where its border is, but not finely.
        winners = (model.predict(X)[:, None] == model.classes_).argmax(axis=1).reshape(_STEPS, _STEPS)
        for k, colour in enumerate(colours):
            panel.contourf(*ticks, winners == k, [0.5, 1.5], colors=[colour], alpha=0.13)
            _contour(panel, ticks, (winners == k) - 0.5, INK, "-", 0.7)
        return {"boundary": _stroke(INK, "-")}
    far = np.abs(scores).max() + 1
    fills = colours if model.task.classes else ["white", colours[0]]
    panel.contourf(*ticks, scores[..., 0], [-far, 0, far], colors=fills, alpha=0.1)
    _contour(panel, ticks, scores[..., 0], INK, "-", 1.6)
    entries, planes = {"boundary": _stroke(INK, "-")}, _planes(model, X).reshape(_STEPS, _STEPS, -1)
    if model.task.classes and planes.shape[2] == 2:
        # The first plane is that of the positive class.
        for k, label in enumerate(model.classes_):
            _contour(panel, ticks, planes[..., 1 - k], colours[k], "--", 1.6)
            entries[f"plane of {label}"] = _stroke(colours[k], "--")
    elif model.task.classes:
        for side in (-1, 1):
            _contour(panel, ticks, scores[..., 0] - side, INK, ":", 0.9)
        entries["margin"] = _stroke(INK, ":")
    return entries


def _curve(panel: Any, model: Any, ticks: Array) -> Entries:
    X, units = ticks[0][:, None], model.preprocessing_
    entries = {"prediction": panel.plot(ticks[0], model.predict(X), color=INK, linewidth=1.8, zorder=3)[0]}
    if (planes := _planes(model, X)).shape[1] > 1:
        bounds = planes * units.target_scale + units.target_mean
        entries["both planes"] = panel.plot(ticks[0], bounds, color=COLOURS[1], linestyle="--", zorder=3)[0]
    return entries


def _rows(panel: Any, model: Any, dataset: Dataset, points: Array) -> Entries:
    """Scatter the rows, with a style for each class."""
    size, kept = float(np.clip(6000 / len(dataset), 4, 24)), _kept(model, dataset)
    sets = {"rows": dataset.labelled if model.task.numbers else np.ones(len(dataset), bool)}
    if model.task.labels:
        sets = {f"{dataset.target_name} = {label}": dataset.y == label for label in model.classes_}
    entries = {}
    for k, ((label, own), colour) in enumerate(zip(sets.items(), _colours(model), strict=True)):
        marker, weak = MARKERS[k % len(MARKERS)], own & (kept < _DISCOUNTED)
        panel.scatter(*points[own & ~weak].T, size, colour, marker=marker, alpha=0.8, linewidths=0, gid="kept")
        hollow = {"facecolors": "white", "edgecolors": colour, "linewidths": min(1, size / 12), "gid": "discounted"}
        panel.scatter(*points[weak].T, 1.3 * size, marker=marker, **hollow)
        entries[label] = Line2D([], [], color=colour, marker=marker, linestyle="", markersize=5)
    if model.task.classes and not dataset.labelled.all():
        panel.scatter(*points[~dataset.labelled].T, size / 2, GREY, linewidths=0, zorder=0.9)
        entries["unlabelled"] = Line2D([], [], color=GREY, marker="o", linestyle="", markersize=4)
    if (kept < _DISCOUNTED).any():
        entries["discounted"] = Line2D([], [], color=INK, marker="o", fillstyle="none", linestyle="", markersize=6)
    return entries


def _kept(model: Any, dataset: Dataset) -> Array:
    """The share of its own weight that each row kept. Sample weights and class weights are no discount."""
    used, kept = rows_for(model.model_, dataset), np.ones(len(dataset))
    given = np.ones(len(used)) if used.weights is None else used.weights
    shares = np.divide(model.weights_, given, out=np.ones(len(used)), where=given > 0)
    for label in model.classes_ if model.class_weight is not None else ():
        own = (used.y == label) & (given > 0)
        shares[own] /= shares[own].max() or 1
    kept[slice(None) if len(used) == len(dataset) else dataset.labelled] = shares
    return kept


def _planes(model: Any, X: Array) -> Array:
    """Each plane's own value, before the formulation makes one score of them."""
    return model.model_.record().predictor.planes(model.features(X))


def _contour(panel: Any, ticks: Array, values: Array, colour: str, dashes: str, width: float) -> None:
    if values.min() < 0 < values.max():
        panel.contour(*ticks, values, [0], colors=[colour], linestyles=[dashes], linewidths=width, zorder=3)


def _stroke(colour: str, dashes: Any) -> Line2D:
    return Line2D([], [], color=colour, linestyle=dashes)


def _colours(model: Any) -> list[str]:
    count = len(model.classes_) if model.task.labels else 1
    return list(COLOURS[:count]) if count < len(COLOURS) else [to_hex(colormaps["tab20"](k)) for k in range(count)]
