"""What a drop-in keeps of a fit, besides its composed model."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from svmkit.base.arrays import Array, Matrix
from svmkit.fitting.solving import FittedPlane


@dataclass(frozen=True, eq=False)
class Fitted:
    """A kernel model's predictor holds its support vectors and their coefficients, so only a linear one has them here.

    `duals` has a row for each plane, and a column for each of `vectors`. A model from a LIBSVM file has no
    `iterations` or `shape`. Instead it has the file's `first_index` of a feature, and its `class_order`, which
    settles tied votes.
    """

    sparse_input: bool
    duals: Matrix | None = None
    vectors: Matrix | None = None
    iterations: Array | None = None
    shape: tuple[int, ...] | None = None
    class_weight: Array | None = None
    first_index: int | None = None
    class_order: Array | None = None


def linear_duals(planes: Sequence[FittedPlane], factors: Sequence[float]) -> tuple[Matrix, Array]:
    """Each plane's multipliers times its factor, over the rows that have any; and those rows."""
    nets = []
    for plane, factor in zip(planes, factors, strict=True):
        # In a tube of variable width a row has a multiplier for each side.
        net = np.bincount(plane.on_rows.rows, factor * plane.on_rows.duals)
        nets.append((rows := np.flatnonzero(net), net[rows]))
    support, columns = np.unique(np.concatenate([rows for rows, _ in nets]), return_inverse=True)
    values, ends = np.concatenate([net for _, net in nets]), np.cumsum([0, *(len(rows) for rows, _ in nets)])
    return sparse.csr_array((values, columns, ends), shape=(len(planes), len(support))), support
