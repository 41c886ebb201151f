"""Compares the inputs of a new table with their distributions in training."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
lazy from scipy.special import chdtrc

from featlab.ensemble.manifest import InputProfile
from featlab.tables.table import Column

_BIN_COUNT = 10
_MAX_LEVELS = 20
_SIGNIFICANCE_LEVEL = 0.01
_MIN_DRIFT_DISTANCE = 0.1
# Times the square root of the row count. For new rows in ten bins, that product is about 1.7.
_MAX_MATCH_DISTANCE = 0.25


class Drift(NamedTuple):
    column: str
    distance: float
    """The total variation distance: the fraction of rows that would have to change bins."""
    p_value: float
    """Of a chi-squared test of homogeneity, with Bonferroni's correction over the columns."""


def build_profile(column: Column, cluster_ids: np.ndarray) -> InputProfile:
    """Bins a training column by its deciles, or by its most frequent levels."""
    values = column.values[~np.isnan(column.values)]
    levels: list[str] = []
    edges: list[float] = []
    if column.kind in ("category", "text"):
        frequencies = np.bincount(values.astype(np.intp))
        common = np.argsort(-frequencies, kind="stable")[:_MAX_LEVELS]
        levels = [column.levels[index] for index in common if frequencies[index]]
    elif len(distinct := np.unique(values)) > 1:
        # Edges lie between values, so that rounding moves no row to another bin.
        deciles = np.quantile(values, np.arange(1, _BIN_COUNT) / _BIN_COUNT, method="lower")
        indices = np.unique(np.searchsorted(distinct, deciles).clip(max=len(distinct) - 2))
        edges = ((distinct[indices] + distinct[indices + 1]) / 2).tolist()
    bins = _assign_bins(column, levels, edges)
    return InputProfile(
        levels=tuple(levels),
        edges=tuple(edges),
        shares=tuple(_compute_shares(bins, len(levels or edges) + 2).tolist()),
        effective_size=_compute_effective_size(bins, cluster_ids),
    )


def find_drift(
    profiles: Mapping[str, InputProfile], columns: Mapping[str, Column], cluster_ids: np.ndarray
) -> list[Drift]:
    """Returns the columns whose change is both significant and large, the largest first."""
    found = []
    for name, profile in profiles.items():
        bins = _assign_bins(columns[name], profile.levels, profile.edges)
        old, new = np.array(profile.shares), _compute_shares(bins, len(profile.shares))
        old_size, new_size = profile.effective_size, _compute_effective_size(bins, cluster_ids)
        pooled = (old_size * old + new_size * new) / (old_size + new_size)
        is_filled = pooled > 0
        statistic = np.sum((old - new)[is_filled] ** 2 / pooled[is_filled])
        statistic /= 1 / old_size + 1 / new_size
        p_value = min(len(profiles) * chdtrc(max(is_filled.sum() - 1, 1), statistic), 1.0)
        distance = float(np.abs(old - new).sum() / 2)
        if p_value < _SIGNIFICANCE_LEVEL and distance >= _MIN_DRIFT_DISTANCE:
            found.append(Drift(name, distance, float(p_value)))
    return sorted(found, key=lambda drift: -drift.distance)


def matches_profiles(profiles: Mapping[str, InputProfile], columns: Mapping[str, Column]) -> bool:
    """Whether the columns are far closer to their training distributions than new rows would be."""
    distances = []
    for name, profile in profiles.items():
        bins = _assign_bins(columns[name], profile.levels, profile.edges)
        shares = _compute_shares(bins, len(profile.shares))
        distances.append(np.abs(shares - profile.shares).sum() / 2 * len(bins) ** 0.5)
    degrees_of_freedom = sum(np.count_nonzero(each.shares) - 1 for each in profiles.values())
    return bool(degrees_of_freedom >= _BIN_COUNT - 1 and np.mean(distances) < _MAX_MATCH_DISTANCE)


def _assign_bins(column: Column, levels: Sequence[str], edges: Sequence[float]) -> np.ndarray:
    """Bin 0 holds missing values. For a category, bin 1 holds the levels outside `levels`."""
    if column.kind in ("category", "text"):
        return np.nan_to_num(column.get_level_codes(levels), nan=-2).astype(np.intp) + 2
    return np.where(np.isnan(column.values), 0, np.searchsorted(edges, column.values) + 1)


def _compute_shares(bins: np.ndarray, bin_count: int) -> np.ndarray:
    return np.bincount(bins, minlength=bin_count) / len(bins)


def _compute_effective_size(bins: np.ndarray, cluster_ids: np.ndarray) -> float:
    """Returns the row count over the mean design effect of the bins (Rao and Scott 1981)."""
    if np.bincount(cluster_ids).max() == 1:
        return float(len(bins))
    _, clusters, sizes = np.unique(cluster_ids, return_inverse=True, return_counts=True)
    filled, bins = np.unique(bins, return_inverse=True)
    if len(sizes) == 1 or len(filled) == 1:
        return float(len(sizes))
    shares = _compute_shares(bins, len(filled))
    counts = np.bincount(clusters * len(filled) + bins, minlength=len(sizes) * len(filled))
    deviations = counts.reshape(len(sizes), -1) - np.outer(sizes, shares)
    variances = np.square(deviations).sum(axis=0) * len(sizes) / (len(sizes) - 1)
    design_effect = np.sum(variances / shares) / (len(bins) * (len(filled) - 1))
    return len(bins) / max(float(design_effect), 1.0)
