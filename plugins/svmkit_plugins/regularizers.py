"""Regularizers. Each also takes `strength`, a factor on the whole."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from math import inf
from typing import Annotated, Self

import numpy as np

from svmkit import (
    Array,
    Column,
    Columns,
    Fraction,
    GroupNorm,
    InputError,
    Piece,
    PiecewiseRegularizer,
    Search,
    SquaredNorm,
)


class L2(SquaredNorm):
    """‖w‖²/2

    The widest margin. With a kernel, this is the RKHS norm.
    """

    name = "l2"


class L1(PiecewiseRegularizer):
    """‖w‖₁

    Sets the coefficients of weak columns to exactly zero.
    """

    name = "l1"

    def pieces(self) -> list[Piece]:
        return [Piece(-1, 1)]


class L2Norm(GroupNorm):
    """‖w‖₂

    Not squared. It sets either all of w to zero or none of it. For sparse coefficients, use l1.
    """

    name = "l2_norm"

    def labels(self, size: int) -> Array:
        return np.zeros(size, int)


@dataclass(frozen=True)
class ElasticNet(PiecewiseRegularizer):
    """l1_ratio·‖w‖₁ + (1 − l1_ratio)·‖w‖²/2

    Sparse like l1, but it shares weight among correlated columns.
    """

    name = "elastic_net"

    l1_ratio: Annotated[Fraction, Search([0.1, 0.3, 0.5, 0.7, 0.9])] = 0.5

    def pieces(self) -> list[Piece]:
        r = self.l1_ratio
        return [Piece(-r, r), *([Piece(-inf, inf, q=1 / (1 - r))] if r < 1 else [])]


@dataclass(frozen=True)
class GroupLasso(GroupNorm):
    """Σ ‖w_g‖₂ over the groups g

    Zeroes whole groups of columns. `groups` is a list of lists of columns, where a column that is in
    none is a group of its own; or a flat list, with a group label for every column.
    """

    name = "group_lasso"
    per_column = True
    examples = ("group_lasso(groups=[[0, 1], [2, 3]])",)

    groups: Sequence[Sequence[Column]] | Sequence[int | str]

    def bind(self, columns: Columns) -> Self:
        if self._labelled:
            if len(self.groups) != columns.count:
                raise InputError(
                    f"group_lasso has {len(self.groups)} group labels for {columns.count} columns. "
                    "Give one for each column, or a list of lists of columns."
                )
            return self
        groups = [[columns.index(column) for column in group] for group in self.groups]  # type: ignore[union-attr]
        members = [column for group in groups for column in group]
        if len(set(members)) < len(members):
            raise InputError("The groups of group_lasso overlap. Put each column in one group at most.")
        return replace(self, groups=groups)

    def labels(self, size: int) -> Array:
        columns, numbers = self._membership
        labels = np.arange(size) + len(self.groups)
        labels[columns] = numbers
        return labels

    @property
    def _labelled(self) -> bool:
        return not all(isinstance(group, tuple) for group in self.groups)

    @cached_property
    def _membership(self) -> tuple[Array, Array]:
        """The columns that are in a group, and their groups' numbers."""
        if self._labelled:
            return np.arange(len(self.groups)), np.unique(np.array(self.groups, str), return_inverse=True)[1]
        pairs = [(column, k) for k, group in enumerate(self.groups) for column in group]  # type: ignore[union-attr]
        columns, numbers = np.array(pairs, int).reshape(-1, 2).T
        return columns, numbers


class NoRegularizer(PiecewiseRegularizer):
    """0

    The optimum need not be unique. With the logistic loss on separable data there is none.
    """

    name = "none"

    def pieces(self) -> list[Piece]:
        return [Piece(0, 0)]


PARTS = (L2, L1, L2Norm, ElasticNet, GroupLasso, NoRegularizer)
