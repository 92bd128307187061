"""What a drop-in keeps of a fit, besides its composed model."""

from dataclasses import dataclass

from svmkit.base.arrays import Array, Matrix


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
