"""Write the stored files that fixtures/stored lacks, each beside what it must give: python tests/make_fixtures.py

A fixture stands for users' files, so one that exists is never written again. Give a new case a new name.
"""

import json
import shutil
from contextlib import chdir
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.datasets import dump_svmlight_file

import stored
import svmkit
from image_support import class_folders, run
from support import build, make_data
from svmkit import compose

X, TWO = make_data(rows=18, columns=3)
THREE = make_data(rows=18, columns=3, classes=3)[1]
TARGET = make_data("regression", rows=18, columns=3)[1]
NEW = make_data(rows=4, columns=3, seed=1)[0].round(2)
WORDS = np.array(["ash", "élm", "$oak"], object)[THREE]
SPARSE = sparse.csr_array(X * (abs(X) > 0.3))
FRAME = pd.DataFrame(X, columns=["a", "b", "c"])
TABLE = FRAME.assign(c=FRAME.c.where(FRAME.index % 5 > 0), colour=["red", "green", "blue"] * 6)
NEW_TABLE = {"colour": ["red", "blue", None], "c": [0.5, None, 1.0], "b": [0.1, -1.0, 2.0], "a": [1.0, 0.0, -1.5]}


DIARY = pd.DataFrame(
    {
        "when": pd.date_range("2023-01-01", periods=18, freq="701h").strftime("%m/%d/%Y %H:%M"),
        "note": [f"An {tree} tree, of {row} years" for row, tree in enumerate(WORDS)],
        "a": X[:, 0],
    }
)
NEW_DIARY = {"when": ["03/04/2024 10:00", None, "2025-01-31"], "note": ["ÉLM élm tree", "ash", None], "a": [0.5, 1, -1]}


def hidden(y, marker=np.nan):
    return np.where(np.arange(len(y)) % 4, y, marker)


def fitted(model, y, X=X, rows=NEW):
    """A case that is saved from Python. It is held to what the model gave before it was saved."""

    def write(file):
        svmkit.save(model.fit(X, y, 1.0 + np.arange(len(y)) % 2), file)
        return stored.of_model(model, stored.plain(rows))

    return write


def for_libsvm(model, y, X=X, rows=NEW):
    """LIBSVM's format records less than a model has, but the predictions must be the model's."""

    def write(file):
        svmkit.save(model.fit(X, y), file, format="libsvm")
        return stored.of_model(svmkit.load(file), stored.plain(rows)) | {"predict": model.predict(rows).tolist()}

    return write


def from_partitions(file):
    """What has an entry for each row stays on the workers, and is not stored."""
    import dask.array as da

    model = compose(kernel="nystroem(rank=5)").fit(da.from_array(X, chunks=(7, -1)), da.from_array(TWO, chunks=7))
    svmkit.save(model, file)
    kept = {"decision_function": model.decision_function(NEW), "report_": model.report_}
    return stored.of_model(svmkit.load(file), NEW.tolist()) | stored.plain(kept)


def saved_again(file):
    """Format 1's calibration in a file of format 2, held to what the first file gave."""
    svmkit.save(svmkit.load(first := stored.FOLDER / "probability.svmkit"), file)
    return json.loads(stored.expectation(first).read_bytes())


def from_command(data, options, rows, file):
    report = json.loads(run("fit", data(), *options.split(), "-o", file, "--json").stdout)
    found = stored.of_model(svmkit.load(file), stored.plain(rows))
    return found | {"report_": {name: report[name] for name in found["report_"]}}


def table(y):
    TABLE.assign(y=y).to_csv("table.csv", index=False)
    return "table.csv"


def svmlight():
    dump_svmlight_file(SPARSE.toarray(), TWO, "rows.svmlight", zero_based=False)
    return "rows.svmlight"


def embedded(file="features.npz"):
    images = class_folders(Path("images"), each=2)
    names = sorted(path.name for path in images.rglob("*.png"))
    pd.DataFrame({"file": names, "label": [*"aab", None], "patient": [7, 7, 8, 9]}).to_csv("labels.csv", index=False)
    run("embed", images, "--backbone", "pixels", "--labels", "labels.csv", "-o", file)
    return file


def of_images(file):
    run("fit", embedded(), "-o", file)
    found = stored.of_model(svmkit.load(file), [[0.25] * 768])
    return found | {"printed": run("predict", file, "images").stdout}


def comparison(file):
    variants = {"LS": "ls_svm", "failing": "svm(constraints=monotone(increasing=[lost]))"}
    data = {"two": (X, TWO), "three": (X, THREE)}
    result = svmkit.compare(data, variants, "flip=0,0.2", tune=True, grid={"C": [1, 10]}, folds=2, n_jobs=1)
    file.write_text(result.to_json(), encoding="utf-8")
    return stored.of_comparison(result)


CASES = {
    "margin.svmkit": fitted(compose("svm", C=2), TWO),
    "residual.svmkit": fitted(compose("svr", kernel="rbf"), TARGET),
    "scaled_residual.svmkit": fitted(compose("robust_svr"), TARGET),
    "proximal.svmkit": fitted(compose("proximal_svm", kernel="sigmoid"), TWO),
    "transductive.svmkit": fitted(compose("transductive_svm", unlabeled=-1), hidden(TWO, -1)),
    "nu_margin.svmkit": fitted(compose("nu_svm", kernel="polynomial(degree=2, coef0=1)"), TWO),
    "nu_residual.svmkit": fitted(compose("nu_svr"), TARGET),
    "one_class.svmkit": fitted(compose("one_class_svm"), TWO),
    "twin.svmkit": fitted(compose("twin_svm", kernel="rbf"), THREE),
    "twin_bounds.svmkit": fitted(compose("res_tsvr"), TARGET),
    "eigen_ratio.svmkit": fitted(compose("gepsvm"), TWO),
    "eigen_pencil.svmkit": fitted(compose("regularized_gepsvm"), THREE),
    "eigen_difference.svmkit": fitted(compose("improved_gepsvm", kernel="laplacian"), TWO),
    "nystroem.svmkit": fitted(compose(kernel="nystroem(rank=5)", random_state=np.random.RandomState(3)), THREE),
    "precomputed.svmkit": fitted(compose(kernel="precomputed"), TWO, X @ X.T, NEW @ X.T),
    "sparse.svmkit": fitted(compose(kernel="rbf"), TWO.astype(bool), SPARSE),
    "one_vs_rest.svmkit": fitted(compose("pin_tsvm", kernel="rbf"), hidden(THREE)),
    "probability.svmkit": fitted(compose(kernel="rbf", probability=True), WORDS, FRAME, FRAME[:3].to_dict("list")),
    "weighting.svmkit": fitted(compose("fuzzy_svm", prune=0.1, class_weight={0: 2, 1: 1}), TWO),
    "instances.svmkit": fitted(
        compose(
            loss=build("loss", "rescaled_hinge(eta=0.3)"),
            regularizer=build("regularizer", "elastic_net"),
            constraints=(build("constraint", "box(upper=0.5)"), "linear([[1, 1, 0]], upper=0.6)"),
            solver=build("solver", "hq(start=leverage)"),
            intercept="penalized",
        ),
        TWO,
    ),
    "partitions.svmkit": from_partitions,
    "SVC.svmkit": fitted(svmkit.SVC(probability=True, class_weight="balanced"), WORDS),
    "SVC_linear.svmkit": fitted(svmkit.SVC(kernel="linear"), THREE, SPARSE),
    "NuSVC.svmkit": fitted(svmkit.NuSVC(kernel="poly", decision_function_shape="ovo"), THREE),
    "SVR.svmkit": fitted(svmkit.SVR(kernel="linear"), TARGET),
    "NuSVR.svmkit": fitted(svmkit.NuSVR(kernel="precomputed"), TARGET, X @ X.T, NEW @ X.T),
    "OneClassSVM.svmkit": fitted(svmkit.OneClassSVM(nu=0.3), TWO),
    "table_classes.svmkit": partial(from_command, partial(table, WORDS), "--kernel rbf --probability", NEW_TABLE),
    "table_numbers.svmkit": partial(from_command, partial(table, 50 + 9 * TARGET), "--variant svr", NEW_TABLE),
    "table_outliers.svmkit": partial(from_command, partial(table, TWO), "--variant one_class_svm", NEW_TABLE),
    "svmlight.svmkit": partial(from_command, svmlight, "--kernel rbf", NEW),
    "images.svmkit": of_images,
    "table_text_and_dates.svmkit": fitted(svmkit.TableModel(compose(), ignore=["a"]), THREE, DIARY, NEW_DIARY),
    "table_targets.svmkit": fitted(svmkit.TableModel(compose("ls_svr")), np.c_[TARGET, 90 * TWO], DIARY, NEW_DIARY),
    "table_drop_in.svmkit": fitted(svmkit.TableModel(svmkit.SVR(), scale=False), TARGET, DIARY, NEW_DIARY),
    "ovr.svmkit": fitted(compose(kernel="rbf", multiclass="ovr"), WORDS),
    "labels.svmkit": fitted(compose(kernel="rbf", probability=True), np.column_stack([TWO, THREE])),
    "targets.svmkit": fitted(compose("svr", interval=0.8), np.column_stack([TARGET, TARGET**2])),
    "sigmoid.svmkit": fitted(compose(probability=True), TWO),
    "sigmoids.svmkit": fitted(compose(kernel="rbf", C=10, probability=True), WORDS),
    "sigmoids_one_vs_rest.svmkit": fitted(compose("transductive_svm", probability=True), hidden(THREE)),
    "SVC_sigmoids.svmkit": fitted(svmkit.SVC(probability=True, class_weight="balanced"), WORDS),
    "label_noise.svmkit": fitted(compose("robust_svm"), THREE),
    "recall.svmkit": fitted(compose("twin_svm", recall=0.8, positive=0, probability=True), TWO),
    "table_recall.svmkit": partial(from_command, partial(table, TWO), "--recall 0.8 --kernel rbf", NEW_TABLE),
    "table_interval.svmkit": partial(from_command, partial(table, 50 + 9 * TARGET), "--interval 0.8", NEW_TABLE),
    "LinearSVC.svmkit": fitted(svmkit.LinearSVC(class_weight={"ash": 2}), WORDS, FRAME, FRAME[:3].to_dict("list")),
    "LinearSVR.svmkit": fitted(svmkit.LinearSVR(loss="squared_epsilon_insensitive", fit_intercept=False), TARGET),
    "softmax_saved_again.svmkit": saved_again,
    "uncertain.svmkit": fitted(compose("uncertain_svm", norm=np.inf, radius=0.05), THREE),
    "wasserstein.svmkit": fitted(compose("wasserstein_svm", kernel="rbf"), TWO),
    "fuzzy_rules.svmkit": fitted(compose("fuzzy_neural_svm", rules=5), WORDS),
    "ordinal.svmkit": fitted(compose("ordinal_svm", loss="hinge", kernel="rbf", order=["ash", "élm", "$oak"]), WORDS),
    "pairwise.svmkit": fitted(compose("rank_svm", kernel="rbf"), THREE),
    "ball.svmkit": fitted(compose("svdd", kernel="linear", nu=0.3), TWO),
    "table_grades.svmkit": partial(
        from_command, partial(table, THREE + 8), "--variant ordinal_svm --loss hinge", NEW_TABLE
    ),
    "table_ranking.svmkit": partial(from_command, partial(table, THREE), "--task ranking --group colour", NEW_TABLE),
    "c_svc_probability.libsvm": for_libsvm(svmkit.SVC(probability=True), TWO),
    "c_svc.libsvm": for_libsvm(svmkit.SVC(), THREE),
    "c_svc_linear.libsvm": for_libsvm(compose(regularizer="l1"), TWO),
    "nu_svc.libsvm": for_libsvm(svmkit.NuSVC(kernel="poly"), TWO),
    "epsilon_svr.libsvm": for_libsvm(svmkit.SVR(kernel="sigmoid"), TARGET),
    "nu_svr.libsvm": for_libsvm(svmkit.NuSVR(kernel="precomputed"), TARGET, X @ X.T, NEW @ X.T),
    "one_class.libsvm": for_libsvm(svmkit.OneClassSVM(), TWO),
    "features.npz": lambda file: stored.of_features(embedded(file)),
    "comparison.json": comparison,
}


def make(folder, cases):
    for name, write in cases.items():
        if (folder / name).exists() or stored.expectation(folder / name).exists():
            continue
        with TemporaryDirectory() as scratch, chdir(scratch):
            lines = [f"{json.dumps(key)}: {json.dumps(value)}" for key, value in write(Path(name)).items()]
            shutil.copy(name, folder)
        stored.expectation(folder / name).write_text("{\n" + ",\n".join(lines) + "\n}\n", encoding="utf-8")
        print(name)


if __name__ == "__main__":
    make(stored.FOLDER, CASES)
