"""What tests/public.txt promises is still there, and the check of that can fail."""

import pytest

import public_library
import svmkit
from promises import broken, faults, present, promised, upgrade_steps


def test_every_promise_is_kept():
    promises = [promise for promise in promised() if not promise.startswith(public_library.ABSENT)]
    assert {"svmkit.compose(variant='svm', **arguments)", "command fit --tune", "json fit rows"} <= set(promises)
    found = faults(promises, present())
    assert not found, "\n".join(["These would break programs, and CHANGELOG.md has no upgrade step for them:", *found])


def test_a_promise_goes_with_an_upgrade_step_of_the_newest_release():
    changelog = """# Changelog
## New
### Upgrade steps
- Call `Table.to_tex()` in place of `Table.to_latex()`, and `loss="ramp"` for `cut(cap=1)`.
- Drop `--fast` from `svmkit
  fit`. The `solver` of `quick_svm` is another, and so is save.
### Added
- `svmkit.load`
## Old
### Upgrade steps
- `svmkit.path`
"""
    gone = [
        "svmkit.Table.to_latex()",
        "loss cut(cap=1)",
        "command fit --fast VALUE",
        "variant quick_svm has solver = a",
    ]
    held = ["svmkit.Model.to_latex()", "command audit --fast", "svmkit.save(a)", "svmkit.load(a)", "svmkit.path(a)"]
    assert [fault.splitlines()[0] for fault in broken(gone + held, [], upgrade_steps(changelog))] == held


def test_a_change_to_the_code_is_noticed(monkeypatch):
    before = public_library.lines()
    monkeypatch.delattr(svmkit.Comparison, "to_latex")
    monkeypatch.setattr(svmkit.save, "__defaults__", ("libsvm",))
    monkeypatch.setattr(svmkit.Solver, "rough", True)
    monkeypatch.setattr(svmkit.Monitor, "newcomer", lambda self: None, raising=False)
    assert sorted(broken(before, public_library.lines())) == [
        "svmkit.Comparison.to_latex()\n    is now: gone",
        "svmkit.Solver.rough = False\n    is now: svmkit.Solver.rough = True",
        "svmkit.save(model, path, format='svmkit')\n    is now: svmkit.save(model, path, format='libsvm')",
    ]


@pytest.mark.parametrize(
    ("promise", "keeping", "breaking"),
    [
        (
            "f(a, b=1, *, c=2)",
            ["f(a, b=1, d=0, *, c=2)", "f(a, b=1, *, d=0, c=2)", "f(a=0, b=1, c=2)", "f(a, b=1, *, c=2, **more)"],
            ["f", "g(a, b=1, *, c=2)", "f(x, b=1, *, c=2)", "f(a, b=2, *, c=2)", "f(a, b, *, c=2)", "f(a, b=1)"],
        ),
        ("f(a, b=1)", [], ["f(a, d=0, b=1)", "f(a, *, b=1)", "f(a, b=1, *, d)", "f(a, /, b=1)"]),
        ("f(**any)", ["f(a=1, **other)"], ["f(a=1)"]),
        ("C.f(a) can be overridden", [], ["C.f(a, b=1) can be overridden"]),
        ("C must define: f g", ["C must define: f", "C must define: nothing"], ["C must define: f g h"]),
        ("command c must be given: nothing", [], ["command c must be given: --new"]),
        ("command c --flag VALUE", [], ["command c --flag", "command c --flags VALUE"]),
        ("variant v has loss = ramp(cap=3)", [], ["variant v has loss = ramp(cap=3, s=1)"]),
    ],
)
def test_only_a_compatible_change_keeps_a_promise(promise, keeping, breaking):
    lines = [promise, *keeping, *breaking]
    assert [line for line in lines if broken([promise], [line, "something new"])] == breaking
