"""Decides which columns of a table are features, and why the others are excluded."""

from typing import NamedTuple

import numpy as np

from featlab._base.errors import InputError
from featlab._base.warnings import DataWarning
from featlab.datasets.association import has_labels
from featlab.datasets.table_spec import TableSpec
from featlab.datasets.validation.names import get_entity_kind, get_time_unit
from featlab.datasets.validation.scheme import ValidationScheme
from featlab.roles import ROLES, TRAIN_ONLY_ROLES, Feature
from featlab.tables.limits import MAX_LEVELS
from featlab.tables.table import Column, Table

_GROUP_REASON = "it defines the groups"
_MIN_PANEL_ROWS = 3
"""With fewer rows to a group, the id of a panel is of no use as an input."""


class FeatureSelection(NamedTuple):
    features: tuple[Feature, ...]
    columns: dict[str, Column]
    """Each feature's values in every row of the table."""
    excluded: dict[str, str]
    warnings: list[DataWarning]


def check_column_names(spec: TableSpec, table: Table) -> None:
    """Raises InputError for a name that `table` lacks, or that `spec` uses in two ways."""
    names_by_use = {
        "the target": (spec.target,),
        "an input": spec.input,
        "train-only": spec.train_only,
        "dropped": spec.drop,
        "the weight": () if spec.weight is None else (spec.weight,),
    }
    uses: dict[str, str] = {}
    for use, names in names_by_use.items():
        for name in names:
            table.get_column(name)
            if uses.setdefault(name, use) != use and (uses[name], use) != ("dropped", "the weight"):
                raise InputError(f"{name!r} cannot be both {uses[name]} and {use}.")
    group_names = () if spec.group is None else (spec.group,)
    for name in (*group_names, *spec.time, *spec.extra, *spec.allow_leakage):
        table.get_column(name)
    for name in spec.extra:
        if uses.get(name) in ("the target", "dropped", "the weight"):
            raise InputError(f"{name!r} cannot be both {uses[name]} and an extra column.")


def select_features(
    spec: TableSpec, table: Table, scheme: ValidationScheme, labelled_rows: np.ndarray
) -> FeatureSelection:
    columns = {name: column for name, column in table.columns.items() if name != spec.target}
    default_reasons = {name: column.exclusion_reason for name, column in columns.items()}
    for name in columns.keys() & scheme.time:
        if columns[name].is_id and get_time_unit(name):  # a counter such as `day` carries a trend
            default_reasons[name] = None
    if scheme.group in columns:
        columns[scheme.group], default_reasons[scheme.group] = _prepare_group(
            columns[scheme.group], scheme
        )
    requested_names = {*spec.input, *spec.extra, *spec.train_only}
    is_restricted = any(not default_reasons[name] for name in spec.input)
    features, excluded, warnings = [], {}, []
    for name, column in columns.items():
        reason = None if name in requested_names else default_reasons[name]
        if name == spec.weight:
            excluded[name] = "it holds the row weights"
        elif name in spec.drop:
            excluded[name] = "dropped by you"
        elif is_restricted and name not in requested_names and not reason:
            excluded[name] = "not among the inputs that you named"
        elif reason := reason or _check_values(column, labelled_rows, name in spec.extra):
            excluded[name] = reason
            if name != scheme.group:
                warnings.append(DataWarning("excluded", f"Excluded {name!r}: {reason}.", name))
        elif name in spec.train_only:
            features.append(Feature(name, name in spec.extra or not spec.extra, TRAIN_ONLY_ROLES))
        else:
            features.append(Feature(name, name in spec.extra, ROLES))
    if not any("input" in feature.allowed_roles for feature in features):
        raise InputError(f"No column is left to predict {spec.target!r} from. Name one: --input.")
    feature_columns = {feature.name: columns[feature.name] for feature in features}
    return FeatureSelection(tuple(features), feature_columns, excluded, warnings)


def _prepare_group(column: Column, scheme: ValidationScheme) -> tuple[Column, str | None]:
    """Returns the group column as a feature, and the reason if it is excluded by default."""
    if scheme.kind == "panel":
        category = column.to_category()
        max_levels = min(MAX_LEVELS, len(column.values) / _MIN_PANEL_ROWS)
        is_usable = 1 < len(category.levels) <= max_levels
        return (category, None) if is_usable else (column, _GROUP_REASON)
    # A number that only behaves like an id may be a measurement of each group.
    is_measurement = not (has_labels(column) or get_entity_kind(column.name))
    may_be_quantity = scheme.is_inferred and is_measurement
    return column, column.exclusion_reason if may_be_quantity else _GROUP_REASON


def _check_values(column: Column, labelled_rows: np.ndarray, is_extra: bool) -> str | None:
    """Returns a reason to exclude the column. Raises InputError if a request cannot be met."""
    if len(column.levels) > MAX_LEVELS:
        raise InputError(f"{column.name!r} has more than {MAX_LEVELS:,} levels. Drop it.")
    if not np.isnan(column.values)[labelled_rows].all():
        return None
    if is_extra or column.missing_count == len(column.values):
        raise InputError(f"{column.name!r} is missing in every row that has a target. Drop it.")
    return "it is missing in every row that has a target"
