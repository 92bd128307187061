"""The estimator that learns a table's preprocessing, and fits another estimator behind it."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, MetaEstimatorMixin, clone
from sklearn.utils import get_tags
from sklearn.utils.metaestimators import available_if

from svmkit.base.arrays import Array, Matrix
from svmkit.base.errors import InputError
from svmkit.base.tasks import Task
from svmkit.data import Dataset, Preprocessing
from svmkit.estimators import scoring
from svmkit.estimators.export.hooks import Convertible
from svmkit.estimators.label_noise import checked_array
from svmkit.estimators.model import NO_ROWS, blockwise
from svmkit.estimators.ordered import with_order_of
from svmkit.estimators.outputs import columns_of
from svmkit.estimators.record import FitContext, Scored
from svmkit.estimators.table.features import features_of, fit_features, score_range, taken_by, warn_if_constant
from svmkit.estimators.table.frames import dataset_of, with_several_targets
from svmkit.estimators.table.roles import marker_of, rows_for, task_of_model
from svmkit.estimators.validation import NotFitted
from svmkit.fitting.warm_start import WarmStart


def _if_model_has(method: str) -> Any:
    return available_if(lambda table: hasattr(unwrapped(table), method))


class TableModel(Convertible, MetaEstimatorMixin, BaseEstimator):
    """A model that takes raw rows: a frame of pandas, Polars or Arrow, with text and gaps, or an array.

    It learns the preprocessing of `svmkit fit`, and fits a copy of `model`, which is `model_`. That model's parameters,
    methods and fitted attributes are also this one's. `get_feature_names_out` names the columns of `coef_`.
    `scale=False` leaves numbers as they are. Columns in `ignore` are left out. So are IDs, unless they are in `use`.

    >>> table = TableModel(compose("svm", kernel="rbf")).fit(frame, y)
    >>> table.predict(new_frame)
    """

    model_: Any
    preprocessing_: Preprocessing

    def __init__(self, model: Any, *, scale: bool = True, use: Sequence[str] = (), ignore: Sequence[str] = ()) -> None:
        self.model = model
        self.scale = scale
        self.use = use
        self.ignore = ignore

    @classmethod
    def of_fitted(cls, model: Any, preprocessing: Preprocessing, **parameters: Any) -> Self:
        """Around a model that was fitted to the features which this preprocessing makes."""
        table = cls(model, **parameters)
        table.__dict__.update(model_=model, preprocessing_=preprocessing)
        return table

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None, groups: Any = None, *, checked: Any = None) -> Self:
        """Learn the preprocessing, and fit the model. A fit that fails changes nothing.

        `groups` are a ranking's, and `checked` are the right labels of some of a classifier's rows.
        """
        # Of several columns, the first stands for all until the preprocessing is learnt.
        first = columns[0] if (columns := columns_of(y)) else y
        return self._fit(self.dataset(X, first, sample_weight, groups, checked), FitContext(), y)

    def dataset(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None, checked: Any = None) -> Dataset:
        """The rows, with the roles that this model gives their columns."""
        dataset = dataset_of(self.model, X, y, sample_weight, groups, self.use, self.ignore)
        return dataset if checked is None else replace(dataset, checked=checked_array(checked, len(dataset)))

    def fit_dataset(self, dataset: Dataset, context: FitContext | None = None) -> Self:
        """As `fit`, for a table whose columns have their roles. Rows that the model cannot learn from are left out."""
        return self._fit(rows_for(self.model, dataset), context or FitContext())

    @blockwise
    def predict(self, X: Any) -> Array:
        """The model's prediction. In regression it is in the target's own units."""
        return self._in_target_units(self._call("predict", X))

    @_if_model_has("predict_interval")
    @blockwise
    def predict_interval(self, X: Any) -> Array:
        """A lower and an upper bound for each row, in the target's own units."""
        return self._in_target_units(self._call("predict_interval", X))

    @_if_model_has("decision_function")
    @blockwise
    def decision_function(self, X: Any) -> Array:
        """The model's scores."""
        return self._call("decision_function", X)

    @_if_model_has("predict_proba")
    @blockwise
    def predict_proba(self, X: Any) -> Array:
        """The model's probabilities, with a column for each of `classes_`."""
        return self._call("predict_proba", X)

    @_if_model_has("predict_log_proba")
    def predict_log_proba(self, X: Any) -> Array:
        """The logarithm of `predict_proba`."""
        return self._call("predict_log_proba", X)

    @_if_model_has("score_samples")
    @blockwise
    def score_samples(self, X: Any) -> Array:
        """A one-class model's scores, before `offset_` is taken from them."""
        return self._call("score_samples", X)

    @_if_model_has("fit_predict")
    def fit_predict(self, X: Any, y: Any = None, sample_weight: Any = None) -> Array:
        """Fit a one-class model, and give 1 for each inlier and −1 for each outlier."""
        return self.fit(X, y, sample_weight).predict(X)

    @_if_model_has("score")
    def score(self, X: Any, y: Any, sample_weight: Any = None, **options: Any) -> float:
        """The accuracy on the labelled rows, or R² in regression. Grades and rankings have the model's own score."""
        if self.task.ordered and not self.task.units:
            features = self.features(X)
            return self.model_.score(features, y, sample_weight, **options)
        if self.task.units:
            return scoring.r2(self, X, y, sample_weight)
        return scoring.accuracy(self, X, y, sample_weight, marker_of(unwrapped(self)))

    def features(self, X: Any) -> Matrix:
        """The rows as `model_` takes them."""
        preprocessing = self._preprocessing()
        widths = self.n_features_in_, len(preprocessing.encoders) or self.n_features_in_
        if isinstance(X, np.ndarray) and X.ndim == 2 and X.shape[1] not in widths:
            raise InputError(f"X has {X.shape[1]} features, but TableModel is expecting {widths[0]} features as input.")
        return taken_by(self.model_, preprocessing.transform(X))

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """The names of the features that `model_` sees, and so of the columns of `coef_`."""
        return np.array(self._preprocessing().feature_names, object)

    @property
    def task(self) -> Task:
        return task_of_model(self.model)

    @property
    def n_features_in_(self) -> int:
        """The number of the training table's columns, less the target."""
        preprocessing = self._preprocessing()
        return len(preprocessing.sparse.indices if preprocessing.sparse else self._input_names())

    @property
    def feature_names_in_(self) -> Array:
        if self._preprocessing().sparse or not self.preprocessing_.header:
            raise AttributeError("The training table had no column names.")
        return np.array(self._input_names(), object)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The model's parameters are listed both as `model__C` and as `C`."""
        params = super().get_params(deep)
        return {name.removeprefix("model__"): value for name, value in params.items()} | params

    def set_params(self, **params: Any) -> Self:
        """A name that is not this estimator's own is the model's, with or without `model__`."""
        self.__dict__.update({name: params.pop(name) for name in self.get_params(deep=False) if name in params})
        if params:
            current = self.get_params()
            # If a parameter comes under both names, the value that is new counts.
            names = sorted(params, key=lambda name: current.get(name, self) is not params[name])
            self.model.set_params(**{name.removeprefix("model__"): params[name] for name in names})
        return self

    def __getattr__(self, name: str) -> Any:
        owner = self._owner(name)
        # Look again, so that a property's own AttributeError comes through.
        return object.__getattribute__(self, name) if owner is None else getattr(owner, name)

    def __setattr__(self, name: str, value: Any) -> None:
        if (owner := self._owner(name)) is not None and hasattr(owner, name):
            setattr(owner, name, value)
        else:
            super().__setattr__(name, value)

    def __dir__(self) -> list[str]:
        fitted = [name for name in dir(vars(self).get("model_")) if name.endswith("_") and not name.startswith("_")]
        return sorted({*super().__dir__(), *fitted})

    def __sklearn_is_fitted__(self) -> bool:
        return "model_" in vars(self)

    def __sklearn_tags__(self) -> Any:
        tags = get_tags(self.model)
        return replace(tags, input_tags=replace(tags.input_tags, allow_nan=True, string=True, categorical=True))

    def _fit(self, dataset: Dataset, context: FitContext, given_y: Any = None) -> Self:
        model = with_order_of(clone(self.model), given_y)
        # A precomputed kernel matrix has to stay as it is.
        preprocessing = Preprocessing.learn(dataset, scale=self.scale and not get_tags(model).input_tags.pairwise)
        X, y = features_of(dataset, preprocessing)
        if columns_of(given_y):
            y, preprocessing = with_several_targets(given_y, dataset, preprocessing, self.scale)
        own = vars(self).get("_warm_start", WarmStart()) if getattr(model, "warm_start", False) else None
        context = replace(context, groups=dataset.groups, times=dataset.times, warm_start=context.warm_start or own)
        fit_features(model, X, y, dataset.weights, preprocessing, dataset, context)
        warn_if_constant(model, lambda: score_range(model, X))
        self.__dict__.update(model_=model, preprocessing_=preprocessing, _warm_start=own or WarmStart())
        return self

    def _call(self, method: str, X: Any) -> Array:
        self._preprocessing()
        return getattr(self.model_, method)(X if X is NO_ROWS or isinstance(X, Scored) else self.features(X))

    def _in_target_units(self, predicted: Array) -> Array:
        units = self.preprocessing_
        # With several targets, an interval has a further axis for its two ends.
        shape = (-1, 1) if predicted.ndim > 2 else -1
        scale, mean = (np.reshape(values, shape) for values in (units.target_scale, units.target_mean))
        return predicted * scale + mean if self.task.units else predicted

    def _preprocessing(self) -> Preprocessing:
        if not self.__sklearn_is_fitted__():
            raise NotFitted("This TableModel is not fitted yet. Call fit first.")
        return self.preprocessing_

    def _input_names(self) -> list[str]:
        return [name for name in self.preprocessing_.columns if name != self.preprocessing_.target_name]

    def _owner(self, name: str) -> Any:
        """The estimator to which a fitted attribute or a parameter belongs, unless that is this one."""
        if name.startswith("_") or name in vars(self) or hasattr(type(self), name):
            return None
        if name.endswith("_"):
            return vars(self).get("model_")
        model = vars(self).get("model")
        # The model's methods take features, so only those above are passed on.
        return None if name in ("scale", "use", "ignore") or callable(getattr(type(model), name, None)) else model


def unwrapped(model: Any) -> Any:
    """The estimator inside a `TableModel`, fitted if that is; or any other estimator as it is."""
    return vars(model).get("model_", model.model) if isinstance(model, TableModel) else model


def preprocessing_of(model: Any) -> Preprocessing | None:
    """That of a fitted `TableModel`. Any other estimator takes numbers as they stand."""
    return model.preprocessing_ if isinstance(model, TableModel) else None
