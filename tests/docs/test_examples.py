"""Each example runs, and shows what it claims to."""

import re
import runpy
import sys
from pathlib import Path

import numpy as np
import pytest

from svmkit.parts.registry import registry

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    def output(name, *arguments):
        monkeypatch.setattr(sys, "argv", [name, *arguments])
        runpy.run_path(str(EXAMPLES / f"{name}.py"), run_name="__main__")
        return capsys.readouterr().out

    monkeypatch.chdir(tmp_path)
    yield output
    registry.cache_clear()


@pytest.fixture
def table(run):
    """The numbers in an example's rows, from one repeat. Its plot must be there, and not blank."""
    image = pytest.importorskip("matplotlib.image")

    def numbers(name, row, *arguments):
        lines = re.findall(row, run(name, "--repeats", "1", *arguments), re.MULTILINE)
        assert image.imread(f"{name}.png")[..., :3].std() > 0.05
        return np.array([re.findall(r"[\d.]+", line) for line in lines], float)

    return numbers


@pytest.mark.parametrize("name", ["compose", "every_variant"])
def test_an_example_fits_its_models(run, name):
    assert "optimal" in run(name)


def test_flips_add_support_vectors_and_hardly_hurt_a_tuned_model(table):
    flipped, accuracy, support = table("label_noise", r"^\w*svm\w* .*").T[:3].reshape(3, 2, 4)
    assert (flipped == [0, 10, 20, 30]).all()
    assert (accuracy > 85).all()
    assert (support[:, -1] > 2 * support[:, 0]).all()


def test_every_regressor_finds_the_curve_through_the_noise(table):
    errors = table("target_noise", r"^(?:gaussian|uniform) .*")[:, 1:].reshape(2, 3, 3)
    assert (errors[:, 0] < errors[:, -1]).all()
    assert errors.max() < 0.12


def test_unlabelled_rows_help_against_flipped_labels(table):
    _, svm, transductive, pin = table("few_labels", r"^ +\d+%.*", "--rows", "1000").mean(axis=0)
    assert max(transductive, pin) < svm
