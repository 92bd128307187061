"""svmkit's built-in parts. They register through the same hook as anyone's, and use only public names."""

import svmkit
from svmkit_plugins import constraints, formulations, kernels, losses, regularizers, solvers, variants, weightings


@svmkit.hookimpl
def svmkit_register(registry: svmkit.Registry) -> None:
    for module in (variants, losses, regularizers, constraints, kernels, weightings, formulations, solvers):
        for part in module.PARTS:
            registry.add(part)
