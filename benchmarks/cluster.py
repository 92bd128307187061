"""Fits on a Dask cluster of two worker processes: beyond their memory, beside a local fit, and what a step sends."""

import pickle
import resource
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from multiprocessing import get_context
from time import perf_counter
from typing import Any
from unittest.mock import patch

import dask.array as da
import numpy as np
from common import heading, lead, medians, row
from distributed import Client, LocalCluster, wait

import svmkit
from svmkit.dask.partitions.blocks import Mode, matrix_of
from svmkit.dask.partitions.dispatch import Blocks

ROWS, COLUMNS, CHUNK = 10**7, 50, 125_000


def lazy_rows(rows: int) -> tuple[Any, Any]:
    """Gaussian rows with noisy labels, which the workers make."""
    random = da.random.default_rng(0)
    X = random.standard_normal((rows, COLUMNS), chunks=(min(CHUNK, rows // 4), COLUMNS))
    return X, da.sign(X.sum(axis=1) / np.sqrt(COLUMNS) + random.normal(0, 0.5, rows, chunks=X.chunks[:1]))


@contextmanager
def two_workers(memory_limit: float | str = "auto") -> Iterator[Client]:
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(memory_limit=memory_limit, silence_logs=40, **options) as cluster, Client(cluster) as client:
        yield client


def beyond_memory() -> Iterator[str]:
    yield from heading(
        f"{ROWS:,} × {COLUMNS}, {ROWS * COLUMNS * 8 / 1e9:.0f} GB", "status", "time", "client's peak", "workers' peak",
        "workers lost", "moved between workers",
    )  # fmt: skip
    for variant in ("svm", "ls_svm"):
        # A new process, so that its peak is this fit's.
        with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as process:
            yield process.submit(_limited_fit, variant).result()


def _limited_fit(variant: str) -> str:
    with two_workers(ROWS * COLUMNS * 8 / 4) as client:
        workers, started = set(client.nthreads()), perf_counter()
        report = svmkit.compose(variant).fit(*lazy_rows(ROWS)).report_
        seconds, peaks, lost = perf_counter() - started, client.run(_peak), len(workers - set(client.nthreads()))
        moved = sum(client.run(lambda dask_worker: dask_worker.transfer_outgoing_bytes_total).values())
    sizes = (f"{size / 1e6:.0f} MB" for size in (_peak(), max(peaks.values())))
    return row(f"`{variant}`", report.status, f"{seconds:.0f} s", *sizes, lost, f"{moved / 1e6:.0f} MB")


def _peak() -> int:
    return 1024 * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss


def in_memory() -> Iterator[str]:
    yield from heading(f"rows × {COLUMNS}", "fit", "local", "Dask", "ratio", "local objective")
    for rows, variants in (
        (ROWS, ["svm", "ls_svm"]),
        (ROWS // 5, ["svm", "twin_svm", "robust_svm"]),
        (200_000, ["svm"]),
    ):
        with two_workers() as client:
            X, y = client.persist(lazy_rows(rows))
            wait([X, y])
            here = np.concatenate([block.compute() for block in X.blocks]), y.compute()
            for variant in variants:
                local, spread = svmkit.compose(variant), svmkit.compose(variant)
                jobs = {"local": lambda m=local, d=here: m.fit(*d), "Dask": lambda m=spread, d=(X, y): m.fit(*d)}
                for job in jobs.values():
                    job()
                alone, shared = medians(jobs, 12).values()
                excess = lead(spread.report_.objective, local.report_.objective)
                yield row(
                    f"{rows:,}", f"`{variant}`", f"{alone:.2f} s", f"{shared:.2f} s", f"{shared / alone:.1f}", excess
                )


def traffic() -> Iterator[str]:
    """Every pass of a fit, with the share of X that it reads, and the bytes to and from each of its tasks."""
    passes: list[tuple[str, float, int, int]] = []
    run = Blocks.run

    def counted(blocks: Blocks, mode: Mode, function: Any, arguments: Any) -> Any:
        share = 0 if blocks.bare else run(blocks, Mode.TOTAL, _cells, ())[1] / (ROWS * COLUMNS)
        kept, sums = run(blocks, mode, function, arguments)
        sent = sum(np.asarray(each).nbytes for each in arguments if isinstance(each, np.ndarray | float))
        passes.append((getattr(function, "__name__", ""), share, sent, len(pickle.dumps(sums))))
        return kept, sums

    yield from heading(
        "fit", "steps", "passes", "reads of X", "sums", "passes a step", "reads a step", "out, a step", "back, a step"
    )
    with two_workers() as client, patch.object(Blocks, "run", counted):
        X, y = client.persist(lazy_rows(ROWS))
        for variant, of_a_step in (
            ("svm", ("aim", "along", "move")),
            ("ls_svm", ("_normal_equations", "_multipliers")),
        ):
            passes.clear()
            steps = svmkit.compose(variant).fit(X, y).n_iter_
            reads, _, back = np.sum([figures for _, *figures in passes], axis=0)
            each = np.sum([[1, *figures] for name, *figures in passes if name in of_a_step], axis=0) / steps
            whole = steps, len(passes), f"{reads:.1f}", f"{back / 1e3:.0f} kB"
            yield row(
                f"`{variant}`", *whole, f"{each[0]:.1f}", f"{each[1]:.2f}", *(f"{b / 1e3:.1f} kB" for b in each[2:])
            )


def _cells(block: Any) -> int:
    return matrix_of(block).size
