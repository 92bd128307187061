"""Work that is many problems: classes, folds and grids. The peer is the faster of scikit-learn and intelex."""

import tracemalloc
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from time import perf_counter
from typing import Any

import numpy as np
from common import cells, heading, medians, row
from scipy.stats import gmean
from sklearn.datasets import load_digits, make_blobs, make_classification, make_friedman1
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import GridSearchCV, StratifiedKFold
from sklearn.preprocessing import scale
from sklearn.svm import SVC

import svmkit
from svmkit import Array

Data = Callable[[], tuple[Array, Array]]
GRID = {"C": 2.0 ** np.arange(-5, 16, 2), "gamma": 2.0 ** np.arange(-15, 4, 2)}


def table(name: str, rows: int | None = None) -> tuple[Array, Array]:
    X, y = cells(name)
    chosen = np.random.default_rng(1).permutation(len(y))[:rows]
    return X[chosen], np.unique(y, return_inverse=True)[1][chosen]


def clusters(classes: int, each: int, columns: int, spread: float) -> tuple[Array, Array]:
    return make_blobs(classes * each, columns, centers=classes, cluster_std=spread, center_box=(-5, 5), random_state=1)


def mixture(rows: int, columns: int, classes: int = 2) -> tuple[Array, Array]:
    X, y = make_classification(rows, columns, n_informative=min(columns // 2, 40), n_classes=classes, random_state=1)
    return scale(X), y


def friedman(rows: int) -> tuple[Array, Array]:
    X, y = make_friedman1(rows, 10, noise=1, random_state=1)
    return scale(X), scale(y)


# The batch's constants were chosen on digits, letter and other clusters. The sets with a star were not looked at.
CLASSES: dict[str, Data] = {
    "digits": partial(load_digits, return_X_y=True),
    "letter": partial(table, "letter"),
    "clusters, 40 × 10 rows *": partial(clusters, 40, 10, 1000, 12),
    "clusters, 120 × 60 rows *": partial(clusters, 120, 60, 32, 5),
    "mixture, 12 classes *": partial(mixture, 4000, 40, 12),
    "mixture, 10 classes *": partial(mixture, 11_000, 16, 10),
    "clusters, 300 × 5 rows": partial(clusters, 300, 5, 20, 4),
}


def peers(name: str, **settings: Any) -> dict[str, Any]:
    modules = {"scikit-learn": "sklearn.svm"} | ({"intelex": "sklearnex.svm"} if find_spec("sklearnex") else {})
    return {peer: getattr(import_module(module), name)(**settings) for peer, module in modules.items()}


def compared(cases: Mapping[str, tuple[Data, Any, dict[str, Any]]], seconds: float = 1.5) -> Iterator[str]:
    """Each case has its data, svmkit's model and its peers."""
    yield from heading("fit", "rows × columns", "svmkit", "scikit-learn ÷ svmkit", "the faster peer ÷ svmkit")
    ratios = []
    for name, (data, model, others) in cases.items():
        X, y = data()
        model.fit(X, y)
        times = medians({n: partial(m.fit, X, y) for n, m in {"": model, **others}.items()}, seconds, pause=0.05)
        ours = times.pop("")
        ratios.append(min(times.values()) / ours)
        size, failed = f"{len(X):,} × {X.shape[1]:,}", " FAILED" * (not model.report_.finished)
        yield row(
            name,
            size,
            f"{1e3 * ours:,.3g} ms" if ours < 1 else f"{ours:.2f} s",
            f"{times['scikit-learn'] / ours:.1f}",
            f"{ratios[-1]:.1f}{failed}",
        )
    yield row("geometric mean, and worst", "", "", "", f"{gmean(ratios):.1f}, {min(ratios):.1f}")


def many_classes() -> Iterator[str]:
    return compared({name: (data, svmkit.compose(kernel="rbf"), peers("SVC")) for name, data in CLASSES.items()})


def single_fits() -> Iterator[str]:
    svr, svc = svmkit.compose("svr", kernel="rbf", C=10), svmkit.compose(kernel="rbf")
    return compared(
        {
            "SVR, Friedman's function": (partial(friedman, 12_000), svr, peers("SVR", C=10)),
            "SVC, mixture": (partial(mixture, 25_000, 24), svc, peers("SVC")),
            "SVC, wide mixture": (partial(mixture, 7000, 400), svc, peers("SVC")),
        }
    )


def other_kernels() -> Iterator[str]:
    def matrix(name: str, rows: int) -> tuple[Array, Array]:
        X, y = table(name, rows)
        return rbf_kernel(X), y

    cases: dict[str, Any] = {}
    for name, data in (("digits", CLASSES["digits"]), ("segment", partial(table, "segment"))):
        cases[f"{name}, linear"] = data, svmkit.compose(), {"scikit-learn": SVC(kernel="linear")}
    for name, rows in (("pima", 768), ("segment", 2310), ("magic", 5000)):
        models = svmkit.compose(kernel="precomputed"), {"scikit-learn": SVC(kernel="precomputed")}
        cases[f"{name}, precomputed"] = partial(matrix, name, rows), *models
    return compared(cases, seconds=0.5)


def calibrated_fits() -> Iterator[str]:
    models = svmkit.compose(kernel="rbf", probability=True), {"scikit-learn": SVC(probability=True)}
    sets = {"pima": None, "vehicle": None, "segment": None, "spambase": None, "letter": 4000}
    return compared({name: (partial(table, name, rows), *models) for name, rows in sets.items()})


def timed(function: Callable[..., Any], *arguments: Any) -> tuple[Any, float]:
    started = perf_counter()
    return function(*arguments), perf_counter() - started


def grids() -> Iterator[str]:
    yield from heading("110 points × 5 folds", "rows", "`tune`", "`GridSearchCV` ÷ `tune`", "best accuracy of each")
    folds, model = StratifiedKFold(5, shuffle=True, random_state=0), svmkit.compose(kernel="rbf")
    ours = partial(svmkit.tune, model, grid=GRID, folds=folds, metric="accuracy")
    theirs = GridSearchCV(SVC(), GRID, cv=folds, n_jobs=-1).fit
    for search in (ours, theirs):
        search(*table("banknote", 100))
    for name, rows in {"wdbc": 569, "australian": 690, "vehicle": 846, "segment": 1500, "spambase": 2000}.items():
        X, y = table(name, rows)
        (tuned, time), (searched, peer_time) = timed(ours, X, y), timed(theirs, X, y)
        scores = f"{tuned.score:.2%}, {searched.best_score_:.2%}"
        yield row(name, f"{len(y):,}", f"{time:.2f} s", f"{peer_time / time:.1f}", scores)


def many_class_predictions() -> Iterator[str]:
    yield from heading("`predict`", "rows", "svmkit", "scikit-learn ÷ svmkit", "peak memory")
    (X, y), (new, _) = clusters(120, 30, 32, 5), clusters(120, 100, 32, 5)
    models = {"ours": svmkit.compose(kernel="rbf").fit(X, y), "theirs": SVC().fit(X, y)}
    times = medians({name: partial(model.predict, new) for name, model in models.items()}, seconds=2)
    tracemalloc.start()
    models["ours"].predict(new)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    ratio = times["theirs"] / times["ours"]
    yield row("120 classes", f"{len(new):,}", f"{times['ours']:.2f} s", f"{ratio:.1f}", f"{peak / 1e6:.0f} MB")
