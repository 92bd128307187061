"""Other packages add parts through entry points, as the built-ins do."""

import json
import pickle
import runpy
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from typer.testing import CliRunner

import svmkit
from support import make_data
from svmkit.cli import app
from svmkit.parts.registry import registry

ROOT = Path(__file__).parents[2]
GOOD = """
from dataclasses import dataclass
import svmkit

@dataclass(frozen=True)
class Leaky(svmkit.PiecewiseLoss):
    "max(u, -leak·u)"
    name = "leaky"
    leak: svmkit.Fraction = 0.1

    def pieces(self):
        return [svmkit.Piece(-self.leak, 1)]

@svmkit.hookimpl
def svmkit_register(registry):
    registry.add(Leaky)
"""
SOLVER = """
import svmkit

class Moody(svmkit.Solver):
    name = "moody"
    solve = priority = objections = lambda *_: 1 / 0

@svmkit.hookimpl
def svmkit_register(registry):
    registry.add(Moody)
"""
BROKEN = {
    "crashes": ("import a_missing_module", "a_missing_module"),
    "exits": ("raise SystemExit('no licence')", "no licence"),
    "garbled": ("def (", "SyntaxError"),
    "misspelt": (GOOD.replace("def svmkit_register", "def svmkit_registre"), "svmkit_registre"),
    "unmarked": (GOOD.replace("@svmkit.hookimpl", ""), "marked @svmkit.hookimpl"),
    "misnamed": (GOOD.replace("registry", "parts"), "svmkit_register(registry)"),
    "impostor": (GOOD.replace('"leaky"', '"hinge"'), "'hinge' is taken by svmkit"),
    "usurper": (SOLVER.replace('"moody"', '"auto"'), "'auto' is taken"),
    "lacking": (GOOD.replace("def pieces", "def peaces"), "must define: pieces"),
    "plain": (GOOD.replace("@dataclass(frozen=True)", ""), "needs @dataclass"),
    "unreadable": (GOOD.replace("svmkit.Fraction", "'Unknown'"), "annotation that cannot be read"),
}


@pytest.fixture
def install(tmp_path, monkeypatch):
    def install(**sources):
        for name, source in sources.items():
            (tmp_path / f"plugin_{name}.py").write_text(source, encoding="utf-8")
            (info := tmp_path / f"svmkit_{name}-1.2.dist-info").mkdir()
            (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: svmkit-{name}\nVersion: 1.2\n")
            (info / "entry_points.txt").write_text(f"[svmkit]\nsame_name = plugin_{name}\n")
        monkeypatch.syspath_prepend(tmp_path)
        registry.cache_clear()

    yield install
    for name in [name for name in sys.modules if name.startswith("plugin_")]:
        del sys.modules[name]
    registry.cache_clear()


def run(*arguments):
    result = CliRunner().invoke(app, [*map(str, arguments), "--json"])
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout)


def test_each_broken_plugin_is_reported_and_harms_no_other(install):
    install(good=GOOD + "print('Welcome!')", **{name: source for name, (source, _) in BROKEN.items()})
    found = {plugin["package"]: plugin for plugin in run("plugins")}
    assert found["svmkit"]["errors"] == found["svmkit-good"]["errors"] == []
    assert found["svmkit-good"]["parts"] == [{"name": "leaky", "kind": "loss"}]
    assert found["svmkit-good"]["version"] == "1.2"
    for name, (_, message) in BROKEN.items():
        assert message in found[f"svmkit-{name}"]["errors"][0]
        assert found[f"svmkit-{name}"]["parts"] == []
    assert {part["package"] for part in run("list")} >= {"svmkit", "svmkit-good"}
    checked = CliRunner().invoke(app, ["check-plugin", "svmkit-lacking"])
    assert (checked.exit_code, "must define: pieces" in checked.output) == (1, True)


def test_a_solver_that_crashes_when_asked_is_passed_over(install):
    install(moody=SOLVER)
    assert svmkit.compose().fit(*make_data()).report_.status == "optimal"
    assert "ZeroDivisionError" in run("explain")["solvers"][-1]["objections"][0]


@pytest.mark.parametrize("imported_first", [False, True])
def test_a_plugin_may_look_up_a_part_while_it_is_imported(install, imported_first):
    install(eager=GOOD.replace("svmkit.PiecewiseLoss", "type(svmkit.Loss.of('hinge'))"))
    if imported_first:
        __import__("plugin_eager")
    assert registry().package(registry().find("loss", "leaky")) == "svmkit-eager"
    assert not any(plugin.errors for plugin in registry().plugins)


def test_a_model_names_its_plugin_and_takes_no_other_in_its_place(install, tmp_path):
    install(good=GOOD)
    (tmp_path / "data.csv").write_text("x,y\n" + "".join(f"{k},{'ab'[k > 9]}\n" for k in range(20)))
    model = tmp_path / "model.svmkit"
    fit = run("fit", tmp_path / "data.csv", "--loss", "leaky(leak=0.2)", "--kernel", "rbf", "-o", model)
    assert (fit["solver"], fit["status"]) == ("smo", "optimal")
    assert svmkit.load(model).leak == 0.2

    (tmp_path / "svmkit_good-1.2.dist-info").rename(tmp_path / "uninstalled")
    install()
    with pytest.raises(svmkit.InputError, match=r"loss 'leaky'.*Install or upgrade the package svmkit-good"):
        svmkit.load(model)
    install(another=GOOD)
    with pytest.raises(svmkit.InputError, match=r"package svmkit-good, but the one installed is from svmkit-another"):
        svmkit.load(model)


def test_a_name_that_two_plugins_want_is_never_used_in_silence(install):
    install(first=GOOD, second=GOOD)
    with pytest.warns(UserWarning, match="Both svmkit-first and svmkit-second"):
        svmkit.compose(loss="leaky")


def test_loading_a_model_never_imports_what_it_names(install, tmp_path):
    (tmp_path / "plugin_bystander.py").write_text(GOOD, encoding="utf-8")
    install()
    svmkit.save(svmkit.compose().fit(*make_data()), path := tmp_path / "model.svmkit")
    with zipfile.ZipFile(path) as archive:
        document = json.loads(archive.read("svmkit.json"))
    document["parts"].append(["loss", "plugin_bystander.Leaky", "plugin_bystander"])
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("svmkit.json", json.dumps(document))
    with pytest.raises(svmkit.InputError, match="package plugin_bystander"):
        svmkit.load(path)
    assert "plugin_bystander" not in sys.modules


@pytest.mark.parametrize(
    ("interface", "members", "complaint"),
    [
        (svmkit.ConvexLoss, {"value": abs}, "must define: slope or prox"),
        (svmkit.Constraint, {}, "must define: its set"),
        (svmkit.Formulation, {"risks": abs, "task": "classify"}, r"must define: task \(.*\), formula"),
        (svmkit.Variant, {"parts": {"formulation": "margin"}}, r"must define: parts\['loss'\]"),
        (svmkit.SquaredNorm, {"name": "two words"}, "needs a `name`"),
        (svmkit.SquaredNorm, {"__init__": lambda self, size=1: None}, "constructor of its own"),
    ],
)
def test_a_mistake_in_a_class_is_named_however_the_part_is_given(interface, members, complaint):
    part = type("Mine", (interface,), {"name": "mine"} | members)
    for use in (registry().add, interface.of, lambda part: interface.of(part())):
        with pytest.raises(svmkit.InputError, match=complaint):
            use(part)


def test_a_cell_that_is_run_again_replaces_its_own_part_and_no_other(install):
    cell = GOOD.partition("@svmkit.hookimpl")[0].replace("@dataclass", "@svmkit.registry().add\n@dataclass")
    exec(cell, {"__name__": "__main__"})
    with pytest.warns(UserWarning, match="new definition"):
        exec(cell.replace("0.1", "0.3"), {"__name__": "__main__"})
    assert svmkit.compose(loss="leaky").leak == 0.3
    with pytest.raises(svmkit.InputError, match="taken by __main__"):
        exec(cell.replace("class Leaky", "class Other"), {"__name__": "__main__"})


NOTEBOOK = """
from sklearn.model_selection import GridSearchCV
from svmkit.testing import Data

X, y, _ = Data(60, 0).of("classification")
def searched(n_jobs):
    grid = {"loss": ["hinge", "leaky", Leaky(0.5)]}
    search = GridSearchCV(svmkit.compose(solver="osqp"), grid, cv=2, n_jobs=n_jobs, error_score="raise").fit(X, y)
    return search.cv_results_["mean_test_score"].tolist()

svmkit.registry().add(Leaky)
assert searched(2) == searched(1)
"""


def test_parts_from_a_notebook_reach_the_workers_of_a_search(tmp_path):
    subprocess.run([sys.executable, "-X", "utf8", "-"], input=(GOOD + NOTEBOOK).encode(), cwd=tmp_path, check=True)


def test_a_pickle_brings_its_own_parts_and_the_latest_definition(install):
    pickles = []
    for leak in ("0.2", "0.3"):
        install()
        exec(GOOD.replace("0.1", leak) + "svmkit_register(svmkit.registry())", {"__name__": "__main__"})
        pickles.append(pickle.dumps(svmkit.compose(loss="leaky").fit(*make_data())))
    assert pickle.loads(pickles[0]).leak == 0.3
    install()
    assert [pickle.loads(pickled).leak for pickled in pickles] == [0.2, 0.3]


def test_parts_and_examples_use_only_public_names(tmp_path):
    faults = runpy.run_path(str(ROOT / ".ci" / "imports.py"))["faults"]
    assert list(faults(ROOT)) == []
    for name, source in {
        "examples/a.py": "from svmkit_plugins.losses import Hinge\nimport_module('svmkit_plugins')",
        "plugins/b.py": "import svmkit.linalg.gram\nfrom svmkit import Gram, spec\nsvmkit.dual.loss_bound",
    }.items():
        (tmp_path / name).parent.mkdir()
        (tmp_path / name).write_text(source)
    places = ["plugins/b.py:1", "plugins/b.py:2", "plugins/b.py:3", "examples/a.py:1", "examples/a.py:2"]
    assert [fault.partition(": ")[0] for fault in faults(tmp_path)] == places


def test_listing_the_parts_imports_nothing_heavy():
    script = "import sys, svmkit.cli; svmkit.cli.app(['list'], standalone_mode=False); print(*sys.modules)"
    loaded = set(
        subprocess.check_output([sys.executable, "-X", "utf8", "-c", script]).decode().splitlines()[-1].split()
    )
    assert "svmkit_plugins" in loaded
    assert not loaded & {"scipy", "sklearn", "numba", "osqp", "duckdb", "pandas", "hypothesis", "matplotlib"}
