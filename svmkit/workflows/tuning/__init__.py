"""Choosing hyperparameters by cross-validation, over the ranges that the parts declare."""

from svmkit.workflows.tuning.tuner import Trial, Tuning, tune, tune_dataset

__all__ = ["Trial", "Tuning", "tune", "tune_dataset"]
