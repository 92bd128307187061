"""A fitted model as a LIBSVM model file, if it has that form."""

from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from svmkit.base.arrays import Array, Matrix
from svmkit.base.atomic import replacing
from svmkit.base.errors import InputError
from svmkit.base.tasks import Task
from svmkit.estimators import validation
from svmkit.estimators.drop_in import DropIn
from svmkit.estimators.drop_in.arguments import KERNELS
from svmkit.estimators.drop_in.layout import Layout, pairs_in_order
from svmkit.estimators.model import Model
from svmkit.estimators.table import TableModel
from svmkit.fitting.calibration import Sigmoids
from svmkit.parts.formulation import Formulation
from svmkit.parts.multiclass import Multiclass
from svmkit.parts.registry import registry

# Within a task, the type only says how a model was trained: all score alike.
_TYPE_OF_TASK = {Task.CLASSIFICATION: "c_svc", Task.REGRESSION: "epsilon_svr", Task.OUTLIERS: "one_class"}
_TYPE_OF_FORMULATION = {"nu_margin": "nu_svc", "nu_residual": "nu_svr"}
_OTHERWISE = "or save it in svmkit's own format"


def write(estimator: Model | DropIn | TableModel, path: Path) -> None:
    """Write the model with every digit, so that `svm-predict` gives the same scores."""
    if isinstance(estimator, TableModel):
        table = f"it keeps the preprocessing of its table. Fit it in Python on numbers that are ready, {_OTHERWISE}"
        raise InputError(f"LIBSVM's format cannot hold this model: {table}.")
    model = estimator.composed() if isinstance(estimator, DropIn) else estimator
    if cause := next(_obstacles(estimator, model), None):
        raise InputError(f"LIBSVM's format cannot hold this model: {cause}.")
    order, first_index = _class_order(estimator), 1
    if isinstance(estimator, DropIn) and estimator.fitted().first_index == 0:
        first_index = 0
    with replacing(path) as file:
        file.writelines(f"{line}\n".encode() for line in _lines(model, order, first_index))


def _obstacles(estimator: Model | DropIn, model: Any) -> Iterator[str]:
    """Why the model has no such form, each with its remedy."""
    predictor = model.record().predictor
    if predictor.outputs:
        yield f"its y had several columns. Fit a model to each, {_OTHERWISE}"
    if predictor.intercept.shape[1] > 1:
        yield f"it has two planes for each decision, and LIBSVM has one. Use a variant such as svm, {_OTHERWISE}"
    if model.task not in _TYPE_OF_TASK:
        yield f"LIBSVM has no {model.task} models. Use svm or svr, {_OTHERWISE}"
    own = type(predictor.formulation)
    if own.decide is not Formulation.decide or own.predict is not Formulation.predict or own.diagonal:
        yield f"the formulation {predictor.formulation.name} has a decision rule of its own. Use another, {_OTHERWISE}"
    if predictor.multiclass not in (None, Multiclass.of("ovo")):
        yield f"it sets each class against the rest, and LIBSVM votes over pairs. Fit two classes, {_OTHERWISE}"
    if isinstance(estimator, DropIn) and estimator.has_kernel_function:
        yield "its kernel is a function. Fit it on the function's matrix, with kernel='precomputed'"
    if type(predictor.kernel) not in (registry().parts("kernel").get(name) for name in KERNELS.values()):
        yield f"LIBSVM lacks the kernel {predictor.kernel.name}. Use one of {', '.join(KERNELS.values())}, {_OTHERWISE}"
    for label in model.classes_.tolist() if model.task.classes else ():
        if isinstance(label, str | bool) or label % 1 or not -(2**31) <= label < 2**31:
            yield f"its labels are 32-bit whole numbers, and {label!r} is not. Number the classes, {_OTHERWISE}"


def _class_order(estimator: Any) -> Array:
    """The order in which LIBSVM has to list the classes, to settle ties as the estimator does."""
    order = np.arange(len(estimator.classes_) if estimator.task.classes else 0)
    if isinstance(estimator, DropIn):
        return order if (own := estimator.fitted().class_order) is None else own
    # A score of 0 is the first class for a composed model, and the second label for LIBSVM.
    return order[::-1] if len(order) == 2 else order


def _lines(model: Any, order: Array, first_index: int) -> Iterator[str]:
    predictor, classes = model.record().predictor, len(order)
    planes, vectors, rho = predictor.coef, predictor.centres, -predictor.intercept.ravel()
    if vectors is None:
        # Each w is its own plane's one support vector, which is exact under any regularizer.
        planes, vectors = sparse.eye_array(len(rho), format="csr"), predictor.coef
    if classes:
        pairs, signs = pairs_in_order(order)
        planes, rho = planes[pairs] * signs[:, None], -rho[pairs] * signs
    layout = Layout.of(planes, classes)

    yield f"svm_type {_TYPE_OF_FORMULATION.get(predictor.formulation.name, _TYPE_OF_TASK[model.task])}"
    yield f"kernel_type {predictor.kernel.name}"
    yield from (f"{name} {value!r}" for name, value in predictor.kernel.arguments().items())
    yield f"nr_class {classes or 2}"
    yield f"total_sv {len(layout.columns)}"
    yield f"rho {_words(rho)}"
    if classes:
        yield f"label {_words(model.classes_[order].astype(np.int64))}"
        # LIBSVM has no stretch, and without it would give other probabilities than the model does.
        if isinstance(sigmoids := model.record().calibration, Sigmoids) and not sigmoids.stretch:
            yield f"probA {_words(-sigmoids.slope[pairs])}"
            yield f"probB {_words(sigmoids.offset[pairs] * signs)}"
        yield f"nr_sv {_words(layout.counts)}"
    yield "SV"
    vectors = vectors[layout.columns]
    features = (f"0:{row + 1}" for row in vectors[:, 0]) if predictor.kernel.pairwise else _pairs(vectors, first_index)
    for coefficients, words in zip(layout.coefficients.T, features, strict=True):
        yield f"{_words(coefficients)} {words}"


def _pairs(vectors: Matrix, first_index: int) -> Iterator[str]:
    vectors = validation.canonical(sparse.csr_array(vectors))
    for start, end in pairwise(vectors.indptr):
        cells = zip(vectors.indices[start:end].tolist(), vectors.data[start:end].tolist(), strict=True)
        yield " ".join(f"{column + first_index}:{value!r}" for column, value in cells)


def _words(numbers: Array) -> str:
    return " ".join(map(repr, numbers.tolist()))
