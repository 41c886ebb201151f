"""Parses numbers under both decimal marks, with their units and censoring bounds."""

import math
import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from featlab.tables.formats import DecimalMark
from featlab.tables.parsing.units import (
    CURRENCY_CODES,
    CURRENCY_SYMBOLS,
    is_known_unit,
    normalize_unit,
)

_DIGITS = {
    mark: re.compile(
        rf"((\d+|[1-9]\d{{0,2}}([{group}]\d\d)*([{group} '’]\d{{3}})+)([{mark}]\d*)?|[{mark}]\d+)"
        r"([eE][-+]?\d+)?"
    )
    for mark, group in (".,", ",.")
}
_TO_PLAIN = {".": str.maketrans("", "", ", '’"), ",": str.maketrans(",", ".", ". '’")}
_PLAIN_DECIMAL = re.compile(r"-?\d+\.(?:\d\d?|\d{4,})")
_CELL = re.compile(
    r"(?P<bound>[<>]=?|[≤≥])? ?(?P<sign>[-+])? ?"
    rf"(?P<currency>[A-Z]{{0,2}}[{CURRENCY_SYMBOLS}]|(?:{'|'.join(CURRENCY_CODES)})\.? )? ?"
    r"(?P<inner_sign>[-+])?(?P<digits>[.,]?\d(?:[\d.,]|[ '’]\d)*(?:[eE][-+]?\d+)?)(?P<tail>[-+])?"
    r"(?:(?P<space> )?(?P<unit>[^\d\s.,:/+-]\S{0,11}(?: [^\d\s]{1,8})?))?"
)
_ACCOUNTING_NEGATIVE = re.compile(rf"([{CURRENCY_SYMBOLS}]?) ?\((.+)\)")
_SUPERSCRIPT_POWER = re.compile(r"\d[²³¹⁰-⁻]")


class Number(NamedTuple):
    """A cell's value if the decimal mark is a point, and if it is a comma. NaN if it has none."""

    point: float = math.nan
    comma: float = math.nan
    unit: str = ""
    is_censored: bool = False


_NOT_A_NUMBER = Number()


def parse_number(text: str) -> Number:
    if text.isdecimal():
        return Number(float(text), float(text))
    if _PLAIN_DECIMAL.fullmatch(text):
        return Number(float(text))
    if not text.isascii() and not _SUPERSCRIPT_POWER.search(text):
        text = unicodedata.normalize("NFKC", text).replace("−", "-").replace("–", "-")
    if negative := _ACCOUNTING_NEGATIVE.fullmatch(text):
        text = f"-{negative[1]}{negative[2]}"
    if not (cell := _CELL.fullmatch(text)):
        return _NOT_A_NUMBER
    digits, tail = cell["digits"], cell["tail"]
    unit = normalize_unit((cell["currency"] or cell["unit"] or "").strip())
    is_code = cell["unit"] and not cell["space"] and not is_known_unit(unit)  # such as "12B"
    is_grade = tail == "-" and digits.isdecimal()  # such as "2-"
    signs = (cell["sign"] or "") + (cell["inner_sign"] or "") + "-" * (tail == "-")
    if is_code or is_grade or len(signs) > 1 or (cell["currency"] and cell["unit"]):
        return _NOT_A_NUMBER
    point, comma = (
        float(signs + digits.translate(_TO_PLAIN[mark]))
        if _DIGITS[mark].fullmatch(digits)
        else math.nan
        for mark in ".,"
    )
    if math.isnan(point) and math.isnan(comma):
        return _NOT_A_NUMBER
    return Number(point, comma, unit, bool(cell["bound"]) or tail == "+")


def parse_plain_number(text: str) -> float:
    """Parses a number with no unit or bound, taking a lone comma as the decimal mark."""
    number = parse_number(text)
    if number.unit or number.is_censored:
        return math.nan
    return number.point if math.isnan(number.comma) or "," not in text else number.comma


def is_number(text: str) -> bool:
    number = parse_number(text)
    return number is not _NOT_A_NUMBER and (not number.unit or is_known_unit(number.unit))


def infer_decimal_mark(texts: Iterable[str]) -> DecimalMark | None:
    """Returns the mark of most of the cells that have only one reading, if there are any."""
    marked = [text for text in texts if "." in text or "," in text]
    return parse_numbers(marked[:: len(marked) // 100 + 1]).infer_decimal_mark()


@dataclass(frozen=True)
class ParsedNumbers:
    """The fields of `Number` as arrays, with one entry for each distinct cell of a column."""

    point: np.ndarray
    comma: np.ndarray
    units: np.ndarray
    is_censored: np.ndarray

    @property
    def is_number(self) -> np.ndarray:
        return ~(np.isnan(self.point) & np.isnan(self.comma))

    @property
    def is_ambiguous(self) -> np.ndarray:
        return (self.point < self.comma) | (self.point > self.comma)

    def infer_decimal_mark(self) -> DecimalMark | None:
        point_lead = np.isnan(self.comma).sum() - np.isnan(self.point).sum()
        return None if point_lead == 0 else "." if point_lead > 0 else ","

    def get_values(self, mark: DecimalMark, *, is_strict: bool = False) -> np.ndarray:
        """Reads by `mark`. Unless `is_strict`, a cell valid only with the other mark uses that."""
        preferred, other = (self.point, self.comma) if mark == "." else (self.comma, self.point)
        return preferred.copy() if is_strict else np.where(np.isnan(preferred), other, preferred)

    def discard(self, mask: np.ndarray) -> ParsedNumbers:
        """Marks the cells in `mask` as not numbers."""
        return ParsedNumbers(
            np.where(mask, np.nan, self.point),
            np.where(mask, np.nan, self.comma),
            np.where(mask, "", self.units),
            self.is_censored & ~mask,
        )


def parse_numbers(texts: list[str], native: np.ndarray | None = None) -> ParsedNumbers:
    """`native` holds the cells that the source stored as floats, to which no mark applies."""
    numbers = [*map(parse_number, texts)]
    points, commas, units, censored = zip(*numbers, strict=True) if numbers else ((),) * 4
    point, comma = np.array(points, float), np.array(commas, float)
    if native is not None:
        point, comma = (np.where(np.isnan(native), each, native) for each in (point, comma))
    return ParsedNumbers(point, comma, np.array(units, object), np.array(censored, bool))


def match_codes(values: np.ndarray, codes: Iterable[float]) -> np.ndarray:
    """Returns where `values` equal a code, or the float32 that is nearest to a fractional code."""
    exact = [code for code in codes if not math.isnan(code)]
    rounded = [float(np.float32(code)) for code in exact if code % 1]
    return np.isin(values, exact + rounded)


def is_integral(values: np.ndarray) -> bool:
    """Whether no value has a fractional part. NaN is ignored."""
    if values.dtype.kind != "f" or not len(values):
        return True
    return not (float(values[0]) % 1 > 0 or (np.floor(values) < values).any())
