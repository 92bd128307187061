"""A model's metrics on a table that has the right answers."""

from collections import Counter
from typing import Any

import numpy as np

from svmkit.base.errors import InputError, warn
from svmkit.data import Table, truth
from svmkit.data.cells import meaning
from svmkit.data.targets import has_target, holds_labels, label_key
from svmkit.estimators.table import preprocessing_of, unwrapped
from svmkit.estimators.table.roles import unmarked
from svmkit.workflows.metrics import Confusion, Residuals, RocCounts
from svmkit.workflows.tables.predicting import answerable, predict_table


def evaluate_table(model: Any, table: Table, target: str | None = None) -> dict[str, Any]:
    """The model's metrics on a table that has the right answers."""
    if model.task == "outliers":
        return _evaluate_detector(model, table, target)
    return metrics_of(agreement_on(model, table, target), model, table.source)


def agreement_on(model: Any, table: Table, target: str | None, may_lack: bool = False) -> Confusion | Residuals:
    """Of a classifier or a regressor, on the rows with a target. Only a part of a table `may_lack` such rows."""
    classes = list(map(str, model.classes_)) if hasattr(model, "classes_") else None
    predicted = predict_table(model, table := answerable(model, table))
    if preprocessing := preprocessing_of(model):
        right = preprocessing.truth(table, classes, target, may_lack)
    elif target is None and table.sparse is None and len(table.columns) == model.n_features_in_:
        raise InputError(f"{table.source} has no target column. Add it, or name it with --target.")
    else:
        right = truth(table, classes, target, may_lack)
    known = has_target(right := unmarked(right, unwrapped(model)))
    right, predicted, weights = right[known], predicted[known], np.ones(known.sum())
    if classes is None:
        return Residuals.of(right, predicted, weights)
    return Confusion.of_labels(right, predicted.astype(str), weights)


def metrics_of(agreement: Confusion | Residuals, model: Any, source: str) -> dict[str, Any]:
    if not (rows := round(agreement.weight)):
        raise InputError(f"No row of {source} has a label, so there is nothing to score.")
    if isinstance(agreement, Residuals):
        return {"rows": rows, "rmse": agreement.rmse, "mae": agreement.mae, "r2": agreement.r2}

    classes, totals = list(map(str, model.classes_)), agreement.totals
    present = sorted(totals, key=label_key)
    if unknown := [label for label in present if label not in classes]:
        message = f"The model's classes are {classes[:10]}, but {source} has the labels {unknown[:10]}."
        if len(unknown) == len(present):
            raise InputError(f"{message} Check the file, and --target.")
        warn(f"{message} Those rows count as errors.", stacklevel=2)
    recalls, accuracy, balanced = agreement.by_class("recall"), agreement.accuracy, agreement.balanced_accuracy
    recall = {label: recalls[label] for label in present}
    return {"rows": rows, "accuracy": accuracy, "balanced_accuracy": balanced, "recall": recall}


def _evaluate_detector(model: Any, table: Table, target: str | None) -> dict[str, Any]:
    """The share of outliers; and, if the table has labels, how well they are told from the inliers' label."""
    table = answerable(model, table)
    scores, preprocessing = predict_table(model, table, "decision_function"), preprocessing_of(model)
    filled = ~table.vacant
    if not filled.any():
        raise InputError(f"{table.source} has only empty cells, so there is nothing to score.")
    flagged = scores < 0
    found = {"rows": int(filled.sum()), "outlier_share": float(flagged[filled].mean())}
    if target is None:
        known = preprocessing.columns if preprocessing else list(getattr(model, "feature_names_in_", ()))
        last = table.columns[-1]
        if preprocessing and preprocessing.target_name in table.names:
            target = preprocessing.target_name
        elif (
            len(table.columns) > (len(known) or model.n_features_in_) and last.name not in known and holds_labels(last)
        ):
            target = last.name
    if target is None or table.column(target).empty.all():
        return found
    usual = preprocessing and preprocessing.usual_label
    others = [label for label in table.column(target).distinct() if meaning(label) != meaning(usual or "1")]
    right = truth(table, [usual or "1", *others], target)
    known = has_target(right)
    right, scores, flagged = right[known], scores[known], flagged[known]
    # Without a label from training, 1 and −1 mean what they do in `predict`, and otherwise most rows are inliers.
    signs = {label_key(label)[0] for label in np.unique(right)} <= {1, -1}
    usual = usual or ("1" if signs else Counter(right.tolist()).most_common(1)[0][0])
    outlier = right != usual
    recall = {
        name: float((flagged == outlier)[rows].mean())
        for name, rows in (("inliers", ~outlier), ("outliers", outlier))
        if rows.any()
    }
    auc = RocCounts.of(-scores, ~outlier, outlier).roc_auc if len(recall) == 2 else None
    return found | {"inlier_label": usual, "accuracy": float(np.mean(flagged == outlier)), "auc": auc, "recall": recall}
