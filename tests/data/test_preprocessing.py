import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from svmkit.base.arrays import dense
from svmkit.base.errors import InputError
from svmkit.data import Dataset, Preprocessing, read_table, truth

PEOPLE = "id,age,town,label\na,10,Rome,+1\nb,,Oslo,-1\nc,20,Rome,1.0\nd,90,,-1\n"
SPARSE = "+1 1:2 3:-8\n-1 1:-4 3:2\n"


@pytest.fixture
def table(tmp_path):
    def table(text, header=None):
        (tmp_path / "data").write_text(text)
        return read_table(tmp_path / "data", header=header)

    return table


@pytest.fixture
def learn(table):
    def learn(text, scale=False, **roles):
        return Preprocessing.learn(Dataset.from_table(table(text), **roles), scale=scale)

    return learn


def test_roles(table):
    dataset = Dataset.from_table(
        table("y,w,id,x\n+1,2,a,5\n-1,0,b,\n1.0,1,c,7\n"), target="1", weight="w", ignore=["id"]
    )
    assert (dataset.features, dataset.target_name, dataset.task) == (["x"], "y", "classification")
    assert dataset.y.tolist() == ["+1", "-1", "+1"]
    assert dataset.notes[0] == "Empty cells, filled with the median: x (1)."
    part = dataset.take([2, 0])
    assert (part.weights.tolist(), part.table.text("x")) == ([1, 2], ["7", "5"])


def test_a_group_is_no_feature_and_follows_its_rows(table):
    dataset = Dataset.from_table(table("ward,x,y\nb,1,0\na,2,1\nb ,3,1\n"), group="ward")
    assert (dataset.features, dataset.groups.tolist()) == (["x"], [1, 0, 1])
    assert dataset.take([1, 2]).groups.tolist() == [0, 1]
    with pytest.raises(InputError, match=r"line 3.*names no group"):
        Dataset.from_table(table("ward,x,y\nb,1,0\n,2,1\n"), group="ward")


@pytest.mark.parametrize(
    ("roles", "message"),
    [
        ({"ignore": ["y"]}, "is the target"),
        ({"weight": "w"}, "line 3: '-1' in column 'w' is not a valid weight"),
        ({"task": "regresion"}, "Did you mean 'regression'"),
        ({"task": "regression"}, "line 2: 'a'"),
        ({"ignore": ["x", "w"]}, "no column to learn from"),
    ],
)
def test_bad_roles(table, roles, message):
    with pytest.raises(InputError, match=message):
        Dataset.from_table(table("x,w,y\n1,1,a\n2,-1,b\n"), **roles)


@pytest.mark.parametrize(
    ("targets", "task"),
    [
        ([2, 4, 2], "classification"),
        ([*range(3, 10)] * 3, "classification"),
        ([1, 2.5, 1], "regression"),
        ([*range(28)] * 3, "regression"),
        (range(100, 900, 100), "regression"),
    ],
)
def test_the_task_follows_the_target(table, targets, task):
    assert Dataset.from_table(table("x,y\n" + "".join(f"0,{y}\n" for y in targets))).task == task


def test_repeated_codes_among_numbers_are_categories(learn):
    assert learn("doors,y\n" + "2,a\n4,b\n5more,a\n" * 5).feature_names == [
        "doors=2",
        "doors=4",
        "doors=5more",
    ]


def test_imputing_encoding_and_scaling(table, learn):
    preprocessing = learn(PEOPLE, scale=True, ignore=["id"])
    ages = np.array([10, 20, 20, 90])
    assert preprocessing.feature_names == ["age", "town=Oslo", "town=Rome"]
    expected = np.column_stack([(ages - ages.mean()) / ages.std(), [0, 1, 0, 0], [1, 0, 1, 0]])
    assert_allclose(preprocessing.transform(table(PEOPLE)), expected)
    assert (preprocessing.target_mean, preprocessing.target_scale) == (0, 1)


def test_a_fold_learns_from_its_own_rows(table):
    dataset = Dataset.from_table(table(PEOPLE), ignore=["id"])
    preprocessing = Preprocessing.learn(dataset.take([0, 1]), scale=False)
    assert preprocessing.transform(dataset.table)[:, 0].tolist() == [10, 10, 20, 90]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["0.1"] * 3, [0, 0, 0]),
        (["", "?"], [0, 0]),
        (["1000000000.001", "1000000000.003"], [-1, 1]),
        (["-1.7e308", "1.7e308"], [-1, 1]),
        (["1.6e308", "1.7e308"], [-1, 1]),
        (["1e-200", "3e-200"], [-1, 1]),
    ],
)
def test_extreme_columns(table, learn, cells, expected):
    text = "x,y\n" + "".join(f"{cell},a\n" for cell in cells)
    assert_allclose(learn(text, scale=True).transform(table(text)).ravel(), expected, atol=1e-3)


def test_booleans_match_in_any_case(table, learn):
    assert learn("x,z,y\nTRUE,1,a\nFALSE,2,b\n").transform(table("x,z\nTrue,3\n")).tolist() == [[0, 1, 3]]


def test_a_column_that_was_empty_in_training_never_counts(table, learn):
    assert learn("x,z,y\n?,1,a\n?,2,b\n").transform(table("x,z\n70,3\n")).tolist() == [[0, 3]]


@pytest.mark.parametrize(("scale", "moments"), [(True, (2.5, 2)), (False, (0, 1))])
def test_a_regression_target_is_standardised(learn, scale, moments):
    preprocessing = learn("x,y\n1,0.5\n2,4.5\n", scale=scale)
    assert (preprocessing.target_mean, preprocessing.target_scale) == moments


def test_columns_match_by_name(table, learn):
    preprocessing = learn(PEOPLE, ignore=["id"])
    expected = [[5, 1, 0], [20, 0, 0]]
    assert preprocessing.transform(table("town,extra,age\nOslo,1,5\nLima,2,\n")).tolist() == expected
    frame = pd.DataFrame({"town": ["Oslo", None], "age": pd.array([5, None], dtype="Int64")})
    assert preprocessing.transform(frame).tolist() == expected
    assert preprocessing.transform(np.array([[5, "Oslo"], [None, "Lima"]], dtype=object)).tolist() == expected
    with pytest.raises(InputError, match=r"column 'age'\. Did you mean 'Age'"):
        preprocessing.transform(table("town,Age\nOslo,5\n"))
    with pytest.raises(InputError, match="line 2: 'old'"):
        preprocessing.transform(table("town,age\nOslo,old\n", header=preprocessing.header))
    with pytest.raises(InputError, match="svmlight"):
        preprocessing.transform(table(SPARSE))


def test_columns_match_by_position_without_a_header(table, learn):
    preprocessing = learn("a,1,2\nb,3,4\na,5,6\n", target="1")
    for text in ["b,7,8\n", "7,8\n"]:
        assert preprocessing.transform(table(text, header=preprocessing.header)).tolist() == [[7, 8]]
    assert preprocessing.transform(sparse.csr_array([[7, 0]])).tolist() == [[7, 0]]
    assert preprocessing.transform([[np.nan, 8]]).tolist() == [[3, 8]]
    assert preprocessing.truth(table("b,7,8\n"), ["a", "b"]).tolist() == ["b"]
    with pytest.raises(InputError, match="lacks the target"):
        preprocessing.truth(table("7,8\n"), ["a", "b"])
    for data in [table("1,2,3,4\n"), np.ones((1, 3))]:
        with pytest.raises(InputError, match="but the model needs"):
            preprocessing.transform(data)


@pytest.mark.parametrize(
    ("training", "text", "expected"),
    [
        (SPARSE, SPARSE, [[0.5, 0, -1], [-1, 0, 0.25]]),
        (SPARSE, "1 1:4\n", [[1, 0, 0]]),
        (SPARSE, "1 0:9 2:3 7:9\n", [[0, 3, 0]]),
        (SPARSE, "4,5,8\n", [[1, 5, 1]]),
        ("1 0:2 1:4\n", "1 1:2\n", [[0, 0.5]]),
    ],
)
def test_svmlight_columns_never_shift(table, learn, training, text, expected):
    features = learn(training, scale=True).transform(table(text))
    assert features.format == "csr"
    assert features.toarray().tolist() == expected


def test_an_svmlight_fold_keeps_the_base_and_width(table):
    fold = Dataset.from_table(table("1 0:1 3:1\n2 1:1\n")).take([1])
    assert Preprocessing.learn(fold).feature_names == ["0", "1", "2", "3"]


def test_truth_is_in_the_models_spelling(table, learn):
    answers = table("label,age\n1,1\n-1.0,2\n7,3\n")
    assert learn(PEOPLE).truth(answers, ["+1", "-1"]).tolist() == ["+1", "-1", "7"]
    assert learn(PEOPLE).truth(answers, None, "age").tolist() == truth(answers, None).tolist() == [1, 2, 3]
    assert learn(SPARSE).truth(table("1 1:1\n"), ["+1", "-1"]).tolist() == ["+1"]


@pytest.mark.parametrize("text", [PEOPLE, SPARSE])
def test_the_state_restores_the_transform(table, learn, text):
    preprocessing = learn(text, scale=True)
    restored = Preprocessing.from_state(preprocessing.to_state())
    assert np.array_equal(dense(restored.transform(table(text))), dense(preprocessing.transform(table(text))))


def test_the_stored_format_stays_as_it_is(learn):
    state = learn("x,t,y\n1,a,0.5\n5,b,2.5\n", scale=True).to_state()
    assert json.loads(json.dumps(state)) == {
        "columns": ["x", "t", "y"],
        "header": True,
        "encoders": [
            {"kind": "numeric", "name": "x", "fill": 3, "mean": 3, "scale": 2},
            {"kind": "one_hot", "name": "t", "categories": ["a", "b"]},
        ],
        "sparse": None,
        "target_name": "y",
        "target_mean": 1.5,
        "target_scale": 1,
        "usual_label": None,
        "decimal_marks": {"x": ".", "y": "."},
    }
    scaling = learn(SPARSE, scale=True).to_state()["sparse"]
    assert (scaling["first_index"], scaling["divisors"].tolist()) == (1, [4, 1, 8])
