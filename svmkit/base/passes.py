"""Passes over rows that may be in one process, or in partitions on a cluster. Code written in passes serves both."""

from collections.abc import Callable
from typing import Any, ClassVar, Self, TypeVar

from svmkit.base.caching import Caching

T = TypeVar("T")
S = TypeVar("S")


class Rows(Caching):
    """What a Sample and a Problem share: passes, which call `function(block, *arguments)` on each block of the rows.

    In memory the one block is the object itself. Where it is `partitioned`, each block is an ordinary Sample or Problem
    on a worker, and may be empty. What a pass keeps then stays there: give it to later passes as an argument, and each
    block gets its own share. A function must not change its arguments, since Dask calls it again if a worker dies.
    """

    partitioned: ClassVar[bool] = False

    @property
    def bare(self) -> Self:
        """These rows for a pass that reads neither X nor the design, which a worker can then leave on disk."""
        return self

    def total(self, function: Callable[..., S], *arguments: Any) -> S:
        """The sum of the blocks' results. Tuples add field by field, lists are joined, and None stays None."""
        return function(self, *arguments)

    def keep(self, function: Callable[..., T], *arguments: Any) -> T:
        """A result that stays with the rows."""
        return function(self, *arguments)

    def update(self, function: Callable[..., tuple[T, Any]], *arguments: Any) -> tuple[T, Any]:
        """Both in one pass: the first of the function's two results is kept, and the second is summed."""
        return function(self, *arguments)

    def derive(self, function: Callable[..., Any], *arguments: Any) -> Self:
        """The rows whose blocks the function returns."""
        return function(self, *arguments)
