"""OneClassSVM."""

from typing import Any, Self

import numpy as np
from sklearn.base import OutlierMixin

from svmkit.base.arrays import Array
from svmkit.base.tasks import Task
from svmkit.estimators import validation
from svmkit.estimators.drop_in.libsvm import LibsvmDropIn


class OneClassSVM(OutlierMixin, LibsvmDropIn):
    """The outlier detector, with the arguments and attributes of `sklearn.svm.OneClassSVM`."""

    task = Task.OUTLIERS
    variant = "one_class_svm"
    svm_type = "one_class"

    def __init__(
        self,
        *,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        tol: float = 1e-3,
        nu: float = 0.5,
        shrinking: bool = True,
        cache_size: float = 200,
        verbose: bool | int = False,
        max_iter: int = -1,
    ) -> None:
        self.kernel = kernel
        self.degree = degree
        self.gamma = gamma
        self.coef0 = coef0
        self.tol = tol
        self.nu = nu
        self.shrinking = shrinking
        self.cache_size = cache_size
        self.verbose = verbose
        self.max_iter = max_iter

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Fit the model to rows that are mostly inliers. y is ignored."""
        return super().fit(X, None, sample_weight)

    @property
    def offset_(self) -> Array:
        return -self.intercept_

    @offset_.setter
    def offset_(self, value: Array) -> None:
        self.intercept_ = np.negative(value)

    def decision_function(self, X: Any) -> Array:
        """Positive for an inlier."""
        return self._scores(X)[:, 0]

    def score_samples(self, X: Any) -> Array:
        """The scores before `offset_` is taken from them."""
        return self.decision_function(X) + self.offset_

    def predict(self, X: Any) -> Array:
        """1 for an inlier, and −1 for an outlier."""
        return np.where(self._scores(X, only_winners=True)[:, 0] > 0, 1, -1)

    def _score_scale(self, X: Any, sample_weight: Any) -> float:
        # LIBSVM's multipliers sum to nu times the total weight, and those of one_class_svm to 1.
        with validation.as_input_errors():
            shape = X.shape if hasattr(X, "shape") else np.asarray(X).shape
        # An X without rows is for the fit to refuse.
        rows = max(shape[:1], default=0)
        return float(self.nu * validation.sample_weights(sample_weight, rows).sum()) if rows else 1.0
