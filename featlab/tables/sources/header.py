"""Finds the header among the first rows of a file, past titles, and the first row of data."""

import re
from dataclasses import dataclass, field
from itertools import pairwise
from statistics import median

from featlab._base.text import format_count
from featlab._base.warnings import DataWarning
from featlab.tables.parsing.cells import (
    MISSING_MARKERS,
    is_numeric_missing_marker,
    normalize_name,
)
from featlab.tables.parsing.dates import is_date
from featlab.tables.parsing.durations import parse_duration
from featlab.tables.parsing.numbers import is_number
from featlab.tables.parsing.units import is_known_unit, normalize_unit
from featlab.tables.schema import Schema

type Row = list[str]

_MAX_TITLE_ROWS = 60
_MAX_EXTRA_HEADER_ROWS = 3
_MAX_PROBED_COLUMNS = 50
_PLAIN_NUMBER = re.compile(r"-?[0-9]+(\.[0-9]+)?")
_BRACKETED = re.compile(r"[(\[].*[)\]]")
# A Markdown rule, or the row of import ids in a Qualtrics export.
_HEADER_END = re.compile(r":?-{3,}:?|\{['\"]ImportId.*")


@dataclass(frozen=True)
class Layout:
    """`start` is the index of the first row of data. `header_rows` counts units and the like.

    `lacks_first_name` means that every row has one field more than the header, as R writes it.
    """

    header: Row | None
    start: int
    header_rows: int
    warnings: list[DataWarning]
    lacks_first_name: bool = False
    units: dict[int, str] = field(default_factory=dict)


def is_head_complete(rows: list[Row]) -> bool:
    """Whether `rows` are enough for `find_layout`. Wide tables need fewer."""
    return any(rows[-1]) and len(rows) >= max(20, min(200, 10_000 // len(rows[-1])))


def is_value(text: str) -> bool:
    if _PLAIN_NUMBER.fullmatch(text):
        return True
    return is_number(text) or is_date(text) or (":" in text and parse_duration(text) >= 0)


def create_skip_warning(first: Row, count: int, description: str) -> DataWarning:
    """`description` says where the rows are, such as "above the table"."""
    text = " ".join(filter(None, first))[:60]
    message = f"Skipped {format_count(count, 'row')} {description}."
    detail = f"{'It is' if count == 1 else 'The first is'} {text!r}."
    return DataWarning("skipped_rows", message, count=count, detail=detail)


def count_known_names(row: Row, schema: Schema | None) -> int:
    """Returns how many of the schema's names `row` has, or 0 if too few for a header."""
    if schema is None:
        return 0
    known, names = schema.column_names, set(row) - {""}
    count = len(names.intersection(known))
    if count < min(len(known), len(names)):
        count = len(set(map(normalize_name, names)).intersection(map(normalize_name, known)))
    return count if count * 2 > min(len(schema.columns), len(names)) else 0


def find_layout(rows: list[Row], has_header: bool | None, schema: Schema | None) -> Layout:
    """`rows` are the first rows of a file. At least one of them is not empty."""
    head = _Head(rows)
    expects_header = schema is None or schema.source.header_rows > 0
    named = None if has_header is False else head.find_known_names(schema)
    top = named if named is not None else head.find_header(has_header, expects_header)
    first = head.find_first_row(keeps_sparse_rows=schema is not None) if top is None else top
    titles = [rows[i] for i in head.used if i < first]
    warnings = [create_skip_warning(titles[0], len(titles), "above the table")] if titles else []
    if top is None:
        if has_header is None and expects_header:
            message = (
                "The first row looks like data, so the columns are named col1, col2, ... "
                "Pass --header if it holds their names."
            )
            warnings.append(DataWarning("no_header", message))
        return Layout(None, first if titles or schema is None else 0, 0, warnings)
    if not head.typed and has_header is None and named is None:
        message = "The first row is read as the column names. Pass --no-header if it is data."
        warnings.append(DataWarning("assumed_header", message))
    if extra := head.find_extra_header_rows(top, schema):
        description = "of units or descriptions below the header"
        warnings.append(create_skip_warning(rows[extra[0]], len(extra), description))
        units = {
            j: unit for i in extra for j, cell in enumerate(rows[i]) if (unit := _parse_unit(cell))
        }
        return Layout(rows[top], extra[-1] + 1, 1 + len(extra), warnings, units=units)
    lacks_first_name = all(len(rows[i]) == len(rows[top]) + 1 for i in head.used if i > top)
    return Layout(rows[top], top + 1, 1, warnings, lacks_first_name)


def _parse_unit(cell: str) -> str | None:
    """A "%" is ignored, since the numbers below it are not read as fractions."""
    unit = normalize_unit(cell.strip("()[] ") or "%")
    return unit if unit != "%" and is_known_unit(unit) else None


def _count_filled(row: Row) -> int:
    return len(row) - row.count("")


def _count_values_and_words(texts: list[str]) -> tuple[int, int]:
    present = [text for text in texts if not is_numeric_missing_marker(text)]
    value_count = sum(map(is_value, present))
    return value_count, len(present) - value_count


class _Head:
    """The first rows of a file. `typed` lists columns that hold numbers or dates further down."""

    def __init__(self, rows: list[Row]) -> None:
        self.rows = rows
        self.used = [i for i, row in enumerate(rows) if any(row)]
        body = [rows[i] for i in self.used[len(self.used) // 2 :][-10:]]
        self.usual_filled_count = median(map(_count_filled, body))
        self.usual_length = median(map(len, body))
        self.typed = []
        width = max(map(len, body))
        for j in range(0, width, width // _MAX_PROBED_COLUMNS + 1):
            value_count, word_count = _count_values_and_words([r[j] for r in body if j < len(r)])
            if value_count and value_count >= word_count:
                self.typed.append(j)

    def find_known_names(self, schema: Schema | None) -> int | None:
        best, best_count = None, 0
        for i in self.used[:_MAX_TITLE_ROWS] if schema else ():
            if (count := count_known_names(self.rows[i], schema)) > best_count:
                best, best_count = i, count
            if best is not None and self._is_data(i):
                break
        return best

    def find_header(self, has_header: bool | None, expects_header: bool) -> int | None:
        if has_header is False:
            return None
        top, first = self._find_words_above_values(), self.find_first_row()
        if has_header:
            return first if top is None or (top > first and self._is_data(first)) else top
        if not expects_header:
            # A row such as "pending,pending" is data.
            names = [] if top is None else self._get_typed_cells(top)
            return top if len(set(names) - MISSING_MARKERS) == len(names) > 1 else None
        return first if top is None and self._is_distinctive(first) else top

    def find_first_row(self, *, keeps_sparse_rows: bool = False) -> int:
        """Returns the first row that is not a title."""
        for i in self.used:
            is_complete = len(self.rows[i]) >= self.usual_length
            if not self._is_title(i) or (keeps_sparse_rows and is_complete):
                return i
        return self.used[0]

    def find_extra_header_rows(self, top: int, schema: Schema | None) -> list[int]:
        below = [i for i in self.used if i > top][:_MAX_EXTRA_HEADER_ROWS]
        for count, i in enumerate(below, 1):
            if all(_HEADER_END.fullmatch(cell) for cell in self.rows[i] if cell):
                is_rule = count == 1 or "ImportId" in "".join(self.rows[i])
                return below[: count * is_rule]
        extra: list[int] = []
        for i in below:
            is_expected = schema is not None and schema.source.header_rows > len(extra) + 1
            if not self._describes_columns(i, is_strict=schema is not None and not is_expected):
                break
            extra.append(i)
        return extra

    def _get_typed_cells(self, i: int) -> Row:
        return [self.rows[i][j] for j in self.typed if j < len(self.rows[i])]

    def _is_title(self, i: int) -> bool:
        row, filled_count = self.rows[i], _count_filled(self.rows[i])
        if row[0].startswith("#") and len(row) != self.usual_length:
            return True
        if filled_count * 2 > self.usual_filled_count:
            return False
        if not row[0] and self.usual_filled_count <= 2:
            return False
        value_count, word_count = _count_values_and_words(self._get_typed_cells(i))
        is_short = len(row) < self.usual_length - 1
        return is_short or word_count > 0 or (not value_count and filled_count == 1)

    def _is_data(self, i: int) -> bool:
        value_count, word_count = _count_values_and_words(self._get_typed_cells(i))
        return value_count > word_count and _count_filled(self.rows[i]) >= self.usual_filled_count

    def _find_words_above_values(self) -> int | None:
        """Returns the row with most distinct names among those with words in typed columns."""
        candidates = []
        for i, following in pairwise(self.used[:_MAX_TITLE_ROWS]):
            if self._is_data(i) and self._is_data(following):
                break
            value_count, word_count = _count_values_and_words(self._get_typed_cells(i))
            if word_count > value_count and not self._is_title(i):
                candidates.append(i)
        # Of equal candidates, a title is the one above an empty row.
        ranks = {i: (len(set(self.rows[i]) - {""}), any(self.rows[i + 1])) for i in candidates}
        return max(ranks, key=ranks.__getitem__, default=None)

    def _is_distinctive(self, first: int) -> bool:
        """Whether row `first` is a header although it is not words above values."""
        row, later = self.rows[first], [self.rows[i] for i in self.used if i > first]
        recurs = [
            any(other[j : j + 1] == [cell] for other in later) for j, cell in enumerate(row) if cell
        ]
        if not self.typed:
            return sum(recurs) * 2 <= len(recurs)
        typed = [cell for cell in self._get_typed_cells(first) if cell]
        word_count = _count_values_and_words(typed)[1]
        integers = [int(cell) for cell in typed if cell.isdecimal() and len(cell) < 10]
        steps = {b - a for a, b in pairwise(integers)}
        # Columns may be named by years, or numbered as pandas numbers them.
        is_years = len(steps) == 1 and 1900 <= integers[0] < integers[-1] <= 2100
        is_numbered = len(integers) > 2 and not all(recurs) and all(
            cell == str(j + (row[0] == "1") - (not row[0])) for j, cell in enumerate(row) if cell
        )  # fmt: skip
        is_series = (is_years or is_numbered) and len(integers) + word_count == len(typed)
        has_words = word_count * 2 >= max(len(typed), 1)
        return (is_series and bool(later)) or has_words or (not row[0] and not typed)

    def _describes_columns(self, i: int, *, is_strict: bool) -> bool:
        """Whether row `i` holds units or descriptions. If `is_strict`, only units count."""
        typed = [cell for cell in self._get_typed_cells(i) if cell]
        value_count, word_count = _count_values_and_words(typed)
        row, later = self.rows[i], [self.rows[j] for j in self.used if j > i]
        labels = [(j, cell) for j, cell in enumerate(row) if cell and j not in self.typed]
        has_level = any(other[j : j + 1] == [cell] for j, cell in labels for other in later)
        if value_count or not later or has_level:
            return False
        if any(_BRACKETED.fullmatch(cell) or cell == "%" or _parse_unit(cell) for cell in typed):
            return True
        if is_strict:  # A row of dashes means "no unit", unless dashes are the missing values.
            return set(row) - {""} == {"-"} and not any("-" in other for other in later)
        # Dashes, or one word among them, are units too. Beside labels they are stray values.
        has_no_labels = sum(not is_numeric_missing_marker(cell) for cell in row) == word_count
        return (word_count > 1 and len(set(typed)) > 1) or (
            has_no_labels and len(row) > 1 and not MISSING_MARKERS.issuperset(row)
        )
