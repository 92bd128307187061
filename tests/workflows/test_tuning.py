"""`tune` searches what the parts declare, and its score is an honest out-of-fold one."""

import operator
import threading
from dataclasses import dataclass
from typing import Annotated

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn import metrics
from sklearn.datasets import make_classification
from sklearn.model_selection import KFold, StratifiedKFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import svmkit
from support import build, make_data, specs, variants
from svmkit import InputError, compose, tune
from svmkit.data import Dataset, read_table
from svmkit.parts.fields import search_of
from svmkit.workflows.tuning import tune_dataset
from svmkit.workflows.tuning.folds import Folds
from svmkit.workflows.tuning.ranges import Axis, axes_of
from svmkit.workflows.tuning.search import Reading, climb

X, y = make_data()
TARGET = make_data("regression")[1]


def searched(model):
    return [axis.name for axis in axes_of(model, X, TARGET, np.ones(len(y)))]


def dataset_of(frame, folder, **roles):
    frame.to_csv(folder / "data.csv", index=False)
    return Dataset.from_table(read_table(folder / "data.csv"), **roles)


@pytest.mark.parametrize("variant", variants("classification", "regression", "ordinal", "ranking"))
def test_every_variant_has_a_few_things_to_tune(variant):
    assert 1 <= len(searched(compose(variant))) <= 3
    assert set(searched(compose(variant, kernel="rbf"))) == {*searched(compose(variant, kernel="linear")), "gamma"}


@pytest.mark.parametrize("kind", ["loss", "regularizer", "kernel", "weighting", "formulation"])
def test_every_declared_value_is_valid(kind):
    for part in (build(kind, spec) for spec in specs(kind)):
        for name, annotation in part.annotations().items():
            for value in search.values if (search := search_of(annotation)) else ():
                assert getattr(type(part)(**part.arguments() | {name: value}), name) == value


@pytest.mark.parametrize(
    ("variant", "given", "free"),
    [
        ("svm", {"kernel": "nystroem"}, ["C", "gamma"]),
        ("svm", {"kernel": "rbf", "C": 1.0}, ["gamma"]),
        ("svm", {"kernel": "rbf(gamma=scale)"}, ["C"]),
        ("svm", {"kernel": "rbf(0.1)"}, ["C"]),
        ("svm", {"kernel": "nystroem(kernel=rbf(gamma=2))"}, ["C"]),
        ("svm", {"kernel": "nystroem", "kernel__kernel": "rbf(gamma=2)"}, ["C"]),
        ("svm", {"kernel": build("kernel", "polynomial(degree=2)")}, ["C", "gamma", "coef0"]),
        ("svm(C=2, loss=pinball)", {}, ["tau"]),
        ("robust_svm", {}, ["C", "cap"]),
        ("transductive_svm", {"balance": False}, ["C"]),
        ("twin_svr", {}, ["C", "strength"]),
        ("gepsvm", {}, ["strength"]),
    ],
)
def test_what_the_user_set_stays_fixed(variant, given, free):
    assert searched(compose(variant, **given)) == free


def test_a_third_partys_part_is_tuned():
    @dataclass(frozen=True)
    class Ring(svmkit.Kernel):
        name = "ring"
        power: Annotated[int, svmkit.Search([1, 2])] = 1

        def __call__(self, A, B):
            return A**self.power @ (B**self.power).T

    tuned = tune(compose(kernel=Ring()), X, (X**2).sum(axis=1) > 4.5)
    assert tuned.values["power"] == 2
    assert tuned.score > 0.85


def test_the_walk_follows_a_ridge_and_crosses_a_flat_start():
    seen = {}

    def measure(values):
        a, b = values.values()
        seen[a, b] = max(0.0, 50 - 3 * abs(a + b - 19) - abs(b - 3)) * (a > 12)
        return Reading(seen[a, b], flat=not seen[a, b])

    climb([Axis("a", tuple(range(20)), 6, False), Axis("b", tuple(range(12)), 6, True)], measure, operator.gt)
    assert max(seen, key=seen.get) == (16, 3)
    assert len(seen) < 70


def test_a_costly_step_without_a_gain_ends_the_walk():
    seen = []

    def measure(values):
        seen.append(values["a"])
        return Reading(-abs(values["a"] - 7), costly=values["a"] > 5)

    climb([Axis("a", tuple(range(20)), 5, False)], measure, operator.gt)
    assert sorted(seen) == [2, 3, 4, 5, 6, 7, 8]


def test_the_walk_gives_up_where_nothing_can_be_learnt():
    assert len(tune(compose(kernel="rbf"), np.ones((8, 1)), [0, 1] * 4, folds=2).trials) < 45


def test_the_walk_comes_down_from_a_plateau():
    seen = {}

    def measure(values):
        return Reading(seen.setdefault(values["a"], 2 if values["a"] == 4 else 1))

    climb([Axis("a", tuple(range(20)), 12, False)], measure, operator.gt)
    assert (max(seen, key=seen.get), min(seen), max(seen)) == (4, 1, 15)


@pytest.mark.parametrize("metric", [None, "accuracy", "f1_macro", "roc_auc"])
def test_the_score_is_scikit_learns_on_its_folds(metric):
    words = np.where(TARGET > 0.5, "yes", "no")
    tuned = tune(compose(tol=1e-9), X, words, metric=metric, random_state=3)
    folds = StratifiedKFold(5, shuffle=True, random_state=3)
    scores = cross_val_predict(tuned.model, X, words, cv=folds, method="decision_function")
    right, given = words == "yes", scores > 0
    expected = {
        None: metrics.balanced_accuracy_score(right, given),
        "accuracy": np.mean(right == given),
        "f1_macro": metrics.f1_score(right, given, average="macro"),
        "roc_auc": metrics.roc_auc_score(right, scores),
    }
    assert tuned.score == pytest.approx(expected[metric])
    assert tuned.recall == pytest.approx({"no": np.mean(~given[~right]), "yes": np.mean(given[right])})
    if metric != "f1_macro":
        assert tuned.baseline == pytest.approx(np.mean(~right) if metric == "accuracy" else 0.5)


@pytest.mark.parametrize("variant", ["svr", "ls_svr"])
def test_the_targets_units_do_not_matter(variant):
    plain, large = (tune(compose(variant, tol=1e-7), X, unit * TARGET, folds=3) for unit in (1, 1e5))
    assert large.score == pytest.approx(1e5 * plain.score, rel=1e-3)
    assert plain.score < plain.baseline == pytest.approx(TARGET.std())


def test_a_table_is_scaled_inside_the_folds(tmp_path):
    wide = X * [1, 10, 100, 1, 1]
    dataset = dataset_of(pd.DataFrame(wide, columns=list("abcde")).assign(y=TARGET), tmp_path)
    tuned = tune_dataset(compose("ls_svr", C=0.01), dataset)
    pipeline = make_pipeline(StandardScaler(), compose("ls_svr", C=0.01))
    predicted = cross_val_predict(pipeline, wide, TARGET, cv=KFold(5, shuffle=True, random_state=0))
    assert tuned.score == pytest.approx(metrics.root_mean_squared_error(TARGET, predicted))
    assert (tuned.values, len(tuned.trials)) == ({}, 1)


def test_groups_do_not_leak(tmp_path):
    labels, groups = np.tile(np.random.default_rng(1).integers(2, size=30), 4), np.tile(np.arange(30), 4)
    copies, model = np.tile(X[:30], (4, 1)), compose(kernel="rbf(gamma=5)")
    frame = pd.DataFrame(copies, columns=list("abcde")).assign(who=groups, y=labels)
    assert tune(model, copies, labels).score > 0.95
    assert tune(model, copies, labels, groups=groups.astype(str)).score < 0.7
    assert tune_dataset(model, dataset_of(frame, tmp_path, group="who")).score < 0.7


def test_groups_do_not_leak_into_the_probabilities(tmp_path):
    random, groups = np.random.default_rng(1), np.tile(np.arange(60), 4)
    frame = pd.DataFrame(X[groups] + 0.01 * random.normal(size=(240, 5)), columns=list("abcde"))
    frame = frame.assign(who=groups, y=groups % 2)
    leaky, fair = (
        tune_dataset(compose(kernel="rbf(gamma=1)", C=1, probability=True), dataset_of(frame, tmp_path, **role)).model
        for role in ({"ignore": ["who"]}, {"group": "who"})
    )
    # The labels owe nothing to X, so nothing is known of a new group.
    new = random.normal(size=(200, 5))
    assert leaky.predict_proba(new).max(axis=1).mean() > 0.65 > 0.6 > fair.predict_proba(new).max(axis=1).mean()


def test_only_rows_with_a_label_and_a_weight_are_scored(tmp_path):
    known, model = np.arange(60) < 40, compose("transductive_svm", C=1, C_unlabeled=0, balance=False)
    expected = tune(compose(C=1), X[known], y[known]).recall
    assert tune(model, X, np.where(known, y, np.nan)).recall == expected
    assert tune(compose(C=1), X, y, 1.0 * known).recall == expected
    frame = pd.DataFrame(X, columns=list("abcde")).assign(y=np.where(known, y.astype(str), ""))
    assert list(tune_dataset(model, dataset_of(frame, tmp_path), False).recall.values()) == list(expected.values())


@pytest.mark.parametrize("sizes", [(58, 2), (59, 1), (30, 28, 2), (30, 29, 1), (2, 2), (1, 1)])
def test_a_tiny_class_is_survived(sizes):
    labels = np.repeat(np.arange(len(sizes)), sizes)
    tuned = tune(compose(), np.c_[X[: len(labels)] / 100, 5 * np.eye(3)[labels]], labels)
    assert tuned.recall == {k: float(size > 1) for k, size in enumerate(sizes)}


def test_a_class_that_a_fold_lacks_can_have_a_weight():
    assert tune(compose("ls_svm", C=1, class_weight={2: 5}), X, np.r_[2, y[1:]]).recall[2] == 0


@pytest.mark.filterwarnings("ignore:At nu=")
def test_infeasible_values_are_passed_over():
    tuned = tune("nu_svm", X, np.quantile(TARGET, 0.9) < TARGET, grid={"class_weight": [None]})
    assert np.isnan(tuned.trials[0].score)
    assert tuned.values["nu"] <= 0.2


def test_a_grid_is_tried_whole_and_the_rest_is_still_searched():
    lines, model = [], compose(probability=True)
    tuned = tune(model, X, y, grid={"kernel": ["linear", "rbf"], "C": [1, 10]}, folds=2, watch=lines.append)
    tried = {(t.values["kernel"], t.values["C"], "gamma" in t.values) for t in tuned.trials}
    assert tried == {(kernel, C, kernel == "rbf") for kernel in ("linear", "rbf") for C in (1, 10)}
    assert len(lines) == len(tuned.trials) + 1
    assert tuned.model.predict_proba(X).shape == (60, 2)
    assert not hasattr(model, "report_")


def test_every_form_of_x_gives_the_same_trials():
    expected = tune(compose(tol=1e-9), X, y, folds=3).trials
    assert tune(compose(tol=1e-9), sparse.coo_matrix(X), list(y), folds=3).trials == expected
    assert tune(compose(tol=1e-9), pd.DataFrame(X, index=range(9, 69)), pd.Series(y), folds=3).trials == expected
    assert tune(compose(tol=1e-9, kernel="precomputed"), X @ X.T, y, folds=3).trials == expected


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        ("one_class_svm", {}, "Set nu"),
        (StandardScaler(), {}, "svmkit.compose"),
        ("svm", {"metric": "acuracy"}, "Did you mean 'accuracy'"),
        ("svm", {"metric": "neg_log_loss"}, "cannot score"),
        ("svm", {"metric": "rmse"}, "cannot score"),
        ("svr", {"metric": "accuracy"}, "cannot score"),
        ("svm", {"folds": 1}, "at least 2"),
        ("svm", {"groups": np.zeros(60)}, "two groups"),
        ("svm", {"groups": [1, 2]}, "inconsistent"),
        ("svm", {"grid": {"C": [1, -1]}}, "positive"),
        ("svm", {"grid": {"gamma": [1]}}, "No part"),
        ("svm", {"grid": {"C": []}}, "no value"),
        ("nu_svm(nu=1, class_weight={})", {"sample_weight": 1 + y}, "infeasible"),
    ],
)
def test_bad_input_is_named(model, options, message):
    with pytest.raises(InputError, match=message):
        tune(model, X, y, **options)


RARE = make_classification(300, 4, weights=[0.93], class_sep=0.6, n_clusters_per_class=1, random_state=2)


def test_class_weights_are_searched_for_a_rare_class():
    free, plain, weighed = (tune(compose(class_weight=given), *RARE, folds=3) for given in (None, {}, "balanced"))
    assert free.values["class_weight"] == free.model.class_weight == "balanced"
    assert free.score == weighed.score > plain.score + 0.05


@pytest.mark.parametrize(
    ("variant", "options"),
    [
        ("ls_svm", {"metric": "accuracy"}),
        ("ls_svm", {"metric": "f1_weighted"}),
        ("ls_svm", {"grid": {"class_weight": [None]}}),
        ("ls_svm(class_weight={1: 2})", {}),
        ("gepsvm", {}),
    ],
)
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_class_weights_that_are_fixed_refused_or_beside_the_point_are_left_alone(variant, options):
    trials = tune(variant, *RARE, folds=2, **options).trials
    assert all(trial.values.get("class_weight") != "balanced" and np.isfinite(trial.score) for trial in trials)


@pytest.mark.parametrize("classes", [2, 3])
def test_on_noise_the_search_falls_back_to_the_baseline(classes):
    # Each row has a twin of every other class, so what a fold learns is wrong for the rows that it has not seen.
    rows = np.repeat(np.eye(12), classes, axis=0)
    with pytest.warns(UserWarning, match="learnt nothing"):
        tuned = tune("svm", rows, np.tile(np.arange(classes), 12), folds=3)
    assert tuned.trials[0].score < tuned.baseline == pytest.approx(tuned.score)


class Lopsided(svmkit.ConvexLoss):
    name = "lopsided"

    def value(self, u):
        return np.logaddexp(4 * u, -u)

    def slope(self, u):
        return 1.5 + 2.5 * np.tanh(2.5 * u)


def test_a_loss_tells_its_quantile_by_its_slopes():
    aims = {"quantile(q=0.9)": 0.9, "pinball(tau=0.25)": 0.8, "absolute": 0.5, "quantile": 0.5}
    aims |= dict.fromkeys(["epsilon_insensitive", "huber", "squared", "hinge", "logistic", "ramp", "rescaled_hinge"])
    assert {spec: build("loss", spec).quantile for spec in aims} == aims
    assert Lopsided().quantile == 0.8


@pytest.mark.parametrize("on_a_table", [False, True])
def test_a_quantile_is_tuned_by_the_pinball_loss(on_a_table, tmp_path):
    random = np.random.default_rng(0)
    rows = random.normal(size=(200, 2))
    target, model = 50 + 10 * rows[:, 0] + 10 * random.normal(size=200), compose("svr", loss="quantile(q=0.9)")
    table = dataset_of(pd.DataFrame(rows, columns=["a", "b"]).assign(y=target), tmp_path)
    tuned = tune_dataset(model, table, folds=3) if on_a_table else tune(model, rows, target, folds=3)
    constant = np.full(200, np.quantile(target, 0.9, method="inverted_cdf"))
    assert tuned.metric == "pinball(q=0.9)"
    assert tuned.score < tuned.baseline == pytest.approx(metrics.mean_pinball_loss(target, constant, alpha=0.9))
    assert np.mean(target <= tuned.model.predict(table.table if on_a_table else rows)) == pytest.approx(0.9, abs=0.03)


def test_pinball_needs_a_level_and_numbers():
    assert tune("ls_svr(C=1)", X, TARGET, metric="pinball(0.25)", folds=2).metric == "pinball(q=0.25)"
    with pytest.raises(InputError, match=r"pinball\(q=0.9\)"):
        tune("svr", X, TARGET, metric="pinball")
    with pytest.raises(InputError, match="cannot score 2 classes"):
        tune("svm", X, y, metric="pinball(q=0.9)")


def test_compare_scores_and_tunes_a_quantile_by_the_pinball_loss():
    band, options = "svr(loss=quantile(q=0.9))", {"tune": True, "folds": 2, "n_jobs": 1}
    alone, mixed = (svmkit.compare((X, TARGET), given, **options) for given in ([band], [band, "ls_svr(C=1)"]))
    assert (alone.metric, alone.higher_is_better, mixed.metric) == ("pinball(q=0.9)", False, "rmse")
    assert [fit.chosen for fit in alone.fits] == [fit.chosen for fit in mixed.fits[:2]]


@pytest.mark.parametrize("metric", ["balanced_accuracy", "precision_macro", "matthews_corrcoef"])
@pytest.mark.parametrize("groups", [None, np.arange(42) // 2])
def test_scikit_learn_has_nothing_to_warn_of_in_a_tiny_class(metric, groups):
    labels = np.repeat([0, 1, 2], [20, 20, 2])
    with pytest.warns(UserWarning, match="never predicts the class 2") as caught:
        tune("ls_svm(C=1)", np.eye(3)[labels], labels, groups=groups, metric=metric, grid={"class_weight": [{2: 0.01}]})
    assert len(caught) == 1


@pytest.mark.parametrize("grid", [{}, {"C": [10, 1], "gamma": [0.1, 1, 0.3]}], ids=["two weightings", "three kernels"])
def test_searches_that_run_at_once_give_the_trials_of_one_thread(grid, monkeypatch):
    monkeypatch.setattr("svmkit.workflows.tuning.together._WORTH_THREADS", 0)
    monkeypatch.setattr("svmkit.base.threads._cores", lambda: 2)
    labels, meeting, met, lines = np.quantile(TARGET, 0.7) < TARGET, threading.Barrier(2, timeout=300), set(), []
    predict = Folds.predict

    def once_both_have_started(*arguments, **options):
        if (thread := threading.get_ident()) not in met:
            met.add(thread)
            meeting.wait()
        return predict(*arguments, **options)

    alone = tune(compose(kernel="rbf", n_jobs=1), X, labels, grid=grid, folds=2)
    monkeypatch.setattr(Folds, "predict", once_both_have_started)
    at_once = tune(compose(kernel="rbf", n_jobs=2), X, labels, grid=grid, folds=2, watch=lines.append)
    assert len(met) == 2
    assert (at_once.trials, at_once.values) == (alone.trials, alone.values)
    assert [line.partition(":")[0] for line in lines[:-1]] == [f"Trial {k + 1}" for k in range(len(alone.trials))]
