"""`inspect`: what a fitted model is, and which of the table's own columns and words matter to it."""

from dataclasses import asdict
from typing import Any

import numpy as np

from svmkit.base.arrays import Array, dense
from svmkit.base.errors import InputError
from svmkit.estimators.drop_in import DropIn
from svmkit.estimators.model import Model
from svmkit.estimators.table import TableModel, preprocessing_of, unwrapped
from svmkit.estimators.table.roles import task_of_model
from svmkit.fitting.predictor import Predictor
from svmkit.fitting.recipe import SLOTS
from svmkit.parts import spec
from svmkit.parts.legend import Legend
from svmkit.parts.multiclass import checked_coding
from svmkit.workflows.judging.cases import INLIERS, OUTLIERS, Cases, by_output, fitted, labels_of
from svmkit.workflows.judging.importance import Importance, prototypes, slopes
from svmkit.workflows.judging.inputs import Inputs

_WORDS_PER_CLASS, _RIVALS_NAMED = 15, 3
# Arguments that change what a model learns or answers, though they are no part's.
_OPTIONS = ("class_weight", "probability", "recall", "positive", "interval")
# What some models learn beside their planes.
_LEARNT = ("threshold_", "noise_", "half_width_")


def inspect(model: Any, X: Any = None, y: Any = None, groups: Any = None) -> dict[str, Any]:
    """Say what a fitted model is, and what matters to it. The result is what `svmkit inspect --json` prints.

    The arguments are those of `evaluate`. With rows, a column's importance is how much worse the model gets when
    that column is shuffled, so give rows that it has not seen. Without rows, it is judged from the model alone.

    >>> inspect(model, X_test, y_test)["importance"][0]
    {'column': 'age', 'importance': 0.071, 'std': 0.006, 'effect': 'high → ill; low → well'}
    """
    if each := by_output(model := fitted(model), y):
        return {"outputs": [inspect(own, X, column, groups) for own, column in each]}
    estimator, inputs = unwrapped(model), Inputs(model)
    composed = estimator.composed() if isinstance(estimator, DropIn) else estimator
    predictor = composed.record().predictor if isinstance(composed, Model) else None
    if predictor is None and (X is None or not isinstance(model, TableModel)):
        raise InputError(
            f"A {type(estimator).__name__} is not one of svmkit's models. Put it in a TableModel and give some rows, "
            "or use sklearn.inspection."
        )
    found, towards = _table(model, inputs), {}
    if predictor is not None:
        outcomes = ["lower", "higher"] if composed.task.ordered else found["classes"] or [OUTLIERS, INLIERS]
        problems = [] if composed.task.ordered else _problems(predictor, outcomes)
        legend = Legend(inputs, inputs.target, problems, predictor.coef, predictor.intercept, predictor.centres)
        found |= _composition(composed, predictor, inputs.target.scale)
        found["description"] = [*predictor.formulation.in_words(legend), *predictor.kernel.in_words(legend)]
        if predictor.kernel.pairwise or (X is None and not (predictor.linear or prototypes(predictor) is not None)):
            return found | {"importance_by": None, "importance": [], "words": []}
        if predictor.linear or (inputs.encoders and predictor.centres is not None):
            towards = _class_slopes(predictor, outcomes)
    cases = None if X is None else Cases.of(model, X, y, groups, needs_target=False)
    importance = Importance.of(estimator, predictor, inputs, cases)
    linear = towards if predictor is not None and predictor.linear else {}
    ranked = [
        {"column": str(inputs.names[k]), "importance": mean, "std": deviation, "effect": _effect(linear, inputs, k)}
        for k, mean, deviation in zip(*(field.tolist() for field in importance[1:]), strict=True)
    ]
    return found | {"importance_by": importance.measure, "importance": ranked, "words": _words(towards, inputs)}


def _table(model: Any, inputs: Inputs) -> dict[str, Any]:
    """What the model predicts, and from which columns."""
    widths = np.diff(inputs.bounds[: len(inputs.encoders) + 1]).tolist()
    return {
        "task": str(task_of_model(model)),
        "target": inputs.target.column if preprocessing_of(model) else None,
        "classes": labels_of(model),
        "n_columns": len(inputs.names),
        "n_features": len(inputs),
        "columns": [{"column": inputs.names[k], "holds": inputs.kind(k), "features": n} for k, n in enumerate(widths)],
    }


def _composition(model: Model, predictor: Predictor, unit: float) -> dict[str, Any]:
    """`unit` is that of the scores, in the target's own."""
    recipe, record, arguments = model.recipe(), model.record(), model.get_params(deep=False)
    # The fitted kernel has the number that a word such as gamma=scale stood for.
    parts = {kind: getattr(recipe, kind) for kind in SLOTS if kind != "solver"}
    parts |= {"kernel": predictor.kernel, "multiclass": predictor.multiclass}
    named = {kind: str(part) for kind, part in parts.items() if part}
    values: dict[str, Any] = {name: it for name, it in recipe.formulation.arguments().items() if isinstance(it, float)}
    values |= {name: it for name in _OPTIONS if (it := arguments.get(name)) is not None and it is not False}
    learnt = {name[:-1]: np.asarray(getattr(model, name)) for name in _LEARNT if hasattr(model, name)}
    learnt |= predictor.formulation.fitted
    if "threshold" in learnt:
        values["positive"] = str(model.positive_)
    if "half_width" in learnt:
        learnt["half_width"] = np.squeeze(learnt["half_width"] * unit)
    support = record.support_ if predictor.centres is None else predictor.centres
    return {
        "variant": recipe.variant.name,
        "parts": named | {"constraints": list(map(str, recipe.constraints))},
        "values": {name: it if isinstance(it, int | float | str) else spec.write(it) for name, it in values.items()},
        "report": record.report_ and {name: it for name, it in asdict(record.report_).items() if name != "history"},
        "support_vectors": None if support is None else int(support.shape[0]),
        "learnt": {name: values.tolist() for name, values in learnt.items()},
    }


def _problems(predictor: Predictor, outcomes: list[str]) -> list[str]:
    """What a positive score means in each problem."""
    coding = checked_coding(predictor.multiclass, len(outcomes))
    return [
        f"{' or '.join(sides[0])}, not {' or '.join(sides[1]) if len(sides[1]) < _RIVALS_NAMED else 'another class'}"
        for own in map(slice, coding.indptr[:-1], coding.indptr[1:])
        if (sides := [[outcomes[k] for k in coding.indices[own][sign * coding.data[own] > 0]] for sign in (1, -1)])
    ]


def _class_slopes(predictor: Predictor, outcomes: list[str]) -> dict[str, Array]:
    """For each class, or for lower and higher, how far a unit of each feature moves a row towards it.

    That is the mean over the problems which the class has a side in.
    """
    signs = checked_coding(predictor.multiclass, len(outcomes)).sign().T
    if predictor.intercept.shape != (signs.shape[1], 1):
        return {}
    return dict(zip(outcomes, dense(signs @ slopes(predictor)) / abs(signs).sum(axis=1)[:, None], strict=True))


def _effect(towards: dict[str, Array], inputs: Inputs, column: int) -> str | None:
    """Which way a column of numbers or categories moves a linear model."""
    own, outcomes = inputs.features_of(column), list(towards)
    if not (towards and np.any(weights := np.array([slope[own] for slope in towards.values()]))):
        return None
    if inputs.kind(column) == "numbers":
        return f"high → {outcomes[weights.argmax()]}; low → {outcomes[weights.argmin()]}"
    if inputs.kind(column) != "categories" or weights.shape[1] < 2:
        return None
    weights = weights - weights.mean(axis=1, keepdims=True)
    strongest = np.argsort(-weights.max(axis=1), kind="stable")[:2]
    return "; ".join(f"{inputs[own.start + int(weights[k].argmax())].level} → {outcomes[k]}" for k in strongest)


def _words(towards: dict[str, Array], inputs: Inputs) -> list[dict[str, Any]]:
    """In each column of text, the words that speak most for each outcome."""
    found = []
    for own in (inputs.features_of(k) for k in range(len(inputs.encoders)) if inputs.kind(k) == "text"):
        for outcome, slope in towards.items():
            for j in (own.start + np.argsort(-slope[own], kind="stable")[:_WORDS_PER_CLASS]).tolist():
                entry = {"column": inputs[j].column, "word": inputs[j].level, "for": outcome, "weight": float(slope[j])}
                found += [entry] * bool(slope[j] > 0)
    return found
