"""Rows that are in partitions, as Dask holds them. Most modules here import Dask, so ask `is_dask` first."""

from importlib.util import find_spec
from typing import Any

from svmkit.base.errors import InputError


def is_dask(data: Any) -> bool:
    """Whether this is a Dask array or frame. If it is, the rest of the extra has to be installed too."""
    # Other libraries' arrays, such as xarray's, have Dask's methods even when they are in memory.
    if type(data).__module__.partition(".")[0] != "dask" or not isinstance(getattr(data, "ndim", None), int):
        return False
    if find_spec("distributed") is None:
        raise InputError('Dask arrays and frames need distributed too. Install it with: pip install "svmkit[dask]"')
    return True
