"""What every source produces: named columns of cells that have no kind yet."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from decimal import Decimal
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from featlab._base.warnings import DataWarning
from featlab.tables.formats import DecimalMark, LabelDtype, SourceFormat
from featlab.tables.parsing.cells import format_cell, normalize_cell, normalize_cells


@dataclass(frozen=True, eq=False)
class RawColumn:
    """A column as its source holds it.

    If `cells` is None, `values` holds numbers, timedelta64, or datetime64 (in UTC if `time_zone`
    is set). Otherwise `cells` lists the distinct cells, the last of which is always "", and
    `values` holds each row's index in it. `label_dtype` is None if the source has no dtypes.
    """

    values: np.ndarray
    cells: list[Any] | None = None
    label_dtype: LabelDtype | None = None
    time_zone: str | None = None
    is_categorical: bool = False

    @classmethod
    def from_codes(cls, codes: np.ndarray, cells: list[Any]) -> RawColumn:
        """`codes` has -1 for an empty cell. Both arguments are modified."""
        codes[codes < 0] = len(cells)
        cells.append("")
        return cls(codes, cells)

    @classmethod
    def from_cells(cls, cells: np.ndarray | pd.Series) -> RawColumn:
        codes, distinct = pd.factorize(cells.array if isinstance(cells, pd.Series) else cells)
        return cls.from_codes(codes, np.asarray(distinct).tolist())

    @property
    def is_numeric(self) -> bool:
        return self.cells is None and self.values.dtype.kind in "iuf"

    @cached_property
    def texts(self) -> list[str]:
        """The normalised text of each of `cells`."""
        return normalize_cells(self.cells or [])

    @cached_property
    def has_one_empty_cell(self) -> bool:
        return self.texts.index("") == len(self.texts) - 1

    @cached_property
    def native_numbers(self) -> np.ndarray:
        """The value of each of `cells` that is a float or a decimal, and NaN for the others."""
        if self.texts is self.cells:
            return np.full(len(self.texts), np.nan)
        types = (float, np.floating, Decimal)
        return np.array([float(c) if isinstance(c, types) else np.nan for c in self.cells or []])

    def find_empty_rows(self) -> np.ndarray:
        if self.cells is None:
            return self.values != self.values
        if self.has_one_empty_cell:
            return self.values == len(self.texts) - 1
        return np.array([not text for text in self.texts])[self.values]

    def get_text(self, row: int) -> str:
        if self.cells is None:
            return normalize_cell(self.values[row].item())
        return self.texts[self.values[row]]

    def factorize(self) -> RawColumn:
        """Returns the same column in the form that has `cells`."""
        if self.cells is not None:
            return self
        codes, distinct = pd.factorize(self.values)
        # As Python floats, float32 values would be spelled with spurious digits.
        cells = list(distinct) if distinct.dtype == np.float32 else distinct.tolist()
        column = RawColumn.from_codes(codes, cells)
        return replace(self, values=column.values, cells=column.cells)

    def take(self, rows: np.ndarray) -> RawColumn:
        """Selects rows, and removes the cells that no longer occur."""
        if self.cells is None:
            return replace(self, values=self.values[rows])
        codes = self.values[rows]
        is_used = np.bincount(codes, minlength=len(self.cells)) > 0
        is_used[-1] = True
        cells = [self.cells[index] for index in np.flatnonzero(is_used)]
        return replace(self, values=(np.cumsum(is_used) - 1)[codes], cells=cells)

    def to_verbatim(self) -> list[str]:
        column = self.factorize()
        return np.array([*map(format_cell, column.cells or [])], object)[column.values].tolist()


@dataclass
class Grid:
    """`decimal` is the mark that the source as a whole shows, if it shows one.

    `units` maps a column's index to the unit in the row below the header.
    `reload_as_text` reads the columns at the given indices again, without converting numbers.
    """

    names: list[str]
    columns: list[RawColumn]
    warnings: list[DataWarning] = field(default_factory=list)
    source: SourceFormat = field(default_factory=SourceFormat)
    units: dict[int, str] = field(default_factory=dict)
    decimal: DecimalMark | None = None
    reload_as_text: Callable[[list[int]], list[RawColumn]] | None = None

    @property
    def row_count(self) -> int:
        return len(self.columns[0].values)

    @property
    def may_group_with_points(self) -> bool:
        """Whether "1.234" is as likely to be an integer as a fraction."""
        return self.source.separator == ";" or self.source.sheet is not None

    def restore_spellings(self, indices: Iterable[int]) -> None:
        """Replaces the columns at `indices` with their text, if the parser made them numbers."""
        numeric = sorted({index for index in indices if self.columns[index].is_numeric})
        if numeric and self.reload_as_text:
            for index, column in zip(numeric, self.reload_as_text(numeric), strict=True):
                self.columns[index] = column
