"""The product of a kernel matrix with coefficients that keep changing."""

import numpy as np

from svmkit.base.arrays import Array
from svmkit.linalg.column_cache import WORTH_CACHING
from svmkit.linalg.gram import Gram

_WORTH_SYMMETRY = 1024


class RunningProduct:
    """`values` = K·coef, updated from the coefficients that changed, and only on the rows asked for.

    A row that is left out remembers the coefficients that it last saw, and catches up in one step
    when it is next asked for. That is all that a solver needs in order to shrink its problem.
    """

    def __init__(self, gram: Gram) -> None:
        self.gram = gram
        self.restart()

    def restart(self) -> None:
        """Forget the values and their errors, so that the next update computes them anew."""
        size = self.gram.shape[0]
        self.values = np.zeros(size)
        self._squared_steps = np.zeros(size)
        self._cohorts = [(np.arange(size), np.zeros(size))]

    def update(self, coef: Array, wanted: Array | None = None, single: bool = False) -> Array:
        """Bring all rows, or those in the mask `wanted`, up to date."""
        current, behind = [], []
        for rows, seen in self._cohorts:
            if wanted is not None:
                asked = wanted[rows]
                if not asked.all():
                    behind.append((rows[~asked], seen))
                    rows = rows[asked]
            if len(rows):
                self._catch_up(rows, seen, coef, single)
                current.append(rows)
        self._cohorts = [*behind, (np.concatenate(current), coef.copy())]
        return self.values

    def rescale(self, factor: float) -> None:
        """Multiply the coefficients by a factor, which takes no kernel value."""
        self.values *= factor
        self._squared_steps *= factor**2
        self._cohorts = [(rows, factor * seen) for rows, seen in self._cohorts]

    def error(self) -> Array | None:
        """A bound on each value's error from single precision, or None if there is none."""
        if self.gram.rounding is None or not self._squared_steps.any():
            return None
        # Separate products round independently, so their errors add in squares.
        return self.gram.rounding * np.sqrt(self._squared_steps)

    def recompute(self, rows: Array) -> None:
        """Recompute rows that are up to date, in double precision."""
        coef = self._cohorts[-1][1]
        support, shared = np.flatnonzero(coef), rows[coef[rows] != 0]
        if len(shared) < _WORTH_SYMMETRY or self.gram.entry_cost < WORTH_CACHING:
            self.values[rows] = self.gram.dot(rows, support, coef[support])
        else:
            others, apart = rows[coef[rows] == 0], np.setdiff1d(support, shared)
            self.values[others] = self.gram.dot(others, support, coef[support])
            self.values[shared] = self.gram.dot_within(shared, coef[shared]) + self.gram.dot(shared, apart, coef[apart])
        self._squared_steps[rows] = 0

    def _catch_up(self, rows: Array, seen: Array, coef: Array, single: bool) -> None:
        step = coef - seen
        # After `rescale`, equal coefficients differ in their last bit.
        changed = np.flatnonzero(np.abs(step) > 5e-16 * np.abs(coef))
        if not len(changed):
            return
        if len(changed) >= np.count_nonzero(coef != 0) and not (single and coef @ coef > step @ step):
            # Starting afresh costs no more, and forgets the rounding errors so far. But the error of single precision
            # follows the length of what is multiplied.
            step, changed = coef, np.flatnonzero(coef)
            self.values[rows] = self._squared_steps[rows] = 0
        step = step[changed]
        self.values[rows] += self.gram.dot(rows, changed, step, single)
        if single:
            self._squared_steps[rows] += step @ step
