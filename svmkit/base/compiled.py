"""How loops are compiled. Importing this imports numba, so do it where a loop is needed."""

import pickle
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar
from zlib import crc32

from numba import njit
from numba.core.caching import FunctionCache
from numba.core.serialize import dumps
from numba.extending import is_jitted

F = TypeVar("F", bound=Callable[..., Any])

# Sums may be reordered and fused, so that loops vectorise. Infinite bounds must still work.
OPTIONS = {"nogil": True, "error_model": "numpy", "fastmath": {"reassoc", "contract", "nsz", "arcp"}}


def compiled(function: F) -> F:
    """Compile a function of arrays with numba at its first use, and keep the result on disk if that can be written.

    It runs without the interpreter lock. Sums may be reordered, and a division by zero gives infinity.
    """
    return _compiled(function, OPTIONS)


def compiled_in_place(function: F) -> F:
    """As `compiled`, for a function that allocates no array. It counts no references, which short loops would feel."""
    return _compiled(function, {**OPTIONS, "_nrt": False})


def _compiled(function: F, options: dict[str, Any]) -> F:
    # numba renews a cached function only when its own file changes, though it holds the options and the code of
    # what it calls. The cache is filed under this name, so an upgrade of either leads to a new one.
    function.__qualname__ += f"_{_digest_of_imports(function):08x}"
    dispatcher = njit(**options)(function)
    with suppress(RuntimeError, OSError):
        dispatcher._cache = _Cache(function)
    return dispatcher


class _Cache(FunctionCache):
    """numba's cache, whose failures cost only the time to compile. numba itself lets their errors through."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self._cache_file: Any = _CheckedFiles(self._cache_file)

    def load_overload(self, *arguments: Any) -> Any:
        with suppress(Exception):  # a damaged pickle can raise any
            return super().load_overload(*arguments)

    def save_overload(self, *arguments: Any) -> None:
        with suppress(OSError):
            super().save_overload(*arguments)


class _CheckedFiles:
    """Damaged machine code would crash the process, as would another signature's, filed by a race between two."""

    def __init__(self, files: Any) -> None:
        self._files, self.flush = files, files.flush

    def load(self, key: Any) -> Any:
        checksum, content = self._files.load(key) or (None, b"")
        if checksum != crc32(content):
            return None
        own_key, code = pickle.loads(content)
        return code if own_key == key else None

    def save(self, key: Any, code: Any) -> None:
        content = dumps((key, code))
        try:
            self._files.save(key, (crc32(content), content))
        except Exception:  # the index cannot be read, so a new one takes its place
            self.flush()
            self._files.save(key, (crc32(content), content))


def _digest_of_imports(function: Callable[..., Any]) -> int:
    """Of this file, and of the compiled functions that the function's module has imported."""
    others = [each.py_func for each in function.__globals__.values() if is_jitted(each)]
    others = [other for other in others if other.__module__ != function.__module__]
    names = "".join(other.__qualname__ for other in others).encode()
    return crc32(names + b"".join(_source(other.__module__) for other in (compiled, *others)))


def _source(module: str) -> bytes:
    """Nothing in a frozen program, whose cache numba ties to the whole executable."""
    try:
        return Path(sys.modules[module].__file__ or "").read_bytes()
    except OSError:
        return b""
