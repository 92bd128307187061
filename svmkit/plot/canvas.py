"""What the pictures share: their look, and the rule that users' text stays text."""

from collections.abc import Sequence
from math import ceil
from textwrap import fill
from typing import Any

from matplotlib import rc_context
from matplotlib.artist import Artist
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine

from svmkit.workflows.comparison.formats import printable

# Okabe and Ito's colours, which readers with any common colour blindness can tell apart.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#999999")
MARKERS = "osD^vPX"
INK, GREY, FAINT = "#222222", "#AAAAAA", "#E4E4E4"
_DASHES = ("-", "--", "-.", ":")
_TRUE_TYPE = 42


class Picture(Figure):
    """A figure that embeds TrueType fonts in PDF and PostScript. Publishers refuse matplotlib's default, Type 3."""

    def savefig(self, *arguments: Any, **options: Any) -> None:
        with rc_context({"pdf.fonttype": _TRUE_TYPE, "ps.fonttype": _TRUE_TYPE}):
            super().savefig(*arguments, **options)


def text(words: object, width: int = 40) -> str:
    """A name, in lines of a width. Between two dollar signs matplotlib would read a formula."""
    return fill(printable(str(words)), width).replace("$", r"\$")


def panels(count: int, width: float, height: float, columns: int = 0, **sharing: Any) -> tuple[Figure, list[Any]]:
    """A figure of that many axes, by default in rows of up to three. It is not pyplot's, so it needs no display."""
    columns = columns or (2 if count == 4 else min(count, 3))
    rows = ceil(count / columns)
    figure = Picture((width * columns, height * rows), dpi=150, layout=ConstrainedLayoutEngine(h_pad=0.08, w_pad=0.1))
    grid = list(figure.subplots(rows, columns, squeeze=False, **sharing).flat)
    for axes in grid[count:]:
        axes.remove()
    for axes in grid[:count]:
        axes.spines[["top", "right"]].set_visible(False)
        axes.tick_params(labelsize=8.5, labelbottom=True)
        axes.grid(color=FAINT, linewidth=0.6)
        axes.set_axisbelow(True)
    return figure, grid[:count]


def line(k: int, marked: bool = True) -> dict[str, Any]:
    """The k-th line's style, which also tells it apart in grey."""
    style = {"color": COLOURS[k % len(COLOURS)], "linewidth": 1.7, "linestyle": _DASHES[k % len(_DASHES)]}
    return style | ({"marker": MARKERS[k % len(MARKERS)], "markersize": 4.5} if marked else {})


def legend(figure: Figure, entries: Sequence[tuple[Artist, str]]) -> None:
    """One legend under all panels, in as many columns as fit. The figure grows to make room for it."""
    labels = [text(label) for _, label in entries]
    width, height = figure.get_size_inches()
    longest = max(len(part) for label in labels for part in label.splitlines() or [""])
    rows = ceil(len(labels) / max(1, int(width / (0.75 + 0.068 * longest))))
    # matplotlib leaves out a label that starts with an underscore, so the labels go in afterwards.
    drawn = figure.legend(
        [artist for artist, _ in entries],
        ["label"] * len(labels),
        loc="outside lower center",
        ncols=ceil(len(labels) / rows),
        frameon=False,
        fontsize=9,
    )
    for place, label in zip(drawn.get_texts(), labels, strict=True):
        place.set_text(label)
    figure.set_size_inches(width, height + 0.2 * rows * max(1 + label.count("\n") for label in labels))
