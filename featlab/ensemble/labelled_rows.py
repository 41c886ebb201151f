"""Reads new rows with their targets, weights and groups, and predicts them."""

from typing import Any, NamedTuple

import numpy as np

from featlab._base.errors import InputError
from featlab._base.text import format_count
from featlab._base.warnings import DataWarning
from featlab.datasets.grouping import get_group_ids
from featlab.datasets.weights import parse_weights
from featlab.ensemble.inputs import (
    accept_target,
    check_alignment,
    create_group_column,
    create_weight_column,
    name_columns,
    read_inputs,
)
from featlab.ensemble.metrics import ScoredRows
from featlab.tables.options import ReadOptions
from featlab.tables.read import read_table
from featlab.tables.table import Column, Table
lazy from featlab.ensemble.model import Model

_TIME_BLOCK_COUNT = 12


class LabelledRows(NamedTuple):
    """The rows that have a target and a positive weight."""

    table: Table
    scored: ScoredRows
    warnings: list[DataWarning]
    cluster_description: str


def read_labelled_rows(
    model: Model,
    source: Any,
    options: ReadOptions,
    y: Any = None,
    sample_weight: Any = None,
    groups: Any = None,
) -> LabelledRows:
    """Takes the target, weight and group columns from `source` where the vectors are None."""
    manifest, name = model.manifest, model.ensemble.target.name
    verbatim = [each for each in (manifest.weight_column, manifest.group_column) if each]
    table = read_inputs(model, source, options, with_target=y is None, verbatim=verbatim)
    found = list(table.warnings)
    found += check_alignment(
        source, table.row_count, y=y, sample_weight=sample_weight, groups=groups
    )
    target = table.columns[name] if y is None else _read_target(model, y, found)
    # The reader's warnings about these are worded for an input, and are replaced below.
    replaced = (("missing_values", name), ("unseen_level", name))
    found = [each for each in found if (each.code, each.column) not in replaced]
    weights, is_labelled = np.ones(table.row_count), ~np.isnan(target.values)
    if not is_labelled.any():
        raise InputError(
            f"No row has a value of the target {name!r}, so there is nothing to score."
        )
    if sample_weight is not None:
        weights = parse_weights(create_weight_column(sample_weight), is_labelled)
    elif manifest.weight_column and manifest.weight_column in table.verbatim:
        schema = manifest.table_schema.select([manifest.weight_column])
        weight_table = read_table(name_columns(model, source), options, schema=schema)
        weights = parse_weights(weight_table.columns[manifest.weight_column], is_labelled)

    rows = np.flatnonzero(is_labelled & (weights > 0))
    if count := target.missing_count:
        message = f"Excluded {format_count(count, 'row')} with no value of {name!r}."
        found.append(DataWarning("missing_target", message, name, count))
    targets = (target.get_level_codes(model.classes) if model.classes else target.values)[rows]
    if model.classes and (count := int((targets == -1).sum())):
        message = (
            f"{name!r} has a class that training never saw in {format_count(count, 'row')}. "
            "The model gives it probability 0."
        )
        found.append(DataWarning("unseen_class", message, name, count))
    cluster_ids, description = _get_cluster_ids(model, table, groups)
    table = table.take(rows) if len(rows) < table.row_count else table
    predictions = model.ensemble.predict(table.columns, len(rows))
    scored = ScoredRows(targets, predictions, weights[rows], cluster_ids[rows])
    return LabelledRows(table, scored, found, description)


def _read_target(model: Model, y: Any, found: list[DataWarning]) -> Column:
    name, values = model.ensemble.target.name, np.asarray(y)
    if values.size != len(values):
        raise InputError(f"y must have one column, not the shape {values.shape}.")
    schema = model.manifest.table_schema.select([name])
    table = read_table({name: values.ravel()}, accept_target(model), schema=schema)
    found += table.warnings
    return table.columns[name]


def _get_cluster_ids(model: Model, table: Table, groups: Any) -> tuple[np.ndarray, str]:
    """Follows the model's validation scheme. Returns the ids, and what they identify."""
    name, validation = model.manifest.group_column, model.manifest.validation
    if groups is None and name and name in table.verbatim:
        groups = [cell.strip() or None for cell in table.verbatim[name]]
    if groups is not None:
        ids = get_group_ids(create_group_column(groups))
        return ids, format_count(len(np.unique(ids)), "group")
    if validation and validation.time:
        # Without the time columns, the order of the rows stands for time.
        times = [table.columns[each].values for each in validation.time if each in table.columns]
        keys = np.nan_to_num(times or [np.arange(table.row_count)]).T
        ranks = np.unique(keys, axis=0, return_inverse=True)[1].ravel()
        return ranks * _TIME_BLOCK_COUNT // (ranks.max() + 1), "blocks of consecutive times"
    return np.arange(table.row_count), "rows"
