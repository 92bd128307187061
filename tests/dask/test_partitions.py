"""Fits on Dask's partitions give the model of one machine. Without a client the same passes run in this process."""

import os
import pickle
import signal
from dataclasses import dataclass
from unittest.mock import Mock

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

import svmkit
from support import data_for, make_data, scores, variants

pytest.importorskip("distributed")

import dask
import dask.array as da
import dask.dataframe as dd
from distributed import KilledWorker
from distributed.client import FutureCancelledError
from distributed.comm import CommClosedError

from svmkit.dask.partitions import layout
from svmkit.dask.partitions.intake import partitioned_sample
from svmkit.estimators.record import FitContext
from svmkit_plugins.solvers.newton import active_set

NYSTROEM = "nystroem(rank=12)"
REFUSED = {
    **dict.fromkeys(["uncertain_svm", "wasserstein_svm", "ordinal_svm", "rank_svm", "svdd"], "in one process"),
    "fuzzy_neural_svm": "fuzzy_rules",
    "one_class_svm": "nystroem",
    "fuzzy_svm": "class_center",
    "fuzzy_svr": "class_center",
    "weighted_svm": "kpcm",
    "rsvm_pdprox": "pdprox",
    "transductive_svm": "transductive",
    "pin_tsvm": "transductive",
    "gepsvm": "eigen_ratio",
    "regularized_gepsvm": "eigen_pencil",
    "improved_gepsvm": "eigen_difference",
}


def awkward(X, y, *others):
    """In order of the target, so that most partitions hold one class; one is empty, and one has a single row."""
    order, third = np.argsort(y, kind="stable"), len(y) // 3
    chunks = (third, 0, third, 1, len(y) - 2 * third - 1)
    here = [array[order] for array in (X, y, *others)]
    return here, [da.from_array(array, (chunks, *(2,) * (array.ndim - 1))) for array in here]


def unread(shape):
    def fail():
        raise AssertionError("A partition was read.")

    return da.from_delayed(dask.delayed(fail)(), shape, float)


def assert_same_fit(model, here, there, atol=0.02):
    model = clone(model).set_params(label_noise="none")
    local, spread = clone(model).fit(*here), clone(model).fit(*there)
    assert spread.report_.status == local.report_.status
    assert spread.report_.objective == pytest.approx(local.report_.objective, rel=2e-4)
    assert_allclose(scores(spread, there[0]).compute(), scores(local, here[0]), atol=atol)
    return local, spread


@pytest.mark.parametrize("kernel", ["linear", NYSTROEM])
@pytest.mark.parametrize("variant", [name for name in variants() if name not in REFUSED])
def test_each_variant_gives_the_model_of_one_machine(variant, kernel):
    local, spread = assert_same_fit(svmkit.compose(variant, kernel=kernel), *awkward(*data_for(variant, rows=200)))
    assert_allclose(spread.weights_, local.weights_, atol=0.02)
    assert len(np.setxor1d(np.asarray(spread.support_), local.support_)) <= 2


@pytest.mark.parametrize(
    ("variant", "parts"),
    [
        ("svm", {"loss": "ramp", "solver": "cccp"}),
        ("svm", {"loss": "truncated_pinball(cap=2)"}),
        ("svm", {"loss": "logistic", "intercept": "none"}),
        ("svm", {"regularizer": "l1"}),
        ("svm", {"regularizer": "elastic_net", "constraints": ["nonnegative"]}),
        ("svm", {"constraints": ["linear(A=[1, 1, 1, 1, 1], lower=3, upper=3)"]}),
        ("robust_svm", {"constraints": ["linear(A=[1, 1, 0, 0, 0], upper=0.2)"]}),
        ("svm", {"weighting": "leverage(floor=0.5)", "class_weight": "balanced"}),
        ("rsvm_pdprox", {"regularizer": "l2", "solver": "hq"}),
        ("robust_svr", {"C": 5}),
        ("svm", {"regularizer": "l2_norm", "constraints": ["norm_ball(0.5)"], "solver": "ridge_search"}),
        ("svm", {"kernel": NYSTROEM, "cache_size": 0.001}),
        ("twin_svr", {"kernel": NYSTROEM, "cache_size": 0.001}),
        ("one_class_svm", {"kernel": NYSTROEM, "nu": 0.2}),
    ],
)
def test_so_do_other_parts_under_weights(variant, parts):
    X, y = data_for(variant, rows=200)
    assert_same_fit(svmkit.compose(variant, **parts), *awkward(X, y, np.arange(200) % 4 / 2))


@pytest.mark.parametrize("variant", ["svm", "twin_svm", "robust_svm"])
def test_rows_are_sampled_and_set_aside_as_on_one_machine(variant, monkeypatch):
    monkeypatch.setattr(active_set, "_FEWEST_CELLS_IN_PARTITIONS", 0)
    assert_same_fit(svmkit.compose(variant), *awkward(*data_for(variant, rows=12_000)), atol=0.05)


def test_label_noise_is_refused_unless_it_is_the_variants_own():
    _, there = awkward(*make_data())
    with pytest.warns(UserWarning, match="does not estimate label noise"):
        assert not hasattr(svmkit.compose("robust_svm").fit(*there), "noise_")
    for model, checked in [(svmkit.compose(label_noise="transition"), None), (svmkit.compose(), [None] * 60)]:
        with pytest.raises(svmkit.IncompatibleParts, match="in one process"):
            model.fit(*there, checked=checked)


def test_a_flat_optimum_has_its_intercept_in_the_middle():
    X, y = make_data(rows=100)
    here, there = awkward(X, y)
    local, spread = assert_same_fit(svmkit.compose(C=1e-4, class_weight="balanced", tol=1e-8), here, there, atol=1e-5)
    assert 0.2 < spread.predict(X).mean() == local.predict(X).mean() < 0.8


@pytest.mark.parametrize("variant", ["svm", "ls_svm"])
def test_classes_of_text_come_back_as_they_were(variant):
    X, y = make_data(rows=150, classes=4)
    here, there = awkward(X, np.array(["pear", "fig", "plum", "quince"], object)[y])
    model = svmkit.compose(variant, class_weight={"fig": 2, "pear": 1, "plum": 1, "quince": 0})
    local, spread = assert_same_fit(model, here, there)
    assert spread.classes_.tolist() == ["fig", "pear", "plum"]
    assert_array_equal(spread.predict(there[0]).compute(), local.predict(here[0]))
    assert spread.score(*there) == local.score(*here)


def test_frames_of_unknown_length_keep_their_names():
    X, y = make_data("regression", rows=200)
    table = pd.DataFrame(X, columns=list("abcde")).assign(y=y, n=pd.array(np.arange(200), "Int64"))
    frame = dd.from_pandas(table, npartitions=5)
    frame, table = frame[(frame.n < 70) | (frame.n > 130)], table[(table.n < 70) | (table.n > 130)]
    here, there = ([rows[[*"abcd", "n"]], rows.y] for rows in (table, frame))
    local, spread = assert_same_fit(svmkit.compose("ls_svr"), here, there, atol=1e-8)
    assert spread.feature_names_in_.tolist() == [*"abcd", "n"]
    assert spread.score(*there) == pytest.approx(local.score(*here))
    with pytest.raises(svmkit.InputError, match="feature names"):
        spread.predict(frame[list("abcde")])


@pytest.mark.parametrize("form", ["other chunks", "unknown lengths", "in memory", "a list", "a column"])
def test_targets_need_not_line_up_with_the_rows(form):
    X, y = make_data(rows=90)
    rows, labels = da.from_array(X.astype(np.float32), (40, 5)), da.from_array(y, 25)
    if form == "unknown lengths":
        rows, labels = rows[rows[:, 0] < np.inf], labels[labels >= 0]
    labels = {"in memory": y, "a list": y.tolist(), "a column": labels[:, None]}.get(form, labels)
    assert_same_fit(svmkit.compose("ls_svm"), (X.astype(np.float32), y), (rows, labels), atol=1e-8)


@pytest.mark.parametrize(("variant", "kernel"), [("svm", "linear"), ("robust_svm", "linear"), ("ls_svm", NYSTROEM)])
def test_blocks_may_be_sparse(variant, kernel):
    X, y = make_data(rows=120)
    X *= np.abs(X) > 0.6
    rows = da.from_array(X, (50, 5)).map_blocks(sparse.csr_matrix)
    assert_same_fit(svmkit.compose(variant, kernel=kernel), (X, y), (rows, y))


def test_an_array_that_only_speaks_dasks_protocol_is_in_memory():
    class Labelled(np.ndarray):
        def __dask_graph__(self):
            return None

    X, y = make_data(rows=30)
    assert isinstance(svmkit.compose(kernel="rbf").fit(X.view(Labelled), y).predict(X.view(Labelled)), np.ndarray)


@pytest.mark.parametrize("kind", ["string", "category", "bool"])
def test_a_frames_labels_may_be_of_any_kind(kind):
    X, y = make_data(rows=60)
    table = pd.DataFrame(X, columns=list("abcde")).assign(y=pd.Series(y).astype(kind))
    here, there = ([rows[list("abcde")], rows.y] for rows in (table, dd.from_pandas(table, npartitions=3)))
    local, spread = assert_same_fit(svmkit.compose("ls_svm"), here, there)
    assert spread.predict(there[0]).compute().tolist() == local.predict(here[0]).tolist()


def test_a_path_runs_on_partitions():
    here, there = awkward(*make_data(rows=60))
    local, spread = (svmkit.path(svmkit.compose("ls_svm"), *data, [0.1, 1]) for data in (here, there))
    assert_allclose([model.coef_ for model in spread], [model.coef_ for model in local])


def test_any_model_predicts_lazily():
    X, y = make_data(rows=60, classes=3)
    model, rows = svmkit.compose(kernel="rbf", probability=True).fit(X, y), da.from_array(X, ((30, 0, 30), 2))
    assert model.predict_proba(unread((7, 5))).shape == (7, 3)
    lazy, expected = model.predict_proba(rows), model.predict_proba(X)
    model.fit(X, y[::-1])
    assert_allclose(lazy.compute(), expected)
    with pytest.raises(svmkit.InputError, match="4 features"):
        model.predict(rows[:, :4])


@settings(max_examples=25)
@given(st.integers(0, 100), st.integers(1, 2000), st.booleans(), st.booleans())
def test_medians_are_exact(seed, rows, ordered, weighted):
    random = np.random.default_rng(seed)
    wild = random.normal(size=rows) * 10.0 ** random.integers(-300, 90, rows)
    tied = 1 + 2e-16 * random.integers(9, size=rows), np.resize([-0.0, 5], rows)
    X = np.column_stack([random.normal(size=rows), wild, *tied])
    X, weight = np.sort(X, axis=0) if ordered else X, random.integers(1, 50, rows) ** (2.0 * weighted)
    sample = partitioned_sample(svmkit.compose(), da.from_array(X, (300, 3)), np.zeros(rows), weight, None)
    assert_array_equal(sample.medians(lambda block: (block.X, block.weight)), svmkit.median(X, weight))


@pytest.mark.parametrize(
    ("variant", "parts", "named"),
    [
        *((variant, {}, named) for variant, named in REFUSED.items()),
        ("svm", {"kernel": "rbf(gamma=2)"}, r"nystroem\(kernel=rbf\(gamma=2"),
        ("twin_svm", {"kernel": "polynomial"}, "nystroem"),
        ("svm", {"kernel": "precomputed"}, "precomputed"),
        ("svm", {"solver": "smo"}, "smo.*Use the solver newton"),
        ("robust_svm", {"solver": "hq(inner=osqp)"}, "osqp"),
        ("robust_svm", {"solver": "hq(start=[convex, kpcm])"}, "kpcm"),
        ("svm", {"constraints": ["fairness(0)"]}, "fairness"),
        ("svm", {"constraints": ["norm_ball"], "regularizer": "l1"}, "norm_ball"),
        ("svm", {"weighting": "leverage(prune=0.1)"}, "prune"),
        ("svm", {"probability": True}, "probability"),
    ],
)
def test_what_cannot_run_on_partitions_is_refused_unread(variant, parts, named):
    with pytest.raises(svmkit.IncompatibleParts, match=named):
        svmkit.compose(variant, **parts).fit(unread((10, 5)), unread((10,)))


def test_so_are_the_drop_ins_and_the_audit():
    X, y = unread((10, 5)), unread((10,))
    for call in (svmkit.SVC().fit, svmkit.SVR(kernel="linear").fit):
        with pytest.raises(svmkit.InputError, match="compose"):
            call(X, y)
    with pytest.raises(svmkit.InputError, match="compute"):
        svmkit.audit(X, y)


@pytest.mark.parametrize(
    ("spoil", "complaint"),
    [
        (lambda X, y: (da.where(X > 2, np.nan, X), y), "NaN"),
        (lambda X, y: (X, da.where(da.arange(60) == 47, np.nan, y)), r"y\[47\] is nan"),
        (lambda X, y: (X, y, 1 - 2 * (da.arange(60) == 33)), r"sample_weight\[33\] is negative"),
        (lambda X, y: (X, y, 0 * y), "Every sample weight is zero"),
        (lambda X, y: (X, y[:50]), "60 rows, but y has 50"),
        (lambda X, y: (X, 0 * y), "only one class"),
        (lambda X, y: (X, X[:, 0]), "continuous"),
        (lambda X, y: (X, X), "one value for each row"),
        (lambda X, y: (X, None), "requires y"),
        (lambda X, y: (X[:, 0], y), "rows and columns"),
        (lambda X, y: (X[y > 5], y[y > 5]), "no rows"),
        (lambda X, y: (dd.from_dask_array(X, list("abcde")).astype({"c": str}), y), r"\['c'\] do not hold numbers"),
    ],
)
def test_bad_input_names_its_cause_and_changes_nothing(spoil, complaint):
    X, y = make_data(rows=60)
    model = svmkit.compose().fit(X, y)
    before = model.decision_function(X)
    with pytest.raises(svmkit.InputError, match=complaint):
        model.fit(*spoil(da.from_array(X, (20, 5)), da.from_array(y, 20)))
    assert_array_equal(model.decision_function(X), before)


def test_a_fit_that_runs_out_of_time_says_so():
    _, there = awkward(*make_data(rows=60))
    with pytest.warns(ConvergenceWarning, match="time_limit"):
        assert svmkit.compose(time_limit=1e-9).fit(*there).report_.status == "time_limit"


def test_a_worker_keeps_its_blocks_together_until_they_would_spill():
    ample, tight = layout.Home("a", 1, 1e9), layout.Home("b", 1, 1e6)
    assert layout.batches([900, 0, 900, 900, 900], [ample, ample, tight, ample, tight], 6) == [[0, 3], [2], [4]]


@pytest.fixture
def client(cluster):
    with cluster.as_current():
        yield cluster


def test_on_a_cluster_only_sums_travel(client, monkeypatch, tmp_path):
    X, y = make_data(rows=40_000)
    _, there = awkward(X, y)
    there, sizes, gather = client.persist([there[0].rechunk({1: -1}), there[1]]), [], client.gather

    def measured(*arguments, **options):
        sizes.append(len(pickle.dumps(gathered := gather(*arguments, **options))))
        return gathered

    with monkeypatch.context() as patch:
        patch.setattr(client, "gather", measured)
        model = svmkit.compose().fit(*there)
    assert model.report_.status == "optimal"
    assert model.report_.objective == pytest.approx(svmkit.compose().fit(X, y).report_.objective, rel=2e-4)
    assert 0 < max(sizes) < 3000
    assert model.weights_.sum().compute() == len(y)

    svmkit.save(model, tmp_path / "model.svmkit")
    for copy in (pickle.loads(pickle.dumps(model)), svmkit.load(tmp_path / "model.svmkit")):
        assert_array_equal(copy.predict(X), model.predict(da.from_array(X)).compute())
        assert not hasattr(copy, "weights_")


def test_on_a_cluster_blocks_are_cut_to_fit_their_features(client, monkeypatch):
    @dataclass(frozen=True)
    class Square(svmkit.PiecewiseLoss):
        name = "square_from_a_notebook"

        def pieces(self):
            return [svmkit.Piece(-np.inf, np.inf, q=2)]

    monkeypatch.setattr(layout.Home, "rows_in_a_task", lambda *_: 40)
    monkeypatch.setattr(layout, "_RESIDENT", 0)
    monkeypatch.setattr("svmkit.dask.client.sums._FAN_IN", 3)
    model = svmkit.compose("ls_svm", kernel=NYSTROEM, loss=Square())
    local, spread = assert_same_fit(model, *awkward(*make_data(rows=200), np.arange(200) % 3), atol=1e-8)
    assert len(spread.weights_.chunks[0]) > 5
    assert_array_equal(spread.weights_, local.weights_)


@pytest.mark.parametrize(
    ("error", "words"),
    [
        (KilledWorker("task", None, 3), "higher --memory-limit"),
        (FutureCancelledError("task", "lost"), "read the data from files"),
        (CommClosedError(), "cluster has closed"),
    ],
    ids=["killed", "cancelled", "closed"],
)
def test_when_dask_gives_up_the_error_has_a_remedy(error, words, client, monkeypatch):
    monkeypatch.setattr(client, "gather", Mock(side_effect=error))
    with pytest.raises(svmkit.FitError, match=words):
        svmkit.compose().fit(*awkward(*make_data())[1])


def test_a_worker_that_dies_changes_nothing(client):
    here, there = awkward(*make_data(rows=2000))
    model, victims = svmkit.compose(loss="squared_hinge"), [*client.run(os.getpid).values()][:1]

    def kill(progress):
        if progress.iterations == 2 and victims:
            os.kill(victims.pop(), signal.SIGKILL)

    model.fit_with(*there, None, FitContext(watch=kill))
    client.wait_for_workers(2, timeout=60)
    assert not victims
    assert_allclose(model.coef_, clone(model).fit(*awkward(*here)[1]).coef_, rtol=1e-9)
