"""How much each of the table's own columns matters to a model. All of a column's features are shuffled together."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.linalg import norm
from sklearn.inspection import permutation_importance
from sklearn.utils import check_array

from svmkit.base.arrays import Array, Matrix, dense
from svmkit.data.spread import Spread
from svmkit.data.targets import has_target
from svmkit.estimators.ranking_scores import pairwise_accuracy
from svmkit.estimators.table.roles import positions_of
from svmkit.estimators.validation import as_input_errors
from svmkit.fitting.predictor import Predictor
from svmkit.parts.kernel import FeatureMap
from svmkit.workflows.judging.cases import Cases
from svmkit.workflows.judging.evaluation import rocs
from svmkit.workflows.judging.inputs import Inputs
from svmkit.workflows.tables.predicting import without_names

# Each shuffle of each column is a prediction of all rows, so these bound the time.
MOST_COLUMNS, _MOST_ROWS, _MOST_CENTRES, _SHUFFLES = 100, 2000, 500, 5
MEASURES = {
    "auc": "the drop in AUC when the column is shuffled",
    "rmse": "the rise in RMSE when the column is shuffled",
    "mae": "the rise in the mean absolute error when the column is shuffled",
    "pairwise_accuracy": "the drop in pairwise accuracy when the column is shuffled",
    "scores": "how far the scores move when the column is shuffled",
    "support_vectors": "how far the scores move when the column is shuffled among the support vectors, or rules",
    "weights": "the size of the column's weights",
}


class Importance(NamedTuple):
    """A key of `MEASURES`; the columns' positions, the most important first; and each one's mean and deviation."""

    measure: str
    columns: Array
    means: Array
    deviations: Array

    @classmethod
    def of(cls, estimator: Any, predictor: Predictor | None, inputs: Inputs, cases: Cases | None) -> "Importance":
        """On these rows, or else from the model alone. Of a wide table, the columns with the largest weights."""
        sloped = predictor is not None and (predictor.linear or predictor.centres is not None)
        sizes = _weights(slopes(predictor), inputs) if predictor and sloped else np.ones(len(inputs.names))
        columns = np.argsort(-sizes, kind="stable")[: None if predictor is None else MOST_COLUMNS]
        if cases is not None:
            measure, rows, merit = _on_cases(cases)
        elif predictor is None or (rows := prototypes(predictor)) is None or not rows.shape[0]:
            return cls("weights", columns, sizes[columns], np.zeros(len(columns)))
        else:
            rows = rows[:: 1 + rows.shape[0] // _MOST_CENTRES]
            measure, merit = "support_vectors", _nearness(predictor.scores, rows)
        means, deviations = _shuffled(estimator, rows, [inputs.features_of(k) for k in columns], merit)
        order = np.argsort(-means, kind="stable")
        return cls(measure, columns[order], means[order], deviations[order])


def prototypes(predictor: Predictor) -> Matrix | None:
    """The rows that a model keeps, which stand in for its data."""
    return predictor.kernel.prototypes if isinstance(predictor.kernel, FeatureMap) else predictor.centres


def slopes(predictor: Predictor) -> Matrix:
    """Planes × features. With a kernel, Σ coef·centre, which is about the slope at 0: for text, at an empty one."""
    return predictor.coef if predictor.centres is None else sparse.csr_array(predictor.coef) @ predictor.centres


def _weights(coef: Matrix, inputs: Inputs) -> Array:
    """About the standard deviation of each column's term in the scores, if numbers are scaled and categories even."""
    squares = np.ravel((coef * coef).mean(axis=0))
    if not inputs.encoders:
        return np.sqrt(squares)
    variances = []
    for k in range(len(inputs.names)):
        own, kind = inputs.features_of(k), inputs.kind(k)
        if kind == "categories" and own.stop > own.start:
            variances.append(dense(coef[:, own]).var(axis=1).mean())
        else:
            # A text's features have length 1 in all.
            variances.append(squares[own].sum() / max(1, (own.stop - own.start) * (kind == "text")))
    return np.sqrt(variances)


def _on_cases(cases: Cases) -> tuple[str, Matrix, Callable[[Matrix], float]]:
    """The measure that suits the rows, some of the rows, and the merit of a shuffled copy of those."""
    known = cases.right is not None and has_target(cases.right).any()
    cases = _some(cases.labelled() if known else cases)
    with as_input_errors():
        X = check_array(cases.X, accept_sparse="csr", dtype=np.float64, ensure_all_finite=False)
    cases = replace(cases, X=X, estimator=(estimator := without_names(cases.estimator)))
    if known and (right := cases.right) is not None:
        if positions := positions_of(estimator):
            return "mae", X, lambda X: -float(np.abs(positions(estimator.predict(X)) - positions(right)).mean())
        if (groups := cases.groups) is not None:
            measured = partial(pairwise_accuracy, right, weights=np.ones(len(right)), groups=groups)
            if np.isnan(measured(right)):
                return "scores", X, _nearness(estimator.predict, X)
            return "pairwise_accuracy", X, lambda X: measured(estimator.predict(X))
        if cases.classes is None:
            return "rmse", X, lambda X: -_distance(replace(cases, X=X).predicted(), right)
        is_class = right[:, None] == np.array(cases.classes)

        def auc(X: Matrix) -> float:
            scores = replace(cases, X=X).scores()
            areas = np.array([] if scores is None else [counts.roc_auc for counts in rocs(scores, is_class).values()])
            return float(np.nanmean(areas)) if np.isfinite(areas).any() else np.nan

        if np.isfinite(auc(X)):
            return "auc", X, auc
    if cases.classes is None:
        return "scores", X, _nearness(lambda X: replace(cases, X=X).predicted(), X)
    return "scores", X, _nearness(getattr(estimator, "decision_function", None) or estimator.predict_proba, X)


def _some(cases: Cases) -> Cases:
    """At most `_MOST_ROWS`. The largest classes give up rows first, which leaves the AUC as it is."""
    if len(cases) <= _MOST_ROWS:
        return cases
    rows = np.random.default_rng(0).permutation(len(cases))
    if cases.right is not None and cases.classes is not None:
        rows = rows[np.argsort(cases.right[rows], kind="stable")]
        rank = np.arange(len(rows)) - np.searchsorted(cases.right[rows], cases.right[rows])
        rows = rows[np.argsort(rank, kind="stable")]
    return cases.take(rows[:_MOST_ROWS])


def _nearness(scores: Callable[[Matrix], Array], X: Matrix) -> Callable[[Matrix], float]:
    before = scores(X)
    return lambda shuffled: -_distance(scores(shuffled), before)


def _distance(first: Array, second: Array) -> float:
    """The root mean square. BLAS scales the values, so that their squares cannot overflow."""
    return float(norm((first - second).ravel()) / np.sqrt(first.size))


def _shuffled(estimator: Any, X: Matrix, columns: list[slice], merit: Callable[[Matrix], float]) -> tuple[Array, Array]:
    """scikit-learn shuffles single columns. So it is given, for each of ours, the row that each cell comes from."""
    everyone = np.arange(X.shape[0])

    def scorer(_: Any, sources: Array, __: Any) -> float:
        if not (moved := (sources != everyone[:, None]).any(axis=0)).any():
            return merit(X)
        own = np.zeros(X.shape[1], bool)
        own[columns[k := int(moved.argmax())]] = True
        others = X[sources[:, k]]
        return merit(
            sparse.csr_array(X.multiply(~own) + others.multiply(own))
            if sparse.issparse(X)
            else np.where(own, others, X)
        )

    sources = np.repeat(everyone[:, None], len(columns), axis=1)
    # Its own deviation overflows for a huge target.
    with np.errstate(over="ignore"):
        found = permutation_importance(
            estimator, sources, everyone, scoring=scorer, n_repeats=_SHUFFLES, random_state=0
        )
    spreads = [Spread.of(own + 0.0, np.ones(_SHUFFLES)) for own in found.importances]
    return np.array([it.mean for it in spreads]), np.array([it.deviation for it in spreads])
