"""One column of a table, read as numbers or as categories. Its errors name the line at fault."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import count
from typing import Any, TypeVar

import numpy as np
from numpy.typing import DTypeLike

from svmkit.base.arrays import Array
from svmkit.base.caching import Caching
from svmkit.base.errors import InputError
from svmkit.data.cells import (
    EMPTY,
    is_empty,
    is_number,
    is_pair,
    meaning,
    parse_number,
    resembles_number,
    split_unit,
    unit_key,
)
from svmkit.data.notation import default_mark, is_multiple, proved_marks, unit_of

T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class Column(Caching):
    """Cells under a name: an object array of text as typed, or numbers from a source that has types."""

    name: str
    cells: Array
    lines: Array
    """Where each cell is in its source."""
    place: str | Callable[[int], str]
    """What precedes a line's number in a message, such as `iris.csv, line`; or a function that words both."""
    decimal_marks: str | None = None
    """The marks that the table's columns prove, which may be none; or None for a format that only has the point."""
    categorical: bool = False
    """Whether the file declares these cells to be categories, even if they are numbers."""
    given_marks: str | None = None
    given_unit: str | None = None
    """These take the place of what the cells suggest."""

    @cached_property
    def proved_marks(self) -> str:
        """The decimal marks that these cells themselves prove."""
        return proved_marks("\n".join(self.cells)) if self.cells.dtype == object else ""

    @cached_property
    def marks(self) -> str:
        """The decimal mark that the cells are read with. With none or both, a cell such as 1,234 is refused."""
        if self.given_marks is not None or self.cells.dtype != object:
            return self.given_marks or ""
        if self.decimal_marks is None:
            return "."
        if self.proved_marks or len(self.decimal_marks) == 1:
            return self.proved_marks or self.decimal_marks
        return default_mark("\n".join(self.cells))

    @cached_property
    def unit(self) -> str:
        """The currency, percent sign or unit that comes with the numbers, if any."""
        if self.given_unit is not None or self.cells.dtype != object or self.categorical or self._plain is not None:
            return self.given_unit or ""
        return unit_of(self.counts) if any(split_unit(cell)[1] for cell in self._sample()) else ""

    def read_with(self, marks: str | None, unit: str | None) -> "Column":
        """The column under this decimal mark and this unit. None leaves either to the cells."""
        if self.cells.dtype != object:
            return replace(self, given_unit=unit) if unit else self
        if marks in (None, self.marks) and unit in (None, self.unit):
            return self
        return replace(self, given_marks=self.marks if marks is None else marks, given_unit=unit)

    def take(self, rows: Array) -> "Column":
        part = replace(
            self, cells=self.cells[rows], lines=self.lines[rows], given_marks=self.marks, given_unit=self.unit
        )
        # A fold need not parse its cells again.
        vars(part).update({name: vars(self)[name][rows] for name in ("values", "empty") if name in vars(self)})
        if "_coded" in vars(self):
            vars(part)["_coded"] = self._coded[0], self._coded[1][rows]
            vars(part)["_parses"] = self._parses
        return part

    def text(self) -> list[str]:
        """The cells as typed."""
        return _text(self.cells)

    @cached_property
    def words(self) -> list[str]:
        """The cells without the spaces around them."""
        return list(map(str.strip, self.text()))

    @cached_property
    def _coded(self) -> tuple[list[str], Array]:
        """Some different words, and each cell's place among them."""
        places: dict[str, int] = defaultdict(count().__next__)
        codes = np.fromiter(map(places.__getitem__, map(str.strip, self.text())), np.int32, len(self.cells))
        return list(places), codes

    @cached_property
    def counts(self) -> dict[str, int]:
        """How often each filled cell occurs, in order of first appearance."""
        words, codes = self._coded
        present, first, times = np.unique(codes, return_index=True, return_counts=True)
        order = np.argsort(first)
        pairs = zip(present[order].tolist(), times[order].tolist(), strict=True)
        return {words[code]: number for code, number in pairs if words[code] not in EMPTY}

    @cached_property
    def _parses(self) -> dict[Any, Any]:
        return {}

    def parsed(self, parse: Callable[[Sequence[str]], T]) -> tuple[T, Array]:
        """A function's result for some different words, and each cell's place among those. Folds share one call."""
        words, codes = self._coded
        if parse not in self._parses:
            self._parses[parse] = parse(words)
        return self._parses[parse], codes

    def per_word(self, function: Callable[[str], Any], dtype: DTypeLike) -> Array:
        """The function's value for each cell, worked out once for each different word."""
        words, codes = self._coded
        return np.array(list(map(function, words)), dtype)[codes]

    @cached_property
    def _plain(self) -> Array | None:
        """The values by the quick way of float(), if it reads every cell rightly."""
        text, cells = "\n".join(self.cells), self.cells.tolist()
        # float() would read the code 1_2 as twelve.
        if "_" in text or ("." in text and self.marks != ".") or ("," in text and self.marks != ","):
            return None
        if "," in text:
            cells = [cell.replace(",", ".") for cell in cells]
        with suppress(ValueError):
            return np.array(cells, float)
        with suppress(ValueError):
            return np.array(["nan" if cell in EMPTY else cell for cell in cells], float)
        return None

    @cached_property
    def values(self) -> Array:
        """Each cell's number, and NaN where it has none."""
        if self.cells.dtype != object:
            return self.cells.astype(float)
        if self._plain is not None:
            return self._plain
        marks, own = self.marks or ".,", unit_key(self.unit)

        def value(word: str) -> float:
            number, unit = split_unit(word) if own or word.endswith((")", "-")) else (word, "")
            return np.nan if unit and unit_key(unit) != own else parse_number(number, marks)

        return self.per_word(value, float)

    @cached_property
    def empty(self) -> Array:
        """Which cells hold no value."""
        empty = np.isnan(self.values)
        if self.cells.dtype == object and empty.any():
            empty[empty] = list(map(EMPTY.__contains__, map(str.strip, self.cells[empty])))
        return empty

    def first_values(self, rows: int) -> tuple[Array, int]:
        """The values of the different cells among so many first rows, in order, and how many such rows are filled."""
        filled = np.flatnonzero(~self.empty[:rows])
        # By the cells, since long IDs would round to one float.
        first = np.unique(self.cells[filled], return_index=True)[1]
        return self.values[filled[np.sort(first)]], len(filled)

    @property
    def empty_count(self) -> int:
        return int(self.empty.sum())

    @property
    def filled_count(self) -> int:
        return len(self.cells) - self.empty_count

    @property
    def partial(self) -> bool:
        """Whether the source has more different cells than these, as it can for a `Tally`."""
        return False

    def holds_numbers(self) -> bool:
        """Whether the column is meant as numbers, so that a word in it is a mistake and not a category."""
        if self.categorical or (self.cells.dtype == object and (self._plainly_text() or self._holds_pairs())):
            return False
        if self.cells.dtype != object or self.unit or (np.isfinite(self.values) | self.empty).all():
            return True
        words = [number for word, number in self.counts.items() if not resembles_number(word)]
        distinct, filled = len(self.counts), sum(self.counts.values())
        if words and distinct <= 10 and min(words) >= max(5, filled / 20):
            return False  # a few codes, such as 2, 3, 4 and 5more
        return 2 * sum(words) <= filled or 2 * len(words) < distinct

    def _sample(self) -> list[str]:
        return [cell for cell in self.cells[:: 1 + len(self.cells) // 1000] if not is_empty(cell)]

    def _plainly_text(self) -> bool:
        """Whether a wide sample holds only words, which spares parsing a million of them."""
        if len(self.cells) <= 400 or self.unit or self._plain is not None:
            return False
        return len(sample := self._sample()) > 400 and not any(map(resembles_number, set(sample)))

    def _holds_pairs(self) -> bool:
        """Whether the cells are all like (3,4), which among other numbers would be an accountant's −3.4."""
        return self._plain is None and bool(sample := self._sample()) and all(map(is_pair, sample))

    def numbers(self, remedy: str = "Correct the cell, or empty it.") -> Array:
        """Finite numbers, and NaN for empty cells. Any other cell is an error."""
        faulty = ~np.isfinite(self.values) & ~self.empty
        if not faulty.any():
            self._check_bare_numbers()
            return self.values
        row = int(faulty.argmax())
        number, unit = split_unit(self.words[row])
        if unit and unit_key(unit) != unit_key(self.unit):
            usual = f"are in {self.unit!r}" if self.unit else "have no unit"
            raise self.error(row, f"is in {unit!r}, but the column's numbers {usual}. {remedy}")
        if np.isnan(self.values[row]) and is_number(number):
            advice = "Save the file with one decimal mark and no thousands separators."
            raise self.error(row, f"could have a decimal mark or a thousands separator. {advice}")
        if len(parts := self.words[row].split()) > 1 and all(map(is_number, parts)):
            advice = "Give each row the same number of cells, and use one separator throughout."
            raise self.error(row, f"is several numbers. {advice}")
        raise self.error(row, f"is not a finite number. {remedy}")

    def _check_bare_numbers(self) -> None:
        """A number without the column's unit is taken to be in it. But 0.05 may be 5%, and 950 is not 950k."""
        if self.unit != "%" and not (self.unit and is_multiple(self.unit)):
            return
        bare = self.per_word(lambda word: not split_unit(word)[1], bool) if self.cells.dtype == object else True
        rows = np.flatnonzero(bare & ~self.empty & (self.values != 0))
        doubtful = rows[abs(self.values[rows]) <= 1] if self.unit == "%" else rows
        if 2 * len(doubtful) > len(rows):
            complaint = f"lacks the column's {self.unit!r}, and may be on another scale. Write each cell with it."
            raise self.error(int(doubtful[0]), complaint)

    def spelt_as(self, known: Sequence[str]) -> list[str]:
        """The cells, with another spelling of a known value (`1.0` for `+1`) replaced by the known one."""
        return self.per_word(self._respelling(known), object).tolist()

    def places_in(self, known: Sequence[str]) -> Array:
        """Each cell's position among the known values, in any spelling; −1 for none."""
        respell, places = self._respelling(known), {word: place for place, word in enumerate(known)}
        return self.per_word(lambda word: places.get(respell(word), -1), np.int32)

    def _respelling(self, known: Sequence[str]) -> Callable[[str], str]:
        exact, marks, spellings = EMPTY.union(known), self.marks or ".,", self._by_meaning(known)

        def respell(word: str) -> str:
            if word in exact:
                return word
            alike = spellings.get(meaning(word, marks), [word])
            if len(alike) > 1:  # a model that knows both `yes` and `Yes` tells them apart
                alike = [it for it in alike if meaning(it, marks, fold=False) == meaning(word, marks, fold=False)]
            return alike[0] if alike else word

        return respell

    def meanings(self, function: Callable[[float | str], Any], dtype: DTypeLike) -> Array:
        """As `per_word`, for a function of what all spellings of a value share."""
        return self.per_word(lambda word: function(meaning(word, self.marks or ".,")), dtype)

    def distinct(self, counts: Mapping[str, int] | None = None) -> list[str]:
        """The different values, among `counts` if given: a number as first spelt, and a word as most often."""
        counts = self.counts if counts is None else counts
        return [
            max(words, key=counts.__getitem__) if isinstance(shared, str) else words[0]
            for shared, words in self._by_meaning(list(counts)).items()
        ]

    def _by_meaning(self, words: Sequence[str]) -> dict[float | str, list[str]]:
        spellings = defaultdict(list)
        for word in words:
            spellings[meaning(word, self.marks or ".,")].append(word)
        return spellings

    def error(self, row: int, complaint: str) -> InputError:
        """An error about one cell; the complaint continues the sentence that names it."""
        cell = self.words[row]
        subject = repr(cell[:40]) if cell else "the cell"
        where = self.place(self.lines[row]) if callable(self.place) else f"{self.place} {self.lines[row]}"
        return InputError(f"{where}: {subject} in column {self.name!r} {complaint}")

    def amount(self, different: int) -> str:
        """A count of this column's different values, in words."""
        return f"{'at least ' * self.partial}{different:,}"


def joined(parts: Sequence[Array]) -> Array:
    """The cells of a column that comes in parts. If any part is text, the numbers of the others become text too."""
    if any(part.dtype == object for part in parts):
        parts = [part if part.dtype == object else np.array(_text(part), object) for part in parts]
    return parts[0] if len(parts) == 1 else np.concatenate(parts)


def _text(cells: Array) -> list[str]:
    if cells.dtype == object:
        return cells.tolist()
    return ["" if cell == "nan" else cell.removesuffix(".0") for cell in cells.astype(str).tolist()]
