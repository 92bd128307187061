"""`TableModel`: an estimator together with the preprocessing that it learns from a table."""

from svmkit.estimators.table.model import TableModel, preprocessing_of, unwrapped

__all__ = ["TableModel", "preprocessing_of", "unwrapped"]
