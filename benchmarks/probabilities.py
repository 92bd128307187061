"""Probabilities beside those of LIBSVM's method."""

import warnings
from collections.abc import Callable, Iterator
from functools import partial
from itertools import combinations
from typing import Any

import numpy as np
from common import cells, heading, row
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import make_classification
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import KFold, train_test_split
from sklearn.svm import SVC

import svmkit
from svmkit import Array
from svmkit.fitting.calibration import coupled

# Each set's training rows. Up to 2,000 others are the test rows.
SETS = {
    "sonar": 120, "australian": 400, "spambase": 800,
    "thyroid": 1200, "synthetic, 4% rare": 1000,
    "vehicle": 500, "segment": 700, "letter": 1500,
}  # fmt: skip
VARIANTS = ("nu_svm(nu=0.04)", "ls_svm", "robust_svm", "twin_svm", "gepsvm", "improved_gepsvm")
SEEDS = range(3)
Method = Callable[[Array, Array, Array], Array]


def split(name: str, seed: int) -> list[Array]:
    synthetic = partial(make_classification, 3000, 15, n_informative=6, weights=[0.96], flip_y=0, random_state=7)
    X, y = synthetic() if name.startswith("synthetic") else cells(name)
    y, rows = np.unique(y, return_inverse=True)[1], SETS[name]
    return train_test_split(X, y, train_size=rows, test_size=min(len(y) - rows, 2000), stratify=y, random_state=seed)


def own(model: Any, X: Array, y: Array, new: Array) -> Array:
    return clone(model).set_params(probability=True, random_state=0).fit(X, y).predict_proba(new)


def by_libsvms_method(model: Any, X: Array, y: Array, new: Array) -> Array:
    """For a model that LIBSVM lacks: scikit-learn's Platt scaling for each pair, on its own folds, and coupling."""
    later = []
    for pair in combinations(np.unique(y), 2):
        rows = np.isin(y, pair)
        platt = CalibratedClassifierCV(model, cv=KFold(5, shuffle=True, random_state=0), ensemble=False)
        later.append(platt.fit(X[rows], y[rows]).predict_proba(new)[:, 1])
    return coupled(np.transpose(later), y.max() + 1)


def losses(method: Method, name: str) -> Array:
    """The log loss and the Brier score, as means over the splits."""
    found = []
    for seed in SEEDS:
        X, new, y, truth = split(name, seed)
        with warnings.catch_warnings(action="ignore"):
            chances = method(X, y, new)
        right = truth[:, None] == np.arange(chances.shape[1])
        found.append([-np.log(chances[right]).mean(), ((chances - right) ** 2).sum(axis=1).mean()])
    return np.mean(found, axis=0)


def shown(ratios: Array) -> str:
    return " / ".join(f"{ratio:.2f}" for ratio in ratios)


def calibration() -> Iterator[str]:
    settings: dict[str, dict[str, Any]] = {
        "RBF": {},
        "RBF, C = 0.1": {"C": 0.1},
        "linear, balanced": {"kernel": "linear", "class_weight": "balanced"},
    }
    yield from heading("log loss / Brier score ÷ LIBSVM's", *settings)
    for name in SETS:
        pairs = [
            [losses(partial(own, kind(**given)), name) for kind in (svmkit.SVC, SVC)] for given in settings.values()
        ]
        yield row(name, *(shown(ours / theirs) for ours, theirs in pairs))


def variant_calibration() -> Iterator[str]:
    yield from heading("log loss / Brier score ÷ that of LIBSVM's method", "mean of the sets", "worst set")
    for variant in VARIANTS:
        model = svmkit.compose(variant, kernel="rbf" if variant.startswith(("nu", "ls")) else "linear")
        methods = partial(own, model), partial(by_libsvms_method, model)
        ratios = np.array([losses(methods[0], name) / losses(methods[1], name) for name in SETS if name != "letter"])
        yield row(f"`{variant}`", shown(ratios.mean(axis=0)), shown(ratios.max(axis=0)))


def confidence() -> Iterator[str]:
    """On letter, trained without its last three classes."""
    yield from heading("letter", "AUC of confidence, right against wrong", "unseen letters given 0.7", "given 0.9")
    X, new, y, truth = split("letter", 0)
    for name, kind in (("svmkit", svmkit.SVC), ("LIBSVM", SVC)):
        with warnings.catch_warnings(action="ignore"):
            chances = own(kind(), X[y < 23], y[y < 23], new)
        top, seen = chances.max(axis=1), truth < 23
        auc = roc_auc_score((chances.argmax(axis=1) == truth)[seen], top[seen])
        yield row(name, f"{auc:.2f}", *(f"{np.mean(top[~seen] >= level):.1%}" for level in (0.7, 0.9)))
