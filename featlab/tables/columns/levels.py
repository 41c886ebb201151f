"""Matches levels across spellings, and records the dtype of class labels."""

import re
import unicodedata
from collections.abc import Iterable

import numpy as np

from featlab.tables.formats import LabelDtype
from featlab.tables.parsing.cells import BOOLEANS, MISSING_MARKERS
from featlab.tables.parsing.numbers import is_integral, parse_plain_number
from featlab.tables.schema import ColumnSchema
from featlab.tables.sources.grid import RawColumn
from featlab.tables.table import MAX_EXACT_INTEGER, Column, format_exact_number

_MAX_LABEL_SPELLINGS = 100
_CANONICAL_INTEGER = re.compile(r"0|-?[1-9]\d{0,30}")
_TO_ASCII_PUNCTUATION = str.maketrans("‘’“”–—", "''\"\"--")


def normalize_level(label: str) -> str:
    """Folds letter case, character width, spacing, typographic punctuation and a final period."""
    folded = unicodedata.normalize("NFKC", label).casefold().translate(_TO_ASCII_PUNCTUATION)
    return " ".join(folded.split()).rstrip(".") or label


def _create_level_key(label: str) -> str | float:
    """Returns a key that is equal for "Paris" and "paris", and for "007", "7" and "7.0"."""
    number = parse_plain_number(label)
    # Long ids that differ would be equal as floats.
    return number if abs(number) < MAX_EXACT_INTEGER else normalize_level(label)


def match_levels(texts: list[str], schema: ColumnSchema) -> list[str]:
    """Respells each text as the training level that it matches, if exactly one does."""
    known = {"", *schema.levels}
    if not schema.levels or known.issuperset(texts):
        return texts
    matches: dict[str | float, str | None] = {}
    for level in schema.levels:
        key = _create_level_key(level)
        matches[key] = None if key in matches else level
    booleans = schema.format.booleans or (("0", "1") if known == {"", "0", "1"} else None)
    if booleans:
        truths: list[tuple[str | float, bool]] = [*BOOLEANS.items(), (0.0, False), (1.0, True)]
        for key, truth in truths:
            matches.setdefault(key, booleans[truth])
    return [t if t in known else matches.get(_create_level_key(t)) or t for t in texts]


def has_only_booleans(texts: Iterable[str]) -> bool:
    return all(text.casefold() in ("true", "false") or text in MISSING_MARKERS for text in texts)


def infer_label_dtype(raw: RawColumn, column: Column) -> LabelDtype:
    """Returns the source's dtype. For text, it is the dtype that pandas would infer."""
    if raw.label_dtype:
        return raw.label_dtype
    if column.kind == "number":
        values = raw.values if raw.is_numeric else column.values
        return "int" if is_integral(values) else "float"
    if not column.levels or len(column.levels) > _MAX_LABEL_SPELLINGS:
        return "str"
    if has_only_booleans(column.levels):
        return "bool"
    return "int" if all(map(_CANONICAL_INTEGER.fullmatch, column.levels)) else "str"


def list_label_spellings(raw: RawColumn, column: Column) -> tuple[tuple[str, str], ...]:
    """Pairs each level with the string in the data frame, where the two differ."""
    cells = raw.cells
    if raw.label_dtype != "str" or not cells or len(cells) > _MAX_LABEL_SPELLINGS + 1:
        return ()
    if column.kind == "date" or (column.kind != "number" and cells is raw.texts):
        return ()
    values = np.full(len(cells), np.nan)
    values[raw.values] = column.values
    spellings = {
        column.levels[int(value)] if column.levels else format_exact_number(value): cell
        for value, cell in zip(values, cells, strict=True)
        if isinstance(cell, str) and not np.isnan(value)
    }
    return tuple((level, cell) for level, cell in spellings.items() if level != cell)
