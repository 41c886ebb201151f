"""Finds the rows that must stay on one side of a split: groups and duplicate rows."""

from collections.abc import Sequence

import numpy as np
lazy from scipy.sparse import coo_array, csgraph

from featlab.tables.table import Column

_HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


def renumber_keys(keys: np.ndarray) -> np.ndarray:
    """Maps each key to its rank among the distinct keys."""
    return np.unique(keys, return_inverse=True)[1].astype(np.int32)


def get_group_ids(group: Column) -> np.ndarray:
    """Numbers the groups from 0. A row whose group is missing is a group of its own."""
    return np.unique(group.values, return_inverse=True, equal_nan=False)[1].astype(np.int32)


def find_duplicate_rows(target: Column, features: Sequence[Column]) -> np.ndarray | None:
    """Returns an id that duplicate rows share, or None if chance explains the duplicates.

    A few discrete columns allow few combinations, and new rows will repeat them. Keeping those
    repeats together would test on unseen combinations only. The count expected by chance is
    measured by permuting each column independently.
    """
    row_count, feature_values = len(target.values), [column.values for column in features]
    feature_hashes = _hash_rows(feature_values, np.zeros(row_count, np.uint64))
    row_hashes = _hash_rows([target.values], feature_hashes)
    distinct_count = _count_distinct(row_hashes)
    if distinct_count == row_count:
        return None
    # A target that the features determine adds no combinations, so it is not permuted. A single
    # feature has to be permuted against the target.
    is_determined = len(features) > 1 and _count_distinct(feature_hashes) == distinct_count
    independent_values = feature_values if is_determined else [*feature_values, target.values]
    rng = np.random.default_rng(0)
    permuted_hashes = _hash_rows(
        [rng.permutation(values) for values in independent_values], np.zeros(row_count, np.uint64)
    )
    expected_count = row_count - _count_distinct(permuted_hashes)
    return None if expected_count * 3 >= row_count - distinct_count else renumber_keys(row_hashes)


def merge_groupings(first_ids: np.ndarray, second_ids: np.ndarray) -> np.ndarray:
    """Returns the finest grouping that divides no group of `first_ids` or `second_ids`."""
    offset = int(first_ids.max()) + 1
    node_count = offset + int(second_ids.max()) + 1
    edges = coo_array(
        (np.ones(len(first_ids)), (first_ids, second_ids + offset)), shape=(node_count, node_count)
    )
    return renumber_keys(csgraph.connected_components(edges, directed=False)[1][first_ids])


def _count_distinct(hashes: np.ndarray) -> int:
    return int(np.count_nonzero(np.diff(np.sort(hashes)))) + 1


def _hash_rows(columns: Sequence[np.ndarray], hashes: np.ndarray) -> np.ndarray:
    """Folds `columns` into the 64-bit row `hashes`."""
    for values in columns:
        hashes = hashes ^ np.where(np.isnan(values), np.inf, values + 0.0).view(np.uint64)
        for _ in range(2):
            hashes ^= hashes >> np.uint64(32)
            hashes *= _HASH_MULTIPLIER
    return hashes
