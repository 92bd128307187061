"""Formulations."""

from svmkit_plugins.formulations.eigenvalue import EigenDifference, EigenPencil, EigenRatio
from svmkit_plugins.formulations.nu import NuMargin, NuResidual, OneClass
from svmkit_plugins.formulations.one_plane import Margin, Proximal, Residual, ScaledResidual
from svmkit_plugins.formulations.transductive import Transductive
from svmkit_plugins.formulations.twin import Twin, TwinBounds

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
)
