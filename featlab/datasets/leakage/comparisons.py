"""Leaks in which the order of two inputs is a binary target, such as `days_alive <= days_in`."""

from collections.abc import Iterator, Sequence

import numpy as np

from featlab.datasets.leakage.evidence import MAX_CLASS_MISMATCH_RATE
from featlab.datasets.leakage.leak import Relation
from featlab.datasets.leakage.monotone import MIN_ORDERED_ROWS, match_bins

_BLOCK_ROWS = 20
_BLOCK_COUNT = 6
"""A pair is tested if it holds throughout any one block, so a few exceptions do not hide it."""
_MAX_TESTED_PAIRS = 20


def iter_comparisons(
    columns: Sequence[np.ndarray], y: np.ndarray, sample_rows: np.ndarray, min_log_odds: float
) -> Iterator[tuple[list[int], Relation]]:
    """Yields the indices of each such pair. `sample_rows` must alternate between the classes."""
    is_positive = y == y.max()
    x = np.column_stack([values[sample_rows] for values in columns])
    # Nearly every pair of flags ties, so columns with two values are skipped.
    varied = np.flatnonzero((np.diff(np.sort(x, axis=0), axis=0) > 0).sum(axis=0) >= 2)
    if len(varied) < 2:
        return
    signed = x[:, varied] * np.where(is_positive[sample_rows], 1, -1)[:, None]
    for first, second in varied[_find_ordered_pairs(signed)].tolist():
        differences = columns[first] - columns[second]
        if (is_present := ~np.isnan(differences)).sum() < MIN_ORDERED_ROWS:
            continue
        log_odds = min_log_odds + np.log(len(varied))
        is_match = match_bins(differences[is_present], y[is_present], log_odds)
        if is_match is not None:
            template = "the order of {inputs} gives {target}"
            yield [first, second], Relation(template, int(is_match.sum()), len(is_match))


def _find_ordered_pairs(x: np.ndarray) -> np.ndarray:
    """Returns (pairs, 2) column indices, where the first rarely exceeds the second."""
    starts = range(0, max(len(x) - _BLOCK_ROWS, 0) + 1, _BLOCK_ROWS)[:_BLOCK_COUNT]
    masks = [_mask_unordered_pairs(x[start : start + _BLOCK_ROWS]) for start in starts]
    candidates = ~np.bitwise_and.reduce(masks).view(np.uint8)
    pairs = np.argwhere(np.unpackbits(candidates, axis=1, count=x.shape[1]))
    violation_counts = np.zeros(len(pairs), np.intp)
    for row in x:
        violation_counts += row[pairs[:, 0]] > row[pairs[:, 1]]
        is_possible = violation_counts <= 2 * MAX_CLASS_MISMATCH_RATE * len(x)
        pairs, violation_counts = pairs[is_possible], violation_counts[is_possible]
    margins = [np.sum(x[:, first] < x[:, second]) for first, second in pairs[:1000]]
    return pairs[np.argsort(margins)[::-1][:_MAX_TESTED_PAIRS]]


def _mask_unordered_pairs(x: np.ndarray) -> np.ndarray:
    """Returns a bit matrix whose bit (i, j) is set if i == j or column i exceeds j in some row."""
    column_count = x.shape[1]
    identity = np.eye(column_count, -(-column_count // 64) * 64, dtype=bool)
    bits = np.packbits(identity, axis=1).view(np.uint64)
    mask = bits.copy()
    for row in x:
        order = np.argsort(row)[: np.count_nonzero(~np.isnan(row))]
        smaller = np.vstack([np.zeros_like(bits[:1]), np.bitwise_or.accumulate(bits[order])])
        mask[order] |= smaller[np.searchsorted(row[order], row[order])]
    return mask
