"""Groups correlated inputs, and finds the groups that may not be dropped."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import compress

import numpy as np
lazy from scipy.cluster.hierarchy import fcluster, linkage
lazy from scipy.spatial.distance import squareform

from featlab.datasets.arrays import TableArrays
from featlab.role_search.association import (
    ASSOCIATION_ALPHA,
    compute_association_p_values,
    compute_correlations,
)
from featlab.tables.table import Column

_MIN_GROUP_CORRELATION = 0.7
_MIN_PROXY_CORRELATION = 0.3

type ColumnGroup = tuple[str, ...]
"""Correlated columns, which are permuted, kept and dropped together."""


@dataclass(frozen=True, eq=False)
class InputGroups:
    names: list[ColumnGroup]
    is_correlated: np.ndarray
    """(groups, groups): whether two groups have moderately correlated columns."""
    is_required: np.ndarray

    @classmethod
    def from_columns(cls, columns: Sequence[Column], required: Collection[str] = ()) -> InputGroups:
        """Clusters by average linkage. A group with a column in `required` is never dropped."""
        correlations, labels = compute_correlations(columns), np.ones(1)
        if len(columns) > 1:
            tree = linkage(squareform(1 - correlations, checks=False), "average")
            labels = fcluster(tree, 1 - _MIN_GROUP_CORRELATION, "distance")
        membership = np.equal.outer(list(dict.fromkeys(labels)), labels).astype(np.float32)
        names = [tuple(column.name for column in compress(columns, row)) for row in membership]
        pair_counts = membership @ (correlations >= _MIN_PROXY_CORRELATION) @ membership.T
        is_required = np.array([any(name in required for name in group) for group in names])
        return cls(names, pair_counts > 0, is_required)

    def get_names(self, mask: np.ndarray) -> list[str]:
        return [name for group in compress(self.names, mask) for name in group]

    def find_associated(self, arrays: TableArrays) -> np.ndarray:
        """Returns, for each group, whether one of its columns is associated with the target."""
        columns = [arrays.columns[name] for group in self.names for name in group]
        p_values = compute_association_p_values(columns, [arrays.target])[:, 0]
        starts = np.cumsum([0, *map(len, self.names[:-1])])
        return np.minimum.reduceat(p_values, starts) < ASSOCIATION_ALPHA

    def find_droppable(self, arrays: TableArrays) -> np.ndarray:
        """Excludes the associated groups and those correlated with one. Each such proxy may add
        too little to be detected, while many together reduce the noise in a useful measurement."""
        is_associated = self.find_associated(arrays)
        return ~(self.is_required | is_associated | self.is_correlated[is_associated].any(axis=0))
