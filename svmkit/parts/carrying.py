"""Taking the parts that were added at run time to another process, which finds only installed plugins by itself."""

import pickle
from collections.abc import Iterable, Mapping
from contextlib import suppress
from weakref import WeakSet

from svmkit.parts.base import KINDS, Part
from svmkit.parts.registry import registry

Packed = Mapping[tuple[str, str], bytes]

_unpacked: WeakSet[type[Part]] = WeakSet()


def added_at_run_time() -> list[type[Part]]:
    return [part for kind in KINDS for part in registry().parts(kind).values() if not registry().package(part)]


def pack(parts: Iterable[type[Part]]) -> Packed:
    """The classes by kind and name. One from a notebook cannot be imported elsewhere, so it goes by value."""
    import cloudpickle  # type: ignore[import-untyped]

    packed = {}
    for part in parts:
        # A part that cannot travel is missed, by name, only where it is used.
        with suppress(pickle.PicklingError, TypeError):
            packed[part.kind, part.name] = cloudpickle.dumps(part)
    return packed


def unpack(packed: Packed) -> None:
    """Register the classes. They replace what an earlier task brought, but never this process's own parts."""
    for (kind, name), pickled in packed.items():
        holder = registry().parts(kind).get(name)
        if holder is None or holder in _unpacked:
            with suppress(ImportError, AttributeError):
                # A worker's other threads may be looking the name up, so the same class must not leave and return.
                if (part := pickle.loads(pickled)) is not holder:
                    if holder:
                        registry().forget(holder)
                    _unpacked.add(registry().add(part))
