"""A model's predictions and metrics for the rows of a table."""

from svmkit.workflows.tables.evaluating import evaluate_table
from svmkit.workflows.tables.predicting import prediction_columns, with_threshold

__all__ = ["evaluate_table", "prediction_columns", "with_threshold"]
