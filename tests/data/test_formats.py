"""Workbooks, ARFF, KEEL, Parquet, NumPy and MATLAB files give what the same table gives as CSV."""

import datetime
import io
import struct
import zipfile
from types import SimpleNamespace

import duckdb
import numpy as np
import openpyxl
import psutil
import pytest
from scipy import sparse
from scipy.io import savemat

from svmkit.base.arrays import dense
from svmkit.base.errors import InputError
from svmkit.data import CheckTheFile, Dataset, Preprocessing, read_table

ROWS = [[1.234, "Zürich", "yes"], [None, "New York", "no"], [1200.25, "Zürich", "no"], [-4, "New York", "yes"]]
HEADER = ["size", "town", "label"]
EXPECTED = [[1.234, 0, 1], [1.234, 1, 0], [1200.25, 0, 1], [-4, 1, 0]], ["yes", "no", "no", "yes"]
X = np.array([[1.5, 0], [0, 2], [3, 4]])
ARFF = """\
Copied from a web page
% a comment
@RELATION 'a survey'
@attribute\tsize\tINTEGER
@attribute 'the town' { Zürich , 'New York'}
@Attribute label string

@data
1.234,Zürich,yes
% another
?, "New York", no
1200.25,'Zürich',no
-4,'New York','yes'
"""


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def learnt(name, **options):
    dataset = Dataset.from_table(read_table(name, **options))
    return dense(Preprocessing.learn(dataset, scale=False).transform(dataset.table)).tolist(), dataset.y.tolist()


def text_file(content):
    with open("data.txt", "w", encoding="utf-8") as file:
        file.write(content)
    return "data.txt"


def workbook(merge=None, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    if merge:
        sheet.merge_cells(merge)
    book.save("book.xlsx")
    return "book.xlsx"


def parquet(query, options=""):
    duckdb.sql(f"COPY ({query}) TO 'data[1].parquet' (FORMAT parquet{options})")
    return "data[1].parquet"


@pytest.mark.parametrize(
    "rows",
    [
        [HEADER, *ROWS],
        ROWS,
        [[], *([None, *row] for row in [["Survey", datetime.date(2024, 1, 31)], [], HEADER, *ROWS[:2], [], *ROWS[2:]])],
        [HEADER, *ROWS[:2], ["1200,25", "Zürich", "no"], ROWS[3]],
    ],
    ids=["clean", "no header", "title, margin and gaps", "a number typed as text"],
)
def test_a_sheet(rows):
    assert learnt(workbook(data=rows, blank=[])) == EXPECTED


def test_a_sheets_cells_read_as_they_show():
    table = read_table(workbook(merge="A2:A3", data=[list("abcd"), ["x", 7, True, "007"], [None, 8.0, False, "1"]]))
    assert [column.text() for column in table.columns] == [["x", "x"], ["7", "8"], ["TRUE", "FALSE"], ["007", "1"]]


def test_choosing_a_sheet():
    book = workbook(cover=[["About"]], data=[HEADER, *ROWS], faulty=[[], ["x", "y"], [1, "a"], [2, "b"], ["?!", "a"]])
    with pytest.warns(CheckTheFile, match="Reading 'data', and not 'cover', 'faulty': --sheet"):
        assert learnt(book) == learnt(book, sheet="data") == learnt(book, sheet="2") == EXPECTED
    with pytest.raises(InputError, match="Did you mean 'data'"):
        read_table(book, sheet="dat")
    with pytest.raises(InputError, match=r"sheet 'faulty', row 5: '\?!'"):
        learnt(book, sheet="faulty")


def test_a_stray_cell_in_the_far_corner_is_refused():
    book = openpyxl.load_workbook(workbook(data=[HEADER, *ROWS]))
    book.active["XFD1048576"] = "x"
    book.save("book.xlsx")
    with pytest.raises(InputError, match="far from the table"):
        read_table("book.xlsx")


def test_arff():
    assert learnt(text_file(ARFF)) == EXPECTED
    assert read_table("data.txt").names == ["size", "the town", "label"]


def test_sparse_arff_rows_and_numbered_categories():
    header = "@relation r\n@attribute x real\n@attribute k {5,7}\n@attribute y {0.5,1.5}\n@data\n"
    assert learnt(text_file(header + "{0 2.5, 2 1.5}\n{1 7}\n")) == ([[2.5, 1, 0], [0, 0, 1]], ["1.5", "0.5"])


def test_keels_output_is_the_target():
    header = "@relation r\n@attribute Class{a, b}\n@attribute x real[0.0, 9.0]\n@inputs x\n@outputs Class\n@data\n"
    assert learnt(text_file(header + "a, 1.0\nb, <null>\nb, 3.0\n")) == ([[1], [2], [3]], ["a", "b", "b"])


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("-4,'New York','yes'", "-4,'New York'", "line 13: expected 3 values"),
        ("'Zürich',no", "Bern,no", "line 12: a value is not among"),
        ("1200.25", "big", "line 12: 'big' in column 'size'"),
        ("'New York'}", "a,b," * 40 + "'New York}", "line 5: cannot read this attribute"),
        ("label string", "size string", "2 columns are named 'size'"),
        ("@data", "", "no rows"),
    ],
)
def test_bad_arff(old, new, message):
    with pytest.raises(InputError, match=message):
        learnt(text_file(ARFF.replace(old, new)))


def test_parquet():
    rows = ", ".join(str(tuple(row)).replace("None", "NULL") for row in ROWS)
    assert learnt(parquet(f"FROM (VALUES {rows}) t(size, town, label)")) == EXPECTED


def test_parquet_types_and_a_pandas_index():
    query = """FROM (VALUES (0.1::FLOAT, true, DATE '2024-01-31', 1.0::DOUBLE, 9007199254740993, 0),
                            (NULL, NULL, NULL, 2, NULL, 1)) t(x, flag, day, y, id, __index_level_0__)"""
    table = read_table(parquet(query, """, KV_METADATA {pandas: '{"index_columns": ["id", "__index_level_0__"]}'}"""))
    assert [(column.name, column.text()) for column in table.columns] == [
        ("id", ["9007199254740993", ""]),
        ("x", ["0.1", ""]),
        ("flag", ["True", ""]),
        ("day", ["2024-01-31", ""]),
        ("y", ["1", "2"]),
    ]


def save(suffix, **arrays):
    np.savez("data.npz", **arrays) if suffix == "npz" else savemat("data.mat", arrays)
    return f"data.{suffix}"


@pytest.mark.parametrize("suffix", ["npz", "mat"])
@pytest.mark.parametrize(
    "arrays",
    [
        {"y": [1.0, -1.0, 1.0], "X": X, "splits": np.ones((2, 5)), "about": "text"},
        {"arr_0": X, "arr_1": [[1], [-1], [1]]},
        {"data": X.T, "Labels": ["1", "-1", "1"]},
        {"table": np.column_stack([X, [1, -1, 1]])},
        {"X": X, "y": [1, -1, 1], "patient": ["p", "q", "p"]},
    ],
    ids=lambda arrays: " ".join(arrays),
)
def test_named_arrays(suffix, arrays):
    assert learnt(save(suffix, **arrays)) == (X.tolist(), ["1", "-1", "1"])


def test_matlabs_sparse_matrices_and_cell_arrays():
    name = save("mat", X=sparse.csc_array(X), y=np.array(["né", "b", "né"], dtype=object), ward=[4, 4, 2])
    assert learnt(name) == (X.tolist(), ["né", "b", "né"])
    assert Dataset.from_table(read_table(name), group="ward").groups.tolist() == [1, 1, 0]


def test_a_matrix_alone_is_predicted_and_never_shifts():
    training = read_table(save("npz", X=X, y=[0, 1, 0], id=[7, 8, 9]))
    preprocessing = Preprocessing.learn(Dataset.from_table(training), scale=False)
    for name in (save("npz", X=X[:1]), save("mat", X=X[:1]), text_file("a,b\n1.5,0\n")):
        assert preprocessing.transform(read_table(name, header=preprocessing.header)).tolist() == [[1.5, 0]]
    with pytest.raises(InputError, match="Fill in some targets"):
        learnt(save("npz", X=X))
    for wrong in (X[:, :1], np.hstack([X, X[:, :1]])):
        with pytest.raises(InputError, match="but the model needs 2"):
            preprocessing.transform(read_table(save("npz", X=wrong, y=[0, 1, 0])))


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"train": X, "test": X}, r"holds train \(3 × 2\), test \(3 × 2\)"),
        ({"X": X, "y": [1, 2, 3, 4]}, r"y \(4\)"),
        ({"X": X, "y": np.eye(3)}, "and a vector y"),
        ({"X": np.ones((3, 2, 2)), "y": [1, 2, 3]}, "Save a matrix X"),
        ({"X": X, "y": np.array([1, "a", None])}, "Python objects"),
        ({"X": X + np.inf, "y": [1, 2, 1]}, "row 1: 'inf'"),
    ],
)
def test_unclear_arrays(arrays, message):
    with pytest.raises(InputError, match=message):
        learnt(save("npz", **arrays))


WRITERS = {
    "xlsx": lambda: workbook(data=[HEADER, *ROWS]),
    "parquet": lambda: parquet("SELECT 1, 2"),
    "npz": lambda: save("npz", X=X),
    "mat": lambda: save("mat", X=X),
}


@pytest.mark.parametrize("write", WRITERS.values(), ids=WRITERS)
def test_a_damaged_file_is_named(write, tmp_path):
    path = tmp_path / write()
    whole = path.read_bytes()
    for content in (b"", b"a,b\n1,2\n" * 30, whole[: len(whole) // 2], whole[:-20]):
        path.write_bytes(content)
        with pytest.raises(InputError, match="is damaged"):
            read_table(path)


def test_a_file_that_unpacks_to_more_than_memory_is_refused(monkeypatch):
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=10**8))
    for name in ("large.npz", "large.xlsx"):
        with zipfile.ZipFile(name, "w") as archive:
            archive.writestr("X.npy", b"")
            archive.infolist()[0].file_size = 10**9
    wide = text_file("1,2\n" * 3000 + "," * 3000)
    for name in ("large.npz", "large.xlsx", wide, parquet("SELECT 0 FROM range(20000000)")):
        with pytest.raises(InputError, match="more than the free memory"):
            read_table(name)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("1.234,Zürich,yes", "1.234\tZürich  yes"),
        ("1.234,Zürich,yes", "1.234,Zürich,yes % it's {checked}, twice"),
        ("1.234,Zürich,yes", "1.234 , Zürich,yes,"),
        ("1.234,Zürich,yes", "1.234,'Z\\u00fcrich',yes,{1}"),
        ("1.234,Zürich,yes", "{0\t1.234 2 yes}% sparse"),
        ("?, ", ", "),
        ("{ Zürich , 'New York'}", "{Zürich\t'New York'} % towns"),
        ("@data", "@DATA% below"),
    ],
)
def test_arff_as_weka_allows_it(old, new):
    assert learnt(text_file(ARFF.replace(old, new))) == EXPECTED


def test_arff_values_may_end_in_a_percent_sign():
    header = "@relation r\n@attribute k {5%, 9%}\n@attribute y string\n@data\n"
    table = read_table(text_file(header + "5%,1%\n9%, 'a%b' %c\n"))
    assert [column.text() for column in table.columns] == [["5%", "9%"], ["1%", "a%b"]]


@pytest.mark.parametrize(
    ("relation", "name", "row", "target"),
    [
        ("r", "@@class@@", "b,1,2", "@@class@@"),
        ("'r-weka.filters.unsupervised.attribute.StringToWordVector-R1'", "mood", "b,1,2", "mood"),
        ("r", "mood", "{0 b,2 1}", "mood"),
        ("r", "mood", "b,1,2", "zoo"),
    ],
)
def test_weka_puts_the_class_before_the_words(relation, name, row, target):
    text = f"@relation {relation}\n@attribute {name} {{a,b}}\n@attribute ant real\n@attribute zoo real\n@data\n{row}\n"
    assert read_table(text_file(text)).column(None).name == target


def test_a_block_of_merged_cells_fills_its_rows():
    book = workbook(merge="A2:B3", data=[list("abc"), ["x", None, 1], [None, None, 2], ["z", "w", 3]])
    assert read_table(book).text("a") == ["x", "x", "z"]


def test_merged_cells_of_an_opendocument_sheet():
    def cell(text, more=""):
        return f'<table:table-cell office:value-type="string" {more}><text:p>{text}</text:p></table:table-cell>'

    def sheet(name, *rows):
        gap = '<table:table-row table:number-rows-repeated="2"><table:table-cell/></table:table-row>'
        margin = '<table:table-cell table:number-columns-repeated="2"/>'
        body = "".join(f"<table:table-row>{margin}{row}</table:table-row>" for row in rows)
        return f'<table:table table:name="{name}">{gap}{body}</table:table>'

    top, hidden = cell("x") + cell("site"), "<table:covered-table-cell/>"
    sheets = sheet("plain", top, cell(1) + cell("n"), cell(2) + "<table:table-cell/>", cell(3) + cell("s"))
    sheets += sheet(
        "merged", top, cell(1) + cell("n", 'table:number-rows-spanned="2"'), cell(2) + hidden, cell(3) + cell("s")
    )
    spaces = " ".join(f'xmlns:{n}="urn:oasis:names:tc:opendocument:xmlns:{n}:1.0"' for n in ("office", "table", "text"))
    with zipfile.ZipFile("book.ods", "w") as book:
        book.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        book.writestr("META-INF/manifest.xml", "<manifest/>")
        body = f"<office:body><office:spreadsheet>{sheets}</office:spreadsheet></office:body>"
        book.writestr("content.xml", f"<office:document-content {spaces}>{body}</office:document-content>")
    assert read_table("book.ods", sheet="merged").text("site") == ["n", "n", "s"]
    assert read_table("book.ods", sheet="plain").text("site") == ["n", "", "s"]


def test_merged_cells_of_a_binary_excel_sheet():
    def record(kind, data=b""):
        return (bytes([kind]) if kind < 128 else bytes([kind % 128 + 128, kind >> 7])) + bytes([len(data)]) + data

    def wide(text):
        return struct.pack("<I", len(text)) + text.encode("utf-16-le")

    sheet = record(129) + record(148, struct.pack("<4I", 0, 3, 0, 1)) + record(145)
    for row, cells in enumerate([["x", "site"], ["1", "n"], ["2"], ["3", "s"]]):
        sheet += record(0, struct.pack("<I", row) + bytes(21))
        sheet += b"".join(record(6, struct.pack("<2I", j, 0) + wide(cell)) for j, cell in enumerate(cells))
    sheet += record(146) + record(176, struct.pack("<4I", 1, 2, 1, 1)) + record(130)
    kind = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
    links = '<Relationships><Relationship Id="rId1" Type="{}" Target="{}"/></Relationships>'.format
    with zipfile.ZipFile("book.xlsb", "w") as book:
        book.writestr("_rels/.rels", links(f"{kind}/officeDocument", "xl/workbook.bin"))
        book.writestr("xl/workbook.bin", record(156, bytes(8) + wide("rId1") + wide("S")) + record(144) + record(132))
        book.writestr("xl/_rels/workbook.bin.rels", links(f"{kind}/worksheet", "worksheets/sheet1.bin"))
        book.writestr("xl/worksheets/sheet1.bin", sheet)
    assert read_table("book.xlsb").text("site") == ["n", "n", "s"]


def with_matlab_objects(names, **arrays):
    """A file to which strings are added as MATLAB writes them: an opaque class, and a reference into its own store."""

    def element(kind, data):
        return struct.pack("<2I", kind, len(data)) + data + bytes(-len(data) % 8)

    savemat(inner := io.BytesIO(), {"r": np.array([[0xDD000000], [2], [1], [1], [1], [1]], np.uint32)})
    with open(save("mat", **arrays), "ab") as file:
        for name in names:
            words = b"".join(element(1, word.encode()) for word in (name, "MCOS", "string"))
            file.write(element(14, element(6, struct.pack("<2I", 17, 0)) + words + inner.getvalue()[128:]))
    return "data.mat"


@pytest.mark.filterwarnings("error")
def test_matlabs_objects_are_passed_over_unless_one_may_be_the_target():
    name = with_matlab_objects(["about", "units"], X=X, y=[1, -1, 1])
    assert learnt(name) == (X.tolist(), ["1", "-1", "1"])
    assert "about, units" in read_table(name).notes[-1]
    for objects, arrays in [(["Y"], {"X": X}), (["species"], {"meas": X}), (["T"], {})]:
        with pytest.raises(InputError, match=f"holds {objects[0]} as a string, categorical or table"):
            read_table(with_matlab_objects(objects, **arrays))
