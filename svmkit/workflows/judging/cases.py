"""A fitted model, some rows, and their right answers, from whatever the caller gave."""

from collections import Counter
from dataclasses import dataclass, replace
from os import PathLike
from typing import Any

import numpy as np
from sklearn.exceptions import NotFittedError
from sklearn.utils import _safe_indexing
from sklearn.utils.validation import check_is_fitted

from svmkit.base.arrays import Array
from svmkit.base.errors import InputError, NoTarget
from svmkit.data import Preprocessing, Table, read_table, truth
from svmkit.data.cells import meaning
from svmkit.data.dataset import check_groups
from svmkit.data.svmlight import QUERY
from svmkit.data.targets import has_target, holds_labels, label_key
from svmkit.estimators import outputs
from svmkit.estimators.labels import group_numbers
from svmkit.estimators.model import Model
from svmkit.estimators.table import TableModel, preprocessing_of, unwrapped
from svmkit.estimators.table.roles import task_of_model, unmarked
from svmkit.storage.model_file import load
from svmkit.workflows.tables.predicting import answerable, by_class, on_matrix
from svmkit.workflows.tuning.rows import refuse_dask

INLIERS, OUTLIERS = "inliers", "outliers"


@dataclass(frozen=True, eq=False)
class Cases:
    """`estimator` takes the features `X`. `right` has labels as text, or numbers, and "" or NaN for a row without.

    A one-class model's labels are `INLIERS` and `OUTLIERS`, and `inlier_label` is the one that the data has for the
    first. `right` is None if the data has no target.
    """

    estimator: Any
    preprocessing: Preprocessing | None
    X: Any
    right: Array | None
    source: str
    inlier_label: str | None = None
    groups: Array | None = None

    @classmethod
    def of(
        cls, model: Any, X: Any, y: Any = None, groups: Any = None, *, needs_target: bool = True, is_part: bool = False
    ) -> "Cases":
        """X is rows or a file. y is their answers, or the name of the column with those, by default the model's target.

        A ranking's `groups` are likewise given, or a column's name.

        Only rows that are a part of a table may have an empty target throughout.
        """
        refuse_dask(X, y)
        model, named = fitted(model), y is None or isinstance(y, str)
        if _has_outputs(model):
            raise InputError(
                "This model predicts several columns. Give them as y to svmkit.evaluate or svmkit.inspect."
            )
        preprocessing = preprocessing_of(model)
        if isinstance(X, str | PathLike):
            X = (
                read_table(X, header=preprocessing.header, lone=preprocessing.lone_input)
                if preprocessing
                else read_table(X)
            )
        elif named and hasattr(X, "columns") and not isinstance(X, Table) and (preprocessing or y):
            X = Table.from_memory(X)
        table = answerable(model, X) if isinstance(X, Table) else None
        if table is not None:
            estimator, X = on_matrix(model, table)
        else:
            estimator, X = unwrapped(model), model.features(X) if isinstance(model, TableModel) else X
        own, target = (table, y) if named else (_as_table(y, np.shape(X)[0]), "y")
        source, usual = "the data" if table is None else table.source, None
        if not task_of_model(estimator).supervised:
            right, usual = _outliers(estimator, preprocessing, own, target)
            if table is not None and (vacant := table.vacant).any():
                if vacant.all():
                    raise InputError(f"{source} has only empty cells, so there is nothing to score.")
                X, right = X[~vacant], None if right is None else right[~vacant]
        else:
            try:
                right = _answers(estimator, preprocessing if named else None, own, target, is_part)
            except NoTarget:
                if needs_target:
                    raise
                right = None
            if right is not None and not named and hasattr(estimator, "classes_"):
                right = _exactly(y, estimator.classes_, right)
        if not task_of_model(estimator).grouped:
            if groups is not None:
                raise InputError("Groups are for scoring a ranking, and this model is none. Drop them.")
            return cls(estimator, preprocessing, X, right, source, usual)
        groups = _groups(preprocessing, table, groups, np.shape(X)[0], needed=needs_target)
        return cls(estimator, preprocessing, X, right, source, usual, groups)

    @property
    def classes(self) -> list[str] | None:
        return [INLIERS, OUTLIERS] if self.is_detector else labels_of(self.estimator)

    @property
    def is_detector(self) -> bool:
        return not task_of_model(self.estimator).supervised

    def __len__(self) -> int:
        return np.shape(self.X)[0]

    def take(self, rows: Array) -> "Cases":
        right, groups = (None if values is None else values[rows] for values in (self.right, self.groups))
        return replace(self, X=_safe_indexing(self.X, rows), right=right, groups=groups)

    def labelled(self) -> "Cases":
        """The rows that have a right answer."""
        if self.right is None:
            raise NoTarget(f"{self.source} has no labels. Add a column of them, and name it with --target.")
        return self if (known := has_target(self.right)).all() else self.take(np.flatnonzero(known))

    def predicted(self) -> Array:
        """In the form of `right`."""
        answers = self.estimator.predict(self.X)
        if self.is_detector:
            return np.where(answers < 0, OUTLIERS, INLIERS)
        return self._in_units(answers) if self.classes is None else np.asarray(answers).astype(str)

    def scores(self) -> Array | None:
        """A column for each class, by which the model ranks the rows for it; None if it has none."""
        if self.classes is None or not hasattr(self.estimator, "decision_function"):
            return self.probabilities()
        # With more classes a score counts votes, which rank rows less finely than probabilities do.
        if len(self.classes) > 2 and (probabilities := self.probabilities()) is not None:
            return probabilities
        scores = by_class(self.estimator).decision_function(self.X) * (-1 if self.is_detector else 1)
        scores = np.c_[-scores, scores] if scores.ndim == 1 else scores
        return scores if scores.shape[1] == len(self.classes) else None

    def probabilities(self) -> Array | None:
        return self.estimator.predict_proba(self.X) if hasattr(self.estimator, "predict_proba") else None

    def intervals(self) -> Array | None:
        has_them = hasattr(self.estimator, "predict_interval")
        return self._in_units(self.estimator.predict_interval(self.X)) if has_them else None

    def _in_units(self, scores: Array) -> Array:
        units = self.preprocessing
        return scores * units.target_scale + units.target_mean if units else scores


def labels_of(estimator: Any) -> list[str] | None:
    return list(map(str, estimator.classes_)) if hasattr(estimator, "classes_") else None


def fitted(model: Any) -> Any:
    """A fitted estimator, or the one in a model file."""
    model = load(model) if isinstance(model, str | PathLike) else model
    task_of_model(model)
    try:
        check_is_fitted(model)
    except NotFittedError:
        raise InputError(f"This {type(model).__name__} is not fitted yet. Call fit first.") from None
    return model


def by_output(model: Any, y: Any) -> list[tuple[Any, Any]]:
    """If the model was fitted to several columns of y, a model for each, with its column of this y if there is one."""
    if not _has_outputs(model):
        return []
    models = [model.with_record(record) for _, record in outputs.split(model.record())]
    if len(columns := [None] * len(models) if y is None else outputs.columns_of(y) or ()) != len(models):
        raise InputError(f"This model predicts {len(models)} columns, so y must have as many.")
    return list(zip(models, columns, strict=True))


def _has_outputs(model: Any) -> bool:
    return isinstance(model, Model) and bool(model.record().predictor.outputs)


def _groups(preprocessing: Preprocessing | None, table: Table | None, given: Any, rows: int, needed: bool) -> Array:
    """By default those in the column that the model was trained with, or else in an svmlight file's qid."""
    if given is None and table is not None:
        given = (preprocessing and preprocessing.group_name) or (QUERY if QUERY in table.aside else None)
        given = given if needed or given in table.names else None
    if isinstance(given, str):
        if table is None:
            raise InputError(f"X has no column {given!r}. Give each row's group.")
        check_groups(column := table.column(given))
        given = column.spelt_as(column.distinct())
    if (groups := group_numbers(given)) is not None and len(groups) != rows:
        raise InputError(f"groups has {len(groups):,} entries for {rows:,} rows. Give each row its group.")
    return np.zeros(rows, int) if groups is None else groups


def _cells(y: Any) -> Array:
    return np.array(np.ma.asarray(y, dtype=object).filled(""), object).reshape(-1, 1)


def _as_table(y: Any, rows: int) -> Table:
    if np.shape(y) not in ((rows,), (rows, 1)):
        raise InputError(f"X has {rows:,} rows, so y must be a vector of that length, but its shape is {np.shape(y)}.")
    column = Table.from_memory(_cells(y)).columns[0]
    return Table("y", [replace(column, name="y")], has_header=True)


def _exactly(y: Any, classes: Array, spelt: Array) -> Array:
    """A program's label that equals a class is that class, even if a file would read it as another, or as empty."""
    names = {label: str(label) for label in classes}
    return np.array([names.get(label, other) for label, other in zip(_cells(y).ravel(), spelt, strict=True)], str)


def _answers(
    estimator: Any, preprocessing: Preprocessing | None, table: Table | None, target: str | None, may_lack: bool
) -> Array:
    if table is None:
        raise NoTarget("This needs the rows' right answers. Give them as y.")
    classes = labels_of(estimator)
    if preprocessing:
        return unmarked(preprocessing.truth(table, classes, target, may_lack), estimator)
    if target is None and table.sparse is None and len(table.columns) == estimator.n_features_in_:
        raise NoTarget(f"{table.source} has no target column. Add it, or name it with --target.")
    return unmarked(truth(table, classes, target, may_lack), estimator)


def _outliers(
    estimator: Any, preprocessing: Preprocessing | None, table: Table | None, target: str | None
) -> tuple[Array | None, str | None]:
    """Which rows are outliers, if the table has labels; and the inliers' label."""
    if table is None:
        return None, None
    if target is None:
        known = preprocessing.columns if preprocessing else list(getattr(estimator, "feature_names_in_", ()))
        last, width = table.columns[-1], len(known) or estimator.n_features_in_
        if preprocessing and preprocessing.target_name in table.names:
            target = preprocessing.target_name
        elif len(table.columns) > width and last.name not in known and holds_labels(last):
            target = last.name
    if target is None or table.column(target).empty.all():
        return None, None
    usual = preprocessing.usual_label if preprocessing else None
    others = [label for label in table.column(target).distinct() if meaning(label) != meaning(usual or "1")]
    labels = truth(table, [usual or "1", *others], target)
    counts = Counter(labels[has_target(labels)].tolist())
    # Without a label from training, 1 and −1 mean what they do in `predict`, and otherwise most rows are inliers.
    usual = usual or ("1" if {label_key(label)[0] for label in counts} <= {1, -1} else counts.most_common(1)[0][0])
    return np.select([labels == usual, has_target(labels)], [INLIERS, OUTLIERS], ""), usual
