"""Probabilities are calibrated, whatever the classes' number, sizes and weights."""

import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit
from sklearn.datasets import load_digits, make_blobs, make_classification
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import log_loss, roc_auc_score

import svmkit
from support import make_data
from svmkit import compose
from svmkit.fitting.calibration import Sigmoids, coupled, platt

pytestmark = pytest.mark.filterwarnings("ignore:The model never predicts")


def test_coupling_recovers_the_probabilities_that_the_pairs_came_from():
    p, (first, second) = np.random.default_rng(0).dirichlet(np.ones(6), 20), np.triu_indices(6, 1)
    assert_allclose(coupled(p[:, second] / (p[:, first] + p[:, second]), 6), p, atol=1e-9)


@pytest.mark.parametrize("unit", [1e-6, 1, 1e6])
def test_a_sigmoid_is_recovered_in_any_units(unit):
    scores = np.tile(np.linspace(-3, 3, 50), 2)
    positive, p = np.arange(100) < 50, expit(2 * scores - 1)
    assert_allclose(platt(unit * scores, positive, 1e6 * np.where(positive, p, 1 - p)), (2 / unit, -1), rtol=1e-4)


@pytest.mark.parametrize("class_weight", [None, "balanced", {1: 100}])
@pytest.mark.parametrize("variant", ["svm", "ls_svm", "twin_svm"])
def test_a_rare_class_gets_its_true_share(variant, class_weight):
    X, y = make_classification(3000, 6, weights=[0.95], flip_y=0, random_state=2)
    chances = compose(variant, class_weight=class_weight, probability=True).fit(X[:600], y[:600]).predict_proba(X[600:])
    assert chances[:, 1].mean() == pytest.approx(y[:600].mean(), abs=0.015)
    assert log_loss(y[600:], chances) < 1.02 * log_loss(y[600:], np.full(2400, y[:600].mean()))


@pytest.mark.parametrize("classes", [2, 3])
def test_weights_count_as_repeated_rows(classes):
    X, y = make_data(rows=60, classes=classes)
    weight, model = np.arange(60) % 4, compose("ls_svm", kernel="rbf", probability=True)
    repeated = model.fit(X.repeat(weight, axis=0), y.repeat(weight)).predict_proba(X)
    assert_allclose(model.fit(X, y, weight).predict_proba(X), repeated, atol=1e-6)


def test_noise_gets_the_class_shares_in_the_order_of_the_scores():
    X, y = np.random.default_rng(0).normal(size=(400, 5)), np.arange(200) % 4 == 0
    model = compose(kernel="rbf", C=100, probability=True).fit(X[:200], y)
    chance = model.predict_proba(X[200:])[:, 1]
    assert np.abs(chance - 0.25).mean() < 0.05
    assert_array_equal(chance.argsort(), model.decision_function(X[200:]).argsort())


@pytest.mark.parametrize("rows", [1, 2])
@pytest.mark.parametrize("classes", [2, 3])
def test_a_tiny_class_gets_a_tiny_share(classes, rows):
    X, y = make_blobs(300, centers=classes - 1, random_state=0)
    y[:rows] = classes - 1
    chances = compose(kernel="rbf", probability=True).fit(X[:100], y[:100]).predict_proba(X[100:])
    assert 0.002 < chances[:, -1].mean() < 0.05
    assert chances[np.arange(200), y[100:]].mean() > 0.85


def test_a_nu_at_its_limit_is_feasible_in_every_fold():
    X, y = make_blobs([33, 7], random_state=0)
    assert svmkit.NuSVC(nu=0.349, probability=True).fit(X, y).predict_proba(X)[y == 1, 1].mean() > 0.5


def test_a_table_of_counts_gets_its_frequencies():
    X, y = np.tile([[0.0, 0], [0, 1], [1, 0], [1, 1]], (2, 1)), np.repeat([0, 1], 4)
    model = svmkit.SVC(probability=True).fit(X, y, [90, 10, 10, 90, 10, 90, 90, 10])
    assert_allclose(model.predict_proba(X[:4])[:, 1], [0.1, 0.9, 0.9, 0.1], atol=0.02)


def test_confidence_tells_right_from_wrong_and_known_classes_from_unseen_ones():
    X, y = load_digits(return_X_y=True)
    model = svmkit.SVC(probability=True).fit(X[y != 4][::4], y[y != 4][::4])
    top = model.predict_proba(X).max(axis=1)
    assert roc_auc_score((model.predict(X) == y)[y != 4], top[y != 4]) > 0.9
    assert np.median(top[y == 4]) < 0.6 < 0.9 < np.median(top[y != 4])


def test_classes_against_the_rest_are_calibrated():
    X, y = make_blobs([150, 90, 60], cluster_std=1.0, random_state=0)
    model = compose("transductive_svm", probability=True).fit(X, np.where(np.arange(300) % 2, y, np.nan))
    chances = model.predict_proba(X[::2])
    assert_allclose(chances.mean(axis=0), np.bincount(y[::2]) / 150, atol=0.05)
    assert log_loss(y[::2], chances) < 0.4


def test_many_classes_are_coupled_in_bounded_memory():
    scores = np.random.default_rng(0).normal(size=(2000, 100))
    against_the_rest = svmkit.compose().fit([[0], [1]], [0, 1]).record().predictor
    against_the_rest = replace(against_the_rest, multiclass=svmkit.Multiclass.of("ovr"), classes=100)
    tracemalloc.start()
    chances = Sigmoids(np.ones(4950), np.zeros(4950)).probabilities(scores, against_the_rest)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * 2000 * 100**2 / 2
    assert_allclose(chances, np.exp(scores) / np.exp(scores).sum(axis=1, keepdims=True), atol=1e-9)


def test_tiles_of_rows_change_nothing(monkeypatch):
    X, y = make_data(classes=4)
    whole = (model := svmkit.SVC(probability=True).fit(X, y)).predict_proba(X)
    monkeypatch.setattr("svmkit.fitting.predictor._TILE", 40)
    assert_allclose(model.predict_proba(X), whole, atol=1e-9)


def test_without_time_for_a_fold_each_class_gets_its_share():
    X, y = make_data()
    with pytest.warns(ConvergenceWarning):
        model = compose(probability=True, time_limit=1e-9).fit(X, y)
    assert_allclose(model.predict_proba(X)[:, 1], y.mean(), atol=0.01)
