"""Judging a fitted model on new rows, and explaining it."""

from svmkit.workflows.judging.evaluation import evaluate
from svmkit.workflows.judging.inspection import inspect

__all__ = ["evaluate", "inspect"]
