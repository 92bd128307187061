"""A LIBSVM model file as the drop-in estimator of its type: lines of `key values`, `SV`, and a line for each vector."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from svmkit.base.arrays import Array, Matrix, dense_if_faster
from svmkit.base.errors import InputError
from svmkit.data.svmlight import MAX_INDEX
from svmkit.estimators import validation
from svmkit.estimators.composed import MODELS
from svmkit.estimators.drop_in import LIBSVM_TYPES, DropIn, arguments
from svmkit.estimators.drop_in.fitted import Fitted
from svmkit.estimators.drop_in.layout import Layout, pairs_in_order
from svmkit.estimators.record import FitRecord
from svmkit.fitting.calibration import Sigmoids
from svmkit.fitting.predictor import Predictor
from svmkit.parts.multiclass import Multiclass

_KERNEL_FIELDS = {"polynomial": ("degree", "gamma", "coef0"), "rbf": ("gamma",), "sigmoid": ("gamma", "coef0")}
_KEYS = {"svm_type", "kernel_type", "degree", "gamma", "coef0", "nr_class", "total_sv", "rho", "label", "nr_sv"}
_PROBABILITY_KEYS = {"probA", "probB", "prob_density_marks"}
_PAIRS = re.compile(r"(?:[0-9]+:[^\s:]+\s*+)*+")


class _SingleClass(Exception):
    """A sound file of a classifier that has nothing to decide."""


def recognises(head: bytes) -> bool:
    """Whether a file that starts with these bytes is meant as a LIBSVM model."""
    return head.decode("utf-8-sig", "replace").lstrip().startswith("svm_type")


def read(path: Path) -> DropIn:
    """The fitted estimator. Of the probability lines it takes only those of a classifier."""
    try:
        text = path.read_text(encoding="utf-8-sig")
        # A cut inside the last line would otherwise leave a valid model with a wrong vector.
        if not text.rstrip(" \t").endswith("\n"):
            raise ValueError("its last line is unfinished")
        lines = ((number, line) for number, line in enumerate(text.split("\n"), 1) if line.strip())
        return _estimator(_Header(lines), lines)
    except _SingleClass:
        raise InputError(f"The LIBSVM model {path} was trained on only one class. Train it on two or more.") from None
    except OSError as error:
        raise InputError(f"Cannot read the model {path}: {error.strerror}. Check the path.") from None
    except ValueError as error:
        cause = str(error).rstrip(".")
        raise InputError(
            f"The LIBSVM model {path} is truncated or damaged: {cause}. Copy it again, or refit."
        ) from None


def indexed_features(model: Any, features: Matrix) -> Matrix | None:
    """An svmlight file's features, with index j in column j, as X for a model from a LIBSVM file; else None."""
    if not isinstance(model, DropIn) or (first := model.fitted().first_index) is None:
        return None
    if model.kernel == "precomputed":
        return features[:, first:]
    # An index 0 that the model lacks counts as any other that it lacks, so it goes after the model's columns.
    features = features.copy()
    features.resize(features.shape[0], max(features.shape[1], first + model.n_features_in_))
    return sparse.hstack([features[:, first:], features[:, :first]], format="csr")


class _Header:
    """The lines before `SV`."""

    def __init__(self, lines: Iterator[tuple[int, str]]) -> None:
        self.words: dict[str, list[str]] = {}
        for number, line in lines:
            key, *words = line.split()
            if key == "SV":
                return
            if key not in _KEYS | _PROBABILITY_KEYS:
                raise ValueError(f"line {number} starts with {key[:40]!r}, which is not a key of the format")
            if key in self.words:
                raise ValueError(f"it has the line {key} twice")
            self.words[key] = words
        raise ValueError("it has no line SV")

    def choice(self, key: str, choices: Any) -> str:
        if (word := " ".join(self._line(key))) not in choices:
            raise ValueError(f"its {key} is {word[:40]!r}, which is none of {', '.join(choices)}")
        return word

    def numbers(self, key: str, count: int, whole: bool = False) -> Array:
        values = _numbers(self._line(key), f"the line {key}")
        if len(values) != count:
            raise ValueError(f"the line {key} has {len(values)} values, and needs {count}")
        if whole and ((values % 1).any() or (np.abs(values) > 2**31).any()):
            raise ValueError(f"the line {key} needs 32-bit whole numbers")
        return values.astype(np.int64) if whole else values

    def number(self, key: str, whole: bool = False) -> Any:
        return self.numbers(key, 1, whole).item()

    def _line(self, key: str) -> list[str]:
        if key not in self.words:
            raise ValueError(f"it has no line {key}")
        return self.words[key]


def _estimator(header: _Header, lines: Iterator[tuple[int, str]]) -> DropIn:
    kind = LIBSVM_TYPES[header.choice("svm_type", LIBSVM_TYPES)]
    names = {theirs: ours for ours, theirs in arguments.KERNELS.items()}
    kernel = header.choice("kernel_type", names)
    fields = {key: header.number(key, whole=key == "degree") for key in _KERNEL_FIELDS.get(kernel, ())}
    calibrated = kind.task.classes and bool(header.words.keys() & {"probA", "probB"})
    parameters = kind(kernel=names[kernel], **fields, **({"probability": True} if calibrated else {})).get_params()
    model = MODELS[kind.task](kind.variant, **arguments.for_compose(arguments.checked(parameters)))

    groups, total = header.number("nr_class", whole=True), header.number("total_sv", whole=True)
    classes = groups if kind.task.classes else 0
    if classes == 1:
        raise _SingleClass
    if groups < 2 or (not classes and groups != 2):
        raise ValueError(f"a model of type {kind.svm_type} cannot have nr_class {groups}")
    rho = header.numbers("rho", groups * (groups - 1) // 2)
    coefficients, vectors = _support(lines, groups - 1, total)
    validation.check_values(np.append(coefficients, rho))
    counts = header.numbers("nr_sv", classes, whole=True) if classes else np.array([total])
    if counts.sum() != total or (counts < 0).any():
        raise ValueError(f"the counts in nr_sv do not add up to total_sv, {total}")
    planes, intercept, order = Layout(np.arange(total), counts, coefficients).planes(classes), -rho, None
    labels = calibration = support = None
    if classes:
        # The file lists the classes as they first appeared in training, and an estimator sorts them.
        labels, places, order = np.unique(header.numbers("label", classes, whole=True), True, True)
        if len(places) < classes:
            raise ValueError("the line label has a label twice")
        pairs, signs = pairs_in_order(places)
        planes, intercept = sparse.csr_array(planes[pairs] * signs[:, None]), rho[pairs] * signs
        if calibrated:
            # LIBSVM's sigmoid is 1/(1 + exp(A·f + B)), for the earlier class, of a score f that favours that class.
            A, B = (header.numbers(key, len(rho))[pairs] for key in ("probA", "probB"))
            calibration = Sigmoids(-A, B * signs)

    if kernel == "precomputed":
        support, first_index = _training_rows(vectors), 1
        vectors, width = support[:, None], int(support.max(initial=0)) + 1
    else:
        first_index = 0 if (vectors.indices == 0).any() else 1
        vectors = validation.canonical(vectors[:, first_index:])
        validation.check_values(vectors)
        width = vectors.shape[1]
    recipe, linear = model.recipe(), kernel == "linear"
    centres, coef = (None, dense_if_faster(planes @ vectors, speedup=3)) if linear else (vectors, planes)
    intercept = intercept[:, None]
    predictor = Predictor(recipe.formulation, recipe.kernel, centres, coef, intercept, np.ones_like(intercept))
    if labels is not None and len(labels) > 2:
        predictor = replace(predictor, multiclass=Multiclass.of("ovo"), classes=len(labels))
    duals, vectors = (planes, vectors) if linear else (None, None)
    record = FitRecord(predictor, calibration, n_features_in_=width, classes_=labels, support_=support)
    fitted = Fitted(kernel != "precomputed", duals, vectors, first_index=first_index, class_order=order)
    return kind.of_fitted(model.with_record(record), fitted, parameters)


def _support(lines: Iterator[tuple[int, str]], rows: int, total: int) -> tuple[Array, Matrix]:
    """The coefficients, in so many rows, and the support vectors, with index j in column j."""
    coefficients, features, ends = [], [], [0]
    for number, line in lines:
        words = line.split(maxsplit=rows)
        pairs = "".join(words[rows:])
        if len(words) < rows or not _PAIRS.fullmatch(pairs):
            raise ValueError(f"line {number} is not {rows} coefficient(s) and then index:value pairs")
        coefficients.append(_numbers(words[:rows], f"line {number}"))
        features.append(_numbers(pairs.replace(":", " ").split(), f"line {number}"))
        ends.append(ends[-1] + pairs.count(":"))
        indices = features[-1][::2]
        if (indices[1:] <= indices[:-1]).any() or indices.max(initial=0) > MAX_INDEX:
            raise ValueError(f"the indices in line {number} must increase, up to at most {MAX_INDEX:,}")
    if len(features) != total:
        raise ValueError(f"it has {len(features):,} support vectors, but total_sv is {total:,}")
    indices, values = np.concatenate([[], *features]).reshape(-1, 2).T
    shape = total, int(indices.max(initial=1)) + 1
    return np.reshape(coefficients, (total, rows)).T, sparse.csr_array((values, indices.astype(np.int32), ends), shape)


def _training_rows(vectors: Matrix) -> Array:
    """Under a precomputed kernel, a support vector is `0:n`, for the nth training row."""
    numbers = vectors[:, [0]].toarray().ravel()
    if (numbers % 1).any() or ((numbers < 1) | (numbers > MAX_INDEX)).any():
        raise ValueError("each support vector of a precomputed kernel must be 0:n, for a training row n from 1")
    return numbers.astype(np.intp) - 1


def _numbers(words: list[str], place: str) -> Array:
    try:
        values = np.array(words, dtype=float)
    except ValueError:
        raise ValueError(f"{place} has a value that is not a number") from None
    if not np.isfinite(values).all():
        raise ValueError(f"{place} has a value that is not finite")
    return values
