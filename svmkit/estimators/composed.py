"""`compose`, and the scikit-learn estimators that it returns."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.base import ClassifierMixin, OutlierMixin, RegressorMixin
from sklearn.utils.metaestimators import available_if

from svmkit.base.arrays import Array, Matrix
from svmkit.base.errors import InputError, warn
from svmkit.base.sample import Sample
from svmkit.base.tasks import Task
from svmkit.estimators import deciding, scoring, validation
from svmkit.estimators.labels import census, class_weights, coded, labelled, merged, missing_label
from svmkit.estimators.model import Model, blockwise
from svmkit.estimators.ordered import OrdinalClassifier, Ranker
from svmkit.estimators.record import FitContext, FitRecord, picked
from svmkit.estimators.targets import numeric_targets, of_some_weight
from svmkit.fitting import conformal, held_out
from svmkit.fitting.diagnosis import flattened_target, missed_classes
from svmkit.fitting.pipeline import Trained
from svmkit.fitting.recipe import Recipe, split_variant, task_of
from svmkit.optim.solver import choose

_NO_UNLABELLED = (
    "No row is unlabelled (NaN, None, or unlabeled={!r}), so this is an ordinary supervised fit. "
    "If a label such as -1 or 0 marks those rows, name it with unlabeled=."
)


class NoUnlabelledRows(UserWarning):
    """A transductive model was given only labelled rows."""


class Classifier(ClassifierMixin, Model):
    """A composed classifier. More than two classes are fitted by its `multiclass` scheme.

    A transductive one has `transduction_`: each training row's own label, or else the one that the model gives it.
    Of two classes, `positive_` is the one that `recall` and `threshold_` refer to. With `recall`, `tradeoff_` has the
    held-out `recall` and `precision`, both also `_before` the threshold was moved, and the class's `share` of the rows.
    With `label_noise` or checked labels, `noise_[k, j]` is the share of true class k that is labelled j, and a row
    that was fitted under another label has 0 in `weights_`.
    """

    task = Task.CLASSIFICATION

    def fit(self, X: Any, y: Any, sample_weight: Any = None, *, checked: Any = None) -> Self:
        """Fit the model. A row of weight k counts as k equal rows. A fit that fails changes nothing.

        `checked` has each row's right label, or None or NaN. From those the fit learns how the other labels are wrong.
        A y of several columns has a label in each, and `classes_` is then a list.
        """
        return self.fit_columns(X, y, sample_weight, FitContext(checked=checked))

    @blockwise
    def decision_function(self, X: Any) -> Array:
        """For two classes one score, positive for `classes_[1]`; otherwise a column for each class."""
        return self.problem_scores(X, then=self._fitted_predictor().class_scores)

    @available_if(lambda model: model.probability)
    @blockwise
    def predict_proba(self, X: Any) -> Array:
        """With probability=True, a column for each class, calibrated on held-out rows to the true class shares.

        `predict` follows the scores, so its class need not be the likeliest.
        """
        return self.problem_scores(X, then=self.record().probabilities)

    @blockwise
    def predict(self, X: Any) -> Array:
        """The class with the highest score."""
        return self._labels(self.problem_scores(X, only_winners=True, then=self._fitted_predictor().winners))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy on the labelled rows."""
        return scoring.accuracy(self, X, y, sample_weight, self._fitted_predictor().formulation.marker)

    @property
    def threshold_(self) -> float:
        """The probability of `positive_` from which it is predicted. Assigning to it moves the scores' zero."""
        return deciding.threshold_of(self.record())

    @threshold_.setter
    def threshold_(self, value: float) -> None:
        self.__dict__ = self.with_record(deciding.at_threshold(self.record(), value)).__dict__

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = self._takes_several_outputs()
        return tags

    def _labels(self, winners: Array) -> Array:
        return picked(self.classes_, winners)

    def _checked(self, X: Any, y: Any, recipe: Recipe) -> tuple[Matrix, Array]:
        """Unlabelled rows are masked in the y that this returns."""
        formulation = recipe.formulation
        labels, known = labelled(y, formulation.marker)
        if known is None:
            checked = super()._checked(X, labels, recipe)
            if formulation.transductive:
                warn(_NO_UNLABELLED.format(formulation.marker), NoUnlabelledRows)
            return checked
        if not formulation.transductive:
            raise missing_label(y, int(known.argmin()))
        if not known.any():
            raise InputError("No row of y has a label. Label some rows of each class.")
        # Any label can stand in for the missing ones while the others are checked.
        X, y = super()._checked(X, labels[np.cumsum(known) - 1], recipe)
        return X, np.ma.masked_array(y, ~known)

    def _calibrated(self, sample: Sample, folds: list[held_out.Fold]) -> FitRecord:
        record = replace(self.record(), calibration=held_out.sigmoids(sample, folds))
        return deciding.at_recall(record, sample, folds, self.recall) if self.recall else record

    def _fault(self, trained: Trained, sample: Sample) -> str | None:
        if self.recall:  # which has judged the model on held-out rows
            return None
        # The planes know nothing of a threshold, or of rows that were dropped or relabelled.
        same = trained.landmarks is sample and np.array_equal(trained.job.sample.y, sample.y)
        lost = trained.planes.lost if same and self._predictor is trained.predictor else None
        return missed_classes(
            trained.recipe, self._predictor, sample, self.classes_, self.class_weight is not None, lost
        )

    def _transduce(self, X: Matrix, y: Array, recipe: Recipe) -> None:
        if recipe.formulation.transductive:
            self.transduction_, rows = np.array(y), np.flatnonzero(np.ma.getmaskarray(y))
            if len(rows):
                winners = self._predictor.scores(X[rows], only_winners=True, then=self._predictor.winners)
                self.transduction_[rows] = self._labels(winners)

    def _targets(self, sample: Sample, label_order: Callable[[Any], Any] | None) -> tuple[Sample, Array]:
        places, (labels, totals, weightless) = sample.bare.update(census, sample.partitioned)
        labels, totals = merged(labels, totals, label_order)
        factors = class_weights(self.class_weight, labels, totals)
        present = totals * factors > 0
        if present.sum() < 2:
            found = f"only one class, {labels[present].tolist()[0]!r}" if present.any() else "no class"
            raise InputError(
                f"The rows of positive weight have {found}. "
                "A classifier needs at least two; for one, use one_class_svm."
            )
        self.classes_ = labels[present]
        shares = totals[present] / totals[present].sum()
        if (positive := deciding.positive_class(self.classes_, shares, self.positive, self.recall)) is not None:
            self.positive_ = positive
        rows = sample if weightless or not present.all() else sample.bare
        return rows.derive(coded, places, self.classes_, shares), factors[present]


class Regressor(RegressorMixin, Model):
    """A composed regressor. With `interval`, `half_width_` is how far each target's interval reaches to either side."""

    task = Task.REGRESSION

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit the model, to one target or several columns of them. A row of weight k counts as k equal rows."""
        return self.fit_columns(X, y, sample_weight, FitContext())

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = self._takes_several_outputs()
        return tags

    @blockwise
    def predict(self, X: Any) -> Array:
        """The predicted target."""
        return self._fitted_predictor().formulation.predict(self.problem_scores(X)[:, 0])

    @available_if(lambda model: model.interval)
    @blockwise
    def predict_interval(self, X: Any) -> Array:
        """With interval=P, a lower and an upper bound for each row, between which a share P of new targets lies."""
        if (half_width := self.record().half_width_) is None:
            raise validation.NotFitted("This model was fitted without interval=. Fit it again.")
        return conformal.interval(self.predict(X), half_width)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R², the share of the target's variance that the predictions explain."""
        return scoring.r2(self, X, y, sample_weight)

    def _calibrated(self, sample: Sample, folds: list[held_out.Fold]) -> FitRecord:
        assert self.interval
        return replace(self.record(), half_width_=conformal.half_width(sample, folds, self.interval))

    def _fault(self, trained: Trained, sample: Sample) -> str | None:
        return flattened_target(trained.recipe, self._predictor, sample)

    def _targets(self, sample: Sample, label_order: Callable[[Any], Any] | None) -> tuple[Sample, None]:
        return of_some_weight(sample.bare.derive(numeric_targets)), None


class OutlierDetector(OutlierMixin, Model):
    """A composed one-class model."""

    task = Task.OUTLIERS

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Fit the model to rows that are mostly inliers. y is ignored."""
        self.fit_with(X, y, sample_weight, FitContext())
        return self

    @blockwise
    def decision_function(self, X: Any) -> Array:
        """At least 0 for an inlier."""
        return self.problem_scores(X)[:, 0]

    @blockwise
    def score_samples(self, X: Any) -> Array:
        """The scores before `offset_` is taken from them."""
        return self.decision_function(X) + self.offset_

    @blockwise
    def predict(self, X: Any) -> Array:
        """1 for an inlier, and −1 for an outlier."""
        return np.where(self.problem_scores(X, only_winners=True)[:, 0] >= 0, 1, -1)

    @property
    def offset_(self) -> float:
        return -float(self.intercept_[0])

    @offset_.setter
    def offset_(self, value: float) -> None:
        self.intercept_ = np.negative(value)

    def _checked(self, X: Any, y: Any, recipe: Recipe) -> tuple[Matrix, Array]:
        X = validation.checked(self, X)
        return X, np.zeros(X.shape[0])

    def _targets(self, sample: Sample, label_order: Callable[[Any], Any] | None) -> tuple[Sample, None]:
        return of_some_weight(sample), None


MODELS: Mapping[str, type[Model]] = {
    model.task: model for model in (Classifier, Regressor, OutlierDetector, OrdinalClassifier, Ranker)
}


def compose(variant: Any = "svm", **arguments: Any) -> Any:
    """A scikit-learn estimator made of parts.

    The variant supplies the defaults. `loss`, `regularizer`, `kernel`, `weighting`, `label_noise` and `solver`
    each replace one part, as a spec string or an instance, and `constraints` adds to the variant's own.
    `intercept` is "free", "penalized" or "none". `tol` is the relative duality gap to reach, within
    `max_iter` iterations and `time_limit` seconds, on `n_jobs` threads, with at most `cache_size` MiB
    of kernel values. With `warm_start`, a fit on the same rows starts from the last. From held-out rows,
    `probability` calibrates `predict_proba`, `recall` sets the threshold that finds this share of the
    class `positive`, and `interval` is the share of new targets that `predict_interval` covers. Any other
    name, such as `C`, `gamma` or `loss__tau`, sets the hyperparameter of the one part that has it.

    >>> model = compose("svm", loss="pinball(tau=0.3)", regularizer="l1", C=2.0)
    """
    variant, given = split_variant(variant)
    given |= arguments
    model = MODELS[task_of(variant, given.get("formulation"))](variant, **given)
    validation.budget_of(vars(model))
    recipe = model.checked_recipe()
    choose(recipe.solver, recipe.outline())
    return model
