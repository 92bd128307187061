"""Reading dates in a graph, in the notations of data/dates.py. ONNX cannot capture groups, so fields are counted."""

from functools import reduce
from operator import or_
from typing import Any

import numpy as np

from svmkit.data.dates import DAY_FIRST, FIRST_SHORT_YEAR, MONTH_FIRST, MONTHS
from svmkit.estimators.export.strings import looked_up, lowered, matches, tokens
from svmkit.estimators.export.tensor import Tensor

_MONTHS = {month[:3]: str(number) for number, month in enumerate(MONTHS, 1)}
_NAME, _DAY, _YEAR = rf"({'|'.join(_MONTHS)})[a-z]*\.?", r"\d\d?(st|nd|rd|th)?", r"(\d{4}|\d\d)"
_WEEKDAY = r"((mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
_CLOCK = r"((,? +|t)\d\d?:\d\d(:\d\d(\.\d+)?)? ?([ap]\.?m\.?)? ?(z|utc|gmt)?([-+]\d\d:?(\d\d)?)?)?"
_LETTERS = "abcdefghijklmnopqrstuvwxyz"
_DAYS_TO_1970 = 719_469


def seconds_of(cells: Tensor, empty: Any, order: str, column: str) -> Any:
    """Each cell's seconds since 1970, and NaN if it is empty. Any other cell fails the run."""
    cells = lowered(cells, [_LETTERS])
    a, b, c = _fields(cells, rf"\d{{1,4}}|{'|'.join(_MONTHS)}", 3)
    slashed = {DAY_FIRST: (c, b, a), MONTH_FIRST: (c, a, b)}
    notations = {
        r"\d{4}[-/.]\d\d?[-/.]\d\d?": (a, b, c),
        rf"\d\d?\. ?\d\d?\. ?{_YEAR}|{_DAY}\.?[- /]?{_NAME},?[- /]?{_YEAR}": (c, b, a),
        rf"{_NAME}[- ]{_DAY},?[- ]{_YEAR}": (c, a, b),
        rf"{_NAME}[- ]{_YEAR}": (b, a, 1),
        r"(19|20)\d\d-\d\d": (a, b, 1),
        r"(19|20)\d{6}": (a, b // 100, b % 100),
    } | ({rf"\d\d?[-/]\d\d?[-/]{_YEAR}": slashed[order]} if order else {})
    written = [matches(cells, f"{_WEEKDAY}({notation}){_CLOCK}") for notation in notations]
    year, month, day = (
        sum(used * field for used, field in zip(written, fields, strict=True))
        for fields in zip(*notations.values(), strict=True)
    )
    year = np.where(year < 100, FIRST_SHORT_YEAR + (year - FIRST_SHORT_YEAR) % 100, year)
    days = _days(year, month) + day
    valid = reduce(or_, written) & (month >= 1) & (month <= 12) & (day >= 1) & (days <= _days(year, month + 1))
    seconds = 86_400 * days + _time_of_day(tokens(cells, r"\d\d?:\d\d.*")[:, 0])
    complaint = f"a cell of {column} is not a date. Write it as 2024-01-31"
    return np.where(empty, np.nan, seconds.unless(~(valid | empty), complaint))


def _time_of_day(clock: Tensor) -> Any:
    """In seconds, and in UTC."""
    hour, minute, second = _fields(tokens(clock, r"\d\d?:\d\d(:\d\d(\.\d+)?)?")[:, 0], r"\d+(\.\d+)?", 3)
    hour = np.where(matches(clock, r".*[ap]\.?m.*"), hour % 12 + 12 * matches(clock, r".*p\.?m.*"), hour)
    zone_hours, zone_minutes = _fields(tokens(clock, r"[-+].*")[:, 0], r"\d\d", 2)
    zone = (1 - 2 * matches(clock, r".*-.*")) * (60 * zone_hours + zone_minutes)
    return 3600 * hour + 60 * (minute - zone) + second


def _fields(texts: Tensor, pattern: str, count: int) -> Any:
    """The first matches as numbers, with 0 for those that are missing."""
    found: Any = tokens(texts.then("StringConcat", [" 00" * count]), pattern)[:, :count]
    months = looked_up(found, _MONTHS, "")
    numbers = np.where(months == "", found, months).astype(float)
    return [numbers[:, k] for k in range(count)]


def _days(year: Any, month: Any) -> Any:
    """From 1970 to the day before a month's first. In years that start in March, a leap day comes last."""
    year, month = year - (month <= 2), (month + 9) % 12
    return 365 * year + year // 4 - year // 100 + year // 400 + (153 * month + 2) // 5 - _DAYS_TO_1970
