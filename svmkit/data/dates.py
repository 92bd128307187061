"""Reading dates and times as they are typed, into seconds since 1970."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from itertools import islice

import numpy as np

from svmkit.base.arrays import Array
from svmkit.data.column import Column

DAY_FIRST, MONTH_FIRST = ORDERS = "day first", "month first"

MONTHS = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
]
_NAME, _DAY, _YEAR = r"(?P<name>[a-z]{3,9})\.?", r"(?P<day>\d\d?)(?:st|nd|rd|th)?", r"(?P<year>\d{4}|\d\d)"
_CLOCK = (
    r"(?:(?:,? +|T)(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d(?:\.\d+)?))? ?(?:(?P<half>[ap])\.?m\.?)?"
    r" ?(?:Z|UTC|GMT)?(?:(?P<sign>[-+])(?P<zone>\d\d):?(?P<zone_minutes>\d\d)?)?)?"
)
_NOTATIONS = [
    re.compile(rf"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?{date}{_CLOCK}", re.IGNORECASE)
    for date in (
        r"(?P<year>\d{4})[-/.](?P<month>\d\d?)[-/.](?P<day>\d\d?)",
        rf"(?P<first>\d\d?)[-/](?P<next>\d\d?)[-/]{_YEAR}",
        # With points the day is always first. 1.2.10 is a version.
        rf"(?=\d\d\.\d\d\.|.*\d{{4}})(?P<day>\d\d?)\. ?(?P<month>\d\d?)\. ?{_YEAR}",
        rf"{_DAY}\.?[- /]?{_NAME},?[- /]?{_YEAR}",
        rf"{_NAME}[- ](?:{_DAY},?[- ])?{_YEAR}",
        r"(?P<year>(?:19|20)\d\d)-(?P<month>\d\d)",
        r"(?P<year>(?:19|20)\d\d)(?P<month>\d\d)(?P<day>\d\d)",
    )
]
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d")
FIRST_SHORT_YEAR = 1969
"""As in POSIX, 69 is 1969 and 68 is 2068."""
_CELLS_JUDGED, _FEWEST_NUMBERS, _LONGEST = 1000, 3, 64
_FIRST_NUMBER, _LAST_NUMBER = 1900_01_01, 2099_12_31
_EVEN = 31 / 28
"""The steps of a regular series differ by no more than months do."""
_REMEDY = "Write it as 2024-01-31, or empty it."


def holds_dates(column: Column, numbers: bool) -> bool:
    """Whether most different cells are dates. In a column of `numbers`, all must be like 20240131."""
    if numbers and not _FIRST_NUMBER <= np.fmin.reduce(column.values) <= np.fmax.reduce(column.values) <= _LAST_NUMBER:
        return False
    cells = list(islice(column.counts, None if numbers else _CELLS_JUDGED))
    dates = np.isfinite(_readings(cells)).any(axis=1)
    return bool(len(cells) >= _FEWEST_NUMBERS and dates.all() if numbers else 2 * dates.sum() > len(cells))


def orders_of(columns: Sequence[Column]) -> tuple[dict[str, str], dict[str, str]]:
    """Whether each column has the day or the month first, or "" if no cell depends on it; and the guesses, in words.

    Its own cells decide, else the other columns. Failing that, it is the order that makes a regular series.
    """
    orders = {column.name: _proved_order(column) for column in columns}
    proved, guesses = set(orders.values()) - {""}, {}
    for column in columns:
        both = _both_ways(column)
        if orders[column.name] or not (doubtful := abs(both[:, 0] - both[:, 1]) > 0).any():
            continue
        regular = [order for order, times in zip(ORDERS, both.T, strict=True) if _is_regular(times)]
        orders[column.name] = order = min(proved) if len(proved) == 1 else [*regular, DAY_FIRST][0]
        if len(proved) != 1:
            row = int(doubtful.argmax())
            day = both[row, ORDERS.index(order)].astype("datetime64[s]").astype("datetime64[D]")
            guesses[column.name] = f"{order}, so {column.words[row]} is {day}"
    return orders, guesses


def seconds_of(column: Column, order: str, remedy: str = _REMEDY) -> Array:
    """Each cell's time, and NaN if it is empty. A time with a zone is taken in UTC. Any other cell is an error."""
    both, filled = _both_ways(column), ~column.empty
    if (faulty := filled & np.isnan(both).all(axis=1)).any():
        raise column.error(int(faulty.argmax()), f"is not a date. {remedy}")
    if not (order := order or _proved_order(column)) and (doubtful := abs(both[:, 0] - both[:, 1]) > 0).any():
        raise column.error(int(doubtful.argmax()), f"could have the day or the month first. {_REMEDY}")
    seconds = both[:, int(order == MONTH_FIRST)]
    if (faulty := filled & np.isnan(seconds)).any():
        raise column.error(int(faulty.argmax()), f"does not have the {order}, as the training dates had. {_REMEDY}")
    return seconds


def _both_ways(column: Column) -> Array:
    readings, rows = column.parsed(_readings)
    return readings[rows]


def _proved_order(column: Column) -> str:
    valid = np.isfinite(_both_ways(column))
    proofs = {order: rows for k, order in enumerate(ORDERS) if (rows := valid[:, k] & ~valid[:, 1 - k]).any()}
    if len(proofs) > 1:
        usual, rare = sorted(proofs, key=lambda order: -proofs[order].sum())
        other = column.words[int(proofs[usual].argmax())]
        raise column.error(int(proofs[rare].argmax()), f"has the {rare}, but {other!r} has the {usual}. {_REMEDY}")
    return next(iter(proofs), "")


def _is_regular(times: Array) -> bool:
    steps = np.diff(np.unique(times[np.isfinite(times)]))
    return len(steps) > 1 and steps.max() <= _EVEN * steps.min()


def _readings(cells: Sequence[str]) -> Array:
    """Each cell's seconds with the day first, and with the month first. NaN where that makes no date."""
    return np.array(list(map(_reading, cells))).reshape(-1, 2)


def _reading(cell: str) -> tuple[float, float]:
    if _ISO_DATE.match(cell):
        with suppress(ValueError):  # the usual case, and ten times as fast
            time = datetime.fromisoformat(cell)
            return (seconds := time.replace(tzinfo=time.tzinfo or UTC).timestamp()), seconds
    match = None if len(cell) > _LONGEST else next(filter(None, (it.fullmatch(cell) for it in _NOTATIONS)), None)
    if match is None:
        return np.nan, np.nan
    parts = {name: text.lower() for name, text in match.groupdict().items() if text}
    if "first" in parts:
        return _seconds(parts, parts["first"], parts["next"]), _seconds(parts, parts["next"], parts["first"])
    named = (str(k) for k, month in enumerate(MONTHS, 1) if month.startswith(parts["name"]))
    return (seconds := _seconds(parts, parts.get("day", "1"), parts.get("month") or next(named, "0"))), seconds


def _seconds(parts: Mapping[str, str], day: str, month: str) -> float:
    year, hour, minute = (int(parts.get(name, 0)) for name in ("year", "hour", "minute"))
    if len(parts["year"]) == 2:
        year = FIRST_SHORT_YEAR + (year - FIRST_SHORT_YEAR) % 100
    if "half" in parts:
        hour = hour % 12 + 12 * (parts["half"] == "p")
    zone = (3600 * int(parts.get("zone", 0)) + 60 * int(parts.get("zone_minutes", 0))) * int(
        f"{parts.get('sign', '')}1"
    )
    try:
        start = datetime(year, int(month), int(day), hour, minute, tzinfo=UTC)
    except ValueError:
        return np.nan
    return start.timestamp() + float(parts.get("second", 0)) - zone
