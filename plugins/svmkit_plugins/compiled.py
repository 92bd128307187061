"""How the built-in loops are compiled. Importing this imports numba, so do it where a loop is needed."""

from collections.abc import Callable
from math import prod
from typing import Any, TypeVar

import numpy as np
from numba import njit
from numpy.typing import DTypeLike

from svmkit import Array

F = TypeVar("F", bound=Callable[..., Any])

# Sums may be reordered and fused, so that loops vectorise. Infinite bounds must still work.
OPTIONS = {"nogil": True, "error_model": "numpy", "fastmath": {"reassoc", "contract", "nsz", "arcp"}}


def compiled(function: F) -> F:
    """Compile on first use, and keep the result on disk if any cache folder is writable."""
    try:
        return njit(cache=True, **OPTIONS)(function)
    except RuntimeError:
        return njit(**OPTIONS)(function)


def aligned(shape: tuple[int, ...], dtype: DTypeLike, make: Callable[..., Array] = np.zeros) -> Array:
    """An array that starts on a cache line, which NumPy does not promise and vector loads are faster for."""
    size = prod(shape) * np.dtype(dtype).itemsize
    raw = make(size + 64, np.uint8)
    return raw[-raw.ctypes.data % 64 :][:size].view(dtype).reshape(shape)
