"""Leaks in which a discrete input, or whether an input is missing, determines the target."""

import numpy as np

from featlab.datasets.grouping import renumber_keys
from featlab.datasets.leakage.evidence import (
    MAX_CLASS_MISMATCH_RATE,
    compute_log_odds,
    get_max_mismatch_count,
)
from featlab.datasets.leakage.leak import Relation

_MIN_ROWS_PER_VALUE = 3


def find_mapping(x: np.ndarray, y: np.ndarray, min_log_odds: float) -> Relation | None:
    """Tests whether rows with the same `x` have the same `y`."""
    x_ids = renumber_keys(x)
    x_count = int(x_ids.max()) + 1
    if x_count * _MIN_ROWS_PER_VALUE > len(x):
        return None
    is_match = match_modes(x_ids, y)
    # The first row of each value of x matches by construction, so it is no evidence.
    is_repeat = np.ones(len(x), bool)
    is_repeat[np.flatnonzero(is_match)[np.unique(x_ids[is_match], return_index=True)[1]]] = False
    if (~is_match).sum() > get_max_mismatch_count(y[is_repeat], MAX_CLASS_MISMATCH_RATE):
        return None
    if compute_log_odds(y[is_repeat], is_match[is_repeat]) <= min_log_odds:
        return None
    is_one_to_one = len(np.unique(y[is_match])) == x_count
    verb = "is a recoding of" if is_one_to_one else "determines"
    return Relation(f"{{inputs}} {verb} {{target}}", int(is_match.sum()), len(x))


def find_missingness_rule(x: np.ndarray, y: np.ndarray, min_log_odds: float) -> Relation | None:
    """Tests whether `x` is missing for exactly one of the two values of `y`."""
    relation = find_mapping(np.isnan(x), y, min_log_odds)
    return relation and relation._replace(template="whether {inputs} is missing gives {target}")


def match_modes(x_ids: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Returns whether each row has the most frequent `y` among the rows with its id."""
    y_ids = renumber_keys(y)
    y_count = int(y_ids.max()) + 1
    pairs, counts = np.unique(x_ids.astype(np.int64) * y_count + y_ids, return_counts=True)
    pairs = pairs[np.argsort(counts, kind="stable")]
    modes = np.zeros(int(x_ids.max()) + 1, np.intp)
    modes[pairs // y_count] = pairs % y_count  # the last assignment, the most frequent, remains
    return modes[x_ids] == y_ids
