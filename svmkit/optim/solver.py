"""Solvers, and their objections to problems that they cannot take."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from math import inf
from typing import TYPE_CHECKING, Any, ClassVar, Self

from svmkit.base.arrays import Array
from svmkit.base.errors import IncompatibleParts
from svmkit.base.memory import low_rank, memory_shortage
from svmkit.parts.base import Objection, Part
from svmkit.parts.constraint import BoundConstraint, Constraint, ProjectionConstraint
from svmkit.parts.kernel import Kernel
from svmkit.parts.loss import ConvexLoss, Loss, PiecewiseLoss
from svmkit.parts.registry import registry
from svmkit.parts.regularizer import PiecewiseRegularizer, Regularizer, SquaredNorm

if TYPE_CHECKING:
    from svmkit.optim.batch import Batch
    from svmkit.optim.monitor import Monitor
    from svmkit.optim.norm_bound.trial import NormBounded
    from svmkit.optim.problem import Problem, Solution


@dataclass(frozen=True)
class Outline:
    """What a problem is made of, known before it is built.

    - `kernel` is None if the features are explicit. The sizes are 0 if there is no data yet.
    - `within` names the solvers of which this is an inner problem. `auto` does not nest those again.
    - `ratio`: the formulation poses ratios, and not sums of losses.
    - `sparse`: the features are sparse.
    - `partitioned`: the rows are in Dask's partitions.
    - `paired`: each row of the problem is a pair of the data's rows.
    - `bounded`: the problem is one trial in the search for a bound on ‖w‖.
    """

    formulation: Part
    losses: Sequence[Loss]
    regularizer: Regularizer
    constraints: Sequence[Constraint] = ()
    kernel: Kernel | None = None
    rows: int = 0
    columns: int = 0
    within: Sequence[str] = ()
    ratio: bool = False
    sparse: bool = False
    partitioned: bool = False
    paired: bool = False
    bounded: bool = False

    def require(
        self, *, loss: type = Loss, regularizer: type = Regularizer, factor_copies: float = 0
    ) -> Iterator[Objection]:
        """The usual objections, to any loss or regularizer that lacks these interfaces.

        Asking for a PiecewiseRegularizer also rules out constraints that are given by a projection. Asking for
        SquaredNorm rules out bounds too. If a solver needs explicit features, a kernel's come from a factor of its
        whole matrix. `factor_copies` is how many times that factor's memory the solver takes.
        """
        yield from (_lacking(each, loss) for each in self.losses if not isinstance(each, loss))
        if not isinstance(self.regularizer, regularizer):
            yield _lacking(self.regularizer, regularizer)
        for constraint in self.constraints:
            if issubclass(regularizer, SquaredNorm) and isinstance(constraint, BoundConstraint | ProjectionConstraint):
                yield Objection(constraint, "acts on w itself, which the dual does not hold")
            elif issubclass(regularizer, PiecewiseRegularizer) and isinstance(constraint, ProjectionConstraint):
                yield Objection(constraint, "is not linear")
        if factor_copies and (kernel := self.kernel):
            shortage, indefinite = memory_shortage(self.rows, self.rows, factor_copies), kernel.definite is False
            if indefinite or shortage:
                reason = "is not positive semidefinite" if indefinite else f"would be held whole: {shortage}"
                yield Objection(kernel, reason, f"{low_rank(kernel, self.rows)} gives it explicit features")


_QUALITIES: dict[type, str] = {
    ConvexLoss: "convex",
    PiecewiseLoss: "piecewise quadratic",
    PiecewiseRegularizer: "piecewise quadratic",
    SquaredNorm: "the plain squared norm",
}


def _lacking(part: Part, interface: type) -> Objection:
    if issubclass(interface, ConvexLoss) and not isinstance(part, ConvexLoss):
        interface = ConvexLoss
    return Objection(part, f"is not {_QUALITIES.get(interface, f'a {interface.__name__}')}")


class Solver(Part, ABC):
    """A method for every problem that it does not object to.

    Set `rough` if it aims only to come near the optimum. The checks then allow it to be 5% off, and do not use it to
    check other parts. Set `on_partitions` if it reaches the rows only through the problem's passes. It can then take
    Dask's partitions.
    """

    kind = "solver"
    default_max_iter: ClassVar[int] = 10_000
    rough: ClassVar[bool] = False
    on_partitions: ClassVar[bool] = False

    @abstractmethod
    def objections(self, outline: Outline) -> Iterable[Objection]:
        """Why this solver cannot take a problem; nothing if it can. `outline.require` gives the usual reasons."""

    @abstractmethod
    def solve(self, problem: Problem, start: Solution, monitor: Monitor) -> Solution | None:
        """Improve on `start` until `monitor.certify` says `solved`, or the monitor's iterations run out.

        Return the last solution, unless the monitor has seen it.
        """

    def solve_many(self, batch: Batch, start: Solution, monitor: Monitor) -> Solution | None:
        """As `solve`, for many problems on one kernel matrix. By default `solve` takes them one at a time.

        Override this to solve them together. Give the solution `scalars`, and leave any member that it does not solve
        to `monitor.solve_each`.
        """
        monitor.solve_each(self, start)
        return None

    def solve_bounded(self, bounded: NormBounded, monitor: Monitor) -> tuple[Solution, float, float] | None:
        """Override this to take a variable t ≥ ‖w‖ at once. Return the solution, t, and the bound's multiplier.

        With None, the core searches for t by a few calls of `solve`.
        """
        return None

    @property
    def takes_batches(self) -> bool:
        """Whether `solve_many` is more than a loop. If so, even one small problem comes as a batch."""
        # A subclass that overrides only `solve` expects it to be called.
        latest = next(kind for kind in type(self).__mro__ if {"solve", "solve_many"} & vars(kind).keys())
        return latest is not Solver and "solve_many" in vars(latest)

    def priority(self, outline: Outline) -> float:
        """`auto` takes the highest among the solvers that do not object. The built-ins are from 1 to 110."""
        return 0

    def resolve(self, outline: Outline) -> Solver:
        """The solver that will run, with every `auto` in it chosen."""
        return self

    @classmethod
    def of(cls, given: Any) -> Self:
        return super().of(Auto() if isinstance(given, str) and given == Auto.name else given)


class RatioSolver(Solver):
    """A method for eigenvalue models."""

    @abstractmethod
    def minimise(self, above: Array, below: Array) -> Array:
        """A θ with the least θᵀ·above·θ/θᵀ·below·θ. If `below` is singular, both are positive semidefinite."""

    def objections(self, outline: Outline) -> Iterable[Objection]:
        return ()

    def solve(self, problem: Problem, start: Solution, monitor: Monitor) -> Solution | None:
        raise TypeError(f"The solver {self.name} takes only ratios.")


@dataclass(frozen=True)
class Auto(Solver):
    """The installed solver of highest priority that does not object."""

    name = "auto"

    def objections(self, outline: Outline) -> Iterable[Objection]:
        if any(_willing(outline)):
            return []
        fewest = sorted(verdicts(outline).values(), key=len)
        return fewest[0] if fewest else [Objection(self, "has no installed solver to choose", "reinstall svmkit")]

    def resolve(self, outline: Outline) -> Solver:
        return next(_willing(outline)).resolve(outline)

    def solve(self, problem: Problem, start: Solution, monitor: Monitor) -> Solution | None:
        raise TypeError("Resolve `auto` to a solver first.")


def objections_of(solver: Solver, outline: Outline) -> list[Objection]:
    """A solver's objections, or that the problem is not of its type at all."""
    if outline.partitioned and not (solver.on_partitions or isinstance(solver, Auto)):
        return [Objection(solver, "needs all the rows in one process, and these are in partitions")]
    if outline.bounded and solver.rough:
        return [Objection(solver, "gives no certificate, which the search for a bound on ‖w‖ needs")]
    if isinstance(solver, Auto) or isinstance(solver, RatioSolver) == outline.ratio:
        return list(solver.objections(outline))
    return [Objection(outline.formulation, f"poses {'an' if outline.ratio else 'no'} eigenvalue problem")]


def verdicts(outline: Outline) -> dict[Solver, list[Objection]]:
    """Each solver that `auto` considers, with its objections."""
    return {solver: _verdict(solver, outline) for solver in _candidates(outline)}


def _candidates(outline: Outline) -> list[Solver]:
    """The installed solvers, at their defaults; highest priority first."""
    solvers = [
        solver for solver in _at_defaults(*registry().parts("solver").values()) if solver.name not in outline.within
    ]
    return sorted(solvers, key=lambda solver: -_priority(solver, outline))


def _verdict(solver: Solver, outline: Outline) -> list[Objection]:
    """Every installed solver is asked about every fit, so one plugin's fault must not end them all."""
    try:
        return objections_of(solver, outline)
    except Exception as error:
        return [Objection(solver, f"failed when asked for its objections, with {type(error).__name__}: {error}")]


def _priority(solver: Solver, outline: Outline) -> float:
    try:
        return float(solver.priority(outline))
    except Exception:
        return -inf


@lru_cache(maxsize=1)
def _at_defaults(*solvers: type[Solver]) -> list[Solver]:
    return [solver() for solver in solvers if len(solver.defaults()) == len(solver.annotations())]


def choose(solver: Solver, outline: Outline) -> Solver:
    """The solver to run, or an error that says which parts are in the way and what would work."""
    objections = "; ".join(map(str, objections_of(solver, outline)))
    if not objections:
        return solver.resolve(outline)
    if names := " or ".join(other.name for other in _willing(outline)):
        raise IncompatibleParts(f"The solver {solver} cannot fit this: {objections}. Use the solver {names}.")
    reasons = "".join(f"\n  {other}: {'; '.join(map(str, found))}" for other, found in verdicts(outline).items())
    raise IncompatibleParts(f"No solver can fit these parts together:{reasons}")


def _willing(outline: Outline) -> Iterator[Solver]:
    return (solver for solver in _candidates(outline) if not _verdict(solver, outline))
