"""A Problem whose rows are in partitions."""

from collections.abc import Callable
from copy import copy
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, ClassVar, Self

from svmkit.dask.client.sums import add
from svmkit.dask.partitions.blocks import Census, Mode, outcome
from svmkit.dask.partitions.dispatch import Blocks, Kept
from svmkit.optim.problem import Problem
from svmkit.parts.weighting import Weighting


@dataclass(frozen=True, eq=False, kw_only=True)
class PartitionedProblem(Problem):
    """What is column-sized is here, and `terms` has each loss that any block has. Its rows are reached by passes.

    The `head` is one more block, in this process. It has the rows of linear constraints, if there are any.
    """

    partitioned: ClassVar[bool] = True

    head: Problem
    blocks: Blocks
    census: Census

    @classmethod
    def of(cls, head: Problem, blocks: Blocks, census: Census, trust: Callable[[Weighting], Any] | None) -> Self:
        design, losses = copy(head.design), census.losses or []
        design.rows = census.design_rows
        terms = [(loss, slice(0, 0)) for k, loss in enumerate(losses) if loss not in losses[:k]]
        own = {field.name: getattr(head, field.name) for field in fields(Problem)}
        whole: dict[str, Any] = {"design": design, "terms": terms, "constant": census.constant, "trust": trust}
        return cls(**own | whole, head=head, blocks=blocks, census=census)

    @property
    def count(self) -> int:
        return self.census.rows

    @cached_property
    def bare(self) -> Self:
        return replace(self, blocks=replace(self.blocks, bare=True))

    def total(self, function: Callable[..., Any], *arguments: Any) -> Any:
        return self._run(Mode.TOTAL, function, arguments)[1]

    def keep(self, function: Callable[..., Any], *arguments: Any) -> Any:
        return self._run(Mode.KEEP, function, arguments)[0]

    def update(self, function: Callable[..., Any], *arguments: Any) -> Any:
        return self._run(Mode.UPDATE, function, arguments)

    def derive(self, function: Callable[..., Any], *arguments: Any) -> Self:
        layer, census = self._run(Mode.DERIVE, function, arguments)
        return self.of(layer.head, self.blocks.under(Kept(layer.batches), census.matrices), census, self.trust)

    def _run(self, mode: Mode, function: Callable[..., Any], arguments: tuple[Any, ...]) -> tuple[Kept, Any]:
        value, part = outcome(mode, function(self.head, *(a.head if isinstance(a, Kept) else a for a in arguments)))
        kept, sums = self.blocks.run(mode, function, arguments)
        return Kept(kept.batches, value), add(part, sums)
