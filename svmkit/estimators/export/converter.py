"""An estimator as the last step of a pipeline that skl2onnx converts."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
from onnx import helper
from skl2onnx import update_registered_converter
from skl2onnx.common import data_types

from svmkit.base.errors import InputError
from svmkit.estimators.export.graph import Graph, element_type
from svmkit.estimators.export.outputs import outputs_of
from svmkit.estimators.export.tables import features_of_numbers
from svmkit.estimators.export.tensor import Tensor
from svmkit.estimators.table import preprocessing_of

_TYPES = {
    "b": data_types.BooleanTensorType,
    "i": data_types.Int64TensorType,
    "O": data_types.StringTensorType,
}
_LEAST_OPSET = 12


def parser_for(estimator: Any) -> Callable[..., list[Any]]:
    """Also registers the estimator's type, without which skl2onnx refuses every option."""

    def parse(scope: Any, inputs: Sequence[Any]) -> list[Any]:
        real = type(data_types.guess_tensor_type(inputs[0].type))
        outputs = _traced(estimator, Graph(), inputs)
        return [
            scope.declare_local_variable(name, _TYPES.get(tensor.dtype.kind, real)(list(tensor.shape)))
            for name, tensor in outputs.items()
        ]

    kind = type(estimator)
    # Naming zipmap among the options would put skl2onnx's own parser in the place of this one.
    update_registered_converter(kind, f"Svmkit{kind.__name__}", keep_shapes, convert, options="passthrough")
    return parse


def keep_shapes(operator: Any) -> None:
    """The parser has declared them."""


def convert(scope: Any, operator: Any, container: Any) -> None:
    if container.target_opset < _LEAST_OPSET:
        raise InputError(f"svmkit's graphs need a target_opset of at least {_LEAST_OPSET}. Raise it.")
    graph = Graph(container.target_opset, prefix=scope.get_unique_variable_name("svmkit") + "/")
    outputs = _traced(operator.raw_operator, graph, operator.inputs)
    for tensor, variable in zip(outputs.values(), operator.outputs, strict=True):
        graph.node("Cast", [tensor.name], [variable.full_name], to=variable.type.to_onnx_type().tensor_type.elem_type)
    # skl2onnx drops the initializers that only a loop's body reads.
    for constant in graph.initializers():
        container.add_node("Constant", [], constant.name, name=f"{constant.name}/constant", value=constant)
    for node in graph.nodes:
        attributes = {attribute.name: helper.get_attribute_value(attribute) for attribute in node.attribute}
        container.add_node(
            node.op_type, list(node.input), list(node.output), op_version=graph.opset, name=node.name, **attributes
        )


def _traced(estimator: Any, graph: Graph, inputs: Sequence[Any]) -> dict[str, Tensor]:
    """Whatever precision the pipeline has, the model works in double."""
    example, preprocessing = np.zeros((0, estimator.n_features_in_)), preprocessing_of(estimator)
    blocks = [graph.node("Cast", [given.full_name], to=element_type(float))[0] for given in inputs]
    X = Tensor(graph, graph.node("Concat", blocks, axis=1)[0], example)
    return outputs_of(estimator, partial(features_of_numbers, preprocessing), [X])
