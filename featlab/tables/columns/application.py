"""Reads a column of new data in the format that training found.

The data may have been saved in another locale. So its own decimal mark or date order holds where
a cell proves it, and the schema decides where none does.
"""

from collections import Counter
from dataclasses import dataclass, field, replace

import numpy as np

from featlab._base.errors import InputError
from featlab._base.text import format_count, join_words
from featlab.tables.columns.drift import describe_range, find_outliers
from featlab.tables.columns.levels import match_levels
from featlab.tables.columns.quantities import convert_percentages
from featlab.tables.columns.reader import ColumnReader
from featlab.tables.formats import DateOrder, DecimalMark
from featlab.tables.parsing.cells import BOOLEANS
from featlab.tables.parsing.dates import ParsedDates, convert_numbers_to_days
from featlab.tables.parsing.durations import parse_duration
from featlab.tables.parsing.numbers import (
    ParsedNumbers,
    match_codes,
    parse_numbers,
    parse_plain_number,
)
from featlab.tables.parsing.units import is_currency, is_known_unit
from featlab.tables.parsing.zones import convert_to_days
from featlab.tables.schema import ColumnSchema
from featlab.tables.sentinels import format_sentinel
from featlab.tables.table import Column


@dataclass(kw_only=True)
class SchemaApplier(ColumnReader):
    """`date_order` is that of the training table's other columns, if they agree."""

    schema: ColumnSchema
    date_order: DateOrder | None = None
    unparsed_count: int = field(default=0, init=False)

    def apply(self) -> Column:
        cell_format = self.schema.format
        if self.schema.kind in ("category", "text"):
            self.raw = self.raw.factorize()
            texts = self.get_label_texts(is_na_a_level="NA" in self.schema.levels)
            values, levels = self.encode_levels(match_levels(texts, self.schema))
            return Column(self.name, self.schema.kind, values, levels, format=cell_format)
        if self.schema.kind == "date":
            values = self._read_dates()
        else:
            values, _, _ = self.mask_missing_numbers(self._read_numbers())
        if sentinels := cell_format.sentinels:
            codes = [*sentinels, *map(float, map(format_sentinel, sentinels))]
            values = np.where(match_codes(values, codes), np.nan, values)
        return Column(self.name, self.schema.kind, values, format=cell_format)

    def _read_numbers(self) -> np.ndarray:
        raw, cell_format = self.raw, self.schema.format
        if self.header_unit and cell_format.unit and not cell_format.time_notation:
            self._check_units([self.header_unit])
        if raw.is_numeric:
            if cell_format.time_notation and not raw.find_empty_rows().all():
                self.warn("unit", "held times in training, so its numbers are read as seconds.")
            return raw.values.astype(float, copy=False)
        if raw.cells is None and raw.values.dtype.kind == "m":
            self._check_units(["s"])
            return raw.values / np.timedelta64(1, "s")
        self.raw = raw.factorize()
        texts = self.get_value_texts()
        numbers = parse_numbers(
            texts, np.where([*map(bool, texts)], self.raw.native_numbers, np.nan)
        )
        if cell_format.time_notation:
            values = np.array([parse_duration(text, cell_format.time_notation) for text in texts])
            numbers = numbers.discard(~np.isnan(values))
        else:
            # A flag of 0 and 1 may arrive as booleans.
            is_flag = {self.schema.minimum, self.schema.maximum} <= {0, 1}
            truths = BOOLEANS if is_flag or self.raw.label_dtype == "bool" else {}
            values = np.array([truths.get(text.casefold(), np.nan) for text in texts], float)
        numbers = self._select_numbers(numbers)
        is_number, is_percent = numbers.is_number, numbers.units == "%"
        mark = self.options.decimal or self._choose_decimal_mark(numbers)
        readings = numbers.get_values(mark, is_strict=self.options.decimal is not None)
        values[is_number] = self._scale_percentages(readings, is_percent)[is_number]
        self._check_percent_scale(values[is_percent])
        self.warn_of_censoring(numbers.is_censored)
        return self._expand_to_rows(values, texts)

    def _select_numbers(self, numbers: ParsedNumbers) -> ParsedNumbers:
        """Discards the cells that training would not have read, and checks the others' units."""
        cell_format = self.schema.format
        if cell_format.is_legacy:
            numbers = numbers.discard(numbers.is_censored)
        counts = Counter(numbers.units[numbers.is_number].tolist())
        # Any word is a unit if every cell has it, or else if it is known. "3 or so" has none.
        is_uniform = len(counts) == 1 and (cell_format.unit or cell_format.is_legacy)
        units = [
            u for u in counts if u and (is_uniform or u == cell_format.unit or is_known_unit(u))
        ]
        if cell_format.is_legacy and not is_uniform:
            units = [unit for unit in units if unit in "%$€£¥₹"]
        self._check_units(units)
        accepted = {"", *units}
        return numbers.discard(np.array([unit not in accepted for unit in numbers.units]))

    def _check_units(self, units: list[str]) -> None:
        expected = self.schema.format.unit
        others = [unit for unit in units if unit != expected]
        if not others or self.schema.format.is_legacy:
            return
        names = join_words(map(repr, others[:6]))
        if expected:
            raise InputError(
                f"Column {self.name!r} has the unit {names}, but the model was trained on "
                f"{expected!r}. Convert it to {expected!r}."
            )
        if len(others) > 1:
            raise InputError(f"Column {self.name!r} mixes the units {names}. Convert it to one.")
        # A workbook shows these signs, and stores the bare number.
        if others != ["%"] and not is_currency(others[0]):
            problem = f"has the unit {names}. The training data stated none: check that they agree."
            self.warn("unit", problem)

    def _scale_percentages(self, readings: np.ndarray, is_percent: np.ndarray) -> np.ndarray:
        if not self.schema.format.is_legacy:
            readings[is_percent] = convert_percentages(readings[is_percent])
        return readings

    def _check_percent_scale(self, fractions: np.ndarray) -> None:
        median = abs(self.schema.median or 0)
        if self.schema.format.unit or median <= 2 or not len(fractions):
            return
        if np.median(np.abs(fractions)) < median / 10:
            raise InputError(
                f"Column {self.name!r} has the unit '%', which makes 40% the fraction 0.4, but the "
                f"model was trained on {describe_range(self.schema)} with no unit. "
                "Remove the percent signs."
            )

    def _choose_decimal_mark(self, numbers: ParsedNumbers) -> DecimalMark:
        is_ambiguous, known = numbers.is_ambiguous, self.schema.format.decimal
        shown = numbers.infer_decimal_mark() or self.grid.decimal
        if shown or not is_ambiguous.any():
            return shown or "."
        has_comma = any("," in self.raw.texts[i] for i in np.flatnonzero(is_ambiguous))
        has_semicolons = self.grid.source.separator == ";"
        if not has_comma and not has_semicolons and known != ",":
            return "."
        # No cell proves the mark. The two readings differ by a factor of 1,000.
        is_percent = numbers.units == "%"
        readings = (
            self._scale_percentages(x.copy(), is_percent) for x in (numbers.point, numbers.comma)
        )
        point_misses, comma_misses = (
            find_outliers(x[is_ambiguous], self.schema).sum() for x in readings
        )
        mark: DecimalMark
        if point_misses != comma_misses:
            mark = "." if point_misses < comma_misses else ","
        elif self.schema.format.label_dtype == "int" and self.schema.format.unit != "%":
            mark = "." if has_comma else ","
        elif known and not (known == "." and has_comma and has_semicolons):
            mark = known
        else:
            raise self.create_decimal_error(is_ambiguous)
        if mark != known:
            count = int(self.cell_counts[is_ambiguous].sum())
            problem = (
                f"has an ambiguous decimal mark in {format_count(count, 'row')}. It is read as "
                f"{mark!r}, which fits the training values. To override that, pass --decimal."
            )
            self.warn("ambiguous_decimal_mark", problem, count, self.describe_first(is_ambiguous))
        return mark

    def _read_dates(self) -> np.ndarray:
        raw, cell_format = self.raw, self.schema.format
        if raw.cells is None and raw.values.dtype.kind == "M":
            zone = raw.time_zone
            days = convert_to_days(raw.values, None if zone else cell_format.time_zone)
        else:
            self.raw = raw.factorize()
            texts = self.get_value_texts()
            dates = ParsedDates(texts)
            cell_format = replace(cell_format, date_order=self._choose_date_order(dates))
            zone, cell_days = dates.find_zone(), dates.to_days(cell_format)
            others = [
                text if np.isnan(day) else "" for text, day in zip(texts, cell_days, strict=True)
            ]
            if any(others):
                numbers = np.array([*map(parse_plain_number, others)])
                cell_days = np.where(np.isnan(numbers), cell_days, convert_numbers_to_days(numbers))
            days = self._expand_to_rows(cell_days, texts)
        expected = cell_format.time_zone
        if expected not in (None, "UTC") and not zone and not np.isnan(days).all():
            self.warn(
                "time_zone", f"states no time zone, so it is read in {expected}, as in training."
            )
        elif zone not in (None, "UTC") and not expected and not cell_format.is_legacy:
            self.warn("time_zone", "is converted to UTC. The training data stated no time zone.")
        self.mask_missing_dates(days, cell_format)
        return days

    def _choose_date_order(self, dates: ParsedDates) -> DateOrder | None:
        evidence, known = dates.find_order_evidence(), self.schema.format.date_order
        if self.options.dates or (known and self.schema.format.is_legacy):
            return self.options.dates or known
        is_new_format = not known or evidence.separator != self.schema.format.date_separator
        shown = evidence.order or (evidence.conventional_order if is_new_format else None)
        if known and shown not in (None, known) and evidence.ambiguous:
            problem = f"is read as {shown}, although the training data was {known}."
            example = evidence.day_first or evidence.month_first or evidence.ambiguous
            self.warn("date_order", problem, detail=f"It has {example!r}.")
        order = shown or known or self.date_order
        if order is None and (evidence.ambiguous or evidence.day_first):
            raise self.create_date_order_error(evidence)
        return order

    def _expand_to_rows(self, cell_values: np.ndarray, texts: list[str]) -> np.ndarray:
        """Returns each row's value, and reports the cells that have none."""
        is_unparsed = np.isnan(cell_values) & np.array([*map(bool, texts)])
        self.unparsed_count = count = int(self.cell_counts[is_unparsed].sum())
        if count:
            row_count, kind = len(self.raw.values), self.schema.kind
            problem = f"has no {kind} in {count:,} of {format_count(row_count, 'row')}"
            example = self.describe_first(is_unparsed)
            if count * 2 > row_count and self.name not in self.options.kinds:
                raise InputError(f"Column {self.name!r} {problem}, so it is unusable. {example}")
            self.warn("unparsed_cells", f"{problem}, read as missing.", count, example)
        return cell_values[self.raw.values]
