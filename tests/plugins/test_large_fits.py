"""What keeps a large fit within its memory: lazy features, conjugate gradients, and leaving out empty columns."""

import pickle
import tracemalloc
from itertools import count

import numpy as np
import pytest
from scipy import sparse

import svmkit
from support import data_for, results_of, scores
from svmkit.fitting import designs, diagnosis, solving
from svmkit.linalg.gram import LinearGram
from svmkit.optim import progress
from svmkit_plugins import neighbours
from svmkit_plugins.solvers import direct
from svmkit_plugins.solvers.interior import working_set


def peak_of(job):
    tracemalloc.start()
    try:
        job()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    ("variant", "parts"),
    [
        ("svm", {}),
        ("svm", {"kernel": "nystroem(rbf(0.001), 20)", "C": 100}),
        ("svr", {"constraints": "fairness(1, 0.01)"}),
        ("ls_svm", {"intercept": "none"}),
        ("twin_svm", {}),
        ("fuzzy_svr", {}),
        ("svm", {"regularizer": "l2_norm"}),
    ],
    ids=str,
)
def test_lazy_features_give_the_model_of_stored_ones_and_are_never_held(variant, parts, monkeypatch):
    (X, y), parts = data_for(variant, rows=2100), {"kernel": "nystroem(rank=20)", "tol": 1e-7, **parts}
    stored, made = svmkit.compose(variant, **parts).fit(X, y), results_of(monkeypatch, solving, "design_of")
    lazy = svmkit.compose(variant, cache_size=0.05, **parts).fit(X, y)
    assert [(design.lazy, "matrix" in vars(design)) for design, _ in made] == [(True, False)]
    assert lazy.report_.status == "optimal"
    assert lazy.report_.objective == pytest.approx(stored.report_.objective, rel=2e-7)
    assert scores(lazy, X) == pytest.approx(scores(stored, X), abs=1e-2)


def test_a_lazy_design_has_the_products_of_its_matrix():
    random = np.random.default_rng(0)
    A, below = random.normal(size=(150, 4)), random.normal(size=(2, 4))

    class Rows(svmkit.LazyDesign):
        cache_bytes = 0

        def block(self, rows):
            return A[rows]

    rows = random.permutation(152)[:140]
    design, B = Rows(*A.shape).with_rows(below).take(rows), np.vstack([A, below])[rows]
    w, a, everyone = random.normal(size=4), random.random(140), np.arange(140)
    assert design.lazy
    assert design.scores(w) == pytest.approx(B @ w)
    assert design.combine(a) == pytest.approx(a @ B)
    assert design.column_squares(a) == pytest.approx(a @ B**2)
    assert design.moment(everyone, a, np.empty((140, 0))) == pytest.approx((B.T * a) @ B)
    assert design.kernel.gram.whole() == pytest.approx(B @ B.T)
    assert design.kernel.gram.block(everyone, everyone[:2]) == pytest.approx(B @ B[:2].T)
    assert design.matrix == pytest.approx(B)


@pytest.mark.parametrize("task", ["svm", "svr"])
def test_centres_go_where_the_targets_need_them(task):
    """Only a few of many separate clusters differ from the rest."""
    random = np.random.default_rng(0)
    cluster = random.integers(60, size=1500)
    X = 4 * random.normal(size=(60, 8))[cluster] + 0.1 * random.normal(size=(1500, 8))
    y = (cluster < 8) * 1.0
    chosen, drawn = (
        svmkit.compose(task, kernel=f"nystroem(rbf(0.2), 24, {by})").fit(X, y) for by in ("targets", "chance")
    )
    assert len(set(cluster[chosen.support_]) & set(range(8))) >= 6
    assert chosen.report_.objective < drawn.report_.objective / 2
    order = random.permutation(1500)
    shuffled = svmkit.compose(task, kernel="nystroem(rbf(0.2), 24)").fit(X[order], y[order])
    assert sorted(order[shuffled.support_]) == list(chosen.support_)


@pytest.mark.parametrize(
    ("variant", "parts"),
    [("ls_svm", {"C": 100}), ("ls_svr", {"intercept": "penalized", "tol": 1e-10}), ("nu_svr", {"loss": "squared"})],
    ids=str,
)
def test_squares_need_no_kernel_matrix(variant, parts, monkeypatch):
    (X, y), weight = data_for(variant, rows=500), 1 + np.arange(500) % 3
    exact = svmkit.compose(variant, kernel="rbf", **parts).fit(X, y, weight).report_
    monkeypatch.setattr(direct, "_ALWAYS_HELD", 0)
    monkeypatch.delattr(direct, "_dual_steps")
    model = svmkit.compose(variant, kernel="rbf", cache_size=0.4, **parts).fit(X, y, weight)
    assert (model.report_.solver, model.report_.status) == ("direct", "optimal")
    assert model.report_.objective == pytest.approx(exact.objective, rel=model.tol)
    assert 1 < model.report_.iterations <= 60


@pytest.mark.parametrize("parts", [{}, {"regularizer": "l1", "intercept": "penalized"}], ids=str)
def test_empty_columns_cost_nothing(parts, tmp_path):
    X, y = data_for("svm", classes=4)
    columns = np.array([3, 1000, 2**15, 2**19, 2**20 - 1])
    wide = sparse.csr_array((X.ravel(), np.tile(columns, len(X)), np.arange(len(X) + 1) * 5), (len(X), 2**20))
    model, narrow = (svmkit.compose(tol=1e-9, solver="newton", **parts).fit(rows, y) for rows in (wide, X))
    svmkit.save(model, tmp_path / "model")
    assert max(len(pickle.dumps(model)), (tmp_path / "model").stat().st_size) < 20_000
    assert svmkit.load(tmp_path / "model").decision_function(wide) == pytest.approx(
        narrow.decision_function(X), abs=1e-3
    )
    assert model.coef_[:, columns] == pytest.approx(narrow.coef_, abs=1e-3)


def test_a_transductive_model_scores_its_pool_on_the_columns_that_occur():
    X, y = data_for("svm")
    wide, y = (
        sparse.hstack([sparse.csr_array((len(X), 2**15)), X], format="csr"),
        np.where(np.arange(len(y)) % 2, y, np.nan),
    )
    model, narrow = (svmkit.compose("transductive_svm").fit(rows, y) for rows in (wide, X))
    assert model.decision_function(wide) == pytest.approx(narrow.decision_function(X), abs=1e-2)


@pytest.mark.parametrize("variant", ["svm", "twin_svm"])
def test_single_precision_rows_give_the_model_of_a_converted_copy_and_are_not_copied(variant, monkeypatch):
    monkeypatch.setattr(designs, "_LARGE", 0)
    random = np.random.default_rng(0)
    X = random.standard_normal((8000, 120), np.float32) + 1000
    y, model = X[:, 0] + random.normal(size=len(X)) > 1000, svmkit.compose(variant, C=0.01, n_jobs=1)
    objective = model.fit(X.astype(float), y).report_.objective
    assert model.fit(X, y).report_.objective == pytest.approx(objective, rel=1e-4)
    assert peak_of(lambda: model.fit(X, y)) < 1.5 * X.nbytes


@pytest.mark.parametrize(
    "parts",
    [
        {"regularizer": "l1"},
        {"regularizer": "elastic_net", "constraints": "box(-0.05, 0.1)", "loss": "logistic"},
        {
            "regularizer": f"group_lasso({[j // 3 for j in range(600)]})",
            "constraints": ["nonnegative", "norm_ball(1)"],
        },
    ],
    ids=["l1", "elastic_net", "group_lasso"],
)
def test_a_working_set_of_columns_reaches_the_optimum_with_exact_zeros(parts, monkeypatch):
    random = np.random.default_rng(0)
    X = random.normal(size=(30, 600))
    y, model = X[:, :4].sum(axis=1) > 0, svmkit.compose(solver="interior", **parts)
    optimum, paths = model.fit(X, y).report_.objective, results_of(monkeypatch, working_set, "CentralPath")
    monkeypatch.setattr(working_set, "_CHEAP", 0)
    monkeypatch.setattr(working_set, "_FEWEST_COLUMNS", 12)
    monkeypatch.setattr(working_set, "_LARGEST_SHARE", 0.9)
    assert (model.fit(X, y).report_.status, model.report_.objective) == ("optimal", pytest.approx(optimum, rel=1e-4))
    assert paths[0].size < paths[-1].size < 600
    assert 0 < np.count_nonzero(model.coef_) < min(paths[-1].size, 150)


def test_auto_has_a_fast_solver_for_wide_sparse_rows():
    X, y = sparse.random_array((60, 1200), density=0.02, format="csr", rng=0), np.arange(60) % 2
    for parts, solver in [
        ({"regularizer": "l1", "loss": "squared_hinge"}, "coordinate"),
        ({"regularizer": "l2_norm"}, "ridge_search(inner=coordinate)"),
        ({"constraints": "norm_ball(0.5)"}, "ridge_search(inner=coordinate)"),
    ]:
        report, reference = (svmkit.compose(**parts, solver=each).fit(X, y).report_ for each in ("auto", "interior"))
        assert (report.solver, report.status) == (solver, "optimal")
        assert report.objective == pytest.approx(reference.objective, rel=1e-4)


def test_trees_find_nearly_all_the_nearest_neighbours_in_any_order_of_the_rows():
    from scipy.spatial import KDTree

    X, order = np.random.default_rng(0).normal(size=(2500, 5)), np.random.default_rng(1).permutation(2500)
    near, shuffled = (neighbours.nearest(rows, LinearGram(rows), 11) for rows in (X, X[order]))
    assert (near[:, 0] == np.arange(2500)).all()
    assert (near[:, :, None] == KDTree(X).query(X, 11)[1][:, None]).any(axis=2).mean() > 0.98
    assert (order[shuffled] == near[order]).all()


def test_a_forecast_follows_a_gap_that_falls_steadily(monkeypatch):
    monkeypatch.setattr(progress, "monotonic", count(step=60).__next__)
    forecast = progress.Forecast(1e-9)
    left = [forecast.left(10.0**-k) for k in range(5)]
    assert left == [None, *map(pytest.approx, (480, 420, 360, 300))]
    now = progress.Progress("newton", 1200, 1e-4, left[-1])
    assert str(now) == "newton, iteration 1,200, gap 1.0e-04, about 5 min left"
    progress.among_problems(left.append, done=2, count=10, spent=3000)(now)
    assert str(left[-1]) == "problem 3 of 10: newton, iteration 1,200, gap 1.0e-04, about 3 h left"


def test_a_fit_that_is_slow_or_refused_names_a_rank(monkeypatch):
    X, y = np.random.default_rng(0).normal(size=(400_000, 1)), np.arange(400_000) % 2
    with pytest.raises(svmkit.IncompatibleParts, match=r"nystroem\(kernel=rbf, rank=\d+\)"):
        svmkit.compose("twin_svm", kernel="rbf").fit(X, y)
    monkeypatch.setattr(diagnosis, "_QUICK_ROWS", 0)
    monkeypatch.setattr(diagnosis, "_SLOW", 0)
    with pytest.warns(UserWarning, match=r"square of its 60 rows.*nystroem\(kernel=rbf, rank=20\)"):
        svmkit.compose("ls_svm", kernel="rbf").fit(*data_for("svm", rows=60))


@pytest.mark.parametrize("parts", [{"regularizer": "l2_norm"}, {"constraints": ["norm_ball(0.7)"]}], ids=str)
def test_a_bounded_loss_gets_its_rounds_outside_the_search_for_a_ridge(parts):
    report = svmkit.compose(loss="ramp", **parts).fit(*data_for("svm")).report_
    assert (report.solver[:4], report.status) == ("cccp", "stationary")


def test_momentum_keeps_sweeps_few_where_copies_of_a_row_have_both_labels():
    X = sparse.random_array((150, 1500), density=0.02, rng=np.random.default_rng(0), format="csr")
    X, y = sparse.vstack([X, X[:20]], format="csr"), np.r_[np.arange(150) % 2, np.arange(1, 21) % 2]
    report = svmkit.compose(loss="squared_hinge", C=30).fit(X, y).report_
    assert (report.solver, report.status) == ("coordinate", "optimal")
    assert report.iterations < 400


def test_a_sparse_hessian_is_the_dense_one():
    random = np.random.default_rng(0)
    X = sparse.csr_array(random.normal(size=(60, 40)) * (random.random((60, 40)) < 0.1))
    given = np.arange(0, 60, 2), random.random(30), random.normal(size=(30, 2))
    found, expected = (svmkit.FeatureDesign(each).moment(*given) for each in (X, X.toarray()))
    np.testing.assert_allclose(found, expected, atol=1e-12)


@pytest.mark.parametrize("parts", [{}, {"regularizer": "l1", "intercept": "free"}], ids=str)
def test_squares_leave_newtons_active_set_and_their_hessian_is_summed_once(parts, monkeypatch):
    (X, y), summed, moment = data_for("twin_svr", rows=2500), [], svmkit.FeatureDesign.moment
    optimum = svmkit.compose("twin_svr", solver="interior", **parts).fit(X, y).report_.objective
    monkeypatch.setattr(svmkit.FeatureDesign, "moment", lambda *given: summed.append(len(given[1])) or moment(*given))
    report = svmkit.compose("twin_svr", solver="newton", **parts).fit(X, y).report_
    assert (report.status, report.objective) == ("optimal", pytest.approx(optimum, rel=1e-4))
    assert summed.count(2500) == 2
