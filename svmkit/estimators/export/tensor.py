"""A stand-in for an array, which turns the NumPy code that is run on it into ONNX nodes.

So a formula is written once, and the graph cannot drift from it. Beside its name, a tensor has an example without
rows, on which NumPy itself works out each result's shape and type. An axis of length 0 is known only at run time.
"""

from collections.abc import Callable, Sequence
from functools import partialmethod
from math import prod
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin
from scipy import sparse

from svmkit.base.arrays import Array
from svmkit.estimators.export.graph import Graph, element_type

_OPERATORS = {
    "absolute": "Abs", "add": "Add", "bitwise_and": "And", "bitwise_or": "Or", "ceil": "Ceil",
    "divide": "Div", "equal": "Equal", "exp": "Exp", "floor": "Floor", "greater": "Greater",
    "greater_equal": "GreaterOrEqual", "invert": "Not", "isnan": "IsNaN", "less": "Less", "less_equal": "LessOrEqual",
    "log": "Log", "logical_and": "And", "logical_not": "Not", "logical_or": "Or", "matmul": "MatMul", "maximum": "Max",
    "minimum": "Min", "multiply": "Mul", "negative": "Neg", "power": "Pow", "rint": "Round", "sign": "Sign",
    "sin": "Sin", "sqrt": "Sqrt", "subtract": "Sub", "tanh": "Tanh",
}  # fmt: skip
_FORMULAS: dict[str, Callable[..., Any]] = {
    "cos": lambda x: np.sin(x + np.pi / 2),  # onnxruntime 1.22 has its own only in single precision
    "expit": lambda x: 1 / (1 + np.exp(-x)),
    "expm1": lambda x: np.exp(x) - 1,
    "floor_divide": lambda x, y: np.floor(x / y).astype(np.result_type(*examples(x, y))),
    "log1p": lambda x: np.log(1 + x),
    "not_equal": lambda x, y: ~(x == y),
    "remainder": lambda x, y: x - x // y * y,
    "square": lambda x: x * x,
    "clip": lambda x, low, high: x.clip(low, high),
    "column_stack": lambda xs: np.concatenate([x if x.ndim > 1 else x[:, None] for x in xs], axis=1),
    "hstack": lambda xs: np.concatenate(xs, axis=1),
    "stack": lambda xs, axis=0: np.concatenate([np.expand_dims(x, axis) for x in xs], axis=axis),
    "concatenate": lambda xs, axis=0: elementary("Concat", xs, np.concatenate(examples(*xs), axis), axis=axis),
    "expand_dims": lambda x, axis: x.along("Unsqueeze", axis, np.expand_dims(x.example, axis)),
    "solve": lambda A, b: _solved(A, b),
    "where": lambda mask, x, y: _where(mask, x, y),
}
_METHODS = {"argmax", "argmin", "cumsum", "max", "mean", "min", "prod", "round", "sum"}
# The opset from which an operator takes its axes as an input, and not as an attribute.
_AXES_AS_INPUT = {"ReduceSum": 13, "Unsqueeze": 13}
_REDUCTIONS_AXES_AS_INPUT, _SCATTER_ADDS = 18, 16
# Below this share of non-zeros, a constant matrix is stored and multiplied as a sparse one.
_SPARSE = 0.02
_END = 2**62


class Untraceable(TypeError):
    """Code did something to a tensor that a graph cannot record."""


class Tensor(NDArrayOperatorsMixin):
    def __init__(self, graph: Graph, name: str, example: Array) -> None:
        self.graph, self.name, self.example = graph, name, example
        self.ndim, self.dtype = example.ndim, example.dtype
        self.shape: tuple[Any, ...] = tuple(length or None for length in example.shape)
        graph.widest = max(graph.widest, prod(filter(None, example.shape)))

    def then(self, operator: str, *others: Any, like: Array | None = None, **attributes: Any) -> "Tensor":
        """The result of an operator whose first input this is. It is `like` an example, by default this one's."""
        inputs = [self.name, *(self.beside(other).name for other in others)]
        (name,) = self.graph.node(operator, inputs, **attributes)
        return Tensor(self.graph, name, self.example if like is None else like)

    def beside(self, value: Any, dtype: Any = None) -> "Tensor":
        """A tensor or a constant, as a tensor of this graph."""
        if isinstance(value, Tensor):
            return value if dtype is None else value.astype(dtype)
        array = np.asarray(value, dtype)
        if dtype is None and array.dtype.kind in "iuOU":
            array = np.asarray(array.tolist())
            array = array.astype(object) if array.dtype.kind == "U" else array
        constant = Tensor(Graph(), self.graph.constant(array), array)
        # Its size says nothing of what a row needs.
        constant.graph = self.graph
        return constant

    def along(self, operator: str, axis: int, like: Array, **attributes: Any) -> "Tensor":
        if self.graph.opset < _AXES_AS_INPUT.get(operator, _REDUCTIONS_AXES_AS_INPUT):
            return self.then(operator, like=like, axes=[axis], **attributes)
        return self.then(operator, [axis], like=like, **attributes)

    def length(self, axis: int) -> "Tensor":
        """The length of an axis at run time, as a vector of one number."""
        return self.then("Shape", like=np.ones(self.ndim, np.int64))[axis : axis + 1]

    def unless(self, faulty: Any, complaint: str) -> "Tensor":
        """This tensor; but the run fails if any entry is `faulty`, in a node that has the complaint for its name."""
        # ONNX has no assertion, but an index beyond the end is an error.
        nothing = self.beside([0], self.dtype)[faulty.astype(np.int64)]
        self.graph.nodes[-1].name += f": {complaint}"
        return self + nothing

    def astype(self, dtype: Any) -> "Tensor":
        if self.dtype == dtype:
            return self
        return self.then("Cast", like=np.zeros(self.example.shape, dtype), to=element_type(dtype))

    def toarray(self) -> "Tensor":
        return self

    def reshape(self, *shape: Any) -> "Tensor":
        """The rows' axis is given as −1."""
        shape = shape if len(shape) > 1 else tuple(np.ravel(shape))
        return self.then("Reshape", shape, like=self.example.reshape(shape))

    def transpose(self, *axes: int) -> "Tensor":
        axes = axes or tuple(reversed(range(self.ndim)))
        return self.then("Transpose", like=self.example.transpose(axes), perm=axes)

    T = property(transpose)

    def clip(self, min: Any = None, max: Any = None) -> Any:
        raised = self if min is None else np.maximum(self, min)
        return raised if max is None else np.minimum(raised, max)

    def round(self, decimals: int = 0) -> Any:
        return np.rint(self * 10**decimals) / 10**decimals

    def cumsum(self, axis: int) -> "Tensor":
        return self.then("CumSum", axis)

    def _reduced(self, operator: str, axis: int, keepdims: bool = False) -> "Tensor":
        numbers = self.astype(np.int64) if self.dtype == bool else self
        # onnxruntime misreads a negative axis where there are no rows.
        axis, like = axis % self.ndim, numbers.example.sum(axis, keepdims=keepdims)
        if operator.startswith("Arg"):
            return numbers.then(operator, like=like.astype(np.int64), axis=axis, keepdims=int(keepdims))
        return numbers.along(operator, axis, like, keepdims=int(keepdims))

    sum, mean, prod = (partialmethod(_reduced, "ReduceSum"), partialmethod(_reduced, "ReduceMean"),
                       partialmethod(_reduced, "ReduceProd"))  # fmt: skip
    max, min = partialmethod(_reduced, "ReduceMax"), partialmethod(_reduced, "ReduceMin")
    argmax, argmin = partialmethod(_reduced, "ArgMax"), partialmethod(_reduced, "ArgMin")

    def __getitem__(self, key: Any) -> "Tensor":
        keys = key if isinstance(key, tuple) else (key,)
        result, axis = self, 0
        for place, index in enumerate(keys):
            if index is Ellipsis:
                axis = result.ndim - sum(later is not None for later in keys[place + 1 :])
            elif index is None:
                result, axis = np.expand_dims(result, axis), axis + 1  # type: ignore[assignment]
            elif isinstance(index, slice):
                result, axis = result._sliced(index, axis), axis + 1
            else:
                places = result.beside(np.flatnonzero(index) if _is_mask(index) else index, np.int64)
                like = result.example.take(np.zeros(places.example.shape, int), axis)
                result, axis = result.then("Gather", places, like=like, axis=axis), axis + places.ndim
        return result

    def _sliced(self, some: slice, axis: int) -> "Tensor":
        if some == slice(None):
            return self
        step = some.step or 1
        ends = (0, _END) if step > 0 else (-1, -_END)
        start, stop = (
            end if given is None else given for given, end in zip((some.start, some.stop), ends, strict=True)
        )
        like = self.example[(slice(None),) * axis + (some,)]
        return self.then("Slice", [start], [stop], [axis], [step], like=like)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        name = ufunc.__name__
        if method != "__call__" or options or name not in _OPERATORS.keys() | _FORMULAS.keys():
            raise Untraceable(f"it calls {name}{' in place' * ('out' in options)}")
        if name in _FORMULAS:
            return _FORMULAS[name](*inputs)
        if name == "matmul" and sparse.issparse(matrix := inputs[1]):
            return self._times_sparse(sparse.coo_array(matrix))
        with np.errstate(all="ignore"):
            like = np.asarray(ufunc(*examples(*inputs)))
        # A comparison takes the type that its inputs share.
        shared = np.result_type(*map(np.asarray, examples(*inputs))) if like.dtype == bool else like.dtype
        return elementary(_OPERATORS[name], inputs, like, shared)

    def _times_sparse(self, matrix: sparse.coo_array) -> Any:
        if matrix.nnz > _SPARSE * prod(matrix.shape) or not matrix.nnz or self.graph.opset < _SCATTER_ADDS:
            return self @ matrix.toarray()
        terms = self[:, matrix.row] * matrix.data
        return terms.added_up(self.beside(matrix.col, np.int64), matrix.shape[1])

    def added_up(self, places: "Tensor", width: int) -> "Tensor":
        """For each row, so many sums: each entry is added to that at its place."""
        size = elementary("Concat", [self.length(0), [width]], np.ones(2, np.int64), axis=0)
        zeros = self.beside(0.0).then("Expand", size, like=np.zeros((0, width)))
        places = places.then("Expand", self.then("Shape", like=np.ones(2, np.int64)), like=self.example)
        return zeros.then("ScatterElements", places, self, axis=1, reduction="add")

    def __array_function__(self, function: Any, types: Any, arguments: Any, options: Any) -> Any:
        if (name := function.__name__) in _METHODS:
            return getattr(arguments[0], name)(*arguments[1:], **options)
        if name == "asarray":  # with like=, which is how a tensor gets to index a constant
            return self.beside(*arguments)
        if name not in _FORMULAS:
            raise Untraceable(f"it calls {name}")
        return _FORMULAS[name](*arguments, **options)

    def __array__(self, *_: Any, **__: Any) -> Array:
        raise Untraceable("it calls code that needs the numbers themselves")

    def __bool__(self) -> bool:
        raise Untraceable("it branches on the numbers")

    def __iter__(self) -> Any:
        if self.shape[0] is None:
            raise Untraceable("it loops over the rows")
        return (self[index] for index in range(self.shape[0]))


def examples(*values: Any) -> list[Any]:
    return [
        value.example if isinstance(value, Tensor) else np.array(value, object) if isinstance(value, str) else value
        for value in values
    ]


def elementary(operator: str, inputs: Sequence[Any], like: Array, dtype: Any = None, **attributes: Any) -> Tensor:
    """An operator on inputs of one type, by default that of the result."""
    some = next(value for value in inputs if isinstance(value, Tensor))
    first, *others = (some.beside(value, dtype or like.dtype) for value in inputs)
    return first.then(operator, *others, like=like, **attributes)


def _where(mask: Any, x: Any, y: Any) -> Tensor:
    like, some = np.where(*examples(mask, x, y)), next(v for v in (mask, x, y) if isinstance(v, Tensor))
    return some.beside(mask, bool).then("Where", some.beside(x, like.dtype), some.beside(y, like.dtype), like=like)


def _solved(A: Any, b: Array) -> Any:
    """Gauss-Jordan elimination for each row's positive definite matrix, which needs no pivoting. ONNX has no solver."""
    system = np.concatenate([A, 0 * A[:, :, :1] + b[:, None]], axis=2)
    for k, unit in enumerate(np.eye(len(b))):
        pivot = system[:, k : k + 1] / system[:, k : k + 1, k : k + 1]
        system = system - (system[:, :, k : k + 1] - unit[:, None]) * pivot
    return system[:, :, -1]


def _is_mask(index: Any) -> bool:
    if isinstance(index, Tensor) and index.dtype == bool:
        raise Untraceable("it picks entries by their values")
    return not isinstance(index, Tensor) and np.asarray(index).dtype == bool
