"""Folders of Parquet files as one table, and the summaries from which a cluster judges one."""

import datetime
import json
import os
import subprocess
import sys
from dataclasses import replace
from functools import reduce
from operator import add
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from numpy.testing import assert_allclose

from svmkit import InputError
from svmkit.dask.tables.tally import Tally
from svmkit.data import Dataset, Preprocessing, read_table
from svmkit.data.column import Column
from svmkit.data.parquet_table import ParquetTable
from svmkit.data.spread import Spread


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(name, **columns):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    pd.DataFrame(columns).to_parquet(name)


def cells(folder):
    return {column.name: column.text() for column in read_table(folder).columns}


@pytest.mark.parametrize("vectors", [[[0.5, k] for k in range(4)], [{"type": 1, "values": [k]} for k in range(4)]])
def test_a_column_of_vectors_is_not_taken_for_text(vectors):
    write("t.parquet", a=[0.1, 0.2, 0.3, 0.4], features=vectors, label=list("xyxy"))
    for target in (None, "features"):
        with pytest.raises(InputError, match=r"each cell of 'features' is a list or a record.*--ignore"):
            Dataset.from_table(read_table("t.parquet"), target=target)
    assert Dataset.from_table(read_table("t.parquet"), ignore=["features"]).features == ["a"]


def test_parts_come_in_natural_order_without_what_writers_leave_beside_them():
    for k, name in enumerate(["part.2.parquet", "part.10.parquet", "part.11.snappy.PARQUET", "z/000000_0"]):
        write(f"[a]*?/{name}", x=[k])
    for name in ["_metadata", ".part.2.parquet.crc", "_temporary/0/part.parquet", ".hidden/part.parquet"]:
        write(f"[a]*?/{name}", x=[-1])
    write("[a]*?/part.0.parquet", other=[])
    write("abc/part.parquet", x=[-1])
    for name in ["_SUCCESS", "part.1.parquet", "notes.txt"]:
        Path("[a]*?", name).touch()
    Path("[a]*?/z/loop").symlink_to("..")
    assert cells("[a]*?") == {"x": ["0", "1", "2", "3"]}
    assert read_table("[a]*?").notes == ["Files that are empty or not Parquet, left out: 2, such as notes.txt."]


def test_folders_named_key_and_value_are_columns():
    frame = pd.DataFrame({"x": [1, 2, 3], "town": ["a b/c", "d=é", None], "y": [4, 5, 6]})
    frame.to_parquet("pandas", partition_cols=["town"])
    duckdb.from_df(frame.astype({"town": object})).write_parquet("duck", partition_by=["town"])
    for folder in ("pandas", "duck"):
        found = cells(folder)
        towns = dict(zip(found["x"], found["town"], strict=True))
        assert (towns["1"], towns["2"]) == ("a b/c", "d=é")
        assert read_table(folder).column("town").empty_count == 1
    # pandas records where the column stood, so that the last one stays the target.
    assert list(cells("pandas")) == ["x", "town", "y"]
    write("polars/year=2020/0.parquet", year=[2020], y=[1])
    assert cells("polars") == {"year": ["2020"], "y": ["1"]}


def test_files_may_differ_in_the_order_and_the_types_of_their_columns():
    write("t/0.parquet", a=[1, 2], b=[7, 8], c=[None, None])
    write("t/1.parquet", c=["u"], b=["5more"], a=[0.5])
    pd.DataFrame({"a": [3], "b": [9], "c": ["v"]}, pd.Index([4], name="__null_dask_index__")).to_parquet("t/2.parquet")
    assert cells("t") == {"a": ["1", "2", "0.5", "3"], "b": ["7", "8", "5more", "9"], "c": ["", "", "u", "v"]}


def test_errors_name_the_file():
    write("t/0.parquet", a=[1.0, 2.0], b=[1, 2])
    write("t/1.parquet", a=[3.0, np.inf], b=[1, 2])
    with pytest.raises(InputError, match=r"1.parquet, row 2: 'inf' in column 'a'"):
        read_table("t").column("a").numbers()
    write("t/2.parquet", a=[1.0])
    with pytest.raises(InputError, match=r"2.parquet lacks the column 'b', which .*0.parquet has"):
        read_table("t")
    Path("t/2.parquet").write_bytes(Path("t/1.parquet").read_bytes()[:-20])
    with pytest.raises(InputError, match=r"2.parquet is damaged"):
        read_table("t")


def test_spans_cover_a_file_once_whatever_its_row_groups():
    pd.DataFrame({"x": range(100)}).to_parquet("t.parquet", row_group_size=30)
    spans = ParquetTable.open(Path("t.parquet")).spans(16)
    parts = [span.table(["x"]).columns[0] for span in spans]
    assert max(len(part.cells) for part in parts) <= 16
    assert np.concatenate([part.cells for part in parts]).tolist() == list(range(100))
    assert np.concatenate([part.lines for part in parts]).tolist() == list(range(1, 101))


@pytest.mark.parametrize("given", [[" b", "a", "", "b", "NA", "a", "c"] * 9, [2.0, np.nan, 1.0, 2.0, 0.5] * 9])
def test_merged_tallies_count_as_the_whole_column_does(given):
    whole = Column("x", np.array(given, object if isinstance(given[0], str) else float), np.arange(len(given)), "Row")
    parts = [whole.take(rows) for rows in np.split(whole.lines, [3, 3, 40])]
    tally, cut = (reduce(add, [Tally.of(part, most) for part in parts]) for most in (8, 2))
    assert list(tally.counts.items()) == list(whole.counts.items())
    assert (tally.partial, cut.partial, len(cut.cells)) == (False, True, 2)
    assert (cut.empty_count, cut.filled_count) == (whole.empty_count, whole.filled_count)


@pytest.mark.parametrize(("centre", "width"), [(0, 1), (1e9, 1), (1e300, 1e300), (0, 1e-300), (0.1, 0)])
def test_merged_spreads_are_the_moments_of_all_rows(centre, width):
    random = np.random.default_rng(0)
    values, weights = centre + width * random.normal(size=50), random.random(50)
    parts = [Spread.of(values[rows], weights[rows]) for rows in np.split(np.arange(50), [1, 1, 20])]
    assert_allclose(reduce(add, parts).scaling, Spread.of(values, weights).scaling, rtol=1e-6)


@pytest.mark.parametrize("writer", ["pandas", "duckdb", "stored too"])
def test_a_partition_key_is_not_the_default_target(writer):
    frame = pd.DataFrame({"x": [1, 2], "y": [3, 4], "year": [2020, 2021], "month": [5, 6]})
    if writer == "pandas":
        frame.to_parquet("t", partition_cols=["year", "month"])
    else:
        duckdb.from_df(frame).write_parquet(
            "t", partition_by=["year", "month"], write_partition_columns=writer != "duckdb"
        )
    assert read_table("t").names == ["x", "year", "month", "y"]


def test_folders_above_the_data_give_no_columns(monkeypatch):
    write("run=3/t/0.parquet", x=[1], run=[8])
    Path("x=[7]").mkdir()
    monkeypatch.setattr("tempfile.tempdir", str(Path("x=[7]").absolute()))
    assert cells("run=3/t") == cells("run=3/t/0.parquet") == {"x": ["1"], "run": ["8"]}


def test_durations_mean_the_same_in_any_unit():
    Path("t").mkdir()
    for k, unit in enumerate(["ms", "s", "us", "ns"]):
        waits = pa.array([datetime.timedelta(seconds=90), None, datetime.timedelta(seconds=2)], pa.duration(unit))
        table = pa.table({"tags": [[{"a": 1}], [], []], "n": [90, 1, 5], "wait": waits, "y": list("aba")})
        pq.write_table(table, f"t/{k}.parquet")
    assert cells("t")["wait"] == ["90000000000", "", "2000000000"] * 4
    learnt = Preprocessing.learn(Dataset.from_table(read_table("t/1.parquet"), ignore=["tags"]), scale=False)
    for k in range(4):
        assert learnt.transform(read_table(f"t/{k}.parquet")).tolist() == [[90, 90e9], [1, 46e9], [5, 2e9]]
    # A stored model that knows no unit was trained on the numbers as the file has them.
    for units, wait in [({}, 9e7), ({"wait": "min"}, 1.5)]:
        assert replace(learnt, units=units).transform(read_table("t/2.parquet"))[0].tolist() == [90, wait]


def test_zoned_times_are_read_in_utc():
    write("t.parquet", when=pd.to_datetime(["2024-01-31 23:30"]).tz_localize("America/Lima"))
    # DuckDB looks up the machine's zone once in a process.
    script = "from svmkit.data import read_table; print(*read_table('t.parquet').text('when'))"
    printed = subprocess.check_output([sys.executable, "-c", script], env=os.environ | {"TZ": "Asia/Tokyo"}, text=True)
    assert printed.strip() == "2024-02-01 04:30:00+00"


def test_names_keep_their_case_and_a_range_index_its_name():
    frame = pd.DataFrame({"t": [1, 2, 3], "T": [4, 5, 6], "T_1": [7, 8, 9]}, pd.RangeIndex(10, 16, 2, name="id"))
    frame.to_parquet("t.parquet")
    assert cells("t.parquet") == {"id": ["10", "12", "14"], "t": list("123"), "T": list("456"), "T_1": list("789")}
    last = ParquetTable.open(Path("t.parquet")).spans(2)[-1].table(["T", "id"])
    assert (last.text("id"), last.text("T")) == (["12", "14"], ["5", "6"])


def test_a_versioned_table_gives_no_rows_of_earlier_versions():
    for k in range(3):
        write(f"t/part {k}.parquet", x=[k])
    Path("t/_delta_log").mkdir()
    for version, actions in enumerate([[("add", 0), ("add", 1)], [("add", 2), ("remove", 0)]]):
        lines = (json.dumps({action: {"path": f"part%20{k}.parquet"}}) for action, k in actions)
        Path(f"t/_delta_log/{version:020}.json").write_text("\n".join(lines))
    assert cells("t") == {"x": ["1", "2"]}
    Path(f"t/_delta_log/{0:020}.json").unlink()
    with pytest.raises(InputError, match="lost its early versions"):
        read_table("t")
    Path("t/metadata").mkdir()
    Path("t/metadata/v2.metadata.json").write_text('{"snapshots": [{"summary": {"operation": "overwrite"}}]}')
    with pytest.raises(InputError, match="Iceberg"):
        read_table("t")
