"""Files that an earlier svmkit stored open whole. tests/make_fixtures.py adds one."""

import json
import shutil
import zipfile

import pytest

import stored
import svmkit
from image_support import class_folders, run
from make_fixtures import CASES, make


def named(*suffixes):
    return [name for name in CASES if name.endswith(suffixes)]


def expected(name):
    return json.loads(stored.expectation(stored.FOLDER / name).read_bytes())


@pytest.mark.parametrize("name", named(".svmkit", ".libsvm"))
def test_a_model_opens_whole_and_is_saved_again_whole(name, tmp_path):
    was = expected(name)
    was.pop("printed", None)
    svmkit.save(model := svmkit.load(stored.FOLDER / name), tmp_path / "again")
    for opened in (model, svmkit.load(tmp_path / "again")):
        assert list(stored.differences(was, stored.of_model(opened, was["rows"]))) == []


def test_a_model_of_images_still_knows_its_backbone(tmp_path):
    printed = run("predict", stored.FOLDER / "images.svmkit", class_folders(tmp_path, each=2)).stdout
    assert printed == expected("images.svmkit")["printed"]


@pytest.mark.parametrize("name", named(".npz"))
def test_embedded_features_open_whole(name):
    assert list(stored.differences(expected(name), stored.of_features(stored.FOLDER / name))) == []


@pytest.mark.parametrize("name", named(".json"))
def test_a_comparison_opens_whole(name):
    found = stored.of_comparison(svmkit.Comparison.read(stored.FOLDER / name))
    assert list(stored.differences(expected(name), found)) == []


def test_every_formulation_and_every_file_has_its_case():
    assert {file.name.removesuffix(".expected") for file in stored.FOLDER.iterdir()} == set(CASES)
    covered = set()
    for name in named(".svmkit"):
        with zipfile.ZipFile(stored.FOLDER / name) as archive:
            covered.add(json.loads(archive.read("svmkit.json"))["machine"]["formulation"]["$part"][1])
    registry = svmkit.registry()
    built_in = {name for name, part in registry.parts("formulation").items() if registry.package(part) == "svmkit"}
    assert covered == built_in, "Add a case to tests/make_fixtures.py, and run it."


def test_a_loss_or_a_change_is_noticed():
    was = {"a": [1.0, 2.0], "b": {"c": 1, "d": None}, "e": [1]}
    assert list(stored.differences(was, was | {"newer": 1})) == []
    found = stored.differences(was, {"a": [1.0, 2.000001], "b": {"c": True}, "e": []})
    assert [text.split()[0] for text in found] == [".a[1]", ".b.c", ".b.d", ".e"]


def test_the_maker_writes_only_what_is_missing(tmp_path):
    shutil.copy(stored.FOLDER / "twin.svmkit", tmp_path / "margin.svmkit")
    make(tmp_path, {name: CASES[name] for name in ("margin.svmkit", "eigen_ratio.svmkit")})
    assert (tmp_path / "margin.svmkit").read_bytes() == (stored.FOLDER / "twin.svmkit").read_bytes()
    assert sorted(file.suffix for file in tmp_path.glob("eigen_ratio.*")) == [".expected", ".svmkit"]
