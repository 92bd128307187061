"""What large fits and predictions leave out, or do in single precision, does not change their answers."""

import tracemalloc
import warnings

import numpy as np
import pytest
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.preprocessing import normalize
from sklearn.svm import LinearSVC

import svmkit
from support import data_for, make_data, results_of, variants
from svmkit.fitting import predictor
from svmkit_plugins.solvers.coordinate import sweeps
from svmkit_plugins.solvers.newton import folded
from svmkit_plugins.solvers.newton import rounds as newton_rounds


def words(rows=1500, columns=20_000):
    random = np.random.default_rng(0)
    X = normalize(sparse.random_array((rows, columns), density=30 / columns, rng=random, format="csr"))
    return X, np.sign(X @ random.normal(size=columns) + 0.3 * random.normal(size=rows))


def test_wide_sparse_data_goes_to_coordinate_and_stays_sparse():
    X, y = words()
    model = svmkit.compose(intercept="none").fit(X, y)
    tracemalloc.start()
    model.fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    w = LinearSVC(loss="hinge", fit_intercept=False, tol=1e-8).fit(X, y).coef_[0]
    assert (model.report_.solver, model.report_.status) == ("coordinate", "optimal")
    assert model.report_.objective == pytest.approx(w @ w / 2 + np.maximum(0, 1 - y * (X @ w)).sum(), rel=1e-4)
    assert peak < 8 * 1500 * 20_000 / 20


@pytest.mark.parametrize("variant", ["svm", "svr", "nu_svm", "twin_svm"])
def test_coordinate_ends_with_a_certificate_where_sweeps_crawl(variant, monkeypatch):
    handed_over = results_of(monkeypatch, sweeps, "solve")
    X, y = data_for(variant)
    X = X * np.logspace(0, 3, X.shape[1])
    swept, stepped = (svmkit.compose(variant, solver=solver).fit(X, y).report_ for solver in ("coordinate", "newton"))
    assert any(handed_over)
    assert swept.status == "optimal"
    assert swept.objective == pytest.approx(stepped.objective, rel=2e-4)


@pytest.mark.parametrize(
    ("variant", "parts"),
    [
        ("svm", {"C": 0.01}),
        ("svm", {"C": 30, "class_weight": {0: 9}}),
        ("svm", {"loss": "pinball"}),
        ("svm", {"regularizer": "l1"}),
        ("svr", {"C": 10}),
        ("nu_svm", {}),
        ("twin_svm", {}),
    ],
)
def test_newton_ends_where_it_would_without_setting_rows_aside(variant, parts, monkeypatch):
    X, y = data_for(variant, rows=12_000)
    narrowed = results_of(monkeypatch, newton_rounds.Lagrangian, "restricted")
    quick = svmkit.compose(variant, **parts).fit(X, y).report_
    assert min(state.problem.count for state in narrowed) < 0.7 * len(X)
    monkeypatch.setattr(newton_rounds.ActiveRows, "shrink", lambda *_: None)
    monkeypatch.setattr(newton_rounds, "_sketch", lambda *_: None)
    monkeypatch.setattr(newton_rounds, "_MOST_ROWS_SWEPT", 0)
    assert quick.status == "optimal"
    assert quick.objective == pytest.approx(svmkit.compose(variant, **parts).fit(X, y).report_.objective, rel=2e-4)


@pytest.mark.parametrize(("start", "rows", "C"), [("_sketch", 12_000, 30), ("_swept", 3000, 0.01), ("_swept", 200, 1)])
def test_a_rough_start_changes_no_optimum(start, rows, C, monkeypatch):
    X, y = make_data(rows=rows)
    starts = results_of(monkeypatch, newton_rounds, start)
    quick = svmkit.compose(C=C).fit(X, y).report_
    assert starts[0] is not None if start == "_sketch" else starts[0].multipliers.any()
    monkeypatch.setattr(newton_rounds, "_sketch", lambda *_: None)
    monkeypatch.setattr(newton_rounds, "_MOST_ROWS_SWEPT", 0)
    plain = svmkit.compose(C=C).fit(X, y).report_
    assert quick.objective == pytest.approx(plain.objective, rel=1e-4)


def test_half_of_a_symmetric_block_gives_its_product():
    X, _ = make_data(rows=1300)
    rows, vector = np.arange(100, 1300), np.random.default_rng(0).normal(size=1200)
    product = svmkit.Kernel.of("rbf(0.2)").gram(X, X).dot_within(rows, vector)
    np.testing.assert_allclose(product, rbf_kernel(X[rows], gamma=0.2) @ vector, atol=1e-11)


@pytest.mark.parametrize("variant", ["svm", "ls_svm", "twin_svm"])
@pytest.mark.parametrize("smallest_block", [0, 10**6])
def test_scores_by_class_blocks_are_those_of_the_attributes(variant, smallest_block, monkeypatch):
    monkeypatch.setattr(predictor, "_SMALLEST_BLOCK", smallest_block)
    X, y = make_data(rows=100, classes=5)
    model = svmkit.compose(variant, kernel="rbf(0.2)").fit(X, y)
    products = model.dual_coef_ @ rbf_kernel(model.support_vectors_, X, gamma=0.2)
    np.testing.assert_allclose(model._predictor.scores(X), model._predictor._decide(products), atol=1e-8)


def test_the_rounding_bound_covers_terms_of_one_sign():
    X, _ = make_data(rows=4096)
    gram, rows, vector = svmkit.Kernel.of("rbf(0.001)").gram(X, X), np.arange(4096), np.repeat([1.0, -1.0], 2048)
    error = gram.dot(rows, rows, vector, single=True) - gram.dot(rows, rows, vector)
    assert (np.abs(error) <= gram.rounding * np.linalg.norm(vector)).all()


@pytest.mark.parametrize("gamma", [0.01, 0.2])
@pytest.mark.parametrize("classes", [2, 4])
def test_predictions_on_the_boundary_are_those_of_double_precision(classes, gamma, monkeypatch):
    X, y = make_data(rows=1200, classes=classes)
    model = svmkit.compose(kernel="rbf", gamma=gamma, C=100).fit(X[y.argsort()], np.sort(y))

    def exact(rows):
        return model.classes_[model._predictor.winners(model._predictor.scores(rows))]

    # Bisection between rows of different classes ends far closer to a boundary than single precision resolves.
    apart = exact(X) != exact(X[::-1])
    low, high = X[apart], X[::-1][apart]
    for _ in range(20):
        middle = (low + high) / 2
        same = (exact(middle) == exact(low))[:, None]
        low, high = np.where(same, middle, low), np.where(same, high, middle)
    rows = np.vstack([low, high, X, X])
    expected, products = exact(rows), results_of(monkeypatch, predictor.Predictor, "_expand")
    np.testing.assert_array_equal(model.predict(rows), expected)
    assert 0 < products[1].shape[1] < products[0].shape[1] == len(rows)


def test_the_rounding_bound_covers_repeated_rows():
    X = np.repeat(make_data(rows=4)[0], 4000, axis=0)
    gram, vector = svmkit.Kernel.of("rbf(0.1)").gram(X, X), np.repeat([1.0, -1, 1, -1], 4000)
    rows, columns = np.arange(0, len(X), 4000), np.arange(len(X))
    error = gram.dot(rows, columns, vector, single=True) - gram.dot(rows, columns, vector)
    assert (np.abs(error) <= gram.rounding[rows] * np.linalg.norm(vector) / 10).all()


def test_a_wide_column_does_not_hide_another_ones_offset():
    X, y = make_data(rows=30_000)
    X *= [1e5, 2, 1, 1, 1]
    shifted, centred = (svmkit.compose().fit(rows, y).report_ for rows in (X + np.array([0, 2015, 0, 0, 0]), X))
    assert shifted.status == "optimal"
    assert shifted.objective == pytest.approx(centred.objective, rel=1e-4)


@pytest.mark.parametrize("variant", ["svm", "nu_svm", "svr"])
def test_sparse_columns_far_from_zero_need_no_centring(variant):
    X, y = data_for(variant, rows=5000)
    rows = sparse.hstack([X * np.logspace(-2, 2, 5) + 1000, sparse.eye(60, format="csr")[np.arange(5000) % 60]])
    assert svmkit.compose(variant).fit(rows, y).report_.status == "optimal"


@pytest.mark.parametrize("variant", ["svm", "svr", "nu_svm", "twin_svm", "robust_svm", "one_class_svm(kernel=linear)"])
@pytest.mark.parametrize("shape", [(16, 768), (30, 200)])
def test_a_start_with_every_row_on_a_kink_is_finished(variant, shape):
    X, y = np.random.default_rng(0).normal(size=shape), np.arange(shape[0]) % 2
    model = svmkit.compose(variant, warm_start=True)
    assert model.fit(X, y).report_.finished
    assert model.fit(X, y).report_.finished


@pytest.mark.parametrize(
    ("variant", "parts", "always"),
    [
        ("twin_svm", {"kernel": "rbf"}, True),
        ("twin_svm", {"kernel": "laplacian", "loss": "logistic", "intercept": "none"}, True),
        ("pin_twin_svm", {"kernel": "rbf", "intercept": "free"}, True),
        ("twin_svr", {"kernel": "rbf"}, True),
        ("ls_svm", {"kernel": "laplacian", "solver": "newton"}, True),
        ("twin_svm", {"kernel": "rbf(5)", "C": 1e4, "strength": 1e-7}, False),
    ],
)
def test_folding_the_squares_in_changes_no_optimum(variant, parts, always, monkeypatch):
    (X, y), weights, trusted = data_for(variant, rows=160), 1 + np.arange(160) % 3, []

    def watched(*arguments, solve=folded.FoldedSystem.solve):
        trusted.append((x := solve(*arguments)) is not None)
        return x

    monkeypatch.setattr(folded.FoldedSystem, "solve", watched)
    # A start from sweeps would leave Newton too few steps to watch.
    monkeypatch.setattr(newton_rounds, "_swept", lambda _, start: start)
    quick = svmkit.compose(variant, **parts).fit(X, y, weights).report_
    monkeypatch.setattr(folded, "_FEWEST_COLUMNS", np.inf)
    plain = svmkit.compose(variant, **parts).fit(X, y, weights).report_
    assert any(trusted)
    assert all(trusted) == always
    assert quick.status == "optimal"
    assert quick.objective == pytest.approx(plain.objective, rel=1e-6 if always else 1e-4)


def test_leverage_is_the_same_on_sparse_rows():
    X, y = make_data()
    X[:, 1:] *= np.random.default_rng(0).random((60, 4)) < [0.1, 0.5, 0.5, 0.9]
    X[:, 2] = np.arange(60) % 2
    weights = [svmkit.compose(weighting="leverage").fit(rows, y).weights_ for rows in (X, sparse.csr_array(X))]
    np.testing.assert_allclose(*weights)


@pytest.mark.parametrize("variant", variants())
def test_any_variant_gives_a_model_when_there_is_no_time(variant):
    X, y = data_for(variant, classes=3)
    with warnings.catch_warnings(record=True, action="always") as caught:
        model = svmkit.compose(variant, time_limit=1e-9).fit(X, y)
    assert len(model.predict(X)) == len(X)
    assert model.report_.finished != any("time_limit" in str(warning.message) for warning in caught)


def test_probabilities_say_when_their_calibration_ran_out_of_time():
    X, y = make_data()
    with pytest.warns(ConvergenceWarning) as caught:
        model = svmkit.compose(probability=True, time_limit=1e-9).fit(X, y)
    assert any("give held-out scores" in str(warning.message) for warning in caught)
    assert model.predict_proba(X)[:, 1] == pytest.approx(np.mean(y == model.classes_[1]), abs=0.01)
