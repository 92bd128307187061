"""Each picture draws the right numbers, and keeps users' text as text."""

import runpy
import shlex
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn import metrics
from sklearn.datasets import dump_svmlight_file
from typer.testing import CliRunner

import svmkit
from support import make_data
from svmkit.cli import app
from svmkit.workflows.comparison import Comparison, Fit, compare

pytest.importorskip("matplotlib")
from svmkit import plot

DATA = make_data(columns=2)


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    X, y = make_data()
    pd.DataFrame(X, columns=list("abcde")).assign(kind=["p", "q"] * 30, y=y).to_csv("table.csv", index=False)


def run(command, code=0):
    result = CliRunner().invoke(app, ["plot", *shlex.split(command)])
    assert result.exit_code == code, result.output
    return result


def results(noises=("flip=0", "flip=0.2"), names="abc", data_sets=8):
    fits = [
        Fit(f"set {d}", noise, name, fold, 0.9 - k / 10 - n / 50 + fold / 100, 0.01, 7, True)
        for d in range(data_sets)
        for n, noise in enumerate(noises)
        for k, name in enumerate(names)
        for fold in (-1, 1)
    ]
    return Comparison("accuracy", True, 2, 1, 0, False, fits)


def labels(figure):
    return [label.get_text() for label in figure.legends[0].get_texts()]


def contours(axes):
    """The points of each line that was drawn as a contour."""
    return [each.get_paths()[0].vertices for each in axes.collections if getattr(each, "filled", True) is False]


def hollow(axes):
    return np.vstack([each.get_offsets() for each in axes.collections if each.get_gid() == "discounted"])


def test_a_loss_and_its_slope_are_the_formulas():
    values, slopes = plot.loss(["hinge", "ramp(cap=1)"], limit=3).axes
    u, ramp = values.lines[1].get_data()
    assert_allclose(ramp, np.clip(u, 0, 1))
    u, pull = slopes.lines[0].get_data()
    assert_allclose(pull, u > 0, atol=1e-9)


def test_the_boundary_and_the_margins_are_the_models():
    model = svmkit.compose().fit(*DATA)
    lines = contours(plot.boundary(DATA, "svm", scale=False).axes[0])
    for points, score in zip(lines, (0, -1, 1), strict=True):
        assert_allclose(model.decision_function(points), score, atol=1e-3)


def test_each_twin_plane_is_drawn_for_its_own_class():
    t, y = np.linspace(-1, 1, 60), np.arange(60) % 2
    X = np.column_stack([t, t * (2 * y - 1)]) + 0.01 * np.random.default_rng(0).normal(size=(60, 2))
    figure = plot.boundary((X, np.array(["down", "up"])[y]), "gepsvm")
    _, down, up = contours(figure.axes[0])
    assert_allclose(down[:, 1], -down[:, 0], atol=0.05)
    assert_allclose(up[:, 1], up[:, 0], atol=0.05)
    assert labels(figure)[-2:] == ["plane of down", "plane of up"]


def test_hollow_rows_are_those_that_the_model_discounts():
    X, y = DATA[0].copy(), DATA[1].astype(float)
    X[:3], y[:3], y[10:20] = [[9, -9], [10, -9], [9, -10]], 0, np.nan
    plain, robust = plot.boundary((X, y), ["ls_svm(class_weight={0: 0.2})", "robust_svm"], scale=False).axes
    weights = svmkit.compose("robust_svm").fit(X[y == y], y[y == y]).weights_
    assert not len(hollow(plain))
    assert sorted(hollow(robust).tolist()) == sorted(X[y == y][weights < 0.5].tolist())
    assert all(row in hollow(robust).tolist() for row in X[:3].tolist())


def test_a_regression_curve_lies_between_its_planes_in_the_targets_units():
    x = np.linspace(0, 1, 40)
    prediction, lower, upper = plot.boundary((x[:, None], 500 + 100 * x), "twin_svr").axes[0].lines
    assert_allclose(prediction.get_ydata(), 500 + 100 * prediction.get_xdata(), atol=1)
    assert_allclose((lower.get_ydata() + upper.get_ydata()) / 2, prediction.get_ydata())


def test_wider_data_is_shown_on_named_columns_or_its_components():
    assert plot.boundary("table.csv", axes=["c", "1"]).axes[0].get_ylabel() == "a"
    assert plot.boundary("table.csv").axes[0].get_xlabel().startswith("component 1 (")
    dump_svmlight_file(*make_data(classes=3), "light", zero_based=False)
    assert labels(plot.boundary("light"))[3:] == ["boundary"]
    assert plot.boundary("light", axes=["2", "5"]).axes[0].get_ylabel() == "index 5"
    assert labels(plot.boundary("table.csv", "one_class_svm")) == ["rows", "boundary"]


def test_convergence_ends_at_the_reports_figures():
    variants = ["svm(solver=pdprox)", "svm(loss=rescaled_hinge)"]
    gaps, rounds = plot.convergence(DATA, variants, scale=False).axes
    convex, bounded = (svmkit.compose(variant).fit(*DATA).report_ for variant in variants)
    seconds, gap = gaps.lines[0].get_data()
    assert (np.diff(seconds) > 0).all()
    assert gap[0] > 1e-4 > gap[-1] == pytest.approx(max(convex.gap, 1e-12))
    assert_allclose(rounds.lines[0].get_ydata(), bounded.history)


def test_a_path_shows_what_compare_gives_at_each_value():
    scores, support = plot.path(DATA, "svm", "flip=0.2", values=[10, 0.01], folds=3).axes
    expected = compare(DATA, ["svm(C=0.01)", "svm(C=10)"], "flip=0.2", folds=3, n_jobs=1).scores
    assert_allclose(scores.lines[0].get_xydata(), [(0.01, 100 * expected[0].mean), (10, 100 * expected[1].mean)])
    assert_allclose(support.lines[0].get_ydata(), [score.support_vectors for score in expected], atol=1)


@pytest.mark.parametrize("picture", ["boundary", "convergence", "path"])
def test_the_seed_is_a_whole_number(picture):
    with pytest.raises(svmkit.InputError, match="random_state must be a whole number of at least 0, not -1"):
        getattr(plot, picture)(DATA, "ls_svm", "flip=0.1", random_state=-1)


def test_a_path_is_not_flattered_by_folds_without_the_rare_class():
    scores, _ = plot.path((DATA[0], np.arange(60) < 2), "ls_svm", values=[1e-9], folds=3).axes
    assert scores.lines[-1].get_ydata() == [50]


@pytest.mark.parametrize(
    ("noises", "panels"),
    [
        (
            ["flip=0.2", "flip=0", "far=0.1"],
            {"flip (share of the rows)": [0, 0.2], "far (share of the rows)": [0, 0.1]},
        ),
        (["hide=0.9+flip=0", "hide=0.9+flip=0.1"], {"flip (share of the rows), with hide=0.9": [0, 0.1]}),
        (["clean", "features=2"], {"features (standard deviations)": [0, 2]}),
    ],
)
def test_scores_against_noise_get_a_panel_for_each_kind(noises, panels):
    figure = plot.noise(results(noises, data_sets=1))
    assert {axes.get_xlabel(): list(axes.lines[0].get_xdata()) for axes in figure.axes} == panels
    assert sorted(figure.axes[0].lines[1].get_ydata()) == pytest.approx([78, 80])


def test_the_diagram_joins_the_variants_within_the_critical_difference():
    bars = [line.get_xdata() for line in plot.ranks(results()).axes[0].lines if line.get_gid() == "clique"]
    assert_allclose(bars, [(1, 2), (2, 3)], atol=0.05)


def test_a_classifiers_curves_are_scikit_learns():
    X, y = DATA[0], np.where(DATA[0][:, 0] + np.sin(np.arange(60)) > 0.7, "ill", "well")
    model = svmkit.compose("ls_svm", probability=True).fit(X, y)
    ill, scores, given = y == "ill", -model.decision_function(X), model.predict(X) == "ill"
    curve, dot = plot.roc(model, X, y).axes[0].lines[:2]
    assert_allclose(curve.get_data(), metrics.roc_curve(ill, scores, drop_intermediate=False)[:2])
    assert_allclose(dot.get_xydata(), [(given[~ill].mean(), given[ill].mean())])
    recall, precision = plot.precision_recall(model, X, y).axes[0].lines[0].get_data()
    assert np.diff(recall) @ precision[1:] == pytest.approx(metrics.average_precision_score(ill, scores))
    promised, observed = plot.calibration(model, X, y).axes[0].lines[0].get_data()
    assert (promised.mean(), observed.mean()) == pytest.approx((model.predict_proba(X)[:, 0].mean(), ill.mean()))
    bars = plot.importance(model, X, y).axes[0].patches
    assert [bar.get_width() for bar in bars] == [it["importance"] for it in svmkit.inspect(model, X, y)["importance"]]


def test_a_pdf_has_no_type_3_font():
    for figure in (plot.loss("hinge"), plot.ranks(results())):
        figure.savefig("p.pdf")
        assert b"/Type3" not in (content := Path("p.pdf").read_bytes())
        assert b"/FontFile2" in content


def test_the_command_draws_a_stored_model():
    assert not CliRunner().invoke(app, ["fit", "table.csv", "--variant", "ls_svm", "-o", "m"]).exit_code
    assert run("precision-recall m table.csv -o p.svg").stdout == "p.svg\n"
    assert "--probability" in run("calibration m table.csv", code=2).stderr
    assert "MODEL DATA" in run("roc m", code=2).stderr


def test_names_are_drawn_as_typed():
    from matplotlib import rc_context

    names = ["_hidden", r"$\broken{$", "a\x1bb"]
    X, y = make_data(columns=2, classes=3)
    table = pd.DataFrame(X, columns=names[:2]), np.array(names)[y]
    result = results(names=names, data_sets=2)
    for figure in (plot.noise(result), plot.ranks(result), plot.boundary(table, dict.fromkeys(names, "ls_svm"))):
        with rc_context({"svg.fonttype": "none"}):
            figure.savefig("p.svg")
        assert all(f">{name}<" in Path("p.svg").read_text() for name in ("_hidden", r"$\broken{$", r"a\x1bb"))


@pytest.mark.parametrize(
    ("command", "file", "start"),
    [
        ("loss pinball(tau=0.3) --loss welsch --limit 2", "loss.png", b"\x89PNG"),
        (
            "boundary table.csv --axis a --axis b --kernel rbf --noise hide=0.5 --seed 1 --no-scale -o b.PDF",
            "b.PDF",
            b"%PDF",
        ),
        ("convergence table.csv --solver newton --solver smo --set C=3 -o c.svg", "c.svg", b"<?xml"),
        ("path table.csv --loss pinball --grid tau=0.1,0.5 --folds 2 --metric accuracy", "path.png", b"\x89PNG"),
        ("noise r.json", "noise.png", b"\x89PNG"),
        ("ranks r.json --noise flip=0.2", "ranks.png", b"\x89PNG"),
    ],
)
def test_the_command_draws_each_picture(command, file, start):
    Path("r.json").write_text(results(data_sets=2).to_json())
    assert run(command).stdout == f"{file}\n"
    assert Path(file).read_bytes().startswith(start)


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("boundry", "Did you mean 'boundary'"),
        ("loss hing", "Did you mean 'hinge'"),
        ("loss --kernel rbf", "--kernel does not apply"),
        ("loss -o loss.docx", ".png"),
        ("boundary table.csv --axis a", "two different columns"),
        ("boundary table.csv --axis a --axis kind", "not a numeric input"),
        ("boundary table.csv --noise flip=0,0.1", "one noise level"),
        ("path table.csv --variant nu_svm", "'C'"),
        ("path table.csv --grid loss=hinge,ramp", "finite numbers"),
        ("noise", "compare -o"),
        ("noise table.csv", "not a comparison"),
        ("noise r.json", "no noise"),
        ("ranks r.json", "two or more data sets"),
        ("ranks r.json --noise far=1", "clean"),
    ],
)
def test_bad_input_names_its_cause_and_writes_nothing(command, message):
    Path("r.json").write_text(results(["clean"], data_sets=1).to_json())
    assert message in run(command, code=2).stderr
    assert not list(Path().glob("*.png"))


def test_without_matplotlib_the_error_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    monkeypatch.delitem(sys.modules, "svmkit.plot")
    monkeypatch.delattr(svmkit, "plot")
    assert 'pip install "svmkit[plot]"' in run("loss", code=2).stderr


def test_the_readmes_picture_shows_what_it_says():
    script = runpy.run_path(str(Path(__file__).parents[2] / "tools" / "make_picture.py"))
    plain, robust = script["picture"]().axes
    assert (len(hollow(plain)), len(hollow(robust))) == (0, script["WRONG"])
    assert robust.get_title().split()[1] > plain.get_title().split()[1]
