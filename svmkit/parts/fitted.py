"""Values that a kernel or a formulation learns in a fit, beside the planes."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from svmkit.base.arrays import Array
from svmkit.base.errors import InputError
from svmkit.parts.base import Part


class FittedValues(Mapping[str, Array]):
    """Read-only arrays of numbers, by name. Two are equal if their numbers are."""

    def __init__(self, values: Mapping[str, Any] | None = None) -> None:
        self._arrays = {name: np.array(value) for name, value in (values or {}).items()}
        for name, array in self._arrays.items():
            if array.dtype.kind not in "biuf":
                raise InputError(f"The fitted value {name!r} must be a number or an array of them, not {array!r}.")
            array.flags.writeable = False

    def __getitem__(self, name: str) -> Array:
        return self._arrays[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._arrays)

    def __len__(self) -> int:
        return len(self._arrays)

    def __eq__(self, other: object) -> bool:
        if not (isinstance(other, Mapping) and self.keys() == other.keys()):
            return False
        return all(np.array_equal(array, other[name]) for name, array in self.items())

    def __hash__(self) -> int:
        return hash(frozenset(self))


@dataclass(frozen=True)
class Learner(Part):
    """A part that can keep `fitted` values. The model file stores them, and the model shows `name` as `name_`."""

    fitted: FittedValues = field(default=FittedValues(), kw_only=True, repr=False, metadata={"fitted": True})

    def keeping(self, **values: Any) -> Self:
        """A copy that has these numbers or arrays in `fitted`."""
        return replace(self, fitted=FittedValues({**self.fitted, **values}))
