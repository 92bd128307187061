"""What the README and the manual show does run."""

import re
import runpy
import shlex
from pathlib import Path

import pandas as pd
import pytest
from typer.testing import CliRunner

import svmkit
from support import make_data
from svmkit.cli import app
from svmkit.parts.registry import registry

ROOT = Path(__file__).parents[2]
README = (ROOT / "README.md").read_text(encoding="utf-8")


pytestmark = pytest.mark.usefixtures("scratch")


def test_the_readmes_python_runs(capsys):
    exec(re.findall(r"```python\n(.*?)```", README, re.DOTALL)[0], {})
    assert capsys.readouterr().out.startswith("optimal")
    assert svmkit.load("model.svmkit").tau == 0.3


@pytest.mark.parametrize(
    "page",
    [
        "composing.md",
        "deciding.md",
        "formulations.md",
        "more-models.md",
        "probabilities.md",
        "uncertain-inputs.md",
        "robustness.md",
    ],
)
def test_a_pages_python_runs(page, capsys):
    exec("".join(re.findall(r"```python\n(.*?)```", (ROOT / "docs" / page).read_text(encoding="utf-8"), re.DOTALL)), {})
    assert capsys.readouterr().out


def test_the_readmes_commands_run():
    X, y = make_data()
    for name in ("train.csv", "test.csv"):
        pd.DataFrame(X, columns=list("abcde")).assign(label=y).to_csv(name, index=False)
    commands = re.findall(r"^svmkit ([^>\n]*)", README, re.MULTILINE)
    assert len(commands) >= 5
    for command in commands:
        assert CliRunner().invoke(app, shlex.split(command)).exit_code == 0, command


def test_ci_runs_the_readmes_test_command():
    (command,) = re.findall(r"^.*bin/pytest.*$", README, re.MULTILINE)
    assert command in (ROOT / ".ci" / "run").read_text(encoding="utf-8")


def sections(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def test_every_link_leads_somewhere():
    for page in [ROOT / "README.md", ROOT / "CHANGELOG.md", *(ROOT / "docs").glob("*.md")]:
        for target, section in re.findall(r"\]\(([^)#:]*)(?:#([^)]*))?\)", page.read_text(encoding="utf-8")):
            assert (file := page.parent / (target or page.name)).exists(), (page, target)
            assert not section or section in sections(file), (page, target, section)


def test_the_catalogue_is_what_show_prints():
    page = (ROOT / "docs" / "catalogue.md").read_text(encoding="utf-8")
    assert page == runpy.run_path(str(ROOT / "tools" / "make_catalogue.py"))["page"]()
    for name in registry().parts("variant"):
        shown = CliRunner().invoke(app, ["show", name]).stdout
        assert all(heading in shown for heading in ("minimise", "Strengths:", "Weaknesses:", "Source:", "svmkit fit"))
