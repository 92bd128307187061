"""Noise as it is typed, such as `hide=0.9+flip=0,0.2`, and what it does to the rows of a table."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from svmkit.base.errors import InputError, quietly, suggestion
from svmkit.base.tasks import Task
from svmkit.data import Dataset, Preprocessing, UnseenData
from svmkit.data.cells import parse_number
from svmkit.workflows.noise import KINDS, add_noise, check_level

CLEAN = "clean"
HIDE = "hide"
ON_TEST = "test_"
"""Before a kind, this puts the noise on the test rows. Only kinds that leave the targets alone can go there."""
_FOR_TEST = [kind for kind, its in KINDS.items() if its.moves_rows and its.task is None]
_FEWEST_LABELS = 2
# A plus sign also occurs in classes and in exponents, where no kind follows it.
_THEN = re.compile(r"\+(?=\s*[a-z_]+\s*[:=])")


@dataclass(frozen=True)
class Step:
    """One kind of noise at one level. `label` is the class that flip_one hits."""

    kind: str
    level: float
    label: str | None = None
    on_test: bool = False

    @property
    def name(self) -> str:
        return ON_TEST * self.on_test + (self.kind if self.label is None else f"{self.kind}:{self.label}")

    def check(self, dataset: Dataset) -> None:
        tasks = {kind: its.task for kind, its in KINDS.items()} | {HIDE: Task.CLASSIFICATION}
        kinds = [kind for kind, task in tasks.items() if task is None or task.labels == dataset.task.labels]
        if self.kind not in kinds:
            raise InputError(f"There is no noise {self.kind!r} for {dataset.task}. {suggestion(self.kind, kinds)}")
        source = dataset.table.source
        if self.kind != HIDE and KINDS[self.kind].moves_rows and len(dataset.text_features) == len(dataset.features):
            raise InputError(f"The noise {self.kind} changes numeric columns, and {source} has none.")
        if self.label is not None and self.label not in (labels := np.unique(dataset.y[dataset.labelled]).tolist()):
            raise InputError(f"{source} has no class {self.label!r}. {suggestion(self.label, labels)}")

    def apply(self, dataset: Dataset, seed: int) -> Dataset:
        """Numeric cells change as they stand in the file, so that the noise reaches the preprocessing too."""
        if self.kind == HIDE:
            return _hide(dataset, self.level, seed)
        if self.label is not None and self.label not in dataset.y:
            return dataset  # the class's only row, or group, is in the test fold
        known, table, y = dataset.labelled, dataset.table, dataset.y.copy()
        if not KINDS[self.kind].moves_rows:
            with quietly(UnseenData):
                X = Preprocessing.learn(dataset.take(known)).transform(table)
        elif table.sparse is not None:
            X = table.sparse
        else:
            columns = table.named([name for name in map(str, dataset.features) if name not in dataset.text_features])
            X = np.column_stack([column.values for column in columns])
        cells = np.where(known, y, np.array(None))
        X, cells, _ = add_noise(X, cells, self.kind, self.level, label=self.label, random_state=seed)
        y[known] = cells[known]
        if KINDS[self.kind].moves_rows and table.sparse is not None:
            table = replace(table, sparse=X)
        elif KINDS[self.kind].moves_rows:
            moved = {column: replace(column, cells=values) for column, values in zip(columns, X.T, strict=True)}
            table = replace(table, columns=[moved.get(column, column) for column in table.columns])
        return replace(dataset, table=table, y=y)


@dataclass(frozen=True)
class Noise:
    """Steps that corrupt the training rows or the test rows, one after another."""

    steps: tuple[Step, ...] = ()

    def check(self, dataset: Dataset) -> None:
        """Raise InputError unless this noise makes sense for the data."""
        for step in self.steps:
            step.check(dataset)

    def apply(self, dataset: Dataset, seed: int, on_test: bool = False) -> Dataset:
        """One side's steps.

        A kind's draws depend on the seed alone, so a higher level hits the same rows and more.
        """
        for step in self.steps:
            if step.level and step.on_test == on_test:
                dataset = step.apply(dataset, derived_seed(seed, *step.name.encode()))
        return dataset

    def __str__(self) -> str:
        return "+".join(f"{step.name}={step.level:.12g}" for step in self.steps) or CLEAN


def parse_noises(texts: str | Iterable[str]) -> list[Noise]:
    """Each text is `clean`, or KIND=LEVEL,LEVEL,... joined by `+`, and gives every combination of its levels."""
    noises = []
    for text in [texts] if isinstance(texts, str) else texts:
        if not isinstance(text, str):
            raise InputError(f'A noise is text such as "flip=0.2", not {text!r}.')
        choices = [] if text.strip() == CLEAN else list(map(_levels, _THEN.split(text)))
        if len({steps[0].name for steps in choices}) < len(choices):
            raise InputError(f"The noise {text!r} has one kind twice. List its levels, as in flip=0.1,0.2.")
        noises += [Noise(steps) for steps in product(*choices)]
    return list(dict.fromkeys(noises)) or [Noise()]


def derived_seed(*numbers: int) -> int:
    """A seed whose draws are unrelated to those of any other numbers."""
    return int(np.random.SeedSequence(numbers).generate_state(1)[0]) // 2


def _levels(text: str) -> list[Step]:
    name, _, levels = text.rpartition("=") if "=" in text else (text, "", "")
    kind, _, label = (piece.strip() for piece in name.partition(":"))
    if "=" in kind:
        raise InputError(f"Cannot read the noise {text!r}. Join kinds with +, as in hide=0.9+flip=0.2.")
    if kind not in (kinds := [*KINDS, HIDE, *(ON_TEST + each for each in _FOR_TEST)]):
        raise InputError(f"There is no noise {kind!r}. {suggestion(kind, kinds)}")
    on_test, kind = kind.startswith(ON_TEST), kind.removeprefix(ON_TEST)
    if label and kind != "flip_one":
        raise InputError(f"Only flip_one takes a class, as in flip_one:{label}=0.2. Write {kind}=LEVEL.")
    steps = []
    for cell in map(str.strip, levels.split(",")):
        level = parse_number(cell)
        if kind != HIDE:
            check_level(kind, level if np.isfinite(level) else cell)
        elif not 0 <= level <= 1:
            raise InputError(f"The level of hide must be a share from 0 to 1, as in hide=0.9, not {cell!r}.")
        steps.append(Step(kind, level + 0.0, label or None, on_test))
    return steps


def _hide(dataset: Dataset, share: float, seed: int) -> Dataset:
    """Take the label from a share of each class's rows."""
    order, y = np.random.default_rng(seed).permutation(len(dataset)), dataset.y.copy()
    for label in np.unique(y[dataset.labelled]):
        rows = order[dataset.y[order] == label]
        y[rows[max(_FEWEST_LABELS, len(rows) - round(share * len(rows))) :]] = ""
    return replace(dataset, y=y)
