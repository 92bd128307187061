"""Kernels."""

from svmkit_plugins.kernels.classical import Laplacian, Linear, Polynomial, Rbf, Sigmoid
from svmkit_plugins.kernels.fuzzy_rules import FuzzyRules
from svmkit_plugins.kernels.nystroem import Nystroem
from svmkit_plugins.kernels.precomputed import Precomputed

PARTS = (Linear, Rbf, Polynomial, Sigmoid, Laplacian, Precomputed, Nystroem, FuzzyRules)
