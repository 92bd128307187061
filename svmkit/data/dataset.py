"""A table whose columns have roles: features, target, weights and groups."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from svmkit.base.arrays import Array
from svmkit.base.errors import InputError
from svmkit.base.tasks import Task
from svmkit.data import remarks
from svmkit.data.cells import SPREADSHEET_ERRORS
from svmkit.data.column import Column
from svmkit.data.dates import holds_dates, orders_of, seconds_of
from svmkit.data.embedding import PATIENT
from svmkit.data.kinds import Kinds, check_categories
from svmkit.data.svmlight import QUERY
from svmkit.data.table import Table, row_index
from svmkit.data.targets import has_target, holds_labels, infer_task, label_key, target_values


@dataclass(frozen=True, eq=False)
class Dataset:
    """Rows to learn from. What a column holds is settled on the whole table, so all folds agree on it."""

    table: Table
    features: Sequence[str] | range
    """The names of the input columns, or the indices of a sparse format."""
    text_features: frozenset[str]
    """The inputs that are not numbers: categories, `free_text` and `dates`."""
    target_name: str
    """Empty for a one-class table without a target."""
    task: Task
    y: Array
    """NaN, or the label "", for a row without a target."""
    weights: Array | None
    notes: list[str]
    groups: Array | None = None
    """Each row's group, as a number from 0. Rows of one group are never split across folds."""
    times: Array | None = None
    """Each row's rank in time. A fold is then fitted only to rows that are earlier than its own."""
    checked: Array | None = None
    """Each row's right label; or None, NaN or "" if nobody has checked it."""
    free_text: frozenset[str] = frozenset()
    dates: Mapping[str, str] = field(default_factory=dict)
    """The inputs that hold dates, each with its order of day and month."""
    label_order: Callable[[Any], Any] | None = label_key
    """Sorts a file's labels as they would be in Python: +1 after −1. None if `y` holds a program's own values."""
    group_name: str | None = None
    """The column of a ranking's groups."""
    positions: Callable[[Any], Array] | None = None
    """Gives the places of some grades on their scale, once a model has said what their order is."""

    @classmethod
    def from_table(
        cls,
        table: Table,
        *,
        target: str | None = None,
        ignore: Sequence[str] = (),
        use: Sequence[str] = (),
        weight: str | None = None,
        group: str | None = None,
        time: str | None = None,
        task: str | None = None,
        targetless: bool = False,
        takes_text: bool = True,
    ) -> "Dataset":
        """Give the columns their roles. The target defaults to the last column; outliers need none.

        Columns of IDs are left out, but for those in `use`. The column `time` orders the rows, and stays an input.
        Unless the fit `takes_text`, free text is left out too.
        """
        task = None if task is None else Task(task)
        if group is None and task and task.grouped and QUERY in table.aside and QUERY not in ignore:
            group = QUERY
        if table.sparse is not None and len(table.columns) == 1 and (ignore or {weight, group, time} != {None}):
            raise InputError(
                f"{table.source} is sparse, and has no named column for --ignore, --weight, --group or --time."
            )
        if targetless and (not task or task.supervised or target is not None):
            raise InputError("--no-target is for one-class models, and excludes --target. Drop one of them.")
        set_aside = {table.column(name) for name in [*ignore, weight, group] if name is not None}
        wanted = set(map(table.column, use))
        optional = task is not None and not task.supervised and target is None
        answers = (
            None if targetless else _answers(table, target, set_aside | wanted if optional else set_aside, optional)
        )
        free = [column for column in table.columns if column is not answers and column not in set_aside]
        inputs = [column for column in free if table.sparse is None and column.name not in table.aside]
        if nested := [column.name for column in (*inputs, answers) if column and column.name in table.nested]:
            raise InputError(
                f"In {table.source}, each cell of {nested[0]!r} is a list or a record. "
                f"Give each of its values a column of its own, or leave it out with --ignore {nested[0]!r}."
            )
        if refused := sorted(column.name for column in wanted.difference(inputs)):
            raise InputError(f"Column {refused[0]!r} has another role, so --use cannot make it an input. Drop one.")
        kinds = Kinds.of(inputs, table, wanted)
        if not takes_text:
            kinds.texts, kinds.too_wide = [], kinds.texts
        left_out = {*kinds.identifiers, *kinds.too_wide}
        if len(left_out) == len(inputs) and table.sparse is None:
            cause = "Cells must be separated by commas, semicolons, tabs, bars or spaces."
            if kinds.too_wide:
                cause = "Free text is too wide for partitions. Drop --scheduler."
            elif left_out:
                name = kinds.identifiers[0].name
                cause = f"The values of {name!r} hardly ever recur, as with IDs. To use it anyway, pass --use {name!r}."
            raise InputError(f"{table.source} has no column to learn from besides the target. {cause}")

        task = task or infer_task(table.column(target))
        y, notes = np.zeros(len(table)), [*table.notes, *remarks.on_features(kinds, wanted)]
        spare = [column.name for column in free if column.name in table.aside and not column.empty.all()]
        if group is None and table.backbone and (group := next(filter(PATIENT.fullmatch, spare), None)):
            spare.remove(group)
            notes.append(f"The images of each {group!r} stay in one fold. To split them, pass --ignore {group!r}.")
        if spare:
            notes.append(
                f"Not used as inputs, but available for --target, --weight, --group and --keep: {', '.join(spare)}."
            )
        if answers and target is None and table.sparse is None and not table.target:
            notes += remarks.on_default_target(answers, inputs, task)
        if answers and not task.numbers:
            check_categories(answers, "Choose another --target.")
            notes += remarks.on_labels(answers)
        if answers:
            y = target_values(answers, None if task.numbers else answers.distinct())
        return cls(
            table,
            features=[column.name for column in inputs if column not in left_out]
            if table.sparse is None
            else table.indices,
            text_features=frozenset(column.name for column in (*kinds.categories, *kinds.texts, *kinds.dates)),
            target_name=answers.name if answers else "",
            task=task,
            y=y,
            weights=None if weight is None else weights_in(table.column(weight)),
            notes=notes,
            groups=None if group is None else _groups(table.column(group), optional=table.backbone is not None),
            group_name=table.name(group) if group is not None and task.grouped else None,
            times=None if time is None else _times(table.column(time), kinds, notes),
            free_text=frozenset(column.name for column in kinds.texts),
            dates=kinds.orders,
        )

    def __len__(self) -> int:
        return len(self.y)

    @property
    def labelled(self) -> Array:
        return has_target(self.y)

    def without_vacant_rows(self) -> "Dataset":
        """Without the rows whose inputs and target are all empty."""
        if self.table.sparse is not None:
            return self
        used = self.table.named([*map(str, self.features), *filter(None, [self.target_name])])
        vacant = replace(self.table, columns=used).vacant
        return self.take(~vacant) if vacant.any() else self

    def only_labelled(self) -> "Dataset":
        """The rows that have a target."""
        if self.labelled.all():
            return self
        self.check_missing_labels()
        return self.take(self.labelled)

    def check_missing_labels(self) -> None:
        """Among words, a cell such as NA could be a class, so its row must not be dropped."""
        column = self.table.column(self.target_name)
        doubtful = column.empty & ~np.isin(column.words, ["", "?", *SPREADSHEET_ERRORS])
        if doubtful.any() and not column.holds_numbers():
            remedy = "Empty the cell to leave the row without a target, or give the class another name."
            raise column.error(int(doubtful.argmax()), f"could be a class or a missing label. {remedy}")

    def take(self, rows: ArrayLike) -> "Dataset":
        """The rows at these positions, or under this mask."""
        rows = row_index(rows)
        vectors = {name: it[rows] for name, it in vars(self).items() if isinstance(it, np.ndarray)}
        return replace(self, table=self.table.take(rows), **vectors)  # type: ignore[arg-type]


def _answers(table: Table, target: str | None, set_aside: set[Column], optional: bool) -> Column | None:
    """The target column. Where it is `optional`, the default counts only if it seems to hold labels."""
    column = table.column(target)
    if optional:
        labels = table.sparse is not None or table.target or holds_labels(column)
        return column if labels and column not in set_aside and not column.empty.all() else None
    if column in set_aside:
        raise InputError(
            f"Column {column.name!r} is the target, so it cannot be ignored, or be the weight or the group. "
            "Name another target with --target."
        )
    return column


def weights_in(column: Column) -> Array:
    weights = column.numbers("Correct the cell.")
    if not (weights >= 0).all():
        raise column.error(int(np.argmin(weights >= 0)), "is not a valid weight. Give a number that is 0 or more.")
    return weights


def check_groups(column: Column) -> None:
    if column.empty.any():
        raise column.error(int(column.empty.argmax()), "names no group. Give every row a group, even one of its own.")


def _groups(column: Column, optional: bool) -> Array:
    """A table of labels often leaves some images out. Where groups are `optional`, each such row is its own."""
    if not optional:
        check_groups(column)
    codes = np.unique(column.spelt_as(column.distinct()), return_inverse=True)[1]
    return np.unique(np.where(column.empty, len(codes) + np.arange(len(codes)), codes), return_inverse=True)[1]


def _times(column: Column, kinds: Kinds, notes: list[str]) -> Array:
    """Each row's rank. If the column is no input, a guess at its order of day and month is added to the notes."""
    if column.empty.any():
        raise column.error(int(column.empty.argmax()), "gives no time. With --time, every row needs one.")
    remedy = "--time takes dates, or numbers such as years."
    if holds_dates(column, numeric := column.holds_numbers()) or not numeric:
        orders, guesses = orders_of([column, *kinds.dates])
        if column.name in guesses.keys() - kinds.guesses.keys():
            notes += remarks.on_features(Kinds(guesses={column.name: guesses[column.name]}), ())
        return np.unique(seconds_of(column, orders[column.name], remedy), return_inverse=True)[1]
    return np.unique(column.numbers(remedy), return_inverse=True)[1]
