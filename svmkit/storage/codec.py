"""Values as JSON and plain arrays. What JSON lacks is an object with one key, which starts with `$`."""

import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from scipy import sparse

from svmkit.base.arrays import Array
from svmkit.base.errors import InputError
from svmkit.optim.solver import Auto
from svmkit.parts.base import Part
from svmkit.parts.fitted import Learner
from svmkit.parts.registry import registry, same_package


def encode(value: Any, arrays: dict[str, Array]) -> Any:
    """The value as strict JSON. Its numeric arrays are added to `arrays`, and referred to by name."""

    def inner(item: Any) -> Any:
        return encode(item, arrays)

    match value:
        case np.generic():
            return inner(value.item())
        case float() if not math.isfinite(value):
            return {"$float": repr(value)}
        case None | bool() | int() | float() | str():
            return value
        case list() if set(map(type, value)) == {str}:  # a vocabulary is long
            return value
        case list():
            return list(map(inner, value))
        case tuple() | range():
            return {"$tuple": list(map(inner, value))}
        case Mapping() if all(isinstance(key, str) and not key.startswith("$") for key in value):
            return {key: inner(item) for key, item in value.items()}
        case Mapping():
            return {"$pairs": [[inner(key), inner(item)] for key, item in value.items()]}
        case np.ndarray() if value.dtype == object:
            return {"$objects": inner(value.tolist())}
        case np.ndarray():
            arrays[name := f"array{len(arrays)}"] = value
            return {"$array": name}
        case sparse.csr_array():
            return {"$csr": inner([value.data, value.indices, value.indptr, list(value.shape)])}
        case np.random.RandomState():
            return {"$random": inner(value.get_state())}
        case type() if issubclass(value, Part):
            return inner(value.build())
        case Auto():
            return value.name
        case Part():
            fitted = [inner(value.fitted)] if isinstance(value, Learner) and value.fitted else []
            return {"$part": [*identify(value), inner(value.arguments()), *fitted]}
    raise InputError(
        f"A model file holds no code, so it cannot store {value!r}. Use a named part, or pickle the model instead."
    )


def decode(value: Any, array: Callable[[str], Array]) -> Any:
    """The inverse of `encode`. Parts come from the registry, so a file never causes an import."""
    if isinstance(value, list):
        return [decode(item, array) for item in value]
    if not isinstance(value, dict):
        return value
    decoded = {key: decode(item, array) for key, item in value.items()}
    match decoded:
        case {"$float": text}:
            return float(text)
        case {"$tuple": items}:
            return tuple(items)
        case {"$pairs": pairs}:
            return dict(pairs)
        case {"$objects": items}:
            return np.array(items, dtype=object)
        case {"$array": name}:
            return array(name)
        case {"$csr": [data, indices, ends, shape]}:
            matrix = sparse.csr_array((data, indices, ends), shape=tuple(shape))
            # Compiled loops trust these indices.
            matrix.check_format(full_check=True)
            return matrix
        case {"$random": state}:
            (generator := np.random.RandomState()).set_state(state)
            return generator
        case {"$part": [kind, name, package, arguments, *fitted]}:
            part = locate(kind, name, package)
            try:
                return part.build(**arguments).keeping(**fitted[0]) if fitted else part.build(**arguments)
            except InputError as error:
                raise ValueError(error) from None
    return decoded


def identify(part: Part) -> tuple[str, str, str | None]:
    """A part's kind, name and package."""
    if registry().parts(part.kind).get(part.name) is not type(part):
        raise InputError(
            f"A model file holds no code, so it cannot store the {part.kind} {part.name}, which is not a "
            "registered part. Add its class with svmkit.registry().add, or pickle the model instead."
        )
    return part.kind, part.name, registry().package(type(part))


def locate(kind: str, name: str, package: str | None) -> Any:
    """The class of a stored part, or an error that says what to install."""
    part = registry().parts(kind).get(name)
    owner = part and registry().package(part)
    if part and not (owner and package and not same_package(owner, package)):
        return part
    if part:
        raise InputError(
            f"The model uses the {kind} {name!r} of the package {package}, but the one installed is from {owner}. "
            f"Install {package} in its place, or refit."
        )
    remedy = f"Install or upgrade the package {package}" if package else "Register it with svmkit.registry().add"
    faults = registry().mention_faults()
    raise InputError(f"The model uses the {kind} {name!r}, which is not installed. {remedy}.{faults}")
