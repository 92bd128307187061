"""The dual variant, compiled, for piecewise losses and an R that depends on ‖w‖ alone.

Such an R is the same along any axes. So each run takes the dual variables near a kink, and turns w onto the axes of
their rows, along which a step size for each coordinate undoes all correlation between the columns.

1. Choose the active variables, with shorter steps for those that a bound holds firmly. The others keep their values.
2. Iterate, with restarts, until their share of the gap has fallen, or an inactive variable has a larger share.
3. Take back as much of the move in w as raised the objective by far.
4. If the whole gap is within tol, certify. Otherwise go to 1.
"""

from typing import NamedTuple

import numpy as np

from svmkit import Array, DualVariables, GroupNorm, Monitor, PiecewiseLoss, Problem, Solution
from svmkit_plugins.solvers.pdprox import restarts
from svmkit_plugins.solvers.pdprox.loops import gap_of_losses, iterate

# A run has this many iterations, or this share of those so far.
_BETWEEN_CHECKS, _RUN, _RUN_SHARE = 32, 64, 1 / 32
# Steps that keep changing have no proof of convergence, so after so many runs the general method takes over.
_MOST_RUNS = 100
# The stored numbers that the iterations between two checks may visit, so that Ctrl-C is heard.
_BATCH = 1e8
# So many times as many variables are active as can move now, and some more.
_ACTIVE, _MORE_ACTIVE = 5, 80
# Beyond the nearest held variables, this share of those that can move, a step falls by this power of the distance.
_NEAREST, _MORE_NEAREST, _FALL = 0.5, 5, 1.5
# A run ends at the first share of the gap that it began with. It may raise the objective by the second.
_GAIN, _RISE = 0.1, 0.01
_MOVES = 0.5 ** np.arange(10)
# An axis that no active row has gets this share of R's own curvature, or of the largest axis's.
_OF_R, _OF_LARGEST = 0.1, 1e-12
_MOST_AXES, _GAMMA = 2000, 1 / np.sqrt(2)


class _Iterate(NamedTuple):
    """w and β, with their residuals and objective; and the dual variables, with v = Σ aᵢσᵢφᵢ."""

    w: Array
    beta: Array
    u: Array
    objective: float
    a: Array
    v: Array


class _RadialPoint(NamedTuple):
    x: Array
    y: Array


def applies(problem: Problem) -> bool:
    R, design = problem.regularizer, problem.design.features
    radial = problem.ridge or (isinstance(R, GroupNorm) and not R.labels(design.size).any() and not problem.sets)
    piecewise = all(isinstance(loss, PiecewiseLoss) for loss, _ in problem.terms) and problem.domain is None
    return bool(radial and piecewise and not design.sparse and min(design.size, problem.count) <= _MOST_AXES)


def solve(problem: Problem, start: Solution, monitor: Monitor) -> Solution | None:
    """Iterate to the end; or return a start for the general method."""
    V, goal, v = DualVariables(problem), monitor.tol, problem.pull(start.multipliers)
    w = v / problem.regularizer.strength if start.coef is None else start.coef
    beta = np.zeros(len(problem.costs)) if start.scalars is None else start.scalars
    u = problem.residuals(w, beta)
    now = _Iterate(w, beta, u, problem.objective(w, beta, u), V.split(start.multipliers), v)
    for _ in range(_MOST_RUNS):
        multipliers, gradient, size = V.merge(now.a), _gradient(problem, V, now.a, now.u), abs(now.objective) or 1.0
        imbalance = multipliers @ problem.offsets - problem.costs
        gap = gap_of_losses(gradient, now.a, V.lo, V.hi, V.curvature) + _gap_of_R(problem, now.w, now.v, size)
        monitor.estimate(gap := (gap + float(np.abs(imbalance) @ np.abs(now.beta))) / size)
        if gap <= goal or not monitor.remaining():
            if monitor.certify(Solution(multipliers, now.w, now.beta)).solved or monitor.limit_reached:
                return None
            goal = gap / 4
        run = _Run(problem, V, now, imbalance, *_active(gradient, now.a, V))
        run.iterate(monitor, max(goal / 2, _GAIN * min(gap, 1)) * size, size)
        now = run.outcome(now.objective + _RISE * min(gap, 1) * size)
        if not np.isfinite(now.v).all():
            break
    return monitor.best.as_start() if monitor.best else start


def _gradient(problem: Problem, V: DualVariables, a: Array, u: Array) -> Array:
    return V.linear - V.curvature * a + (u - problem.target)[V.row]


def _active(gradient: Array, a: Array, V: DualVariables) -> tuple[Array, Array]:
    """The variables that no bound holds and those that one holds least firmly; and a factor for each one's step."""
    held = np.maximum(np.where(a >= V.hi, gradient, np.where(a <= V.lo, -gradient, 0)), 0)
    candidates = np.flatnonzero(V.lo < V.hi)
    moving = int(np.count_nonzero(held[candidates] == 0))
    count = min(_ACTIVE * moving + _MORE_ACTIVE, len(candidates))
    nearest = min(int((1 + _NEAREST) * moving) + _MORE_NEAREST, count - 1)
    order = candidates[np.argpartition(held[candidates], [nearest, count - 1])]
    return order[:count], np.maximum(held[order[:count]] / (held[order[nearest]] or 1), 1) ** -_FALL


def _gap_of_R(problem: Problem, w: Array, v: Array, budget: float) -> float:
    strength = problem.regularizer.strength
    if problem.ridge:
        return float((strength * w - v) @ (strength * w - v)) / (2 * strength)
    return float(abs(strength * np.sqrt(w @ w) - v @ w) + budget * max(np.sqrt(v @ v) / strength - 1, 0))


class _Run:
    """The game of the active variables. x holds w along the axes, and then scalars that are uncorrelated with it."""

    def __init__(
        self, problem: Problem, V: DualVariables, start: _Iterate, imbalance: Array, active: Array, factors: Array
    ) -> None:
        self.problem, self.variables, self.start, self.active = problem, V, start, active
        rows, y, w = V.row[active], start.a[active], start.w
        B, E = problem.sign[rows, None] * problem.design.features.block(problem.rows[rows]), problem.offsets[rows]
        # What the inactive variables add to the gradient.
        of_w, of_beta = y @ B - start.v, y @ E - imbalance
        span = np.linalg.qr(np.vstack([B, of_w, w]).T)[0] if len(B) + 2 < B.shape[1] else None
        B, of_w, w = (B, of_w, w) if span is None else (B @ span, of_w @ span, w @ span)
        # A long row would otherwise take a whole axis's step for itself.
        lengths = np.vecdot(B, B) + np.vecdot(E, E)
        usual = np.partition(lengths, len(B) // 2)[len(B) // 2] or 1
        self.y_scale = problem.weight[rows] * factors / np.maximum(lengths / usual, 1)
        own, self._turn = np.linalg.eigh((E.T * self.y_scale) @ E)
        E, own = E @ self._turn, own.clip(_OF_LARGEST * (own.max(initial=0) or 1))
        shift = (E.T * self.y_scale) @ B / own[:, None]
        B -= E.dot(shift)
        scaled = B * np.sqrt(self.y_scale)[:, None]
        values, axes = np.linalg.eigh(scaled.T @ scaled)
        self._axes, self._shift, self.size = axes if span is None else span @ axes, shift @ axes, len(axes)
        self.A, w, of_beta = np.hstack([B @ axes, E]), w @ axes, of_beta @ self._turn
        self.costs = np.append(of_w @ axes - of_beta @ self._shift, of_beta)
        self.point = _RadialPoint(np.append(w, start.beta @ self._turn + self._shift @ w), y)
        self.metric = np.append(values.clip(_OF_LARGEST * (values[-1] or 1)), own)
        self.boxes = V.linear[active], V.curvature[active], V.lo[active], V.hi[active]
        # A warm start's own size is the best first guess of the distances ahead.
        self.balance = restarts.rebalanced(1.0, *self._lengths(self.point), trust=1)

    def iterate(self, monitor: Monitor, goal: float, budget: float) -> None:
        """Until the gap of this game is within the goal, or the run has become useless."""
        anchor, steps, done, began = self.point, self._steps(), 0, 0
        anchor_error, last_error, sums = self._probe(anchor, steps)[0], np.inf, np.zeros(sum(map(len, anchor)))
        x, p, longest = anchor.x.copy(), anchor.y.copy(), max(_RUN, _RUN_SHARE * monitor.iterations)
        while count := min(_BETWEEN_CHECKS, 1 + int(_BATCH / self.A.size), monitor.remaining()):
            y = iterate(self.A, self.boxes, self.costs, steps, x, p, sums, count)
            monitor.advance(count)
            done += count
            mean = sums / (done - began)
            probes = (
                self._probe(each, steps) for each in (_RadialPoint(x, y), _RadialPoint(mean[: len(x)], mean[len(x) :]))
            )
            error, self.point = min(probes, key=lambda probe: probe[0])
            if done >= longest or sum(gaps := self._gaps(budget)) <= goal:
                return
            if self._inactive_gap() > max(gaps[0], min(goal, _RISE * budget)):
                return
            if restarts.is_due(error, last_error, anchor_error, done - began, done):
                moved = _RadialPoint(self.point.x - anchor.x, self.point.y - anchor.y)
                self.balance = restarts.rebalanced(self.balance, *self._lengths(moved), trust=0.5)
                anchor, steps, began, sums[:] = self.point, self._steps(), done, 0
                anchor_error, error = self._probe(anchor, steps)[0], np.inf
                x, p = anchor.x.copy(), anchor.y.copy()
            last_error = error

    def outcome(self, highest: float) -> _Iterate:
        """The new dual variables, with as much of the primal move as keeps the objective below `highest`."""
        problem, start, a, (w, beta) = self.problem, self.start, self.start.a.copy(), self._primal()
        a[self.active] = self.point.y
        stay = start._replace(a=a, v=problem.pull(self.variables.merge(a)))
        moves = w - start.w, beta - start.beta, problem.residuals(w, beta) - start.u
        for t in _MOVES:
            w, beta, u = (origin + t * move for origin, move in zip(start, moves, strict=False))
            if (objective := problem.objective(w, beta, u)) <= highest:
                return _Iterate(w, beta, u, objective, a, stay.v)
        return stay

    def _primal(self) -> tuple[Array, Array]:
        w, scalars = self.point.x[: self.size], self.point.x[self.size :]
        return self._axes @ w, self._turn @ (scalars - self._shift @ w)

    def _lengths(self, point: _RadialPoint) -> tuple[float, float]:
        return float(np.sqrt(point.x**2 @ self.metric)), float(np.sqrt(point.y**2 @ (1 / self.y_scale)))

    def _steps(self) -> tuple[Array, Array, int, float, bool]:
        """The steps of x and of y; and R, as the coordinates that it has, its strength, and whether it is squared."""
        problem, w = self.problem, self.point.x[: self.size]
        curvature = problem.ridge or problem.regularizer.strength / (np.sqrt(w @ w) or np.inf)
        x_step = _GAMMA / (self.balance * self.metric + _OF_R * curvature)
        y_step = _GAMMA * self.balance * self.y_scale
        return x_step, y_step, self.size, float(problem.regularizer.strength), bool(problem.ridge)

    def _probe(self, point: _RadialPoint, steps: tuple) -> tuple[float, _RadialPoint]:
        """The length of one step from a point, in the steps' own metric, and where it leads."""
        x = point.x.copy()
        y = iterate(self.A, self.boxes, self.costs, steps, x, point.y.copy(), np.zeros(len(x) + len(point.y)), 1)
        return float(np.sqrt((x - point.x) ** 2 @ (1 / steps[0]) + (y - point.y) ** 2 @ (1 / steps[1]))), _RadialPoint(
            x, y
        )

    def _gaps(self, budget: float) -> tuple[float, float]:
        """The losses' share of this game's gap, and the rest."""
        (x, y), (linear, curvature, lo, hi), size = self.point, self.boxes, self.size
        v = y @ self.A - self.costs
        of_losses = gap_of_losses(linear - curvature * y - self.A @ x, y, lo, hi, curvature)
        of_R = _gap_of_R(self.problem, x[:size], v[:size] + v[size:] @ self._shift, budget)
        return of_losses, of_R + float(np.abs(v[size:]) @ np.abs(x[size:]))

    def _inactive_gap(self) -> float:
        V, a = self.variables, self.start.a
        if len(self.active) == len(a):
            return 0.0
        gradient = _gradient(self.problem, V, a, self.problem.residuals(*self._primal()))
        gradient[self.active] = 0
        return gap_of_losses(gradient, a, V.lo, V.hi, V.curvature)
