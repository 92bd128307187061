"""Grades, rankings and kept values go through tune, compare, evaluate, inspect and the command line."""

import json
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import dump_svmlight_file
from sklearn.metrics import ndcg_score

import svmkit
from image_support import run
from support import make_data
from svmkit.estimators.ranking_scores import ndcg, pairwise_accuracy

X, GRADES = make_data(rows=48, classes=4, columns=3)
WORDS, GROUPS = ["poor", "fair", "good", "very good"], np.arange(48) % 6
# Each group has a level of its own, which runs against the first column. Only a fit within groups finds its sign.
SHIFTED, LEVELS = X - 3 * np.outer(GROUPS, [1, 0, 0]), GRADES + 10 * GROUPS


def test_ranking_metrics_are_their_definitions():
    scores, weights = X[:, 0].round(), 1.0 + np.arange(48) % 5
    pairs = (GRADES[:, None] > GRADES) * (GROUPS[:, None] == GROUPS) * np.outer(weights, weights)
    expected = np.average((np.sign(scores[:, None] - scores) + 1) / 2, weights=pairs)
    assert pairwise_accuracy(GRADES, scores, weights, GROUPS) == pytest.approx(expected)
    for top in (None, 3):
        expected = ndcg_score(GRADES.reshape(8, 6).T, scores.reshape(8, 6).T, k=top)
        assert ndcg(GRADES, scores, np.ones(48), GROUPS, top) == pytest.approx(expected)


def test_grades_are_tuned_and_scored_in_steps_of_their_order():
    y = pd.Series(pd.Categorical.from_codes(GRADES, WORDS, ordered=True))
    options = {"grid": {"C": [1.0]}, "folds": 3}
    words, numbers = (svmkit.tune(svmkit.compose("ordinal_svm"), X, own, **options) for own in (y, GRADES))
    assert (words.metric, words.score, words.baseline) == ("mae", pytest.approx(numbers.score), 1)
    table = svmkit.TableModel(svmkit.compose("ordinal_svm")).fit(pd.DataFrame(X, columns=[*"abc"]), y)
    found = svmkit.evaluate(table, frame := pd.DataFrame(X, columns=[*"abc"]), y)
    assert (found["classes"], found["mae"]) == (WORDS, pytest.approx(-table.score(frame, y)))
    assert svmkit.inspect(table, frame, y)["learnt"]["thresholds"] == table.thresholds_.tolist()


def test_a_ranking_is_tuned_and_compared_within_groups():
    tuned = svmkit.tune(svmkit.compose("rank_svm"), SHIFTED, LEVELS, groups=GROUPS, grid={"C": [1.0]}, folds=3)
    assert (tuned.metric, tuned.baseline) == ("pairwise_accuracy", 0.5)
    assert tuned.score > 0.8
    assert_allclose(tuned.model.coef_, svmkit.compose("rank_svm").fit(X, GRADES, groups=GROUPS).coef_, atol=1e-2)
    fits = svmkit.compare((SHIFTED, LEVELS, GROUPS), ["rank_svm", "svr"], folds=2, n_jobs=1).fits
    assert min(fit.score for fit in fits[:2]) > max(fit.score for fit in fits[2:])


def test_grades_compare_with_a_classifier_and_a_rounded_regressor():
    result = svmkit.compare((X, GRADES), ["ordinal_svm", "svm", "svr"], folds=2, n_jobs=1)
    assert result.metric == "mae"
    assert all(fit.score < 0.9 and 24 * fit.score == pytest.approx(round(24 * fit.score)) for fit in result.fits)


def test_the_command_line_takes_groups_from_a_column_or_from_qid(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pd.DataFrame(SHIFTED, columns=[*"abc"]).assign(query=GROUPS, y=LEVELS).to_csv("rows.csv", index=False)
    dump_svmlight_file(SHIFTED, LEVELS, "rows.svm", query_id=GROUPS, zero_based=False)
    expected = svmkit.compose("rank_svm").fit(SHIFTED, LEVELS, groups=GROUPS).score(SHIFTED, LEVELS, groups=GROUPS)
    for data, *options in (("rows.csv", "--group", "query"), ("rows.svm",)):
        run("fit", data, "--variant", "rank_svm", "--no-scale", *options, "-o", "model")
        found = json.loads(run("evaluate", "model", data, "--json").stdout)
        assert (found["groups"], found["pairwise_accuracy"]) == (6, pytest.approx(expected))


def test_rules_are_told_in_the_tables_own_columns_and_units():
    frame = pd.DataFrame({"weight": ["50 kg", "52 kg", "90 kg", "94 kg"] * 5, "smoker": ["no", "no", "yes", "yes"] * 5})
    table = svmkit.TableModel(svmkit.compose("fuzzy_neural_svm", rules=2, prune=0))
    first, second = svmkit.inspect(table.fit(frame, ["well", "well", "ill", "ill"] * 5))["description"]
    assert all(words in first for words in ("weight is about 92 kg", "smoker is yes", "well, not ill falls"))
    assert all(words in second for words in ("weight is about 51 kg", "smoker is no", "rises"))


@dataclass(frozen=True)
class Logarithmic(svmkit.Formulation):
    """Needs positive targets, keeps a value, has its own predictions, and names its metric."""

    name, task, formula, metric = "logarithmic", "regression", "", "mae"

    def risks(self, y, weight, loss):
        assert (y > 0).all()
        return [svmkit.Risk([svmkit.Term(loss, weight, np.log(y))])]

    def finish(self, plane):
        return replace(plane, intercept=0.0, fitted={"factor": np.exp(plane.intercept)})

    def predict(self, scores):
        return self.fitted["factor"] * np.exp(scores)


def test_a_plugins_own_predictions_reach_tuning_and_intervals():
    y = 3 * np.exp(X[:, 0] + 0.1 * np.cos(np.arange(48)))
    model = svmkit.compose("ls_svr", formulation=Logarithmic(), interval=0.8)
    tuned = svmkit.tune(model, X, y, grid={"regularizer__strength": [0.01]}, folds=3)
    assert (tuned.metric, tuned.model.factor_) == ("mae", pytest.approx(3, rel=0.05))
    assert tuned.score < 0.15 * tuned.baseline
    assert tuned.model.half_width_ < 1


@pytest.mark.parametrize("kernel", ["linear", "rbf", "nystroem(rank=9)"])
def test_each_problem_keeps_its_own_values(kernel):
    class Keeping(type(svmkit.Formulation.of("margin"))):
        def finish(self, plane):
            return replace(plane, fitted={"offsets": [plane.intercept, plane.norm]})

    model = svmkit.compose(formulation=Keeping(), kernel=kernel).fit(X, GRADES)
    assert_array_equal(model.offsets_[:, 0], model.intercept_)


@pytest.mark.parametrize("variant", ["ordinal_svm", "rank_svm", "svdd(kernel=linear)"])
def test_libsvms_format_refuses_them(variant, tmp_path):
    with pytest.raises(svmkit.InputError, match="LIBSVM's format cannot hold"):
        svmkit.save(svmkit.compose(variant).fit(X, GRADES), tmp_path / "model", format="libsvm")


@pytest.mark.parametrize(
    ("variant", "advice"),
    [("ordinal_svm(C=1e-6, loss=hinge)", "squared_hinge"), ("uncertain_svm(radius=9)", "Lower the radius")],
)
def test_a_constant_model_gets_its_formulations_advice(variant, advice):
    with pytest.warns(UserWarning, match=advice):
        svmkit.compose(variant).fit(X, np.clip(GRADES, 0, 1))


def test_grades_that_overlap_much_still_get_a_slope():
    random = np.random.default_rng(0)
    x = random.normal(size=(300, 1))
    y = np.digitize(x[:, 0] + 1.5 * random.normal(size=300), [-2.5, 2.5])
    assert svmkit.compose("ordinal_svm").fit(x, y).predict([[-5], [0], [5]]).tolist() == [0, 1, 2]


class Mixture(svmkit.Kernel):
    """Each column's product, weighted by its covariance with the target."""

    name, definite = "mixture", True

    def fit(self, sample):
        return self.keeping(shares=np.abs((sample.y - sample.y.mean()) @ sample.X) / len(sample))

    def __call__(self, X, Z):
        return (X * self.fitted["shares"]) @ Z.T


@pytest.mark.usefixtures("scratch")
def test_a_kernels_learnt_values_are_stored_and_are_not_taken_for_those_of_an_earlier_fit():
    svmkit.registry().add(Mixture)
    model = svmkit.compose("svr", kernel="mixture", warm_start=True).fit(X, X[:, 1]).fit(X, GRADES)
    assert "fitted" not in "".join(model.get_params())
    assert_allclose(model.predict(X), svmkit.compose("svr", kernel="mixture").fit(X, GRADES).predict(X), atol=1e-4)
    svmkit.save(model, "model")
    assert_array_equal(svmkit.load("model").shares_, model.shares_)
    assert_array_equal(svmkit.load("model").predict(X), model.predict(X))
