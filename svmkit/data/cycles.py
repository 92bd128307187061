"""A date as a few numbers: the trend, and its place in the day, the week and the year."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from svmkit.base.arrays import Array
from svmkit.data.column import Column
from svmkit.data.dates import seconds_of
from svmkit.data.spread import Spread

PERIODS = {"day": 86_400.0, "week": 7 * 86_400.0, "year": 365.2425 * 86_400}
"""In seconds."""
_COVERING = 0.75 / 12**0.5
"""The deviation, in periods, of dates that fill three quarters of one. Less of a cycle is only a bent trend."""


@dataclass(frozen=True)
class Date:
    """(t − mean) / scale, then sin and cos of 2πt / period for each of the `cycles`, for t in seconds since 1970.

    An empty cell is all zeros. `order` says how to read 03/04/2024, and is "" if training had no such cell.
    """

    holds: ClassVar[str] = "dates"

    name: str
    order: str
    mean: float
    scale: float
    cycles: list[str]

    @property
    def width(self) -> int:
        return 1 + 2 * len(self.cycles)

    @property
    def feature_names(self) -> list[str]:
        waves = [f"{cycle}_{wave}" for cycle in self.cycles for wave in ("sin", "cos")]
        return [f"{self.name}:{feature}" for feature in ("trend", *waves)]

    def encode(self, column: Column) -> Array:
        return self.features(seconds_of(column, self.order))

    def features(self, seconds: Array) -> Array:
        """From each row's time, or NaN."""
        angles = [2 * np.pi / PERIODS[cycle] * (seconds % PERIODS[cycle]) for cycle in self.cycles]
        waves = [wave(angle) for angle in angles for wave in (np.sin, np.cos)]
        return np.where(np.isnan(seconds)[:, None], 0.0, np.column_stack([(seconds - self.mean) / self.scale, *waves]))


@dataclass(frozen=True)
class DateLearner:
    """Learns a `Date` as the other encoders learn themselves. The `order` is settled on the whole table."""

    order: str

    def summarise(self, column: Column, weights: Array) -> tuple[Spread, ...]:
        """The spread of the times, and of their places in each period."""
        times, own = seconds_of(column, self.order)[~column.empty], weights[~column.empty]
        return Spread.of(times, own), *(Spread.of(times % period, own) for period in PERIODS.values())

    def learn(self, column: Column, summary: tuple[Spread, ...], scale: bool) -> Date:
        times, *places = summary
        pairs = zip(PERIODS.items(), places, strict=True)
        cycles = [name for (name, period), own in pairs if own.deviation and times.deviation >= _COVERING * period]
        # One date shows no trend, so later ones must not count.
        return Date(column.name, self.order, times.mean, times.deviation or np.inf, cycles)
