"""Comparisons: a fair protocol, right statistics, safe formats, and a cache that resumes and is never stale."""

import csv
import io
import json
import os
import shlex
import signal
import subprocess
import sys
import time
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from joblib import cpu_count
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, stats
from sklearn.datasets import dump_svmlight_file
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from typer.testing import CliRunner

import svmkit
from support import make_data
from svmkit.cli import app
from svmkit.parts.registry import registry
from svmkit.workflows.comparison import Comparison, Fit, Ranking, compare, workers
from svmkit.workflows.comparison.corruption import parse_noises
from svmkit.workflows.comparison.experiment import FailedFits
from svmkit.workflows.comparison.inputs import datasets_of, models_of
from svmkit.workflows.comparison.splits import splits_of
from svmkit.workflows.metrics import Metric
from svmkit.workflows.noise import KINDS

DATA = make_data(rows=90)


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    X, y = DATA
    table = pd.DataFrame(X * [1, 10, 100, 1, 1] + 5, columns=list("abcde"))
    table.assign(label=np.array(["no", "yes"])[y]).to_csv("classes.csv", index=False)
    table.assign(price=1e4 * make_data("regression", rows=90)[1] + 5e4).to_csv("prices.csv", index=False)
    dump_svmlight_file(X, 2 * y - 1, "light", zero_based=False)
    yield
    registry.cache_clear()


def run(command, code=0):
    result = CliRunner().invoke(app, ["compare", "--jobs=1", "--folds=3", *shlex.split(command)])
    assert result.exit_code == code, result.output
    return result


def means(command):
    return [score["mean"] for score in json.loads(run(command + " --json").stdout)["scores"]]


def quick(data=DATA, variants="ls_svm", noises="clean", **options):
    return compare(data, variants, noises, **{"folds": 3, "n_jobs": 1} | options)


def splits(data=DATA, metric=None, **options):
    (dataset,) = datasets_of(data, {}).values()
    return splits_of(dataset, Metric.of(metric, [svmkit.compose()]), **{"folds": 3, "repeats": 1, "seed": 0} | options)


def spy(monkeypatch, name, owner=workers):
    """The training rows that each call of a fitting function gets."""
    seen, real = [], getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda model, rows, *a, **k: seen.append(rows) or real(model, rows, *a, **k))
    monkeypatch.setattr(workers, "settled", lambda fit: fit())
    return seen


@pytest.mark.parametrize(
    ("variant", "metric", "scorer"),
    [
        ("ls_svm", None, "balanced_accuracy"),
        ("ls_svm", "roc_auc", "roc_auc"),
        ("ls_svm", "f1", "f1"),
        ("ls_svr", None, "neg_root_mean_squared_error"),
    ],
)
def test_the_scores_are_scikit_learns_on_the_same_folds(variant, metric, scorer):
    X, y = data = make_data(svmkit.compose(variant).task, rows=90)
    result = quick(data, variant, metric=metric, repeats=2)
    (dataset,) = datasets_of(data, {}).values()
    folds = [
        (split.train, split.test) for split in splits_of(dataset, Metric.of(None, [svmkit.compose(variant)]), 3, 2, 0)
    ]
    pipeline = make_pipeline(StandardScaler(), svmkit.compose(variant))
    expected = abs(cross_val_score(pipeline, X, y, cv=folds, scoring=scorer))
    assert_allclose([fit.score for fit in result.fits], expected)
    assert_allclose([result.scores[0].mean, result.scores[0].std], [expected.mean(), expected.std(ddof=1)])
    assert not np.array_equal(folds[0][1], folds[3][1])


@pytest.mark.parametrize("groups", [(), (np.arange(90) // 5,)])
def test_a_fold_without_the_rare_class_does_not_flatter(groups):
    data = DATA[0], np.arange(90) < (10 if groups else 2), *groups
    assert [fit.score for fit in quick(data, "ls_svm(C=1e-9)").fits] == [0.5] * 3
    with pytest.warns(UserWarning, match="no row of the class 'True', which distorts f1_macro"):
        quick(data, metric="f1_macro")


def test_a_class_of_one_row_can_be_weighted_and_flipped():
    data = DATA[0], np.r_[2, DATA[1][1:]]
    assert not quick(data, "ls_svm(class_weight={2: 5})", "flip_one:2=1").scores[0].failed
    with pytest.raises(svmkit.InputError, match="names 3, which is not a class"):
        quick(data, "ls_svm(class_weight={3: 5})")


def test_a_setting_goes_to_the_variants_that_have_it():
    own = "--variant ls_svm(C=0.01,kernel=rbf,gamma=2) --variant gepsvm"
    shared = "--variant ls_svm --variant gepsvm(kernel=linear) --kernel rbf --set gamma=2 --set C=0.01"
    assert means(f"classes.csv {shared}") == means(f"classes.csv {own}")
    plain, transductive = models_of(["svm", "transductive_svm"], balance=False, unlabeled=0).values()
    assert not hasattr(plain, "unlabeled")
    assert (transductive.unlabeled, list(transductive.recipe().constraints)) == (0, [])


def test_only_the_training_rows_are_corrupted_and_alike_for_all():
    clean, same, noisy, also, flipped, _ = means("classes.csv --variant svm --variant svm(C=1) --noise flip=0,0.3,1")
    assert clean == same > 0.75
    assert noisy == also != clean
    assert flipped == pytest.approx(1 - clean)
    errors = means("prices.csv --variant ls_svr --noise outliers=0,0.2")
    assert errors[1] > 2 * errors[0]


@pytest.mark.parametrize("file", ["classes.csv", "light", "prices.csv"])
def test_every_noise_changes_the_scores(file):
    task, variant = ("regression", "ls_svr") if file == "prices.csv" else ("classification", "ls_svm")
    noises = [f"{name}=0.6" for name, kind in KINDS.items() if kind.task in (None, task)]
    clean, *noisy = quick(file, variant, ["clean", *noises], metric=None if variant == "ls_svr" else "roc_auc").scores
    assert [score.noise for score in noisy] == noises
    assert all(score.mean != clean.mean for score in noisy)


def test_arrays_frames_and_files_of_the_same_rows_agree():
    table = pd.read_csv("classes.csv")
    sources = "classes.csv", Path("classes.csv"), (table.drop(columns="label"), table.label), DATA
    assert len({quick(source).scores[0].mean for source in sources}) == 1
    assert quick((sparse.csr_array(DATA[0]), DATA[1])).scores[0].mean == quick("light").scores[0].mean
    assert (
        quick("classes.csv", ignore="a", target="label").scores[0].mean
        == quick((DATA[0][:, 1:], DATA[1])).scores[0].mean
    )
    with pytest.raises(svmkit.InputError, match="regression variant"):
        quick(make_data("regression"))
    models = [svmkit.compose("ls_svm", C=2), "Ours (v2)=ls_svm(C=2)"]
    assert quick(variants=models).ranking().mean_ranks == {"ls_svm(C=2)": 1.5, "Ours (v2)": 1.5}


def test_noises_combine_and_a_higher_level_hits_the_same_rows_and_more():
    assert list(map(str, parse_noises(["hide=0.5 + flip_one:+1=0,1e-1", "features=1e+1", "clean"]))) == [
        "hide=0.5+flip_one:+1=0",
        "hide=0.5+flip_one:+1=0.1",
        "features=10",
        "clean",
    ]
    split = splits()[0]
    clean, some, more, hidden, both, most = (
        split.training(noise).y for noise in parse_noises(["flip=0,0.1,0.3", "hide=0.8+flip=0,0.25", "hide=1"])
    )
    assert ((some != clean).sum(), (more != clean).sum()) == (6, 18)
    assert_array_equal(more[some != clean], some[some != clean])
    assert np.unique(hidden, return_counts=True)[1].tolist() == [48, 6, 6]
    assert_array_equal(both == "", hidden == "")
    assert (both != hidden).sum() == 3
    assert np.unique(most, return_counts=True)[1].tolist() == [56, 2, 2]


def test_a_transductive_variant_learns_from_the_hidden_rows():
    y = np.arange(240) % 2
    X = np.random.default_rng(0).normal(size=(240, 30)) + 0.8 * y[:, None]
    plain, transductive = quick((X, y), ["svm", "transductive_svm"], "hide=0.97").scores
    assert plain.support_vectors <= 4 < transductive.support_vectors
    assert transductive.mean > plain.mean + 0.03


def test_a_group_is_never_on_both_sides_even_through_its_unlabelled_rows():
    groups, y = np.arange(90) // 6, np.where(np.arange(90) % 6, DATA[1], np.nan)
    folds = splits((DATA[0], y, groups))
    assert sorted(np.concatenate([split.test for split in folds])) == np.flatnonzero(y == y).tolist()
    for split in folds:
        assert set(groups[split.train]) == set(groups) - set(groups[split.test])
    # Each patient's rows are copies with a random label: only a leak can predict them.
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.normal(size=(30, 5)), columns=list("abcde"))
    pd.concat([table.assign(id=range(30), y=random.permutation(30) % 2)] * 5).to_csv("leak.csv", index=False)
    command = "leak.csv --variant ls_svm(gamma=9) --kernel rbf --noise clean"
    assert means(command + " --group id")[0] < 0.7 < 0.9 < means(command + " --ignore id")[0]


def test_tuning_sees_only_the_corrupted_training_rows(monkeypatch):
    seen = spy(monkeypatch, "tune_dataset")
    result = quick(
        DATA, ["ls_svm", "nu_svm"], "flip=0.2", tune=True, grid={"C": [0.5, 2], "nu": [0.8]}, metric="accuracy"
    )
    for rows, split in zip(seen, 2 * splits(), strict=True):
        assert_array_equal(rows.table.columns[0].values, DATA[0][split.train, 0])
        assert (rows.y != split.dataset.y[split.train]).sum() == 12
    assert all(fit.chosen in ({"C": 0.5}, {"C": 2}) for fit in result.fits[:3])
    assert all(fit.chosen == {"nu": 0.8} for fit in result.fits[3:])


def test_tuning_rescues_a_bad_default():
    X = np.random.default_rng(0).uniform(-3, 3, (90, 1))
    pd.DataFrame({"x": X[:, 0], "y": np.sin(5 * X[:, 0])}).to_csv("wave.csv", index=False)
    command = "wave.csv --variant ls_svr --kernel rbf --noise clean"
    assert means(command + " --tune --grid C=100")[0] < means(command)[0] / 3


def test_unconverged_and_failed_fits_are_counted_and_the_rest_is_kept():
    variants = ["ls_svm", "svm(solver=osqp, max_iter=1)", "svm(constraints=monotone(increasing=[lost]))"]
    with pytest.warns(FailedFits, match="failed in 3 of its fits on classes.*lost"):
        result = quick("classes.csv", variants)
    assert [(score.unconverged, score.failed) for score in result.scores] == [(0, 0), (3, 0), (0, 3)]
    assert (result.scores[2].mean, result.scores[2].rank) == (None, 3)
    assert all("3 failed" in text and "converged" in text for text in (str(result), result.to_latex()))
    assert "3 failed" in run(f"classes.csv --noise clean --variant ls_svm --variant '{variants[2]}'", code=1).stdout
    assert "lost" in run(f"classes.csv --variant '{variants[2]}'", code=2).stderr


def test_friedman_is_scipys_with_ties_and_nemenyi_is_demsars():
    losses = np.random.default_rng(0).integers(4, size=(14, 4)) + np.arange(4) / 2
    ranking, expected = Ranking.of("clean", list("abcd"), losses), stats.friedmanchisquare(*losses.T)
    assert_allclose([ranking.friedman_statistic, ranking.friedman_p], [expected.statistic, expected.pvalue])
    assert ranking.critical_difference == pytest.approx(2.569 * np.sqrt(4 * 5 / (6 * 14)), abs=1e-3)
    assert Ranking.of("clean", list("ab"), np.array([[0.3, 0.1 + 0.2]] * 3)).friedman_p == 1
    assert Ranking.of("clean", list("ab"), np.array([[0.0, 1.0]] * 6)).friedman_statistic == 6
    assert Ranking.of("clean", list("ab"), np.array([[0.0, 1.0]])).friedman_p is None


def test_cliques_are_the_largest_groups_within_the_critical_difference():
    ranking = Ranking("clean", 9, {"c": 2.9, "a": 1.0, "b": 2.0, "d": 4.5}, 20.0, 0.001, 1.5)
    assert ranking.cliques == [["a", "b"], ["b", "c"], ["d"]]
    assert replace(ranking, friedman_p=0.06).cliques == [list("abcd")]


def made_up(names=("a", "b"), higher_is_better=True):
    fits = [
        Fit(data, noise, name, fold, 0.5 + k / 10 + fold / 100, 0.01, 7, True)
        for data in names
        for noise in ("flip=0", "flip=0.2")
        for k, name in enumerate(names)
        for fold in (1, 2)
    ]
    return Comparison("accuracy" if higher_is_better else "rmse", higher_is_better, 2, 1, 0, False, fits)


def test_ranks_follow_the_metrics_direction_and_levels_are_no_further_evidence():
    assert made_up().ranking().mean_ranks == {"a": 2, "b": 1}
    assert made_up(higher_is_better=False).ranking("flip=0").mean_ranks == {"a": 1, "b": 2}
    assert [(each.noise, each.data_sets) for each in made_up().rankings][1:] == [("flip=0.2", 2), ("overall", 2)]


def test_names_stay_text_in_every_format():
    names = "=cmd|1!A0", "[red]\\input{x} 5% $_#&~^ ν\x1b[2J\n"
    result = made_up(names)
    lines = list(csv.DictReader(io.StringIO(result.to_csv())))
    assert (lines[0]["data"], lines[0]["variant"], float(lines[0]["mean"])) == ("'=cmd|1!A0", "'=cmd|1!A0", 0.515)
    tex = result.to_latex()
    assert (
        r"{[}red{]}\textbackslash{}input\{x\} 5\% \$\_\#\&\textasciitilde{}\textasciicircum{} \ensuremath{\nu}" in tex
    )
    assert r"$51.5 \pm 0.7$ & {\boldmath$61.5 \pm 0.7$} \\" in tex
    assert r"\ensuremath{\ell}\ensuremath{_1}\ensuremath{\Delta}" in made_up(("a", "ℓ₁Δ")).to_latex()
    assert "\x1b" not in tex + str(result) + result.to_csv() + result.to_json()
    Path("r.json").write_text(result.to_json(), encoding="utf-16")
    assert Comparison.read("r.json") == result


def test_the_command_writes_each_format():
    command = "classes.csv light --variant ls_svm --variant gepsvm --noise flip=0,0.2"
    table = run(command + " -o r.json -o r.csv -o r.TEX").stdout
    assert all(word in table for word in ("±", "SVs", "time", "Unconverged", "Friedman p", "critical difference"))
    assert table == f"{Comparison.read('r.json')}\n"
    for style, file in (("json", "r.json"), ("csv", "r.csv"), ("latex", "r.TEX")):
        assert run(f"{command} --format {style}").stdout == Path(file).read_text(encoding="utf-8")
    assert pd.read_csv("r.csv").shape == (8, 15)


def test_the_command_needs_no_data():
    lines = run("--folds 2 --set tol=0.01").stdout.splitlines()
    assert lines[1].split() == ["variant", "flip_one=0", "flip_one=0.2", "flip_one=0.4", "far=0.15", "time", "SVs"]
    assert [line.split()[0] for line in lines[2:5]] == ["svm", "rsvm_pdprox", "robust_svm"]
    assert float(lines[2].split()[1]) > 90
    assert run("--variant ls_svr").stdout.startswith("diabetes: RMSE")


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("classes.csv --noise flop=0.1", "Did you mean 'flip'"),
        ("classes.csv --noise flip=20%", "a share from 0 to 1"),
        ("classes.csv --noise flip", "as in flip=0.2"),
        ("classes.csv --noise hide=90", "a share from 0 to 1"),
        ("classes.csv --noise hide=0.9,flip=0.2", "Join kinds with +"),
        ("classes.csv --noise outliers=0.1", "for classification"),
        ("classes.csv --noise flip_one:Yes=0.1", "Did you mean 'yes'"),
        ("classes.csv classes.csv", "twice"),
        ("classes.csv prices.csv", "task is in doubt"),
        ("classes.csv --variant svm --variant svr", "task is in doubt"),
        ("prices.csv --variant svm", "regression variant"),
        ("classes.csv --variant svm --variant svm", "NAME=SPEC"),
        ("classes.csv --variant one_class_svm", "evaluate"),
        ("classes.csv --variant svm --variant ls_svm --set gamma=1", "'gamma'"),
        ("classes.csv --grid C=1,2", "--tune"),
        ("classes.csv --tune --grid nu=0.1", "'nu'"),
        ("classes.csv --tune --grid C=1,-1", "not -1"),
        ("classes.csv --metric rmsa", "no metric"),
        ("classes.csv --folds 80", "--folds 45"),
        ("classes.csv --format tex", "latex"),
        ("classes.csv --format csv --json", "-o"),
        ("classes.csv -o classes.csv", "overwrite"),
        ("classes.csv -o r.xlsx", ".json"),
        ("classes.csv --jobs 0", "other than 0"),
        ("--target label", "Name the file"),
    ],
)
def test_bad_input_is_refused_before_any_fit(command, message):
    assert message in run(command, code=2).stderr
    assert not Path(".svmkit_cache").exists()


@pytest.mark.parametrize("text", ["", "[]", '{"format": 1, "fits": []}', '{"format": "1"}', "a,b"])
def test_another_file_is_not_read_as_a_comparison(text):
    Path("r.json").write_text(text)
    with pytest.raises(svmkit.InputError, match="not a comparison"):
        Comparison.read("r.json")


def cached(*arguments, **options):
    """How many fits come from the cache."""
    counts = []
    quick(*arguments, cache="cache", watch=lambda done, total: counts.append(done), **options)
    return counts[0]


def test_an_interrupted_run_resumes_with_nothing_lost(monkeypatch):
    def interrupt(done, total):
        if done == 4:
            raise KeyboardInterrupt

    whole, seen = quick(noises="flip=0,0.2"), spy(monkeypatch, "fit_dataset", svmkit.TableModel)
    with pytest.raises(KeyboardInterrupt):
        quick(noises="flip=0,0.2", cache="cache", watch=interrupt)
    resumed = quick(noises="flip=0,0.2", cache="cache")
    assert len(seen) == 6
    assert [fit.score for fit in resumed.fits] == [fit.score for fit in whole.fits]
    next(Path("cache").glob("*.json")).write_text('{"score": 1.0')
    assert cached(noises="flip=0,0.2") == 5


def test_the_cache_serves_only_the_same_data_and_settings():
    X, y = DATA
    assert cached(noises="flip=0.1") == 0
    assert cached({"renamed": DATA}, {"new": "ls_svm", "more": "gepsvm"}, "flip=0.1,0.2", repeats=2) == 3
    one_cell = X.copy()
    one_cell[5, 2] += 1e-12
    changes = [
        {"data": (one_cell, y)},
        {"data": (X, np.r_[1 - y[0], y[1:]])},
        {"data": (X, y, np.arange(90) // 2)},
        {"variants": "ls_svm(C=1.0000001)"},
        {"variants": "ls_svm(tol=1e-3)"},
        {"variants": "ls_svm(class_weight=balanced)"},
        {"noises": "flip=0.11"},
        {"noises": "flip_near=0.1"},
        {"random_state": 1},
        {"folds": 2},
        {"scale": False},
        {"metric": "accuracy"},
        {"tune": True, "grid": {"C": [1]}},
        {"tune": True, "grid": {"C": [2]}},
    ]
    assert [cached(**{"noises": "flip=0.1"} | change) for change in changes] == [0] * len(changes)


def test_the_cache_sees_a_change_to_a_parts_code(monkeypatch, tmp_path):
    code = "import svmkit\nclass Mine(svmkit.PiecewiseLoss):\n name = 'mine'\n def pieces(self): return [{}]\n"
    monkeypatch.syspath_prepend(tmp_path)

    def write(slope, when):
        Path("my_loss.py").write_text(code.format(f"svmkit.Piece(0, {slope}, 0, 0)"))
        os.utime("my_loss.py", (when, when))

    write(1, when=1e9)
    model = svmkit.compose(loss=__import__("my_loss").Mine())
    assert [cached(DATA, [model, "ls_svm"]) for _ in range(2)] == [0, 6]
    write(2, when=1e9)
    assert cached(DATA, [model, "ls_svm"]) == 3
    # An edit while the process runs may not be the code that runs.
    monkeypatch.setattr("psutil.Process.create_time", lambda process: 1e9)
    monkeypatch.setattr("svmkit.workflows.comparison.cache.time", lambda: 1e9 + 60)
    write(3, when=1e9 + 30)
    assert [cached(DATA, [model, "ls_svm"]) for _ in range(2)] == [3, 3]
    del sys.modules["my_loss"]


def test_the_cache_goes_by_the_versions_of_what_a_plugin_requires(monkeypatch):
    monkeypatch.setitem(registry()._owners, registry().find("loss", "squared"), "wrapper")
    monkeypatch.setattr(
        "svmkit.workflows.comparison.cache.requires", lambda plugin: ["wrapped[fast]>=1; python_version > '3'"]
    )
    found = []
    for release in ("1.0", "1.0", "2.0"):
        monkeypatch.setattr("svmkit.workflows.comparison.cache.version", {"wrapped": release}.get)
        found.append(cached(DATA, "ls_svm"))
    assert found == [0, 3, 0]


def test_a_cache_that_cannot_be_written_costs_no_result():
    assert "could not resume" in run("light --variant ls_svm --cache classes.csv").stderr
    run("light --variant ls_svm --no-cache")
    assert not Path(".svmkit_cache").exists()


def test_the_cores_are_shared_and_never_exceeded(monkeypatch):
    monkeypatch.setattr(workers, "cpu_count", lambda: 8)
    shares = [workers.share_cores(*case) for case in [(None, 100), (-1, 3), (-2, 100), (1, 100), (64, 100)]]
    assert shares == [(8, 1), (3, 2), (7, 1), (1, 1), (8, 1)]


@pytest.mark.skipif(cpu_count() < 2, reason="needs two cores")
def test_workers_give_the_same_scores_with_a_part_that_was_added_at_run_time():
    @dataclass(frozen=True)
    class Local(type(svmkit.Loss.of("squared"))):
        name = "local"

    registry().add(Local)
    serial, parallel = (quick(DATA, "ls_svm(loss=local)", "flip=0,0.2", n_jobs=n_jobs) for n_jobs in (1, 2))
    assert [fit.score for fit in parallel.fits] == [fit.score for fit in serial.fits]


@pytest.mark.skipif(os.name != "posix", reason="sends a signal to a process group")
def test_ctrl_c_stops_the_workers_and_says_how_to_resume():
    endless = "svm(solver=pdprox(restarts=false),tol=1e-15,max_iter=1e9,time_limit=60)"
    command = f"-m svmkit compare classes.csv --noise clean --folds 2 --variant ls_svm --variant {endless}"
    with subprocess.Popen([sys.executable, *command.split()], stderr=subprocess.PIPE, start_new_session=True) as child:
        while child.poll() is None and len(list(Path().glob(".svmkit_cache/*.json"))) < 2:
            time.sleep(0.05)
        time.sleep(0.2)
        os.killpg(child.pid, signal.SIGINT)
        # The pipe closes only once every worker is gone.
        said = child.communicate(timeout=30)[1].decode()
    assert child.returncode == 130
    assert said.endswith("2 of 4 fits are done. Run the same command to resume.\n")
    assert "Traceback" not in said
