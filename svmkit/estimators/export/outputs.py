"""An estimator's graph. Its own methods are run on a stand-in for its scores, so the graph decides as they do."""

import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
from onnx import ModelProto, helper
from scipy import sparse

from svmkit.base.arrays import Matrix, dense, dense_if_faster
from svmkit.base.errors import InputError, SvmkitError
from svmkit.estimators.drop_in import DropIn
from svmkit.estimators.export.graph import Graph, declared
from svmkit.estimators.export.loops import in_tiles
from svmkit.estimators.export.tables import encoding, inputs_of
from svmkit.estimators.export.tensor import Tensor
from svmkit.estimators.record import Scored
from svmkit.estimators.table import preprocessing_of, unwrapped
from svmkit.estimators.validation import NotFitted
from svmkit.fitting.predictor import Predictor
from svmkit.parts.base import Part
from svmkit.parts.kernel import FeatureMap

_OUTPUTS = {
    "prediction": "predict",
    "probabilities": "predict_proba",
    "scores": "decision_function",
    "interval": "predict_interval",
}
# Centres with more than one non-zero in so many are stored as a dense matrix.
_SPARSITY = 50
_ROWS_CHECKED = 3


def model_of(estimator: Any) -> ModelProto:
    """The whole model, with its inputs and outputs."""
    if not estimator.__sklearn_is_fitted__():
        raise NotFitted(f"This {type(estimator).__name__} is not fitted yet. Call fit first.")
    graph, preprocessing = Graph(), preprocessing_of(estimator)
    columns = inputs_of(preprocessing, _composed(estimator).n_features_in_)
    inputs = [Tensor(graph, name, np.zeros((0, width), kind)) for name, (kind, width) in columns.items()]
    outputs = []
    for name, tensor in outputs_of(estimator, *encoding(preprocessing, inputs)).items():
        # A column may have an output's name.
        while name in columns:
            name += "_"
        graph.node("Identity", [tensor.name], [name])
        outputs.append(declared(name, tensor.dtype, ["rows", *tensor.shape[1:]]))
    model = graph.model([declared(it.name, it.dtype, ["rows", it.shape[1]]) for it in inputs], outputs)
    if hasattr(estimator, "classes_"):
        helper.set_model_props(model, {"classes": json.dumps(estimator.classes_, default=np.ndarray.tolist)})
    return model


def outputs_of(estimator: Any, features: Callable[..., Any], inputs: Sequence[Tensor]) -> dict[str, Tensor]:
    """By name, with the prediction first."""
    predictor = _composed(estimator).record().predictor
    planes = in_tiles(lambda *some: _planes(predictor, features(*some)), inputs)
    planes = planes.unless(np.isnan(planes), "the input holds NaN or infinity. Impute or drop those rows")
    with _on_behalf_of(predictor.formulation):
        scored = Scored(predictor.decide(planes))
    with _on_behalf_of(predictor.multiclass or predictor.formulation):
        results = {name: getattr(estimator, own)(scored) for name, own in _OUTPUTS.items() if hasattr(estimator, own)}
    # For several columns of labels, a method can give a list.
    return {
        f"{name}_{k}" if isinstance(result, list) else name: tensor
        for name, result in results.items()
        for k, tensor in enumerate(result if isinstance(result, list) else [result])
    }


def _composed(estimator: Any) -> Any:
    if not isinstance(inner := unwrapped(estimator), DropIn):
        return inner
    if inner.has_kernel_function:
        raise InputError("ONNX cannot hold this model: its kernel is a function. Use a named kernel, or precomputed.")
    return inner.composed()


def _planes(predictor: Predictor, X: Any) -> Any:
    """As `Predictor.planes`."""
    planes, kernel = _sums(predictor, X), predictor.kernel
    if not predictor.formulation.diagonal:
        return planes
    with _on_behalf_of(kernel):
        return planes + predictor.formulation.diagonal * kernel.diagonal(X)[:, None]


def _sums(predictor: Predictor, X: Any) -> Any:
    if predictor.centres is None:
        with _on_behalf_of(kernel := predictor.kernel):
            X = kernel.features(X) if isinstance(kernel, FeatureMap) else X
        return X @ dense(predictor.coef).T + predictor.intercept.ravel()
    if not predictor.centres.shape[0]:
        return X @ np.zeros((X.shape[1], predictor.intercept.size)) + predictor.intercept.ravel()
    with _on_behalf_of(kernel := predictor.kernel):
        values = kernel.exported(X, centres := dense_if_faster(predictor.centres, _SPARSITY))
        _check_exported(kernel, centres)
    return values @ sparse.csr_array(predictor.coef).T + predictor.intercept.ravel()


def _check_exported(kernel: Any, centres: Matrix) -> None:
    """A subclass of a kernel inherits its `exported`, and may compute something else."""
    some = centres[:_ROWS_CHECKED]
    if not (kernel.pairwise or np.allclose(kernel.exported(dense(some), some), kernel(some, some))):
        raise ValueError("its method exported gives other values than the kernel does")


@contextmanager
def _on_behalf_of(part: Part) -> Iterator[None]:
    """Refuse, by its name, a part whose code cannot be followed."""
    try:
        yield
    except SvmkitError:
        raise
    except (NotImplementedError, TypeError, ValueError, AttributeError, IndexError) as error:
        cause = "it has no method exported" if isinstance(error, NotImplementedError) else error
        raise InputError(
            f"ONNX cannot hold the {part.kind} {part.name}: {cause}. "
            f"Use another {part.kind}, or save the model in svmkit's own format."
        ) from None
