"""A warm start and a path give what cold fits give, for less work."""

import pickle

import numpy as np
import pytest
from scipy import sparse

import svmkit
from support import data_for, make_data, variants


@pytest.mark.parametrize("kernel", ["linear", "rbf", "nystroem(rbf, 20)"])
@pytest.mark.parametrize("variant", [v for v in variants() if "C" in svmkit.compose(v).get_params()])
def test_a_path_reaches_the_objectives_of_cold_fits(variant, kernel):
    model = svmkit.compose(variant, kernel=kernel)
    X, y = data_for(variant)
    for C, warm in zip([1, 0.3], svmkit.path(model, X, y, [1, 0.3]), strict=True):
        assert warm.C == C
    cold = model.set_params(C=0.3).fit(X, y)
    assert warm.report_.objective == pytest.approx(cold.report_.objective, rel=1e-3)


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_a_path_takes_fewer_iterations(kernel):
    (X, y), values = make_data(rows=3000), np.logspace(-1, 0, 6)
    # Under so few iterations, newton does not start from sweeps, which its count leaves out.
    model = svmkit.compose(kernel=kernel, max_iter=200 if kernel == "linear" else None)
    warm = sum(fitted.n_iter_ for fitted in svmkit.path(model, X, y, values))
    assert warm < sum(model.set_params(C=C).fit(X, y).n_iter_ for C in values)


@pytest.mark.parametrize(
    "change",
    [
        {"gamma": 2.0},
        {"kernel": "laplacian"},
        {"kernel": "linear"},
        {"loss": "pinball"},
        {"intercept": "none"},
        {"intercept": "penalized"},
        {"class_weight": {0: 5}},
        {"weighting": "leverage"},
        {"regularizer": "l1"},
        {"solver": "osqp"},
        {"variant": "nu_svm"},
    ],
    ids=str,
)
@pytest.mark.parametrize("classes", [2, 3])
def test_any_parameter_may_change_between_warm_fits(change, classes):
    X, _ = make_data(rows=90)
    y = np.argsort(np.argsort(X[:, 0] + X[:, 1] ** 2)) * classes // 90
    model = svmkit.compose(kernel="rbf", warm_start=True, tol=1e-7).fit(X, y).set_params(**change).fit(X, y)
    cold = svmkit.compose(kernel="rbf", tol=1e-7).set_params(**change).fit(X, y)
    assert model.report_.objective == pytest.approx(cold.report_.objective, rel=1e-6)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_rows_that_changed_in_place_are_not_taken_for_the_old_ones(form):
    X, y = make_data()
    X, model = form(X), svmkit.compose(kernel="rbf(0.3)", warm_start=True)
    model.fit(X, y)
    (X.data if sparse.issparse(X) else X.ravel())[7] += 1
    for rows, labels in ((X, y), (X, y[::-1]), (X[:50], y[:50])):
        cold = svmkit.compose(kernel="rbf(0.3)").fit(rows, labels)
        assert model.fit(rows, labels).report_.objective == cold.report_.objective


def test_a_change_to_an_earlier_fits_rows_does_not_reach_a_later_one():
    X, y = make_data()
    model, saved = svmkit.compose(kernel="polynomial(gamma=0.2)", warm_start=True).fit(X, y), X.copy()
    X *= 3
    cold = svmkit.compose(kernel="polynomial(gamma=0.2)", C=2).fit(saved, y)
    assert model.set_params(C=2).fit(saved, y).report_.objective == pytest.approx(cold.report_.objective)


@pytest.mark.parametrize("solver", ["sgd", "newton", "coordinate"])
def test_a_path_over_gamma_works_on_factors_of_different_ranks(solver):
    X, y = make_data()
    last = svmkit.path(svmkit.compose(kernel="rbf", solver=solver), X, y, [1, 1e-4], "gamma")[-1]
    cold = svmkit.compose(kernel="rbf", gamma=1e-4).fit(X, y)
    assert last.report_.objective == pytest.approx(cold.report_.objective, rel=0.02 if solver == "sgd" else 1e-4)


def test_no_cache_is_pickled_or_left_in_a_paths_models():
    X, y = make_data(rows=1600)
    cold = svmkit.compose(kernel="laplacian").fit(X, y)
    warm = svmkit.compose(kernel="laplacian", warm_start=True).fit(X, y)
    assert len(pickle.dumps(warm)) < 1.1 * len(pickle.dumps(cold))
    assert pickle.loads(pickle.dumps(warm)).fit(X, y).n_iter_ == cold.n_iter_
    (model,) = svmkit.path(cold, X, y, [2])
    assert (cold.C, model.warm_start, model._warm_start) == (1, False, None)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [({"values": 3}, "list of values"), ({"values": [1, -1]}, "positive"), ({"values": [1], "parameter": "c"}, "'c'")],
)
def test_a_bad_path_is_refused_before_any_fit(arguments, message):
    with pytest.raises(svmkit.InputError, match=message):
        svmkit.path(svmkit.compose(), None, None, **arguments)
