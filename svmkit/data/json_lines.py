"""JSON Lines: an object on each line, whose keys name the columns."""

import json
import re
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import numpy as np

from svmkit.base.arrays import Array
from svmkit.base.errors import InputError
from svmkit.data import limits
from svmkit.data.column import Column
from svmkit.data.notation import decimal_marks_of
from svmkit.data.table import Table, check_names

SUFFIXES = (".jsonl", ".ndjson", ".json")
_START = re.compile(r'\s*(?:\[\s*)?\{\s*(?:"(?:[^"\\\n]|\\.)*"\s*:|\}\n)')
_REMEDY = 'Write one object on each line, as pandas does with to_json(orient="records", lines=True).'


def recognises(text: str) -> bool:
    """Whether the text starts as JSON does. If it is JSON of another shape, `read` says so."""
    return bool(_START.match(text))


def read(text: str, source: str) -> Table:
    """The table. A key that a line lacks, or a null, is an empty cell."""
    place = f"{source}, line"
    rows = {n: _record(line, f"{place} {n}") for n, line in enumerate(text.split("\n"), 1) if line.strip()}
    keys, lines = _keys(rows.values()), np.array(list(rows))
    limits.check_memory(source, 8 * len(rows) * len(keys))
    values = {key.strip(): [row.get(key) for row in rows.values()] for key in keys}
    nested = frozenset(name for name, own in values.items() if {list, dict} & set(map(type, own)))
    if len(nested) == len(values):
        raise InputError(f"{source} is JSON, but no key holds a number or text. {_REMEDY}")
    check_names([key.strip() for key in keys], source)
    cells = {name: _cells(own) for name, own in values.items()}
    marks = decimal_marks_of([own for own in cells.values() if own.dtype == object])
    columns = [Column(name, own, lines, place, marks) for name, own in cells.items()]
    return Table(source, columns, has_header=True, nested=nested)


def _record(line: str, place: str) -> dict[str, Any]:
    try:
        record = json.loads(line)
    except (ValueError, RecursionError) as error:
        raise InputError(
            f"{place}: this is not a whole JSON object ({getattr(error, 'msg', error)}). {_REMEDY}"
        ) from None
    if not isinstance(record, dict):
        raise InputError(f"{place}: this is JSON, but not an object. {_REMEDY}")
    return record


def _keys(records: Iterable[dict[str, Any]]) -> list[str]:
    """All keys. One that the first lines omit goes before those that follow it, so that the target stays last."""
    keys: list[str] = []
    known: set[str] = set()
    for record in records:
        if known.issuperset(record):
            continue
        new: list[str] = []
        for key in record:
            if key not in known:
                new.append(key)
            elif new:
                at = keys.index(key)
                keys[at:at], new = new, []
        keys += new
        known.update(record)
    return keys


def _cells(values: list[Any]) -> Array:
    """Numbers stay numbers, unless a float would round one, as it would a long ID. All else becomes text."""
    kinds = set(map(type, values))
    if kinds == {int}:
        with suppress(OverflowError):
            return np.array(values, np.int64)
    if kinds <= {int, float, type(None)} and not any(type(value) is int and abs(value) > 2**53 for value in values):
        return np.array(values, float)
    return np.array(["" if value is None else str(value) for value in values], object)
