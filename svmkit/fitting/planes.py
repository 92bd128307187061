"""The fitted planes of several problems, stacked."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from scipy import sparse

from svmkit.base.arrays import Array, Matrix
from svmkit.base.sample import Sample
from svmkit.fitting.weights import PlaneRows
from svmkit.optim.monitor import Result
from svmkit.optim.report import Report
from svmkit.parts.formulation import Plane


@dataclass(frozen=True, eq=False)
class FittedPlane:
    """`centres` are the rows of the caller's X that the coefficients belong to. On partitions, `on_rows` is kept.

    `scale` is the factor from the solver's w to the finished plane's. A linear plane that leaves out empty
    columns has a coefficient for each of `columns`.
    """

    result: Result
    plane: Plane
    centres: Array
    on_rows: PlaneRows
    scale: float
    columns: Array | None = None


@dataclass(frozen=True, eq=False)
class Planes:
    """`intercept`, `norms` and `iterations` are problems × planes, and `coef` has a row for each plane in turn.

    With a kernel, `coef` is sparse, and has a column for each of the sample's rows. So has `duals`, which holds the
    multipliers on the scale of the finished planes. `lost` marks the rows that are not on their own side in
    every problem, where that is known. If the kernel matrix is at hand, `products(coef, rows)` is coef·K(sample, rows).

    `fitted` stacks the planes' further values. `on_rows` and `reports` are of the whole fit, and stay so
    in a part of it.
    """

    coef: Matrix
    intercept: Array
    norms: Array
    iterations: Array
    on_rows: Sequence[PlaneRows]
    reports: Sequence[Report]
    duals: Any = None
    lost: Array | None = None
    products: Callable[[Matrix, Array], Array] | None = None
    fitted: Mapping[str, Array] = field(default_factory=dict)

    @classmethod
    def of(cls, problems: Sequence[Sequence[FittedPlane]], sample: Sample, linear: bool) -> Self:
        fits, duals = [fit for planes in problems for fit in planes], None
        if not linear:
            coef = _over_rows(sample, [(fit.centres, fit.plane.coef) for fit in fits])
        else:
            coef = _over_columns(fits, sample.X.shape[1])
            if not sample.partitioned:
                duals = _over_rows(sample, [(fit.on_rows.rows, fit.scale * fit.on_rows.duals) for fit in fits])
        numbers = zip(*((fit.plane.intercept, fit.plane.norm, fit.result.iterations) for fit in fits), strict=True)
        intercept, norms, iterations = (np.reshape(values, (len(problems), -1)) for values in numbers)
        reports = [Report.of(fit.result) for fit in fits]
        fitted = stacked_values([fit.plane for fit in fits])
        return cls(coef, intercept, norms, iterations, [fit.on_rows for fit in fits], reports, duals, fitted=fitted)

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        if len(parts) == 1:
            return parts[0]

        def stacked(name: str) -> Any:
            values = [getattr(part, name) for part in parts]
            if values[0] is None:
                return None
            return sparse.vstack(values, format="csr") if sparse.issparse(values[0]) else np.concatenate(values)

        coef = stacked("coef")
        lost: Any = [part.lost for part in parts]
        return cls(
            coef,
            stacked("intercept"),
            stacked("norms"),
            stacked("iterations"),
            on_rows=[each for part in parts for each in part.on_rows],
            reports=[each for part in parts for each in part.reports],
            duals=coef if parts[0].duals is parts[0].coef else stacked("duals"),
            lost=None if lost[0] is None else np.any(lost, axis=0),
            fitted={name: np.concatenate([part.fitted[name] for part in parts]) for name in parts[0].fitted},
        )

    def take(self, problems: Array | slice) -> Self:
        """The planes of some problems."""
        chosen = np.arange(self.norms.size).reshape(self.norms.shape)[problems].ravel()
        if np.array_equal(chosen, np.arange(self.norms.size)):
            return self
        coef = _rows(self.coef, chosen)
        duals = coef if self.duals is self.coef else None if self.duals is None else _rows(self.duals, chosen)
        own = {name: getattr(self, name)[problems] for name in ("intercept", "norms", "iterations")}
        fitted = {name: values[chosen] for name, values in self.fitted.items()}
        return replace(self, coef=coef, duals=duals, fitted=fitted, **own)


def stacked_values(planes: Sequence[Plane]) -> dict[str, Array]:
    """Each of the planes' fitted values, with an entry for each plane."""
    return {name: np.array([plane.fitted[name] for plane in planes]) for name in (planes[0].fitted if planes else ())}


def _over_columns(fits: Sequence[FittedPlane], width: int) -> Matrix:
    """A row for each plane: sparse if any of them leaves out empty columns."""
    if all(fit.columns is None for fit in fits):
        return np.array([fit.plane.coef for fit in fits])
    columns = [np.arange(width) if fit.columns is None else fit.columns for fit in fits]
    values, ends = np.concatenate([fit.plane.coef for fit in fits]), np.cumsum([0, *map(len, columns)])
    index = sparse.get_index_dtype(maxval=max(width, len(values)))
    coef = sparse.csr_array((values, np.concatenate(columns, dtype=index), ends.astype(index)), (len(fits), width))
    coef.eliminate_zeros()
    return coef


def _rows(matrix: Any, chosen: Array) -> Any:
    if not sparse.issparse(matrix) or (np.diff(chosen) != 1).any():
        return matrix[chosen]
    # SciPy's own slicing takes several times as long, which a grid of small fits would feel.
    ends = matrix.indptr[chosen[0] : chosen[-1] + 2]
    entries = matrix.data[ends[0] : ends[-1]], matrix.indices[ends[0] : ends[-1]], ends - ends[0]
    return sparse.csr_array(entries, shape=(len(chosen), matrix.shape[1]))


def _over_rows(sample: Sample, planes: Sequence[tuple[Array, Array]]) -> Any:
    """A sparse matrix with a column for each of the sample's rows, from each plane's origins and their values."""
    kept = [(origin[nonzero := np.flatnonzero(values)], values[nonzero]) for origin, values in planes]
    origin, values = map(np.concatenate, zip(*kept, strict=True))
    ends = np.cumsum([0, *(len(own) for own, _ in kept)])
    columns = origin if sample.origin[-1] == len(sample) - 1 else sample.origin.searchsorted(origin)
    matrix = sparse.csr_array((values, columns, ends), shape=(len(planes), len(sample)))
    # In a tube of variable width a row has a multiplier for each side.
    matrix.sum_duplicates()
    return matrix
