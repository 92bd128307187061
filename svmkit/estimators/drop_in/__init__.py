"""scikit-learn's SVM estimators, as layers over composed models. docs/scikit-learn.md lists the differences."""

from svmkit.estimators.drop_in.base import DropIn
from svmkit.estimators.drop_in.classifiers import SVC, NuSVC
from svmkit.estimators.drop_in.linear import LinearSVC, LinearSVR
from svmkit.estimators.drop_in.one_class import OneClassSVM
from svmkit.estimators.drop_in.regressors import SVR, NuSVR

LIBSVM_TYPES: dict[str, type[DropIn]] = {kind.svm_type: kind for kind in (SVC, NuSVC, SVR, NuSVR, OneClassSVM)}
"""Each of LIBSVM's estimators, under its name for the problem."""
DROP_INS = LIBSVM_TYPES | {kind.svm_type: kind for kind in (LinearSVC, LinearSVR)}

__all__ = [
    "DROP_INS",
    "LIBSVM_TYPES",
    "SVC",
    "SVR",
    "DropIn",
    "LinearSVC",
    "LinearSVR",
    "NuSVC",
    "NuSVR",
    "OneClassSVM",
]
