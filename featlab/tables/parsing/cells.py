"""Normalises cells to text, and recognises missing values, booleans and column names."""

import datetime
import re
import unicodedata
from typing import Any

import numpy as np
import pandas as pd

from featlab.tables.table import format_exact_number

MISSING_MARKERS = frozenset(
    {"", "?", "NA", "N/A", "n/a", "N.A.", "n.a.", "NaN", "nan", "NaT", "<NA>", "NULL", "null"}
    | {"\\N", "#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NUM!", "#NAME?", "#NULL!"}
    | {"#NV", "#WERT!", "#N/D", "#N/B", "#¡DIV/0!", "#¡VALOR!", "#VALEUR!", "#SPILL!", "#ERROR!"}
)
# In a category these may be levels. Among numbers or dates they are missing values.
_NUMERIC_MISSING_MARKERS = frozenset(
    {"-", "--", "–", "—", ".", "..", "none", "missing", *map(str.lower, MISSING_MARKERS)}
)
_TRUE_WORDS = "true t yes y wahr vrai verdadero verdadeiro vero waar sant ja oui sí истина"
_FALSE_WORDS = "false f no n falsch faux falso onwaar falskt nein nee non ложь"
BOOLEANS = dict.fromkeys(_TRUE_WORDS.split(), True) | dict.fromkeys(_FALSE_WORDS.split(), False)

_CONTROL_CHARACTERS = re.compile(r"\r\n|[\x00-\x1f\x7f-\x9f\xa0\u2009\u202f]")
_ZERO_WIDTH_CHARACTERS = re.compile(r"[\u200b\u200e\u200f\u202a-\u202e\ufeff]")
# A spreadsheet formula that keeps the leading zeros of a code.
_TEXT_FORMULA = re.compile(r'="([^"]*)"')
_NAME_PUNCTUATION = re.compile(r"[\s_.\-()\[\]]+")


def format_cell(cell: Any) -> str:
    """Converts a cell to text without altering a string."""
    match cell:
        case str():
            return cell
        case float() | np.floating():
            return "" if np.isnan(cell) else format_exact_number(float(str(cell)))
        case _ if cell is None or cell is pd.NA or cell is pd.NaT:
            return ""
        case datetime.datetime():
            return cell.isoformat(sep=" ").removesuffix(" 00:00:00")
        case datetime.timedelta():
            return format_duration(cell.total_seconds())
        case bytes():
            return cell.decode(errors="replace")
    return str(cell)


def format_duration(seconds: float) -> str:
    """Spells a duration as h:mm:ss."""
    minutes, remainder = divmod(abs(seconds), 60)
    fraction = f"{remainder:09.6f}".rstrip("0").rstrip(".")
    return f"{'-' * (seconds < 0)}{minutes // 60:.0f}:{minutes % 60:02.0f}:{fraction}"


def normalize_cell(cell: Any) -> str:
    """Converts a cell to stripped NFC text with no control characters."""
    text = cell if isinstance(cell, str) else format_cell(cell)
    if not (text.isascii() and text.isprintable()):
        text = _CONTROL_CHARACTERS.sub(" ", _ZERO_WIDTH_CHARACTERS.sub("", text))
        text = unicodedata.normalize("NFC", text)
    formula = text.startswith('="') and _TEXT_FORMULA.fullmatch(text)
    return (formula[1] if formula else text).strip()


def normalize_cells(cells: list[Any]) -> list[str]:
    """Applies `normalize_cell`. Returns `cells` itself if all of them are normalised already."""
    try:
        joined = "|".join(["", *cells, ""])
    except TypeError:
        return list(map(normalize_cell, cells))
    is_plain = joined.isprintable() and (
        joined.isascii() or unicodedata.is_normalized("NFC", joined)
    )
    has_padding = " " in joined and (" |" in joined or "| " in joined)
    if is_plain and not has_padding and not ("=" in joined and '|="' in joined):
        return cells
    return list(map(normalize_cell, cells))


def is_numeric_missing_marker(text: str) -> bool:
    return text.lower() in _NUMERIC_MISSING_MARKERS


def normalize_name(name: str) -> str:
    """Returns a key that is equal for "Visit Date" and "visit_date", but not "x1.2" and "x12"."""
    folded = unicodedata.normalize("NFKC", normalize_cell(name)).casefold()
    return re.sub(r"(?<!\d) | (?!\d)", "", _NAME_PUNCTUATION.sub(" ", folded)) or folded
