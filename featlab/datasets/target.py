"""Prepares a table's target column for regression or classification."""

import numpy as np

from featlab._base.errors import InputError
from featlab._base.text import format_count, join_words
from featlab._base.warnings import DataWarning
from featlab.datasets.splitters import MIN_ROWS
from featlab.tables.table import Column

MAX_CLASSES = 100
_MAX_INFERRED_CLASSES = 5
"""A target with at most this many distinct integers is read as classes."""
_MAX_EXTREME_RATE = 0.02
_MIN_EXTREME_RATIO = 4
"""An extreme value is this many times as far from the median as any ordinary value."""
_MAX_LISTED_ROWS = 5


def prepare_target(column: Column, task: str | None) -> tuple[Column, list[DataWarning]]:
    """Returns the target as a number or a category. Its missing values remain."""
    name, values = column.name, column.values[~np.isnan(column.values)]
    if len(values) < MIN_ROWS:
        raise InputError(
            f"At least {MIN_ROWS} rows with a value of {name!r} are needed, not {len(values)}."
        )
    if len(distinct_values := np.unique(values)) == 1:
        raise InputError(f"The target {name!r} is constant: there is nothing to predict.")
    if column.kind == "date":
        raise InputError(f"The target {name!r} holds dates. Predict a number or a class.")
    value_count, is_number, warnings = len(distinct_values), column.kind == "number", []
    if task is None:
        has_few_integers = value_count <= _MAX_INFERRED_CLASSES and not (distinct_values % 1).any()
        is_quantity = is_number and value_count > 2 and not has_few_integers
        task = "regression" if is_quantity else "classification"
        if is_number and has_few_integers and value_count > 2:
            message = (
                f"The target {name!r} has {value_count} integer values, which are read as classes. "
                "For a quantity, pass --task regression."
            )
            warnings.append(DataWarning("integer_classes", message, name))
    if task == "regression":
        if not is_number:
            raise InputError(f"The target {name!r} is not numeric, so it cannot be a regression.")
        return column, _warn_of_extreme_values(column, values)
    if value_count > MAX_CLASSES:
        raise InputError(
            f"The target {name!r} has {value_count:,} classes and the limit is {MAX_CLASSES}."
        )
    return column.to_category(), warnings


def _warn_of_extreme_values(column: Column, values: np.ndarray) -> list[DataWarning]:
    median = np.median(values)
    distances = np.sort(np.abs(values - median))[::-1][: int(_MAX_EXTREME_RATE * len(values)) + 2]
    is_gap = (distances[:-1] > _MIN_EXTREME_RATIO * distances[1:]) & (distances[1:] > 0)
    if not is_gap.any():
        return []
    is_extreme = np.abs(column.values - median) >= distances[np.flatnonzero(is_gap)[-1]]
    rows, ordinary_values = np.flatnonzero(is_extreme), column.values[~is_extreme]
    listed_rows = rows[:_MAX_LISTED_ROWS]
    message = (
        f"The target {column.name!r} has {format_count(len(rows), 'extreme value')}, which will "
        f"dominate the RMSE: see row{'s' * (len(rows) > 1)} "
        f"{join_words(str(row + 1) for row in listed_rows)}."
    )
    detail = (
        f"Found {join_words(f'{value:g}' for value in column.values[listed_rows])}, where the "
        f"others lie between {np.nanmin(ordinary_values):g} and {np.nanmax(ordinary_values):g}."
    )
    return [DataWarning("extreme_target", message, column.name, len(rows), detail)]
