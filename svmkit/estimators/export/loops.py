"""Loops in a graph."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from onnx import helper

from svmkit.estimators.export.graph import Graph, declared
from svmkit.estimators.export.tensor import Tensor

# The numbers in the largest tensor of a tile of rows.
_TILE = 2**21
# Rows that need no more numbers than this each go through the graph together, which then has no loop.
_NARROW = 256


def repeated(step: Callable[[Tensor, Tensor], Tensor], state: Tensor, times: Any) -> Tensor:
    """The state after `state = step(state, k)` for each k below `times`. It may change its shape, but not its rank."""
    graph, ranked = state.graph, [None] * state.ndim
    index, going, before, still_going = (graph.name() for _ in range(4))
    with graph.body() as nodes:
        after = step(Tensor(graph, before, state.example), Tensor(graph, index, np.zeros((), np.int64)))
        graph.node("Identity", [going], [still_going])
    inputs = [declared(index, np.int64, []), declared(going, bool, []), declared(before, state.dtype, ranked)]
    outputs = [declared(still_going, bool, []), declared(after.name, state.dtype, ranked)]
    body = helper.make_graph(nodes, graph.name(), inputs, outputs)
    return state.beside(times, np.int64).then("Loop", True, state, like=after.example, body=body)


def in_tiles(function: Callable[..., Any], inputs: Sequence[Tensor]) -> Tensor:
    """A function from rows to a matrix of numbers, run on so few at a time that memory does not grow with them."""
    trial = Graph(inputs[0].graph.opset)
    result = function(*(Tensor(trial, tensor.name, tensor.example) for tensor in inputs))
    if trial.widest <= _NARROW:
        return function(*inputs)
    size = 1 + _TILE // trial.widest

    def extended(done: Tensor, tile: Tensor) -> Any:
        start = (tile * size)[None]
        return np.concatenate([done, function(*(rows.then("Slice", start, start + size, [0]) for rows in inputs))])

    return repeated(extended, inputs[0].beside(result.example), (inputs[0].length(0)[0] + size - 1) // size)
