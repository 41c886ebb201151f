"""Infers the kind and format of a column of training data."""

import re
from dataclasses import replace
from typing import Any, Literal

import numpy as np

from featlab._base.errors import InputError
from featlab._base.text import format_count
from featlab.tables.columns.levels import has_only_booleans, infer_label_dtype, list_label_spellings
from featlab.tables.columns.quantities import ParsedCells, QuantityInferrer
from featlab.tables.formats import CellFormat
from featlab.tables.limits import MAX_LEVELS
from featlab.tables.options import format_option
from featlab.tables.parsing.cells import BOOLEANS, MISSING_MARKERS
from featlab.tables.parsing.dates import convert_numbers_to_days, is_date
from featlab.tables.parsing.durations import parse_duration
from featlab.tables.parsing.numbers import is_integral, parse_number
from featlab.tables.parsing.zones import convert_to_days
from featlab.tables.sources.frames import NestedValue
from featlab.tables.table import MAX_EXACT_INTEGER, Column

_MAX_STRAY_SHARE = 0.2
_MAX_SCALE_LEVELS = 10
_MAX_PLACEHOLDERS = 3
_PROBE_SIZE = 50
_TWO_LETTER_CODE = re.compile(r"[A-Z][A-Z0-9]")
# A code such as "12E34" parses as a float.
_DIGITS = re.compile(r"-?\d+|\d{2,}[Ee]\d+")
_ZERO_PADDED = re.compile(r"0\d+")
_DATE_NAME = re.compile(r"(?i)date|dte|datum|fecha|(^|[\W_])(day|dt|dob|yyyymmdd)($|[\W_])")
_TIME_PART_NAME = re.compile(r"(?i)(^|[\W_])(age|year|month|week|day|hour|min(ute)?)s?($|[\W_])")


class ColumnInferrer(QuantityInferrer):
    """Decides whether a column holds numbers, dates or labels."""

    def infer(self) -> Column:
        is_native = self.raw.cells is None and (self.declared_kind or not self.raw.is_categorical)
        column = self._infer_native() if is_native else None
        if column is None:
            self.raw = self.raw.factorize()
            column = self._infer_from_cells()
        changes: dict[str, Any] = {
            "missing_markers": self.missing_markers,
            "label_dtype": infer_label_dtype(self.raw, column),
            "label_spellings": list_label_spellings(self.raw, column),
        }
        if column.kind == "number":
            changes["unit"] = column.format.unit or self.header_unit
        # This runs for every column of a wide table, where `dataclasses.replace` is slow.
        fields: dict[str, Any] = {"format": CellFormat(**vars(column.format) | changes)}
        return Column(**vars(column) | fields)

    def _infer_native(self) -> Column | None:
        """Reads an array of numbers, timestamps or durations. None if it holds labels."""
        values, kind = self.raw.values, self.declared_kind
        if values.dtype.kind == "M":
            cell_format = CellFormat(time_zone=self.raw.time_zone)
            is_date_kind = kind in (None, "date")
            return self.create_dates(convert_to_days(values), cell_format) if is_date_kind else None
        if values.dtype.kind == "m":
            seconds = values / np.timedelta64(1, "s")
            cell_format = CellFormat(unit="s", time_notation="h:mm")
            return self.create_numbers(seconds, cell_format) if kind in (None, "number") else None
        if kind is None and values.dtype.kind in "iu":
            is_long_id = values.max() >= MAX_EXACT_INTEGER or values.min() <= -MAX_EXACT_INTEGER
            if is_long_id:
                return None
        if kind not in (None, "number"):
            return None
        decimal = self.grid.decimal
        if not decimal and self.grid.source.separator and not is_integral(values):
            decimal = "."
        # A data frame's array is copied, because its owner may modify it while the table is in use.
        numbers = values.astype(float, copy=self.raw.label_dtype is not None)
        return self._infer_compact_dates(numbers) or self.create_numbers(
            numbers, CellFormat(decimal=self.options.decimal or decimal)
        )

    def _infer_compact_dates(self, numbers: np.ndarray) -> Column | None:
        """Reads YYYYMMDD as dates if the column's name says so."""
        if self.declared_kind or not _DATE_NAME.search(self.name):
            return None
        if not 18e6 < np.fmin.reduce(numbers) <= np.fmax.reduce(numbers) < 22e6:
            return None
        days = convert_numbers_to_days(numbers)
        is_valid = (np.isnan(days) == np.isnan(numbers)).all()
        return self.create_dates(days, CellFormat()) if is_valid else None

    def _infer_from_cells(self) -> Column:
        kind = self.declared_kind
        if kind is None and {*map(type, (self.raw.cells or [])[:-1][:100])} == {NestedValue}:
            return replace(self._create_labels(), kind="text", exclusion_reason="nested values")
        if kind in ("category", "text") or (kind is None and self.raw.is_categorical):
            return self._create_labels()
        if kind == "number" and any(self.raw.texts) and has_only_booleans(self.raw.texts):
            values = np.array([BOOLEANS.get(t.casefold(), np.nan) for t in self.raw.texts], float)
            return self.create_numbers(values[self.raw.values], CellFormat())
        parser = self._choose_parser()
        if parser is None and kind is None:
            labels = self._create_labels()
            if labels.levels:
                return labels
        texts = self.get_value_texts()
        is_present = np.array([*map(bool, texts)]) & (self.cell_counts > 0)
        if not is_present.any():
            return Column(self.name, kind or "number", np.full(len(self.raw.values), np.nan))
        if kind is None and parser == "number" and self._has_codes(texts, is_present):
            return self._create_labels()
        return self._parse_values(parser, texts, is_present) or self._create_labels()

    def _choose_parser(self) -> Literal["number", "date", "duration"] | None:
        """Returns the parser that reads most of a sample of the cells. None if none reads any."""
        texts = self.raw.texts
        probe = [*range(0, len(texts), len(texts) // _PROBE_SIZE + 1)]
        probe = [i for i in probe if any(map(str.isdigit, texts[i]))]
        if not probe:
            return None
        dates = [is_date(texts[i]) for i in probe]
        numbers = [not np.isnan(parse_number(texts[i])[:2]).all() for i in probe]
        durations = [not np.isnan(parse_duration(texts[i])) for i in probe]
        date_count, number_count, duration_count = (
            self.cell_counts[probe] @ np.array(each, int) for each in (dates, numbers, durations)
        )
        if date_count and date_count >= max(number_count, duration_count):
            return "date"
        return "duration" if duration_count > number_count else "number" if number_count else None

    def _has_codes(self, texts: list[str], is_present: np.ndarray) -> bool:
        """Whether the cells are zero-padded codes, or ids too long for a float."""
        counts = self.cell_counts
        digits = [i for i in np.flatnonzero(is_present) if _DIGITS.fullmatch(texts[i])]
        if counts[digits].sum() < (1 - _MAX_STRAY_SHARE) * counts[is_present].sum():
            return False
        lengths = {len(texts[i]) for i in digits}
        if any(abs(float(texts[i])) >= MAX_EXACT_INTEGER for i in digits):
            return True
        padded_count = int(counts[[i for i in digits if _ZERO_PADDED.fullmatch(texts[i])]].sum())
        is_common = padded_count >= max(2, 0.05 * counts[digits].sum())
        if not padded_count or not (len(lengths) == 1 or is_common):
            return False
        if max(lengths) == 2 and _TIME_PART_NAME.search(self.name):
            return False
        problem = (
            f"has leading zeros in {format_count(padded_count, 'row')}, so it is read as codes. "
            f"For a quantity, pass {format_option('--kind', self.name, 'number')}."
        )
        self.warn("zero_padded", problem, padded_count)
        return True

    def _parse_values(
        self, parser: str | None, texts: list[str], is_present: np.ndarray
    ) -> Column | None:
        """Reads the column as numbers or dates. None if too many cells are neither."""
        warning_count = len(self.warnings)
        kind = self.declared_kind or ("date" if parser == "date" else "number")
        parsed: ParsedCells | None
        if kind == "date":
            parsed = self.parse_dates(texts) if parser == "date" else self.parse_serials(texts)
        else:
            parsed = (self.parse_durations if parser == "duration" else self.parse_numbers)(texts)
        if parsed is None:
            return None
        values, cell_format, is_censored = parsed
        is_stray = is_present & np.isnan(values)
        parser_warnings, self.warnings[warning_count:] = self.warnings[warning_count:], []
        if not self._accept_strays(kind, values, is_present, is_stray, is_censored):
            return None
        self.warnings += parser_warnings
        self.warn_of_censoring(is_censored)
        create = self.create_dates if kind == "date" else self.create_numbers
        return create(values[self.raw.values], cell_format)

    def _accept_strays(
        self,
        kind: str,
        values: np.ndarray,
        is_present: np.ndarray,
        is_stray: np.ndarray,
        is_censored: np.ndarray,
    ) -> bool:
        """Whether the column is of this kind, although the cells in `is_stray` are not."""
        is_irregular, counts = is_stray | is_censored, self.cell_counts
        if not is_irregular.any():
            return True
        stray_count, total = int(counts[is_stray].sum()), int(counts[is_present].sum())
        problem = f"has no {kind} in {stray_count:,} of {total:,} cells"
        example = self.describe_first(is_irregular if not stray_count else is_stray)
        if self.declared_kind and stray_count == total:
            raise InputError(
                f"Column {self.name!r} {problem}, so it cannot be read as a {kind}. {example}"
            )
        regular = values[is_present & ~is_irregular]
        is_discrete = len(regular) <= _MAX_SCALE_LEVELS and is_integral(regular)
        strays = tuple(self.raw.texts[i] for i in np.flatnonzero(is_stray)[: _MAX_PLACEHOLDERS + 1])
        is_placeholder = (
            0 < len(strays) <= _MAX_PLACEHOLDERS
            and stray_count <= total * (0.9 if len(strays) == 1 else 0.5)
            and not any(map(str.isdigit, "".join(strays)))
            and not (is_discrete and any(map(str.isalpha, "".join(strays))))
        )
        # Such as 0, 1, 2 and "3+", or only "<5" and ">5".
        is_scale = not len(regular) or (is_discrete and counts[is_irregular].min() > 2)
        is_rare = stray_count <= _MAX_STRAY_SHARE * total or (stray_count == 1 and total > 2)
        if self.declared_kind or (is_placeholder and len(regular)) or (is_rare and not is_scale):
            if stray_count:
                option = format_option("--kind", self.name, "category")
                problem += f". They are read as missing; {option} keeps them."
                self.warn("unparsed_cells", problem, stray_count, example)
                if is_placeholder:  # A rare word may be a name or a note, so it is not stored.
                    repeated = np.flatnonzero(is_stray & (counts > 2))
                    self.missing_markers += tuple(self.raw.texts[index] for index in repeated)
            return True
        if stray_count * 2 <= total or len(regular) > max(is_stray.sum(), _MAX_SCALE_LEVELS):
            count = int(counts[is_irregular].sum())
            problem = (
                f"has no plain {kind} in {count:,} of {total:,} cells, so it is read as a "
                f"category. For a {kind}, pass {format_option('--kind', self.name, kind)}."
            )
            self.warn("mixed_kinds", problem, count, example)
        return False

    def _create_labels(self) -> Column:
        is_na_a_level = len(self.raw.texts) <= MAX_LEVELS and self._has_na_as_code()
        texts, booleans = self.get_label_texts(is_na_a_level=is_na_a_level), None
        if has_only_booleans(texts):
            spellings = {text.casefold(): text for text in sorted(texts, reverse=True)}
            texts = [spellings[text.casefold()] for text in texts]
        values, levels = self.encode_levels(texts)
        if len(levels) == 2:
            by_truth = {BOOLEANS.get(level.casefold()): level for level in levels}
            booleans = (by_truth[False], by_truth[True]) if {*by_truth} == {False, True} else None
        kind: Literal["text", "category"] = "text" if self.declared_kind == "text" else "category"
        return Column(self.name, kind, values, levels, format=CellFormat(booleans=booleans))

    def _has_na_as_code(self) -> bool:
        if "NA" not in self.raw.texts:
            return False
        others = [text for text in self.raw.texts if text not in MISSING_MARKERS]
        code_count = sum(bool(_TWO_LETTER_CODE.fullmatch(text)) for text in others)
        return code_count > (1 - _MAX_STRAY_SHARE) * len(others)
