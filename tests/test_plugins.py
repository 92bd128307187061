"""Other packages add parts through entry points, as the built-ins do."""

import ast
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

import svmkit
import svmkit_plugins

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
PACKAGES = {
    "good": GOOD,
    "crashes": "import a_missing_module",
    "misspelt": GOOD.replace("def svmkit_register", "def svmkit_registre"),
    "impostor": GOOD.replace('"leaky"', '"hinge"'),
    "lacking": GOOD.replace("def pieces", "def peaces").replace('"leaky"', '"lacking"'),
}


@pytest.fixture
def run_with_plugins(tmp_path):
    for name, source in PACKAGES.items():
        (tmp_path / f"{name}.py").write_text(source, encoding="utf-8")
        info = tmp_path / f"svmkit_{name}-1.2.dist-info"
        info.mkdir()
        (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: svmkit-{name}\nVersion: 1.2\n")
        (info / "entry_points.txt").write_text(f"[svmkit]\nsame_name = {name}\n")

    def run(*arguments):
        command, environment = (
            [sys.executable, "-m", "svmkit", *arguments],
            os.environ | {"PYTHONPATH": str(tmp_path)},
        )
        return json.loads(subprocess.check_output([*command, "--json"], env=environment))

    return run


def test_each_broken_plugin_is_reported_and_harms_no_other(run_with_plugins):
    found = {plugin["package"]: plugin for plugin in run_with_plugins("plugins")}
    assert found["svmkit"]["errors"] == found["svmkit-good"]["errors"] == []
    assert found["svmkit-good"]["parts"] == [{"name": "leaky", "kind": "loss"}]
    for name, message in [
        ("crashes", "a_missing_module"),
        ("misspelt", "svmkit_registre"),
        ("impostor", "'hinge' is taken by svmkit"),
        ("lacking", "must define: pieces"),
    ]:
        assert message in found[f"svmkit-{name}"]["errors"][0]
        assert found[f"svmkit-{name}"]["parts"] == []


def test_a_plugins_loss_takes_the_fast_path_and_its_model_names_the_package(run_with_plugins, tmp_path):
    (tmp_path / "data.csv").write_text("x,y\n" + "".join(f"{k},{'ab'[k > 9]}\n" for k in range(20)))
    model = tmp_path / "model.svmkit"
    fit = run_with_plugins("fit", tmp_path / "data.csv", "--loss", "leaky(leak=0.2)", "--kernel", "rbf", "-o", model)
    assert (fit["solver"], fit["status"]) == ("smo", "optimal")
    with pytest.raises(svmkit.InputError, match=r"loss 'leaky'.*package svmkit-good"):
        svmkit.load(model)


def imported_modules(package):
    for path in Path(package.__file__).parent.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                yield from (f"{node.module}.{alias.name}" for alias in node.names)


def test_the_core_imports_no_built_in_and_the_built_ins_only_public_names():
    assert not [name for name in imported_modules(svmkit) if name.startswith("svmkit_plugins")]
    used = {name for name in imported_modules(svmkit_plugins) if name.startswith("svmkit.")}
    assert used
    assert used <= {f"svmkit.{name}" for name in svmkit.__all__}


def test_listing_the_parts_imports_nothing_heavy():
    script = "import sys, svmkit.cli; svmkit.cli.app(['list'], standalone_mode=False); print(*sys.modules)"
    loaded = set(
        subprocess.check_output([sys.executable, "-X", "utf8", "-c", script]).decode().splitlines()[-1].split()
    )
    assert "svmkit_plugins" in loaded
    assert not loaded & {"scipy", "sklearn", "numba", "osqp", "duckdb", "pandas"}
