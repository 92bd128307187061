"""Uncertain inputs, fuzzy rules, grades and rankings, each beside what a user would take instead."""

import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from itertools import product
from typing import Any

import numpy as np
from common import cells, heading, lead, load, medians, row
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import KFold, train_test_split

import svmkit
from svmkit import Array

ROBUST = ("uncertain_svm", "uncertain_svm(norm=inf)", "wasserstein_svm")
# The defaults of fuzzy_neural_svm were chosen on the first sets, and not on the others.
SEEN = ("heart_statlog", "ionosphere", "sonar", "pima", "spambase", "magic", "vehicle")
UNSEEN = (
    "australian", "wdbc", "haberman", "banknote", "diabetic_retinopathy_debrecen", "german", "votes", "adult",
    "segment", "letter",
)  # fmt: skip


def clarabel(variant: str, F: Array, y: Array) -> float:
    """The optimum at the variant's defaults, on the features F."""
    import cvxpy as cp

    w, b, t = cp.Variable(F.shape[1]), cp.Variable(), cp.Variable()
    z = cp.multiply(y, F @ w + b)
    if variant == "wasserstein_svm":
        objective = 0.01 * t + cp.sum(cp.maximum(0, 1 - z, 1 + z - t)) / len(y)
    else:
        objective = cp.sum_squares(w) / 2 + cp.sum(cp.pos(1 - z + 0.1 * t))
    return cp.Problem(cp.Minimize(objective), [cp.norm(w, 1 if "inf" in variant else 2) <= t]).solve(cp.CLARABEL)


def robust_speed() -> Iterator[str]:
    yield from heading("data", "kernel", "model", "time", "÷ `svm`'s", "Clarabel's ÷ ours", "its objective")
    cases = [*product(["heart_statlog", "wdbc", "spambase"], ["linear"]), *product(["wdbc", "spambase"], ["rbf"])]
    for (name, kernel), variant in product(cases, ROBUST):
        if kernel == "rbf" and "inf" in variant:
            continue
        X, y = load(name)
        optima: list[float] = []
        model = svmkit.compose(variant, kernel=kernel)
        jobs = {"svm": partial(svmkit.compose(kernel=kernel).fit, X, y), "ours": partial(model.fit, X, y)}
        # On the factor of a large kernel matrix, Clarabel takes many minutes.
        if kernel == "linear" or len(y) < 1000:
            F = X if kernel == "linear" else np.linalg.cholesky(rbf_kernel(X))
            jobs["peer"] = partial(lambda found, *given: found.append(clarabel(*given)), optima, variant, F, y)
        # The first fits may compile.
        for own in ("svm", "ours"):
            jobs[own]()
        times = medians(jobs, seconds=0.5, pause=0.02)
        peer = (
            (f"{times['peer'] / times['ours']:.1f}", lead(model.report_.objective, optima[0])) if optima else ("", "")
        )
        status = " FAILED" * (model.report_.status != "optimal")
        yield row(
            name, kernel, f"`{variant}`", f"{times['ours']:.3f} s{status}", f"{times['ours'] / times['svm']:.1f}", *peer
        )


def shifted_inputs() -> Iterator[str]:
    """Accuracy on test rows that differ from the training rows. The robust models are told the size of the change."""
    names, size, splits = ("heart_statlog", "ionosphere", "pima", "australian", "wdbc", "banknote"), 0.3, 3
    models = {
        "tuned `svm`": None,
        "ball": lambda d: svmkit.compose("uncertain_svm", radius=size),
        "box": lambda d: svmkit.compose("uncertain_svm", radius=size / np.sqrt(d), norm=np.inf),
        "`wasserstein_svm`": lambda d: svmkit.compose("wasserstein_svm", radius=size / 3, kappa=3),
    }
    yield from heading("test rows", *models)
    scores: dict[str, list[list[float]]] = {}
    for name, seed in product(names, range(splits)):
        X, X_test, y, y_test = train_test_split(*load(name), test_size=0.4, random_state=seed)
        tuned = svmkit.tune(svmkit.compose(), X, y, metric="accuracy", random_state=seed).model
        fitted = [make(X.shape[1]).fit(X, y) if make else tuned for make in models.values()]
        for change, moved in _changes(X_test, y_test, size, np.random.default_rng(seed)).items():
            scores.setdefault(change, []).append([model.score(moved(model.coef_[0]), y_test) for model in fitted])
    for change, found in scores.items():
        yield row(change, *(f"{100 * score:.1f}" for score in np.mean(found, axis=0)))


def _changes(X: Array, y: Array, size: float, random: np.random.Generator) -> dict[str, Any]:
    """For each change of the rows, a function from a model's w to the changed rows."""
    noise, drift, root = random.normal(size=X.shape), random.normal(size=(1, X.shape[1])), np.sqrt(X.shape[1])
    return {
        "as they are": lambda w: X,
        "Gaussian noise, σ = 0.5": lambda w: X + 0.5 * noise,
        "Gaussian noise, σ = 1": lambda w: X + noise,
        "all shifted alike, σ = 0.5": lambda w: X + 0.5 * drift,
        "the worst point of a ball": lambda w: X - size * np.outer(y, w) / (np.linalg.norm(w) or 1),
        "the worst point of a box": lambda w: X - size / root * np.outer(y, np.sign(w)),
    }


def fuzzy_rules() -> Iterator[str]:
    yield from heading("data", "RBF `svm`", "`fuzzy_neural_svm`", "rules")
    for title, names in (("the seven that chose the defaults", SEEN), ("the ten others", UNSEEN)):
        found = []
        for name in names:
            X, y = cells(name)
            some = np.random.default_rng(0).permutation(len(y))[:6000]
            found.append(np.mean([_beside_rbf(X[some], y[some], *fold) for fold in KFold(3).split(some)], axis=0))
            yield row(name, *(f"{value:.1f}" for value in found[-1][:2]), f"{found[-1][2]:.0f}")
        yield row(f"**mean of {title}**", *(f"**{value:.1f}**" for value in np.mean(found, axis=0)[:2]), "")


def _beside_rbf(X: Array, y: Array, train: Array, test: Array) -> tuple[float, float, int]:
    svm, fuzzy = (svmkit.compose(name).fit(X[train], y[train]) for name in ("svm(kernel=rbf)", "fuzzy_neural_svm"))
    return 100 * svm.score(X[test], y[test]), 100 * fuzzy.score(X[test], y[test]), len(fuzzy.means_)


def grades() -> Iterator[str]:
    """The mean absolute error on white wine's quality, over five folds."""
    X, y = cells("wine_quality_white")
    y, variants = y.astype(float), ("ordinal_svm", "ordinal_svm(loss=hinge)", "svm", "svr")
    yield from heading("kernel", "`ordinal_svm`", "with `hinge`", "`svm`", "`svr`, rounded")
    for kernel in ("linear", "rbf"):
        errors = np.zeros(len(variants))
        for (k, variant), (train, test) in product(
            enumerate(variants), KFold(5, shuffle=True, random_state=0).split(X)
        ):
            predicted = svmkit.compose(variant, kernel=kernel).fit(X[train], y[train]).predict(X[test])
            errors[k] += np.abs(predicted.round() - y[test]).sum() / len(y)
        yield row(kernel, *(f"{error:.3f}" for error in errors))


_RANKING = """
import resource, sys, time, numpy as np, svmkit
kernel, (groups, size, columns) = sys.argv[1], map(int, sys.argv[2:])
random = np.random.default_rng(0)
X = random.normal(size=(groups * size, columns))
y = X @ random.normal(size=columns) / columns**0.5 + random.normal(size=len(X))
model = svmkit.compose("rank_svm", kernel=kernel, C=0.01).fit(X[:20], y[:20])
model.fit(X, y, groups=np.arange(len(y)) // size)
print(model.report_.status, model.report_.seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6)
"""


def million_pairs() -> Iterator[str]:
    """Each fit runs in a process of its own, whose peak memory counts Python and the data too."""
    yield from heading(
        "kernel", "groups × rows", "columns", "pairs", "time", "peak memory", "the differences would take"
    )
    for kernel, groups, size, columns in (
        ("linear", 1, 1415, 200),
        ("linear", 205, 100, 200),
        ("nystroem", 52, 200, 20),
    ):
        command = [sys.executable, "-c", _RANKING, kernel, *map(str, (groups, size, columns))]
        status, seconds, peak = subprocess.run(command, capture_output=True, text=True, check=True).stdout.split()
        pairs, failed = groups * size * (size - 1) // 2, " FAILED" * (status != "optimal")
        whole = 8 * pairs * (columns if kernel == "linear" else svmkit.compose(kernel=kernel).rank) / 1e9
        sizes = f"{groups} × {size:,}", columns, f"{pairs:,}"
        yield row(kernel, *sizes, f"{float(seconds):.1f} s{failed}", f"{float(peak):.2f} GB", f"{whole:,.1f} GB")
