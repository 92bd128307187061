"""The fitted attributes that have an entry for each row. They stay on the workers, as Dask arrays."""

from collections.abc import Sequence
from typing import Any
from uuid import uuid4

import dask.array as da
import numpy as np
from dask.task_spec import Task

from svmkit.base.arrays import Array
from svmkit.base.sample import Sample
from svmkit.dask.partitions.dispatch import Kept
from svmkit.dask.partitions.sample import PartitionedSample, RowRange
from svmkit.fitting.weights import PlaneRows, final


def weights_and_support(sample: Sample, planes: Sequence[Any]) -> tuple[Any, Any]:
    """Each row's final weight, and the rows that any plane rests on. `planes` has what each keeps of its rows."""
    assert isinstance(sample, PartitionedSample)
    kept, counts = sample.bare.update(_final, Kept(sample.spans), *planes)
    sizes = dict(counts)
    places = sorted((span, k, j) for k, batch in enumerate(sample.spans) for j, span in enumerate(batch))

    def array(field: int, lengths: list[int], dtype: type) -> Any:
        name = f"svmkit_fitted-{uuid4().hex}"
        graph = {(name, n): Task((name, n), _pick, kept.batches[k], j, field) for n, (_, k, j) in enumerate(places)}
        return da.Array(graph, name, (tuple(lengths),), meta=np.empty(0, dtype))

    spans = [span for span, _, _ in places]
    return array(0, [stop - start for start, stop in spans], float), array(1, [sizes[span] for span in spans], int)


def _final(block: Sample, span: RowRange, *planes: PlaneRows) -> tuple[tuple[Array, Array], list[tuple[RowRange, int]]]:
    weights, support = final(block, *span, *planes)
    return (weights, support), [(span, len(support))]


def _pick(batch: Any, place: int, field: int) -> Array:
    return batch.kept[place][field]
