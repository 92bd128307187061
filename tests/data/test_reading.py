import io

import numpy as np
import pytest

from svmkit.base.errors import InputError
from svmkit.data import CheckTheFile, Dataset, Preprocessing, read_table, write_csv

CLEAN = "size,town,label\n1.5,Zürich,yes\n,New York,no\n1200.25,Zürich,no\n-4,New York,yes\n"
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")
ALIGNED = """\
   size      town  label
    1.5    Zürich    yes
      ?  New York     no
1200.25    Zürich     no
     -4  New York    yes
"""
FEATURES = [[1.5, 0, 1], [1.5, 1, 0], [1200.25, 0, 1], [-4, 1, 0]]


@pytest.fixture
def read(tmp_path):
    def read(content, name="data.csv", **options):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_table(path, **options)

    return read


def body(text):
    return text.partition("\n")[2]


AS_SAVED = {
    "clean": CLEAN,
    "byte-order mark": "\ufeff" + CLEAN,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "mixed line endings": CLEAN.replace("\n", "\r\n", 2),
    "no last line ending": CLEAN.rstrip(),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "quotes": "\n".join('"' + line.replace(",", '",  "') + '"' for line in CLEAN.splitlines()),
    "spaces": CLEAN.replace(",", " , "),
    "empty rows": "\n" + CLEAN.replace("no\n", "no\n\n,,\n  \n"),
    "title": "Survey\nof towns\n\n" + CLEAN,
    "padded title": "Survey,,\n,,\n" + CLEAN,
    "no header": body(CLEAN),
    "title and no header": "Survey\n" + body(CLEAN),
    "question mark": CLEAN.replace("\n,", "\n?,"),
    "NA": CLEAN.replace("\n,", "\nNA,"),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "trailing separators below the header": "size,town,label\n" + body(CLEAN).replace("\n", ",\n"),
    "thousands": CLEAN.replace("1200.25", '"1,200.25"'),
    "no-break space": CLEAN.replace("-4,New York", "-4,New\xa0York"),
    "decimal commas": EUROPEAN,
    "decimal commas and thousands": EUROPEAN.replace("1200", "1.200"),
    "decimal commas and no header": body(EUROPEAN),
    "decimal commas and a title": "Survey, 2024\n" + EUROPEAN,
    "title with a separator": "Survey, 2024\nby,whom,and,why\n" + CLEAN,
    "padded title of two cells": "Exported:,2024-01-31,\n" + CLEAN,
    "title of a number": "2024\n" + CLEAN,
    "title as wide as the table": "Survey, spring, final\n\n" + CLEAN,
    "empty row below the header": CLEAN.replace("label\n", "label\n\n"),
    "margin": ",Survey,,\n" + "".join(f",{line}\n" for line in CLEAN.splitlines()),
    "Excel's hint": "sep=;\n" + EUROPEAN,
    "old Mac line endings": CLEAN.replace("\n", "\r"),
    "UTF-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "aligned": ALIGNED,
    "aligned without a header": body(ALIGNED),
    "aligned with a rule": ALIGNED.replace("label\n", "label\n-------  --------  -----\n"),
    "aligned with a title": "Survey of towns, 2024\n\n" + ALIGNED,
    "aligned with comments": "# made on a Monday in May\n#\n" + body(ALIGNED),
    "aligned with decimal commas": ALIGNED.replace(".", ",").replace("New York", '"New York"').replace("-4", "-4,0"),
    "aligned with tabs": 'size\t\ttown\tlabel\n1.5\tZürich\tyes\n?\t\t"New York"\tno\n1200.25\tZürich\tno\n'
    '-4\t"New York"\tyes\n',
    "single spaces": '# size town label\n1.5 Zürich yes\nNA "New York" no\n1200.25 Zürich no\n-4 "New York" yes\n',
}


@pytest.mark.parametrize("text", AS_SAVED.values(), ids=AS_SAVED)
def test_a_file_as_saved_reads_as_the_clean_one(read, text):
    dataset = Dataset.from_table(read(text))
    assert dataset.y.tolist() == ["yes", "no", "no", "yes"]
    assert Preprocessing.learn(dataset, scale=False).transform(dataset.table).tolist() == FEATURES


def test_excels_western_encoding_is_read_and_pointed_out(read):
    with pytest.warns(CheckTheFile, match="not UTF-8.*line 2 has '1.5,Zürich,yes'"):
        assert read(CLEAN.encode("cp1252")).text("town")[0] == "Zürich"


@pytest.mark.parametrize(
    ("text", "first"),
    [
        ('1.0  2.0\t"a b"\n3.0  ?\t"c"\n', ["1.0", "2.0", "a b"]),
        ("name\tn\nAnn Lee\t1\nBo Ek\t2\n", ["Ann Lee", "1"]),
        ("1 200\t1\n3 400\t2\n", ["1 200", "1"]),
        ("a b\t\t1\nc\t5\t2\n", ["a b", "", "1"]),
        ("1, 2, 3\n4, 5, 6\n", ["1", "2", "3"]),
        ("n,street\n1,2 Main St\n3,4 High St\n", ["1", "2 Main St"]),
        ("x y\n1,5 a\n2,5 b\n", ["1,5", "a"]),
        ("100 200 1\n300 400 0\n", ["100", "200", "1"]),
        ("100 200 300\n300 400 500\n", ["100", "200", "300"]),
        ("town\nOslo\nNew York\nRome\nLima\n", ["Oslo"]),
    ],
)
def test_spaces_part_cells_only_in_an_aligned_table(read, text, first):
    assert [column.words[0] for column in read(text).columns] == first


def test_decimal_commas_in_every_cell_are_not_separators(read):
    assert read("1,5;2,5\n3,5;4,5\n").matrix(2, None).tolist() == [[1.5, 2.5], [3.5, 4.5]]


def test_semicolons_inside_cells_are_not_separators(read):
    assert read("tags,n\nx;y;z,1\nu;v;w,2\n").text("tags") == ["x;y;z", "u;v;w"]


@pytest.mark.parametrize("separator", ";\t|")
@pytest.mark.parametrize("top", ["", "name, initial;weight, kg\n"])
def test_commas_in_prose_are_not_separators(read, top, separator):
    table = read((top + "Smith, J;1,5\nDoe, K;2,5\nLi, M;1,5\n").replace(";", separator))
    assert [column.words[0] for column in table.columns] == ["Smith, J", "1,5"]


@pytest.mark.filterwarnings("error")
def test_a_point_beside_hundreds_groups_thousands(read):
    dataset = Dataset.from_table(read("a;b\n950;x\n1.200;y\n"))
    assert dataset.table.column("a").values.tolist() == [950, 1200]
    assert "a (1.200 is 1200)" in dataset.notes[0]
    assert read("a;b\n950;0.5\n1.200;1\n").column("a").values.tolist() == [950, 1.2]
    assert read("a;b\n950;0,5\n1.200;1\n").column("a").values.tolist() == [950, 1200]


def test_cells_stay_as_typed(read):
    table = read('id,3,note\n#007,1.50,"a, ""b""\nc"\n 8,+2,TRUE\n', header=True)
    assert table.text("id") == ["#007", " 8"]
    assert table.text("3") == table.text("2") == ["1.50", "+2"]
    assert table.text("note") == ['a, "b"\nc', "TRUE"]
    assert table.name("1") == "id"
    assert table.take([False, True]).text("note") == ["TRUE"]
    with pytest.raises(InputError, match="Did you mean 'note'"):
        table.text("notes")


def test_a_path_is_not_a_pattern(read):
    read("a,b\n9,9\n", name="data1.csv")
    assert read("a,b\n1,2\n", name="data[1].csv").text("a") == ["1"]


@pytest.mark.parametrize(
    ("text", "header", "rows"),
    [
        ("vote,party\ny,red\nn,blue\ny,blue\n", None, 3),
        ("y,red\nn,blue\ny,blue\nn,red\n", None, 4),
        ("1,2,red\n", None, 1),
        ("rating,n\npoor,1\ngood,2\naverage,3\n", None, 3),
        ("y,red\n", False, 1),
        ("2019,2020\n1,2\n", True, 1),
        ("x\n1\n2\n", None, 2),
    ],
)
def test_headers(read, text, header, rows):
    assert len(read(text, header=header)) == rows


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a,b,c\n1,2,x\n3,4,y\n5,6,x,9\n", "line 4: expected 3 cells"),
        ("a,b,c\n\n1,2,x\n3,4\n5,6,x\n", "line 4: expected 3 cells"),
        ("1,2\n1,2,x\n3,4,y\n5,6,x\n", "line 1: expected 3 cells"),
        ("a,b\nr1,2,x\nr2,4,y\n", "line 1: expected 3 cells"),
        ('a,b,c\n1,"x\n\ny",2\n3,z,4\n5,z\n', "line 6: expected 3 cells"),
        ('a,b\nx,1\nx,2\n"y,2\nx,3\ny,4\n', "line 4: .*quote"),
        ('a,b\n1,x\n2,"y\n3,x\n4,y\n', "line 3.*quote"),
        ("a,b\n1,x\n2,y\nabout 3,x\n", "line 4: 'about 3' in column 'a'"),
        ("a,b\n1,x\ninf,y\n3,x\n", "line 3: 'inf' in column 'a'"),
        ("a,b\n1,x\n1_0,y\n3,x\n", "line 3: '1_0'"),
        ("a,b\n5%,x\n$6,y\n7%,y\n", r"line 3: '\$6'"),
        ("a;b\n12;x\n1.200;y\n", "line 3: '1.200'.*thousands separator"),
        ("a;b\n1,234;x\n5;y\n", "line 2: '1,234'.*thousands separator"),
        ("a,b\n1,?\n2,?\n", "line 2.*Fill in some targets"),
        ("a,b\n1,0.5\n2,0.7\n3,high\n", "line 4: 'high'.*--task classification"),
        ("a,b\nx,1\ny,2\nTotal,3\n", "line 4: this row looks like totals"),
        ("Survey, 2nd\nvote,party\n" + "y,red\nn,blue\n" * 6, "lines 1 and 2 both look like a header"),
        ("Survey, 2nd\n\nvote,party\n" + "y,red\nn,blue\n" * 2, "lines 1 and 3 both look like a header"),
        ("id,b\n" + "".join(f"p{row},{row}\n" for row in range(9)) + "Mean,4\n", "line 11: .*or averages"),
        ("1,5 a\n2,5 b\n", "commas or spaces.*Add a header"),
        ("a,a,b\n1,2,x\n", "2 columns are named 'a'"),
        ("size,2020,label\n1,2,x\n3,4,y\n", "--header or --no-header"),
        ("0,1,2\n5,7,1\n6,8,0\n", "--header or --no-header"),
        ("400,410,class\n" + "1,2,x\n3,4,y\n" * 3, "--header or --no-header"),
        ("id,b\n" + "".join(f"p{row},{row % 2}\n" for row in range(60)), "values of 'id' hardly ever recur"),
        ("1.0  2.0  a\n3.0       b\n5.0  1.0  b\n7.0  1.0  b\n", r"line 2: expected 3 cells.*write \?"),
        ("x y\nr1 1 a\nr2 2 b\nr3 3 b\n", "line 1: expected 3 cells"),
        ("a,b\n", "no rows"),
        (" \n", "is empty"),
        ("", "is empty"),
        (",,\n,,\n", "only empty cells"),
        ("a,b\n1,x\n".encode("utf-16-le"), "CSV UTF-8"),
        (b"\x00\x01\x02", "binary"),
        ("% notes\n@RELATION r\n@data\n1,2\n", "no line @attribute"),
        ("1 1:1 2:1\n1 1:1 2:x\n", "line 2: '2:x'"),
        ("1 1:1 2:1\n1 1:nan\n", "line 2: '1:nan'"),
        ("1 1:1 2:1\n1 -1:3\n", "line 2: '-1:3'"),
        ("1 1:1\n1 2:1e999\n", "line 2: index 2 has a value too large"),
        ("1 1:1\n\n1 2:1 1:1 2:3\n", "line 3: index 2 occurs twice"),
        ("1 1:1\n1 1000000000000:1\n", "line 2: index 1000000000000 is past the limit"),
        ("1,2 1:1\n", "several labels"),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_a_bad_file_names_the_cause(read, content, message):
    with pytest.raises(InputError, match=message):
        Dataset.from_table(read(content))


def test_paths_that_hold_no_table(read, tmp_path):
    with pytest.raises(InputError, match="is a folder"):
        read_table(tmp_path)
    with pytest.raises(InputError, match="No such file"):
        read_table(tmp_path / "absent.csv")
    with pytest.raises(InputError, match="is compressed"):
        read(b"PK", name="data.zip")
    with pytest.raises(InputError, match="Drop --sheet"):
        read(CLEAN, sheet="1")


def test_svmlight(read):
    table = read("# made up\n+1 qid:7 3:0.5 1:-2e1 # first\r\n\n-1\n2:4\n", name="train")
    assert table.text("label") == ["+1", "-1", ""]
    assert table.matrix(3, None).toarray().tolist() == [[-20, 0, 0.5], [0, 0, 0], [0, 4, 0]]


@pytest.mark.parametrize(("text", "row", "first"), [("1 1:7\n", [7, 0], 1), ("1 0:7 2:8\n", [7, 0], 0)])
def test_an_index_base_that_neither_model_nor_file_proves_is_pointed_out(read, text, row, first):
    with pytest.warns(CheckTheFile, match=f"count from {first}"):
        assert read(text).matrix(2, None).toarray().tolist() == [row]


def test_times_are_not_svmlight_pairs(read):
    assert read("when,x\nMon 12:30,1\nTue 14:00,2\n").names == ["when", "x"]


def test_a_matrix_for_a_model_without_preprocessing(read):
    table = read("a,b,label\n1,2,x\n3,4,y\n")
    assert table.matrix(2, None).tolist() == [[1, 2], [3, 4]]
    assert table.matrix(2, ["b", "a"]).tolist() == [[2, 1], [4, 3]]
    with pytest.raises(InputError, match="has 3 columns, but the model needs 5"):
        table.matrix(5, None)
    with pytest.raises(InputError, match=r"line 3.*is empty"):
        read("a,b\n1,2\n,4\n").matrix(2, None)


def test_written_text_never_runs_as_a_formula():
    stream = io.StringIO()
    write_csv(stream, {"=id": ["=1+1", " @x", "-a", "a,b"], "prediction": ["-1", "+1", "-", "-1e-3"]})
    assert stream.getvalue() == "'=id,prediction\n'=1+1,-1\n' @x,+1\n'-a,-\n\"a,b\",-1e-3\n"


@pytest.mark.parametrize(
    ("file", "target", "rows", "columns", "classes"),
    [
        ("tabular/votes.csv", None, 435, 16, 2),
        ("tabular/german.csv", None, 1000, 20, 2),
        ("tabular/wine_quality_white.csv", None, 4898, 11, 7),
        ("tabular/abalone.csv", None, 4177, 8, None),
        ("tabular/auto_mpg.csv", None, 398, 7, None),
        ("libsvm/heart_scale", None, 270, 13, 2),
        ("libsvm/svmguide1", None, 3089, 4, 2),
        ("semi_supervised/g50c.mat", None, 550, 50, 2),
        ("semi_supervised/text1.mat", None, 1946, 7511, 2),
    ],
)
def test_real_files(data_dir, file, target, rows, columns, classes):
    dataset = Dataset.from_table(read_table(data_dir / file), target=target)
    assert (len(dataset), len(dataset.features)) == (rows, columns)
    assert (len(np.unique(dataset.y)) if dataset.task == "classification" else None) == classes


def test_svmlight_agrees_with_scikit_learn(data_dir):
    from sklearn.datasets import load_svmlight_file

    expected, _ = load_svmlight_file(data_dir / "libsvm/heart_scale")
    assert (read_table(data_dir / "libsvm/heart_scale").matrix(13, None) != expected).nnz == 0
