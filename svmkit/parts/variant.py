"""Variants: named choices of parts."""

from collections.abc import Iterator, Mapping
from typing import Any, ClassVar

from svmkit.parts.base import Part


class Variant(Part):
    """A named choice of parts, with no numerical code.

    `parts` must hold a `formulation`, a `loss`, a `regularizer` and a `kernel`. It may also hold `constraints`, a
    `weighting`, a `label_noise`, a `solver`, an `intercept`, and values for the parts' hyperparameters.

    `screen` may name a weighting. Rows to which it gives almost no weight are then left out when the kernel's scale is
    chosen.
    """

    kind = "variant"
    parts: ClassVar[Mapping[str, Any]]
    screen: ClassVar[str | None] = None

    @classmethod
    def missing_members(cls) -> Iterator[str]:
        parts = getattr(cls, "parts", None)
        for slot in ("formulation", "loss", "regularizer", "kernel"):
            if not isinstance(parts, Mapping) or slot not in parts:
                yield f"parts[{slot!r}]"
