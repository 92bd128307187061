"""What the laws are tried on. Every strategy shrinks towards small, round values."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from hypothesis import strategies as st

from svmkit.base.arrays import Array
from svmkit.base.errors import InputError
from svmkit.base.sample import Columns, Sample
from svmkit.base.tasks import Task
from svmkit.parts.base import Part
from svmkit.parts.fields import search_of

COLUMNS = 5
_GRADES = 4


def frozen(values: Any) -> Array:
    """An array that a part cannot write to, as it must not to a solver's."""
    array = np.array(values, dtype=float)
    array.flags.writeable = False
    return array


# Nearest to zero first, so that the first to break a law is the smallest. Kinks are mostly at the round ones.
_ROUND = np.arange(-40, 41) / 4
POINTS = frozen([*sorted(_ROUND, key=lambda u: (abs(u), -u)), *sorted(np.sinh(np.linspace(-3.7, 3.6, 60)), key=abs)])
RIVALS = frozen([*POINTS, *np.linspace(-40, 40, 400)])

steps = st.sampled_from([1.0, 2.0, 0.5, 10.0, 0.1, 100.0, 0.01, 0.001]) | st.floats(1e-3, 1e2)
vectors = st.lists(st.integers(-3, 3) | st.floats(-20, 20), min_size=COLUMNS, max_size=COLUMNS).map(frozen)


@st.composite
def varied(draw: Callable[[st.SearchStrategy[Any]], Any], part: Part) -> Part:
    """The part with its numbers scaled at random, or taken from their ranges, as far as its own rules allow."""
    for name, value in part.arguments().items():
        search = search_of(part.annotations()[name])
        with suppress(InputError):
            if isinstance(value, float) and value:
                part = replace(part, **{name: value * draw(st.floats(0.1, 3))})
            elif search and not search.unit:
                part = replace(part, **{name: draw(st.sampled_from([value, *search.values]))})
    return part


def make_data(
    task: str = Task.CLASSIFICATION, rows: int = 60, seed: int = 0, classes: int = 2, columns: int = COLUMNS
) -> tuple[Array, Array]:
    """Normal rows, and a noisy linear target. Classes, or at least four grades, are equal shares of its range."""
    random = np.random.default_rng(seed)
    X = random.normal(size=(rows, columns))
    f = X @ np.linspace(1, -0.5, columns) + 0.7 * random.normal(size=rows)
    if Task(task).numbers:
        return X, f
    classes = max(classes, _GRADES) if Task(task).ordered else classes
    return X, np.argsort(np.argsort(f)) * classes // rows


@dataclass(frozen=True)
class Data:
    """A data set, by the arguments of `make_data`."""

    rows: int
    seed: int

    def of(self, task: str) -> tuple[Array, Array, Array]:
        """X, y and whole-number weights."""
        X, y = make_data(task, self.rows, self.seed)
        # A linear one-class model needs the origin outside the rows.
        return X + 2 * (not Task(task).supervised), y, 1.0 + np.arange(self.rows) % 3

    def __str__(self) -> str:
        return f"svmkit.testing.Data({self.rows}, {self.seed}).of(task), which gives X, y and weights"


data_sets = st.builds(Data, st.integers(24, 40), st.integers(0, 1000))


def sample_of(X: Any, y: Array | None = None, weight: Array | None = None) -> Sample:
    rows = X.shape[0]
    y, weight = np.zeros(rows) if y is None else y, np.ones(rows) if weight is None else weight
    return Sample(X, y, weight, np.arange(rows), Columns(X.shape[1]))
