"""A table that a model is to be fitted to, with its rows in memory or elsewhere."""

from collections import Counter
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Protocol

from svmkit.data import Dataset
from svmkit.estimators.model import Model
from svmkit.estimators.record import FitContext
from svmkit.estimators.table import TableModel
from svmkit.estimators.table.roles import rows_for, unlabel

if TYPE_CHECKING:
    from svmkit.workflows.tables.checked_accuracy import CheckedRows

Watch = Callable[[object], None]


class TrainingTable(Protocol):
    """Of its `rows`, the model learns from those `used`. The `dataset` has the roles, and may lack the rows."""

    dataset: Dataset
    rows: int
    used: int

    def fit(self, watch: Watch) -> TableModel: ...

    def tune(self, watch: Watch, **search: Any) -> Any:
        """The `Tuning`, under these arguments of `tune`."""

    def labels(self) -> Counter[str]:
        """How many of the used rows each class has."""

    def groups(self) -> str | None:
        """How many groups there are, in words."""

    def weights(self) -> Any:
        """The used rows' weights, or one number for all."""


class LocalTable:
    """Rows in memory. A cluster's `client` only takes the folds of a search."""

    def __init__(self, dataset: Dataset, model: Model, scale: bool, client: Any) -> None:
        self.dataset, self._model, self._scale, self._client = unlabel(dataset, model), model, scale, client
        self._used = rows_for(model, self.dataset)
        self.rows, self.used = len(dataset), len(self._used)

    def fit(self, watch: Watch) -> TableModel:
        return TableModel(self._model, scale=self._scale).fit_dataset(self._used, FitContext(watch=watch))

    def tune(self, watch: Watch, **search: Any) -> Any:
        from svmkit.workflows.tuning import tune_dataset

        return tune_dataset(self._model, self._used, self._scale, watch=watch, scheduler=self._client, **search)

    def checked_rows(self, fitted: TableModel, watch: Watch) -> "CheckedRows | None":
        """What the checked rows say of a model with the fitted one's parameters."""
        if self._used.checked is None:
            return None
        from svmkit.workflows.tables.checked_accuracy import checked_rows

        watch("Scoring on the checked rows")
        return checked_rows(fitted.model, self._used, self._scale, fitted.random_state or 0)

    def labels(self) -> Counter[str]:
        return Counter(self._used.y.tolist())

    def groups(self) -> str | None:
        return None if self._used.groups is None else f"{len(set(self._used.groups.tolist())):,}"

    def weights(self) -> Any:
        return 1 if self._used.weights is None else self._used.weights
