"""What a fitted model needs in order to score new rows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from svmkit.base.arrays import Array, Matrix, dense, squared_norms
from svmkit.base.caching import Caching
from svmkit.base.threads import each
from svmkit.linalg.gram import Gram
from svmkit.optim.problem import spans
from svmkit.parts.formulation import Formulation
from svmkit.parts.kernel import FeatureMap, Kernel
from svmkit.parts.multiclass import Multiclass, checked_coding

# Operations, below which a prediction is all in double precision.
_WORTH_SINGLE = 1e8
# The operations that it takes to bound the error of one score. A score nearer 0 than `_TIE` is always in doubt.
_BOUND_COST, _TIE = 2000, 1e-8
# Rows are scored in tiles of about so many scores.
_TILE, _FEWEST_ROWS = 2**20, 32
# A block of `coef` with fewer entries is not worth a call of BLAS.
_SMALLEST_BLOCK = 4000


@dataclass(frozen=True, eq=False)
class Predictor(Caching):
    """Planes f(x) = coef·φ(x) + intercept, where φ(x) is K(x, centres); or else x itself, or a kernel's own features.

    `coef` has a row for each plane of each two-class problem in turn. With centres it is sparse,
    since each pair of classes uses few of them. `intercept` and `norms` are problems × planes.
    More than two `classes` have the problems of a `multiclass` scheme. `shift` is added to the score of a
    formulation that has a decision rule of its own.

    If y had several columns, their problems follow each other, and `outputs` has the classes of each.
    """

    formulation: Formulation
    kernel: Kernel
    centres: Matrix | None
    coef: Matrix
    intercept: Array
    norms: Array
    multiclass: Multiclass | None = None
    classes: int = 2
    outputs: Sequence[int] = ()
    shift: float = 0.0

    def scores(self, X: Matrix, only_winners: bool = False, then: Callable[[Array], Array] = np.asarray) -> Array:
        """The formulation's score, in a column for each problem; or what `then` makes of those, a tile at a time.

        If `only_winners` matter, a row's scores may be in single precision where that cannot change its class.
        """
        count, step = X.shape[0], max(_FEWEST_ROWS, _TILE // self.intercept.size)
        if self.centres is None or not self.centres.shape[0] or self.formulation.diagonal:
            work = 2.0 * count * self.coef.size

            def tile(start: int) -> Array:
                return then(self.decide(self.planes(X if count <= step else X[start : start + step])))
        else:
            gram = self.kernel.gram(X, self.centres)
            work = count * (gram.shape[1] * gram.entry_cost + 2.0 * self.coef.size)
            # With many problems, bounding their errors would cost more than single precision saves.
            dear = count * gram.shape[1] * gram.entry_cost > max(_WORTH_SINGLE, _BOUND_COST * count * len(self.norms))
            single = only_winners and not self.outputs and dear and gram.rounding is not None and self._is_plain

            def tile(start: int) -> Array:
                return then(self._tile(gram, np.arange(start, min(start + step, count)), single))

        tiles = each(tile, range(0, max(count, 1), step), work * (count > 3 * step))
        return tiles[0] if len(tiles) == 1 else np.concatenate(tiles)

    @cached_property
    def by_output(self) -> list[tuple[slice, "Predictor"]]:
        """For each column of y, its problems and a predictor of those."""
        counts = [checked_coding(self.multiclass, classes).shape[0] for classes in self.outputs]
        parts, planes = [], self.intercept.shape[1]
        for classes, own in zip(self.outputs, spans(counts), strict=True):
            coef, scheme = self.coef[planes * own.start : planes * own.stop], self.multiclass if classes > 2 else None
            fitted: Any = {"coef": coef, "intercept": self.intercept[own], "norms": self.norms[own]}
            parts.append((own, replace(self, multiclass=scheme, classes=classes, outputs=(), **fitted)))
        return parts

    def class_scores(self, scores: Array) -> Array:
        """For two classes their one score, and otherwise a column for each class."""
        return self.multiclass.class_scores(scores, self.classes) if self.multiclass else scores[:, 0]

    def pair_scores(self, scores: Array) -> Array:
        """A column for each pair of classes, high for the later one."""
        return self.multiclass.pair_scores(scores, self.classes) if self.multiclass else scores

    def winners(self, scores: Array) -> Array:
        """Each row's class, by its index."""
        return self.class_scores(scores).argmax(axis=1) if self.multiclass else (scores[:, 0] > 0).astype(int)

    def planes(self, X: Matrix) -> Array:
        """f(x) in a column for each plane, before the formulation makes one score of a problem's planes."""
        planes, diagonal = self._products(X).T + self.intercept.ravel(), self.formulation.diagonal
        return planes + diagonal * self.kernel.diagonal(X)[:, None] if diagonal else planes

    @property
    def linear(self) -> bool:
        """Whether the planes are linear in X, with a coefficient for each of its columns."""
        return self.centres is None and not (isinstance(self.kernel, FeatureMap) or self.formulation.diagonal)

    @property
    def fitted(self) -> dict[str, Array]:
        """What the kernel and the formulation keep."""
        return {**self.kernel.fitted, **self.formulation.fitted}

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
        if isinstance(self.kernel, FeatureMap):
            # Its own code checks shapes.
            return True
        return columns >= self.columns if self.kernel.pairwise else columns == self.columns

    def check(self, columns: int, classes: int) -> None:
        """Raise ValueError unless the arrays fit each other and X's columns. Compiled loops do not check."""
        if classes != max(self.classes, 2) or (classes > 2) != isinstance(self.multiclass, Multiclass):
            raise ValueError("its multiclass scheme does not fit its classes")
        problems = checked_coding(self.multiclass, classes).shape[0]
        width = columns if self.centres is None else self.centres.shape[0]
        if isinstance(self.kernel, FeatureMap):
            width = self.kernel.features(np.zeros((1, columns))).shape[1]
        planes_fit = self.norms.ndim == 2 and self.norms.shape == self.intercept.shape and len(self.norms) == problems
        if not (planes_fit and self.coef.shape == (self.intercept.size, width) and self.takes(columns)):
            raise ValueError("its arrays do not fit together")
        if self.kernel.pairwise and self.centres is not None and (self.centres < 0).any():
            raise ValueError("a support vector has a negative index")

    @property
    def _is_plain(self) -> bool:
        """Whether each problem's score is that of its only plane."""
        return self.intercept.shape[1] == 1 and type(self.formulation).decide is Formulation.decide

    def _tile(self, gram: Gram, rows: Array, single: bool) -> Array:
        scores = self._decide(self._expand(gram, rows, single))
        if single:
            assert gram.rounding is not None
            error = np.outer(self._error_factors, gram.rounding[rows]).T
            if self.multiclass:
                doubtful = np.flatnonzero(~self.multiclass.is_decided(scores, error, self.classes))
            else:
                doubtful = np.flatnonzero((np.abs(scores) <= error + _TIE).any(axis=1))
            scores[doubtful] = self._decide(self._expand(gram, rows[doubtful], False))
        return scores

    @cached_property
    def _error_factors(self) -> Array:
        # A product with several planes adds its terms in one run, and rounds worse than one with a vector.
        return 4 * np.sqrt(squared_norms(self.coef))

    def _decide(self, products: Array) -> Array:
        """The scores, from products in a row for each plane."""
        return self.decide(products.T + self.intercept.ravel())

    def _products(self, X: Matrix) -> Array:
        if self.centres is None:
            return dense((self.kernel.features(X) if isinstance(self.kernel, FeatureMap) else X) @ self.coef.T).T
        if not self.centres.shape[0]:
            return np.zeros((self.intercept.size, X.shape[0]))
        return self._expand(self.kernel.gram(X, self.centres), np.arange(X.shape[0]), False)

    def _expand(self, gram: Gram, rows: Array, single: bool) -> Array:
        products = np.zeros((self.coef.shape[0], len(rows)))
        for start in range(0, 0 if self._blocks else len(rows), step := 1 + _TILE // gram.shape[1]):
            some = slice(start, start + step)
            products[:, some] = self.coef @ gram.block(rows[some], np.arange(gram.shape[1])).T
        for planes, centres, coef in self._blocks:
            products[planes] += gram.dot(rows, centres, coef[:, 0] if len(planes) == 1 else coef, single).T
        return products

    @cached_property
    def _blocks(self) -> list[tuple[Array, Array, Array]]:
        """`coef` as dense blocks of some planes and some centres, or none if they would be tiny.

        A class's centres serve only its own problems.
        """
        coding, (problems, planes) = checked_coding(self.multiclass, self.classes), self.intercept.shape
        if problems <= 3 or self.outputs or coding.nnz == np.prod(coding.shape):
            everything = np.arange(problems * planes), np.arange(self.coef.shape[1])
            return [(*everything, np.ascontiguousarray(dense(self.coef).T))]
        if self.coef.shape[1] * coding.nnz * planes < _SMALLEST_BLOCK * self.classes**2:
            return []
        coef, by_class = sparse.csr_array(self.coef), coding.tocsc()
        own = (
            np.ravel(planes * k[:, None] + np.arange(planes)) for k in np.split(by_class.indices, by_class.indptr[1:-1])
        )
        blocks, uses = [], np.bincount(coef.indices, minlength=coef.shape[1])
        for chosen in (*own, np.arange(coef.shape[0])):
            some = coef[chosen]
            centres = np.flatnonzero((np.bincount(some.indices, minlength=len(uses)) == uses) & (uses > 0))
            uses[centres] = 0
            if len(centres):
                blocks.append((chosen, centres, some[:, centres].T.toarray(order="C")))
        return blocks
