"""`tune`, for arrays and for tables."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, nullcontext
from dataclasses import dataclass, field
from functools import partial
from itertools import groupby, product
from math import inf, isfinite
from threading import Lock
from typing import Any, NamedTuple, Protocol

from sklearn.base import clone

from svmkit.base.arrays import Array, Matrix
from svmkit.base.backend import backend
from svmkit.base.errors import ClusterFailure, InputError, SvmkitError, quietly, warn
from svmkit.data import Dataset
from svmkit.estimators.composed import compose
from svmkit.estimators.model import Model
from svmkit.estimators.ordered import with_order_of
from svmkit.estimators.record import FitContext
from svmkit.estimators.table import TableModel
from svmkit.parts import spec
from svmkit.parts.base import Part
from svmkit.workflows.metrics import Confusion, Metric
from svmkit.workflows.tuning.folds import Folds
from svmkit.workflows.tuning.ranges import Axis, axes_of
from svmkit.workflows.tuning.rows import ArrayRows, TableRows, TrainingRows
from svmkit.workflows.tuning.search import Reading, climb

Grid = Mapping[str, Iterable[Any]]
Watch = Callable[[str], None]
# Values that are given, and the axes to search beside them.
_Plan = tuple[dict[str, Any], list[Axis]]
# A gain below this share of the lead over the baseline is not worth a slower or less usual model.
_LEAST_GAIN = 1e-3
# A trial is costly at so many times the iterations of the first. A clock would make the result vary between runs.
_COSTLY = 20
# The last digit of the default gap decides no ranking, and at a large C it is most of the work.
_DEFAULT_TOL, _TRIAL_TOL = 1e-4, 1e-3
# Within this ratio of the largest class to the smallest, balanced weights are no different model.
_ABOUT_EQUAL = 1.05


class Trial(NamedTuple):
    """Values that were cross-validated, and their score: NaN if they could not be fitted."""

    values: dict[str, Any]
    score: float


@dataclass(frozen=True)
class Tuning:
    """What `tune` found. `model` has the chosen `values`, and is fitted on all rows.

    `score` is the `metric` of the out-of-fold predictions, and `recall` their share of each class. `baseline` is
    the metric of always answering the commonest class, the mean, or the quantile. As the best of the `trials`, the
    score is a little optimistic.
    """

    model: Any = field(repr=False)
    values: dict[str, Any]
    metric: str
    score: float
    baseline: float
    recall: dict[Any, float]
    folds: int
    trials: list[Trial] = field(repr=False)


def tune(
    model: Any,
    X: Any,
    y: Any,
    sample_weight: Any = None,
    *,
    groups: Any = None,
    checked: Any = None,
    metric: Any = None,
    grid: Grid | None = None,
    folds: Any = 5,
    random_state: Any = 0,
    watch: Watch | None = None,
    scheduler: Any = None,
) -> Tuning:
    """Choose a composed model's hyperparameters by cross-validation, and fit a copy with them.

    Each field that declares a range is searched, unless it was given a value. `grid` maps any parameters to values
    of which every combination is tried. `folds` is their number, or any scikit-learn splitter. Rows with equal
    `groups` share a fold. `watch` is given a line before each trial. With `checked` labels, as for `fit`, only
    those rows are scored.

    `metric` is a scikit-learn scorer or its name, or rmse, mae or pinball. It defaults to balanced accuracy or rmse,
    to mae for grades, to pairwise_accuracy for a ranking, which also takes ndcg or ndcg@K,
    or to pinball for a loss that aims at a quantile. Unless it counts all rows alike, as accuracy does, balanced class
    weights are tried too.

    A `TableModel` takes a raw frame, and learns its preprocessing inside each fold.
    With `scheduler`, a Dask scheduler's address or a `distributed.Client`, the folds are fitted on its workers.

    >>> tuned = tune(compose(kernel="rbf"), X, y)
    >>> tuned.values, tuned.score, tuned.model.predict(X)
    """
    if not isinstance(table := model, TableModel):
        rows = ArrayRows(model := with_order_of(supervised(model), y), X, y, sample_weight, groups, checked)
        return _tune(model, rows, metric, grid or {}, folds, random_state, watch, scheduler)
    model, dataset = with_order_of(supervised(table.model), y), table.dataset(X, y, sample_weight, groups, checked)
    grid = {name.removeprefix("model__"): values for name, values in listed(grid or {}).items()}
    tuned = _tune(model, TableRows(model, dataset, table.scale, X), metric, grid, folds, random_state, watch, scheduler)
    tuned.model.set_params(use=table.use, ignore=table.ignore)
    return tuned


def tune_dataset(
    model: Any,
    dataset: Dataset,
    scale: bool = True,
    *,
    metric: Any = None,
    grid: Grid | None = None,
    folds: Any = 5,
    random_state: Any = 0,
    watch: Watch | None = None,
    scheduler: Any = None,
) -> Tuning:
    """`tune` on a table, with its weights and groups. Imputation, encoding and scaling are learnt inside each fold."""
    model = supervised(model)
    return _tune(model, TableRows(model, dataset, scale), metric, grid or {}, folds, random_state, watch, scheduler)


def supervised(model: Any) -> Model:
    """The composed classifier or regressor that a model or a variant's name stands for."""
    model = compose(model) if isinstance(model, str) else model
    if not isinstance(model, Model):
        raise InputError(f"Give a model from svmkit.compose, not a {type(model).__name__}. GridSearchCV takes any.")
    if not model.task.supervised:
        raise InputError(
            "A one-class model has no targets to cross-validate against. Set nu to the share of outliers that you "
            "expect; or, if the rows have labels, use a classifier."
        )
    return model


def models_in(model: Model, grid: Grid) -> list[Model]:
    """A copy of the model for each point of the grid."""
    return [clone(model).set_params(**given) for given in _combinations(grid)]


def parts_in(model: Model, grid: Grid) -> Iterator[Part]:
    """The parts that a search may use."""
    for each in models_in(model, grid):
        yield from each.recipe().parts()


def _tune(
    model: Model,
    rows: TrainingRows,
    metric: Any,
    grid: Grid,
    folds: Any,
    seed: Any,
    watch: Watch | None,
    scheduler: Any,
) -> Tuning:
    grid = listed(grid)
    with nullcontext() if scheduler is None else backend().connected(scheduler, parts_in(model, grid)) as client:
        split = Folds(rows, folds, seed) if client is None else backend().RemoteFolds(rows, folds, seed, client)
        # The folds' kernel caches go before the last fit needs its own.
        with closing(split):
            tuner = Tuner(model, split, Metric.of(metric, models_in(model, grid)), watch)
            tuner.search(grid)
    return tuner.conclude(lambda best: rows.fitter(None)(best, FitContext()))


class Validation(Protocol):
    """Folds, wherever their rows are. `predict` gives an `Outcome`, or one with only the `sums` of its rows."""

    def __len__(self) -> int: ...
    def numbers(self) -> tuple[Matrix, Array, Array]: ...
    def trivial(self, metric: Metric) -> Any: ...
    def predict(self, model: Model, values: Mapping[str, Any], *, metric: Metric) -> Any: ...
    def explore(self, searches: Sequence[Callable[[Any], None]], model: Model, metric: Metric) -> None: ...


class _Result(NamedTuple):
    merit: float
    recall: dict[Any, float]
    flat: bool
    finished: bool
    iterations: int


def _key(values: Mapping[str, Any]) -> str:
    return repr(sorted(values.items()))


class Tuner:
    """The trials of one search, and the best so far. Of equals, that is the first."""

    def __init__(self, model: Model, folds: Validation, metric: Metric, watch: Watch | None) -> None:
        self._given = model
        self.model = clone(model).set_params(tol=_TRIAL_TOL) if model.tol == _DEFAULT_TOL else model
        self.folds, self.metric, self.watch = folds, metric, watch
        trivial = folds.trivial(metric)
        self.baseline = metric.baseline(trivial)
        self._totals = trivial.sums.totals if isinstance(trivial.sums, Confusion) else {}
        self._started, self._lock = 0, Lock()
        self.trials: list[Trial] = []
        self._best: tuple[dict[str, Any], float, Any] | None = None
        self._errors: list[SvmkitError] = []
        self._results: dict[str, _Result | SvmkitError] = {}

    def search(self, grid: Grid) -> None:
        """Run the trials. If none can be fitted, the first error is raised."""
        with quietly():
            numbers = self.folds.numbers()
        # A bad value in the grid is refused before any time goes into the others.
        plans = [(given, axes_of(clone(self.model).set_params(**given), *numbers)) for given in _combinations(grid)]
        totals = self._totals.values()
        if totals and max(totals) > _ABOUT_EQUAL * min(totals) and not self.metric.weighs_rows_alike:
            # The weights move the best C and gamma far, so each has a search of its own.
            plans += [(given | {"class_weight": "balanced"}, axes) for given, axes in plans if self._may_weigh(given)]
        chains = [[plan] for plan in plans] if any(axes for _, axes in plans) else self._by_kernel(plans)
        self.folds.explore([partial(self._climb, chain) for chain in chains], self.model, self.metric)
        # The same steps again, in order and with every result at hand, choose the best whatever the threads did.
        self._climb(plans, self.folds, self._record)
        for given, axes in plans if self._best and self._best[1] < self.baseline else ():
            for values in self._last_resorts(given, axes):
                if self._best and self._best[1] < self.baseline:
                    self._record(values, self._cross_validated(values, self.folds))
        if self._best is None:
            raise self._errors[0] if self._errors else InputError(f"The metric {self.metric.name} has no value here.")

    def _may_weigh(self, given: dict[str, Any]) -> bool:
        model = clone(self.model).set_params(**given)
        fixed = "class_weight" in given or model.class_weight is not None
        return not fixed and model.task.classes and model.checked_recipe().formulation.weighs_classes

    def _last_resorts(self, given: dict[str, Any], axes: list[Axis]) -> Iterator[dict[str, Any]]:
        """For data that no trial learns from: values under which a model learns ever less, down to one answer."""
        values = given | {axis.name: axis.values[axis.start] for axis in axes}
        for axis in axes[:1]:
            yield from (values | {axis.name: end} for end in (axis.values[-1], axis.values[0]))
            if axis.name == "C":
                yield (values := values | {"C": float(f"{axis.values[0] / 1e3:.3g}")})
        if self._may_weigh(given):
            totals = self._totals
            yield values | {"class_weight": {max(totals, key=totals.__getitem__): 1000}}

    def conclude(self, fit: Callable[[Model], Any]) -> Tuning:
        """Fit all rows with the best values of the search."""
        assert self._best
        (values, merit, recall), metric = self._best, self.metric
        if self.watch:
            self.watch(f"Fitting all rows with {written(values)}")
        fitted = fit(clone(self._given).set_params(**values))
        if isfinite(self.baseline) and not self._gains(merit, self.baseline):
            warn(
                f"No trial does better in {metric.name} than giving all rows one answer, so this model has learnt "
                "nothing. Try another kernel, or other columns."
            )
        scores = metric.sign * merit, metric.sign * self.baseline, recall
        return Tuning(fitted, values, metric.name, *scores, len(self.folds), self.trials)

    def _by_kernel(self, plans: list[_Plan]) -> list[list[_Plan]]:
        """The points of each kernel, which share its matrix, by rising C, which warm starts like."""
        recipe = self.model.recipe()
        ranks: dict[str, int] = {}

        def place(plan: _Plan) -> tuple[int, int, float]:
            values = plan[0]
            costs = [name for name in values if name in ("C", "formulation__C")]
            kernel = [
                name
                for name in values
                if name == "kernel" or name in recipe.kernel.annotations() or name.startswith("kernel__")
            ]
            shared = (_key({name: values[name] for name in names}) for names in (kernel, values.keys() - costs))
            return *(ranks.setdefault(key, len(ranks)) for key in shared), sum(values[name] for name in costs)  # type: ignore[return-value]

        return [list(chain) for _, chain in groupby(sorted(plans, key=place), lambda plan: place(plan)[0])]

    def _climb(self, plans: list[_Plan], folds: Validation, record: Callable[..., None] | None = None) -> None:
        def measure(given: dict[str, Any], efforts: list[int], values: dict[str, Any]) -> Reading:
            result = self._cross_validated(given | values, folds)
            if record:
                record(given | values, result)
            if isinstance(result, SvmkitError):
                return Reading(-inf)
            efforts.append(result.iterations)
            costly = not result.finished or result.iterations > _COSTLY * next(filter(None, efforts), 0)
            return Reading(result.merit if isfinite(result.merit) else -inf, result.flat, costly)

        for given, axes in plans:
            climb(axes, partial(measure, given, []), self._gains)

    def _cross_validated(self, values: dict[str, Any], folds: Validation) -> _Result | SvmkitError:
        if (key := _key(values)) in self._results:
            return self._results[key]
        self._announce(values)
        try:
            outcome = folds.predict(self.model, values, metric=self.metric)
            recall = outcome.sums.by_class("recall") if self._totals else {}
            effort = outcome.flat, outcome.finished, outcome.iterations
            self._results[key] = _Result(self.metric.merit(outcome), recall, *effort)
        except ClusterFailure:
            raise
        except SvmkitError as error:
            self._results[key] = error.with_traceback(None)
        return self._results[key]

    def _announce(self, values: dict[str, Any]) -> None:
        if self.watch:
            with self._lock:
                self._started, results = self._started + 1, self._results.copy().values()
                merits = [own.merit for own in results if isinstance(own, _Result) and isfinite(own.merit)]
                best = f"; best {self.metric.name} {self.metric.sign * max(merits):.4g}" if merits else ""
                self.watch(f"Trial {self._started}: {written(values)}{best}")

    def _record(self, values: dict[str, Any], result: _Result | SvmkitError) -> None:
        if isinstance(result, SvmkitError):
            # Some values suit no data, or not this: nu has a limit that the classes set.
            self._errors.append(result)
            self.trials.append(Trial(values, float("nan")))
            return
        self.trials.append(Trial(values, self.metric.sign * result.merit))
        if self._gains(result.merit, self._best[1] if self._best else -inf):
            self._best = values, result.merit, result.recall

    def _gains(self, new: float, old: float) -> bool:
        lead = abs(new - self.baseline) if isfinite(self.baseline) else 0
        return isfinite(new) and new - old > _LEAST_GAIN * lead


def written(values: Mapping[str, Any]) -> str:
    return ", ".join(f"{name}={spec.write(value)}" for name, value in values.items()) or "the given values"


def _combinations(grid: Grid) -> list[dict[str, Any]]:
    lists = listed(grid)
    return [dict(zip(lists, values, strict=True)) for values in product(*lists.values())]


def listed(grid: Grid) -> dict[str, list[Any]]:
    if not isinstance(grid, Mapping):
        raise InputError(f"grid must map names to lists of values, as in {{'C': [1, 10]}}, not {grid!r}.")
    lists = {name: [v] if isinstance(v, str) or not isinstance(v, Iterable) else list(v) for name, v in grid.items()}
    if empty := [name for name, values in lists.items() if not values]:
        raise InputError(f"The grid has no value for {empty[0]}. Give some, or leave it out.")
    return lists
