"""A classifier learns how its labels are wrong, from the labels alone or from a few checked ones."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.optimize import check_grad
from sklearn.datasets import make_blobs
from sklearn.linear_model import Ridge
from sklearn.metrics.pairwise import rbf_kernel

import svmkit
from svmkit.base.errors import quietly
from svmkit.fitting import relabelling, ridge_scores
from svmkit.testing.cases import sample_of
from svmkit_plugins.label_noise import likelihood


def blobs(classes=2, rows=400, spread=1.0):
    return make_blobs(rows, centers=4 * np.eye(classes, 4), cluster_std=spread, random_state=0)


def lopsided(y, share=0.4):
    """So much of class 1 is labelled 0."""
    return np.where((y == 1) & (np.cumsum(y == 1) * share % 1 < share - 1e-9), 0, y)


def every(step, truth):
    return np.where(np.arange(len(truth)) % step, None, truth)


@pytest.mark.parametrize(
    ("variant", "classes"),
    [("robust_svm", 2), ("robust_svm(kernel=rbf)", 4), ("twin_svm", 3), ("ls_svm(kernel=nystroem(rank=20))", 2)],
)
def test_it_finds_the_share_and_the_rows(variant, classes):
    X, truth = blobs(classes)
    model = svmkit.compose(variant, label_noise="transition").fit(X, y := lopsided(truth))
    expected = np.eye(classes)
    expected[1, :2] = 0.4, 0.6
    assert_allclose(model.noise_, expected, atol=0.05)
    assert model.score(X, truth) > 0.97
    assert np.mean((model.weights_ == 0) == (y != truth)) > 0.97


def test_clean_labels_are_left_alone():
    X, y = blobs(spread=0.7)
    model = svmkit.compose(label_noise="transition").fit(X, y)
    assert_allclose(model.noise_, np.eye(2), atol=0.01)
    assert_allclose(model.coef_, svmkit.compose().fit(X, y).coef_, atol=1e-3)
    assert not hasattr(svmkit.compose("robust_svm", label_noise="none").fit(X, y), "noise_")


def test_classes_that_lie_in_a_row_are_not_noise():
    X, y = make_blobs(600, centers=[[0], [1.5], [3]], random_state=0)
    assert svmkit.compose(label_noise="transition").fit(X, y).noise_.diagonal().min() > 0.9


def test_among_many_classes_a_few_odd_rows_are_not_noise():
    X, truth = make_blobs(600, centers=3 * np.eye(15), random_state=0)
    y = np.where((truth == 1) & (np.arange(600) % 5 < 2), 0, truth)
    right = svmkit.compose(label_noise="transition").fit(X, y).noise_.diagonal()
    assert right[1] == pytest.approx(np.mean(y[truth == 1] == 1), abs=0.1)
    assert np.delete(right, 1).min() > 0.97


def test_wide_sparse_rows_and_precomputed_kernels():
    random, truth = np.random.default_rng(0), np.arange(400) % 2
    words = sparse.csr_array(1.0 * (random.random((400, 300)) < 0.02 + 0.1 * (np.arange(300) % 2 == truth[:, None])))
    for kernel, X in (("linear", words), ("precomputed", rbf_kernel(words))):
        model = svmkit.compose(kernel=kernel, label_noise="transition").fit(X, lopsided(truth))
        assert model.noise_[1, 0] == pytest.approx(0.4, abs=0.06)


def test_weights_order_storage_and_shifts_change_nothing():
    (X, truth), counts = blobs(rows=200, spread=1.5), np.arange(200) % 3
    y, rows, model = lopsided(truth), np.arange(200).repeat(counts)[::-1], svmkit.compose(label_noise="transition")
    expected = model.fit(X, y, counts).noise_, model.decision_function(X)
    for shift, kind in ((0, sparse.csr_array), (1000, np.asarray)):
        assert_allclose(model.fit(kind(X[rows] + shift), y[rows]).noise_, expected[0], atol=1e-3)
        assert_allclose(model.decision_function(X + shift), expected[1], atol=0.02)


def test_empty_columns_change_nothing():
    X, truth = blobs(rows=200, spread=1.5)
    padded = sparse.csr_array(np.pad(X, [(0, 0), (150, 150)]))
    found = [svmkit.compose("robust_svm").fit(A, lopsided(truth)).decision_function(A) for A in (X, padded)]
    assert_allclose(*found, atol=0.01)


def test_probabilities_and_balanced_weights_are_those_of_the_true_classes(tmp_path):
    X, truth = blobs(rows=600, spread=1.6)
    model = svmkit.compose("robust_svm", probability=True, class_weight="balanced").fit(X, lopsided(truth))
    assert model.predict_proba(X)[:, 1].mean() == pytest.approx(0.5, abs=0.04)
    assert np.median(model.weights_) == pytest.approx(1, abs=0.1)
    svmkit.save(model, tmp_path / "m")
    assert_array_equal(svmkit.load(tmp_path / "m").noise_, model.noise_)


def test_checked_rows_reveal_the_mistakes_of_a_rule():
    X = np.random.default_rng(0).normal(size=(600, 3))
    truth, y = (np.array(["no", "yes"])[1 * (X @ w > 0)] for w in ([1, 0, 0], [1, 1.5, 0]))
    checked = every(15, truth)
    assert svmkit.compose("robust_svm").fit(X, y).score(X, truth) < 0.75
    written_in = svmkit.compose(label_noise="none").fit(X, y, checked=checked)
    assert_array_equal(written_in.coef_, svmkit.compose().fit(X, np.where(checked, truth, y)).coef_)
    model = svmkit.compose().fit(X, y, checked=checked)
    assert model.score(X, truth) > 0.88
    assert model.noise_[0, 1] == pytest.approx(np.mean(y[truth == "no"] == "yes"), abs=0.08)
    for same in (pd.Series(checked, dtype="string"), np.where(checked, truth, ""), checked.tolist()):
        assert_array_equal(svmkit.compose().fit(X, y, checked=same).coef_, model.coef_)


def test_a_class_goes_only_if_all_its_rows_were_checked_to_be_another():
    X, y = blobs(rows=60)
    typed = np.where(np.arange(60) == 0, 7, y)
    with pytest.warns(UserWarning, match="never predicts the class 7"):
        assert svmkit.compose("robust_svm").fit(X, typed).classes_.tolist() == [0, 1, 7]
    assert svmkit.compose().fit(X, typed, checked=every(9, y).astype(float)).classes_.tolist() == [0, 1]


def test_a_search_over_c_estimates_the_noise_once(monkeypatch):
    (X, y), calls, of = blobs(rows=60), [], relabelling.Relabelling.of
    monkeypatch.setattr(relabelling.Relabelling, "of", lambda *given: calls.append(1) or of(*given))
    model = svmkit.compose(label_noise="transition", warm_start=True)
    for C, checked in ((1, None), (2, None), (2, every(9, y))):
        model.set_params(C=C).fit(X, y, checked=checked)
    assert len(calls) == 2


@pytest.mark.parametrize("groups", [None, np.arange(40) // 8])
def test_the_scores_are_those_of_ridge_regression_without_the_row_or_its_group(groups):
    X, y = blobs(3, 40)
    scorer = ridge_scores.RidgeScores(sample_of(X, y), 3, 0, groups)
    Z, Y, found = (
        scorer.evened.X - scorer.evened.X.mean(axis=0),
        np.eye(3)[y] - np.eye(3)[y].mean(axis=0),
        scorer.linear(),
    )
    units, errors = np.arange(40) if groups is None else groups, []
    for alpha in np.outer([1, 0.1], np.linalg.eigvalsh(Z.T @ Z)).ravel():
        fits = [Ridge(alpha).fit(Z[units != k], Y[units != k]) for k in units[:3]]
        errors.append(max(np.abs(fit.predict(Z[[i]]) - found[i]).max() for i, fit in enumerate(fits)))
    assert min(errors) < 1e-9


def test_many_rows_are_scored_from_a_sample(monkeypatch):
    monkeypatch.setattr(ridge_scores, "_ENOUGH_ROWS", 150)
    monkeypatch.setattr(ridge_scores, "_ROWS_PER_FEATURE", 1)
    monkeypatch.setattr(likelihood, "_MOST_ROWS_A_LABEL", 100)
    X, truth = blobs(rows=600)
    assert svmkit.compose("robust_svm").fit(X, lopsided(truth)).noise_[1, 0] == pytest.approx(0.4, abs=0.05)


def test_the_likelihoods_gradient():
    random, labels = np.random.default_rng(0), np.arange(30) % 3
    rows = random.normal(size=(3, 30)), labels, random.random(30), np.where(np.arange(30) < 5, 1, -1)
    link = likelihood._Link(0.02, 0.5, np.eye(3) == 0, *(0.5 + random.random((2, 6))))
    model, x = likelihood._Model(*rows, np.array([0.2, 0.3, 0.5]), link), random.random(20) / 2
    assert check_grad(lambda x: model.cost(x, 0.15)[0], lambda x: model.cost(x, 0.15)[1], x) < 1e-5


@pytest.mark.parametrize("X", [np.zeros((4, 2)), np.eye(2), np.zeros((6, 300)), np.eye(3, 300), [[0], [0], [1], [1]]])
def test_rows_that_say_nothing_still_fit(X):
    y = np.arange(len(X)) % 2
    with quietly():
        for checked in (None, every(2, y)):
            assert_allclose(svmkit.compose("robust_svm", kernel="rbf").fit(X, y, checked=checked).noise_.sum(axis=1), 1)


def test_mistakes_are_named():
    X, y = blobs(rows=20)
    for act, message in [
        (lambda: svmkit.compose().fit(X, y, checked=[0, 1]), "each of the 20 rows"),
        (lambda: svmkit.compose().fit(X, y, checked=[None, 2] * 10), r"checked\[1\] is 2, which is none"),
        (lambda: svmkit.compose().fit(X, y, checked=["a", 1] * 10), "same kind as y"),
        (lambda: svmkit.compose("svr", label_noise="transition"), "needs classes"),
        (lambda: svmkit.compose(label_noise="transtion"), "Did you mean 'transition'"),
    ]:
        with pytest.raises(svmkit.InputError, match=message):
            act()
