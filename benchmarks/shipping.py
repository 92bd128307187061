"""LinearSVC and LinearSVR beside scikit-learn's at their defaults, and exported models beside svmkit's own."""

import warnings
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
from common import DATA, heading, medians, row
from sklearn import svm
from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer

import svmkit
from svmkit import Array, Matrix, TableModel, compose


def _table(name: str) -> tuple[pd.DataFrame, Array]:
    if name == "news":
        table = pd.read_csv(DATA / "noisy_labels" / "news_train.csv")
        return table[["text"]], table["true"].to_numpy()
    table = pd.read_csv(DATA / "tabular" / f"{name}.csv")
    return table.iloc[:, :-1], table.target.to_numpy()


def _objective(model: Any, X: Matrix, y: Array) -> float:
    w, f = np.c_[np.atleast_2d(model.coef_), model.intercept_], np.c_[X @ model.coef_.T] + model.intercept_
    if hasattr(model, "classes_"):
        errors = np.maximum(0, 1 - np.where(y[:, None] == model.classes_[-f.shape[1] :], f, -f))
    else:
        errors = abs(y - f[:, 0])
    penalty = abs(w).sum() if getattr(model, "penalty", "l2") == "l1" else (w**2).sum() / 2
    return float(penalty + model.C * (errors ** (1 + ("squared" in model.loss))).sum())


def _warns(model: Any, X: Matrix, y: Array) -> str:
    with warnings.catch_warnings(record=True, action="always") as caught:
        model.fit(X, y)
    return "warns" if any(issubclass(warning.category, ConvergenceWarning) for warning in caught) else "converges"


def linear_drop_ins() -> Iterator[str]:
    yield from heading("data", "model", "svmkit", "scikit-learn", "its time over ours", "its objective over ours")
    news, topics = _table("news")
    counts = CountVectorizer().fit_transform(news.text).astype(float)
    text, lengths = TfidfTransformer().fit_transform(counts), np.log(news.text.str.len().to_numpy())
    unscaled = {name: (X.to_numpy(float), y) for name in ("spambase", "segment", "concrete") for X, y in [_table(name)]}
    cases: list[tuple[str, Any, str, dict[str, Any]]] = [
        *(("news, TF-IDF", (text, topics), "LinearSVC", it) for it in ({}, {"loss": "hinge"}, {"penalty": "l1"})),
        ("news, TF-IDF", (text, topics), "LinearSVC", {"C": 100}),
        ("news, counts", (counts, topics), "LinearSVC", {}),
        ("news, TF-IDF", (text, lengths), "LinearSVR", {}),
        ("spambase, unscaled", unscaled["spambase"], "LinearSVC", {"loss": "hinge"}),
        ("segment, unscaled", unscaled["segment"], "LinearSVC", {}),
        ("concrete, unscaled", unscaled["concrete"], "LinearSVR", {}),
    ]
    for data, (X, y), name, arguments in cases:
        models = {home.__name__: getattr(home, name)(**arguments) for home in (svmkit, svm)}
        ends = [_warns(model, X, y) for model in models.values()]
        with warnings.catch_warnings(action="ignore"):
            ours, theirs = medians({key: partial(it.fit, X, y) for key, it in models.items()}, 1.5, 0.05).values()
        own, other = (_objective(model, X, y) for model in models.values())
        excess = f"{other / own - 1:+.0e}" + " FAILED" * (ends[0] == "warns")
        yield row(data, f"`{models['svmkit']}`", *ends, f"{theirs / ours:.1f}", excess)


def exported() -> Iterator[str]:
    from onnxruntime import InferenceSession

    yield from heading("data", "model", "MB", "labels that differ", "largest difference", "its time over svmkit's")
    cases = [("adult", "svm"), ("adult", "svm(kernel=rbf)"), ("segment", "svm(kernel=laplacian)"), ("news", "svm")]
    for name, variant in cases:
        X, y = _table(name)
        model, new = TableModel(compose(variant, probability=True)).fit(X[:3000], y[:3000]), X[-2000:]
        with TemporaryDirectory() as folder:
            svmkit.save(model, path := Path(folder) / "model.onnx", format="onnx")
            session, size = InferenceSession(path), path.stat().st_size
        feeds = {
            given.name: cells.to_numpy(float) if "double" in given.type else cells.fillna("").to_numpy(object)
            for given in session.get_inputs()
            for cells in [new[[given.name]]]
        }
        with warnings.catch_warnings(action="ignore"):
            labels, chances, scores = session.run(None, feeds)
            error = max(abs(chances - model.predict_proba(new)).max(), abs(scores - model.decision_function(new)).max())
            times = medians({"ours": partial(model.predict_proba, new), "onnx": partial(session.run, None, feeds)}, 1.5)
            wrong = (labels != model.predict(new)).sum()
        yield row(
            name, f"`{variant}`", f"{size / 1e6:.2f}", wrong, f"{error:.0e}", f"{times['onnx'] / times['ours']:.1f}"
        )
