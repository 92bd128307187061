"""Where a running fit stands, and how long it may yet take."""

from collections import deque
from collections.abc import Callable
from math import inf, log
from time import monotonic
from typing import NamedTuple

# An estimate needs a run of so many seconds behind it.
_SOONEST = 1.0
# The gap's trend is taken over this share of the run, at its end.
_RECENT = 2 / 3


class Progress(NamedTuple):
    """`gap` is the solver's latest estimate, and `seconds_left` one for the fit, or for the part that it is `of`."""

    solver: str
    iterations: int
    gap: float | None
    seconds_left: float | None = None
    of: str = ""

    def __str__(self) -> str:
        gap = "" if self.gap is None or not self.gap < 1e6 else f", gap {self.gap:.1e}"
        left = f", about {_duration(self.seconds_left)} left{self.of and ' in '}{self.of}" if self.seconds_left else ""
        return f"{self.solver}, iteration {self.iterations:,}{gap}{left}"


class Forecast:
    """The time until the gap reaches tol, if it goes on falling by the same factor each second."""

    def __init__(self, tol: float) -> None:
        self._tol, self._started, self._lows = tol, monotonic(), deque[tuple[float, float]]()

    def left(self, gap: float | None) -> float | None:
        now, lows = monotonic(), self._lows
        if gap is not None and 0 < gap < (lows[-1][1] if lows else inf):
            lows.append((now, gap))
        while len(lows) > 2 and now - lows[1][0] > _RECENT * (now - self._started):
            lows.popleft()
        if len(lows) < 2 or now - self._started < _SOONEST or lows[-1][1] <= self._tol:
            return None
        (then, earlier), (_, least) = lows[0], lows[-1]
        return (now - then) * log(least / self._tol) / (log(earlier / least) or inf)


def among_problems(
    watch: Callable[[Progress], None], done: int, count: int, spent: float
) -> Callable[[Progress], None]:
    """The watch for one of several problems, which are taken to be as long as those that are `done`."""
    started = monotonic()

    def show(own: Progress) -> None:
        own = own._replace(solver=f"problem {done + 1} of {count}: {own.solver}", of=own.of or "this problem")
        if done and spent >= _SOONEST:
            this = max(spent / done - (monotonic() - started), own.seconds_left or 0)
            own = own._replace(seconds_left=this + spent / done * (count - done - 1), of="")
        watch(own)

    return show


def _duration(seconds: float) -> str:
    """In the largest unit of which there are two."""
    size, unit = next((pair for pair in ((3600, "h"), (60, "min")) if seconds >= 2 * pair[0]), (1, "s"))
    return f"{max(seconds / size, 1):.0f} {unit}"
