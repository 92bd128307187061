"""What `predict` prints, in stretches that can be worded on different machines and are printed in turn."""

import io
import sys
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

from svmkit.cli.output import as_json, inert

if TYPE_CHECKING:
    from svmkit.data import Table


class Stretch(NamedTuple):
    """The text of some rows, and that which opens the output if they come first."""

    opening: str
    rows: str


@dataclass(frozen=True)
class PredictionText:
    keep: Sequence[str]
    json: bool
    terminal: bool

    def stretch(self, model: Any, table: "Table") -> Stretch:
        from svmkit.data import write_csv
        from svmkit.workflows.tables import prediction_columns

        columns = prediction_columns(model, table, self.keep)
        if self.json:
            rows = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
            return Stretch("[", as_json(rows).removeprefix("[").removesuffix("\n]"))
        text, opening, body = inert if self.terminal else str, io.StringIO(), io.StringIO()
        write_csv(opening, {text(name): [] for name in columns})
        cells = {text(name): ["" if it is None else text(it) for it in own] for name, own in columns.items()}
        write_csv(body, cells, header=False)
        return Stretch(opening.getvalue(), body.getvalue())

    def print(self, stretches: Iterable[Stretch]) -> None:
        printed = False
        try:
            for stretch in stretches:
                lead, printed = "," * self.json if printed else stretch.opening, True
                sys.stdout.write(lead + stretch.rows)
        except KeyboardInterrupt:
            raise KeyboardInterrupt("the predictions are incomplete." * printed) from None
        sys.stdout.write("\n]\n" * self.json)
