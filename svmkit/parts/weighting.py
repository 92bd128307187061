"""Weightings: how far each training row is to be trusted."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import Annotated, ClassVar

import numpy as np

from svmkit.base.arrays import Array
from svmkit.base.errors import InputError
from svmkit.base.sample import Sample
from svmkit.linalg.gram import Gram
from svmkit.parts.base import Part
from svmkit.parts.fields import Fraction, Rule


@dataclass(frozen=True)
class Weighting(Part, ABC):
    """A factor on each row's weight.

    No factor is below `floor`, except that the share `prune` of the rows with the lowest factors get 0. To work on
    Dask's partitions, write `membership` with the sample's passes, and set `on_partitions`. It then gets no `gram`.
    """

    kind = "weighting"
    on_partitions: ClassVar[bool] = False

    floor: Fraction = field(default=0.0, kw_only=True)
    prune: Annotated[float, Rule("from 0 to below 1", lambda x: 0 <= x < 1)] = field(default=0.0, kw_only=True)

    @abstractmethod
    def membership(self, sample: Sample, gram: Gram, task: str) -> Array:
        """A value from 0 to 1 for each row. `gram` is the rows' kernel matrix. A row of weight k counts as k rows."""

    def factors(self, sample: Sample, gram: Gram, task: str) -> Array:
        """The memberships, after `floor` and `prune`."""
        membership = np.asarray(self.membership(sample, gram, task), dtype=float)
        if membership.shape != (len(sample),) or not ((membership >= 0) & (membership <= 1)).all():
            raise InputError(f"The weighting {self.name} must give each row one value from 0 to 1.")
        # Rows of equal membership go or stay together, so that their order cannot matter.
        _, level = np.unique(membership.round(12), return_inverse=True)
        share_up_to = np.cumsum(np.bincount(level, sample.weight))[level] / sample.weight.sum()
        return np.where(share_up_to <= self.prune * (1 + 1e-12), 0, np.maximum(membership, self.floor))
