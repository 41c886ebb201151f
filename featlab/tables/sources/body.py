"""Selects the rows and columns below a header that are data, and names the columns."""

from dataclasses import dataclass, field

import numpy as np

from featlab._base.errors import InputError
from featlab._base.warnings import DataWarning
from featlab.tables.parsing.numbers import is_integral
from featlab.tables.schema import Schema
from featlab.tables.sources.grid import RawColumn
from featlab.tables.sources.header import Layout, create_skip_warning
from featlab.tables.sources.non_data_rows import find_footer_rows, find_interior_rows
lazy from featlab.tables.sources.lines import LineIndex


@dataclass(frozen=True)
class Body:
    """`rows` and `column_indices` are the positions of the selection in the parsed columns."""

    names: list[str]
    columns: list[RawColumn]
    rows: np.ndarray
    column_indices: list[int]
    warnings: list[DataWarning]
    units: dict[int, str] = field(default_factory=dict)


def select_body(
    name: str,
    columns: list[RawColumn],
    layout: Layout,
    schema: Schema | None,
    lines: LineIndex | None = None,
) -> Body:
    """Removes empty rows and columns, row names, totals and footnotes.

    With a schema, an empty row between rows of data is kept, since it must get a prediction.
    """
    warnings = list(layout.warnings)
    is_filled = np.array([~column.find_empty_rows() for column in columns])
    has_data = is_filled.any(axis=0)
    is_empty_record = np.zeros_like(has_data)
    for row in np.flatnonzero(~has_data).tolist():
        # The parser reads "NA,NA", ",," and a blank line alike.
        fields = lines.get_fields(row) if lines else ["", ""]
        has_data[row] = any(field.strip() for field in fields)
        is_empty_record[row] = not has_data[row] and (len(fields) > 1 or len(columns) == 1)
    rows = np.flatnonzero(has_data)
    interior = find_interior_rows(columns, is_filled, rows, layout)
    others = np.setdiff1d(rows, interior, assume_unique=True) if interior else rows
    footer = find_footer_rows(columns, is_filled, others, schema)
    for skipped, description in ((interior, "of headings or totals"), (footer, "below the table")):
        if skipped:
            first = [column.get_text(skipped[0]) for column in columns]
            warnings.append(create_skip_warning(first, len(skipped), description))
            rows = np.setdiff1d(rows, skipped, assume_unique=True)
    if schema is not None:
        rows = _add_empty_rows(rows, np.flatnonzero(is_empty_record), lines, warnings)
    if not len(rows):
        raise InputError(f"{name} has column names but no rows.")
    if len(rows) < len(has_data):
        columns, is_filled = [column.take(rows) for column in columns], is_filled[:, rows]
    is_used = is_filled.any(axis=1)
    if layout.header is None:
        # With a schema, an empty column keeps its position.
        used = np.flatnonzero(is_used if schema is None and is_used.any() else is_used | True)
        indices = list(range(used[0], used[-1] + 1))
        names = [f"col{position + 1}" for position in range(len(indices))]
        return Body(names, [columns[j] for j in indices], rows, indices, warnings)

    header = list(layout.header)
    may_have_row_names = is_used[0] and (not header[0] or layout.lacks_first_name)
    has_row_names = may_have_row_names and _is_key(columns[0])
    if has_row_names and layout.lacks_first_name and len(header) > 1:
        has_last_field = is_used[len(header)] or (
            lines and lines.get_fields(int(rows[0]))[-1].strip()
        )
        header = ["", *header] if has_last_field else header
    if lines and (is_too_long := is_filled[len(header) :].any(axis=0)).any():
        row = int(rows[is_too_long.argmax()])
        raise lines.create_width_error(row, len(lines.get_fields(row)), len(header))
    if has_row_names and not header[0] and any(header):
        message = "Skipped the first column, which has no name and holds row names."
        warnings.append(DataWarning("row_names", message))
        is_used[0] = False
    indices = [j for j, cell in enumerate(header) if cell or is_used[j]]
    names = [header[j] or f"col{position + 1}" for position, j in enumerate(indices)]
    units = {position: layout.units[j] for position, j in enumerate(indices) if j in layout.units}
    return Body(names, [columns[j] for j in indices], rows, indices, warnings, units)


def _add_empty_rows(
    rows: np.ndarray, empty: np.ndarray, lines: LineIndex | None, warnings: list[DataWarning]
) -> np.ndarray:
    """Adds the `empty` rows above the last of `rows`. Spreadsheets pad a file with the others."""
    if not len(empty):
        return rows
    # A blank line is a row only between other rows, in a file of one column.
    trailing = empty[empty > rows[-1]] if len(rows) else empty
    count = sum(not lines or bool(lines.get_fields(row)) for row in trailing.tolist())
    if not len(rows):
        return empty[:count]
    if count:
        message = f"Empty rows at the end of the file ({count:,}) get no prediction."
        warnings.append(DataWarning("skipped_rows", message, count=count))
    return np.union1d(rows, empty[empty < rows[-1]])


def _is_key(column: RawColumn) -> bool:
    values = column.values[~column.find_empty_rows()]
    has_fractions = column.is_numeric and not is_integral(values)
    return not has_fractions and len(np.unique(values)) == len(values)
