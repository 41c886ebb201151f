"""A table of typed columns, independent of the source that it was read from."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from featlab._base.errors import InputError, suggest_name
from featlab._base.warnings import DataWarning
from featlab.tables.formats import CellFormat, ColumnKind, SourceFormat
lazy from featlab.tables.schema import ColumnSchema, Schema, describe_values

SECONDS_PER_DAY = 86_400
MAX_EXACT_INTEGER = 2**53


def format_exact_number(value: float) -> str:
    """Returns the shortest string that round-trips: "1", not "1.0"."""
    return repr(float(value) + 0.0).removesuffix(".0")


def format_dates(days: np.ndarray) -> list[str]:
    """Returns ISO dates, with the time of day if any of them has one."""
    seconds = np.round(days * SECONDS_PER_DAY).astype("int64").astype("datetime64[s]")
    texts = np.datetime_as_string(seconds, unit="s" if (days % 1).any() else "D")
    return [text.replace("T", " ") for text in texts.tolist()]


@dataclass(frozen=True, eq=False)
class Column:
    """One column. `values` holds numbers, days since 1970 or indices into `levels`.

    NaN marks a missing value.
    """

    name: str
    kind: ColumnKind
    values: np.ndarray
    levels: tuple[str, ...] = ()
    exclusion_reason: str | None = None
    is_id: bool = False
    format: CellFormat = field(default_factory=CellFormat)

    @property
    def missing_count(self) -> int:
        return int(np.count_nonzero(np.isnan(self.values)))

    def take(self, rows: np.ndarray | slice) -> Column:
        """Selects rows by indices or a mask. The levels are unchanged."""
        return replace(self, values=self.values[rows])

    def to_category(self) -> Column:
        """Converts each distinct value to a level. Numbers and dates keep their order."""
        if self.kind in ("category", "text"):
            return replace(self, kind="category")
        is_present = ~np.isnan(self.values)
        distinct, inverse = np.unique(self.values[is_present], return_inverse=True)
        if self.kind == "date":
            levels = format_dates(distinct)
        else:
            levels = [format_exact_number(value) for value in distinct.tolist()]
        codes = np.full(len(is_present), np.nan)
        codes[is_present] = inverse
        return replace(self, kind="category", values=codes, levels=tuple(levels))

    def to_strings(self) -> list[str]:
        """Returns the values as text, with "" for a missing value."""
        category = self.to_category()
        return np.array([*category.levels, ""], dtype=object)[category._get_indices()].tolist()

    def get_level_codes(self, levels: Sequence[str]) -> np.ndarray:
        """Returns each value's index in `levels`: NaN if it is missing, -1 if it is not there."""
        indices = {level: index for index, level in enumerate(levels)}
        category = self.to_category()
        codes = [indices.get(level, -1) for level in category.levels]
        return np.array([*codes, np.nan])[category._get_indices()]

    def _get_indices(self) -> np.ndarray:
        """Returns -1 for a missing value."""
        return np.fmax(self.values, -1).astype(np.intp)


@dataclass(frozen=True, eq=False)
class Table:
    """Named columns of equal length.

    `duplicate_names` maps a name that the source repeats to the names that replace it.
    `verbatim` holds the unparsed cells of the columns that the caller asked to have copied.
    """

    name: str
    columns: dict[str, Column]
    row_count: int
    warnings: tuple[DataWarning, ...] = ()
    duplicate_names: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    source: SourceFormat = field(default_factory=SourceFormat)
    verbatim: Mapping[str, list[str]] = field(default_factory=dict)

    def get_column(self, name: str) -> Column:
        if name in self.duplicate_names:
            choices = " or ".join(map(repr, self.duplicate_names[name]))
            raise InputError(f"{self.name} has more than one column named {name!r}. Use {choices}.")
        if name not in self.columns:
            raise InputError(
                f"{self.name} has no column {name!r}. {suggest_name(name, self.columns)}"
            )
        return self.columns[name]

    def take(self, rows: np.ndarray) -> Table:
        """Selects rows by indices or a mask."""
        indices = np.arange(self.row_count)[rows]
        columns = {name: column.take(indices) for name, column in self.columns.items()}
        verbatim = {name: [cells[i] for i in indices] for name, cells in self.verbatim.items()}
        return replace(self, columns=columns, row_count=len(indices), verbatim=verbatim)

    @cached_property
    def schema(self) -> Schema:
        """Each column's format, and its distribution in this table's rows."""
        columns = [
            ColumnSchema.model_validate(
                {"name": name, "position": position, "kind": column.kind, "format": column.format}
                | describe_values(column.values, column.levels)
            )
            for position, (name, column) in enumerate(self.columns.items())
        ]
        return Schema(columns=tuple(columns), column_names=tuple(self.columns), source=self.source)

    @cached_property
    def fingerprint(self) -> str:
        """A hash of the names, kinds and values. It does not depend on the source's format."""
        digest = hashlib.sha256()
        for column in self.columns.values():
            # Programs differ in the letter case of booleans.
            levels = [
                level.title() if level in ("TRUE", "FALSE", "true", "false") else level
                for level in column.levels
            ]
            digest.update(json.dumps([column.name, column.kind, levels, self.row_count]).encode())
            # Zeros and NaNs each have more than one bit pattern.
            values = np.where(np.isnan(column.values), np.inf, column.values + 0.0)
            digest.update(values.astype("<f8").tobytes())
        return digest.hexdigest()[:32]
