"""The shortcuts of smo, single precision among them, change nothing in the result."""

import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.metrics.pairwise import rbf_kernel

import svmkit
from support import build, make_data
from svmkit.linalg.product import RunningProduct
from svmkit_plugins.solvers.smo import many
from svmkit_plugins.solvers.smo.active_set import ActiveSet


def awkward(kind, rows, seed=0):
    random = np.random.default_rng(seed)
    return {
        "narrow": lambda: random.normal(size=(rows, 3)),
        "wide": lambda: random.normal(size=(rows, 150)),
        "heavy tails": lambda: random.standard_t(1.5, size=(rows, 10)).clip(-300, 300),
        "one-hot": lambda: (random.random((rows, 60)) < 0.1) * 3.0 - 0.3,
        "repeats": lambda: random.normal(size=(40, 8))[random.integers(40, size=rows)],
    }[kind]()


KINDS = ["narrow", "wide", "heavy tails", "one-hot", "repeats"]


@pytest.mark.parametrize("kind", KINDS)
def test_a_running_product_stays_within_its_error_bound(kind):
    X, random = awkward(kind, 700), np.random.default_rng(1)
    gram = build("kernel", f"rbf({1 / X.shape[1]})").gram(X, X)
    product, coef = RunningProduct(gram), np.zeros(700)
    for _ in range(12):
        coef = coef + 10 * random.normal(size=700) * (random.random(700) < 0.2)
        product.update(coef, random.random(700) < 0.5, single=True)
    exact = gram.whole() @ coef
    assert (np.abs(product.update(coef, single=True) - exact) <= product.error()).all()
    product.recompute(np.arange(700))
    assert product.error() is None
    assert_allclose(product.values, exact, atol=1e-9)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("loss", ["hinge", "squared_hinge", "epsilon_insensitive(0.3)"])
def test_a_single_precision_certificate_holds_in_double(kind, loss, monkeypatch):
    # A batch would take a problem of this size, and solve it in double precision.
    monkeypatch.setattr("svmkit.fitting.batching._MOST_ROWS", 0)
    singles, update = [], RunningProduct.update
    monkeypatch.setattr(RunningProduct, "update", lambda *given: singles.append(given[-1]) or update(*given))
    X = awkward(kind, 1500)
    y = np.where(X[:, 0] - X[:, 1] + np.random.default_rng(1).normal(size=1500) > 0, 1, -1)
    gamma = 1 / X.shape[1]
    model = svmkit.compose(kernel="rbf", gamma=gamma, loss=loss, C=5).fit(X, y)
    coef = np.bincount(model.support_, model.dual_coef_[0], 1500)
    g, L = rbf_kernel(X - np.median(X, axis=0), gamma=gamma) @ coef, build("loss", loss)
    primal = coef @ g / 2 + 5 * L.value(1 - y * (g + model.intercept_)).sum()
    dual = (y * coef).sum() - 5 * L.conjugate(y * coef / 5).sum() - coef @ g / 2

    assert any(single is True for single in singles)
    assert model.report_.status == "optimal"
    assert abs(coef.sum()) < 1e-8
    assert (primal - dual) / dual <= model.report_.gap + 1e-10
    assert model.report_.objective == pytest.approx(primal, rel=2e-6)


@pytest.mark.parametrize(
    "parts", [{"intercept": "none"}, {"intercept": "penalized"}, {"constraints": "fairness(0, 0.01)"}]
)
def test_single_and_double_precision_agree_without_the_usual_equality(parts):
    X, y = make_data(rows=2000)
    single, double = (svmkit.compose(kernel="rbf", tol=tol, **parts).fit(X, y).report_ for tol in (1e-4, 1e-8))
    assert single.status == double.status == "optimal"
    assert single.objective == pytest.approx(double.objective, rel=single.gap + 1e-6)


def test_a_small_column_cache_gives_the_same_fit_as_a_large_one():
    X, y = make_data(rows=1600)
    large = svmkit.compose(kernel="laplacian").fit(X, y).report_
    for size in (1.2, 0.001):
        small = svmkit.compose(kernel="laplacian", cache_size=size).fit(X, y).report_
        assert small.objective == pytest.approx(large.objective, rel=1e-5)


def test_smo_never_allocates_the_kernel_matrix():
    X, y = make_data(rows=12_000)
    model = svmkit.compose(kernel="rbf").fit(X[:2000], y[:2000])
    tracemalloc.start()
    model.fit(X, y).predict(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 4 * 12_000**2 / 3


@pytest.mark.parametrize("loss", ["hinge", "squared_hinge", "pinball"])
@pytest.mark.parametrize("separation", [0, 1.5], ids=["many support vectors", "few"])
def test_smo_ends_where_it_would_without_holding_rows(loss, separation, monkeypatch):
    X, y = make_data(rows=1600)
    X, model = X + separation * y[:, None], svmkit.compose(kernel="rbf", loss=loss, C=5)
    solve, calls = many.solve, []
    monkeypatch.setattr(many, "solve", lambda *given: calls.append(1) or solve(*given))
    quick = model.fit(X, y).report_
    model.set_params(cache_size=1)
    assert calls
    assert quick.status == "optimal"
    assert quick.objective == pytest.approx(model.fit(X, y).report_.objective, rel=1e-4)


def categories(rows):
    cells = np.random.default_rng(3).integers(0, 4, (rows, 8))
    return np.eye(4)[cells].reshape(rows, -1) * 2.3, (cells[:, 0] == 1) ^ (cells[:, 2] < 2)


def curve(rows, columns):
    X = np.random.default_rng(4).normal(size=(rows, columns))
    return X, np.sin(2 * X[:, 0]) + X[:, 1] + 0.5 * np.random.default_rng(5).normal(size=rows)


def sides(rows, columns):
    X, y = curve(rows, columns)
    return X, y > 0


def near_twins(rows):
    """Far apart under the kernel, but for a few pairs that almost coincide and have opposite labels."""
    X, y = sides(rows, 12)
    X[:10], y[:10] = X[10:20] + 1e-3, ~y[10:20]
    return X, y


# The budgets are about twice the moves and steps taken.
@pytest.mark.parametrize(
    ("data", "arguments", "budget"),
    [
        (sides(300, 5), {}, 1700),
        (sides(4000, 8), {"C": 10}, 64_000),
        (curve(2000, 6), {"variant": "svr", "C": 10}, 140_000),
        (categories(1500), {"C": 2.0**15, "gamma": 2.0**-11}, 2_000_000),
        (sides(1500, 4), {"C": 2.0**15, "gamma": 2.0**-5}, 240_000),
        (sides(1500, 4), {"C": 2.0**15, "gamma": 2.0**-5, "intercept": "none"}, 120_000),
        (curve(800, 3), {"variant": "svr", "C": 2.0**15, "gamma": 2.0**-3}, 250_000),
        (curve(800, 3), {"variant": "nu_svr", "C": 2.0**13, "gamma": 2.0**-3}, 220_000),
        (sides(400, 3), {"kernel": "polynomial", "C": 2.0**15, "gamma": 8}, 40_000),
        (near_twins(2000), {"C": 2.0**15, "gamma": 8}, 30_000),
    ],
)
def test_smo_certifies_within_a_budget_of_work(data, arguments, budget):
    report = svmkit.compose(**{"kernel": "rbf", **arguments}).fit(*data).report_
    assert (report.solver, report.status) == ("smo", "optimal")
    assert report.iterations <= budget


def test_a_large_fit_stays_within_a_budget_of_kernel_values(monkeypatch):
    X, y = sides(10_000, 8)
    kind, entries = type(build("kernel", "rbf(1)").gram(X, X)), []

    def counted(method):
        return lambda gram, rows, cols, *rest: entries.append(len(rows) * len(cols)) or method(gram, rows, cols, *rest)

    for name in ("tile", "tile_dot"):
        monkeypatch.setattr(kind, name, counted(getattr(kind, name)))
    svmkit.compose(kernel="rbf").fit(X, y)
    assert 0 < sum(entries) < 1.5 * len(y) ** 2


@pytest.mark.parametrize("equalities", [0, 1, 2])
@pytest.mark.parametrize("rank", [3, 60])
def test_the_active_set_method_meets_the_kkt_conditions(equalities, rank):
    random = np.random.default_rng(rank)
    A, linear, group = random.normal(size=(60, rank)), random.normal(size=60), np.arange(60) % (equalities + 1)
    lo, hi, x = -random.random(60), 5 * random.random(60), np.zeros(60)
    assert ActiveSet(A @ A.T, linear.copy(), x, lo, hi, group, equalities).advance(1e-10, 10_000)[1]
    F = linear - A @ (A.T @ x)
    for k in range(equalities + 1):
        top, bottom = F[(group == k) & (x < hi)].max(initial=-np.inf), F[(group == k) & (x > lo)].min(initial=np.inf)
        assert top <= bottom + 1e-8
        assert abs(x[group == k].sum()) < 1e-10 if k < equalities else top - 1e-8 <= 0 <= bottom + 1e-8
