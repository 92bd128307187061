"""Objects that fill caches of their own after they are made."""

from typing import Any


class Caching:
    """The base of any class with a `cached_property`, so that one thread can pickle it while another uses it.

    A Dask worker does that when it hands a value to a peer. pickle refuses a dict that grows while it is being
    written, and the two workers then wait for each other for ever.
    """

    def __getstate__(self) -> dict[str, Any]:
        return {name: value.copy() if type(value) is dict else value for name, value in vars(self).copy().items()}
