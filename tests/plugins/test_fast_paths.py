"""The shortcuts that large problems take change nothing in the result."""

import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from threadpoolctl import threadpool_info

import svmkit
from support import make_data, results_of
from svmkit.base.threads import threads
from svmkit.linalg import design, gram
from svmkit.linalg.column_cache import CachedGram


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
@pytest.mark.parametrize("columns", [3000, 100_000])
def test_wide_sparse_data_fits_as_its_used_columns_would(kernel, columns):
    X = sparse.random_array((300, columns), density=12 / columns, rng=np.random.default_rng(0), format="csr")
    y = np.arange(300) % 2
    parts = {"kernel": kernel, **({"gamma": 0.3} if kernel == "rbf" else {})}
    narrow = X[:, np.unique(X.indices)].toarray()
    wide, full = (svmkit.compose(**parts).fit(data, y) for data in (X, narrow))
    assert wide.report_.status == "optimal"
    assert wide.report_.objective == pytest.approx(full.report_.objective, rel=1e-4)
    assert_allclose(wide.decision_function(X), full.decision_function(narrow), atol=0.02)


@pytest.mark.parametrize(("kernel", "rows"), [("rbf", 4000), ("linear", 120_000)])
def test_the_number_of_threads_changes_only_rounding(kernel, rows, monkeypatch):
    X, y = make_data(rows=rows)
    shares = results_of(monkeypatch, gram if kernel == "rbf" else design, "spread")
    one, two = (svmkit.compose(kernel=kernel, n_jobs=n).fit(X, y).report_.objective for n in (1, 2))
    assert one == pytest.approx(two, rel=1e-4)
    assert max(map(len, shares)) == min(2, os.cpu_count())


def test_blas_gets_its_threads_back():
    from threadpoolctl import threadpool_info

    model = svmkit.compose(kernel="rbf").fit(*make_data())
    before = threadpool_info()
    model.fit(*make_data())
    assert threadpool_info() == before


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_blas_is_held_and_released_whichever_thread_starts_or_ends_first():
    def counts():
        return {library["num_threads"] for library in threadpool_info() if library["user_api"] == "blas"}

    svmkit.compose().fit(*make_data())
    before, first, second = counts(), threads(None), threads(None)
    with ThreadPoolExecutor(1) as other:
        other.submit(first.__enter__).result()
        assert counts() == {1}
        with second:
            other.submit(first.__exit__, None, None, None).result()
            assert counts() == {1}
    assert counts() == before


def test_a_cache_larger_than_the_memory_is_cut_down():
    X, _ = make_data(rows=400_000)
    gram, rows = CachedGram(svmkit.Kernel.of("rbf(0.1)").gram(X, X), 2.0**50), np.arange(len(X))
    np.testing.assert_allclose(gram.dot(rows, rows[:1], np.ones(1)), gram.gram.dot(rows, rows[:1], np.ones(1)))


def test_a_forked_process_can_fit_after_its_parent_used_threads():
    script = """
import multiprocessing, numpy as np, svmkit
X = np.random.default_rng(0).normal(size=(3000, 4))
def fit(_):
    return round(svmkit.compose(kernel="rbf").fit(X, X[:, 0] > 0).report_.objective)
expected = fit(0)
with multiprocessing.get_context("fork").Pool(2) as pool:
    assert pool.map(fit, range(2)) == [expected] * 2
"""
    subprocess.run([sys.executable, "-c", script], check=True, timeout=120)


def test_loops_compile_where_no_cache_folder_is_writable(monkeypatch):
    from numba.core.caching import CacheImpl

    from svmkit_plugins.compiled import compiled

    monkeypatch.setattr(CacheImpl, "_locator_classes", [])
    assert compiled(lambda x: x + 1)(1) == 2


def test_osqp_prints_nothing_even_when_it_has_nothing_to_polish(capfd):
    for loss in ("squared", "hinge"):
        svmkit.compose(loss=loss, solver="osqp", intercept="none").fit(*make_data())
    assert capfd.readouterr().out == ""


def test_osqp_in_threads_leaves_ctrl_c_working():
    models = [svmkit.compose(solver="osqp", kernel="rbf") for _ in range(4)]
    workers = [threading.Thread(target=model.fit, args=make_data(rows=150)) for model in models]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join()
    assert {model.report_.status for model in models} == {"optimal"}
    with pytest.raises(KeyboardInterrupt):
        signal.raise_signal(signal.SIGINT)
