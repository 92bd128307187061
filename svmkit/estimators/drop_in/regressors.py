"""SVR and NuSVR."""

from typing import Any

from sklearn.base import RegressorMixin

from svmkit.base.arrays import Array
from svmkit.base.tasks import Task
from svmkit.estimators.drop_in.libsvm import LibsvmDropIn


class _Regressor(RegressorMixin, LibsvmDropIn):
    task = Task.REGRESSION

    def predict(self, X: Any) -> Array:
        """The predicted target."""
        return self._scores(X)[:, 0]


class SVR(_Regressor):
    """Regression that ignores errors within epsilon, with the arguments and attributes of `sklearn.svm.SVR`."""

    variant = "svr"
    svm_type = "epsilon_svr"

    def __init__(
        self,
        *,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        tol: float = 1e-3,
        C: float = 1.0,
        epsilon: float = 0.1,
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
        self.C = C
        self.epsilon = epsilon
        self.shrinking = shrinking
        self.cache_size = cache_size
        self.verbose = verbose
        self.max_iter = max_iter


class NuSVR(_Regressor):
    """Regression that finds its own epsilon, with the arguments and attributes of `sklearn.svm.NuSVR`."""

    variant = "nu_svr"
    svm_type = "nu_svr"

    def __init__(
        self,
        *,
        nu: float = 0.5,
        C: float = 1.0,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        shrinking: bool = True,
        tol: float = 1e-3,
        cache_size: float = 200,
        verbose: bool | int = False,
        max_iter: int = -1,
    ) -> None:
        self.nu = nu
        self.C = C
        self.kernel = kernel
        self.degree = degree
        self.gamma = gamma
        self.coef0 = coef0
        self.shrinking = shrinking
        self.tol = tol
        self.cache_size = cache_size
        self.verbose = verbose
        self.max_iter = max_iter
