"""Compares a column of new data with its training distribution."""

from dataclasses import replace

import numpy as np

from featlab._base.errors import InputError
from featlab._base.text import format_count, truncate_text
from featlab._base.warnings import DataWarning
from featlab.tables.options import format_option
from featlab.tables.schema import ColumnSchema
from featlab.tables.sentinels import is_conventional_sentinel
from featlab.tables.table import Column, format_dates

# In fewer rows, a majority of unusual values may be chance.
_MIN_ROWS_TO_REFUSE = 10
_OTHER_SCALE_FACTOR = 20
_MAX_RECODED_LEVELS = 20


def describe_range(schema: ColumnSchema) -> str:
    if schema.levels:
        shown = ", ".join(repr(truncate_text(level, 24)) for level in schema.levels[:5])
        return shown + (f" and {len(schema.levels) - 5:,} more" if len(schema.levels) > 5 else "")
    ends = np.array([schema.minimum, schema.maximum], dtype=float)
    if np.isnan(ends).any():
        return "unknown values"
    low, high = format_dates(np.floor(ends)) if schema.kind == "date" else (f"{e:g}" for e in ends)
    return f"{low} to {high}"


def find_outliers(values: np.ndarray, schema: ColumnSchema) -> np.ndarray:
    """Marks values beyond the training range by half its width, or a tenth of its minimum."""
    if schema.minimum is None or schema.maximum is None:
        return np.zeros(len(values), bool)
    margin = (schema.maximum - schema.minimum) / 2
    low = schema.minimum - margin
    if schema.kind == "number" and schema.minimum > margin / 100:
        low = max(low, schema.minimum / 10)
    return (values < low) | (values > schema.maximum + margin)


def check_drift(
    column: Column, schema: ColumnSchema, unparsed_count: int, *, can_refuse: bool
) -> tuple[Column, list[DataWarning]]:
    """Warns of missing values, outliers and unseen levels. Sentinels among them become missing.

    Raises InputError if `can_refuse` and most rows are unusable.
    """
    name, values, row_count = column.name, column.values, len(column.values)
    training = f"In training it was {describe_range(schema)}."
    warnings = []

    def warn(code: str, problem: str, count: int, example: str = "") -> None:
        message = f"Column {name!r} {problem.format(rows=format_count(count, 'row'))}."
        warnings.append(DataWarning(code, message, name, count, f"{example} {training}".lstrip()))

    def refuse_majority(problem: str, count: int) -> None:
        if can_refuse and row_count >= _MIN_ROWS_TO_REFUSE and count * 2 > row_count:
            raise InputError(
                f"Column {name!r} {problem} in {count:,} of {row_count:,} rows, so it is unusable. "
                f"{training} To predict anyway, pass {format_option('--kind', name, column.kind)}."
            )

    missing_count = column.missing_count - unparsed_count
    if missing_count and schema.missing_rate == 0:
        refuse_majority("has no value", column.missing_count)
        warn("missing_values", "is missing in {rows}, and never was in training", missing_count)
    elif missing_count / row_count > max(0.5, 2 * (schema.missing_rate or 0)) or (
        missing_count == row_count >= _MIN_ROWS_TO_REFUSE
    ):
        warn("missing_values", "is missing in {rows}", missing_count)

    if schema.levels:
        is_unseen = column.get_level_codes(schema.levels) == -1
        if count := int(is_unseen.sum()):
            # A few new levels may be new sites or products. As many as there were is a recoding.
            level_count = len(schema.levels)
            new_count = len(np.unique(values[is_unseen]))
            if level_count <= _MAX_RECODED_LEVELS and new_count >= max(2, level_count * 0.75):
                refuse_majority("has unseen levels", count)
            row = int(is_unseen.argmax())
            example = f"The first is {column.levels[int(values[row])][:40]!r} in row {row + 1}."
            warn(
                "unseen_level", "has an unseen level in {rows}, treated as unknown", count, example
            )
    elif (is_outlier := find_outliers(values, schema)).any():
        example = f"The first is row {is_outlier.argmax() + 1}."
        if column.kind == "number":
            if can_refuse and schema.format.unit == "%":
                _check_percent_signs(values, schema)
            refuse_majority("is on another scale", _count_other_scale(values[is_outlier], schema))
            codes = [*filter(is_conventional_sentinel, np.unique(values[is_outlier]))]
            if (is_sentinel := np.isin(values, codes)).any():
                count = int(is_sentinel.sum())
                refuse_majority("has a sentinel", count)
                problem = "has a sentinel far outside its training range in {rows}, read as missing"
                warn("out_of_range", problem, count, f"It is {codes[0]:g}.")
                column = replace(column, values=np.where(is_sentinel, np.nan, values))
                is_outlier &= ~is_sentinel
            row = int(is_outlier.argmax())
            example = f"The first is {values[row]:g} in row {row + 1}."
        if count := int(is_outlier.sum()):
            warn("out_of_range", "is far outside its training range in {rows}", count, example)
    return column, warnings


def _count_other_scale(outliers: np.ndarray, schema: ColumnSchema) -> int:
    low, high, sizes = schema.minimum or 0, schema.maximum or 0, np.abs(outliers)
    is_larger = sizes > _OTHER_SCALE_FACTOR * max(abs(low), abs(high))
    return int((is_larger | ((sizes > 0) & (sizes < low / _OTHER_SCALE_FACTOR))).sum())


def _check_percent_signs(values: np.ndarray, schema: ColumnSchema) -> None:
    """Refuses 40 for "40%", in any number of rows."""
    is_unsigned = (
        find_outliers(values, schema) & ~find_outliers(values / 100, schema) & (values > 2)
    )
    if is_unsigned.sum() * 2 > len(values):
        raise InputError(
            f"Column {schema.name!r} has {values[is_unsigned][0]:g} with no unit, but the model "
            f"was trained on percentages, as fractions from {describe_range(schema)}. "
            "Write 40% or 0.4, not 40."
        )
