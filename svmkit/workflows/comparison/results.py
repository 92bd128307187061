"""What a comparison found: every fit, and the summaries that follow from them."""

import json
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, fields
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from svmkit.base.caching import Caching
from svmkit.base.errors import InputError, suggestion
from svmkit.workflows.comparison import formats
from svmkit.workflows.comparison.ranking import Ranking, ranks

FORMAT = 1
OVERALL = "overall"


@dataclass(frozen=True)
class Fit:
    """One variant on one fold, counted from 1 through all repeats. A failed fit has an `error` and no figures.

    `seconds` is the time of the final fit, and `chosen` holds the values that tuning gave it. A model
    that is not an SVM has no `support_vectors`.
    """

    data: str
    noise: str
    variant: str
    fold: int
    score: float | None = None
    seconds: float | None = None
    support_vectors: int | None = None
    converged: bool = False
    chosen: dict[str, Any] = field(default_factory=dict)
    error: str | None = None


@dataclass(frozen=True)
class Score:
    """One variant on one data set at one noise level, over the folds. It has no figures if any fit failed.

    `std` is the sample standard deviation, `seconds` the median and `support_vectors` the mean.
    """

    data: str
    noise: str
    variant: str
    mean: float | None
    std: float | None
    rank: float
    seconds: float | None
    support_vectors: float | None
    unconverged: int
    failed: int


@dataclass(frozen=True, repr=False)
class Comparison(Caching):
    """The result of `compare`. It prints as tables; `pandas.DataFrame(result.scores)` makes a data frame."""

    metric: str
    higher_is_better: bool
    folds: int
    repeats: int
    seed: int
    tuned: bool
    fits: Sequence[Fit]

    @cached_property
    def data(self) -> list[str]:
        return list(dict.fromkeys(fit.data for fit in self.fits))

    @cached_property
    def noises(self) -> list[str]:
        return list(dict.fromkeys(fit.noise for fit in self.fits))

    @cached_property
    def variants(self) -> list[str]:
        return list(dict.fromkeys(fit.variant for fit in self.fits))

    @property
    def scores(self) -> list[Score]:
        """A summary for each data set, noise level and variant."""
        return list(self._scores.values())

    @cached_property
    def rankings(self) -> list[Ranking]:
        """One for each noise level; with several, also `overall`, from each data set's mean over the levels.

        The levels of one data set share their rows, so they never count as further evidence.
        """
        losses = {noise: self._losses[:, k] for k, noise in enumerate(self.noises)}
        if len(losses) > 1:
            losses[OVERALL] = self._losses.mean(axis=1)
        return [Ranking.of(noise, self.variants, table) for noise, table in losses.items()]

    def score(self, data: str, noise: str, variant: str) -> Score:
        """One cell of the table."""
        _check_among("data set", data, self.data)
        _check_among("noise level", noise, self.noises)
        _check_among("variant", variant, self.variants)
        return self._scores[data, noise, variant]

    def ranking(self, noise: str | None = None) -> Ranking:
        """The ranking at one noise level; by default over all of them."""
        by_noise = {ranking.noise: ranking for ranking in self.rankings}
        if noise is None:
            return self.rankings[-1]
        _check_among("noise level", noise, list(by_noise))
        return by_noise[noise]

    def to_json(self) -> str:
        """Everything, as `read` takes it back."""
        state = asdict(self)
        summaries = {"scores": list(map(asdict, self.scores)), "rankings": list(map(asdict, self.rankings))}
        fits = state.pop("fits")
        return json.dumps({"format": FORMAT, **state, **summaries, "fits": fits}, indent=2, allow_nan=False) + "\n"

    def to_csv(self) -> str:
        """A line for each of `scores`, with the ranking at its noise level."""
        return formats.csv(self)

    def to_latex(self) -> str:
        """Tables for a paper, which need the package booktabs."""
        return formats.latex(self)

    @classmethod
    def read(cls, path: str | PathLike[str]) -> "Comparison":
        """From a file of `to_json`. The summaries are worked out again from its fits."""
        try:
            state = json.loads(Path(path).read_bytes())
            if state["format"] <= FORMAT:
                return cls._from_state(state)
        except OSError as error:
            raise InputError(f"Cannot read {path}: {error.strerror}.") from None
        except (ValueError, LookupError, TypeError, RecursionError):
            raise InputError(f"{path} is not a comparison. Write one with `svmkit compare -o results.json`.") from None
        raise InputError(f"{path} was written by a newer svmkit. Upgrade to read it.")

    @classmethod
    def _from_state(cls, state: dict[str, Any]) -> "Comparison":
        state["fits"] = [Fit(**fit) for fit in state["fits"]]
        result = cls(*(state[each.name] for each in fields(cls)))
        names = [result.metric, *result.data, *result.noises, *result.variants]
        if not (result.fits and result.scores and all(isinstance(name, str) for name in names)):
            raise ValueError("it has no fits, or a name that is not text")
        return result

    def __repr__(self) -> str:
        return "\n\n".join(map(str, formats.blocks(self)))

    @cached_property
    def _cells(self) -> dict[tuple[str, str, str], list[Fit]]:
        cells = defaultdict(list)
        for fit in self.fits:
            cells[fit.data, fit.noise, fit.variant].append(fit)
        return dict(cells)

    @cached_property
    def _losses(self) -> Any:
        """Data sets × noise levels × variants. Lower is better, and NaN stands for a failure."""
        scores = [
            [[[fit.score for fit in self._cells[data, noise, name]] for name in self.variants] for noise in self.noises]
            for data in self.data
        ]
        return np.array(scores, float).mean(axis=-1) * (-1 if self.higher_is_better else 1)

    @cached_property
    def _scores(self) -> dict[tuple[str, str, str], Score]:
        found = {}
        for (d, n, v), rank in np.ndenumerate(ranks(self._losses)):
            cell = self.data[d], self.noises[n], self.variants[v]
            fits = self._cells[cell]
            failed = sum(fit.error is not None for fit in fits)
            unconverged = sum(not fit.converged for fit in fits) - failed
            score, seconds, support = np.array([(f.score, f.seconds, f.support_vectors) for f in fits], float).T
            figures = score.mean(), score.std(ddof=1), np.median(seconds), support.mean()
            mean, std, time, vectors = (None if failed or np.isnan(figure) else float(figure) for figure in figures)
            found[cell] = Score(*cell, mean, std, float(rank), time, vectors, unconverged, failed)
        return found


def _check_among(kind: str, name: str, names: Sequence[str]) -> None:
    if name not in names:
        raise InputError(f"This comparison has no {kind} {name!r}. {suggestion(name, names)}")
