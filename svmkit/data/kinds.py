"""What each input column holds: numbers, categories, free text, dates, or nothing to learn from."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from svmkit.base.errors import InputError
from svmkit.data.column import Column
from svmkit.data.dates import holds_dates, orders_of, seconds_of
from svmkit.data.identifiers import identifiers_among, never_recurs
from svmkit.data.limits import MAX_CATEGORIES
from svmkit.data.table import Table
from svmkit.data.words import is_free_text


@dataclass(eq=False)
class Kinds:
    """A table's input columns, sorted by what they hold."""

    numbers: list[Column] = field(default_factory=list)
    categories: list[Column] = field(default_factory=list)
    texts: list[Column] = field(default_factory=list)
    dates: list[Column] = field(default_factory=list)
    identifiers: list[Column] = field(default_factory=list)
    """Row numbers and IDs, which are left out."""
    too_wide: list[Column] = field(default_factory=list)
    """Free text that is left out."""
    orders: dict[str, str] = field(default_factory=dict)
    guesses: dict[str, str] = field(default_factory=dict)
    """As `orders_of` gives them for the dates."""

    @classmethod
    def of(cls, inputs: Sequence[Column], table: Table, wanted: Collection[Column]) -> "Kinds":
        """A column that is `wanted` is never taken for IDs. A cell that does not suit its column is an error."""
        kinds = cls()
        for column in inputs:
            numeric = column.holds_numbers()
            if holds_dates(column, numeric):
                kinds.dates.append(column)
            elif numeric:
                column.numbers(f"Correct the cell, empty it, or {_leave_out(column)}")
                kinds.numbers.append(column)
            elif is_free_text(column, column in wanted):
                kinds.texts.append(column)
            else:
                check_categories(column, f"If they are IDs, {_leave_out(column)}")
                (kinds.categories if column in wanted or not never_recurs(column) else kinds.identifiers).append(column)
        numbering = identifiers_among([it for it in kinds.numbers if it not in wanted], table, alone=len(inputs) == 1)
        kinds.numbers = [column for column in kinds.numbers if column not in numbering]
        kinds.identifiers += numbering
        kinds.orders, kinds.guesses = orders_of(kinds.dates)
        for column in kinds.dates:
            seconds_of(column, kinds.orders[column.name], f"Correct the cell, empty it, or {_leave_out(column)}")
        return kinds


def check_categories(column: Column, remedy: str) -> None:
    if len(column.counts) > MAX_CATEGORIES:
        raise InputError(
            f"Column {column.name!r} has {column.amount(len(column.counts))} different values, such as "
            f"{next(iter(column.counts))[:40]!r}, and the limit is {MAX_CATEGORIES:,} categories. {remedy}"
        )


def _leave_out(column: Column) -> str:
    return f"leave the column out with --ignore {column.name!r}."
