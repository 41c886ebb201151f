"""Infers the decimal mark, unit, date order and century of a column of training data."""

from collections import Counter
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from featlab._base.errors import InputError
from featlab._base.text import format_count, join_words
from featlab.tables.columns.reader import ColumnReader
from featlab.tables.formats import CellFormat, ColumnKind, DecimalMark
from featlab.tables.options import format_option
from featlab.tables.parsing.dates import ParsedDates, convert_numbers_to_days, infer_century_start
from featlab.tables.parsing.durations import infer_time_notation, parse_duration
from featlab.tables.parsing.numbers import ParsedNumbers, parse_numbers
from featlab.tables.parsing.units import SECONDS_PER_UNIT, is_currency, is_known_unit
from featlab.tables.sentinels import DATE_SENTINELS, find_sentinels, format_sentinel
from featlab.tables.table import Column, format_dates

_MIN_UNKNOWN_UNIT_SHARE = 0.9
_MIN_ROWS_PER_LEVEL = 10


class ParsedCells(NamedTuple):
    """`values` and `is_censored` have one entry for each distinct cell."""

    values: np.ndarray
    format: CellFormat
    is_censored: np.ndarray


class QuantityInferrer(ColumnReader):
    @property
    def declared_kind(self) -> ColumnKind | None:
        return self.options.kinds.get(self.name)

    def parse_numbers(self, texts: list[str]) -> ParsedCells | None:
        """Returns None if the cells are better read as labels, since their units differ."""
        native = np.where([*map(bool, texts)], self.raw.native_numbers, np.nan)
        numbers = parse_numbers(texts, native)
        unit_counts: Counter[str] = Counter()
        for index in np.flatnonzero(numbers.units):
            unit_counts[numbers.units[index]] += self.cell_counts[index]
        total = self.cell_counts[[*map(bool, texts)]].sum()
        # An unknown word is a unit only if nearly every cell has it, as in "3 stars".
        units = [
            unit
            for unit, count in unit_counts.most_common()
            if is_known_unit(unit) or count >= _MIN_UNKNOWN_UNIT_SHARE * total
        ]
        if len(units) < len(unit_counts):
            accepted = {"", *units}
            numbers = numbers.discard(np.array([unit not in accepted for unit in numbers.units]))
        is_mostly_numbers = self.cell_counts[numbers.is_number].sum() * 2 >= total
        if len(units) > 1 and (is_mostly_numbers or self.declared_kind):
            if set(units) <= set(SECONDS_PER_UNIT):
                return self.parse_durations(texts)
            self._reject_mixed_units(units, total)
            return None
        mark = self._infer_decimal_mark(numbers, is_required=is_mostly_numbers)
        values = numbers.get_values(mark or ".", is_strict=self.options.decimal is not None)
        unit = units[0] if units else None
        if unit == "%":
            unit = self._scale_percentages(values, numbers.units == "%")
        elif unit and not is_currency(unit):
            self.warn("unit", "is read as numbers with a unit.", detail=f"The unit is {unit!r}.")
        return ParsedCells(values, CellFormat(decimal=mark, unit=unit), numbers.is_censored)

    def parse_durations(self, texts: list[str]) -> ParsedCells:
        notation = infer_time_notation(texts[:: len(texts) // 2000 + 1])
        seconds = np.array([0 if t == "0" else parse_duration(t, notation) for t in texts], float)
        meaning = " Two fields are minutes and seconds." if notation == "m:ss" else ""
        self.warn("unit", f"holds times or durations, which are read as seconds.{meaning}")
        cell_format = CellFormat(unit="s", time_notation=notation)
        return ParsedCells(seconds, cell_format, np.zeros(len(texts), bool))

    def parse_dates(self, texts: list[str]) -> ParsedCells:
        dates = ParsedDates(texts)
        evidence = dates.find_order_evidence()
        order = self.options.dates or evidence.order or evidence.conventional_order
        if order is None and (evidence.ambiguous or evidence.day_first):
            raise self.create_date_order_error(evidence)
        short_years = dates.short_years
        start = infer_century_start(short_years, dates.full_years) if short_years else None
        cell_format = CellFormat(
            date_order=order,
            date_separator=evidence.separator,
            century_start=start,
            time_zone=dates.find_zone(),
        )
        if start:
            years = [start + (year - start) % 100 for year in short_years]
            detail = f"They are read as {min(years)} to {max(years)}."
            self.warn("two_digit_years", "has two-digit years.", detail=detail)
        return ParsedCells(dates.to_days(cell_format), cell_format, np.zeros(len(texts), bool))

    def parse_serials(self, texts: list[str]) -> ParsedCells:
        """Reads numbers in a column that is declared to hold dates."""
        numbers = parse_numbers(texts).get_values(self.grid.decimal or ".")
        if 1e4 <= np.fmin.reduce(numbers) < 1e5:
            self.warn("serial_dates", "is read as spreadsheet serial dates.")
        days = convert_numbers_to_days(numbers)
        return ParsedCells(days, CellFormat(), np.zeros(len(texts), bool))

    def create_numbers(self, values: np.ndarray, cell_format: CellFormat) -> Column:
        """`values` has one entry for each row."""
        values, low, high = self.mask_missing_numbers(values)
        sentinels = []
        for value, count, is_certain in find_sentinels(values, low, high):
            code, rows = format_sentinel(value), format_count(count, "row")
            if is_certain and not self.declared_kind:
                sentinels.append(value)
                option = format_option("--missing", self.name, code)
                keep = format_option("--kind", self.name, "number")
                detail = f"It is {code}. To confirm, pass {option}; to keep it, pass {keep}."
                self.warn("sentinel", f"has a sentinel in {rows}, read as missing.", count, detail)
            else:
                problem = f"has a value far from the rest in {rows}, which may be a sentinel."
                option = format_option("--missing", self.name, code)
                detail = f"It is {code}. If it means a missing value, pass {option}."
                self.warn("possible_sentinel", problem, count, detail)
        if sentinels:
            values = np.where(np.isin(values, sentinels), np.nan, values)
            cell_format = replace(cell_format, sentinels=tuple(sentinels))
        return Column(self.name, "number", values, format=cell_format)

    def create_dates(self, days: np.ndarray, cell_format: CellFormat) -> Column:
        self.mask_missing_dates(days, cell_format)
        is_sentinel = np.isin(np.floor(days), DATE_SENTINELS)
        others = days[~is_sentinel & ~np.isnan(days)]
        if is_sentinel.any() and len(others) and not self.declared_kind:
            margin = max(np.ptp(others) / 10, 3650)
            is_sentinel &= (days < others.min() - margin) | (days > others.max() + margin)
            if count := int(is_sentinel.sum()):
                sentinels = np.unique(days[is_sentinel])
                problem = f"has a sentinel date in {format_count(count, 'row')}, read as missing."
                self.warn("sentinel", problem, count, f"It is {format_dates(sentinels)[0]}.")
                cell_format = replace(cell_format, sentinels=tuple(sentinels[:10].tolist()))
                days[is_sentinel] = np.nan
        if len(others):
            # New two-digit years fall in the century that is centred on the training range.
            first, last = (1970 + int(day // 365.2425) for day in (others.min(), others.max()))
            start = cell_format.century_start if last - first > 90 else None
            cell_format = replace(cell_format, century_start=start or (first + last) // 2 - 49)
        order = cell_format.date_order or self.options.dates
        return Column(self.name, "date", days, format=replace(cell_format, date_order=order))

    def _infer_decimal_mark(
        self, numbers: ParsedNumbers, *, is_required: bool
    ) -> DecimalMark | None:
        mark = self.options.decimal or numbers.infer_decimal_mark() or self.grid.decimal
        is_ambiguous = numbers.is_ambiguous
        if mark is None and is_ambiguous.any():
            has_comma = any("," in self.raw.texts[i] for i in np.flatnonzero(is_ambiguous))
            if is_required and (has_comma or self.grid.may_group_with_points):
                raise self.create_decimal_error(is_ambiguous)
            return "."
        is_other = numbers.is_number & np.isnan(numbers.comma if mark == "," else numbers.point)
        if self.options.decimal is None and (count := int(self.cell_counts[is_other].sum())):
            problem = f"has the other decimal mark in {format_count(count, 'row')}."
            self.warn("mixed_decimal_marks", problem, count, self.describe_first(is_other))
        return mark

    def _reject_mixed_units(self, units: list[str], row_count: int) -> None:
        """Raises InputError, unless the cells repeat as levels do: "2 lb", "60 kg", "2 lb"."""
        names = join_words(map(repr, units[:6]))
        is_category = len(self.raw.texts) * _MIN_ROWS_PER_LEVEL <= row_count
        if self.declared_kind or all(map(is_currency, units)) or not is_category:
            raise InputError(
                f"Column {self.name!r} mixes the units {names}. Convert it to one unit, or pass "
                f"{format_option('--kind', self.name, 'text')} to exclude it."
            )
        self.warn("mixed_units", f"mixes the units {names}, so it is read as a category.")

    def _scale_percentages(self, values: np.ndarray, is_percent: np.ndarray) -> str | None:
        """Divides percentages by 100 in place, and returns the column's unit.

        Among "12%" and "15%", a bare 14 is 14%. Among 12 and 15, a lone "14%" is 14.
        """
        is_bare = ~is_percent & ~np.isnan(values) & (values != 0)
        signed, bare = (np.abs(values[mask]) for mask in (is_percent, is_bare))
        is_one_scale = len(bare) and np.median(bare) > max(1, np.median(signed) / 10)
        counts = [int(self.cell_counts[mask].sum()) for mask in (is_percent, is_bare)]
        if is_one_scale:
            problem = f"has a percent sign in {counts[0]:,} cells and none in {counts[1]:,}."
            self.warn("mixed_units", f"{problem} They are read on one scale.", min(counts))
            if counts[1] > counts[0]:
                return None
        is_scaled = is_percent | (is_bare if is_one_scale else False)
        values[is_scaled] = convert_percentages(values[is_scaled])
        return "%"


def convert_percentages(percentages: np.ndarray) -> list[float]:
    """Divides by 100 in decimal, so that "0.7%" equals the 0.007 that a workbook stores."""
    return [float(f"{value / 100:.15g}") for value in percentages.tolist()]
