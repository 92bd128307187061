"""Support vector machines composed from interchangeable parts.

Users need `compose` or the drop-ins such as `SVC`; `tune`, `path`, `audit` and `compare`; `save` and `load`;
`add_noise`; and the errors. The other names are for writing parts.

The public modules are this one, `svmkit.plot`, `svmkit.images` and `svmkit.testing`. Any other may change.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from svmkit.arrays import Array, Matrix, dense, dense_if_faster, squared_norms
from svmkit.certificate import Certificate
from svmkit.design import FeatureDesign, KernelDesign
from svmkit.dual_variables import DualVariables
from svmkit.errors import FitError, IncompatibleParts, InputError, SvmkitError, warn
from svmkit.gram import Gram
from svmkit.interruptible import OutOfTime, check_time, cholesky, in_steps
from svmkit.medians import median
from svmkit.memory import memory_shortage
from svmkit.monitor import Monitor
from svmkit.parallel import blas_threads, spread
from svmkit.parts.base import Objection, Part
from svmkit.parts.constraint import (
    BoundConstraint,
    Constraint,
    LinearConstraint,
    PoolConstraint,
    ProjectionConstraint,
    ScoreConstraint,
)
from svmkit.parts.fields import Column, Count, Finite, Fraction, NonNegative, Positive, Rule, Search
from svmkit.parts.formulation import Form, Formulation, Plane, Ratio, Risk, SemiSupervised, Term
from svmkit.parts.kernel import Basis, ExplicitKernel, InputKernel, Kernel
from svmkit.parts.loss import ConvexLoss, DifferenceLoss, Loss, PiecewiseLoss, RescaledLoss
from svmkit.parts.regularizer import Norm, PiecewiseRegularizer, Regularizer, SquaredNorm
from svmkit.parts.solver import Auto, Outline, RatioSolver, Solver, objections_of
from svmkit.parts.variant import Variant
from svmkit.parts.weighting import Weighting
from svmkit.passes import Rows
from svmkit.pieces import Piece
from svmkit.plugins import Registry, hookimpl, registry
from svmkit.problem import Problem, Solution
from svmkit.report import Report
from svmkit.sample import Columns, Sample

if TYPE_CHECKING:
    from svmkit.auditing import audit
    from svmkit.comparison import Comparison, compare
    from svmkit.drop_in import SVC, SVR, NuSVC, NuSVR, OneClassSVM
    from svmkit.estimators import Classifier, OutlierDetector, Regressor, compose
    from svmkit.model_file import load, save
    from svmkit.noise import add_noise
    from svmkit.paths import path
    from svmkit.tuning import tune

# These import scikit-learn, which takes several times as long as listing the parts does.
_ON_FIRST_USE = {
    **dict.fromkeys(["SVC", "NuSVC", "SVR", "NuSVR", "OneClassSVM"], "drop_in"),
    "Classifier": "estimators",
    "Comparison": "comparison",
    "OutlierDetector": "estimators",
    "Regressor": "estimators",
    "add_noise": "noise",
    "audit": "auditing",
    "compare": "comparison",
    "compose": "estimators",
    "load": "model_file",
    "path": "paths",
    "save": "model_file",
    "tune": "tuning",
}

__all__ = [
    "SVC",
    "SVR",
    "Array",
    "Auto",
    "Basis",
    "BoundConstraint",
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
    "FeatureDesign",
    "Finite",
    "FitError",
    "Form",
    "Formulation",
    "Fraction",
    "Gram",
    "IncompatibleParts",
    "InputError",
    "InputKernel",
    "Kernel",
    "KernelDesign",
    "LinearConstraint",
    "Loss",
    "Matrix",
    "Monitor",
    "NonNegative",
    "Norm",
    "NuSVC",
    "NuSVR",
    "Objection",
    "OneClassSVM",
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
    "Term",
    "Variant",
    "Weighting",
    "add_noise",
    "audit",
    "blas_threads",
    "check_time",
    "cholesky",
    "compare",
    "compose",
    "dense",
    "dense_if_faster",
    "hookimpl",
    "in_steps",
    "load",
    "median",
    "memory_shortage",
    "objections_of",
    "path",
    "registry",
    "save",
    "spread",
    "squared_norms",
    "tune",
    "warn",
]  # fmt: skip


def __getattr__(name: str) -> Any:
    if name not in _ON_FIRST_USE:
        raise AttributeError(f"module 'svmkit' has no attribute {name!r}")
    return getattr(import_module(f"svmkit.{_ON_FIRST_USE[name]}"), name)


def __dir__() -> list[str]:
    return __all__
