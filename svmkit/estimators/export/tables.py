"""A table's preprocessing in a graph. A column of numbers comes as doubles, and any other as text."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import groupby
from operator import call
from typing import Any
from unicodedata import normalize

import numpy as np

from svmkit.base.errors import InputError
from svmkit.data import Preprocessing
from svmkit.data.cells import EMPTY, meaning
from svmkit.data.cycles import Date
from svmkit.data.encoders import Numeric, OneHot
from svmkit.data.words import WORD, Text
from svmkit.estimators.export.dates import seconds_of
from svmkit.estimators.export.strings import looked_up, lowered, per_word, stripped, tokens
from svmkit.estimators.export.tensor import Tensor
from svmkit.estimators.record import picked


def inputs_of(preprocessing: Preprocessing | None, width: int) -> dict[str, tuple[type, int]]:
    """The type and the width of each of the graph's inputs."""
    if _is_matrix(preprocessing):
        return {"X": (float, width)}
    assert preprocessing
    return {encoder.name: (float if isinstance(encoder, Numeric) else object, 1) for encoder in preprocessing.encoders}


def encoding(preprocessing: Preprocessing | None, inputs: Sequence[Any]) -> tuple[Callable[..., Any], list[Any]]:
    """A function that does as `Preprocessing.transform`, and its arguments. Adjacent columns of numbers are one."""
    if preprocessing is None or _is_matrix(preprocessing):
        return partial(features_of_numbers, preprocessing), list(inputs)
    steps: list[tuple[Callable[[Any], Any], Any]] = []
    for kind, run in groupby(zip(preprocessing.encoders, inputs, strict=True), lambda pair: type(pair[0])):
        if kind is Numeric:
            encoders, columns = zip(*run, strict=True)
            steps.append((partial(_numbers, encoders), np.hstack(columns)))
        else:
            steps += [(partial(_OF_TEXT[kind], encoder), column[:, 0]) for encoder, column in run]
    functions, arguments = zip(*steps, strict=True)
    return lambda *blocks: np.hstack(list(map(call, functions, blocks))), list(arguments)


def features_of_numbers(preprocessing: Preprocessing | None, X: Any) -> Any:
    """The features, from one matrix that has the model's input columns, or all those of its training table."""
    if preprocessing is None:
        return X
    if preprocessing.sparse:
        return X / preprocessing.sparse.divisors
    encoders = preprocessing.encoders
    if other := next((encoder for encoder in encoders if not isinstance(encoder, Numeric)), None):
        raise InputError(f'The column {other.name!r} is not numbers. Export this model by save(format="onnx").')
    places = {name: k for k, name in enumerate(it for it in preprocessing.columns if it != preprocessing.target_name)}
    return _numbers(encoders, X if X.shape[1] == len(encoders) else X[:, [places[it.name] for it in encoders]])


def _is_matrix(preprocessing: Preprocessing | None) -> bool:
    """Whether the model's data has no columns of its own, as in svmlight files and embedded images."""
    if preprocessing is None or preprocessing.sparse:
        return True
    return preprocessing.header is None and all(isinstance(encoder, Numeric) for encoder in preprocessing.encoders)


def _numbers(encoders: Sequence[Any], X: Any) -> Any:
    fill, mean, scale = np.array([(encoder.fill, encoder.mean, encoder.scale) for encoder in encoders]).T
    return (np.where(np.isnan(X), fill, X) - mean) / scale


def _one_hot(encoder: OneHot, cells: Tensor) -> Any:
    exact = _places(encoder.categories)
    for category, place in list(exact.items()):
        if isinstance(number := meaning(category), float):
            exact = {repr(number): place, repr(number).removesuffix(".0"): place} | exact
    # The case of a single letter is its meaning, and so is any case that the model tells apart.
    lower = [category.lower() for category in encoder.categories]
    times = Counter(lower)
    folded = {word: place for word, place in _places(lower).items() if len(word) > 1 and times[lower[place]] == 1}

    def codes(words: Tensor) -> Any:
        found = looked_up(words := stripped(words), exact, -1)
        respelt = np.where(_is_empty(words), -1, looked_up(lowered(words, folded), folded, -1))
        return np.where(found >= 0, found, respelt)

    return (per_word(codes, cells)[:, None] == np.arange(len(encoder.categories))).astype(float)


def _tf_idf(encoder: Text, cells: Tensor) -> Any:
    vocabulary, unknown = _places(encoder.words), encoder.width
    places = per_word(
        lambda words: looked_up(lowered(words, vocabulary), vocabulary, unknown), tokens(cells, WORD.pattern)
    )
    known = ((places < unknown) & ~_is_empty(stripped(cells))[:, None]).astype(float)
    places = np.minimum(places, unknown - 1)
    counts = np.maximum(known.added_up(places, unknown).then("GatherElements", places, like=known.example, axis=1), 1)
    # Each of a word's tokens carries an equal part of its value.
    parts = known * (1 + np.log(counts)) * picked(encoder.idf, places) / counts
    # An idf is at least 1, so only a row of zeros is shorter than that.
    length = np.sqrt(np.maximum((parts * parts * counts).sum(axis=1, keepdims=True), 1))
    return (parts / length).added_up(places, unknown)


def _date(encoder: Date, cells: Tensor) -> Any:
    cells = stripped(cells)
    return encoder.features(seconds_of(cells, _is_empty(cells), encoder.order, encoder.name))


_OF_TEXT: Mapping[type, Callable[[Any, Tensor], Any]] = {OneHot: _one_hot, Text: _tf_idf, Date: _date}


def _places(words: Sequence[str]) -> dict[str, int]:
    """Each word's place; also with its accents apart, and with Greek's final sigma as `lowered` leaves it."""
    spellings = {
        other: place
        for place, word in enumerate(words)
        if not word.isascii()
        for other in (normalize("NFD", word), normalize("NFC", word), word.replace("ς", "σ"))
    }
    return spellings | {word: place for place, word in enumerate(words)}


def _is_empty(cells: Tensor) -> Any:
    return looked_up(cells, dict.fromkeys(sorted(EMPTY), 1), 0) > 0
