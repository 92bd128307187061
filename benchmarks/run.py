"""Time svmkit beside its peers, in one run: python benchmarks/run.py [kernel] [least_squares] [twin] [memory] [startup]

The data sets are read from SVMKIT_DATA, else from ../shared/data. Run nothing else meanwhile.
"""

import os
import platform
import subprocess
import sys
import sysconfig
from collections.abc import Callable, Iterator
from functools import partial
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path
from time import perf_counter, sleep
from typing import Any

import numpy as np
from scipy.linalg import cho_factor, cho_solve
from sklearn.datasets import load_svmlight_file
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import ParameterGrid, train_test_split
from sklearn.preprocessing import scale
from sklearn.svm import SVC

import svmkit
from svmkit import Array

DATA = Path(os.environ.get("SVMKIT_DATA", Path(__file__).parents[2] / "shared" / "data"))
SVMKIT = str(Path(sysconfig.get_path("scripts"), "svmkit"))
KERNEL_CASES = {"magic": (0.1, 10), "spambase": (1 / 57, 10), "a9a": (0.05, 1)}


def load(name: str) -> tuple[Array, Array]:
    """Dense rows, standardised unless they are a9a's, and labels of ±1."""
    if name == "a9a":
        X, y = load_svmlight_file(DATA / "libsvm" / name)
        return X.toarray(), y
    cells = np.loadtxt(DATA / "tabular" / f"{name}.csv", str, delimiter=",", skiprows=1)
    return scale(cells[:, :-1].astype(float)), np.where(cells[:, -1] == max(cells[:, -1]), 1, -1)


def medians(jobs: dict[str, Callable[[], Any]], seconds: float = 8) -> dict[str, float]:
    """Each job's median time. They take turns, so that a slow spell of the machine hits them alike."""
    times: dict[str, list[float]] = {name: [] for name in jobs}
    for _ in range(21):
        for name, job in jobs.items():
            if sum(times[name]) < seconds:
                # A peer's threads spin for a while after its work, and would slow the next job.
                sleep(0.15)
                started = perf_counter()
                job()
                times[name].append(perf_counter() - started)
    return {name: float(np.median(spent)) for name, spent in times.items()}


def objective(model: Any, X: Array, y: Array, gamma: float, C: float) -> float:
    """The primal objective in double precision, from the fitted attributes alone."""
    coef, vectors = model.dual_coef_[0], X[model.support_]
    g = np.concatenate([rbf_kernel(rows, vectors, gamma) @ coef for rows in np.array_split(X, 32)])
    return float(coef @ g[model.support_] / 2 + C * np.maximum(0, 1 - y * (g + model.intercept_[0])).sum())


def kernel() -> Iterator[str]:
    peers = {"SVC": SVC}
    if find_spec("sklearnex"):
        from sklearnex.svm import SVC as IntelSVC

        peers["intelex"] = IntelSVC
    yield "| RBF fit | svmkit | peer | its time ÷ ours | its objective ÷ ours − 1 |\n|---|---|---|---|---|"
    for name, (gamma, C) in KERNEL_CASES.items():
        X, y = load(name)
        models = {"svmkit": svmkit.compose(kernel="rbf", gamma=gamma, C=C)}
        models |= {peer: cls(gamma=gamma, C=C, cache_size=1000) for peer, cls in peers.items()}
        for model in models.values():
            model.fit(X[::2][:: len(y) // 4000], y[::2][:: len(y) // 4000])
        times = medians({who: partial(model.fit, X, y) for who, model in models.items()})
        values = {who: objective(model, X, y, gamma, C) for who, model in models.items()}
        for peer in peers:
            ratios = f"{times[peer] / times['svmkit']:.1f} | {values[peer] / values['svmkit'] - 1:+.1e}"
            yield f"| {name} | {times['svmkit']:.3f} s | {peer}, {times[peer]:.2f} s | {ratios} |"


def least_squares() -> Iterator[str]:
    (X, y), (gamma, C) = load("spambase"), KERNEL_CASES["spambase"]
    system, model = (
        rbf_kernel(X, gamma=gamma) + np.eye(len(y)) / C,
        svmkit.compose("ls_svm", kernel="rbf", gamma=gamma, C=C),
    )
    sides = np.column_stack([y, np.ones(len(y))])
    times = medians({"ours": partial(model.fit, X, y), "SciPy": lambda: cho_solve(cho_factor(system), sides)}, 6)
    yield "| RBF fit | `ls_svm` | SciPy's Cholesky solve alone | our time ÷ its |\n|---|---|---|---|"
    yield f"| spambase | {times['ours']:.2f} s | {times['SciPy']:.2f} s | {times['ours'] / times['SciPy']:.2f} |"


def tuned_twin(kernels: list[str], peer: Any, X: Array, y: Array) -> Any:
    """The twin that scores best on a quarter of the training rows, among kernels that fit 4× as fast as the peer."""
    X_fit, X_held, y_fit, y_held = train_test_split(X, y, random_state=0)
    grid = ParameterGrid({"C": [0.1, 0.3, 1], "distance": ["geometric", "functional"]})
    budget = medians({"peer": partial(peer.fit, X_fit, y_fit)}, 1)["peer"] / 4
    models: list[Any] = []
    for kernel in kernels:
        fitted = [svmkit.compose("twin_svm", kernel=kernel, **arguments).fit(X_fit, y_fit) for arguments in grid]
        if models and np.median([model.report_.seconds for model in fitted]) > budget:
            break
        models += fitted
    return max(models, key=lambda model: model.score(X_held, y_held))


def twin() -> Iterator[str]:
    yield "| data | kernel | `twin_svm` | `SVC`'s time ÷ its | `svm`'s time ÷ its | its accuracy | `SVC`'s |"
    yield "|---|---|---|---|---|---|---|"
    for name in ("spambase", "magic"):
        (gamma, C), (X, X_test, y, y_test) = (
            KERNEL_CASES[name],
            train_test_split(*load(name), test_size=0.2, random_state=0),
        )
        rbf, curved = f"rbf(gamma={gamma})", {"kernel": "rbf", "gamma": gamma, "C": C}
        linear = tuned_twin(["linear"], SVC(kernel="linear"), X, y)
        low_rank = tuned_twin([f"nystroem({rbf}, {rank})" for rank in (50, 100, 200, 400)], SVC(**curved), X, y)
        exact = svmkit.compose("twin_svm", kernel=rbf, C=low_rank.C, distance=low_rank.distance)
        for label, model, peers, rows in (
            ("linear", linear, {"kernel": "linear"}, len(y)),
            (f"nystroem, rank {low_rank.rank}", low_rank, curved, len(y)),
            ("exact RBF, 2,000 rows", exact, curved, 2000),
        ):
            models = {"twin": model, "SVC": SVC(**peers, cache_size=1000), "svm": svmkit.compose("svm", **peers)}
            times = medians({who: partial(each.fit, X[:rows], y[:rows]) for who, each in models.items()}, 2)
            ratios = " | ".join(f"{times[peer] / times['twin']:.2g}" for peer in ("SVC", "svm"))
            accuracies = " | ".join(f"{100 * models[who].score(X_test, y_test):.1f}%" for who in ("twin", "SVC"))
            yield f"| {name} | {label} | {times['twin']:.3f} s | {ratios} | {accuracies} |"


def memory() -> Iterator[str]:
    fit = "from run import *; model = {}; model.fit(*load('a9a')); print(open('/proc/self/status').read())"
    yield "| a9a, RBF | peak memory of the process |\n|---|---|"
    for who, model in {
        "svmkit": "svmkit.compose(kernel='rbf(0.05)')",
        "SVC": "SVC(gamma=0.05, cache_size=1000)",
    }.items():
        status = subprocess.check_output(
            [sys.executable, "-c", fit.format(model)], cwd=Path(__file__).parent, text=True
        )
        yield f"| {who} | {int(status.split('VmHWM:')[1].split()[0]) * 1024 / 1e9:.2f} GB |"


def startup() -> Iterator[str]:
    peer = "import sklearn.svm"
    commands = {
        peer: [sys.executable, "-c", peer],
        "svmkit --help": [SVMKIT, "--help"],
        "svmkit list": [SVMKIT, "list"],
    }
    times = medians({name: partial(subprocess.check_output, command) for name, command in commands.items()})
    yield "| command | time | ÷ importing sklearn.svm |\n|---|---|---|"
    yield from (f"| `{name}` | {spent:.2f} s | {spent / times[peer]:.2f} |" for name, spent in times.items())


if __name__ == "__main__":
    benchmarks = {benchmark.__name__: benchmark for benchmark in (kernel, least_squares, twin, memory, startup)}
    chosen = sys.argv[1:] or list(benchmarks)
    if unknown := set(chosen) - benchmarks.keys():
        sys.exit(f"There is no benchmark {min(unknown)!r}. Choose from: {', '.join(benchmarks)}.")
    if chosen != ["startup"] and not DATA.is_dir():
        sys.exit(f"There is no folder {DATA}. Set SVMKIT_DATA to the data sets that docs/performance.md lists.")
    libraries = ", ".join(f"{name} {version(name)}" for name in ("scikit-learn", "numpy", "numba"))
    print(f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}, {libraries}")
    for name in chosen:
        print()
        for line in benchmarks[name]():
            print(line, flush=True)
