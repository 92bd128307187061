"""What a fitted part needs in order to describe itself in the table's own columns and units."""

from collections.abc import Sequence
from dataclasses import dataclass

from svmkit.base.arrays import Matrix


@dataclass(frozen=True)
class Feature:
    """A column of X, or the target. The table's value is `mean + scale * x`, in `unit`.

    Where one column of the table makes several features, `level` is this one's category, word or part of a date.
    """

    column: str
    level: str | None = None
    mean: float = 0.0
    scale: float = 1.0
    unit: str = ""
    is_indicator: bool = False
    """Whether x is 1 where the column is the category `level`, and otherwise 0."""

    @property
    def name(self) -> str:
        return self.column if self.level is None else f"{self.column}={self.level}"

    def amount(self, x: float) -> str:
        """A value of X as the table would have it, such as "54.3 kg"."""
        return self._written(self.mean + self.scale * x)

    def distance(self, dx: float) -> str:
        """Likewise a difference between two values, such as a width."""
        return self._written(self.scale * dx)

    def _written(self, number: float) -> str:
        digits = f"{number:,.0f}" if 1e4 <= abs(number) < 1e15 else f"{number:.4g}"
        return f"{digits} {self.unit}".strip()


@dataclass(frozen=True, eq=False)
class Legend:
    """A fitted model in the user's terms, for `Part.in_words`.

    `features` has an entry for each column of X. `coef` has a row for each plane of each problem in turn, and
    `intercept` is problems × planes. With a kernel, the columns of `coef` belong to the `centres`. `problems` says
    what a positive score means in each, such as "ill, not well". In regression, `target.amount` turns a score into
    a prediction.
    """

    features: Sequence[Feature]
    target: Feature
    problems: Sequence[str]
    coef: Matrix
    intercept: Matrix
    centres: Matrix | None
