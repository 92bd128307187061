"""The five drop-in estimators, side by side with scikit-learn's own."""

import inspect
import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import svm
from sklearn.base import clone, is_classifier
from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import load_breast_cancer
from sklearn.ensemble import BaggingClassifier
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import svmkit
from support import make_data, scores

NAMES = ["SVC", "NuSVC", "SVR", "NuSVR", "OneClassSVM"]
ATTRIBUTES = [
    *("support_", "support_vectors_", "n_support_", "dual_coef_", "coef_", "intercept_", "offset_", "fit_status_"),
    *("classes_", "class_weight_", "shape_fit_", "n_features_in_", "feature_names_in_"),
]


def data(name, **options):
    X, y = make_data("regression" if "SVR" in name else "classification", **options)
    return X + 2 * (name == "OneClassSVM"), y


def both(name, **arguments):
    return getattr(svmkit, name)(**arguments), getattr(svm, name)(**arguments)


def assert_alike(ours, theirs, atol, what=""):
    assert type(ours) is type(theirs), what
    if sparse.issparse(theirs):
        ours, theirs = ours.toarray(), theirs.toarray()
    if isinstance(theirs, np.ndarray) and theirs.dtype.kind == "f":
        assert_allclose(ours, theirs, atol=atol * max(1, np.abs(theirs).max(initial=0)), strict=True, err_msg=what)
    else:
        assert_array_equal(ours, theirs, strict=True, err_msg=what)


def assert_same_model(ours, theirs, X, atol=1e-3):
    for name in ATTRIBUTES:
        assert hasattr(ours, name) == hasattr(theirs, name), name
        if hasattr(theirs, name):
            assert_alike(getattr(ours, name), getattr(theirs, name), atol, name)
    assert_alike(0 * ours.n_iter_, 0 * theirs.n_iter_, 0)
    for method in ("decision_function", "score_samples", "predict"):
        assert hasattr(ours, method) == hasattr(theirs, method)
        if hasattr(theirs, method):
            assert_alike(getattr(ours, method)(X), getattr(theirs, method)(X), atol, method)


@pytest.mark.parametrize("name", NAMES)
def test_the_arguments_and_defaults_are_scikit_learns(name):
    ours, theirs = (dict(inspect.signature(type(model)).parameters) for model in both(name))
    assert [(p.name, p.kind) for p in ours.values()] == [(p.name, p.kind) for p in theirs.values()]
    assert all(ours[key].default == theirs[key].default for key in ours.keys() - {"probability"})
    model = getattr(svmkit, name)(**getattr(svm, name)().get_params()).fit(*data(name))
    assert not hasattr(model, "predict_proba")


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("kernel", ["linear", "poly", "rbf", "precomputed", "function"])
@settings(max_examples=3)
@given(draw=st.data(), seed=st.integers(0, 10**6))
def test_random_problems_give_scikit_learns_model(name, kernel, draw, seed):
    random, draw = np.random.default_rng(seed), draw.draw
    X, y = data(name, rows=70, seed=seed, classes=int(random.integers(2, 5)))
    if name == "NuSVC":
        # Classes that overlap too much leave w = 0, whose multipliers are not unique.
        X[:, 0] += y
    # Weights that are all different keep the multipliers and the intercept unique.
    X, new, y, weights = X[:50], X[50:], y[:50], random.uniform(0.5, 2, 50)
    arguments = {
        "C": random.uniform(0.3, 5),
        "nu": random.uniform(0.35, 0.5),
        "epsilon": draw(st.sampled_from([0.0, 0.3])),
        "gamma": draw(st.sampled_from(["auto", 0.3])),
        "degree": draw(st.integers(2, 3)),
        "coef0": random.uniform(0, 2),
        "shrinking": draw(st.booleans()),
        "decision_function_shape": draw(st.sampled_from(["ovr", "ovo"])),
        "class_weight": draw(st.sampled_from([None, {"b": 2.5}])) if name == "SVC" else None,
        "kernel": (lambda A, B: rbf_kernel(A, B, 0.2)) if kernel == "function" else kernel,
        "tol": 1e-7,
    }
    y = np.array(list("dbca"))[y] if "SVC" in name else y
    if kernel == "precomputed":
        X, new = rbf_kernel(X), rbf_kernel(new, X)
    elif kernel != "function":
        form = [np.asarray, sparse.csr_matrix, lambda A: pd.DataFrame(A, columns=list("vwxyz"))][seed % 3]
        X, new = form(X), form(new)
    ours, theirs = both(name, **{key: arguments[key] for key in arguments.keys() & getattr(svm, name)().get_params()})
    assert_same_model(ours.fit(X, y, weights), theirs.fit(X, y, weights), new)


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("arguments", [{}, {"kernel": "sigmoid", "gamma": 0.01}])
def test_the_defaults_and_a_mild_sigmoid_score_alike(name, arguments):
    X, y = data(name, rows=91, classes=3)
    ours, theirs = (model.fit(X, y) for model in both(name, tol=1e-6, **arguments))
    assert_alike(scores(ours, X + 0.1), scores(theirs, X + 0.1), 1e-3)


def test_a_negative_margin_turns_the_scores_round():
    X, y = load_breast_cancer(return_X_y=True)
    ours, theirs = (model.fit(X, y) for model in both("NuSVC", kernel="sigmoid"))
    assert ours.score(X, y) == pytest.approx(theirs.score(X, y), abs=0.05)


def libsvm_violation(model, X, y):
    """The stopping criterion of LIBSVM, from the public attributes alone."""
    alpha = np.zeros(len(X))
    alpha[model.support_] = model.dual_coef_[0]
    if isinstance(model, svmkit.OneClassSVM):
        gain, lower, upper, epsilon = -model.score_samples(X), 0, 1, 0
    elif isinstance(model, svmkit.SVC):
        gain, lower, upper, epsilon = 2 * y - 1 - model.decision_function(X), model.C * (y - 1), model.C * y, 0
    else:
        gain, lower, upper, epsilon = y - model.predict(X), -model.C, model.C, model.epsilon
    rising, falling = gain - np.where(alpha >= 0, epsilon, -epsilon), gain - np.where(alpha > 0, epsilon, -epsilon)
    return rising[alpha < upper - 1e-8].max() - falling[alpha > lower + 1e-8].min()


@pytest.mark.parametrize("tol", [1e-3, 1e-6])
@pytest.mark.parametrize(
    ("name", "arguments"),
    [("SVC", {"C": 0.01}), ("SVC", {"kernel": "linear"}), ("SVR", {}), ("SVR", {"kernel": "linear"}), (NAMES[4], {})],
)
def test_tol_bounds_the_violation_that_it_bounds_in_libsvm(name, arguments, tol):
    X, y = data(name, rows=1600)
    # Large targets make any relative gap a poor guide.
    y = 300 * y if name == "SVR" else y
    assert libsvm_violation(getattr(svmkit, name)(tol=tol, **arguments).fit(X, y), X, y) <= tol


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_a_tol_below_rounding_ends_without_a_warning(name, kernel):
    assert getattr(svmkit, name)(kernel=kernel, tol=1e-18).fit(*data(name, rows=120)).fit_status_ == 0


@pytest.mark.filterwarnings("ignore:At nu=0.05 the classes overlap")
def test_too_low_a_nu_ends_as_it_does_in_libsvm():
    random = np.random.default_rng(0)
    model = svmkit.NuSVC(nu=0.05).fit(random.normal(size=(100, 2)), np.arange(100) % 2)
    assert model.fit_status_ == 0
    assert model.n_iter_[0] < 10**5


def test_tied_votes_go_to_the_first_class_unless_they_are_broken():
    random = np.random.default_rng(0)
    X, y, new = random.normal(size=(60, 2)), np.arange(60) % 4, random.normal(size=(400, 2))
    predictions = []
    for break_ties in (False, True):
        ours, theirs = (model.fit(X, y) for model in both("SVC", break_ties=break_ties, gamma=2, tol=1e-8))
        predictions.append(ours.predict(new))
        assert_array_equal(predictions[-1], theirs.predict(new))
    assert (predictions[0] != predictions[1]).any()
    with pytest.raises(svmkit.InputError, match="break_ties must be False"):
        ours.set_params(decision_function_shape="ovo").predict(new)
    on_the_boundary = (model.fit([[-1], [1]], [3, 7]).predict([[0]]) for model in both("SVC", kernel="linear"))
    assert_array_equal(*on_the_boundary)


@pytest.mark.filterwarnings("ignore:The kernel .* nearly one value")
@pytest.mark.parametrize(
    "arguments",
    [{"kernel": "poly", "degree": 0}, {"gamma": 0}, {"kernel": "poly", "gamma": 0.0, "coef0": 2}],
    ids=str,
)
@pytest.mark.parametrize("name", ["SVC", "SVR", "OneClassSVM"])
def test_constant_kernels_score_alike(name, arguments):
    X, y = data(name, rows=41)
    ours, theirs = (model.fit(X, y) for model in both(name, **arguments))
    assert_allclose(scores(ours, X), scores(theirs, X), atol=1e-3)


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_an_infinite_c_is_the_hard_margin(kernel):
    X, _ = make_data()
    y = X[:, 0] + X[:, 1] > 0
    assert_same_model(*(model.fit(X, y) for model in both("SVC", C=np.inf, kernel=kernel, tol=1e-7)), X + 0.1)


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_a_regressor_without_support_vectors_predicts_the_constant(kernel):
    X, _ = make_data()
    ours, theirs = (model.fit(X, np.full(len(X), 3.0)) for model in both("SVR", kernel=kernel))
    assert_same_model(ours, theirs, X)


def test_a_kernel_function_may_take_text():
    def shared_letters(words, others):
        return [[len(set(word) & set(other)) for other in others] for word in words]

    words, y = ["apple", "pear", "plum", "oak", "birch", "ash", "peach"], [0, 0, 0, 1, 1, 1, 0]
    ours, theirs = (model.fit(words, y) for model in both("SVC", kernel=shared_letters, tol=1e-7))
    assert_same_model(ours, theirs, ["grape", "beech"])


@pytest.mark.parametrize("kernel", ["linear", "rbf", "precomputed"])
def test_support_indexes_the_callers_rows_under_zero_weights(kernel):
    X, y = make_data(classes=3)
    kept, model = np.flatnonzero(np.arange(60) % 4), svmkit.SVC(kernel=kernel, class_weight="balanced")
    X, part = (rbf_kernel(X), rbf_kernel(X[kept])) if kernel == "precomputed" else (X, X[kept])
    weighted, without = clone(model).fit(X, y, np.arange(60) % 4 > 0), model.fit(part, y[kept])
    assert_array_equal(weighted.support_, kept[without.support_])
    assert_allclose(weighted.dual_coef_, without.dual_coef_, atol=1e-6)
    assert_allclose(weighted.class_weight_, len(kept) / 3 / np.bincount(y[kept]))


def test_a_class_of_weight_zero_leaves_every_attribute():
    model = svmkit.SVC(class_weight={1: 0, 2: 3}).fit(*make_data(classes=3))
    assert (model.classes_.tolist(), model.class_weight_.tolist(), len(model.n_support_)) == ([0, 2], [1, 3], 2)


@pytest.mark.parametrize("name", NAMES)
def test_max_iter_is_honoured_and_reported(name):
    with pytest.warns(ConvergenceWarning) as caught:
        model = getattr(svmkit, name)(max_iter=2).fit(*data(name))
    assert (model.fit_status_, np.max(model.n_iter_)) == (1, 2)
    assert name == "OneClassSVM" or caught[0].filename == __file__


@pytest.mark.parametrize("name", ["SVC", "NuSVC"])
@pytest.mark.parametrize("kernel", ["rbf", rbf_kernel])
def test_probabilities(name, kernel):
    X, y = make_data(classes=3)
    model = getattr(svmkit, name)(kernel=kernel).fit(X, y)
    assert not hasattr(model, "predict_log_proba")
    with pytest.raises(NotFittedError, match="probability=True"):
        model.set_params(probability=True).predict_proba(X)
    probabilities = model.set_params(random_state=0, break_ties=True).fit(X, y).predict_proba(X)
    assert_allclose(probabilities.sum(axis=1), 1)
    assert_allclose(np.exp(model.predict_log_proba(X)), probabilities)
    assert np.mean(probabilities.argmax(axis=1) == model.predict(X)) > 0.8


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *[("C", 0), ("kernel", "polynomial"), ("degree", -1), ("gamma", -1), ("gamma", "big"), ("coef0", np.nan)],
        *[("tol", 0), ("cache_size", 0), ("max_iter", -2), ("shrinking", "yes"), ("probability", "yes")],
        *[("decision_function_shape", "all"), ("break_ties", None), ("class_weight", "even"), ("verbose", "loud")],
    ],
)
def test_a_bad_argument_is_named_at_fit_and_changes_nothing(name, value):
    X, y = make_data()
    model = svmkit.SVC().fit(X, y)
    before = model.dual_coef_
    with pytest.raises(svmkit.InputError, match=name):
        model.set_params(**{name: value}).fit(X[:30], y[:30])
    assert_array_equal(model.dual_coef_, before)


@pytest.mark.parametrize("name", NAMES)
def test_an_unfitted_model_has_no_attributes(name):
    model = getattr(svmkit, name)()
    assert not [attribute for attribute in [*ATTRIBUTES, "n_iter_", "report_"] if hasattr(model, attribute)]


@pytest.mark.filterwarnings("ignore:The kernel .* Scale the columns")
@pytest.mark.parametrize("model", [getattr(svmkit, name)() for name in NAMES], ids=repr)
def test_scikit_learns_checks(model):
    results = check_estimator(model, on_fail=None, on_skip=None)
    assert sum(result["status"] == "passed" for result in results) > 40
    for result in results:
        # Three checks weigh the classes too unevenly for nu=0.5. scikit-learn's own NuSVC fails them too.
        uneven = isinstance(model, svmkit.NuSVC) and "nu=0.5 is infeasible" in str(result["exception"])
        assert result["status"] != "failed" or (uneven and "weight" in result["check_name"]), result


@pytest.mark.parametrize(
    "wrap",
    [
        lambda model: GridSearchCV(make_pipeline(StandardScaler(), model), {"svc__C": [0.01, 1, 10]}, cv=3),
        lambda model: CalibratedClassifierCV(model, cv=3),
        lambda model: BaggingClassifier(model.set_params(gamma=0.2), n_estimators=3, random_state=0),
    ],
    ids=["search", "calibration", "bagging"],
)
def test_meta_estimators_give_the_same_results(wrap):
    X, y = make_data(rows=90, classes=3)
    X = pd.DataFrame(X, columns=list("abcde"))
    ours, theirs = (wrap(model).fit(X, y) for model in both("SVC", tol=1e-7))
    assert_array_equal(ours.predict(X + 0.1), theirs.predict(X + 0.1))


def test_cross_validation_cuts_a_precomputed_matrix_both_ways():
    X, y = make_data()
    assert_array_equal(*(cross_val_score(model, rbf_kernel(X), y) for model in both("SVC", kernel="precomputed")))


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("kernel", ["linear", "poly", "precomputed"])
def test_a_pickled_or_saved_model_is_the_same(name, kernel, tmp_path):
    X, y = data(name, classes=3, rows=30, seed=1)
    X = {"linear": sparse.csr_array(X), "poly": pd.DataFrame(X, columns=list("abcde"))}.get(kernel, rbf_kernel(X))
    model = getattr(svmkit, name)(kernel=kernel)
    if is_classifier(model):
        model.set_params(class_weight={0: 1.1}, probability=kernel == "poly", random_state=0)
    svmkit.save(model.fit(X, y), tmp_path / "model")
    for copy in (svmkit.load(tmp_path / "model"), pickle.loads(pickle.dumps(model))):
        assert (type(copy), copy.get_params(), copy.report_) == (type(model), model.get_params(), model.report_)
        assert_same_model(copy, model, X, atol=0)
        if hasattr(model, "predict_proba"):
            assert_array_equal(copy.predict_proba(X), model.predict_proba(X))


def test_a_kernel_function_is_not_saved(tmp_path):
    with pytest.raises(svmkit.InputError, match="holds no code"):
        svmkit.save(svmkit.SVC(kernel=rbf_kernel).fit(*make_data()), tmp_path / "model")
