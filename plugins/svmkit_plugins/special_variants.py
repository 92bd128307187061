"""Variants for uncertain inputs, for rules that can be read, and for grades, rankings and balls."""

from svmkit import Variant
from svmkit_plugins.variants import OneClassSvm, Svm


class UncertainSvm(Variant):
    """An SVM for rows that may each be off by `radius`, within a ball or, with norm=inf, a box.

    Strengths: Convex. It guards against the worst error of a known size, and a box also drops weak columns.

    Weaknesses: With a ball it is an svm at a lower C, and it gains little against random noise. Too large a radius
    leaves w = 0.

    Source: Bertsimas, Dunn, Pawlowski and Zhuo, 2019.
    """

    name = "uncertain_svm"
    parts = {**Svm.parts, "formulation": "uncertain"}


class WassersteinSvm(Variant):
    """An SVM for the worst distribution within `radius` of the data, where flipping a label costs `kappa`.

    Strengths: Convex, and its objective bounds the mean loss under any such shift.

    Weaknesses: The bound is for the worst shift, so on usual ones it is no better than a tuned svm.

    Source: Shafieezadeh-Abadeh, Kuhn and Mohajerin Esfahani, 2019.
    """

    name = "wasserstein_svm"
    parts = {**Svm.parts, "formulation": "wasserstein", "regularizer": "none"}


class FuzzyNeuralSvm(Variant):
    """A few fuzzy rules, found by clustering and pruned, with an SVM for their consequents.

    Strengths: A curved boundary from a few dozen rules, which `svmkit inspect` prints. Time is linear in the rows.

    Weaknesses: A little less accurate than the RBF kernel. Every rule involves every column.

    Source: After Lin, Yeh, Liang, Chung and Kumar, 2006. The rules and their pruning are our own reading.
    """

    name = "fuzzy_neural_svm"
    parts = {**Svm.parts, "formulation": "margin(C=10)", "kernel": "fuzzy_rules"}


class OrdinalSvm(Variant):
    """An SVM for ordered grades: one score, and `thresholds_` between the grades.

    Strengths: It uses the order but assumes no distances, and a prediction costs more the more grades it is off.

    Weaknesses: All thresholds share one direction. The squared loss gives gross errors much weight.

    Source: Chu and Keerthi, 2007, with implicit constraints. Their own model is loss="hinge", whose linear optimum is
    w = 0 where grades overlap much.
    """

    name = "ordinal_svm"
    parts = {**Svm.parts, "formulation": "ordinal", "loss": "squared_hinge"}


class RankSvm(Variant):
    """A score that puts the rows of each group, such as a query's results, in the order of their targets.

    Strengths: It ignores how the groups differ, and the targets' scale.

    Weaknesses: The pairs grow with the square of a group's size, so large groups dominate and call for a low C.

    Source: Joachims, 2002.
    """

    name = "rank_svm"
    parts = {**Svm.parts, "formulation": "pairwise", "intercept": "none"}


class Svdd(Variant):
    """Support vector data description: the smallest ball around all but a share nu of the rows.

    Strengths: Unlike one_class_svm it does not depend on the origin, so it suits the linear and polynomial kernels too.

    Weaknesses: Under RBF it is one_class_svm, with twice the scores.

    Source: Tax and Duin, 2004.
    """

    name = "svdd"
    parts = {**OneClassSvm.parts, "formulation": "ball"}


PARTS = (UncertainSvm, WassersteinSvm, FuzzyNeuralSvm, OrdinalSvm, RankSvm, Svdd)
