"""A Sample whose rows are in partitions."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from math import ceil
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from svmkit.base.arrays import Array, Matrix, dense
from svmkit.base.sample import Sample
from svmkit.dask.client.sums import TaskResult, submit
from svmkit.dask.partitions import layout, selection
from svmkit.dask.partitions.blocks import Mode, joined
from svmkit.dask.partitions.dispatch import Blocks, Kept


class RowRange(NamedTuple):
    """The stretch of the caller's rows that a block comes from."""

    start: int
    stop: int


@dataclass(frozen=True, eq=False, kw_only=True)
class PartitionedSample(Sample):
    """Its own arrays have no rows. `spans` and `homes` say where the blocks of each batch are from, and where held."""

    partitioned: ClassVar[bool] = True

    blocks: Blocks
    rows: int
    spans: list[list[RowRange]]
    homes: list[layout.Home]

    def __len__(self) -> int:
        return self.rows

    @property
    def bare(self) -> Self:
        return replace(self, blocks=replace(self.blocks, bare=True))

    @property
    def head(self) -> Sample:
        """A block without rows."""
        return Sample(self.X, self.y, self.weight, self.origin, self.columns)

    def total(self, function: Callable[..., Any], *arguments: Any) -> Any:
        return self.blocks.run(Mode.TOTAL, function, arguments)[1]

    def keep(self, function: Callable[..., Any], *arguments: Any) -> Any:
        return self.blocks.run(Mode.KEEP, function, arguments)[0]

    def update(self, function: Callable[..., Any], *arguments: Any) -> Any:
        return self.blocks.run(Mode.UPDATE, function, arguments)

    def derive(self, function: Callable[..., Any], *arguments: Any) -> Self:
        layer, census = self.blocks.run(Mode.DERIVE, function, arguments)
        return replace(self, blocks=self.blocks.under(layer, census.matrices), rows=census.rows)

    def medians(self, function: Callable[..., tuple[Matrix, Array]], *arguments: Any) -> Array:
        return np.nan_to_num(selection.medians(lambda brackets: self.total(_binned, brackets, function, *arguments)))

    def with_room_for(self, width: int) -> Self:
        """The same rows, in blocks and batches that are small enough for so many features."""
        tasks, spans, homes = [], [], []
        for k, home in enumerate(self.homes):
            step = home.rows_in_a_task(width)
            cuts = [(place, cut) for place, span in enumerate(self.spans[k]) for cut in _cut(span, step)]
            # The other batches of its worker take their share of the memory.
            own = replace(home, threads=1, memory=home.memory / self.homes.count(home))
            for batch in layout.batches([stop - start for _, (start, stop) in cuts], [own] * len(cuts), width):
                tasks.append((_sliced, [layer.batches[k] for layer in self.blocks.layers], [cuts[j] for j in batch]))
                spans.append([cuts[j][1] for j in batch])
                homes.append(home)
        if spans == self.spans:
            return self
        layer, _ = submit(client := self.blocks.client, "sliced", tasks, with_sums=False)
        return replace(self, blocks=Blocks(client, [Kept(layer)], sum(map(len, spans))), spans=spans, homes=homes)


def _binned(
    block: Sample, brackets: selection.Brackets | None, function: Callable[..., tuple[Matrix, Array]], *arguments: Any
) -> selection.Bins:
    values, weights = function(block, *arguments)
    return selection.Bins.of(np.ascontiguousarray(dense(values).T), weights, brackets)


def _cut(span: RowRange, most: float) -> list[RowRange]:
    ends = np.linspace(*span, 1 + max(1, ceil((span.stop - span.start) / most))).round().astype(int).tolist()
    return list(map(RowRange, ends[:-1], ends[1:]))


def _sliced(layers: Sequence[TaskResult], cuts: Sequence[tuple[int, RowRange]]) -> TaskResult:
    versions = list(zip(*layers, strict=True))
    samples = [(joined(versions[place]), span) for place, span in cuts]
    return TaskResult([sample.take(np.arange(*sample.origin.searchsorted(span))) for sample, span in samples])
