"""Every cell of LIBSVM's grid, beside scikit-learn: each must be certified, and none may stall."""

import warnings
from collections.abc import Iterator
from itertools import product
from time import perf_counter
from typing import Any

import numpy as np
import sklearn.svm
from common import cells, heading, row
from sklearn.exceptions import ConvergenceWarning
from sklearn.preprocessing import scale

import svmkit
from svmkit import Array

COSTS, GAMMAS = 2.0 ** np.arange(-5, 16, 2), 2.0 ** np.arange(-15, 4, 2)
SETS = {
    "SVC": {"ionosphere": 351, "australian": 690, "vehicle": 846, "diabetic_retinopathy_debrecen": 1151,
            "thyroid": 3772, "shuttle": 5000},
    "SVR": {"auto_mpg": 392, "wine_quality_white": 1000},
}  # fmt: skip
SLOW = 0.1


def some_rows(estimator: str, name: str, rows: int) -> tuple[Array, Array]:
    X, y = cells(name)
    chosen = np.random.default_rng(0).permutation(len(y))[:rows]
    return X[chosen], (scale(y.astype(float)) if estimator == "SVR" else np.unique(y, return_inverse=True)[1] % 2)[
        chosen
    ]


def seconds(model: Any, X: Array, y: Array) -> float:
    started = perf_counter()
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        model.fit(X, y)
    return perf_counter() - started


def peer_seconds(peer: Any, X: Array, y: Array, enough: float) -> float:
    """scikit-learn's time, or a lower bound that is at least `enough`. Some cells would take it hours."""
    for limit in 10_000 * 4 ** np.arange(9):
        if (spent := seconds(peer.set_params(max_iter=int(limit)), X, y)) >= enough or not peer.fit_status_:
            break
    return spent


def stalls() -> Iterator[str]:
    yield from heading("data", "rows", "fit", "certified", "all cells", "slowest", f"worst ratio over {SLOW} s")
    for kernel in ("rbf", "polynomial"):
        for rows in (300, 2000):
            svmkit.compose(kernel=kernel, C=1e4).fit(*some_rows("SVC", "spambase", rows))
    for estimator, kernel in product(SETS, ("rbf", "poly")):
        for name, rows in SETS[estimator].items():
            X, y = some_rows(estimator, name, rows)
            times, ratios, certified = [], [], 0
            for C, gamma in product(COSTS, GAMMAS):
                variant = f"{'svm' if estimator == 'SVC' else 'svr'}(kernel={kernel.replace('poly', 'polynomial')})"
                times.append(seconds(model := svmkit.compose(variant, C=C, gamma=gamma), X, y))
                certified += model.report_.status == "optimal"
                if times[-1] > SLOW:
                    peer = getattr(sklearn.svm, estimator)(kernel=kernel, C=C, gamma=gamma)
                    ratios.append(times[-1] / peer_seconds(peer, X, y, times[-1]))
            worst = "none" if not ratios else "below 1" if max(ratios) < 1 else f"{max(ratios):.1f}"
            spent = (f"{value:.2f} s" for value in (sum(times), max(times)))
            yield row(name, f"{len(y):,}", f"{estimator}, {kernel}", f"{certified} of {len(times)}", *spent, worst)
