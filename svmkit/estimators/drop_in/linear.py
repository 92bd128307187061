"""LinearSVC and LinearSVR. They solve LIBLINEAR's problems, in which the intercept is one more penalized column."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, Literal, Self

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin

from svmkit.base.arrays import Array, Matrix, dense, stack
from svmkit.base.backend import is_dask
from svmkit.base.errors import InputError
from svmkit.base.tasks import Task
from svmkit.estimators import validation
from svmkit.estimators.composed import MODELS
from svmkit.estimators.drop_in import arguments
from svmkit.estimators.drop_in.base import DropIn, as_sparse
from svmkit.estimators.drop_in.fitted import Fitted
from svmkit.estimators.drop_in.persistence import stopping_arguments
from svmkit.estimators.labels import class_weights, classes_of
from svmkit.estimators.record import FitContext, FitRecord, Scored, picked
from svmkit.fitting.predictor import Predictor
from svmkit.optim.report import Report
from svmkit.parts.fields import NonNegative, Positive, Rule
from svmkit.parts.multiclass import Multiclass

_ADMITTED: Mapping[str, Any] = {
    "penalty": Literal["l1", "l2"],
    "dual": bool | Literal["auto"],
    "tol": Positive,
    "C": Positive,
    "epsilon": NonNegative,
    "multi_class": Literal["ovr", "crammer_singer"],
    "fit_intercept": bool,
    "intercept_scaling": Positive,
    "max_iter": Annotated[int, Rule("of at least 0", lambda count: count >= 0)],
}


class LinearDropIn(DropIn):
    """As in scikit-learn, the fitted attributes are plain values, and predictions follow whatever they hold."""

    _losses: ClassVar[Any]
    fit_intercept: bool
    coef_: Any
    intercept_: Any
    n_iter_: int
    n_features_in_: int
    report_: Report

    @classmethod
    def of_fitted(cls, model: Any, fitted: Fitted, parameters: Mapping[str, Any]) -> Self:
        estimator, record = cls(**parameters), model.record()
        estimator.__dict__.update({name: it for name, it in record.state().items() if name.endswith("_")})
        return estimator._with_planes(dense(record.predictor.coef), record.predictor.intercept.ravel())

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit the model. A row of weight k counts as k equal rows. A fit that fails changes nothing."""
        if is_dask(X):
            raise InputError(f"{type(self).__name__} needs the rows in one process. Fit partitions by svmkit.compose.")
        parameters = arguments.conformed(self.get_params(deep=False), {**_ADMITTED, "loss": self._losses})
        draft = type(self)(**parameters)
        X, y = validation.checked(draft, X, y)
        column = np.full((len(y), int(parameters["fit_intercept"])), parameters["intercept_scaling"])
        choices = draft._choices(y, sample_weight)
        model = MODELS[self.task](
            self.variant,
            **choices,
            intercept="none",
            **stopping_arguments(parameters["tol"], parameters["max_iter"], smooth="squared" in choices["loss"]),
            random_state=parameters["random_state"],
            verbose=parameters["verbose"],
        )
        trained = model.fit_with(stack([X, column], axis=1) if column.size else X, y, sample_weight, FitContext())
        coef, own = np.hsplit(model.coef_, [X.shape[1]])
        draft._with_planes(np.ascontiguousarray(coef), own @ column[0])
        draft.report_, draft.n_iter_ = model.report_, int(trained.planes.iterations.max())
        draft.__dict__.update({"classes_": model.classes_} if self.task.classes else {})
        self.__dict__.pop("feature_names_in_", None)
        self.__dict__.update({name: value for name, value in vars(draft).items() if name.endswith("_")})
        return self

    def composed(self) -> Any:
        """A composed model that predicts as this one now does."""
        self.check_fitted()
        model, coef = MODELS[self.task](self.variant), np.atleast_2d(dense(self.coef_)).astype(float)
        recipe, intercept = model.recipe(), np.zeros((len(coef), 1)) + np.reshape(self.intercept_, (-1, 1))
        scheme: dict[str, Any] = {"multiclass": Multiclass.of("ovr"), "classes": len(coef)} if len(coef) > 1 else {}
        norms = np.linalg.norm(coef, axis=1, keepdims=True)
        predictor = Predictor(recipe.formulation, recipe.kernel, None, coef, intercept, norms, **scheme)
        return model.with_record(FitRecord.of_state(vars(self) | {"_predictor": predictor}))

    def __sklearn_is_fitted__(self) -> bool:
        return "coef_" in vars(self)

    def _choices(self, y: Array, sample_weight: Any) -> dict[str, Any]:
        """The arguments of `compose` that state the objective."""
        raise NotImplementedError

    def _with_planes(self, coef: Array, intercept: Array) -> Self:
        self.coef_ = coef if self.task.classes else coef[0]
        self.intercept_ = intercept if self.fit_intercept or intercept.any() else 0.0
        return self

    def _scores(self, X: Any) -> Array:
        """A column for each plane."""
        self.check_fitted()
        if isinstance(X, Scored):
            return X.scores
        X = validation.checked(self, X, reset=False)
        validation.check_values(X)
        return dense(X @ self.coef_.T).reshape(X.shape[0], -1) + self.intercept_


@dataclass(frozen=True)
class _WeightedAgainstTheRest(Multiclass):
    """LIBLINEAR's scheme, in which a class's weight counts only in its own problem."""

    name = "weighted_ovr"

    factors: Sequence[float]

    def coding(self, classes: int) -> Matrix:
        return np.diag(np.add(self.factors, 1)) - 1

    def class_scores(self, scores: Array, classes: int) -> Array:
        return scores


class LinearSVC(ClassifierMixin, LinearDropIn):
    """The linear classifier, with the arguments and attributes of `sklearn.svm.LinearSVC`."""

    task = Task.CLASSIFICATION
    variant = "svm"
    svm_type = "linear_svc"
    _losses = Literal["hinge", "squared_hinge"]
    classes_: Array

    def __init__(
        self,
        penalty: str = "l2",
        loss: str = "squared_hinge",
        *,
        dual: bool | str = "auto",
        tol: float = 1e-4,
        C: float = 1.0,
        multi_class: str = "ovr",
        fit_intercept: bool = True,
        intercept_scaling: float = 1,
        class_weight: Any = None,
        verbose: int = 0,
        random_state: Any = None,
        max_iter: int = 1000,
    ) -> None:
        self.penalty = penalty
        self.loss = loss
        self.dual = dual
        self.tol = tol
        self.C = C
        self.multi_class = multi_class
        self.fit_intercept = fit_intercept
        self.intercept_scaling = intercept_scaling
        self.class_weight = class_weight
        self.verbose = verbose
        self.random_state = random_state
        self.max_iter = max_iter

    def decision_function(self, X: Any) -> Array:
        """For two classes one score, positive for `classes_[1]`; otherwise a column for each class."""
        scores = self._scores(X)
        return scores[:, 0] if scores.shape[1] == 1 else scores

    def predict(self, X: Any) -> Array:
        """The class with the highest score."""
        scores = self.decision_function(X)
        return picked(self.classes_, (scores > 0).astype(int) if scores.ndim == 1 else scores.argmax(axis=1))

    def sparsify(self) -> Self:
        """Keep `coef_` as a sparse matrix, which is smaller under penalty="l1"."""
        self.check_fitted()
        self.coef_ = as_sparse(self.coef_)
        return self

    def densify(self) -> Self:
        """Keep `coef_` as an array, as it is after a fit."""
        self.check_fitted()
        self.coef_ = dense(self.coef_)
        return self

    def _choices(self, y: Array, sample_weight: Any) -> dict[str, Any]:
        labels, codes = classes_of(y)
        totals = np.bincount(codes, validation.sample_weights(sample_weight, len(y)))
        factors = class_weights(self.class_weight, labels, totals)
        present = totals * factors > 0
        choices = {"C": self.C, "loss": self.loss, "regularizer": self.penalty, "class_weight": self.class_weight}
        if present.sum() <= 2:
            # Of two classes, Crammer and Singer's planes are w/2 and −w/2.
            joint = {"C": 2 * self.C, "loss": "hinge", "regularizer": "l2"}
            return choices | joint if self.multi_class == "crammer_singer" else choices
        if self.multi_class == "crammer_singer":
            raise InputError(
                f"multi_class='crammer_singer' takes two classes here, and there are {present.sum()}. "
                "Use 'ovr', which is about as accurate, or scikit-learn's LinearSVC."
            )
        kept = dict(zip(labels.tolist(), present.astype(float).tolist(), strict=True))
        return choices | {"class_weight": kept, "multiclass": _WeightedAgainstTheRest(factors[present].tolist())}


class LinearSVR(RegressorMixin, LinearDropIn):
    """Linear regression that ignores errors within epsilon, with the arguments of `sklearn.svm.LinearSVR`."""

    task = Task.REGRESSION
    variant = "svr"
    svm_type = "linear_svr"
    _losses = Literal["epsilon_insensitive", "squared_epsilon_insensitive"]

    def __init__(
        self,
        *,
        epsilon: float = 0.0,
        tol: float = 1e-4,
        C: float = 1.0,
        loss: str = "epsilon_insensitive",
        fit_intercept: bool = True,
        intercept_scaling: float = 1.0,
        dual: bool | str = "auto",
        verbose: int = 0,
        random_state: Any = None,
        max_iter: int = 1000,
    ) -> None:
        self.epsilon = epsilon
        self.tol = tol
        self.C = C
        self.loss = loss
        self.fit_intercept = fit_intercept
        self.intercept_scaling = intercept_scaling
        self.dual = dual
        self.verbose = verbose
        self.random_state = random_state
        self.max_iter = max_iter

    def predict(self, X: Any) -> Array:
        """The predicted target."""
        return self._scores(X)[:, 0]

    def _choices(self, y: Array, sample_weight: Any) -> dict[str, Any]:
        return {"C": self.C, "loss": self.loss, "epsilon": self.epsilon}
