"""What `fit` says about a table's columns: how they are used, and which of them deserve a second look."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from functools import partial
from unicodedata import normalize

import numpy as np

from svmkit.base.tasks import Task
from svmkit.data.cells import meaning
from svmkit.data.column import Column
from svmkit.data.identifiers import FEWEST_IDS, names_a_measurement
from svmkit.data.kinds import Kinds
from svmkit.data.targets import TARGET_NAMES

_LEFT_OUT, _GUESSED = DOUBTS = "Left out unless you --use them", "Dates that could have the day or the month first"
"""How the notes start that are worth a warning in Python."""
_ID_NAME = re.compile(r"(?i:(?:^|[\W_])(?:id|uuid|key|index)$|^id[\W_])|[a-z](?:Id|ID)$")
_DATE_NAME = re.compile(r"(?:^|[\W_])(?:date|datetime|timestamp)(?:$|[\W_])", re.IGNORECASE)


def resemblance(column: Column, is_text: bool) -> str | None:
    """What the column looks like, if not like a measurement: IDs or dates."""
    if is_text:
        varied = len(column.counts) >= max(FEWEST_IDS, sum(column.counts.values()) / 2)
        return "IDs" if varied or (_ID_NAME.search(column.name) and len(column.counts) > 2) else None
    values = column.values[~column.empty]
    if _DATE_NAME.search(column.name):
        return "dates"
    if not len(values) or column.unit or values[0] % 1 or (values % 1).any():
        return None
    distinct = np.unique(values)
    unique = len(distinct) >= max(FEWEST_IDS, 0.9 * column.filled_count) and not names_a_measurement(column.name)
    if unique and (distinct[-1] - distinct[0] < 1.1 * len(distinct) or distinct[0] >= 50_000):
        return "IDs"
    return "IDs" if _ID_NAME.search(column.name) and len(distinct) > 2 else None


def on_features(kinds: Kinds, wanted: Collection[Column]) -> list[str]:
    """Notes on the encoding and imputation, and on columns that are likely no real inputs, unless `wanted`."""
    numeric, text = kinds.numbers, kinds.categories
    looks = {it.name: resemblance(it, kind is text) for kind in (numeric, text) for it in kind if it not in wanted}
    topics: dict[str, Mapping[str, object]] = {
        "Categories of text columns, one-hot encoded": {column.name: len(column.distinct()) for column in text},
        "Free text, encoded as TF-IDF": {column.name: _example(column) for column in kinds.texts},
        "Dates, encoded as a trend and cycles": {it.name: kinds.orders[it.name] or _example(it) for it in kinds.dates},
        f"{_GUESSED} (write them as 2024-01-31 to be sure)": kinds.guesses,
        "Numbers with a unit": {column.name: column.unit for column in numeric},
        "Numbers whose points group thousands": {column.name: _with_thousands(column) for column in numeric},
        "Empty cells, filled with the median": {column.name: column.empty_count for column in numeric},
        "Empty text cells, given no category": {column.name: column.empty_count for column in text},
        _LEFT_OUT: {column.name: "row numbers or IDs" for column in kinds.identifiers},
        "Left out, unless you drop --scheduler": {column.name: "free text" for column in kinds.too_wide},
        "Used as inputs unless you --ignore them": {
            name: look and f"looks like {look}" for name, look in looks.items()
        },
        "Spellings that count as one category": {
            column.name: "; ".join(_alike(column.counts, partial(meaning, marks=column.marks or ".,"))[:2])
            for column in text
        },
        "Categories that look alike, kept apart": {
            column.name: "; ".join(_alike(column.distinct(), _folded)[:2]) for column in text
        },
    }
    notes = []
    for topic, details in topics.items():
        entries = [f"{name} ({it if isinstance(it, str) else f'{it:,}'})" for name, it in details.items() if it]
        notes += [f"{topic}: {_some(entries)}."] if entries else []
    return notes


def on_default_target(last: Column, inputs: Sequence[Column], task: Task) -> list[str]:
    """Notes on a last column that nobody named as the target, where it may not be one."""
    if not task.supervised:
        return [f"Column {last.name!r} is taken for labels, which only evaluate uses. --no-target makes it a feature."]
    # Among the inputs, y is as likely a coordinate.
    rivals = [column.name for column in inputs if column.name.lower() in TARGET_NAMES - {"y"}]
    if rivals and last.name.lower() not in TARGET_NAMES:
        return [f"The target is the last column, {last.name!r}. If not, pass --target {rivals[0]!r}."]
    return []


def on_labels(column: Column) -> list[str]:
    """Notes on labels that differ only in how they are typed."""
    classes = column.distinct()
    # Spaces that pad each cell of a class come from the file's layout, and make only one spelling.
    spelt = dict(zip(column.text(), column.spelt_as(classes), strict=True))
    merged = _alike((cell for cell in spelt if cell.strip() in column.counts), spelt.__getitem__)
    notes = []
    if merged:
        notes.append(f"Labels that differ only in case, spaces or notation count as one class: {_some(merged, '; ')}.")
    if apart := _alike(classes, _folded):
        notes.append(
            f"Labels that look alike are separate classes: {_some(apart, '; ')}. If they are one, spell them alike."
        )
    return notes


def _example(column: Column) -> str:
    return f"such as {next(iter(column.counts))[:30]!r}"


def _with_thousands(column: Column) -> str | None:
    """An example, where the column's own cells do not prove that reading."""
    if column.marks != "," or column.proved_marks:
        return None
    return next((f"{cell.strip()} is {cell.strip().replace('.', '')}" for cell in column.cells if "." in cell), None)


def _folded(word: str) -> str:
    return "".join(normalize("NFC", word).casefold().split())


def _alike(words: Iterable[str], key: Callable[[str], object]) -> list[str]:
    """Each set of several words with one key, as a phrase."""
    sets = defaultdict(list)
    for word in words:
        sets[key(word)].append(repr(word[:40]))
    return [" and ".join(spellings[:4]) for spellings in sets.values() if len(spellings) > 1]


def _some(entries: Sequence[str], joint: str = ", ") -> str:
    return joint.join(entries[:8]) + (f" and {len(entries) - 8} more" if len(entries) > 8 else "")
