"""Validates a column of row weights."""

import numpy as np

from featlab._base.errors import InputError
from featlab._base.text import format_count
from featlab.tables.table import Column


def parse_weights(column: Column, is_required: np.ndarray | bool = True) -> np.ndarray:
    """Returns the column's values. A row that is not `is_required` may have none, and gets 1."""
    subject = f"The weight column {column.name!r}"
    if column.kind != "number":
        raise InputError(f"{subject} must hold numbers.")
    weights = np.where(np.isnan(column.values) & ~np.asarray(is_required), 1.0, column.values)
    problems = {"missing or infinite": ~np.isfinite(weights), "negative": weights < 0}
    for problem, is_invalid in problems.items():
        if is_invalid.any():
            raise InputError(
                f"{subject} is {problem} in {format_count(int(is_invalid.sum()), 'row')}, "
                f"first in row {is_invalid.argmax() + 1}."
            )
    if not (weights * is_required).any():
        raise InputError(f"{subject} is zero in every row. At least one weight must be non-zero.")
    return weights
