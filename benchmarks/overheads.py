"""What svmkit costs beyond one large fit: other losses, paths, small fits, memory and start-up."""

import os
import subprocess
import sys
import sysconfig
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from common import heading, load, medians, row
from sklearn.svm import SVC

import svmkit
from svmkit import Array, Piece

SVMKIT = str(Path(sysconfig.get_path("scripts"), "svmkit"))


@dataclass(frozen=True)
class TwoSlopes(svmkit.PiecewiseLoss):
    """A loss that svmkit does not ship: a hinge that is twice as steep past the boundary."""

    name = "two_slopes"

    def pieces(self) -> Sequence[Piece]:
        return [Piece(0, 1), Piece(0, 1, 1)]


def losses() -> Iterator[str]:
    others = {"pinball": ("svm", "pinball"), "Huber": ("svr", "huber"), "quantile": ("svr", "quantile")}
    chosen = {"hinge": ("svm", "hinge"), **others, "a stranger's": ("svm", TwoSlopes())}
    yield from heading("time for each support vector ÷ the hinge's", *list(chosen)[1:])
    for name in ("magic", "spambase"):
        X, y = load(name)
        for kernel in ("rbf", "linear"):
            models = {who: svmkit.compose(v, loss=loss, kernel=kernel).fit(X, y) for who, (v, loss) in chosen.items()}
            times = medians({who: partial(model.fit, X, y) for who, model in models.items()}, 1, 0)
            first, *rest = (times[who] / len(model.support_) for who, model in models.items())
            yield row(f"{name}, {kernel}", *(f"{cost / first:.1f}" for cost in rest))


def _cold(model: Any, X: Array, y: Array, values: Array) -> None:
    for C in values:
        model.set_params(C=C).fit(X, y)


def path() -> Iterator[str]:
    values = np.logspace(-1, 1, 10)
    yield from heading("10 values of C, 0.1 to 10", "cold fits", "`path`", "ratio")
    for name in ("magic", "spambase", "a9a"):
        X, y = load(name)
        for kernel in ("rbf", "linear"):
            model = svmkit.compose(kernel=kernel).fit(X, y)
            jobs: dict[str, Any] = {
                "cold": partial(_cold, model, X, y, values),
                "warm": partial(svmkit.path, model, X, y, values),
            }
            cold, warm = medians(jobs, 1.5, 0).values()
            yield row(f"{name}, {kernel}", f"{cold:.2f} s", f"{warm:.2f} s", f"{warm / cold:.2f}")


def small() -> Iterator[str]:
    yield from heading("300 rows, C = 1", "`SVC`", "`compose` ÷ `SVC`", "drop-in ÷ `SVC`")
    for name in ("magic", "spambase", "wdbc"):
        X, y = load(name)
        some = np.random.default_rng(0).permutation(len(y))[:300]
        for kernel in ("rbf", "linear"):
            models = [make(kernel=kernel).fit(X[some], y[some]) for make in (SVC, svmkit.compose, svmkit.SVC)]
            jobs = {str(k): partial(model.fit, X[some], y[some]) for k, model in enumerate(models)}
            peer, *ours = medians(jobs, pause=0).values()
            yield row(f"{name}, {kernel}", f"{1000 * peer:.1f} ms", *(f"{spent / peer:.1f}" for spent in ours))


def memory() -> Iterator[str]:
    script = "from linear import *; from common import load; from sklearn.svm import SVC; {}.fit(*{})"
    yield from heading("RBF fit", "peak memory of the process")
    for name, model, data in (
        ("a9a, `SVC` with a cache of 1,000 MiB", "SVC(gamma=0.05, cache_size=1000)", "load('a9a')"),
        ("a9a", "svmkit.compose(kernel='rbf(0.05)')", "load('a9a')"),
        ("200,000 × 20", "svmkit.compose(kernel='rbf')", "gaussian(200_000, 20)"),
    ):
        command = [sys.executable, "-c", script.format(model, data) + "; print(open('/proc/self/status').read())"]
        status = subprocess.check_output(command, cwd=Path(__file__).parent, text=True)
        yield row(name, f"{int(status.split('VmHWM:')[1].split()[0]) * 1024 / 1e9:.2f} GB")


def _first_fit(kernel: str, rows: int) -> None:
    script = f"X = np.random.default_rng(0).normal(size=({rows}, 20)); svmkit.compose(kernel={kernel!r})"
    script = f"import numpy as np, svmkit; {script}.fit(X, X[:, 0] > X[:, 1] ** 2).predict(X)"
    with TemporaryDirectory() as empty:
        subprocess.check_call([sys.executable, "-c", script], env=os.environ | {"NUMBA_CACHE_DIR": empty})


def startup() -> Iterator[str]:
    peer = "`import sklearn.svm`"
    jobs = {
        peer: partial(subprocess.check_output, [sys.executable, "-c", peer.strip("`")]),
        "`svmkit --help`": partial(subprocess.check_output, [SVMKIT, "--help"]),
        "`svmkit list`": partial(subprocess.check_output, [SVMKIT, "list"]),
    }
    firsts = {
        f"first fit and prediction, {kernel}, {rows:,} rows": partial(_first_fit, kernel, rows)
        for kernel, rows in (("linear", 5000), ("rbf", 300), ("rbf", 5000))
    }
    times = medians({**jobs, **firsts}, 8)
    yield from heading("new process", "time", "÷ the import")
    yield from (row(name, f"{spent:.2f} s", f"{spent / times[peer]:.1f}") for name, spent in times.items())
