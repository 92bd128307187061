"""A walk over a grid of hyperparameters, one axis at a time, that stops where the score has stopped rising."""

from collections.abc import Callable, Sequence
from functools import partial
from math import inf
from typing import Any, NamedTuple

from svmkit.workflows.tuning.ranges import Axis

Point = tuple[int, ...]
_SWEEPS, _PATIENCE, _FIRST_PATIENCE = 2, 2, 3
# The scan takes every so-many-th value.
_COARSE = 2


class Reading(NamedTuple):
    """How good a point is: −inf if it could not be fitted. A `flat` model gave all rows one answer."""

    merit: float
    flat: bool = False
    costly: bool = False


def climb(axes: Sequence[Axis], measure: Callable[[dict[str, Any]], Reading], gains: Callable[..., bool]) -> None:
    """Measure points until none nearby is better. `gains(new, old)` says whether a merit is a real advance.

    The first axis is walked anew at each value of another, since the best C moves with gamma. Its neighbouring
    fits differ in nothing else, so each starts from the last. The score can have several peaks along the kernel's
    scale, so that axis is first scanned coarsely from end to end.
    """
    readings: dict[Point, Reading] = {}

    def read(point: Point) -> Reading:
        if point not in readings:
            readings[point] = measure({axis.name: axis.values[k] for axis, k in zip(axes, point, strict=True)})
        return readings[point]

    def leads(point: Point) -> bool:
        return all(gains(read(point).merit, other.merit) for at, other in readings.items() if at != point)

    def walk(axis: int, patience: float, settle: Callable[[Point], Point], start: Point, stride: int = 1) -> Point:
        """Go both ways, until so many steps in a row gain nothing, or a costly one does not take the lead."""
        best = first = settle(start)
        for step in (stride, -stride):
            here, idle, downhill = first, 0, axis == 0 and step < 0
            while idle < patience and 0 <= here[axis] + step < len(axes[axis].values):
                here = settle((*here[:axis], here[axis] + step, *here[axis + 1 :]))
                old, new = read(best), read(here)
                if gains(new.merit, old.merit):
                    best, idle = here, 0
                elif _is_telling(new, old, downhill, patience == _FIRST_PATIENCE):
                    idle += 1
                # Lower values of the first axis are the cheap ones.
                if new.costly and not (new.flat or downhill or leads(here)):
                    break
        return best

    def along_first(patience: int, stride: int, start: Point) -> Point:
        return walk(0, patience, lambda point: point, start, stride)

    best = tuple(axis.start for axis in axes)
    read(best)
    scanned = [k for k, axis in enumerate(axes) if k and axis.of_kernel and len(axis.values) > _COARSE**2][:1]
    if axes:
        best = along_first(_FIRST_PATIENCE, _COARSE if scanned else 1, best)
    for k in scanned:
        best = walk(k, inf, partial(along_first, _PATIENCE, _COARSE), best, _COARSE)
    for sweep in range(_SWEEPS if len(axes) > 2 else 1):
        for k, axis in enumerate(axes[1:], 1):
            thorough = not sweep and k not in scanned
            best = walk(k, 1 + thorough, partial(along_first, 1 + (thorough and axis.of_kernel), 1), best)


def _is_telling(new: Reading, best: Reading, downhill: bool, first_walk: bool) -> bool:
    """Whether a step without a gain suggests that the peak is behind.

    It does not while the first walk has found no model that learns, nor on the way down from a C so large that
    all fit alike.
    """
    if best.merit == -inf or (first_walk and best.flat and (new.flat or new.merit == -inf)):
        return False
    return not (downhill and new.merit == best.merit and not new.flat)
