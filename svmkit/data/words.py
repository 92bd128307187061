"""Free text: how it is told from IDs and categories, split into words, and encoded as TF-IDF."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain, count, islice, repeat
from typing import ClassVar
from unicodedata import normalize

import numpy as np

from svmkit.base.arrays import Array, Matrix
from svmkit.data.cells import EMPTY
from svmkit.data.column import Column

# Explicit ranges, as \w would cut Indian scripts at each vowel sign, and differs between regex engines.
_SEPARATORS = "\x00-/:-@\\[-`{-\xbf×÷،؛؟।॥\u2000-\u25ff\u3000-\u303f\ufe00-\uff0f\uff1a-\uff20"
_SINGLES = "\u2600-\u27bf\u3040-\u30ff\u3400-\u9fff\U0001f300-\U0001faff"
WORD = re.compile(f"[^{_SEPARATORS}{_SINGLES}]+|[{_SINGLES}]")
"""A run of letters and digits; or one emoji, or one character of Chinese or Japanese, which have no spaces."""
_SPACED_WORD = re.compile(f"[{_SINGLES}]|[^\\s{_SINGLES}]+")

_CELLS_JUDGED = 200
_FEWEST_TEXTS, _MOST_CATEGORIES, _MOST_REPEATS = 10, 1000, 5
_WORDS_IN_A_PHRASE, _WORDS_IN_A_SENTENCE = 2.5, 8


def is_free_text(column: Column, wanted: bool = False) -> bool:
    """Whether the cells are varied phrases that share words. IDs and names are shorter, and categories recur.

    If the user has `wanted` the column, two words are enough.
    """
    different, cells = len(column.counts), list(islice(column.counts, _CELLS_JUDGED))
    if different < _FEWEST_TEXTS:
        return False
    texts = [[word for word in _SPACED_WORD.findall(cell.lower()) if any(map(str.isalpha, word))] for cell in cells]
    length = np.mean(list(map(len, texts)))
    varied = different > min(_MOST_CATEGORIES, sum(column.counts.values()) / _MOST_REPEATS)
    recurring = any(1 < times < len(texts) for times in Counter(chain.from_iterable(map(set, texts))).values())
    phrases = length > 1 if wanted else length >= _WORDS_IN_A_PHRASE
    return bool(recurring and ((varied and phrases) or length >= _WORDS_IN_A_SENTENCE))


@dataclass(frozen=True, eq=False)
class Text:
    """TF-IDF: (1 + ln count)·idf for each of the `words`, and then each row at length 1. Other words do not count.

    idf = 1 + ln(rows / rows with the word), under the rows' weights.
    """

    holds: ClassVar[str] = "text"

    name: str
    words: list[str]
    idf: Array

    @staticmethod
    def summarise(column: Column, weights: Array) -> tuple[dict[str, float], float]:
        """The weight of the rows with each word, and of all. It does not add up, as a cluster takes no free text."""
        (words, counts), rows = column.parsed(_counts)
        totals = np.bincount(rows, weights, counts.shape[0]) @ counts.sign()
        return {word: total for word, total in zip(words, totals.tolist(), strict=True) if total}, float(weights.sum())

    @classmethod
    def learn(cls, column: Column, summary: tuple[dict[str, float], float], scale: bool) -> "Text":
        words = sorted(frequencies := summary[0])
        return cls(column.name, words, 1 + np.log(summary[1] / np.array([frequencies[word] for word in words])))

    @property
    def width(self) -> int:
        return len(self.words)

    @property
    def feature_names(self) -> list[str]:
        return [f"{self.name}:{word}" for word in self.words]

    def encode(self, column: Column) -> Matrix:
        from scipy import sparse
        from sklearn.utils.sparsefuncs_fast import inplace_csr_row_normalize_l2

        (words, counts), rows = column.parsed(_counts)
        own = dict(zip(self.words, count()))
        places = np.fromiter(map(own.get, words, repeat(-1)), np.int32, len(words))
        cells = counts[rows]
        known = (columns := places[cells.indices]) >= 0
        values, ends = 1 + np.log(cells.data[known]), np.cumsum(np.r_[0, known], dtype=np.int32)[cells.indptr]
        X = sparse.csr_array((values * self.idf[columns[known]], columns[known], ends), shape=(len(rows), self.width))
        inplace_csr_row_normalize_l2(X)
        return X


def _counts(cells: Sequence[str]) -> tuple[list[str], Matrix]:
    """The words of these cells in sorted order, and how often each cell has each."""
    from scipy import sparse

    # There are far fewer different pieces between spaces than words in all, so only those meet the slow regex.
    pieces, in_cells = _tallied(() if cell in EMPTY else normalize("NFC", cell).lower().split() for cell in cells)
    words, in_pieces = _tallied(map(WORD.findall, pieces))
    order = sorted(range(len(words)), key=words.__getitem__)
    counts = sparse.csr_array(in_cells @ in_pieces[:, order])
    counts.sort_indices()
    return [words[k] for k in order], counts


def _tallied(lists: Iterable[Sequence[str]]) -> tuple[list[str], Matrix]:
    """The different items, and a matrix with a 1 for each time that a list has one."""
    from scipy import sparse

    places: dict[str, int] = defaultdict(count().__next__)
    columns, ends = list[int](), [0]
    for items in lists:
        columns += map(places.__getitem__, items)
        ends.append(len(columns))
    cells = np.ones(len(columns)), np.array(columns, np.int32), np.array(ends, np.int32)
    return list(places), sparse.csr_array(cells, shape=(len(ends) - 1, len(places)))
