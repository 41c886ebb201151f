"""Maps parsed rows back to lines of text, to validate what the parser accepts silently."""

import csv
import io
import re
from functools import cached_property

import numpy as np

from featlab._base.errors import InputError
from featlab._base.warnings import DataWarning
from featlab.tables.sources.body import Body
from featlab.tables.sources.dialect import Dialect

_SEPARATOR_ADVICE = "Quote values that contain the separator, or pass the right --separator."


def create_length_error(name: str, line_number: int) -> InputError:
    return InputError(
        f"Line {line_number} of {name} has a cell of more than {csv.field_size_limit():,} "
        "characters, or opens a quote that never closes. For the latter, see --quote none."
    )


def _create_quote_error(name: str, line_number: int) -> InputError:
    return InputError(
        f"Line {line_number} of {name} opens a quote that does not close in the same row. "
        "Correct that line, or pass --quote none if quotation marks are ordinary characters, "
        "or --quote double if the cell has several lines."
    )


class LineIndex:
    """The lines of `data` that follow its first `skipped_count` lines."""

    def __init__(self, name: str, data: bytes, dialect: Dialect, skipped_count: int) -> None:
        self.name, self.dialect = name, dialect
        self._data, self.skipped_count = data, skipped_count
        stream = io.BytesIO(data)
        self._offset = sum(len(stream.readline()) for _ in range(skipped_count))
        self._bytes = np.frombuffer(data, np.uint8, offset=self._offset)
        is_unterminated = len(self._bytes) > 0 and not data.endswith(b"\n")
        self.count = self._count_character("\n") + is_unterminated
        # Each row's first line, followed by the line count. None if every row is one line.
        self._row_starts: list[int] | None = None

    def open_body(self) -> io.BytesIO:
        stream = io.BytesIO(self._data)
        stream.seek(self._offset)
        return stream

    def map_records(self, row_count: int, width: int) -> None:
        """Locates the rows that span several lines, and refuses those that a stray quote made."""
        if row_count == self.count:
            return
        records, self._row_starts = self.dialect.iter_records(self.open_body()), [0]
        try:
            for record in records:
                start = self._row_starts[-1]
                if records.line_num > start + 1 and self._has_merged_rows(record, width):
                    raise _create_quote_error(self.name, self.skipped_count + start + 1)
                self._row_starts.append(records.line_num)
        except csv.Error:
            line_number = self.skipped_count + self._row_starts[-1] + 1
            raise create_length_error(self.name, line_number) from None

    def get_fields(self, row: int) -> list[str]:
        start, stop = self._row_starts[row : row + 2] if self._row_starts else (row, row + 1)
        return next(self.dialect.iter_records(self._lines[start:stop]), [])

    def check_short_rows(self, body: Body) -> list[DataWarning]:
        """Reports the rows that end early, which the parser fills with missing values."""
        width = body.column_indices[-1] + 1
        candidates = body.rows[body.columns[-1].find_empty_rows()]
        is_aligned = self.dialect.separator == " "
        if not len(candidates) or (
            not is_aligned
            and self._count_character(self.dialect.separator) == self.count * (width - 1)
        ):
            return []
        short = [row for row in candidates.tolist() if 0 < len(self.get_fields(row)) < width]
        if not short:
            return []
        problem = f"Line {self._get_line_number(short[0])} has fewer than {width} fields"
        if is_aligned:
            raise InputError(
                f"{problem}, and spaces do not show which are missing in {self.name}. "
                "Write NA for a missing value, or pass the right --separator."
            )
        others = f", as do {len(short) - 1:,} more" if len(short) > 1 else ""
        message = f"{problem}{others}. The last fields are read as missing values."
        return [DataWarning("short_row", message, count=len(short))]

    def explain_error(self, error: Exception, width: int, first_row: int) -> InputError:
        """Converts an error from pandas, which numbers the body's lines from `first_row`."""
        if long_row := re.search(r"in line (\d+), saw (\d+)", str(error)):
            return self.create_width_error(
                int(long_row[1]) - 1 - first_row, int(long_row[2]), width
            )
        if open_quote := re.search(r"inside string starting at row (\d+)", str(error)):
            return _create_quote_error(
                self.name, self._get_line_number(int(open_quote[1]) - first_row)
            )
        return InputError(f"Cannot read {self.name}: {error}")

    def create_width_error(self, row: int, field_count: int, width: int) -> InputError:
        return InputError(
            f"Line {self._get_line_number(row)} of {self.name} has {field_count} fields, "
            f"not {width}. {_SEPARATOR_ADVICE}"
        )

    @cached_property
    def _lines(self) -> list[bytes]:
        return self.open_body().readlines()

    def _get_line_number(self, row: int) -> int:
        return self.skipped_count + (self._row_starts[row] if self._row_starts else row) + 1

    def _count_character(self, character: str) -> int:
        # In blocks that fit the processor's cache, this is several times as fast as bytes.count.
        blocks = (self._bytes[i : i + (1 << 18)] for i in range(0, len(self._bytes), 1 << 18))
        return sum(int(np.count_nonzero(block == ord(character))) for block in blocks)

    def _has_merged_rows(self, record: list[str], width: int) -> bool:
        """Whether each line of a multi-line record has the separators of a complete row."""
        if self.dialect.is_quote_declared or width == 1:
            return False
        lines = self.dialect.separator.join(record).split("\n")
        counts = [line.count(self.dialect.separator) + 1 for line in lines if line.strip()]
        return len(counts) > 1 and set(counts[:-1]) == {width} and counts[-1] >= width
