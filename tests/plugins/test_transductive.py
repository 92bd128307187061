"""Learning from unlabelled rows."""

import pickle
from dataclasses import replace
from itertools import product

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.io import loadmat
from scipy.special import ndtri
from sklearn.base import clone
from sklearn.datasets import make_blobs
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import GridSearchCV, KFold

import svmkit
from support import make_data

both_variants = pytest.mark.parametrize("variant", ["transductive_svm", "pin_tsvm"])


def few_labels(classes=2, rows=60, seed=0):
    """Rows, labels with NaN for two in three, and a mask of those."""
    X, y = make_data(rows=rows, classes=classes, seed=seed)
    hidden = np.arange(rows) % 3 > 0
    return X, np.where(hidden, np.nan, y), hidden


@both_variants
@pytest.mark.parametrize("inner", ["osqp", "smo", "newton", "sgd"])
@pytest.mark.parametrize("kernel", ["linear", "rbf(0.05)"])
def test_the_boundary_moves_into_the_gap(variant, inner, kernel):
    random = np.random.default_rng(0)
    truth = np.arange(80) % 2
    X = np.column_stack([3 * truth + 0.3 * random.normal(size=80), 2 * random.normal(size=80)])
    X[:2, 1], y = (-1.5, 1.5), np.where(np.arange(80) < 2, truth, np.nan)
    assert svmkit.compose(kernel=kernel, C=10).fit(X[:2], y[:2]).score(X, truth) < 0.85
    model = svmkit.compose(variant, kernel=kernel, C=10, solver=f"cccp(inner={inner})", tol=1e-3).fit(X, y)
    assert_array_equal(model.transduction_, truth)
    assert model.report_.status == "stationary"
    assert (np.diff(model.report_.history) <= 0).all()


def test_without_a_gap_the_labelled_rows_decide_alone():
    X, truth = make_data(rows=400)
    y = np.where(np.arange(400) < 40, truth * (X[:, 0] > 0), np.nan)
    model = svmkit.compose("transductive_svm").fit(X, y)
    assert model.report_.status == "optimal"
    assert_allclose(model.decision_function(X), svmkit.compose().fit(X[:40], y[:40]).decision_function(X), atol=1e-3)


def test_a_gap_counts_if_it_is_flatter_than_one_cloud_and_the_labels_agree():
    formulation, cloud = svmkit.Formulation.of("transductive"), ndtri((np.arange(200) + 0.5) / 200)
    for apart, agreeing, kept in [(3, 10, True), (1, 8, True), (3, 7, False), (0, 10, False)]:
        scores = np.r_[np.ones(10), cloud * (1 if apart else np.abs(cloud)) + apart * (-1) ** np.arange(200)]
        y = np.r_[np.ones(agreeing), -np.ones(10 - agreeing), np.zeros(200)]
        assert (formulation.fallback(scores, y, np.ones(210)) is None) == kept


def test_it_reaches_the_textbook_optimum_on_a_tiny_case():
    X = np.array([[-2, -1], [2, 1], [-1.2, 0.9], [-0.9, -0.4], [1.1, -0.8], [0.8, 0.5], [1.5, 0.1]])
    w, b, xi, sides = cp.Variable(2), cp.Variable(), cp.Variable(7, nonneg=True), cp.Parameter(7)
    objective = cp.sum_squares(w) / 2 + 2 * cp.sum(xi[:2]) + 0.7 * cp.sum(xi[2:])
    problem, values = cp.Problem(cp.Minimize(objective), [cp.multiply(sides, X @ w + b) >= 1 - xi]), []
    for guess in product([-1, 1], repeat=5):
        sides.value = np.array([-1, 1, *guess])
        values.append(problem.solve(cp.CLARABEL))
    model = svmkit.compose("transductive_svm", C=2, C_unlabeled=0.7, unlabeled_loss="ramp(cap=1)", balance=False)
    # Each unlabelled row's two ramps sum to 1 more than its slack.
    assert model.fit(X, [0, 1, *[None] * 5]).report_.objective - 0.7 * 5 == pytest.approx(min(values), rel=1e-6)


def test_the_steps_leave_no_row_stranded_on_the_ramps_flat_stretch():
    # With more columns than rows, a row that nothing pulls on keeps its score for good.
    random = np.random.default_rng(0)
    truth = np.arange(200) % 2
    X = (random.normal(size=(200, 1000)) + np.outer(2 * truth - 1, np.full(1000, 0.08))) / np.sqrt(1000)
    y = np.where(np.arange(200) < 10, truth, np.nan)
    at_once, stepped = (svmkit.compose("transductive_svm", C=100, C_unlabeled=5, steps=k).fit(X, y) for k in (1, 6))
    assert np.mean(np.abs(at_once.decision_function(X)) < 0.3) > 0.5
    assert np.mean(np.abs(stepped.decision_function(X)) < 0.3) < 0.05
    assert stepped.report_.objective < at_once.report_.objective


@settings(max_examples=25)
@given(
    st.sampled_from(["smo", "newton", "osqp", "pdprox", "sgd"]),
    st.sampled_from(["linear", "rbf(0.2)"]),
    st.sampled_from([None, 0.2, 0.7]),
    st.sampled_from(["free", "penalized", "none"]),
    st.integers(0, 1000),
)
def test_balance_holds_and_the_objective_is_the_formula(inner, kernel, fraction, intercept, seed):
    (X, y, hidden), s = few_labels(seed=seed), 1.0 + np.arange(60) % 4
    parts = {"kernel": kernel, "positive_fraction": fraction, "intercept": intercept, "steps": 2, "inner": inner}
    # sgd projects onto the constraint, so it holds however early that stops.
    tol = 1e-2 if inner == "sgd" else 1e-4
    model = svmkit.compose("transductive_svm", C=0.5, C_unlabeled=0.3, class_weight={1: 3}, tol=tol, **parts)
    pilot = clone(model).fit(X[~hidden] + 1, y[~hidden], s[~hidden]).decision_function(X[hidden] + 1)
    f, sign = model.fit(X + 1, y, s).decision_function(X + 1), 2 * y[~hidden] - 1
    ends = [np.average(pilot, weights=s[hidden]), np.average(sign, weights=s[~hidden])]
    if fraction:
        shift = np.quantile(pilot, 1 - fraction, weights=s[hidden], method="inverted_cdf")
        ends = [max(ends[0] - shift, 2 * fraction - 1, key=abs)]
    assert min(ends) - 1e-5 <= np.average(f[hidden], weights=s[hidden]) <= max(ends) + 1e-5

    c = 0.5 * s[~hidden] * np.where(sign > 0, 3, 1)
    pool = np.average(np.clip(1 - f, 0, 1.3) + np.clip(1 + f, 0, 1.3), weights=s * hidden)
    g = (f - model.intercept_)[model.support_]
    square = (model.coef_**2).sum() if kernel == "linear" else model.dual_coef_[0] @ g
    square += model.intercept_[0] ** 2 * (intercept == "penalized")
    value = square / 2 + c @ np.maximum(1 - sign * f[~hidden], 0) + 0.3 * s[hidden].sum() * pool
    assert model.report_.objective == pytest.approx(value, rel=1e-7)


@both_variants
@settings(max_examples=6)
@given(kernel=st.sampled_from(["linear", "rbf"]), seed=st.integers(0, 1000))
def test_the_inner_solvers_agree(variant, kernel, seed):
    X, y, _ = few_labels(seed=seed)
    # At the default tol, a row on a kink can send two exact solvers to different local minima.
    smo, newton, osqp = (
        svmkit.compose(variant, kernel=kernel, inner=inner, tol=1e-6, C_unlabeled=0.5).fit(X, y).report_.objective
        for inner in ("smo", "newton", "osqp")
    )
    assert [newton, osqp] == pytest.approx([smo, smo], rel=3e-4)


@pytest.mark.parametrize(("variant", "kernel"), [("transductive_svm", "rbf"), ("pin_tsvm", "linear")])
def test_rounds_of_sgd_approach_those_of_an_exact_solver(variant, kernel):
    X, y, _ = few_labels()
    model = svmkit.compose(variant, kernel=kernel, C_unlabeled=0.5)
    exact, rough = (model.set_params(inner=inner).fit(X, y).report_ for inner in ("smo", "sgd"))
    # Rough rounds can lead to another local minimum, which may be lower.
    assert rough.objective <= 1.03 * exact.objective


@both_variants
@pytest.mark.parametrize("kernel", ["linear", "rbf", "nystroem(rank=20)"])
def test_more_classes_go_against_the_rest_with_a_share_each(variant, kernel, tmp_path):
    X, truth = make_blobs([60, 30, 30], centers=[[0, 0], [4, 0], [0, 4]], cluster_std=0.6, random_state=0)
    y = np.where(np.arange(120) < 15, np.array(["a", "b", "c"])[truth], None)
    model = svmkit.compose(variant, kernel=kernel, positive_fraction=[0.5, 0.25, 0.25], C=10).fit(X, y)
    assert np.mean(model.transduction_ == np.array(["a", "b", "c"])[truth]) > 0.97
    assert_allclose((model.decision_function(X[15:]) > 0).mean(axis=0), [0.5, 0.25, 0.25], atol=0.04)
    svmkit.save(model, tmp_path / "m")
    for copy in (svmkit.load(tmp_path / "m"), pickle.loads(pickle.dumps(model))):
        assert_array_equal(copy.decision_function(X), model.decision_function(X))
        assert_array_equal(copy.transduction_, model.transduction_)
    with pytest.raises(svmkit.InputError, match="2 shares, but there are 3 classes"):
        model.set_params(positive_fraction=0.3).fit(X, y)


def test_every_way_to_leave_a_label_out_gives_one_model():
    X, y, hidden = few_labels()
    codes = np.nan_to_num(y).astype(int)
    words = np.array(["no", "yes"], dtype=object)[codes]
    expected = svmkit.compose("transductive_svm").fit(X, y)
    for labels, marker, classes in [
        (np.where(hidden, -1, codes), -1, [0, 1]),
        (np.where(hidden, 0, 2 * codes - 1), 0, [-1, 1]),
        (np.where(hidden, None, codes).tolist(), None, [0, 1]),
        (np.where(hidden, None, codes > 0), None, [False, True]),
        (np.where(hidden, np.nan, words).tolist(), None, ["no", "yes"]),
        (np.where(hidden, -1, words), -1, ["no", "yes"]),
        (np.where(hidden, "?", words).astype(str), "?", ["no", "yes"]),
        (pd.Series(np.where(hidden, None, words), dtype="string"), None, ["no", "yes"]),
        (pd.Series(np.where(hidden, None, words), dtype="category"), None, ["no", "yes"]),
        (pd.Series(y).astype("Int64"), None, [0, 1]),
    ]:
        model = svmkit.compose("transductive_svm", unlabeled=marker).fit(X, labels)
        assert model.classes_.tolist() == classes
        assert_array_equal(model.coef_, expected.coef_)
        assert_array_equal(model.transduction_[hidden], model.predict(X)[hidden])
        assert_array_equal(model.transduction_[~hidden], model.classes_[codes[~hidden]])
        assert model.score(X, labels) == np.mean((expected.predict(X) == y)[~hidden])


@pytest.mark.parametrize("classes", [2, 3])
def test_without_unlabelled_rows_it_warns_and_is_the_svm(classes):
    X, y = make_data(classes=classes)
    with pytest.warns(UserWarning, match="unlabeled=") as caught:
        model = svmkit.compose("transductive_svm").fit(X, y - 1)
    assert caught[0].filename == __file__
    assert (model.classes_[0], model.report_.status) == (-1, "optimal")
    assert_allclose(model.decision_function(X), svmkit.compose().fit(X, y).decision_function(X), atol=1e-9)
    assert_array_equal(model.transduction_, y - 1)


@both_variants
@pytest.mark.parametrize("parts", [{}, {"kernel": "rbf"}, {"weighting": "class_center", "start": "leverage"}], ids=str)
def test_weights_count_as_repeats_and_sparse_rows_as_dense(variant, parts):
    (X, y, hidden), counts = few_labels(), np.arange(60) % 4
    model = svmkit.compose(variant, **parts).fit(sparse.csr_array(X), y, counts)
    repeated = svmkit.compose(variant, **parts).fit(X.repeat(counts, axis=0), y.repeat(counts))
    assert_allclose(model.decision_function(X), repeated.decision_function(X), atol=1e-5)
    assert_array_equal(model.transduction_[hidden], model.predict(X)[hidden])


def test_weights_show_wrong_labels_and_not_unlabelled_rows():
    X, truth = make_blobs(100, centers=[[0, 0], [5, 0]], cluster_std=0.6, random_state=0)
    y = np.where(np.arange(100) < 20, truth, np.nan)
    y[0] = 1 - y[0]
    assert np.flatnonzero(svmkit.compose("pin_tsvm").fit(X, y).weights_ < 1).tolist() == [0]


def test_it_takes_precomputed_kernels_probabilities_and_grid_searches():
    X, y, _ = few_labels(rows=150)
    model = svmkit.compose("transductive_svm", kernel="rbf(0.2)", probability=True).fit(X, y)
    stored = svmkit.compose("transductive_svm", kernel="precomputed").fit(rbf_kernel(X, gamma=0.2), y)
    assert_array_equal(stored.transduction_, model.transduction_)
    assert (np.diff(model.predict_proba(X)[np.argsort(model.decision_function(X)), 1]) > 0).all()
    search = GridSearchCV(svmkit.compose("transductive_svm"), {"C": [0.1, 1]}, cv=KFold(3), error_score="raise")
    assert search.fit(X, y).best_score_ > 0.7


def test_mistakes_are_named():
    X, y, _ = few_labels()
    for act, message in [
        (lambda: svmkit.compose().fit(X, y), "learn from them with transductive_svm"),
        (lambda: svmkit.compose(constraints="balance"), "acts on unlabelled rows"),
        (lambda: svmkit.compose(unlabeled=-1), "formulation transductive"),
        (lambda: svmkit.compose("pin_tsvm").fit(X, np.nan * y), "No row of y has a label"),
        (lambda: svmkit.compose("pin_tsvm").fit(X, 0 * y), "only one class"),
        (lambda: svmkit.compose("pin_tsvm").fit(X, y).score(X, np.nan * y), "nothing to score"),
        (lambda: svmkit.compose("pin_tsvm", positive_fraction=[0.5, 0.9]), "sum to 1.4"),
        (lambda: svmkit.compose("pin_tsvm", start=[]), "start .* is empty"),
        (lambda: svmkit.compose("pin_tsvm", solver="smo"), "is not convex"),
    ]:
        with pytest.raises(svmkit.InputError, match=message):
            act()


def test_the_published_error_on_text1_falls_by_half(data_dir):
    data = loadmat(data_dir / "semi_supervised" / "text1.mat")
    X, y, errors = data["X"].tocsr(), data["y"].ravel(), []
    for known, hidden in zip(data["idxLabs"] - 1, data["idxUnls"] - 1, strict=True):
        errors.append(1 - svmkit.compose(C=100).fit(X[known], y[known]).score(X[hidden], y[hidden]))
    assert np.mean(errors) == pytest.approx(0.188, abs=1e-3)
    model = svmkit.compose("transductive_svm", C=100).fit(X, np.where(np.isin(np.arange(len(y)), known), y, np.nan))
    assert np.mean((model.transduction_ != y)[hidden]) < errors[-1] / 2


@pytest.mark.parametrize(("pilot", "end"), [(-0.55, -0.55), (-0.95, -0.6), (0.5, -0.4), (-3, -2.6)])
def test_within_the_margin_a_pilot_moves_the_balance_by_one_standard_error_at_most(pilot, end):
    # A quarter of 75 labels is positive: their mean is −0.5, and its standard error 0.1.
    y, shares = np.r_[np.ones(75), np.zeros(25)], np.array([0.75, 0.25])
    sample = svmkit.Sample(np.zeros((100, 1)), y, np.ones(100), np.arange(100), svmkit.Columns(1))
    sample = replace(sample, shares=shares, positive=1, pilot=np.full(100, pilot))
    assert svmkit.Constraint.of("balance").combinations(sample)[1:] == pytest.approx(sorted([-0.5, end]))
