"""How good a fitted classifier is on new rows, and which columns matter to a model."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from svmkit.base.arrays import Array
from svmkit.base.errors import InputError
from svmkit.plot.canvas import COLOURS, GREY, INK, legend, line, panels, text
from svmkit.workflows.judging import inspect
from svmkit.workflows.judging.cases import Cases
from svmkit.workflows.judging.importance import MEASURES
from svmkit.workflows.metrics import RocCounts, intervals

_MOST_CLASSES, _MOST_BARS, _MOST_WORDS, _MOST_WORD_PANELS = 12, 20, 10, 8
_MOST_BINS, _ROWS_PER_BIN = 10, 30
_SQUARE = {"xlim": (-0.02, 1.02), "ylim": (-0.02, 1.02), "aspect": "equal"}
_CHANCE = {"color": GREY, "linewidth": 0.9, "zorder": 1}


def roc(model: Any, X: Any, y: Any = None) -> Figure:
    """The share of a class that is found against the share of false alarms, at every threshold.

    The arguments are those of `evaluate`. A dot marks the model's own threshold. Of two classes the rarer is shown.
    """
    cases, figure, axes, entries = _started(model, X, y)
    for k, (label, is_class, given, counts) in enumerate(_curves(cases)):
        alarms, found = (np.r_[0, own.cumsum()] / own.sum() for own in (counts.negatives, counts.positives))
        entries.append(
            (axes.plot(alarms, found, **line(k, marked=False))[0], f"class {label}: AUC {counts.roc_auc:.3f}")
        )
        dot = _dot(axes, given[~is_class].mean(), given[is_class].mean(), k)
    entries += [(dot, "the model's threshold"), (axes.plot([0, 1], [0, 1], **_CHANCE)[0], "chance")]
    axes.set(xlabel="false positive rate", ylabel="recall (true positive rate)", **_SQUARE)
    legend(figure, entries)
    return figure


def precision_recall(model: Any, X: Any, y: Any = None) -> Figure:
    """Precision against recall at every threshold, which tells more than `roc` where a class is rare."""
    cases, figure, axes, entries = _started(model, X, y)
    curves = list(_curves(cases))
    for k, (label, is_class, given, counts) in enumerate(curves):
        recalls, precisions = np.r_[0, counts.positives.cumsum()] / is_class.sum(), counts.precisions
        (drawn,) = axes.step(recalls, np.r_[precisions[0], precisions], where="pre", **line(k, marked=False))
        entries.append((drawn, f"class {label}: average precision {counts.average_precision:.3f}"))
        dot = _dot(axes, given[is_class].mean(), is_class[given].mean() if given.any() else np.nan, k)
    entries.append((dot, "the model's threshold"))
    if len(curves) == 1:
        entries.append((axes.axhline(is_class.mean(), **_CHANCE), "chance"))
    axes.set(xlabel="recall", ylabel="precision", **_SQUARE)
    legend(figure, entries)
    return figure


def calibration(model: Any, X: Any, y: Any = None) -> Figure:
    """How often a class is right against its predicted probability, in bins of equal size, with 95% intervals.

    With three classes or more, this is of each row's likeliest class.
    """
    cases, figure, axes, entries = _started(model, X, y)
    if (probabilities := cases.probabilities()) is None:
        raise InputError("This model gives no probabilities. Fit it with --probability, or probability=True.")
    classes, rows = np.array(cases.classes), len(cases)
    if len(classes) == 2:
        shown = np.full(rows, _rarer(cases))
        label = f"class {classes[shown[0]]}"
    else:
        shown, label = probabilities.argmax(axis=1), "the likeliest class"
    promised, happened = probabilities[np.arange(rows), shown], cases.right == classes[shown]
    bins = np.array_split(np.argsort(promised, kind="stable"), np.clip(rows // _ROWS_PER_BIN, min(2, rows), _MOST_BINS))
    share, low, high = np.array([intervals.proportion(happened[own].mean(), len(own)) for own in bins]).T
    means = [promised[own].mean() for own in bins]
    entries.append(
        (axes.errorbar(means, share, [share - low, high - share], elinewidth=0.9, capsize=2, **line(0)), label)
    )
    entries.append((axes.plot([0, 1], [0, 1], **_CHANCE)[0], "perfectly calibrated"))
    axes.set(xlabel="predicted probability", ylabel="observed share", **_SQUARE)
    legend(figure, entries)
    return figure


def importance(model: Any, X: Any = None, y: Any = None) -> Figure:
    """The columns that matter most, as `inspect` finds them; and for a model of text, each class's strongest words."""
    found, words = inspect(model, X, y), dict[tuple[str, str], list[Any]]()
    if not (columns := found["importance"][:_MOST_BARS]):
        raise InputError("This model has a precomputed kernel, and so no columns to rank.")
    for entry in found["words"]:
        words.setdefault((entry["column"], entry["for"]), []).append(entry)
    lists = [(key, own[:_MOST_WORDS]) for key, own in words.items()][:_MOST_WORD_PANELS]
    # A lone column of text has nothing to be compared with.
    with_columns = len(columns) > 1 or not lists
    bars = max([len(columns) * with_columns, *(len(own) for _, own in lists)])
    figure, grid = panels(with_columns + len(lists), 3.8 if lists else 6.0, 1.1 + 0.24 * bars)
    if with_columns:
        means, deviations = ([entry[key] for entry in columns] for key in ("importance", "std"))
        axes = _bars(grid.pop(0), [entry["column"] for entry in columns], means, COLOURS[0], deviations)
        axes.set_xlabel(text(MEASURES[found["importance_by"]], 40 if lists else 55))
        shown = f"The first {len(columns)} of {found['n_columns']:,} columns"
        axes.set_title(shown if len(columns) < found["n_columns"] else "Importance of each column", fontsize=11)
    for k, (axes, ((column, outcome), own)) in enumerate(zip(grid, lists, strict=True), with_columns):
        _bars(axes, [entry["word"] for entry in own], [entry["weight"] for entry in own], COLOURS[k % len(COLOURS)])
        axes.set_title(text(f"{column}: words for {outcome}", 34), fontsize=11)
        axes.set_xlabel("weight")
    return figure


def _started(model: Any, X: Any, y: Any) -> tuple[Cases, Figure, Any, list[tuple[Any, str]]]:
    if (cases := Cases.of(model, X, y).labelled()).classes is None:
        raise InputError("This picture is for a classifier, and the model predicts numbers. See evaluate.")
    if not np.isin(np.asarray(cases.right), cases.classes).any():
        raise InputError(f"No row of {cases.source} has one of the model's classes. Check the file, and --target.")
    figure, (axes,) = panels(1, 4.8, 4.4)
    axes.set_title(text(f"{cases.source}, {len(cases):,} rows".rpartition("/")[2], 50), fontsize=11)
    return cases, figure, axes, []


def _curves(cases: Cases) -> Iterator[tuple[str, Array, Array, RocCounts]]:
    """For each class to draw: its label, the rows that are in it, those that are given it, and its counts."""
    classes, scores, predicted = cases.classes or [], cases.scores(), cases.predicted()
    present = [k for k, label in enumerate(classes) if 0 < np.sum(cases.right == label) < len(cases)]
    if scores is None:
        raise InputError("This model has no score for each class, and so no threshold to move.")
    if not 0 < len(present) <= _MOST_CLASSES:
        raise InputError(
            f"This picture takes rows of 2 to {_MOST_CLASSES} classes, and {cases.source} has {max(1, len(present))}."
        )
    for k in present if len(classes) > 2 or len(present) == 1 else [_rarer(cases)]:
        is_class = np.asarray(cases.right) == classes[k]
        yield classes[k], is_class, predicted == classes[k], RocCounts.of(scores[:, k], ~is_class, is_class)


def _rarer(cases: Cases) -> int:
    """Of two classes: the one whose recall the model promises, or else the rarer in these rows."""
    first, second = classes = cases.classes or []
    if (positive := str(getattr(cases.estimator, "positive_", None))) in classes:
        return classes.index(positive)
    return int(np.sum(cases.right == second) <= np.sum(cases.right == first))


def _dot(axes: Any, x: float, y: float, k: int) -> Any:
    style = {"marker": "o", "markersize": 6, "markeredgecolor": INK, "linestyle": "", "zorder": 3}
    axes.plot([x], [y], color=line(k)["color"], **style)
    return axes.plot([], [], color=GREY, **style)[0]


def _bars(axes: Any, names: list[str], lengths: list[float], colour: str, deviations: Any = None) -> Any:
    errors = {"xerr": deviations, "error_kw": {"elinewidth": 0.9, "ecolor": INK}} if np.any(deviations) else {}
    axes.barh(range(len(names)), lengths, color=colour, height=0.7, **errors)
    axes.set_yticks(range(len(names)), [text(name if len(name) <= 30 else f"{name[:29]}…", 200) for name in names])
    axes.set_ylim(len(names) - 0.4, -0.6)
    axes.grid(False, axis="y")
    return axes
