"""The work that each solver needs on fixed problems.

A budget is about one and a half times today's count, which leaves room for another processor's rounding.
"""

import pytest

import svmkit
from support import data_for
from svmkit_plugins.solvers.newton import rows as newton_rows

# The variant, its parts, the rows, the solver that runs, and its iterations.
BUDGETS = [
    ("svm", {}, 300, "newton", 3),
    ("svm", {}, 12_000, "newton", 15),
    ("svm", {"C": 100}, 5000, "newton", 26),
    ("svm", {"regularizer": "l1", "solver": "newton"}, 5000, "newton", 22),
    ("svm", {"regularizer": "l1", "kernel": "rbf", "C": 100}, 150, "interior", 25),
    ("svm", {"regularizer": "l2_norm", "C": 100}, 500, "interior", 20),
    ("svm", {"loss": "logistic", "constraints": "norm_ball"}, 500, "interior", 20),
    ("svm", {"regularizer": "l2_norm", "solver": "ridge_search"}, 500, "ridge_search", 6),
    ("svm", {"regularizer": "l1", "loss": "squared_hinge", "solver": "coordinate"}, 500, "coordinate", 6),
    ("nu_svr", {"regularizer": "group_lasso(groups=[[0, 1]])", "constraints": "nonnegative"}, 300, "interior", 20),
    ("svm", {"loss": "logistic"}, 5000, "newton", 12),
    ("svr", {}, 12_000, "newton", 10),
    ("nu_svm", {}, 5000, "newton", 40),
    ("twin_svm", {"kernel": "rbf"}, 200, "newton", 100),
    ("svm", {"solver": "coordinate"}, 1000, "coordinate", 450),
    ("ls_svm", {"kernel": "rbf"}, 300, "direct", 1),
    ("ls_svr", {}, 3000, "direct", 1),
    ("svm", {"solver": "pdprox"}, 300, "pdprox", 320),
    ("svm", {"solver": "pdprox", "regularizer": "l2_norm"}, 300, "pdprox", 200),
    ("svm", {"solver": "pdprox", "regularizer": "l2_norm", "kernel": "rbf", "C": 100}, 200, "pdprox", 1000),
    ("svm", {"solver": "sgd"}, 1000, "sgd", 650),
    ("robust_svm", {}, 2000, "hq", 10),
    ("svm", {"loss": "ramp"}, 2000, "cccp", 12),
]


@pytest.mark.parametrize(("variant", "parts", "rows", "solver", "budget"), BUDGETS, ids=str)
def test_a_solver_finishes_within_its_iterations(variant, parts, rows, solver, budget):
    report = svmkit.compose(variant, **parts).fit(*data_for(variant, rows=rows)).report_
    assert report.solver.startswith(solver)
    assert report.finished
    assert report.iterations <= budget


@pytest.mark.parametrize(
    ("variant", "rows", "budget"), [("svm", 12_000, 33), ("svr", 12_000, 18), ("robust_svm", 4000, 50)]
)
def test_newton_finishes_within_its_passes_over_the_rows(variant, rows, budget, monkeypatch):
    """This counts line searches and inner fits too. A pass over the active set is a fraction of one."""
    visited = []

    def counted(method):
        return lambda self, u, *more: visited.append(len(u)) or method(self, u, *more)

    for name in ("at", "along"):
        monkeypatch.setattr(newton_rows.SmoothedLosses, name, counted(getattr(newton_rows.SmoothedLosses, name)))
    svmkit.compose(variant).fit(*data_for(variant, rows=rows))
    assert 1 < sum(visited) / rows <= budget
