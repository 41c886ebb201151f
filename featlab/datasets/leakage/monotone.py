"""Leaks that preserve order: monotone functions of the target, thresholds and bins."""

import math
from bisect import bisect_right

import numpy as np

from featlab.datasets.grouping import renumber_keys
from featlab.datasets.leakage.discrete import match_modes
from featlab.datasets.leakage.evidence import (
    MAX_CLASS_MISMATCH_RATE,
    MAX_MISMATCH_RATE,
    compute_log_odds,
    estimate_resolution,
    get_max_mismatch_count,
)
from featlab.datasets.leakage.leak import Relation

MIN_ORDERED_ROWS = 20
"""In fewer rows, a strong predictor often sorts the target without error."""
_MIN_RANKED_ROWS = 50
_MIN_LINEAR_R2 = 0.999
_MAX_INTERPOLATION_ERROR = 0.003
"""As a fraction of the median step between neighbouring values."""


def find_monotone_function(x: np.ndarray, y: np.ndarray, min_log_odds: float) -> Relation | None:
    """Tests whether `y` is a monotone function of `x`, with no noise beyond rounding."""
    is_match = _match_monotone_order(x, y)
    if (~is_match).sum() > get_max_mismatch_count(y, MAX_MISMATCH_RATE):
        return None
    if compute_log_odds(y, is_match) <= min_log_odds:
        return None
    # Order alone is not enough: noise smaller than the spacing of x preserves it too.
    if not (_is_smooth_curve(x[is_match], y[is_match]) or (is_match.all() and _is_ranking(x, y))):
        return None
    return Relation("{inputs} is a monotone function of {target}", int(is_match.sum()), len(x))


def match_bins(
    values: np.ndarray, bins: np.ndarray, min_log_odds: float, *, is_ordered: bool = True
) -> np.ndarray | None:
    """Returns which rows follow thresholds that turn `values` into `bins`, or None if none do.

    Unless `is_ordered`, `bins` holds labels, which may follow the thresholds in any order.
    """
    bins = renumber_keys(bins)
    if not is_ordered:
        mean_ranks = np.bincount(bins, renumber_keys(values)) / np.bincount(bins)
        min_log_odds += math.lgamma(len(mean_ranks) + 1)
        bins = renumber_keys(mean_ranks)[bins]
    max_mismatch_count = get_max_mismatch_count(bins, MAX_CLASS_MISMATCH_RATE)
    is_match = match_modes(renumber_keys(values), bins)
    is_match[is_match] = _match_monotone_order(values[is_match], bins[is_match])
    if (~is_match).sum() > max_mismatch_count or compute_log_odds(bins, is_match) <= min_log_odds:
        return None
    distinct_values, first_rows = np.unique(values[is_match], return_index=True)
    edges = np.flatnonzero(np.diff(bins[is_match][first_rows]))
    is_grid = len(distinct_values) * 2 < len(values)
    if not _are_bins_adjacent(np.diff(distinct_values), edges, is_grid):
        return None
    thresholds = (distinct_values[edges] + distinct_values[edges + 1]) / 2
    return None if _are_errors_at_thresholds(values, ~is_match, thresholds) else is_match


def _match_monotone_order(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Marks the rows of the longest monotone subsequence of `y`, taken in order of `x`.

    Marks no row if the descents alone show that too many rows are outside it.
    """
    x_ranks, y_ranks = renumber_keys(x), renumber_keys(y)
    if (x_ranks - x_ranks.mean()) @ y_ranks < 0:
        y_ranks = -y_ranks
    order = np.lexsort((y_ranks, x_ranks))
    if np.mean(np.diff(y_ranks[order]) < 0) > MAX_MISMATCH_RATE:
        return np.zeros(len(x), bool)
    tails: list[int] = []
    lengths = []
    for rank in y_ranks[order].tolist():
        lengths.append(length := bisect_right(tails, rank))
        tails[length : length + 1] = [rank]
    is_match, expected_length = np.zeros(len(x), bool), len(tails) - 1
    for row, length in zip(order[::-1].tolist(), reversed(lengths), strict=True):
        if length == expected_length:
            is_match[row], expected_length = True, expected_length - 1
    return is_match


def _is_smooth_curve(x: np.ndarray, y: np.ndarray) -> bool:
    """Tests whether a cubic through four neighbours predicts `y` to within rounding.

    A rounded straight line is left to the linear test, which separates rounding from noise better.
    """
    x, first_rows = np.unique(x, return_index=True)
    y = y[first_rows]
    if len(x) < 10:
        return False
    x_windows, y_windows = (np.lib.stride_tricks.sliding_window_view(v, 5).T for v in (x, y))
    offsets, neighbours = x_windows - x_windows[2], (0, 1, 3, 4)
    weights = np.array(
        [
            math.prod(offsets[j] / (offsets[j] - offsets[i]) for j in neighbours if j != i)
            for i in neighbours
        ]
    )
    errors = np.abs((weights * y_windows[neighbours, :]).sum(axis=0) - y_windows[2])
    y_spans = np.abs(y_windows[4] - y_windows[0])
    resolutions = 1e-7 * np.abs(y_windows[2])  # float32
    if np.corrcoef(x, y)[0, 1] ** 2 < _MIN_LINEAR_R2:
        resolutions += estimate_resolution(y)
        # Evenly spaced values of x are a design, not the result of rounding.
        if np.diff(x).max() > 1.5 * np.diff(x).min():
            resolutions += estimate_resolution(x) * y_spans / (x_windows[4] - x_windows[0])
    tolerances = _MAX_INTERPOLATION_ERROR * y_spans / 4 + resolutions / 2 * np.abs(weights).sum(0)
    return bool(np.mean(errors <= tolerances) >= 0.7)


def _is_ranking(x: np.ndarray, y: np.ndarray) -> bool:
    """Tests whether so many values of `y` nearly tie that any noise would have reordered them."""
    x, first_rows = np.unique(x, return_index=True)
    if len(x) < _MIN_RANKED_ROWS:
        return False
    slopes = np.abs(np.diff(y[first_rows]) / np.diff(x))
    return bool(np.mean(slopes[1:] < slopes[:-1] / 5) >= 0.08)


def _are_bins_adjacent(gaps: np.ndarray, edges: np.ndarray, is_grid: bool) -> bool:
    """Tests whether most edges cut through the data. Natural clusters lie apart instead."""
    # Values on a grid are evenly spaced, so a small gap is already significant there.
    max_gap_ratio, adjacent_count = 2.5 if is_grid else 8, 0
    is_within_bin = ~np.isin(np.arange(len(gaps)), edges)
    sampled_edges = edges[:: len(edges) // 100 + 1].tolist()
    for edge in sampled_edges:
        window = slice(max(edge - 8, 0), edge + 9)
        nearby_gaps = gaps[window][is_within_bin[window]]
        is_gap = len(nearby_gaps) and gaps[edge] > max_gap_ratio * nearby_gaps.mean()
        sides = [side for side in (gaps[:edge], gaps[edge + 1 :]) if len(side)]
        is_valley = len(edges) == 1 and len(sides) == 2
        central_gap = gaps[max(edge - 3, 0) : edge + 4].mean()
        is_valley = is_valley and central_gap > 3.5 * max(map(np.median, sides))
        adjacent_count += not (is_gap or is_valley)
    return adjacent_count * 2 >= max(len(sampled_edges), 1)


def _are_errors_at_thresholds(
    values: np.ndarray, is_error: np.ndarray, thresholds: np.ndarray
) -> bool:
    """A noisy predictor errs next to its thresholds, whereas edited cells lie anywhere."""
    if not is_error.any():
        return False
    sorted_values = np.sort(values)
    threshold_ranks = np.searchsorted(sorted_values, thresholds)
    # A tied value is as near to a threshold as the nearest of its ties.
    ranks = [np.searchsorted(sorted_values, values[is_error], side) for side in ("left", "right")]
    indices = np.searchsorted(threshold_ranks, ranks)
    neighbours = threshold_ranks.take([indices - 1, indices], mode="clip")
    distances = np.abs(neighbours - ranks).min(axis=(0, 1))
    return bool(np.quantile(distances, 0.75) <= (3 * is_error.sum() + 8) / len(thresholds))
