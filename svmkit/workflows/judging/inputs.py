"""Which of the table's own columns each of a model's features comes from."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from svmkit.data.encoders import Numeric, OneHot
from svmkit.estimators.drop_in import DropIn
from svmkit.estimators.table import preprocessing_of, unwrapped
from svmkit.parts.legend import Feature


class Inputs(Sequence[Feature]):
    """The features, each made when it is asked for, as there can be millions. Column k has `features_of(k)`."""

    def __init__(self, model: Any) -> None:
        self._preprocessing = preprocessing = preprocessing_of(model)
        self.encoders = preprocessing.encoders if preprocessing else []
        self._levels = [encoder.feature_names for encoder in self.encoders]
        width = unwrapped(model).n_features_in_
        self.names: Sequence[Any] = [encoder.name for encoder in self.encoders]
        if not self.encoders:
            sparse = preprocessing.sparse if preprocessing else None
            # A LIBSVM file has its own first index, and an array counts from 0.
            first = (model.fitted().first_index if isinstance(model, DropIn) else None) or 0
            named = list(getattr(model, "feature_names_in_", ()))
            self.names = sparse.indices if sparse else named or range(first, first + width)
        self.bounds = np.cumsum([0, *map(len, self._levels)]) if self.encoders else np.arange(width + 1)

    def __len__(self) -> int:
        return int(self.bounds[-1])

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index := range(len(self))[index], range):
            return [self[j] for j in index]
        k, preprocessing = int(self.bounds.searchsorted(index, "right")) - 1, self._preprocessing
        name = str(self.names[k])
        if not (preprocessing and self.encoders):
            return Feature(
                name, scale=preprocessing.sparse.divisors[k] if preprocessing and preprocessing.sparse else 1.0
            )
        if isinstance(encoder := self.encoders[k], Numeric):
            return Feature(name, None, encoder.mean, encoder.scale, preprocessing.units.get(name, ""))
        level = self._levels[k][index - self.bounds[k]][len(name) + 1 :].strip()
        return Feature(name, level, is_indicator=isinstance(encoder, OneHot))

    def features_of(self, column: int) -> slice:
        return slice(*self.bounds[column : column + 2].tolist())

    def kind(self, column: int) -> str:
        """What the column was read as: numbers, categories, text or dates."""
        return self.encoders[column].holds if self.encoders else "numbers"

    @property
    def target(self) -> Feature:
        if not (learnt := self._preprocessing):
            return Feature("y")
        name = learnt.target_name
        return Feature(name, None, learnt.target_mean, learnt.target_scale, learnt.units.get(name, ""))
