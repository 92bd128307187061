"""Test scores against the noise level, and against a hyperparameter."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from numbers import Real
from os import PathLike
from typing import Any, NamedTuple

import numpy as np
from matplotlib.figure import Figure
from matplotlib.transforms import offset_copy
from sklearn.base import clone

from svmkit.base.arrays import Array
from svmkit.base.errors import InputError, quietly
from svmkit.estimators.model import Model
from svmkit.estimators.record import FitContext
from svmkit.estimators.table import TableModel
from svmkit.fitting.warm_start import WarmStart
from svmkit.plot.canvas import INK, legend, line, panels, text
from svmkit.plot.subjects import subjects
from svmkit.workflows.comparison import Comparison
from svmkit.workflows.comparison.corruption import HIDE, ON_TEST, Noise, parse_noises
from svmkit.workflows.comparison.formats import metric_title
from svmkit.workflows.comparison.splits import Split, scores_of, splits_of
from svmkit.workflows.metrics import Metric
from svmkit.workflows.noise import KINDS
from svmkit.workflows.tuning.folds import name_each_class

USUAL_COSTS = tuple(10.0 ** (k / 2) for k in range(-6, 5))
_MOST_PANELS = 60
# In points: from one line to the next, and from the first to the last.
_STEP_ASIDE, _MOST_ASIDE = 3.5, 20


def noise(result: Comparison | str | PathLike[str]) -> Figure:
    """Each variant's mean score ± one standard deviation, in a panel for each data set and kind of noise."""
    result = result if isinstance(result, Comparison) else Comparison.read(result)
    series = _series(result.noises)
    places = [(data, *each) for data in result.data for each in series]
    if len(places) > _MOST_PANELS:
        raise InputError(f"That makes {len(places)} panels, and the limit is {_MOST_PANELS}. Compare fewer data sets.")
    title, factor = metric_title(result.metric, result.higher_is_better)
    # With several kinds of noise, a data set's panels stay in one row.
    columns = 0 if len(series) == 1 or len(series) > 5 else 4 if len(series) == 2 < len(result.data) else len(series)
    figure, grid = panels(len(places), *((4.0, 3.0) if len(places) > 1 else (5.2, 3.5)), columns)
    entries, first = {}, dict[str, Any]()
    for axes, (data, label, levels) in zip(grid, places, strict=True):
        for k, variant in enumerate(result.variants):
            scores = [result.score(data, level, variant) for level in levels.values()]
            mean, std = factor * np.array([(score.mean, score.std) for score in scores], float).T
            entries[variant] = _with_bars(axes, list(levels), mean, std, k, len(result.variants))
        if first.setdefault(data, axes) is not axes:
            axes.sharey(first[data])
            axes.autoscale(axis="y")
        axes.set(xlabel=text(label, 50), ylabel=text(title))
        axes.set_xticks(list(levels)[:: 1 + len(levels) // 9])
        axes.set_title(text(data), fontsize=11)
    legend(figure, [(artist, variant) for variant, artist in entries.items()])
    return figure


def path(
    data: Any,
    variants: Any = (),
    noise: str = "clean",
    *,
    parameter: str = "C",
    values: Iterable[float] | None = None,
    metric: str | None = None,
    folds: int = 5,
    random_state: int = 0,
    scale: bool = True,
) -> Figure:
    """Each variant's cross-validated score and its support vectors, against one hyperparameter.

    The other arguments are as for `compare`, with one data set and one level. Each fit starts from the one before.
    """
    heading, dataset, models, level = subjects(data, variants, noise)
    values = list(USUAL_COSTS if parameter == "C" else ()) if values is None else list(values)
    if not (values and all(isinstance(value, Real) and np.isfinite(float(value)) for value in values)):
        raise InputError(f"Give finite numbers for {parameter} to take, as in --grid {parameter}=0.1,1,10.")
    values = sorted(set(values))
    for model in models.values():
        for value in values:
            clone(model).set_params(**{parameter: value}).checked_recipe()
    splits = splits_of(dataset, Metric.of(metric, models.values()), folds, 1, random_state)
    title, factor = metric_title(splits[0].metric.name, splits[0].metric.sign > 0)

    figure, (upper, lower) = panels(2, 4.2, 3.3, sharex=True)
    entries, stopped = [], []
    for k, (label, model) in enumerate(models.items()):
        walks = [list(_walk(model, split, level, scale, parameter, values)) for split in splits]
        score = np.column_stack([scores_of([step.terms for step in steps]) for steps in zip(*walks, strict=True)])
        support = np.array([[step.support for step in walk] for walk in walks])
        finished = np.array([[step.finished for step in walk] for walk in walks])
        mean, unfinished = factor * score.mean(axis=0), ~finished.all(axis=0)
        entries.append((_with_bars(upper, values, mean, factor * score.std(axis=0, ddof=1), k, len(models)), label))
        _with_bars(lower, values, support.mean(axis=0), support.std(axis=0, ddof=1), k, len(models))
        if unfinished.any():
            ring = {"marker": "o", "markersize": 11, "fillstyle": "none", "color": INK, "linestyle": ""}
            ring["transform"] = entries[-1][0].get_transform()
            stopped = [(upper.plot(np.array(values)[unfinished], mean[unfinished], **ring)[0], "unconverged")]
    for axes, label in ((upper, title), (lower, "support vectors")):
        wide = values[0] > 0 and values[-1] / values[0] > 20
        axes.set(xlabel=text(parameter), ylabel=text(label), xscale="log" if wide else "linear")
    lower.set_ylim(bottom=0)
    figure.suptitle(text(heading, 60), fontsize=11)
    legend(figure, entries + stopped)
    return figure


class _PathFit(NamedTuple):
    terms: list[float]
    support: int
    finished: bool


def _walk(
    model: Model, split: Split, level: Noise, scale: bool, parameter: str, values: Sequence[float]
) -> Iterable[_PathFit]:
    rows, test = split.training(level), split.testing(level)
    running, context = TableModel(clone(model), scale=scale), FitContext(warm_start=WarmStart())
    name_each_class(running.model, split.classes)
    for value in values:
        with quietly():
            running.set_params(**{f"model__{parameter}": value}).fit_dataset(rows, context)
            terms = split.terms(running, test)
        yield _PathFit(terms, len(running.support_), running.report_.finished)


def _with_bars(axes: Any, x: Sequence[float], mean: Array, std: Array, k: int, count: int) -> Any:
    """The k-th of so many lines. Bands would merge into one, so each has bars, and stands a little aside."""
    style, step = line(k), min(_STEP_ASIDE, _MOST_ASIDE / count)
    (drawn,) = axes.plot(x, mean, **style)
    bars = axes.vlines(x, mean - std, mean + std, color=style["color"], linewidth=1, alpha=0.7)
    for artist in (drawn, bars):
        artist.set_transform(offset_copy(axes.transData, axes.figure, step * (k - (count - 1) / 2), units="points"))
    axes.set_xmargin(0.08)
    return drawn


def _series(noises: Sequence[str]) -> list[tuple[str, dict[float, str]]]:
    """Runs of noises that differ in one level: the axis's label, and the noise at each level."""
    steps = {name: parse_noises(name)[0].steps for name in noises}
    # A level of 0 is the same for every kind, so flip=0 also starts the series of far.
    active = {tuple(step for step in own if step.level): name for name, own in steps.items()}
    runs: dict[tuple[Any, ...], dict[float, str]] = defaultdict(dict)
    for name, own in steps.items():
        for step in own:
            others = tuple(other for other in own if other is not step and other.level)
            runs[step.name, others][step.level] = name
    typed = {key for key, levels in runs.items() if len(levels) > 1}
    shown = {name for key in typed for name in runs[key].values()}
    found = []
    for (kind, others), levels in runs.items():
        if (kind, others) in typed or (any(levels) and not shown >= set(levels.values())):
            shown |= set(levels.values())
            levels = ({0.0: active[others]} if others in active else {}) | levels
            share = kind == HIDE or KINDS[kind.removeprefix(ON_TEST).partition(":")[0]].is_share
            unit = "share of the rows" if share else "standard deviations"
            found.append((f"{kind} ({unit})" + f", with {Noise(others)}" * bool(others), dict(sorted(levels.items()))))
    if not found:
        raise InputError("This comparison has no noise. Run it with levels, as in --noise flip=0,0.1,0.2.")
    return found
