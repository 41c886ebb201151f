"""Parses dates and timestamps. The day-month order and the century are resolved by column."""

import datetime
import re
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from featlab.tables.formats import CellFormat, DateOrder
from featlab.tables.parsing.zones import convert_to_days, parse_format_1_zone, parse_zone

_ISO_LINES = re.compile(r"(?:(?:\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d(?::\d\d(?:\.\d+)?)?)?)?\n)*+")
_COMPACT = re.compile(r"(\d{4})(\d\d)(\d\d)[T_](\d\d)(\d\d)(\d\d)")
_TIME_OF_DAY = re.compile(
    r"(?:[T:_]|,? (?:at )?)(?P<hour>\d\d?)"
    r"(?:[:.](?P<minute>[0-5]\d)(?:[:.](?P<second>[0-5]\d)(?:[.,](?P<fraction>\d+))?)?"
    r"|(?= ?[APap]\.?[Mm])|(?<=T\d\d))"
    r"(?: ?(?P<meridiem>[APap])\.?[Mm]\.?)?(?: ?(?P<zone>[A-Z\[+-].*?))?(?P<year> \d{4})?$"
)
_YEAR_FIRST = re.compile(r"(\d{4})[-/.年년] ?(\d\d?)[-/.月월] ?(\d\d?)[.日일]?")
_YEAR_LAST = re.compile(r"(?!\d\.\d\d?\.\d\d$)(\d\d?)([-/.]) ?(\d\d?)\2 ?(\d{4}|\d\d)")
_YEAR_MONTH = re.compile(r"(\d{4})-(0[1-9]|1[0-2])")
_MONTH_YEAR = re.compile(r"(0[1-9]|1[0-2])/((?:19|20)\d\d)")
_QUARTER = re.compile(r"(\d{4})[- ]?Q([1-4])|Q([1-4])[-/ ](\d{4})")
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? )?"
_DAY, _MONTH = r"(?P<day>\d\d?)(?:st|nd|rd|th|er|\.)?", r"(?P<month>[^\W\d_]{3,10})\.?"
_YEAR = r"(?P<year>\d{4}|(?<!\d)\d\d)"
_NAMED_MONTH = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        rf"{_WEEKDAY}{_DAY}(?: de | of |[-/ ])?{_MONTH},?(?: de |[-/ ])?{_YEAR}",
        rf"{_WEEKDAY}{_MONTH}[-/ ]+{_DAY},?[-/ ]?{_YEAR}",
        rf"(?P<year>\d{{4}})[-/ ]{_MONTH}[-/ ]{_DAY}",
        rf"{_MONTH}[- ](?P<year>(?:19|20)\d\d|(?<=-)\d\d)(?P<day>)",
    )
]
# English, German, French, Spanish, Italian, Portuguese and Dutch.
_MONTH_NAMES = """
    january januar janvier enero gennaio janeiro januari
    february februar février febrero febbraio fevereiro februari
    march märz mrz mars marzo março maart mrt
    april avril abril aprile
    may mai mayo maggio maio mei
    june juni juin junio giugno junho
    july juli juillet julio luglio julho
    august août agosto augustus
    september septembre septiembre settembre setembro
    october oktober octobre octubre ottobre outubro
    november novembre noviembre novembro
    december dezember décembre diciembre dicembre dezembro
"""
_MONTHS = {
    name[:length]: month
    for month, line in enumerate(_MONTH_NAMES.strip().splitlines(), 1)
    for name in line.split()
    for length in (3, 4, len(name))
    if name[:length] != "jui"
}
_EPOCH_ORDINAL = datetime.date(1970, 1, 1).toordinal()
_MICROSECONDS_PER_DAY = 86_400_000_000
_NOT_A_TIME = np.iinfo(np.int64).min
_SPREADSHEET_SERIAL_1970 = 25_569


class _Date(NamedTuple):
    """If `separator` is set, the date is numeric with the year last: day and month may swap."""

    year: str
    month: int
    day: int
    separator: str = ""


class _Timestamp(NamedTuple):
    date: _Date
    microseconds: int = 0
    zone: str = ""


def is_date(text: str) -> bool:
    return not text.isalpha() and _parse_timestamp(text) is not None


def _parse_timestamp(text: str) -> _Timestamp | None:
    if compact := _COMPACT.match(text):
        text = compact.expand(r"\1-\2-\3 \4:\5:\6") + text[compact.end() :]
    # The shortest date has six characters, and its year must not be taken for an hour.
    if len(text) > 80 or not (time := _TIME_OF_DAY.search(text, 6)):
        date = _parse_date(text) if len(text) <= 80 else None
        return date and _Timestamp(date)
    date, hour = _parse_date(text[: time.start()] + (time["year"] or "")), int(time["hour"])
    if date is None or hour > 24 or (time["zone"] and not parse_zone(time["zone"])):
        return None
    if time["meridiem"] and hour <= 12:
        hour = hour % 12 + 12 * (time["meridiem"] in "Pp")
    seconds = hour * 3600 + int(time["minute"] or 0) * 60 + int(time["second"] or 0)
    fraction = int(f"{time['fraction'] or '':0<6.6}")
    return _Timestamp(date, seconds * 1_000_000 + fraction, time["zone"] or "")


@lru_cache(maxsize=1 << 15)
def _parse_date(text: str) -> _Date | None:
    if match := _YEAR_FIRST.fullmatch(text):
        return _Date(match[1], int(match[2]), int(match[3]))
    if match := _YEAR_LAST.fullmatch(text):
        return _Date(match[4], int(match[3]), int(match[1]), match[2])
    if match := _YEAR_MONTH.fullmatch(text):
        return _Date(match[1], int(match[2]), 1)
    if match := _MONTH_YEAR.fullmatch(text):
        return _Date(match[2], int(match[1]), 1)
    if match := _QUARTER.fullmatch(text):
        return _Date(match[1] or match[4], 3 * int(match[2] or match[3]) - 2, 1)
    for pattern in _NAMED_MONTH:
        if (match := pattern.fullmatch(text)) and (month := _MONTHS.get(match["month"].lower())):
            return _Date(match["year"], month, int(match["day"] or 1))
    return None


@dataclass(frozen=True)
class OrderEvidence:
    """Examples of dates that can only be day-first, only month-first, or either."""

    day_first: str | None = None
    month_first: str | None = None
    ambiguous: str | None = None
    separator: str | None = None

    @property
    def order(self) -> DateOrder | None:
        """The order that the dates prove."""
        if bool(self.day_first) == bool(self.month_first):
            return None
        return "day-first" if self.day_first else "month-first"

    @property
    def conventional_order(self) -> DateOrder | None:
        return "day-first" if self.separator == "." and not self.month_first else None


class ParsedDates:
    """The dates in a column's distinct cells."""

    def __init__(self, texts: list[str]) -> None:
        self._iso_values: np.ndarray | None = None
        self._texts = texts
        if _ISO_LINES.fullmatch("\n".join(texts) + "\n"):
            with suppress(ValueError):  # such as 30 February
                self._iso_values = np.array(texts, dtype="datetime64[us]")
        self._timestamps = [*map(_parse_timestamp, texts)] if self._iso_values is None else []
        self._dates = {each.date: i for i, each in enumerate(self._timestamps) if each}

    @property
    def short_years(self) -> list[int]:
        return [int(date.year) for date in self._dates if len(date.year) == 2]

    @property
    def full_years(self) -> list[int]:
        return [int(date.year) for date in self._dates if len(date.year) == 4]

    def find_order_evidence(self) -> OrderEvidence:
        examples = {}
        for date, index in reversed(self._dates.items()):
            if not date.separator or not 0 < min(date.day, date.month) <= 12:
                continue
            examples["separator"] = date.separator
            if date.month > 12:
                examples["month_first"] = self._texts[index]
            elif date.day > 12:
                examples["day_first"] = self._texts[index]
            elif date.day != date.month:
                examples["ambiguous"] = self._texts[index]
        return OrderEvidence(**examples)

    def find_zone(self) -> str | None:
        """Returns the most common zone that the cells state."""
        zones = Counter(each.zone for each in self._timestamps if each and each.zone)
        return parse_zone(zones.most_common(1)[0][0]) if zones else None

    def to_days(self, cell_format: CellFormat) -> np.ndarray:
        """Returns days since 1970 in UTC, and NaN for the cells that are not dates."""
        if self._iso_values is not None:
            return convert_to_days(self._iso_values, cell_format.time_zone)
        midnights = {date: _count_microseconds(date, cell_format) for date in self._dates}
        microseconds = [
            _NOT_A_TIME
            if each is None or (midnight := midnights[each.date]) is None
            else midnight + each.microseconds
            for each in self._timestamps
        ]
        local = np.array(microseconds, dtype=np.int64).view("datetime64[us]")
        zones = np.array([each.zone if each else "" for each in self._timestamps], dtype=object)
        days = np.empty(len(local))
        for text in set(zones):
            zone = parse_zone(text) if text else cell_format.time_zone
            if cell_format.is_legacy and text:
                zone = parse_format_1_zone(text)
            is_read = zone or not text
            days[zones == text] = convert_to_days(local[zones == text], zone) if is_read else np.nan
        return days


def _count_microseconds(date: _Date, cell_format: CellFormat) -> int | None:
    year, month, day = int(date.year), date.month, date.day
    if date.separator and cell_format.date_order == "month-first":
        month, day = day, month
    if len(date.year) == 2:
        start = cell_format.century_start or 1969
        if cell_format.is_legacy and not date.separator:  # as dateutil read "14-Jan-70"
            start = datetime.date.today().year - 50
        year = start + (year - start) % 100
    try:
        return (
            datetime.date(year, month, day).toordinal() - _EPOCH_ORDINAL
        ) * _MICROSECONDS_PER_DAY
    except ValueError:
        return None


def infer_century_start(short_years: list[int], full_years: list[int]) -> int:
    """Returns the start of the 100-year window that keeps a column's years in one range.

    The cost of a window is the span of the years, plus a penalty for ending far from the present
    that is six times as high in the future as in the past.
    """
    current_year, years = datetime.date.today().year, np.unique(short_years)

    def compute_cost(start: int) -> float:
        resolved = [*(start + (years - start) % 100), *full_years[:100]]
        age = current_year - max(resolved)
        return max(resolved) - min(resolved) + (age / 2 if age > 0 else -3 * age)

    return min(range(current_year - 150, current_year - 49), key=compute_cost)


def convert_numbers_to_days(numbers: np.ndarray) -> np.ndarray:
    """Reads years, spreadsheet serial dates, YYYYMMDD, and Unix seconds or milliseconds."""
    days = np.select(
        [
            (low <= numbers) & (numbers < high)
            for low, high in ((1e4, 1e5), (1e8, 1e10), (1e11, 1e13))
        ],
        [numbers - _SPREADSHEET_SERIAL_1970, numbers / 86_400, numbers / 86_400_000],
        np.nan,
    )
    digits = np.where((numbers >= 1000) & (numbers < 1e4), numbers * 10_000 + 101, numbers)
    is_compact = (digits >= 1e7) & (digits < 1e8) & (np.rint(numbers) == numbers)
    distinct, inverse = np.unique(digits[is_compact].astype(int), return_inverse=True)
    texts = [f"{each // 10_000}-{each // 100 % 100:02}-{each % 100:02}" for each in distinct]
    days[is_compact] = ParsedDates(texts).to_days(CellFormat())[inverse]
    return days
