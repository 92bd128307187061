"""The formulation for rankings."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from svmkit import Array, Count, Formulation, InputError, Loss, Positive, Risk, Task, Term


@dataclass(frozen=True)
class Pairwise(Formulation):
    """One plane that scores the better row of each pair in a group a margin of 1 higher.

    Without groups, all rows are one group. A fit takes about 300 bytes for each pair, whatever the columns, and
    refuses more than `max_pairs` of them.
    """

    name = "pairwise"
    task = Task.RANKING
    formula = "strength·R(w) + C·Σ sᵢ·sⱼ·L(uᵢⱼ),  uᵢⱼ = 1 − f(xᵢ) + f(xⱼ), for yᵢ > yⱼ in one group"
    intercepts = ("none",)

    C: Positive = 1.0
    max_pairs: Count = 10_000_000

    def risks(self, y: Array, weight: Array, loss: Loss, groups: Any = None) -> list[Risk]:
        i, j = self._pairs(y, groups)
        return [Risk([Term(loss, self.C * weight[i] * weight[j], target=1, pairs=(i, j))])]

    def _pairs(self, y: Array, groups: Array) -> tuple[Array, Array]:
        """In sorted order, a row is above those from the start of its group to the first with its own target."""
        order, places = np.lexsort((y, groups)), np.arange(len(y))
        new_group, new_target = (np.append(True, key[order][1:] != key[order][:-1]) for key in (groups, y))
        start = np.maximum.accumulate(places * new_group)
        below = np.maximum.accumulate(places * (new_group | new_target)) - start
        if (count := int(below.sum())) > self.max_pairs:
            raise InputError(
                f"These rows make {count:,} pairs, and the limit is {self.max_pairs:,}. Give groups, so that only rows "
                "of one group are paired; or use ordinal_svm or svr, which need no pairs; or raise max_pairs."
            )
        if not count:
            raise InputError(
                f"There is no pair to learn from in {len(y):,} sample(s): no group has two different targets."
            )
        return order.repeat(below), order[np.arange(count) - (below.cumsum() - below - start).repeat(below)]
