"""The steps that inferring a column's format and applying one have in common."""

import re
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from featlab._base.errors import InputError
from featlab._base.text import format_count
from featlab._base.warnings import DataWarning
from featlab.tables.formats import CellFormat
from featlab.tables.options import ReadOptions
from featlab.tables.parsing.cells import MISSING_MARKERS, is_numeric_missing_marker
from featlab.tables.parsing.dates import OrderEvidence, ParsedDates
from featlab.tables.parsing.numbers import match_codes, parse_plain_number
from featlab.tables.sources.grid import Grid, RawColumn

# The square of a larger value overflows. Some programs write the largest float for "no data".
_MAX_MAGNITUDE = 1e150
# More levels than this are ids or text, which are slow to sort and stay in order of appearance.
_MAX_SORTED_LEVELS = 5_000
_LEADING_NUMBER = re.compile(r"\n[-+.(]?\d")


@dataclass
class ColumnReader:
    """Reads the column `name`, and collects its `warnings`.

    Text is parsed once for each distinct cell. Arrays that are named after cells have one entry
    for each of `raw.cells`, and `raw.values` indexes them by row.
    """

    name: str
    raw: RawColumn
    grid: Grid
    options: ReadOptions
    missing_markers: tuple[str, ...]
    header_unit: str | None = None
    warnings: list[DataWarning] = field(default_factory=list)

    @cached_property
    def cell_counts(self) -> np.ndarray:
        return np.bincount(self.raw.values, minlength=len(self.raw.texts))

    def warn(self, code: str, problem: str, count: int | None = None, detail: str = "") -> None:
        """`problem` continues a sentence that starts with the column's name."""
        message = f"Column {self.name!r} {problem}"
        self.warnings.append(DataWarning(code, message, self.name, count, detail))

    def describe_first(self, cell_mask: np.ndarray) -> str:
        row = int(cell_mask[self.raw.values].argmax())
        return f"The first is {self.raw.get_text(row)[:40]!r} in row {row + 1}."

    def get_label_texts(self, *, is_na_a_level: bool) -> list[str]:
        """Returns the text of each cell, with "" for a missing value."""
        texts = self.raw.texts
        markers = {*(MISSING_MARKERS - {"NA"} if is_na_a_level else MISSING_MARKERS)}
        markers.update(self.missing_markers)
        if not np.isnan(codes := self._missing_numbers).all():
            is_code = match_codes(np.array([*map(parse_plain_number, texts)]), codes)
            markers.update(texts[i] for i in np.flatnonzero(is_code))
        if (markers - {""}).isdisjoint(texts):
            return texts
        return ["" if text in markers else text for text in texts]

    def get_value_texts(self) -> list[str]:
        """Like `get_label_texts`, with the markers that are missing only among numbers."""
        texts = self.get_label_texts(is_na_a_level=False)
        return [t if len(t) > 9 or not is_numeric_missing_marker(t) else "" for t in texts]

    def mask_missing_numbers(self, values: np.ndarray) -> tuple[np.ndarray, float, float]:
        """Returns `values` with NaN for declared codes and infinities, and their range."""
        if self.missing_markers:
            values = np.where(match_codes(values, self._missing_numbers), np.nan, values)
        low, high = float(np.fmin.reduce(values)), float(np.fmax.reduce(values))
        if not (high > _MAX_MAGNITUDE or low < -_MAX_MAGNITUDE):
            return values, low, high
        is_infinite = np.abs(values) > _MAX_MAGNITUDE
        count = int(is_infinite.sum())
        problem = f"is infinite in {format_count(count, 'row')}, read as missing."
        self.warn("infinite", problem, count, f"The first is row {is_infinite.argmax() + 1}.")
        return self.mask_missing_numbers(np.where(is_infinite, np.nan, values))

    def mask_missing_dates(self, days: np.ndarray, cell_format: CellFormat) -> None:
        if self.missing_markers:
            codes = ParsedDates(list(self.missing_markers)).to_days(cell_format)
            days[np.isin(days, codes)] = np.nan

    def warn_of_censoring(self, is_censored: np.ndarray) -> None:
        if count := int(self.cell_counts[is_censored].sum()):
            problem = f"is censored in {format_count(count, 'row')}, where the bound is used."
            self.warn("censored", problem, count, self.describe_first(is_censored))

    def create_decimal_error(self, is_ambiguous: np.ndarray) -> InputError:
        text = self.raw.texts[int(is_ambiguous.argmax())]
        return InputError(
            f"In column {self.name!r}, {text!r} is ambiguous: the mark may separate decimals or "
            "thousands. Name the decimal mark: --decimal . or --decimal ,"
        )

    def create_date_order_error(self, evidence: OrderEvidence) -> InputError:
        problem = f"has ambiguous dates such as {evidence.ambiguous!r}"
        if evidence.day_first and evidence.month_first:
            problem = (
                f"has the day first in {evidence.day_first!r} "
                f"and the month first in {evidence.month_first!r}"
            )
        return InputError(
            f"Column {self.name!r} {problem}. Pass --dates day-first or --dates month-first."
        )

    def encode_levels(self, texts: list[str]) -> tuple[np.ndarray, tuple[str, ...]]:
        """Returns each row's level index, and the levels: numbers in order, then other labels."""
        is_unchanged = texts is self.raw.cells and self.raw.has_one_empty_cell
        if is_unchanged and len(texts) > _MAX_SORTED_LEVELS:
            codes = np.where(self.raw.values == len(texts) - 1, np.nan, self.raw.values)
            return codes, tuple(texts)[:-1]
        levels = list(dict.fromkeys(filter(None, texts)))
        if len(texts) <= _MAX_SORTED_LEVELS:
            levels.sort()
            if _LEADING_NUMBER.search("\n" + "\n".join(levels)):
                order = np.argsort([*map(parse_plain_number, levels)], kind="stable")
                levels = [levels[i] for i in order]
        indices = {level: float(i) for i, level in enumerate(levels)}
        return np.array([indices.get(t, np.nan) for t in texts])[self.raw.values], tuple(levels)

    @cached_property
    def _missing_numbers(self) -> list[float]:
        return [parse_plain_number(marker) for marker in self.missing_markers]
