"""The svmlight (LIBSVM) format: `label [qid:n] index:value ... [# comment]` on each line."""

import re

import numpy as np

from svmkit.base.arrays import Array
from svmkit.base.errors import InputError
from svmkit.data.cells import is_number
from svmkit.data.column import Column
from svmkit.data.table import Table

MAX_INDEX = 100_000_000
"""A model keeps a number for every index up to the largest, used or not."""

QUERY = "qid"
"""The column that holds each row's `qid:`, if any row has one."""

_PAIR = r"[0-9]+:[-+]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?"
_PAIRS = re.compile(rf"(?:{_PAIR}(?:[ \t]+|$))*+")
_LINE = re.compile(r"\s*(?:(?P<label>[^\s:]+)(?:\s+|$))?(?:qid:(?P<query>\S+)\s*)?(?P<pairs>.*)")
_CLOCK = re.compile(r"\d+:[0-5]\d(?:\.\d+)?")
# In a file of kernel values, index 0 numbers the rows. Those to predict may have a question mark there.
_UNNUMBERED = re.compile(r"(?<!\S)0:\?(?!\S)")


class _Numbered(Table):
    """Rows whose index 0 only numbers them, as in LIBSVM's precomputed kernels. A model that has it still gets it."""

    @property
    def indices(self) -> range:
        return range(1, super().indices.stop)

    def _first_index(self, width: int) -> int:
        return int(self.indices.stop > width)


def recognises(text: str) -> bool:
    """Whether the first lines are made of index:value pairs. A few bad ones are for `read` to name."""
    lines = [line for line in re.sub(r"#.*", "", text[:100_000]).split("\n") if line.strip()][:1000]
    tokens = [token for line in lines for token in _split(line)[1].split()][:1000]
    pairs = [token for token in tokens if re.fullmatch(r"\d+:[^,;|:]+", token)]
    return 2 * len(pairs) > len(tokens) and not _is_table(lines, pairs)


def _is_table(lines: list[str], pairs: list[str]) -> bool:
    """Whether the pairs are cells, such as times or scores: they have a header, or are written as only times are."""
    top = next(number for number, line in enumerate(lines) if pairs[0] in line)
    if top and len(lines[top - 1].split()) >= len(lines[top].split()) > 1 and re.search(r"[^\d\s]", lines[top - 1]):
        return True
    # The last pair may have been cut short.
    return all(map(_CLOCK.fullmatch, pairs[:-1] or pairs)) and (
        any(re.search(r"(?:^|:)0\d", pair) for pair in pairs)
        or not all(is_number(_split(line)[0] or "0") and line.strip().count("\t") < 2 for line in lines)
    )


def read(text: str, source: str) -> Table:
    """The labels as a column, and the features as a sparse matrix."""
    from scipy import sparse

    def error(line: int, complaint: str) -> InputError:
        return InputError(f"{source}, line {line}: {complaint}")

    text = _UNNUMBERED.sub("0:0", text) if "0:?" in text else text
    labels, rows, lines, queries = [], [], [], []
    for line, content in enumerate(text.split("\n"), 1):
        label, pairs, query = _split(content.partition("#")[0])
        if "," in label:
            raise error(line, f"{label[:40]!r} is several labels. Give each row one label.")
        if not _PAIRS.fullmatch(pairs):
            token = next((token for token in pairs.split() if not re.fullmatch(_PAIR, token)), pairs)
            raise error(line, f"{token[:40]!r} is not an index:value pair such as 3:0.5.")
        if label or pairs:
            labels.append(label)
            rows.append(pairs)
            lines.append(line)
            queries.append(query)

    indices, values = np.fromstring(" ".join(rows).replace(":", " "), sep=" ").reshape(-1, 2).T
    starts = np.cumsum([0, *(row.count(":") for row in rows)])
    line_of_pair = np.repeat(lines, np.diff(starts))

    def refuse(faulty: Array, complaint: str) -> None:
        if faulty.any():
            pair = faulty.argmax()
            raise error(line_of_pair[pair], f"index {indices[pair]:.0f} {complaint}")

    refuse(indices > MAX_INDEX, f"is past the limit of {MAX_INDEX:,}. Number the features consecutively.")
    refuse(~np.isfinite(values), "has a value too large for a float.")
    order = np.argsort(line_of_pair * (MAX_INDEX + 1.0) + indices, kind="stable")
    indices, values = indices[order], values[order]
    refuse((np.diff(indices) == 0) & (np.diff(line_of_pair) == 0), "occurs twice. Keep one of its values.")

    shape = len(rows), int(indices.max()) + 1
    features = sparse.csr_array((values, indices.astype(np.int32), starts), shape=shape)
    named = ({QUERY: queries} if any(queries) else {}) | {"label": labels}
    columns = [
        Column(name, np.array(cells, object), np.array(lines), f"{source}, line") for name, cells in named.items()
    ]
    aside = frozenset(named) - {"label"}
    serial = values[indices == 0]
    counting = len(serial) >= 3 and serial[0] % 1 == 0 and (np.diff(serial) == 1).all()
    if len(serial) == len(rows) and shape[1] > 1 and (counting or not serial.any()):
        notes = ["Index 0 numbers the rows, so it is not an input."] if counting else []
        return _Numbered(source, columns, has_header=None, aside=aside, sparse=features, notes=notes)
    return Table(source, columns, has_header=None, aside=aside, sparse=features)


def _split(line: str) -> tuple[str, str, str]:
    """A line's label, which rows to predict may lack, its pairs, and any qid."""
    match = _LINE.match(line)
    assert match is not None
    return match["label"] or "", match["pairs"].rstrip(), match["query"] or ""
