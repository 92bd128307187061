"""How well `audit` finds wrong labels, beside the out-of-fold fits that a user would take instead."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from cleanlab.rank import get_label_quality_scores
from common import cells, heading, row
from noisy_labels import TEXTS, logistic, text
from sklearn.calibration import CalibratedClassifierCV
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score
from sklearn.model_selection import KFold, StratifiedKFold, cross_val_predict
from sklearn.preprocessing import scale
from sklearn.svm import SVC, SVR

import svmkit
from svmkit import Array

SETS = ("heart_statlog", "ionosphere", "sonar", "pima", "wdbc", "banknote")
SEEDS = range(5)
RANKERS = ("`audit`", "`SVC`'s margin", "cleanlab")


def audit_scores(X: Array, y: Array, task: str) -> Array:
    """Higher for a row that is listed earlier."""
    return -np.argsort(svmkit.audit(X, y, task=task).rows)


def suspicions(X: Array, y: Array) -> list[Array]:
    """Each of the RANKERS' scores, for the labels 0 and 1."""
    folds = StratifiedKFold(5, shuffle=True, random_state=0)
    margins = (2 * y - 1) * cross_val_predict(SVC(), X, y, cv=folds, method="decision_function")
    platt = CalibratedClassifierCV(SVC(), cv=folds, ensemble=False)
    quality = get_label_quality_scores(y, cross_val_predict(platt, X, y, cv=folds, method="predict_proba"))
    return [audit_scores(X, y, "classification"), -margins, -quality]


def two_classes(name: str) -> tuple[Array, Array]:
    X, labels = cells(name)
    return X, np.unique(labels, return_inverse=True)[1]


def precisions(name: str, level: float, seed: int) -> list[float]:
    X, y, wrong = svmkit.add_noise(*two_classes(name), "flip", level, random_state=seed)
    return [average_precision_score(wrong, scores) for scores in suspicions(X, y)]


def formatted(name: str, values: Any, pattern: str = ".3f") -> str:
    return row(name, *(format(value, pattern) for value in values))


def wrong_labels() -> Iterator[str]:
    yield from heading("average precision, 20% flipped", *RANKERS)
    means = []
    for name in SETS:
        means.append(np.mean([precisions(name, 0.2, seed) for seed in SEEDS], axis=0))
        yield formatted(name, means[-1])
    yield formatted("mean", np.mean(means, axis=0))


def rare_class() -> Iterator[str]:
    """One class is thinned to a twentieth of up to 2,000 rows, and 2% of all labels are flipped."""
    yield from heading("average precision, rare class", "`audit`", "logistic regression")
    means = []
    for name in ("pima", "wdbc", "banknote", "diabetic_retinopathy_debrecen", "magic"):
        (X, y), found = two_classes(name), []
        for seed in SEEDS:
            rows = thinned(y, 19, seed, most=1900)
            A, given, wrong = svmkit.add_noise(X[rows], y[rows], "flip", 0.02, random_state=seed)
            doubt = 1 - held_out(LogisticRegression(), A, given)[np.arange(len(given)), given]
            found.append([average_precision_score(wrong, s) for s in (audit_scores(A, given, "classification"), doubt)])
        means.append(np.mean(found, axis=0))
        yield formatted(name, means[-1])
    yield formatted("mean", np.mean(means, axis=0))


def real_mistakes() -> Iterator[str]:
    """cleanlab gets a logistic regression, and the best of its three measures."""
    yield from heading("average precision, real mistakes", "`audit`", "cleanlab")
    for name in TEXTS:
        X, given, true, *_ = text(name)
        chances, measures = (
            held_out(logistic(name), X, given),
            ("self_confidence", "normalized_margin", "confidence_weighted_entropy"),
        )
        theirs = [-get_label_quality_scores(given, chances, method=measure) for measure in measures]
        ours, *others = (
            average_precision_score(given != true, s) for s in (audit_scores(X, given, "classification"), *theirs)
        )
        yield formatted(name, [ours, max(others)])


def held_out(model: Any, X: Any, y: Array) -> Array:
    return cross_val_predict(model, X, y, cv=StratifiedKFold(5, shuffle=True, random_state=0), method="predict_proba")


def thinned(y: Array, ratio: int, seed: int, most: int | None = None) -> Array:
    """The larger class's rows, and one of the smaller's for every `ratio` of them."""
    small, random = y == np.bincount(y).argmin(), np.random.default_rng(seed)
    rare = random.permutation(np.flatnonzero(small))
    large = np.sort(random.permutation(np.flatnonzero(~small))[:most])
    return np.r_[large, rare[: len(large) // ratio]]


def small_class() -> Iterator[str]:
    """No label is changed, and one class is thinned to a tenth of the rows. A fair list has a tenth of it too."""
    yield from heading("the small class's share of the first tenth", *RANKERS)
    for name in ("pima", "heart_statlog", "ionosphere"):
        (X, y), shares = two_classes(name), []
        for seed in SEEDS:
            small, rows = np.bincount(y).argmin(), thinned(y, 9, seed)
            firsts = [np.argsort(-scores)[: len(rows) // 10] for scores in suspicions(X[rows], y[rows])]
            shares.append([np.mean(y[rows][first] == small) for first in firsts])
        yield formatted(name, np.mean(shares, axis=0), ".0%")


def wrong_targets() -> Iterator[str]:
    """A tenth of the targets of 1,000 rows move up or down by 1 to 3 standard deviations."""
    yield from heading("average precision, 10% moved", "`audit`", "`SVR`'s residual")
    for name in ("abalone", "wine_quality_white"):
        (X, targets), found = cells(name), []
        for seed in SEEDS:
            random = np.random.default_rng(seed)
            rows, wrong = random.permutation(len(X))[:1000], np.arange(1000) < 100
            y = scale(targets[rows].astype(float)) + wrong * random.choice([-1, 1], 1000) * random.uniform(1, 3, 1000)
            residuals = np.abs(y - cross_val_predict(SVR(), X[rows], y, cv=KFold(5, shuffle=True, random_state=0)))
            found.append(
                [average_precision_score(wrong, s) for s in (audit_scores(X[rows], y, "regression"), residuals)]
            )
        yield formatted(name, np.mean(found, axis=0))
