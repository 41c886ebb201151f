"""The entry point: reads a file or in-memory data into a `Table`."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from featlab._base.errors import InputError, suggest_name
from featlab._base.warnings import DataWarning
from featlab.tables.columns.application import SchemaApplier
from featlab.tables.columns.drift import check_drift
from featlab.tables.columns.exclusion import find_suspect_values, mark_exclusion
from featlab.tables.columns.inference import ColumnInferrer
from featlab.tables.matching import match_columns, rename_duplicates
from featlab.tables.options import ReadOptions
from featlab.tables.schema import Schema
from featlab.tables.sources.files import list_sheets, load_file
from featlab.tables.sources.frames import load_data
from featlab.tables.sources.grid import Grid
from featlab.tables.table import Column, Table

__all__ = ["list_sheets", "read_table"]

_DEFAULT_OPTIONS = ReadOptions()


def read_table(
    source: Any,
    options: ReadOptions = _DEFAULT_OPTIONS,
    *,
    schema: Schema | None = None,
    verbatim: Iterable[str] = (),
    detect_counters: bool = True,
) -> Table:
    """Reads a path, a data frame, a dict of columns, a list of dicts or a 2-D array.

    Parameters
    ----------
    options
        What the user states about `source`. With a schema, `options.kinds` names the columns
        that are accepted even if they are unusable in most rows.
    schema
        Without one, each column's kind and format are inferred. With one, the table has the
        schema's columns under their training names, and one row for each row of `source`.
    verbatim
        With a schema, the columns whose cells are copied to `Table.verbatim`, if present.
    detect_counters
        Whether a column of consecutive integers is an id, whatever its name.
    """
    if isinstance(source, str | os.PathLike):
        path = Path(source).expanduser()
        title, grid = path.name, load_file(path, options, schema)
    else:
        title, grid = "The table", load_data(source)
    if not grid.columns:
        raise InputError(f"{title} has no columns.")
    if not grid.row_count:
        raise InputError(f"{title} has column names but no rows.")
    if schema is None:
        return _infer_table(title, grid, options, detect_counters)
    return _apply_schema(title, grid, options, schema, list(verbatim))


def _infer_table(title: str, grid: Grid, options: ReadOptions, detect_counters: bool) -> Table:
    names, duplicates = rename_duplicates(grid.names)
    _check_option_names(title, names, options)
    warnings = list(grid.warnings)
    for name, new_names in duplicates.items():
        message = (
            f"The name {name!r} is repeated; its columns are now {', '.join(map(repr, new_names))}."
        )
        warnings.append(DataWarning("duplicate_name", message, count=len(new_names)))
    grid.restore_spellings(
        index for index, name in enumerate(names) if options.kinds.get(name) in ("category", "text")
    )
    columns: dict[str, Column] = {}
    for index, (name, raw) in enumerate(zip(names, grid.columns, strict=True)):
        markers = options.get_missing_markers(name)
        inferrer = ColumnInferrer(name, raw, grid, options, markers, grid.units.get(index))
        columns[name] = mark_exclusion(
            inferrer.infer(),
            is_kind_declared=name in options.kinds,
            detect_counters=detect_counters,
        )
        warnings += inferrer.warnings + find_suspect_values(columns[name])
    return Table(title, columns, grid.row_count, tuple(warnings), duplicates, grid.source)


def _apply_schema(
    title: str, grid: Grid, options: ReadOptions, schema: Schema, verbatim: list[str]
) -> Table:
    indices = match_columns(title, grid, schema, verbatim, options)
    _check_option_names(title, [*schema.column_names, *grid.names], options)
    copied = [name for name in verbatim if name in indices]
    labelled = [column.name for column in schema.columns if column.kind in ("category", "text")]
    grid.restore_spellings(indices[name] for name in (*copied, *labelled))
    orders = {column.format.date_order for column in schema.columns} - {None}
    date_order = orders.pop() if len(orders) == 1 else None
    columns, warnings = {}, list(grid.warnings)
    for expected in schema.columns:
        name, index = expected.name, indices[expected.name]
        markers = (
            *expected.format.missing_markers,
            *options.get_missing_markers(name),
            *options.get_missing_markers(grid.names[index]),
        )
        raw, unit = grid.columns[index], grid.units.get(index)
        applier = SchemaApplier(
            name, raw, grid, options, markers, unit, schema=expected, date_order=date_order
        )
        column = applier.apply()
        can_refuse = name not in options.kinds and not expected.format.is_legacy
        columns[name], drift = check_drift(
            column, expected, applier.unparsed_count, can_refuse=can_refuse
        )
        warnings += applier.warnings + drift
    cells = {name: grid.columns[indices[name]].to_verbatim() for name in copied}
    return Table(title, columns, grid.row_count, tuple(warnings), {}, grid.source, cells)


def _check_option_names(title: str, names: list[str], options: ReadOptions) -> None:
    named = [("--kind", name) for name in options.kinds]
    named += [("--missing", code.rpartition("=")[0]) for code in options.missing]
    for flag, name in named:
        if name and name not in names:
            raise InputError(f"{flag}: {title} has no column {name!r}. {suggest_name(name, names)}")
