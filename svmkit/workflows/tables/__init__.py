"""Models of tables: a composed estimator, fitted through the preprocessing that it then keeps."""

from svmkit.workflows.tables.evaluating import evaluate_table
from svmkit.workflows.tables.fitting import assumed_shares, fit_dataset
from svmkit.workflows.tables.predicting import prediction_columns
from svmkit.workflows.tables.roles import DEFAULT_VARIANTS, dataset_for, label_key, rows_for, unlabel

__all__ = [
    "DEFAULT_VARIANTS", "assumed_shares", "dataset_for", "evaluate_table", "fit_dataset", "label_key",
    "prediction_columns", "rows_for", "unlabel",
]  # fmt: skip
