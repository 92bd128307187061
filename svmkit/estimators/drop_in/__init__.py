"""scikit-learn's five SVM estimators, as layers over composed models. docs/scikit-learn.md lists the differences."""

from svmkit.estimators.drop_in.base import DropIn
from svmkit.estimators.drop_in.classifiers import SVC, NuSVC
from svmkit.estimators.drop_in.one_class import OneClassSVM
from svmkit.estimators.drop_in.regressors import SVR, NuSVR

DROP_INS: dict[str, type[DropIn]] = {kind.svm_type: kind for kind in (SVC, NuSVC, SVR, NuSVR, OneClassSVM)}
"""Each estimator, under LIBSVM's name for its problem."""

__all__ = ["DROP_INS", "SVC", "SVR", "DropIn", "NuSVC", "NuSVR", "OneClassSVM"]
