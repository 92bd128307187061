"""What goes into a fit beside the data, and what comes out of it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from svmkit.base.arrays import Array
from svmkit.base.sample import Columns
from svmkit.estimators.validation import NotFitted
from svmkit.fitting.calibration import Sigmoids, Softmax
from svmkit.fitting.predictor import Predictor
from svmkit.fitting.warm_start import WarmStart
from svmkit.optim.progress import Progress
from svmkit.optim.report import Report


@dataclass(frozen=True)
class FitContext:
    """What svmkit's own callers can tell a fit, through `Model.fit_with`."""

    columns: Columns | None = None
    """The names of X's columns, if X does not carry them."""
    watch: Callable[[Progress], None] | None = None
    label_order: Callable[[Any], Any] | None = None
    """The key that sorts the classes, in place of their values."""
    groups: Array | None = None
    """A number for each row. Rows with the same number stay in one fold."""
    times: Array | None = None
    """Each row's rank in time. A fold is then fitted only to rows that are earlier than its own."""
    checked: Any = None
    """For each row its right label, or None or NaN if nobody has checked it."""
    warm_start: WarmStart | None = None
    """The fit starts from this, and leaves its own solutions and caches in it."""


@dataclass(frozen=True, eq=False)
class FitRecord:
    """All that a model knows from its fit. A field that ends in `_` is the model's attribute of that name.

    None stands for an attribute that the model lacks.
    """

    predictor: Predictor
    calibration: Sigmoids | Softmax | None = None
    report_: Report | None = None
    n_features_in_: int | None = None
    feature_names_in_: Array | None = None
    classes_: Any = None
    support_: Any = None
    weights_: Any = None
    n_iter_: int | None = None
    transduction_: Array | None = None
    noise_: Array | None = None
    positive_: Any = None
    tradeoff_: dict[str, float] | None = None
    half_width_: Array | None = None

    @classmethod
    def of_state(cls, state: Mapping[str, Any]) -> "FitRecord":
        """From a model's instance variables."""
        return cls(**{field.name: state[key] for field in fields(cls) if (key := _variable(field.name)) in state})

    def state(self) -> dict[str, Any]:
        """The inverse of `of_state`."""
        return {_variable(name): value for name, value in vars(self).items() if value is not None}

    def probabilities(self, scores: Array) -> Array:
        """A column for each class, from a column of scores for each problem."""
        if self.calibration is None:
            raise NotFitted("This model was fitted without probability=True. Fit it again.")
        return self.calibration.probabilities(scores, self.predictor)


@dataclass(frozen=True, eq=False)
class Scored:
    """In place of X: its scores, in a column for each problem. An export passes a stand-in for an array."""

    scores: Array


def picked(values: Any, places: Array) -> Array:
    """The values at these places, also if those are an export's stand-in."""
    return np.asarray(values, like=places)[places]


def _variable(field: str) -> str:
    """scikit-learn lets a fit add only names that start or end with an underscore."""
    return field if field.endswith("_") else f"_{field}"
