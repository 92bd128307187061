"""Draw docs/robustness.png for the README: python tools/make_picture.py"""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import svmkit
from svmkit import Array, plot

ROWS, WRONG = 200, 10
REMARKS = {"svm": "tilt the boundary", "robust_svm": "are given up"}


def clouds(rows: int, random: np.random.Generator) -> tuple[Array, Array]:
    y = np.arange(rows) % 2
    return random.normal(size=(rows, 2)) * [0.7, 1.3] + np.outer(2 * y - 1, [1.2, 0]), y


def picture() -> Figure:
    """Two clouds, and a few far rows with the wrong label. The titles give the accuracy on new, clean rows."""
    random = np.random.default_rng(0)
    (X, y), test = clouds(ROWS, random), clouds(100_000, random)
    X[: 2 * WRONG : 2] = random.normal([9, 7], 0.6, (WRONG, 2))
    figure = plot.boundary((X, y), list(REMARKS))
    for axes, (variant, remark) in zip(figure.axes, REMARKS.items(), strict=True):
        accuracy = make_pipeline(StandardScaler(), svmkit.compose(variant)).fit(X, y).score(*test)
        axes.set(xlabel="", ylabel="", xticks=[], yticks=[])
        axes.set_title(f"{variant}: {accuracy:.0%} right on new rows", fontsize=12)
        axes.spines[:].set_visible(False)
        arrow = {"arrowstyle": "->", "color": "#444444"}
        axes.annotate(f"{WRONG} wrong labels\n{remark}", (8.8, 5.6), (7.3, -2.6), ha="center", arrowprops=arrow)
    figure.suptitle("")
    for label, name in zip(figure.legends[0].get_texts(), ("one class", "the other"), strict=False):
        label.set_text(name)
    figure.set_size_inches(8.4, 3.7)
    return figure


if __name__ == "__main__":
    picture().savefig(Path(__file__).parents[1] / "docs" / "robustness.png", dpi=110)
