"""From a folder of images to labels for new ones, on the command line."""

import json
import sys
from pathlib import Path
from zipfile import ZipFile

import numpy as np
import pytest

from image_support import class_folders, pattern, rows, run, write
from svmkit.data import Dataset, read_table
from svmkit.images import embed


@pytest.fixture
def features(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    class_folders(Path("train"))
    for kind in ("left", "top"):
        write(Path("train", "unlabeled", f"{kind}.png"), pattern(kind, 50))
        write(Path("new", f"={kind}.jpg"), pattern(kind, 60))
    lines = [f"{kind}{k}.png,{kind}{k // 2}\n" for kind in ("left", "top") for k in range(8)]
    Path("patients.csv").write_text("file,patient_id\n" + "".join(lines))
    result = run("embed", "train", "--backbone", "pixels", "--labels", "patients.csv", "-o", "train.npz", "--json")
    return json.loads(result.stdout)


def test_the_file_opens_in_numpy(features):
    assert (features["rows"], features["classes"], features["unlabeled"]) == (18, {"left": 8, "top": 8}, 2)
    with np.load("train.npz") as file:
        assert (file["X"].shape, file["X"].dtype) == ((18, 768), np.float32)
        assert (file["file"][9], file["y"][9], file["patient_id"][9]) == ("top/top1.png", "top", "top0")
        assert json.loads(file["svmkit_images"].item())["format"] == 1


def test_a_model_labels_a_folder_an_image_and_a_file_of_features(features):
    summary = json.loads(run("fit", "train.npz", "-o", "model", "--json").stdout)
    assert (summary["rows"], summary["columns"], summary["backbone"]) == (16, 768, "pixels")
    expected = [{"file": "'=left.jpg", "prediction": "left"}, {"file": "'=top.jpg", "prediction": "top"}]
    assert rows(run("predict", "model", "new")) == expected
    assert rows(run("predict", "model", "new/=top.jpg")) == expected[1:]
    run("embed", "new", "--backbone", "pixels", "-o", "new.npz")
    assert rows(run("predict", "model", "new.npz")) == expected
    Path("answers.csv").write_text("file,first,second\n=left.jpg,left,left\n=top.jpg,top,left\n")
    for data, accuracy in ((["train"], 1), (["new", "--labels", "answers.csv", "--target", "second"], 0.5)):
        assert json.loads(run("evaluate", "model", *data, "--json").stdout)["accuracy"] == accuracy


def test_unlabelled_images_get_labels_under_their_names(features):
    run("fit", "train.npz", "--variant", "pin_tsvm", "--transduction", "labels.csv", "-o", "model")
    last = Path("labels.csv").read_text().splitlines()[-2:]
    assert last == ["17,unlabeled/left.png,left,assigned", "18,unlabeled/top.png,top,assigned"]


def test_compare_keeps_patients_together_and_an_image_without_one_apart(features):
    table = read_table("train.npz")
    for roles in ({}, {"group": "patient_id"}):
        assert np.bincount(Dataset.from_table(table, **roles).groups).tolist() == [2] * 8 + [1, 1]
    assert Dataset.from_table(table, ignore=["patient_id"]).groups is None
    options = ["--variant", "svm", "--group", "patient_id", "--folds", "2", "--jobs", "1", "--no-cache", "--json"]
    assert json.loads(run("compare", "train.npz", *options).stdout)["scores"][0]["mean"] == 1


def test_numbered_subfolders_are_classes(tmp_path):
    for number in range(25):
        write(tmp_path / str(number) / "a.png")
    embed(tmp_path, "pixels").save(tmp_path / "numbers.npz")
    assert Dataset.from_table(read_table(tmp_path / "numbers.npz")).task == "classification"


def test_format_1_stays_readable():
    table = read_table(Path(__file__).parents[1] / "fixtures" / "images_format1.npz")
    assert (table.text("file"), table.text("y"), table.text("patient")) == (["a/1.png", "b.png"], ["a", ""], ["7", ""])
    assert table.matrix(768).tolist() == [[0] * 768, [1] * 768]


def rewritten(**changes):
    with np.load("train.npz") as file:
        arrays = dict(file)
        document = json.loads(arrays["svmkit_images"].item())
        arrays["svmkit_images"] = np.array(json.dumps(document | changes))
        with ZipFile("changed.npz", "w") as archive:
            for name, array in arrays.items():
                with archive.open(f"{name}.npy", "w") as member:
                    np.save(member, array)
    return "changed.npz"


def test_features_that_do_not_suit_are_refused(features):
    run("fit", "train.npz", "-o", "model")
    other = {"name": "resnet18", "weights": None, "fingerprint": [1] * 8}
    assert "from resnet18" in run("predict", "model", rewritten(backbone=other), code=2).stderr
    assert "Upgrade svmkit" in run("fit", rewritten(format=2), "-o", "model", code=2).stderr
    assert "damaged" in run("fit", rewritten(columns=["absent"]), "-o", "model", code=2).stderr


def test_mistakes_are_explained(features):
    Path("empty").mkdir()
    Path("table.csv").write_text("x,y\n0,a\n1,b\n")
    run("fit", "table.csv", "-o", "model")
    for arguments, message in [
        (["embed", "empty", "-o", "out.npz"], "holds no JPEG"),
        (["embed", "absent", "-o", "out.npz"], "does not exist"),
        (["embed", "new", "-o", "out.csv"], ".npz"),
        (["embed", "new", "-o", "out.npz", "--weights", "absent.pth"], "no file of weights"),
        (["embed", "new", "-o", "out.npz", "--backbone", "pixels", "--weights", "model"], "has no weights"),
        (["fit", "train", "-o", "out.npz"], "svmkit embed"),
        (["predict", "model", "new"], "not fitted to images"),
    ]:
        assert message in run(*arguments, code=2).stderr
    assert not Path("out.npz").exists()


@pytest.mark.parametrize(("module", "backbone"), [("PIL", "pixels"), ("timm", "vgg19")])
def test_without_the_extra_the_error_says_what_to_install(features, monkeypatch, module, backbone):
    monkeypatch.setitem(sys.modules, module, None)
    monkeypatch.delitem(sys.modules, "svmkit.images.networks", raising=False)
    assert 'pip install ".[images]"' in run("embed", "new", "--backbone", backbone, "-o", "out.npz", code=2).stderr


def test_audit_names_the_misfiled_image(tmp_path):
    write(class_folders(tmp_path, 10) / "top" / "misfiled.png", pattern("left", 70))
    embed(tmp_path, "pixels").save(tmp_path / "features.npz")
    first = rows(run("audit", tmp_path / "features.npz"))[0]
    assert (first["file"], first["label"], first["suggested"]) == ("top/misfiled.png", "top", "left")
