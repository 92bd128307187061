"""Every convex composition that `auto` accepts, beside CVXPY with Clarabel.

SVMKIT_CASES is how many are drawn, or `all`. SVMKIT_SECONDS limits each fit; a peer that reaches it counts as taking
just that long. Both sides have one thread and are timed by the processor. The peer is handed the finished features.
"""

import os
import warnings
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from itertools import product
from time import process_time
from typing import Any, NamedTuple

import cvxpy as cp
import numpy as np
from common import cells, heading, lead, load, row
from threadpoolctl import threadpool_limits

import svmkit
from svmkit import Array, Problem

TABLES = {
    "small": {"classification": "wdbc", "regression": "concrete"},
    "tall": {"classification": "spambase", "regression": "abalone"},
}
WIDE = 100, 1000
# Clarabel takes minutes on a larger dense kernel matrix.
MOST_KERNEL_ROWS = 400
COSTS = 0.1, 1, 100
REPEATED_BELOW = 0.3


class Case(NamedTuple):
    shape: str
    kernel: str
    formulation: str
    loss: str
    regularizer: str
    constraint: str | None
    C: float

    def model(self, columns: int, **options: Any) -> Any:
        """Parts that name columns get arguments for this many."""
        arguments: dict[str, dict[str, Any]] = {
            "group_lasso": {"groups": [j // 3 for j in range(columns)]},
            "box": {"lower": -0.2, "upper": 0.3},
            "monotone": {"increasing": [1, 2], "decreasing": [3]},
            "linear": {"A": [[1.0] * columns], "lower": 1, "upper": 1},
            "fairness": {"column": 1, "limit": 0.05},
        }

        def built(kind: str, name: str) -> Any:
            return svmkit.registry().parts(kind)[name](**arguments.get(name, {}))

        formulation = built("formulation", self.formulation)
        return svmkit.compose(
            {"classification": "svm", "regression": "svr", "outliers": "one_class_svm"}[formulation.task],
            formulation=formulation,
            loss=self.loss,
            regularizer=built("regularizer", self.regularizer),
            constraints=[built("constraint", self.constraint)] if self.constraint else [],
            kernel=self.kernel,
            **{"C": self.C} if hasattr(formulation, "C") else {},
            **options,
        )

    def data(self) -> tuple[Array, Array]:
        task, random = svmkit.registry().parts("formulation")[self.formulation].task, np.random.default_rng(0)
        if self.shape == "wide":
            X = random.normal(size=WIDE)
            y = X[:, :10].sum(axis=1) / 3 + 0.3 * random.normal(size=len(X))
            y = y if task == "regression" else np.sign(y)
        elif task == "regression":
            X, y = cells(TABLES[self.shape][task])
            y = (y.astype(float) - y.astype(float).mean()) / y.astype(float).std()
        else:
            X, y = load(TABLES[self.shape]["classification"])
        rows = random.permutation(len(y))[: None if self.kernel == "linear" else MOST_KERNEL_ROWS]
        # A linear one-class model needs the origin outside the rows.
        return X[rows] + (task == "outliers"), y[rows]


def cases(count: int | None, seed: int = 0) -> Iterator[Case]:
    """So many of the compositions that fit together, in a random order."""
    parts = svmkit.registry().parts
    formulations = [name for name, part in parts("formulation").items() if _is_one_plain_problem(part)]
    losses = [name for name, part in parts("loss").items() if issubclass(part, svmkit.ConvexLoss)]
    sets = [("small", "linear"), ("tall", "linear"), ("wide", "linear"), ("small", "rbf"), ("wide", "rbf")]
    every = list(product(sets, formulations, losses, parts("regularizer"), [None, *parts("constraint")], COSTS))
    for k in np.random.default_rng(seed).permutation(len(every)):
        case = Case(*every[k][0], *every[k][1:])
        with suppress(svmkit.SvmkitError):
            if count != 0 and problems(case):
                yield case
                count = count and count - 1


def _is_one_plain_problem(formulation: Any) -> bool:
    """formulations.py measures the others."""
    task = formulation.task
    return not (formulation.transductive or formulation().norm_bound or (task.ordered and not task.units))


def problems(case: Case) -> list[Problem]:
    """What svmkit poses, one problem for each plane."""
    posed = []

    class Spy(svmkit.Solver):
        name = "spy"

        def objections(self, outline: svmkit.Outline) -> list[svmkit.Objection]:
            return []

        def solve(self, problem: Problem, start: svmkit.Solution, monitor: svmkit.Monitor) -> None:
            posed.append(problem.on_features())

    case.model(4)
    X, y = case.data()
    with warnings.catch_warnings(action="ignore"):
        case.model(X.shape[1], solver=Spy()).fit(X, y)
    return posed


def piecewise(table: Any, u: Any, weight: Any, constraints: list[Any]) -> Any:
    """Σ weight·f(u), in the atoms that a user of CVXPY would choose."""
    total = table.constant * np.sum(weight)
    for lo, hi, kink, q in table.pieces:
        r = u - kink
        if q and lo == -np.inf and hi == np.inf:
            total += cp.sum_squares(cp.multiply(np.sqrt(weight), r)) / (2 * q)
        elif q and lo == -hi:
            total += weight @ cp.huber(r, q * hi) / (2 * q)
        elif q:
            total += cp.sum_squares(cp.multiply(np.sqrt(weight), cp.pos(r if hi else -r))) / (2 * q)
        elif hi - lo == np.inf:
            constraints.append(r == 0 if lo else r <= 0)
        elif lo or hi:
            total += weight @ cp.maximum(lo * r, hi * r)
    return total


def by_clarabel(case: Case, problem: Problem, seconds: float) -> float:
    """The optimum, or NaN if Clarabel does not reach it."""
    design, R, constraints = problem.design.features, problem.regularizer, list[Any]()
    w, scalars = cp.Variable(design.size), cp.Variable(max(len(problem.costs), 1))
    total = problem.constant + (problem.costs @ scalars if len(problem.costs) else 0)
    for loss, span in problem.terms:
        u = problem.target[span] - (problem.sign[span, None] * design.matrix[problem.rows[span]]) @ w
        u = u - problem.offsets[span] @ scalars if len(problem.costs) else u
        if isinstance(loss, svmkit.PiecewiseLoss):
            total += piecewise(loss.table, u, problem.weight[span], constraints)
        else:
            total += problem.weight[span] @ {"logistic": cp.logistic}[loss.name](u - 1)
    if isinstance(R, svmkit.PiecewiseRegularizer):
        total += piecewise(R.table, w, np.full(design.size, R.strength), constraints)
    elif case.regularizer == "l2_norm":
        total += R.strength * cp.norm(w)
    else:
        padded = cp.hstack([w, np.zeros(-design.size % 3)]) if design.size % 3 else w
        total += R.strength * cp.sum(cp.norm(cp.reshape(padded, (-1, 3), order="C"), axis=1))
    far = np.full(design.size, 1e150)
    for project in problem.sets if case.constraint == "norm_ball" else ():
        constraints.append(cp.norm(w) <= np.linalg.norm(project(far)))
    boxes = [(project(-far), project(far)) for project in problem.sets if case.constraint != "norm_ball"]
    for lower, upper in [*boxes, *filter(None, [problem.bounds])]:
        constraints += [w[low] >= lower[low] for low in [lower > -far] if low.any()]
        constraints += [w[high] <= upper[high] for high in [upper < far] if high.any()]
    program = cp.Problem(cp.Minimize(total), constraints)
    with suppress(cp.SolverError):
        program.solve(cp.CLARABEL, time_limit=seconds, max_threads=1)
    optimum: Any = program.value
    return optimum if program.status == cp.OPTIMAL else np.nan


def timed(job: Callable[[], Any]) -> tuple[float, Any]:
    with warnings.catch_warnings(action="ignore"), threadpool_limits(1):
        started, result = process_time(), job()
        return process_time() - started, result


def ours(case: Case, seconds: float, **options: Any) -> tuple[float, svmkit.Report]:
    X, y = case.data()
    model = case.model(X.shape[1], time_limit=seconds, n_jobs=1, **options)
    return timed(lambda: model.fit(X, y).report_)


def theirs(case: Case, seconds: float) -> tuple[float, float]:
    posed = problems(case)
    return timed(lambda: sum(by_clarabel(case, problem, seconds / len(posed)) for problem in posed))


def _warm(job: Callable[[], tuple[float, Any]]) -> tuple[float, Any]:
    """The faster of two runs, as the first may load libraries. The peer's long runs are not repeated."""
    first = job()
    long = first[0] > REPEATED_BELOW and not isinstance(first[1], svmkit.Report)
    return first if long else min(first, job(), key=lambda run: run[0])


def compositions() -> Iterator[str]:
    count, seconds = os.environ.get("SVMKIT_CASES", "100"), float(os.environ.get("SVMKIT_SECONDS", 5))
    results = []
    for case in cases(None if count == "all" else int(count)):
        (spent, report), (peer, optimum) = (_warm(partial(side, case, seconds)) for side in (ours, theirs))
        results.append((peer / spent, case, spent, report, optimum))
    yield from heading("data", "cases", "certified", "Clarabel ÷ svmkit, geometric mean", "least")
    for kind in [*sorted({case[:2] for _, case, *_ in results}), ()]:
        some = [(ratio, report) for ratio, case, _, report, _ in results if case[: len(kind)] == kind]
        ratios, certified = [ratio for ratio, _ in some], sum(report.status == "optimal" for _, report in some)
        yield row(
            ", ".join(kind) or "all", len(some), certified, f"{np.exp(np.log(ratios).mean()):.1f}", f"{min(ratios):.1f}"
        )
    yield ""
    yield from heading("the worst cases", "solver", "status", "svmkit", "Clarabel ÷ svmkit", "its objective")
    for place, (ratio, case, spent, report, optimum) in enumerate(sorted(results, key=lambda result: result[0])):
        # An optimum of 0 has no relative error.
        excess = lead(report.objective, optimum) if abs(optimum) > 1e-4 else ""
        if place < 5 or report.status != "optimal" or "FAILED" in excess:
            name = ", ".join(map(str, filter(None, case)))
            yield row(name, report.solver, report.status, f"{spent:.3f} s", f"{ratio:.1f}", excess)
