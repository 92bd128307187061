"""The manual's examples run, page by page, in an empty folder.

A page's ```python and ```sh blocks run in order, so its own Python makes the files that its commands use. In a
```sh block, each line that starts with `svmkit` runs, and `> FILE` takes its output. A block that follows the line
`<!-- not run -->` is skipped.
"""

import re
import shlex
from pathlib import Path

import pytest
from typer.testing import CliRunner

from svmkit.cli import app
from svmkit.parts.registry import registry

BLOCK = re.compile(r"(<!-- not run -->\s*)?^```(python|sh)\n(.*?)^```", re.DOTALL | re.MULTILINE)


def blocks(page):
    return [(kind, code) for skipped, kind, code in BLOCK.findall(page.read_text(encoding="utf-8")) if not skipped]


def commands(code):
    lines = code.replace("\\\n", " ").splitlines()
    return [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("svmkit ")]


def is_runnable(page):
    """Pages without commands show Python in fragments."""
    return page.name.startswith("tutorial-") or any(commands(code) for kind, code in blocks(page) if kind == "sh")


PAGES = list(filter(is_runnable, sorted((Path(__file__).parents[2] / "docs").glob("*.md"))))


def run(words):
    arguments, output = (words[:-2], words[-1]) if words[-2:-1] == [">"] else (words, None)
    result = CliRunner().invoke(app, arguments)
    assert result.exit_code == 0, f"svmkit {shlex.join(words)}\n{result.output}"
    if output:
        Path(output).write_text(result.stdout, encoding="utf-8")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_pages_examples_run(page, tmp_path, monkeypatch, request):
    if "svmkit plot" in page.read_text(encoding="utf-8"):
        pytest.importorskip("matplotlib")
    if "svmkit export" in page.read_text(encoding="utf-8"):
        pytest.importorskip("onnx")
    monkeypatch.chdir(tmp_path)
    # Starting workers would take longer than these fits. The tests of compare start some.
    monkeypatch.setattr("svmkit.workflows.comparison.workers.cpu_count", lambda: 1)
    request.addfinalizer(registry.cache_clear)
    names = {"__name__": "__main__"}
    assert blocks(page)
    for kind, code in blocks(page):
        if kind == "python":
            exec(compile(code, page.name, "exec"), names)
        else:
            for words in commands(code):
                run(words)
