"""Measures association between columns of any kind, by their canonical correlations.

The mean squared canonical correlation is Spearman's ρ² for two numbers, Cramér's V² for two
categories, and η² for one of each.
"""

from collections.abc import Sequence

import numpy as np
lazy from scipy.linalg import orth
lazy from scipy.special import betaincc

from featlab.datasets.association import compute_ranks, has_labels
from featlab.datasets.encoders import encode_output
from featlab.tables.table import Column

ASSOCIATION_ALPHA = 0.01


def compute_correlations(columns: Sequence[Column]) -> np.ndarray:
    """Returns absolute correlations, (columns, columns), adjusted for chance."""
    bases = [_compute_basis(_encode_ranks(column)) for column in columns]
    observed, chance, _ = _compute_squared_correlations(bases, bases)
    return np.sqrt(np.clip((observed - chance) / np.maximum(1 - chance, 1e-9), 0, 1))


def compute_association_p_values(columns: Sequence[Column], others: Sequence[Column]) -> np.ndarray:
    """Returns p-values of Pillai's trace, (columns, others). The test detects monotonic and
    U-shaped relations, and informative missing values."""
    bases, other_bases = (
        [_compute_basis(_encode_shapes(column)) for column in each] for each in (columns, others)
    )
    observed, chance, degrees_of_freedom = _compute_squared_correlations(bases, other_bases)
    is_testable = (degrees_of_freedom > 0) & (chance < 1)
    half = degrees_of_freedom[is_testable] / 2
    p_values = np.ones(observed.shape)
    p_values[is_testable] = betaincc(
        half, half * (1 / chance[is_testable] - 1), np.minimum(observed[is_testable], 1)
    )
    return p_values


def compute_relatedness(columns: Sequence[Column], others: Sequence[Column]) -> dict[str, float]:
    """Returns each column's Bonferroni p-value for an association with any of `others`."""
    names = [column.name for column in columns]
    if not names or not others:
        return dict.fromkeys(names, 1.0)
    p_values = compute_association_p_values(columns, others)
    p_values[np.equal.outer(names, [other.name for other in others])] = 1
    return dict(zip(names, len(others) * p_values.min(axis=1), strict=True))


def _encode_ranks(column: Column) -> np.ndarray:
    """Returns (features, rows): a category's indicators or a number's centred ranks."""
    if has_labels(column):
        return encode_output(column).values
    ranks, is_known = np.full(len(column.values), np.nan), ~np.isnan(column.values)
    ranks[is_known] = compute_ranks(column.values[is_known]) - 0.5
    return ranks[None]


def _encode_shapes(column: Column) -> np.ndarray:
    ranks = _encode_ranks(column)
    features = [ranks, np.isnan(column.values)[None]]
    if not has_labels(column):
        features += [encode_output(column).values, np.square(ranks)]
    return np.vstack(features)


def _compute_basis(features: np.ndarray) -> np.ndarray:
    """Returns an orthonormal basis, (rows, rank), with missing values at the mean."""
    is_known = ~np.isnan(features)
    means = np.nansum(features, 1, keepdims=True) / np.maximum(is_known.sum(1, keepdims=True), 1)
    centred = np.where(is_known, features - means, 0.0)
    return orth(centred[np.abs(centred).max(axis=1) > 1e-6].T, rcond=1e-5)


def _compute_squared_correlations(
    bases: Sequence[np.ndarray], other_bases: Sequence[np.ndarray]
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Returns, for each pair, the mean squared canonical correlation, its expected value under
    independence, and the product of the ranks."""
    ranks, other_ranks = (
        np.array([basis.shape[1] for basis in each]) for each in (bases, other_bases)
    )
    traces = np.square(np.hstack(bases).T @ np.hstack(other_bases))
    for block_sizes in (ranks, other_ranks):
        sums = np.vstack([np.zeros(traces.shape[1]), np.cumsum(traces, axis=0)])
        traces = np.diff(sums[np.cumsum([0, *block_sizes])], axis=0).T
    degrees_of_freedom = np.outer(ranks, other_ranks)
    pair_counts = np.maximum(np.minimum.outer(ranks, other_ranks), 1)
    chance = degrees_of_freedom / pair_counts / max(len(bases[0]) - 1, 1)
    return traces / pair_counts, chance, degrees_of_freedom
