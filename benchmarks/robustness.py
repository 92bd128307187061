"""What the robust and transductive models gain and cost. Noise touches training rows only."""

import tracemalloc
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from time import perf_counter
from typing import Any

import numpy as np
from common import DATA, cells, heading, load, medians, row
from scipy.io import loadmat
from sklearn.datasets import load_svmlight_file
from sklearn.metrics import root_mean_squared_error
from sklearn.model_selection import GridSearchCV, train_test_split
from sklearn.preprocessing import scale
from sklearn.svm import SVC

import svmkit
from svmkit import Array, Matrix

SMALL = ("heart_statlog", "ionosphere", "sonar", "pima", "australian", "wdbc")
CLASSES = (*SMALL, "haberman", "banknote", "diabetic_retinopathy_debrecen", "german", "spambase", "vehicle")
TABLES = (
    "heart_statlog",
    "australian",
    "sonar",
    "pima",
    "wdbc",
    "haberman",
    "banknote",
    "diabetic_retinopathy_debrecen",
    "magic",
    "votes",
)
NUMBERS = ("auto_mpg", "concrete", "abalone", "wine_quality_white", "wine_quality_red", "bupa")
SEEDS = range(5)
G50C = {"kernel": "rbf", "gamma": 1 / (2 * 38**2), "C": 19}
POOLS: Sequence[tuple[str, Mapping[str, Any], float]] = [
    ("text1, linear, C = 100", {"C": 100}, 0),
    ("g50c, RBF, C = 19", G50C, 0),
    ("g50c, RBF, C = 19", G50C, 0.2),
    ("g50c, linear, C = 1", {}, 0.2),
]


def far_rows() -> Iterator[str]:
    """Accuracy at the defaults, on clean rows and with 15% of them flipped and moved 5 to 10 times as far out."""
    yield from heading("data", "`svm`, clean", "noisy", "`robust_svm`, clean", "noisy", "won back")
    scores = {name: _far_scores(name) for name in CLASSES}
    scores["mean"] = np.mean(list(scores.values()), axis=0)
    for kernel in ("rbf(gamma=auto)", "rbf(gamma=scale)"):
        scores[f"mean, `{kernel}`"] = np.mean([_far_scores(name, kernel) for name in CLASSES], axis=0)
    for name, (clean, hurt, robust_clean, robust) in scores.items():
        won = f"{(robust - hurt) / (clean - hurt):.1%}" if clean - hurt > 0.02 else "little is lost"
        yield row(name, *_percent([clean, hurt, robust_clean, robust]), won)


def random_flips() -> Iterator[str]:
    """Accuracy under flips that lean to no class and move no row, with a bounded loss alone and a tuned C."""
    variants = ("svm", "svm(loss=rescaled_hinge)")
    searches = [GridSearchCV(svmkit.compose(variant), {"C": [0.01, 0.1, 1, 10]}, cv=3) for variant in variants]
    yield from heading("noise", *(f"`{variant}`" for variant in variants))
    for kind, level in (("flip", 0.1), ("flip", 0.3), ("flip_near", 0.15)):
        scores = []
        for name in SMALL:
            for seed, X, X_test, y, y_test in _splits(*cells(name), SEEDS[:3]):
                noisy = svmkit.add_noise(X, y, kind, level, random_state=seed)[:2]
                scores.append([search.fit(*noisy).score(X_test, y_test) for search in searches])
        yield row(f"`{kind}={level}`", *_percent(np.mean(scores, axis=0)))


def gross_targets() -> Iterator[str]:
    """RMSE in standard deviations with the RBF kernel, on clean targets and with 15% of them gross outliers."""
    yield from heading("data", "`svr`, clean", "noisy", "ratio", "`robust_svr`, clean", "noisy", "ratio")
    errors = {name: _gross_errors(name, kernel="rbf") for name in NUMBERS}
    errors["mean"] = np.mean(list(errors.values()), axis=0)
    errors["mean, C = 10"] = np.mean([_gross_errors(name, kernel="rbf", C=10) for name in NUMBERS], axis=0)
    linear = {name: _gross_errors(name) for name in NUMBERS}
    errors["mean, linear"] = np.mean(list(linear.values()), axis=0)
    worst = max(linear, key=lambda name: linear[name][3] / linear[name][0])
    errors[f"{worst}, linear: its worst on clean data"] = linear[worst]
    for name, values in errors.items():
        yield row(name, *(f"{value:.3f}" for value in values))


def few_labels() -> Iterator[str]:
    """The % error on the unlabelled rows, over the ten official splits of 50 labels."""
    variants = ("svm", "transductive_svm(steps=1)", "transductive_svm", "pin_tsvm")
    yield from heading("data", "labels flipped", *(f"`{variant}`" for variant in variants))
    for title, parts, level in POOLS:
        data = loadmat(DATA / "semi_supervised" / f"{title.split(',')[0]}.mat")
        X, y, errors = data["X"], data["y"].ravel(), []
        for split, known in enumerate(data["idxLabs"] - 1):
            labels = svmkit.add_noise(X, _only(y, known), "flip", level, random_state=split).y
            errors.append([_pool_error(variant, parts, X, labels, y) for variant in variants])
        yield row(title, f"{level:.0%}", *(f"{100 * error:.2f}" for error in np.mean(errors, axis=0)))


def no_gap() -> Iterator[str]:
    """The % error on up to 600 unlabelled rows of ordinary tables, with 60 labels; and on all a9a's, with 200."""
    variants = ("svm", "transductive_svm", "pin_tsvm")
    yield from heading("data", *(f"`{variant}`, {kernel}" for kernel in ("linear", "rbf") for variant in variants))
    errors = {}
    for name in TABLES:
        (X, y), found = load(name), []
        for seed in SEEDS:
            rows = np.random.default_rng(seed).permutation(len(y))[:660]
            labels = _only(y[rows], np.arange(60))
            found.append(
                [_pool_error(v, {"kernel": k}, X[rows], labels, y[rows]) for k in ("linear", "rbf") for v in variants]
            )
        errors[name] = np.mean(found, axis=0)
        yield row(name, *_percent(errors[name]))
    yield row("mean", *_percent(np.mean(list(errors.values()), axis=0)))
    X, y = load("a9a")
    found = [[_pool_error(variant, {}, X, _some_labels(y, seed), y) for variant in variants] for seed in SEEDS[:2]]
    yield row("a9a", *_percent(np.mean(found, axis=0)), "", "", "")


def cost() -> Iterator[str]:
    """Each robust fit's time over that of its convex base, on the same rows, of which 15% are corrupted."""
    yield from heading("model", "kernel", "its time ÷ its base's, under `flip` / `far`, or `outliers`")
    for robust, base, kernels, names in [
        ("svm(loss=rescaled_hinge)", "svm", ("linear", "rbf"), ("spambase",)),
        ("rsvm_pdprox", "svm(regularizer=l2_norm, solver=pdprox)", ("linear",), ("wdbc", "pima", "spambase")),
        ("robust_svr", "svr", ("linear", "rbf"), ("auto_mpg", "concrete", "abalone")),
        ("res_tsvr", "res_tsvr(loss=hinge, solver=auto)", ("linear", "rbf"), ("auto_mpg",)),
    ]:
        for kernel in kernels:
            models = {variant: svmkit.compose(variant, kernel=kernel) for variant in (robust, base)}
            yield row(f"`{robust}`", kernel, "; ".join(f"{name} {_time_ratios(models, name)}" for name in names))


def large_pool(peer: bool = True) -> Iterator[str]:
    """pin_tsvm by sgd on a9a with 200 labels, beside SVC on all the labels. Memory is the peak of the fit's arrays."""
    X, y = load_svmlight_file(DATA / "libsvm" / "a9a")
    X, model = X.toarray(), svmkit.compose("pin_tsvm", solver="cccp(inner=sgd)")
    yield from heading("fit", "rows", "time", "memory ÷ X's")
    for rows in (len(y) // 4, len(y) // 2, len(y)):
        fit = partial(model.fit, X[:rows], _some_labels(y[:rows], 0))
        tracemalloc.start()
        fit()
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        seconds = medians({"fit": fit})["fit"]
        yield row("`pin_tsvm` by `sgd`, 200 labels", f"{rows:,}", f"{seconds:.2f} s", f"{peak / X[:rows].nbytes:.1f}")
    if peer:
        started = perf_counter()
        SVC(cache_size=1000).fit(X, y)
        yield row("`SVC`, all labels", f"{len(y):,}", f"{perf_counter() - started:.2f} s", "")


def _time_ratios(models: Mapping[str, Any], name: str) -> str:
    data, noises = (_numbers(name), ["outliers"]) if name in NUMBERS else (load(name), ["flip", "far"])
    ratios = []
    for noise in noises:
        X, y, _ = svmkit.add_noise(*data, noise, 0.15)
        jobs = {variant: partial(model.fit, X, y) for variant, model in models.items()}
        # Small fits come first, and pay for loading the compiled loops.
        for model in models.values():
            model.fit(X[:: len(y) // 100], y[:: len(y) // 100])
        robust, base = medians(jobs, seconds=0.7, pause=0).values()
        ratios.append(f"{robust / base:.1f}")
    return " / ".join(ratios)


def _far_scores(name: str, kernel: str = "linear") -> Array:
    scores = []
    for seed, X, X_test, y, y_test in _splits(*cells(name), SEEDS):
        both = (X, y), svmkit.add_noise(X, y, "far", 0.15, random_state=seed)[:2]
        models = [svmkit.compose(variant, kernel=kernel) for variant in ("svm", "robust_svm")]
        scores.append([model.fit(*data).score(X_test, y_test) for model in models for data in both])
    return np.mean(scores, axis=0)


def _gross_errors(name: str, **parts: Any) -> Array:
    """For svr and then robust_svr: the clean RMSE, the noisy one, and their ratio."""
    errors = []
    for seed, X, X_test, y, y_test in _splits(*_numbers(name), SEEDS[:3], classes=False):
        both = y, svmkit.add_noise(X, y, "outliers", 0.15, random_state=seed).y
        models = [svmkit.compose(variant, **parts) for variant in ("svr", "robust_svr")]
        errors.append([[root_mean_squared_error(y_test, m.fit(X, t).predict(X_test)) for t in both] for m in models])
    return np.ravel([(clean, noisy, noisy / clean) for clean, noisy in np.mean(errors, axis=0)])


def _pool_error(variant: str, parts: Mapping[str, Any], X: Matrix, labels: Array, truth: Array) -> float:
    hidden = np.isnan(labels)
    rows = np.flatnonzero(~hidden) if variant == "svm" else np.arange(len(labels))
    return 1 - svmkit.compose(variant, **parts).fit(X[rows], labels[rows]).score(X[hidden], truth[hidden])


def _numbers(name: str) -> tuple[Array, Array]:
    """Standardised columns and targets, without the rows that have an empty cell."""
    if name == "abalone":
        X, y = cells(name)
        return X, scale(y.astype(float))
    if name == "bupa":
        # The target is the daily drinks. The last column only marks a split.
        table = np.genfromtxt(DATA / "as_saved" / "bupa.dat", delimiter=",", comments="@")[:, :-1]
    elif name == "wine_quality_red":
        table = np.genfromtxt(DATA / "as_saved" / "winequality-red.csv", delimiter=";", skip_header=1)
    else:
        table = np.genfromtxt(DATA / "tabular" / f"{name}.csv", delimiter=",", skip_header=1)
    table = scale(table[~np.isnan(table).any(axis=1)])
    return table[:, :-1], table[:, -1]


def _splits(X: Array, y: Array, seeds: Sequence[int], classes: bool = True) -> Iterator[tuple]:
    for seed in seeds:
        yield seed, *train_test_split(X, y, test_size=0.3, random_state=seed, stratify=y if classes else None)


def _only(y: Array, known: Array) -> Array:
    return np.where(np.isin(np.arange(len(y)), known), y, np.nan)


def _some_labels(y: Array, seed: int) -> Array:
    return _only(y, np.random.default_rng(seed).permutation(len(y))[:200])


def _percent(shares: Sequence[float]) -> list[str]:
    return [f"{100 * share:.1f}" for share in shares]
