"""SVC and NuSVC."""

from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.utils.metaestimators import available_if

from svmkit.base.arrays import Array
from svmkit.base.errors import InputError
from svmkit.base.tasks import Task
from svmkit.estimators import validation
from svmkit.estimators.drop_in.attributes import delegated, derived
from svmkit.estimators.drop_in.layout import pairs_in_order
from svmkit.estimators.drop_in.libsvm import LibsvmDropIn
from svmkit.estimators.labels import class_weights
from svmkit.estimators.record import picked
from svmkit.parts.multiclass import Multiclass, checked_coding


def _has_probabilities(model: "_Classifier") -> bool:
    if not model.probability or model.probability == "deprecated":
        raise AttributeError("Probabilities need probability=True.")
    return True


class _Classifier(ClassifierMixin, LibsvmDropIn):
    task = Task.CLASSIFICATION
    probability: bool | str
    class_weight: Any
    decision_function_shape: str
    break_ties: bool

    @delegated
    def classes_(self) -> Array:
        return self.composed().classes_

    @derived
    def class_weight_(self) -> Array:
        return self._known("class_weight_", self.fitted().class_weight)

    def decision_function(self, X: Any) -> Array:
        """For two classes one score, positive for `classes_[1]`. Otherwise a column for each class or each pair."""
        return self._scores(X, then=self._decisions)

    def predict(self, X: Any) -> Array:
        """The class that wins most pairs. Of several, the first; or with `break_ties`, the one of highest score."""
        classes = self.classes_
        if self.break_ties and self.decision_function_shape == "ovo":
            raise InputError("break_ties must be False when decision_function_shape is 'ovo'. Change one of them.")
        if self.break_ties and len(classes) > 2:
            return picked(classes, self.decision_function(X).argmax(axis=1))
        return picked(classes, self._scores(X, only_winners=True, then=self._winners))

    def _decisions(self, scores: Array) -> Array:
        if (classes := self._classes) == 2:
            return scores[:, 0]
        if self.decision_function_shape == "ovo":
            return -scores
        margins = _margins(scores, classes)
        return _votes(scores > 0, classes) + margins / (3 * (1 + np.abs(margins)))

    def _winners(self, scores: Array) -> Array:
        if (order := self._fitted.class_order) is not None:
            pairs, signs = pairs_in_order(order)
            scores = scores[:, pairs] * signs
        later_wins = scores >= 0
        first = (
            later_wins[:, 0].astype(np.intp) if self._classes == 2 else _votes(later_wins, self._classes).argmax(axis=1)
        )
        return first if order is None else picked(order, first)

    @available_if(_has_probabilities)
    def predict_proba(self, X: Any) -> Array:
        """With probability=True, a column for each class, calibrated on held-out rows to the true class shares."""
        return self._scores(X, then=self.composed().record().probabilities)

    @available_if(_has_probabilities)
    def predict_log_proba(self, X: Any) -> Array:
        """The logarithm of `predict_proba`, kept finite where that underflows."""
        return np.log(np.maximum(self.predict_proba(X), np.finfo(float).tiny))

    def _class_weights(self, model: Any, y: Any, sample_weight: Any) -> Array:
        if self.class_weight is None:
            return np.ones(len(model.classes_))
        labels, codes = np.unique(np.ravel(y), return_inverse=True)
        totals = np.bincount(codes, validation.sample_weights(sample_weight, len(codes)))
        return class_weights(self.class_weight, labels, totals)[labels.searchsorted(model.classes_)]


class SVC(_Classifier):
    """The soft-margin classifier, with the arguments and attributes of `sklearn.svm.SVC`."""

    variant = "svm"
    svm_type = "c_svc"

    def __init__(
        self,
        *,
        C: float = 1.0,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        shrinking: bool = True,
        probability: bool = False,
        tol: float = 1e-3,
        cache_size: float = 200,
        class_weight: Any = None,
        verbose: bool | int = False,
        max_iter: int = -1,
        decision_function_shape: str = "ovr",
        break_ties: bool = False,
        random_state: Any = None,
    ) -> None:
        self.C = C
        self.kernel = kernel
        self.degree = degree
        self.gamma = gamma
        self.coef0 = coef0
        self.shrinking = shrinking
        self.probability = probability
        self.tol = tol
        self.cache_size = cache_size
        self.class_weight = class_weight
        self.verbose = verbose
        self.max_iter = max_iter
        self.decision_function_shape = decision_function_shape
        self.break_ties = break_ties
        self.random_state = random_state


class NuSVC(_Classifier):
    """The classifier that is set by nu, with the arguments and attributes of `sklearn.svm.NuSVC`."""

    variant = "nu_svm"
    svm_type = "nu_svc"

    def __init__(
        self,
        *,
        nu: float = 0.5,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        shrinking: bool = True,
        probability: bool = False,
        tol: float = 1e-3,
        cache_size: float = 200,
        class_weight: Any = None,
        verbose: bool | int = False,
        max_iter: int = -1,
        decision_function_shape: str = "ovr",
        break_ties: bool = False,
        random_state: Any = None,
    ) -> None:
        self.nu = nu
        self.kernel = kernel
        self.degree = degree
        self.gamma = gamma
        self.coef0 = coef0
        self.shrinking = shrinking
        self.probability = probability
        self.tol = tol
        self.cache_size = cache_size
        self.class_weight = class_weight
        self.verbose = verbose
        self.max_iter = max_iter
        self.decision_function_shape = decision_function_shape
        self.break_ties = break_ties
        self.random_state = random_state


def _margins(scores: Array, classes: int) -> Array:
    return scores @ checked_coding(Multiclass.of("ovo"), classes)


def _votes(later_wins: Array, classes: int) -> Array:
    # Each class starts with the pairs in which it is the earlier, and a win of the later moves that vote.
    return np.arange(classes)[::-1] + _margins(later_wins, classes)
