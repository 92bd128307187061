"""Variants side by side, trained on the same corrupted rows and scored on the same others."""

from svmkit.workflows.comparison.experiment import compare
from svmkit.workflows.comparison.ranking import Ranking
from svmkit.workflows.comparison.results import Comparison, Fit, Score

__all__ = ["Comparison", "Fit", "Ranking", "Score", "compare"]
