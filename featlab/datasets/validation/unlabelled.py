"""Rows with train-only values but no target, and which of them a fold may train on."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from featlab.datasets.grouping import find_duplicate_rows, get_group_ids, merge_groupings
from featlab.tables.table import Column

MAX_UNLABELLED_ROWS = 50_000
"""A net trains on at most this many, or on as many as are labelled."""


@dataclass(frozen=True, eq=False)
class UnlabelledRows:
    """`units` shares its numbering with `labelled_units`, and `times` with `labelled_times`."""

    columns: dict[str, Column]
    units: np.ndarray
    labelled_units: np.ndarray
    times: np.ndarray | None = None
    labelled_times: np.ndarray | None = None

    @classmethod
    def from_columns(
        cls,
        columns: Mapping[str, Column],
        rows: np.ndarray,
        labelled_rows: np.ndarray,
        group: Column | None = None,
        time: Column | None = None,
    ) -> UnlabelledRows:
        """`rows` and `labelled_rows` index into `columns`, `group` and `time`."""
        first, *others = columns.values()
        units = np.arange(len(first.values)) if group is None else get_group_ids(group)
        if time is None and (duplicate_ids := find_duplicate_rows(first, others)) is not None:
            units = merge_groupings(units, duplicate_ids)
        times = (None, None) if time is None else (time.values[rows], time.values[labelled_rows])
        return cls(_take_rows(columns, rows), units[rows], units[labelled_rows], *times)

    @property
    def row_count(self) -> int:
        return len(self.units)

    @property
    def are_latest(self) -> bool:
        """Whether no unlabelled row precedes the last labelled one."""
        if self.times is None or self.labelled_times is None:
            return False
        return not (self.times < np.nanmax(self.labelled_times)).any()

    def select_rows(self, held_out_rows: np.ndarray) -> np.ndarray:
        """Returns the rows that may train while the labelled `held_out_rows` are held out.

        They share no group with a held-out row, duplicate none, and precede all of them in time.
        """
        is_allowed = ~np.isin(self.units, self.labelled_units[held_out_rows])
        if self.times is not None and self.labelled_times is not None and len(held_out_rows):
            is_allowed &= self.times < self.labelled_times[held_out_rows].min()
        return np.flatnonzero(is_allowed)

    def take(self, labelled_rows: np.ndarray) -> UnlabelledRows:
        """Keeps `labelled_rows`, and the unlabelled rows that reveal nothing about the others."""
        labelled_units = self.labelled_units[labelled_rows]
        is_kept = ~np.isin(self.units, np.setdiff1d(self.labelled_units, labelled_units))
        times = labelled_times = None
        if self.times is not None and self.labelled_times is not None:
            labelled_times = self.labelled_times[labelled_rows]
            if (last_time := np.nanmax(labelled_times)) < np.nanmax(self.labelled_times):
                is_kept &= self.times <= last_time
            times = self.times[is_kept]
        columns = _take_rows(self.columns, is_kept)
        return UnlabelledRows(columns, self.units[is_kept], labelled_units, times, labelled_times)


def _take_rows(columns: Mapping[str, Column], rows: np.ndarray) -> dict[str, Column]:
    return {name: column.take(rows) for name, column in columns.items()}
