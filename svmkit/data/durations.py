"""Columns of durations, which count nanoseconds whatever unit their file has."""

from dataclasses import dataclass
from functools import cached_property
from typing import Final

from svmkit.data.column import Column

UNIT: Final = "ns"
NANOSECONDS = {"s": 10**9, "ms": 10**6, "us": 10**3, UNIT: 1, "sec": 10**9, "min": 60 * 10**9, "h": 3600 * 10**9}
"""In Arrow's units, and in those that a model may know from text."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Durations(Column):
    stored_unit: str

    @cached_property
    def unit(self) -> str:
        return UNIT

    def read_with(self, marks: str | None, unit: str | None) -> Column:
        """In a model's unit. A model without one was trained on bare numbers, and gets them as they are stored."""
        if unit in (None, UNIT):
            return self
        if (unit := unit or self.stored_unit) not in NANOSECONDS:
            raise self.error(0, f"is a duration, but the model's numbers are in {unit!r}. Convert the column.")
        return Column(self.name, self.cells / NANOSECONDS[unit], self.lines, self.place)
