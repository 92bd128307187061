"""--scheduler: a cluster gives what one machine gives, and says what is wrong when it cannot."""

import io
import json
import os
import socket
import sys
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import pytest
from numpy.testing import assert_allclose
from sklearn import metrics
from typer.testing import CliRunner

import svmkit
from support import local_cluster, make_data
from svmkit.base.errors import quietly
from svmkit.cli import app
from svmkit.dask.client import connecting, tasks
from svmkit.dask.client.tasks import send
from svmkit.dask.tables.dataset import RemoteDataset
from svmkit.dask.tables.features import RemoteFeatures
from svmkit.dask.workflows.partitioned_folds import PartitionedFolds
from svmkit.data import Preprocessing, read_table
from svmkit.data.parquet_table import ParquetTable
from svmkit.estimators.table.roles import dataset_for
from svmkit.parts.registry import registry
from svmkit.workflows.metrics import Metric

distributed = pytest.importorskip("distributed")
X, Y = make_data(rows=120)


pytestmark = pytest.mark.usefixtures("scratch")


@pytest.fixture
def on(cluster):
    return f"--scheduler {cluster.scheduler.address}"


@pytest.fixture
def closed():
    """The address of a port that is ours, and on which nothing listens."""
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        yield f"tcp://127.0.0.1:{reserved.getsockname()[1]}"


@pytest.fixture
def frame():
    """An untidy table, in the folder `parts`. One file has a single class, one no labels, and one no rows."""
    random = np.random.default_rng(1)
    table = pd.DataFrame(
        {
            "a": np.where(random.random(120) < 0.1, np.nan, 1e6 + X[:, 0]),
            "count": pd.array(np.where(random.random(120) < 0.1, None, (5 * X[:, 1]).round()), "Int64"),
            "town": random.choice(np.array(["Lima", "=Oslo", "Åre", None]), 120),
            "nothing": np.nan,
            "constant": 0.1,
            "id": [f"row {k}" for k in range(120)],
            "who": random.integers(12, size=120),
            "w": random.integers(4, size=120),
            "price": 1e4 * (X[:, 0] + X[:, 1]) + 1e3 * random.normal(size=120),
            "label": np.array(["-1", "+1"])[Y],
        }
    ).sort_values("label", ignore_index=True)
    table.loc[60:65, ["label", "price"]] = None
    table.loc[119, ["label", "town", "w"]] = "1.0", "only without weight", 0
    Path("parts").mkdir()
    for name, rows in zip([1, 2, 3, 10], np.split(np.arange(120), [60, 66, 66]), strict=True):
        table.iloc[rows].to_parquet(f"parts/part.{name}.parquet")
    return table


def run(command, code=0):
    result = CliRunner().invoke(app, command.split())
    assert result.exit_code == code, result.output
    assert "Traceback" not in result.output
    return result


def report(command):
    return json.loads(run(f"{command} --json").stdout)


def last_line(result):
    """Lines of progress may come before it."""
    return result.stderr.splitlines()[-1]


def kill_a_worker(cluster):
    """Its nanny starts another."""
    cluster.wait_for_workers(2, timeout=60)
    psutil.Process(min(cluster.run(os.getpid).values())).kill()


def test_cells_mean_on_a_cluster_what_they_mean_here(on):
    """The second file alone proves no decimal mark, and has no unit and the rarer spelling."""
    rows = np.arange(40)
    rents = [f"{rent:,} €".replace(",", ".") for rent in 500 + 50 * rows]
    table = pd.DataFrame({"id": rows, "rent": rents, "town": "Oslo", "y": np.where(rows < 20, "cheap", "dear")})
    table.loc[30:, "rent"], table.loc[30:, ["town", "y"]] = table.rent[30:].str[:-2], ("OSLO", "Dear")
    Path("parts").mkdir()
    table[:30].to_parquet("parts/1.parquet", index=False)
    table[30:].to_parquet("parts/2.parquet", index=False)
    here, there = report("fit parts -o here"), report(f"fit parts -o there {on}")
    assert there["notes"] == here["notes"]
    assert (there["columns"], there["classes"]) == (2, {"cheap": 20, "dear": 20})
    remembered = svmkit.load("there").preprocessing_
    assert (remembered.decimal_marks, remembered.units) == ({"rent": ","}, {"rent": "€"})
    pd.DataFrame({"rent": ["2.400", None], "town": ["oslo", None]}).to_parquet("new.parquet")
    assert report(f"predict there new.parquet {on}") == [{"prediction": "dear"}, {"prediction": None}]


@pytest.mark.parametrize("command", ["fit parts -o m", "fit absent.csv --tune -o m", "compare absent.csv"])
def test_an_unreachable_scheduler_is_reported_before_any_data_is_read(command, closed, frame, monkeypatch):
    monkeypatch.setattr(connecting, "_SECONDS_TO_ANSWER", 0.2)
    said = run(f"{command} --scheduler {closed}", code=2).stderr
    assert said.startswith(f"Error: Cannot reach a Dask scheduler at {closed}. Check")
    assert said.count("\n") == 1


def test_a_port_that_is_no_scheduler_is_given_up(cluster, monkeypatch):
    monkeypatch.setattr(connecting, "_SECONDS_TO_ANSWER", 0.2)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        for address in (f"127.0.0.1:{silent.getsockname()[1]}", min(cluster.nthreads())):
            assert "not that of its dashboard or of a worker" in run(f"compare --scheduler {address}", code=2).stderr


@pytest.mark.parametrize("address", ["", "127.0.0.1", "http://127.0.0.1:1", "127.0.0.1:port", "127.0.0.1:99999", ":1"])
def test_a_malformed_address_is_refused(address):
    with pytest.raises(svmkit.InputError, match="is not the address of a Dask scheduler"):
        svmkit.tune("svm", X, Y, scheduler=address)


def test_without_dask_the_error_names_the_extra(closed, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    assert 'pip install "svmkit[dask]"' in run(f"compare --scheduler {closed}", code=2).stderr


def test_a_scheduler_without_workers_says_how_to_start_one(monkeypatch):
    monkeypatch.setattr(connecting, "_SECONDS_FOR_WORKERS", 0.1)
    with local_cluster(0) as empty:
        said = run(f"compare --scheduler {empty.scheduler_address}", code=2).stderr
        assert f"has no workers. Start some with: dask worker {empty.scheduler_address}" in said


def test_workers_with_another_svmkit_or_without_a_plugin_are_named(cluster):
    own = registry().plugins[0]
    registry().plugins.append(replace(own, package="svmkit-absent", version="2"))
    registry()._owners[registry().find("loss", "hinge")] = "svmkit-absent"
    with pytest.raises(svmkit.InputError, match=r"The worker at tcp.* lacks svmkit-absent.* Install svmkit-absent==2"):
        svmkit.compare((X, Y), "svm", scheduler=cluster)
    own.version = "99"
    with pytest.raises(svmkit.InputError, match=r"has svmkit \d.*, and this machine has 99"):
        svmkit.tune("svm", X, Y, scheduler=cluster)


def test_dask_arrays_are_not_collected_for_a_search(cluster):
    lazy = pytest.importorskip("dask.array").from_array(X)
    for search in (lambda: svmkit.tune("svm", lazy, Y), lambda: svmkit.compare((lazy, Y), scheduler=cluster)):
        with pytest.raises(svmkit.InputError, match="would have to collect"):
            search()


def test_compare_gives_the_local_scores_and_shares_their_cache(on, frame):
    command = "compare parts --ignore price --variant ls_svm --variant svm --noise flip=0,0.2 --folds 2"
    local, remote = report(f"{command} --jobs 1 --no-cache"), report(f"{command} {on}")
    assert [fit["score"] for fit in remote["fits"]] == [fit["score"] for fit in local["fits"]]
    assert "8 of 8 fits come from the cache" in run(f"{command} --jobs 1").stderr


def test_compare_sends_the_rows_once_and_leaves_nothing_behind_after_ctrl_c(cluster, monkeypatch):
    sent = []
    monkeypatch.setattr("svmkit.dask.workflows.remote_jobs.send", lambda *given: sent.append(1) or tasks.send(*given))

    def interrupt(done, total):
        if done:
            raise KeyboardInterrupt

    before = set(cluster.futures)
    with pytest.raises(KeyboardInterrupt) as caught:
        svmkit.compare((X, Y), "ls_svm", repeats=4, scheduler=cluster, watch=interrupt)
    cluster.nthreads()  # a round trip, behind which the releases have gone out
    assert caught.traceback
    assert set(cluster.futures) <= before
    assert len(sent) == 1


def test_tuning_a_file_gives_the_local_trials(on, frame):
    frame.to_csv("all.csv", index=False)
    command = "fit all.csv --ignore price --group who --kernel rbf(gamma=0.1) --tune --folds 3 -o m"
    assert report(f"{command} {on}")["tuning"] == report(command)["tuning"]


@pytest.mark.parametrize(
    "roles",
    [
        {"ignore": ["price"]},
        {"target": "price", "weight": "w", "group": "who"},
        {"task": "outliers", "weight": "8"},
    ],
)
def test_the_preprocessing_is_that_of_the_whole_table(roles, cluster, frame, monkeypatch):
    monkeypatch.setattr("svmkit.dask.tables.survey._CELLS_IN_A_SPAN", 1500)
    task, roles = roles.get("task"), {name: role for name, role in roles.items() if name != "task"}
    local = dataset_for(read_table("parts"), [], task, **roles)
    remote = RemoteDataset.of(cluster, ParquetTable.open(Path("parts")), [], task, **roles)
    assert len(remote.spans) > 3
    assert (remote.tallied.task, remote.tallied.notes) == (local.task, local.notes)
    expected = Preprocessing.learn(local if task else local.only_labelled()).to_state()
    found = RemoteFeatures.of(remote, True).preprocessing.to_state()
    for one, other in zip([*found.pop("encoders"), found], [*expected.pop("encoders"), expected], strict=True):
        assert one == {key: pytest.approx(it, rel=1e-9) if isinstance(it, float) else it for key, it in other.items()}


@pytest.mark.parametrize(
    "options",
    [
        "--ignore price --weight w --set class_weight={1:2} --loss squared_hinge --solver newton --set tol=1e-7",
        "--target price --ignore a --no-scale --variant ls_svr",
    ],
)
def test_a_fit_on_partitions_is_the_local_one(options, on, frame):
    command = f"fit parts {options}"
    local, remote = report(f"{command} -o here"), report(f"{command} {on} -o there")
    same = ["rows", "columns", "task", "target", "classes", "notes", "status"]
    assert [remote.get(name) for name in same] == [local.get(name) for name in same]
    assert remote["objective"] == pytest.approx(local["objective"], rel=1e-6)
    assert abs(remote["support_vectors"] - local["support_vectors"]) <= 3
    assert report("evaluate there parts").get("recall") == report("evaluate here parts").get("recall")


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("--kernel rbf", "nystroem"),
        ("--tune --grid kernel=linear,rbf", "nystroem"),
        ("--variant gepsvm", "eigen_ratio"),
        ("--probability", "probability"),
        ("--transduction t.csv", "--transduction needs all rows"),
        ("--tune --metric roc_auc", "roc_auc is not one"),
    ],
)
def test_what_cannot_run_on_partitions_is_refused_before_even_connecting(options, words, closed, frame):
    said = run(f"fit parts {options} --scheduler {closed} -o m", code=2).stderr
    assert words in said
    assert "--scheduler" in said


def test_bad_data_is_named_as_it_is_locally(on, frame):
    frame.to_csv("all.csv")
    assert "read only Parquet" in run(f"fit all.csv {on} -o m", code=2).stderr
    for change, options in [({"a": np.inf}, ""), ({"label": "NA"}, "--target town"), ({"w": -1}, "--weight w")]:
        frame.tail(3).assign(**change, town="NA" if "label" in change else "Lima").to_parquet("parts/part.11.parquet")
        said = last_line(run(f"fit parts {options} {on} -o m", code=2))
        assert said == last_line(run(f"fit parts {options} -o m", code=2))
        assert "part.11.parquet, row 1" in said


@pytest.mark.parametrize("options", ["--kernel rbf --ignore price --probability", "--target price"])
def test_predict_and_evaluate_print_what_they_do_locally(options, on, frame):
    frame[frame.town != "Åre"].to_csv("train.csv", index=False)
    run(f"fit train.csv {options} -o m")
    local, remote = (run(f"predict m parts --keep id --keep town {where}") for where in ("", on))
    assert last_line(remote) == last_line(local)
    assert "in no training category" in last_line(remote)
    assert remote.stdout.count("\n") == 121
    tables = [pd.read_csv(io.StringIO(result.stdout)) for result in (local, remote)]
    pd.testing.assert_frame_equal(*tables)
    assert [row["id"] for row in report(f"predict m parts --keep id {on}")] == frame.id.tolist()
    local, remote = (report(f"evaluate m parts {where}") for where in ("", on))
    local, remote = (
        json.loads(json.dumps(it), parse_float=lambda text: f"{float(text):.7g}") for it in (local, remote)
    )
    assert remote == local


def test_a_libsvm_model_predicts_one_parquet_file(on):
    svmkit.save(model := svmkit.SVC().fit(X, Y), "m", format="libsvm")
    pd.DataFrame(X, columns=list("abcde")).to_parquet("x.parquet")
    assert [row["prediction"] for row in report(f"predict m x.parquet {on}")] == model.predict(X).tolist()


@pytest.mark.parametrize(
    ("variant", "roles", "metric", "scorer"),
    [
        ("ls_svm", {"ignore": ["price"], "weight": "w"}, "matthews_corrcoef", metrics.matthews_corrcoef),
        ("ls_svr", {"target": "price", "weight": "w", "group": "who"}, "rmse", metrics.root_mean_squared_error),
    ],
)
def test_folds_on_partitions_score_what_held_out_rows_do(variant, roles, metric, scorer, cluster, frame):
    remote = RemoteDataset.of(cluster, ParquetTable.open(Path("parts")), [variant], None, **roles)
    features, model = RemoteFeatures.of(remote, True), svmkit.compose(variant)
    with cluster.as_current():
        split = PartitionedFolds(features, 3, 0)
        measure = Metric(metric)
        found = measure.sign * measure.merit(split.predict(model, {}, metric=measure))

    # Here each fold's training rows alone give the categories, the medians and the scales.
    rows = dataset_for(read_table("parts"), [variant], None, **roles).only_labelled()
    folds, y, predicted = np.concatenate(cluster.gather(split._folds)), rows.y, rows.y.copy()
    for k in range(3):
        table = svmkit.TableModel(model).fit_dataset(rows.take(folds != k))
        with quietly():
            predicted[folds == k] = table.predict(rows.take(folds == k).table)
    assert_allclose(found, scorer(y, predicted, sample_weight=rows.weights), rtol=1e-6)
    if "group" in roles:
        assert pd.Series(folds).groupby(frame.dropna(subset="price").who.to_numpy()).nunique().max() == 1
    else:
        assert np.ptp(pd.crosstab(y, folds).to_numpy(), axis=1).max() <= 1


def test_a_folder_is_tuned_on_its_partitions(on, frame):
    found = report(
        f"fit parts --ignore price --variant ls_svm --tune --grid C=1e-5,1 --folds 2 --metric accuracy {on} -o m"
    )
    assert found["tuning"]["values"] == {"C": 1}
    assert found["tuning"]["baseline"] == pytest.approx(max(found["classes"].values()) / found["rows"])
    assert svmkit.load("m").C == 1


def test_a_folder_is_tuned_with_class_weights_and_by_the_pinball_loss(on, frame):
    tuning = report(f"fit parts --ignore price --variant ls_svm(C=1) --tune --folds 2 {on} -o m")["tuning"]
    assert [trial["values"] for trial in tuning["trials"]][:2] == [{}, {"class_weight": "balanced"}]
    band = "--target price --variant svr(C=0.1,loss=quantile(q=0.9))"
    tuning, price = report(f"fit parts {band} --tune --folds 2 {on} -o m")["tuning"], frame.price.dropna()
    best = metrics.mean_pinball_loss(price, np.full(len(price), price.quantile(0.9, "higher")), alpha=0.9)
    assert tuning["metric"] == "pinball(q=0.9)"
    assert tuning["score"] < tuning["baseline"] == pytest.approx(best, rel=2e-3)


def test_a_large_value_is_sent_without_dasks_warning(cluster, recwarn):
    assert cluster.submit(len, send(cluster, bytes(12 * 10**6))).result() == 12 * 10**6
    assert not [warning for warning in recwarn if "large graph" in str(warning.message)]


def test_a_worker_that_dies_changes_nothing_even_with_a_part_that_was_added_at_run_time(cluster):
    @dataclass(frozen=True)
    class Local(type(svmkit.Loss.of("hinge"))):
        name = "local"

    registry().add(Local)
    model = svmkit.compose(loss="local", kernel="rbf(gamma=0.1)")

    def compared(**where):
        return [fit.score for fit in svmkit.compare((X, Y), model, n_jobs=1, **where).fits]

    def tuned(**where):
        # Unlike a count of hits, this metric tells a warm start from a cold one.
        return svmkit.tune(
            svmkit.compose("svr", kernel="rbf(gamma=0.1)", epsilon=0.1),
            X,
            X[:, 0],
            folds=3,
            grid={"C": [0.3, 1, 3, 10]},
            **where,
        ).trials

    assert compared(scheduler=cluster, watch=lambda done, _: done == 2 and kill_a_worker(cluster)) == compared()
    undisturbed = tuned(scheduler=cluster)
    # In one process the folds are a batch, which rounds differently.
    assert [trial.score for trial in undisturbed] == pytest.approx([trial.score for trial in tuned()], rel=1e-6)
    assert (
        tuned(scheduler=cluster, watch=lambda line: line.startswith("Trial 3:") and kill_a_worker(cluster))
        == undisturbed
    )
    cluster.wait_for_workers(2, timeout=60)
