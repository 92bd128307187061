"""Tables in text, with any usual separator. This finds the separator, and `layout` the title and the header."""

import re

from svmkit.base.errors import InputError
from svmkit.data import aligned, wide
from svmkit.data.layout import table_from_grid
from svmkit.data.splitting import TextRows, steadiest
from svmkit.data.table import Table

_SEPARATORS = ",|;\t"
_NO_SEPARATOR = "\x1f"
"""For a single column, in which a comma can only be a character."""
_SAMPLE_CHARACTERS = 200_000
_FEWEST_SAMPLE_LINES = 8
_SAMPLE_LINES = 200
_QUOTED_CELL = re.compile(r'(?<![^,;\t|\n]) *+"(?:[^"]++|"")*+"')
_ROW = re.compile(rf'(?:[^"\n,;\t| ]++|{_QUOTED_CELL.pattern}|.)++')
_QUOTED_WORD = r'(?<!\S)"(?:[^"\n]++|"")*+"(?!\S)'
_DECIMAL_COMMA = re.compile(r"^[-+ \d.]*,[-+ \d.eE]+(?=[;\t|])|(?<=[;\t|])[-+ \d.]*,[-+ \d.eE]+(?![^;\t|])")
_TIGHT_SEPARATOR = re.compile(r"[^\s,][;\t|]+\S")
_EXCELS_HINT = re.compile(r"sep=[,;\t|](?=\n)")


def read(text: str, source: str, header: bool | None) -> Table:
    """The table in this text."""
    text = text[5:] if _EXCELS_HINT.match(text) else text
    sample = _sample(text)
    separator = _separator(sample)
    if gap := aligned.gap(sample, separator):
        text, separator = aligned.with_tabs(text, gap, _QUOTED_WORD), "\t"
    elif separator == "," and aligned.is_in_doubt(sample):
        raise InputError(
            f"{source}: cannot tell whether commas or spaces separate the cells of {sample[0].strip()[:40]!r}. "
            "Add a header with the same separator."
        )
    rows = TextRows.of(text, separator or _NO_SEPARATOR, source)
    return wide.read(rows, source, header) or table_from_grid(rows.grid(), rows.lengths, rows.lines, source, header)


def read_lines(text: str, source: str, header: bool | None) -> Table:
    """A table of one column, whose cells may hold spaces and commas."""
    rows = TextRows.of(text, _NO_SEPARATOR, source)
    return table_from_grid(rows.grid(), rows.lengths, rows.lines, source, header is not False)


def _sample(text: str) -> list[str]:
    """The first rows without their quoted text, in which a separator is only a character."""
    sample: list[str] = []
    for row in _ROW.finditer(text):
        if row[0].strip():
            sample.append(re.sub(_QUOTED_WORD, "x", _QUOTED_CELL.sub("x", row[0])) if '"' in row[0] else row[0])
        if len(sample) >= (_SAMPLE_LINES if row.end() < _SAMPLE_CHARACTERS else _FEWEST_SAMPLE_LINES):
            break
    return sample or [""]


def _separator(rows: list[str]) -> str | None:
    """The separator, if most rows have one. A title, decimal commas and commas in prose have no say."""
    separated, body = re.compile(r"[,;\t|]").search, rows[len(rows) // 2 :]
    if 2 * sum(map(bool, map(separated, body))) < max(len(body), 1):
        return None
    sample = list(filter(separated, rows))
    if len(present := [mark for mark in _SEPARATORS if any(mark in row for row in sample)]) == 1:
        return present[0]
    sample = [_DECIMAL_COMMA.sub("0", row) for row in sample]
    # Beside a separator that every row has, a comma and a space are prose, as in `Smith, J;80`.
    if all(map(_TIGHT_SEPARATOR.search, sample)):
        sample = [row.replace(", ", " ") for row in sample]
    typical = set(sample[len(sample) // 2]) & set(_SEPARATORS)
    return steadiest([row for row in sample if typical & set(row)], _SEPARATORS)
