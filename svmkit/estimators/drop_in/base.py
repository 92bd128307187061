"""What svmkit's other code needs of an estimator that has scikit-learn's arguments and attributes."""

from collections.abc import Mapping
from typing import Any, ClassVar, Self

from scipy import sparse
from sklearn import get_config
from sklearn.base import BaseEstimator

from svmkit.base.arrays import Matrix
from svmkit.base.tasks import Task
from svmkit.estimators.drop_in.fitted import Fitted
from svmkit.estimators.export.hooks import Convertible
from svmkit.estimators.validation import NotFitted


class DropIn(Convertible, BaseEstimator):
    """A layer over a composed model of some `variant`. `svm_type` names it in model files."""

    task: ClassVar[Task]
    variant: ClassVar[str]
    svm_type: ClassVar[str]

    @classmethod
    def of_fitted(cls, model: Any, fitted: Fitted, parameters: Mapping[str, Any]) -> Self:
        """The estimator whose `composed` and `fitted` give these."""
        raise NotImplementedError

    def composed(self) -> Any:
        """The fitted model behind this estimator."""
        raise NotImplementedError

    def fitted(self) -> Fitted:
        """What this estimator keeps of its fit, besides that model."""
        return Fitted(sparse_input=False)

    @property
    def has_kernel_function(self) -> bool:
        return False

    def check_fitted(self) -> None:
        if not self.__sklearn_is_fitted__():
            raise NotFitted(f"This {type(self).__name__} is not fitted yet. Call fit first.")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


def as_sparse(matrix: Matrix) -> Matrix:
    """In the sparse type that scikit-learn is set to return."""
    return (sparse.csr_array if get_config().get("sparse_interface") == "sparray" else sparse.csr_matrix)(matrix)
