"""Each classical variant against its textbook equations, its eigen-equations, or scikit-learn."""

import cvxpy as cp
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.linalg import eigh
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.svm import NuSVC, NuSVR, OneClassSVM

import svmkit
from support import accepting, make_data

N, LAMBDA = 40, 0.7
X, LABELS = make_data(rows=N)
Y, TARGET = 2.0 * LABELS - 1, make_data("regression", rows=N)[1]
A, B = X[Y > 0], X[Y < 0]


def minimum(objective, *constraints):
    return cp.Problem(cp.Minimize(objective), constraints).solve(cp.CLARABEL)


def plane(slacks=N):
    w, b = cp.Variable(5), cp.Variable()
    return w, b, cp.Variable(slacks), cp.sum_squares(w) / 2


def assert_agrees(model, objective, *planes, factor=1):
    assert model.report_.status == "optimal"
    assert factor * model.report_.objective == pytest.approx(objective, rel=1e-6)
    assert_allclose(model.coef_, [w.value for w, _ in planes], atol=2e-3)
    assert_allclose(model.intercept_, [b.value for _, b in planes], atol=2e-3)


def test_svm_is_a_ridge_plus_the_mean_hinge():
    w, b, xi, half = plane()
    best = minimum(2 * 0.01 * half + cp.sum(xi) / N, cp.multiply(Y, X @ w + b) >= 1 - xi, xi >= 0)
    assert_agrees(svmkit.compose("svm", C=1 / (2 * 0.01 * N)).fit(X, Y), best, (w, b), factor=2 * 0.01)


def test_svr_has_two_slacks_around_its_tube():
    (w, b, xi, half), star = plane(), cp.Variable(N, nonneg=True)
    f = X @ w + b
    best = minimum(half + LAMBDA * cp.sum(xi + star), TARGET - f <= 0.2 + xi, f - TARGET <= 0.2 + star, xi >= 0)
    assert_agrees(svmkit.compose("svr", C=LAMBDA, epsilon=0.2).fit(X, TARGET), best, (w, b))


@pytest.mark.parametrize("variant", ["ls_svm", "proximal_svm", "ls_svr"])
def test_least_squares_models_have_equalities(variant):
    w, b, xi, half = plane()
    fits = X @ w + b + xi == TARGET if variant == "ls_svr" else cp.multiply(Y, X @ w + b) == 1 - xi
    best = minimum(half + b**2 / 2 * (variant == "proximal_svm") + LAMBDA / 2 * cp.sum_squares(xi), fits)
    model = svmkit.compose(variant, C=LAMBDA).fit(X, TARGET if variant == "ls_svr" else Y)
    assert model.report_.solver == "direct"
    assert_agrees(model, best, (w, b))


def class_center(rows):
    d = np.linalg.norm(rows - rows.mean(axis=0), axis=1)
    return 1 - d / (1.001 * d.max())


def kpcm(rows):
    v = np.ones(len(rows))
    rho = rows.var(axis=0).sum()
    for _ in range(500):
        v = 1 / (1 + ((rows - np.average(rows, axis=0, weights=v**2)) ** 2).sum(axis=1) / rho)
    return v


@pytest.mark.parametrize(
    ("variant", "membership", "C"), [("fuzzy_svm", class_center, 0.7), ("weighted_svm", kpcm, 0.35)]
)
def test_weighted_models_weigh_their_slacks(variant, membership, C):
    s = np.empty(N)
    s[Y > 0], s[Y < 0] = membership(A), membership(B)
    w, b, xi, half = plane()
    best = minimum(half + C * s @ xi, cp.multiply(Y, X @ w + b) >= 1 - xi, xi >= 0)
    model = svmkit.compose(variant, C=C).fit(X, Y)
    assert_allclose(model.weights_, s, atol=1e-7)
    assert_agrees(model, best, (w, b))
    assert_agrees(svmkit.compose("svm", C=C).fit(X, Y, sample_weight=s), best, (w, b))


def test_twin_svm_is_the_pair_of_programs():
    (w1, b1, xi, _), (w2, b2, eta, _) = plane(len(B)), plane(len(A))
    first = minimum(cp.sum_squares(A @ w1 + b1) / 2 + LAMBDA * cp.sum(xi), -(B @ w1 + b1) + xi >= 1, xi >= 0)
    second = minimum(cp.sum_squares(B @ w2 + b2) / 2 + 2 * cp.sum(eta), A @ w2 + b2 + eta >= 1, eta >= 0)
    model = svmkit.compose("twin_svm", C=LAMBDA, C2=2, regularizer="none").fit(X, Y)
    assert_agrees(model, first + second, (w1, b1), (w2, b2))
    f = np.abs(X @ model.coef_.T + model.intercept_)
    assert_allclose(model.decision_function(X), f / np.linalg.norm(model.coef_, axis=1) @ [-1, 1])
    assert_allclose(model.set_params(distance="functional").fit(X, Y).decision_function(X), f @ [-1, 1])


def test_twin_svr_is_the_pair_of_programs():
    (w1, b1, xi, _), (w2, b2, eta, _) = plane(), plane()
    f1, f2 = X @ w1 + b1, X @ w2 + b2
    # The planes are those of u = k(y − f) + ε: the first lies above the targets, and the second below.
    first = minimum(cp.sum_squares(TARGET + 0.1 - f1) / 2 + LAMBDA * cp.sum(xi), f1 - TARGET >= 0.1 - xi, xi >= 0)
    second = minimum(cp.sum_squares(TARGET - 0.3 - f2) / 2 + 2 * cp.sum(eta), TARGET - f2 >= 0.3 - eta, eta >= 0)
    model = svmkit.compose("twin_svr", C=LAMBDA, C2=2, epsilon2=0.3, regularizer="none").fit(X, TARGET)
    assert_agrees(model, first + second, (w1, b1), (w2, b2))
    assert_allclose(model.predict(X), (f1.value + f2.value) / 2, atol=1e-3)


def test_one_class_svm_separates_the_rows_from_the_origin():
    (w, _, xi, half), rho = plane(), cp.Variable()
    best = minimum(half + cp.sum(xi) / (0.33 * N) - rho, (X + 2) @ w >= rho - xi, xi >= 0)
    assert_agrees(svmkit.compose("one_class_svm", nu=0.33, kernel="linear").fit(X + 2), best, (w, -rho))


def test_a_kernel_twin_measures_distance_in_the_rkhs_norm():
    model, K = svmkit.compose("twin_svm", kernel="rbf(0.2)").fit(X, Y), rbf_kernel(X, gamma=0.2)
    w = model.dual_coef_
    distances = np.abs(K @ w.T + model.intercept_) / np.sqrt(np.diag(w @ K @ w.T))
    assert_allclose(model.decision_function(X), distances @ [-1, 1], atol=1e-9)


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
@pytest.mark.parametrize("rows", [75, 1501])
def test_nu_and_one_class_models_are_scikit_learns(kernel, rows):
    X, y = make_data(rows=rows)
    target, parts, atol = (
        make_data("regression", rows=rows)[1],
        {"kernel": kernel, "nu": 0.55},
        1e-4 if rows < 100 else 0.01,
    )
    ours, theirs = svmkit.compose("nu_svm", **parts).fit(X, y), NuSVC(**parts, tol=1e-7).fit(X, y)
    assert_allclose(ours.decision_function(X), theirs.decision_function(X), atol=atol)
    ours, theirs = svmkit.compose("nu_svr", **parts).fit(X, target), NuSVR(**parts, tol=1e-7).fit(X, target)
    assert_allclose(ours.predict(X), theirs.predict(X), atol=atol)
    ours, theirs = (
        svmkit.compose("one_class_svm", **parts, tol=1e-6).fit(X + 1),
        OneClassSVM(**parts, tol=1e-7).fit(X + 1),
    )
    assert_allclose(ours.score_samples(X), theirs.score_samples(X) / (0.55 * rows), atol=atol / 10)
    assert ours.offset_ == pytest.approx(theirs.offset_[0] / (0.55 * rows), abs=atol / 10)
    assert np.mean(ours.predict(X + 1) < 0) <= 0.55 <= len(ours.support_) / rows


@pytest.mark.parametrize("solver", ["smo", "newton", "osqp"])
@pytest.mark.parametrize(("nu", "rows"), [(1, X), (1e-6, X), (0.5, np.ones((10, 5)))])
def test_one_class_extremes_have_a_finite_offset_and_inliers_on_the_boundary(solver, nu, rows):
    model = svmkit.compose("one_class_svm", nu=nu, solver=solver).fit(rows)
    scores = model.score_samples(rows)
    assert model.offset_ == pytest.approx(scores.max() if nu == 1 else scores.min(), rel=1e-3)
    assert (model.predict(rows) == 1).sum() == (1 if nu == 1 else len(rows))


def test_nu_svm_says_when_nu_leaves_no_margin_or_no_solution():
    with pytest.raises(svmkit.InputError, match=r"10.0% of the weight.*at most nu=0.2"):
        svmkit.compose("nu_svm").fit(X, np.arange(N) < 4)
    for solver in ("smo", "newton", "osqp"):
        with pytest.warns(UserWarning, match="Raise nu"):
            model = svmkit.compose("nu_svm", nu=0.1, solver=solver).fit(X, np.arange(N) % 2)
        assert (model.report_.status, model.report_.objective) == ("optimal", 0)


def moments(kernel):
    features = np.c_[rbf_kernel(X, gamma=0.2) if kernel != "linear" else X, np.ones(N)]
    return [features[k == Y].T @ features[k == Y] for k in (1, -1)]


def assert_smallest_eigenpairs(variant, kernel, pencils, **arguments):
    model = svmkit.compose(variant, kernel=kernel, **arguments).fit(X, Y)
    planes, values = np.c_[model.coef_ if kernel == "linear" else model.dual_coef_, model.intercept_], []
    for theta, (above, below) in zip(planes, pencils, strict=True):
        values.append(theta @ above @ theta / (theta @ below @ theta))
        assert_allclose(above @ theta, values[-1] * below @ theta, atol=1e-8)
        assert eigh(above - values[-1] * below)[0][0] > -1e-8
    assert (model.report_.status, model.report_.solver) == ("optimal", "eigen")
    assert model.report_.objective == pytest.approx(sum(values))


@pytest.mark.parametrize("kernel", ["linear", "rbf(0.2)"])
def test_eigenvalue_models_satisfy_their_equations(kernel):
    S, T = moments(kernel)
    eye, added = np.eye(len(S)), (lambda M: M) if kernel == "linear" else (lambda M: np.diag(M.diagonal()))
    assert_smallest_eigenpairs("gepsvm", kernel, [(S + 0.3 * eye, T), (T + 0.3 * eye, S)], strength=0.3)
    left, right = S + 0.1 * added(T), T + 0.2 * added(S)
    assert_smallest_eigenpairs("regularized_gepsvm", kernel, [(left, right), (right, left)], delta1=0.1, delta2=0.2)
    differences = [(S + 0.3 * eye - 0.4 * T, eye), (T + 0.3 * eye - 0.4 * S, eye)]
    assert_smallest_eigenpairs("improved_gepsvm", kernel, differences, strength=0.3, tradeoff=0.4)


@pytest.mark.parametrize(("columns", "gamma", "seed"), [(2, "scale", 0), (2, 2, 0), (5, 2, 1)])
def test_a_ratio_whose_minimum_is_zero_is_certified(columns, gamma, seed):
    X, y = make_data(rows=24, columns=columns, seed=seed)
    model = svmkit.compose("gepsvm", kernel="rbf", gamma=gamma, regularizer="none").fit(X, y)
    assert model.report_.status == "optimal"
    assert model.report_.objective == pytest.approx(0, abs=1e-4)


def test_an_eigenvector_that_is_not_the_smallest_is_not_certified():
    class Largest(svmkit.RatioSolver):
        name = "largest"

        def minimise(self, above, below):
            return eigh(above, below)[1][:, -1]

    with pytest.warns(UserWarning, match="stopped short"):
        assert svmkit.compose("gepsvm", solver=Largest()).fit(X, Y).report_.status != "optimal"


@pytest.mark.parametrize("variant", ["twin_svm", "pin_twin_svm", "gepsvm", "regularized_gepsvm", "improved_gepsvm"])
def test_two_planes_separate_crossing_planes_and_one_cannot(variant):
    random = np.random.default_rng(0)
    t, y = random.uniform(0.3, 2, 200) * random.choice([-1, 1], 200, p=[0.3, 0.7]), np.arange(200) % 2
    X = np.c_[t, t * (2 * y - 1)] + 0.02 * random.normal(size=(200, 2))
    assert svmkit.compose(variant, **{"C": 0.1} if "twin" in variant else {}).fit(X, y).score(X, y) > 0.98
    assert svmkit.compose("svm").fit(X, y).score(X, y) < 0.85


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"variant": "one_class_svm", "loss": "rescaled_hinge"}, "slope of at least nu.*weighting"),
        ({"variant": "one_class_svm", "loss": "quantile(0.2)"}, "slope of at least nu"),
        ({"variant": "one_class_svm", "intercept": "free"}, "intercept=free"),
        ({"variant": "nu_svm", "regularizer": "l1"}, "use l2 or elastic_net"),
        ({"variant": "nu_svm", "C": 2}, "No part of this model"),
        ({"variant": "gepsvm", "loss": "hinge"}, "not the square"),
        ({"variant": "gepsvm", "constraints": "nonnegative"}, "takes no constraint"),
        ({"variant": "gepsvm", "solver": "osqp"}, "eigenvalue problem. Use the solver eigen"),
        ({"variant": "svm", "solver": "eigen"}, "no eigenvalue problem"),
        ({"variant": "ls_svm", "solver": "direct", "regularizer": "l1"}, "Use the solver .*newton"),
        ({"variant": "regularized_gepsvm", "delta1": 2, "delta2": 1}, "below 1"),
    ],
)
def test_what_has_no_meaning_is_refused(arguments, message):
    with pytest.raises(svmkit.InputError, match=message):
        svmkit.compose(**arguments)


def test_a_variants_own_solver_gives_way_to_other_parts():
    assert svmkit.compose("ls_svm", regularizer="l1").fit(X, Y).report_.solver == "interior"
    with pytest.raises(svmkit.IncompatibleParts, match="l2_norm is not piecewise"):
        svmkit.compose("rsvm_pdprox", inner="osqp")


def test_direct_solves_an_indefinite_system_without_a_certificate():
    K = np.tanh(X @ X.T)
    model = svmkit.compose("ls_svr", kernel="precomputed").fit(K, TARGET)
    system = np.block([[K + np.eye(N), np.ones((N, 1))], [np.ones(N), 0]])
    assert_allclose(np.append(model.dual_coef_, model.intercept_), np.linalg.solve(system, np.append(TARGET, 0)))
    assert (model.report_.status, model.report_.gap) == ("stationary", None)


def test_a_twin_takes_any_loss_fit_loss_regularizer_and_constraint():
    planes, total = [plane()[:2] for _ in range(2)], 0
    for k, (w, b) in zip((1, -1), planes, strict=True):
        own, other = cp.huber(X[k == Y] @ w + b, 0.2) / 2, cp.square(cp.pos(1 + k * (X[k != Y] @ w + b)))
        total += minimum(cp.norm1(w) + cp.abs(b) + cp.sum(own) + cp.sum(other), w <= 0.3)
    parts = {"loss": "squared_hinge", "fit_loss": "huber(0.2)", "regularizer": "l1", "constraints": "box(upper=0.3)"}
    for model in accepting("twin_svm", **parts).values():
        assert model.fit(X, Y).report_.objective == pytest.approx(total, rel=1e-4)
    robust = svmkit.compose("twin_svm", loss="rescaled_hinge").fit(X, Y)
    assert_array_equal(np.diff(robust.report_.history) <= 0, True)
