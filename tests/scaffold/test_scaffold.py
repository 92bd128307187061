"""`new-plugin` writes packages that work, and the example packages work too. .ci/plugins installs them for real."""

import runpy
import tomllib
from importlib import import_module
from pathlib import Path

import pytest
from typer.testing import CliRunner

import svmkit
import svmkit.testing
from support import make_data
from svmkit.cli import app
from svmkit.parts.base import KINDS
from svmkit.parts.registry import registry

ROOT = Path(__file__).parents[2]


pytestmark = pytest.mark.usefixtures("scratch")


@pytest.fixture
def install(tmp_path, monkeypatch):
    """What an editable install leaves behind: the package's metadata, and its folder on the path."""

    def install(folder):
        project = tomllib.loads((folder / "pyproject.toml").read_text(encoding="utf-8"))["project"]
        ((name, module),) = project["entry-points"]["svmkit"].items()
        (info := tmp_path / "site" / f"{module}-0.1.0.dist-info").mkdir(parents=True)
        (info / "METADATA").write_text(f"Name: {project['name']}\nVersion: {project['version']}\n")
        (info / "entry_points.txt").write_text(f"[svmkit]\n{name} = {module}\n")
        monkeypatch.syspath_prepend(info.parent)
        monkeypatch.syspath_prepend(folder.resolve() / "src")
        registry.cache_clear()
        return import_module(module)

    return install


def run(*arguments, code=0):
    result = CliRunner().invoke(app, arguments)
    assert result.exit_code == code, result.output
    return result.output


@pytest.mark.parametrize("kind", KINDS)
def test_a_new_package_of_each_kind_obeys_the_laws_and_its_readme_is_right(kind, install):
    run("new-plugin", name := f"my_{kind}", "--kind", kind)
    module = install(Path(name))
    assert registry().find(kind, name) is getattr(module, f"My{kind.title()}".replace("_", ""))
    assert "BROKEN" not in run("check-plugin", f"svmkit-my-{kind}", "--quick")
    compile(Path(name, "tests", f"test_{name}.py").read_text(encoding="utf-8"), name, "exec")

    python = Path(name, "README.md").read_text(encoding="utf-8").split("```python")[1].split("```")[0]
    exec(python, names := dict(zip("Xy", make_data(), strict=True), svmkit=svmkit))
    assert name in [part.name for part in names["model"].recipe().parts()]


def test_a_new_loss_is_fast_and_is_tuned_in_its_own_range(install):
    run("new-plugin", "soft-corner")
    install(Path("soft-corner"))
    X, y = make_data()
    assert svmkit.compose(loss="soft_corner", kernel="rbf").fit(X, y).report_.solver == "smo"
    assert "tuned over 0.1, 0.5, 1, 2" in run("show", "soft_corner")
    assert "holds" in run("check-plugin", "soft-corner", "--quick")


def test_nothing_is_overwritten_or_left_behind(tmp_path):
    Path("mine").mkdir()
    Path("notes").write_text("precious")
    for name, complaint in [
        ("mine", "exists already"),
        ("notes", "exists already"),
        (".", "exists already"),
        ("2nd", "a letter first"),
        ("my loss", "cannot name a package"),
        ("hinge", "in use"),
        ("plugins", "in use"),
        ("lambda", "reserved"),
        ("missing/folder", "Create missing first"),
    ]:
        assert complaint in run("new-plugin", name, code=2)
    assert "reserved" in run("new-plugin", "auto", "--kind", "solver", code=2)
    assert "Did you mean 'kernel'" in run("new-plugin", "fine", "--kind", "kernal", code=2)
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["mine", "notes"]
    assert Path("notes").read_text() == "precious"


def test_the_example_packages_work_together_and_the_solver_joins_the_agreement_law(install, monkeypatch):
    for name in ("roboss", "clarabel"):
        install(ROOT / "examples" / f"svmkit-{name}")
        svmkit.testing.check(name, quick=True)
    X, y = make_data()
    ours, theirs = (svmkit.compose(loss="roboss", solver=f"hq(inner={s})").fit(X, y) for s in ("osqp", "clarabel"))
    assert theirs.report_.objective == pytest.approx(ours.report_.objective, rel=1e-3)

    monkeypatch.setattr(registry().find("solver", "clarabel"), "solve", lambda self, problem, start, monitor: start)
    (law,) = (law for law in svmkit.testing.laws("hinge", quick=False) if "agree" in law.statement)
    with pytest.raises(svmkit.testing.BrokenLaw, match="clarabel stopped"):
        law()


def test_the_reference_is_what_the_docstrings_say():
    maker = runpy.run_path(str(ROOT / "tools" / "make_interfaces.py"))
    assert (ROOT / "docs" / "interfaces.md").read_text(encoding="utf-8") == maker["page"]()
    interfaces = {name for name, it in vars(svmkit).items() if isinstance(it, type) and issubclass(it, svmkit.Part)}
    assert interfaces <= set(" ".join(maker["SECTIONS"].values()).split())
