"""The reference solver: the OSQP library, on the dual as a quadratic program."""

import ctypes
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from functools import cache, partial
from math import inf
from typing import Any

import numpy as np

from svmkit import (
    Array,
    DualVariables,
    FeatureDesign,
    FitError,
    Monitor,
    Objection,
    Outline,
    PiecewiseLoss,
    PiecewiseRegularizer,
    Problem,
    Solution,
    Solver,
)
from svmkit_plugins.solvers.osqp_process import Ended, engine_for

# OSQP swaps the Ctrl-C handler while it solves, and two overlapping solves would lose the original.
_ONE_AT_A_TIME = threading.Lock()
_ADAPTS_EVERY = 50
# A factorisation of fewer operations ends about as soon as a process would have started.
_WORTH_A_PROCESS = 3e8


class Osqp(Solver):
    """The OSQP library: operator splitting for any piecewise quadratic problem with linear constraints.

    The reference for small problems. An iteration is one of OSQP's own.

    Source: Stellato, Banjac, Goulart, Bemporad and Boyd, 2020.
    """

    name = "osqp"
    default_max_iter = 400_000

    def objections(self, outline: Outline) -> Iterator[Objection]:
        yield from outline.require(loss=PiecewiseLoss, regularizer=PiecewiseRegularizer, factor_copies=16)

    def priority(self, outline: Outline) -> float:
        return 10

    def solve(self, problem: Problem, start: Solution, monitor: Monitor) -> None:
        problem = problem.on_features()
        if not monitor.remaining():
            return
        import osqp

        program = _Program(problem)
        if monitor.seconds_left == inf or program.work < _WORTH_A_PROCESS or hasattr(sys, "frozen"):
            return self._iterate(partial(_call, osqp.OSQP()), program, start, monitor)
        try:
            with engine_for(monitor.seconds_left) as engine:
                self._iterate(engine, program, start, monitor)
        except Ended:
            if monitor.remaining():
                raise FitError("OSQP's process ended, most likely from lack of memory. Use another solver.") from None

    def _iterate(self, engine: Callable[..., Any], program: "_Program", start: Solution, monitor: Monitor) -> None:
        from osqp import SolverStatus as status

        accuracy = 1e-3
        # Polishing prints a line, whatever `verbose` is, only if no constraint is active. Our equalities always are.
        settings = {"verbose": False, "polishing": True, "eps_prim_inf": 1e-12, "eps_dual_inf": 1e-12}
        engine("setup", *program.data, **settings, adaptive_rho_interval=_ADAPTS_EVERY)
        if start.multipliers.any():
            engine("warm_start", *program.point(start))
        # OSQP has no callback, so it runs in chunks. In a shorter one its step size would never adapt.
        chunk = _ADAPTS_EVERY * int(np.clip(2e6 / program.data[2].nnz, 1, 20))
        while remaining := monitor.remaining():
            allowed = min(chunk, remaining)
            engine("update_settings", max_iter=allowed, eps_abs=accuracy, eps_rel=accuracy)
            result = engine("solve", raise_error=False)
            if result.info.status_val == status.OSQP_SIGINT:
                continue
            # Under any of these, x and y hold no solution.
            if result.info.status_val in (
                status.OSQP_PRIMAL_INFEASIBLE,
                status.OSQP_PRIMAL_INFEASIBLE_INACCURATE,
                status.OSQP_DUAL_INFEASIBLE,
                status.OSQP_DUAL_INFEASIBLE_INACCURATE,
                status.OSQP_NON_CVX,
            ):
                raise FitError(f"OSQP found the dual problem {result.info.status}. Scale the columns, or use newton.")
            monitor.advance(max(result.info.iter, 1))
            # A "solved" may be left over from an earlier chunk, so only the certificate counts.
            if monitor.certify(program.solution(result.x, result.y)).solved:
                return
            if result.info.iter < allowed or max(result.info.prim_res, result.info.dual_res) < accuracy:
                accuracy = max(accuracy / 10, 1e-14)


def _call(engine: Any, method: str, *arguments: Any, **named: Any) -> Any:
    """Call a method. A Ctrl-C that OSQP swallows goes on to the program's own handler, in its main thread."""
    from osqp import SolverStatus

    if method != "solve":
        return getattr(engine, method)(*arguments, **named)
    with _ONE_AT_A_TIME:
        result = engine.solve(*arguments, **named)
        if _interrupt_flag(engine.ext.__file__)() or result.info.status_val == SolverStatus.OSQP_SIGINT:
            signal.raise_signal(signal.SIGINT)
    return result


@cache
def _interrupt_flag(library: str) -> Callable[[], int]:
    """A Ctrl-C during polishing never reaches OSQP's status, only this flag, which some builds do not export."""
    return getattr(ctypes.CDLL(library), "osqp_is_interrupted", lambda: 0)


class _Program:
    """Minimise Σ curvature·x²/2 − linear·x over a box, with Σ aᵢσᵢφᵢ = Σ forces and Eᵀa = costs.

    x holds the losses' variables a, then a force on each coefficient from each piece of the
    regularizer and from each finite bound. The equalities' multipliers are w and the scalars.
    """

    def __init__(self, problem: Problem) -> None:
        from scipy import sparse

        design, R = problem.design, problem.regularizer
        assert isinstance(design, FeatureDesign)
        assert isinstance(R, PiecewiseRegularizer)
        self.problem, self.size, self.variables = problem, design.size, DualVariables(problem)
        V, everywhere = self.variables, np.arange(design.size)
        # Each block is the coefficients that it acts on, then lo, hi, kink and curvature.
        blocks: list[Any] = [
            (everywhere, R.strength * lo, R.strength * hi, kink, q / R.strength) for lo, hi, kink, q in R.table.pieces
        ]
        for bound, *box in zip(problem.bounds or (), (-np.inf, 0), (0, np.inf), strict=False):
            blocks.append((np.flatnonzero(np.isfinite(bound)), *box, bound[np.isfinite(bound)], 0))
        columns, lo, hi, kink, q = (
            np.concatenate([np.broadcast_to(block[k], len(block[0])) for block in blocks]) for k in range(5)
        )
        self.columns, self.force_box = columns, (lo, hi)

        signed = sparse.diags_array(problem.sign[V.row]) @ sparse.csr_array(design.matrix[problem.rows[V.row]])
        # At most, for one factorisation: sparse rows can fill it in.
        self.work = min(signed.shape) * (signed.nnz + min(signed.shape) ** 2)
        forces = -sparse.eye_array(design.size, format="csc")[:, columns]
        equalities = sparse.block_array([[signed.T, forces], [sparse.csr_array(problem.offsets[V.row].T), None]])
        wanted = np.append(np.zeros(design.size), problem.costs)
        self.data = (
            _csc(sparse.diags_array(np.append(V.curvature, q))),
            np.append(-V.linear, kink),
            _csc(sparse.vstack([equalities, sparse.eye_array(equalities.shape[1])])),
            np.concatenate([wanted, V.lo, lo]),
            np.concatenate([wanted, V.hi, hi]),
        )

    def point(self, start: Solution) -> tuple[Array, Array]:
        """OSQP's x and y at a solution. x alone is no better a start than none."""
        P, linear, A, *_ = self.data
        problem = self.problem
        missing = problem.pull(start.multipliers)
        w = missing / problem.regularizer.strength if start.coef is None else start.coef
        # Any forces that sum to the pull will do.
        forces = np.zeros(len(self.columns))
        first = np.unique(self.columns, return_index=True)[1]
        forces[first] = missing
        x = np.append(self.variables.split(start.multipliers), np.clip(forces, *self.force_box))
        y = np.append(w, np.zeros(len(problem.costs)) if start.scalars is None else start.scalars)
        return x, np.append(y, -(P @ x + linear + A[: len(y)].T @ y))

    def solution(self, x: Array, y: Array) -> Solution:
        problem, V = self.problem, self.variables
        a = x[: len(V.row)]
        # OSQP leaves no variable exactly at a bound. Its multiplier says which belong there.
        pressure = y[self.size + len(problem.costs) :][: len(a)] * problem.weight[V.row]
        a = np.where(a + pressure <= V.lo, V.lo, np.where(a + pressure >= V.hi, V.hi, a))
        multipliers, w = V.merge(a), y[: self.size]
        if not problem.ridge:
            # Likewise, a short proximal step puts w exactly on the kinks and bounds that hold it.
            v = problem.pull(multipliers)
            step = 1e-4 * np.abs(w).max() / max(np.abs(v).max(), problem.regularizer.strength) + 1e-300
            w = problem.prox(w + step * v, step)
        return Solution(multipliers, w, y[self.size :][: len(problem.costs)])


def _csc(matrix: Any) -> Any:
    """The one sparse type that OSQP takes as it is, with duplicate entries summed, which it would not do."""
    from scipy import sparse

    matrix = sparse.csc_matrix(matrix, dtype=float)
    matrix.sum_duplicates()
    return matrix
