"""Tells row numbers and IDs from measurements and categories."""

import re
from collections.abc import Sequence

import numpy as np

from svmkit.base.arrays import Array
from svmkit.data.column import Column
from svmkit.data.table import Table, default_name

_ROWS_JUDGED = 1000
"""A cluster's tally knows so many, and so comes to the same verdict."""
FEWEST_IDS = 20
_FEWEST_NAMED, _FEWEST_COUNTED, _FEWEST_CODES = 4, 20, 50
_FIRST_NUMBERS, _LONG_NUMBER = (0, 1, 101, 1000, 1001), 10_000
_WIDE_GAP = 10

_THING = (
    "row|line|record|rec|entry|obs|observation|case|sample|specimen|subject|participant|patient|person|respondent|"
    "student|employee|emp|member|customer|cust|client|user|passenger|account|acct|order|invoice|ticket|transaction|"
    "policy|claim|loan|item|product|serial|sequence|seq|ref|reference|registration|phone|id"
)
# These match a name in lower case, with a space between its words.
_ID_NAME = re.compile(
    r"(.* )?(id|ids|uid|uuid|guid|identifier|key|pk)( \d+)?|id .*|.+ (no|nr)|(no|nr|num|number|#|№|nº|n°)"
    rf"|(.* )?({_THING}) ?(id|no|nr|num|number|code|index|idx|#)|{_THING}|index|idx|row ?names?|sno|seqn|mrn|.*nummer"
)
_AMOUNT_OR_ID = re.compile("claim|loan|order|invoice|ticket|transaction|policy|account|product|item|sample")
_SAVED_INDEX = re.compile(r"unnamed 0( \d+)?|index level \d+|level 0")
_MEASURE = re.compile(
    r"[a-hj-mo-z]|(?:[a-z]|feat|feature|var|col) ?\d+|(.* )?(time|second|sec|minute|min|hour|day|week|month|quarter|"
    r"year|period|step|cycle|epoch|age|dose|dosage|size|length|width|height|depth|weight|mass|distance|speed|angle|"
    r"temp|temperature|pressure|load|level|score|rank|count|amount|quantity|price|cost|value|rate|percent|position|"
    r"duration|experience|income|area|volume|voltage|frequency|concentration|kg|mg|km|cm|mm|ms|ml)s?( .*)?"
)


def never_recurs(text: Column) -> bool:
    """Whether nearly each cell is a category of its own, from which nothing carries over to new rows."""
    return len(text.counts) >= max(FEWEST_IDS, 0.9 * sum(text.counts.values()))


def identifiers_among(numeric: Sequence[Column], table: Table, alone: bool) -> list[Column]:
    """The columns that number or name the rows. If the table has one input `alone`, only its name can tell."""
    return [column for column in numeric if _identifies(column, table, alone)]


def _identifies(column: Column, table: Table, alone: bool) -> bool:
    name, first = _words(column.name), column is table.columns[0]
    nameless = first and column.name == default_name(0)
    # pandas leaves the name of its index empty.
    index = (nameless and table.has_header and table.names[1:2] != [default_name(1)]) or _SAVED_INDEX.fullmatch(name)
    named = _ID_NAME.fullmatch(name) and column.name != "NO"  # nitric oxide
    if not (first or index or named) or column.unit or not column.filled_count:
        return False
    if (column.values[~column.empty] % 1).any():
        return False
    values, rows = column.first_values(_ROWS_JUDGED)
    distinct = len(values) >= 0.9 * rows
    counts = len(values) > 1 and values[0] in (0, 1) and (np.diff(values) == 1).all()
    if index:
        return distinct or bool(counts)  # frames that were joined count again from 0
    if named:
        return (
            distinct and len(values) >= _FEWEST_NAMED and not (_AMOUNT_OR_ID.fullmatch(name) and _are_amounts(values))
        )
    # A bare matrix is all features.
    if alone or not distinct or not (table.has_header or column.cells.dtype == object):
        return False
    if _number_the_rows(values) and len(values) == rows >= _FEWEST_COUNTED:
        return not names_a_measurement(column.name)
    return nameless and _are_serial_codes(values, repeats=len(values) < 0.98 * rows)


def names_a_measurement(name: str) -> bool:
    """By its words, or by a unit in brackets. `X` is R's name for row names that were saved."""
    return "(" in name or (bool(_MEASURE.fullmatch(_words(name))) and name != "X")


def _number_the_rows(values: Array) -> bool:
    """Whether the values count by one, up or down, from a usual first number. Years count too, but start elsewhere."""
    steps = set(np.diff(values))
    return steps in ({1}, {-1}) and (values.min() in _FIRST_NUMBERS or values.min() >= _LONG_NUMBER)


def _are_amounts(values: Array) -> bool:
    """Amounts differ in their number of digits, and leave wide gaps. Numbers that were issued do not do both."""
    return len(str(int(values.min()))) != len(str(int(values.max()))) and np.ptp(values) > _WIDE_GAP * len(values)


def _are_serial_codes(values: Array, repeats: bool) -> bool:
    """Whether long numbers were issued in turn. Measured ones are round, or else hardly repeat and come in no runs."""
    if len(values) < _FEWEST_CODES or np.median(values) < 100_000 or np.mean(values % 10 == 0) > 0.3:
        return False
    steps = np.diff(values)
    if (steps > 0).all() or (steps < 0).all():
        return bool(np.median(abs(steps)) == 1)  # any measurement may be sorted
    return repeats or bool(np.mean(steps > 0) > 0.65)


def _words(name: str) -> str:
    return " ".join(re.findall(r"[^\W_]+°?|[#№]", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()))
