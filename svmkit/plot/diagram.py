"""The critical-difference diagram of Demšar, "Statistical comparisons of classifiers over multiple data sets", 2006."""

from math import ceil
from os import PathLike

from matplotlib.figure import Figure

from svmkit.base.errors import InputError
from svmkit.plot.canvas import COLOURS, INK, Picture, text
from svmkit.workflows.comparison import Comparison
from svmkit.workflows.comparison.ranking import ALPHA

# Heights, in inches below the axis of ranks.
_BAR, _LINE, _HEAD = 0.11, 0.17, 1.0


def ranks(result: Comparison | str | PathLike[str], noise: str | None = None) -> Figure:
    """Mean ranks at one noise level, by default over all. A bar joins variants that the tests cannot tell apart."""
    ranking = (result if isinstance(result, Comparison) else Comparison.read(result)).ranking(noise)
    if ranking.critical_difference is None or ranking.friedman_p is None:
        raise InputError("A critical difference needs two or more data sets, and two or more variants. Compare more.")
    rank, difference = ranking.mean_ranks, ranking.critical_difference
    order, cliques = sorted(rank, key=rank.__getitem__), [clique for clique in ranking.cliques if len(clique) > 1]
    labels = {name: text(name, 28) for name in order}
    count, left, top = len(order), ceil(len(order) / 2), 0.32 + _BAR * len(cliques)
    step = 0.1 + _LINE * max(1 + label.count("\n") for label in labels.values())
    depth = top + step * (left - 0.3)

    margin = 0.55 + 0.085 * max(len(part) for label in labels.values() for part in label.splitlines() or [""])
    width, span = 4.2 + 2 * margin, max(count - 1, difference)
    figure = Picture((width, depth + _HEAD), dpi=150)
    axes, inch = figure.add_axes((0, 0, 1, 1)), span / 4.2
    axes.set(xlim=(1 - margin * inch, 1 + span + margin * inch), ylim=(depth, -_HEAD))
    axes.set_axis_off()
    axes.plot([1, count], [0, 0], color=INK, linewidth=1)
    for tick in range(1, count + 1):
        axes.plot([tick, tick], [0, -0.06], color=INK, linewidth=1)
        axes.text(tick, -0.09, str(tick), ha="center", va="bottom", fontsize=9)
    axes.plot([1, 1 + difference], [-0.38, -0.38], color=INK, linewidth=1.2, marker="|")
    axes.text(1 + difference / 2, -0.43, f"critical difference {difference:.2f}", ha="center", va="bottom", fontsize=9)

    for k, name in enumerate(order):
        side, row = (-1, k) if k < left else (1, count - 1 - k)
        y, end = top + step * row, (1 if side < 0 else count) + 0.4 * side * inch
        axes.plot([rank[name], rank[name], end], [0, y, y], color=INK, linewidth=0.8)
        inward, outward = ("left", "right")[::-side]
        axes.text(end + 0.06 * side * inch, y, labels[name], ha=outward, va="center", fontsize=10)
        axes.text(end, y - 0.02, f"{rank[name]:.2f}", ha=inward, va="bottom", fontsize=8, color="#555555")
    for k, clique in enumerate(cliques):
        ends = rank[clique[0]] - 0.04 * inch, rank[clique[-1]] + 0.04 * inch
        axes.plot(ends, [0.14 + _BAR * k] * 2, color=COLOURS[1], linewidth=3.5, solid_capstyle="round", gid="clique")
    verdict = "" if ranking.friedman_p < ALPHA else ", not significant"
    title = f"{ranking.noise}: mean rank over {ranking.data_sets} data sets; Friedman p = {ranking.friedman_p:.2g}"
    axes.text(1 + span / 2, 0.1 - _HEAD, text(title + verdict, int(width * 13)), ha="center", va="top", fontsize=10)
    return figure
