"""Variants: each names its parts, and has no code of its own."""

from svmkit import Variant


class Svm(Variant):
    """The soft-margin support vector classifier.

    Source: Cortes and Vapnik, 1995.
    """

    name = "svm"
    parts = {"formulation": "margin", "loss": "hinge", "regularizer": "l2", "kernel": "linear"}


class Svr(Variant):
    """Support vector regression, which ignores errors within epsilon.

    Source: Drucker et al., 1997.
    """

    name = "svr"
    parts = {**Svm.parts, "formulation": "residual", "loss": "epsilon_insensitive"}


class RsvmPdprox(Variant):
    """A robust classifier: the bounded rescaled hinge, by half-quadratic rounds over PDProx.

    Its sparsity is in support vectors. For sparse coefficients, compose it with l1.

    Source: Singla, Ghosh and Shukla, 2020.
    """

    name = "rsvm_pdprox"
    parts = {**Svm.parts, "loss": "rescaled_hinge", "regularizer": "l2_norm", "solver": "hq(inner=pdprox)"}


PARTS = (Svm, Svr, RsvmPdprox)
