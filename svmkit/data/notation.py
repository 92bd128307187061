"""How a column writes its numbers: the decimal mark and the unit. `text` is a column's cells, one to a line."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from itertools import islice

from svmkit.base.arrays import Array
from svmkit.data.cells import CURRENCY_SIGNS, fitting_marks, is_number, split_unit, unit_key

_EITHER_WAY = r"[^\d\n.,]*[1-9]\d{0,2}[.,]\d{3}(?![\d.,]|[eE][-+\d])"
_TELLING = {mark: re.compile(rf"^(?!{_EITHER_WAY})[^\n{mark}]*+[{mark}].*", re.MULTILINE) for mark in ".,"}
_PLAIN_FRACTION = re.compile(r"^ *-?(?:0\.\d+|\d+\.(?:\d\d?|\d{4,})) *$", re.MULTILINE)
_HUNDREDS = re.compile(r"^[^\d\n.,]*[1-9]\d\d(?![\d.,])", re.MULTILINE)
_THOUSANDS = re.compile(r"^[^\d\n.,]*[1-9](?:|\d\d?(?=.\d\d0))([.,])\d{3}(?![\d.,])", re.MULTILINE)
_WHOLE = re.compile(r"^[^\d\n.,]*[1-9]\d?(?![\d.,])", re.MULTILINE)
_PADDED = re.compile(r"\.\d\d0")
_PAIR = re.compile(r" *([1-9]\d?),([1-9]|1\d) *")
_DOLLARS = re.compile(r"^[-( ]*[$£¥₹] *[1-9]\d{0,2},\d{3}\b", re.MULTILINE)
_MOST_WITNESSES = 50
_MOST_CODES, _MOST_UNITS = 20, 5
_MULTIPLES = re.compile(rf"[{CURRENCY_SIGNS}]?(?:k|M|B|bn|mn|mio|million|billion|thousand)|[{CURRENCY_SIGNS}]m")


def proved_marks(text: str) -> str:
    """The marks that some cell can only be read with: none, one or both."""
    if "," not in text and "." in text and _PLAIN_FRACTION.search(text):
        return "."
    fits = _fits(text, 10)
    return "".join(mark for mark in ".," if mark in fits)


def likely_mark(text: str) -> str:
    """For cells that prove nothing. Beside 950, both 1.200 and 1,200 are thousands, and so is $1,200 anywhere."""
    if not re.search(r"[.,]\d{3}", text):  # many times as fast as the patterns below
        return ""
    if (grouped := _THOUSANDS.search(text)) and _HUNDREDS.search(text):
        return "." if grouped[1] == "," else ","
    return "." if _DOLLARS.search(text) else ""


def default_mark(text: str) -> str:
    """For cells that no other column decides: the point. But who writes 12, and not 12.000, may mean 1200 by 1.200."""
    padded = _PADDED.search(text) and _WHOLE.search(text)
    return likely_mark(text) or "." * ("." in text and "," not in text and not padded)


def decimal_marks_of(columns: Iterable[Array]) -> str:
    """The marks of a table's columns of numbers, for those that cannot prove their own."""
    proved, likely = list[str](), set[str]()
    for text in map("\n".join, columns):
        if "," in text or ("." in text and "." not in proved):
            if not (fits := _fits(text, 1000) - {".,"}):
                likely.add(likely_mark(text))
            elif "" not in fits and not _could_be_choices(text):
                proved += fits
        if len(proved) > _MOST_WITNESSES:
            break
    return "".join(mark for mark in ".," if mark in (proved or likely))


def _could_be_choices(text: str) -> bool:
    """Whether the cells with a comma are like a form's ticked boxes: 1,2 and 2,4, but not just halves."""
    pairs = [_PAIR.fullmatch(match[0]) for match in islice(_TELLING[","].finditer(text), 100)]
    return all(it and int(it[1]) < int(it[2]) for it in pairs) and any(it and it[2] != "5" for it in pairs)


def _fits(text: str, most: int) -> set[str]:
    """The `fitting_marks` of the first cells that have a point or a comma, but for those like 1,234."""
    found = (islice(pattern.finditer(text), most) for mark, pattern in _TELLING.items() if mark in text)
    cells = {match[0] for matches in found for match in matches}
    return {fitting_marks(split_unit(cell)[0]) for cell in cells if any(map(str.isdigit, cell))}


def unit_of(counts: Mapping[str, int]) -> str:
    """The unit of a column with these cells, if they are quantities. A cell in another unit is then a mistake."""
    units, spaced, bare = Counter[str](), 0, 0
    for word, times in counts.items():
        number, unit = split_unit(word)
        if unit:
            units[unit] += times
            spaced += times * (" " in word or not unit.isalpha())
        elif is_number(number):
            bare += times
    if not units:
        return ""
    unit, filled = units.most_common(1)[0][0], sum(counts.values())
    keys = {spelling: unit_key(spelling) for spelling in units}
    own = sum(times for spelling, times in units.items() if keys[spelling] == keys[unit])
    is_sign = re.fullmatch(f"[%{CURRENCY_SIGNS}]", unit)
    # Among bare numbers, a few letters are slips or codes, such as 12a and 5more.
    if own <= bare and (unit == "%" or not is_sign):
        return ""
    if own + bare == filled or (is_sign and units.total() + bare == filled):
        return unit
    # Seats such as 12A and 14C are categories, and so are a few values that recur, such as 512 GB and 1 TB.
    varied, nearly_all = len(counts) > min(_MOST_CODES, max(4, filled / 2)), min(0.9 * filled, filled - 1)
    mixed = spaced + bare >= nearly_all and len(set(keys.values())) <= _MOST_UNITS
    return unit if varied and (own + bare >= nearly_all or mixed) else ""


def is_multiple(unit: str) -> bool:
    """Whether the unit is like the k of 12k, beside which a bare 950 is not in that unit."""
    return bool(_MULTIPLES.fullmatch(unit_key(unit)))


def adapted_marks(remembered: Mapping[str, str], proved: Mapping[str, str], strangers: set[str]) -> dict[str, str]:
    """The marks for a new file's columns, from those of the training file and those that the new cells prove.

    A column without proof follows the columns that had its mark in training. If they prove nothing either, it keeps
    its mark, unless `strangers`, the marks of columns that the model has never seen, put that in doubt.
    """
    now: dict[str, set[str]] = {}
    for name, mark in remembered.items():
        now.setdefault(mark, set()).update(proved.get(name, ""))
    follow = {mark: "".join(sorted(found or {*mark, *strangers}, reverse=True)) for mark, found in now.items()}
    return {name: proved.get(name) or follow[mark] for name, mark in remembered.items()}
