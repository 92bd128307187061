"""What the text of a cell means: nothing, a number, a number with a unit, or a word."""

import math
import re
from collections.abc import Iterable
from unicodedata import normalize

SPREADSHEET_ERRORS = frozenset(
    re.findall(
        r"\S+",
        """#DIV/0! #N/A #NAME? #NULL! #NUM! #REF! #VALUE! #SPILL! #CALC! #FIELD! #BLOCKED! #CONNECT! #BUSY! #UNKNOWN!
        #GETTING_DATA #ERROR! #NV #WERT! #BEZUG! #ZAHL! #VALEUR! #NOM? #NOMBRE! #N/D #¡DIV/0! #¡VALOR! #¡REF! #¡NUM!
        #¿NOMBRE? #VALOR! #VALORE! #RIF! #NOME? #NÚM! #N/B #DEEL/0! #WAARDE! #VERW! #NAAM? #GETAL!""",
    )
)
"""What Excel and its kin save for a formula that failed, in the commonest languages."""
EMPTY = SPREADSHEET_ERRORS | {"", "?", "NA", "N/A", "n/a", "<NA>", "NaN", "nan", "NaT", "NULL", "null"}

# A number for each decimal mark. The other mark, a space or an apostrophe may group the thousands, in India by twos.
_NUMBER = {
    mark: re.compile(
        rf"[-+−]?(?:(?:\d+(?:[{mark}]\d*)?|[{mark}]\d+)(?:[eE][-+]?\d+)?"
        rf"|[1-9](?:\d{{0,2}}(?:[{group}\s'’]\d{{3}})+{lakhs})(?:[{mark}]\d*)?)"
    )
    for mark, group, lakhs in [(".", ",", r"|\d?(?:,\d\d)+,\d{3}"), (",", ".", "")]
}
_GROUPING = {".": re.compile(r"[,\s'’]"), ",": re.compile(r"[.\s'’]")}

CURRENCY_SIGNS = "$¢£¥฿₠-⃀￥￡"
_CURRENCY = (
    rf"[A-Z]{{0,3}}[{CURRENCY_SIGNS}]|(?:Rs|Rp|kr|Fr)\.?"
    r"|(?:USD|EUR|GBP|JPY|CHF|CNY|INR|CAD|AUD|NZD|SEK|NOK|DKK|PLN|CZK|BRL|MXN|ZAR|SGD|HKD|KRW|AED)(?=\s)"
)
_LETTER = rf"(?:[^\W\d_]|[%‰°/{CURRENCY_SIGNS}])"
_QUANTITY = re.compile(
    rf"(?P<open>\()?(?P<sign>[-+−]?)\s*(?P<before>{_CURRENCY}|%)?\s*(?P<inner>\()?"
    r"(?P<number>[-+−]?[.,]?\d(?:[\d.,'’]|\s(?=\d))*+(?:[eE][-+]?\d+)?+)(?(inner)\s*\))"
    # Without cents, a minus at the end is more likely a grade or an open range, as in 2- and 65-.
    r"(?P<minus>(?<=[.,]\d\d)-)?"
    rf"\s*(?P<after>{_LETTER}+(?:\.? {_LETTER}+)?[23.]?)?(?(open)\s*\))"
)
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_NO_UNIT = re.compile(rf"st|nd|rd|th|[ap]\.?m\.?|/.|{_MONTH}", re.IGNORECASE)
_DECORATED = re.compile(
    rf"(?!\d+(?:,\d\d?){{2,}}$)[-+−('{CURRENCY_SIGNS}\s]*\d[\d.,\s]*[)'%{CURRENCY_SIGNS}\s-]*|[-+]?inf(?:inity)?",
    re.IGNORECASE,
)
_DATE = re.compile(
    rf"(?:\d{{4}}[-/.]\d\d?[-/.]\d\d?|\d{{4}}-[01]\d|\d\d?[-/.] ?\d\d?[-/.] ?(?:\d\d){{1,2}}"
    rf"|\d\d?\.?[- ]{_MONTH}[- ]\d+|{_MONTH}[- ](?:\d\d?,? )?\d+)(?:,?[ T]\d\d?:\d\d.*)?",
    re.IGNORECASE,
)


def is_empty(cell: str) -> bool:
    """Whether the cell is blank, or a usual way to say that a value is missing."""
    return cell.strip() in EMPTY


def is_number(cell: str) -> bool:
    """Whether the cell is a number under either decimal mark."""
    return bool(_NUMBER["."].fullmatch(cell := cell.strip()) or _NUMBER[","].fullmatch(cell))


def is_pair(cell: str) -> bool:
    """Whether the cell could be a point or a range, as `(3,4)` could."""
    return bool(re.fullmatch(r"\(\d+,\d+\)", cell.strip()))


def is_date(cell: str) -> bool:
    """Whether the cell is a date in a usual notation, with or without a time."""
    return bool(_DATE.fullmatch(cell.strip()))


def resembles_number(cell: str) -> bool:
    """Whether the cell is meant as a quantity, as `5%`, `$3` and `inf` are. `400nm` could be a column's name."""
    return is_number(cell) or (bool(_DECORATED.fullmatch(cell.strip())) and not is_date(cell))


def split_unit(cell: str) -> tuple[str, str]:
    """The number and any unit of a cell such as `5 kg` or `-$3`. Any other cell comes back as it is.

    Accountants write −0.44 as `(0.44)` or `0.44-`.
    """
    match = _QUANTITY.fullmatch(cell := cell.strip())
    if not match or _NO_UNIT.fullmatch(match["after"] or ""):
        return cell, ""
    number = "-" * sum(map(bool, match.group("open", "inner", "minus"))) + match["sign"] + match["number"]
    return (number, (match["before"] or "") + (match["after"] or "")) if is_number(number) else (cell, "")


def unit_key(unit: str) -> str:
    """What the spellings of a unit share, as `Years` and `year` do. Case tells mega from milli, and bytes from bits."""
    unit = normalize("NFKC", unit).replace(" ", "").replace(".", "")
    if len(unit) > 3 or not {"M", "B"} & set(unit):
        unit = unit.lower()
    return re.sub(r"(?<=\w\w)s$", "", unit)


def parse_number(cell: str, marks: str = ".") -> float:
    """The cell's value; NaN for a word, or where the possible decimal marks give different values."""
    cell = cell.strip()
    readings = {
        float(_GROUPING[mark].sub("", cell).replace(",", ".").replace("−", "-"))
        for mark in marks
        if _NUMBER[mark].fullmatch(cell)
    }
    return readings.pop() if len(readings) == 1 else math.nan


def fitting_marks(cell: str) -> str:
    """The decimal marks under which the cell is a number."""
    return "".join(mark for mark in ".," if _NUMBER[mark].fullmatch(cell.strip()))


def decimal_marks(cells: Iterable[str]) -> str:
    """The decimal mark that these cells prove, or both where `1,234` could be read either way."""
    proved = set(map(fitting_marks, cells)) & {".", ","}
    return proved.pop() if len(proved) == 1 else ".,"


def meaning(word: str, marks: str = ".,", fold: bool = True) -> float | str:
    """What the spellings of one value share: its number, or its text in one Unicode form and, with `fold`, one case."""
    value = parse_number(word, marks)
    value = parse_number(word, ".,") if math.isnan(value) else value
    if abs(value) < 2**53:  # past that, different codes would round to one float
        return value
    word = normalize("NFC", re.sub(r"\s", " ", word))
    # The case of a single letter often is its meaning, as in the mushroom data or a key of music.
    return normalize("NFKC", normalize("NFKC", word).casefold()) if fold and len(word) > 1 else word
