"""Text in a graph. ONNX's own change of case depends on the locales that a machine has, so it is not used."""

import sys
from collections.abc import Callable, Iterable, Mapping
from functools import cache
from typing import Any

import numpy as np

from svmkit.estimators.export.graph import element_type
from svmkit.estimators.export.loops import repeated
from svmkit.estimators.export.tensor import Tensor


def looked_up(words: Tensor, table: Mapping[str, Any], default: Any) -> Tensor:
    """Each word's value in a table of whole numbers, or of words."""
    kind, dtype = ("string", object) if isinstance(default, str) else ("int64", np.int64)
    # ONNX has no empty list.
    table = table or {"": default}
    attributes = {"keys_strings": list(table), f"values_{kind}s": list(table.values()), f"default_{kind}": default}
    return words.then("LabelEncoder", like=np.zeros(words.example.shape, dtype), **attributes)


def tokens(texts: Tensor, pattern: str | None = None) -> Tensor:
    """A row for each text, with its matches of a pattern, or its characters. Each row ends in at least one ''."""
    split = {"tokenexp": pattern} if pattern else {"separators": [""]}
    like = np.zeros((0, 0), object)
    found = texts.then("Tokenizer", like=like, mark=0, mincharnum=1, pad_value="", **split)
    # ONNX's checker does not know this operator, and so not the type of its result.
    found = found.then("Cast", to=element_type(object))
    return np.concatenate([found, _blank(texts)], axis=1)  # type: ignore[return-value]


def matches(texts: Tensor, pattern: str) -> Tensor:
    return texts.then("RegexFullMatch", like=np.zeros(texts.example.shape, bool), pattern=pattern)


def stripped(texts: Tensor) -> Tensor:
    return tokens(texts, r"(?s)[^\s\pZ](.*[^\s\pZ])?")[:, 0]


def per_word(function: Callable[[Tensor], Any], words: Tensor) -> Any:
    """A function of a vector of words, worked out once for each different word of a tensor."""
    graph, flat = words.graph, words.then("Reshape", [-1], like=np.zeros(0, object))
    distinct, _, places = graph.node("Unique", [flat.name], 3, sorted=0)
    results = function(Tensor(graph, distinct, flat.example))[Tensor(graph, places, np.zeros(0, np.int64))]
    return results.then("Reshape", words.then("Shape"), like=np.zeros(words.example.shape, results.dtype), allowzero=1)


def lowered(texts: Tensor, wanted: Iterable[str]) -> Tensor:
    """As `str.lower`, for the letters that the wanted words have."""
    letters, characters = set("".join(wanted)), tokens(texts)
    changed = looked_up(characters, {capital: small for capital, small in _capitals() if small[0] in letters}, "")
    return _joined(np.where(changed == "", characters, changed))  # type: ignore[arg-type]


@cache
def _capitals() -> list[tuple[str, str]]:
    return [(letter, letter.lower()) for letter in map(chr, range(sys.maxunicode + 1)) if letter != letter.lower()]


def _joined(pieces: Tensor) -> Tensor:
    """Each row's pieces as one text. Neighbours are joined until one is left, which takes few rounds."""

    def halved(row: Tensor, _: Tensor) -> Tensor:
        padded: Any = np.concatenate([row, _blank(row[:, 0])], axis=1)
        return padded[:, :-1:2].then("StringConcat", padded[:, 1::2])

    rounds = np.floor(np.log(pieces.length(1)[0]) / np.log(2)) + 1
    return repeated(halved, pieces, rounds)[:, 0]


def _blank(texts: Tensor) -> Tensor:
    return looked_up(texts, {}, "")[:, None]
