"""Formulations."""

from svmkit_plugins.formulations.ball import SmallestBall
from svmkit_plugins.formulations.eigenvalue import EigenDifference, EigenPencil, EigenRatio
from svmkit_plugins.formulations.nu import NuMargin, NuResidual, OneClass
from svmkit_plugins.formulations.one_plane import Margin, Proximal, Residual, ScaledResidual
from svmkit_plugins.formulations.ordinal import Ordinal
from svmkit_plugins.formulations.ranking import Pairwise
from svmkit_plugins.formulations.transductive import Transductive
from svmkit_plugins.formulations.twin import Twin, TwinBounds
from svmkit_plugins.formulations.uncertain import Uncertain, Wasserstein

PARTS = (
    Margin,
    Residual,
    ScaledResidual,
    Proximal,
    Transductive,
    NuMargin,
    NuResidual,
    OneClass,
    Twin,
    TwinBounds,
    EigenRatio,
    EigenPencil,
    EigenDifference,
    Uncertain,
    Wasserstein,
    Ordinal,
    Pairwise,
    SmallestBall,
)
