"""An ONNX graph that is being written."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import count
from typing import Any

import numpy as np
from onnx import ModelProto, NodeProto, TensorProto, ValueInfoProto, helper, numpy_helper

from svmkit.base.arrays import Array
from svmkit.base.errors import InputError

OPSET = 20
"""The first with operators on text."""
_DOMAINS = {"LabelEncoder": ("ai.onnx.ml", 2), "Tokenizer": ("com.microsoft", 1)}
_IR_VERSION = 9
# Protocol buffers end at 2 GiB. The rest is left for the nodes.
_MOST_BYTES = 2e9


class Graph:
    """Nodes and constants, whose names start with `prefix`."""

    def __init__(self, opset: int = OPSET, prefix: str = "svmkit/") -> None:
        self.opset, self.nodes, self.constants = opset, list[NodeProto](), dict[str, Array]()
        self.domains = {("", opset)}
        self.widest = 0
        """The most numbers that any tensor has held for one row."""
        self._bytes = 0
        self._names = (f"{prefix}{number}" for number in count())

    def name(self) -> str:
        return next(self._names)

    def constant(self, value: Array) -> str:
        self.constants[name := self.name()] = value
        self._bytes += value.nbytes
        if self._bytes > _MOST_BYTES:
            raise InputError(
                f"This model has at least {self._bytes / 1e9:.1f} GB of numbers, and an ONNX file holds 2 GB. "
                "Fit it with the kernel linear or nystroem, which keep fewer."
            )
        return name

    def node(self, operator: str, inputs: Sequence[str], outputs: int | Sequence[str] = 1, **attributes: Any) -> Any:
        """Add a node, and return the names of its outputs."""
        names = [self.name() for _ in range(outputs)] if isinstance(outputs, int) else outputs
        domain, version = _DOMAINS.get(operator, ("", self.opset))
        self.domains.add((domain, version))
        self.nodes.append(helper.make_node(operator, inputs, names, name=self.name(), domain=domain, **attributes))
        return names

    @contextmanager
    def body(self) -> Iterator[list[NodeProto]]:
        """Collect the nodes of a loop's body, which can read every name outside it."""
        outer, self.nodes = self.nodes, []
        try:
            yield self.nodes
        finally:
            self.nodes = outer

    def initializers(self) -> list[TensorProto]:
        return [numpy_helper.from_array(value, name) for name, value in self.constants.items()]

    def model(self, inputs: Sequence[ValueInfoProto], outputs: Sequence[ValueInfoProto]) -> ModelProto:
        return helper.make_model(
            helper.make_graph(self.nodes, "svmkit", inputs, outputs, self.initializers()),
            opset_imports=[helper.make_opsetid(*domain) for domain in sorted(self.domains)],
            ir_version=_IR_VERSION,
            producer_name="svmkit",
        )


def element_type(dtype: Any) -> int:
    return TensorProto.STRING if np.dtype(dtype).kind in "OU" else helper.np_dtype_to_tensor_dtype(np.dtype(dtype))


def declared(name: str, dtype: Any, shape: Sequence[int | str | None] | None) -> ValueInfoProto:
    return helper.make_tensor_value_info(name, element_type(dtype), shape)
