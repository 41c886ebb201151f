"""Builds time keys, and finds the one along which a table's rows form a time series."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from featlab._base.errors import InputError
from featlab.datasets.association import compute_ranks, encode_response, is_time_dependent
from featlab.datasets.splitters import MIN_TIMES
from featlab.datasets.validation.names import (
    get_cycle_length,
    get_time_unit,
    is_attribute_date_name,
    is_event_date_name,
)
from featlab.tables.table import Column

MAX_MISSING_TIME_RATE = 0.2
_MAX_REVERSAL_RATE = 0.1
_MIN_PANEL_SPAN = 0.5


class TimeSeries(NamedTuple):
    names: tuple[str, ...]
    times: np.ndarray
    evidence: str


def build_time_key(columns: Sequence[Column]) -> np.ndarray:
    """Returns one value for each row, in the lexicographic order of `columns`; NaN if any is."""
    for column in columns:
        if column.kind not in ("number", "date"):
            raise InputError(f"The time column {column.name!r} must hold numbers or dates.")
    if len(columns) == 1:
        return columns[0].values
    values = np.column_stack([column.values for column in columns])
    is_present, key = ~np.isnan(values).any(axis=1), np.full(len(values), np.nan)
    key[is_present] = np.unique(values[is_present], axis=0, return_inverse=True)[1]
    return key


def is_panel(group_ids: np.ndarray, times: np.ndarray) -> bool:
    """Whether the same groups are observed for most of the period, rather than replaced."""
    is_present = ~np.isnan(times)
    if not is_present.any():
        return False
    group_ids, ranks = group_ids[is_present], compute_ranks(times[is_present])
    first, last = np.ones(group_ids.max() + 1), np.zeros(group_ids.max() + 1)
    np.minimum.at(first, group_ids, ranks)
    np.maximum.at(last, group_ids, ranks)
    has_few_starts = len(np.unique(first[group_ids])) < MIN_TIMES
    return has_few_starts or bool(np.mean((last - first)[group_ids]) >= _MIN_PANEL_SPAN)


def find_time_series(
    columns: Sequence[Column], target: Column, group_ids: np.ndarray | None
) -> TimeSeries | None:
    """Prefers a key that orders the rows, then one on a regular grid, then one that matters."""
    candidates = []
    for key_columns in _iter_time_keys(columns):
        times = build_time_key(key_columns)
        labelled_times = times[~np.isnan(target.values)]
        is_missing = np.isnan(labelled_times)
        is_complete = is_missing.mean() <= MAX_MISSING_TIME_RATE
        if is_complete and len(np.unique(labelled_times[~is_missing])) >= MIN_TIMES:
            candidates.append((key_columns, times))
    tests = {
        "the rows are in that order": _is_ordered,
        "the rows are at regular intervals": lambda key, times: _is_regular(key, times, group_ids),
        "the target changes over time": lambda key, times: _is_event_date(key, target),
    }
    for evidence, test in tests.items():
        for key_columns, times in candidates:
            if test(key_columns, times):
                return TimeSeries(tuple(column.name for column in key_columns), times, evidence)
    return None


def _iter_time_keys(columns: Sequence[Column]) -> Iterator[list[Column]]:
    columns = [column for column in columns if not is_attribute_date_name(column.name)]
    yield from ([column] for column in columns if column.kind == "date")
    numbers = (column for column in reversed(columns) if column.kind == "number")
    by_unit = {unit: column for column in numbers if (unit := get_time_unit(column.name))}
    for units in ("year month day", "year month", "year week", "year quarter"):
        if set(units.split()) <= by_unit.keys():
            yield [by_unit[unit] for unit in units.split()]
    yield from ([column] for column in reversed(by_unit.values()))


def _is_cyclic(key_columns: Sequence[Column]) -> bool:
    """Whether the key is a calendar field that may wrap around, such as the hour of the day."""
    first = next(each for each in key_columns if np.nanmin(each.values) < np.nanmax(each.values))
    cycle_length = get_cycle_length(first.name) if first.kind == "number" else 0
    return bool(cycle_length and np.nanmax(first.values) <= cycle_length)


def _is_ordered(key_columns: Sequence[Column], times: np.ndarray) -> bool:
    """Allows a few reversals, as where one series ends and the next begins."""
    steps = np.diff(times[~np.isnan(times)])
    reversal_count, step_count = min((steps < 0).sum(), (steps > 0).sum()), np.count_nonzero(steps)
    return reversal_count <= (0 if _is_cyclic(key_columns) else _MAX_REVERSAL_RATE * step_count)


def _is_regular(
    key_columns: Sequence[Column], times: np.ndarray, group_ids: np.ndarray | None
) -> bool:
    """Whether most times are evenly spaced and have equally many rows."""
    is_present = ~np.isnan(times)
    _, first_rows, time_ids, counts = np.unique(
        times[is_present], return_index=True, return_inverse=True, return_counts=True
    )
    if _is_cyclic(key_columns) and counts.max() > 1:
        if group_ids is None:
            return False
        pairs = group_ids[is_present].astype(np.int64) * len(counts) + time_ids
        if len(np.unique(pairs)) < len(pairs):
            return False
    gaps = np.diff(key_columns[-1].values[is_present][first_rows])
    is_even = np.mean(np.isclose(gaps, np.median(gaps), rtol=0.15, atol=0)) >= 0.7
    return bool(is_even and np.mean(np.isclose(counts, np.median(counts), rtol=0.1)) >= 0.8)


def _is_event_date(key_columns: Sequence[Column], target: Column) -> bool:
    column = key_columns[0]
    is_date = column.kind == "date" or get_time_unit(column.name) in ("date", "timestamp")
    if not is_date or not is_event_date_name(column.name):
        return False
    is_usable = ~np.isnan(column.values) & ~np.isnan(target.values)
    return is_time_dependent(encode_response(target.take(is_usable)), column.values[is_usable])
