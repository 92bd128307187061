"""Images and their labels, read through the backbone `pixels`, which needs only Pillow."""

import pickle
import weakref

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.pipeline import make_pipeline

import svmkit
from image_support import Image, class_folders, pattern, run, write
from svmkit import InputError
from svmkit.data import CheckTheFile
from svmkit.images import ImageFeatures, backbones, embed

GREY = pattern()
PIXELS = ImageFeatures("pixels")


def turned(name):
    exif = Image.Exif()
    exif[0x0112] = 6
    return name, np.rot90(GREY), {"exif": exif}


@pytest.mark.parametrize(
    ("name", "values", "options"),
    [
        ("upper.PNG", GREY, {}),
        ("photo.JPG", GREY, {"quality": 100}),
        ("packed.tiff", GREY, {"compression": "tiff_lzw"}),
        ("colour.png", np.dstack([GREY] * 3), {}),
        ("opaque.png", np.dstack([GREY] * 3 + [np.full_like(GREY, 255)]), {}),
        ("white_on_nothing.png", np.dstack([np.full_like(GREY, 255), GREY]), {}),
        ("sixteen.png", GREY.astype(np.uint16) * 257, {}),
        ("big_endian.tif", (GREY.astype(np.uint16) * 257).astype(">u2"), {}),
        ("twelve_in_sixteen.png", GREY.astype(np.uint16) * 16, {}),
        ("fractions.tif", GREY / np.float32(255), {}),
        *map(turned, ["turned.jpeg", "turned.png", "turned.tif"]),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_picture_has_the_same_features_however_it_is_saved(tmp_path, name, values, options):
    write(tmp_path / name, values, **options)
    np.testing.assert_allclose(embed(tmp_path, "pixels").X, PIXELS.transform([GREY]), atol=0.03)


def test_the_edges_of_a_wide_picture_count():
    values = np.zeros((32, 320), np.uint8)
    values[:, :20] = values[:, -20:] = 255
    thumbnail = PIXELS.transform([values]).reshape(16, 16, 3)
    assert thumbnail[:, [0, -1]].min() > 0.8
    assert thumbnail[:, 8].max() == 0


def test_subfolders_are_classes_and_strays_are_passed_over(tmp_path):
    for name in ["a/1.png", "b/deep/1.png", "loose.png", "Unlabeled/1.png", "a/._1.png", ".cache/1.png"]:
        write(tmp_path / name)
    (tmp_path / "a" / "Thumbs.db").write_text("stray")
    (tmp_path / "b" / "loop").symlink_to(tmp_path)
    found = embed(tmp_path, "pixels")
    labels = dict(zip(found.files, found.y, strict=True))
    assert labels == {"Unlabeled/1.png": "", "a/1.png": "a", "b/deep/1.png": "b", "loose.png": ""}
    assert "a/Thumbs.db" in found.notes[0]


@pytest.mark.parametrize("batch_size", [1, 3, 50])
def test_a_bad_image_is_named_and_the_others_keep_their_rows(tmp_path, batch_size):
    good = embed(class_folders(tmp_path, 3), "pixels")
    (tmp_path / "left" / "a.jpg").write_bytes(b"")
    (tmp_path / "left" / "left1_cut.png").write_bytes((tmp_path / "top" / "top0.png").read_bytes()[:500])
    (tmp_path / "top" / "gone.png").symlink_to(tmp_path / "nowhere")
    Image.new("1", (10_000, 9_000)).save(tmp_path / "top" / "vast.png")
    with pytest.warns(CheckTheFile) as caught:
        found = embed(tmp_path, "pixels", batch_size=batch_size)
    assert list(found.skipped) == ["left/a.jpg", "left/left1_cut.png", "top/gone.png", "top/vast.png"]
    assert all(name in str(warning.message) for name, warning in zip(found.skipped, caught, strict=True))
    assert "million pixels" in found.skipped["top/vast.png"]
    for field in ("X", "y", "files"):
        np.testing.assert_array_equal(getattr(found, field), getattr(good, field))


@pytest.fixture
def scans(tmp_path):
    for name in ("scans/img_a.png", "scans/img_b.JPG", "scans/img_c.png"):
        write(tmp_path / "folder" / name)
    return tmp_path / "folder"


def labelled(folder, text, **options):
    (table := folder.parent / "labels.csv").write_bytes(text.encode())
    return embed(folder, "pixels", labels=table, **options)


@pytest.mark.parametrize(
    "text",
    [
        "file,label\nscans/img_b.JPG,ill\nscans/img_a.png,well\n",
        "img_a.png,well\nimg_b.jpg,ill\nimg_c.png,\n",
        "\ufeffBefund;Bild\r\n well ;img_a\r\nill;img_b\r\n?;img_c\r\n",
        "path,Patient ID,state\nC:\\data\\scans\\img_a.png,7,well\n./scans/img_b.JPG,8,ill\n",
        "file,patient_id,patient_status\nimg_a.dcm,1,well\nimg_b.DCM,2,ill\n",
        "file,pid,state\nimg_a,1,well\nimg_b,2,ill\n",
        "image,site,Class\nimg_a.png,x,well\nimg_a.png,x,well\nimg_b.JPG,x,ill\n",
    ],
)
def test_a_table_of_labels_as_users_type_it(scans, text):
    assert labelled(scans, text).y.tolist() == ["well", "ill", ""]


@pytest.mark.filterwarnings("ignore:Rows of")
@pytest.mark.parametrize("digits", [1, 3])
@pytest.mark.parametrize(
    "text",
    [
        ",id,label\n1,3,c\n2,1,a\n3,2,b\n",
        ",image,label\n1,3,c\n2,1,a\n3,2,b\n4,9,z\n",
        "row,scan,label\n1,{3}.png,c\n2,{1}.png,a\n3,{2}.png,b\n4,{9}.png,z\n",
    ],
)
def test_numbered_images_are_found_without_their_zeros_and_not_by_row_number(tmp_path, digits, text):
    numbers = [f"{number:0{digits}}" for number in range(10)]
    for number in numbers[1:5]:
        write(tmp_path / "folder" / f"{number}.png")
    assert labelled(tmp_path / "folder", text.format(*numbers)).y.tolist() == ["a", "b", "c", ""]


def test_among_numbers_na_is_no_label(scans):
    assert labelled(scans, "file,label\nimg_a,0\nimg_b,NA\nimg_c,1\n").y.tolist() == ["0", "", "1"]


def test_embed_suggests_the_patient_and_warns_of_a_class_that_reads_as_none(tmp_path):
    write(tmp_path / "folder" / "NA" / "a.png")
    write(tmp_path / "folder" / "ill" / "b.png")
    (table := tmp_path / "labels.csv").write_text("file,Patient Age,Patient ID,label\nb.png,40,7,ill\n")
    told = run("embed", tmp_path / "folder", "--labels", table, "--backbone", "pixels", "-o", tmp_path / "x.npz")
    assert "each 'Patient ID' in one fold" in told.stderr
    assert "read NA as no label" in told.stderr


def test_other_columns_travel_as_typed(scans):
    with pytest.warns(CheckTheFile, match="img_z.png"):
        found = labelled(scans, "name,patient,X,grade\nimg_b.JPG,007,1,3\nimg_z.png,8,2,4\n", target="grade")
    assert found.y.tolist() == ["", "3", ""]
    assert {name: cells[1] for name, cells in found.columns.items()} == {"patient": "007", "X_": "1"}


def test_a_table_overrules_subfolders_but_not_the_one_for_unlabelled_images(tmp_path):
    write((folder := class_folders(tmp_path / "folder", 2)) / "unlabeled" / "u.png")
    found = labelled(folder, "file,label\nleft0.png,top\nu.png,top\ntop1.png,\n")
    assert found.y.tolist() == ["top", "left", "top", "", ""]
    assert labelled(folder, "file,patient\nleft0.png,p1\ntop0.png,p2\n").y.tolist() == [
        "left",
        "left",
        "top",
        "top",
        "",
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("file,label\nx.png,a\ny.png,b\n", "No column"),
        ("file,label\nimg_a.png,a\nimg_b.JPG,NA\n", "labels.csv, line 3: 'NA'.*Empty the cell"),
        ("file,age,grade\nimg_a.png,1,2\nimg_b.JPG,3,4\n", "age, grade.*--target"),
        ("file,label\nimg_a.png,a\nimg_a.png,b\n", "line 3.*'a' on line 2"),
        ("file,label\nimg_a.png,a\nimg_c.png,b\n", "could be other/img_c.png or scans/img_c.png"),
    ],
)
def test_an_unclear_table_is_refused(scans, text, message):
    write(scans / "other" / "img_c.png")
    with pytest.raises(InputError, match=message):
        labelled(scans, text)


@pytest.mark.parametrize(
    ("owner", "step", "most"), [(backbones, "square", 3 * 4), (backbones.Extractor, "__call__", 3)]
)
@pytest.mark.parametrize("through", ["embed", "transformer"])
def test_only_a_few_batches_are_held_however_many_images_there_are(owner, step, most, through, tmp_path, monkeypatch):
    paths, original, made, held = [write(tmp_path / f"{k}.png") for k in range(60)], getattr(owner, step), [], []

    def counted(*arguments):
        made.append(weakref.ref(result := original(*arguments)))
        held.append(sum(reference() is not None for reference in made))
        return result

    monkeypatch.setattr(owner, step, counted)
    if through == "embed":
        embed(tmp_path, "pixels", batch_size=4)
    else:
        ImageFeatures("pixels", batch_size=4).transform(paths)
    # A decoding thread may not yet have let go of its last image.
    assert max(held) <= most + backbones._DECODERS < len(made)


def test_the_transformer_gives_what_embed_does_and_works_in_a_pipeline(tmp_path):
    found = embed(class_folders(tmp_path), "pixels")
    paths = [tmp_path / name for name in found.files]
    arrays = np.array([np.asarray(Image.open(path)) for path in paths])
    for images in (paths, pd.DataFrame({"path": map(str, paths)}), arrays, list(map(Image.fromarray, arrays))):
        np.testing.assert_array_equal(clone(PIXELS).fit_transform(images), found.X)
    pipeline = make_pipeline(PIXELS, svmkit.compose()).fit(paths[::2], found.y[::2])
    assert pickle.loads(pickle.dumps(pipeline)).score(paths[1::2], found.y[1::2]) == 1
    assert clone(PIXELS).set_output(transform="pandas").transform(paths).columns[-1] == "feature768"


@pytest.mark.parametrize(
    ("images", "message"),
    [("folder", "list of images"), ([], "no image"), (["no.png"], "no.png cannot"), (np.ones((2, 5)), "position 0")],
)
def test_the_transformer_refuses_what_is_no_image(images, message):
    with pytest.raises(InputError, match=message):
        PIXELS.transform(images)
