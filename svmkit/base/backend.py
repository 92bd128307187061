"""The one way from the lower layers to `svmkit.dask`, which is loaded only when Dask's data or a cluster is met."""

from importlib import import_module
from importlib.util import find_spec
from typing import Any

from svmkit.base.errors import InputError


def is_dask(data: Any) -> bool:
    """Whether this is a Dask array or frame."""
    # Other libraries' arrays, such as xarray's, have Dask's methods even when they are in memory.
    return type(data).__module__.partition(".")[0] == "dask" and isinstance(getattr(data, "ndim", None), int)


def backend() -> Any:
    """The module `svmkit.dask.backend`."""
    if find_spec("distributed") is None:
        raise InputError('This needs Dask and its package distributed. Install both with: pip install "svmkit[dask]"')
    return import_module("svmkit.dask.backend")
