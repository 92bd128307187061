"""Variants side by side, trained on the same corrupted rows and scored on the same clean ones."""

import csv
import tempfile
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from sklearn.base import clone
from sklearn.datasets import load_breast_cancer, load_diabetes
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import ShuffleSplit, StratifiedShuffleSplit

from svmkit.arrays import Array
from svmkit.data import Dataset, Table, UnseenData, read_table
from svmkit.errors import InputError, suggestion
from svmkit.model import Model
from svmkit.table_models import ConstantModel, evaluate_table, fit_dataset

TEST_SHARE = 0.3


def _flip(y: Array, rows: Array, random: np.random.Generator) -> Array:
    """Each of the rows gets one of the other labels."""
    labels, codes = np.unique(y, return_inverse=True)
    return labels[(codes[rows] + random.integers(1, max(len(labels), 2), len(rows))) % len(labels)]


def _outliers(y: Array, rows: Array, random: np.random.Generator) -> Array:
    """Each of the rows has its target raised by 5 to 10 standard deviations."""
    return y[rows] + random.uniform(5, 10, len(rows)) * y.std()


_NOISES = {"flip": ("classification", _flip), "outliers": ("regression", _outliers)}


@dataclass(frozen=True)
class Noise:
    """A kind of corruption, and the share of the training rows that it hits."""

    kind: str
    share: float

    @classmethod
    def parse(cls, text: str, task: str) -> "Noise":
        kind, _, share = (piece.strip() for piece in text.partition("="))
        kinds = [name for name, (its_task, _) in _NOISES.items() if its_task == task]
        if kind not in kinds:
            raise InputError(f"There is no noise {kind!r} for {task}. {suggestion(kind, kinds)}")
        try:
            if 0 <= float(share) <= 1:
                return cls(kind, float(share))
        except ValueError:
            pass
        raise InputError(f"Cannot read --noise {text!r}. Give a share from 0 to 1, as in {kind}=0.2.")

    def corrupt(self, dataset: Dataset, seed: int) -> Dataset:
        """At one seed, a larger share hits the same rows and more."""
        random = np.random.default_rng(seed)
        rows, y = random.permutation(len(dataset))[: round(self.share * len(dataset))], dataset.y.copy()
        y[rows] = _NOISES[self.kind][1](dataset.y, rows, random)
        return replace(dataset, y=y)

    def __str__(self) -> str:
        return f"{self.kind}={self.share:g}"


@dataclass(frozen=True)
class Score:
    """One variant at one noise level, over the repeats."""

    data: str
    variant: str
    noise: str
    metric: str
    mean: float
    std: float
    seconds: float
    support_vectors: float
    unconverged: int


def compare(
    dataset: Dataset,
    models: Mapping[str, Model],
    noises: Sequence[Noise],
    repeats: int,
    seed: int,
    announce: Callable[[str], None],
) -> Iterator[Score]:
    """Score each model under each noise. The preprocessing is learnt inside each split."""
    metric = "accuracy" if dataset.task == "classification" else "rmse"
    splits = _splits(dataset, repeats, seed)
    for noise in noises:
        for variant, model in models.items():
            runs = []
            for k, (train, test) in enumerate(splits):
                announce(f"{dataset.table.source}: {variant}, {noise}, split {k + 1} of {repeats}")
                with warnings.catch_warnings():
                    # Unconverged fits are counted, and the others are a matter of the split.
                    for category in (ConvergenceWarning, ConstantModel, UnseenData):
                        warnings.simplefilter("ignore", category)
                    fitted = fit_dataset(clone(model), noise.corrupt(dataset.take(train), seed + k))
                    score = evaluate_table(fitted, dataset.table.take(test), dataset.target_name)[metric]
                runs.append((score, fitted.report_.seconds, len(fitted.support_), not fitted.report_.finished))
            scores, seconds, supports, unconverged = np.transpose(runs)
            mean, std, time, support = map(float, (scores.mean(), scores.std(), np.median(seconds), supports.mean()))
            source = dataset.table.source
            yield Score(source, variant, str(noise), metric, mean, std, time, support, int(unconverged.sum()))


def _splits(dataset: Dataset, repeats: int, seed: int) -> list[tuple[Array, Array]]:
    if len(dataset) < 10:
        raise InputError(f"{dataset.table.source} has {len(dataset)} rows. A comparison needs at least 10.")
    counts = np.unique(dataset.y, return_counts=True)[1]
    stratify = dataset.task == "classification" and counts.min() > 1 and len(counts) <= TEST_SHARE * len(dataset)
    splitter = (StratifiedShuffleSplit if stratify else ShuffleSplit)(repeats, test_size=TEST_SHARE, random_state=seed)
    return list(splitter.split(dataset.y, dataset.y))


def bundled_table(task: str) -> Table:
    """A data set that comes with scikit-learn, read as a user's file would be."""
    name, load = ("diabetes", load_diabetes) if task == "regression" else ("breast_cancer", load_breast_cancer)
    data = load()
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, name)
        with path.open("w", newline="", encoding="utf-8") as file:
            csv.writer(file).writerows([[*data.feature_names, "target"], *np.c_[data.data, data.target].tolist()])
        return replace(read_table(path), source=name)
