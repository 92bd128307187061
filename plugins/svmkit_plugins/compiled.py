"""What the built-in loops share. Importing this imports numba, so do it where a loop is needed."""

from collections.abc import Callable
from math import prod
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic
from numpy.typing import DTypeLike

from svmkit import Array
from svmkit import compiled as compiled


@intrinsic
def prefetch(_: Any, array: Any, index: Any) -> Any:
    """In a compiled loop, start to fetch an array's flat `index` into the cache. It does nothing where that cannot."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
        address, word = builder.bitcast(builder.gep(data, [arguments[1]]), ir.IntType(8).as_pointer()), ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [address.type, word, word, word])
        instruction = builder.module.declare_intrinsic("llvm.prefetch", [address.type], kind)
        # For reading, into every level of the data cache.
        builder.call(instruction, [address, word(0), word(3), word(1)])

    return types.void(array, index), emit


def aligned(shape: tuple[int, ...], dtype: DTypeLike, make: Callable[..., Array] = np.zeros) -> Array:
    """An array that starts on a cache line, which NumPy does not promise and vector loads are faster for."""
    size = prod(shape) * np.dtype(dtype).itemsize
    raw = make(size + 64, np.uint8)
    return raw[-raw.ctypes.data % 64 :][:size].view(dtype).reshape(shape)
