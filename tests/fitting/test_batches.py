"""Many problems on one kernel matrix give what each gives alone."""

import gc
import threading
import tracemalloc
from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import GridSearchCV, StratifiedKFold
from sklearn.multiclass import OneVsRestClassifier

import svmkit
from support import make_data
from svmkit.base import threads
from svmkit.fitting import batching
from svmkit.linalg.gram import LinearGram
from svmkit.linalg.stored import StoredGram
from svmkit.optim.batch import Batch
from svmkit_plugins.solvers.smo import Smo, blocks

X, Y = make_data(rows=150, classes=4)


@pytest.fixture
def alone(monkeypatch):
    """The problems that a batch left to be solved one at a time."""
    solve, calls = blocks.solve, []
    monkeypatch.setattr(blocks, "solve", lambda *given: calls.append(1) or solve(*given))
    return calls


@pytest.mark.parametrize(
    "spec",
    ["svm(kernel=rbf(0.2))", "svm", "nu_svm(kernel=rbf(0.2), nu=0.3)", "svm(kernel=rbf(0.2), loss=pinball)",
     "svm(kernel=rbf(0.2), loss=squared_hinge, intercept=penalized)", "svm(kernel=polynomial(2, 0.2), intercept=none)",
     "svm(intercept=penalized)", "ls_svm(kernel=rbf(0.2))", "svm(kernel=rbf(0.01), C=30000)"],
)  # fmt: skip
def test_a_batch_reaches_each_pairs_own_optimum(spec, alone):
    weight = 1 + np.arange(len(Y)) % 3
    model = svmkit.compose(spec).fit(X, Y, weight)
    assert model.report_.status == "optimal"
    assert not alone
    masks = [np.isin(Y, pair) for pair in combinations(model.classes_, 2)]
    # Without a cache nothing is stored, so no batch is made.
    pairs = [svmkit.compose(spec, cache_size=1e-3, tol=1e-7).fit(X[own], Y[own], weight[own]) for own in masks]
    assert model.report_.objective == pytest.approx(sum(pair.report_.objective for pair in pairs), rel=1e-5)
    assert_allclose(model.problem_scores(X).T, [pair.decision_function(X) for pair in pairs], atol=0.02)


@pytest.mark.parametrize("variant", ["svm", "svm(loss=ramp)", "svm(loss=rescaled_hinge, solver=hq(start=leverage))"])
def test_tiles_threads_and_rows_on_demand_change_nothing(variant, monkeypatch):
    X, y = make_data(rows=240, classes=6)
    model = svmkit.compose(variant, kernel="rbf", tol=1e-6)
    expected = model.fit(X, y).report_.objective
    monkeypatch.setattr(batching, "_TILE_ROWS", 50)
    monkeypatch.setattr(batching, "_SMALL", 0)
    monkeypatch.setattr(batching, "_BATCH_ROWS", 200)
    monkeypatch.setattr(threads, "_WORTH_A_THREAD", 1)
    sizes, start = [], StoredGram.__init__
    monkeypatch.setattr(StoredGram, "__init__", lambda self, *given: (start(self, *given), sizes.append(self.shape))[0])
    one, two = (model.set_params(n_jobs=count).fit(X, y).dual_coef_ for count in (1, 2))
    assert_array_equal(one, two)
    assert max(sizes)[0] < 240
    assert model.report_.objective == pytest.approx(expected, rel=1e-5 if variant == "svm" else 1e-2)


def test_a_member_is_certified_only_at_its_own_optimum(monkeypatch, alone):
    certify, grades = Batch.certify, []

    def spoilt(batch, solution, tol):
        a = solution.multipliers * np.where(batch.owner == 2, 0.9, 1)
        grades.append((point := certify(batch, svmkit.Solution(a, scalars=solution.scalars), tol)).grades)
        return point

    expected = svmkit.compose(kernel="rbf").fit(X, Y).report_.objective
    monkeypatch.setattr(Batch, "certify", spoilt)
    report = svmkit.compose(kernel="rbf").fit(X, Y).report_
    assert_array_equal(grades[0].solved, np.arange(6) != 2)
    assert grades[0].lower_bound.sum() < expected < grades[0].objective.sum()
    assert (len(alone), report.status, report.objective) == (1, "optimal", pytest.approx(expected))


def test_a_solver_without_solve_many_gets_one_problem_at_a_time():
    seen = []

    @dataclass(frozen=True)
    class Plain(svmkit.Solver):
        name = "plain"

        def objections(self, outline):
            return ()

        def solve(self, problem, start, monitor):
            seen.append((type(problem), problem.design.rows))
            return Smo().solve(problem, start, monitor)

    ours, theirs = (svmkit.compose(kernel="rbf", solver=solver).fit(X, Y) for solver in ("smo", Plain()))
    assert seen == [(svmkit.Problem, np.isin(Y, pair).sum()) for pair in combinations(ours.classes_, 2)]
    assert theirs.report_.status == "optimal"
    assert_allclose(theirs.decision_function(X), ours.decision_function(X), atol=1e-4)


def test_each_member_has_the_whole_limit_on_iterations():
    with pytest.warns(UserWarning, match="stopped short"):
        assert_array_equal(svmkit.SVC(max_iter=3).fit(X, Y).n_iter_, [3] * 6)


def test_the_stored_matrices_stay_within_the_cache():
    X, y = make_data(rows=2000, classes=10)
    svmkit.compose(kernel="rbf").fit(X[:200], y[:200])
    tracemalloc.start()
    model = svmkit.compose(kernel="rbf", cache_size=4).fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert model.report_.status == "optimal"
    assert peak < 8 * 2000**2 / 3


def test_a_thread_ends_its_item_once_the_caller_is_interrupted(monkeypatch):
    monkeypatch.setattr(threads, "_cores", lambda: 2)
    main, started, ended = threading.get_ident(), threading.Event(), threading.Event()

    def item(_):
        if threading.get_ident() == main:
            started.wait()
            raise KeyboardInterrupt
        started.set()
        try:
            while True:
                threads.check_abandoned()
        finally:
            ended.set()

    with threads.threads(2):
        if threads.thread_count() < 2:
            pytest.skip("BLAS's threads could not be held")
        with pytest.raises(KeyboardInterrupt):
            svmkit.each(item, range(4), 1e12)
    assert ended.wait(60)


@pytest.mark.parametrize("kernel", ["linear", "rbf(0.2)"])
def test_against_the_rest_is_scikit_learns(kernel):
    ours = svmkit.compose(kernel=kernel, multiclass="ovr").fit(X, Y)
    theirs = OneVsRestClassifier(svmkit.compose(kernel=kernel, tol=1e-8)).fit(X, Y)
    assert_allclose(ours.decision_function(X), theirs.decision_function(X), atol=1e-3)


def test_a_scheme_is_refused_where_it_makes_no_sense():
    class Partial(svmkit.Multiclass):
        name = "partial"

        def coding(self, classes):
            return np.eye(1, classes) - np.eye(1, classes, 1)

    with pytest.raises(svmkit.InputError, match="each class a side"):
        svmkit.compose(multiclass=Partial()).fit(X, Y)
    with pytest.raises(svmkit.IncompatibleParts, match="is for classes"):
        svmkit.compose("svr", multiclass="ovr").fit(X, X[:, 0])
    with pytest.raises(svmkit.IncompatibleParts, match="without a label"):
        svmkit.compose("transductive_svm", multiclass="ovo").fit(X, np.where(np.arange(150) % 3, Y, np.nan))


@pytest.mark.parametrize("kernel", ["rbf", "precomputed"])
def test_a_grid_in_batches_scores_as_a_search_by_separate_fits(kernel, monkeypatch):
    grid = {"C": [100, 0.1, 3]} | ({"gamma": [0.03, 0.3]} if kernel == "rbf" else {})
    given, folds = X if kernel == "rbf" else rbf_kernel(X), StratifiedKFold(5)
    model, computed, start = svmkit.compose(kernel=kernel, tol=1e-7), [], StoredGram.__init__
    expected = GridSearchCV(model, grid, cv=folds).fit(given, Y).cv_results_
    monkeypatch.setattr(StoredGram, "__init__", lambda self, *given: (start(self, *given), computed.append(1))[0])
    trials = svmkit.tune(model, given, Y, grid=grid, folds=folds, metric="accuracy").trials
    assert [trial.values for trial in trials] == expected["params"]
    assert_allclose([trial.score for trial in trials], expected["mean_test_score"])
    assert len(computed) == len(grid.get("gamma", [0])) + 1


def test_a_large_precomputed_matrix_is_not_factored_and_says_so():
    X, y = make_data(rows=500)
    exact, report = svmkit.compose(kernel="rbf(0.2)").fit(X, y).report_, None
    report = svmkit.compose(kernel="precomputed").fit(rbf_kernel(X, gamma=0.2), y).report_
    assert (report.status, exact.assumption) == ("converged", None)
    assert "semidefinite" in report.assumption
    assert report.gap < 1e-4
    assert report.objective == pytest.approx(exact.objective, rel=1e-4)


@pytest.mark.parametrize("spec", ["svm", "robust_svm", "svm(probability=True)", "svm(cache_size=0.01)", "ls_svm"])
def test_a_fit_frees_its_kernel_matrix_without_the_garbage_collector(spec):
    def designs():
        return sum(type(each) in (StoredGram, svmkit.KernelDesign) for each in gc.get_objects())

    model = svmkit.compose(spec, kernel="rbf").fit(X, Y)
    gc.collect()
    gc.disable()
    try:
        before = designs()
        model.fit(X, Y)
        assert designs() == before
    finally:
        gc.enable()


@pytest.mark.parametrize("solver", ["smo", "osqp"])
def test_past_the_time_limit_no_member_is_started(solver, monkeypatch):
    monkeypatch.setattr(Batch, "member", None)
    with pytest.warns(UserWarning, match="time_limit"):
        assert svmkit.compose(kernel="rbf", solver=solver, time_limit=1e-9).fit(X, Y).report_.status == "time_limit"


@pytest.mark.parametrize("whole", [False, True])
@pytest.mark.parametrize(
    "columns",
    [[5], range(3, 90), [*range(40), *range(150, 199)], [*range(99, 9, -2)] * 2, range(0, 200, 5)],
    ids=["one", "a stretch", "two stretches", "unsorted twice", "scattered"],
)
def test_products_with_a_stored_matrix_are_those_of_numpy(columns, whole):
    random, columns = np.random.default_rng(0), np.array(columns)
    X, places = random.standard_normal((200, 3)), random.permutation(200)
    coef = sparse.csr_array(random.standard_normal((3, 200)) * (random.random((3, 200)) < [[0], [0.01], [0.3]]))
    stored = StoredGram(LinearGram(X))
    stored.hold(np.full(200, whole))
    assert_allclose(stored.times(coef, places, columns), coef @ X[places] @ X[columns].T, atol=1e-12)
    given = svmkit.Kernel.of("precomputed").gram(X @ X.T, places[:, None])
    assert_allclose(given.dot(columns, places, X[:, 0]), X[columns] @ X[places[places]].T @ X[:, 0], atol=1e-10)
