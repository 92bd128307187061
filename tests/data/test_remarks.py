"""What `fit` says about a table, and its limits on categories."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from svmkit.base.errors import InputError
from svmkit.data import Preprocessing, Table
from svmkit.estimators.table.roles import dataset_for

ROWS = np.arange(60)
RANDOM = np.random.default_rng(0)


def dataset(rows=60, y=None, **columns):
    frame = pd.DataFrame({"x": np.sqrt(np.arange(rows)), **columns, "y": np.arange(rows) % 2 if y is None else y})
    return dataset_for(Table.from_memory(frame), [], None)


@pytest.mark.parametrize(
    ("name", "cells", "note"),
    [
        ("n", RANDOM.permutation(ROWS), "n (looks like IDs)"),
        ("n", RANDOM.integers(10**6, 10**7, 60), "n (looks like IDs)"),
        ("patient_id", ROWS // 6, "patient_id (looks like IDs)"),
        ("name", [f"p{row % 40}" for row in ROWS], "name (looks like IDs)"),
        ("birth_date", ROWS % 9, "birth_date (looks like dates)"),
        ("town", ["Oslo", "oslo", "Rome"] * 20, "one category: town ('Oslo' and 'oslo')"),
        ("gill", ["b", "B", "c"] * 20, "kept apart: gill ('b' and 'B')"),
    ],
)
def test_a_doubtful_column_is_used_and_pointed_out(name, cells, note):
    found = dataset(**{name: cells})
    assert found.features == ["x", name]
    assert note in found.notes[-1]


def test_measurements_are_not_pointed_out():
    assert not dataset(age=RANDOM.integers(18, 90, 60), paid=RANDOM.integers(0, 10**5, 60), valid=ROWS % 3).notes
    assert not dataset(year=1960 + ROWS).notes


def test_text_that_never_recurs_is_left_out():
    found = dataset(code=[f"p{row}" for row in ROWS])
    assert found.features == ["x"]
    assert found.notes == ["Left out unless you --use them: code (row numbers or IDs)."]


def test_labels_that_differ_only_in_case_or_spaces():
    found = dataset(y=["yes", "yes ", "Yes", "not sure", "not  sure", " no"] * 10)
    assert set(found.y) == {"yes", "not sure", "not  sure", "no"}
    merged, apart = found.notes
    assert "one class: 'yes' and 'yes ' and 'Yes'." in merged
    assert "separate classes: 'not sure' and 'not  sure'." in apart


def test_thousands_of_categories_make_a_sparse_matrix():
    found = dataset(6000, town=[f"t{row % 2000:04}" for row in range(6000)])
    X = Preprocessing.learn(found, scale=False).transform(found.table)
    assert sparse.issparse(X)
    assert (X[:, 1:] != sparse.vstack([sparse.eye_array(2000)] * 3)).nnz == 0


def test_limits_on_categories_and_classes():
    with pytest.raises(InputError, match=r"100,001 different values.*--ignore 'code'"):
        dataset(100_001, code=[f"p{row}" for row in range(100_001)])
    with pytest.raises(InputError, match=r"class of one row.*--target"):
        dataset(y=[f"p{row}" for row in ROWS])
    with pytest.raises(InputError, match="limit is 1,000 classes"):
        dataset(3000, y=[f"p{row % 1001}" for row in range(3000)])
