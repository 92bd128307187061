"""PDProx, the primal-dual prox method, on the saddle problem ℒ(w, a) + R(w) of `game`. The dual variant repeats

    a = Π(p + γ·∇ₐℒ(w));   w = prox_γR(w − γ·∇_wℒ(a));   p = Π(p + γ·∇ₐℒ(w)),

where Π is the prox of the loss's conjugate. The primal variant keeps the second sequence p on w. A restart goes on
from the better of the last iterate and the average, with rebalanced steps and a new active set of rows.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Literal

import numpy as np

from svmkit import Array, ConvexLoss, Monitor, Objection, Outline, Problem, Solution, Solver
from svmkit_plugins.solvers.pdprox.game import Game, Point
from svmkit_plugins.solvers.pdprox.restarts import is_due

_BETWEEN_CHECKS = 64


@dataclass(frozen=True)
class Pdprox(Solver):
    """A primal-dual prox method for any convex loss, regularizer and constraint set.

    The `variant` names the player that keeps a second sequence. With restarts=False this is the plain
    method, whose averaged iterates close the gap as 1/T. The default adds restarts, and scales and
    balances the steps, as PDLP does. It wants columns of similar scale.

    Source: Yang, Mahdavi, Jin and Zhu, 2015; Applegate et al., 2021.
    """

    name = "pdprox"
    default_max_iter = 200_000
    examples = ("pdprox(variant=primal)",)

    variant: Literal["dual", "primal"] = "dual"
    restarts: bool = True

    def objections(self, outline: Outline) -> Iterator[Objection]:
        yield from outline.require(loss=ConvexLoss, factor_copies=3)

    def priority(self, outline: Outline) -> float:
        return 20

    def solve(self, problem: Problem, start: Solution, monitor: Monitor) -> None:
        from svmkit_plugins.solvers.pdprox import radial

        if self.restarts and self.variant == "dual" and radial.applies(problem):
            if (handed_over := radial.solve(problem.on_features(), start, monitor)) is None:
                return None
            start = handed_over
        game = Game(problem.on_features(), scaled=self.restarts)
        if self.restarts:
            return self._restarted(game, game.point(start), monitor)
        for _, average in self._run(game, game.point(start), monitor):
            if monitor.certify(game.solution(*average)).solved:
                return None

    def _restarted(self, game: Game, anchor: Point, monitor: Monitor) -> None:
        """Run from an anchor, on the rows that may move, until a much better anchor turns up or another row moves."""
        active = np.ones(len(anchor[1]), bool)
        # A warm start's own size is the best first guess of the distances ahead.
        game.rebalance(*anchor, trust=1)
        while not monitor.limit_reached:
            began, anchor_error, last_error = monitor.iterations, game.probe(*anchor)[0], np.inf
            frozen = anchor[1] * ~active
            for points in self._run(game.restricted(active, anchor[1]), (anchor[0], anchor[1][active]), monitor):
                probes = []
                for x, moving in points:
                    y = frozen.copy()
                    y[active] = moving
                    # One full step measures how far a point is from a fixed point, and restores its exact zeros.
                    probes.append(game.probe(x, y))
                error, (x, y) = min(probes, key=lambda probe: probe[0])
                if monitor.certify(game.solution(x, y)).solved:
                    return
                escaped = (np.abs(y - frozen) > 1e-12 * np.abs(frozen))[~active].any()
                if is_due(error, last_error, anchor_error, monitor.iterations - began, monitor.iterations):
                    game.rebalance(x - anchor[0], y - anchor[1], trust=0.5)
                elif not escaped:
                    last_error = error
                    continue
                active = game.active_set(anchor[0], x, y) | (active & escaped)
                active[0] |= not active[: game.rows].any()
                anchor = x, y
                break

    def _run(self, game: Game, start: Point, monitor: Monitor) -> Iterator[tuple[Point, Point]]:
        """The latest iterate and the average of all, every so often, while the budget lasts."""
        iterates, count = self._iterates(game, *start), 0
        x_sum, y_sum = np.zeros(len(start[0])), np.zeros(len(start[1]))
        while steps := min(_BETWEEN_CHECKS, monitor.remaining()):
            done = 0
            for x, y in islice(iterates, steps):
                x_sum += x
                y_sum += y
                done += 1
                if not monitor.seconds_left:
                    break
            count += done
            monitor.advance(done)
            yield (x, y), (x_sum / count, y_sum / count)

    def _iterates(self, game: Game, x: Array, y: Array) -> Iterator[Point]:
        """The iterates. One player looks ahead from a second sequence p, and the other steps once."""
        dual = self.variant == "dual"
        lead, follow = (game.ascend, game.descend) if dual else (game.descend, game.ascend)
        lead_slope, follow_slope = (
            (game.dual_slope, game.primal_slope) if dual else (game.primal_slope, game.dual_slope)
        )
        p, other = (y, x) if dual else (x, y)
        slope = lead_slope(other)
        while True:
            ahead = lead(p, slope)
            other = follow(other, follow_slope(ahead))
            slope = lead_slope(other)
            p = lead(p, slope)
            yield (other, ahead) if dual else (ahead, other)
