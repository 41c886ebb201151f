"""Loads a sheet of an Excel or OpenDocument workbook with calamine."""

import io
from collections.abc import Iterator
from typing import Any

import numpy as np
from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from featlab._base.errors import InputError, suggest_name
from featlab._base.warnings import DataWarning
from featlab.tables.formats import SourceFormat
from featlab.tables.limits import check_size
from featlab.tables.options import ReadOptions
from featlab.tables.parsing.cells import normalize_cells
from featlab.tables.schema import Schema
from featlab.tables.sources.body import select_body
from featlab.tables.sources.grid import Grid, RawColumn
from featlab.tables.sources.header import Row, count_known_names, find_layout, is_head_complete


def load_sheets(name: str, data: bytes) -> dict[str, CalamineSheet | CalamineError]:
    """Returns the sheets that are not empty, hidden ones last, or the error that each raised."""
    # calamine cannot read the merged cells of OpenDocument files.
    is_excel = b"opendocument" not in data[:200]
    sheets: dict[str, CalamineSheet | CalamineError] = {}
    try:
        workbook = CalamineWorkbook.from_filelike(io.BytesIO(data))
    except CalamineError as error:
        raise InputError(
            f"Cannot open {name} as a workbook ({error}). It may be damaged or password-protected."
        ) from None
    with workbook:
        listed = [each for each in workbook.sheets_metadata if each.typ == SheetTypeEnum.WorkSheet]
        for each in sorted(listed, key=lambda each: each.visible != SheetVisibleEnum.Visible):
            try:
                sheet = workbook.get_sheet_by_name(each.name, load_merged_cells=is_excel)
                sheets |= {each.name: sheet} if sheet.height else {}
            except CalamineError as error:
                sheets[each.name] = error
    return sheets


def load_workbook(name: str, data: bytes, options: ReadOptions, schema: Schema | None) -> Grid:
    sheets = load_sheets(name, data)
    if not sheets:
        raise InputError(f"{name} is empty.")
    title = options.sheet or max(sheets, key=lambda each: _rank_sheet(sheets[each], schema))
    if title not in sheets:
        raise InputError(f"{name} has no sheet {title!r} with data. {suggest_name(title, sheets)}")
    if isinstance(sheet := sheets[title], CalamineError):
        raise InputError(f"Cannot read the sheet {title!r} of {name}: {sheet}.")
    check_size(sheet.height - 1, sheet.width)
    cells = np.array(sheet.to_python(), dtype=object)
    merged = _list_merged_ranges(sheet) if b"opendocument" not in data[:200] else []
    # A name merged down over two header rows belongs to both. A title merged across is one cell.
    for rows, columns in merged:
        cells[rows, columns.start] = cells[rows.start, columns.start]
    head = _get_head(iter(cells))
    if not any(map(any, head)):
        raise InputError(f"Sheet {title!r} of {name} is empty.")
    layout = find_layout(head, options.header, schema)
    start = layout.start
    for rows, columns in merged:
        if rows.start < layout.start:
            start = max(start, rows.stop if layout.header else 0)
        elif (cells[rows.start] != "").sum() > 1:
            cells[rows, columns] = cells[rows.start, columns.start]
    body = select_body(name, [*map(_convert_cells, cells[start:].T)], layout, schema)
    warnings = body.warnings
    if options.sheet is None and len(sheets) > 1:
        others = ", ".join(repr(other) for other in sheets if other != title)
        message = f"Read the sheet {title!r}. Pass --sheet for another: {others}."
        warnings.insert(0, DataWarning("sheet", message))
    source = SourceFormat(layout.header_rows, sheet=title)
    return Grid(body.names, body.columns, warnings, source, body.units)


def _rank_sheet(sheet: CalamineSheet | CalamineError, schema: Schema | None) -> tuple[int, ...]:
    """Prefers a sheet with the schema's columns, then any that is more than a cover page."""
    if isinstance(sheet, CalamineError):
        return (-1,)
    is_table = sheet.width > 1 and sheet.height > 1
    if schema is None:
        return (is_table,)
    head = _get_head(iter(sheet.to_python(nrows=30)))
    has_names = any(count_known_names(row, schema) for row in head)
    return has_names, sheet.name == schema.source.sheet, is_table


def _get_head(rows: Iterator[Any]) -> list[Row]:
    head = []
    for row in rows:
        head.append(normalize_cells(list(row)))
        if is_head_complete(head):
            break
    return head


def _list_merged_ranges(sheet: CalamineSheet) -> list[tuple[slice, slice]]:
    """Returns the rows and columns of each range, relative to the sheet's first used cell."""
    top, left = sheet.start or (0, 0)
    return [
        (slice(row - top, last_row - top + 1), slice(column - left, last_column - left + 1))
        for (row, column), (last_row, last_column) in sheet.merged_cell_ranges
        if 0 <= row - top < sheet.height and 0 <= column - left < sheet.width
    ]


def _convert_cells(cells: np.ndarray) -> RawColumn:
    is_empty = cells == ""
    if set(map(type, cells[~is_empty])) <= {int, float}:
        return RawColumn(np.where(is_empty, np.nan, cells).astype(float))
    return RawColumn.from_cells(np.where(is_empty, np.nan, cells))
