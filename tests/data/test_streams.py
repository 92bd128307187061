"""Compressed text, standard input, JSON Lines, and text of unusual sizes."""

import bz2
import csv
import gzip
import io
import lzma
from types import SimpleNamespace

import psutil
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from typer.testing import CliRunner

from svmkit.base.errors import InputError
from svmkit.cli import app
from svmkit.data import Dataset, read_table
from svmkit.data.splitting import TextRows

TEXTS = {
    "t.csv": "a,label\n1.5,x\n2,y\n",
    "t.jsonl": '{"a": 1.5, "label": "x"}\n\n{"a": 2, "label": "y"}',
    "t.arff": "@relation r\n@attribute a real\n@attribute label {x,y}\n@data\n1.5,x\n2,y\n",
    "t": "x 1:1.5\ny 1:2\n",
}
PACKERS = {".gz": gzip.compress, ".BZ2": bz2.compress, ".xz": lzma.compress}


@pytest.fixture
def read(tmp_path):
    def read(content, name="data.txt", **options):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_table(tmp_path / name, **options)

    return read


def contents(table):
    X = table.matrix(1)
    return (X if table.sparse is None else X.toarray()).tolist(), table.text("label")


@pytest.mark.parametrize("name", TEXTS)
@pytest.mark.parametrize(("suffix", "pack"), [*PACKERS.items(), ("", bytes)])
def test_any_text_may_be_compressed_or_piped(read, monkeypatch, name, suffix, pack):
    packed = pack(TEXTS[name].encode("utf-8-sig"))
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(packed)))
    assert contents(read(packed, name + suffix)) == contents(read_table("-")) == ([[1.5], [2]], ["x", "y"])


@pytest.mark.parametrize("pack", PACKERS.values())
def test_a_compressed_file_that_is_cut_short_is_refused(read, pack):
    with pytest.raises(InputError, match="damaged or cut short"):
        read(pack(b"1,2\n" * 1000)[:-9])


def test_only_text_is_unpacked(read):
    with pytest.raises(InputError, match="Unpack it first"):
        read(gzip.compress(b"PAR1"), "t.parquet.gz")


def test_the_size_limit_holds_for_what_is_unpacked_or_piped(read, monkeypatch):
    piece = b"1,2\n" * 2**21
    with pytest.raises(InputError, match="free memory"):
        read(gzip.compress(piece) * 1000)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=10**8))
    with pytest.raises(InputError, match="more than the free memory"):
        read(gzip.compress(piece, 1) * 4)
    monkeypatch.setattr("sys.stdin", SimpleNamespace(buffer=SimpleNamespace(read=lambda _: piece)))
    with pytest.raises(InputError, match=r"standard input takes .* more than the free memory"):
        read_table("-")


def test_commands_take_standard_input(tmp_path):
    table, model = "a,y\n" + "".join(f"{k % 10},{'pq'[k % 10 > 4]}\n" for k in range(30)), str(tmp_path / "m.svmkit")
    for command, printed in [
        (["fit", "-", "-o", model, "--json"], '"rows": 30'),
        (["predict", model, "-"], "prediction\n" + ("p\n" * 5 + "q\n" * 5) * 3),
        (["evaluate", model, "-", "--json"], '"accuracy": 1.0'),
    ]:
        assert printed in CliRunner().invoke(app, command, input=table).stdout
    assert "standard input is empty" in CliRunner().invoke(app, ["predict", model, "-"], input="").output


def test_json_lines_may_omit_and_reorder_keys(read):
    table = read(
        '{"id": 9007199254740993, "y": true}\n{"y": false, "id": null}\n{}\n'
        '{"id": 7, "note": "a\\nb", "x": 1e-3, "y": true}\n'
    )
    assert {column.name: column.text() for column in table.columns} == {
        "id": ["9007199254740993", "", "", "7"],
        "note": ["", "", "", "a\nb"],
        "x": ["", "", "", "0.001"],
        "y": ["True", "False", "", "True"],
    }
    assert table.names[-1] == "y"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('{"a": 1, "y": 2}\n{"a": 1, "y"\n', "line 2: this is not a whole JSON object"),
        ('[{"a": 1, "y": 2}]', "line 1: this is JSON, but not an object.*lines=True"),
        ('{\n "a": [1, 2]\n}', "line 1.*one object on each line"),
        ('{"a": {"0": 1}, "y": {"0": 2}}', "no key holds a number or text"),
        ('{"a": [1, 2], "y": 2}\n{"a": [1, 3], "y": 1}', "each cell of 'a' is a list or a record"),
        ('{"a": 1, "y": 2}\n\n{"a": Infinity, "y": 1}', "line 3: 'inf' in column 'a'"),
    ],
)
def test_json_of_another_shape(read, content, message):
    with pytest.raises(InputError, match=message):
        Dataset.from_table(read(content))


@settings(max_examples=50)
@given(
    st.lists(st.lists(st.text('a,;\t|"\n ', max_size=4), min_size=2, max_size=2), min_size=1), st.sampled_from(",;\t|")
)
def test_splitting_undoes_the_csv_module(rows, separator):
    csv.writer(text := io.StringIO(), delimiter=separator, lineterminator="\n").writerows(rows)
    assert TextRows.of(text.getvalue()[:-1], separator, "").grid().tolist() == rows


@pytest.mark.parametrize("quote", ["", '"'])
def test_a_cell_may_be_of_any_length(read, quote):
    long = "w" * 2_200_000
    assert read(f"note,y\n{quote}{long}{quote},1\nv,2\n").text("note") == [long, "v"]


@pytest.mark.parametrize(
    ("text", "first"),
    [
        ("y\tfrom\tto\n1\t18:30\t19:10\n0\t19:30\t21:15\n", ["1", "18:30", "19:10"]),
        ("y home away\n1 2:1 3:0\n0 0:4 1:1\n", ["1", "2:1", "3:0"]),
        ("1 08:30 17:15\n0 09:30 16:15\n", ["1", "08:30", "17:15"]),
        ("1\t8:30\t17:15\n0\t9:30\t16:15\n", ["1", "8:30", "17:15"]),
        ("y,when\n1,2024-01-31 18:30\n0,2024-02-01 19:30\n", ["1", "2024-01-31 18:30"]),
    ],
)
def test_times_and_scores_are_cells(read, text, first):
    assert [column.words[0] for column in read(text).columns] == first


def test_pairs_that_could_be_times_are_svmlight(read):
    assert read("1 1:30 2:15\n-1\t1:45 2:10\n").matrix(2).toarray().tolist() == [[30, 15], [45, 10]]


@pytest.mark.parametrize("serial", ["{}", "?", "0"])
def test_libsvms_precomputed_kernels(tmp_path, serial):
    def write(name, points, serial):
        rows = (
            f"{int(a > 0)} 0:{serial.format(i)} " + " ".join(f"{j}:{a * b}" for j, b in enumerate(train, 1))
            for i, a in enumerate(points, 1)
        )
        (tmp_path / name).write_text("\n".join(rows))
        return str(tmp_path / name)

    train, model = [-2, 1, -1, 3, 2, -3], str(tmp_path / "m.svmkit")
    CliRunner().invoke(app, ["fit", write("train", train, "{}"), "--kernel", "precomputed", "-o", model])
    result = CliRunner().invoke(app, ["predict", model, write("test", [4, -4, -1.5], serial)])
    assert result.stdout.split() == ["prediction", "1", "0", "0"]
    assert "Warning" not in result.stderr


def test_a_model_that_counts_from_0_still_gets_a_first_column_of_row_numbers(read):
    table = read("a 0:1 1:7\nb 0:2 1:8\na 0:3 1:9\n")
    assert table.matrix(1).toarray().tolist() == [[7], [8], [9]]
    for X in (table.matrix(2), table.sparse_features(range(2))):
        assert X.toarray().tolist() == [[1, 7], [2, 8], [3, 9]]
