"""Turns a path or a data frame, with its options, into a table or a dataset."""

import os
from collections.abc import Mapping
from typing import Any

from featlab._base.errors import InputError
from featlab._base.report import Report
from featlab.api.keywords import drop_unset, expand_keywords
from featlab.datasets.table_spec import TableSpec, parse_table_spec
from featlab.datasets.tabular import load_table, load_tabular_dataset
from featlab.tables.options import ReadOptions, parse_read_options
from featlab.tables.table import Table
lazy from featlab.ensemble.model import Model
lazy from featlab.ensemble.reports import build_inspection_report
lazy from featlab.ensemble.serialization import is_model_file, load_model
lazy from featlab.experiments.listings import build_table_report
lazy from featlab.tables.read import read_table

type PathLike = str | os.PathLike[str]
type TableLike = Any
"""A path, any data frame, a dict of columns or a list of dicts."""

load_table_dataset = load_tabular_dataset


@expand_keywords(ReadOptions.model_fields)
def inspect(table: TableLike, /, **options: Any) -> Report:
    """Show how a table is read, or what a model holds.

    For a table: each column's kind, missing values and distribution. For a model: its schema,
    roles, validation scheme, scores, importances, warnings, version, seed and data fingerprint.

    Parameters
    ----------
    table : path, data frame or Model
    {keywords}

    Returns
    -------
    Report

    Examples
    --------
    >>> import featlab
    >>> featlab.inspect("sklearn:diabetes").to_dict()["rows"]
    442
    """
    if isinstance(table, str | os.PathLike) and is_model_file(table):
        table = load_model(table)
    if isinstance(table, Model):
        if options := drop_unset(options):
            raise InputError(
                f"{next(iter(options))} is an option for reading a table, not a model."
            )
        return build_inspection_report(table)
    return build_table_report(_read_table(table, parse_read_options(options)))


def describe_table(
    table: TableLike, target: str, options: Mapping[str, Any]
) -> tuple[TableSpec, Table | None]:
    """Converts a data frame at once. A file is read later, while the workers start."""
    path = os.fspath(table) if isinstance(table, str | os.PathLike) else None
    spec = parse_table_spec({**options, "path": path, "target": target})
    return spec, _read_table(table, spec.read_options) if path is None else None


def _read_table(table: TableLike, options: ReadOptions) -> Table:
    if isinstance(table, str | os.PathLike):
        return load_table(os.fspath(table), options)
    return read_table(table, options)
