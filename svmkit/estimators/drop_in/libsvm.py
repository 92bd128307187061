"""What LIBSVM's five estimators share: a fit through a composed model, and scikit-learn's view of the result."""

from collections.abc import Callable, Mapping
from copy import copy
from dataclasses import replace
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.utils import check_array

from svmkit.base.arrays import Array, Matrix, dense, squared_norms
from svmkit.base.backend import is_dask
from svmkit.base.errors import InputError
from svmkit.estimators import validation
from svmkit.estimators.composed import MODELS
from svmkit.estimators.drop_in import arguments
from svmkit.estimators.drop_in.accuracy import stopping_arguments
from svmkit.estimators.drop_in.attributes import delegated, derived
from svmkit.estimators.drop_in.base import DropIn, as_sparse
from svmkit.estimators.drop_in.fitted import Fitted
from svmkit.estimators.drop_in.layout import Layout
from svmkit.estimators.record import FitContext, Scored
from svmkit.optim.report import Report


class LibsvmDropIn(DropIn):
    """The attributes are derived when they are read."""

    kernel: Any
    _model: Any
    _fitted: Fitted
    # A kernel function, with the training X as it was given: the function may take text, or anything else.
    _function: tuple[Callable[[Any, Any], Any], Any] | None = None

    @classmethod
    def of_fitted(cls, model: Any, fitted: Fitted, parameters: Mapping[str, Any]) -> Self:
        estimator = cls(**parameters)
        estimator._model, estimator._fitted = model, fitted
        return estimator

    @property
    def has_kernel_function(self) -> bool:
        return self._function is not None

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit the model. A row of weight k counts as k equal rows. A fit that fails changes nothing."""
        if is_dask(X):
            raise InputError(
                f"{type(self).__name__} keeps its support vectors, so it needs all the rows in one process. "
                "Collect them with .compute(), or fit partitions by svmkit.compose, with the kernel linear or nystroem."
            )
        parameters = arguments.checked(self.get_params(deep=False))
        function = (self.kernel, X) if callable(self.kernel) else None
        given = _kernel_matrix(*function, X) if function else X
        scale = self._score_scale(given, sample_weight)
        stopping = stopping_arguments(parameters["tol"], scale)
        model = MODELS[self.task](self.variant, **arguments.for_compose(parameters), **stopping)
        trained = model.fit_with(given, y, sample_weight, FitContext())
        # The stopping rule is no registered part, and has done its job. Plain assignment would rebuild the recipe.
        object.__setattr__(model, "solver", None)
        predictor, count, duals, vectors = trained.predictor, len(trained.weights), None, None
        if scale != 1:
            scaled = replace(predictor, coef=scale * predictor.coef, intercept=scale * predictor.intercept)
            model = model.with_record(replace(model.record(), predictor=scaled))
        if predictor.centres is None:
            model.support_ = trained.landmarks.origin[used := np.unique(trained.planes.duals.indices)]
            duals = scale * trained.planes.duals[:, used]
            rows = check_array(X, accept_sparse="csr", dtype=np.float64, ensure_all_finite=False)
            vectors = validation.canonical(rows[model.support_])
        fitted = Fitted(
            sparse.issparse(X) and not predictor.kernel.pairwise,
            duals,
            vectors,
            iterations=trained.planes.iterations.ravel().astype(np.int32),
            shape=getattr(X, "shape", (count,)) if function else (count, model.n_features_in_),
            class_weight=self._class_weights(model, y, sample_weight),
        )
        self._model, self._fitted, self._function = model, fitted, function
        self.__dict__.pop("_assigned", None)
        return self

    @derived
    def report_(self) -> Report:
        """How the fit ended, with its certificate."""
        return self._known("report_", vars(self.composed()).get("report_"))

    @delegated
    def n_features_in_(self) -> int:
        if self._function:
            raise AttributeError("With a function as the kernel, X need not have columns.")
        return self.composed().n_features_in_

    @delegated
    def feature_names_in_(self) -> Array:
        return self.composed().feature_names_in_

    @derived
    def shape_fit_(self) -> tuple[int, ...]:
        return self._known("shape_fit_", self.fitted().shape)

    @derived
    def fit_status_(self) -> int:
        """0, or 1 if the fit stopped at `max_iter`."""
        return int(not self._known("fit_status_", vars(self.composed()).get("report_")).finished)

    @derived
    def n_iter_(self) -> Any:
        """The solver's iterations; for a classifier, those of each pair of classes."""
        counts = self._known("n_iter_", self.fitted().iterations)
        return counts if self._classes else int(counts[0])

    @derived
    def support_(self) -> Array:
        """The support vectors' rows in the training X, grouped by class."""
        rows = self._known("support_", vars(self.composed()).get("support_"))
        return rows[self._layout().columns].astype(np.int32)

    @property
    def support_vectors_(self) -> Matrix:
        predictor = self.composed().record().predictor
        if predictor.kernel.pairwise:
            return np.empty((0, 0))
        vectors = self._fitted.vectors if predictor.centres is None else predictor.centres
        return self._like_input(vectors[self._layout().columns])  # type: ignore[index]

    @derived
    def n_support_(self) -> Array:
        return self._layout().counts.astype(np.int32)

    @property
    def dual_coef_(self) -> Matrix:
        coefficients = self._layout().coefficients
        return self._like_input(-coefficients if self._classes == 2 else coefficients)

    @property
    def coef_(self) -> Matrix:
        predictor = self.composed().record().predictor
        if predictor.centres is not None:
            raise AttributeError("Only a model with the linear kernel has coef_. With another, see dual_coef_.")
        coef = self._like_input(self._sign * predictor.coef)
        # It is a copy, so writing to it would change nothing.
        (coef.data if sparse.issparse(coef) else coef).flags.writeable = False
        return coef

    @property
    def intercept_(self) -> Array:
        return self._sign * self.composed().intercept_

    @intercept_.setter
    def intercept_(self, value: Array) -> None:
        model = copy(self.composed())
        model.intercept_ = self._sign * np.asarray(value)
        self._model = model

    def __sklearn_is_fitted__(self) -> bool:
        return "_model" in vars(self)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self.kernel == "precomputed"
        return tags

    def _score_scale(self, X: Any, sample_weight: Any) -> float:
        """LIBSVM's scores over those of the composed model."""
        return 1.0

    def _class_weights(self, model: Any, y: Any, sample_weight: Any) -> Array | None:
        return None

    @property
    def _classes(self) -> int:
        return len(self.composed().classes_) if self.task.classes else 0

    @property
    def _sign(self) -> int:
        """Beyond two classes, scikit-learn's planes are positive for the earlier class of a pair."""
        return -1 if self._classes > 2 else 1

    def composed(self) -> Any:
        self.check_fitted()
        return self._model

    def fitted(self) -> Fitted:
        self.check_fitted()
        return self._fitted

    def _known(self, name: str, value: Any) -> Any:
        if value is None:
            raise AttributeError(f"This model came from a LIBSVM file, which does not record {name}.")
        return value

    def _layout(self) -> Layout:
        predictor = self.composed().record().predictor
        return Layout.of(self._fitted.duals if predictor.centres is None else predictor.coef, self._classes)

    def _like_input(self, matrix: Matrix) -> Matrix:
        """Sparse after a sparse fit, and then of the type that scikit-learn is set to return."""
        return as_sparse(matrix) if self._fitted.sparse_input else dense(matrix)

    def _inputs(self, X: Any) -> Any:
        """X as the composed model takes it."""
        return _kernel_matrix(*self._function, X) if self._function else X

    def _scores(self, X: Any, only_winners: bool = False, then: Callable[[Array], Array] | None = None) -> Array:
        """A column for each plane, signed as in a Predictor; or what `then` makes of those."""
        model = self.composed()
        if self._fitted.first_index is None or isinstance(X, Scored):
            return model.problem_scores(self._inputs(X), only_winners, then)
        # A LIBSVM file does not say how many columns there were. Beyond its last, the support vectors are zero.
        with validation.as_input_errors(X):
            X = validation.canonical(check_array(X, accept_sparse="csr", dtype=np.float64))
        record = model.record()
        predictor, width = record.predictor, record.predictor.columns
        if X.shape[1] < width:
            if predictor.kernel.pairwise:
                raise InputError(f"This model needs the kernel against {width} training rows, but X is {X.shape}.")
            X = sparse.csr_array(X, copy=True)
            X.resize(X.shape[0], width)
        if X.shape[1] == width or predictor.centres is None or predictor.kernel.pairwise:
            return model.problem_scores(X[:, :width], then=then)
        # LIBSVM's kernels see only inner products and distances, so one column with their length serves for the rest.
        X = sparse.hstack([sparse.csr_array(X[:, :width]), np.sqrt(squared_norms(X[:, width:]))[:, None]], format="csr")
        centres = sparse.csr_array(predictor.centres, copy=True)
        centres.resize(centres.shape[0], width + 1)
        widened = replace(record, predictor=replace(predictor, centres=centres), n_features_in_=width + 1)
        return model.with_record(widened).problem_scores(X, then=then)


def _kernel_matrix(function: Callable[[Any, Any], Any], training: Any, X: Any) -> Matrix:
    values = function(X, training)
    return values if sparse.issparse(values) else np.asarray(values)
