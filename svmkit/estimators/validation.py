"""Checks on what callers give to an estimator. scikit-learn does those that it can."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from math import inf
from time import monotonic
from typing import Annotated, Any

import numpy as np
from scipy import sparse
from sklearn import exceptions
from sklearn.utils import assert_all_finite, check_array, check_random_state
from sklearn.utils.validation import validate_data

from svmkit.base.arrays import Array, Matrix, dense
from svmkit.base.errors import InputError, SvmkitError
from svmkit.base.sample import Columns
from svmkit.base.threads import spread
from svmkit.fitting.designs import stays_single
from svmkit.optim.monitor import Budget
from svmkit.parts.fields import Count, Mismatch, Positive, Rule, conform, describe

_NO_Y = "no_validation"
_WRAP = "svmkit.TableModel(model) takes text, dates and empty cells. Or encode those columns, or drop them."
_PLAIN = (np.ndarray, sparse.csr_array, sparse.csr_matrix)
_OPTIONS: Mapping[str, Any] = {
    "tol": Positive,
    "max_iter": Count | None,
    "time_limit": Annotated[float, Rule("of seconds above 0", lambda x: x > 0)] | None,
    "n_jobs": Annotated[int, Rule("other than 0", bool)] | None,
    "cache_size": Positive,
    "warm_start": bool,
    "verbose": bool | int,
}


class NotFitted(SvmkitError, exceptions.NotFittedError):
    """A model was used before `fit`."""


class WrongType(InputError, TypeError):
    """Input of a type that cannot be used, which scikit-learn's protocol wants as a TypeError."""


@contextmanager
def as_input_errors(X: Any = None) -> Iterator[None]:
    """Pass on scikit-learn's complaints about input as svmkit's own, naming a data frame's faulty columns."""
    try:
        yield
    except SvmkitError:
        raise
    except (TypeError, ValueError) as error:
        # Its advice on missing values is to use one of its other estimators.
        first, advice, _ = str(error).partition("does not accept missing values")
        message = (
            f"{first.splitlines()[0]} Impute or drop those rows. svmkit.TableModel(model) imputes them."
            if advice
            else str(error)
        )
        if complaint := non_numeric_columns(X):
            message = f"{complaint} ({message})"
        raise (WrongType if isinstance(error, TypeError) else InputError)(message) from None


def non_numeric_columns(X: Any) -> str | None:
    """The complaint about a data frame's columns that are not numbers, if it has any."""
    if not hasattr(type(X), "columns"):
        return None
    import narwhals as nw

    frame = nw.from_native(X, pass_through=True)
    kinds = frame.collect_schema().items() if isinstance(frame, nw.DataFrame | nw.LazyFrame) else ()
    others = [name for name, kind in kinds if not (kind.is_numeric() or kind == nw.Boolean)]
    return f"The columns {others[:5]} do not hold numbers. {_WRAP}" if others else None


def budget_of(options: Mapping[str, Any]) -> Budget:
    """The solver's budget, starting now, from an estimator's parameters."""
    checked = {}
    for name, annotation in _OPTIONS.items():
        try:
            checked[name] = conform(options[name], annotation)
        except Mismatch:
            raise InputError(f"{name} must be {describe(annotation)}, not {options[name]!r}.") from None
    with as_input_errors():
        given = options["random_state"]
        seed = 0 if given is None else int(check_random_state(given).randint(2**31 - 1))
    deadline = monotonic() + (checked["time_limit"] or inf)
    return Budget(checked["tol"], checked["max_iter"], deadline, seed, cache_bytes=checked["cache_size"] * 2**20)


def canonical(X: Matrix) -> Matrix:
    """X as a row-major array, or as CSR with sorted indices and no stored zeros. The caller's X is not changed."""
    if not sparse.issparse(X):
        return np.ascontiguousarray(X)
    X = sparse.csr_array(X)
    if not (X.has_canonical_format and X.data.all()):
        X = X.copy()
        X.sum_duplicates()
        X.eliminate_zeros()
    return X


def check_values(X: Matrix, name: str = "X") -> None:
    """Refuse NaN, and numbers whose squares, which every model sums, would overflow. One pass finds both."""
    values = X.data if sparse.issparse(X) else X.ravel()

    def is_modest(share: slice) -> bool:
        with np.errstate(over="ignore", invalid="ignore"):
            return bool(np.dot(values[share], values[share]) < 1e200)

    if all(spread(is_modest, len(values), 16 * len(values))):
        return
    with as_input_errors():
        assert_all_finite(values, input_name=name, estimator_name="svmkit")
    if (largest := float(max(values.max(), -values.min()))) > 1e100:
        raise InputError(f"The data holds {largest:.0e}, which is too large to square. Scale the columns.")


def checked(model: Any, X: Any, y: Any = _NO_Y, *, reset: bool = True, single: bool = False) -> Any:
    """scikit-learn's `validate_data`, less the check of X's values, which `check_values` does faster.

    Arrays that need no conversion skip it, as it would be a large share of a small fit. With `single`, a large
    and tall X in single precision stays so.
    """
    plain = type(X) in _PLAIN and X.dtype == np.float64 and X.ndim == 2 and X.size > 0
    plain = (
        plain and "feature_names_in_" not in vars(model) and (reset or X.shape[1] == vars(model).get("n_features_in_"))
    )
    if y is _NO_Y and plain:
        model.__dict__["n_features_in_"] = X.shape[1]
        return X
    if (
        plain
        and type(y) is np.ndarray
        and y.shape == X.shape[:1]
        and y.dtype.kind in "biufU"
        and (y.dtype.kind != "f" or np.isfinite(y).all())
    ):
        return checked(model, X), y
    with as_input_errors(X):
        kinds = [np.float64, np.float32] if single and y is not _NO_Y else np.float64
        valid = validate_data(model, X, y, reset, accept_sparse="csr", dtype=kinds, ensure_all_finite=False)
    if kinds is np.float64 or stays_single(valid[0]):
        return valid
    return valid[0].astype(np.float64, copy=False), valid[1]


def columns_of(model: Any) -> Columns:
    """The columns that `checked` found."""
    names = getattr(model, "feature_names_in_", None)
    return Columns(model.n_features_in_, None if names is None else list(names))


def replacement(name: str, old: Array, new: Any) -> Array:
    """A value that is assigned to a fitted array, which has to keep its shape."""
    with as_input_errors():
        values = np.array(dense(new) if sparse.issparse(new) else new, dtype=np.float64, order="C", ndmin=old.ndim)
    if values.shape != old.shape or not np.isfinite(values).all():
        raise InputError(f"{name} takes finite numbers in the shape {old.shape}. The value has {values.shape}.")
    return values


def sample_weights(given: Any, rows: int) -> Array:
    weights = row_weights(given, rows)
    if given is not None:
        check_some_weight(weights.sum())
    return weights


def row_weights(given: Any, rows: int, first: int = 0) -> Array:
    """The weights of so many rows, which are the caller's from the `first` on."""
    if given is None:
        return np.ones(rows)
    with as_input_errors():
        given = np.full(rows, given) if np.isscalar(given) else given
        weights = check_array(given, ensure_2d=False, dtype=np.float64, input_name="sample_weight")
    if weights.shape != (rows,):
        raise InputError(f"sample_weight has the shape {weights.shape}. Give one weight for each of the {rows} rows.")
    if (weights < 0).any():
        row = int(np.argmax(weights < 0))
        raise InputError(f"sample_weight[{first + row}] is negative ({weights[row]:g}). Use 0 to leave a row out.")
    return weights


def check_some_weight(total: float) -> None:
    if not total:
        raise InputError("Every sample weight is zero. Give at least some rows a positive weight.")
