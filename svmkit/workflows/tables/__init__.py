"""A model's predictions for the rows of a table."""

from svmkit.workflows.tables.predicting import prediction_columns, with_threshold

__all__ = ["prediction_columns", "with_threshold"]
