"""Marks the columns that are unfit for training, and warns of values that may be misread."""

import re
from dataclasses import replace

import numpy as np

from featlab._base.warnings import DataWarning
from featlab.tables.columns.levels import normalize_level
from featlab.tables.limits import MAX_LEVELS
from featlab.tables.options import format_option
from featlab.tables.parsing.numbers import is_integral
from featlab.tables.table import Column

_ID_NAME = re.compile(
    r"(?i:(^|[\W_])(id|uuid|guid|identifier)$|^id[\W_]|^(index|row|row[\W_]?names?|unnamed: 0)$"
    r"|^(sample|serial|record|row|case|account|order|patient)[\W_]*(number|num|no)\.?$)"
    r"|[a-z]I[dD]$"
)
_DATE_NAME = re.compile("date|day|time", re.IGNORECASE)
# With fewer rows, real measurements are often distinct and close together.
_MIN_ROWS_FOR_ID = 20


def mark_exclusion(column: Column, *, is_kind_declared: bool, detect_counters: bool) -> Column:
    """Sets `exclusion_reason` if a model could learn nothing general from the column."""
    if column.exclusion_reason:
        return column
    values = column.values
    row_count = int(np.count_nonzero(values == values))
    if not row_count:
        return replace(column, exclusion_reason="every value is missing")
    if column.kind == "text":
        return replace(column, exclusion_reason="free text", is_id=_is_label_id(column, row_count))
    if column.kind == "number" and _is_number_id(column, row_count, detect_counters):
        return replace(column, exclusion_reason=None if is_kind_declared else "an id", is_id=True)
    if column.kind == "category" and not is_kind_declared:
        if _is_free_text(column, row_count):
            return replace(column, kind="text", exclusion_reason="free text")
        if _is_label_id(column, row_count):
            return replace(column, kind="text", exclusion_reason="an id", is_id=True)
    # One value among missing ones is a check box, which is informative, and NaN equals nothing.
    if values[0] == values[-1] and (values == values[0]).all():
        return replace(column, exclusion_reason="the same value in every row")
    level_count = len(column.levels)
    if level_count > MAX_LEVELS:
        reason = f"{level_count:,} levels, above the limit of {MAX_LEVELS:,}"
        return replace(column, exclusion_reason=reason)
    if not is_kind_declared and level_count > max(_MIN_ROWS_FOR_ID, row_count / 2):
        reason = f"too many levels: {level_count:,} in {row_count:,} rows"
        return replace(column, exclusion_reason=reason)
    return column


def _is_named_as_id(column: Column, distinct_count: int, row_count: int) -> bool:
    is_many = distinct_count == row_count or distinct_count > max(_MIN_ROWS_FOR_ID, row_count / 50)
    return is_many and bool(_ID_NAME.search(column.name))


def _is_number_id(column: Column, row_count: int, detect_counters: bool) -> bool:
    values = column.values
    if not is_integral(values):
        return False
    low, high = float(np.fmin.reduce(values)), float(np.fmax.reduce(values))
    may_count = detect_counters and not column.format.unit and not 1800 <= low <= high <= 2100
    is_dense = may_count and _MIN_ROWS_FOR_ID - 1 <= row_count - 1 <= high - low < 1.1 * row_count
    if not (is_dense or _ID_NAME.search(column.name)):
        return False
    distinct_count = 1 + int(np.count_nonzero(np.diff(np.sort(values)[:row_count])))
    is_counter = is_dense and distinct_count == row_count
    return is_counter or _is_named_as_id(column, distinct_count, row_count)


def _is_label_id(column: Column, row_count: int) -> bool:
    is_unique = len(column.levels) == row_count >= _MIN_ROWS_FOR_ID
    return is_unique or _is_named_as_id(column, len(column.levels), row_count)


def _is_free_text(column: Column, row_count: int) -> bool:
    sample = column.levels[:: len(column.levels) // 200 + 1]
    if sum(len(level.split()) for level in sample) < 4 * len(sample):
        return False
    is_singleton = np.bincount(column.values[~np.isnan(column.values)].astype(np.intp)) == 1
    has_sentences = sum(level.endswith((".", "!", "?")) for level in sample) * 2 > len(sample)
    is_mostly_unique = is_singleton.sum() * 2 > row_count
    return bool(is_mostly_unique or (has_sentences and is_singleton.mean() >= 0.25))


def find_suspect_values(column: Column) -> list[DataWarning]:
    """Warns of numbers that may be dates, and of levels that may be one level misspelled."""
    name = column.name
    if column.exclusion_reason:
        return []
    if column.kind == "number" and not column.format.unit and _DATE_NAME.search(name):
        if not 20_000 < np.nanmin(column.values) <= np.nanmax(column.values) < 60_000:
            return []
        option = format_option("--kind", name, "date")
        message = f"Column {name!r} may hold spreadsheet serial dates. If so, pass {option}."
        return [DataWarning("serial_dates", message, name)]
    spellings: dict[str, str] = {}
    for level in column.levels:
        if (other := spellings.setdefault(normalize_level(level), level)) != level:
            message = (
                f"Column {name!r} has levels that differ only in spelling. They stay distinct."
            )
            detail = f"Two of them are {other!r} and {level!r}."
            return [DataWarning("similar_levels", message, name, detail=detail)]
    return []
