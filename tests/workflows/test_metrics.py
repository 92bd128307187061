"""The metrics are scikit-learn's, add up over sets of rows, and `tune` takes any splitter and scorer."""

from functools import reduce
from operator import add

import numpy as np
import pytest
from sklearn import metrics
from sklearn.model_selection import (
    GroupKFold,
    KFold,
    RepeatedStratifiedKFold,
    ShuffleSplit,
    TimeSeriesSplit,
    cross_val_score,
)

from support import make_data
from svmkit import InputError, compose, tune
from svmkit.workflows.metrics import Confusion, Metric, Predictions, Residuals, RocCounts

X, y = make_data()
WORDS, TARGET = np.where(y > 0, "ill", "well"), make_data("regression")[1]
RANDOM = np.random.default_rng(0)
WEIGHTS, PARTS = RANDOM.random(60) + 0.1, np.split(np.arange(60), [1, 1, 25])


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.UndefinedMetricWarning")
def test_the_metrics_of_classes_are_scikit_learns(classes):
    # Of four classes, one is never predicted. The scores have ties.
    right, scores = RANDOM.integers(classes, size=60), RANDOM.normal(size=(60, classes)).round(1)
    predicted = scores[:, :3].argmax(axis=1)
    given = Predictions(list(range(classes)), right, WEIGHTS, predicted, scores)
    expected = {
        name: function(right, predicted, sample_weight=WEIGHTS)
        for name, function in {
            "accuracy": metrics.accuracy_score,
            "balanced_accuracy": metrics.balanced_accuracy_score,
            "matthews_corrcoef": metrics.matthews_corrcoef,
        }.items()
    }
    for name in ("f1", "precision", "recall", "jaccard"):
        for average in ("macro", "micro", "weighted", "binary")[: 3 + (classes == 2)]:
            value = getattr(metrics, f"{name}_score")(right, predicted, average=average, sample_weight=WEIGHTS)
            expected[f"{name}_{average}".removesuffix("_binary")] = value
    for name in ("roc_auc", "average_precision") if classes == 2 else ():
        expected[name] = getattr(metrics, f"{name}_score")(right, scores[:, 1], sample_weight=WEIGHTS)
    assert {name: Metric(name).merit(given) for name in expected} == pytest.approx(expected)

    parts = [Confusion.of_labels(right[at].astype(str), predicted[at].astype(str), WEIGHTS[at]) for at in PARTS]
    assert reduce(add, parts).matrix == pytest.approx(given.sums.matrix)
    parts = [RocCounts.of(scores[at, 1], (WEIGHTS * (right != 1))[at], (WEIGHTS * (right == 1))[at]) for at in PARTS]
    assert reduce(add, parts).roc_auc == pytest.approx(given.roc(1).roc_auc)


def test_the_metrics_of_numbers_are_scikit_learns():
    predicted = TARGET + RANDOM.normal(0.3, size=60)
    given = Predictions(None, TARGET, WEIGHTS, predicted, np.zeros((60, 0)))
    functions = {
        "rmse": metrics.root_mean_squared_error,
        "mse": metrics.mean_squared_error,
        "mae": metrics.mean_absolute_error,
        "r2": metrics.r2_score,
        "pinball(0.9)": lambda *both, **weights: metrics.mean_pinball_loss(*both, **weights, alpha=0.9),
        "explained_variance": metrics.explained_variance_score,
    }
    for name, function in functions.items():
        metric = Metric.of(name, [compose("svr")])
        assert metric.sign * metric.merit(given) == pytest.approx(function(TARGET, predicted, sample_weight=WEIGHTS))
    parts = [Residuals.of(TARGET[at], predicted[at], WEIGHTS[at]) for at in PARTS]
    assert reduce(add, parts).r2 == pytest.approx(given.sums.r2)


@pytest.mark.parametrize(
    "folds",
    [
        TimeSeriesSplit(3),
        ShuffleSplit(3, test_size=0.5, random_state=0),
        RepeatedStratifiedKFold(n_splits=2, n_repeats=2, random_state=0),
        GroupKFold(3),
        [(np.arange(40), np.arange(40, 60))],
    ],
)
def test_any_splitter_decides_the_folds(folds):
    model, groups = compose("ls_svm", C=1), np.arange(60) // 4 if isinstance(folds, GroupKFold) else None
    tuned = tune(model, X, WORDS, groups=groups, folds=folds, metric="accuracy")
    # The folds are of one size, so the accuracy of all is the mean of theirs.
    expected = cross_val_score(model, X, WORDS, groups=groups, cv=folds)
    assert (tuned.score, tuned.folds) == (pytest.approx(expected.mean()), len(expected))


@pytest.mark.parametrize(
    ("scorer", "probability"),
    [
        (metrics.make_scorer(metrics.fbeta_score, beta=2, pos_label="ill"), False),
        (lambda model, X, y: model.score(X, y) - abs(model.coef_).sum() / 100, False),
        ("neg_log_loss", True),
    ],
)
def test_a_scorer_is_given_each_folds_model(scorer, probability):
    model, folds = compose("ls_svm", C=1, probability=probability, random_state=0), KFold(2)
    tuned = tune(model, X, WORDS, folds=folds, metric=scorer, grid={"class_weight": [None]})
    assert tuned.score == pytest.approx(cross_val_score(model, X, WORDS, cv=folds, scoring=scorer).mean())
    assert not tuned.baseline >= tuned.score


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"folds": GroupKFold(3)}, "groups"),
        ({"folds": KFold(100)}, "cannot split these 60 rows"),
        ({"folds": [([0, 1], [60])]}, "cannot split"),
        ({"folds": []}, "none to score"),
        ({"folds": "5"}, "or a splitter"),
        ({"metric": metrics.f1_score}, "make_scorer"),
    ],
)
def test_a_bad_splitter_or_scorer_is_named(options, message):
    with pytest.raises(InputError, match=message):
        tune("ls_svm(C=1)", X, y, **options)
