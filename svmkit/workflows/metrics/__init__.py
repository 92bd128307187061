"""How good predictions are. `tune`, `compare` and `evaluate` all measure with this, in memory and on a cluster."""

from svmkit.workflows.metrics.metric import Metric
from svmkit.workflows.metrics.predictions import Predictions
from svmkit.workflows.metrics.sums import Confusion, Residuals, RocCounts

__all__ = ["Confusion", "Metric", "Predictions", "Residuals", "RocCounts"]
