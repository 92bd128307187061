"""Whether a threshold's recall, and an interval's coverage, hold on rows that the fit never saw."""

import warnings
from collections.abc import Iterator

import numpy as np
import pandas as pd
from common import DATA, heading, row
from sklearn.model_selection import train_test_split

from svmkit import TableModel, compose

_SPLITS, _MOST_ROWS = 8, 1500


def _splits(name: str) -> Iterator[list]:
    table = pd.read_csv(DATA / "tabular" / f"{name}.csv")
    size = min(2 * len(table) // 3, _MOST_ROWS)
    for seed in range(_SPLITS):
        tested = min(len(table) - size, 2 * _MOST_ROWS)
        yield train_test_split(table.iloc[:, :-1], table.target, train_size=size, test_size=tested, random_state=seed)


def _spread(values: np.ndarray) -> str:
    return f"{100 * values.mean():.1f} ± {100 * values.std():.1f}"


def recall() -> Iterator[str]:
    yield from heading("data", "kernel", "recall without", "recall at 0.9", "precision expected", "precision")
    for name in ("adult", "australian", "banknote", "diabetic_retinopathy_debrecen", "haberman", "thyroid"):
        for kernel in ("linear", "rbf"):
            found = []
            for X, new, y, truth in _splits(name):
                with warnings.catch_warnings(action="ignore"):
                    model = TableModel(compose(kernel=kernel, recall=0.9)).fit(X, y)
                    flagged, wanted = model.predict(new) == model.positive_, truth == model.positive_
                told = model.tradeoff_
                found.append([told["recall_before"], flagged[wanted].mean(), told["precision"], wanted[flagged].mean()])
            yield row(name, kernel, *map(_spread, np.transpose(found)))


def coverage() -> Iterator[str]:
    yield from heading("data", "kernel", "coverage at 0.8", "coverage at 0.9")
    for name in ("abalone", "auto_mpg", "concrete", "wine_quality_white"):
        for kernel in ("linear", "rbf"):
            found: dict[float, list[float]] = {0.8: [], 0.9: []}
            for X, new, y, truth in _splits(name):
                for share, covered in found.items():
                    model = TableModel(compose("svr", kernel=kernel, interval=share)).fit(X, y)
                    lower, upper = model.predict_interval(new).T
                    covered.append(((lower <= truth) & (truth <= upper)).mean())
            yield row(name, kernel, *map(_spread, np.array(list(found.values()))))
