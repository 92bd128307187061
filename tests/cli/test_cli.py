"""The command line, as a user runs it."""

import csv
import io
import json
import signal
import subprocess
import sys
from pathlib import Path

import numba
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.datasets import dump_svmlight_file
from typer.testing import CliRunner

import svmkit
from support import make_data, task_of, variants
from svmkit.cli import app
from svmkit.data import read_table
from svmkit.estimators.table.roles import dataset_for
from svmkit.fitting.predictor import Predictor
from svmkit.workflows.tuning import tune_dataset

OLD_MODEL = (Path(__file__).parents[1] / "fixtures" / "format1.svmkit").read_bytes()


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    X, y = make_data(rows=100)
    table = pd.DataFrame(X * [1, 10, 100, 1, 1] + 5, columns=list("abcde"))
    table.assign(label=np.array(["no", "yes"])[y]).to_csv("classes.csv", index=False)
    table.assign(price=1e4 * make_data("regression", rows=100)[1] + 5e4).to_csv("prices.csv", index=False)
    dump_svmlight_file(X, 2 * y - 1, "light", zero_based=False)


def run(command, *more, code=0):
    result = CliRunner().invoke(app, [*command.split(), *more])
    assert result.exit_code == code, result.output
    assert "Traceback" not in result.output
    return result


def report(command, *more):
    return json.loads(run(command, *more, "--json").stdout)


def predictions(command):
    return list(csv.DictReader(io.StringIO(run(command).stdout)))


def test_fit_predict_and_evaluate_agree_with_the_library_on_scaled_columns():
    table = pd.read_csv("classes.csv")
    X = table.drop(columns="label")
    scaled = ((X - X.mean()) / X.std(ddof=0)).to_numpy()
    model = svmkit.compose(kernel="rbf(gamma=0.1)", C=10).fit(scaled, table.label)

    fit = report("fit classes.csv --kernel rbf(gamma=0.1) --set C=10 -o m")
    assert (fit["rows"], fit["columns"], fit["task"], fit["solver"]) == (100, 5, "classification", "smo")
    assert {"status", "gap", "violation", "history", "iterations", "seconds"} <= fit.keys()
    assert fit["objective"] == pytest.approx(model.report_.objective)
    assert [row["prediction"] for row in predictions("predict m classes.csv")] == model.predict(scaled).tolist()
    assert report("evaluate m classes.csv")["accuracy"] == model.score(scaled, table.label)
    assert_allclose(svmkit.load("m").decision_function(X), model.decision_function(scaled), atol=1e-7)
    unscaled = svmkit.compose().fit(X, table.label).report_.objective
    assert report("fit classes.csv --no-scale -o m")["objective"] == pytest.approx(unscaled)


def test_a_continuous_target_selects_svr_and_comes_back_in_its_units():
    assert "regression" in run("fit prices.csv -o m").stdout
    predicted = np.array([row["prediction"] for row in report("predict m prices.csv")])
    rmse = np.sqrt(np.mean((predicted - pd.read_csv("prices.csv").price) ** 2))
    assert report("evaluate m prices.csv")["rmse"] == pytest.approx(rmse)
    assert rmse < 8000


def test_predict_matches_columns_by_name_and_keeps_text_as_text():
    run("fit classes.csv -o m")
    table = pd.read_csv("classes.csv")
    table[list("edcba")].assign(id="=1+1").to_csv("new.csv", index=False)
    rows = predictions("predict m new.csv --keep id")
    assert rows == [{"id": "'=1+1", **row} for row in predictions("predict m classes.csv")]
    table.drop(columns="c").to_csv("new.csv", index=False)
    assert "'c'" in run("predict m new.csv", code=2).stderr


def test_tune_reports_what_the_library_finds_and_saves_that_model():
    command = "fit classes.csv --tune --grid C=1e-4,1 --folds 3 --seed 4 --metric accuracy -o m"
    dataset = dataset_for(read_table("classes.csv"), [], None)
    expected = tune_dataset("svm", dataset, grid={"C": [1e-4, 1]}, folds=3, random_state=4, metric="accuracy")
    tuning = report(command)["tuning"]
    assert [trial["score"] for trial in tuning.pop("trials")] == [trial.score for trial in expected.trials]
    assert tuning == {name: getattr(expected, name) for name in tuning}
    assert tuning["values"] == {"C": svmkit.load("m").C} == {"C": 1}
    assert all(text in run(command).stdout for text in ("C=1", "on 3 folds", "0.5, by always", "recall    no 0."))
    assert report("fit prices.csv --tune --grid loss=huber(delta=2),squared -o m")["tuning"]["metric"] == "rmse"


def test_tune_keeps_a_group_in_one_fold():
    X = np.random.default_rng(0).normal(size=(40, 5))
    pd.DataFrame(X, columns=list("abcde")).assign(who=range(40), y=[0, 1] * 20).loc[[*range(40)] * 4].to_csv(
        "visits.csv", index=False
    )
    command = "fit visits.csv --kernel rbf(gamma=5) --tune --grid C=10 -o m"
    assert report(command, "--ignore", "who")["tuning"]["score"] > 0.9
    grouped = report(command, "--group", "who")
    assert grouped["columns"] == 5
    assert grouped["tuning"]["score"] < 0.7


@pytest.mark.parametrize("flags", ["", "--tune --grid C=1,2"])
def test_probabilities_follow_the_prediction(flags):
    run(f"fit classes.csv --probability {flags} -o m")
    printed = pd.read_csv(io.StringIO(run("predict m classes.csv").stdout))
    assert list(printed) == ["prediction", "probability_no", "probability_yes"]
    assert_allclose(printed.iloc[:, 1:], svmkit.load("m").predict_proba(pd.read_csv("classes.csv")))
    assert ((printed.probability_yes > 0.5) == (printed.prediction == "yes")).all()


def test_a_sheet_and_the_notes_on_it():
    table = pd.read_csv("classes.csv")
    with pd.ExcelWriter("book.xlsx") as book:
        table[:10].to_excel(book, sheet_name="old", index=False)
        table[["label", *"abcde"]].to_excel(book, sheet_name="new", index=False)
    assert "pass --target 'label'" in report("fit book.xlsx --sheet new -o m")["notes"][-1]
    run("fit book.xlsx --sheet new --target label -o m")
    assert predictions("predict m book.xlsx --sheet 2") == predictions("predict m classes.csv")
    assert report("evaluate m book.xlsx --sheet new")["rows"] == 100


def test_predict_says_when_it_waits_for_the_compiler(monkeypatch):
    run("fit classes.csv --kernel rbf -o m")
    run("predict m classes.csv")
    assert run("predict m classes.csv").stderr == ""
    scores = Predictor.scores
    monkeypatch.setattr(Predictor, "scores", lambda *arguments: numba.njit(lambda: 1)() * scores(*arguments))
    assert run("predict m classes.csv").stderr.count("Compiling") == 1


def test_a_libsvm_model_keeps_its_own_index_base(tmp_path):
    header = "svm_type epsilon_svr\nkernel_type linear\nnr_class 2\ntotal_sv 1\nrho 0\nSV\n"
    for vector, row, expected in [("0:1 1:10 2:100", "1:2", 20), ("1:1 2:10", "0:7 1:2", 2)]:
        (tmp_path / "m").write_text(f"{header}1 {vector}\n")
        (tmp_path / "new").write_text(f"{expected} {row}\n")
        assert report("predict m new") == [{"prediction": expected}]
        assert report("evaluate m new")["rmse"] == 0


def test_numbered_classes_keep_their_spelling_and_their_numeric_order(tmp_path):
    (tmp_path / "light").write_text((tmp_path / "light").read_text().replace("\n1 ", "\n+1 "))
    fit = report("fit light --constraint nonnegative --set class_weight={1:2} -o m")
    model = svmkit.load("m")
    assert [float(label) for label in fit["classes"]] == [-1, 1]
    assert model.coef_[0, 0] > 1
    assert set(model.weights_) == {1, 2}
    assert {row["prediction"] for row in predictions("predict m light")} == set(fit["classes"])


@pytest.mark.parametrize("column", ["a", "2"])
def test_a_constraint_takes_a_column_by_name_or_by_position_from_1(column):
    table = pd.read_csv("classes.csv")
    table[["label", *"abcde"]].to_csv("first.csv", index=False)
    run(f"fit first.csv --target label --constraint monotone(decreasing={column}) -o m")
    coef = svmkit.load("m").coef_[0]
    assert coef[0] == 0
    assert coef[1] > 0


def test_weights_count_as_repeated_rows_in_the_preprocessing_too():
    table = pd.read_csv("prices.csv").assign(w=np.arange(100) % 3, kind=["odd", *"pq" * 49, "p"])
    table.loc[0, "a"], table.loc[4, "b"] = 1e6, None
    table.to_csv("weighted.csv", index=False)
    table.loc[table.index.repeat(table.w)].drop(columns="w").to_csv("repeated.csv", index=False)
    weighted = report("fit weighted.csv --target price --weight w --kernel rbf -o m")
    assert weighted["objective"] == pytest.approx(
        report("fit repeated.csv --target price --kernel rbf -o m")["objective"]
    )
    assert "'odd', in no training category" in run("predict m weighted.csv").stderr


@pytest.mark.parametrize("command", ["prices.csv --loss hinge", "classes.csv --regularizer l1 --set C=1e-4"])
def test_a_constant_model_is_pointed_out(command):
    assert "every row the same score. Raise C" in run(f"fit {command} -o m").stderr


@pytest.mark.parametrize("labels", [None, "ok", ["ok"] * 95 + ["faulty"] * 5])
@pytest.mark.parametrize("header", [True, False])
def test_one_class_tables_need_no_target(labels, header):
    table = pd.read_csv("classes.csv").drop(columns="label")
    test = pd.concat([table.assign(state="ok"), (table + 1000).assign(state="faulty")])
    (table if labels is None else table.assign(state=labels)).to_csv("train.csv", index=False, header=header)
    test.drop(columns="state").to_csv("bare.csv", index=False, header=header)
    assert report("fit train.csv --variant one_class_svm --set nu=0.1 -o m")["columns"] == 5
    predicted = [row["prediction"] for row in predictions("predict m bare.csv")]
    assert predicted[:100].count("1") >= 90
    assert predicted[100:] == ["-1"] * 100
    assert report("evaluate m bare.csv") == {"rows": 200, "outlier_share": predicted.count("-1") / 200}
    test.iloc[:150].to_csv("labelled.csv", index=False, header=header)
    scores = report("evaluate m labelled.csv")
    assert (scores["inlier_label"], scores["auc"], scores["recall"]["outliers"]) == ("ok", 1, 1)
    assert "recall of outliers" in run("evaluate m labelled.csv").stdout


def test_no_target_keeps_a_last_column_of_two_values_as_a_feature():
    assert "--no-target" in run("fit classes.csv --task outliers -o m").stderr
    assert report("fit classes.csv --task outliers --no-target -o m")["columns"] == 6


@pytest.mark.parametrize("variant", variants())
def test_every_variant_fits_and_evaluates_from_the_command_line(variant):
    data = "prices.csv" if task_of(variant).numbers else "classes.csv"
    order = "--set order=[no,yes]" * (task_of(variant) == "ordinal")
    assert report(f"fit {data} --variant {variant} {order} -o m")["status"] in ("optimal", "stationary")
    scores = report(f"evaluate m {data}")
    assert scores.get("r2", scores.get("accuracy", scores.get("pairwise_accuracy"))) > (
        0.3 if task_of(variant) == "outliers" else 0.5
    )
    assert report(f"explain --variant {variant}")["solver"]


def test_a_model_saved_from_python_works_on_files():
    table = pd.read_csv("classes.csv")
    model = svmkit.compose().fit(table[list("edcba")], table.label)
    svmkit.save(model, "m")
    result = run("evaluate m classes.csv --json")
    assert json.loads(result.stdout)["accuracy"] == model.score(table[list("edcba")], table.label)
    assert result.stderr == ""


def test_a_fit_that_stops_at_a_limit_warns_and_keeps_json_clean():
    result = run("fit classes.csv --solver osqp --set max_iter=2 -o m --json")
    assert json.loads(result.stdout)["status"] == "iteration_limit"
    assert "Warning: The solver osqp stopped" in result.stderr


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("fit classes.csv --loss hnige -o m", "Did you mean 'hinge'"),
        ("fit classes.csv --loss rescaled_hinge --solver osqp -o m", "Use the solver hq"),
        ("fit classes.csv --set C -o m", "KEY=VALUE"),
        ("fit classes.csv --set C=-1 -o m", "positive"),
        ("fit classes.csv --target lable -o m", "Did you mean 'label'"),
        ("fit classes.csv --variant svr -o m", "line 2"),
        ("fit classes.csv --variant svm --task regression -o m", "Keep to one task"),
        ("fit prices.csv --variant svm -o m", "regression variant"),
        ("fit classes.csv --grid C=1,2 -o m", "Add --tune"),
        ("fit classes.csv --tune --grid C -o m", "KEY=V,V"),
        ("fit classes.csv --tune --grid C=1,2 --set C=3 -o m", "Keep one"),
        ("fit classes.csv --tune --grid gama=1,2 --kernel rbf -o m", "Did you mean 'gamma'"),
        ("fit classes.csv --tune --metric acuracy -o m", "Did you mean 'accuracy'"),
        ("fit classes.csv --tune --task outliers -o m", "one-class"),
        ("fit prices.csv --probability -o m", "--probability is for classes"),
        ("fit absent.csv -o m", "absent.csv"),
        ("fit classes.csv -o nowhere/m", "does not exist"),
        ("fit classes.csv -o classes.csv", "overwrite the data"),
        ("predict prices.csv classes.csv", "not an svmkit model"),
        ("list lost", "Did you mean 'loss'"),
        ("show pinbal", "Did you mean 'pinball'"),
        ("explain --kernel rbf --constraint nonnegative", "input columns"),
        ("explain --loss rescaled_hinge --solver osqp", "Use the solver hq"),
    ],
)
def test_bad_input_exits_with_2_and_leaves_the_model_file_alone(command, message, tmp_path):
    (tmp_path / "m").write_bytes(OLD_MODEL)
    assert message in run(command, code=2).stderr
    assert (tmp_path / "m").read_bytes() == OLD_MODEL


def test_a_failed_fit_exits_with_1(monkeypatch, tmp_path):
    diverged = svmkit.Solution(np.full(100, np.nan))
    monkeypatch.setattr(svmkit.registry().find("solver", "newton"), "solve", lambda *arguments: diverged)
    assert "diverged" in run("fit classes.csv -o m", code=1).stderr
    assert not (tmp_path / "m").exists()


def test_a_long_fit_shows_progress_and_ctrl_c_exits_with_130(tmp_path):
    (tmp_path / "m").write_bytes(OLD_MODEL)
    command = "fit classes.csv --solver pdprox(restarts=false) --variant svm(tol=1e-15,max_iter=1e9,time_limit=90) -o m"
    with subprocess.Popen([sys.executable, "-m", "svmkit", *command.split()], stderr=subprocess.PIPE, text=True) as fit:
        assert any("pdprox, iteration" in line for line in fit.stderr)
        fit.send_signal(signal.SIGINT)
        assert "Traceback" not in fit.stderr.read()
    assert fit.returncode == 130
    assert (tmp_path / "m").read_bytes() == OLD_MODEL


def test_labels_cannot_drive_the_terminal():
    table = pd.read_csv("classes.csv")
    table.replace({"yes": "[red]y\x1b[2J"}).to_csv("odd.csv", index=False)
    printed = run("fit odd.csv -o m").stdout + run("evaluate m odd.csv").stdout
    assert printed.count(r"[red]y\x1b[2J") > 2


def test_every_listed_part_can_be_shown():
    parts = report("list")
    assert [part["name"] for part in report("list loss")] == list(svmkit.registry().parts("loss"))
    assert "rescaled_hinge" in run("list losses").stdout
    for part in parts:
        assert part["summary"]
        assert part["usage"] in run("show", part["name"]).stdout
    assert report("plugins")[0]["package"] in run("plugins").stdout


def test_explain_gives_the_objective_and_each_solvers_verdict():
    command = "explain --loss pinball(tau=0.3) --regularizer l1 --constraint nonnegative"
    verdicts = {solver["name"]: solver for solver in report(command)["solvers"]}
    assert verdicts["osqp"]["accepts"]
    assert verdicts["pdprox"]["accepts"]
    assert ["l1" in text for text in verdicts["smo"]["objections"]] == [True, False]
    assert all(text in run(command).stdout for text in ("max(u, −tau·u)", "tau = 0.3", "‖w‖₁", "w ≥ 0"))
    assert "RKHS" in run("explain --kernel rbf").stdout
    assert "columns K(x, z)" in run("explain --kernel rbf --regularizer l1").stdout


def hide_labels(mark=""):
    table = pd.read_csv("classes.csv")
    table.assign(label=table.label.where(table.index < 20, mark)).to_csv("few.csv", index=False)
    return table.label


@pytest.mark.parametrize(("mark", "flag"), [("", ""), ("?", ""), ("NA", ""), ("0", "--set unlabeled=0")])
def test_rows_without_a_label_are_learnt_from_and_labelled(mark, flag):
    truth = hide_labels(mark)
    fit = report(f"fit few.csv --variant transductive_svm {flag} --transduction labels.csv -o m")
    assert (fit["rows"], fit["unlabeled"], fit["classes"]) == (100, 80, dict(truth[:20].value_counts()))
    assert fit["assumed_shares"] == dict(truth[:20].value_counts() / 20)
    labels = pd.read_csv("labels.csv")
    assert labels.row.tolist() == list(range(1, 101))
    assert labels.source.tolist() == ["given"] * 20 + ["assigned"] * 80
    assert labels.label.tolist() == svmkit.load("m").transduction_.tolist()
    assert (labels.label == truth).mean() > 0.75
    assert report("evaluate m few.csv")["rows"] == 20
    shown = run(f"fit few.csv --variant pin_tsvm {flag} --set positive_fraction=0.3 -o m").stdout
    assert "no 70.0%, yes 30.0%" in shown


def test_a_supervised_fit_leaves_rows_without_a_target_out_and_says_so():
    hide_labels()
    assert "left out: 80. transductive_svm" in run("fit few.csv -o m").stderr
    assert report("fit few.csv -o m")["rows"] == 20
    prices = pd.read_csv("prices.csv")
    prices.assign(price=prices.price[:50]).to_csv("some.csv", index=False, na_rep="NA")
    assert report("fit some.csv -o m")["rows"] == report("evaluate m some.csv")["rows"] == 50
    hide_labels("NA")
    assert "could be a class or a missing label" in run("fit few.csv -o m", code=2).stderr
    assert "overwrite the data" in run("fit few.csv -o m --transduction few.csv", code=2).stderr


def test_the_real_files_fit_on_the_fast_paths(data_dir):
    magic = report("fit --kernel rbf(gamma=0.1) --set C=10 -o m", str(data_dir / "tabular" / "magic.csv"))
    assert (magic["rows"], magic["solver"], magic["status"]) == (19_020, "smo", "optimal")
    adult = report("fit -o m", str(data_dir / "libsvm" / "a9a"))
    assert (adult["columns"], adult["solver"], adult["status"]) == (123, "newton", "optimal")
    assert report("evaluate m", str(data_dir / "libsvm" / "a9a.t"))["accuracy"] > 0.845


@pytest.mark.parametrize(
    ("file", "flags", "rows", "columns"),
    [
        ("messidor_features.arff", "", 1151, 19),
        ("vote.arff", "", 435, 16),
        ("credit-g.arff", "", 1000, 20),
        ("hypothyroid.arff", "", 3772, 29),
        ("bupa.dat", "", 345, 6),
        ("breast-cancer-wisconsin.data", "", 699, 9),
        ("house-votes-84.data", "--target 1", 435, 16),
        ("wdbc_with_header.data", "--target 2", 569, 30),
        ("winequality-red.csv", "", 1599, 11),
        ("auto-mpg.data", "--target 1", 398, 8),
        ("cardio.mat", "", 1831, 21),
    ],
)
def test_a_file_as_saved_fits_whole_and_predicts(data_dir, file, flags, rows, columns):
    path = str(data_dir / "as_saved" / file)
    fit = report(f"fit {flags} -o m", path)
    assert (fit["rows"], fit["columns"], len(report("predict m", path))) == (rows, columns, rows)
    scores = report("evaluate m", path)
    assert scores["accuracy"] > max(fit["classes"].values()) / rows if "classes" in fit else scores["r2"] > 0.8


def test_tuning_reaches_the_libsvm_guides_accuracy(data_dir):
    run("fit --kernel rbf --tune -o m", str(data_dir / "libsvm" / "svmguide1"))
    assert report("evaluate m", str(data_dir / "libsvm" / "svmguide1.t"))["accuracy"] >= 0.965
