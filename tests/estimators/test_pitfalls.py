"""Faults that users report in other SVM libraries, tested on every variant that they could affect."""

import gc
import os
import signal
import threading
import time
import tracemalloc
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.datasets import load_iris
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics.pairwise import rbf_kernel

import svmkit
from support import accepting, build, data_for, make_data, scores, specs, task_of, variants, variants_with

every_variant = pytest.mark.parametrize("variant", variants())
every_classifier = pytest.mark.parametrize("variant", variants("classification"))
both_kernels = pytest.mark.parametrize("kernel", ["linear", "rbf"])


def assert_same(first, second, X, other_X=None):
    # Half-quadratic rounds over a first-order method end within the tolerance; the others, at rounding.
    atol = 0.05 if first.report_.status == "stationary" else 1e-5
    assert_allclose(scores(first, X), scores(second, X if other_X is None else other_X), atol=atol)


@variants_with(["linear", "rbf", "precomputed"])
def test_rows_of_zero_weight_are_as_if_absent(variant, kernel):
    X, y = data_for(variant, rows=40)
    kept = np.arange(40) % 4 != 0
    X = rbf_kernel(X, gamma=0.2) if kernel == "precomputed" else X
    fewer = X[:, kept] if kernel == "precomputed" else X
    weighted = svmkit.compose(variant, kernel=kernel).fit(X, y, kept * 1.0)
    without = svmkit.compose(variant, kernel=kernel).fit(fewer[kept], y[kept])
    assert_same(weighted, without, X, fewer)
    assert_array_equal(weighted.support_, np.flatnonzero(kept)[without.support_])
    assert not weighted.weights_[~kept].any()


@every_variant
@pytest.mark.parametrize("kernel", ["linear", "rbf", "nystroem(rank=10)"])
def test_whole_number_weights_are_repeated_rows(variant, kernel):
    X, y = data_for(variant, rows=30)
    counts = np.arange(30) % 3 + 1
    model = svmkit.compose(variant, kernel=kernel)
    # A search for ‖w‖ stops at the tolerance, and so does a problem with thousands of pairs.
    if model.recipe().formulation.norm_bound or model.task.grouped:
        model.set_params(tol=1e-10)
    if model.task == "classification" and model.recipe().formulation.weighs_classes:
        model.set_params(class_weight="balanced")
    assert_same(clone(model).fit(X, y, counts), model.fit(X.repeat(counts, axis=0), y.repeat(counts)), X)


@every_classifier
def test_a_class_of_zero_weight_is_absent(variant):
    X, y = make_data(classes=3)
    model = svmkit.compose(variant).fit(X, y, y != 1)
    assert model.classes_.tolist() == [0, 2]
    assert model.decision_function(X).shape == (60,)
    with pytest.raises(svmkit.InputError, match="only one class, 1"):
        model.fit(X, y, y == 1)


@every_variant
@pytest.mark.parametrize(("kernel", "shift", "factor"), [("linear", 1000, 1), ("rbf", 1e9, 1), ("rbf", 0, 10)])
def test_shifts_and_scales_that_should_not_matter_do_not(variant, kernel, shift, factor):
    X, y = data_for(variant, rows=40)
    X = np.round(X * 1024) / 1024
    model = svmkit.compose(variant, kernel=kernel)
    # Only a free intercept absorbs a shift of the input columns.
    if kernel == "linear" and (model.recipe().intercept != "free" or model.task == "ordinal"):
        model.set_params(kernel="laplacian")
    assert_same(clone(model).fit(X, y), model.fit(X * factor + shift, y), X, X * factor + shift)


def test_gamma_is_right_for_sparse_data_far_from_the_origin():
    X, y = make_data()
    far = sparse.csr_array(np.round(X * 1024) / 1024 + 1e9)
    model = svmkit.compose(kernel="rbf")
    assert_same(clone(model).fit(far.toarray() - 1e9, y), model.fit(far, y), far.toarray() - 1e9, far)


@pytest.mark.parametrize("regularizer", ["l2", "l1", "l2_norm"])
@pytest.mark.parametrize("loss", ["squared", "epsilon_insensitive"])
def test_an_offset_in_the_target_changes_no_objective(regularizer, loss):
    X, y = make_data("regression")
    for model in accepting("svr", loss=loss, regularizer=regularizer).values():
        near, far = (clone(model).fit(X, y + offset) for offset in (0, 1e9))
        assert far.report_.objective == pytest.approx(near.report_.objective, rel=1e-4)
        assert_allclose(far.predict(X) - 1e9, near.predict(X), atol=0.05)


@pytest.mark.parametrize("dtype", ["boolean", "Int64", "category", "string", object])
def test_pandas_labels_keep_their_kind(dtype):
    X, y = make_data()
    labels = pd.Series(y > 0 if dtype == "boolean" else y).astype(dtype)
    classes = svmkit.compose().fit(X, labels).classes_.tolist()
    assert list(map(repr, classes)) == list(map(repr, sorted(set(labels.tolist()))))


@pytest.mark.parametrize("solver", ["newton", "smo", "osqp", "pdprox"])
@pytest.mark.parametrize("regularizer", ["l2", "l2_norm"])
def test_one_huge_column_converges_or_is_named(solver, regularizer):
    X, y = make_data()
    X[:, 3] *= 1e7
    for model in (m for name, m in accepting("svm", regularizer=regularizer, max_iter=3000).items() if name == solver):
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            model.fit(X, y)
        assert model.report_.status == "optimal" or "Column 3 " in str(caught[-1].message)
        assert solver != "newton" or model.report_.status == "optimal"


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize(
    ("X", "y", "kernel"),
    [
        ([[1, 99999], [2, 99999]], [0, 1], "polynomial"),
        ([[1, 99999], [2, 99999]], [0, 1], "polynomial(gamma=auto)"),
        (*load_iris(return_X_y=True), "polynomial(degree=7, gamma=4000)"),
    ],
)
def test_a_hopeless_kernel_scale_ends_with_a_message(X, y, kernel):
    with pytest.warns(UserWarning, match="Scale the columns"):
        svmkit.compose(kernel=kernel).fit(X, y)


@pytest.mark.parametrize(("solver", "rows"), [("smo", 20_000), ("newton", 1500), ("osqp", 500), ("pdprox", 1000)])
def test_ctrl_c_stops_a_long_fit(solver, rows):
    X, y = make_data(rows=rows)
    model = svmkit.compose(kernel="rbf", solver=solver, C=1e5, tol=1e-15, time_limit=60)
    for size in (50, 2000 if solver == "smo" else 50):
        clone(model).set_params(C=1, tol=1e-3).fit(X[:size], y[:size])
    timer = threading.Timer(0.5, os.kill, (os.getpid(), signal.SIGINT))
    timer.start()
    with pytest.raises(KeyboardInterrupt):  # noqa: PT012
        model.fit(X, y)
        time.sleep(0)
    assert not hasattr(model, "report_")


@pytest.mark.parametrize(
    "parts",
    [{"solver": "osqp"}, {"solver": "pdprox"}, {"loss": "logistic"}, {"regularizer": "l1"}]
    + [{"variant": name} for name in ("ls_svm", "proximal_svm", "twin_svm", "twin_svr", "gepsvm")],
)
def test_a_kernel_matrix_that_cannot_fit_is_refused_before_it_is_allocated(parts):
    X, y = make_data(rows=400_000, columns=2)
    with pytest.raises(svmkit.IncompatibleParts, match=r"(?s)400,000 × 400,000 matrix.*nystroem"):
        svmkit.compose(kernel="rbf", **parts).fit(X, y)


@every_classifier
def test_a_three_way_tie_follows_the_scores_in_any_row_order(variant):
    X, y = make_data(classes=3)
    X, y = X + 1.5 * np.eye(5)[y % 3] * [1, 1, 0, 0, 0], np.where(np.arange(60) % 6, y, (y + 1) % 3)
    grid = np.random.default_rng(0).normal(size=(20_000, 5)) * 2
    model, backwards = (
        svmkit.compose(variant, **{"nu": 0.8} if variant == "nu_svm" else {}).fit(X[::k], y[::k]) for k in (1, -1)
    )
    ties = (model.decision_function(grid).round() == 1).all(axis=1)
    assert ties.any()
    assert_array_equal(model.predict(grid), model.decision_function(grid).argmax(axis=1))
    assert np.mean(model.predict(grid) == backwards.predict(grid)) >= (0.98 if model.report_.gap is None else 1)


@every_variant
@both_kernels
def test_any_layout_of_x_gives_the_same_scores_and_is_left_unchanged(variant, kernel, tmp_path):
    X, y = data_for(variant, rows=40)
    X[np.abs(X) < 0.5] = 0
    np.save(tmp_path / "X.npy", X)
    unsorted = sparse.csr_matrix(X[:, ::-1])
    unsorted.indices, unsorted.indptr = (
        4 - unsorted.indices.astype(np.int64),
        unsorted.indptr.astype(np.int64),
    )
    unsorted.has_sorted_indices = False
    indices, model = unsorted.indices.copy(), svmkit.compose(variant, kernel=kernel).fit(X, y)
    for data in (
        unsorted,
        sparse.coo_array(X),
        np.load(tmp_path / "X.npy", mmap_mode="r"),
        np.asfortranarray(X),
    ):
        assert_same(model, clone(model).fit(data, y), X)
        assert_allclose(scores(model, data), scores(model, X), atol=1e-10)
    assert_allclose(scores(model, unsorted[7]), scores(model, X)[7:8], atol=1e-10)
    assert_array_equal(unsorted.indices, indices)


@every_classifier
@pytest.mark.parametrize("labels", [(2, 4), ("ham", "spam"), (False, True), (-1.0, 1.0)])
def test_predictions_come_back_in_the_callers_labels(variant, labels):
    X, y = make_data(rows=30)
    labels = np.array(labels)
    predicted = svmkit.compose(variant).fit(X, labels[y]).predict(X)
    assert predicted.dtype == labels.dtype
    assert_array_equal(predicted, labels[svmkit.compose(variant).fit(X, y).predict(X)])


@pytest.mark.filterwarnings("ignore:At nu=")
@every_variant
@both_kernels
@pytest.mark.parametrize("flaw", ["repeats", "contradictions", "dependent columns", "wide", "lone row", "constant"])
def test_degenerate_data_fits(variant, kernel, flaw):
    X, y = data_for(variant, rows=20, columns=40 if flaw == "wide" else 5)
    if flaw in ("repeats", "contradictions"):
        X, y = np.vstack([X, X]), np.append(y, y if flaw == "repeats" else 1 - y)
    elif flaw == "dependent columns":
        X[:, 1], X[:, 2] = 7, 2 * X[:, 0]
    elif flaw == "lone row":
        y = (np.arange(20) == 0).astype(int)
    elif flaw == "constant":
        X[:] = 3
    model = svmkit.compose(
        variant, kernel=kernel, **({"nu": 0.09} if variant == "nu_svm" and flaw == "lone row" else {})
    ).fit(X, y)
    # A ball around one point has the objective 0, which a kernel's rounding does not let a certificate show.
    assert model.report_.status in ("optimal", "stationary") or (variant, model.report_.objective) == ("svdd", 0)
    assert np.isfinite(scores(model, X)).all()


@pytest.mark.parametrize("variant", ["svm", "svr"])
def test_an_indefinite_kernel_is_never_called_optimal(variant):
    X, y = data_for(variant)
    K = np.tanh(X @ X.T)
    for kernel, data in [("sigmoid(gamma=1)", X), ("precomputed", K)]:
        report = svmkit.compose(variant, kernel=kernel).fit(data, y).report_
        assert (report.status, report.gap) == ("stationary", None)
    with pytest.raises(svmkit.IncompatibleParts, match=r"not positive semidefinite.*smo"):
        svmkit.compose(variant, kernel="precomputed", solver="osqp").fit(K, y)
    with pytest.raises(svmkit.IncompatibleParts, match=r"not positive semidefinite.*nystroem"):
        svmkit.compose(variant, kernel="precomputed", constraints="norm_ball").fit(K, y)


def test_a_large_matrix_can_be_shown_indefinite_but_is_never_certified():
    X, y = make_data(rows=6100)
    for kernel, status in [(lambda A, B: np.tanh(A @ B.T / 10), "stationary"), (rbf_kernel, "converged")]:
        assert svmkit.compose(kernel=kernel, C=0.1).fit(X, y).report_.status == status


@pytest.mark.parametrize("variant", variants("regression"))
@both_kernels
def test_a_constant_target_is_predicted(variant, kernel):
    X, _ = make_data()
    assert_allclose(
        svmkit.compose(variant, kernel=kernel).fit(X, np.full(60, 3.5)).predict(X),
        3.5,
        # A penalized intercept shrinks with the ridge.
        atol={"twin_svr": 1e-2, "res_tsvr": 5e-2}.get(variant, 1e-6),
    )


@every_variant
def test_fits_in_threads_match_fits_in_turn(variant):
    def fit(seed):
        X, y = data_for(variant, seed=seed, rows=40)
        return scores(svmkit.compose(variant, kernel="nystroem(rank=20)", random_state=seed).fit(X, y), X)

    with ThreadPoolExecutor(4) as pool:
        assert_array_equal(list(pool.map(fit, range(4))), list(map(fit, range(4))))


@pytest.mark.parametrize("solver", ["smo", "newton", "osqp"])
def test_many_small_fits_leave_nothing_behind(solver):
    X, y = make_data(rows=40)

    def held_after(fits):
        for k in range(fits):
            svmkit.compose(kernel="rbf", solver=solver, C=1 + k / 1000).fit(X, y)
        gc.collect()
        return tracemalloc.get_traced_memory()[0]

    held_after(2)
    tracemalloc.start()
    growth = np.diff([held_after(6) for _ in range(4)])
    tracemalloc.stop()
    # A leak shows in every stretch, but a table of the interpreter that happens to grow only in one.
    assert growth.min() < 6 * 40 * 40 * 8 / 2, "half a kernel matrix for each fit"


@pytest.mark.parametrize("solver", list(accepting("svm")))
def test_max_iter_is_honoured_and_counted(solver):
    loss = "rescaled_hinge" if solver.startswith(("hq", "cccp")) else "hinge"
    with pytest.warns(ConvergenceWarning, match="after 2 iterations"):
        report = svmkit.compose(loss=loss, solver=solver, max_iter=2).fit(*make_data()).report_
    assert (report.status, report.iterations) == ("iteration_limit", 2)


@every_variant
def test_class_weight_is_applied_or_refused(variant):
    if task_of(variant) != "classification" or not svmkit.compose(variant).recipe().formulation.weighs_classes:
        with pytest.raises(svmkit.InputError, match="class_weight"):
            svmkit.compose(variant, class_weight={0: 5})
        return
    X, y = make_data()
    plain, weighted = (svmkit.compose(variant, class_weight=w).fit(X, y) for w in (None, {0: 2}))
    assert np.abs(scores(plain, X) - scores(weighted, X)).max() > 0.01


@every_variant
@both_kernels
def test_scores_can_be_rebuilt_from_the_fitted_attributes(variant, kernel):
    X, y = data_for(variant, rows=40)
    model = svmkit.compose(variant, kernel="rbf(0.2)" if kernel == "rbf" else kernel).fit(X, y)
    planes = rbf_kernel(X, X[model.support_], 0.2) @ model.dual_coef_.T if kernel == "rbf" else X @ model.coef_.T
    planes = planes + model.intercept_
    planes += model.recipe().formulation.diagonal * (1 if kernel == "rbf" else (X**2).sum(axis=1, keepdims=True))
    if planes.shape[1] == 2 and model.task == "classification":
        w = model.coef_ if kernel == "linear" else model.dual_coef_
        inner = np.eye(5) if kernel == "linear" else rbf_kernel(X[model.support_], gamma=0.2)
        planes = (np.abs(planes) / np.sqrt(np.diag(w @ inner @ w.T)) @ [-1, 1])[:, None]
    assert_allclose(planes.mean(axis=1), scores(model, X), atol=1e-8)


@every_classifier
@pytest.mark.parametrize("noise", [False, True])
def test_probabilities_follow_the_classes_and_the_scores(variant, noise):
    X, y = make_data(rows=36, classes=2 if noise or variant == "rsvm_pdprox" else 3)
    y = np.arange(36)[::-1] % 2 if noise else np.where(np.arange(36), y, y.max())
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "At nu=")
        model = svmkit.compose(variant, probability=True, tol=1e-2).fit(X, np.array(list("abc"))[y])
    chances, f = model.predict_proba(X), model.decision_function(X)
    assert_allclose(chances.sum(axis=1), 1)
    assert noise or chances[np.arange(36), y].mean() > 1 / len(model.classes_)
    assert f.ndim == 2 or (np.diff(chances[np.argsort(f), 1]) >= 0).all()


def test_probabilities_are_calibrated_and_survive_a_class_of_one_row():
    X, y = make_data(rows=3000)
    model = svmkit.compose(probability=True).fit(X[:1000], y[:1000])
    chance = model.predict_proba(X[1000:])[:, 1]
    for low in (0, 0.25, 0.5, 0.75):
        band = (low <= chance) & (chance < low + 0.25)
        assert y[1000:][band].mean() == pytest.approx(chance[band].mean(), abs=0.07)
    assert model.fit(X[:20], [2, *y[1:20]]).predict_proba(X).shape == (3000, 3)
    assert not hasattr(svmkit.compose(), "predict_proba")


@variants_with(["sigmoid(gamma=0.1)"])
def test_an_indefinite_kernel_is_optimal_only_as_plain_features(variant, kernel):
    X, y = data_for(variant, rows=30)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        model = svmkit.compose(variant, kernel=kernel, tol=1e-2).fit(X, y)
    assert model.report_.status != "optimal" or model.recipe().space.name == "COLUMNS"


@variants_with(["precomputed"])
def test_a_test_by_test_matrix_gets_the_shape_that_was_needed(variant, kernel):
    X, y = data_for(variant, rows=30)
    model = svmkit.compose(variant, kernel=kernel).fit(rbf_kernel(X), y)
    with pytest.raises(svmkit.InputError, match=r"test × train, here \(7, 30\)"):
        model.predict(rbf_kernel(X[:7]))


@pytest.mark.parametrize(
    ("kind", "spec"),
    [(kind, spec) for kind in ("loss", "regularizer", "constraint", "kernel") for spec in specs(kind)],
)
def test_every_listed_part_fits_with_every_solver_that_accepts_it(kind, spec):
    X, y = make_data(rows=30)
    pooled = isinstance(build(kind, spec), svmkit.PoolConstraint)
    y = np.where(np.arange(30) % 2, y, np.nan) if pooled else y
    models = accepting(
        "transductive_svm" if pooled else "svm", **{"constraints" if kind == "constraint" else kind: spec}
    )
    assert models
    for model in models.values():
        assert model.fit(X @ X.T if spec == "precomputed" else X, y).report_.finished
