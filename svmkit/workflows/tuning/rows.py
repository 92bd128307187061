"""Arrays and tables behind one interface, so that both are cross-validated by the same code."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone
from sklearn.utils import _safe_indexing, check_array, check_consistent_length, column_or_1d

from svmkit.base.arrays import Array, Matrix
from svmkit.base.backend import is_dask
from svmkit.base.errors import InputError, quietly
from svmkit.base.sample import UNLABELLED
from svmkit.base.tasks import Task
from svmkit.data import Dataset, Preprocessing
from svmkit.estimators import validation
from svmkit.estimators.label_noise import checked_classes
from svmkit.estimators.labels import classes_of, group_numbers, labelled
from svmkit.estimators.model import Model
from svmkit.estimators.record import FitContext
from svmkit.estimators.table import TableModel
from svmkit.estimators.table.features import features_of, in_table, respell_class_weights
from svmkit.estimators.table.roles import positions_of, rows_for
from svmkit.estimators.training_set import TrainingSet
from svmkit.fitting.recipe import Recipe
from svmkit.workflows.metrics import Predictions
from svmkit.workflows.tuning.checked import FEWEST_CHECKED, stratum_factors

Fitter = Callable[[Model, FitContext], Any]


class FoldArrays(NamedTuple):
    """A fold as numbers. Its `test` rows are among those of X, or else they are `test_X`.

    `wrap` gives a model that was fitted to X the units of the user's own rows.
    """

    training_set: Callable[[Model, Recipe], TrainingSet]
    X: Any
    test: Array
    test_X: Matrix | None = None
    wrap: Callable[[Model], Any] = lambda model: model


class Targets:
    """What is to be predicted. `y` is the target, or an index into `classes`, and means nothing where not `known`.

    If some rows are `checked`, only those are scored, and `y` has their right classes. Fits get the `given` ones.
    """

    classes: Array | None = None
    checked: Array | None = None

    def __init__(
        self,
        task: Task,
        labels: Any,
        known: Array,
        weight: Array | None,
        groups: Array | None,
        label_order: Callable[[Any], Any] | None = None,
        positions: Callable[[Any], Array] | None = None,
    ) -> None:
        self.task, self.positions = task, None
        self.known, self.weight, self.groups = known, weight, groups
        self._factors = np.ones(len(known))
        self.y = self.given = np.zeros(len(known), int if task.labels else float)
        if not known.any():
            raise InputError("No row has a target, so there is nothing to score.")
        with validation.as_input_errors():
            if task.classes:
                self.classes, self.y[known] = classes_of(column_or_1d(labels), label_order)
            elif positions:
                grades = column_or_1d(labels)
                self.positions, first, self.y[known] = np.unique(
                    positions(grades), return_index=True, return_inverse=True
                )
                self.classes = grades[first]
            else:
                self.y[known] = column_or_1d(check_array(labels, ensure_2d=False, dtype=float, input_name="y"))

    @property
    def scored(self) -> Array:
        return self.counted if self.checked is None else self.counted[self.checked[self.counted]]

    @property
    def counted(self) -> Array:
        """The indices of the rows that have a target and a weight."""
        return np.flatnonzero(self.known if self.weight is None else self.known & (self.weight > 0))

    def weights(self, rows: Array) -> Array:
        return np.ones(len(rows)) if self.weight is None else self.weight[rows]

    def score_weights(self, rows: Array) -> Array:
        return self.weights(rows) * self._factors[rows]

    def labels(self, rows: Array) -> Array:
        """The targets as the user gave them."""
        return self.y[rows] if self.classes is None else self.classes[self.y[rows]]

    def answers(self, rows: Array) -> Predictions:
        """Perfect predictions of these rows, without scores, for a model's to replace."""
        classes = None if self.classes is None else self.classes.tolist()
        scores, groups = np.full((len(rows), len(classes or ())), np.nan), self.groups
        return Predictions(
            classes,
            y := self.y[rows],
            self.score_weights(rows),
            y,
            scores,
            groups if groups is None else groups[rows],
            positions=self.positions,
        )

    def codes(self, labels: Array) -> Array:
        """The index of each of these labels among the classes."""
        assert self.classes is not None
        order = np.argsort(self.classes)
        return order[np.searchsorted(self.classes, labels, sorter=order)]


class TrainingRows(Targets, ABC):
    """Rows to cross-validate. If they have `times`, a fold is fitted only to rows before its own."""

    times: Array | None = None

    def score_on(self, checked: Any) -> None:
        """Score only the rows that have a checked label."""
        if self.classes is None or not self.task.classes:
            raise InputError(f"checked labels are for classes, and this task is {self.task}. Write them into y.")
        codes, rows = checked_classes(checked, self.classes, len(self.y)), self.counted
        self.checked, self.y = codes != UNLABELLED, np.where(codes == UNLABELLED, self.given, codes)
        if (count := len(self.scored)) < FEWEST_CHECKED:
            raise InputError(
                f"A search is scored on the checked rows, and needs {FEWEST_CHECKED} of them, not {count}. "
                "Check more rows, or search without them."
            )
        with quietly():
            X = self.numbers()[0]
        self._factors[rows] = stratum_factors(X, self.given[rows], self.weights(rows), self.checked[rows])

    def checked_among(self, rows: Array) -> Array | None:
        """The checked labels of some training rows, but for any of a class that none of them was given."""
        if self.checked is None:
            return None
        usable = self.checked[rows] & np.isin(self.y[rows], self.given[rows[self.known[rows]]])
        return np.ma.masked_array(self.labels(rows), ~usable)

    def sample(self, rows: Array, most: int, random: np.random.RandomState) -> Array:
        """At most so many of these rows, in order. The largest classes give up rows first."""
        if len(rows) <= most:
            return rows
        rows = random.permutation(rows)
        if self.classes is not None:
            rows = rows[np.argsort(self.y[rows], kind="stable")]
            rank = np.arange(len(rows)) - np.searchsorted(self.y[rows], self.y[rows])
            rows = rows[np.argsort(rank, kind="stable")]
        return np.sort(rows[:most])

    @property
    def for_splitter(self) -> Any:
        """The X that a scikit-learn splitter is shown. Most only count its rows."""
        return np.zeros((len(self.y), 1))

    @abstractmethod
    def fitter(self, train: Array | None) -> Fitter:
        """A function that fits a model to some of the rows, or to all."""

    @abstractmethod
    def arrays(self, train: Array, test: Array) -> FoldArrays:
        """A fold, for fits that are made together with those of the others."""

    @abstractmethod
    def inputs(self, test: Array, train: Array) -> Any:
        """Some rows, as a model that was fitted on others takes them."""

    @abstractmethod
    def numbers(self) -> tuple[Matrix, Array]:
        """The features and the targets of the counted rows, on the scale on which a model sees them."""


class ArrayRows(TrainingRows):
    def __init__(self, model: Model, X: Any, y: Any, sample_weight: Any, groups: Any, checked: Any = None) -> None:
        refuse_dask(X, y, sample_weight, groups)
        recipe = model.checked_recipe()
        matrix = validation.canonical(validation.checked(checking := clone(model), X))
        self._columns = validation.columns_of(checking)
        if y is None:
            raise InputError("Cross-validation needs the targets y.")
        with validation.as_input_errors():
            check_consistent_length(matrix, y, groups)
        validation.check_values(matrix)
        self._pairwise, count = recipe.kernel.pairwise, matrix.shape[0]
        if self._pairwise and matrix.shape[1] != count:
            raise InputError(f"A precomputed kernel matrix must be square, but X is {matrix.shape}.")
        # A data frame stays one, for the parts that name its columns.
        self._matrix, self._data = matrix, (X if hasattr(X, "iloc") and not self._pairwise else matrix, y)
        labels, known = labelled(y, recipe.formulation.marker)
        weight = None if sample_weight is None else validation.sample_weights(sample_weight, count)
        super().__init__(
            model.task,
            labels,
            np.ones(count, bool) if known is None else known,
            weight,
            group_numbers(groups),
            None,
            positions_of(model),
        )
        if checked is not None:
            self.score_on(checked)

    @property
    def for_splitter(self) -> Any:
        return self._data[0]

    def fitter(self, train: Array | None) -> Fitter:
        if train is None:
            return partial(_fitted, *self._data, self.weight, self.groups, self.checked_among(np.arange(len(self.y))))
        y = self._given_labels(train)
        rest = self.weights(train), None if self.groups is None else self.groups[train], self.checked_among(train)
        return lambda model, context: _fitted(self.inputs(train, train), y, *rest, model, context)

    def arrays(self, train: Array, test: Array) -> FoldArrays:
        everyone, weight = np.arange(len(self.y)), np.bincount(train, self.weights(train), len(self.y))
        y = self._given_labels(everyone)
        context = FitContext(columns=self._columns, groups=self.groups, checked=self.checked_among(everyone))
        return FoldArrays(
            lambda model, recipe: model.training_set(self._matrix, y, weight, context, recipe), self._matrix, test
        )

    def inputs(self, test: Array, train: Array) -> Any:
        X = _safe_indexing(self._data[0], test)
        return X[:, train] if self._pairwise else X

    def numbers(self) -> tuple[Matrix, Array]:
        return self._matrix[self.counted], self.y[self.counted]

    def _given_labels(self, rows: Array) -> Array:
        labels = self.given[rows] if self.classes is None else self.classes[self.given[rows]]
        return labels if self.known.all() else np.ma.masked_array(labels, ~self.known[rows])


class TableRows(TrainingRows):
    """Each fit learns its own imputation, encoding and scaling."""

    def __init__(self, model: Model, dataset: Dataset, scale: bool, frame: Any = None) -> None:
        self._frame = frame
        if model.checked_recipe().kernel.pairwise:
            raise InputError("A table cannot be cross-validated under a precomputed kernel. Pass the matrix in Python.")
        self.dataset, self._scale = (dataset := rows_for(model, dataset)), scale
        known, self.times = dataset.labelled, dataset.times
        super().__init__(
            dataset.task,
            np.asarray(dataset.y)[known],
            known,
            dataset.weights,
            dataset.groups,
            dataset.label_order,
            dataset.positions or positions_of(model),
        )
        if dataset.checked is not None:
            self.score_on(dataset.checked)

    @property
    def for_splitter(self) -> Any:
        return super().for_splitter if self._frame is None else self._frame

    def fitter(self, train: Array | None) -> Fitter:
        part = self.dataset if train is None else self._part(train)
        return lambda model, context: TableModel(model, scale=self._scale).fit_dataset(part, context)

    def arrays(self, train: Array, test: Array) -> FoldArrays:
        part = self._part(train)
        with quietly():
            preprocessing = Preprocessing.learn(part, scale=self._scale)
            (X, y), test_X = features_of(part, preprocessing), preprocessing.transform(self.inputs(test, train))
        context = in_table(FitContext(groups=part.groups), X, preprocessing, part)

        def training_set(model: Model, recipe: Recipe) -> TrainingSet:
            respell_class_weights(model := clone(model), part)
            return model.training_set(X, y, part.weights, context, recipe)

        wrap = partial(TableModel.of_fitted, preprocessing=preprocessing)
        return FoldArrays(training_set, X, test, validation.canonical(test_X), wrap)

    def inputs(self, test: Array, train: Array) -> Any:
        return self.dataset.table.take(test)

    def numbers(self) -> tuple[Matrix, Array]:
        preprocessing = Preprocessing.learn(self.dataset, scale=self._scale)
        X = preprocessing.transform(self.dataset.table.take(self.counted))
        return validation.canonical(X), self.y[self.counted] / preprocessing.target_scale

    def _part(self, train: Array) -> Dataset:
        return replace(self.dataset.take(train), checked=self.checked_among(train))


def _fitted(
    X: Any, y: Any, weight: Array | None, groups: Array | None, checked: Any, model: Model, context: FitContext
) -> Model:
    model.fit_with(X, y, weight, replace(context, groups=groups, checked=checked))
    return model


def refuse_dask(*given: Any) -> None:
    """NumPy would quietly collect a Dask array, however large."""
    if any(map(is_dask, given)):
        raise InputError(
            "This takes rows in memory, and would have to collect a Dask array or frame. Call its compute() if it "
            "fits. If not, write it as Parquet, for `svmkit fit FOLDER --tune --scheduler ADDRESS`."
        )
