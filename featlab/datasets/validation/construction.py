"""Builds the splitter for a scheme, and warns about rows that it cannot validate."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from featlab._base.errors import InputError
from featlab._base.text import format_count
from featlab._base.warnings import DataWarning
from featlab.datasets.grouping import (
    find_duplicate_rows,
    get_group_ids,
    merge_groupings,
    renumber_keys,
)
from featlab.datasets.splitters import (
    FOLD_COUNT,
    MIN_TIMES,
    MIN_UNITS,
    ClassSplitter,
    ForwardSplitter,
    Splitter,
    StratifiedSplitter,
)
from featlab.datasets.validation.scheme import ValidationScheme
from featlab.datasets.validation.times import MAX_MISSING_TIME_RATE, build_time_key
from featlab.tables.table import Column, Table

_MAX_LISTED_CLASSES = 8


def get_split_columns(
    scheme: ValidationScheme, table: Table
) -> tuple[Column | None, Column | None]:
    """Returns the `group` and the `time` of `create_splitter`, for every row of `table`."""
    group = table.get_column(scheme.group) if scheme.group and scheme.separates_groups else None
    if scheme.time:
        key = build_time_key([table.get_column(name) for name in scheme.time])
        return group, Column(", ".join(scheme.time), "number", key)
    row_numbers = Column("row order", "number", np.arange(table.row_count, dtype=float))
    return group, row_numbers if scheme.is_forward else None


def create_splitter(
    target: Column,
    features: Sequence[Column],
    *,
    group: Column | None = None,
    time: Column | None = None,
) -> tuple[Splitter, list[DataWarning]]:
    """No split divides a `group`, and `time` orders them. `target` has no missing values."""
    is_class = target.kind == "category"
    strata = target.values.astype(np.int32) if is_class else _bin_by_quantile(target.values)
    units = np.arange(len(strata), dtype=np.int32) if group is None else get_group_ids(group)
    if group is not None and (group_count := units.max() + 1) < MIN_UNITS:
        raise InputError(
            f"At least {MIN_UNITS} groups are needed, and {group.name!r} has {group_count}."
        )
    if time is not None:
        forward_splitter = ForwardSplitter(strata, units, time.values)
        return forward_splitter, _check_timeline(forward_splitter, target, time)
    splitter = (ClassSplitter if is_class else StratifiedSplitter)(strata, units)
    warnings = []
    if (duplicate_ids := find_duplicate_rows(target, features)) is not None:
        splitter, warning = _merge_duplicates(splitter, duplicate_ids, group is not None)
        warnings.append(warning)
    if isinstance(splitter, ClassSplitter):
        warnings += _check_classes(splitter, target, "distinct rows" if group is None else "groups")
    return splitter, warnings


def _bin_by_quantile(values: np.ndarray) -> np.ndarray:
    bin_count = int(np.clip(len(values) // (2 * FOLD_COUNT), 2, 50))
    edges = np.quantile(values, np.arange(1, bin_count) / bin_count)
    # Searching from both sides gives a frequent value a bin of its own.
    return renumber_keys(np.searchsorted(edges, values) + np.searchsorted(edges, values, "right"))


def _merge_duplicates(
    splitter: StratifiedSplitter, duplicate_ids: np.ndarray, is_grouped: bool
) -> tuple[StratifiedSplitter, DataWarning]:
    units = merge_groupings(splitter.units, duplicate_ids) if is_grouped else duplicate_ids
    merged, count = replace(splitter, units=units), len(units) - int(duplicate_ids.max()) - 1
    max_unit_rows = max(int(np.bincount(splitter.units).max()), len(units) / FOLD_COUNT)
    is_oversized = is_grouped and np.bincount(units).max() > max_unit_rows
    if is_oversized or merged.fold_count < splitter.fold_count:
        message = "Duplicate rows are split freely: keeping them together leaves too few folds."
        return splitter, DataWarning("duplicate_rows", message, count=count)
    message = f"Duplicate rows ({count:,}) stay together in every split."
    return merged, DataWarning("duplicate_rows", message, count=count)


def _check_classes(splitter: ClassSplitter, target: Column, unit_noun: str) -> list[DataWarning]:
    if splitter.fold_count < MIN_UNITS:
        raise InputError(
            f"The classes of {target.name!r} are too rare to split: each needs at least "
            f"{MIN_UNITS} {unit_noun}."
        )
    counts = splitter.class_unit_counts
    problem = f"with fewer than {MIN_UNITS} {unit_noun} stay in training and cannot be evaluated"
    rare_classes = np.flatnonzero((counts > 0) & (counts < MIN_UNITS))
    return _warn_of_classes("rare_class", target, rare_classes, problem)


def _check_timeline(splitter: ForwardSplitter, target: Column, time: Column) -> list[DataWarning]:
    missing_rows = format_count(time.missing_count, "row")
    if time.missing_count > MAX_MISSING_TIME_RATE * splitter.row_count:
        raise InputError(
            f"The time column {time.name!r} is missing in {missing_rows}, "
            f"and the limit is {MAX_MISSING_TIME_RATE:.0%}."
        )
    times, fractions = splitter.timeline
    if len(times) < MIN_TIMES:
        raise InputError(
            f"At least {MIN_TIMES} distinct times are needed, and {time.name!r} has {len(times)}."
        )
    warnings = []
    if time.missing_count:
        message = f"Validation omits {missing_rows} with a missing value of {time.name!r}."
        warnings.append(DataWarning("missing_time", message, time.name, time.missing_count))
    if target.kind == "category":
        early_classes = splitter.strata[splitter.start_times <= times[fractions < 0.4][-1]]
        late_classes = np.setdiff1d(splitter.strata, early_classes)
        problem = "that first occur late are absent from the training rows of early folds"
        warnings += _warn_of_classes("late_class", target, late_classes, problem)
    return warnings


def _warn_of_classes(
    code: str, target: Column, classes: np.ndarray, problem: str
) -> list[DataWarning]:
    if not len(classes):
        return []
    labels = ", ".join(repr(target.levels[index]) for index in classes[:_MAX_LISTED_CLASSES])
    detail = f"These are: {labels}{', ...' if len(classes) > _MAX_LISTED_CLASSES else '.'}"
    row_count = int(np.isin(target.values, classes).sum())
    message = f"Classes of {target.name!r} {problem}."
    return [DataWarning(code, message, target.name, row_count, detail)]
