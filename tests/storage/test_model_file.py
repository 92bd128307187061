"""The model file keeps everything, holds no code, and is whole or untouched."""

import json
import pickle
import zipfile
from io import BytesIO
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import svmkit
from support import build, data_for, make_data, scores, variants_with

FIXTURES = Path(__file__).parents[1] / "fixtures"
ATTRIBUTES = "classes_ coef_ dual_coef_ intercept_ support_ support_vectors_ weights_ n_iter_ n_features_in_"


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.svmkit"


def assert_round_trip(model, X, path):
    svmkit.save(model, path)
    loaded = svmkit.load(path)
    assert type(loaded) is type(model)
    assert loaded.report_ == model.report_
    assert loaded.get_params() == model.get_params()
    assert_array_equal(scores(loaded, X), scores(model, X), strict=True)
    assert_array_equal(loaded.predict(X), model.predict(X), strict=True)
    for name in [*ATTRIBUTES.split(), "feature_names_in_"]:
        assert hasattr(loaded, name) == hasattr(model, name)
        if hasattr(model, name) and not sparse.issparse(getattr(model, name)):
            assert_array_equal(getattr(loaded, name), getattr(model, name), strict=True)


@variants_with(["linear", "rbf(gamma=0.12345678901234567)", "nystroem(rank=9)", "precomputed"])
def test_a_model_comes_back_identical(variant, kernel, path):
    X, y = data_for(variant, classes=3, rows=30)
    X = X @ X.T if kernel == "precomputed" else X
    assert_round_trip(svmkit.compose(variant, kernel=kernel).fit(X, y), X, path)


def test_instances_infinities_frames_and_any_labels_come_back(path):
    X, y = make_data()
    frame = pd.DataFrame(X, columns=list("abcdé"))
    parts = {"loss": build("loss", "pinball(0.2)"), "constraints": [build("constraint", "box(upper=0.3)")]}
    for labels in (np.array(["$no", "sí"], object), np.array([False, True]), np.array([3, 9], np.int8)):
        model = svmkit.compose(**parts, solver=build("solver", "hq"), class_weight={labels[0]: 2})
        assert_round_trip(model.fit(frame, labels[y]), frame, path)
    assert_round_trip(svmkit.compose(kernel="rbf").fit(sparse.csr_array(X), y), X, path)


def test_probabilities_come_back(path):
    X, y = make_data()
    svmkit.save(model := svmkit.compose(probability=True).fit(X, y), path)
    assert_array_equal(svmkit.load(path).predict_proba(X), model.predict_proba(X))


def test_the_file_is_strict_json_and_plain_arrays(path):
    svmkit.save(svmkit.compose(constraints="box(upper=inf)").fit(*make_data()), path)
    with zipfile.ZipFile(path) as archive:
        assert json.loads(archive.read("svmkit.json"), parse_constant=pytest.fail)["format"] == 2
        for name in archive.namelist()[1:]:
            assert np.load(archive.open(name), allow_pickle=False).dtype != object


def test_format_1_still_opens():
    model = svmkit.load(FIXTURES / "format1.svmkit")
    rows = pd.DataFrame({"colour": ["red", "green", "mauve"], "size": [1.0, 6.5, None]})
    assert model.predict(rows).tolist() == ["cherry", "melon", "apple"]
    assert_allclose(model.decision_function(rows)[0], [0.9037260554, 2.2282654616, -0.2128413178], atol=1e-9)
    assert model.report_.status == "optimal"


def rewrite(path, change):
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    document = json.loads(members["svmkit.json"])
    change(document)
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in (members | {"svmkit.json": json.dumps(document)}).items():
            archive.writestr(name, content)


def test_a_truncated_damaged_foreign_or_newer_file_is_named(path):
    model = svmkit.compose(kernel="rbf").fit(*make_data())
    svmkit.save(model, path)
    whole = path.read_bytes()
    middle = whole.index(b"\x93NUMPY") + 140
    for content, message in [
        *((whole[:size], "truncated or damaged") for size in (10, 200, len(whole) // 2, len(whole) - 1)),
        (whole[:middle] + bytes([whole[middle] ^ 1]) + whole[middle + 1 :], "truncated or damaged"),
        (b"", "not an svmkit model"),
        (b"a,b\n1,2\n", "not an svmkit model"),
        (pickle.dumps(model), "not an svmkit model"),
    ]:
        path.write_bytes(content)
        with pytest.raises(svmkit.InputError, match=message):
            svmkit.load(path)
    for change, message in [
        (lambda document: document.update(format=3), "format 3, from a newer svmkit.*Upgrade"),
        (lambda document: document.pop("machine"), "damaged"),
        (lambda document: document["fitted"].update(n_features_in_=9), "do not fit together"),
    ]:
        path.write_bytes(whole)
        rewrite(path, change)
        with pytest.raises(svmkit.InputError, match=message):
            svmkit.load(path)
    np.savez(path.with_suffix(".npz"), X=np.ones(3))
    with pytest.raises(svmkit.InputError, match="not an svmkit model"):
        svmkit.load(path.with_suffix(".npz"))
    with pytest.raises(svmkit.InputError, match="No such file"):
        svmkit.load(path.with_name("absent"))


@pytest.mark.parametrize(("member", "size"), [("array0.npy", 10**15), ("svmkit.json", 10**12)])
def test_a_file_that_unpacks_to_more_than_memory_is_refused_unread(member, size, path):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name in ("svmkit.json", "array0.npy"):
            archive.writestr(name, b"never parsed")
        archive.getinfo(member).file_size = size
    with pytest.raises(svmkit.InputError, match="GB, which is more than the free memory"):
        svmkit.load(path)


def test_a_save_that_fails_leaves_the_old_file_and_no_other(path, monkeypatch):
    X, y = make_data()
    path.write_bytes(b"old")
    with pytest.raises(svmkit.InputError, match="holds no code"):
        svmkit.save(svmkit.compose(kernel=lambda A, B: A @ B.T).fit(X, y), path)
    with pytest.raises(svmkit.SvmkitError, match="not fitted"):
        svmkit.save(svmkit.compose(), path)

    def interrupt(*arguments, **options):
        raise KeyboardInterrupt

    monkeypatch.setattr(np.lib.format, "write_array", interrupt)
    with pytest.raises(KeyboardInterrupt):
        svmkit.save(svmkit.compose().fit(X, y), path)
    assert list(path.parent.iterdir()) == [path]
    assert path.read_bytes() == b"old"


@pytest.mark.parametrize("name", ["SVC_sigmoids", "SVC_linear", "sparse", "svmlight", "twin"])
@pytest.mark.parametrize("wrong", [np.nan, np.inf])
def test_one_number_that_is_not_finite_in_any_array_is_damage(name, wrong, path):
    with zipfile.ZipFile(FIXTURES / "stored" / f"{name}.svmkit") as archive:
        members = {member: archive.read(member) for member in archive.namelist()}
    arrays = {member: np.load(BytesIO(data)) for member, data in members.items() if member.endswith(".npy")}
    for member, array in arrays.items():
        if array.dtype.kind == "f":
            array.flat[-1] = wrong
            np.save(buffer := BytesIO(), array)
            with zipfile.ZipFile(path, "w") as archive:
                for other, data in (members | {member: buffer.getvalue()}).items():
                    archive.writestr(other, data)
            with pytest.raises(svmkit.InputError, match="damaged"):
                svmkit.load(path)


@pytest.mark.parametrize(
    "change",
    [
        lambda document: document.update(format=0),
        lambda document: document["fitted"].update(_sharpness={"$float": "nan"}),
        lambda document: document["fitted"].update(_sharpness=-1.0),
        lambda document: document["fitted"].update(classes_={"$objects": ["a", "a", "b"]}),
        lambda document: document["report"].update(status="fine"),
        lambda document: document["report"].update(objective={"$float": "nan"}),
        lambda document: document["machine"]["kernel"]["$part"][3].update(gamma={"$float": "nan"}),
        lambda document: document["machine"]["kernel"]["$part"][3].update(gamma="scale"),
        lambda document: document["preprocessing"].update(target_scale=0.0),
        lambda document: document["preprocessing"]["encoders"][0].update(mean={"$float": "nan"}),
        lambda document: document["preprocessing"]["encoders"][0].update(scale=0.0),
        lambda document: document["preprocessing"]["encoders"].pop(),
    ],
)
def test_a_value_that_no_fit_gives_is_damage(change, path):
    path.write_bytes((FIXTURES / "stored" / "table_classes.svmkit").read_bytes())
    rewrite(path, change)
    with pytest.raises(svmkit.InputError, match="damaged"):
        svmkit.load(path)


def test_a_model_that_would_not_load_is_not_saved(path):
    model = svmkit.compose().fit(*make_data())
    model.coef_[0, 0] = np.nan
    with pytest.raises(svmkit.InputError, match="would not load"):
        svmkit.save(model, path)
    assert not path.exists()


def test_two_classes_of_format_1_keep_their_softmax(path):
    path.write_bytes((FIXTURES / "stored" / "margin.svmkit").read_bytes())
    rewrite(path, lambda old: (old["fitted"].update(_sharpness=1.5), old["parameters"].update(probability=True)))
    X = make_data(columns=3)[0]
    for _ in range(2):
        svmkit.save(model := svmkit.load(path), path)
        assert_allclose(model.predict_proba(X)[:, 1], 1 / (1 + np.exp(-1.5 * model.decision_function(X))), rtol=1e-12)
