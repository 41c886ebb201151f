"""Recognises a time series that has no time column, from the order of its rows."""

from collections.abc import Sequence

import numpy as np

from featlab.datasets.association import compute_ranks
from featlab.tables.table import Column

_MIN_ROWS = 100
_MAX_ROWS = 5000
"""Only the first rows of a larger table are examined."""
_LONG_LAG = 10
_MAX_VARIOGRAM_RATIO = 0.5
_MIN_DISTINCT_RATE = 0.1


def is_series_in_row_order(columns: Sequence[Column], target: Column) -> bool:
    """Whether the target and many measurements change gradually from each row to the next.

    Neighbouring rows are then near-duplicates, which random folds would separate. A table that
    is sorted by a measurement, or a factorial design, changes gradually too, but is no series.
    """
    if not _changes_gradually(target.values[:_MAX_ROWS]):
        return False
    samples = [
        column.values[:_MAX_ROWS]
        for column in (*columns, target)
        if column.kind == "number" and not column.exclusion_reason
    ]
    measurements = [x for x in samples if len(np.unique(x)) > _MIN_DISTINCT_RATE * len(x)]
    gradual_count = sum(map(_changes_gradually, measurements))
    return gradual_count >= max(2, len(samples) / 3) and not any(map(_is_sorted, measurements))


def _is_sorted(values: np.ndarray) -> bool:
    steps = np.diff(values[~np.isnan(values)])
    return min((steps < 0).sum(), (steps > 0).sum()) <= 0.05 * np.count_nonzero(steps)


def _changes_gradually(values: np.ndarray) -> bool:
    """Compares adjacent rows with distant ones. Equal neighbours are duplicates, and omitted."""
    if len(values := values[~np.isnan(values)]) < _MIN_ROWS:
        return False
    ranks = compute_ranks(values)
    steps, long_steps = np.diff(ranks), ranks[_LONG_LAG:] - ranks[:-_LONG_LAG]
    if not steps.any():
        return False
    return np.mean(steps[steps != 0] ** 2) < _MAX_VARIOGRAM_RATIO * np.mean(long_steps**2)
