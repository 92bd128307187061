"""Variants: named choices of parts."""

from collections.abc import Mapping
from typing import Any, ClassVar

from svmkit.parts.base import Part


class Variant(Part):
    """A recipe, with no numerical code. `parts` holds a `formulation`, and any arguments of `compose`."""

    kind = "variant"
    parts: ClassVar[Mapping[str, Any]]
