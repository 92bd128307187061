"""`evaluate` gives scikit-learn's metrics with honest intervals, and `inspect` finds what matters."""

import json
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from scipy import sparse, stats
from sklearn import metrics
from sklearn.linear_model import LogisticRegression
from sklearn.svm import SVC
from typer.testing import CliRunner

import svmkit
from svmkit import InputError, TableModel, compose, evaluate, inspect
from svmkit.cli import app
from svmkit.data.spread import Spread
from svmkit.workflows.metrics import Confusion, Residuals, RocCounts, intervals

RANDOM = np.random.default_rng(0)
FRAME = pd.DataFrame(
    {
        "idle": RANDOM.normal(size=300),
        "age": RANDOM.normal(50, 10, 300),
        "town": RANDOM.choice(["Oslo", "Rome", "Lima"], 300),
    }
)
RISK = (FRAME.age - 50) / 10 + 0.8 * (FRAME.town == "Rome") + 0.5 * RANDOM.normal(size=300)
ILL, GRADE = np.where(RISK > 0.8, "ill", "well"), np.digitize(RISK, [-0.3, 0.8])
X, OLD, NEW = FRAME[["idle", "age"]].to_numpy() - [0, 50], slice(150), slice(150, None)


def fitted(y, variant="ls_svm", **arguments):
    return TableModel(compose(variant, **arguments)).fit(FRAME[OLD], y[OLD])


@pytest.mark.parametrize("y", [ILL, GRADE])
def test_the_metrics_of_a_classifier_are_scikit_learns(y):
    model = fitted(y, probability=True)
    found, right = evaluate(model, FRAME[NEW], y[NEW]), y[NEW]
    predicted, chances = model.predict(FRAME[NEW]), model.predict_proba(FRAME[NEW])
    is_class, two = right[:, None] == model.classes_, len(model.classes_) == 2
    expected = {
        "accuracy": metrics.accuracy_score(right, predicted),
        "f1_macro": metrics.f1_score(right, predicted, average="macro"),
        "auc": metrics.roc_auc_score(right, chances[:, 1] if two else chances, multi_class="ovr"),
        "log_loss": metrics.log_loss(right, chances),
        "brier": ((chances - is_class) ** 2).sum(axis=1).mean() / (1 + two),
    }
    assert {name: found[name] for name in expected} == pytest.approx(expected)
    assert all(found["intervals"][name][0] < value < found["intervals"][name][1] for name, value in expected.items())
    each = metrics.precision_recall_fscore_support(right, predicted)
    for name, values in zip(("precision", "recall", "f1"), each, strict=False):
        assert found[name] == pytest.approx(dict(zip(map(str, model.classes_), values, strict=True)))
    assert found["confusion"] == metrics.confusion_matrix(right, predicted).tolist()
    shares = is_class.mean(axis=0)
    assert found["baseline"]["accuracy"] == pytest.approx(shares.max())
    assert found["baseline"]["log_loss"] == pytest.approx(metrics.log_loss(right, np.tile(shares, (150, 1))))
    wilson = stats.binomtest(int((right == predicted).sum()), 150).proportion_ci(method="wilson")
    assert found["intervals"]["accuracy"] == pytest.approx(list(wilson))


def test_a_regressor_is_scored_in_the_targets_units_with_its_coverage():
    price = 1000 + 100 * RISK.to_numpy()
    model = fitted(price, "ls_svr", interval=0.8)
    found, (low, high) = evaluate(model, FRAME[NEW], price[NEW]), model.predict_interval(FRAME[NEW]).T
    assert found["rmse"] == pytest.approx(metrics.root_mean_squared_error(price[NEW], model.predict(FRAME[NEW])))
    assert found["coverage"] == pytest.approx(np.mean((low <= price[NEW]) & (price[NEW] <= high)))
    assert found["interval_width"] == pytest.approx(2 * inspect(model)["learnt"]["half_width"])
    assert found["baseline"]["rmse"] == pytest.approx(price[NEW].std())


def test_any_estimator_and_any_spelling_of_the_labels_will_do():
    model = LogisticRegression().fit(X, GRADE)
    labels = [None, *map(float, GRADE[1:])]
    assert evaluate(model, X, labels)["accuracy"] == model.score(X[1:], GRADE[1:])
    one = evaluate(model, X[GRADE == 1], GRADE[GRADE == 1])
    assert (one["auc"], list(one["recall"])) == (None, ["1"])


def test_a_programs_labels_are_taken_as_they_are_and_pair_scores_are_no_class_scores():
    labels = np.array(["NA", "a", "A"])[GRADE]
    model = SVC(decision_function_shape="ovo").fit(X, labels)
    found = evaluate(model, X, labels)
    assert (found["rows"], found["accuracy"]) == (300, pytest.approx(model.score(X, labels)))
    assert found["auc"] == evaluate(SVC().fit(X, labels), X, labels)["auc"] > 0.8


def test_each_column_of_y_is_judged_as_by_its_own_model():
    both = np.c_[ILL == "ill", GRADE]
    model = compose("ls_svm").fit(X, both)
    for found, y in zip(evaluate(model, X, both)["outputs"], both.T, strict=True):
        assert found["confusion"] == evaluate(compose("ls_svm").fit(X, y), X, y)["confusion"]
    assert [own["classes"] for own in inspect(model)["outputs"]] == [["0", "1"], ["0", "1", "2"]]
    with pytest.raises(InputError, match="predicts 2 columns"):
        evaluate(model, X, GRADE)


def test_the_intervals_hold_the_true_value_95_times_in_100():
    random, hits, ones = np.random.default_rng(1), [], np.ones(80)
    recall, area = stats.norm.cdf(1), stats.norm.cdf(np.sqrt(2))
    f1 = 2 * 0.25 * recall / (0.25 + 0.25 * recall + 0.75 * (1 - recall))
    for _ in range(300):
        right, noise, signal = random.random(80) < 0.25, random.normal(size=80), random.normal(0, 2, 80)
        scores = 2 * right - 1 + noise
        confusion = Confusion.of([0, 1], 1 * right, 1 * (scores > 0), ones)
        residuals, squares = Residuals.of(signal + noise, signal, ones), Spread.of(noise**2, ones)
        truths = [
            (recall, intervals.mean_of(intervals.by_class(confusion, "recall"))),
            (f1, intervals.by_class(confusion, "f1")[1]),
            (area, intervals.auc(RocCounts.of(scores, ~right, right))),
            (1, intervals.rmse(residuals, squares)),
            (np.sqrt(2 / np.pi), intervals.mean_loss(residuals.distances)),
            (0.8, intervals.r2(residuals, squares)),
        ]
        hits.append([found.low <= truth <= found.high for truth, found in truths])
    assert np.mean(hits, axis=0) == pytest.approx(0.95, abs=0.04)


def test_the_intervals_of_losses_allow_for_the_mistakes_that_50_rows_lack():
    random = np.random.default_rng(2)
    # A calibrated model that is wrong on 2% of the rows, so that a third of the samples have no mistake.
    chances, squares = 1 / (1 + np.exp(-4 * random.normal(2, 1, (400, 50)))), random.laplace(size=(400, 50)) ** 2
    for interval, losses in [
        (intervals.log_loss, -np.log(chances)),
        (intervals.brier, (1 - chances) ** 2),
        (intervals.mean_loss, squares),
    ]:
        found = [interval(Spread.of(own, np.ones(50))) for own in losses]
        assert np.mean([low <= losses.mean() <= high for _, low, high in found]) >= 0.93
    # Losses of 0 or 1 are counts, whose exact limits these are.
    assert intervals.mean_loss(Spread(50), 1) == pytest.approx((0, 0, -np.log(0.025) / 50))
    assert intervals.proportion(49 / 50, 50).high == pytest.approx(1 + np.log(0.975) / 50)


@pytest.mark.parametrize(
    ("kernel", "rows", "measure"),
    [
        ("linear", (), "weights"),
        ("rbf", (), "support_vectors"),
        ("rbf", (FRAME[NEW],), "scores"),
        ("linear", (FRAME[NEW], ILL[NEW]), "auc"),
    ],
)
def test_the_tables_own_columns_are_ranked(kernel, rows, measure):
    found = inspect(fitted(ILL, kernel=kernel, C=0.1), *rows)
    assert found["importance_by"] == measure
    assert [entry["column"] for entry in found["importance"]] == ["age", "town", "idle"]
    if kernel == "linear":
        assert found["importance"][0]["effect"] == "high → ill; low → well"
        assert "Rome → ill" in found["importance"][1]["effect"]


def test_importance_in_regression_is_the_rise_in_rmse_for_dense_and_sparse_rows():
    model = compose("ls_svr", C=1e6).fit(X, 3 * X[:, 1])
    first, second = inspect(model, X, 3 * X[:, 1])["importance"]
    assert (first["column"], first["importance"]) == ("1", pytest.approx(3 * np.sqrt(2) * X[:, 1].std(), rel=0.1))
    assert second["importance"] == pytest.approx(0, abs=1e-4)
    assert inspect(model, sparse.csr_array(X), 3 * X[:, 1])["importance"][0] == pytest.approx(first)


@pytest.mark.parametrize("arguments", [{}, {"kernel": "rbf"}, {"multiclass": "ovr"}])
def test_each_class_has_its_words(arguments):
    random, filler = np.random.default_rng(0), [f"word{k}" for k in range(40)]
    topics = random.choice(["goal", "shares", "vote"], 90)
    texts = pd.DataFrame({"story": [" ".join([*random.choice(filler, 6), topic]) for topic in topics]})
    words = inspect(TableModel(compose("ls_svm", **arguments)).fit(texts, np.char.upper(topics)))["words"]
    assert {it["for"]: it["word"] for it in reversed(words)} == {word.upper(): word for word in set(topics)}


def test_a_part_describes_itself_in_the_tables_units():
    @dataclass(frozen=True)
    class Telling(svmkit.InputKernel):
        name = "telling"

        def in_words(self, legend):
            age, rome = legend.features[1], legend.features[-1]
            yield f"{age.name} {age.amount(0)} ± {age.distance(1)}, {rome.column} is {rome.level}: {legend.problems[0]}"

    mean, deviation = FRAME.age[OLD].mean(), FRAME.age[OLD].std(ddof=0)
    told = [f"age {mean:.4g} ± {deviation:.4g}, town is Rome: well, not ill"]
    assert inspect(fitted(ILL, kernel=Telling()))["description"] == told


def test_the_commands_print_what_the_functions_return(tmp_path, monkeypatch):
    def run(command, code=0):
        result = CliRunner().invoke(app, command.split())
        assert result.exit_code == code, result.output
        return result.output

    monkeypatch.chdir(tmp_path)
    FRAME.rename(columns={"age": "a\x1bge"}).assign(state=ILL).to_csv("t.csv", index=False)
    run("fit t.csv --variant ls_svm --recall 0.9 -o m")
    assert json.loads(run("evaluate m t.csv --json")) == evaluate("m", "t.csv") == evaluate("m", pd.read_csv("t.csv"))
    assert json.loads(run("inspect m t.csv --json")) == inspect("m", "t.csv")
    assert all(words in run("evaluate m t.csv") for words in ("95% interval", "always answers well", "AUC"))
    assert all(words in run("inspect m") for words in (r"a\x1bge", "town (3)", "recall=0.9", "positive=ill"))
    assert "Name the file" in run("inspect m --target state", code=2)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: evaluate(compose(), X, ILL), "not fitted"),
        (lambda: evaluate(compose("ls_svm").fit(X, ILL), X), "right answers"),
        (lambda: evaluate(fitted(ILL), FRAME, ILL[OLD]), "300 rows"),
        (lambda: evaluate(fitted(ILL), FRAME, GRADE), "has the labels"),
        (lambda: inspect(LogisticRegression().fit(X, ILL)), "TableModel"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(InputError, match=message):
        call()
