"""Weka's ARFF, and KEEL's dialect of it. Weka parts values by commas, spaces or tabs, and `%` starts a comment."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from svmkit.base.arrays import Array
from svmkit.base.errors import InputError
from svmkit.data import limits
from svmkit.data.column import Column
from svmkit.data.table import Table, check_names

_RELATION = re.compile(r"^[ \t]*@relation[\s'\"]", re.IGNORECASE | re.MULTILINE)
_QUOTED = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
# A percent sign that ends a value, as in {5%,10%}, starts no comment.
_VALUE = rf"""{_QUOTED}|[^\s,'"{{}}%]++(?:%(?=\s*(?:[,}}]|$)))?"""
_VALUES = rf"(?:{_VALUE}|[\s,]++)*+"
_VALUE_OR_GAP = re.compile(rf"{_VALUE}|(?<![^,])(?=\s*(?:,|$))")
_SPECIAL = re.compile(r"""[\s'"{}%]""")
_ROW = re.compile(
    rf"(?:\{{(?P<sparse>{_VALUES})\}}[\s,]*|(?P<dense>{_VALUES}))(?:\{{\s*(?P<weight>[\d.eE+-]+)\s*\}}\s*)?(?:%.*)?"
)
_ATTRIBUTE = re.compile(
    rf"@attribute[\s,]*(?P<name>{_QUOTED}|[^\s{{]++)[\s,]*"
    rf"(?:\{{(?P<values>{_VALUES})\}}|(?:numeric|real|integer|string|date)\b)",
    re.IGNORECASE,
)
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t"}


@dataclass
class _ArffHeader:
    """`nominal` has the values of the nominal attributes, by position."""

    relation: str = ""
    names: list[str] = field(default_factory=list)
    nominal: dict[int, list[str]] = field(default_factory=dict)
    outputs: list[str] = field(default_factory=list)

    def target(self, sparse: bool) -> str | None:
        """KEEL's output; Weka's class of documents; or the class that Weka has put before the counts of words."""
        if marked := [name for name in ("@@class@@", *self.outputs) if name in self.names]:
            return marked[-1]
        words = "StringToWordVector" in self.relation or (sparse and list(self.nominal) == [0])
        return self.names[max(self.nominal)] if words and self.nominal else None


def recognises(text: str) -> bool:
    return bool(_RELATION.search(text, 0, 1_000_000))


def read(text: str, source: str) -> Table:
    """The table. Nominal attributes are categories even if they are numbers."""
    stripped = ((number, line.strip()) for number, line in enumerate(text.split("\n"), 1))
    lines = ((number, line) for number, line in stripped if line and not line.startswith("%"))
    header, data, place = _header(lines, source), dict(lines), f"{source}, line"
    if not data:
        raise InputError(f"{source} has no rows below a line @data.")
    limits.check_memory(source, len(data) * len(header.names) * limits.BYTES_PER_CELL)

    # What a sparse row omits is 0, or a nominal attribute's first value.
    omitted = np.array([header.nominal.get(j, ["0"])[0] for j in range(len(header.names))], object)
    grid, numbers = np.tile(omitted, (len(data), 1)), np.array(list(data))
    for row, (number, line) in zip(grid, data.items(), strict=True):
        _fill(row, line.replace("<null>", "?"), f"{place} {number}")
    for j, values in header.nominal.items():
        if strays := set(grid[:, j]) - {"?", *values}:
            first = next(number for number, cell in zip(numbers, grid[:, j], strict=True) if cell in strays)
            raise InputError(f"{place} {first}: a value is not among those that its @attribute line lists. Correct it.")
    columns = [
        Column(name, grid[:, j], numbers, place, categorical=j in header.nominal) for j, name in enumerate(header.names)
    ]
    return Table(source, columns, has_header=True, target=header.target(data[numbers[0]].startswith("{")))


def _fill(row: Array, line: str, place: str) -> None:
    """Write the line's values into the row."""
    if not _SPECIAL.search(line):
        values = line.split(",")
    elif not (match := _ROW.fullmatch(line)):
        values = []
    elif match["weight"] and not re.fullmatch(r"1\.?0*", match["weight"]):
        raise InputError(
            f"{place}: this row has a weight in braces. Make it an attribute, and name that with --weight."
        )
    elif match["sparse"] is None:
        values = _VALUE_OR_GAP.findall(match["dense"])
    else:
        pairs = re.findall(_VALUE, match["sparse"])
        if len(pairs) % 2 or not all(index.isdecimal() and int(index) < len(row) for index in pairs[::2]):
            raise InputError(f"{place}: expected pairs of an index below {len(row)} and a value. Correct the row.")
        row[list(map(int, pairs[::2]))] = list(map(_unquoted, pairs[1::2]))
        return
    # Weka passes over spare commas. Other programs write nothing between two for a missing value.
    values = values if len(values) == len(row) else list(filter(None, values))
    if len(values) != len(row):
        complaint = f"expected {len(row)} values, with quotes around any that holds a space or a comma"
        raise InputError(f"{place}: {complaint}. Correct the row.")
    row[:] = list(map(_unquoted, values))


def _unquoted(value: str) -> str:
    if not value.startswith(("'", '"')):
        return value or "?"
    return re.sub(r"\\(u[0-9a-fA-F]{4}|[0-7]{1,3}|.)", lambda escape: _unescaped(escape[1]), value[1:-1])


def _unescaped(code: str) -> str:
    if code[0] in "01234567":
        return chr(int(code, 8))
    return chr(int(code[1:], 16)) if len(code) > 1 else _ESCAPES.get(code, code)


def _header(lines: Iterator[tuple[int, str]], source: str) -> _ArffHeader:
    header = _ArffHeader()
    for number, line in lines:
        keyword = re.split(r"[\s%'\",]", line, maxsplit=1)[0].lower()
        if keyword == "@data":
            break
        if keyword == "@relation":
            header.relation = line
        elif keyword in ("@output", "@outputs"):
            header.outputs = [name.strip() for name in line[len(keyword) :].split(",")]
        elif keyword == "@attribute":
            if not (match := _ATTRIBUTE.match(line)):
                raise InputError(
                    f"{source}, line {number}: cannot read this attribute. Its type is numeric, string, date or "
                    "{a, b, …}, and a name or value that holds a space needs quotes."
                )
            if match["values"] is not None:
                header.nominal[len(header.names)] = list(map(_unquoted, re.findall(_VALUE, match["values"]) or "?"))
            name = match["name"]
            header.names.append(re.sub(r"\\(.)", r"\1", name[1:-1]).strip() if name[0] in "'\"" else name)
    if not header.names:
        raise InputError(f"{source} has no line @attribute.")
    check_names(header.names, source)
    return header
