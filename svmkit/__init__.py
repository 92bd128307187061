"""Support vector machines composed from interchangeable parts.

Users need `compose` or the drop-ins such as `SVC`; `tune`, `path`, `audit` and `compare`; `save` and `load`;
`add_noise`; `evaluate` and `inspect`; and the errors. The other names are for writing parts.

The public modules are this one, `svmkit.plot`, `svmkit.images` and `svmkit.testing`. Any other may change.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from svmkit.base.arrays import Array, Matrix, dense, dense_if_faster, squared_norms
from svmkit.base.errors import FitError, IncompatibleParts, InputError, SvmkitError, warn
from svmkit.base.medians import median
from svmkit.base.memory import low_rank, memory_shortage
from svmkit.base.passes import Rows
from svmkit.base.sample import Columns, Sample
from svmkit.base.tasks import Task
from svmkit.base.threads import blas_threads, each, spread
from svmkit.linalg.design import FeatureDesign, KernelDesign
from svmkit.linalg.gram import Gram
from svmkit.linalg.interruptible import OutOfTime, check_time, cholesky, in_steps, time_share
from svmkit.linalg.lazy import LazyDesign
from svmkit.optim.batch import Batch
from svmkit.optim.certificate import Certificate
from svmkit.optim.dual_variables import DualVariables
from svmkit.optim.monitor import Monitor
from svmkit.optim.norm_bound.trial import NormBounded
from svmkit.optim.problem import Problem, Solution
from svmkit.optim.report import Report
from svmkit.optim.sets import Ball, Bounds
from svmkit.optim.solver import Auto, Outline, RatioSolver, Solver, objections_of
from svmkit.parts.base import Objection, Part
from svmkit.parts.constraint import (
    BallConstraint,
    BoundConstraint,
    Constraint,
    LinearConstraint,
    PoolConstraint,
    ProjectionConstraint,
    ScoreConstraint,
)
from svmkit.parts.fields import Column, Count, Finite, Fraction, NonNegative, Positive, Rule, Search
from svmkit.parts.formulation import Form, Formulation, Graded, NormBound, Plane, Ratio, Risk, SemiSupervised, Term
from svmkit.parts.kernel import Basis, ExplicitKernel, FeatureMap, InputKernel, Kernel
from svmkit.parts.label_noise import LabelEvidence, LabelNoise
from svmkit.parts.legend import Feature, Legend
from svmkit.parts.loss import ConvexLoss, DifferenceLoss, Loss, PiecewiseLoss, RescaledLoss
from svmkit.parts.multiclass import Multiclass
from svmkit.parts.pieces import Piece
from svmkit.parts.registry import Registry, hookimpl, registry
from svmkit.parts.regularizer import GroupNorm, Norm, PiecewiseRegularizer, Regularizer, SquaredNorm
from svmkit.parts.variant import Variant
from svmkit.parts.weighting import Weighting

if TYPE_CHECKING:
    from svmkit.base.compiled import compiled, compiled_in_place
    from svmkit.estimators.composed import Classifier, OutlierDetector, Regressor, compose
    from svmkit.estimators.drop_in import SVC, SVR, LinearSVC, LinearSVR, NuSVC, NuSVR, OneClassSVM
    from svmkit.estimators.ordered import OrdinalClassifier, Ranker
    from svmkit.estimators.paths import path
    from svmkit.estimators.table import TableModel
    from svmkit.linalg.loops import add_rows
    from svmkit.storage.model_file import load, save
    from svmkit.workflows.auditing import audit
    from svmkit.workflows.comparison import Comparison, compare
    from svmkit.workflows.judging import evaluate, inspect
    from svmkit.workflows.noise import add_noise
    from svmkit.workflows.tuning import tune

# These import scikit-learn or numba, which takes several times as long as listing the parts does.
_ON_FIRST_USE = {
    **dict.fromkeys(["SVC", "NuSVC", "SVR", "NuSVR", "OneClassSVM", "LinearSVC", "LinearSVR"], "estimators.drop_in"),
    **dict.fromkeys(["Classifier", "OutlierDetector", "Regressor", "compose"], "estimators.composed"),
    **dict.fromkeys(["OrdinalClassifier", "Ranker"], "estimators.ordered"),
    **dict.fromkeys(["Comparison", "compare"], "workflows.comparison"),
    **dict.fromkeys(["load", "save"], "storage.model_file"),
    "TableModel": "estimators.table",
    **dict.fromkeys(["evaluate", "inspect"], "workflows.judging"),
    "add_noise": "workflows.noise",
    **dict.fromkeys(["compiled", "compiled_in_place"], "base.compiled"),
    "add_rows": "linalg.loops",
    "audit": "workflows.auditing",
    "path": "estimators.paths",
    "tune": "workflows.tuning",
}

__all__ = [
    "SVC",
    "SVR",
    "Array",
    "Auto",
    "Ball",
    "BallConstraint",
    "Basis",
    "Batch",
    "BoundConstraint",
    "Bounds",
    "Certificate",
    "Classifier",
    "Column",
    "Columns",
    "Comparison",
    "Constraint",
    "ConvexLoss",
    "Count",
    "DifferenceLoss",
    "DualVariables",
    "ExplicitKernel",
    "Feature",
    "FeatureDesign",
    "FeatureMap",
    "Finite",
    "FitError",
    "Form",
    "Formulation",
    "Fraction",
    "Graded",
    "Gram",
    "GroupNorm",
    "IncompatibleParts",
    "InputError",
    "InputKernel",
    "Kernel",
    "KernelDesign",
    "LabelEvidence",
    "LabelNoise",
    "LazyDesign",
    "Legend",
    "LinearConstraint",
    "LinearSVC",
    "LinearSVR",
    "Loss",
    "Matrix",
    "Monitor",
    "Multiclass",
    "NonNegative",
    "Norm",
    "NormBound",
    "NormBounded",
    "NuSVC",
    "NuSVR",
    "Objection",
    "OneClassSVM",
    "OrdinalClassifier",
    "OutOfTime",
    "OutlierDetector",
    "Outline",
    "Part",
    "Piece",
    "PiecewiseLoss",
    "PiecewiseRegularizer",
    "Plane",
    "PoolConstraint",
    "Positive",
    "Problem",
    "ProjectionConstraint",
    "Ranker",
    "Ratio",
    "RatioSolver",
    "Registry",
    "Regressor",
    "Regularizer",
    "Report",
    "RescaledLoss",
    "Risk",
    "Rows",
    "Rule",
    "Sample",
    "ScoreConstraint",
    "Search",
    "SemiSupervised",
    "Solution",
    "Solver",
    "SquaredNorm",
    "SvmkitError",
    "TableModel",
    "Task",
    "Term",
    "Variant",
    "Weighting",
    "add_noise",
    "add_rows",
    "audit",
    "blas_threads",
    "check_time",
    "cholesky",
    "compare",
    "compiled",
    "compiled_in_place",
    "compose",
    "dense",
    "dense_if_faster",
    "each",
    "evaluate",
    "hookimpl",
    "in_steps",
    "inspect",
    "load",
    "low_rank",
    "median",
    "memory_shortage",
    "objections_of",
    "path",
    "registry",
    "save",
    "spread",
    "squared_norms",
    "time_share",
    "tune",
    "warn",
]  # fmt: skip


def __getattr__(name: str) -> Any:
    if name not in _ON_FIRST_USE:
        raise AttributeError(f"module 'svmkit' has no attribute {name!r}")
    return getattr(import_module(f"svmkit.{_ON_FIRST_USE[name]}"), name)


def __dir__() -> list[str]:
    return __all__
