"""What counts as nearly all rows, as rounding, and as too unlikely to be chance."""

import math

import numpy as np

MAX_MISMATCH_RATE = 0.05
"""The fraction of rows that may break a relation between continuous values."""
MAX_CLASS_MISMATCH_RATE = 0.03
"""The same for classes and bins, which a legitimate predictor also matches exactly."""
_MAX_MINORITY_MISMATCH_RATE = 0.15
_MIN_LOG_ODDS = 12.0


def get_min_log_odds(input_count: int) -> float:
    """Returns the log odds against chance that a relation needs, corrected for the inputs tried."""
    return _MIN_LOG_ODDS + math.log(input_count + 1)


def get_max_mismatch_count(values: np.ndarray, rate: float) -> int:
    """Limits mismatches by the rows outside the mode too, since a constant matches the mode."""
    minority_count = len(values) - np.unique(values, return_counts=True)[1].max()
    return int(min(rate * len(values), _MAX_MINORITY_MISMATCH_RATE * minority_count))


def compute_log_odds(values: np.ndarray, is_match: np.ndarray) -> float:
    """Returns the log odds against a random order of `values` matching in as many rows."""
    counts = np.unique(values[is_match], return_counts=True)[1]
    return _compute_log_multinomial(counts) - _compute_log_multinomial(np.bincount(is_match))


def _compute_log_multinomial(counts: np.ndarray) -> float:
    return math.lgamma(counts.sum() + 1) - sum(map(math.lgamma, (counts[counts > 1] + 1).tolist()))


def estimate_resolution(values: np.ndarray) -> float:
    """Returns the power of ten to which `values` were rounded, at most 1, or 0 if they were not."""
    sample = values[:: len(values) // 200 + 1]
    for digits in range(7):
        scaled = sample * 10.0**digits
        if np.mean(np.abs(scaled - scaled.round()) < 1e-4) >= 1 - MAX_MISMATCH_RATE:
            return 10.0**-digits
    return 0.0


def estimate_scale(values: np.ndarray) -> float:
    """Returns a spread that outliers do not inflate and a frequent value does not collapse."""
    distinct_values = np.unique(values)
    return float(np.median(np.abs(distinct_values - np.median(distinct_values))))
