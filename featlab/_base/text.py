"""Formats users' text and numbers for a terminal or a spreadsheet."""

import re
from collections.abc import Iterable, Sequence

_CONTROL_CHARACTERS = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")
_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")
_BAR_GLYPHS = " ▁▂▃▄▅▆▇"


def sanitize_text(text: str) -> str:
    """Replaces the characters that a terminal would interpret instead of showing."""
    return _CONTROL_CHARACTERS.sub(lambda match: " " if match[0].isspace() else "\ufffd", text)


def escape_formula(cell: str) -> str:
    """Marks as text a cell that a spreadsheet would run as a formula."""
    is_formula = len(cell) > 1 and _FORMULA.match(cell) and not _NUMBER.fullmatch(cell)
    return f"'{cell}" if is_formula else cell


def truncate_text(text: str, width: int) -> str:
    return text if len(text) <= width else text[: width - 1].rstrip() + "…"


def format_count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def join_words(items: Iterable[str]) -> str:
    """Returns "a, b and c", without duplicates."""
    *others, last = list(dict.fromkeys(items)) or [""]
    return f"{', '.join(others)} and {last}" if others else last


def format_sparkline(counts: Sequence[int]) -> str:
    """Every count above zero gets a visible bar."""
    max_count = max(counts, default=0) or 1
    return "".join(_BAR_GLYPHS[-(-each * (len(_BAR_GLYPHS) - 1) // max_count)] for each in counts)


def format_value(value: object) -> str:
    """Spells a rejected value for an error message, with booleans as in TOML."""
    return str(value).lower() if isinstance(value, bool) else truncate_text(repr(value), 60)
