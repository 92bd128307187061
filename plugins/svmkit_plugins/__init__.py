"""svmkit's built-in parts. They register through the same hook as anyone's, and use only public names."""

import svmkit
from svmkit_plugins import (
    bounded_losses,
    constraints,
    formulations,
    kernels,
    label_noise,
    losses,
    multiclass,
    regularizers,
    solvers,
    special_variants,
    variants,
    weightings,
)

_MODULES = (
    variants,
    special_variants,
    losses,
    bounded_losses,
    regularizers,
    constraints,
    kernels,
    weightings,
    label_noise,
    multiclass,
    formulations,
    solvers,
)


@svmkit.hookimpl
def svmkit_register(registry: svmkit.Registry) -> None:
    for module in _MODULES:
        for part in module.PARTS:
            registry.add(part)
