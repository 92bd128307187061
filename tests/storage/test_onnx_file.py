"""onnxruntime gives what svmkit gives."""

import json
import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import stored
import svmkit
from image_support import run
from support import build, make_data, specs
from svmkit import InputError, TableModel, compose

onnx = pytest.importorskip("onnx")
runtime = pytest.importorskip("onnxruntime")

METHODS = {
    "prediction": "predict",
    "probabilities": "predict_proba",
    "scores": "decision_function",
    "interval": "predict_interval",
}


def session_of(content):
    options = runtime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    return runtime.InferenceSession(content, options)


@pytest.fixture
def exported(tmp_path):
    """A function from a model to the function that runs its file."""

    def export(model):
        svmkit.save(model, path := tmp_path / "model.onnx", format="onnx")
        onnx.checker.check_model(path, full_check=True)
        session = session_of(path.read_bytes())

        def column(X, given):
            if given.name == "X":
                return np.asarray(svmkit.dense(X) if sparse.issparse(X) else X, float)
            cells = X[[given.name]]
            return cells.to_numpy(float) if "double" in given.type else cells.fillna("").astype(str).to_numpy(object)

        def outputs(X):
            found = session.run(None, {given.name: column(X, given) for given in session.get_inputs()})
            return {output.name: value for output, value in zip(session.get_outputs(), found, strict=True)}

        return outputs

    return export


def assert_agree(model, outputs, X):
    found, wanted = outputs(X), {}
    for name, result in ((name, getattr(model, own)(X)) for name, own in METHODS.items() if hasattr(model, own)):
        wanted |= {f"{name}_{k}": own for k, own in enumerate(result)} if isinstance(result, list) else {name: result}
    assert list(found) == list(wanted)
    for value, expected in zip(found.values(), wanted.values(), strict=True):
        assert value.shape == expected.shape
        if expected.dtype.kind == "f":
            np.testing.assert_allclose(value, expected, rtol=1e-9, atol=1e-7)
        else:
            assert value.tolist() == expected.tolist()


@pytest.mark.filterwarnings("ignore:.*(feature names|no training category)")
@pytest.mark.parametrize(
    "file", sorted([*stored.FOLDER.glob("*.svmkit"), *stored.FOLDER.glob("*.libsvm")]), ids=lambda f: f.name
)
def test_every_stored_model(file, exported):
    """These have every formulation, drop-in, calibration and encoder."""
    model, rows = svmkit.load(file), json.loads(stored.expectation(file).read_bytes())["rows"]
    X = pd.DataFrame(rows) if isinstance(rows, dict) else np.array(rows)
    if not isinstance(rows, dict) and not isinstance(model, TableModel):
        X = np.vstack([X, X.mean() + np.random.default_rng(0).normal(size=(50, X.shape[1]))])
    assert_agree(model, exported(model), X)


@pytest.mark.parametrize("kernel", [spec for spec in specs("kernel") if not build("kernel", spec).pairwise])
def test_every_kernel_on_badly_scaled_columns(kernel, exported):
    X, y = make_data(rows=60, columns=3, classes=3)
    frame = pd.DataFrame(X * [1e-6, 1, 1e5] + [1, 1.7e9, 0], columns=[*"abc"])
    model = TableModel(compose("ls_svm", kernel=kernel)).fit(frame[:40], y[:40])
    assert_agree(model, exported(model), frame)


@pytest.mark.parametrize("kernel", ["rbf", "polynomial", "nystroem(laplacian, 9)", "fuzzy_rules(4)"])
def test_a_ball_with_each_kernels_diagonal(kernel, exported):
    X = make_data(rows=30)[0]
    assert_agree(model := compose("svdd", kernel=kernel).fit(X), exported(model), 1.1 * X)


def test_distances_far_from_the_origin_and_rows_in_several_tiles(exported):
    X, y = make_data(rows=9000, columns=3)
    model = compose("ls_svm", kernel="rbf").fit(X[:300] + 1e9, y[:300])
    outputs = exported(model)
    assert_agree(model, outputs, X + 1e9)
    assert_agree(model, outputs, X[:1] + 1e9)
    assert outputs(X[:0])["prediction"].shape == (0,)


@pytest.mark.parametrize("kernel", ["rbf", "laplacian"])
def test_sparse_centres_stay_sparse(kernel, exported, tmp_path):
    X = sparse.random_array((80, 20_000), density=0.001, format="csr", rng=0)
    model = compose(kernel=kernel, gamma=0.05).fit(X[:70], np.arange(70) % 2)
    assert_agree(model, exported(model), X)
    assert (tmp_path / "model.onnx").stat().st_size < 200_000


@pytest.mark.parametrize("model", [compose("ls_svm", kernel="rbf", probability=True), compose("ls_svr", interval=0.8)])
def test_a_y_of_several_columns(model, exported):
    X, y = make_data(rows=40, columns=3, classes=3)
    y, frame = np.column_stack([y, 100 * (X[:, 0] > 0)]), pd.DataFrame(X, columns=[*"abc"])
    assert_agree(model.fit(X, y), exported(model), X)
    assert_agree(table := TableModel(model).fit(frame, y), exported(table), frame)


def test_a_model_without_support_vectors(exported):
    X = make_data(rows=20, columns=3)[0]
    model = compose("svr", kernel="rbf").fit(X, np.full(20, 3.0))
    assert_agree(model, exported(model), X)


def test_nan_fails_the_run_and_gives_no_label(exported):
    with pytest.raises(Exception, match="the input holds NaN"):
        exported(compose().fit(*make_data(rows=20, columns=2)))(np.array([[np.nan, 0]]))


DATES = [
    *(
        "2024-02-29",
        "2024-03-01T17:30:15.5Z",
        "2023-12-31 23:59:00-05:30",
        "2024/1/5 7:05+01",
        "31.01.2024",
        "20240131",
    ),
    *("03/04/2024 12:10 AM", "3-4-69 1:00:01 p.m.", "Tue, 5 March 2024 08:00:00 GMT", "Mar 5th, 2024", "Sept 2023", ""),
    *("2024-07", " 1900-03-01 ", "NaT"),
]
TEXTS = [
    *(
        "The CAT sat, the cat ran!",
        "",
        "N/A",
        "unknown words only",
        "ÉLAN e\u0301lan élan",
        "ΟΔΟΣ οδος",
        "猫 dog🙂",
        "?!",
    ),
    "dog\n\tdog\u00a0n a",
]
COLOURS = ["red", " Red ", "ÉCRU", "a", "A", "1.0", "", "unseen", "NA", "1"]


@pytest.mark.filterwarnings("ignore:.*no training category")
def test_a_table_of_text_dates_categories_and_gaps(exported):
    random, words = np.random.default_rng(0), ["the", "cat", "sat", "ran", "dog", "élan", "οδος", "猫", "🙂", "n", "a"]
    times = pd.Timestamp("2022-01-01") + pd.to_timedelta(random.integers(10**8, size=80), "s")
    frame = pd.DataFrame(
        {
            "note": [" ".join(random.choice(words, 9)) for _ in times],
            "when": times.strftime("%m/%d/%Y %H:%M"),
            "colour": random.choice(["red", "écru", "a", "1"], 80),
            "prediction": random.normal(size=80),
        }
    )
    model = TableModel(compose("ls_svr", interval=0.8)).fit(frame, 100 * random.normal(size=80))
    cells = {"note": TEXTS, "when": DATES, "colour": COLOURS, "prediction": [1.0, np.nan]}
    new = pd.DataFrame({name: np.resize(np.array(some, object), len(DATES)) for name, some in cells.items()})
    outputs = exported(model)
    for rows in (frame, new, new[1:2], new[11:12]):
        np.testing.assert_allclose(outputs(rows)["prediction_"], model.predict(rows), rtol=1e-9)
        np.testing.assert_allclose(outputs(rows)["interval"], model.predict_interval(rows), rtol=1e-9)
    for date in ("2023-02-29", "13/13/2024", "soon"):
        with pytest.raises(Exception, match="a cell of when is not a date"):
            outputs(new.assign(when=date))


@dataclass(frozen=True)
class Cosine(svmkit.Kernel):
    """cos(x − z), on the first column."""

    name = "cosine"

    def __call__(self, X, Z):
        return np.cos(X[:, :1] - Z[:, 0])


class ExportedCosine(Cosine):
    """The same, and it says how it is exported."""

    name = "exported_cosine"

    def exported(self, X, Z):
        return self(X, Z)


class Doubled(type(build("kernel", "laplacian"))):
    """It inherits an export that is not its own."""

    name = "doubled"

    def __call__(self, X, Z):
        return 2 * super().__call__(X, Z)


class Ranked(type(build("formulation", "margin"))):
    """A decision that no graph can follow."""

    name = "ranked"

    def decide(self, scores, norms):
        return scores[:, 0] - np.median(scores)


def test_a_plugin_says_how_it_is_exported_or_is_refused_by_name(exported, tmp_path):
    X, y = make_data(rows=30, columns=2)
    model = compose(kernel=ExportedCosine()).fit(X, y)
    assert_agree(model, exported(model), X)
    before = (tmp_path / "model.onnx").read_bytes()
    for model, message in [
        (compose(kernel=Cosine()), "the kernel cosine: it has no method exported"),
        (compose(kernel=Doubled()), "the kernel doubled: .* other values"),
        (compose(formulation=Ranked()), "the formulation ranked: it calls median"),
        (svmkit.SVC(kernel=lambda A, B: A @ B.T), "its kernel is a function"),
    ]:
        with pytest.raises(InputError, match=message):
            exported(model.fit(X, y))
    assert (tmp_path / "model.onnx").read_bytes() == before


def test_the_command_lists_the_inputs_and_replaces_only_an_onnx_file(tmp_path):
    model, path = stored.FOLDER / "table_classes.svmkit", tmp_path / "model.onnx"
    assert "colour: string, rows × 1" in run("export", model, "-o", path).stdout
    told = json.loads(run("export", model, "-o", path, "--json").stdout)
    assert [given["name"] for given in told["inputs"]] == [given.name for given in session_of(str(path)).get_inputs()]
    (path := tmp_path / "rows.csv").write_text("a,b\n")
    assert "not an ONNX model" in run("export", model, "-o", path, code=2).stderr
    assert "svmkit export" in run("predict", tmp_path / "model.onnx", path, code=2).stderr


@pytest.mark.parametrize(
    ("model", "options"),
    [
        (compose(kernel="laplacian", probability=True), {"options": {"zipmap": False}}),
        (svmkit.SVC(), {"target_opset": 12}),
        (svmkit.LinearSVC(), {}),
        (svmkit.LinearSVC(C=2), {}),  # whose type is registered by now
        (TableModel(compose("ls_svr")), {}),
        (compose("svr", kernel="rbf", interval=0.8), {"target_opset": 17}),
        (compose("one_class_svm"), {}),
    ],
)
def test_skl2onnx_converts_a_pipeline(model, options):
    skl2onnx = pytest.importorskip("skl2onnx")
    X, y = make_data(rows=150, columns=3, classes=3)
    X, y = X.astype(np.float32), y if model.task == "regression" else np.array([*"abc"])[y]
    pipeline, X = make_pipeline(StandardScaler(), model).fit(X[20:], y[20:]), X[:20]
    found = session_of(skl2onnx.to_onnx(pipeline, X[:1], **options).SerializeToString()).run(None, {"X": X})
    methods = [method for method in METHODS.values() if hasattr(model, method)]
    for value, method in zip(found, methods, strict=True):
        expected = getattr(model, method)(pipeline[0].transform(X))
        assert value == pytest.approx(expected, abs=1e-4) if value.dtype.kind == "f" else (value == expected).all()


@pytest.mark.usefixtures("scratch")
def test_the_manuals_python_runs(capsys):
    pytest.importorskip("skl2onnx")
    page = (Path(__file__).parents[2] / "docs" / "onnx.md").read_text(encoding="utf-8")
    exec("".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL)), names := {})
    assert capsys.readouterr().out == "['yes' 'no']\n"
    svmkit.save(compose(kernel=names["Cauchy"]()).fit(*make_data(rows=20)), "model.onnx", format="onnx")
