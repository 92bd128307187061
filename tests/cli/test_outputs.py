"""A command's output replaces only an empty file, or one of the kind that it writes."""

import shlex
from pathlib import Path

import numpy as np
import pytest
from typer.testing import CliRunner

from svmkit.cli import app

pytestmark = pytest.mark.usefixtures("scratch")
TABLE = "a,b,y\n" + "".join(f"{i % 7},{i},{'ab'[i // 10]}\n" for i in range(20))
COMPARE = "compare data.csv --variant ls_svm --folds 2 --jobs 1 -o"
COMMANDS = [
    *(f"{COMPARE} out.{suffix}" for suffix in ("txt", "json", "csv", "tex")),
    *(f"plot loss hinge -o out.{suffix}" for suffix in ("png", "pdf", "svg")),
    "fit data.csv --variant ls_svm -o out.svmkit",
    "fit data.csv --variant ls_svm -o out.svmkit --transduction out.csv",
    "embed images --backbone pixels -o out.npz",
]


def run(command):
    return CliRunner().invoke(app, shlex.split(command))


@pytest.mark.parametrize("command", COMMANDS)
def test_only_a_file_of_the_same_kind_is_replaced(command):
    Path("data.csv").write_text(TABLE)
    if command.startswith("plot"):
        pytest.importorskip("matplotlib")
    if command.startswith("embed"):
        Path("images/a").mkdir(parents=True)
        pytest.importorskip("PIL.Image").new("L", (8, 8)).save("images/a/1.png")
    output = Path(command.split()[-1])
    np.savez("other.npz", X=np.eye(2))
    for content in (TABLE.encode(), b'{"format": 1}', Path("other.npz").read_bytes()):
        output.write_bytes(content)
        result = run(command)
        assert (result.exit_code, output.read_bytes()) == (2, content)
        assert "which is not" in result.output
    output.write_bytes(b"")
    assert [run(command).exit_code for _ in range(2)] == [0, 0]
    assert output.stat().st_size


def test_an_input_of_the_same_kind_is_not_replaced():
    Path("data.csv").write_text(TABLE)
    assert run(f"{COMPARE} out.csv").exit_code == 0
    Path("link.csv").hardlink_to("out.csv")
    assert "would overwrite the data" in run("compare out.csv -o link.csv").output
