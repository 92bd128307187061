"""svmkit shares its process: with other threads, under other people's limits, and with workers that must end."""

import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from time import sleep
from types import SimpleNamespace

import numpy as np
import psutil
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

import svmkit
from support import make_data
from svmkit.base import memory
from svmkit.base import threads as parallel
from svmkit.base.errors import quietly, warn
from svmkit.base.threads import spread, threads
from svmkit_plugins.solvers import osqp

X, y = make_data()


def shares():
    return len(spread(lambda share: share, 64, 1e12))


@pytest.fixture
def process(monkeypatch):
    """One with eight cores, no BLAS and no limits."""
    shared = parallel._Process()
    shared.blas, shared.thread_blas, shared.openmp = [], [], []
    monkeypatch.setattr(parallel, "_process", lambda: shared)
    monkeypatch.setattr(parallel, "_cores", lambda: 8)
    for name in parallel._LIMITS:
        monkeypatch.delenv(name, raising=False)
    yield shared
    shared.pool.shutdown()


def test_threads_that_come_at_once_find_one_whole_registry(scratch, monkeypatch):
    load, gate, streams = svmkit.Registry._load, threading.Barrier(4), []

    def slowly(self, plugin):
        sleep(0.02)
        load(self, plugin)

    def first_use(_):
        gate.wait()
        streams.append(sys.stdout)
        return svmkit.registry(), svmkit.registry().find("loss", "hinge")

    monkeypatch.setattr(svmkit.Registry, "_load", slowly)
    svmkit.registry.cache_clear()
    with ThreadPoolExecutor(4) as pool:
        assert len(set(pool.map(first_use, range(4)))) == 1
    assert set(streams) == {sys.stdout}


def test_a_first_fit_after_the_main_thread_has_returned():
    script = """if True:
        import threading, numpy as np, svmkit

        def late():
            threading.main_thread().join()
            svmkit.base.threads._WORTH_A_THREAD = 1
            X = np.arange(40.0)[:, None]
            print(svmkit.compose("ls_svm", kernel="rbf", n_jobs=2).fit(X, X[:, 0] > 19).score(X, X[:, 0] > 19))

        threading.Thread(target=late).start()"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.stdout == "1.0\n", done.stderr


def test_silence_reaches_the_threads_of_a_fit(process, recwarn):
    with quietly() as withheld, threads(4):
        spread(lambda share: warn("a matter of the fold"), 4, 1e12)
    assert (len(withheld), len(recwarn)) == (4, 0)


@pytest.mark.parametrize("name", ["OMP_NUM_THREADS", "VECLIB_MAXIMUM_THREADS", "MKL_NUM_THREADS"])
def test_limits_hold_without_a_blas(name, process, monkeypatch):
    found = []
    for value, n_jobs in [("", None), ("3", None), ("3,1", -2), ("1", 4), ("many", None), ("99", None), ("1", 99)]:
        monkeypatch.setenv(name, value)
        with threads(n_jobs):
            found.append(shares())
    assert found == [8, 3, 2, 4, 8, 8, 8]


def test_a_limit_on_openmp_holds_without_a_blas(process):
    process.openmp = [SimpleNamespace(num_threads=2)]
    with threads(None):
        assert shares() == 2


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="needs CPU affinity")
def test_affinity_holds():
    def pinned():
        os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
        with threads(4):
            return shares()

    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(pinned).result() == 1


def overlapping(look):
    """What `look` gives in two threads after their fits, of which the first to start is the first to end."""
    gate = threading.Barrier(2, timeout=60)

    def fit(before, within, after):
        [gate.wait() for _ in range(before)]
        with threads(None):
            [gate.wait() for _ in range(within)]
        [gate.wait() for _ in range(after)]
        return look()

    with ThreadPoolExecutor(2) as pool:
        return list(pool.map(fit, (0, 1), (2, 2), (2, 1)))


def test_overlapping_fits_give_blas_its_threads_back():
    def counts():
        return [library["num_threads"] for library in threadpool_info() if library["user_api"] == "blas"]

    with threadpool_limits(2):
        before = counts()
        assert overlapping(counts) == [before, before]


def test_a_blas_with_a_limit_for_each_thread_is_held_and_restored_in_each(process):
    class Blas(threading.local):
        num_threads = 4

        def set_num_threads(self, count):
            self.num_threads = count

    process.thread_blas = [blas := Blas()]
    assert overlapping(lambda: blas.num_threads) == [4, 4]
    with threads(None), threads(None):
        assert spread(lambda _: blas.num_threads, 64, 1e12) == [1] * 4


@pytest.mark.parametrize(
    ("membership", "folder", "files"),
    [
        ("0::/job/step", "job", ("memory.max", "memory.current", "")),
        ("0::/", "", ("memory.max", "memory.current", "")),
        ("5:cpu:/\n4:memory:/docker/1f", "memory", ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_")),
    ],
)
def test_memory_guards_honour_a_container(membership, folder, files, tmp_path, monkeypatch):
    (tmp_path / "job/step").mkdir(parents=True)
    (tmp_path / "job/step/memory.max").write_text("max\n")
    (group := tmp_path / folder).mkdir(exist_ok=True)
    (group / files[0]).write_text("300000000\n")
    (group / files[1]).write_text("250000000\n")
    (group / "memory.stat").write_text(f"anon 9\n{files[2]}inactive_file 40000000\n{files[2]}active_file 10000000\n")
    (tmp_path / "cgroup").write_text(f"{membership}\n")
    monkeypatch.setattr(memory, "_MEMBERSHIPS", tmp_path / "cgroup")
    monkeypatch.setattr(memory, "_CGROUPS", tmp_path)
    assert svmkit.memory_shortage(5000, 5000).endswith("0.2 GB to work on, and 0.1 GB is free")


@pytest.mark.skipif(not hasattr(psutil, "RLIMIT_AS"), reason="needs resource limits")
def test_memory_guards_honour_a_ulimit(monkeypatch):
    limits = {psutil.RLIMIT_AS: psutil.Process().memory_info().vms + 10**8}
    monkeypatch.setattr(psutil.Process, "rlimit", lambda _, kind: (limits.get(kind, psutil.RLIM_INFINITY),) * 2)
    assert svmkit.memory_shortage(10_000, 5000)


def test_osqp_prints_nothing_and_redirects_nothing(capfd, monkeypatch):
    import osqp as library

    solve, streams = library.OSQP.solve, set()
    monkeypatch.setattr(library.OSQP, "solve", lambda self, **named: streams.add(sys.stdout) or solve(self, **named))
    for intercept in ("free", "none"):
        svmkit.compose("ls_svm", solver="osqp", intercept=intercept).fit(X, y)
    assert (streams, capfd.readouterr().out) == ({sys.stdout}, "")


def test_osqp_hands_a_ctrl_c_to_the_programs_own_handler(monkeypatch):
    heard, flags = [], iter([1])
    monkeypatch.setattr(osqp, "_interrupt_flag", lambda _: lambda: next(flags, 0))
    before = signal.signal(signal.SIGINT, lambda *_: heard.append(True))
    try:
        assert svmkit.compose(solver="osqp").fit(X, y).report_.status == "optimal"
    finally:
        signal.signal(signal.SIGINT, before)
    assert heard == [True]


def test_under_a_time_limit_osqp_runs_where_it_can_be_stopped(monkeypatch):
    here = svmkit.compose(solver="osqp").fit(X, y)
    monkeypatch.setattr(osqp, "_WORTH_A_PROCESS", 0)
    children = psutil.Process().children()
    np.testing.assert_allclose(svmkit.compose(solver="osqp", time_limit=600).fit(X, y).coef_, here.coef_, atol=1e-3)

    monkeypatch.setattr(osqp.Osqp, "_iterate", lambda self, engine, *_: [engine("__str__") for _ in iter(int, 1)])
    with pytest.warns(UserWarning, match="time"):
        assert svmkit.compose(solver="osqp", time_limit=0.05).fit(X, y).report_.status == "time_limit"
    assert set(psutil.Process().children()) <= set(children)


def test_the_workers_of_a_comparison_end_when_it_is_killed():
    script = """if True:
        import time, numpy as np, svmkit.workflows.comparison
        X = np.arange(40.0)[:, None]
        wait = lambda done, total: done and (print(flush=True), time.sleep(600))
        svmkit.workflows.comparison.experiment.share_cores = lambda *_: (2, 1)
        svmkit.compare((X, X[:, 0] > 19), "ls_svm", watch=wait)"""
    with psutil.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as parent:
        parent.stdout.readline()
        left = parent.children(recursive=True)
        parent.kill()
    assert len(left) >= 2

    def runs(process):
        with suppress(psutil.NoSuchProcess):
            return process.status() != psutil.STATUS_ZOMBIE

    for _ in range(600):
        if not (left := list(filter(runs, left))):
            break
        sleep(0.1)
    for process in left:
        process.kill()
    assert not left
