"""What all composed estimators share: their parameters, the steps of a fit, and the fitted attributes."""

import sys
from collections.abc import Callable
from contextlib import nullcontext, suppress
from dataclasses import replace
from functools import partial, wraps
from time import monotonic
from typing import Any, ClassVar, Self, TypeVar, cast

import numpy as np
from scipy import sparse
from sklearn import exceptions

from svmkit.base.arrays import Array, Matrix, dense
from svmkit.base.backend import backend, is_dask
from svmkit.base.errors import IncompatibleParts, InputError, warn
from svmkit.base.sample import Columns, Sample
from svmkit.base.tasks import Task
from svmkit.base.threads import threads
from svmkit.estimators import deciding, label_noise, outputs, validation
from svmkit.estimators.export.hooks import Convertible
from svmkit.estimators.parameters import Composed
from svmkit.estimators.record import FitContext, FitRecord, Scored
from svmkit.estimators.training_set import TrainingSet
from svmkit.estimators.validation import NotFitted
from svmkit.fitting.designs import takes_single
from svmkit.fitting.diagnosis import unfinished
from svmkit.fitting.held_out import Fold, out_of_fold
from svmkit.fitting.pipeline import Trained, train, train_each
from svmkit.fitting.predictor import Predictor
from svmkit.fitting.recipe import OPTIONS, Recipe
from svmkit.fitting.warm_start import WarmStart
from svmkit.optim.monitor import Budget
from svmkit.optim.progress import Progress
from svmkit.optim.report import Report

F = TypeVar("F", bound=Callable[..., Any])
NO_ROWS = object()
"""In place of X, to get a result of the right type and width."""


class UselessFit(UserWarning):
    """A fit reached its optimum, but that model never predicts some class, or hardly follows its target."""


class Model(Convertible, Composed):
    """What every composed model does. Fitted, it has:

    - `report_`: how the fit ended, with its certificate.
    - `support_`: the training rows that the model rests on.
    - `weights_`: each training row's final weight, after a robust loss has discounted it.
    - `intercept_`, and `coef_` for a linear model, with a row for each plane. With a kernel, the
      planes' scores are K(X, support_vectors_) @ dual_coef_.T + intercept_.
    - each value that the kernel or the formulation keeps, such as `thresholds_`.

    After a fit on Dask's partitions, `weights_` and a linear model's `support_` are Dask arrays on the workers. Pickles
    and model files leave those out.
    """

    task: ClassVar[Task]
    _predictor: Predictor
    _warm_start: WarmStart | None = None

    def __init__(
        self,
        /,
        variant: Any,
        *,
        formulation: Any = None,
        loss: Any = None,
        regularizer: Any = None,
        constraints: Any = None,
        kernel: Any = None,
        weighting: Any = None,
        label_noise: Any = None,
        multiclass: Any = None,
        solver: Any = None,
        intercept: str | None = None,
        class_weight: Any = None,
        probability: bool = False,
        recall: float | None = None,
        positive: Any = None,
        interval: float | None = None,
        tol: float = 1e-4,
        max_iter: int | None = None,
        time_limit: float | None = None,
        n_jobs: int | None = None,
        cache_size: float = 512,
        warm_start: bool = False,
        random_state: Any = None,
        verbose: bool = False,
        **settings: Any,
    ) -> None:
        self.variant = variant
        self.formulation = formulation
        self.loss = loss
        self.regularizer = regularizer
        self.constraints = constraints
        self.kernel = kernel
        self.weighting = weighting
        self.label_noise = label_noise
        self.multiclass = multiclass
        self.solver = solver
        self.intercept = intercept
        self.class_weight = class_weight
        self.probability = probability
        self.recall = recall
        self.positive = positive
        self.interval = interval
        self.tol = tol
        self.max_iter = max_iter
        self.time_limit = time_limit
        self.n_jobs = n_jobs
        self.cache_size = cache_size
        self.warm_start = warm_start
        self.random_state = random_state
        self.verbose = verbose
        self._settings = settings

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit the model. A row of weight k counts as k equal rows. A fit that fails changes nothing."""
        self.fit_with(X, y, sample_weight, FitContext())
        return self

    def fit_with(self, X: Any, y: Any, sample_weight: Any, context: FitContext) -> Trained:
        """As `fit`, with what svmkit's own callers know besides the data."""
        recipe, budget = self.checked_recipe(), self.budget(context)
        own = (self._warm_start or WarmStart()) if self.warm_start and not context.warm_start else None
        warm_start = None if is_dask(X) else context.warm_start or own
        with threads(self.n_jobs):
            given = self.training_set(X, y, sample_weight, context, recipe)
            with warm_start.on(given.sample) if warm_start else nullcontext():
                given, warm_start = given.relabelled(recipe, budget.seed, warm_start)
                trained = train(recipe, *given.part(), len(given.whole), budget, warm_start, given.kernel(recipe))
            given.draft._finish(given, trained, budget)
        self.__dict__ = vars(given.draft) | {"_warm_start": own}
        return trained

    def budget(self, context: FitContext) -> Budget:
        """What the solvers are asked for in a fit that starts now."""
        budget = validation.budget_of({name: getattr(self, name) for name in OPTIONS})
        return replace(budget, watch=context.watch or (_printer() if self.verbose else None))

    def training_set(self, X: Any, y: Any, sample_weight: Any, context: FitContext, recipe: Recipe) -> TrainingSet:
        """The first step of a fit. It works on a copy, so that an error or Ctrl-C leaves this model as it was."""
        draft = self._unfitted()
        whole = draft._sample(X, y, sample_weight, context.columns, recipe)
        whole = _in_groups(whole, context.groups) if self.task.grouped else whole
        noise = label_noise.part_for(recipe, self.label_noise, context.checked, is_dask(X))
        whole, checked = label_noise.with_checked(whole, context.checked, keep_given=noise is not None)
        return TrainingSet(draft, whole, *draft._targets(whole, context.label_order), context, noise, checked)

    def _finish(self, given: TrainingSet, trained: Trained, budget: Budget) -> None:
        """The last step of a fit, in the draft: the fitted attributes, what held-out scores add, and any warning."""
        sample, context = given.plausible, given.context
        self._predictor, self.report_, self.n_iter_ = trained.predictor, trained.report, trained.report.iterations
        self.support_, self.weights_ = trained.support, given.final_weights(trained)
        if given.relabelling:
            self.noise_ = given.relabelling.noise
        if self._needs_folds():
            refit = partial(given.refit, trained.recipe, budget, sample)
            folds = out_of_fold(sample, refit, budget.seed, context.groups, context.times)
            self.__dict__.update(self._calibrated(sample, folds).state())
        self._transduce(given.whole.X, given.whole.y, trained.recipe)
        if not trained.report.finished:
            warn(unfinished(trained.report, sample), exceptions.ConvergenceWarning)
        elif fault := self._fault(trained, sample):
            warn(fault, UselessFit)

    def fit_columns(self, X: Any, y: Any, sample_weight: Any, context: FitContext) -> Self:
        """As `fit_with`, for one column of y, or for several on one kernel matrix."""
        if is_dask(X) or (columns := outputs.columns_of(y)) is None:
            self.fit_with(X, y, sample_weight, context)
            return self
        recipe, budget = self.checked_recipe(), self.budget(context)
        outputs.check(self, recipe, context.checked)
        with threads(self.n_jobs):
            first = self.training_set(X, columns[0], sample_weight, context, recipe)
            context, whole = replace(context, columns=first.whole.columns), first.whole
            others = (self.training_set(whole.X, own, sample_weight, context, recipe) for own in columns[1:])
            sets = [given.relabelled(recipe, budget.seed, None)[0] for given in (first, *others)]
            shared = replace(whole, y=np.zeros(len(whole), int)).take(np.flatnonzero(whole.weight))
            kernels = [recipe.kernel.fit(shared)] * len(sets)
            fits = train_each(recipe, shared, [given.part() for given in sets], len(whole), budget, fitted=kernels)
            for given, trained in zip(sets, fits, strict=True):
                given.draft._finish(given, trained, budget)
        # Problems that were solved in one batch have the same reports.
        reports, last = {id(own): own for fit in fits for own in fit.planes.reports}, fits[-1].report
        report = Report.total(list(reports.values()), last.solver, last.seconds)
        record = outputs.joined([given.draft.record() for given in sets])
        self.__dict__ = self.with_record(replace(record, report_=report, n_iter_=report.iterations)).__dict__
        return self

    def record(self) -> FitRecord:
        """What the fit left, to be read."""
        self._fitted_predictor()
        return FitRecord.of_state(vars(self))

    def with_record(self, record: FitRecord) -> Self:
        """A model with these parameters, whose fit is the one in the record."""
        model = self._unfitted()
        model.__dict__.update(record.state())
        return model

    @property
    def coef_(self) -> Array:
        if self._fitted_predictor().centres is not None:
            raise AttributeError("Only a linear model has coef_. With a kernel, see dual_coef_.")
        return dense(self._predictor.coef)

    @coef_.setter
    def coef_(self, value: Array) -> None:
        self._predictor = replace(self._predictor, coef=validation.replacement("coef_", self.coef_, value))

    @property
    def intercept_(self) -> Array:
        return self._fitted_predictor().intercept.ravel()

    @intercept_.setter
    def intercept_(self, value: Array) -> None:
        intercept = validation.replacement("intercept_", self.intercept_, value)
        self._predictor = replace(self._predictor, intercept=intercept.reshape(self._predictor.intercept.shape))

    @property
    def dual_coef_(self) -> Array:
        if self._fitted_predictor().centres is None:
            raise AttributeError("Only a kernel model has dual_coef_. For a linear one, see coef_.")
        return dense(self._predictor.coef)

    @dual_coef_.setter
    def dual_coef_(self, value: Array) -> None:
        coef = sparse.csr_array(validation.replacement("dual_coef_", self.dual_coef_, value))
        self._predictor = replace(self._predictor, coef=coef)

    @property
    def support_vectors_(self) -> Matrix:
        if self._fitted_predictor().centres is None or self._predictor.kernel.pairwise:
            raise AttributeError("This model keeps no support vectors. They are X[support_].")
        return self._predictor.centres

    def __getattr__(self, name: str) -> Any:
        if name.endswith("_") and "_predictor" in vars(self) and name[:-1] in self._predictor.fitted:
            return self._predictor.fitted[name[:-1]][()]
        return super().__getattr__(name)

    def __dir__(self) -> list[str]:
        kept = self._predictor.fitted if self.__sklearn_is_fitted__() else ()
        return sorted({*super().__dir__(), *(f"{name}_" for name in kept)})

    def __getstate__(self) -> dict[str, Any]:
        state = super().__getstate__()
        return {name: value for name, value in state.items() if not is_dask(value)}

    def __sklearn_is_fitted__(self) -> bool:
        return "_predictor" in vars(self)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        with suppress(InputError):
            tags.input_tags.pairwise = self.recipe().kernel.pairwise
        return tags

    def _sample(self, X: Any, y: Any, sample_weight: Any, columns: Columns | None, recipe: Recipe) -> Sample:
        if is_dask(X):
            self.check_partitioned()
            return backend().partitioned_sample(self, X, y, sample_weight, columns)
        with validation.as_input_errors(X):
            X, y = self._checked(X, y, recipe)
        X, rows = validation.canonical(X), len(y)
        validation.check_values(X)
        if recipe.kernel.pairwise and X.shape[1] != rows:
            raise InputError(f"A precomputed kernel matrix must be square at fit, train × train, but X is {X.shape}.")
        weights = validation.sample_weights(sample_weight, rows)
        return Sample(X, y, weights, np.arange(rows), columns or validation.columns_of(self))

    def check_partitioned(self) -> None:
        """Raise IncompatibleParts if this model cannot be fitted on partitions. It takes no data to tell."""
        backend().check_recipe(self.checked_recipe())
        if option := self._needs_folds():
            raise IncompatibleParts(
                f"{option}={getattr(self, option)} needs folds of the rows in one process. Fit without it, and "
                "calibrate the model on a held-out sample, as with scikit-learn's CalibratedClassifierCV and "
                "FrozenEstimator; or fit a sample of the rows."
            )

    def checked_recipe(self) -> Recipe:
        """The recipe, or an error if the other parameters do not suit it."""
        recipe = self.recipe()
        if recipe.formulation.task != self.task:
            raise IncompatibleParts(
                f"This is a {self.task} model, but {recipe.variant} is for {recipe.formulation.task}. "
                "Make a new model with svmkit.compose."
            )
        if self.class_weight is not None and not self.task.classes:
            raise InputError(
                f"class_weight does not apply to {recipe.variant}, which has no classes. Use sample_weight."
            )
        if self.class_weight is not None and not recipe.formulation.weighs_classes:
            raise InputError(
                f"class_weight does not apply to {recipe.variant}, as it would cancel in the ratio. Use twin_svm."
            )
        deciding.check_options(self)
        return recipe

    def _checked(self, X: Any, y: Any, recipe: Recipe) -> tuple[Matrix, Array]:
        return validation.checked(self, X, y, single=takes_single(recipe))

    def _unfitted(self) -> Self:
        """A shallow copy without the fit."""
        model, fitted = object.__new__(type(self)), self.record().state() if self.__sklearn_is_fitted__() else {}
        model.__dict__.update({name: value for name, value in vars(self).items() if name not in fitted})
        return model

    def _takes_several_outputs(self) -> bool:
        with suppress(InputError):
            outputs.check(self, self.recipe(), None)
            return True
        return False

    def _needs_folds(self) -> str | None:
        """The option that needs held-out scores, if any does."""
        return next((name for name in deciding.WITHOUT_FOLDS if getattr(self, name)), None)

    def _calibrated(self, sample: Sample, folds: list[Fold]) -> FitRecord:
        """The fit, with what it learns from held-out scores."""
        raise NotImplementedError

    def _fault(self, trained: Trained, sample: Sample) -> str | None:
        """What makes the fitted model useless on its own training rows, if anything does."""

    def _transduce(self, X: Matrix, y: Array, recipe: Recipe) -> None:
        """Label the training rows that had no label, if the model takes such rows."""

    def _targets(self, sample: Sample, label_order: Callable[[Any], Any] | None) -> tuple[Sample, Array | None]:
        """The rows that count, with y as `train` takes it; and the class weights, if there are classes."""
        raise NotImplementedError

    def _fitted_predictor(self) -> Predictor:
        if not self.__sklearn_is_fitted__():
            raise NotFitted(f"This {type(self).__name__} is not fitted yet. Call fit first.")
        return self._predictor

    def problem_scores(self, X: Any, only_winners: bool = False, then: Callable[[Array], Array] | None = None) -> Array:
        """A column for each problem; or what `then` makes of those, a tile of rows at a time."""
        predictor = self._fitted_predictor()
        if isinstance(X, Scored):
            return then(X.scores) if then else X.scores
        if X is NO_ROWS:
            return (then or np.asarray)(np.empty((0, len(predictor.intercept))))
        try:
            X = validation.canonical(validation.checked(self, X, reset=False))
        except InputError as error:
            shape, width = np.shape(X), getattr(self, "n_features_in_", predictor.columns)
            if predictor.kernel.pairwise and len(shape) == 2 and shape[1] != width:
                validation.check_values(validation.canonical(X))
                needed = f"A precomputed kernel matrix must be test × train, here {(shape[0], width)}, not {shape}."
                raise InputError(f"{error} {needed}") from None
            raise
        # n_features_in_ may have been changed or deleted, and compiled loops do not check.
        if not predictor.takes(X.shape[1]):
            raise InputError(f"X has {X.shape[1]} columns, but the model needs {predictor.columns}.")
        with threads(self.n_jobs):
            validation.check_values(X)
            return predictor.scores(X, only_winners, then or np.asarray)


def blockwise(method: F) -> F:
    """A method of X that, given a Dask collection, runs on each of its blocks and returns a lazy Dask array."""

    @wraps(method)
    def run(model: Any, X: Any) -> Any:
        if not is_dask(X):
            several = isinstance(model, Model) and model._fitted_predictor().outputs
            return outputs.of_each(model, method, X) if several else method(model, X)
        return backend().by_block(model, method.__name__, X)

    return cast(F, run)


def _in_groups(sample: Sample, groups: Array | None) -> Sample:
    if groups is not None and len(groups) != len(sample):
        raise InputError(f"groups has {len(groups):,} entries for {len(sample):,} rows. Give each row its group.")
    return replace(sample, groups=groups)


def _printer() -> Callable[[Progress], None]:
    """Print progress to standard error, at most twice a second."""
    due = 0.0

    def show(progress: Progress) -> None:
        nonlocal due
        if monotonic() >= due:
            due = monotonic() + 0.5
            print(progress, file=sys.stderr)

    return show
