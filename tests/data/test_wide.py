"""A wide table in text reads the same whether or not its plain numbers are parsed as they are split."""

import numpy as np
import pytest

from svmkit.base.errors import InputError
from svmkit.data import Dataset, Preprocessing, delimited, wide

HEAD = "a,b,c,d,e,f,g,y\n"
BODY = "1,2,3,0.50,007,1e3,-4,+1\n5,6,7,1.25,8,,2,-1\n2,1,0,2.75,9,NA,3,+1\n4,4,1,3.5,1,2,5,-1\n"
QUICK = {
    "clean": HEAD + BODY,
    "no header": BODY,
    "title": "Genes\n\n" + HEAD + BODY,
    "blank rows": HEAD + BODY.replace("-1\n", "-1\n\n,,,,,,,\n", 1),
    "trailing separators": (HEAD + BODY).replace("y\n", "y,z\n").replace("1\n", "1,0\n").replace("\n", ",\n"),
    "words": HEAD + BODY.replace("+1", '"a, b"').replace("-1", "c"),
    "words and no header": BODY.replace("+1", "p").replace("-1", "q"),
    "unnamed index": HEAD[1:] + BODY,
    "long ID": HEAD + BODY.replace("007", "9007199254740993"),
    "code": HEAD + BODY.replace("007", "1_2"),
}
OTHERS = {
    "ragged": HEAD + BODY + "1,2,3,4,5\n",
    "padded title": "Genes,,,,,,,\n" + HEAD + BODY,
    "margin": "".join(f",{line}\n" for line in (HEAD + BODY).split()),
    "a name twice": HEAD.replace("g", "e") + BODY,
    "no name": HEAD.replace("e", "") + BODY,
    "empty on the left": HEAD + BODY + ",,,1,2,3,4,+1\n",
    "numbered names": "0,1,2,3,4,5,6,7\n" + BODY,
    "thousands": HEAD + "1,2,3,950,1,1,1,1\n1,3,3,1.200,2,1,1,0\n",
    "decimal commas": (HEAD + BODY).replace(",", ";").replace(".", ",").replace("007", "1.200"),
}


def outcome(text):
    try:
        table = delimited.read(text, "t", None)
        seen = [(column.name, column.text(), column.take(np.array([1])).text()) for column in table.columns]
        dataset = Dataset.from_table(table)
        return (
            seen,
            table.notes,
            table.blank_rows,
            Preprocessing.learn(dataset).transform(table).tolist(),
            list(dataset.y),
        )
    except InputError as error:
        return str(error).partition(": ")[2]


@pytest.mark.parametrize("name", QUICK | OTHERS)
def test_both_ways_agree(monkeypatch, name):
    text = (QUICK | OTHERS)[name]
    expected = outcome(text)
    monkeypatch.setattr(wide, "_FEWEST_COLUMNS", 4)
    monkeypatch.setattr(wide, "_TEXT_COLUMNS", 3)
    assert outcome(text) == expected
    if name in QUICK:
        assert delimited.read(text, "t", None).columns[3].cells.dtype == float
