"""Formulations: from targets to the terms of an objective, and from planes to a decision."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from math import inf
from typing import Any, ClassVar, Literal

import numpy as np

from svmkit.base.arrays import Array
from svmkit.base.errors import InputError, suggestion
from svmkit.base.sample import Sample
from svmkit.base.tasks import Task
from svmkit.parts.base import Objection
from svmkit.parts.fields import Search
from svmkit.parts.fitted import Learner
from svmkit.parts.loss import Loss
from svmkit.parts.regularizer import Regularizer


@dataclass(frozen=True, eq=False)
class Term:
    """Σᵢ weightᵢ·loss(targetᵢ − signᵢ·f(xᵢ) + Σₖ scalars[k]ᵢ·βₖ), over the rows of positive weight.

    Each vector has an entry for every row of the sample, or is one number. `scalars` names the
    free scalars β other than the intercept, which is part of f. A fit that is not convex first takes
    the term under each factor of `phase_in` in turn, and so chooses its local minimum.

    With `pairs` (i, j) of rows, the term sees f(xᵢ) − f(xⱼ), and each vector has an entry for every pair.
    """

    loss: Loss
    weight: Array
    target: Array | float
    sign: Array | float = 1.0
    scalars: Mapping[str, Array | float] = field(default_factory=dict)
    phase_in: Sequence[float] = ()
    pairs: tuple[Array, Array] | None = None


@dataclass(frozen=True)
class NormBound:
    """Makes the scalar "t" at least ‖w‖, in the norm of `order` 1 or 2. Each scalar in `capped` is min(t, its cap).

    The objective must be convex in w and t together.
    """

    order: Literal[1, 2]
    capped: Mapping[str, float] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Risk:
    """What one plane minimises besides its regularizer: terms, a cost for each scalar, and a constant.

    If a whole range of a scalar is optimal, the fit takes the midpoint, or the least value if `lowest` is set. If there
    are costs, a norm regularizer has a certificate only when `floor` gives a lower bound on the risk. The terms and the
    regularizer see f in multiples of `unit`. The constraints and the fitted plane see f itself.
    """

    terms: Sequence[Term]
    costs: Mapping[str, float] = field(default_factory=dict)
    constant: float = 0.0
    lowest: bool = False
    floor: float = -inf
    unit: float = 1.0


@dataclass(frozen=True, eq=False)
class Form:
    """Σᵢ weightᵢ·f(xᵢ)² + identity·‖θ‖², with θ = (w, b); and strength·‖θ‖² more if `regularized` under l2.

    `smoothing` is a further weight for each row. With a kernel, only the diagonal of its matrix is added.
    """

    weight: Array | float = 0.0
    smoothing: Array | float = 0.0
    identity: float = 0.0
    regularized: bool = False


@dataclass(frozen=True, eq=False)
class Ratio:
    """What one plane of an eigenvalue model minimises. `below` is never negative."""

    above: Form
    below: Form


@dataclass(frozen=True, eq=False)
class Plane:
    """A fitted f(x) = coef·φ(x) + intercept, with ‖w‖ and the values of the free scalars.

    `slack` is how far inexactness may have put a row on the wrong side of a boundary that it lies on. `finish` puts
    any further values that the model is to keep in `fitted`.
    """

    coef: Array
    intercept: float
    norm: float
    scalars: Mapping[str, float]
    slack: float
    fitted: Mapping[str, Array | float] = field(default_factory=dict)


class Formulation(Learner, ABC):
    """A way to pose a task as an objective. It never sees X, so it serves any kind of data and any number of classes.

    - `task` says what the targets are. `metric` may replace the task's default metric in `tune` and `compare`.
    - `formula` is the objective, as `svmkit explain` prints it.
    - A field `C` is taken to be the cost of an error, and is tuned as one.
    - `diagonal` adds that multiple of K(x, x) to f(x).
    - `remedy` is the advice for a fit that ends at w = 0.
    - With `kernel_columns`, the features are a kernel's columns, under any regularizer.
    - `weighs_classes` is False if a factor on a class would change nothing.
    - A `transductive` formulation also takes rows without a label.
    - Set `on_partitions` if a row's terms depend on the other rows only through `stand_ins`.
    - Set `row_wise`, in the class that defines `risks`, if a row's terms do not depend on the other rows at all, and
      there is no cost or constant. Many problems are then posed in one call.
    """

    kind = "formulation"
    task: ClassVar[Task]
    formula: ClassVar[str]
    metric: ClassVar[str | None] = None
    diagonal: ClassVar[float] = 0.0
    remedy: ClassVar[str | None] = None
    intercepts: ClassVar[Sequence[str]] = ("free", "penalized", "none")
    kernel_columns: ClassVar[bool] = False
    weighs_classes: ClassVar[bool] = True
    on_partitions: ClassVar[bool] = False
    row_wise: ClassVar[bool] = False
    transductive: ClassVar[bool] = False
    searches: ClassVar[Mapping[str, Search]] = {"formulation__C": Search.decades(-4, 5, "cost")}

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if vars(cls).get("task") in list(Task):
            cls.task = Task(cls.task)
        if "risks" in vars(cls) and "row_wise" not in vars(cls):
            cls.row_wise = False

    @property
    def norm_bound(self) -> NormBound | None:
        """How the risks' scalars depend on ‖w‖, if any do."""
        return None

    @property
    def marker(self) -> float | str | None:
        """The label that stands for none, besides NaN and None."""
        return None

    def objections(self, loss: Loss, regularizer: Regularizer) -> Iterable[Objection]:
        """Why this formulation makes no sense with these parts."""
        return ()

    @abstractmethod
    def risks(self, y: Array, weight: Array, loss: Loss) -> Sequence[Risk | Ratio]:
        """One risk for each plane. y is ±1 for classes, an index from 0 for grades, and 0 for outliers.

        A ranking also gets `groups`, with a number for each row.
        """

    def example(self) -> Array:
        """A few targets that `risks` accepts. Before there is data, they show which losses the solver has to take."""
        if self.task.ordered:
            return np.arange(3) if self.task.labels else np.arange(1.0, 4.0)
        return np.array([-1.0, 1.0]) * self.task.supervised

    def stand_ins(self, sample: Sample) -> tuple[Array, Array]:
        """The y and weight of a few rows that stand for all partitions: each class's total, or the mean target."""
        if self.task.classes:
            sides = np.array([-1.0, 1.0])
            return sides, sample.bare.total(lambda block: block.weight @ (block.y[:, None] == sides))
        weight, moment = sample.bare.total(lambda block: (block.weight.sum(), block.weight @ block.y))
        return np.array([moment / weight]), np.array([weight])

    def finish(self, plane: Plane) -> Plane:
        """The plane as the model keeps it. Its `fitted` values become this part's, stacked if there are several."""
        return plane

    def decide(self, scores: Array, norms: Array) -> Array:
        """One score for each row, from a column of scores and a ‖w‖ for each plane."""
        return scores[:, 0]

    def predict(self, scores: Array) -> Array:
        """What the scores predict: numbers, or the indices of grades. Classes and outliers go by the scores' signs."""
        return scores

    @classmethod
    def missing_members(cls) -> Iterator[str]:
        if not isinstance(task := getattr(cls, "task", None), Task):
            yield f"task ({', '.join(Task)})"
        elif task.labels and task.ordered and not issubclass(cls, Graded):
            yield "an order, as a subclass of Graded"
        if not hasattr(cls, "formula"):
            yield "formula"


@dataclass(frozen=True)
class SemiSupervised(Formulation):
    """A classifier that also learns from rows whose label is NaN, None or `unlabeled`. Their y is 0."""

    task = Task.CLASSIFICATION
    transductive = True

    unlabeled: float | str | None = field(default=None, kw_only=True)

    @property
    def marker(self) -> float | str | None:
        return self.unlabeled

    def fallback(self, scores: Array, y: Array, weight: Array) -> Formulation | None:
        """What to fit instead, if a fit gave the rows these scores and they show that it was misled."""
        return None


@dataclass(frozen=True)
class Graded(Formulation):
    """A model of ordered grades. `order` lists them from the lowest to the highest, and numbers need none."""

    task = Task.ORDINAL

    order: Sequence[float | str] | None = field(default=None, kw_only=True)

    def check(self) -> None:
        if self.order is not None and len(set(map(_grade, self.order))) < len(self.order):
            raise InputError(f"order names a grade twice: {list(self.order)}. Give each once, from the lowest.")

    def predict(self, scores: Array) -> Array:
        """The index of the nearest grade."""
        return np.floor(scores + 0.5)

    def positions(self, grades: Any) -> Array:
        """Each grade's place in `order`, or else the number that it is. Errors are measured between these."""
        distinct, rows = np.unique(np.asarray(grades), return_inverse=True)
        found = [_grade(grade) for grade in distinct.tolist()]
        if self.order is None:
            if words := [grade for grade in found if isinstance(grade, str)]:
                raise InputError(
                    f"The grades are words, such as {words[0]!r}, so their order is not known. List them from the "
                    f"lowest to the highest, as in order=['low', 'high']. They are: {', '.join(map(repr, words[:20]))}."
                )
            return np.array(found, float)[rows]
        places = {_grade(grade): place for place, grade in enumerate(self.order)}
        if unknown := [grade for grade in found if grade not in places]:
            advice = suggestion(str(unknown[0]), map(str, places))
            raise InputError(f"The grade {unknown[0]!r} is not in the given order. {advice}")
        return np.array([places[grade] for grade in found], float)[rows]


def _grade(label: Any) -> float | str:
    """A number is the same grade however it was typed."""
    try:
        return number if np.isfinite(number := float(str(label).replace(",", "."))) else str(label)
    except (TypeError, ValueError):
        return str(label)
