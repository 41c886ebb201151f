"""Selects the rows of a table that are used, and turns them into arrays for training."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from featlab._base.text import format_count, join_words
from featlab._base.warnings import DataWarning
from featlab.datasets.arrays import TableArrays
from featlab.datasets.association import are_distributions_different
from featlab.datasets.table_spec import TableSpec
from featlab.datasets.target import prepare_target
from featlab.datasets.validation.construction import create_splitter, get_split_columns
from featlab.datasets.validation.scheme import ValidationScheme
from featlab.datasets.validation.unlabelled import UnlabelledRows
from featlab.datasets.weights import parse_weights
from featlab.tables.table import Column, Table

_MAX_LISTED_COLUMNS = 5


@dataclass(frozen=True, eq=False)
class TableRows:
    """The rows of a table whose weight is not zero, labelled or not."""

    table: Table
    indices: np.ndarray
    """The index of each row in the original table."""
    target: Column
    weights: np.ndarray | None
    warnings: tuple[DataWarning, ...]

    @classmethod
    def from_table(cls, table: Table, spec: TableSpec) -> TableRows:
        target, indices, weights = table.columns[spec.target], np.arange(table.row_count), None
        if spec.weight is not None:
            weights = parse_weights(table.columns[spec.weight], ~np.isnan(target.values))
            target = replace(target, values=np.where(weights > 0, target.values, np.nan))
        target, warnings = prepare_target(target, spec.task)
        if weights is not None and (zero_count := int((weights == 0).sum())):
            indices = np.flatnonzero(weights)
            table, target, weights = table.take(indices), target.take(indices), weights[indices]
            message = f"Excluded {format_count(zero_count, 'row')} with a weight of zero."
            warnings.append(DataWarning("zero_weight", message, spec.weight, zero_count))
        return cls(table, indices, target, weights, tuple(warnings))

    @cached_property
    def labelled_rows(self) -> np.ndarray:
        return np.flatnonzero(~np.isnan(self.target.values))

    def build_arrays(
        self, columns: Mapping[str, Column], scheme: ValidationScheme, train_only: tuple[str, ...]
    ) -> tuple[TableArrays, list[DataWarning]]:
        """A row with no target is kept as unlabelled if it has a value in a `train_only` column."""
        group, time = get_split_columns(scheme, self.table)
        target = self._take_labelled(self.target)
        labelled_columns = {name: self._take_labelled(column) for name, column in columns.items()}
        splitter, warnings = create_splitter(
            target,
            list(labelled_columns.values()),
            group=group and self._take_labelled(group),
            time=time and self._take_labelled(time),
        )
        has_value = [~np.isnan(columns[name].values) for name in train_only if name in columns]
        rows = np.flatnonzero(np.isnan(self.target.values) & np.any(has_value, axis=0))
        unlabelled = None
        if len(rows):
            unlabelled = UnlabelledRows.from_columns(columns, rows, self.labelled_rows, group, time)
            message = (
                f"Kept {format_count(len(rows), 'row')} with no value of {target.name!r} as "
                "unlabelled. Such rows are used in training, and are not scored."
            )
            warnings.append(DataWarning("unlabelled_rows", message, target.name, len(rows)))
            warnings += _warn_of_shift(labelled_columns, unlabelled.columns)
        if count := self.target.missing_count - len(rows):
            message = f"Excluded {format_count(count, 'row')} with no value of {target.name!r}."
            warnings.append(DataWarning("missing_target", message, target.name, count))
        weights = None if self.weights is None else self.weights[self.labelled_rows]
        if weights is not None and np.ptp(weights) == 0:  # Equal weights are no weights.
            weights = None
        if unlabelled and unlabelled.are_latest:
            message = (
                "The unlabelled rows are the latest, so they train only a saved model, and no "
                "score shows their effect."
            )
            warnings.append(DataWarning("unlabelled_rows_unscored", message, target.name))
        return TableArrays(target, labelled_columns, splitter, weights, unlabelled), warnings

    def _take_labelled(self, column: Column) -> Column:
        is_complete = len(self.labelled_rows) == self.table.row_count
        return column if is_complete else column.take(self.labelled_rows)


def _warn_of_shift(
    labelled_columns: Mapping[str, Column], unlabelled_columns: Mapping[str, Column]
) -> list[DataWarning]:
    names = [
        name
        for name, column in labelled_columns.items()
        if are_distributions_different(column, unlabelled_columns[name], len(labelled_columns))
    ]
    if not names:
        return []
    listed_names = [repr(name) for name in names[:_MAX_LISTED_COLUMNS]]
    if len(names) > _MAX_LISTED_COLUMNS:
        listed_names.append(format_count(len(names) - _MAX_LISTED_COLUMNS, "more column"))
    message = (
        f"The labelled and unlabelled rows differ in {join_words(listed_names)}. "
        "Scores hold for rows like the labelled ones."
    )
    return [DataWarning("unlabelled_shift", message, names[0])]
