"""Two planes θ = (w, b), each an eigenvector. S and T sum sᵢ·f(xᵢ)² over a plane's own class and over the other."""

from abc import abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Annotated, ClassVar

from svmkit import (
    Array,
    Form,
    InputError,
    Loss,
    NonNegative,
    Objection,
    PiecewiseRegularizer,
    Ratio,
    Regularizer,
    Search,
    SquaredNorm,
)
from svmkit_plugins.formulations.twin import NearerPlane
from svmkit_plugins.losses import Squared

Delta = Annotated[NonNegative, Search([1e-5, 1e-4, 1e-3, 0.01, 0.1, 0.5])]


class _Eigenvalue(NearerPlane):
    intercepts = ("penalized", "none")

    def objections(self, loss: Loss, regularizer: Regularizer) -> Iterator[Objection]:
        if not isinstance(loss, Squared):
            yield Objection(loss, "is not the square, which an eigenvalue model is made of", "try twin_svm")
        flat = isinstance(regularizer, PiecewiseRegularizer) and regularizer.table.slopes == (0, 0)
        if not (flat or isinstance(regularizer, SquaredNorm)):
            yield Objection(regularizer, "is not a square", "use l2 or none, or try twin_svm")

    def risks(self, y: Array, weight: Array, loss: Loss) -> list[Ratio]:
        return [self.ratio(weight * (y == k), weight * (y != k), k) for k in (1, -1)]

    @abstractmethod
    def ratio(self, own: Array, other: Array, k: int) -> Ratio:
        """The ratio for class k, from the weights of its own rows and of the others."""


class EigenRatio(_Eigenvalue):
    """Two planes, each as near to its own class as it can be relative to the other."""

    name = "eigen_ratio"
    formula = "(Σ_own sᵢ·f(xᵢ)² + strength·‖θ‖²)/Σ_other sᵢ·f(xᵢ)²,  θ = (w, b), for each class"
    weighs_classes = False

    def ratio(self, own: Array, other: Array, k: int) -> Ratio:
        return Ratio(Form(own, regularized=True), Form(other))


@dataclass(frozen=True)
class EigenPencil(_Eigenvalue):
    """Two planes that are the extreme eigenvectors of one problem, (S + delta1·T)θ = μ(T + delta2·S)θ.

    With a kernel, the added terms are the diagonals of T and S. Directions in which both sides vanish are
    left out, which is our reading: it is the limit of a small ridge.
    """

    name = "eigen_pencil"
    formula = "(S + delta1·T)/(T + delta2·S) and its inverse,  S, T = Σ sᵢ·f(xᵢ)² over the classes +1, −1"
    weighs_classes = False
    searches: ClassVar[Mapping[str, Search]] = {}

    delta1: Delta = 1e-3
    delta2: Delta = 1e-3

    def check(self) -> None:
        if self.delta1 * self.delta2 >= 1:
            raise InputError("delta1·delta2 must be below 1, or the two planes swap. Lower one of them.")

    def ratio(self, own: Array, other: Array, k: int) -> Ratio:
        mine, theirs = (self.delta1, self.delta2)[::k]
        above = Form(own, smoothing=mine * other, regularized=True)
        return Ratio(above, Form(other, smoothing=theirs * own, regularized=True))


@dataclass(frozen=True)
class EigenDifference(_Eigenvalue):
    """Two planes from a difference in place of a ratio, so that each is an ordinary eigenvector.

    The regularizer only shifts the eigenvalues.
    """

    name = "eigen_difference"
    formula = "(Σ_own sᵢ·f(xᵢ)² + strength·‖θ‖² − tradeoff·Σ_other sᵢ·f(xᵢ)²)/‖θ‖²,  θ = (w, b), for each class"
    searches: ClassVar[Mapping[str, Search]] = {}

    tradeoff: Annotated[NonNegative, Search.decades(-4, 1)] = 0.1

    def ratio(self, own: Array, other: Array, k: int) -> Ratio:
        return Ratio(Form(own - self.tradeoff * other, regularized=True), Form(identity=1))
