"""Majorise-minimise keeps its guarantees, and the robust models resist what they claim to."""

from dataclasses import dataclass

import cvxpy as cp
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import train_test_split

import svmkit
from support import accepting, build, data_for, make_data, specs, standardised, varied
from svmkit_plugins.solvers.surrogates import Surrogate

BOUNDED = [spec for spec in specs("loss") if not isinstance(build("loss", spec), svmkit.ConvexLoss)]
DRIVERS, EXACT = st.sampled_from(["hq", "cccp"]), ["smo", "newton", "osqp"]
KERNELS, SEEDS = st.sampled_from(["linear", "rbf(0.2)"]), st.integers(0, 1000)


def dirty(rows=40, seed=0):
    return svmkit.add_noise(*make_data(rows=rows, seed=seed), "flip", 0.15, random_state=seed)[:2]


@dataclass(frozen=True)
class Peek(svmkit.Solver):
    """Keeps the problem that it is given."""

    name = "peek"
    seen: object

    def objections(self, outline):
        return []

    def solve(self, problem, start, monitor):
        self.seen.append(problem)
        build("solver", "cccp(inner=newton)").solve(problem, start, monitor)


@pytest.mark.parametrize("spec", BOUNDED)
@settings(max_examples=5)
@given(data=st.data(), by_tangents=st.booleans(), seed=SEEDS)
def test_a_surrogate_problem_touches_and_dominates(spec, data, by_tangents, seed):
    (X, y), seen, random = dirty(seed=seed), [], np.random.default_rng(seed)
    loss, y = data.draw(varied(build("loss", spec))), np.where(np.arange(40) % 3, y, np.nan)
    svmkit.compose("transductive_svm", loss=loss, steps=1, solver=Peek(seen)).fit(X, y)
    problem, (here, *others) = seen[0], [(x[:5], x[5:]) for x in 2 * random.normal(size=(30, 6))]
    surrogate = Surrogate.at(problem, problem.residuals(*here), by_tangents).convex(problem)

    assert surrogate.convex
    assert surrogate.objective(*here) == pytest.approx(problem.objective(*here), rel=1e-9)
    assert all(surrogate.objective(*point) >= problem.objective(*point) - 1e-9 for point in others)


@settings(max_examples=25)
@given(st.sampled_from(BOUNDED), DRIVERS, st.sampled_from([*EXACT, "pdprox"]), KERNELS, SEEDS)
def test_the_objective_never_rises_and_ends_at_a_fixed_point(spec, driver, inner, kernel, seed):
    (X, y), loss = dirty(seed=seed), build("loss", spec)
    model = svmkit.compose(loss=loss, kernel=kernel, solver=f"{driver}(inner={inner})", C=2).fit(X, y)
    report, sign = model.report_, 2 * y - 1
    assert (report.status, report.gap, report.solver) == ("stationary", None, f"{driver}(inner={inner})")
    assert (np.diff(report.history) <= 0).all()
    assert report.history[-1] == report.objective

    u = 1 - sign * model.decision_function(X)
    features = X if kernel == "linear" else np.linalg.cholesky(rbf_kernel(X, gamma=0.2))
    w = model.coef_[0] if kernel == "linear" else model.dual_coef_[0] @ features[model.support_]
    assert report.objective == pytest.approx(w @ w / 2 + 2 * loss.value(u).sum(), rel=1e-9)
    assert_allclose(model.weights_, loss.discount(u), atol=1e-9)

    w, b = cp.Variable(len(w)), cp.Variable()
    v, base = 1 - cp.multiply(sign, features @ w + b), loss.base()
    convex = sum(v**2 / 2 if q else cp.maximum(lo * (v - k), hi * (v - k)) for lo, hi, k, q in base.pieces())
    if isinstance(loss, svmkit.DifferenceLoss):
        above = convex - base.value(u) - cp.multiply(loss.excess_slope(u), v - u)
    else:
        above = cp.multiply(loss.outer_slope(base.value(u)), convex - base.value(u))
    least = cp.Problem(cp.Minimize(cp.sum_squares(w) / 2 + 2 * cp.sum(above + loss.value(u)))).solve(cp.CLARABEL)
    assert least == pytest.approx(report.objective, rel=3e-4)


@settings(max_examples=25)
@given(st.sampled_from(BOUNDED), DRIVERS, KERNELS, SEEDS)
def test_exact_inner_solvers_give_one_answer(loss, driver, kernel, seed):
    X, y = dirty(seed=seed)
    first, *others = (svmkit.compose(loss=loss, kernel=kernel, solver=driver, inner=s).fit(X, y) for s in EXACT)
    for model in others:
        assert model.report_.objective == pytest.approx(first.report_.objective, rel=3e-4)
        assert_allclose(model.decision_function(X), first.decision_function(X), atol=0.05)


@pytest.mark.parametrize(("loss", "solver"), [("ramp", "cccp"), ("truncated_pinball", "cccp"), ("welsch", "hq")])
def test_auto_takes_the_losss_own_method(loss, solver):
    assert svmkit.compose(loss=loss).fit(*dirty()).report_.solver.startswith(solver)


@settings(max_examples=10)
@given(KERNELS, SEEDS)
def test_the_rescaled_hinge_tends_to_the_hinge(kernel, seed):
    X, y = dirty(seed=seed)
    hinge = svmkit.compose(kernel=kernel).fit(X, y).report_.objective
    fits = [svmkit.compose(loss=f"rescaled_hinge({eta})", kernel=kernel).fit(X, y) for eta in (1e-2, 1e-4, 1e-6)]
    assert all(abs(fit.report_.objective / hinge - 1) <= 3 * fit.eta + 1e-7 for fit in fits)


def test_a_far_wrong_row_is_discounted_until_its_weight_underflows():
    X, y = make_data(rows=200)
    X[0], y[0] = 12 * np.linspace(1, -0.5, 5), 0
    for loss in ("rescaled_hinge(eta=100)", "ramp"):
        for model in accepting("svm", loss=loss).values():
            assert model.fit(X, y).weights_[0] == 0
            assert 0 not in model.support_


@pytest.mark.parametrize(("loss", "driver"), [("rescaled_hinge", "hq"), ("ramp(1.2)", "cccp")])
def test_each_round_starts_from_the_last(loss, driver):
    starts = []

    class Recording(type(build("solver", "smo"))):
        def solve(self, problem, start, monitor):
            starts.append(np.count_nonzero(start.multipliers))
            return super().solve(problem, start, monitor)

    svmkit.compose(loss=loss, kernel="rbf", solver=driver, inner=Recording()).fit(*dirty(60))
    assert starts[0] == 0
    assert len(starts) > 1
    assert min(starts[1:]) > 10


@settings(max_examples=10)
@given(DRIVERS, SEEDS)
def test_a_start_is_the_weighted_convex_fit_and_a_list_keeps_the_best(driver, seed):
    X, y, _ = svmkit.add_noise(*make_data(rows=100, seed=seed), "far", 0.15, random_state=seed)
    plain, guarded, both = (
        svmkit.compose(loss="ramp", solver=driver, start=start).fit(X, y).report_
        for start in ("convex", "leverage", ["convex", "leverage"])
    )
    for report, weighting in ((plain, None), (guarded, "leverage")):
        first = svmkit.compose(weighting=weighting).fit(X, y)
        value = (first.coef_**2).sum() / 2 + np.clip(1 - (2 * y - 1) * first.decision_function(X), 0, 2).sum()
        assert report.history[0] == pytest.approx(value, rel=1e-6)
    assert both.history == min(plain, guarded, key=lambda report: report.objective).history
    assert both.iterations == plain.iterations + guarded.iterations


@pytest.mark.parametrize("variant", ["robust_svm", "pin_tsvm"])
def test_rounds_stop_at_max_iter(variant):
    X, y, _ = svmkit.add_noise(*make_data(rows=300), "far", 0.15)
    y = np.where(np.arange(300) % 2, y, np.nan) if variant == "pin_tsvm" else y
    with pytest.warns(ConvergenceWarning):
        report = svmkit.compose(variant, max_iter=1).fit(X, y).report_
    assert (report.status, report.iterations, report.history) == ("iteration_limit", 1, [report.objective])


@settings(max_examples=6)
@given(KERNELS, SEEDS)
def test_one_wrong_row_moved_ever_farther_has_a_bounded_effect(kernel, seed):
    X, y = make_data(rows=100, seed=seed)
    ramp, whole = (svmkit.compose("robust_svm", kernel=kernel, label_noise=part) for part in ("none", None))
    clean, predicted = clone(ramp).fit(X, y), whole.fit(X, y).predict(X)
    for distance in (1e1, 1e3, 1e6, 1e9):
        model = ramp.fit(*(spoilt := (np.vstack([X, distance * np.linspace(1, -0.5, 5)]), np.append(y, 0))))
        assert distance < 1e9 or whole.fit(*spoilt).score(X, predicted) >= 0.95
        assert_allclose(model.decision_function(X), clean.decision_function(X), atol=0.3)
        assert model.report_.objective <= clean.report_.objective + model.cap + 0.1
        assert kernel != "linear" or model.weights_[-1] == 0


@pytest.mark.parametrize("classes", [2, 3])
def test_robust_svm_names_the_far_wrong_rows(classes):
    X, y = make_data(rows=600, classes=classes)
    A, b, changed = svmkit.add_noise(X, y, "far", 0.2)
    model, ideal = svmkit.compose("robust_svm").fit(A, b), svmkit.compose().fit(X, y).score(X, y)
    assert svmkit.compose().fit(A, b).score(X, y) < ideal - 0.1
    assert model.score(X, y) > ideal - 0.02
    assert changed[model.weights_ == 0].mean() > 0.8
    assert (model.weights_[changed] == 0).mean() > 0.5


@pytest.mark.parametrize("parts", [{}, {"kernel": "rbf", "C": 30}, {"regularizer": "l1"}, {"loss": "welsch"}], ids=str)
def test_robust_svr_ignores_gross_targets_and_the_units_of_y(parts):
    X, y = make_data("regression", rows=200)
    _, wrong, changed = svmkit.add_noise(X, y, "outliers", 0.15)
    model = svmkit.compose("robust_svr", **parts).fit(X, wrong)
    assert_array_equal(model.weights_ < 0.01, changed)
    assert np.sqrt(np.mean((model.predict(X) - y) ** 2)) < 0.75
    for factor, shift in [(1e6, 0), (1e-6, 0), (-3, 1e4)]:
        other = svmkit.compose("robust_svr", **parts).fit(X, factor * wrong + shift)
        assert_allclose((other.predict(X) - shift) / factor, model.predict(X), atol=1e-4)


@pytest.mark.parametrize(
    ("constraint", "size"),
    [("box(-30, 30)", np.max), ("norm_ball(30)", np.linalg.norm), ("linear([1, 1, 1, 1, 1], upper=30)", np.sum)],
)
def test_a_constraint_on_robust_svr_is_in_the_units_of_y(constraint, size):
    X, y = make_data("regression", rows=100)
    assert size(svmkit.compose("robust_svr", constraints=constraint).fit(X, 100 * y).coef_) == pytest.approx(30, 1e-4)


def test_robust_svr_gives_up_gross_targets_among_tied_ones():
    X, y = make_data("regression", rows=200)
    _, wrong, changed = svmkit.add_noise(X, np.round(y / y.std()), "outliers", 0.15)
    assert_array_equal(svmkit.compose("robust_svr", kernel="rbf", C=10).fit(X, wrong).weights_ == 0, changed)


def test_robust_svr_has_a_scale_where_most_targets_are_equal():
    X = make_data(rows=100)[0]
    y = np.maximum(X[:, 0] - 0.5, 0)
    small, large = (svmkit.compose("robust_svr", kernel="rbf").fit(X, k * y).predict(X) / k for k in (1, 1e4))
    assert_allclose(small, large, atol=1e-5)
    assert np.corrcoef(small, y)[0, 1] > 0.8


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_res_tsvr_needs_a_bounded_fit_loss_against_gross_targets(kernel):
    X, y = make_data("regression", rows=120)
    wrong = svmkit.add_noise(X, y, "outliers", 0.15).y

    def error(**parts):
        return np.sqrt(np.mean((svmkit.compose("res_tsvr", kernel=kernel, **parts).fit(X, wrong).predict(X) - y) ** 2))

    assert error(fit_loss="welsch") < 0.6 * error()


def test_a_loss_that_gives_every_row_up_still_ends():
    X, y = make_data("regression")
    model = svmkit.compose("svr", loss="welsch(1e-9)").fit(X, y)
    assert model.report_.status == "stationary"
    assert np.isfinite(model.predict(X)).all()


def test_robust_svm_wins_back_what_far_rows_cost_on_real_data(data_dir):
    runs = []
    for name in ("heart_statlog", "sonar", "pima", "australian", "wdbc", "banknote"):
        X, y = standardised(data_dir, f"{name}.csv")
        for seed in range(3):
            A, B, a, b = train_test_split(X, y, test_size=0.3, random_state=seed, stratify=y)
            noisy = svmkit.add_noise(A, a, "far", 0.15, random_state=seed)[:2]
            runs.append([svmkit.compose(v).fit(*d).score(B, b) for v in ("svm", "robust_svm") for d in ((A, a), noisy)])
    clean, hurt, robust_clean, robust = np.mean(runs, axis=0)
    assert robust - hurt >= 0.9 * (clean - hurt) > 0.05
    assert robust_clean >= clean - 0.005


@pytest.mark.parametrize("kernel", ["rbf", "nystroem(rbf, 20)"])
@pytest.mark.parametrize("variant", ["robust_svm", "robust_svr"])
def test_far_rows_have_no_say_in_a_robust_variants_gamma(variant, kernel):
    X, y = data_for(variant)
    far = np.vstack([X, 30 * X[:8]]), np.append(y, y[:8])
    for rows in ((X, y), far):
        fitted = svmkit.compose(variant, kernel=kernel).fit(*rows)._predictor.kernel
        assert fitted.gamma == pytest.approx(1 / (X.shape[1] * X.var()))
