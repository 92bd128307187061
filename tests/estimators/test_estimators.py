"""`compose` gives estimators that scikit-learn accepts as its own."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.utils.estimator_checks import parametrize_with_checks

import svmkit
from support import build, data_for, make_data, scores, variants


@pytest.mark.filterwarnings("ignore:.*occurred during set_params", "ignore:The kernel .* Scale the columns")
@parametrize_with_checks(
    [svmkit.compose(variant, kernel=kernel) for variant in ("svm", "svr") for kernel in ("linear", "rbf")]
    + [
        svmkit.compose("svm", kernel="precomputed"),
        svmkit.compose("one_class_svm"),
        svmkit.compose("ls_svm", probability=True),
    ]
)
def test_scikit_learns_checks(estimator, check):
    if estimator.probability and "check_classifiers_train" in str(check):
        pytest.skip("It wants predict to be the likeliest class, but predict follows the scores.")
    if "array_api" not in str(check):
        check(estimator)


@pytest.mark.parametrize("loss", ["pinball(tau=0.3)", build("loss", "pinball(0.3)")])
def test_nested_parameters_work_for_strings_and_instances(loss):
    model = svmkit.compose(loss=loss, kernel="nystroem(kernel=rbf)")
    assert model.get_params()["loss__tau"] == 0.3
    changed = clone(model).set_params(loss__tau=0.8, kernel__kernel__gamma=2, C=3)
    assert (changed.tau, changed.gamma, changed.C) == (0.8, 2, 3)
    assert (model.tau, model.gamma, model.C) == (0.3, "scale", 1)

    X, y = make_data()
    search = GridSearchCV(svmkit.compose(loss=loss), {"loss__tau": [0.1, 0.9], "C": [0.1, 1]}, cv=3).fit(X, y)
    direct = svmkit.compose(loss=f"pinball({search.best_params_['loss__tau']})", C=search.best_params_["C"])
    assert_array_equal(search.decision_function(X), direct.fit(X, y).decision_function(X))


def test_the_latest_name_for_a_field_wins():
    model = svmkit.compose(kernel="rbf", gamma=1)
    assert model.set_params(kernel__gamma=2).gamma == 2
    assert clone(model.set_params(gamma=3)).get_params()["kernel__gamma"] == 3
    model.gamma, model.C = 4, 5
    assert (clone(model).gamma, clone(model).C) == (4, 5)


def test_replacing_a_part_forgets_paths_into_it_and_keeps_bare_names():
    model = svmkit.compose(loss="pinball", loss__tau=0.2, kernel="rbf", gamma=2)
    model.set_params(loss="hinge", kernel="laplacian")
    assert "loss__tau" not in model.get_params()
    assert model.get_params()["kernel__gamma"] == 2
    assert model.set_params(loss="huber", loss__delta=3).delta == 3
    model.loss = "hinge"
    assert "loss__delta" not in model.get_params()


def test_a_variant_spec_carries_arguments_that_explicit_ones_override():
    model = svmkit.compose("svm(loss=pinball(tau=0.3), C=2, tol=1e-6)", C=4)
    assert (model.tau, model.C, model.tol) == (0.3, 4, 1e-6)


def test_constraints_add_to_a_variants_own_and_replace_those_of_their_type():
    class Boxed(svmkit.Variant):
        name = "boxed"
        parts = {**build("variant", "svm").parts, "constraints": ["box(upper=0.1)"]}  # noqa: RUF012

    def extremes(**arguments):
        coef = svmkit.compose(Boxed(), **arguments).fit(*make_data()).coef_
        return coef.min(), coef.max()

    assert extremes()[1] == 0.1
    assert extremes(constraints="nonnegative") == (0, 0.1)
    assert extremes(constraints=["box(upper=0.2)"])[1] == 0.2
    assert extremes(box=False)[1] > 1


def test_constraints_name_the_columns_of_a_data_frame():
    X, y = make_data()
    frame = pd.DataFrame(X, columns=list("abcde"))
    model = svmkit.compose(constraints=["monotone(increasing=[e], decreasing=a)", "fairness(b, 0.01)"]).fit(frame, y)
    assert model.coef_[0, 4] >= 0 >= model.coef_[0, 0]
    assert abs(np.cov(model.decision_function(frame), X[:, 1], bias=True)[0, 1]) <= 0.01 + 2e-6
    with pytest.raises(svmkit.InputError, match="feature names"):
        model.predict(frame[list("edcba")])


@pytest.mark.parametrize("solver", ["newton", "osqp", "pdprox"])
def test_l1_gives_exact_zeros(solver):
    X, y = make_data(rows=200)
    coef = svmkit.compose(regularizer="l1", C=0.02, solver=solver).fit(X, y).coef_[0]
    assert coef[0] > 0
    assert_array_equal(coef[2:4], 0)


def test_many_classes_vote_as_libsvms_do():
    X, y = make_data(rows=200, classes=4)
    parts = {"kernel": "rbf", "class_weight": "balanced"}
    model, peer = svmkit.compose(**parts).fit(X[:170], y[:170]), SVC(**parts, tol=1e-7).fit(X[:170], y[:170])
    assert_allclose(model.decision_function(X), peer.decision_function(X), atol=1e-4)
    assert_array_equal(model.support_, np.sort(peer.support_))
    pairs = [np.isin(y[:170], (a, b)) for a in range(4) for b in range(a)]
    alone = [svmkit.compose().fit(X[:170][pair], y[:170][pair]).report_.objective for pair in pairs]
    assert svmkit.compose().fit(X[:170], y[:170]).report_.objective == pytest.approx(sum(alone))


def test_precomputed_callable_and_full_rank_nystroem_kernels_match_the_named_one():
    X, y = make_data(classes=3)
    K, expected = rbf_kernel(X, gamma=0.2), svmkit.compose(kernel="rbf(0.2)").fit(X, y).decision_function(X)
    for kernel, data in [
        ("precomputed", K),
        ("nystroem(precomputed)", K),
        ("nystroem(rbf(0.2))", X),
        (lambda A, B: rbf_kernel(A, B, gamma=0.2), X),
    ]:
        model = svmkit.compose(kernel=kernel).fit(data, y)
        assert model.report_.status == "optimal"
        assert_allclose(model.decision_function(data), expected, atol=1e-6)
    folds = [cross_val_score(svmkit.compose(kernel=k), data, y) for k, data in [("precomputed", K), ("rbf(0.2)", X)]]
    assert_array_equal(*folds)


def test_under_l1_a_kernels_features_are_its_columns_at_distinct_rows():
    X, y = make_data(rows=30)
    model = svmkit.compose(kernel="rbf(0.2)", regularizer="l1").fit(np.vstack([X, X]), np.tile(y, 2))
    columns = svmkit.compose(regularizer="l1", C=2).fit(rbf_kernel(X, gamma=0.2), y)
    assert model.report_.objective == pytest.approx(columns.report_.objective, rel=1e-6)
    assert_array_equal(model.support_, np.flatnonzero(columns.coef_))


@pytest.mark.parametrize("variant", variants())
def test_a_model_pickles_and_works_in_a_parallel_pipeline(variant):
    X, y = data_for(variant)
    pipeline = make_pipeline(StandardScaler(), svmkit.compose(variant)).fit(X, y)
    assert_array_equal(scores(pickle.loads(pickle.dumps(pipeline)), X), scores(pipeline, X))


def test_a_weighting_part_multiplies_the_weights():
    class ByRank(svmkit.Weighting):
        name = "by_rank"

        def membership(self, sample, gram, task):
            return np.linspace(0, 1, len(sample))

    X, y = make_data(rows=40)
    model = svmkit.compose(weighting=ByRank(floor=0.5, prune=0.1), class_weight={0: 2}).fit(X, y, np.full(40, 3))
    expected = 3 * np.where(y == 0, 2, 1) * np.where(np.arange(40) < 4, 0, np.linspace(0, 1, 40).clip(0.5))
    assert_allclose(model.weights_, expected)
    assert_allclose(model.coef_, svmkit.compose().fit(X, y, expected).coef_)


def test_a_failed_fit_leaves_the_model_as_it_was():
    X, y = make_data()
    model = svmkit.compose().fit(X, y)
    before = model.decision_function(X)
    with pytest.raises(svmkit.InputError):
        model.fit(X[:, :2], np.zeros(len(y)))
    assert_array_equal(model.decision_function(X), before)
    with pytest.raises(NotFittedError):
        svmkit.compose().predict(X)


@pytest.mark.parametrize("solver", ["smo", "newton", "osqp", "pdprox", "hq"])
def test_a_time_limit_gives_a_usable_model_and_a_warning(solver):
    X, y = make_data()
    with pytest.warns(ConvergenceWarning, match="time_limit"):
        model = svmkit.compose(solver=solver, time_limit=1e-9).fit(X, y)
    assert model.report_.status == "time_limit"
    assert np.isfinite(model.decision_function(X)).all()


def test_verbose_reports_on_standard_error(capsys):
    svmkit.compose(verbose=True).fit(*make_data())
    printed = capsys.readouterr()
    assert printed.out == ""
    assert "newton, iteration 1" in printed.err
