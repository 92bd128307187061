"""What `robust_svm` wins back from wrong labels, simulated and real, and what a few checked labels add."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from common import DATA, cells, heading, medians, row
from scipy.spatial.distance import pdist, squareform
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import balanced_accuracy_score
from sklearn.model_selection import GridSearchCV, train_test_split
from sklearn.svm import LinearSVC

import svmkit
from svmkit import Array, Matrix

TWO = ("sonar", "pima", "wdbc", "banknote", "haberman", "diabetic_retinopathy_debrecen", "magic", "votes")
MANY = ("vehicle", "letter")
TEXTS = ("news", "questions")
KERNELS, LEVELS, SEEDS, MOST_ROWS, CHECKED = ("linear", "rbf"), (0.2, 0.3, 0.4), range(5), 3000, 0.05
Noise = Callable[[Array, Array, float, int], Array]


class Text(NamedTuple):
    """TF-IDF of words and pairs of words, with the `given` and the `true` labels."""

    X: Matrix
    given: Array
    true: Array
    X_test: Matrix
    y_test: Array


def one_class() -> Iterator[str]:
    """Accuracy with 20%, 30% and 40% of the smaller class mislabelled."""
    yield from _gaps(TWO, lambda X, y, level, seed: svmkit.add_noise(X, y, "flip_one", level, random_state=seed).y)


def look_alikes() -> Iterator[str]:
    """The same where, in each of the nearest pairs of classes, one is mistaken for the other."""
    yield from _gaps(MANY, _confused, SEEDS[:2])


def no_harm() -> Iterator[str]:
    """Clean labels, as they are and with the smaller class thinned to a tenth of the rows."""
    yield from heading("clean data", "`svm`, accuracy", "balanced", "`robust_svm`, accuracy", "balanced")
    for title, names, rare in (("two classes", TWO, False), ("one is rare", TWO, True), ("more classes", MANY, False)):
        for kernel in KERNELS:
            scores = []
            for _, X, X_test, y, y_test in (
                each for name in names for each in _splits(name, SEEDS[: 5 if names is TWO else 3], rare)
            ):
                models = (svmkit.compose(variant, kernel=kernel) for variant in ("svm", "robust_svm"))
                answers = [model.fit(X, y).predict(X_test) for model in models]
                scores.append([(np.mean(own == y_test), balanced_accuracy_score(y_test, own)) for own in answers])
            yield row(f"{title}, {kernel}", *_percent(np.mean(scores, axis=0).ravel()))


def real_labels() -> Iterator[str]:
    """Nothing is checked. The peers take C by cross-validation on the given labels."""
    from cleanlab.classification import CleanLearning

    yield from heading("data", "`svm`", "tuned `LinearSVC`", "cleanlab", "`robust_svm`", "`svm`, true labels")
    for name in TEXTS:
        X, given, true, *test = text(name)
        tuned = GridSearchCV(LinearSVC(), {"C": [0.03, 0.1, 0.3, 1, 3]}, cv=3).fit(X, given)
        cleaned = CleanLearning(logistic(name), seed=0, find_label_issues_kwargs={"n_jobs": 1}).fit(X, given)
        models = svmkit.compose().fit(X, given), tuned, cleaned, svmkit.compose("robust_svm").fit(X, given)
        yield row(name, *_percent([model.score(*test) for model in (*models, svmkit.compose().fit(X, true))]))


def checked_labels() -> Iterator[str]:
    """5% of the rows are checked. A peer gets whichever C of 1 and 10 does better on the test rows."""
    yield from heading("data", "written in", "checked rows alone", "`checked`, at random", "`checked`, by `review`")
    for name in TEXTS:
        (X, given, true, *test), scores = text(name), []
        for seed in SEEDS[:3]:
            rows = np.random.default_rng(seed).permutation(len(true))[: round(CHECKED * len(true))]
            reviewed = svmkit.audit(X, given, review=len(rows), random_state=seed).rows
            chance, chosen = (np.where(np.isin(np.arange(len(true)), own), true, np.nan) for own in (rows, reviewed))
            peers = (X, np.where(np.isnan(chance), given, true)), (X[rows], true[rows])
            models = [svmkit.compose(C=C).fit(*data) for data in peers for C in (1, 10)]
            models += [svmkit.compose("robust_svm").fit(X, given, checked=own) for own in (chance, chosen)]
            scores.append([model.score(*test) for model in models])
        means = np.mean(scores, axis=0)
        yield row(name, *_percent([means[:2].max(), means[2:4].max(), *means[4:]]))


def noise_cost() -> Iterator[str]:
    """Times over that of `svm`, on the real labels or with 30% of one class mislabelled."""
    variants = ("svm(label_noise=transition)", "robust_svm(label_noise=none)", "robust_svm")
    yield from heading("time ÷ `svm`'s", *(f"`{variant}`" for variant in variants))
    sets = [(name, "linear", *text(name)[:2]) for name in TEXTS]
    for name in ("pima", "spambase", "magic", "segment"):
        sets += [(name, kernel, *svmkit.add_noise(*cells(name), "flip_one", 0.3)[:2]) for kernel in KERNELS]
    for name, kernel, X, y in sets:
        jobs = {variant: partial(svmkit.compose(variant, kernel=kernel).fit, X, y) for variant in ("svm", *variants)}
        jobs["robust_svm"]()
        plain, *others = medians(jobs, seconds=0.5, pause=0).values()
        yield row(f"{name}, {kernel}", *(f"{seconds / plain:.1f}" for seconds in others))


@cache
def text(name: str) -> Text:
    train, test = (pd.read_csv(DATA / "noisy_labels" / f"{name}_{part}.csv") for part in ("train", "test"))
    words, classes = TfidfVectorizer(sublinear_tf=True, ngram_range=(1, 2), min_df=2), np.unique(train["true"])
    given, true, y_test = (classes.searchsorted(np.array(y)) for y in (train["label"], train["true"], test["label"]))
    return Text(words.fit_transform(train["text"]), given, true, words.transform(test["text"]), y_test)


@cache
def logistic(name: str) -> Any:
    """The model that cleanlab gets."""
    search = GridSearchCV(LogisticRegression(max_iter=300), {"C": [1, 10]}, cv=2, refit=False)
    return LogisticRegression(max_iter=300, **search.fit(*text(name)[:2]).best_params_)


def _gaps(names: Sequence[str], noise: Noise, seeds: Sequence[int] = SEEDS) -> Iterator[str]:
    yield from heading("data", "`svm`", "`robust_svm`", "`svm`, wrong rows dropped", "gap closed")
    for kernel in KERNELS:
        scores = np.array([[_scores(name, kernel, noise, level, seeds) for level in LEVELS] for name in names])
        lines = dict(zip(names, scores.mean(axis=1), strict=True))
        lines |= {f"mean at {level:.0%}": own for level, own in zip(LEVELS, scores.mean(axis=0), strict=True)}
        for title, (plain, robust, ideal) in (lines | {"mean": scores.mean(axis=(0, 1))}).items():
            closed = f"{(robust - plain) / (ideal - plain):.0%}" if ideal - plain > 0.01 else "little is lost"
            yield row(f"{title}, {kernel}", *_percent([plain, robust, ideal]), closed)


def _scores(name: str, kernel: str, noise: Noise, level: float, seeds: Sequence[int]) -> Array:
    plain, robust, scores = svmkit.compose(kernel=kernel), svmkit.compose("robust_svm", kernel=kernel), []
    for seed, X, X_test, y, y_test in _splits(name, seeds):
        right = (given := noise(X, y, level, seed)) == y
        fits = (plain, X, given), (robust, X, given), (plain, X[right], y[right])
        scores.append([model.fit(*data).score(X_test, y_test) for model, *data in fits])
    return np.mean(scores, axis=0)


def _confused(X: Array, y: Array, level: float, seed: int) -> Array:
    """A pair for every three classes, by the distance between their means."""
    classes, random, given = np.unique(y), np.random.default_rng(seed), y.copy()
    apart = squareform(pdist([X[y == label].mean(axis=0) for label in classes])) + np.diag([np.inf] * len(classes))
    for _ in range(len(classes) // 3):
        pair = random.permutation(np.unravel_index(apart.argmin(), apart.shape))
        given[(y == classes[pair[0]]) & (random.random(len(y)) < level)] = classes[pair[1]]
        apart[pair] = apart[:, pair] = np.inf
    return given


def _splits(name: str, seeds: Sequence[int], rare: bool = False) -> Iterator[tuple]:
    X, y = _cells(name)
    classes, sizes = np.unique(y, return_counts=True)
    for seed in seeds:
        rows = np.random.default_rng(seed).permutation(len(y))
        small = y[rows] == classes[sizes.argmin()]
        rows = rows[~small | (np.cumsum(small) <= sizes.max() / 9)] if rare else rows
        rows = np.random.default_rng(seed).permutation(rows)[:MOST_ROWS]
        yield seed, *train_test_split(X[rows], y[rows], test_size=0.3, random_state=seed, stratify=y[rows])


def _percent(shares: Any) -> list[str]:
    return [f"{100 * share:.1f}" for share in shares]


_cells = cache(cells)
