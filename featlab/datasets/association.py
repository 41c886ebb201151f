"""Rank-based measures of how a target depends on one column."""

from dataclasses import replace

import numpy as np
lazy from scipy.special import fdtrc

from featlab.datasets.grouping import renumber_keys
from featlab.tables.table import Column

_MAX_RESPONSE_CLASSES = 20
_SIGNIFICANCE = 0.001
_MIN_SHIFT = 0.1
"""A difference in mean rank, or in the frequency of a level, that matters."""


def has_labels(column: Column) -> bool:
    return column.kind in ("category", "text")


def compute_ranks(values: np.ndarray) -> np.ndarray:
    """Returns mid-ranks scaled to lie between 0 and 1."""
    _, inverse, counts = np.unique(values, return_inverse=True, return_counts=True)
    return ((np.cumsum(counts) - counts / 2) / len(values))[inverse]


def encode_response(target: Column) -> np.ndarray:
    """Returns centred (rows, outputs): ranks, or indicators of the most frequent classes."""
    if has_labels(target):
        classes, counts = np.unique(target.values, return_counts=True)
        frequent_classes = classes[np.argsort(-counts, kind="stable")[:_MAX_RESPONSE_CLASSES]]
        response = (target.values[:, None] == frequent_classes).astype(float)
    else:
        response = compute_ranks(target.values)[:, None]
    return response - response.mean(axis=0)


def compute_group_means(response: np.ndarray, group_ids: np.ndarray) -> np.ndarray:
    """Returns (groups, outputs). `group_ids` must be numbered from 0 without gaps."""
    sums = np.column_stack([np.bincount(group_ids, output) for output in response.T])
    return sums / np.bincount(group_ids)[:, None]


def compute_explained_variance(response: np.ndarray, group_ids: np.ndarray) -> float:
    """Returns the adjusted R² of the group means, which is near 0 for unrelated groups."""
    residual_freedom = len(response) - int(group_ids.max()) - 1
    if residual_freedom < 3 or not (total := np.square(response).sum()):
        return 0.0
    residual = np.square(response - compute_group_means(response, group_ids)[group_ids]).sum()
    return float(1 - (residual / residual_freedom) / (total / (len(response) - 1)))


def is_clustered(
    response: np.ndarray, group_ids: np.ndarray, min_explained_variance: float
) -> bool:
    """Whether the groups explain that much of the centred `response`, beyond chance (F-test)."""
    explained_variance = compute_explained_variance(response, group_ids)
    if explained_variance < min_explained_variance:
        return False
    group_freedom = int(group_ids.max())
    residual_freedom = len(response) - group_freedom - 1
    residual_share = max((1 - explained_variance) * residual_freedom / (len(response) - 1), 1e-12)
    statistic = (1 / residual_share - 1) * residual_freedom / group_freedom
    return bool(fdtrc(group_freedom, residual_freedom, statistic) < _SIGNIFICANCE)


def is_time_dependent(response: np.ndarray, times: np.ndarray) -> bool:
    """Whether `response` drifts over long periods, or is correlated between neighbouring rows."""
    response, ranks = response - response.mean(axis=0), compute_ranks(times)
    return any(
        is_clustered(response, renumber_keys((ranks * bin_count).astype(np.intp)), 0.02)
        for bin_count in (6, len(times) // 4)
    )


def are_distributions_different(first: Column, second: Column, test_count: int) -> bool:
    """Whether two samples of one column differ clearly, correcting for `test_count` such tests."""
    samples = [column.values[:: len(column.values) // 5000 + 1] for column in (first, second)]
    samples = [values[~np.isnan(values)] for values in samples]
    if not all(map(len, samples)) or np.ptp(values := np.concatenate(samples)) == 0:
        return False
    response = encode_response(replace(first, values=values))
    first_part, second_part = np.split(response, [len(samples[0])])
    differences = np.abs(first_part.mean(axis=0) - second_part.mean(axis=0))
    is_large = differences >= _MIN_SHIFT
    z_scores = differences / response.std(axis=0) / np.sqrt(sum(1 / len(x) for x in samples))
    min_z_score = np.sqrt(2 * np.log(test_count * response.shape[1] / _SIGNIFICANCE))
    return bool((is_large & (z_scores > min_z_score)).any())
