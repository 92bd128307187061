"""Fuzzy rules as a kernel's features (our own reading of Lin, Yeh, Liang, Chung and Kumar, 2006)."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np

from svmkit import (
    Array,
    Count,
    Feature,
    FeatureMap,
    Fraction,
    IncompatibleParts,
    Legend,
    Matrix,
    Positive,
    Sample,
    Search,
    memory_shortage,
)
from svmkit_plugins.kernels.rule_learning import Cluster, clusters, useful

_RULES, _RULES_PER_CLASS = 30, 10
# A rule's variances lean this far towards the whole sample's, as a small cluster's own are too narrow.
_SHRINKAGE = 0.5
# A sentence names so many of a rule's columns, and of its consequents.
_MOST_CLAUSES, _MOST_CONSEQUENTS = 8, 3
# The share of a rule's rows from which a category is stated without a qualifier.
_ALWAYS = 0.95


@dataclass(frozen=True)
class FuzzyRules(FeatureMap):
    """φₖ(x) = Πⱼ exp(−(xⱼ − meansₖⱼ)²/widthsₖⱼ²), the strength with which rule k fires

    Each rule is a cluster of the rows, within one class if there are classes. There are `rules` of them, by default
    30, or 10 for each class. A rule is pruned unless it explains a share `prune` of what the better ones leave of the
    target. A larger `width` makes the rules overlap more. The columns' units do not matter. The model keeps `means_`
    and `widths_`, with a row for each rule.

    Source: Our own reading of Lin, Yeh, Liang, Chung and Kumar, 2006.
    """

    name = "fuzzy_rules"
    examples = ("fuzzy_rules(rules=4, prune=0)",)

    rules: Count | None = None
    width: Annotated[Positive, Search([0.25, 0.35, 0.5, 0.7, 1, 1.4, 2, 3])] = 1.0
    prune: Fraction = 0.01

    def features(self, X: Matrix) -> Array:
        means, precisions = self.fitted["means"], self.fitted["widths"] ** -2.0
        X, origin = _centred(X, means.mean(axis=0))
        means = means - origin
        squares = (X * X) @ precisions.T - 2 * (X @ (precisions * means).T) + (precisions * means**2).sum(axis=1)
        return np.exp(-np.maximum(squares, 0))

    def fit(self, sample: Sample) -> Self:
        classes = 0 if sample.shares is None else len(sample.shares)
        count = min(self.rules or max(_RULES, _RULES_PER_CLASS * classes), len(sample))
        if shortage := memory_shortage(len(sample) + sample.X.shape[1] + count, count, copies=5):
            raise IncompatibleParts(f"There are too many fuzzy rules for this data: {shortage}. Lower rules.")
        X, origin = _centred(sample.X, sample.weight @ sample.X / sample.weight.sum())
        whole = Cluster.of(X, sample.weight, np.arange(len(sample)))
        # An infinite width leaves a constant column out of every rule.
        variance = np.where(whole.variance > 0, whole.variance, np.inf)
        found = clusters(X, sample.weight, sample.y * bool(classes), count, variance**-0.5)
        variances = (1 - _SHRINKAGE) * np.array([cluster.variance for cluster in found]) + _SHRINKAGE * variance
        # The product of many memberships would vanish, unless each widens with their number.
        widths = self.width * np.sqrt(variances * max(np.count_nonzero(whole.variance), 1))
        means = origin + np.array([cluster.mean for cluster in found])
        every = self.keeping(means=means, widths=widths)
        labelled = sample.take(np.flatnonzero(sample.y >= 0)) if classes else sample
        if not (self.prune and np.ptp(labelled.y)):
            return every
        targets = np.eye(classes)[labelled.y] if classes else labelled.y[:, None] / np.ptp(labelled.y)
        kept = useful(every.features(labelled.X), targets, labelled.weight, self.prune / max(classes - 1, 1))
        return self.keeping(means=means[kept], widths=widths[kept])

    @property
    def prototypes(self) -> Array:
        return self.fitted["means"]

    def in_words(self, legend: Legend) -> Iterator[str]:
        means, widths = self.fitted["means"], self.fitted["widths"]
        # The columns that set a rule apart come first.
        apart = np.abs(means - np.median(means, axis=0)) / widths.mean(axis=0)
        used = np.flatnonzero(np.isfinite(widths[0]))
        for k, consequents in enumerate(legend.coef.T):
            told: dict[str, int] = {}
            for j in used[np.argsort(-apart[k, used], kind="stable")]:
                feature = legend.features[j]
                # Of a column's categories, the commonest speaks for all.
                first = told.setdefault(name := feature.column if feature.is_indicator else feature.name, j)
                told[name] = j if means[k, j] > means[k, first] else first
            clauses = [_clause(legend.features[j], means[k, j], widths[k, j]) for j in [*told.values()][:_MOST_CLAUSES]]
            more = f" (and so on, for {len(told) - len(clauses)} more)" if len(told) > len(clauses) else ""
            yield f"Rule {k + 1}: if {' and '.join(clauses) or 'anything'}{more}, then {_effect(legend, consequents)}."


def _centred(X: Matrix, origin: Array) -> tuple[Matrix, Array]:
    """Dense rows less an origin, so that their squares keep their digits."""
    from scipy import sparse

    return (X, 0 * origin) if sparse.issparse(X) else (X - origin, origin)


def _clause(feature: Feature, mean: float, width: float) -> str:
    if feature.is_indicator:
        how = "" if mean > _ALWAYS else "mostly " if mean > 1 / 2 else "most often "
        return f"{feature.column} is {how}{feature.level}"
    return f"{feature.name} is about {feature.amount(mean)} (± {feature.distance(width)})"


def _effect(legend: Legend, consequents: Array) -> str:
    planes, effects = legend.intercept.shape[1], []
    for index in np.argsort(-np.abs(consequents), kind="stable")[:_MOST_CONSEQUENTS]:
        c, (problem, plane) = consequents[index], divmod(index, planes)
        score = f"the score for {legend.problems[problem]}" if legend.problems else legend.target.name
        where = f"plane {plane + 1} of {score}" if planes > 1 else score
        effects.append(f"{where} {'rises' if c >= 0 else 'falls'} by {legend.target.distance(abs(c))}")
    return "; ".join(effects) + ("; and so on" if len(consequents) > len(effects) else "")
