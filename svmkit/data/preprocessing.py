"""What a model file remembers of its training table, to turn new rows into the same features."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any

import numpy as np

from svmkit.base.arrays import Array, Matrix, dense
from svmkit.base.errors import InputError, NoTarget, warn
from svmkit.data.backbone import Backbone
from svmkit.data.column import Column
from svmkit.data.cycles import Date
from svmkit.data.dataset import Dataset
from svmkit.data.encoders import Encoder, Numeric, OneHot, SparseScaling, Unseen, UnseenData
from svmkit.data.notation import adapted_marks
from svmkit.data.summary import Summary, counted, encoder_of
from svmkit.data.table import Table
from svmkit.data.targets import truth
from svmkit.data.words import Text

_ENCODERS = {"numeric": Numeric, "one_hot": OneHot, "text": Text, "date": Date}
_DENSE_CATEGORIES = 1000
"""With more, or with free text, the features are a sparse matrix."""
_NEARLY_THOUSANDS = 500


@dataclass(frozen=True, eq=False)
class Preprocessing:
    """Imputation, encoding and scaling, as learnt from the training rows."""

    columns: list[str]
    """Every column of the training file, in order, so that a file without a header can be matched."""
    header: bool | None
    """Whether the training file had a header, and None for a format of bare matrices. Read new files with this."""
    encoders: list[Encoder]
    sparse: SparseScaling | None
    """Takes the place of the encoders for an svmlight file."""
    target_name: str
    target_mean: Any
    target_scale: Any
    """Numbers, or arrays for several targets."""
    usual_label: str | None = None
    """The commonest label of a one-class table, which stands for inliers."""
    backbone: Backbone | None = None
    """What made the features, if the rows were images."""
    decimal_marks: dict[str, str] = field(default_factory=dict)
    units: dict[str, str] = field(default_factory=dict)
    """How the numeric inputs and target were written, by name, for those that were text and showed it."""
    group_name: str | None = None
    """The column of a ranking's groups, which `evaluate` needs too."""

    @classmethod
    def learn(cls, dataset: Dataset, *, scale: bool = True, summary: Summary | None = None) -> "Preprocessing":
        """Learn from these rows, under their weights. Without `scale`, cells are still imputed and encoded.

        For rows that are elsewhere, give their `summary`. Only the dataset's roles and notation then count.
        """
        if summary is None:
            weighted = dataset.weights is not None and dataset.weights.any()
            summary = Summary.of(dataset := counted(dataset) if weighted else replace(dataset, weights=None))
        table, features = dataset.table, dataset.features
        encoders: list[Encoder] = []
        sparse = None
        if isinstance(features, range):
            sparse = SparseScaling.learn(table.sparse_features(features), features.start, scale)
        else:
            pairs = zip(table.named(features), summary.columns, strict=True)
            encoders = [encoder_of(dataset, column.name).learn(column, own, scale) for column, own in pairs]
        mean, deviation = summary.target.scaling if scale else (0.0, 1.0)
        names = [name for name in table.names if name not in table.aside or name == table.target]
        usual = summary.labels.most_common(1)[0][0] if not dataset.task.supervised and summary.labels else None
        learnt = cls(
            names, table.has_header, encoders, sparse, dataset.target_name, mean, deviation, usual, table.backbone
        )
        return replace(learnt, group_name=dataset.group_name)._remembering(dataset)

    def _remembering(self, dataset: Dataset) -> "Preprocessing":
        """With the way in which the dataset's columns of numbers are written."""
        names = [encoder.name for encoder in self.encoders if isinstance(encoder, Numeric)]
        columns = dataset.table.named(names + [self.target_name] * dataset.task.numbers)
        marks = {column.name: mark for column in columns if (mark := _mark_to_remember(column))}
        return replace(self, decimal_marks=marks, units={column.name: column.unit for column in columns if column.unit})

    def marks_for(self, columns: Mapping[str, Column]) -> dict[str, str]:
        """The decimal marks to read new columns with: those of the training file, unless the cells prove others."""
        typed = {name: it for name, it in columns.items() if it.decimal_marks is not None and it.given_marks is None}
        proved = {
            # Where training left the mark open, the whole of the new file has a say.
            name: column.marks if self.decimal_marks[name] == ".," and column.decimal_marks else column.proved_marks
            for name, column in typed.items()
            if name in self.decimal_marks
        }
        new = (typed[name] for name in typed.keys() - set(self.columns))
        strangers = {mark for it in new if it.proved_marks and it.holds_numbers() for mark in it.proved_marks}
        return {name: it for name, it in adapted_marks(self.decimal_marks, proved, strangers).items() if name in typed}

    @property
    def lone_input(self) -> str | None:
        """The name of the input column, if there is only one. Read new files with this."""
        return self.encoders[0].name if len(self.encoders) == 1 else None

    @property
    def feature_names(self) -> list[str]:
        """The names of the columns that `transform` returns."""
        if self.sparse:
            return list(map(str, self.sparse.indices))
        return [name for encoder in self.encoders for name in encoder.feature_names]

    def transform(self, data: Any) -> Matrix:
        """The features of a table, a data frame, or an array of the input columns in training order."""
        if self.sparse:
            return self.sparse.encode(_sparse_input(data, self.sparse.indices))
        columns = self._inputs(data)
        blocks = (encoder.encode(column) for encoder, column in zip(self.encoders, columns, strict=True))
        widths = [encoder.width for encoder in self.encoders]
        if sum(widths) - len(widths) > _DENSE_CATEGORIES or Text in map(type, self.encoders):
            from scipy import sparse

            return sparse.hstack([sparse.csr_array(block) for block in blocks], format="csr")
        X = np.empty((len(columns[0].cells), sum(widths)))
        for block, end, width in zip(blocks, np.cumsum(widths), widths, strict=True):
            X[:, end - width : end] = dense(block)
        return X

    def unseen(self, table: Table) -> list[Unseen]:
        """What `transform` warns of."""
        pairs = zip(self.encoders, self._inputs(table), strict=True) if self.encoders else ()
        found = (Unseen.among(column, column.places_in(e.categories)) for e, column in pairs if isinstance(e, OneHot))
        return list(filter(None, found))

    def truth(
        self, table: Table, classes: Sequence[str] | None, target: str | None = None, may_lack: bool = False
    ) -> Array:
        """The table's right answers. The target defaults to the column that the model was trained on."""
        if target is None and self.target_name in table.aside:
            target = self.target_name
        if target is None:
            if self.sparse:
                present = table.sparse is not None or len(table.columns) > len(self.sparse.indices)
            elif present := self.target_name in (by_name := self._by_name(table)):
                target = by_name[self.target_name].name
            if not present:
                raise NoTarget(
                    f"{table.source} lacks the target column {self.target_name!r}. "
                    "Add it, or name another with --target."
                )
        if classes is None:
            own = table.column(target)
            others = {} if self.sparse else {name: it for name, it in self._by_name(table).items() if it is not own}
            marks = self.marks_for(others | {self.target_name: own}).get(self.target_name)
            table, target = (
                replace(table, columns=[own.read_with(marks, self.units.get(self.target_name, ""))]),
                own.name,
            )
        return truth(table, classes, target, may_lack)

    def to_state(self) -> dict[str, Any]:
        """JSON values and numeric arrays, from which `from_state` rebuilds this."""
        state = asdict(replace(self, encoders=[]))
        kinds = {kind: name for name, kind in _ENCODERS.items()}
        state["encoders"] = [vars(encoder) | {"kind": kinds[type(encoder)]} for encoder in self.encoders]
        return {
            key: it
            for key, it in state.items()
            if key not in ("backbone", "decimal_marks", "units", "group_name") or it
        }

    @classmethod
    def from_state(cls, state: Mapping[str, Any]) -> "Preprocessing":
        encoders = [_ENCODERS[fields.pop("kind")](**fields) for fields in map(dict, state["encoders"])]
        sparse = SparseScaling(**state["sparse"]) if state["sparse"] else None
        backbone = Backbone.from_state(state["backbone"]) if state.get("backbone") else None
        return cls(**{**state, "encoders": encoders, "sparse": sparse, "backbone": backbone})

    def _inputs(self, data: Any) -> list[Column]:
        """The data's column for each encoder."""
        table = data if isinstance(data, Table) else Table.from_memory(data)
        if self.backbone and table.backbone and not self.backbone.agrees_with(table.backbone):
            raise InputError(
                f"{table.source} has features from {table.backbone}, which differ from the model's, from "
                f"{self.backbone}. Embed the images again, or give their folder."
            )
        inputs = [encoder.name for encoder in self.encoders]
        widths = len(inputs), len(self.columns) - (self.target_name in self.columns)
        if not isinstance(data, Table) and not table.has_header and len(table.columns) not in widths:
            raise _wrong_width(table.source, len(table.columns), str(len(inputs)))
        if self.header and table.has_header:
            table.named(inputs)  # refuses a file that lacks one
        by_name = self._by_name(table)
        marks = self.marks_for(by_name)
        return [
            by_name[it.name].read_with(marks.get(it.name), self.units.get(it.name, ""))
            if isinstance(it, Numeric)
            else by_name[it.name]
            for it in self.encoders
        ]

    def _by_name(self, table: Table) -> dict[str, Column]:
        """The table's columns under their training names; by position, if either file has no header."""
        if table.sparse is not None:
            raise InputError(f"{table.source} is sparse, as svmlight is, but the model needs a table of columns.")
        if (self.header and table.has_header) or table.names == self.columns:
            return dict(zip(table.names, table.columns, strict=True))
        columns = [column for column in table.columns if column.name not in table.aside or column.name == table.target]
        without_target = [name for name in self.columns if name != self.target_name]
        inputs = [encoder.name for encoder in self.encoders]
        # A one-class model that was trained without labels can still be scored on a table with them.
        orders = [self.columns, without_target, inputs, [*without_target, self.target_name]]
        if table.target == columns[-1].name:
            orders = [[*names, self.target_name] for names in (without_target, inputs)]
            if all(len(names) != len(columns) for names in orders):
                raise _wrong_width(table.source, len(columns) - 1, f"{len(inputs)} besides the target")
        for names in orders:
            if len(names) == len(columns):
                return dict(zip(names, columns, strict=True))
        needed = f"{len(self.columns)} in training order, or {len(without_target)} without the target"
        raise _wrong_width(table.source, len(table.columns), needed)


def _mark_to_remember(column: Column) -> str:
    """Both, for whole numbers that showed none, and are so large that a later 2.800 could be 2800."""
    if column.marks or column.cells.dtype != object:
        return column.marks
    return ".," * bool((abs(column.values) >= _NEARLY_THOUSANDS).any())


def _sparse_input(data: Any, indices: range) -> Matrix:
    """Any data that `transform` takes, as the columns of the training svmlight file."""
    if isinstance(data, Table):
        if data.sparse is not None and data.indices.start < indices.start:
            message = f"{data.source} has an index 0, but the training file counted from 1."
            warn(f"{message} If this file counts from 0, its columns are shifted.", UnseenData)
        return data.matrix(len(indices)) if data.sparse is None else data.sparse_features(indices)
    matrix = data if hasattr(data, "toarray") else np.atleast_2d(np.asarray(data, dtype=float))
    if matrix.shape[-1] != len(indices):
        raise _wrong_width("The data", matrix.shape[-1], str(len(indices)))
    return matrix


def _wrong_width(source: str, width: int, needed: str) -> InputError:
    return InputError(f"{source} has {width} columns, but the model needs {needed}.")
