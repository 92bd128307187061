"""Wide, tall and large fits. SVMKIT_SHRINK divides the rows, and SVMKIT_VARIANTS lists those of `million`.

Each job whose memory counts runs in a process of its own, and the peak is that of the whole process.
"""

import os
import pickle
import resource
import tracemalloc
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from time import perf_counter
from typing import Any

import numpy as np
from common import cells, heading, lead, load, medians, row
from scipy import sparse
from sklearn.datasets import make_classification
from sklearn.kernel_approximation import Nystroem
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

import svmkit
from svmkit import Array

SHRINK = int(os.environ.get("SVMKIT_SHRINK", 1))
VARIANTS = os.environ.get("SVMKIT_VARIANTS", "svm,svr,ls_svm,twin_svm,twin_svr,robust_svm").split(",")


def clusters(rows: int) -> tuple[Array, Array]:
    """Two classes of 16 Gaussian clusters each, in 20 columns, with 1% of the labels drawn at random."""
    X, y = make_classification(rows, 20, n_informative=20, n_redundant=0, n_clusters_per_class=16, random_state=0)
    X /= np.sqrt(np.einsum("ij,ij->j", X, X) / rows - X.mean(axis=0) ** 2)
    return X, 2.0 * y - 1


def _fit(model: Any, rows: int) -> tuple[float, float, float, str]:
    """The seconds, the peak in GB, the accuracy on 10,000 other rows, and the status."""
    X, y = clusters(rows + 10_000)
    model.fit(X[:1500], y[:1500])
    started = perf_counter()
    model.fit(X[:rows], y[:rows])
    seconds, peak = perf_counter() - started, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
    status = model.report_.status if hasattr(model, "report_") else ""
    return seconds, peak, np.mean(np.sign(model.predict(X[rows:])) == y[rows:]), status


def apart(job: Callable[..., Any], *arguments: Any) -> Any:
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(job, *arguments).result()


def sparse_coefficients() -> Iterator[str]:
    random = np.random.default_rng(0)
    X = random.normal(size=(200, 20_000))
    y = np.sign(X[:, :10].sum(axis=1) + random.normal(size=200) / 2)
    yield from heading("200 × 20,000, squared hinge", "`l1`", "`elastic_net`", "LinearSVC ÷ `l1`", "its objective")
    for C in (0.01, 1, 100):
        models = {R: svmkit.compose(loss="squared_hinge", regularizer=R, C=C) for R in ("l1", "elastic_net")}
        peer = LinearSVC(penalty="l1", C=C)
        with warnings.catch_warnings(action="ignore"):
            times = medians({name: partial(each.fit, X, y) for name, each in {**models, "peer": peer}.items()}, 1)
        theirs = np.abs(peer.coef_).sum() + C * np.sum(np.maximum(1 - y * peer.decision_function(X), 0) ** 2)
        ours = (f"{times[R]:.2f} s" for R in models)
        yield row(f"C = {C}", *ours, f"{times['peer'] / times['l1']:.1f}", lead(models["l1"].report_.objective, theirs))


def pdprox() -> Iterator[str]:
    yield from heading("`rsvm_pdprox`", "time", "objective")
    for name, kernel in (("wdbc", "rbf"), ("spambase", "linear")):
        model = svmkit.compose("rsvm_pdprox", kernel=kernel).fit(*load(name))
        seconds = medians({"ours": partial(model.fit, *load(name))}, 3)["ours"]
        yield row(f"{name}, {kernel}", f"{seconds:.2f} s", f"{model.report_.objective:.6g}")


def low_rank() -> Iterator[str]:
    rows = 200_000 // SHRINK
    yield from heading(f"{rows:,} × 20, rank 1,000", "time", "peak memory", "accuracy")
    for name, model in {
        "`svm`": svmkit.compose(kernel="nystroem(rank=1000)"),
        "`svm`, random centres": svmkit.compose(kernel="nystroem(rank=1000, centres_by=chance)"),
        "`Nystroem` and `LinearSVC`": make_pipeline(Nystroem(n_components=1000, random_state=0), LinearSVC()),
    }.items():
        seconds, peak, accuracy, _ = apart(_fit, model, rows)
        yield row(name, f"{seconds:.1f} s", f"{peak:.2f} GB", f"{accuracy:.1%}")


def million() -> Iterator[str]:
    rows = 1_000_000 // SHRINK
    yield from heading("rank 2,000", f"{rows // 10:,} rows", f"{rows:,} rows", "ratio", "peak memory", "status")
    for variant in VARIANTS:
        model = svmkit.compose(variant, kernel="nystroem(rank=2000)")
        (few, *_), (many, peak, _, status) = (apart(_fit, model, count) for count in (rows // 10, rows))
        yield row(f"`{variant}`", f"{few:.0f} s", f"{many:.0f} s", f"{many / few:.1f}", f"{peak:.2f} GB", status)


def matrix_free() -> Iterator[str]:
    rows = 40_000 // SHRINK
    yield from heading(f"`ls_svm`, exact RBF, {rows:,} × 20", "time", "peak memory", "status")
    for C in (1, 100):
        seconds, peak, _, status = apart(_fit, svmkit.compose("ls_svm", kernel="rbf", C=C), rows)
        yield row(f"C = {C}", f"{seconds:.0f} s", f"{peak:.2f} GB", status)


def centres() -> Iterator[str]:
    """Accuracy on a quarter of the rows, as the mean over two draws of the centres."""
    X, labels = (part[:12_000] for part in cells("letter"))
    tables = {"32 clusters": clusters(12_000), "letter, A to M": (X, labels < sorted(set(labels))[13])}
    tables |= {name: load(name) for name in ("spambase", "diabetic_retinopathy_debrecen")}
    kernels = [f"nystroem(rank={rank}, centres_by={by})" for rank in (100, 300) for by in ("chance", "targets")]
    yield from heading("`svm`, C = 10", "100 at random", "100 by targets", "300 at random", "300 by targets", "exact")
    for name, (X, y) in tables.items():
        test, train = np.split(np.random.default_rng(1).permutation(len(y)), [len(y) // 4])

        def accuracy(kernel: str, seed: int, X: Array = X, y: Array = y, rows: Any = (train, test)) -> float:
            model = svmkit.compose(kernel=kernel, C=10, random_state=seed).fit(X[rows[0]], y[rows[0]])
            return 100 * model.score(X[rows[1]], y[rows[1]])

        means = [np.mean([accuracy(kernel, seed) for seed in range(2)]) for kernel in kernels]
        yield row(name, *(f"{value:.1f}" for value in (*means, accuracy("rbf", 0))))


def _hashed(rows: int, columns: int) -> tuple[Any, Array]:
    """Ten topics of 50 words a row, from a vocabulary of 30,000 that is spread over so many columns."""
    random = np.random.default_rng(0)
    y, place = random.integers(10, size=rows), np.sort(random.permutation(columns)[:30_000])
    words = (random.zipf(1.2, (rows, 50)) + 100 * y[:, None] * (random.random((rows, 50)) < 0.1)) % 30_000
    X = sparse.csr_array((np.full(words.size, 0.1), place[words.ravel()], np.arange(rows + 1) * 50), (rows, columns))
    X.sum_duplicates()
    return X, y


def _added_memory(job: Callable[[], Any]) -> int:
    tracemalloc.start()
    job()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def lean_inputs() -> Iterator[str]:
    rows = 10_000 // SHRINK
    yield from heading(f"{rows:,} rows of text, 10 classes", "time", "added memory", "model")
    for columns in (30_000, 2**20):
        fit = partial((model := svmkit.compose()).fit, *_hashed(rows, columns))
        seconds, added = medians({"fit": fit}, 2)["fit"], _added_memory(fit)
        yield row(
            f"{columns:,} columns",
            f"{seconds:.2f} s",
            f"{added / 1e6:.0f} MB",
            f"{len(pickle.dumps(model)) / 1e6:.1f} MB",
        )
    yield ""
    X = np.random.default_rng(0).standard_normal((200_000 // SHRINK, 200), np.float32)
    y = np.sign(X[:, :10].sum(axis=1) + np.random.default_rng(1).normal(size=len(X)))
    yield from heading(f"{len(X):,} × 200 in float32", "time", "time ÷ that in float64", "added memory ÷ the data")
    for variant in ("svm", "svr", "ls_svm", "robust_svm"):
        fit = partial(svmkit.compose(variant).fit, y=y)
        times = medians({"single": partial(fit, X), "double": partial(fit, X.astype(float))}, 2)
        share = _added_memory(partial(fit, X)) / X.nbytes
        yield row(
            f"`{variant}`", f"{times['single']:.2f} s", f"{times['single'] / times['double']:.2f}", f"{share:.2f}"
        )


def neighbours() -> Iterator[str]:
    X = np.random.default_rng(0).normal(size=(50_000 // SHRINK, 20))
    y = X[:, 0] + np.sin(X[:, 1]) + np.random.default_rng(1).standard_t(3, len(X)) / 4
    fit, few = svmkit.compose("fuzzy_svr").fit, len(X) // 10
    times = medians({"few": partial(fit, X[:few], y[:few]), "many": partial(fit, X, y)}, 2)
    yield from heading("linear fit, 20 columns", f"{few:,} rows", f"{len(X):,} rows", "ratio")
    yield row("`fuzzy_svr`", f"{times['few']:.2f} s", f"{times['many']:.2f} s", f"{times['many'] / times['few']:.1f}")
