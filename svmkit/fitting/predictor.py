"""What a fitted model needs in order to score new rows."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse

from svmkit.base.arrays import Array, Matrix, dense, squared_norms
from svmkit.fitting.multiclass import is_decided, sides
from svmkit.linalg.gram import Gram
from svmkit.parts.formulation import Formulation
from svmkit.parts.kernel import Kernel

# Operations, below which a prediction is all in double precision.
_WORTH_SINGLE = 1e8


@dataclass(frozen=True, eq=False)
class Predictor:
    """Planes f(x) = coef·φ(x) + intercept, where φ(x) is K(x, centres), or x itself without centres.

    `coef` has a row for each plane of each two-class problem in turn. With centres it is sparse,
    since each pair of classes uses few of them. `intercept` and `norms` are problems × planes.
    The problems are pairs of classes, unless they are `one_vs_rest`. `shift` is added to the score of a formulation
    that has a decision rule of its own.
    """

    formulation: Formulation
    kernel: Kernel
    centres: Matrix | None
    coef: Matrix
    intercept: Array
    norms: Array
    one_vs_rest: bool = False
    shift: float = 0.0

    def scores(self, X: Matrix, only_winners: bool = False) -> Array:
        """The formulation's score, in a column for each problem.

        If `only_winners` matter, a row's scores may be in single precision where that cannot change its class.
        """
        if self.centres is None or not self.centres.shape[0]:
            return self._decide(self._products(X))
        gram, rows = self.kernel.gram(X, self.centres), np.arange(X.shape[0])
        large = len(rows) * gram.shape[1] * gram.entry_cost > _WORTH_SINGLE
        if not (only_winners and large and gram.rounding is not None and self._is_plain):
            return self._decide(self._expand(gram, rows, False))
        scores = self._decide(self._expand(gram, rows, True))
        # A product with several planes adds its terms in one run, and rounds worse than one with a vector.
        error = np.outer(4 * np.sqrt(squared_norms(self.coef)), gram.rounding).T
        doubtful = np.flatnonzero(~is_decided(scores, error, self.one_vs_rest))
        scores[doubtful] = self._decide(self._expand(gram, doubtful, False))
        return scores

    def planes(self, X: Matrix) -> Array:
        """f(x) in a column for each plane, before the formulation makes one score of a problem's planes."""
        return self._products(X).T + self.intercept.ravel()

    def shifted(self, amount: float) -> "Predictor":
        """With every score higher by this amount."""
        if self._is_plain:
            return replace(self, intercept=self.intercept + amount)
        return replace(self, shift=self.shift + amount)

    def decide(self, planes: Array) -> Array:
        """The scores, from f(x) in a column for each plane. It is plain NumPy, so that it can be exported."""
        if self._is_plain:
            return planes
        each = planes.reshape(-1, *self.intercept.shape)
        scores = [self.formulation.decide(each[:, problem], norms) for problem, norms in enumerate(self.norms)]
        return np.stack(scores, axis=1) + self.shift

    @property
    def columns(self) -> int:
        """The width of X. A precomputed kernel's may be greater, as it also has the rows that are no centres."""
        if self.centres is None:
            return self.coef.shape[1]
        return int(self.centres.max(initial=0)) + 1 if self.kernel.pairwise else self.centres.shape[1]

    def takes(self, columns: int) -> bool:
        return columns >= self.columns if self.kernel.pairwise else columns == self.columns

    def check(self, columns: int, classes: int) -> None:
        """Raise ValueError unless the arrays fit each other and X's columns. Compiled loops do not check."""
        problems = classes if self.one_vs_rest else classes * (classes - 1) // 2
        width = columns if self.centres is None else self.centres.shape[0]
        planes_fit = self.norms.ndim == 2 and self.norms.shape == self.intercept.shape and len(self.norms) == problems
        if not (planes_fit and self.coef.shape == (self.intercept.size, width) and self.takes(columns)):
            raise ValueError("its arrays do not fit together")
        if self.kernel.pairwise and self.centres is not None and (self.centres < 0).any():
            raise ValueError("a support vector has a negative index")

    @property
    def _is_plain(self) -> bool:
        """Whether each problem's score is that of its only plane."""
        return self.intercept.shape[1] == 1 and type(self.formulation).decide is Formulation.decide

    def _decide(self, products: Array) -> Array:
        """The scores, from products in a row for each plane."""
        return self.decide(products.T + self.intercept.ravel())

    def _products(self, X: Matrix) -> Array:
        if self.centres is None:
            return dense(X @ self.coef.T).T
        if not self.centres.shape[0]:
            return np.zeros((self.intercept.size, X.shape[0]))
        return self._expand(self.kernel.gram(X, self.centres), np.arange(X.shape[0]), False)

    def _expand(self, gram: Gram, rows: Array, single: bool) -> Array:
        products = np.zeros((self.coef.shape[0], len(rows)))
        for planes, centres, coef in self._blocks:
            products[planes] += gram.dot(rows, centres, coef[:, 0] if len(planes) == 1 else coef, single).T
        return products

    @cached_property
    def _blocks(self) -> list[tuple[Array, Array, Array]]:
        """`coef` as dense blocks of some planes and some centres. A class's centres serve only its own pairs."""
        problems, planes = self.intercept.shape
        if self.one_vs_rest or problems <= 3:
            return [
                (np.arange(problems * planes), np.arange(self.coef.shape[1]), np.ascontiguousarray(dense(self.coef).T))
            ]
        coef, own = sparse.csr_array(self.coef), list(np.repeat(sides(problems) != 0, planes, axis=0).T)
        blocks, uses = [], np.bincount(coef.indices, minlength=coef.shape[1])
        for chosen in map(np.flatnonzero, (*own, np.ones(coef.shape[0]))):
            some = coef[chosen]
            centres = np.flatnonzero((np.bincount(some.indices, minlength=len(uses)) == uses) & (uses > 0))
            uses[centres] = 0
            if len(centres):
                blocks.append((chosen, centres, some[:, centres].T.toarray(order="C")))
        return blocks
