"""Pictures of models and of comparisons. Each function returns a matplotlib Figure, to change or to `savefig`."""

from importlib.util import find_spec

from svmkit.base.errors import InputError

if not find_spec("matplotlib"):

    class MissingExtra(InputError, ImportError):
        """matplotlib is not installed."""

    raise MissingExtra('Plotting needs matplotlib. Install it with: pip install "svmkit[plot]"')

from svmkit.plot.boundaries import boundary
from svmkit.plot.curves import convergence, loss
from svmkit.plot.diagram import ranks
from svmkit.plot.judging import calibration, importance, precision_recall, roc
from svmkit.plot.scores import noise, path

__all__ = [
    "boundary", "calibration", "convergence", "importance", "loss", "noise", "path", "precision_recall", "ranks", "roc",
]  # fmt: skip
