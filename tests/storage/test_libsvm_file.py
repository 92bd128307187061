"""LIBSVM's model files, both ways. The tests that run `svm-train` and `svm-predict` skip without them."""

import json
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.datasets import dump_svmlight_file
from sklearn.metrics.pairwise import rbf_kernel
from typer.testing import CliRunner

import svmkit
from support import data_for, make_data, scores
from svmkit.cli import app

needs_libsvm = pytest.mark.skipif(
    not (shutil.which("svm-train") and shutil.which("svm-predict")), reason="needs svm-train and svm-predict on PATH"
)
TYPES = ["SVC", "NuSVC", "OneClassSVM", "SVR", "NuSVR"]
KERNELS = ["linear", "poly", "rbf", "sigmoid", "precomputed"]
LABELS = np.array([7, -2, 30, 4])
MODEL = """svm_type c_svc
kernel_type rbf
gamma 0.5
nr_class 2
total_sv 2
rho 0.25
label 5 3
probA -2.5
probB 0.1
nr_sv 1 1
SV
1.5 1:1 2:2 
-1.5 2:-1 
"""  # noqa: W291 (as svm-train ends its lines)


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def problem(name, kernel, classes=4):
    """Training rows, targets and new rows. Classes are noisy, so that votes tie."""
    X, y = make_data("regression" if "SVR" in name else "classification", rows=260, classes=classes)
    X = np.where(np.abs(X) < 0.3, 0, X) + 2 * (name == "OneClassSVM")
    y = y if "SVR" in name else np.ones(260) if name == "OneClassSVM" else LABELS[np.r_[y[:40], y[-40:], y[80:]]]
    train, new = X[:80], X[80:]
    return (rbf_kernel(train), y[:80], rbf_kernel(new, train)) if kernel == "precomputed" else (train, y[:80], new)


def dump(path, X, y=None, precomputed=False, zero_based=False):
    X = np.column_stack([np.arange(1, len(X) + 1), X]) if precomputed else X
    dump_svmlight_file(X, np.ones(len(X)) if y is None else y, path, zero_based=precomputed or zero_based)


def svm_train(options):
    subprocess.run(["svm-train", "-q", *options.split(), "train", "model"], check=True)


def svm_predict(model="model"):
    subprocess.run(["svm-predict", "-q", "test", model, "out"], check=True)
    return np.loadtxt("out")


def cli(command):
    result = CliRunner().invoke(app, [*command.split(), "--json"])
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout)


def cli_predict():
    return [row["prediction"] for row in cli("predict model test")]


@needs_libsvm
@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("name", TYPES)
def test_what_svm_train_wrote_predicts_as_in_svm_predict(name, kernel):
    X, y, new = problem(name, kernel)
    dump("train", X, y, kernel == "precomputed")
    dump("test", new, None, kernel == "precomputed")
    svm_train(f"-s {TYPES.index(name)} -t {KERNELS.index(kernel)} -g 0.1 -r 0.3 -d 2 -n 0.4")
    model, expected = svmkit.load("model"), svm_predict()
    assert (type(model).__name__, model.kernel) == (name, kernel)
    for predicted in (model.predict(new), model.predict(sparse.csr_matrix(new)), cli_predict()):
        assert_allclose(predicted, expected, atol=1e-9)
    svmkit.save(model, "copy.svmkit")
    svmkit.save(svmkit.load("copy.svmkit"), "copy", format="libsvm")
    assert_allclose(svm_predict("copy"), expected, atol=1e-9)


@needs_libsvm
@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_a_loaded_classifier_has_the_attributes_of_a_fitted_one(kernel, classes):
    X, y, new = problem("SVC", kernel, classes)
    dump("train", X, y)
    svm_train(f"-t {KERNELS.index(kernel)} -g 0.3 -e 1e-7 -b 1")
    loaded, fitted = svmkit.load("model"), svmkit.SVC(kernel=kernel, gamma=0.3, tol=1e-7).fit(sparse.csr_array(X), y)
    assert_array_equal(loaded.classes_, fitted.classes_)
    assert_array_equal(loaded.n_support_, fitted.n_support_)
    assert_allclose(loaded.intercept_, fitted.intercept_, atol=1e-4)
    assert_allclose(loaded.decision_function(new), fitted.decision_function(new), atol=1e-4)
    assert_allclose(loaded.dual_coef_.toarray(), fitted.dual_coef_.toarray(), atol=1e-3)
    assert_allclose(loaded.support_vectors_.toarray(), fitted.support_vectors_.toarray(), atol=1e-6)
    assert not any(hasattr(loaded, name) for name in ("support_", "n_iter_", "report_"))


@needs_libsvm
def test_tied_votes_follow_the_files_order_of_labels():
    random = np.random.default_rng(0)
    new = random.normal(size=(300, 2))
    dump("train", random.normal(size=(60, 2)), LABELS[np.arange(60) % 4])
    dump("test", new)
    svm_train("-g 2")
    model = svmkit.load("model")
    assert_array_equal(model.predict(new), svm_predict())
    first_of_the_sorted = model.classes_[model.decision_function(new).round().argmax(axis=1)]
    assert (first_of_the_sorted != svm_predict()).any()


@needs_libsvm
@pytest.mark.parametrize("kernel", KERNELS[:4])
@pytest.mark.parametrize("zero_based", [False, True])
def test_rows_that_are_wider_or_narrower_than_the_model(kernel, zero_based):
    X, y, new = problem("SVR", kernel)
    dump("train", X[:, :3], y, zero_based=zero_based)
    svm_train(f"-s 3 -t {KERNELS.index(kernel)}")
    for rows in (new, new[:, :2]):
        dump("test", rows, zero_based=zero_based)
        assert_allclose(svmkit.load("model").predict(rows), svm_predict(), atol=1e-9)
        # The file's own index counts, whichever base the training file had.
        for test_base in (False, True):
            dump("test", rows, zero_based=test_base)
            assert_allclose(cli_predict(), svm_predict(), atol=1e-9)


@needs_libsvm
def test_evaluate_scores_a_libsvm_model():
    X, y, _ = problem("SVC", "rbf")
    dump("train", X, y)
    dump("test", X, y)
    svm_train("")
    assert cli("evaluate model test")["accuracy"] == np.mean(svm_predict() == y)
    svm_train("-s 3")
    assert cli("evaluate model test")["rmse"] == pytest.approx(np.sqrt(np.mean((svm_predict() - y) ** 2)))
    svm_train("-s 2")
    dump("test", X + 0.1)
    assert cli("evaluate model test")["outlier_share"] == np.mean(svm_predict() < 0)


@needs_libsvm
def test_a_model_without_support_vectors_or_with_one_class():
    X, _, new = problem("SVR", "rbf")
    dump("train", X, np.full(len(X), 3))
    dump("test", new)
    for kernel in (0, 2):
        svm_train(f"-s 3 -t {kernel}")
        assert_allclose(svmkit.load("model").predict(new), 3)
        svmkit.save(svmkit.SVR(kernel=KERNELS[kernel]).fit(X, np.full(len(X), 3)), "model", format="libsvm")
        assert_allclose(svm_predict(), 3)
    svm_train("")
    with pytest.raises(svmkit.InputError, match="only one class"):
        svmkit.load("model")


@needs_libsvm
@pytest.mark.filterwarnings("ignore:At nu=0.5 the classes overlap")
@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("name", TYPES)
def test_svm_predict_agrees_with_a_saved_drop_in(name, kernel):
    X, y, new = problem(name, kernel)
    model = getattr(svmkit, name)(kernel=kernel, degree=2, gamma=0.05, coef0=0.3).fit(X, y)
    svmkit.save(model, "model", format="libsvm")
    dump("test", new, None, kernel == "precomputed")
    assert_allclose(svm_predict(), model.predict(new), atol=1e-9)
    loaded = svmkit.load("model")
    assert type(loaded) is type(model)
    assert_allclose(scores(loaded, new), scores(model, new), atol=1e-9)


@needs_libsvm
@pytest.mark.parametrize(
    "variant",
    [
        "svm(regularizer=l1)",
        "svm(kernel=rbf, intercept=penalized)",
        "svm(kernel=rbf, loss=pinball(0.3))",
        "svm(kernel=nystroem(rank=9))",
        "ls_svm(kernel=polynomial(coef0=1))",
        "proximal_svm(kernel=rbf)",
        "svr(loss=huber, kernel=rbf)",
        "one_class_svm",
    ],
)
@pytest.mark.parametrize("classes", [2, 4])
def test_svm_predict_agrees_with_a_saved_composition(variant, classes):
    X, y = data_for(variant, rows=160, classes=classes)
    model = svmkit.compose(variant)
    model.fit(X[:60], LABELS[y[:60]].astype(float) if model.task == "classification" else y[:60])
    svmkit.save(model, "model", format="libsvm")
    dump("test", new := X[60:])
    assert_allclose(scores(svmkit.load("model"), new), scores(model, new), atol=1e-9)
    untied = np.ones(len(new), bool)
    if model.task == "classification" and classes > 2:
        untied = np.diff(np.sort(scores(model, new).round()))[:, -1] > 0
        assert int(Path("model").read_text().split("total_sv")[1].split()[0]) <= 60
    assert untied.mean() > 0.7
    assert_allclose(svm_predict()[untied], model.predict(new)[untied], atol=1e-9)


@pytest.mark.parametrize("content", [MODEL.encode(), b"\xef\xbb\xbf" + MODEL.replace("\n", "\r\n").encode() + b"\r\n"])
def test_a_small_model_scores_by_its_formula(content):
    Path("model").write_bytes(content)
    model, row = svmkit.load("model"), np.array([[0.5, 1.0, 0.7]])
    for_five = rbf_kernel(row, [[1, 2, 0], [0, -1, 0]], gamma=0.5) @ [1.5, -1.5] - 0.25
    assert (model.classes_.tolist(), model.predict(row).tolist()) == ([3, 5], [5])
    assert_allclose(model.decision_function(row), for_five)


def test_every_cut_is_noticed():
    for size in range(len("svm_type"), len(MODEL)):
        Path("model").write_text(MODEL[:size])
        with pytest.raises(svmkit.InputError, match="truncated or damaged"):
            svmkit.load("model")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("c_svc", "d_svc", "svm_type is 'd_svc'"),
        ("rbf", "wavelet", "kernel_type is 'wavelet'"),
        ("rbf", "precomputed", "must be 0:n"),
        ("gamma 0.5\n", "", "no line gamma"),
        ("gamma 0.5", "gamma -1", "gamma must be"),
        ("gamma", "gamme", "line 3 starts with 'gamme'"),
        ("nr_class 2", "nr_class 2000000000", "rho has 1 values"),
        ("nr_class 2", "nr_class 0", "cannot have nr_class 0"),
        ("total_sv 2", "total_sv 3", "has 2 support vectors, but total_sv is 3"),
        ("rho 0.25", "rho nan", "rho has a value that is not finite"),
        ("label 5 3", "label 5 5", "a label twice"),
        ("label 5 3", "label 5 3.5", "whole numbers"),
        ("nr_sv 1 1", "nr_sv 2 1", "do not add up"),
        ("1.5 1:1", "1:1", "line 12 has a value that is not a number"),
        ("2:2", "2:", "line 12 is not"),
        ("2:2", "1:2", "line 12 must increase"),
        ("2:2", "2000000000000:2", "at most 100,000,000"),
        ("2:2", "2:\udcff", "can't decode"),
    ],
)
def test_damage_is_named(old, new, message):
    Path("model").write_text(MODEL.replace(old, new), encoding="utf-8", errors="surrogateescape")
    with pytest.raises(svmkit.InputError, match=f"LIBSVM model .* damaged: .*{message}"):
        svmkit.load("model")


def test_a_model_of_another_form_is_refused_with_the_cause():
    X, y = make_data(classes=3)
    dump("train", X, y)
    cli("fit train -o table.svmkit")
    against_the_rest = svmkit.compose(multiclass="ovr").fit(X, y)
    for model, cause in [
        (svmkit.compose("twin_svm").fit(X, y), "two planes"),
        (svmkit.compose(kernel="laplacian").fit(X, y), "lacks the kernel laplacian"),
        (svmkit.compose(kernel=rbf_kernel).fit(X, y), "lacks the kernel callable"),
        (svmkit.SVC(kernel=rbf_kernel).fit(X, y), "kernel is a function"),
        (svmkit.SVC().fit(X, np.array(list("abc"))[y]), "whole numbers, and 'a' is not"),
        (svmkit.SVC().fit(X, y > 0), "whole numbers, and False is not"),
        (svmkit.SVC().fit(X, y * 2**40), "32-bit"),
        (svmkit.load("table.svmkit"), "preprocessing"),
        (against_the_rest, "against the rest"),
        (svmkit.SVC(), "not fitted"),
    ]:
        with pytest.raises(svmkit.SvmkitError, match=cause):
            svmkit.save(model, "model", format="libsvm")
    with pytest.raises(svmkit.InputError, match="Did you mean 'libsvm'"):
        svmkit.save(against_the_rest, "model", format="LIBSVM")
    assert not Path("model").exists()


def test_a_files_sigmoid_gives_the_probability_of_its_first_label():
    Path("model").write_text(MODEL)
    model, X = svmkit.load("model"), np.array([[1.0, 2.0], [0.0, -1.0]])
    assert_allclose(model.predict_proba(X)[:, 1], 1 / (1 + np.exp(-2.5 * model.decision_function(X) + 0.1)))


@pytest.mark.parametrize("lines", ["probA nan\n", "probA 1 2\n", "", "probA 1\nprobA 2\n"])
def test_a_damaged_sigmoid_is_refused(lines):
    Path("model").write_text(MODEL.replace("probA -2.5\n", lines))
    with pytest.raises(svmkit.InputError, match=r"damaged.*probA"):
        svmkit.load("model")


@needs_libsvm
@pytest.mark.parametrize("classes", [2, 4])
def test_probabilities_are_those_of_svm_predict(classes):
    def theirs(file):
        subprocess.run(["svm-predict", "-q", "-b", "1", "test", file, "out"], check=True)
        labels = np.loadtxt("out", str, max_rows=1)[1:].astype(int)
        return np.loadtxt("out", skiprows=1)[:, 1:][:, labels.argsort()]

    X, y, new = problem("SVC", "rbf", classes)
    dump("train", X, y)
    dump("test", new)
    svm_train("-b 1")
    svmkit.save(model := svmkit.load("model"), "copy", format="libsvm")
    # LIBSVM's coupling stops at a residual of 0.005/classes.
    assert_allclose(model.predict_proba(new), theirs("model"), atol=5e-3)
    assert_allclose(theirs("copy"), theirs("model"), atol=1e-5)
    if classes == 2:
        for ours in (svmkit.SVC(probability=True), svmkit.compose(probability=True)):
            svmkit.save(ours.fit(X, y), "ours", format="libsvm")
            assert_allclose(ours.predict_proba(new), theirs("ours"), atol=1e-5)
