"""The disk cache of the compiled loops."""

import sys
from importlib import import_module

import pytest

HEAD = "from svmkit_plugins.compiled import compiled\n"


def test_a_cached_loop_is_reused_until_what_it_calls_in_another_file_is_upgraded(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    (tmp_path / "caller.py").write_text(f"{HEAD}from callee import inner\n@compiled\ndef outer(): return inner()")
    outcomes = []
    for value in (1, 1, 2):
        (tmp_path / "callee.py").write_text(f"{HEAD}@compiled\ndef inner(): return {value}")
        outer = import_module("caller").outer
        outcomes.append((outer(), bool(outer.stats.cache_hits)))
        del sys.modules["caller"], sys.modules["callee"]
    assert outcomes == [(1, False), (1, True), (2, False)]


def zero_the_middle(path):
    content = path.read_bytes()
    path.write_bytes(content[:1000] + bytes(500) + content[1500:])


@pytest.mark.parametrize(
    ("files", "damage", "heals"),
    [
        ("*.nbc", lambda path: path.write_bytes(b""), True),
        ("*.nbc", zero_the_middle, True),
        ("*.nbi", lambda path: path.write_bytes(path.read_bytes()[:40]), True),
        ("*.nbi", lambda path: (path.unlink(), path.mkdir()), False),
    ],
)
def test_a_damaged_or_unwritable_cache_costs_only_a_compilation(files, damage, heals, tmp_path, monkeypatch):
    monkeypatch.setattr("numba.config.CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "loop.py").write_text(f"{HEAD}@compiled\ndef double(x): return 2 * x")

    def run():
        double = import_module("loop").double
        outcome = double(3), bool(double.stats.cache_hits)
        del sys.modules["loop"]
        return outcome

    run()
    (path,) = tmp_path.rglob(files)
    damage(path)
    assert [run(), run()] == [(6, False), (6, heals)]
