"""Variants: each names its parts, and has no code of its own. The docstrings are the catalogue."""

from svmkit import Variant


class Svm(Variant):
    """The soft-margin support vector classifier.

    Strengths: A sound default, with few support vectors, that random label flips hardly hurt.

    Weaknesses: A wrong row that lies far out can move the boundary without limit.

    Source: Cortes and Vapnik, 1995.
    """

    name = "svm"
    parts = {"formulation": "margin", "loss": "hinge", "regularizer": "l2", "kernel": "linear"}


class Svr(Variant):
    """Support vector regression, which ignores errors within epsilon.

    Strengths: Few support vectors, and each wrong target has only a bounded influence.

    Weaknesses: C and epsilon depend on the target's units.

    Source: Drucker et al., 1997.
    """

    name = "svr"
    parts = {**Svm.parts, "formulation": "residual", "loss": "epsilon_insensitive"}


class NuSvm(Variant):
    """An SVM in which nu is the largest share of margin errors, and the smallest share of support vectors.

    Strengths: nu is a share of the rows, so it is easier to choose than C.

    Weaknesses: nu must be at most twice the smaller class's share, and too low a nu leaves no margin.

    Source: Schölkopf et al., 2000.
    """

    name = "nu_svm"
    parts = {**Svm.parts, "formulation": "nu_margin"}


class NuSvr(Variant):
    """Support vector regression that finds its own epsilon, leaving a share nu of the rows outside the tube.

    Strengths: The tube adapts to the noise.

    Weaknesses: C still depends on the target's units.

    Source: Schölkopf et al., 2000.
    """

    name = "nu_svr"
    parts = {**Svm.parts, "formulation": "nu_residual"}


class OneClassSvm(Variant):
    """An outlier detector: a boundary around all but a share nu of the rows.

    Strengths: It needs no labels.

    Weaknesses: It is sensitive to gamma, and outliers among the training rows shape it; a weighting helps.

    Source: Schölkopf et al., 2001.
    """

    name = "one_class_svm"
    parts = {**Svm.parts, "formulation": "one_class", "kernel": "rbf", "intercept": "none"}


class LsSvm(Variant):
    """The least-squares SVM, which is one linear system.

    Strengths: Exact, in a time that does not depend on C.

    Weaknesses: Every row is a support vector, outliers have a large influence, and a kernel's whole matrix is held in
    memory.

    Source: Suykens and Vandewalle, 1999.
    """

    name = "ls_svm"
    parts = {**Svm.parts, "loss": "squared", "solver": "direct"}


class LsSvr(Variant):
    """Least-squares regression: ridge regression with a free intercept.

    Strengths: Exact, and efficient under Gaussian noise.

    Weaknesses: The same as ls_svm.

    Source: Suykens and Vandewalle, 1999.
    """

    name = "ls_svr"
    parts = {**LsSvm.parts, "formulation": "residual"}


class ProximalSvm(Variant):
    """The least-squares SVM with a penalized intercept, and a kernel's columns as features.

    Strengths: Exact, and any kernel will do, even an indefinite one.

    Weaknesses: The same as ls_svm, and it depends on where the origin is.

    Source: Fung and Mangasarian, 2001.
    """

    name = "proximal_svm"
    parts = {**LsSvm.parts, "formulation": "proximal", "intercept": "penalized"}


class FuzzySvm(Variant):
    """An SVM in which rows count less the farther they are from their class's centre.

    Strengths: It discounts outliers, and stays convex.

    Weaknesses: It also discounts the rim of a class that is not one round cloud. The weights lower the effective C.

    Source: Lin and Wang, 2002.
    """

    name = "fuzzy_svm"
    parts = {**Svm.parts, "weighting": "class_center"}


class FuzzySvr(Variant):
    """Support vector regression in which rows count less the more their targets differ from their neighbours'.

    Strengths: It discounts wrong targets, and stays convex.

    Weaknesses: It discounts true peaks too, and finding neighbours takes quadratic time.

    Source: Lin and Wang, 2004. The membership is svmkit's interpretation.
    """

    name = "fuzzy_svr"
    parts = {**Svr.parts, "weighting": "class_center"}


class WeightedSvm(Variant):
    """An SVM whose rows are weighted by possibilistic clustering of each class.

    Strengths: Its centres are themselves robust, so a few far rows do not move them.

    Weaknesses: It assumes one cluster for each class, and each of its rounds is a pass over the class's kernel matrix.

    Source: Yang, Song and Wang, 2007.
    """

    name = "weighted_svm"
    parts = {**Svm.parts, "weighting": "kpcm"}


class RsvmPdprox(Variant):
    """A robust classifier: the bounded rescaled hinge, by half-quadratic rounds over PDProx.

    Strengths: Rows far on the wrong side lose their influence. Its sparsity is in support vectors; for sparse
    coefficients, compose it with l1.

    Weaknesses: Slow and not convex. It starts from the hinge's fit, so it can inherit that fit's mistakes.

    Source: Singla, Ghosh and Shukla, 2020. That their rescaled α-hinge is the rescaled hinge, with α as its dual
    variable, is our own reading.
    """

    name = "rsvm_pdprox"
    parts = {**Svm.parts, "loss": "rescaled_hinge", "regularizer": "l2_norm", "solver": "hq(inner=pdprox)"}


class RobustSvm(Variant):
    """A classifier for data that is known only to be dirty: it corrects the labels, and gives up far-out wrong rows.

    Strengths: It learns how often each class is labelled as each other, which `noise_` then holds, and learns more from
    a few checked labels. Wrong rows that lie far out do not move it, and clean data costs it little. `weights_` is 0
    for the labels that it gave up. gamma="scale" leaves out rows that are over four times as far out as the median row.

    Weaknesses: Not convex, and several times as slow as svm. Where classes overlap much, it cannot tell wrong labels
    from the overlap. Without checked labels, it misses mistakes that the columns predict, as those of a rule are.

    Source: svmkit's own choice of parts. The ramp loss is from Collobert, Sinz, Weston and Bottou, 2006.
    """

    name = "robust_svm"
    parts = {**Svm.parts, "loss": "ramp(cap=5)", "label_noise": "transition", "solver": "hq(start=leverage)"}
    screen = "leverage"


class RobustSvr(Variant):
    """A regressor for data that is known only to be dirty: it gives up targets that are far from the fit.

    Strengths: Gross errors in the target do not move it, and the target's units do not matter. `weights_` is 0 for
    the rows that it gave up.

    Weaknesses: Not convex. It also gives up true values in a long tail, so it fits the bulk and not the mean.

    Source: svmkit's own choice of parts.
    """

    name = "robust_svr"
    parts = {
        **Svm.parts,
        "formulation": "scaled_residual",
        "loss": "epsilon_ramp(cap=3.5)",
        "solver": "hq(start=leverage)",
    }
    screen = "leverage"


class TransductiveSvm(Variant):
    """An SVM that also learns from unlabelled rows, by putting its boundary where they are few.

    Strengths: Far better than svm with few labels, if the classes are clusters with a gap between them.

    Weaknesses: Not convex. Where the unlabelled rows show no gap, it only fits the labelled ones. It assumes that those
    have the class shares of the others, unless positive_fraction says otherwise.

    Source: Joachims, 1999; solved as by Collobert, Sinz, Weston and Bottou, 2006.
    """

    name = "transductive_svm"
    parts = {**Svm.parts, "formulation": "transductive", "constraints": ["balance"], "solver": "cccp"}


class PinTsvm(Variant):
    """A transductive SVM for few labels of which some are wrong: the truncated pinball loss, with a cap.

    Strengths: It can give up a label that the unlabelled rows contradict. With solver="cccp(inner=sgd)" it is
    the paper's method for large data.

    Weaknesses: The same as transductive_svm, and three more hyperparameters.

    Source: After Singla, Ghosh and Shukla, 2021. The cap, and the ramp for unlabelled rows, are svmkit's
    interpretation.
    """

    name = "pin_tsvm"
    parts = {**TransductiveSvm.parts, "loss": "truncated_pinball(tau=0.02, cap=1.2)"}


class TwinSvm(Variant):
    """Two planes, each near one class and away from the other.

    Strengths: It separates classes that lie along crossing planes, which no single plane can. Where they cross
    near their middles, that takes a small C.

    Weaknesses: The squared fit is sensitive to outliers, and a kernel's whole matrix is held in memory.

    Source: Jayadeva, Khemchandani and Chandra, 2007.
    """

    name = "twin_svm"
    parts = {**Svm.parts, "formulation": "twin", "regularizer": "l2(strength=0.01)", "intercept": "penalized"}


class PinTwinSvm(Variant):
    """The twin SVM with the pinball loss.

    Strengths: Steadier than twin_svm under noise in the features.

    Weaknesses: The same as twin_svm, and one more hyperparameter.

    Source: The twin SVM of Jayadeva, Khemchandani and Chandra, 2007, under another loss.
    """

    name = "pin_twin_svm"
    parts = {**TwinSvm.parts, "loss": "pinball"}


class TwinSvr(Variant):
    """The mean of a lower and an upper bound on the target.

    Strengths: Its planes give a band as well as a prediction.

    Weaknesses: The squared fit follows gross outliers in the target, and a kernel's whole matrix is held in memory.

    Source: Peng, 2010.
    """

    name = "twin_svr"
    parts = {**TwinSvm.parts, "formulation": "twin_bounds"}


class ResTsvr(Variant):
    """Twin support vector regression with the bounded rescaled hinge and a ridge, by half-quadratic rounds.

    Strengths: A target far beyond a bound no longer moves it, and the ridge keeps a kernel's fit smooth.

    Weaknesses: Its squared fit is unbounded, so gross outliers in the target still move it; fit_loss="welsch"
    fixes that. Not convex, and a kernel's whole matrix is held in memory.

    Source: Singla, Ghosh, Shukla and Pedrycz, 2020.
    """

    name = "res_tsvr"
    parts = {**TwinSvr.parts, "loss": "rescaled_hinge", "regularizer": "l2(strength=0.1)", "solver": "hq"}


class Gepsvm(Variant):
    """Two planes from generalised eigenvalue problems.

    Strengths: It separates crossing planes, and has no C to tune.

    Weaknesses: It has no margin, so it is weak on classes that are round clusters. Outliers have a large influence.

    Source: Mangasarian and Wild, 2006.
    """

    name = "gepsvm"
    parts = {**TwinSvm.parts, "formulation": "eigen_ratio", "loss": "squared"}


class RegularizedGepsvm(Variant):
    """Both planes from one generalised eigenvalue problem.

    Strengths: With the linear kernel it does not depend on the deltas, or on the columns' scales but for ‖w‖.

    Weaknesses: The same as gepsvm. With the linear kernel nothing restrains w, so it needs more rows than columns.

    Source: Guarracino et al., 2007.
    """

    name = "regularized_gepsvm"
    parts = {**Gepsvm.parts, "formulation": "eigen_pencil", "regularizer": "none"}


class ImprovedGepsvm(Variant):
    """Two planes from ordinary eigenvalue problems.

    Strengths: Singular data needs no special care.

    Weaknesses: The same as gepsvm, and tradeoff has to be tuned.

    Source: Shao et al., 2013.
    """

    name = "improved_gepsvm"
    parts = {**Gepsvm.parts, "formulation": "eigen_difference"}


PARTS = (
    Svm, Svr, NuSvm, NuSvr, OneClassSvm, LsSvm, LsSvr, ProximalSvm, FuzzySvm, FuzzySvr, WeightedSvm, RsvmPdprox,
    RobustSvm, RobustSvr, TransductiveSvm, PinTsvm, TwinSvm, PinTwinSvm, TwinSvr, ResTsvr,
    Gepsvm, RegularizedGepsvm, ImprovedGepsvm,
)  # fmt: skip
