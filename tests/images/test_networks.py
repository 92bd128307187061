"""The networks, with untrained weights but for the last test. These need the extra `images`."""

import numpy as np
import pytest

from image_support import class_folders, pattern, rows, run
from svmkit import InputError
from svmkit.images import ImageFeatures, embed

torch, timm = pytest.importorskip("torch"), pytest.importorskip("timm")
SMALL = "resnet10t"
COLOUR = np.dstack([pattern(seed=seed, shape=(224, 224)) for seed in range(3)])


def saved(path, name=SMALL, seed=0, **options):
    torch.manual_seed(seed)
    network = timm.create_model(name, **options).eval()
    torch.save(network.state_dict(), path)
    return network


def normalised(values):
    values = (values / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    return torch.tensor(values.transpose(2, 0, 1)[None], dtype=torch.float32)


def test_vgg19_gives_the_last_hidden_layer_of_torchvisions_file(tmp_path):
    network = pytest.importorskip("torchvision").models.vgg19().eval()
    torch.save(network.state_dict(), tmp_path / "vgg19.pth")
    del network.classifier[-1]
    features = ImageFeatures("vgg19", weights=tmp_path / "vgg19.pth", device="cpu").transform([COLOUR])
    assert features.shape == (1, 4096)
    np.testing.assert_allclose(features, network(normalised(COLOUR)).detach(), atol=1e-3 * features.max())


@pytest.mark.parametrize("classes", [0, 3, 1000])
def test_weights_load_with_any_classifier_in_either_format(tmp_path, classes):
    from safetensors.torch import save_file

    network = saved(tmp_path / "plain.pth", "resnet18", num_classes=classes)
    save_file(network.state_dict(), tmp_path / "model.safetensors")
    torch.save({"state_dict": torch.nn.DataParallel(network).state_dict(), "epoch": 3}, tmp_path / "checkpoint.pt")
    expected = network.forward_head(network.forward_features(normalised(COLOUR)), pre_logits=True).detach()
    for file in tmp_path.iterdir():
        features = ImageFeatures("resnet18", weights=file, device="cpu").transform([COLOUR])
        np.testing.assert_allclose(features, expected, atol=1e-4)


def test_weights_that_do_not_fit_are_refused(tmp_path):
    state = (network := saved(tmp_path / "whole.pth")).state_dict()
    files = {
        "do not fit": [{}, dict(list(state.items())[:-12]), state | {"layer9.weight": torch.ones(1)}],
        "could run code": [network],
    }
    for message, contents in files.items():
        for k, content in enumerate(contents):
            torch.save(content, file := tmp_path / f"{message}{k}.pth")
            with pytest.raises(InputError, match=message):
                ImageFeatures(SMALL, weights=file).fit([])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"backbone": "vgg91"}, "Did you mean 'vgg1"),
        ({"backbone": "resnet18.nonsense"}, "no weights called"),
        ({"device": "abacus"}, "Cannot use the device"),
        ({"device": "cuda:99"}, "Cannot use the device"),
    ],
)
def test_a_wrong_name_is_refused(options, message):
    with pytest.raises(InputError, match=message):
        ImageFeatures(**options).fit([])


def test_a_failed_download_says_where_the_weights_are(monkeypatch):
    def offline(*_, **__):
        raise OSError("No connection. Try later.")

    monkeypatch.setattr(timm, "create_model", offline)
    with pytest.raises(InputError, match=r"No connection.*timm/vgg19.tv_in1k.*--weights"):
        ImageFeatures("vgg19").fit([])


def test_a_model_remembers_its_weights_and_knows_them_elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    folder = class_folders(tmp_path / "images", 2)
    saved(tmp_path / "first.pth"), saved(tmp_path / "other.pth", seed=1)
    run("embed", folder, "--backbone", SMALL, "--weights", "first.pth", "--batch-size", 3, "-o", "features.npz")
    run("fit", "features.npz", "-o", "model")
    labels = rows(run("predict", "model", folder))
    assert [row["prediction"] for row in labels] == ["left", "left", "top", "top"]
    (tmp_path / "first.pth").rename("moved.pth")
    assert "--weights" in run("predict", "model", folder, code=2).stderr
    assert rows(run("predict", "model", folder, "--weights", "moved.pth")) == labels
    assert "are not those" in run("predict", "model", folder, "--weights", "other.pth", code=2).stderr


def test_pretrained_weights_come_by_name(tmp_path):
    try:
        found = embed(class_folders(tmp_path, 2), "timm/resnet18")
    except InputError as error:
        if "Cannot download" not in str(error):
            raise
        pytest.skip("needs the weights of resnet18 from Hugging Face")
    assert (found.backbone.name, found.X.shape) == ("resnet18.a1_in1k", (4, 512))
    distances = np.linalg.norm(found.X - found.X[0], axis=1)
    assert distances[1] < distances[2:].min()
