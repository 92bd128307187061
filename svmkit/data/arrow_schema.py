"""The units of durations. Parquet has no such type, so writers keep them in a copy of Arrow's schema.

That copy is a FlatBuffer, laid out by Arrow's Message.fbs and Schema.fbs, which give the numbers below.
"""

import struct
from base64 import b64decode

_MESSAGE_HEADER, _SCHEMA_FIELDS, _FIELD_KIND, _FIELD_TYPE, _DURATION_UNIT = 2, 1, 2, 3, 0
_DURATION, _MILLISECOND = 18, 1
_TIME_UNITS = "s", "ms", "us", "ns"


def duration_units(stored: bytes) -> dict[int, str]:
    """The unit of each column of durations, by its position."""
    message = b64decode(stored)
    # A length comes first, and since Arrow 0.15 a marker before that.
    message = message[8:] if message.startswith(b"\xff" * 4) else message[4:]

    def number(at: int, form: str = "<I") -> int:
        return struct.unpack_from(form, message, at)[0]

    def follow(at: int) -> int:
        return at + number(at)

    def slot(table: int, index: int) -> int:
        """Where a table's entry is, or 0 if it has its default."""
        layout, entry = table - number(table, "<i"), 4 + 2 * index
        offset = number(layout + entry, "<H") if entry < number(layout, "<H") else 0
        return offset and table + offset

    fields, units = follow(slot(follow(slot(follow(0), _MESSAGE_HEADER)), _SCHEMA_FIELDS)), {}
    for position in range(number(fields)):
        field = follow(fields + 4 + 4 * position)
        if message[slot(field, _FIELD_KIND)] == _DURATION:
            unit = slot(follow(slot(field, _FIELD_TYPE)), _DURATION_UNIT)
            units[position] = _TIME_UNITS[number(unit, "<h") if unit else _MILLISECOND]
    return units
